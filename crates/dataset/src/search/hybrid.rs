//! The candidates of a search by vector, and their fusion with those of its words by reciprocal rank.
//!
//! Every row is some distance from a vector, so such a search has no natural set of matches. Its matches are the best
//! rows of each ranking, and those are what it counts, sorts and gives facets of.

use std::collections::BTreeMap;

use tatami_runtime::Result;
use tatami_search::{Ranking, ScoredRow};

use super::{Hit, SearchRequest, Searcher};
use crate::RowNumber;

/// A row at rank `r` of one ranking, counted from 1, gets `1 / (RANK_OFFSET + r)` from it.
const RANK_OFFSET: f32 = 60.0;
/// How many rows each ranking gives at least, unless the nearest k are all that is asked for. The manual states both.
const MIN_CANDIDATES: usize = 100;
/// With `distinct` it gives this many for each hit, since many may share a value.
const CANDIDATES_PER_DISTINCT_HIT: usize = 10;

/// Where a hit stands in the two rankings, counted from 1. `None` if it is not among the candidates of one.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Ranks {
    /// By the words of the query.
    pub text_rank: Option<u64>,
    /// By its vector.
    pub vector_rank: Option<u64>,
    /// The score that gave it that rank.
    pub similarity: Option<f32>,
}

impl Ranks {
    fn fused(&self) -> f32 {
        [self.text_rank, self.vector_rank].into_iter().flatten().map(|rank| 1.0 / (RANK_OFFSET + rank as f32)).sum()
    }
}

impl<'a> Searcher<'a> {
    /// Where each of its hits stands in the rankings of a search by vector.
    pub fn ranks(&self, hits: &[Hit]) -> Result<Vec<Ranks>> {
        if hits.is_empty() {
            return Ok(Vec::new());
        }
        let ranks = self.rank_candidates(self.request.k.max(hits.len()))?;
        let of_hit =
            |hit: &Hit| Ok(ranks.get(&self.dataset.searched_row(RowNumber(hit.row))?).copied().unwrap_or_default());
        hits.iter().map(of_hit).collect()
    }

    /// Whether it reads the full-text index to find its hits.
    #[doc(hidden)]
    pub fn needs_text_index(&self) -> Result<bool> {
        Ok(self.request.has_words() || !self.request.is_about_all_rows() && !self.is_by_vector()?)
    }

    /// The matches of a search by vector for `k` hits, in the order of their rows.
    pub(super) fn candidates(&self, k: usize) -> Result<Vec<ScoredRow>> {
        let is_hybrid = self.request.has_words();
        let score = |ranks: Ranks| ranks.similarity.filter(|_| !is_hybrid).unwrap_or_else(|| ranks.fused());
        Ok(self.rank_candidates(k)?.into_iter().map(|(row, ranks)| ScoredRow { row, score: score(ranks) }).collect())
    }

    /// The search for the words of a hybrid one.
    pub(super) fn text_half(&self) -> Searcher<'a> {
        let request = SearchRequest {
            near: None,
            vector: None,
            exact: false,
            recall: None,
            like: None,
            like_row: None,
            ..self.request.clone()
        };
        self.dataset.searcher(request)
    }

    fn rank_candidates(&self, k: usize) -> Result<BTreeMap<u64, Ranks>> {
        self.dataset.check_not_removed()?;
        self.request.validate()?;
        let depth = self.depth(k);
        let like_rows = self.like_rows()?;
        let by_vector = || self.nearest(depth, &like_rows);
        let (by_vector, by_text) = if self.request.has_words() {
            let ranking = Ranking { k: depth.saturating_add(like_rows.len()), offset: 0, ..self.request.ranking() };
            let by_text =
                || self.first_without(self.text_half().execute(|search| search.top(&ranking))?, depth, &like_rows);
            // On a remote store the two share their round trips.
            self.dataset.location().side_by_side(by_vector, by_text)
        } else {
            (by_vector(), Ok(Vec::new()))
        };

        let mut ranks = BTreeMap::<u64, Ranks>::new();
        for (hit, rank) in by_vector?.into_iter().zip(1..) {
            ranks.insert(hit.row, Ranks { text_rank: None, vector_rank: Some(rank), similarity: Some(hit.score) });
        }
        for (hit, rank) in by_text?.into_iter().zip(1..) {
            ranks.entry(hit.row).or_default().text_rank = Some(rank);
        }
        Ok(ranks)
    }

    /// How many rows each ranking gives.
    fn depth(&self, k: usize) -> usize {
        let request = &self.request;
        let wanted = k.saturating_add(request.offset);
        let counts = k == 0 || request.count || request.counted_columns().next().is_some();
        if request.distinct.is_some() {
            wanted.saturating_mul(CANDIDATES_PER_DISTINCT_HIT).max(MIN_CANDIDATES)
        } else if request.has_words() || request.sort.is_some() || counts {
            wanted.max(MIN_CANDIDATES)
        } else {
            wanted
        }
    }
}
