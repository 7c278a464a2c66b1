//! The figures of a whole source that a query's scores depend on.

use serde::{Deserialize, Serialize};
use tatami_runtime::{Error, Result};

use super::prefix_words::PrefixWords;

/// What one query needs to know of all the rows. Searches of different files rank as one when they share these.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Statistics {
    pub(super) rows: u64,
    /// Each field's tokens, and the rows in which it has any.
    pub(super) fields: Vec<[u64; 2]>,
    /// For each distinct term of the query, its document frequency: how many rows have it.
    pub(super) doc_freqs: Vec<u64>,
    pub(super) prefix_words: PrefixWords,
}

impl Statistics {
    /// Adds the figures of other rows, for the same query. Those of no rows merge with any.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        if self.rows == 0 {
            other.clone_into(self);
        } else if other.rows > 0 {
            self.check_shape(other)?;
            let ours = self.fields.iter_mut().flatten().chain(&mut self.doc_freqs).chain([&mut self.rows]);
            let theirs = other.fields.iter().flatten().chain(&other.doc_freqs).chain([&other.rows]);
            for (ours, &theirs) in ours.zip(theirs) {
                *ours = ours.saturating_add(theirs);
            }
            self.prefix_words.merge(&other.prefix_words);
            self.prefix_words.check("its prefixes")?;
        }
        Ok(())
    }

    /// Leaves out what only [`Statistics::merge`] needs, which can be large.
    pub fn end_merging(&mut self) {
        self.prefix_words = PrefixWords::default();
    }

    pub(super) fn check_shape(&self, other: &Self) -> Result<()> {
        if (self.fields.len(), self.doc_freqs.len()) == (other.fields.len(), other.doc_freqs.len()) {
            return Ok(());
        }
        Err(Error::usage("the statistics are those of another query or another index"))
    }

    /// The inverse document frequency of one of the query's terms.
    pub(super) fn idf(&self, term: usize) -> f64 {
        let rows = self.rows as f64;
        let doc_freq = self.doc_freqs[term].min(self.rows) as f64;
        ((rows - doc_freq + 0.5) / (doc_freq + 0.5)).ln_1p()
    }

    #[expect(clippy::cast_possible_truncation, reason = "scores are single precision")]
    pub(super) fn average_length(&self, field: usize) -> f32 {
        let [tokens, rows] = self.fields[field];
        (tokens as f64 / rows.max(1) as f64).min(u32::MAX.into()) as f32
    }
}
