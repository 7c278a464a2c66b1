//! What an index gives up to be small.

use serde::{Deserialize, Serialize};

/// What an index is built for. No result depends on it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tradeoff {
    /// It has every position, and lists for pairs of common words.
    #[default]
    Speed,
    /// It has tighter lists, and most phrases are checked against the stored text.
    Size,
}

/// Whether an index has the positions of a field, and why.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PositionChoice {
    /// It has them, as it is built for speed.
    KeptForSpeed,
    /// It has them, as the field is mostly in a script whose every word is searched as a phrase of characters.
    KeptAsUnspaced,
    /// It has none. Phrases are checked against the stored text.
    Dropped,
}

impl PositionChoice {
    /// In the order of the bytes that stand for them in an index.
    pub(crate) const ALL: [Self; 3] = [Self::KeptForSpeed, Self::KeptAsUnspaced, Self::Dropped];

    /// The choice and its reason, in words.
    pub fn explanation(self) -> &'static str {
        match self {
            Self::KeptForSpeed => "kept, for the quickest phrases",
            Self::KeptAsUnspaced => "kept, since words in its script are phrases of characters",
            Self::Dropped => "not kept: phrases are checked against the stored text",
        }
    }
}

impl Tradeoff {
    /// That of an index that made these choices.
    pub(crate) fn of(choices: &[PositionChoice]) -> Self {
        if choices.iter().all(|&choice| choice == PositionChoice::KeptForSpeed) { Self::Speed } else { Self::Size }
    }
}

/// A bit for each field that has positions.
pub(crate) fn fields_with_positions(choices: &[PositionChoice]) -> u64 {
    choices.iter().rfold(0, |fields, &choice| fields << 1 | u64::from(choice != PositionChoice::Dropped))
}
