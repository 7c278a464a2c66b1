//! The inputs that a collection has taken, so that it takes each once.
//!
//! A segment is blocks of records in path order, then a head that lists each block's first path. Looking an input up
//! reads a head and a block of each segment, not the whole history.

use std::collections::BTreeMap;
use std::str::FromStr;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use tatami_runtime::{Error, Result};
use tatami_storage::Entry;

use crate::store::collection::Collection;
use crate::store::draft::Draft;
use crate::store::object::{ObjectKind, ObjectRef, read_records};
use crate::store::record::WithLater;

/// A rule of thumb, which keeps a block to one small read.
const BLOCK_RECORDS: usize = 512;

/// One version of an input.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct InputRecord {
    /// Its absolute path or URL.
    pub path: String,
    /// Its ETag, which for a local file is made of its size and time.
    pub etag: String,
    /// When it was last written.
    pub modified: DateTime<Utc>,
    /// The format that it was read as.
    pub format: String,
    /// A hash of its bytes, which outlives a change of its time.
    pub content: Option<[u8; 16]>,
    /// Its size, if the ledger has it.
    pub size: Option<u64>,
    /// A hash of the options that these bytes were read with, for each time that they were taken. None are known of an
    /// input that a sync took, or release 0.1.
    pub options: Vec<u64>,
}

/// What becomes of an input's earlier rows when it has changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Changed {
    /// They stay.
    Add,
    /// They go.
    Replace,
}

impl FromStr for Changed {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "add" => Ok(Self::Add),
            "replace" => Ok(Self::Replace),
            _ => Err(Error::usage(format_args!("the choices for a changed input are add and replace, not {text:?}"))),
        }
    }
}

/// An input whose rows have been staged.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NewInput {
    /// What the ledger is to say of it.
    pub record: InputRecord,
    /// What to do if the ledger has another version of it. With `None`, the add fails.
    pub changed: Option<Changed>,
    /// The version that it grew from, if only the rows after that one's were staged.
    pub grown_from: Option<InputRecord>,
}

impl From<InputRecord> for NewInput {
    fn from(record: InputRecord) -> Self {
        Self { record, changed: None, grown_from: None }
    }
}

impl InputRecord {
    /// Describes a file.
    pub fn new(entry: &Entry, format: &str) -> Self {
        Self {
            path: entry.location.canonical(),
            etag: entry.etag.clone(),
            modified: entry.modified.into(),
            format: format.to_owned(),
            content: None,
            size: Some(entry.size),
            options: Vec::new(),
        }
    }

    /// Whether both describe the same bytes.
    pub fn is_like(&self, other: &Self) -> bool {
        self.etag == other.etag || (self.content.is_some() && self.content == other.content)
    }

    /// Whether taking `other`, which has the same bytes, would bring nothing new after this.
    pub fn has_options_of(&self, other: &Self, changed: Option<Changed>) -> bool {
        let is_unknown = self.options.is_empty() || other.options.is_empty();
        match changed {
            // The rows that other options gave have yet to go.
            Some(Changed::Replace) => is_unknown || self.options == other.options,
            _ => is_unknown || other.options.iter().all(|options| self.options.contains(options)),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct LedgerEntry {
    /// The version that took it.
    pub version: u64,
    pub input: InputRecord,
}

/// A block as it is stored: for each input its version, path, ETag, time, format and content, and after all of those
/// each one's size and options. Release 0.1 wrote only the first list, and drops the second when it merges segments.
type LedgerBlock =
    WithLater<Vec<(u64, String, String, DateTime<Utc>, String, Option<[u8; 16]>)>, Vec<(Option<u64>, Vec<u64>)>>;

fn to_block(entries: &[&LedgerEntry]) -> LedgerBlock {
    let (first, later) = entries
        .iter()
        .map(|LedgerEntry { version, input }| {
            let InputRecord { path, etag, modified, format, content, size, options } = input.clone();
            ((*version, path, etag, modified, format, content), (size, options))
        })
        .unzip();
    WithLater(first, later)
}

fn from_block(WithLater(first, later): LedgerBlock) -> Vec<LedgerEntry> {
    let mut later = later.into_iter();
    let entry = |(version, path, etag, modified, format, content)| {
        let (size, options) = later.next().unwrap_or_default();
        LedgerEntry { version, input: InputRecord { path, etag, modified, format, content, size, options } }
    };
    first.into_iter().map(entry).collect()
}

pub(crate) type Ledger = BTreeMap<String, LedgerEntry>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct LedgerSegment {
    pub head: ObjectRef,
    pub entries: u64,
}

impl LedgerSegment {
    pub fn write(draft: &Draft, ledger: &Ledger) -> Result<Self> {
        let mut records = draft.records(ObjectKind::Ledger)?;
        let mut head = Vec::new();
        for block in ledger.values().collect::<Vec<_>>().chunks(BLOCK_RECORDS) {
            head.push((&block[0].input.path, records.push(&to_block(block))?));
        }
        let head = records.push(&head)?;
        records.commit().map(|()| Self { head, entries: ledger.len() as u64 })
    }

    fn read(&self, collection: &Collection, paths: Option<&[&str]>) -> Result<Vec<Vec<LedgerEntry>>> {
        let object = collection.open_whole(&self.head)?;
        let head: Vec<(String, ObjectRef)> = read_records(&object, &[self.head])?.swap_remove(0);
        let mut wanted = vec![paths.is_none(); head.len()];
        let block_of = |path: &&str| head.partition_point(|(first, _)| first.as_str() <= *path).checked_sub(1);
        for block in paths.unwrap_or_default().iter().filter_map(block_of) {
            wanted[block] = true;
        }
        let blocks = head.iter().zip(wanted).filter(|(_, wanted)| *wanted).map(|((_, block), _)| *block);
        let blocks = read_records(&object, &blocks.collect::<Vec<_>>())?;
        collection.count_reads(&object);
        Ok(blocks.into_iter().map(from_block).collect())
    }
}

/// The latest record of each of `paths`, or of every input. For other paths the result may be out of date.
pub(crate) fn read(collection: &Collection, segments: &[LedgerSegment], paths: Option<&[&str]>) -> Result<Ledger> {
    if paths.is_some_and(<[_]>::is_empty) {
        return Ok(Ledger::new());
    }
    let blocks = collection.io_resources().map(segments, |segment| segment.read(collection, paths))?;
    let mut records: Vec<LedgerEntry> = blocks.into_iter().flatten().flatten().collect();
    records.sort_by_key(|taken| taken.version);
    let mut ledger = Ledger::new();
    ledger.extend(records.into_iter().map(|taken| (taken.input.path.clone(), taken)));
    Ok(ledger)
}
