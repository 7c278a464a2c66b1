//! A row that a search found.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};
use tatami_runtime::{Error, Result};
use tatami_search::ScoredRow;

use crate::{Dataset, FilePosition, RowNumber};

/// A row that matches.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hit {
    /// Its `_row`.
    pub row: u64,
    /// Its BM25F score, its similarity to a vector, or the fusion of both.
    pub score: f32,
}

impl Hit {
    /// The order of a ranking: the higher score first, and on a tie the lower row.
    pub fn best_first(&self, other: &Self) -> Ordering {
        // Live rows are in the same order however they are numbered, so the index's order serves.
        let scored = |&Self { row, score }: &Self| ScoredRow { row, score };
        scored(self).best_first(&scored(other))
    }
}

impl Dataset {
    /// What the indexes found, by `_row`. They count deleted rows, and `_row` does not.
    pub(super) fn hits_of(&self, found: Vec<ScoredRow>) -> Result<Vec<Hit>> {
        let hit = |ScoredRow { row, score }| {
            let (file, position) = self.searched_position(row);
            Ok(Hit { row: self.row_number(file, position)?.0, score })
        };
        found.into_iter().map(hit).collect()
    }

    /// The file and the position of the row that the indexes know by this number.
    pub(super) fn searched_position(&self, row: u64) -> (usize, FilePosition) {
        let search = &self.shared.search;
        let searched = search.first_rows.partition_point(|&first| first <= row) - 1;
        (search.files[searched], FilePosition(row - search.first_rows[searched]))
    }

    /// The number by which the indexes know a row.
    pub(super) fn searched_row(&self, row: RowNumber) -> Result<u64> {
        let (file, position) = self.locate(row)?;
        let searched = self.shared.search.files.binary_search(&file);
        let searched =
            searched.map_err(|_| Error::usage(format_args!("row {} is in no file that is searched", row.0)))?;
        Ok(self.shared.search.first_rows[searched] + position.0)
    }
}
