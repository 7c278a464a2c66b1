//! The rows of a common term: a bitmap, with a rank and an impact for each *limb* of 64 rows.
//!
//! A limb's rank is the number of bits set before it, so a row's ordinal is that plus a count of bits within the limb.
#![expect(clippy::cast_possible_truncation, reason = "a bitmap has one bit for each 32-bit row")]

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, u8x32, u16x16, u32x16};
use tatami_runtime::Result;

use super::Impact;
use super::bytes::{ByteReader, u32_at, window};
use crate::simd::{ABSENT, CandidateBatch, LANES, RowMask, low_bits, write_set_bits};

/// Ranks count from the start of a superblock of this many limbs, so that they fit 16 bits.
const SUPERBLOCK: usize = 1024;

/// A scan chooses at least this many limbs before it loads any, so that their cache misses overlap. A rule of thumb:
/// about as many as a core can have in flight.
const LIMBS_AT_ONCE: usize = 24;

/// A term in one row of this many has a high `tf` in most limbs, so their impacts skip little. It gets a second bitmap,
/// of its *strong* rows. Readers rely on this number.
const STRONG_BITMAP_ONE_IN: usize = 8;
/// About the best row in this many is strong. A rule of thumb: fewer would skip more, but serve only higher thresholds.
const STRONG_ONE_IN: usize = 8;

/// The `tf` that makes a row strong is estimated from this many postings.
const SAMPLED_POSTINGS: usize = 1024;

fn has_strong_bitmap(postings: usize, index_rows: u32) -> bool {
    postings * STRONG_BITMAP_ONE_IN >= index_rows as usize
}

/// Writes the bitmap of `rows`, given the bits of each posting's `tf`.
pub(super) fn write(rows: &[u32], tfs: &[u32], index_rows: u32, out: &mut Vec<u8>) {
    let count = index_rows.div_ceil(64) as usize;
    let mut limbs = vec![0u64; count];
    let mut best = vec![0u32; count];
    for (&row, &tf) in rows.iter().zip(tfs) {
        let limb = row as usize / 64;
        limbs[limb] |= 1 << (row % 64);
        best[limb] = best[limb].max(tf);
    }
    out.extend(best.iter().flat_map(|&tf| Impact::above(f32::from_bits(tf)).0.to_le_bytes()));
    let mut superblock_ranks = Vec::new();
    let mut before = 0u32;
    for superblock in limbs.chunks(SUPERBLOCK) {
        superblock_ranks.extend(before.to_le_bytes());
        let first = before;
        for limb in superblock {
            out.extend(((before - first) as u16).to_le_bytes());
            before += limb.count_ones();
        }
    }
    out.extend(superblock_ranks);
    out.extend_from_slice(bytemuck::cast_slice(&limbs));
    if has_strong_bitmap(rows.len(), index_rows) {
        let mut sample: Vec<u32> = tfs.iter().copied().step_by(tfs.len().div_ceil(SAMPLED_POSTINGS)).collect();
        let rank = sample.len() / STRONG_ONE_IN;
        let cut = Impact::above(f32::from_bits(*sample.select_nth_unstable_by(rank, |a, b| b.cmp(a)).1));
        limbs.fill(0);
        for (&row, &tf) in rows.iter().zip(tfs) {
            limbs[row as usize / 64] |= u64::from(tf > cut.tf().to_bits()) << (row % 64);
        }
        out.extend(cut.0.to_le_bytes());
        out.extend_from_slice(bytemuck::cast_slice(&limbs));
    }
}

#[derive(Clone, Copy)]
pub(crate) struct DenseRows<'a> {
    /// Each limb's impact, with padding after the last.
    impacts: &'a [u8],
    /// For each limb, the bits set before it in its superblock.
    ranks: &'a [[u8; 2]],
    /// The bits set before each superblock.
    superblock_ranks: &'a [[u8; 4]],
    limbs: &'a [[u8; 8]],
    /// The rows whose `tf` is above `cut`. In a list with no such bitmap, all its rows.
    strong: &'a [[u8; 8]],
    cut: Impact,
}

impl<'a> DenseRows<'a> {
    #[inline]
    pub(super) fn read(reader: &mut ByteReader<'a>, postings: usize, index_rows: u32) -> Result<Self> {
        let count = index_rows.div_ceil(64) as usize;
        let impacts = reader.take_padded(2 * count)?;
        let ranks = reader.array(count)?;
        let superblock_ranks = reader.array(count.div_ceil(SUPERBLOCK))?;
        let limbs = reader.array(count)?;
        let (cut, strong) = if has_strong_bitmap(postings, index_rows) {
            (Impact(u16::from_le_bytes(reader.fixed()?)), reader.array(count)?)
        } else {
            (Impact(0), limbs)
        };
        Ok(Self { impacts, ranks, superblock_ranks, limbs, strong, cut })
    }

    pub(crate) fn mask(&self) -> RowMask<'a> {
        RowMask::of(self.limbs)
    }

    /// A bitmap with at least the rows whose `tf` is `min_impact` or more.
    pub(crate) fn mask_reaching(&self, min_impact: Impact) -> RowMask<'a> {
        RowMask::of(if min_impact > self.cut { self.strong } else { self.limbs })
    }

    /// The impacts of the 16 limbs from `limb` on, as floats.
    #[inline(always)]
    pub(crate) fn impacts<S: Simd>(&self, simd: S, limb: usize) -> f32x16<S> {
        let (low, high) = u8x32::load_array_ref(simd, window(self.impacts, 2 * limb)).bitcast::<u16x16<S>>().widen();
        let impacts: u32x16<S> = low.combine(high);
        (impacts << 16).bitcast()
    }

    /// The ordinal of `row`, or [`ABSENT`].
    #[inline(always)]
    fn ordinal(&self, row: u32) -> u32 {
        let limb = row as usize / 64;
        let (Some(&bits), Some(&rank)) = (self.limbs.get(limb), self.ranks.get(limb)) else { return ABSENT };
        // The row's own bit comes to the top, and later rows fall off.
        let bits = u64::from_le_bytes(bits) << (63 - row % 64);
        let through = u32_at(self.superblock_ranks, limb / SUPERBLOCK)
            .wrapping_add(u32::from(u16::from_le_bytes(rank)) + bits.count_ones());
        // If the row's bit is clear the product is 0, and 0 less 1 wraps to `ABSENT`.
        (through * (bits >> 63) as u32).wrapping_sub(1)
    }

    /// See [`super::PostingList::scan`]. Rows must pass `own`, which is one of this list's bitmaps, and `masks`. Given
    /// a limb, `promising` returns a bit for each of the 16 limbs from there on that is worth reading.
    #[inline(always)]
    pub(crate) fn scan<S: Simd>(
        &self,
        simd: S,
        rows: Range<u32>,
        (own, masks): (RowMask, &[RowMask]),
        limit: usize,
        out: &mut CandidateBatch,
        promising: impl Fn(usize) -> u64,
    ) -> u32 {
        let mut limb = rows.start as usize / 64;
        let end = rows.end.div_ceil(64) as usize;
        let mut wanted = [0; 2 * 64];
        let mut limbs = [0; 2 * 64];
        let mut len = 0;
        let found = &mut *out.rows;
        'limbs: while limb < end {
            // First, choose limbs by their impacts alone.
            let mut count = 0;
            while count < LIMBS_AT_ONCE && limb < end {
                let mut chosen = 0;
                for lane in (0..64).step_by(LANES) {
                    chosen |= (promising(limb + lane) & 0xffff) << lane;
                }
                if chosen != 0 {
                    write_set_bits(simd, limb as u32, chosen & low_bits(end - limb), &mut wanted[count..]);
                    count += (chosen & low_bits(end - limb)).count_ones() as usize;
                }
                limb += 64;
            }
            let wanted = &wanted[..count];
            let limbs = &mut limbs[..count];
            // Then load the chosen limbs from each bitmap.
            wanted.iter().zip(&mut *limbs).for_each(|(&at, bits)| *bits = own.limb(at as usize));
            for mask in masks {
                wanted.iter().zip(&mut *limbs).for_each(|(&at, bits)| *bits &= mask.limb(at as usize));
            }
            // Last, turn the bits that are left into rows. The limbs at the two ends of the range are cut to it.
            for (&at, &(mut bits)) in wanted.iter().zip(&*limbs) {
                if len >= limit {
                    limb = at as usize;
                    break 'limbs;
                }
                let first = at * 64;
                if first < rows.start || rows.end - first < 64 {
                    bits &=
                        low_bits((rows.end - first) as usize) & !low_bits(rows.start.saturating_sub(first) as usize);
                }
                write_set_bits(simd, first, bits, &mut found[len..]);
                len += bits.count_ones() as usize;
            }
        }
        found[..len].iter().zip(&mut *out.ordinals).for_each(|(&row, ordinal)| *ordinal = self.ordinal(row));
        out.len = len;
        (limb * 64).min(rows.end as usize) as u32
    }

    /// Puts the ordinal of each of `rows`, or [`ABSENT`], in `ordinals`.
    #[inline(always)]
    pub(super) fn locate(&self, rows: &[u32], ordinals: &mut [u32]) {
        rows.iter().zip(ordinals).for_each(|(&row, ordinal)| *ordinal = self.ordinal(row));
    }
}
