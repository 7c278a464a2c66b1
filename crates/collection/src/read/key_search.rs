//! Finds the rows that have some keys, deleted or not.
//!
//! The key index says which files may hold each key. Only those are opened, and only equal keys count.

use std::collections::{BTreeMap, HashSet};

use arrow::array::{ArrayRef, RecordBatch, UInt64Array};
use arrow::compute::{concat, take};
use roaring::{MultiOps, RoaringBitmap};
use tatami_dataset::{Dataset, KeyColumns};
use tatami_expr::{Keys, bloom};
use tatami_runtime::{Error, Resources, Result};

use crate::format::key_values::{KeyDigest, digest, keys_in};
use crate::read::snapshot::Snapshot;

/// The share of the memory budget, in percent, for keys that wait to be looked up.
pub(crate) const KEYS_SHARE: usize = 20;
/// Up to this many keys are a filter, which skips most of a file. More would skip little, and take much memory.
/// A rule of thumb.
pub(crate) const FEW_KEYS: usize = 1 << 14;
/// For the bloom filter that spares most rows the cost of a digest. A rule of thumb.
const BLOOM_BITS_PER_KEY: usize = 16;

/// Positions in files, by each file's index in its table.
pub(crate) type RowsByFile = BTreeMap<usize, RoaringBitmap>;

/// Gathers keys, and looks for them whenever its share of the memory is full.
pub(crate) struct KeySearch<'a> {
    table: &'a Snapshot,
    column: &'a str,
    waiting: BTreeMap<usize, WantedKeys>,
    waiting_bytes: usize,
    found: RowsByFile,
}

impl<'a> KeySearch<'a> {
    pub fn new(table: &'a Snapshot, column: &'a str) -> Self {
        Self { table, column, waiting: BTreeMap::new(), waiting_bytes: 0, found: RowsByFile::new() }
    }

    /// Adds plain keys, none of them null. `is_searched` says, given the indexes of a key and a file, whether to look there.
    pub fn push(&mut self, keys: &ArrayRef, is_searched: impl Fn(usize, usize) -> bool) -> Result<()> {
        let mut keys_by_file = BTreeMap::<usize, Vec<u64>>::new();
        for (key, file) in self.table.find_keys(&bloom::hashes(keys)?)? {
            if is_searched(key, file) {
                keys_by_file.entry(file).or_default().push(key as u64);
            }
        }
        for (file, indexes) in keys_by_file {
            let keys = take(keys, &UInt64Array::from(indexes), None)?;
            self.waiting_bytes += self.waiting.entry(file).or_default().push(keys)?;
        }
        if self.waiting_bytes > self.table.collection().resources.share(KEYS_SHARE).memory {
            self.look_up()?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<RowsByFile> {
        self.look_up()?;
        Ok(self.found)
    }

    fn look_up(&mut self) -> Result<()> {
        let wanted = std::mem::take(&mut self.waiting);
        self.waiting_bytes = 0;
        let table = self.table;
        let waiting = table.collection().io_resources();
        let share = table.collection().resources.share(KEYS_SHARE);
        let at_once = waiting.threads.min(wanted.len()).max(1);
        let each = Resources { threads: (share.threads / at_once).max(1), memory: share.memory / at_once, ..share };
        let found = waiting.map(wanted, |(index, wanted)| {
            Ok((index, wanted.find_in(&table.dataset_of(&[table.data_files()[index].whole()], &each), self.column)?))
        });
        for (index, rows) in found? {
            *self.found.entry(index).or_default() |= rows;
        }
        Ok(())
    }
}

/// The keys to look for in one file.
#[derive(Default)]
struct WantedKeys {
    hashes: Vec<u64>,
    digests: HashSet<KeyDigest>,
    /// The keys themselves, while they are few.
    keys: Vec<ArrayRef>,
}

impl WantedKeys {
    /// Adds keys, and returns about how many bytes of memory they take.
    fn push(&mut self, keys: ArrayRef) -> Result<usize> {
        let values = Keys::of(&keys)?;
        self.hashes.extend(bloom::hashes(&keys)?);
        self.digests.extend((0..keys.len()).map(|row| digest(&values, row)));
        // The vector and the set may each have twice the capacity that they use.
        let bytes = keys.len() * 2 * size_of::<(u64, KeyDigest)>();
        if self.hashes.len() > FEW_KEYS {
            self.keys.clear();
            return Ok(bytes);
        }
        self.keys.push(keys.clone());
        Ok(bytes + keys.get_array_memory_size())
    }

    fn find_in(self, file: &Dataset, key: &str) -> Result<RoaringBitmap> {
        let key = KeyColumns::new(file.schema(), key)?;
        // Compound keys have become bytes, of which a filter knows nothing.
        if !self.keys.is_empty() && !key.is_compound() {
            let keys = concat(&self.keys.iter().map(AsRef::as_ref).collect::<Vec<_>>())?;
            return Ok(file.scan().filter(key.filter(&keys)?).passing_positions()?.union());
        }
        let filter = bloom::build(&self.hashes, BLOOM_BITS_PER_KEY);
        let digests = self.digests;
        let mut next_start = 0;
        let starts = file.scan().columns(key.names()).batches()?.map(move |batch| -> Result<_> {
            let batch = batch?;
            let start = next_start;
            next_start += batch.num_rows();
            Ok((start, batch))
        });
        let find = move |(start, batch): (usize, RecordBatch)| {
            let keys = keys_in(&batch)?;
            let values = Keys::of(&keys)?;
            let hashes = bloom::hashes(&keys)?;
            let is_wanted =
                |&row: &usize| bloom::may_contain(&filter, hashes[row]) && digests.contains(&digest(&values, row));
            let rows = (0..hashes.len()).filter(is_wanted).map(|row| u32::try_from(start + row));
            rows.collect::<Result<RoaringBitmap, _>>().map_err(Error::internal)
        };
        file.resources().stream(starts, find).union()
    }
}
