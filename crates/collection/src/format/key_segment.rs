//! Which files may hold a key, in a few small reads however many files there are.
//!
//! A segment is a paged section of sorted 64-bit words: the top 42 bits of a key's hash, then its file's slot. It only
//! rules files out. Hashes and slots may collide, and entries may outlive their file, at the cost of a needless look.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashSet};
use std::io::Write;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tatami_runtime::Result;
use tatami_storage::{Extent, Paged, PagedWriter};

use crate::format::data_file::DataFile;
use crate::format::slot::{FileSlot, SLOT_MASK};
use crate::store::collection::Collection;
use crate::store::draft::Draft;
use crate::store::object::{ObjectKind, ObjectRef};

/// The size of one entry.
pub(crate) const WORD: u64 = 8;
/// A new file with up to this many keys gets no segment of its own. A rule of thumb.
const FEW_ENTRIES: usize = 2048;
/// How many bytes a lookup or a merge reads at a time, over all its keys or segments. A rule of thumb.
pub(crate) const STEP_BYTES: u64 = 32 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct KeySegment {
    pub stored: ObjectRef,
    pub entries: u64,
}

/// The entries of a file that is not committed yet.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum NewKeys {
    Few(Vec<u64>),
    Many(KeySegment),
}

impl NewKeys {
    pub fn of_file(draft: &Draft, slot: FileSlot, mut hashes: Vec<u64>) -> Result<Self> {
        for hash in &mut hashes {
            *hash = *hash & !SLOT_MASK | slot.0;
        }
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
        let mut segments = Vec::new();
        let mut words = Vec::new();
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
        let slots: HashSet<FileSlot> = files.iter().map(|file| file.slot).collect();
        let step = (STEP_BYTES / segments.len().max(1) as u64).next_multiple_of(4096);
        let open = |segment: &Self| {
            Ok(SegmentCursor { paged: segment.open(&draft.collection)?, read: 0, step, words: Vec::new() })
        };
        let mut cursors = segments.iter().map(open).collect::<Result<Vec<_>>>()?;
        words.sort_unstable_by_key(|&word| Reverse(word));
        cursors.push(SegmentCursor { paged: Paged::from_bytes(&[])?, read: 0, step, words });
        let firsts = draft.collection.io_resources().map(&mut cursors, SegmentCursor::next)?;
        let mut heap = BinaryHeap::new();
        for (cursor, first) in firsts.into_iter().enumerate() {
            if let Some(word) = first {
                heap.push(Reverse((word, cursor)));
            }
        }
        let mut next_word = || -> Result<Option<u64>> {
            while let Some(Reverse((word, cursor))) = heap.pop() {
                if let Some(next) = cursors[cursor].next()? {
                    heap.push(Reverse((next, cursor)));
                }
                if slots.contains(&FileSlot(word & SLOT_MASK)) {
                    return Ok(Some(word));
                }
            }
            Ok(None)
        };
        Self::write(draft, std::iter::from_fn(|| next_word().transpose()))
    }

    fn write(draft: &Draft, words: impl Iterator<Item = Result<u64>>) -> Result<Self> {
        let (mut output, receipt) = draft.create(ObjectKind::Keys)?;
        let mut section = PagedWriter::new(&mut output);
        for word in words {
            section.write_all(&word?.to_le_bytes())?;
        }
        let entries = section.finish()?.length / WORD;
        output.commit()?;
        Ok(Self { stored: receipt.finish()?, entries })
    }

    pub fn open(&self, collection: &Collection) -> Result<Paged> {
        Paged::new(
            collection.open_listed(&self.stored)?,
            Extent { offset: 0, length: self.entries.saturating_mul(WORD) },
        )
    }
}

/// Reads the words of a segment in order, `step` bytes at a time.
struct SegmentCursor {
    paged: Paged,
    read: u64,
    step: u64,
    /// The words read but not yet given out, reversed so that `pop` gives the next.
    words: Vec<u64>,
}

impl SegmentCursor {
    fn next(&mut self) -> Result<Option<u64>> {
        if self.words.is_empty() {
            let range = self.read..self.paged.len().min(self.read + self.step);
            self.read = range.end;
            self.words.extend(self.paged.read(range)?.as_chunks().0.iter().rev().map(|word| u64::from_le_bytes(*word)));
        }
        Ok(self.words.pop())
    }
}
