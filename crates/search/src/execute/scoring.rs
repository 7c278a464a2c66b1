//! BM25F's parameters, and what they come to in one file.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16, u32x16};

use tatami_runtime::{Error, Result};
use tatami_storage::View;

use super::Statistics;
use crate::Index;
use crate::layout::{B, Bound, LengthCodes, Norm, set_bits};
use crate::vector::{Batch, LANES};

const MAX_K1: f32 = 1000.0;
/// Covers the rounding of a `tf` that is summed over 64 fields, once by the writer and once here.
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
    pub norm: Norm,
    pub lengths: LengthCodes<'a>,
    /// The least and the most that a share of `tf` can be, as a multiple of what the file's bounds took it to be.
    drift: [f32; 2],
}

pub(super) struct Scoring<'a> {
    pub k1: f32,
    pub fields: Vec<FieldScoring<'a>>,
}

impl<'a> Scoring<'a> {
    pub(super) fn new(index: &'a Index, view: &'a View, statistics: &Statistics, ranking: &Ranking) -> Result<Self> {
        let mut fields = Vec::with_capacity(index.layout.fields.len());
        for (field, head) in index.layout.fields.iter().enumerate() {
            let stored = index.layout.norm(field);
            let norm = Norm::new(stored.weight, ranking.b, statistics.average_length(field));
            // A ratio of two lines is monotonic, so it is at its extremes at the shortest and the longest row.
            let [a, b] = [1.0, head.longest.max(1) as f32].map(|length| stored.divisor(length) / norm.divisor(length));
            let drift = [a.min(b) * (1.0 - ROUNDING), a.max(b) * (1.0 + ROUNDING)];
            fields.push(FieldScoring { norm, lengths: index.length_codes(view, field)?, drift });
        }
        Ok(Self { k1: ranking.k1, fields })
    }

    /// The curve of a word of this idf whose list has these fields.
    pub(super) fn curve(&self, idf: f32, fields: u64) -> Curve {
        let drifts = set_bits(fields).map(|field| self.fields[field].drift);
        let [low, high] = drifts.fold([f32::MAX, 0.0], |all, drift| [all[0].min(drift[0]), all[1].max(drift[1])]);
        Curve { weight: idf * (self.k1 + 1.0), k1: self.k1, low, high }
    }
}

/// Adds one field's share to each of `tfs`, which are whole vectors.
#[inline]
pub(super) fn add_shares(level: Level, norm: &Norm, counts: &[u32], lengths: &[f32], tfs: &mut [f32]) {
    let shares = counts.as_chunks().0.iter().zip(lengths.as_chunks().0);
    dispatch!(level, simd => for (tfs, (counts, lengths)) in tfs.as_chunks_mut().0.iter_mut().zip(shares) {
        let counts = u32x16::load_array_ref(simd, counts).to_float::<f32x16<_>>();
        let divisors = f32x16::load_array_ref(simd, lengths) * norm.slope + norm.base;
        (f32x16::load_array_ref(simd, tfs) + counts * norm.weight / divisors).store_array(tfs);
    });
}

/// From a word's `tf` to its score, and from its stored bounds to bounds on that.
#[derive(Clone, Copy)]
pub(super) struct Curve {
    weight: f32,
    k1: f32,
    low: f32,
    high: f32,
}

impl Curve {
    /// For a word that is only matched.
    pub(super) const UNSCORED: Self = Self { weight: 1.0, k1: 0.0, low: 1.0, high: 1.0 };

    #[inline(always)]
    pub(super) fn score(&self, tf: f32) -> f32 {
        if tf > 0.0 { tf / (tf + self.k1) * self.weight } else { 0.0 }
    }

    /// The same bits as [`Curve::score`].
    #[inline(always)]
    pub(super) fn scores<S: Simd>(&self, tfs: f32x16<S>) -> f32x16<S> {
        tfs.simd_gt(0.0).select(tfs / (tfs + self.k1) * self.weight, f32x16::splat(tfs.token(), 0.0))
    }

    /// Turns each `tf` among the batch's scores into its score.
    pub(super) fn apply(&self, level: Level, batch: &mut Batch) {
        let tfs = batch.scores[..batch.len.next_multiple_of(LANES)].as_chunks_mut().0;
        dispatch!(level, simd => for tfs in tfs {
            self.scores(f32x16::load_array_ref(simd, tfs)).store_array(tfs);
        });
    }

    /// The most that a row under this bound can score.
    pub(super) fn at_most(&self, bound: Bound) -> f32 {
        self.score(bound.tf() * self.high)
    }

    /// [`Curve::at_most`] for the `tf` of 16 bounds.
    #[inline(always)]
    pub(super) fn each_at_most<S: Simd>(&self, tfs: f32x16<S>) -> f32x16<S> {
        self.scores(tfs * self.high)
    }

    /// The least that a row over this bound can score.
    pub(super) fn at_least(&self, bound: Bound) -> f32 {
        self.score(bound.tf() * self.low)
    }

    /// A row under a bound lower than this one scores less than `floor`.
    pub(super) fn least_bound(&self, floor: f32) -> Bound {
        if 0.0 < floor && floor < self.weight {
            Bound::below(self.k1 * floor / (self.weight - floor) / self.high)
        } else {
            Bound(0)
        }
    }
}
