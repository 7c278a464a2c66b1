//! Which files may hold a key, in a few small reads however many files there are.
//!
//! A segment is a paged section of sorted 64-bit words: the top 42 bits of a key's hash, then its file's slot. It only
//! rules files out. Hashes and slots may collide, and entries may outlive their file, at the cost of a needless look.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashSet};
use std::io::Write;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::compute::{cast, concat};
use arrow::datatypes::DataType;
use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};
use tatami_dataset::once;
use tatami_expr::{Keys, bloom};
use tatami_runtime::{Error, Result};
use tatami_storage::{Extent, IoStats, Paged, PagedWriter, View};

use crate::data_file::DataFile;
use crate::draft::Draft;
use crate::objects::{Id, Kind, Stored};
use crate::versions::gallop;
use crate::{Collection, Snapshot};

/// The percentage of the memory budget for reading one column of keys. The add or merge that asks holds the rest.
const KEY_SCAN_SHARE: usize = 10;

const SLOT_MASK: u64 = (1 << 22) - 1;
const WORD: u64 = 8;
/// A new file with up to this many keys gets no segment of its own.
const FEW_ENTRIES: usize = 2048;
/// How many bytes a lookup or a merge reads at a time, over all its keys or segments.
const STEP_BYTES: u64 = 32 << 20;

/// A file's name in the key index. It is random, so that any machine can write a segment without asking.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Slot(u64);

impl Slot {
    pub fn of(id: Id) -> Self {
        Self(id.random & SLOT_MASK)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct KeySegment {
    pub stored: Stored,
    pub entries: u64,
}

/// The entries of a file that is not committed yet.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum NewKeys {
    Few(Vec<u64>),
    Many(KeySegment),
}

impl NewKeys {
    pub fn of_file(draft: &Draft, slot: Slot, mut hashes: Vec<u64>) -> Result<Self> {
        hashes.iter_mut().for_each(|hash| *hash = *hash & !SLOT_MASK | slot.0);
        hashes.sort_unstable();
        hashes.dedup();
        match hashes.len() {
            ..=FEW_ENTRIES => Ok(Self::Few(hashes)),
            _ => KeySegment::write(draft, hashes.into_iter().map(Ok)).map(Self::Many),
        }
    }

    pub fn segment(&self) -> Option<KeySegment> {
        if let Self::Many(segment) = self { Some(*segment) } else { None }
    }

    /// The entries of new `files`, as at most one segment.
    pub fn join(draft: &Draft, all: &[&Self], files: &[Arc<DataFile>]) -> Result<Option<KeySegment>> {
        let (mut segments, mut words) = (Vec::new(), Vec::new());
        for keys in all {
            match keys {
                Self::Few(few) => words.extend(few),
                Self::Many(segment) => segments.push(*segment),
            }
        }
        match segments.len() {
            ..=1 if words.is_empty() => Ok(segments.pop()),
            _ => KeySegment::merge(draft, &segments, words, files).map(Some),
        }
    }
}

impl KeySegment {
    /// One segment with those entries of `segments` and `words` that are about `files`.
    pub fn merge(draft: &Draft, segments: &[Self], mut words: Vec<u64>, files: &[Arc<DataFile>]) -> Result<Self> {
        let slots: HashSet<Slot> = files.iter().map(|file| file.slot).collect();
        let step = (STEP_BYTES / segments.len().max(1) as u64).next_multiple_of(4096);
        let open =
            |segment: &Self| Ok(Cursor { paged: segment.open(&draft.collection)?, read: 0, step, words: Vec::new() });
        let mut cursors = segments.iter().map(open).collect::<Result<Vec<_>>>()?;
        words.sort_unstable_by_key(|&word| Reverse(word));
        cursors.push(Cursor { paged: Paged::from_bytes(&[])?, read: 0, step, words });
        let firsts = draft.collection.io_resources().map(&mut cursors, Cursor::next)?;
        let mut heap: BinaryHeap<_> =
            firsts.into_iter().enumerate().filter_map(|(place, word)| Some(Reverse((word?, place)))).collect();
        let merged = std::iter::from_fn(|| {
            let Reverse((word, place)) = heap.pop()?;
            Some(cursors[place].next().map(|next| heap.extend(next.map(|next| Reverse((next, place))))).map(|()| word))
        });
        Self::write(
            draft,
            merged.filter(|word| !word.as_ref().is_ok_and(|word| !slots.contains(&Slot(word & SLOT_MASK)))),
        )
    }

    fn write(draft: &Draft, mut words: impl Iterator<Item = Result<u64>>) -> Result<Self> {
        let (mut output, receipt) = draft.create(Kind::Keys)?;
        let mut section = PagedWriter::new(&mut output);
        words.try_for_each(|word| Ok::<_, Error>(section.write_all(&word?.to_le_bytes())?))?;
        let entries = section.finish()?.length / WORD;
        output.commit()?;
        Ok(Self { stored: receipt.finish()?, entries })
    }

    fn open(&self, collection: &Collection) -> Result<Paged> {
        Paged::new(
            collection.open_listed(&self.stored)?,
            Extent { offset: 0, length: self.entries.saturating_mul(WORD) },
        )
    }
}

struct Cursor {
    paged: Paged,
    read: u64,
    step: u64,
    /// Last first.
    words: Vec<u64>,
}

impl Cursor {
    fn next(&mut self) -> Result<Option<u64>> {
        if self.words.is_empty() {
            let range = self.read..self.paged.len().min(self.read + self.step);
            self.read = range.end;
            self.words.extend(self.paged.read(range)?.as_chunks().0.iter().rev().map(|word| u64::from_le_bytes(*word)));
        }
        Ok(self.words.pop())
    }
}

/// A version's segments, open.
pub(crate) struct KeyIndex {
    segments: Vec<Paged>,
    /// Each file's slot and place, sorted.
    files: Vec<(Slot, usize)>,
}

impl KeyIndex {
    pub fn io(&self) -> IoStats {
        self.segments.iter().map(Paged::io).sum()
    }
}

impl Snapshot {
    /// Pairs of a place in `hashes` and a file that may hold a key with that hash, sorted.
    pub(crate) fn find_keys(&self, hashes: &[u64]) -> Result<Vec<(usize, usize)>> {
        if hashes.is_empty() {
            return Ok(Vec::new());
        }
        let collection = self.collection();
        let index = once(self.key_index(), || {
            let mut files: Vec<_> = self.data_files().iter().map(|file| file.slot).zip(0..).collect();
            files.sort_unstable();
            Ok(KeyIndex {
                segments: self.state().keys.iter().map(|segment| segment.open(collection)).collect::<Result<_>>()?,
                files,
            })
        })?;
        let mut wanted: Vec<(u64, usize)> = hashes.iter().map(|hash| hash & !SLOT_MASK).zip(0..).collect();
        wanted.sort_unstable();
        let mut resources = collection.io_resources();
        if hashes.len() < 1000 && !collection.root.is_remote() {
            resources.threads = 1;
        }
        let mut found = Vec::new();
        for (key, slot) in resources.map(&index.segments, |segment| probe(segment, &wanted))?.into_iter().flatten() {
            let files = &index.files[index.files.partition_point(|(other, _)| *other < slot)..];
            found.extend(files.iter().take_while(|(other, _)| *other == slot).map(|&(_, file)| (key, file)));
        }
        found.sort_unstable();
        found.dedup();
        Ok(found)
    }

    /// The keys of the live rows of the files from `first` on, in a type whose arrays hold nothing but their own rows.
    /// Those of many small files come together, each with the place of its file.
    pub(crate) fn keys_from(
        &self,
        first: usize,
        column: &str,
    ) -> Result<impl Iterator<Item = Result<(ArrayRef, Vec<usize>)>>> {
        let files = &self.data_files()[first..];
        let dataset = self.dataset_of(files, &self.collection().resources.share(KEY_SCAN_SHARE));
        let mut batches = dataset.scan().columns([column]).batches()?;
        let mut places = (first..).zip(files).flat_map(|(place, file)| (0..file.live_rows()).map(move |_| place));
        let most_bytes = (dataset.resources().memory / 4).min(256 << 20);
        let mut gather = move || {
            let (mut arrays, mut bytes) = (Vec::new(), 0);
            while bytes <= most_bytes
                && let Some(batch) = batches.next()
            {
                let keys = plain(batch?.column(0))?;
                // Hashes and places take as much again as short keys.
                bytes += keys.to_data().get_slice_memory_size()? + 32 * keys.len();
                arrays.push(keys);
            }
            if arrays.is_empty() {
                return Ok(None);
            }
            let keys = concat(&arrays.iter().map(AsRef::as_ref).collect::<Vec<_>>())?;
            let places = places.by_ref().take(keys.len()).collect();
            Ok(Some((keys, places)))
        };
        Ok(std::iter::from_fn(move || gather().transpose()))
    }

    /// The [plain] keys at some positions of one of its files, in order.
    pub(crate) fn keys_at(
        &self,
        file: &Arc<DataFile>,
        positions: &RoaringBitmap,
        column: &str,
    ) -> Result<impl Iterator<Item = Result<ArrayRef>> + use<>> {
        let dataset = self.dataset_of(&[file.whole()], &self.collection().resources.share(KEY_SCAN_SHARE));
        let batches =
            dataset.take_batches(positions.iter().map(u64::from).collect(), dataset.projection(Some(&[column]))?);
        Ok(batches.map(|batch| plain(batch?.column(0))))
    }

    pub(crate) fn verify_keys(&self) -> Result<()> {
        let Some(column) = self.settings().and_then(|settings| settings.lookup_column()) else { return Ok(()) };
        for batch in self.keys_from(0, column)? {
            let (keys, places) = batch?;
            let found = self.find_keys(&bloom::hashes(&keys)?)?;
            let nulls = keys.logical_nulls();
            let present = (0..keys.len()).filter(|&row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)));
            if let Some((_, place)) =
                present.map(|row| places[row]).enumerate().find(|pair| found.binary_search(pair).is_err())
            {
                return Err(Error::corrupt("the collection's key index lacks some of its keys")
                    .at(self.collection().locate(self.data_files()[place].id())));
            }
        }
        Ok(())
    }
}

/// Stands for a key of any length. It is cryptographic, since keys may come from anyone.
pub(crate) type Digest = (u64, u64);

pub(crate) fn digest(keys: &Keys, row: usize) -> Digest {
    let hash = blake3::hash(keys.get(row).unwrap_or_default());
    let word = |place: usize| u64::from_le_bytes(hash.as_bytes().as_chunks().0[place]);
    (word(0), word(1))
}

/// The same values with no dictionary or shared buffers, so that each row has its hash.
pub(crate) fn plain(keys: &ArrayRef) -> Result<ArrayRef> {
    match keys.data_type() {
        DataType::Dictionary(_, values) => plain(&cast(keys, values)?),
        DataType::Utf8View => Ok(cast(keys, &DataType::LargeUtf8)?),
        DataType::BinaryView => Ok(cast(keys, &DataType::LargeBinary)?),
        _ => Ok(keys.clone()),
    }
}

/// Finds sorted hashes, each with its place, in one segment.
fn probe(segment: &Paged, wanted: &[(u64, usize)]) -> Result<Vec<(usize, Slot)>> {
    let entries = segment.len() / WORD;
    // Hashes are uniform, so an entry is nearly always within twice the square root of where its value puts it.
    let guess = |hash: u64| ((u128::from(hash) * u128::from(entries)) >> 64) as u64;
    let reach = 4 * entries.isqrt() + 1;
    let (mut found, mut rest, mut last) = (Vec::new(), wanted, (0, 0));
    while let Some(&(first, _)) = rest.first() {
        // A step is a few keys far apart, or any number that lie close together.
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
            let is_before = |place| Ok(word(&view, place)?.is_some_and(|word| word < hash));
            // The last key's guess was about as far off as this one's is.
            let start =
                if guess(hash) - last.0 < reach { entries.min(last.1 + guess(hash) - last.0) } else { guess(hash) };
            let mut place = match is_before(start)? {
                true => gallop(start + 1, is_before)?,
                false => start + 1 - gallop(1, |back| Ok(back <= start && !is_before(start - back)?))?,
            };
            last = (guess(hash), place);
            while let Some(word) = word(&view, place)?.filter(|word| word & !SLOT_MASK == hash) {
                found.push((key, Slot(word & SLOT_MASK)));
                place += 1;
            }
        }
    }
    Ok(found)
}

fn word(view: &View, place: u64) -> Result<Option<u64>> {
    if place >= view.len() / WORD {
        return Ok(None);
    }
    Ok(view.get(place * WORD..(place + 1) * WORD)?.first_chunk().map(|word| u64::from_le_bytes(*word)))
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
                    .map(move |word| (key, Slot(word & SLOT_MASK)))
            };
            let segment =
                Paged::from_bytes(&words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>()).unwrap();
            assert_eq!(probe(&segment, &wanted).unwrap(), wanted.iter().flat_map(scan).collect::<Vec<_>>());
        }
    }
}
