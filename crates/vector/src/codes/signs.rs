//! The signs of 16 vectors at a time, laid out for table lookups in SIMD registers ("fast scan").
//!
//! Four signs pick one of the 16 sums of four of the query's values. A byte shuffle looks up 64 such sums at once.
//!
//! A *batch* has 16 bytes for each eight dimensions, one from each vector, and then 16 scales and 16 biases.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i32x16, u8x64, u16x8, u16x32};

use super::Factors;
use crate::simd::{LANES, WIDTH};

/// How many vectors a batch holds.
pub(crate) const BATCH: usize = LANES;
/// How many dimensions share a table.
pub(super) const GROUP: usize = 4;
/// This many times 64 bytes of signs are 256 lookups for each vector, whose sum still fits 16 bits.
const SPAN: usize = 32;

/// The size of a batch of vectors with `padded` dimensions.
pub(crate) fn batch_bytes(padded: usize) -> usize {
    BATCH * (padded / 8 + Factors::BYTES)
}

/// Which of each 16 bytes is a lane's. The even bytes are summed apart from the odd, and come out first.
fn byte_of(lane: usize) -> usize {
    lane % 8 * 2 + lane / 8
}

/// Where a lane's scale and bias are in a batch.
fn factor_offsets(batch: &[u8], lane: usize) -> [usize; 2] {
    [batch.len() - 2 * WIDTH + 4 * lane, batch.len() - WIDTH + 4 * lane]
}

/// Puts a vector into a batch.
pub(crate) fn write_lane(batch: &mut [u8], lane: usize, signs: &[u8], factors: Factors) {
    for (bytes, &byte) in batch.as_chunks_mut::<BATCH>().0.iter_mut().zip(signs) {
        bytes[byte_of(lane)] = byte;
    }
    for (at, factor) in factor_offsets(batch, lane).into_iter().zip([factors.scale, factors.bias]) {
        batch[at..at + 4].copy_from_slice(&factor.to_le_bytes());
    }
}

/// Takes a vector out of a batch.
pub(crate) fn read_lane(batch: &[u8], lane: usize) -> (Vec<u8>, Factors) {
    let signs = batch[..batch.len() - 2 * WIDTH].as_chunks::<BATCH>().0.iter().map(|bytes| bytes[byte_of(lane)]);
    let [scale, bias] = factor_offsets(batch, lane).map(|at| bytemuck::pod_read_unaligned(&batch[at..at + 4]));
    (signs.collect(), Factors { scale, bias })
}

/// The tables for 32 dimensions: those that the low halves of 64 bytes of signs index, and those for the high halves.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(crate) struct Tables([[u8; WIDTH]; 2]);

/// The tables of a query, in each of whose groups the magnitudes add up to at most 255.
///
/// An entry is the sum of the magnitudes of the values whose sign the index agrees with, so it is exact and unsigned.
pub(super) fn tables(query: &[i8]) -> Vec<Tables> {
    let tables_of = |values: &[i8; 32]| {
        let mut halves = [[0; WIDTH]; 2];
        for (group, values) in values.as_chunks::<GROUP>().0.iter().enumerate() {
            let table = &mut halves[group % 2].as_chunks_mut::<16>().0[group / 2];
            for (bit, value) in values.iter().enumerate() {
                for (index, entry) in table.iter_mut().enumerate() {
                    let agrees = (index >> bit & 1 == 1) == (*value >= 0);
                    *entry = u8::wrapping_add(*entry, u8::from(agrees) * value.unsigned_abs());
                }
            }
        }
        Tables(halves)
    };
    query.as_chunks().0.iter().map(tables_of).collect()
}

/// For each vector of a batch, the sum of its table entries.
#[inline(always)]
pub(crate) fn agreement<S: Simd>(simd: S, batch: &[u8], tables: &[Tables]) -> i32x16<S> {
    let signs = &batch.as_chunks::<WIDTH>().0[..tables.len()];
    let mut totals = i32x16::splat(simd, 0);
    for (signs, tables) in signs.chunks(SPAN).zip(tables.chunks(SPAN)) {
        // Pairs of entries are added as 16-bit numbers. Taking the odd ones out again afterwards is cheaper than masking.
        let mut pairs = u16x32::splat(simd, 0);
        let mut odd = u16x32::splat(simd, 0);
        for (signs, Tables([low_tables, high_tables])) in signs.iter().zip(tables) {
            let signs: u16x32<S> = u8x64::load_array_ref(simd, signs).bitcast();
            let low = look_up(simd, low_tables, signs);
            let high = look_up(simd, high_tables, signs >> 4);
            pairs += low + high;
            odd += (low >> 8) + (high >> 8);
        }
        let even = pairs - (odd << 8);
        let (first, second) = add_quarters(even).combine(add_quarters(odd)).widen();
        totals += first.combine(second).bitcast::<i32x16<S>>();
    }
    totals
}

/// The entries that the low four bits of each byte pick.
#[inline(always)]
fn look_up<S: Simd>(simd: S, tables: &[u8; WIDTH], indexes: u16x32<S>) -> u16x32<S> {
    u8x64::load_array_ref(simd, tables).swizzle_dyn_within_blocks((indexes & 0x0f0f).to_bytes()).bitcast()
}

#[inline(always)]
fn add_quarters<S: Simd>(sums: u16x32<S>) -> u16x8<S> {
    let (low, high) = sums.split();
    let (low, high) = (low + high).split();
    low + high
}

/// The scales and the biases of a batch.
#[inline(always)]
pub(crate) fn factors<S: Simd>(simd: S, batch: &[u8]) -> (f32x16<S>, f32x16<S>) {
    let (scales, biases) = batch[batch.len() - 2 * WIDTH..].split_at(WIDTH);
    (u8x64::from_slice(simd, scales).bitcast(), u8x64::from_slice(simd, biases).bitcast())
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use fearless_simd::dispatch;

    use super::*;
    use crate::simd::levels;

    #[test]
    fn a_scan_matches_a_plain_loop_even_where_sums_pass_16_bits() {
        let rng = &mut Rng::with_seed(1);
        for padded in [64, 384, 1024, 2112] {
            let random: Vec<i8> = (0..padded).map(|_| rng.i8(-63..=63)).collect();
            for query in [random, [127, 127, 1, 0].repeat(padded / 4)] {
                let mut vectors: Vec<Vec<u8>> =
                    (0..BATCH).map(|_| (0..padded / 8).map(|_| rng.u8(..)).collect()).collect();
                vectors[3].fill(0xff);
                let factors_of = |lane: usize| Factors { scale: lane as f32, bias: -(lane as f32) };
                let mut batch = vec![0; batch_bytes(padded)];
                for (lane, signs) in vectors.iter().enumerate() {
                    write_lane(&mut batch, lane, signs, factors_of(lane));
                }
                for level in levels() {
                    let sums = dispatch!(level, simd => *agreement(simd, &batch, &tables(&query)));
                    let (scales, biases) =
                        dispatch!(level, simd => (*factors(simd, &batch).0, *factors(simd, &batch).1));
                    for (lane, signs) in vectors.iter().enumerate() {
                        let agreeing =
                            (0..padded).filter(|&at| (signs[at / 8] >> (at % 8) & 1 == 1) == (query[at] >= 0));
                        assert_eq!(sums[lane], agreeing.map(|at| i32::from(query[at]).abs()).sum::<i32>());
                        assert_eq!(Factors { scale: scales[lane], bias: biases[lane] }, factors_of(lane));
                        assert_eq!(read_lane(&batch, lane), (signs.clone(), factors_of(lane)));
                    }
                }
            }
        }
    }
}
