//! Integers of one bit width laid end to end, lowest bit first.
//!
//! To read 16 at once, a byte shuffle gives each lane the four bytes that its value starts in. A shift by the value's
//! offset in the first of them, and a mask, then leave the value.
#![expect(clippy::cast_possible_truncation, reason = "bit fields are cut from wider integers")]

use fearless_simd::prelude::*;
use fearless_simd::{u8x16, u8x64, u32x8, u32x16};

use super::bytes::window;
use crate::simd::{LANES, has_wide_shuffle, iota};

/// The widest value that four bytes hold even if it starts at the last bit of the first: 32 less 7.
pub(super) const WIDEST_IN_LANE: u32 = 25;

/// How many bits `value` needs.
#[inline]
pub(super) fn bits_of(value: u32) -> u32 {
    u32::BITS - value.leading_zeros()
}

/// How many bits the largest of `values` needs.
#[inline]
pub(super) fn width_of(values: &[u32]) -> u32 {
    bits_of(values.iter().fold(0, |all, value| all | value))
}

/// Writes bit fields into room that was reserved for them.
pub(super) struct BitWriter<'a> {
    out: &'a mut [u8],
    at: usize,
    pending: u64,
    pending_bits: u32,
}

impl BitWriter<'_> {
    /// Appends `bits` bits to `out`, and zeros up to a whole byte. `write` puts them.
    #[inline]
    pub(super) fn append(out: &mut Vec<u8>, bits: usize, write: impl FnOnce(&mut BitWriter)) {
        let start = out.len();
        let end = out.len() + bits.div_ceil(8);
        out.resize(end + 8, 0);
        write(&mut BitWriter { out, at: start, pending: 0, pending_bits: 0 });
        out.truncate(end);
    }

    /// Puts a value that fits in `width` bits.
    #[inline]
    pub(super) fn put(&mut self, value: u32, width: u32) {
        self.pending |= u64::from(value) << self.pending_bits;
        self.pending_bits += width;
        // Storing all eight bytes and then stepping over the complete ones takes no branch.
        self.out[self.at..self.at + 8].copy_from_slice(&self.pending.to_le_bytes());
        self.at += self.pending_bits as usize / 8;
        self.pending >>= self.pending_bits & !7;
        self.pending_bits &= 7;
    }
}

/// Appends `values` at `width` bits each.
#[inline]
pub(super) fn pack(values: &[u32], width: u32, out: &mut Vec<u8>) {
    if width > 0 {
        BitWriter::append(out, values.len() * width as usize, |packer| {
            values.iter().for_each(|&value| packer.put(value, width));
        });
    }
}

/// The value of `width` bits (at most 32) that starts at `bit`.
#[inline(always)]
pub(super) fn extract(bytes: &[u8], bit: usize, width: u32) -> u32 {
    ((u64::from_le_bytes(*window(bytes, bit / 8)) >> (bit % 8)) & ((1 << width) - 1)) as u32
}

/// For each lane, the value of that lane's width (at most 25) that starts at that lane's bit of `bytes`.
#[inline(always)]
pub(super) fn pick<S: Simd>(simd: S, bytes: u8x64<S>, bits: u32x16<S>, widths: u32x16<S>) -> u32x16<S> {
    (bytes.swizzle_dyn(four_bytes_from(bits)).bitcast::<u32x16<S>>() >> (bits & 7))
        & ((u32x16::splat(simd, 1) << widths) - 1)
}

/// The shuffle that gives each lane four consecutive bytes, from the one that holds its bit.
#[inline(always)]
fn four_bytes_from<S: Simd>(bits: u32x16<S>) -> u8x64<S> {
    ((bits >> 3) * 0x0101_0101 + 0x0302_0100).to_bytes()
}

/// What unpacks eight values where there is no shuffle across 64 bytes, and so each four get a load of their own.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct NarrowShuffle {
    shuffle: [u32; 8],
    shifts: [u32; 8],
}

/// By width, and by the first value's bit in its byte. Working one out takes as long as unpacking a block.
static NARROW_SHUFFLES: [[NarrowShuffle; 8]; WIDEST_IN_LANE as usize + 1] = {
    let mut table = [[NarrowShuffle { shuffle: [0; 8], shifts: [0; 8] }; 8]; WIDEST_IN_LANE as usize + 1];
    let mut at = 0;
    while at < table.len() * 64 {
        let (width, first, lane) = (at / 64, at / 8 % 8, at % 8);
        let bit = (((lane & 4) * width + first) % 8 + (lane & 3) * width) as u32;
        table[width][first].shuffle[lane] = (bit >> 3) * 0x0101_0101 + 0x0302_0100;
        table[width][first].shifts[lane] = bit & 7;
        at += 1;
    }
    table
};

/// Reads packed values 16 at a time. Sixteen values take a whole number of bytes, so one shuffle serves every step.
pub(super) struct BitUnpacker<'a, S: Simd> {
    bytes: &'a [u8],
    bit: usize,
    width: u32,
    shuffle: u8x64<S>,
    shifts: u32x16<S>,
    mask: u32x16<S>,
}

impl<'a, S: Simd> BitUnpacker<'a, S> {
    /// Starts at `bit`. The width is at most 32.
    #[inline(always)]
    pub(super) fn new(simd: S, bytes: &'a [u8], bit: usize, width: u32) -> Self {
        let mask = u32x16::splat(simd, ((1u64 << width) - 1) as u32);
        if has_wide_shuffle(simd) {
            let bits = iota(simd) * width + (bit % 8) as u32;
            return Self { bytes, bit, width, shuffle: four_bytes_from(bits), shifts: bits & 7, mask };
        }
        let NarrowShuffle { shuffle, shifts } = &NARROW_SHUFFLES[width.min(WIDEST_IN_LANE) as usize][bit % 8];
        let [shuffle, shifts] = [u32x8::load_array_ref(simd, shuffle), u32x8::load_array_ref(simd, shifts)];
        Self { bytes, bit, width, shuffle: shuffle.combine(shuffle).to_bytes(), shifts: shifts.combine(shifts), mask }
    }

    /// Whether values are too wide for the shuffle. Only then can 64 of them sum to more than 31 bits.
    #[inline(always)]
    pub(super) fn is_wide(&self) -> bool {
        self.width > WIDEST_IN_LANE
    }

    #[inline(always)]
    pub(super) fn next(&mut self, simd: S) -> u32x16<S> {
        let bit = self.bit;
        let width = self.width as usize;
        self.bit += LANES * width;
        if self.is_wide() {
            return u32x16::load_array(simd, extract_wide(self.bytes, bit, self.width));
        }
        let bytes: &[u8; 64] = window(self.bytes, bit / 8);
        let lanes = if has_wide_shuffle(simd) {
            u8x64::load_array_ref(simd, bytes).swizzle_dyn(self.shuffle)
        } else {
            let first = bit % 8;
            let step = 4 * width;
            let a = u8x16::load_array_ref(simd, window(bytes, 0));
            let b = u8x16::load_array_ref(simd, window(bytes, (first + step) / 8));
            let c = u8x16::load_array_ref(simd, window(bytes, (first + 2 * step) / 8));
            let d = u8x16::load_array_ref(simd, window(bytes, (first + 3 * step) / 8));
            a.combine(b).combine(c.combine(d)).swizzle_dyn_within_blocks(self.shuffle)
        };
        (lanes.bitcast::<u32x16<S>>() >> self.shifts) & self.mask
    }
}

#[cold]
fn extract_wide(bytes: &[u8], bit: usize, width: u32) -> [u32; LANES] {
    std::array::from_fn(|lane| extract(bytes, bit + lane * width as usize, width))
}

#[cfg(test)]
mod tests {
    use fearless_simd::dispatch;

    use super::*;
    use crate::layout::PADDING;
    use crate::simd::levels;

    #[test]
    fn every_width_and_offset_reads_back_at_every_level() {
        let mut random = fastrand::Rng::with_seed(1);
        for (width, lead) in (0..=32).flat_map(|width| (0..8).map(move |lead| (width, lead))) {
            let values: Vec<u32> = (0..32).map(|_| (random.u64(..) & ((1 << width) - 1)) as u32).collect();
            let mut bytes = Vec::new();
            BitWriter::append(&mut bytes, lead + 32 * width as usize, |packer| {
                packer.put(0, lead as u32);
                values.iter().for_each(|&value| packer.put(value, width));
            });
            bytes.extend([0xff; PADDING]);
            let singly: Vec<u32> = (0..32).map(|at| extract(&bytes, lead + at * width as usize, width)).collect();
            assert_eq!(singly, values);
            for level in levels() {
                let vectors = dispatch!(level, simd => {
                    let mut unpacker = BitUnpacker::new(simd, &bytes, lead, width);
                    [unpacker.next(simd).to_array(), unpacker.next(simd).to_array()]
                });
                assert_eq!(vectors.as_flattened(), values, "{level:?}, {width} bits from bit {lead}");
            }
        }
    }
}
