//! What a query's prefixes hold in memory. Unlike a term, a prefix has all of its rows scored at once, so its memory
//! grows with the segment.

use smallvec::SmallVec;
use tatami_runtime::{Resources, Result};

use super::expansion::PrefixExpansion;
use super::plan::QueryPlan;
use crate::layout::TermInfo;

/// A term's [`TermInfo`], in a vector that may be half empty, and its fields.
const TERM_BYTES: u64 = 2 * size_of::<TermInfo>() as u64 + 8;
/// A matching row's number and score.
const ROW_BYTES: u64 = 8;
/// A row's count, which is held for one prefix at a time.
const COUNT_BYTES: u64 = 4;

/// Adds up the prefixes as they are looked up, and reserves their memory before any of their rows are read.
pub(super) struct PrefixMemory<'a> {
    resources: &'a Resources,
    /// For each of the query's terms, how many leaves have it. They share its union, but each holds its own scores.
    leaves: SmallVec<[u64; 4]>,
    /// The terms, postings and unions, which stay for all segments until the search ends.
    kept: u64,
    /// The scores of the current segment. Each thread scores one segment at a time, or a slice of one.
    scores: u64,
    all_scores: u64,
    max_scores: u64,
    max_rows: u64,
}

impl<'a> PrefixMemory<'a> {
    /// For a plan of this many distinct terms.
    pub(super) fn new(plan: &QueryPlan, terms: usize, resources: &'a Resources) -> Self {
        let mut leaves: SmallVec<[u64; 4]> = SmallVec::from_elem(0, terms);
        plan.visit_leaves(&mut |_, term_indexes| term_indexes.iter().for_each(|&term| leaves[term] += 1));
        Self { resources, leaves, kept: 0, scores: 0, all_scores: 0, max_scores: 0, max_rows: 0 }
    }

    pub(super) fn begin_segment(&mut self) {
        self.scores = 0;
    }

    /// Counts the query's term at `term_index`, a prefix, in the current segment, which has `segment_rows`.
    pub(super) fn add(&mut self, term_index: usize, expansion: &PrefixExpansion, segment_rows: u32) -> Result<()> {
        let terms = &expansion.terms;
        let postings: u64 = terms.iter().map(|term| u64::from(term.doc_freq)).sum();
        let postings_bytes: u64 = terms.iter().map(|term| u64::from(term.postings_bytes)).sum();
        let rows = postings.min(segment_rows.into());
        self.kept +=
            terms.len() as u64 * TERM_BYTES + postings_bytes + PrefixExpansion::union_bytes(postings, segment_rows);
        let scores = rows * ROW_BYTES * self.leaves[term_index];
        self.scores += scores;
        self.all_scores += scores;
        self.max_scores = self.max_scores.max(self.scores);
        self.max_rows = self.max_rows.max(rows);
        let scored_at_once = self.all_scores.min(self.max_scores * self.resources.threads.max(1) as u64);
        let bytes = self.kept + scored_at_once + self.max_rows * COUNT_BYTES;
        self.resources.reserve(usize::try_from(bytes).unwrap_or(usize::MAX))
    }
}
