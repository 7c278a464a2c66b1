//! The rows of a common term: a bitmap, with a rank and a bound for each of its words.
#![expect(clippy::cast_possible_truncation, reason = "a bitmap has one bit for each 32-bit row")]

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, u8x32, u16x16, u32x16};
use tatami_runtime::Result;

use super::Bound;
use super::bytes::{Reader, u32_at, window};
use crate::vector::{ABSENT, Batch, LANES, Mask, low_bits, write_set_bits};

/// Ranks start again after this many words, so that they fit 16 bits.
const STRETCH: usize = 1024;

/// A scan chooses this many words before it loads any, so that their cache misses overlap.
const WORDS_AT_ONCE: usize = 24;

/// A term in one row of this many has a high `tf` in most words, so their bounds skip little. It gets a second bitmap.
const CROWDED: usize = 8;
/// That bitmap has about the best one of this many rows.
const STRONG_SHARE: usize = 8;

fn is_crowded(postings: usize, index_rows: u32) -> bool {
    postings * CROWDED >= index_rows as usize
}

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
    if is_crowded(rows.len(), index_rows) {
        let mut sample: Vec<u32> = tfs.iter().copied().step_by(tfs.len().div_ceil(1024)).collect();
        let rank = sample.len() / STRONG_SHARE;
        let cut = Bound::above(f32::from_bits(*sample.select_nth_unstable_by(rank, |a, b| b.cmp(a)).1));
        words.fill(0);
        for (&row, &tf) in rows.iter().zip(tfs) {
            words[row as usize / 64] |= u64::from(tf > cut.tf().to_bits()) << (row % 64);
        }
        out.extend(cut.0.to_le_bytes());
        out.extend_from_slice(bytemuck::cast_slice(&words));
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Dense<'a> {
    /// Padded.
    bounds: &'a [u8],
    ranks: &'a [[u8; 2]],
    stretches: &'a [[u8; 4]],
    words: &'a [[u8; 8]],
    /// The rows whose `tf` is above `cut`.
    strong: &'a [[u8; 8]],
    cut: Bound,
}

impl<'a> Dense<'a> {
    #[inline]
    pub(super) fn read(reader: &mut Reader<'a>, postings: usize, index_rows: u32) -> Result<Self> {
        let count = index_rows.div_ceil(64) as usize;
        let (bounds, ranks) = (reader.take_padded(2 * count)?, reader.array(count)?);
        let (stretches, words) = (reader.array(count.div_ceil(STRETCH))?, reader.array(count)?);
        let (cut, strong) = if is_crowded(postings, index_rows) {
            (Bound(u16::from_le_bytes(reader.fixed()?)), reader.array(count)?)
        } else {
            (Bound(0), words)
        };
        Ok(Self { bounds, ranks, stretches, words, strong, cut })
    }

    pub(crate) fn mask(&self) -> Mask<'a> {
        Mask::of(self.words)
    }

    /// A bitmap with at least the rows whose `tf` is `least` or more.
    pub(crate) fn mask_reaching(&self, least: Bound) -> Mask<'a> {
        Mask::of(if least > self.cut { self.strong } else { self.words })
    }

    /// The greatest `tf` in each of the 16 words from `word` on.
    #[inline(always)]
    pub(crate) fn bounds<S: Simd>(&self, simd: S, word: usize) -> f32x16<S> {
        let (low, high) = u8x32::load_array_ref(simd, window(self.bounds, 2 * word)).bitcast::<u16x16<S>>().widen();
        let bounds: u32x16<S> = low.combine(high);
        (bounds << 16).bitcast()
    }

    /// The place of `row`, or [`ABSENT`].
    #[inline(always)]
    fn place(&self, row: u32) -> u32 {
        let word = row as usize / 64;
        let (Some(&bits), Some(&rank)) = (self.words.get(word), self.ranks.get(word)) else { return ABSENT };
        // The row's own bit comes to the top, and later rows fall off.
        let bits = u64::from_le_bytes(bits) << (63 - row % 64);
        let through = u32_at(self.stretches, word / STRETCH)
            .wrapping_add(u32::from(u16::from_le_bytes(rank)) + bits.count_ones());
        (through * (bits >> 63) as u32).wrapping_sub(1)
    }

    /// See [`super::List::scan`]. Rows must pass `own`, which is one of this list's bitmaps, and `masks`.
    /// Given a word, `promising` says which of the 16 words from
    /// there on to look at.
    #[inline(always)]
    pub(crate) fn scan<S: Simd>(
        &self,
        simd: S,
        rows: Range<u32>,
        (own, masks): (Mask, &[Mask]),
        limit: usize,
        out: &mut Batch,
        promising: impl Fn(usize) -> u64,
    ) -> u32 {
        let (mut word, end) = (rows.start as usize / 64, rows.end.div_ceil(64) as usize);
        let (mut wanted, mut words, mut len) = ([0; 2 * 64], [0; 2 * 64], 0);
        let found = &mut *out.rows;
        'words: while word < end {
            let mut count = 0;
            while count < WORDS_AT_ONCE && word < end {
                let mut chosen = 0;
                for lane in (0..64).step_by(LANES) {
                    chosen |= (promising(word + lane) & 0xffff) << lane;
                }
                if chosen != 0 {
                    write_set_bits(simd, word as u32, chosen & low_bits(end - word), &mut wanted[count..]);
                    count += (chosen & low_bits(end - word)).count_ones() as usize;
                }
                word += 64;
            }
            let (wanted, words) = (&wanted[..count], &mut words[..count]);
            wanted.iter().zip(&mut *words).for_each(|(&at, bits)| *bits = own.word(at as usize));
            for mask in masks {
                wanted.iter().zip(&mut *words).for_each(|(&at, bits)| *bits &= mask.word(at as usize));
            }
            for (&at, &(mut bits)) in wanted.iter().zip(&*words) {
                if len >= limit {
                    word = at as usize;
                    break 'words;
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
        found[..len].iter().zip(&mut *out.places).for_each(|(&row, place)| *place = self.place(row));
        out.len = len;
        (word * 64).min(rows.end as usize) as u32
    }

    /// Puts the place of each of `rows`, or [`ABSENT`], in `places`.
    #[inline(always)]
    pub(super) fn locate(&self, rows: &[u32], places: &mut [u32]) {
        rows.iter().zip(places).for_each(|(&row, place)| *place = self.place(row));
    }
}
