//! Where an error arose.

use std::fmt::Display;

use super::{Message, redacted};
use crate::message;

/// One step on the way to an error: a file, then perhaps a line in it, then a column.
///
/// Anything that implements `Display` converts to [`Place::File`], which is the one kind that a server hides.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Place {
    /// A file, a folder, a glob or a URL.
    File(String),
    /// Two files that do not go together, the earlier one first.
    TwoFiles(String, String),
    /// A line of text, counted from 1.
    Line(u64),
    /// A record of an input that has no lines, counted from 1.
    Record(u64),
    /// A row group, counted from 0.
    RowGroup(usize),
    /// A row of an output.
    Row(u64),
    /// A column or a field, by its name.
    Column(String),
    /// A column as a filter names it, with any dots and quotes.
    ColumnPath(String),
    /// One of a batch of queries, counted from 0.
    Query(usize),
    /// Anything else, in words, such as "the filter". It is shown to anyone.
    Other(String),
}

impl Place {
    /// A [`Place::File`].
    pub fn file(name: impl Display) -> Self {
        Self::File(name.to_string())
    }

    /// A [`Place::TwoFiles`].
    pub fn two_files(earlier: impl Display, later: impl Display) -> Self {
        Self::TwoFiles(earlier.to_string(), later.to_string())
    }

    /// A [`Place::Column`].
    pub fn column(name: impl Display) -> Self {
        Self::Column(name.to_string())
    }

    /// A [`Place::Other`].
    pub fn other(words: impl Display) -> Self {
        Self::Other(words.to_string())
    }

    pub(super) fn is_file(&self) -> bool {
        matches!(self, Self::File(_) | Self::TwoFiles(..))
    }

    /// The same place, with no secret in any URL.
    pub(super) fn redacted(self) -> Self {
        match self {
            Self::File(name) => Self::File(redacted(name)),
            Self::TwoFiles(earlier, later) => Self::TwoFiles(redacted(earlier), redacted(later)),
            Self::Column(name) => Self::Column(redacted(name)),
            Self::ColumnPath(path) => Self::ColumnPath(redacted(path)),
            Self::Other(words) => Self::Other(redacted(words)),
            numbered => numbered,
        }
    }

    pub(super) fn describe(&self) -> Message {
        match self {
            Self::File(name) => Message::file(name),
            Self::TwoFiles(earlier, later) => message![Message::file(earlier), " and ", Message::file(later)],
            Self::Line(line) => format!("line {line}").into(),
            Self::Record(record) => format!("record {record}").into(),
            Self::RowGroup(group) => format!("row group {group}").into(),
            Self::Row(row) => format!("row {row}").into(),
            Self::Column(name) => format!("column {name:?}").into(),
            Self::ColumnPath(path) => format!("column {path}").into(),
            Self::Query(query) => format!("query {query}").into(),
            Self::Other(words) => words.into(),
        }
    }
}

impl<T: Display> From<T> for Place {
    fn from(name: T) -> Self {
        Self::file(name)
    }
}
