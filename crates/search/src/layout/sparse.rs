//! The rows of a term that is not common: packed gaps, with each block's last row and bound beside them.
#![expect(clippy::cast_possible_truncation, reason = "places are fewer than the 32-bit rows")]

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{u8x64, u16x32, u32x4, u32x16};
use tatami_runtime::Result;

use super::bytes::{Reader, u32_at, window};
use super::column::{Column, ColumnWriter};
use super::{BLOCK, Bound, damaged};
use crate::vector::{
    ABSENT, Batch, LANES, has_wide_shuffle, iota, last_lane, load, running_sum, search, store, test_64,
};

/// Packs the gaps between `rows`.
pub(super) fn pack_gaps(rows: &[u32], gaps: &mut ColumnWriter) {
    let (mut next, mut values) = (0, [0; BLOCK]);
    for (block, rows) in rows.chunks(BLOCK).enumerate() {
        for (gap, &row) in values.iter_mut().zip(rows) {
            (*gap, next) = (row.wrapping_sub(next), row.wrapping_add(1));
        }
        gaps.put(block, &values[..rows.len()]);
    }
}

/// Writes each block's bound and last row, given the bits of each posting's `tf`.
pub(super) fn write_skips(rows: &[u32], tfs: &[u32], out: &mut Vec<u8>) {
    let best = |tfs: &[u32]| Bound::above(f32::from_bits(tfs.iter().copied().max().unwrap_or(0)));
    out.extend(tfs.chunks(BLOCK).flat_map(|tfs| best(tfs).0.to_le_bytes()));
    out.extend(rows.chunks(BLOCK).flat_map(|rows| rows[rows.len() - 1].to_le_bytes()));
}

#[derive(Clone, Copy)]
pub(crate) struct Sparse<'a> {
    count: usize,
    index_rows: u32,
    /// Padded. A list of one block has neither these nor `lasts`.
    bounds: &'a [u8],
    lasts: &'a [[u8; 4]],
    gaps: Column<'a>,
}

impl<'a> Sparse<'a> {
    #[inline]
    pub(super) fn read(reader: &mut Reader<'a>, gaps_size: usize, count: usize, index_rows: u32) -> Result<Self> {
        let skips = if count > BLOCK { count.div_ceil(BLOCK) } else { 0 };
        let (bounds, lasts) = (reader.take_padded(2 * skips)?, reader.array(skips)?);
        Ok(Self { count, index_rows, bounds, lasts, gaps: Column::read(reader, gaps_size, count)? })
    }

    #[inline(always)]
    fn blocks(&self) -> usize {
        self.count.div_ceil(BLOCK)
    }

    /// The least row that a block can hold.
    #[inline(always)]
    fn start(&self, block: usize) -> u32 {
        if block == 0 { 0 } else { u32_at(self.lasts, block - 1).saturating_add(1) }
    }

    /// The first block from `block` on that may hold `row` or a later one.
    #[inline(always)]
    fn seek<S: Simd>(&self, simd: S, block: usize, row: u32) -> usize {
        let lasts = self.lasts.get(block..).unwrap_or_default();
        if let Some(near) = lasts.as_flattened().first_chunk() {
            let passed = u8x64::load_array_ref(simd, near).bitcast::<u32x16<S>>().simd_lt(row).to_bitmask();
            if passed != 0xffff {
                return block + passed.trailing_ones() as usize;
            }
        }
        block + lasts.partition_point(|&last| u32::from_le_bytes(last) < row)
    }

    /// The first block from `block` on whose bound is `least` or more; past the last if there is none.
    #[inline(always)]
    fn skip_below<S: Simd>(&self, simd: S, mut block: usize, least: Bound) -> usize {
        while least > Bound(0) && block < self.lasts.len() {
            let bounds = u8x64::load_array_ref(simd, window(self.bounds, 2 * block)).bitcast::<u16x32<S>>();
            match bounds.simd_ge(least.0).to_bitmask() {
                0 => block += 32,
                passed => return block + passed.trailing_zeros() as usize,
            }
        }
        block
    }

    /// Writes 64 values to `out`: the block's rows, and then `u32::MAX`. Returns how many rows, and the last.
    #[inline(always)]
    fn decode<S: Simd>(&self, simd: S, block: usize, out: &mut [u32]) -> Result<(usize, u32)> {
        let out = &mut out[..BLOCK];
        let (count, start) = ((self.count - block * BLOCK).min(BLOCK), self.start(block));
        let mut unpacker = self.gaps.unpacker(simd, block);
        let mut before = u32x16::splat(simd, start.wrapping_sub(1));
        for at in (0..BLOCK).step_by(LANES) {
            let sums = running_sum(unpacker.next(simd) + 1);
            let real = (iota(simd) + at as u32).simd_lt(count as u32);
            store(real.select(before + sums, u32x16::splat(simd, u32::MAX)), out, at);
            before += last_lane(simd, sums);
        }
        // The stored last row is known long before the decoded one, which only has to agree.
        let last = self.lasts.get(block).map_or_else(|| out[count - 1], |&last| u32::from_le_bytes(last));
        // Narrow gaps can wrap around at most once, which the last row would show.
        let ascends = if unpacker.is_wide() { out[0] >= start && ascends(&out[..count]) } else { last >= start };
        if ascends && last < self.index_rows && last == out[count - 1] {
            Ok((count, last))
        } else {
            Err(damaged("a list's rows"))
        }
    }

    /// See [`super::List::scan`]. Blocks whose bound is below `least` are left out.
    #[inline(always)]
    pub(crate) fn scan<S: Simd>(
        &self,
        simd: S,
        rows: Range<u32>,
        least: Bound,
        limit: usize,
        out: &mut Batch,
    ) -> Result<u32> {
        let (mut from, mut block) = (rows.start, self.seek(simd, 0, rows.start));
        let (found, places) = (&mut *out.rows, &mut *out.places);
        let mut len = 0;
        while len < limit && from < rows.end {
            block = self.skip_below(simd, block, least);
            if block >= self.blocks() || self.start(block) >= rows.end {
                from = rows.end;
                break;
            }
            let (mut count, last) = self.decode(simd, block, &mut found[len..])?;
            let mut place = block * BLOCK;
            if self.start(block) < from || last >= rows.end {
                let decoded = &mut found[len..len + BLOCK];
                let (first, end) = (count_below(simd, decoded, from), count_below(simd, decoded, rows.end));
                decoded.copy_within(first..end, 0);
                (count, place) = (end - first, place + first);
            }
            for at in (0..BLOCK).step_by(LANES) {
                store(iota(simd) + (place + at) as u32, places, len + at);
            }
            len += count;
            block += 1;
            from = if block < self.blocks() { from.max(last + 1) } else { rows.end };
        }
        out.len = len;
        Ok(from.min(rows.end))
    }

    /// Puts the place of each of the first `count` ascending `rows`, or [`ABSENT`], in `places`. Sixteen times
    /// `u32::MAX` follows those rows.
    #[inline(always)]
    pub(super) fn locate<S: Simd>(&self, simd: S, rows: &[u32], count: usize, places: &mut [u32]) -> Result<()> {
        let (mut done, mut block, mut decoded) = (0, 0, [0; BLOCK]);
        while done < count {
            block = self.seek(simd, block, rows[done]);
            if block >= self.blocks() {
                break;
            }
            self.gaps.prefetch(block + 4);
            let (_, last) = self.decode(simd, block, &mut decoded)?;
            let table = Table::new(simd, &decoded);
            loop {
                let asked = load(simd, rows, done);
                let within = asked.simd_le(last).to_bitmask().trailing_ones() as usize;
                table.find(simd, asked, within, (block * BLOCK) as u32, &mut places[done..done + LANES]);
                done += within;
                if within < LANES {
                    break;
                }
            }
            block += 1;
        }
        places[done..count].fill(ABSENT);
        Ok(())
    }
}

/// A block's rows, laid out to be searched.
struct Table<'a, S: Simd> {
    rows: &'a [u32; BLOCK],
    /// Every fourth row, from each of the first four.
    strands: [u32x16<S>; 4],
}

impl<'a, S: Simd> Table<'a, S> {
    #[inline(always)]
    fn new(simd: S, rows: &'a [u32; BLOCK]) -> Self {
        let (even_low, odd_low) = load(simd, rows, 0).deinterleave(load(simd, rows, 16));
        let (even_high, odd_high) = load(simd, rows, 32).deinterleave(load(simd, rows, 48));
        let ((first, third), (second, fourth)) = (even_low.deinterleave(even_high), odd_low.deinterleave(odd_high));
        Self { rows, strands: [first, second, third, fourth] }
    }

    /// Puts the places of the first `count` of `asked` in `out`, given the place of the block's first row.
    #[inline(always)]
    fn find(&self, simd: S, asked: u32x16<S>, count: usize, first: u32, out: &mut [u32]) {
        if !has_wide_shuffle(simd) {
            for (&row, place) in asked.as_slice()[..count].iter().zip(out) {
                let start = 4 * (self.strands[3].simd_lt(row).to_bitmask().count_ones() as usize % LANES);
                let equal = u32x4::from_slice(simd, &self.rows[start..start + 4]).simd_eq(row).to_bitmask();
                *place = (first + start as u32 + equal.trailing_zeros()) | u32::from(equal == 0).wrapping_neg();
            }
            return;
        }
        let (lane, mut places) = (search(simd, self.strands[3], asked), u32x16::splat(simd, ABSENT));
        for (strand, rows) in (0..).zip(self.strands) {
            places = rows.swizzle_dyn(lane.to_bytes()).simd_eq(asked).select((lane & 0xff) + (first + strand), places);
        }
        store(places, out, 0);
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
