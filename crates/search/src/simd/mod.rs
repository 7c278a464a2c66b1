//! The SIMD primitives that every kernel is built from, and the batches of rows that pass between kernels.
//!
//! Kernels are written once, for 16 lanes, and compiled for each instruction set. They use only operations that IEEE
//! 754 defines exactly (no fused multiply, no estimate), so that every instruction set gives the same bits.
//!
//! The address of a store should never depend on a slow result: CPUs that may not speculate past a store, as in many
//! sandboxes, then run the whole loop one step at a time. So a kernel that drops rows first tests 64 of them into the
//! bits of a `u64` ([`test_64`]), and then moves those that passed ([`compact`]).
//!
//! A bitmap of rows is an array of *limbs* of 64 bits: row `r` is bit `r % 64` of limb `r / 64`.

mod batch;
mod buffer;

use fearless_simd::prelude::*;
use fearless_simd::{mask32x16, u32x16};

pub(crate) use batch::{ABSENT, CandidateBatch, MATCHED, RowMask};
pub(crate) use buffer::ScratchBuffer;
#[cfg(test)]
pub(crate) use tatami_runtime::cpu::levels;
pub(crate) use tatami_runtime::cpu::{prefetch, set_bits};

#[cfg(target_endian = "big")]
compile_error!("the index is read in place, as little-endian vectors");

/// How many values a kernel takes at a time.
pub(crate) const LANES: usize = 16;

/// Whether one instruction moves bytes anywhere among 16 lanes, as with AVX-512.
#[inline(always)]
pub(crate) fn has_wide_shuffle<S: Simd>(_: S) -> bool {
    S::u8s::LEN == 64
}

/// Binary search in every lane at once. For each of `wanted`, it finds the first of the `ascending` lanes that is no
/// less, or else the last. That lane is given as the indexes of its four bytes, ready for a shuffle.
#[inline(always)]
pub(crate) fn search<S: Simd>(simd: S, ascending: u32x16<S>, wanted: u32x16<S>) -> u32x16<S> {
    // Adding this to four byte indexes moves them on by one lane.
    const LANE: u32 = 0x0404_0404;
    let mut at = u32x16::splat(simd, 0x0302_0100);
    for half in [8, 4, 2, 1] {
        let is_past = ascending.swizzle_dyn((at + (half - 1) * LANE).to_bytes()).simd_lt(wanted);
        at = is_past.select(at + half * LANE, at);
    }
    at
}

/// 0 to 15.
#[inline(always)]
pub(crate) fn iota<S: Simd>(simd: S) -> u32x16<S> {
    u32x16::load_array(simd, [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15])
}

/// The 16 values from `at` on.
#[inline(always)]
pub(crate) fn load<S: Simd>(simd: S, values: &[u32], at: usize) -> u32x16<S> {
    u32x16::from_slice(simd, &values[at..at + LANES])
}

/// Writes all 16 lanes at `at`.
#[inline(always)]
pub(crate) fn store<S: Simd>(vector: u32x16<S>, values: &mut [u32], at: usize) {
    vector.store_slice(&mut values[at..at + LANES]);
}

/// The prefix sum: each lane plus all before it, wrapping.
#[inline(always)]
pub(crate) fn running_sum<S: Simd>(mut sum: u32x16<S>) -> u32x16<S> {
    let simd = sum.token();
    if !has_wide_shuffle(simd) {
        // First within each four lanes, which takes only cheap shuffles, and then across them.
        let zero = u32x16::splat(simd, 0);
        sum += zero.slide_within_blocks::<3>(sum);
        sum += zero.slide_within_blocks::<2>(sum);
        let lasts = sum.swizzle_dyn_within_blocks(u32x16::splat(simd, 0x0f0e_0d0c).to_bytes());
        let mut before = lasts.shift_elements_right::<4>(0);
        before += before.shift_elements_right::<4>(0);
        return sum + before + before.shift_elements_right::<8>(0);
    }
    sum += sum.shift_elements_right::<1>(0);
    sum += sum.shift_elements_right::<2>(0);
    sum += sum.shift_elements_right::<4>(0);
    sum + sum.shift_elements_right::<8>(0)
}

/// The last lane, in every lane.
#[inline(always)]
pub(crate) fn last_lane<S: Simd>(simd: S, vector: u32x16<S>) -> u32x16<S> {
    u32x16::splat(simd, vector.to_array()[LANES - 1])
}

/// Moves the values whose bits are set, of the 64 from `at` on, to `to` and after. `to` is at most `at`.
#[inline(always)]
pub(crate) fn compact<S: Simd>(simd: S, values: &mut [u32], at: usize, bits: u64, to: usize) {
    let from = &values[at..at + 64];
    write_chosen(
        simd,
        [load(simd, from, 0), load(simd, from, 16), load(simd, from, 32), load(simd, from, 48)],
        bits,
        &mut values[to..],
    );
}

/// Writes `first` plus the number of each set bit to the start of `out`, which has room for 64.
#[inline(always)]
pub(crate) fn write_set_bits<S: Simd>(simd: S, first: u32, bits: u64, out: &mut [u32]) {
    let lanes = iota(simd) + first;
    write_chosen(simd, [lanes, lanes + 16, lanes + 32, lanes + 48], bits, out);
}

/// Writes the lanes whose bits are set to the start of `out`. It stores whole vectors, so the rest of `out`'s first 64
/// values is left with anything.
#[inline(always)]
fn write_chosen<S: Simd>(simd: S, vectors: [u32x16<S>; 4], bits: u64, out: &mut [u32]) {
    let out = &mut out[..64];
    for (quarter, vector) in vectors.into_iter().enumerate() {
        let before = (bits & low_bits(quarter * LANES)).count_ones() as usize;
        let chosen = bits >> (quarter * LANES) & 0xffff;
        if has_wide_shuffle(simd) {
            store(vector.compress(SimdMask::from_bitmask(simd, chosen)), out, before);
        } else {
            // Two stores cost less than joining two halves.
            let (low, high) = vector.split();
            let middle = before + (chosen & 0xff).count_ones() as usize;
            low.compress(SimdMask::from_bitmask(simd, chosen & 0xff)).store_slice(&mut out[before..before + 8]);
            high.compress(SimdMask::from_bitmask(simd, chosen >> 8)).store_slice(&mut out[middle..middle + 8]);
        }
    }
}

/// A bit for each of the first 64 `values`, from `test` of 16 at a time.
#[inline(always)]
pub(crate) fn test_64<S: Simd>(simd: S, values: &[u32], test: impl Fn(u32x16<S>) -> mask32x16<S>) -> u64 {
    let values = &values[..64];
    let mut bits = 0;
    for lane in (0..64).step_by(LANES) {
        bits |= test(load(simd, values, lane)).to_bitmask() << lane;
    }
    bits
}

/// Calls `visit` with each of `indexes` and where it stands among them. Eight are loaded before any is visited, so that
/// stores by index do not hold up the loads.
#[inline(always)]
pub(crate) fn scatter(indexes: &[u32], mut visit: impl FnMut(usize, usize)) {
    let (groups, rest) = indexes.as_chunks::<8>();
    for (group, &indexes) in groups.iter().enumerate() {
        for (at, index) in indexes.into_iter().enumerate() {
            visit(index as usize, group * 8 + at);
        }
    }
    rest.iter().enumerate().for_each(|(at, &index)| visit(index as usize, groups.len() * 8 + at));
}

/// A `u64` whose lowest `count` bits are set; all of them from 64 on.
#[inline(always)]
pub(crate) fn low_bits(count: usize) -> u64 {
    if count >= 64 { u64::MAX } else { (1 << count) - 1 }
}
