//! The SIMD primitives that the kernels share.
//!
//! Kernels are written once, for 64 bytes, and compiled for each instruction set. They use integers, or operations that
//! IEEE 754 defines exactly in a fixed order (no fused multiply), so that every instruction set gives the same bits.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i8x64, i16x32, i32x16, u8x64};
#[cfg(test)]
pub(crate) use tatami_runtime::cpu::levels;
pub(crate) use tatami_runtime::cpu::{prefetch, set_bits};

#[cfg(target_endian = "big")]
compile_error!("the index is read in place, as little-endian vectors");

/// How many 32-bit values a kernel takes at a time.
pub(crate) const LANES: usize = 16;
/// How many bytes it takes at a time, which is also the size of a cache line.
pub(crate) const WIDTH: usize = 64;

/// The dot product of two slices of one length.
#[inline(always)]
pub(crate) fn dot<S: Simd>(simd: S, left: &[f32], right: &[f32]) -> f32 {
    let (left, left_rest) = left.as_chunks::<LANES>();
    let (right, right_rest) = right.as_chunks::<LANES>();
    let mut sums = f32x16::splat(simd, 0.0);
    for (left, right) in left.iter().zip(right) {
        sums += f32x16::load_array_ref(simd, left) * f32x16::load_array_ref(simd, right);
    }
    let mut sum = sums.reduce_sum();
    for (left, right) in left_rest.iter().zip(right_rest) {
        sum += left * right;
    }
    sum
}

/// The square of the Euclidean distance between two slices of one length.
#[inline(always)]
pub(crate) fn squared_distance<S: Simd>(simd: S, left: &[f32], right: &[f32]) -> f32 {
    let (left, left_rest) = left.as_chunks::<LANES>();
    let (right, right_rest) = right.as_chunks::<LANES>();
    let mut sums = f32x16::splat(simd, 0.0);
    for (left, right) in left.iter().zip(right) {
        let difference = f32x16::load_array_ref(simd, left) - f32x16::load_array_ref(simd, right);
        sums += difference * difference;
    }
    let mut sum = sums.reduce_sum();
    for (left, right) in left_rest.iter().zip(right_rest) {
        sum += (left - right) * (left - right);
    }
    sum
}

/// The greatest absolute value. The length is a multiple of [`LANES`].
#[inline(always)]
pub(crate) fn largest_magnitude<S: Simd>(simd: S, values: &[f32]) -> f32 {
    let mut largest = f32x16::splat(simd, 0.0);
    for values in values.as_chunks::<LANES>().0 {
        largest = largest.max(f32x16::load_array_ref(simd, values).abs());
    }
    largest.reduce_max()
}

/// `dividend / divisor`, or 0 if that is not finite. Scales are quotients of lengths, and a length may be zero.
#[inline(always)]
pub(crate) fn ratio_or_zero(dividend: f32, divisor: f32) -> f32 {
    let ratio = dividend / divisor;
    if ratio.is_finite() { ratio } else { 0.0 }
}

/// Rounds each of `values` times `scale` to a byte, and returns their sum. The products should be within 127 of zero.
#[inline(always)]
pub(crate) fn round_to_bytes<S: Simd>(simd: S, values: &[f32], scale: f32, out: &mut [i8]) -> i32 {
    let mut sums = i32x16::splat(simd, 0);
    for (values, out) in values.as_chunks::<LANES>().0.iter().zip(out.as_chunks_mut::<LANES>().0) {
        let rounded: i32x16<S> = (f32x16::load_array_ref(simd, values) * scale).round_ties_even().to_int();
        // Only a damaged index, which can make a query NaN, needs this.
        let rounded = rounded.max(-127).min(127);
        sums += rounded;
        for (out, value) in out.iter_mut().zip(rounded.to_array()) {
            *out = value.to_le_bytes()[0].cast_signed();
        }
    }
    sums.reduce_sum()
}

/// Adds to each lane of `sums` the products of its four bytes in `unsigned` and in `signed`.
///
/// The unsigned bytes should be below 128. Above that AVX2 saturates, and so gives another sum than the rest.
#[inline(always)]
pub(crate) fn add_byte_products<S: Simd>(simd: S, sums: i32x16<S>, unsigned: u8x64<S>, signed: i8x64<S>) -> i32x16<S> {
    #[cfg(target_arch = "x86_64")]
    if let Some(sums) = x86::add_byte_products(simd.level(), *sums, *unsigned, *signed) {
        return i32x16::load_array(simd, sums);
    }
    let unsigned: i16x32<S> = unsigned.bitcast();
    let signed: i16x32<S> = signed.bitcast();
    let even = (unsigned & 0xff).pairwise_dot_product((signed << 8) >> 8);
    let odd = ((unsigned >> 8) & 0xff).pairwise_dot_product(signed >> 8);
    sums + even + odd
}

/// The instructions for products of bytes, which have no portable form.
#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::{
        _mm256_add_epi32, _mm256_madd_epi16, _mm256_maddubs_epi16, _mm256_set1_epi16, _mm512_dpbusd_epi32,
    };

    use fearless_simd::prelude::*;
    use fearless_simd::{Level, i8x64, i32x8, i32x16, kernel, u8x64};

    #[inline(always)]
    pub fn add_byte_products(level: Level, sums: [i32; 16], unsigned: [u8; 64], signed: [i8; 64]) -> Option<[i32; 16]> {
        match level {
            Level::Avx512(avx512) => Some(with_avx512(avx512, sums, unsigned, signed)),
            Level::Avx2(avx2) => Some(with_avx2(avx2, sums, unsigned, signed)),
            _ => None,
        }
    }

    kernel!(
        #[inline(always)]
        fn with_avx512(simd: Avx512, sums: [i32; 16], unsigned: [u8; 64], signed: [i8; 64]) -> [i32; 16] {
            let sums = i32x16::load_array(simd, sums);
            let unsigned = u8x64::load_array(simd, unsigned);
            let signed = i8x64::load_array(simd, signed);
            *i32x16::simd_from(simd, _mm512_dpbusd_epi32(sums.into(), unsigned.into(), signed.into()))
        }
    );

    kernel!(
        #[inline(always)]
        fn with_avx2(simd: Avx2, sums: [i32; 16], unsigned: [u8; 64], signed: [i8; 64]) -> [i32; 16] {
            let sums = i32x16::load_array(simd, sums).split();
            let unsigned = u8x64::load_array(simd, unsigned).split();
            let signed = i8x64::load_array(simd, signed).split();
            let ones = _mm256_set1_epi16(1);
            let low = _mm256_madd_epi16(_mm256_maddubs_epi16(unsigned.0.into(), signed.0.into()), ones);
            let high = _mm256_madd_epi16(_mm256_maddubs_epi16(unsigned.1.into(), signed.1.into()), ones);
            let low = i32x8::simd_from(simd, _mm256_add_epi32(sums.0.into(), low));
            let high = i32x8::simd_from(simd, _mm256_add_epi32(sums.1.into(), high));
            *low.combine(high)
        }
    );
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use fearless_simd::dispatch;

    use super::*;
    use crate::tests::{gaussian, naive_dot};

    #[test]
    fn sums_of_floats_match_plain_loops_and_have_the_same_bits_at_every_level() {
        let rng = &mut Rng::with_seed(1);
        for length in [0, 1, 15, 16, 17, 100, 384] {
            let (left, right) = (gaussian(rng, length), gaussian(rng, length));
            let difference: Vec<f32> = left.iter().zip(&right).map(|(left, right)| left - right).collect();
            let at =
                |level| dispatch!(level, simd => (dot(simd, &left, &right), squared_distance(simd, &left, &right)));
            let (product, square) = at(levels()[0]);
            assert!((product - naive_dot(&left, &right)).abs() < 1e-3);
            assert!((square - naive_dot(&difference, &difference)).abs() < 1e-3);
            assert!(levels().into_iter().all(|level| at(level) == (product, square)));
        }
    }

    #[test]
    fn rounding_matches_a_plain_loop() {
        let values = gaussian(&mut Rng::with_seed(2), 128);
        let largest = values.iter().fold(0.0f32, |largest, value| largest.max(value.abs()));
        let scale = 127.0 / largest;
        let expected: Vec<f32> = values.iter().map(|value| (value * scale).round_ties_even()).collect();
        for level in levels() {
            let mut bytes = vec![0; 128];
            assert_eq!(dispatch!(level, simd => largest_magnitude(simd, &values)), largest);
            let sum = dispatch!(level, simd => round_to_bytes(simd, &values, scale, &mut bytes));
            assert_eq!(bytes.iter().map(|&byte| f32::from(byte)).collect::<Vec<_>>(), expected);
            assert_eq!(sum, bytes.iter().map(|&byte| i32::from(byte)).sum::<i32>());
        }
    }

    #[test]
    fn products_of_bytes_match_a_plain_loop() {
        let rng = &mut Rng::with_seed(3);
        let random = (std::array::from_fn(|_| rng.u8(..128)), std::array::from_fn(|_| rng.i8(..)));
        for (unsigned, signed) in [random, ([127; 64], [127; 64]), ([127; 64], [-128; 64])] {
            let product = |at: usize| i32::from(unsigned[at]) * i32::from(signed[at]);
            let expected: [i32; 16] =
                std::array::from_fn(|lane| 5 + (4 * lane..4 * lane + 4).map(product).sum::<i32>());
            for level in levels() {
                let sums = dispatch!(level, simd => {
                    *add_byte_products(simd, i32x16::splat(simd, 5), unsigned.simd_into(simd), signed.simd_into(simd))
                });
                assert_eq!(sums, expected, "{level:?}");
            }
        }
    }
}
