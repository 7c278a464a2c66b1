//! Candidate rows, side by side with what is known of them.
#![expect(clippy::cast_possible_truncation, reason = "a batch holds at most one entry for each 32-bit row")]

use bytemuck::cast_slice_mut;
use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16, i32x8, u32x8};

use super::{ScratchBuffer, compact, low_bits, scatter, test_64, write_set_bits};

/// The least score of a row that matches. Zero stands for no match.
pub(crate) const MATCHED: f32 = f32::MIN_POSITIVE;

/// The ordinal of a row that a list does not have.
pub(crate) const ABSENT: u32 = u32::MAX;

/// Rows in ascending order, with parallel arrays. To save time, each operation keeps up only the arrays that it names;
/// the others hold anything afterwards.
pub(crate) struct CandidateBatch {
    pub len: usize,
    pub rows: ScratchBuffer<u32>,
    /// Each row's ordinal in the posting list that it was last looked up in.
    pub ordinals: ScratchBuffer<u32>,
    /// After a probe, each row's index among the rows that were probed for.
    pub input_indexes: ScratchBuffer<u32>,
    /// Each row's score so far. Within the scoring of one clause, this is where its `tf` is summed and saturated.
    pub scores: ScratchBuffer<f32>,
}

/// A bitmap that rows must be in, or must not be in. Rows past its end are not in it.
#[derive(Clone, Copy)]
pub(crate) struct RowMask<'a> {
    limbs: &'a [[u8; 8]],
    /// All ones if the mask is inverted.
    flip: u64,
}

impl<'a> RowMask<'a> {
    pub(crate) fn of(limbs: &'a [[u8; 8]]) -> Self {
        Self { limbs, flip: 0 }
    }

    pub(crate) fn inverted(self) -> Self {
        Self { flip: !self.flip, ..self }
    }

    /// Which of the 64 rows from `64 * limb` on pass.
    #[inline(always)]
    pub(crate) fn limb(&self, limb: usize) -> u64 {
        self.limbs.get(limb).map_or(0, |&bytes| u64::from_le_bytes(bytes)) ^ self.flip
    }

    /// Which of the first `count` of 64 `rows` pass.
    #[inline(always)]
    fn test<S: Simd>(&self, simd: S, rows: &[u32], count: usize) -> u64 {
        let halves = self.limbs.as_flattened().as_chunks::<4>().0;
        let rows = &rows[..64];
        let mut passed = 0;
        for at in (0..count).step_by(8) {
            let eight: &[u32; 8] = &rows[at..].as_chunks().0[0];
            let found = eight.map(
                #[inline(always)]
                |row| halves.get(row as usize / 32).map_or(0, |&half| u32::from_le_bytes(half)),
            );
            // Each row's own bit goes to the top, where it is the sign.
            let tops = u32x8::load_array(simd, found) << (!u32x8::load_array_ref(simd, eight) & 31);
            passed |= tops.bitcast::<i32x8<S>>().simd_lt(0).to_bitmask() << at;
        }
        (passed ^ self.flip) & low_bits(count)
    }

    /// Replaces each of `out` with `combine` of it and the mask's limb, starting with limb `first`.
    #[inline(always)]
    pub(crate) fn zip(&self, level: Level, first: usize, out: &mut [u64], combine: impl Fn(u64, u64) -> u64) {
        let limbs = self.limbs.get(first..).unwrap_or_default();
        let (within, past) = out.split_at_mut(limbs.len().min(out.len()));
        dispatch!(level, _ => for (out, &bytes) in within.iter_mut().zip(limbs) {
            *out = combine(*out, u64::from_le_bytes(bytes) ^ self.flip);
        });
        past.iter_mut().for_each(|out| *out = combine(*out, self.flip));
    }
}

impl CandidateBatch {
    #[inline]
    pub(crate) fn new() -> Self {
        Self {
            len: 0,
            rows: ScratchBuffer::new(0),
            ordinals: ScratchBuffer::new(0),
            input_indexes: ScratchBuffer::new(0),
            scores: ScratchBuffer::new(0),
        }
    }

    /// Makes room for `count` rows in all.
    #[inline]
    pub(crate) fn reserve(&mut self, count: usize) {
        self.rows.reserve(count);
        self.ordinals.reserve(count);
        self.input_indexes.reserve(count);
        self.scores.reserve(count);
    }

    #[inline]
    pub(crate) fn rows(&self) -> &[u32] {
        &self.rows[..self.len]
    }

    /// Takes these rows, each with its input index and no score yet.
    pub(crate) fn start_from(&mut self, rows: &[u32]) {
        self.reserve(rows.len());
        self.len = rows.len();
        self.rows[..rows.len()].copy_from_slice(rows);
        self.scores[..rows.len()].fill(0.0);
        self.input_indexes[..rows.len()].iter_mut().enumerate().for_each(|(at, index)| *index = at as u32);
    }

    /// Keeps the rows that pass the mask, with their ordinals.
    pub(crate) fn keep_passing(&mut self, level: Level, mask: RowMask) {
        self.len = keep_passing(level, mask, &mut self.rows, self.len, &mut self.ordinals);
    }

    /// Keeps the rows that pass the mask, with their scores.
    pub(crate) fn keep_passing_scored(&mut self, level: Level, mask: RowMask) {
        self.len = keep_passing(level, mask, &mut self.rows, self.len, cast_slice_mut(&mut self.scores));
    }

    /// Keeps the rows that score at least `min_score`, with their input indexes and scores.
    pub(crate) fn keep_at_least(&mut self, level: Level, min_score: f32) {
        dispatch!(level, simd => {
            let rows = &mut *self.rows;
            let input_indexes = &mut *self.input_indexes;
            let scores = cast_slice_mut(&mut self.scores);
            let mut kept = 0;
            for at in (0..self.len).step_by(64) {
                let passed = test_64(simd, &scores[at..], #[inline(always)] |bits| bits.bitcast::<f32x16<_>>().simd_ge(min_score));
                let passed = passed & low_bits(self.len - at);
                compact(simd, rows, at, passed, kept);
                compact(simd, input_indexes, at, passed, kept);
                compact(simd, scores, at, passed, kept);
                kept += passed.count_ones() as usize;
            }
            self.len = kept;
        });
    }

    /// Keeps the rows whose ordinal is not [`ABSENT`], with their ordinals and input indexes.
    pub(crate) fn drop_absent(&mut self, level: Level) {
        self.len =
            keep_other_than(level, ABSENT, &mut self.ordinals, self.len, &mut self.rows, &mut self.input_indexes);
    }

    /// Keeps the rows whose item of `counts` is not zero, with their input indexes, and keeps `counts` in step.
    pub(crate) fn keep_counted(&mut self, level: Level, counts: &mut ScratchBuffer<u32>) {
        self.len = keep_other_than(level, 0, counts, self.len, &mut self.rows, &mut self.input_indexes);
    }

    /// Ends a look-up: keeps the rows whose ordinal is not [`ABSENT`], with their ordinals, and sets their input
    /// indexes to where they stood.
    pub(crate) fn keep_located(&mut self, level: Level) {
        dispatch!(level, simd => {
            let rows = &mut *self.rows;
            let ordinals = &mut *self.ordinals;
            let input_indexes = &mut *self.input_indexes;
            let mut kept = 0;
            for at in (0..self.len).step_by(64) {
                let passed = test_64(simd, &ordinals[at..], #[inline(always)] |ordinals| ordinals.simd_ne(ABSENT));
                let passed = passed & low_bits(self.len - at);
                compact(simd, rows, at, passed, kept);
                compact(simd, ordinals, at, passed, kept);
                write_set_bits(simd, at as u32, passed, &mut input_indexes[kept..]);
                kept += passed.count_ones() as usize;
            }
            self.len = kept;
        });
    }

    /// Given the result of probing for these rows, keeps those that were `found`, with their input indexes, and
    /// combines their scores with those found.
    #[inline]
    pub(crate) fn keep_found(&mut self, found: &CandidateBatch, combine: impl Fn(f32, f32) -> f32) {
        let rows = &mut *self.rows;
        let input_indexes = &mut *self.input_indexes;
        let scores = &mut *self.scores;
        for (kept, (&index, &score)) in found.input_indexes[..found.len].iter().zip(&*found.scores).enumerate() {
            let index = index as usize;
            // The three loads come before any store, so that none waits for one.
            (rows[kept], input_indexes[kept], scores[kept]) =
                (rows[index], input_indexes[index], combine(scores[index], score));
        }
        self.len = found.len;
    }

    /// Given the result of probing for these rows, keeps those that were `found`, with their ordinals.
    pub(crate) fn keep_found_ordinals(&mut self, found: &CandidateBatch) {
        let ordinals = &mut *self.ordinals;
        found.input_indexes[..found.len]
            .iter()
            .enumerate()
            .for_each(|(kept, &index)| ordinals[kept] = ordinals[index as usize]);
        self.rows[..found.len].copy_from_slice(found.rows());
        self.len = found.len;
    }

    /// Given the result of probing for these rows, combines the scores of those that were `found` with those found. It
    /// drops none.
    #[inline]
    pub(crate) fn update_found(&mut self, found: &CandidateBatch, combine: impl Fn(f32, f32) -> f32) {
        let scores = &mut *self.scores;
        let others = &found.scores[..found.len];
        scatter(&found.input_indexes[..found.len], |index, at| scores[index] = combine(scores[index], others[at]));
    }
}

/// Of the first `len` rows and the values beside them, keeps those that pass `mask`. Returns how many.
fn keep_passing(level: Level, mask: RowMask, rows: &mut [u32], len: usize, values: &mut [u32]) -> usize {
    dispatch!(level, simd => {
        let mut kept = 0;
        for at in (0..len).step_by(64) {
            let passed = mask.test(simd, &rows[at..], (len - at).min(64));
            compact(simd, rows, at, passed, kept);
            compact(simd, values, at, passed, kept);
            kept += passed.count_ones() as usize;
        }
        kept
    })
}

/// Of the first `len` items of three parallel arrays, keeps those whose key is not `unwanted`. Returns how many.
fn keep_other_than(
    level: Level,
    unwanted: u32,
    keys: &mut [u32],
    len: usize,
    rows: &mut [u32],
    input_indexes: &mut [u32],
) -> usize {
    dispatch!(level, simd => {
                let mut kept = 0;
                for at in (0..len).step_by(64) {
                    let passed = test_64(simd, &keys[at..], #[inline(always)] |keys| keys.simd_ne(unwanted));
                    let passed = passed & low_bits(len - at);
                    compact(simd, rows, at, passed, kept);
                    compact(simd, keys, at, passed, kept);
                    compact(simd, input_indexes, at, passed, kept);
                    kept += passed.count_ones() as usize;
                }
                kept
    })
}
