//! One integer for each posting, such as its gap or its count, packed in blocks that each have their own width.
//!
//! 64 values of `w` bits fill exactly `w` limbs of 64 bits. So a table of where the blocks start, in limbs, also gives
//! their widths, and any value can be read without its neighbours.
#![expect(clippy::cast_possible_truncation, reason = "a list has at most 2^26 blocks of 32 limbs")]

use fearless_simd::prelude::*;
use fearless_simd::{u8x64, u32x16};
use tatami_runtime::{Result, varint};

use super::bytes::{ByteReader, window};
use super::packing::{BitUnpacker, WIDEST_IN_LANE, extract, pack, pick, width_of};
use super::{BLOCK, damaged};
use crate::simd::{LANES, load, prefetch, store};

/// How far after the first value of a 64-byte load another may start. Each is read as the four bytes that it starts in,
/// so it must start by byte 60. That holds even if the first value starts at the last bit of byte 0.
const FARTHEST_BIT: usize = 60 * 8;

/// A single block stores its width and no table. This is the table that it would have, for each width.
static ONE_BLOCK: [[[u8; 4]; 2]; 33] = {
    let mut tables = [[[0; 4]; 2]; 33];
    let mut width = 0;
    while width < tables.len() {
        tables[width][1][0] = width as u8;
        width += 1;
    }
    tables
};

#[derive(Clone, Default)]
pub(super) struct PackedIntsWriter {
    /// Where each block ends, in limbs.
    ends: Vec<u32>,
    data: Vec<u8>,
}

impl PackedIntsWriter {
    /// Sets block `block`, which is short only if it is the last. Blocks that were left out hold zeros.
    pub(super) fn put(&mut self, block: usize, values: &[u32]) {
        let start = self.limbs();
        let width = width_of(values);
        self.ends.resize(block, start);
        self.ends.push(start + width);
        pack(values, width, &mut self.data);
    }

    /// How many limbs the blocks so far take.
    fn limbs(&self) -> u32 {
        self.ends.last().copied().unwrap_or(0)
    }

    /// Writes the size that the list's header holds: the width of a single block, or else the bytes of the values.
    pub(super) fn write_size(&self, blocks: usize, out: &mut Vec<u8>) {
        varint::write(out, if blocks == 1 { self.limbs().into() } else { self.data.len() as u64 });
    }

    /// Shows `visit` each block of the `count` values, and starts over.
    pub(super) fn drain(&mut self, count: usize, mut visit: impl FnMut(&[u32])) {
        self.ends.resize(count.div_ceil(BLOCK), self.limbs());
        self.data.extend([0; size_of::<u64>()]);
        let mut start = 0;
        for (first, end) in (0..count).step_by(BLOCK).zip(self.ends.drain(..)) {
            let width = end - start;
            let value = |at: usize| extract(&self.data, start as usize * 64 + at * width as usize, width);
            visit(&std::array::from_fn::<_, BLOCK, _>(value)[..BLOCK.min(count - first)]);
            start = end;
        }
        self.data.clear();
    }

    /// Writes the table and the values, and starts over.
    pub(super) fn finish(&mut self, blocks: usize, out: &mut Vec<u8>) {
        if blocks > 1 {
            self.ends.resize(blocks, self.limbs());
            out.extend([0].iter().chain(&self.ends).flat_map(|end| end.to_le_bytes()));
        }
        self.ends.clear();
        out.append(&mut self.data);
    }
}

#[derive(Clone, Copy)]
pub(super) struct PackedInts<'a> {
    starts: &'a [[u8; 4]],
    data: &'a [u8],
}

impl<'a> PackedInts<'a> {
    /// Reads `count` values, given their `size` from the list's header.
    #[inline]
    pub(super) fn read(reader: &mut ByteReader<'a>, size: usize, count: usize) -> Result<Self> {
        Ok(if count <= BLOCK {
            let starts = ONE_BLOCK.get(size).ok_or_else(|| damaged("a bit width"))?;
            Self { starts, data: reader.take_padded((count * size).div_ceil(8))? }
        } else {
            let starts = reader.array(count.div_ceil(BLOCK) + 1)?;
            Self { starts, data: reader.take_padded(size)? }
        })
    }

    /// The first bit and the width of a block.
    #[inline(always)]
    fn block(&self, block: usize) -> (usize, u32) {
        let Some(&[start, end]) = self.starts.get(block..block + 2) else { return (0, 0) };
        let start = u32::from_le_bytes(start);
        (start as usize * 64, u32::from_le_bytes(end).wrapping_sub(start).min(32))
    }

    #[inline(always)]
    pub(super) fn prefetch(&self, block: usize) {
        let start = self.block(block).0 / 8;
        prefetch(self.data, start);
        prefetch(self.data, start + 64);
    }

    #[inline(always)]
    pub(super) fn unpacker<S: Simd>(&self, simd: S, block: usize) -> BitUnpacker<'a, S> {
        let (bit, width) = self.block(block);
        BitUnpacker::new(simd, self.data, bit, width)
    }

    /// Puts the values at the first `count` of the ascending `ordinals`, each plus `bias`, in `out`.
    #[inline(always)]
    pub(super) fn gather<S: Simd>(&self, simd: S, ordinals: &[u32], count: usize, bias: u32, out: &mut [u32]) {
        for at in (0..count).step_by(LANES) {
            let group = &ordinals[at..count.min(at + LANES)];
            let first = group[0] as usize;
            let last = group[group.len() - 1] as usize;
            let block = first / BLOCK;
            let next_start = (first / BLOCK + 1) * BLOCK;
            let (start, width) = self.block(block);
            let (_, next_width) = self.block(block + 1);
            let widest = width.max(next_width);
            // If 16 ordinals lie in two neighbouring blocks and within one 64-byte load, one shuffle extracts them all.
            if last < next_start + BLOCK
                && widest <= WIDEST_IN_LANE
                && last.saturating_sub(first) * widest as usize <= FARTHEST_BIT
            {
                let bit = start + first % BLOCK * width as usize;
                let ordinals = load(simd, ordinals, at);
                let split = u32x16::splat(simd, next_start as u32);
                // A value starts after those before it in the first block, at one width, and those in the second, at
                // the other.
                let bits = (ordinals.min(split) - first as u32) * width + (ordinals.max(split) - split) * next_width;
                let widths =
                    ordinals.simd_lt(split).select(u32x16::splat(simd, width), u32x16::splat(simd, next_width));
                let bytes = u8x64::load_array_ref(simd, window(self.data, bit / 8));
                store(pick(simd, bytes, bits + (bit % 8) as u32, widths) + bias, out, at);
            } else {
                for (&ordinal, out) in group.iter().zip(&mut out[at..]) {
                    let (bit, width) = self.block(ordinal as usize / BLOCK);
                    *out =
                        extract(self.data, bit + ordinal as usize % BLOCK * width as usize, width).wrapping_add(bias);
                }
            }
        }
    }
}
