//! Sorts the rows that are in memory. Like a most-significant-digit radix sort, it orders them by the first seven bytes
//! of their keys, then orders each set of ties by the next seven.

use std::sync::Arc;

use tatami_runtime::{Cancel, Resources, Result};

use super::sizes::rows_within;
use super::{KeyedBatch, PickStream, Picks};

/// How many bytes of a key a digit holds.
const STEP: usize = 7;

/// With fewer rows, a thread costs more than it saves.
const MIN_ROWS_PER_THREAD: usize = 1 << 12;

/// A row, with the current digit of its key. The derived order breaks ties by arrival, which makes an unstable sort stable.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct SortEntry {
    digit: u64,
    piece: u32,
    row: u32,
}

impl SortEntry {
    fn key(self, pieces: &[KeyedBatch]) -> Option<&[u8]> {
        pieces[self.piece as usize].keys.get(self.row as usize)
    }

    fn key_goes_on(self) -> bool {
        self.digit & 0xff > STEP as u64
    }
}

/// The key's next bytes, then how many are left, which sorts a key before a longer one that adds only zeros.
fn digit(key: Option<&[u8]>, depth: usize) -> u64 {
    let rest = key.and_then(|key| key.get(depth..)).unwrap_or_default();
    let bytes = rest.iter().take(STEP).enumerate().fold(0, |digit, (i, &byte)| digit | u64::from(byte) << (56 - 8 * i));
    bytes | rest.len().min(STEP + 1) as u64
}

pub(super) fn sort(pieces: Vec<KeyedBatch>, batch_bytes: usize, resources: &Resources) -> Result<PickStream> {
    let all = || {
        let rows =
            (0..).zip(&pieces).flat_map(|(piece, held)| (0..).take(held.keys.len()).map(move |row| (piece, row)));
        rows.map(|(piece, row)| SortEntry { digit: 0, piece, row }).map(|entry| (entry, entry.key(&pieces)))
    };
    let mut entries = Vec::with_capacity(pieces.iter().map(|piece| piece.keys.len()).sum());
    entries
        .extend(all().filter(|(_, key)| key.is_some()).map(|(entry, key)| SortEntry { digit: digit(key, 0), ..entry }));
    let mut shares = Vec::new();
    let threads = resources.threads.min(entries.len() / MIN_ROWS_PER_THREAD);
    divide(&mut entries, threads, &pieces, &mut shares);
    resources.map(shares, |share| sort_share(share, &pieces, &resources.cancel))?;
    entries.extend(all().filter(|(_, key)| key.is_none()).map(|(entry, _)| entry));

    let sources: Arc<[_]> = pieces.iter().map(|piece| piece.batch.clone()).collect();
    let mut done = 0;
    Ok(Box::new(std::iter::from_fn(move || {
        let rest = entries[done..].iter().map(|entry| (entry.piece as usize, entry.row as usize));
        let count = rows_within(rest.clone().map(|(piece, row)| pieces[piece].row_bytes[row]), batch_bytes);
        done += count;
        (count > 0).then(|| Ok(Picks { sources: sources.clone(), rows: rest.take(count).collect() }))
    })))
}

/// Cuts the entries into equal shares, each of which sorts wholly before the next.
fn divide<'a>(
    entries: &'a mut [SortEntry],
    count: usize,
    pieces: &[KeyedBatch],
    shares: &mut Vec<&'a mut [SortEntry]>,
) {
    if count <= 1 {
        return shares.push(entries);
    }
    let cut = entries.len() / count * (count / 2);
    entries.select_nth_unstable_by(cut, |a, b| {
        let by_rest = || if a.key_goes_on() { a.key(pieces).cmp(&b.key(pieces)) } else { std::cmp::Ordering::Equal };
        a.digit.cmp(&b.digit).then_with(by_rest).then_with(|| a.cmp(b))
    });
    let (low, high) = entries.split_at_mut(cut);
    divide(low, count / 2, pieces, shares);
    divide(high, count - count / 2, pieces, shares);
}

fn sort_share(entries: &mut [SortEntry], pieces: &[KeyedBatch], cancel: &Cancel) -> Result<()> {
    let mut unsorted = vec![(entries, 0)];
    while let Some((entries, depth)) = unsorted.pop() {
        cancel.check()?;
        if depth > 0 {
            entries.iter_mut().for_each(|entry| entry.digit = digit(entry.key(pieces), depth));
        }
        entries.sort_unstable();
        let ties = entries.chunk_by_mut(|a, b| a.digit == b.digit).filter(|tie| tie.len() > 1 && tie[0].key_goes_on());
        unsorted.extend(ties.map(|tie| (tie, depth + STEP)));
    }
    Ok(())
}
