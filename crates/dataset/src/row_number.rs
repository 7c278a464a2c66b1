//! The two ways to number a row. They agree only in a single file with no deleted rows.
//!
//! Each is a `u64` at run time. The public calls of [`Dataset`](crate::Dataset) take and give `_row` as a plain number.

/// A row's `_row`: how many live rows come before it in its dataset.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RowNumber(pub u64);

/// How many rows come before a row in its fragment, deleted ones included. Every file of the fragment, and every
/// index, has the row at this position, which never changes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FilePosition(pub u64);

impl FilePosition {
    /// Its bit in a bitmap of the fragment's rows.
    pub fn bit(self) -> usize {
        self.0 as usize
    }

    /// The position so many rows later.
    #[must_use]
    pub fn plus(self, rows: usize) -> Self {
        Self(self.0 + rows as u64)
    }
}
