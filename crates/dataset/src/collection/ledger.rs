//! The inputs that a collection has taken, so that it takes each once.
//!
//! A segment is blocks of records in path order, then a head that lists each block's first path. Looking an input up
//! reads a head and a block of each segment, not the whole history.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use tatami_runtime::Result;
use tatami_storage::Entry;

use super::objects::{Draft, Kind, Stored};
use super::{Collection, Snapshot};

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
}

impl InputRecord {
    /// Describes a file.
    pub fn new(entry: &Entry, format: &str) -> Self {
        Self {
            path: entry.location.canonical(),
            etag: entry.etag.clone(),
            modified: entry.modified.into(),
            format: format.to_owned(),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Taken {
    /// The version that took it.
    pub version: u64,
    pub input: InputRecord,
}

pub(super) type Ledger = BTreeMap<String, Taken>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct LedgerSegment {
    pub head: Stored,
    pub entries: u64,
}

impl LedgerSegment {
    pub fn write(draft: &Draft, ledger: &Ledger) -> Result<Self> {
        let (mut records, mut head) = (draft.records(Kind::Ledger)?, Vec::new());
        for block in ledger.values().collect::<Vec<_>>().chunks(BLOCK_RECORDS) {
            head.push((&block[0].input.path, records.push(&block)?));
        }
        let head = records.push(&head)?;
        records.commit().map(|()| Self { head, entries: ledger.len() as u64 })
    }

    fn read(&self, collection: &Collection, paths: Option<&[&str]>) -> Result<Vec<Vec<Taken>>> {
        let head: Vec<(String, Stored)> = collection.read_record(&self.head)?;
        let mut wanted = vec![paths.is_none(); head.len()];
        let block_of = |path: &&str| head.partition_point(|(first, _)| first.as_str() <= *path).checked_sub(1);
        paths.into_iter().flatten().filter_map(block_of).for_each(|block| wanted[block] = true);
        let blocks = head.iter().zip(wanted).filter(|(_, wanted)| *wanted).map(|((_, block), _)| *block);
        collection.read_records(&blocks.collect::<Vec<_>>())
    }
}

/// The latest record of each of `paths`, or of every input. For other paths the result may be out of date.
pub(super) fn read(collection: &Collection, segments: &[LedgerSegment], paths: Option<&[&str]>) -> Result<Ledger> {
    if paths.is_some_and(<[_]>::is_empty) {
        return Ok(Ledger::new());
    }
    let blocks = collection.io_resources().map(segments, |segment| segment.read(collection, paths))?;
    let mut records: Vec<Taken> = blocks.into_iter().flatten().flatten().collect();
    records.sort_by_key(|taken| taken.version);
    let mut ledger = Ledger::new();
    ledger.extend(records.into_iter().map(|taken| (taken.input.path.clone(), taken)));
    Ok(ledger)
}

impl Snapshot {
    /// Every input that has been taken, in path order.
    pub fn inputs(&self) -> Result<Vec<InputRecord>> {
        Ok(read(self.collection(), &self.state().ledger, None)?.into_values().map(|taken| taken.input).collect())
    }

    /// For each of `inputs`, whether it has been taken just as it is now.
    pub fn has_taken(&self, inputs: &[InputRecord]) -> Result<Vec<bool>> {
        let paths: Vec<&str> = inputs.iter().map(|input| input.path.as_str()).collect();
        let ledger = read(self.collection(), &self.state().ledger, Some(&paths))?;
        Ok(inputs
            .iter()
            .map(|input| ledger.get(&input.path).is_some_and(|taken| taken.input.etag == input.etag))
            .collect())
    }
}
