//! The rows of a common term: a bitmap, with a rank and a bound for each of its words.
#![expect(clippy::cast_possible_truncation, reason = "a bitmap has one bit for each 32-bit row")]

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, u8x32, u16x16, u32x16};
use tatami_runtime::Result;

use super::Bound;
use super::bytes::{Reader, u32_at, window};
use crate::vector::{Batch, LANES, Mask, iota, low_bits, store};

/// Ranks start again after this many words, so that they fit 16 bits.
const STRETCH: usize = 1024;

/// Writes the bitmap of `rows`, given the bits of each posting's `tf`.
pub(super) fn write(rows: &[u32], tfs: &[u32], index_rows: u32, out: &mut Vec<u8>) {
    let count = index_rows.div_ceil(64) as usize;
    let (mut words, mut best) = (vec![0u64; count], vec![0u32; count]);
    for (&row, &tf) in rows.iter().zip(tfs) {
        let word = row as usize / 64;
        words[word] |= 1 << (row % 64);
        best[word] = best[word].max(tf);
    }
    out.extend(best.iter().flat_map(|&tf| Bound::above(f32::from_bits(tf)).0.to_le_bytes()));
    let (mut stretches, mut before) = (Vec::new(), 0u32);
    for stretch in words.chunks(STRETCH) {
        stretches.extend(before.to_le_bytes());
        let first = before;
        for word in stretch {
            out.extend(((before - first) as u16).to_le_bytes());
            before += word.count_ones();
        }
    }
    out.extend(stretches);
    out.extend_from_slice(bytemuck::cast_slice(&words));
}

#[derive(Clone, Copy)]
pub(crate) struct Dense<'a> {
    /// Padded.
    bounds: &'a [u8],
    ranks: &'a [[u8; 2]],
    stretches: &'a [[u8; 4]],
    words: &'a [[u8; 8]],
}

impl<'a> Dense<'a> {
    #[inline]
    pub(super) fn read(reader: &mut Reader<'a>, index_rows: u32) -> Result<Self> {
        let words = index_rows.div_ceil(64) as usize;
        Ok(Self {
            bounds: reader.take_padded(2 * words)?,
            ranks: reader.array(words)?,
            stretches: reader.array(words.div_ceil(STRETCH))?,
            words: reader.array(words)?,
        })
    }

    pub(crate) fn mask(&self) -> Mask<'a> {
        Mask::of(self.words)
    }

    /// The greatest `tf` in each of the 16 words from `word` on.
    #[inline(always)]
    pub(crate) fn bounds<S: Simd>(&self, simd: S, word: usize) -> f32x16<S> {
        let (low, high) = u8x32::load_array_ref(simd, window(self.bounds, 2 * word)).bitcast::<u16x16<S>>().widen();
        let bounds: u32x16<S> = low.combine(high);
        (bounds << 16).bitcast()
    }

    /// Whether the list has `row`, and how many rows it has before it.
    #[inline(always)]
    fn find(&self, row: u32) -> (bool, u32) {
        let word = row as usize / 64;
        let (Some(&bits), Some(&rank)) = (self.words.get(word), self.ranks.get(word)) else { return (false, 0) };
        let bits = u64::from_le_bytes(bits);
        let within = u32::from(u16::from_le_bytes(rank)) + (bits & ((1 << (row % 64)) - 1)).count_ones();
        (bits >> (row % 64) & 1 == 1, u32_at(self.stretches, word / STRETCH).wrapping_add(within))
    }

    /// See [`super::List::scan`]. Rows must pass `masks`. Given a word, `promising` says which of the 16 words from
    /// there on to look at.
    #[inline(always)]
    pub(crate) fn scan<S: Simd>(
        &self,
        simd: S,
        rows: Range<u32>,
        masks: &[Mask],
        limit: usize,
        out: &mut Batch,
        promising: impl Fn(usize) -> u64,
    ) -> u32 {
        let (mut word, end) = (rows.start as usize / 64, rows.end.div_ceil(64) as usize);
        let (own, found) = (self.mask(), &mut *out.rows);
        let mut len = 0;
        'words: while word < end {
            let mut wanted = promising(word) & low_bits(LANES.min(end - word));
            while wanted != 0 {
                let at = word + wanted.trailing_zeros() as usize;
                wanted &= wanted - 1;
                if len >= limit {
                    word = at;
                    break 'words;
                }
                let first = at * 64;
                let mut bits = own.word(at) & low_bits(rows.end as usize - first);
                bits &= !low_bits((rows.start as usize).saturating_sub(first));
                for mask in masks {
                    bits &= mask.word(at);
                }
                for lane in (0..64).step_by(LANES) {
                    let quarter = bits >> lane & 0xffff;
                    let rows = iota(simd) + (first + lane) as u32;
                    store(rows.compress(SimdMask::from_bitmask(simd, quarter)), found, len);
                    len += quarter.count_ones() as usize;
                }
            }
            word += LANES;
        }
        for (&row, place) in found[..len].iter().zip(&mut *out.places) {
            *place = self.find(row).1;
        }
        out.len = len;
        (word * 64).min(rows.end as usize) as u32
    }

    /// See [`super::List::locate`].
    #[inline(always)]
    pub(super) fn locate(&self, rows: &[u32], out: &mut Batch) {
        let (found, places, slots) = (&mut *out.rows, &mut *out.places, &mut *out.slots);
        let mut len = 0;
        for (slot, &row) in rows.iter().enumerate() {
            let (present, place) = self.find(row);
            (found[len], places[len], slots[len]) = (row, place, slot as u32);
            len += usize::from(present);
        }
        out.len = len;
    }
}
