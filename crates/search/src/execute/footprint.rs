//! What a query's prefixes hold in memory. Unlike a word, a prefix has all of its rows scored at once, so that grows
//! with the file.

use tatami_runtime::{Resources, Result};

use super::expansion::Expansion;
use crate::layout::Entry;

/// A term's entry, in a vector that may be half empty, and its fields.
const TERM_BYTES: u64 = 2 * size_of::<Entry>() as u64 + 8;
/// A matching row's number and score.
const ROW_BYTES: u64 = 8;
/// A row's count, which is held for one prefix at a time.
const COUNT_BYTES: u64 = 4;

/// Adds up the prefixes as they are looked up, and reserves their memory before any of their rows are read.
pub(super) struct Footprint<'a> {
    resources: &'a Resources,
    /// The terms, postings and unions, which stay for all files until the search ends.
    kept: u64,
    /// The scores of the current file. Files are scored in turn, so only the largest counts.
    scores: u64,
    most_scores: u64,
    most_rows: u64,
}

impl<'a> Footprint<'a> {
    pub(super) fn new(resources: &'a Resources) -> Self {
        Self { resources, kept: 0, scores: 0, most_scores: 0, most_rows: 0 }
    }

    pub(super) fn begin_file(&mut self) {
        self.scores = 0;
    }

    /// Counts a prefix of the current file, which has `file_rows`.
    pub(super) fn add(&mut self, expansion: &Expansion, file_rows: u32) -> Result<()> {
        let terms = &expansion.entries;
        let postings: u64 = terms.iter().map(|term| u64::from(term.rows)).sum();
        let postings_bytes: u64 = terms.iter().map(|term| u64::from(term.postings)).sum();
        let rows = postings.min(file_rows.into());
        self.kept += terms.len() as u64 * TERM_BYTES + postings_bytes + Expansion::union_bytes(postings, file_rows);
        self.scores += rows * ROW_BYTES;
        self.most_scores = self.most_scores.max(self.scores);
        self.most_rows = self.most_rows.max(rows);
        let bytes = self.kept + self.most_scores + self.most_rows * COUNT_BYTES;
        self.resources.reserve(usize::try_from(bytes).unwrap_or(usize::MAX))
    }
}
