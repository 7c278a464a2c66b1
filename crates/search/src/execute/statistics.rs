//! The figures of a whole source that a query's scores depend on.

use serde::{Deserialize, Serialize};
use tatami_runtime::{Error, Result};

/// What one query needs to know of all the rows. Searches of different files rank as one when they share these.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Statistics {
    pub(super) rows: u64,
    /// Each field's tokens, and the rows in which it has any.
    pub(super) fields: Vec<[u64; 2]>,
    /// For each distinct word of the query, the rows that have it.
    pub(super) words: Vec<u64>,
}

impl Statistics {
    /// Adds the figures of other rows, for the same query. Those of no rows merge with any.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        if self.rows == 0 {
            other.clone_into(self);
        } else if other.rows > 0 {
            self.check_shape(other)?;
            let ours = self.fields.iter_mut().flatten().chain(&mut self.words).chain([&mut self.rows]);
            let theirs = other.fields.iter().flatten().chain(&other.words).chain([&other.rows]);
            ours.zip(theirs).for_each(|(ours, &theirs)| *ours = ours.saturating_add(theirs));
        }
        Ok(())
    }

    pub(super) fn check_shape(&self, other: &Self) -> Result<()> {
        if (self.fields.len(), self.words.len()) == (other.fields.len(), other.words.len()) {
            return Ok(());
        }
        Err(Error::usage("the statistics are those of another query or another index"))
    }

    pub(super) fn idf(&self, word: usize) -> f64 {
        let (rows, having) = (self.rows as f64, self.words[word].min(self.rows) as f64);
        ((rows - having + 0.5) / (having + 0.5)).ln_1p()
    }

    #[expect(clippy::cast_possible_truncation, reason = "scores are single precision")]
    pub(super) fn average_length(&self, field: usize) -> f32 {
        let [tokens, rows] = self.fields[field];
        (tokens as f64 / rows.max(1) as f64).min(u32::MAX.into()) as f32
    }
}
