//! From a vector and its centroid to a code.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16, i32x16};

use super::{Factors, extra};
use crate::simd::{LANES, dot, largest_magnitude, ratio_or_zero};

/// Where the grid may end, as a share of the largest value. Clipping a few values buys a finer step for the rest.
const GRID_ENDS: [f32; 5] = [1.0, 0.94, 0.88, 0.78, 0.66];

/// All that is stored of one vector.
#[derive(Debug, PartialEq)]
pub(crate) struct Code {
    /// Dimension `i` is bit `i % 8` of byte `i / 8`, which is set unless the residual is negative there.
    pub signs: Vec<u8>,
    pub sign_factors: Factors,
    /// The factors of the whole code, and then the extra bits.
    pub refinement: Vec<u8>,
}

/// Encodes a rotated and centred `vector`. Its `own_term` is added to both biases.
pub(crate) fn encode(level: Level, vector: &[f32], centroid: &[f32], own_term: f32, extra_bits: u32) -> Code {
    let residual: Vec<f32> = vector.iter().zip(centroid).map(|(value, centroid)| value - centroid).collect();
    let mut cells = vec![0; residual.len()];
    let [sign_factors, factors] =
        dispatch!(level, simd => quantize(simd, &residual, centroid, own_term, extra_bits, &mut cells));
    let sign_byte = |cells: &[u8; 8]| cells.iter().rev().fold(0, |byte, cell| byte << 1 | cell >> extra_bits);
    let mut refinement = factors.to_bytes().to_vec();
    extra::pack(&cells, extra_bits, &mut refinement);
    Code { signs: cells.as_chunks().0.iter().map(sign_byte).collect(), sign_factors, refinement }
}

/// Writes the cell of each value, counted from the lowest. Returns the factors of the signs and of the whole code.
#[inline(always)]
fn quantize<S: Simd>(
    simd: S,
    residual: &[f32],
    centroid: &[f32],
    own_term: f32,
    extra_bits: u32,
    cells: &mut [u8],
) -> [Factors; 2] {
    let cells_a_side = f32::from(1u8 << extra_bits);
    let largest = largest_magnitude(simd, residual);
    let mut grid = Grid { cells_a_side, cells_per_unit: 0.0 };
    let mut best_fit = 0.0;
    for end in GRID_ENDS {
        let tried = Grid { cells_a_side, cells_per_unit: ratio_or_zero(cells_a_side, largest * end) };
        let (product, square) = tried.products(simd, residual, residual);
        // This is the cosine of the residual and its code, times a length that all grids share.
        let fit = product / square.sqrt();
        if fit > best_fit {
            (grid, best_fit) = (tried, fit);
        }
    }
    for (values, cells) in residual.as_chunks::<LANES>().0.iter().zip(cells.as_chunks_mut::<LANES>().0) {
        let odd = grid.round(f32x16::load_array_ref(simd, values));
        let numbers: i32x16<S> = ((odd - 1.0) * 0.5 + cells_a_side).to_int();
        for (cell, number) in cells.iter_mut().zip(numbers.to_array()) {
            *cell = number.to_le_bytes()[0];
        }
    }
    let signs = Grid { cells_a_side: 1.0, cells_per_unit: 0.0 };
    [signs.factors(simd, residual, centroid, own_term), grid.factors(simd, residual, centroid, own_term)]
}

/// Cells of equal width on both sides of zero.
#[derive(Clone, Copy)]
struct Grid {
    cells_a_side: f32,
    cells_per_unit: f32,
}

impl Grid {
    /// The middle of each value's cell, in half cells: an odd integer.
    #[inline(always)]
    fn round<S: Simd>(self, values: f32x16<S>) -> f32x16<S> {
        let magnitude = (values.abs() * self.cells_per_unit).floor().min(self.cells_a_side - 1.0) * 2.0 + 1.0;
        values.simd_lt(0.0).select(-magnitude, magnitude)
    }

    /// The products of the rounded `residual` with `other`, and with itself.
    #[inline(always)]
    fn products<S: Simd>(self, simd: S, residual: &[f32], other: &[f32]) -> (f32, f32) {
        let mut products = f32x16::splat(simd, 0.0);
        let mut squares = f32x16::splat(simd, 0.0);
        for (values, other) in residual.as_chunks::<LANES>().0.iter().zip(other.as_chunks::<LANES>().0) {
            let rounded = self.round(f32x16::load_array_ref(simd, values));
            products += rounded * f32x16::load_array_ref(simd, other);
            squares += rounded * rounded;
        }
        (products.reduce_sum(), squares.reduce_sum())
    }

    #[inline(always)]
    fn factors<S: Simd>(self, simd: S, residual: &[f32], centroid: &[f32], own_term: f32) -> Factors {
        let scale = ratio_or_zero(dot(simd, residual, residual), self.products(simd, residual, residual).0);
        let lost = dot(simd, centroid, residual) - scale * self.products(simd, residual, centroid).0;
        Factors { scale, bias: own_term + lost }
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::simd::levels;
    use crate::tests::{gaussian, naive_dot};

    #[test]
    fn a_code_gives_its_residual_back_as_closely_as_its_bits_allow() {
        let rng = &mut Rng::with_seed(1);
        for (extra_bits, tolerance) in [(3, 0.12), (4, 0.065), (5, 0.033), (6, 0.017)] {
            let (vector, centroid) = (gaussian(rng, 256), gaussian(rng, 256));
            let code = encode(Level::new(), &vector, &centroid, 3.0, extra_bits);
            assert!(levels().into_iter().all(|level| encode(level, &vector, &centroid, 3.0, extra_bits) == code));

            let residual: Vec<f32> = vector.iter().zip(&centroid).map(|(value, centroid)| value - centroid).collect();
            let extras = extra::naive_unpack(&code.refinement[Factors::BYTES..], extra_bits);
            let sign = |at: usize| code.signs[at / 8] >> (at % 8) & 1;
            let whole =
                |at: usize| 2.0 * f32::from(sign(at) << extra_bits | extras[at]) + 1.0 - (2 << extra_bits) as f32;
            let signs: Vec<f32> = (0..256).map(|at| 2.0 * f32::from(sign(at)) - 1.0).collect();
            let wholes: Vec<f32> = (0..256).map(whole).collect();
            for (values, Factors { scale, bias }, tolerance) in
                [(signs, code.sign_factors, 0.85), (wholes, Factors::from_bytes(&code.refinement), tolerance)]
            {
                let error: Vec<f32> = residual.iter().zip(values).map(|(exact, value)| exact - scale * value).collect();
                let relative = (naive_dot(&error, &error) / naive_dot(&residual, &residual)).sqrt();
                assert!(relative < tolerance, "{extra_bits} extra bits: {relative}");
                assert!(naive_dot(&error, &residual).abs() < 1e-2);
                assert!((bias - 3.0 - naive_dot(&centroid, &error)).abs() < 1e-2);
            }
        }
    }

    #[test]
    fn a_vector_at_its_centroid_has_no_scale() {
        let code = encode(Level::new(), &[1.0; 64], &[1.0; 64], 2.0, 6);
        assert_eq!([code.sign_factors, Factors::from_bytes(&code.refinement)], [Factors { scale: 0.0, bias: 2.0 }; 2]);
    }
}
