//! A query in the terms of one index, and the scores that it gives to codes.
//!
//! Every metric comes down to `gain × (q·x + own term of x) + constant`, where `q` and `x` are the query and a vector
//! less the index's centre. The query is rounded to bytes, so all products are exact integers.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16, i32x16};

use super::signs::{self, GROUP, Tables};
use super::{Factors, extra};
use crate::Metric;
use crate::simd::{dot, largest_magnitude, ratio_or_zero, round_to_bytes};

/// The standard deviation of an estimate from signs, over its scale and the query's distance from the centroid. It is
/// `sqrt(1 - 2/π)`, since `2/π` is the squared cosine of a random vector and its signs.
const SIGN_ERROR: f32 = 0.603;
/// How many standard deviations a bound lies above its estimate.
const CONFIDENCE: f32 = 2.2;

pub(crate) struct CodedQuery {
    /// The centred query, in units of `step`.
    pub values: Vec<i8>,
    pub step: f32,
    pub sum: i32,
    sum_of_magnitudes: i32,
    tables: Vec<Tables>,
    squared_length: f32,
    pub gain: f32,
    pub constant: f32,
}

/// What the scores of one list's vectors share.
#[derive(Clone, Copy)]
pub(crate) struct ListTerms {
    /// The score of a vector with no residual and no bias.
    base: f32,
    /// Times a vector's scale, how far its score may be from the estimate.
    margin: f32,
}

/// What the signs of a batch say about its scores.
#[derive(Clone, Copy)]
pub(crate) struct Estimates<S: Simd> {
    /// The products of the query and the signs, as 1 and -1.
    pub products: i32x16<S>,
    pub scores: f32x16<S>,
    /// A true score is seldom further than this from its estimate.
    pub margins: f32x16<S>,
}

impl<S: Simd> Estimates<S> {
    #[inline(always)]
    pub fn zero(simd: S) -> Self {
        Self { products: i32x16::splat(simd, 0), scores: f32x16::splat(simd, 0.0), margins: f32x16::splat(simd, 0.0) }
    }
}

impl CodedQuery {
    /// Prepares a rotated query for an index with this `centre`, whose vectors are about `typical_length` long.
    pub fn new(level: Level, rotated: &[f32], metric: Metric, centre: &[f32], typical_length: f32) -> Self {
        dispatch!(level, simd => Self::with_simd(simd, rotated, metric, centre, typical_length))
    }

    #[inline(always)]
    fn with_simd<S: Simd>(simd: S, rotated: &[f32], metric: Metric, centre: &[f32], typical_length: f32) -> Self {
        // Under the dot product a query's length changes no rank. Errors are least if it is as long as the vectors.
        let length = dot(simd, rotated, rotated).sqrt();
        let (resize, gain) = match metric {
            Metric::Cosine => (1.0, 1.0),
            Metric::Dot => (ratio_or_zero(typical_length, length), ratio_or_zero(length, typical_length)),
            Metric::L2 => (1.0, 2.0),
        };
        let centred: Vec<f32> = rotated.iter().zip(centre).map(|(value, centre)| value * resize - centre).collect();

        // A group's magnitudes must add up to a byte, and rounding adds up to a half to each.
        let group_sums = centred.as_chunks::<GROUP>().0.iter().map(|group| group.iter().map(|value| value.abs()).sum());
        let step = f32::max(group_sums.fold(0.0, f32::max) / 253.0, largest_magnitude(simd, &centred) / 127.0);
        let mut values = vec![0; centred.len()];
        let sum = round_to_bytes(simd, &centred, ratio_or_zero(1.0, step), &mut values);
        let squares: i32 = values.iter().map(|&value| i32::from(value).pow(2)).sum();
        let squared_length = squares as f32 * step * step;
        Self {
            step,
            sum,
            sum_of_magnitudes: values.iter().map(|&value| i32::from(value).abs()).sum(),
            tables: signs::tables(&values),
            values,
            squared_length,
            gain,
            constant: if metric == Metric::L2 { -squared_length } else { dot(simd, rotated, centre) },
        }
    }

    /// The terms for a list, from the query's `product` with its centroid and that centroid's squared length.
    #[inline]
    pub fn list_terms(&self, product: f32, centroid_square: f32) -> ListTerms {
        let distance = (self.squared_length + centroid_square - 2.0 * product).max(0.0).sqrt();
        ListTerms { base: self.gain * product + self.constant, margin: self.gain * CONFIDENCE * SIGN_ERROR * distance }
    }

    #[inline(always)]
    pub fn estimate<S: Simd>(&self, simd: S, batch: &[u8], terms: ListTerms) -> Estimates<S> {
        let products = (signs::agreement(simd, batch, &self.tables) << 1) - self.sum_of_magnitudes;
        let (scales, biases) = signs::factors(simd, batch);
        let scores = (products.to_float::<f32x16<S>>() * self.step * scales + biases) * self.gain + terms.base;
        Estimates { products, scores, margins: scales * terms.margin }
    }

    /// The score by a whole code, given the product of its signs.
    #[inline(always)]
    pub fn refine<S: Simd>(&self, simd: S, refinement: &[u8], extra_bits: u32, signs: i32, terms: ListTerms) -> f32 {
        let Factors { scale, bias } = Factors::from_bytes(refinement);
        let extra = extra::product(simd, &refinement[Factors::BYTES..], extra_bits, &self.values);
        // With `h` cells on each side, a value is `h × sign + 2 × extra - (h - 1)`.
        let cells_a_side = 1 << extra_bits;
        let product = cells_a_side * signs + 2 * extra - (cells_a_side - 1) * self.sum;
        (product as f32 * self.step * scale + bias) * self.gain + terms.base
    }
}
