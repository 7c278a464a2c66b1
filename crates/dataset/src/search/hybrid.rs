//! The candidates of a search by vector, and their fusion with those of its words by reciprocal rank.
//!
//! Every row is some distance from a vector, so such a search has no natural set of matches. Its matches are the best
//! rows of each ranking, and those are what it counts, sorts and gives facets of.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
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

/// The best rows of each half of a search, best first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Rankings {
    by_vector: Vec<Hit>,
    by_text: Vec<Hit>,
}

impl Rankings {
    /// Those of a whole source, from those of its parts.
    pub fn merge<'a>(parts: impl Iterator<Item = &'a Self>, depth: usize) -> Self {
        let mut whole = Self::default();
        for part in parts {
            whole.by_vector.extend(&part.by_vector);
            whole.by_text.extend(&part.by_text);
        }
        for hits in [&mut whole.by_vector, &mut whole.by_text] {
            hits.sort_unstable_by(Hit::best_first);
            hits.truncate(depth);
        }
        whole
    }

    /// By `_row`.
    fn ranks(&self) -> BTreeMap<u64, Ranks> {
        let mut ranks = BTreeMap::<u64, Ranks>::new();
        for (hit, rank) in self.by_vector.iter().zip(1..) {
            ranks.insert(hit.row, Ranks { text_rank: None, vector_rank: Some(rank), similarity: Some(hit.score) });
        }
        for (hit, rank) in self.by_text.iter().zip(1..) {
            ranks.entry(hit.row).or_default().text_rank = Some(rank);
        }
        ranks
    }
}

impl<'a> Searcher<'a> {
    /// Where each of its hits stands in the rankings of a search by vector.
    pub fn ranks(&self, hits: &[Hit]) -> Result<Vec<Ranks>> {
        if hits.is_empty() {
            return Ok(Vec::new());
        }
        let ranks = self.rankings(self.request.k.max(hits.len()))?.ranks();
        Ok(hits.iter().map(|hit| ranks.get(&hit.row).copied().unwrap_or_default()).collect())
    }

    /// Whether it reads the full-text index to find its hits.
    #[doc(hidden)]
    pub fn needs_text_index(&self) -> Result<bool> {
        Ok(self.request.ranks_by_words() || !self.request.is_about_all_rows() && !self.is_by_vector()?)
    }

    /// The matches of a search by vector for `k` hits, in the order of their rows.
    pub(super) fn candidates(&self, k: usize) -> Result<Vec<ScoredRow>> {
        let is_hybrid = self.request.ranks_by_words();
        let scored = |(row, ranks): (u64, Ranks)| {
            let score = ranks.similarity.filter(|_| !is_hybrid).unwrap_or_else(|| ranks.fused());
            Ok(ScoredRow { row: self.dataset.searched_row(RowNumber(row))?, score })
        };
        self.rankings(k)?.ranks().into_iter().map(scored).collect()
    }

    /// The search for the words of a hybrid one.
    pub(super) fn text_half(&self) -> Searcher<'a> {
        let request = SearchRequest {
            near: None,
            vector: None,
            exact: false,
            recall: None,
            retrieval: None,
            like: None,
            like_row: None,
            ..self.request.clone()
        };
        Searcher { request, merged_rankings: None, ..self.clone() }
    }

    /// Both halves of a search for `k` hits.
    pub(super) fn rankings(&self, k: usize) -> Result<Rankings> {
        if let Some(merged) = self.merged_rankings {
            return Ok(merged.clone());
        }
        self.dataset.check_not_removed()?;
        self.request.validate()?;
        let depth = self.depth(k);
        let like_rows = self.like_rows()?;
        // The rows that the hits are to be like are no hits themselves.
        let wanted = depth.saturating_add(like_rows.len());
        let others =
            |hits: Vec<Hit>| hits.into_iter().filter(|hit| !like_rows.contains(&hit.row)).take(depth).collect();

        let by_vector = || self.nearest(wanted, &like_rows);
        let (by_vector, by_text) = if self.request.ranks_by_words() {
            let ranking = Ranking { k: wanted, offset: 0, ..self.request.ranking() };
            let by_text = || self.dataset.hits_of(self.text_half().execute(|search| search.top(&ranking))?);
            // On a remote store the two share their round trips.
            self.dataset.location().side_by_side(by_vector, by_text)
        } else {
            (by_vector(), Ok(Vec::new()))
        };
        Ok(Rankings { by_vector: others(by_vector?), by_text: others(by_text?) })
    }

    /// How many rows each ranking gives.
    pub(super) fn depth(&self, k: usize) -> usize {
        let request = &self.request;
        let wanted = k.saturating_add(request.offset);
        let counts = k == 0 || request.count || request.counted_columns().next().is_some();
        if request.distinct.is_some() {
            wanted.saturating_mul(CANDIDATES_PER_DISTINCT_HIT).max(MIN_CANDIDATES)
        } else if request.ranks_by_words() || request.sort.is_some() || counts {
            wanted.max(MIN_CANDIDATES)
        } else {
            wanted
        }
    }
}
