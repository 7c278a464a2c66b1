//! Splitting long texts into rows of a bounded number of words, for retrieval.

mod rows;
mod spans;

use std::fmt;
use std::str::FromStr;

use tatami_runtime::{Error, Result};

use crate::plural::counted;

pub(crate) use self::rows::Chunker;

/// How a text column is split into chunks. It parses from `WORDS` or `WORDS:OVERLAP`.
///
/// Each chunk is a row, with the other values of the row that it came from and three more columns:
/// [`Chunking::NUMBER`], [`Chunking::START`] and [`Chunking::END`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Chunking {
    words: usize,
    overlap: usize,
    column: Option<String>,
}

impl Chunking {
    /// The column that counts the chunks of each source row, from 0.
    pub const NUMBER: &str = "chunk";
    /// The column that says how many characters of the whole text come before the chunk.
    pub const START: &str = "chunk_start";
    /// The column that says how many characters of the whole text come before the chunk's end.
    pub const END: &str = "chunk_end";

    /// Chunks of at most `words` words, each of which repeats at most `overlap` words of the one before.
    pub fn new(words: usize, overlap: usize) -> Result<Self> {
        if words == 0 {
            return Err(Error::usage("a chunk has at least one word"));
        }
        if overlap >= words {
            let overlap = counted(overlap, "word");
            return Err(Error::usage(format_args!("the overlap of {overlap} must be less than the chunk's {words}")));
        }
        Ok(Self { words, overlap, column: None })
    }

    /// Splits this column. With `None` it is `text`, `content`, `body` or `markdown`, or else the only text column.
    pub fn of_column(self, column: Option<String>) -> Self {
        Self { column, ..self }
    }

    /// The column that [`Chunking::of_column`] named.
    pub fn column(&self) -> Option<&str> {
        self.column.as_deref()
    }
}

impl FromStr for Chunking {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (words, overlap) = text.split_once(':').unwrap_or((text, "0"));
        match (words.trim().parse(), overlap.trim().parse()) {
            (Ok(words), Ok(overlap)) => Self::new(words, overlap),
            _ => Err(Error::usage(format_args!(
                "a chunk's size is WORDS or WORDS:OVERLAP, such as 200 or 200:40, not {text:?}"
            ))),
        }
    }
}

/// `WORDS:OVERLAP`.
impl fmt::Display for Chunking {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.words, self.overlap)
    }
}
