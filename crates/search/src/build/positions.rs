//! Chooses which fields keep their positions.

use super::TextRows;
use crate::analyser::{is_unspaced, split};
use crate::{PositionChoice, Tradeoff};

/// A field's script is judged by this many bytes from the middle of one row in so many. Rules of thumb.
const SAMPLED_BYTES: usize = 256;
const SAMPLED_ONE_IN: usize = 16;

pub(super) enum PositionChooser {
    Chosen(Vec<PositionChoice>),
    /// For an index that is to be small: what has been seen of each field.
    Sampling(Vec<ScriptSample>),
}

#[derive(Clone, Copy, Default)]
pub(super) struct ScriptSample {
    bytes: usize,
    /// Those in scripts that are searched by substring.
    unspaced_bytes: usize,
}

impl PositionChooser {
    pub fn new(tradeoff: Tradeoff, fields: usize) -> Self {
        match tradeoff {
            Tradeoff::Speed => Self::Chosen(vec![PositionChoice::KeptForSpeed; fields]),
            Tradeoff::Size => Self::Sampling(vec![ScriptSample::default(); fields]),
        }
    }

    /// Looks at the next rows. Which ones it samples does not depend on how rows are cut into batches.
    pub fn observe(&mut self, text: &dyn TextRows, first_row: usize) {
        let Self::Sampling(samples) = self else { return };
        for row in (first_row.next_multiple_of(SAMPLED_ONE_IN) - first_row..text.rows()).step_by(SAMPLED_ONE_IN) {
            for (field, sample) in samples.iter_mut().enumerate() {
                text.visit(row, field, &mut |element| sample.add(element));
            }
        }
    }

    pub fn finish(self) -> Vec<PositionChoice> {
        match self {
            Self::Chosen(choices) => choices,
            Self::Sampling(samples) => samples.iter().map(ScriptSample::choice).collect(),
        }
    }
}

impl ScriptSample {
    fn choice(&self) -> PositionChoice {
        if 2 * self.unspaced_bytes > self.bytes { PositionChoice::KeptAsUnspaced } else { PositionChoice::Dropped }
    }

    fn add(&mut self, text: &str) {
        let start = text.floor_char_boundary(text.len().saturating_sub(SAMPLED_BYTES) / 2);
        split(&text[start..text.floor_char_boundary(start + SAMPLED_BYTES)], |word, bytes| {
            self.bytes += bytes.len();
            if is_unspaced(word.as_str()) {
                self.unspaced_bytes += bytes.len();
            }
        });
    }
}
