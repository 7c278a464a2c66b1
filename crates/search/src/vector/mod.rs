//! The vectors that every kernel works in, and the batches of rows that pass between kernels.
//!
//! Kernels are written once, for 16 lanes, and compiled for each instruction set. They use only operations that IEEE 754
//! defines exactly (no fused multiply, no estimate), so that every level gives the same bits.

mod batch;
mod buffer;

use fearless_simd::prelude::*;
use fearless_simd::u32x16;

pub(crate) use batch::{Batch, MATCHED, Mask};
pub(crate) use buffer::Buffer;

#[cfg(target_endian = "big")]
compile_error!("the index is read in place, as little-endian vectors");

/// How many values a kernel takes at a time.
pub(crate) const LANES: usize = 16;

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

/// Each lane plus all before it, wrapping.
#[inline(always)]
pub(crate) fn running_sum<S: Simd>(mut sum: u32x16<S>) -> u32x16<S> {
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

/// A word whose lowest `count` bits are set; all of them from 64 on.
#[inline(always)]
pub(crate) fn low_bits(count: usize) -> u64 {
    if count >= 64 { u64::MAX } else { (1 << count) - 1 }
}

/// Asks the CPU to start loading the cache line of `bytes[at]`, which need not exist.
#[inline(always)]
pub(crate) fn prefetch(bytes: &[u8], at: usize) {
    let address = bytes.as_ptr().wrapping_add(at);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch is a hint that never faults, and SSE is part of x86-64.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Every instruction set that this CPU has.
#[cfg(test)]
pub(crate) fn levels() -> Vec<fearless_simd::Level> {
    use fearless_simd::Level;
    let best = Level::new();
    #[cfg(target_arch = "x86_64")]
    let between = [best.as_avx2().map(Level::Avx2), best.as_sse4_2().map(Level::Sse4_2)];
    #[cfg(not(target_arch = "x86_64"))]
    let between: [Option<Level>; 0] = [];
    [best, Level::baseline()].into_iter().chain(between.into_iter().flatten()).collect()
}
