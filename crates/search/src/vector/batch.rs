//! Candidate rows, side by side with what is known of them.
#![expect(clippy::cast_possible_truncation, reason = "a batch holds at most one entry for each 32-bit row")]

use bytemuck::cast_slice_mut;
use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16};

use super::{Buffer, compact, low_bits, scatter, test_64, write_set_bits};

/// The least score of a row that matches. Zero stands for no match.
pub(crate) const MATCHED: f32 = f32::MIN_POSITIVE;

/// The place of a row that a list does not have.
pub(crate) const ABSENT: u32 = u32::MAX;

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

    /// Which of at most 64 `rows` pass.
    #[inline(always)]
    pub(crate) fn test<S: Simd>(&self, simd: S, rows: &[u32]) -> u64 {
        let (halves, mut found) = (self.words.as_flattened().as_chunks::<4>().0, [0; 64]);
        for (&row, found) in rows.iter().zip(&mut found) {
            *found = halves.get(row as usize / 32).map_or(0, |&half| u32::from_le_bytes(half)) >> (row % 32);
        }
        (test_64(
            simd,
            &found,
            #[inline(always)]
            |found| (found & 1).simd_ne(0),
        ) ^ self.flip)
            & low_bits(rows.len())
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

    /// Keeps the rows that pass the mask, with their places and scores.
    pub(crate) fn keep_passing(&mut self, level: Level, mask: Mask) {
        dispatch!(level, simd => {
            let (rows, places, scores) = (&mut *self.rows, &mut *self.places, cast_slice_mut(&mut self.scores));
            let mut kept = 0;
            for at in (0..self.len).step_by(64) {
                let passed = mask.test(simd, &rows[at..self.len.min(at + 64)]);
                compact(simd, rows, at, passed, kept);
                compact(simd, places, at, passed, kept);
                compact(simd, scores, at, passed, kept);
                kept += passed.count_ones() as usize;
            }
            self.len = kept;
        });
    }

    /// Keeps the rows that score at least `floor`, with their slots and scores.
    pub(crate) fn keep_at_least(&mut self, level: Level, floor: f32) {
        dispatch!(level, simd => {
            let (rows, slots, scores) = (&mut *self.rows, &mut *self.slots, cast_slice_mut(&mut self.scores));
            let mut kept = 0;
            for at in (0..self.len).step_by(64) {
                let passed = test_64(simd, &scores[at..], #[inline(always)] |bits| bits.bitcast::<f32x16<_>>().simd_ge(floor));
                let passed = passed & low_bits(self.len - at);
                compact(simd, rows, at, passed, kept);
                compact(simd, slots, at, passed, kept);
                compact(simd, scores, at, passed, kept);
                kept += passed.count_ones() as usize;
            }
            self.len = kept;
        });
    }

    /// Keeps the rows whose place is not `unwanted`, with their places and slots.
    pub(crate) fn keep_other_than(&mut self, level: Level, unwanted: u32) {
        dispatch!(level, simd => {
            let (rows, places, slots) = (&mut *self.rows, &mut *self.places, &mut *self.slots);
            let mut kept = 0;
            for at in (0..self.len).step_by(64) {
                let passed = test_64(simd, &places[at..], #[inline(always)] |places| places.simd_ne(unwanted));
                let passed = passed & low_bits(self.len - at);
                compact(simd, rows, at, passed, kept);
                compact(simd, places, at, passed, kept);
                compact(simd, slots, at, passed, kept);
                kept += passed.count_ones() as usize;
            }
            self.len = kept;
        });
    }

    /// Keeps the rows whose place is not [`ABSENT`], with their places, and with where they were as their slots.
    pub(crate) fn keep_placed(&mut self, level: Level) {
        dispatch!(level, simd => {
            let (rows, places, slots) = (&mut *self.rows, &mut *self.places, &mut *self.slots);
            let mut kept = 0;
            for at in (0..self.len).step_by(64) {
                let passed = test_64(simd, &places[at..], #[inline(always)] |places| places.simd_ne(ABSENT));
                let passed = passed & low_bits(self.len - at);
                compact(simd, rows, at, passed, kept);
                compact(simd, places, at, passed, kept);
                write_set_bits(simd, at as u32, passed, &mut slots[kept..]);
                kept += passed.count_ones() as usize;
            }
            self.len = kept;
        });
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

    /// Keeps the rows that were `found` among them, with their places.
    pub(crate) fn keep_places_found(&mut self, found: &Batch) {
        let places = &mut *self.places;
        found.slots[..found.len].iter().enumerate().for_each(|(kept, &slot)| places[kept] = places[slot as usize]);
        self.rows[..found.len].copy_from_slice(found.rows());
        self.len = found.len;
    }

    /// Combines the scores of the rows that were `found` among them with those found.
    #[inline]
    pub(crate) fn update_found(&mut self, found: &Batch, combine: impl Fn(f32, f32) -> f32) {
        let (scores, others) = (&mut *self.scores, &found.scores[..found.len]);
        scatter(&found.slots[..found.len], |slot, at| scores[slot] = combine(scores[slot], others[at]));
    }
}
