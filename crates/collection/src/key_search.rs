//! Finds the rows that have some keys, deleted or not.
//!
//! The key index says which files may hold each key. Only those are opened, and only equal keys count.

use std::collections::{BTreeMap, HashSet};

use arrow::array::{ArrayRef, RecordBatch, UInt64Array};
use arrow::compute::{concat, take};
use roaring::{MultiOps, RoaringBitmap};
use tatami_dataset::Dataset;
use tatami_expr::{Keys, bloom, col};
use tatami_runtime::{Error, Resources, Result};

use crate::Snapshot;
use crate::keys::{Digest, digest, plain};

/// The share of the memory budget, in percent, for keys that wait to be looked up.
pub(crate) const KEYS_SHARE: usize = 20;
/// Up to this many keys are a filter, which skips most of a file. More would skip little, and take much memory.
const FEW_KEYS: usize = 1 << 14;

/// Positions in files, by each file's place in its table.
pub(crate) type RowsByFile = BTreeMap<usize, RoaringBitmap>;

/// Gathers keys, and looks for them whenever its share of the memory is full.
pub(crate) struct KeySearch<'a> {
    table: &'a Snapshot,
    column: &'a str,
    waiting: BTreeMap<usize, Wanted>,
    waiting_bytes: usize,
    found: RowsByFile,
}

impl<'a> KeySearch<'a> {
    pub fn new(table: &'a Snapshot, column: &'a str) -> Self {
        Self { table, column, waiting: BTreeMap::new(), waiting_bytes: 0, found: RowsByFile::new() }
    }

    /// Adds [plain] keys, none of them null. `is_searched` says, for a key's place and a file's, whether to look there.
    pub fn push(&mut self, keys: &ArrayRef, is_searched: impl Fn(usize, usize) -> bool) -> Result<()> {
        let mut keys_by_file = BTreeMap::<usize, Vec<u64>>::new();
        for (key, file) in self.table.find_keys(&bloom::hashes(keys)?)? {
            if is_searched(key, file) {
                keys_by_file.entry(file).or_default().push(key as u64);
            }
        }
        for (file, places) in keys_by_file {
            let keys = take(keys, &UInt64Array::from(places), None)?;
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
        let found = waiting.map(wanted, |(place, wanted)| {
            Ok((place, wanted.find_in(&table.dataset_of(&[table.data_files()[place].whole()], &each), self.column)?))
        });
        for (place, rows) in found? {
            *self.found.entry(place).or_default() |= rows;
        }
        Ok(())
    }
}

/// The keys to look for in one file.
#[derive(Default)]
struct Wanted {
    hashes: Vec<u64>,
    digests: HashSet<Digest>,
    /// The keys themselves, while they are few.
    keys: Vec<ArrayRef>,
}

impl Wanted {
    /// Says about how many bytes that takes.
    fn push(&mut self, keys: ArrayRef) -> Result<usize> {
        let values = Keys::of(&keys)?;
        self.hashes.extend(bloom::hashes(&keys)?);
        self.digests.extend((0..keys.len()).map(|row| digest(&values, row)));
        // Both collections may be half empty.
        let bytes = keys.len() * 2 * size_of::<(u64, Digest)>();
        if self.hashes.len() > FEW_KEYS {
            self.keys.clear();
            return Ok(bytes);
        }
        self.keys.push(keys.clone());
        Ok(bytes + keys.get_array_memory_size())
    }

    fn find_in(self, file: &Dataset, key: &str) -> Result<RoaringBitmap> {
        if !self.keys.is_empty() {
            let keys = concat(&self.keys.iter().map(AsRef::as_ref).collect::<Vec<_>>())?;
            return Ok(file.scan().filter(col(key).is_in_array(&keys)?).passing_positions()?.union());
        }
        let (filter, digests) = (bloom::build(&self.hashes, 16), self.digests);
        let starts =
            file.scan().columns([key]).batches()?.scan(0, |rows, batch| {
                Some(batch.map(|batch| (std::mem::replace(rows, *rows + batch.num_rows()), batch)))
            });
        let find = move |(start, batch): (usize, RecordBatch)| {
            let keys = plain(batch.column(0))?;
            let (values, hashes) = (Keys::of(&keys)?, bloom::hashes(&keys)?);
            let is_wanted =
                |&row: &usize| bloom::may_contain(&filter, hashes[row]) && digests.contains(&digest(&values, row));
            let rows = (0..hashes.len()).filter(is_wanted).map(|row| u32::try_from(start + row));
            rows.collect::<Result<RoaringBitmap, _>>().map_err(Error::internal)
        };
        file.resources().stream(starts, find).union()
    }
}
