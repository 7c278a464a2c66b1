//! The bits of a code below its signs.
//!
//! Each 64 dimensions are split into *planes* of 4, 2 and 1 bits, as many as add up to the extra bits, with the lowest
//! bits in the first. A plane of `w` bits is `8w` bytes, and dimension `i` is field `i / 8w` of its byte `i % 8w`. So
//! repeating a plane to fill 64 bytes, and shifting each copy, unpacks it.

use fearless_simd::prelude::*;
use fearless_simd::{i8x64, i32x16, u8x16, u8x32, u8x64, u32x16, u64x8};

use crate::simd::{WIDTH, add_byte_products};

/// The widths of the planes, in order.
fn planes(extra_bits: u32) -> impl Iterator<Item = u32> {
    [4, 2, 1].into_iter().filter(move |width| extra_bits & width != 0)
}

/// Appends the lowest `extra_bits` of each of `cells`.
pub(super) fn pack(cells: &[u8], extra_bits: u32, out: &mut Vec<u8>) {
    for cells in cells.as_chunks::<WIDTH>().0 {
        let mut below = 0;
        for width in planes(extra_bits) {
            let start = out.len();
            let plane_bytes = 8 * width as usize;
            out.resize(start + plane_bytes, 0);
            for (cells, field) in cells.chunks_exact(plane_bytes).zip(0..) {
                for (byte, cell) in out[start..].iter_mut().zip(cells) {
                    *byte |= (cell >> below & ((1 << width) - 1)) << (field * width);
                }
            }
            below += width;
        }
    }
}

/// The dot product of packed extra bits and a query.
#[inline(always)]
pub(crate) fn product<S: Simd>(simd: S, packed: &[u8], extra_bits: u32, query: &[i8]) -> i32 {
    let mut sums = i32x16::splat(simd, 0);
    for (mut planes, query) in packed.chunks_exact(8 * extra_bits as usize).zip(query.as_chunks::<WIDTH>().0) {
        let mut values = u32x16::splat(simd, 0);
        if extra_bits & 4 != 0 {
            let plane = u8x32::from_slice(simd, &planes[..32]);
            values = unpack::<S, 4>(simd, plane.combine(plane));
            planes = &planes[32..];
        }
        if extra_bits & 2 != 0 {
            let plane = u8x16::from_slice(simd, &planes[..16]);
            values |= unpack::<S, 2>(simd, u8x64::block_splat(plane)) << (extra_bits & 4);
            planes = &planes[16..];
        }
        if extra_bits & 1 != 0 {
            let plane = u64x8::splat(simd, bytemuck::pod_read_unaligned(&planes[..8]));
            values |= unpack::<S, 1>(simd, plane.bitcast()) << (extra_bits & 6);
        }
        sums = add_byte_products(simd, sums, values.bitcast(), i8x64::load_array_ref(simd, query));
    }
    sums.reduce_sum()
}

/// Takes the first field from the first copy of a plane, the second from the second, and so on.
#[inline(always)]
fn unpack<S: Simd, const BITS: u32>(simd: S, copies: u8x64<S>) -> u32x16<S> {
    let mut shifts = [0; 16];
    for (shift, lane) in shifts.iter_mut().zip(0..) {
        *shift = lane / (2 * BITS) * BITS;
    }
    (copies.bitcast::<u32x16<S>>() >> u32x16::load_array(simd, shifts)) & (0x0101_0101 * ((1 << BITS) - 1))
}

#[cfg(test)]
pub(super) fn naive_unpack(packed: &[u8], extra_bits: u32) -> Vec<u8> {
    let value = |block: &[u8], at: usize| {
        let (mut value, mut below) = (0, 0);
        for width in planes(extra_bits).map(|width| width as usize) {
            let byte = block[8 * below + at % (8 * width)];
            value |= (byte >> (at / (8 * width) * width) & ((1 << width) - 1)) << below;
            below += width;
        }
        value
    };
    packed.chunks(8 * extra_bits as usize).flat_map(|block| (0..WIDTH).map(move |at| value(block, at))).collect()
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use fearless_simd::dispatch;

    use super::*;
    use crate::simd::levels;

    #[test]
    fn the_product_of_packed_bits_matches_a_plain_loop() {
        let rng = &mut Rng::with_seed(1);
        for extra_bits in 1..=6 {
            let cells: Vec<u8> = (0..192).map(|_| rng.u8(..)).collect();
            let query: Vec<i8> = (0..192).map(|_| rng.i8(..)).collect();
            let low: Vec<u8> = cells.iter().map(|cell| cell % (1 << extra_bits)).collect();
            let mut packed = Vec::new();
            pack(&cells, extra_bits, &mut packed);
            assert_eq!(naive_unpack(&packed, extra_bits), low);
            let expected: i32 = low.iter().zip(&query).map(|(&cell, &value)| i32::from(cell) * i32::from(value)).sum();
            for level in levels() {
                assert_eq!(dispatch!(level, simd => product(simd, &packed, extra_bits, &query)), expected);
            }
        }
    }
}
