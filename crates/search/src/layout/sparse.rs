//! The rows of a term that is not common: packed gaps, and a skip table with each block's impact and last row.
#![expect(clippy::cast_possible_truncation, reason = "ordinals are fewer than the 32-bit rows")]

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{u8x64, u16x32, u32x16};
use tatami_runtime::Result;

use super::bytes::{ByteReader, u32_at, window};
use super::ints::{Ints, IntsWriter};
use super::{BLOCK, Impact, IndexShape, damaged};
use crate::simd::{CandidateBatch, LANES, iota, last_lane, load, running_sum, store, test_64};

/// Packs the gaps between `rows`.
pub(super) fn pack_gaps(rows: &[u32], gaps: &mut IntsWriter) {
    let mut next = 0;
    let mut values = [0; BLOCK];
    for (block, rows) in rows.chunks(BLOCK).enumerate() {
        for (gap, &row) in values.iter_mut().zip(rows) {
            *gap = row.wrapping_sub(next);
            next = row.wrapping_add(1);
        }
        gaps.put(block, &values[..rows.len()]);
    }
}

/// Writes the skip table, given the bits of each posting's `tf`.
pub(super) fn write_skips(rows: &[u32], tfs: &[u32], out: &mut Vec<u8>) {
    let best = |tfs: &[u32]| Impact::above(f32::from_bits(tfs.iter().copied().max().unwrap_or(0)));
    out.extend(tfs.chunks(BLOCK).flat_map(|tfs| best(tfs).0.to_le_bytes()));
    out.extend(rows.chunks(BLOCK).flat_map(|rows| rows[rows.len() - 1].to_le_bytes()));
}

#[derive(Clone, Copy)]
pub(crate) struct SparseRows<'a> {
    /// How many postings there are.
    count: usize,
    index_rows: u32,
    /// Each block's impact, with padding after the last. A list of one block has neither these nor `lasts`.
    impacts: &'a [u8],
    /// Each block's last row.
    pub(super) lasts: &'a [[u8; 4]],
    pub(super) gaps: Ints<'a>,
}

impl<'a> SparseRows<'a> {
    #[inline]
    pub(super) fn read(reader: &mut ByteReader<'a>, gaps_size: usize, count: usize, shape: IndexShape) -> Result<Self> {
        let skips = if count > BLOCK { count.div_ceil(BLOCK) } else { 0 };
        let impacts = reader.take_padded(2 * skips)?;
        let lasts = reader.array(skips)?;
        Ok(Self {
            count,
            index_rows: shape.rows,
            impacts,
            lasts,
            gaps: Ints::read(reader, gaps_size, count, shape.has_rice_gaps(count))?,
        })
    }

    #[inline(always)]
    pub(super) fn blocks(&self) -> usize {
        self.count.div_ceil(BLOCK)
    }

    /// The least row that a block can hold.
    #[inline(always)]
    pub(super) fn start(&self, block: usize) -> u32 {
        if block == 0 { 0 } else { u32_at(self.lasts, block - 1).saturating_add(1) }
    }

    /// The first block from `block` on that may hold `row` or a later one.
    #[inline(always)]
    pub(super) fn seek<S: Simd>(&self, simd: S, block: usize, row: u32) -> usize {
        let lasts = self.lasts.get(block..).unwrap_or_default();
        // The block is mostly among the next 16, which one comparison covers. Only beyond them is there a binary
        // search.
        if let Some(near) = lasts.as_flattened().first_chunk() {
            let passed = u8x64::load_array_ref(simd, near).bitcast::<u32x16<S>>().simd_lt(row).to_bitmask();
            if passed != 0xffff {
                return block + passed.trailing_ones() as usize;
            }
        }
        block + lasts.partition_point(|&last| u32::from_le_bytes(last) < row)
    }

    /// The first block from `block` on whose impact is `min_impact` or more; past the last if there is none.
    #[inline(always)]
    fn skip_below<S: Simd>(&self, simd: S, mut block: usize, min_impact: Impact) -> usize {
        while min_impact > Impact(0) && block < self.lasts.len() {
            let impacts = u8x64::load_array_ref(simd, window(self.impacts, 2 * block)).bitcast::<u16x32<S>>();
            match impacts.simd_ge(min_impact.0).to_bitmask() {
                0 => block += 32,
                passed => return block + passed.trailing_zeros() as usize,
            }
        }
        block
    }

    /// Writes 64 values to `out`: the block's rows, and then `u32::MAX`. Returns how many rows, and the last.
    #[inline(always)]
    pub(super) fn decode<S: Simd>(&self, simd: S, block: usize, out: &mut [u32]) -> Result<(usize, u32)> {
        let out = &mut out[..BLOCK];
        let count = (self.count - block * BLOCK).min(BLOCK);
        let start = self.start(block);
        let (gaps, is_wide) = self.gaps.block(simd, block);
        // A gap is the difference less 1, so the rows are the running sums of the gaps plus 1, from the row before
        // `start`.
        let mut before = u32x16::splat(simd, start.wrapping_sub(1));
        for at in (0..BLOCK).step_by(LANES) {
            let sums = running_sum(gaps[at / LANES] + 1);
            store(before + sums, out, at);
            before += last_lane(simd, sums);
        }
        if count < BLOCK {
            for at in (0..BLOCK).step_by(LANES) {
                let real = (iota(simd) + at as u32).simd_lt(count as u32);
                store(real.select(load(simd, out, at), u32x16::splat(simd, u32::MAX)), out, at);
            }
        }
        // Using the stored last row lets the CPU go on to the next block before this one is decoded. The two must
        // agree.
        let last = self.lasts.get(block).map_or_else(|| out[count - 1], |&last| u32::from_le_bytes(last));
        // The sum of narrow gaps can wrap around at most once, which the last row would show. Wide ones are checked in
        // full.
        let ascends = if is_wide { out[0] >= start && ascends(&out[..count]) } else { last >= start };
        if ascends && last < self.index_rows && last == out[count - 1] {
            Ok((count, last))
        } else {
            Err(damaged("a list's rows"))
        }
    }

    /// See [`super::PostingList::scan`]. Blocks whose impact is below `min_impact` are left out.
    #[inline(always)]
    pub(crate) fn scan<S: Simd>(
        &self,
        simd: S,
        rows: Range<u32>,
        min_impact: Impact,
        limit: usize,
        out: &mut CandidateBatch,
    ) -> Result<u32> {
        let mut from = rows.start;
        let mut block = self.seek(simd, 0, rows.start);
        let found = &mut *out.rows;
        let ordinals = &mut *out.ordinals;
        let mut len = 0;
        while len < limit && from < rows.end {
            block = self.skip_below(simd, block, min_impact);
            if block >= self.blocks() || self.start(block) >= rows.end {
                from = rows.end;
                break;
            }
            let (mut count, last) = self.decode(simd, block, &mut found[len..])?;
            let mut ordinal = block * BLOCK;
            // The block reaches past one end of the range, and is cut to it.
            if self.start(block) < from || last >= rows.end {
                let decoded = &mut found[len..len + BLOCK];
                let first = count_below(simd, decoded, from);
                let end = count_below(simd, decoded, rows.end);
                decoded.copy_within(first..end, 0);
                count = end - first;
                ordinal += first;
            }
            for at in (0..BLOCK).step_by(LANES) {
                store(iota(simd) + (ordinal + at) as u32, ordinals, len + at);
            }
            len += count;
            block += 1;
            from = if block < self.blocks() { from.max(last + 1) } else { rows.end };
        }
        out.len = len;
        Ok(from.min(rows.end))
    }
}

/// How many of a block's decoded rows are below `row`.
#[inline(always)]
fn count_below<S: Simd>(simd: S, rows: &[u32], row: u32) -> usize {
    test_64(
        simd,
        rows,
        #[inline(always)]
        |rows| rows.simd_lt(row),
    )
    .count_ones() as usize
}

#[cold]
fn ascends(rows: &[u32]) -> bool {
    rows.is_sorted_by(|a, b| a < b)
}
