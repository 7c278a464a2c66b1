//! Matches and scores one posting list: that of a term, or of a pair of terms.

use fearless_simd::dispatch;
use fearless_simd::prelude::*;
use tatami_runtime::Result;

use super::matcher::{CandidateRequest, MatchContext};
use super::scoring::{FieldScoring, Scoring, TermScorer, add_shares};
use crate::layout::{BLOCK, DenseRows, Impact, NormCodes, PostingList, PostingRows};
use crate::simd::{CandidateBatch, LANES, MATCHED, RowMask, ScratchBuffer, low_bits, set_bits, test_64};

/// Of 64 rows, up to this many have their norms loaded one by one. For more, loading all 64 without a branch is taken
/// to be quicker than the cache misses that it spares. A rule of thumb.
const MAX_GATHERED_SINGLY: u32 = 16;

#[derive(Clone)]
pub(super) struct TermMatcher<'a> {
    pub list: PostingList<'a>,
    /// A bit for each of the list's fields that the query asks for.
    pub fields: u64,
    pub scorer: TermScorer,
    /// No row scores more.
    pub max_score: f32,
    /// How many rows match, if the index says so.
    pub doc_freq: Option<u32>,
}

impl<'a> TermMatcher<'a> {
    /// The term in `field`, or in any. `None` if the list has no row there.
    #[inline]
    pub(super) fn new(
        list: PostingList<'a>,
        field: Option<usize>,
        idf: f32,
        scoring: Option<&Scoring>,
    ) -> Result<Option<Self>> {
        let (fields, doc_freq, list) = match field {
            None => (list.fields, Some(list.info.doc_freq), list),
            Some(field) if list.fields >> field & 1 == 0 => return Ok(None),
            Some(field) => {
                let (list, doc_freq) = list.in_field(field)?;
                (1 << field, doc_freq, list)
            }
        };
        let scorer = scoring.map_or(TermScorer::UNSCORED, |scoring| scoring.scorer(idf, fields));
        Ok(Some(Self { max_score: scorer.at_most(list.top_impacts.best()), list, fields, scorer, doc_freq }))
    }

    /// Whether every row of the list matches.
    pub(super) fn matches_whole_list(&self) -> bool {
        self.fields == self.list.fields
    }

    pub(super) fn dense(&self) -> Option<&DenseRows<'a>> {
        match &self.list.rows {
            PostingRows::Dense(dense) => Some(dense),
            PostingRows::Sparse(_) => None,
        }
    }

    pub(super) fn score_reached_by(&self, rows: usize) -> f32 {
        if self.matches_whole_list() { self.scorer.at_least(self.list.top_impacts.reached_by(rows)) } else { 0.0 }
    }

    pub(super) fn scan(
        &self,
        context: &MatchContext,
        request: &CandidateRequest,
        out: &mut CandidateBatch,
    ) -> Result<u32> {
        let next = self.scan_ordinals(context, request, out)?;
        self.score(context, out);
        if request.min_score > 0.0 || !self.matches_whole_list() {
            out.keep_at_least(context.level, request.min_score.max(MATCHED));
        }
        Ok(next)
    }

    /// The first half of a scan: the rows and ordinals of all the blocks whose impacts reach the minimum score.
    pub(super) fn scan_ordinals(
        &self,
        context: &MatchContext,
        request: &CandidateRequest,
        out: &mut CandidateBatch,
    ) -> Result<u32> {
        let level = context.level;
        let rows = request.rows.clone();
        let min_impact = self.scorer.min_impact(request.min_score);
        out.reserve(request.limit + BLOCK);
        Ok(match &self.list.rows {
            PostingRows::Sparse(sparse) => {
                let next = dispatch!(level, simd => sparse.scan(simd, rows, min_impact, request.limit, out))?;
                request.masks.iter().for_each(|&mask| out.keep_passing(level, mask));
                next
            }
            PostingRows::Dense(dense) => {
                dispatch!(level, simd => self.scan_dense(simd, dense, request, min_impact, out))
            }
        })
    }

    /// If the list is dense, a bitmap with at least the rows in which the term scores `min_score` or more.
    pub(super) fn mask_reaching(&self, min_score: f32) -> Option<RowMask<'a>> {
        self.dense().map(|dense| dense.mask_reaching(self.scorer.min_impact(min_score)))
    }

    /// Block-max pruning, for 16 limbs of 64 rows at a time. A limb is read only if its impact reaches `min_impact`,
    /// and if its upper bound plus those of the later terms for the same 64 rows reaches the minimum of the whole sum.
    #[inline(always)]
    fn scan_dense<S: Simd>(
        &self,
        simd: S,
        dense: &DenseRows,
        request: &CandidateRequest,
        min_impact: Impact,
        out: &mut CandidateBatch,
    ) -> u32 {
        // The request's minimum takes the later terms at their best. Adding that back gives the minimum of the sum.
        let min_score = request.min_score + request.later_terms.iter().map(|later| later.max_score).sum::<f32>();
        let later_terms = if min_score > 0.0 { request.later_terms } else { &[] };
        dense.scan(
            simd,
            request.rows.clone(),
            (dense.mask_reaching(min_impact), request.masks),
            request.limit,
            out,
            #[inline(always)]
            |limb| {
                let tfs = dense.impacts(simd, limb);
                let promising = tfs.simd_ge(min_impact.tf()).to_bitmask();
                if promising == 0 || later_terms.is_empty() {
                    return promising;
                }
                let mut max_scores = self.scorer.each_at_most(tfs);
                for later in later_terms {
                    if let Some(dense) = later.dense() {
                        max_scores += later.scorer.each_at_most(dense.impacts(simd, limb));
                    }
                }
                max_scores.simd_ge(min_score).to_bitmask()
            },
        )
    }

    pub(super) fn probe(&self, context: &MatchContext, rows: &[u32], out: &mut CandidateBatch) -> Result<()> {
        self.list.locate(context.level, rows, out)?;
        self.score(context, out);
        if !self.matches_whole_list() {
            out.keep_at_least(context.level, MATCHED);
        }
        Ok(())
    }

    /// Scores the rows of `batch`, given their ordinals. A row that has the term only in other fields scores 0.
    ///
    /// Each field's share of `tf` is added up in `scores`, and the sums are then turned into scores where they stand.
    pub(super) fn score(&self, context: &MatchContext, batch: &mut CandidateBatch) {
        let level = context.level;
        let len = batch.len;
        if len == 0 || context.scoring.is_none() && self.matches_whole_list() {
            return batch.scores[..len].fill(1.0);
        }
        batch.scores[..len].fill(0.0);
        let mut counts = ScratchBuffer::new(len);
        let mut lengths = ScratchBuffer::<f32>::new(len);
        set_bits(self.fields).for_each(|field| self.list.prefetch_counts(field, batch));
        for field in set_bits(self.fields) {
            let Some(FieldScoring { normaliser, norms, .. }) = context.scoring.map(|scoring| &scoring.fields[field])
            else {
                self.list.counts(level, field, batch, &mut counts);
                batch.scores[..len].iter_mut().zip(&*counts).for_each(|(tf, &count)| *tf += count as f32);
                continue;
            };
            // With one field every row has a count, so the norms can be loaded while the prefetched counts arrive.
            if self.list.fields.is_power_of_two() {
                norms.gather(batch.rows(), &mut lengths);
                self.list.counts(level, field, batch, &mut counts);
            } else {
                self.list.counts(level, field, batch, &mut counts);
                dispatch!(level, simd => gather_counted(simd, norms, batch.rows(), &counts, &mut lengths));
            }
            add_shares(level, normaliser, &counts, &lengths, &mut batch.scores[..len.next_multiple_of(LANES)]);
        }
        self.scorer.apply(level, batch);
    }
}

/// Gathers the field lengths of `rows`. It may leave out those whose count is zero, as most are in a short field.
#[inline(always)]
fn gather_counted<S: Simd>(simd: S, norms: &NormCodes, rows: &[u32], counts: &[u32], lengths: &mut [f32]) {
    for (at, rows) in (0..).step_by(64).zip(rows.chunks(64)) {
        let counted = test_64(
            simd,
            &counts[at..],
            #[inline(always)]
            |counts| counts.simd_ne(0),
        ) & low_bits(rows.len());
        let lengths = &mut lengths[at..at + 64];
        if counted.count_ones() > MAX_GATHERED_SINGLY {
            norms.gather(rows, lengths);
        } else {
            lengths.fill(1.0);
            set_bits(counted).for_each(|at| norms.gather(&rows[at..=at], &mut lengths[at..]));
        }
    }
}
