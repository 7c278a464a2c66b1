//! Looks hashes up in the [segments](super::key_segment) of the key index.

use std::sync::Arc;

use tatami_runtime::{Resources, Result};
use tatami_storage::{IoStats, Paged, View};

use crate::format::data_file::DataFile;
use crate::format::key_segment::{KeySegment, STEP_BYTES, WORD};
use crate::format::slot::{FileSlot, SLOT_MASK};
use crate::store::bisect::gallop;
use crate::store::collection::Collection;

/// A version's segments, open.
pub(crate) struct KeyIndex {
    segments: Vec<Paged>,
    /// Each file's slot and its index in the version's list, sorted.
    files: Vec<(FileSlot, usize)>,
}

impl KeyIndex {
    pub fn open(collection: &Collection, segments: &[KeySegment], files: &[Arc<DataFile>]) -> Result<Self> {
        let segments = segments.iter().map(|segment| segment.open(collection)).collect::<Result<_>>()?;
        let mut files: Vec<_> = files.iter().map(|file| file.slot).zip(0..).collect();
        files.sort_unstable();
        Ok(Self { segments, files })
    }

    /// Pairs of an index into `hashes` and a file that may hold a key with that hash, sorted.
    pub fn find(&self, hashes: &[u64], resources: &Resources) -> Result<Vec<(usize, usize)>> {
        let mut wanted: Vec<(u64, usize)> = hashes.iter().map(|hash| hash & !SLOT_MASK).zip(0..).collect();
        wanted.sort_unstable();
        let mut found = Vec::new();
        for (key, slot) in resources.map(&self.segments, |segment| probe(segment, &wanted))?.into_iter().flatten() {
            let files = &self.files[self.files.partition_point(|(other, _)| *other < slot)..];
            found.extend(files.iter().take_while(|(other, _)| *other == slot).map(|&(_, file)| (key, file)));
        }
        found.sort_unstable();
        found.dedup();
        Ok(found)
    }

    pub fn io(&self) -> IoStats {
        self.segments.iter().map(Paged::io).sum()
    }
}

/// Finds sorted hashes in one segment, by interpolation search. Each hash comes with the index of its key.
fn probe(segment: &Paged, wanted: &[(u64, usize)]) -> Result<Vec<(usize, FileSlot)>> {
    let entries = segment.len() / WORD;
    // Hashes are uniform, so an entry is nearly always within twice the square root of where its value puts it.
    let guess = |hash: u64| ((u128::from(hash) * u128::from(entries)) >> 64) as u64;
    let reach = 4 * entries.isqrt() + 1;
    let mut found = Vec::new();
    let mut rest = wanted;
    let mut last_guess = 0;
    let mut last_found = 0;
    while let Some(&(first, _)) = rest.first() {
        // Takes as many keys as `STEP_BYTES` of reading can serve: a few far apart, or any number close together.
        let close = rest.partition_point(|&(hash, _)| guess(hash) < guess(first) + STEP_BYTES / WORD);
        let batch;
        (batch, rest) = rest.split_at(close.max((STEP_BYTES / (2 * reach * WORD)) as usize).min(rest.len()));
        let view = segment.view();
        if segment.is_remote() {
            let around = |&(hash, _): &(u64, usize)| {
                guess(hash).saturating_sub(reach) * WORD..entries.min(guess(hash) + reach) * WORD
            };
            let near = batch.chunk_by(|a, b| guess(b.0) - guess(a.0) <= reach);
            view.prefetch(
                &near.map(|keys| around(&keys[0]).start..around(&keys[keys.len() - 1]).end).collect::<Vec<_>>(),
            )?;
        }
        for &(hash, key) in batch {
            let is_before = |index| Ok(word(&view, index)?.is_some_and(|word| word < hash));
            // If the last key lay near, this guess is likely off by as much as that one was.
            let distance = guess(hash) - last_guess;
            let start = if distance < reach { entries.min(last_found + distance) } else { guess(hash) };
            let mut index = match is_before(start)? {
                true => gallop(start + 1, is_before)?,
                false => start + 1 - gallop(1, |back| Ok(back <= start && !is_before(start - back)?))?,
            };
            last_guess = guess(hash);
            last_found = index;
            while let Some(word) = word(&view, index)?.filter(|word| word & !SLOT_MASK == hash) {
                found.push((key, FileSlot(word & SLOT_MASK)));
                index += 1;
            }
        }
    }
    Ok(found)
}

fn word(view: &View, index: u64) -> Result<Option<u64>> {
    if index >= view.len() / WORD {
        return Ok(None);
    }
    Ok(view.get(index * WORD..(index + 1) * WORD)?.first_chunk().map(|word| u64::from_le_bytes(*word)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn probing_agrees_with_a_scan_even_when_hashes_are_skewed() {
        let mut random = fastrand::Rng::with_seed(1);
        for (entries, shift) in [(0, 0), (1, 0), (3000, 0), (3000, 36)] {
            let mut words: Vec<u64> = (0..entries).map(|_| random.u64(..) >> shift).collect();
            words.sort_unstable();
            let hashes = words.iter().step_by(17).copied().chain([0, random.u64(..), u64::MAX]);
            let mut wanted: Vec<_> = hashes.map(|hash| hash & !SLOT_MASK).zip(0..).collect();
            wanted.sort_unstable();
            let scan = |&(hash, key): &(u64, usize)| {
                words
                    .iter()
                    .filter(move |&word| word & !SLOT_MASK == hash)
                    .map(move |word| (key, FileSlot(word & SLOT_MASK)))
            };
            let segment =
                Paged::from_bytes(&words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>()).unwrap();
            assert_eq!(probe(&segment, &wanted).unwrap(), wanted.iter().flat_map(scan).collect::<Vec<_>>());
        }
    }
}
