//! Dictionaries, the same for numbers and strings: the distinct values once, in order, and a code for each row.
#![expect(clippy::cast_possible_truncation, reason = "codes are below MAX_ENTRIES")]

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use hashbrown::{HashMap, HashSet};
use tatami_runtime::Result;

use super::blocks::{self, BLOCK, DictionaryBlocks};
use super::{Offer, Pick, SharedPieceReader, StreamContext, StreamSink, StreamValue, TrialInput, ValueStream, encode};
use crate::options::Compression;
use crate::wire::{PageInput, Put, ensure};

/// The most entries. Like the next, it is a limit of the format, which bounds what a reader holds for a chunk.
const MAX_ENTRIES: usize = 1 << 18;

/// The most that a dictionary decodes to.
const MAX_BYTES: usize = 4 << 20;

/// Offers a dictionary of at most `most` entries.
pub fn offer<T: StreamValue>(
    trial: TrialInput<'_, T>,
    most: usize,
    [of_entries, of_codes]: [StreamContext; 2],
) -> Result<Option<Offer<'_>>> {
    let values = &trial.stream.values;
    let most = most.min(MAX_ENTRIES);
    if !may_have_at_most(values, most) {
        return Ok(None);
    }
    let Some((entries, codes)) = assign_codes(values, most) else { return Ok(None) };
    trial.whole(|sink| {
        sink.shared.put_size(entries.len());
        sink.shared.put_size(entries.iter().map(|entry| entry.bytes()).sum());
        let mut blocks = ValueStream::with_capacity(entries.len());
        for block in entries.chunks(BLOCK) {
            blocks.values.extend_from_slice(block);
            blocks.end_page();
        }
        let mut stored = StreamSink::new(blocks.page_count());
        encode(&blocks, of_entries, &mut stored)?;
        sink.shared.append(&mut stored.shared);
        sink.annex.append(&mut stored.annex);
        blocks::write(stored.pages.iter().map(Vec::as_slice), sink);
        sink.trees.append(&mut stored.trees);
        encode(&trial.stream.with_values(codes), of_codes, sink)?;
        if trial.context.compression != Compression::Small {
            // Even one row has to read the shared piece, so a quarter of its size counts again. An annex takes one more
            // read, so a dictionary that needs one counts twice: it has to halve the stream.
            let common = sink.common_bytes();
            sink.read_cost += if sink.annex.is_empty() { common / 4 } else { common + sink.page_bytes() } as f64;
        }
        Ok(())
    })
}

/// A quick guess at whether there are at most `most` distinct values, by the birthday problem: among `p` probes of
/// `most` equally common values, about `p² / (2 * most)` repeat, and uneven ones repeat more. So with clearly fewer
/// repeats than that, there are more values.
fn may_have_at_most<T: StreamValue>(values: &[T], most: usize) -> bool {
    const REPEATS_TO_SEE: usize = 64;
    let probes = (2 * REPEATS_TO_SEE * most).isqrt();
    if most < 1024 || values.len() < 8 * probes {
        return true;
    }
    let stride = values.len() / probes;
    // Each probe draws from a range of its own, so that it cannot repeat by drawing the same row.
    let expected = REPEATS_TO_SEE * values.len().saturating_sub(most) / values.len();
    let mut seen = HashSet::with_capacity(probes);
    let jitter = |probe: usize| (probe.wrapping_mul(probe).wrapping_mul(0x9e37_79b9) >> 8) % stride;
    let mut repeats = (0..probes).filter(|&probe| !seen.insert(values[probe * stride + jitter(probe)]));
    repeats.nth(expected * 3 / 4).is_some()
}

/// The distinct values, ascending, and each value's index among them. `None` if they are too many.
fn assign_codes<T: StreamValue>(values: &[T], most: usize) -> Option<(Vec<T>, Vec<i64>)> {
    let mut first_seen: HashMap<T, u32> = HashMap::new();
    // Most dictionaries have a few short values. This small cache of their bits, size and code finds them without the
    // hash table.
    let mut recent = [([0; 2], usize::MAX, 0); 256];
    let mut codes = vec![0; values.len()];
    let mut bytes = 0;
    for (code, &value) in codes.iter_mut().zip(values) {
        let bits = value.short_bits();
        let size = value.bytes();
        let mixed =
            (bits.unwrap_or_default().iter()).fold(0, |mixed, limb| (mixed ^ limb).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let slot = &mut recent[(mixed >> 56) as usize];
        if bits == Some(slot.0) && size == slot.1 {
            *code = slot.2;
            continue;
        }
        let next = first_seen.len() as u32;
        *code = i64::from(*first_seen.entry(value).or_insert_with(|| {
            bytes += size;
            next
        }));
        if first_seen.len() > most || bytes > MAX_BYTES {
            return None;
        }
        if let Some(bits) = bits {
            *slot = (bits, size, *code);
        }
    }
    let mut entries: Vec<(T, u32)> = first_seen.into_iter().collect();
    entries.sort_unstable();
    let mut ranks = vec![0; entries.len()];
    for (rank, &(_, seen_as)) in entries.iter().enumerate() {
        ranks[seen_as as usize] = rank as i64;
    }
    codes.iter_mut().for_each(|code| *code = ranks[*code as usize]);
    Some((entries.into_iter().map(|(value, _)| value).collect(), codes))
}

/// A dictionary's entries, still encoded.
pub struct Entries<R> {
    reader: R,
    /// The most that they decode to.
    pub limit: usize,
    blocks: DictionaryBlocks,
    /// How many have been read one by one.
    fetched: AtomicUsize,
}

impl<R> Entries<R> {
    pub fn open<T: StreamValue<Decoder = R>>(piece: &mut SharedPieceReader) -> Result<Self> {
        let count = piece.input.size(MAX_ENTRIES)?;
        let limit = piece.input.size(MAX_BYTES)?;
        let reader = piece.node::<T>()?;
        let blocks = DictionaryBlocks::open(count, piece)?;
        piece.memory += 2 * limit + 16 * count;
        Ok(Self { reader, limit, blocks, fetched: AtomicUsize::new(0) })
    }

    pub fn len(&self) -> usize {
        self.blocks.count
    }

    /// Whether reading so many more entries one by one has, all told, cost less than decoding them all. One entry is
    /// taken to cost as much as its block.
    pub fn are_few(&self, wanted: usize) -> bool {
        self.fetched.fetch_add(wanted, Relaxed) + wanted < self.blocks.all().len()
    }

    /// Has `read` decode every block in turn. `page` is any of the chunk's.
    pub fn read_all(&self, page: &PageInput, read: impl FnMut(&R, &mut PageInput, Pick) -> Result<()>) -> Result<()> {
        self.read(self.blocks.all(), None, page, read)
    }

    /// Has `read` decode the entry of a code below [`len`](Self::len).
    pub fn read_one(
        &self,
        code: usize,
        page: &PageInput,
        read: impl FnMut(&R, &mut PageInput, Pick) -> Result<()>,
    ) -> Result<()> {
        self.read(code / BLOCK..code / BLOCK + 1, Some(&[(code % BLOCK) as u32]), page, read)
    }

    fn read(
        &self,
        blocks: Range<usize>,
        rows: Option<&[u32]>,
        page: &PageInput,
        mut read: impl FnMut(&R, &mut PageInput, Pick) -> Result<()>,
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
        // Without a branch: the sign bit is set if any code is negative or above the last.
        let outside = codes.iter().fold(0, |signs, &code| signs | code | last.wrapping_sub(code));
        ensure(outside >= 0, "a code is not in its dictionary")
    }
}
