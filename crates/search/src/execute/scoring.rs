//! BM25F's parameters, and what they come to in one segment.
//!
//! A term's score is `idf * (k1 + 1) * tf / (tf + k1)`, where `tf` sums a normalised count over the fields. The index
//! stores impacts, which are bounds on `tf`, as computed with the default `b` and the segment's own average lengths. A
//! search may use another `b` or other weights, and uses the averages of all segments, so it scales the impacts before it trusts them.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16, u32x16};

use tatami_runtime::{Error, Result};

use super::Statistics;
use super::reader::SegmentReader;
use crate::Query;
use crate::layout::{B, Impact, NormCodes, Normaliser};
use crate::simd::{CandidateBatch, LANES, set_bits};

/// Far above any useful value, and small enough that scores keep their precision.
const MAX_K1: f32 = 1000.0;
/// Covers the rounding of a `tf` that is summed over 64 fields, once by the writer and once here: 128 additions of
/// relative error `f32::EPSILON` come to 1.5e-5.
const ROUNDING: f32 = 2e-5;

/// Which hits to return, and how to score them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ranking {
    /// How many hits to return.
    pub k: usize,
    /// How many better hits to pass over first.
    pub offset: usize,
    /// How slowly repeats of a word stop counting, from 0 to 1000.
    pub k1: f32,
    /// How much a field's length counts against it, from 0 to 1.
    pub b: f32,
}

impl Default for Ranking {
    fn default() -> Self {
        Self { k: 10, offset: 0, k1: 1.2, b: B }
    }
}

impl Ranking {
    /// Checks that `k1` and `b` are within their ranges.
    pub fn validate(&self) -> Result<()> {
        for (name, value, most) in [("k1", self.k1, MAX_K1), ("b", self.b, 1.0)] {
            if !(0.0..=most).contains(&value) {
                return Err(Error::usage(format_args!("{name} is {value}, not from 0 to {most}")));
            }
        }
        Ok(())
    }
}

#[derive(Clone, Copy)]
pub(super) struct FieldScoring<'a> {
    pub normaliser: Normaliser,
    pub norms: NormCodes<'a>,
    /// The least and the most that this field's share of `tf` can be, as a multiple of what the stored impacts took it
    /// to be.
    impact_scale: [f32; 2],
}

pub(super) struct Scoring<'a> {
    pub k1: f32,
    pub fields: Vec<FieldScoring<'a>>,
}

impl<'a> Scoring<'a> {
    pub(super) fn new(
        reader: &'a SegmentReader,
        statistics: &Statistics,
        query: &Query,
        ranking: &Ranking,
    ) -> Result<Self> {
        let index = reader.segment.index;
        let mut fields = Vec::with_capacity(index.layout.fields.len());
        for (field, head) in index.layout.fields.iter().enumerate() {
            let stored = index.layout.normaliser(field);
            let weight = query.weight(field).unwrap_or(stored.weight);
            let normaliser = Normaliser::new(weight, ranking.b, statistics.average_length(field));
            // Both divisors are linear in the length, so their ratio is monotonic, and has its extremes at the shortest
            // and the longest row.
            let [a, b] = [1.0, head.longest.max(1) as f32]
                .map(|length| stored.divisor(length) / normaliser.divisor(length) * (weight / stored.weight));
            let impact_scale = [a.min(b) * (1.0 - ROUNDING), a.max(b) * (1.0 + ROUNDING)];
            fields.push(FieldScoring { normaliser, norms: reader.norm_codes(field)?, impact_scale });
        }
        Ok(Self { k1: ranking.k1, fields })
    }

    /// The most that terms can score whose idf sum to this.
    pub(super) fn best_score(&self, idf: f32) -> f32 {
        idf * (self.k1 + 1.0)
    }

    /// The scorer of a term of this idf whose list has these fields.
    pub(super) fn scorer(&self, idf: f32, fields: u64) -> TermScorer {
        let mut low = f32::MAX;
        let mut high = 0.0_f32;
        for field in set_bits(fields) {
            let [field_low, field_high] = self.fields[field].impact_scale;
            low = low.min(field_low);
            high = high.max(field_high);
        }
        TermScorer { weight: self.best_score(idf), k1: self.k1, low, high }
    }
}

/// Adds one field's share, [`Normaliser::tf`] of a count and a length, to each of `tfs`, whose number is a multiple of
/// 16.
#[inline]
pub(super) fn add_shares(level: Level, normaliser: &Normaliser, counts: &[u32], lengths: &[f32], tfs: &mut [f32]) {
    let shares = counts.as_chunks().0.iter().zip(lengths.as_chunks().0);
    dispatch!(level, simd => for (tfs, (counts, lengths)) in tfs.as_chunks_mut().0.iter_mut().zip(shares) {
        let counts = u32x16::load_array_ref(simd, counts).to_float::<f32x16<_>>();
        let divisors = f32x16::load_array_ref(simd, lengths) * normaliser.slope + normaliser.base;
        (f32x16::load_array_ref(simd, tfs) + counts * normaliser.weight / divisors).store_array(tfs);
    });
}

/// Turns a term's `tf` into its score, and its impacts into bounds on that score.
#[derive(Clone, Copy)]
pub(super) struct TermScorer {
    /// The score that a `tf` without limit would have: `idf * (k1 + 1)`.
    weight: f32,
    k1: f32,
    /// What impacts are multiplied by, to give a lower and an upper bound.
    low: f32,
    high: f32,
}

impl TermScorer {
    /// For a term that is only matched.
    pub(super) const UNSCORED: Self = Self { weight: 1.0, k1: 0.0, low: 1.0, high: 1.0 };

    #[inline(always)]
    pub(super) fn score(&self, tf: f32) -> f32 {
        if tf > 0.0 { tf / (tf + self.k1) * self.weight } else { 0.0 }
    }

    /// The same bits as [`TermScorer::score`].
    #[inline(always)]
    pub(super) fn scores<S: Simd>(&self, tfs: f32x16<S>) -> f32x16<S> {
        tfs.simd_gt(0.0).select(tfs / (tfs + self.k1) * self.weight, f32x16::splat(tfs.token(), 0.0))
    }

    /// Turns each `tf` among the batch's scores into its score.
    pub(super) fn apply(&self, level: Level, batch: &mut CandidateBatch) {
        let tfs = batch.scores[..batch.len.next_multiple_of(LANES)].as_chunks_mut().0;
        dispatch!(level, simd => for tfs in tfs {
            self.scores(f32x16::load_array_ref(simd, tfs)).store_array(tfs);
        });
    }

    /// The most that a row whose `tf` is at most `impact` can score.
    pub(super) fn at_most(&self, impact: Impact) -> f32 {
        self.score(impact.tf() * self.high)
    }

    /// [`TermScorer::at_most`] for the `tf` of 16 impacts.
    #[inline(always)]
    pub(super) fn each_at_most<S: Simd>(&self, tfs: f32x16<S>) -> f32x16<S> {
        self.scores(tfs * self.high)
    }

    /// The least that a row whose `tf` is at least `impact` can score.
    pub(super) fn at_least(&self, impact: Impact) -> f32 {
        self.score(impact.tf() * self.low)
    }

    /// The inverse of [`TermScorer::at_most`], rounded down: a row under a lower impact scores less than `min_score`.
    pub(super) fn min_impact(&self, min_score: f32) -> Impact {
        if 0.0 < min_score && min_score < self.weight {
            Impact::below(self.k1 * min_score / (self.weight - min_score) / self.high)
        } else {
            Impact(0)
        }
    }
}
