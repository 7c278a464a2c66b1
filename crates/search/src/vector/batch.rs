//! Candidate rows, side by side with what is known of them.
#![expect(clippy::cast_possible_truncation, reason = "a batch holds at most one entry for each 32-bit row")]

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16};

use super::{Buffer, LANES, load, low_bits, store};

/// The least score of a row that matches. Zero stands for no match.
pub(crate) const MATCHED: f32 = f32::MIN_POSITIVE;

/// Rows in ascending order. Each step fills the arrays that it says it does.
pub(crate) struct Batch {
    pub len: usize,
    pub rows: Buffer<u32>,
    /// Each row's number among the postings of the list that it was last looked up in.
    pub places: Buffer<u32>,
    /// Each row's index among the rows that were asked about.
    pub slots: Buffer<u32>,
    pub scores: Buffer<f32>,
}

/// A bitmap that rows must be in, or must not be in. Rows past its end are not in it.
#[derive(Clone, Copy)]
pub(crate) struct Mask<'a> {
    words: &'a [[u8; 8]],
    flip: u64,
}

impl<'a> Mask<'a> {
    pub(crate) fn of(words: &'a [[u8; 8]]) -> Self {
        Self { words, flip: 0 }
    }

    pub(crate) fn inverted(self) -> Self {
        Self { flip: !self.flip, ..self }
    }

    /// Which of the 64 rows from `64 * word` on pass.
    #[inline(always)]
    pub(crate) fn word(&self, word: usize) -> u64 {
        self.words.get(word).map_or(0, |&bytes| u64::from_le_bytes(bytes)) ^ self.flip
    }

    /// Applies `combine` to each of `out` and the mask's word, which is word `first` for the first.
    #[inline(always)]
    pub(crate) fn zip(&self, level: Level, first: usize, out: &mut [u64], combine: impl Fn(u64, u64) -> u64) {
        let words = self.words.get(first..).unwrap_or_default();
        let (within, past) = out.split_at_mut(words.len().min(out.len()));
        dispatch!(level, _ => for (out, &bytes) in within.iter_mut().zip(words) {
            *out = combine(*out, u64::from_le_bytes(bytes) ^ self.flip);
        });
        past.iter_mut().for_each(|out| *out = combine(*out, self.flip));
    }
}

impl Batch {
    #[inline]
    pub(crate) fn new() -> Self {
        Self { len: 0, rows: Buffer::new(0), places: Buffer::new(0), slots: Buffer::new(0), scores: Buffer::new(0) }
    }

    /// Makes room for `count` rows in all.
    #[inline]
    pub(crate) fn reserve(&mut self, count: usize) {
        self.rows.reserve(count);
        self.places.reserve(count);
        self.slots.reserve(count);
        self.scores.reserve(count);
    }

    #[inline]
    pub(crate) fn rows(&self) -> &[u32] {
        &self.rows[..self.len]
    }

    /// Takes these rows, each with its slot and no score yet.
    pub(crate) fn start_from(&mut self, rows: &[u32]) {
        self.reserve(rows.len());
        self.len = rows.len();
        self.rows[..rows.len()].copy_from_slice(rows);
        self.scores[..rows.len()].fill(0.0);
        self.slots[..rows.len()].iter_mut().enumerate().for_each(|(at, slot)| *slot = at as u32);
    }

    /// Keeps the rows that pass the mask, with their places.
    pub(crate) fn keep_passing(&mut self, level: Level, mask: Mask) {
        let (rows, places) = (&mut self.rows[..self.len], &mut self.places[..self.len]);
        self.len = dispatch!(level, _ => {
            let mut kept = 0;
            for at in 0..rows.len() {
                let row = rows[at];
                (rows[kept], places[kept]) = (row, places[at]);
                kept += (mask.word(row as usize / 64) >> (row % 64) & 1) as usize;
            }
            kept
        });
    }

    /// Keeps the rows that score at least `floor`, with their slots and scores.
    pub(crate) fn keep_at_least(&mut self, level: Level, floor: f32) {
        dispatch!(level, simd => self.keep_at_least_with(simd, floor));
    }

    #[inline(always)]
    fn keep_at_least_with<S: Simd>(&mut self, simd: S, floor: f32) {
        let (rows, slots) = (&mut *self.rows, &mut *self.slots);
        let scores: &mut [u32] = bytemuck::cast_slice_mut(&mut self.scores);
        let mut kept = 0;
        for at in (0..self.len).step_by(LANES) {
            let bits = load(simd, scores, at);
            let passed = bits.bitcast::<f32x16<S>>().simd_ge(floor).to_bitmask() & low_bits(self.len - at);
            let mask = SimdMask::from_bitmask(simd, passed);
            store(bits.compress(mask), scores, kept);
            store(load(simd, rows, at).compress(mask), rows, kept);
            store(load(simd, slots, at).compress(mask), slots, kept);
            kept += passed.count_ones() as usize;
        }
        self.len = kept;
    }

    /// Keeps the rows that were `found` among them, and combines their scores with those found.
    #[inline]
    pub(crate) fn keep_found(&mut self, found: &Batch, combine: impl Fn(f32, f32) -> f32) {
        let (rows, slots, scores) = (&mut *self.rows, &mut *self.slots, &mut *self.scores);
        for (kept, (&slot, &score)) in found.slots[..found.len].iter().zip(&*found.scores).enumerate() {
            let slot = slot as usize;
            (rows[kept], slots[kept], scores[kept]) = (rows[slot], slots[slot], combine(scores[slot], score));
        }
        self.len = found.len;
    }

    /// Combines the scores of the rows that were `found` among them with those found.
    #[inline]
    pub(crate) fn update_found(&mut self, found: &Batch, combine: impl Fn(f32, f32) -> f32) {
        let scores = &mut *self.scores;
        for (&slot, &score) in found.slots[..found.len].iter().zip(&*found.scores) {
            scores[slot as usize] = combine(scores[slot as usize], score);
        }
    }
}
