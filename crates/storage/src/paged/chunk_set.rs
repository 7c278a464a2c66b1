//! A set of the chunks of one section, which threads can read and change without a lock.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use tatami_runtime::cpu::set_bits;

use crate::object::index;

/// One bit for each chunk, 64 to a word.
pub(crate) struct ChunkSet(Box<[AtomicU64]>);

impl ChunkSet {
    /// An empty set, for chunks up to and including `last`.
    pub(super) fn new(last: u64) -> Self {
        Self((0..=last / 64).map(|_| AtomicU64::new(0)).collect())
    }

    pub(super) fn words(&self) -> Range<u64> {
        0..self.0.len() as u64
    }

    #[inline]
    pub(super) fn word(&self, word: u64) -> u64 {
        self.0[index(word)].load(Ordering::Acquire)
    }

    pub(super) fn insert_bits(&self, word: u64, bits: u64) {
        self.0[index(word)].fetch_or(bits, Ordering::Release);
    }

    pub(super) fn remove_bits(&self, word: u64, bits: u64) {
        self.0[index(word)].fetch_and(!bits, Ordering::Release);
    }

    pub(crate) fn contains(&self, chunk: u64) -> bool {
        self.word(chunk / 64) >> (chunk % 64) & 1 != 0
    }

    #[inline]
    pub(super) fn contains_all(&self, chunks: Range<u64>) -> bool {
        words_of(chunks).all(|(word, bits)| bits & !self.word(word) == 0)
    }

    pub(crate) fn insert(&self, chunk: u64) {
        self.insert_bits(chunk / 64, 1 << (chunk % 64));
    }

    pub(crate) fn remove(&self, chunk: u64) {
        self.remove_bits(chunk / 64, 1 << (chunk % 64));
    }

    pub(super) fn is_empty(&self) -> bool {
        self.words().all(|word| self.word(word) == 0)
    }

    pub(super) fn chunks(&self) -> impl Iterator<Item = u64> {
        self.words().flat_map(|word| chunks_in(word, self.word(word)))
    }
}

/// Each word that has some of `chunks`, and their bits in it.
#[inline]
pub(super) fn words_of(chunks: Range<u64>) -> impl Iterator<Item = (u64, u64)> {
    let words = if chunks.is_empty() { 0..0 } else { chunks.start / 64..chunks.end.div_ceil(64) };
    words.map(move |word| {
        let first = chunks.start.max(word * 64) % 64;
        let last = (chunks.end - 1).min(word * 64 + 63) % 64;
        (word, (u64::MAX << first) & (u64::MAX >> (63 - last)))
    })
}

/// The chunks that some bits of a word stand for, ascending.
pub(super) fn chunks_in(word: u64, bits: u64) -> impl Iterator<Item = u64> {
    set_bits(bits).map(move |bit| word * 64 + bit as u64)
}

/// Adds chunks that follow those in `runs`, as part of the last run where they touch it.
pub(super) fn extend_runs(runs: &mut Vec<Range<u64>>, chunks: impl Iterator<Item = u64>) {
    for chunk in chunks {
        match runs.last_mut() {
            Some(run) if run.end == chunk => run.end += 1,
            _ => runs.push(chunk..chunk + 1),
        }
    }
}
