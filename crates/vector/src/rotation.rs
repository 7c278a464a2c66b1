//! A fixed random rotation, which keeps lengths and dot products and spreads a vector evenly over its dimensions.
//!
//! Codes give every dimension the same bits, and their error bounds assume that no direction is special. After a
//! rotation both suit any data. A dense matrix would cost the square of the dimensions, so this one is a few rounds of
//! a shuffle, random signs and a Hadamard transform of each 64 values.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16};

use crate::random::Random;
use crate::simd::LANES;

/// Rotated vectors are padded to a multiple of this many dimensions.
pub(crate) const BLOCK: usize = 64;
const ROUNDS: usize = 3;

/// The rotation for vectors of one length. It is the same in every index.
pub(crate) struct Rotation {
    rounds: [Round; ROUNDS],
}

/// Value `i` becomes value `sources[i]` times `factors[i]`.
struct Round {
    sources: Vec<usize>,
    /// A sign, divided by the 8 by which the transform lengthens a block.
    factors: Vec<f32>,
}

impl Rotation {
    pub fn new(dimensions: usize) -> Self {
        let padded = dimensions.next_multiple_of(BLOCK);
        let mut random = Random::new(padded as u64);
        let round = |_| {
            let mut sources: Vec<usize> = (0..padded).collect();
            for last in (1..padded).rev() {
                sources.swap(last, random.below(last + 1));
            }
            Round { sources, factors: (0..padded).map(|_| random.sign() / 8.0).collect() }
        };
        Self { rounds: std::array::from_fn(round) }
    }

    /// The length of a rotated vector.
    pub fn padded(&self) -> usize {
        self.rounds[0].sources.len()
    }

    pub fn apply(&self, level: Level, vector: &[f32]) -> Vec<f32> {
        let mut values = vec![0.0; self.padded()];
        values[..vector.len()].copy_from_slice(vector);
        let mut shuffled = vec![0.0; self.padded()];
        for Round { sources, factors } in &self.rounds {
            for (value, &source) in shuffled.iter_mut().zip(sources) {
                *value = values[source];
            }
            dispatch!(level, simd => transform_blocks(simd, &shuffled, factors, &mut values));
        }
        values
    }
}

/// The Hadamard transform of each block of `values` times `factors`.
#[inline(always)]
fn transform_blocks<S: Simd>(simd: S, values: &[f32], factors: &[f32], out: &mut [f32]) {
    let inputs = values.as_chunks::<BLOCK>().0.iter().zip(factors.as_chunks::<BLOCK>().0);
    for ((values, factors), out) in inputs.zip(out.as_chunks_mut::<BLOCK>().0) {
        let mut block = [f32x16::splat(simd, 0.0); BLOCK / LANES];
        for (quarter, at) in block.iter_mut().zip((0..BLOCK).step_by(LANES)) {
            let lanes = at..at + LANES;
            *quarter = f32x16::from_slice(simd, &values[lanes.clone()]) * f32x16::from_slice(simd, &factors[lanes]);
        }
        // Every stage has the same shape: the sums of neighbours go to the first half, and their differences to the second.
        for _ in 0..BLOCK.ilog2() {
            let (low_even, low_odd) = block[0].deinterleave(block[1]);
            let (high_even, high_odd) = block[2].deinterleave(block[3]);
            block = [low_even + low_odd, high_even + high_odd, low_even - low_odd, high_even - high_odd];
        }
        for (quarter, out) in block.into_iter().zip(out.as_chunks_mut::<LANES>().0) {
            quarter.store_array(out);
        }
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::simd::levels;
    use crate::tests::{gaussian, naive_dot};

    fn naive_rotation(rotation: &Rotation, vector: &[f32]) -> Vec<f32> {
        let mut values = vector.to_vec();
        values.resize(rotation.padded(), 0.0);
        for Round { sources, factors } in &rotation.rounds {
            let term = |to: usize, from: usize| {
                let sign = if ((to & from) % BLOCK).count_ones().is_multiple_of(2) { 1.0 } else { -1.0 };
                sign * values[sources[from]] * factors[from]
            };
            let block_of = |to: usize| to / BLOCK * BLOCK..(to / BLOCK + 1) * BLOCK;
            values = (0..values.len()).map(|to| block_of(to).map(|from| term(to, from)).sum()).collect();
        }
        values
    }

    #[test]
    fn it_matches_the_definition_and_keeps_dot_products() {
        let rng = &mut Rng::with_seed(1);
        for dimensions in [1, 64, 100, 384] {
            let rotation = Rotation::new(dimensions);
            let (left, right) = (gaussian(rng, dimensions), gaussian(rng, dimensions));
            let rotated = rotation.apply(Level::new(), &left);
            assert!(
                rotated.iter().zip(naive_rotation(&rotation, &left)).all(|(fast, naive)| (fast - naive).abs() < 1e-4)
            );
            assert!(levels().into_iter().all(|level| rotation.apply(level, &left) == rotated));
            let product = naive_dot(&rotated, &rotation.apply(Level::new(), &right));
            assert!((product - naive_dot(&left, &right)).abs() < 1e-3);
        }
    }

    #[test]
    fn one_dimension_is_spread_over_all() {
        let rotated = Rotation::new(768).apply(Level::new(), &[1.0]);
        assert!(rotated.iter().all(|value| value.abs() < 5.0 / 768f32.sqrt()));
    }
}
