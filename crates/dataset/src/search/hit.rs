//! A row that a search found.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};
use tatami_runtime::Result;
use tatami_search::ScoredRow;

use crate::{Dataset, DatasetPosition};

/// A row that matches.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hit {
    /// Its `_row`.
    pub row: u64,
    /// Its BM25F score.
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
        let hit = |ScoredRow { row, score }| Ok(Hit { row: self.row_at(DatasetPosition(row))?.0, score });
        found.into_iter().map(hit).collect()
    }
}
