//! One integer for each posting, packed in blocks that each have their own width.
//!
//! 64 values of `w` bits fill `w` words, so a table of where the blocks start also gives their widths, and any value
//! can be read without its neighbours.
#![expect(clippy::cast_possible_truncation, reason = "a column has at most 2^26 blocks of 32 words")]

use fearless_simd::prelude::*;
use fearless_simd::{u8x64, u32x16};
use tatami_runtime::{Result, varint};

use super::bytes::{Reader, window};
use super::packing::{Unpacker, WIDEST_IN_LANE, extract, pack, pick, width_of};
use super::{BLOCK, damaged};
use crate::vector::{LANES, load, prefetch, store};

/// Of 64 bytes, the last four start here, wherever in the first byte the first value does.
const FARTHEST_BIT: usize = 60 * 8;

/// The table of a column of one block, by its width. Such a column stores the width alone.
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
pub(super) struct ColumnWriter {
    /// Where each block ends, in words.
    ends: Vec<u32>,
    data: Vec<u8>,
}

impl ColumnWriter {
    /// Sets block `block`, which is short only if it is the last. Blocks that were left out hold zeros.
    pub(super) fn put(&mut self, block: usize, values: &[u32]) {
        let (start, width) = (self.words(), width_of(values));
        self.ends.resize(block, start);
        self.ends.push(start + width);
        pack(values, width, &mut self.data);
    }

    fn words(&self) -> u32 {
        self.ends.last().copied().unwrap_or(0)
    }

    /// Writes the column's part of the list's header.
    pub(super) fn write_size(&self, blocks: usize, out: &mut Vec<u8>) {
        varint::write(out, if blocks == 1 { self.words().into() } else { self.data.len() as u64 });
    }

    /// Writes the column, and starts a new one.
    pub(super) fn finish(&mut self, blocks: usize, out: &mut Vec<u8>) {
        if blocks > 1 {
            self.ends.resize(blocks, self.words());
            out.extend([0].iter().chain(&self.ends).flat_map(|end| end.to_le_bytes()));
        }
        self.ends.clear();
        out.append(&mut self.data);
    }
}

#[derive(Clone, Copy)]
pub(super) struct Column<'a> {
    starts: &'a [[u8; 4]],
    data: &'a [u8],
}

impl<'a> Column<'a> {
    /// Reads a column of `count` values, given its `size` from the list's header.
    #[inline]
    pub(super) fn read(reader: &mut Reader<'a>, size: usize, count: usize) -> Result<Self> {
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
        prefetch(self.data, self.block(block).0 / 8);
    }

    #[inline(always)]
    pub(super) fn unpacker<S: Simd>(&self, simd: S, block: usize) -> Unpacker<'a, S> {
        let (bit, width) = self.block(block);
        Unpacker::new(simd, self.data, bit, width)
    }

    /// Puts the values at the first `count` of the ascending `places`, each plus `bias`, in `out`.
    #[inline(always)]
    pub(super) fn gather<S: Simd>(&self, simd: S, places: &[u32], count: usize, bias: u32, out: &mut [u32]) {
        for at in (0..count).step_by(LANES) {
            let group = &places[at..count.min(at + LANES)];
            let (first, last) = (group[0] as usize, group[group.len() - 1] as usize);
            let (block, next_start) = (first / BLOCK, (first / BLOCK + 1) * BLOCK);
            let ((start, width), (_, next_width)) = (self.block(block), self.block(block + 1));
            let widest = width.max(next_width);
            // Places that are close lie in one or two blocks, and within one load.
            if last < next_start + BLOCK
                && widest <= WIDEST_IN_LANE
                && last.saturating_sub(first) * widest as usize <= FARTHEST_BIT
            {
                let bit = start + first % BLOCK * width as usize;
                let (places, split) = (load(simd, places, at), u32x16::splat(simd, next_start as u32));
                let bits = (places.min(split) - first as u32) * width + (places.max(split) - split) * next_width;
                let widths = places.simd_lt(split).select(u32x16::splat(simd, width), u32x16::splat(simd, next_width));
                let bytes = u8x64::load_array_ref(simd, window(self.data, bit / 8));
                store(pick(simd, bytes, bits + (bit % 8) as u32, widths) + bias, out, at);
            } else {
                for (&place, out) in group.iter().zip(&mut out[at..]) {
                    let (bit, width) = self.block(place as usize / BLOCK);
                    *out = extract(self.data, bit + place as usize % BLOCK * width as usize, width).wrapping_add(bias);
                }
            }
        }
    }
}
