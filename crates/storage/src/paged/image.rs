//! A section's content in memory: filled as it is touched, and emptied as the cache evicts it.
//!
//! Readers borrow bytes without a lock, so a chunk can go only when none of them can reach it. Each reader belongs to a
//! *generation*, which *pins* the chunks that its readers touch. A [sweep](super::sweep) starts a new generation, and an
//! old one ends with its last reader. A chunk's first touch in a generation also tells the cache that it is in use.
//!
//! Invariant: a pinned chunk is resident. Chunks are pinned, written and discarded only under the image's lock; only
//! those that are not resident are written, and only those that no generation pins are discarded.

use std::ops::Range;
use std::sync::Arc;

use tatami_runtime::Result;
use tatami_runtime::fork::{Mutex, PerProcess};

use super::chunk_set::{ChunkSet, chunks_in, extend_runs, words_of};
use super::in_flight::InFlight;
use super::mapping::{CHUNKS_PER_PAGE, Mapping};
use super::{CHUNK, ChunkSource, chunks_of, steps};
use crate::cache::{self, Owner};
use crate::object::index;

/// Remote chunks are fetched in aligned groups of this many, since a request costs far more than its bytes.
const REMOTE_GROUP: u64 = 4;

pub(super) struct Image {
    pub memory: Mapping,
    pub source: ChunkSource,
    owner: Owner,
    /// The chunks whose bytes are in `memory`.
    resident: ChunkSet,
    /// Those that the cache counts, and has not evicted.
    cached: Arc<ChunkSet>,
    /// The pins of each generation that has not ended. Its lock is the image's.
    generations: Mutex<Vec<Arc<ChunkSet>>>,
    in_flight: PerProcess<InFlight>,
}

impl Image {
    pub fn new(source: ChunkSource) -> Result<Self> {
        let last_chunk = source.len() / CHUNK;
        Ok(Self {
            memory: Mapping::new(source.len())?,
            source,
            owner: Owner::unique(),
            resident: ChunkSet::new(last_chunk),
            cached: ChunkSet::new(last_chunk).into(),
            generations: Mutex::default(),
            in_flight: PerProcess::new(),
        })
    }

    /// The pins of a new generation.
    pub fn begin_generation(&self) -> Arc<ChunkSet> {
        let pins = Arc::new(ChunkSet::new(self.source.len() / CHUNK));
        self.generations.lock().push(pins.clone());
        pins
    }

    pub fn end_generation(&self, pins: &Arc<ChunkSet>) {
        let mut generations = self.generations.lock();
        generations.retain(|other| !Arc::ptr_eq(other, pins));
        // With the last generation the whole image goes.
        if !generations.is_empty() {
            self.discard_unused(&generations);
        }
    }

    /// Frees the chunks that have been evicted, and that no generation pins.
    pub fn free_evicted(&self) {
        self.discard_unused(&self.generations.lock());
    }

    /// Whether a valid range is in memory just now.
    pub fn is_resident(&self, range: &Range<u64>) -> bool {
        self.resident.contains_all(chunks_of(range))
    }

    /// Pins what is resident of these valid ranges, and returns the runs of chunks that are not.
    pub fn pin_resident(&self, ranges: &[Range<u64>], pins: &ChunkSet) -> Vec<Range<u64>> {
        let group = if self.source.is_remote() { REMOTE_GROUP } else { 1 };
        let mut wanted: Vec<_> = ranges.iter().map(chunks_of).collect();
        wanted.sort_unstable_by_key(|chunks| chunks.start);
        let mut missing = Vec::new();
        let mut done = 0;
        let _locked = self.generations.lock();
        for mut chunks in wanted {
            if !self.resident.contains_all(chunks.clone()) {
                let end = chunks.end.next_multiple_of(group).min(self.source.len().div_ceil(CHUNK));
                chunks = chunks.start - chunks.start % group..end;
            }
            for (word, bits) in words_of(chunks.start.max(done)..chunks.end) {
                self.pin(word, bits & self.resident.word(word), pins);
                extend_runs(&mut missing, chunks_in(word, bits & !self.resident.word(word)));
            }
            done = done.max(chunks.end);
        }
        missing
    }

    /// Pins these valid ranges, and reads what is missing of them. For a remote source it takes one round trip.
    pub fn load(&self, ranges: &[Range<u64>], pins: &ChunkSet) -> Result<()> {
        let missing = self.pin_resident(ranges, pins);
        if missing.is_empty() {
            return Ok(());
        }
        if self.source.is_remote() {
            return self.load_missing(&missing, pins);
        }
        missing.into_iter().flat_map(steps).try_for_each(|step| self.load_missing(&[step], pins))
    }

    /// Reads the runs of chunks that no other thread is reading, and waits for the rest. The threads of one query ask for
    /// the same lists at the same time, and so do the queries of a batch.
    fn load_missing(&self, missing: &[Range<u64>], pins: &ChunkSet) -> Result<()> {
        let in_flight = self.in_flight.get(InFlight::default);
        let claim = in_flight.claim(missing);
        // Another thread may have read some since they were found missing.
        let claimed: Vec<_> = claim.runs.iter().map(|run| self.bytes_of(run)).collect();
        let runs = if self.source.is_remote() { claim.runs.clone() } else { self.pin_resident(&claimed, pins) };
        self.fill(&runs, pins)?;
        if claim.runs == missing {
            return Ok(());
        }
        drop(claim);
        in_flight.wait_for(missing);
        // The other thread may have failed, or its chunks may have been evicted already.
        let ranges: Vec<_> = missing.iter().map(|run| self.bytes_of(run)).collect();
        self.fill(&self.pin_resident(&ranges, pins), pins)
    }

    fn bytes_of(&self, chunks: &Range<u64>) -> Range<u64> {
        chunks.start * CHUNK..self.source.len().min(chunks.end * CHUNK)
    }

    fn fill(&self, runs: &[Range<u64>], pins: &ChunkSet) -> Result<()> {
        if runs.is_empty() {
            return Ok(());
        }
        let fetched = self.source.fetch(runs)?;
        let locked = self.generations.lock();
        for run in runs.iter().filter(|run| run.end - run.start > 1) {
            self.memory.populate(run.start * CHUNK..run.end * CHUNK);
        }
        for (number, chunk) in fetched.chunks().filter(|&(number, _)| !self.resident.contains(number)) {
            assert_eq!(chunk.len() as u64, CHUNK.min(self.source.len() - number * CHUNK));
            // SAFETY: the chunk lies within the mapping, we hold the lock, and no reader has a chunk that is not resident.
            unsafe {
                self.memory.start().add(index(number * CHUNK)).copy_from_nonoverlapping(chunk.as_ptr(), chunk.len())
            };
            self.resident.insert(number);
        }
        for (word, bits) in runs.iter().cloned().flat_map(words_of) {
            self.pin(word, bits, pins);
        }
        drop(locked);
        cache::make_room();
        Ok(())
    }

    /// Pins some resident chunks of one word. The caller holds the lock.
    fn pin(&self, word: u64, bits: u64, pins: &ChunkSet) {
        let bits = bits & !pins.word(word);
        if bits != 0 {
            pins.insert_bits(word, bits);
            self.owner.use_chunks(chunks_in(word, bits), &self.cached);
        }
    }

    /// Discards the pages in which no chunk is cached or pinned.
    fn discard_unused(&self, generations: &[Arc<ChunkSet>]) {
        let mut runs = Vec::new();
        for word in self.resident.words().filter(|&word| self.resident.word(word) != 0) {
            let kept = generations.iter().fold(self.cached.word(word), |kept, pins| kept | pins.word(word));
            let unused = whole_pages(self.resident.word(word)) & !whole_pages(kept);
            self.resident.remove_bits(word, unused);
            extend_runs(&mut runs, chunks_in(word, unused));
        }
        for run in runs {
            // SAFETY: these are whole pages of the mapping. None of their chunks is pinned, or resident any longer.
            unsafe { self.memory.discard(run.start * CHUNK..run.end * CHUNK) };
        }
    }
}

impl Drop for Image {
    fn drop(&mut self) {
        self.cached.chunks().for_each(|chunk| self.owner.remove([chunk, 0]));
    }
}

/// All the chunks of the pages in which some of `bits` lie.
fn whole_pages(bits: u64) -> u64 {
    let width = *CHUNKS_PER_PAGE;
    if width == 1 {
        return bits;
    }
    let pages = (0..64).step_by(index(width)).map(|first| u64::MAX >> (64 - width) << first);
    pages.filter(|page| page & bits != 0).sum()
}
