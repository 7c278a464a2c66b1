//! What a caller chooses, and the limits of a page.

use std::fmt::{self, Display};
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use tatami_runtime::Error;

/// The most rows that a page holds.
pub const MAX_PAGE_ROWS: usize = 1 << 20;

/// The most bytes, or list elements, that one leaf of a page decodes to. So it is also the limit of a single value.
pub const MAX_PAGE_BYTES: usize = i32::MAX as usize;

/// How to weigh size against speed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Compression {
    /// Quickest to write.
    Fast,
    /// Small, and quick to scan and to read at random.
    #[default]
    Default,
    /// Smallest; single rows are slower to read.
    Small,
}

impl Display for Compression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Fast => "fast",
            Self::Default => "default",
            Self::Small => "small",
        })
    }
}

impl FromStr for Compression {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        [Self::Fast, Self::Default, Self::Small].into_iter().find(|preset| preset.to_string() == name).ok_or_else(
            || {
                Error::usage(format_args!("there is no compression {name:?}"))
                    .with_hint("choose fast, default or small")
            },
        )
    }
}

/// How a chunk is encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EncodeOptions {
    /// How to weigh size against speed.
    pub compression: Compression,
    /// A page ends at every multiple of this many rows (at most [`MAX_PAGE_ROWS`]), so pages line up across columns.
    pub page_rows: usize,
    /// A page also ends before it passes this many [raw bytes](crate::raw_bytes), unless it has only one row.
    pub page_bytes: usize,
    /// The raw bytes of a whole row of the table, if known. In large rows, short strings favour quick reads over size.
    pub row_bytes: usize,
}

impl EncodeOptions {
    /// The page sizes that suit a preset.
    pub fn new(compression: Compression) -> Self {
        let (page_rows, page_bytes) = match compression {
            Compression::Fast | Compression::Default => (8 << 10, 64 << 10),
            Compression::Small => (64 << 10, 2 << 20),
        };
        Self { compression, page_rows, page_bytes, row_bytes: 0 }
    }
}

impl Default for EncodeOptions {
    fn default() -> Self {
        Self::new(Compression::Default)
    }
}
