//! What counts as a duplicate, and which row of a cluster stays.

use std::ops::RangeInclusive;
use std::str::FromStr;

use tatami_dataset::Dataset;
use tatami_runtime::{Error, Result, message, option};

/// Below this, nearly every pair of rows would have to be compared.
const THRESHOLDS: RangeInclusive<f64> = 0.1..=1.0;

/// What counts as a duplicate, and which row of a cluster stays.
#[derive(Clone, Debug)]
pub struct DedupeOptions {
    /// The column, or a field such as `meta.title`, that is compared.
    pub column: String,
    /// The least Jaccard similarity of two rows' sets of word 5-grams. With `None`, values must be equal.
    pub near: Option<f64>,
    /// Which row of a cluster stays.
    pub keep: Keep,
    /// An earlier source with the same column. Its rows all stay, and no row that is in a cluster with one does.
    pub against: Option<Dataset>,
}

impl DedupeOptions {
    /// Of the rows with equal values in `column`, the first stays.
    pub fn new(column: impl Into<String>) -> Self {
        Self { column: column.into(), near: None, keep: Keep::First, against: None }
    }

    pub(super) fn check(&self) -> Result<()> {
        match self.near {
            Some(threshold) if !THRESHOLDS.contains(&threshold) => {
                Err(Error::usage(message![option("near"), format!(" is a similarity from 0.1 to 1, not {threshold}")]))
            }
            _ => Ok(()),
        }
    }

    /// The columns and fields that decide the result.
    pub(super) fn columns(&self) -> impl Iterator<Item = &String> {
        std::iter::once(&self.column).chain(self.keep.column())
    }
}

/// Which row of a cluster stays. A null loses to any value, and of rows that tie the first wins.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Keep {
    /// The first.
    #[default]
    First,
    /// The one whose text has the most characters.
    Longest,
    /// The one with the greatest value in this column.
    Max(String),
    /// The one with the least.
    Min(String),
}

impl Keep {
    pub(super) fn column(&self) -> Option<&String> {
        match self {
            Self::First | Self::Longest => None,
            Self::Max(column) | Self::Min(column) => Some(column),
        }
    }
}

impl FromStr for Keep {
    type Err = Error;

    /// Reads `first`, `longest`, `max:COL` or `min:COL`.
    fn from_str(text: &str) -> Result<Self> {
        match (text, text.split_once(':')) {
            ("first", _) => Ok(Self::First),
            ("longest", _) => Ok(Self::Longest),
            (_, Some(("max", column))) => Ok(Self::Max(column.to_owned())),
            (_, Some(("min", column))) => Ok(Self::Min(column.to_owned())),
            _ => Err(Error::usage(message![
                option("keep"),
                format!(" is first, longest, max:COL or min:COL, not {text:?}")
            ])),
        }
    }
}
