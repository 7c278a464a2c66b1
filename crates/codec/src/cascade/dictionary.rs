//! Dictionaries, the same for numbers and strings: the distinct values once, in order, and a code for each row.
#![expect(clippy::cast_possible_truncation, reason = "codes are below MAX_ENTRIES")]

use std::ops::Range;

use hashbrown::{HashMap, HashSet};
use tatami_runtime::Result;

use super::{Context, Job, Offer, Opening, Sink, Stream, Value, encode};
use crate::options::Compression;
use crate::wire::{Input, Put};

const MAX_ENTRIES: usize = 1 << 18;

/// The most that a dictionary decodes to.
const MAX_BYTES: usize = 4 << 20;

/// Entries are stored in blocks of this many, so that one can be read without the rest.
pub const BLOCK: usize = 256;

/// Reading one row cold fetches its dictionary, so one that is stored larger than this has to halve the stream.
const QUICK_BYTES: usize = 64 << 10;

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
        stored.pages.iter().for_each(|block| sink.shared.put_counted(block));
        sink.trees.append(&mut stored.trees);
        encode(&job.stream.with_values(codes), of_codes, sink)?;
        if job.context.compression != Compression::Small {
            let shared = sink.shared.len();
            sink.toll += if shared > QUICK_BYTES { shared + sink.page_bytes() } else { shared / 4 } as f64;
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
    pub reader: R,
    pub count: usize,
    /// The most that they decode to.
    pub limit: usize,
    bytes: Vec<u8>,
    blocks: Vec<Range<usize>>,
}

impl<R> Entries<R> {
    pub fn open<T: Value<Reader = R>>(opening: &mut Opening) -> Result<Self> {
        let (count, limit) = (opening.input.size(MAX_ENTRIES)?, opening.input.size(MAX_BYTES)?);
        let reader = opening.node::<T>()?;
        let rest = opening.input.rest();
        let mut blocks = Vec::new();
        for _ in 0..count.div_ceil(BLOCK) {
            let length = opening.input.counted()?.len();
            let end = rest.len() - opening.input.rest().len();
            blocks.push(end - length..end);
        }
        let bytes = rest[..rest.len() - opening.input.rest().len()].to_vec();
        opening.memory += bytes.len() + 2 * limit + 16 * count;
        Ok(Self { reader, count, limit, bytes, blocks })
    }

    pub fn blocks(&self) -> usize {
        self.blocks.len()
    }

    /// Gives `read` the bytes of a block and the number of its entries.
    pub fn read_block(&self, index: usize, read: impl FnOnce(&mut Input, usize) -> Result<()>) -> Result<()> {
        let mut input = Input::new(&self.bytes[self.blocks[index].clone()]);
        input.limit = self.limit;
        let count = BLOCK.min(self.count - index * BLOCK);
        input.allow(count)?;
        read(&mut input, count)?;
        input.finish()
    }
}
