//! Dictionaries, the same for numbers and strings: the distinct values once, in order, and a code for each row.
#![expect(clippy::cast_possible_truncation, reason = "codes are below MAX_ENTRIES")]

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use hashbrown::{HashMap, HashSet};
use tatami_runtime::Result;

use super::blocks::{self, BLOCK, Blocks};
use super::{Context, Job, Offer, Opening, Pick, Sink, Stream, Value, encode};
use crate::options::Compression;
use crate::wire::{Input, Put, ensure};

const MAX_ENTRIES: usize = 1 << 18;

/// The most that a dictionary decodes to.
const MAX_BYTES: usize = 4 << 20;

/// Offers a dictionary of at most `most` entries.
pub fn offer<T: Value>(
    job: Job<'_, T>,
    most: usize,
    [of_entries, of_codes]: [Context; 2],
) -> Result<Option<Offer<'_>>> {
    let values = &job.stream.values;
    let most = most.min(MAX_ENTRIES);
    let numbered = may_have_at_most(values, most).then(|| number(values, most));
    let Some((entries, codes)) = numbered.flatten() else { return Ok(None) };
    job.whole(|sink| {
        sink.shared.put_size(entries.len());
        sink.shared.put_size(entries.iter().map(|entry| entry.bytes()).sum());
        let mut blocks = Stream::with_capacity(entries.len());
        for block in entries.chunks(BLOCK) {
            blocks.values.extend_from_slice(block);
            blocks.end_page();
        }
        let mut stored = Sink::new(blocks.page_count());
        encode(&blocks, of_entries, &mut stored)?;
        sink.shared.append(&mut stored.shared);
        sink.annex.append(&mut stored.annex);
        blocks::write(stored.pages.iter().map(Vec::as_slice), sink);
        sink.trees.append(&mut stored.trees);
        encode(&job.stream.with_values(codes), of_codes, sink)?;
        if job.context.compression != Compression::Small {
            // An annex takes one more read to reach a row, so a dictionary that needs one has to halve the stream.
            let common = sink.common_bytes();
            sink.toll += if sink.annex.is_empty() { common / 4 } else { common + sink.page_bytes() } as f64;
        }
        Ok(())
    })
}

/// A quick guess, from how often a spread of the values repeat. Equally common values would repeat the least.
fn may_have_at_most<T: Value>(values: &[T], most: usize) -> bool {
    const REPEATS_TO_SEE: usize = 64;
    let probes = (2 * REPEATS_TO_SEE * most).isqrt();
    if most < 1024 || values.len() < 8 * probes {
        return true;
    }
    let stride = values.len() / probes;
    // Each probe draws from a stretch of its own, so that it cannot repeat by drawing the same row.
    let expected = REPEATS_TO_SEE * values.len().saturating_sub(most) / values.len();
    let mut seen = HashSet::with_capacity(probes);
    let jitter = |probe: usize| (probe.wrapping_mul(probe).wrapping_mul(0x9e37_79b9) >> 8) % stride;
    let mut repeats = (0..probes).filter(|&probe| !seen.insert(values[probe * stride + jitter(probe)]));
    repeats.nth(expected * 3 / 4).is_some()
}

/// The distinct values, ascending, and each value's place among them.
fn number<T: Value>(values: &[T], most: usize) -> Option<(Vec<T>, Vec<i64>)> {
    let mut places: HashMap<T, u32> = HashMap::new();
    // Most dictionaries have a few short values, which this finds without hashing or comparing them at length.
    let mut recent = [([0; 2], usize::MAX, 0); 256];
    let mut codes = vec![0; values.len()];
    let mut bytes = 0;
    for (code, &value) in codes.iter_mut().zip(values) {
        let (words, size) = (value.words(), value.bytes());
        let mixed = (words.unwrap_or_default().iter())
            .fold(0, |mixed, word| (mixed ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let slot = &mut recent[(mixed >> 56) as usize];
        if words == Some(slot.0) && size == slot.1 {
            *code = slot.2;
            continue;
        }
        let next = places.len() as u32;
        *code = i64::from(*places.entry(value).or_insert_with(|| {
            bytes += size;
            next
        }));
        if places.len() > most || bytes > MAX_BYTES {
            return None;
        }
        if let Some(words) = words {
            *slot = (words, size, *code);
        }
    }
    let mut entries: Vec<(T, u32)> = places.into_iter().collect();
    entries.sort_unstable();
    let mut ranks = vec![0; entries.len()];
    for (rank, &(_, place)) in entries.iter().enumerate() {
        ranks[place as usize] = rank as i64;
    }
    codes.iter_mut().for_each(|code| *code = ranks[*code as usize]);
    Some((entries.into_iter().map(|(value, _)| value).collect(), codes))
}

/// A dictionary's entries, still encoded.
pub struct Entries<R> {
    reader: R,
    /// The most that they decode to.
    pub limit: usize,
    blocks: Blocks,
    /// How many have been read one by one.
    fetched: AtomicUsize,
}

impl<R> Entries<R> {
    pub fn open<T: Value<Reader = R>>(opening: &mut Opening) -> Result<Self> {
        let (count, limit) = (opening.input.size(MAX_ENTRIES)?, opening.input.size(MAX_BYTES)?);
        let (reader, blocks) = (opening.node::<T>()?, Blocks::open(count, opening)?);
        opening.memory += 2 * limit + 16 * count;
        Ok(Self { reader, limit, blocks, fetched: AtomicUsize::new(0) })
    }

    pub fn len(&self) -> usize {
        self.blocks.count
    }

    /// Whether reading so many more entries one by one has, all told, cost less than decoding them all.
    pub fn are_few(&self, wanted: usize) -> bool {
        self.fetched.fetch_add(wanted, Relaxed) + wanted < self.blocks.all().len()
    }

    /// Has `read` decode every block in turn. `page` is any of the chunk's.
    pub fn read_all(&self, page: &Input, read: impl FnMut(&R, &mut Input, Pick) -> Result<()>) -> Result<()> {
        self.read(self.blocks.all(), None, page, read)
    }

    /// Has `read` decode the entry of a code below [`len`](Self::len).
    pub fn read_one(
        &self,
        code: usize,
        page: &Input,
        read: impl FnMut(&R, &mut Input, Pick) -> Result<()>,
    ) -> Result<()> {
        self.read(code / BLOCK..code / BLOCK + 1, Some(&[(code % BLOCK) as u32]), page, read)
    }

    fn read(
        &self,
        blocks: Range<usize>,
        rows: Option<&[u32]>,
        page: &Input,
        mut read: impl FnMut(&R, &mut Input, Pick) -> Result<()>,
    ) -> Result<()> {
        self.blocks.read(blocks, page.annex, |bytes, count| {
            let mut input = page.with(bytes, self.limit);
            input.allow(count)?;
            read(&self.reader, &mut input, Pick { count, rows })?;
            input.finish()
        })
    }

    /// Checks that each code has an entry.
    pub fn check(&self, codes: &[i64]) -> Result<()> {
        let last = self.len() as i64 - 1;
        let outside = codes.iter().fold(0, |signs, &code| signs | code | last.wrapping_sub(code));
        ensure(outside >= 0, "a code is not in its dictionary")
    }
}
