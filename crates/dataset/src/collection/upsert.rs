//! Deletes the rows that an add's keys replace.
//!
//! The key index says which files may hold each new key. Only those are opened, and only equal keys count.

use std::collections::{BTreeMap, HashMap, HashSet};

use arrow::array::{ArrayRef, RecordBatch, UInt64Array};
use arrow::compute::{concat, take};
use roaring::{MultiOps, RoaringBitmap};
use tatami_expr::{Keys, bloom, col};
use tatami_runtime::{Error, Resources, Result};

use super::Snapshot;
use super::data_file::positions;
use super::edit::Edit;
use super::keys::{Digest, digest, plain};
use super::objects::Id;
use crate::Dataset;

/// The share of the memory budget, in percent, for keys that wait to be looked up.
const KEYS_SHARE: usize = 20;
/// Up to this many keys are a filter, which skips most of a file. More would skip little, and take much memory.
const FEW_KEYS: usize = 1 << 14;

/// What is known so far. After a lost race, only the winner's files remain to be checked.
#[derive(Default)]
pub(super) struct Upsert {
    /// The inputs whose rows were left out when `replaced` was worked out.
    skipped: Vec<String>,
    /// For each file that was checked, the positions of rows whose key is in a new file after it.
    replaced: HashMap<Id, RoaringBitmap>,
}

impl Upsert {
    /// Deletes every row whose key is in a later file, from `first_new` on.
    pub fn apply(&mut self, edit: &mut Edit<'_>, first_new: usize, skipped: &[String]) -> Result<()> {
        let Some(key) = edit.state.settings.as_ref().and_then(|settings| settings.key.clone()) else { return Ok(()) };
        if self.skipped != skipped {
            *self = Self { skipped: skipped.to_vec(), replaced: HashMap::new() };
        }
        let table = edit.base.variant(edit.state.clone(), edit.files.clone());
        let unchecked: HashSet<usize> =
            (0..edit.files.len()).filter(|&place| !self.replaced.contains_key(&edit.files[place].id())).collect();
        let mut found = replaced_rows(&table, &key, first_new, &unchecked)?;
        let ids: Vec<Id> = edit.files.iter().map(|file| file.id()).collect();
        self.replaced.extend(unchecked.iter().map(|&place| (ids[place], found.remove(&place).unwrap_or_default())));
        let rows_of = |place: usize| (place, &self.replaced[&ids[place]]);
        edit.delete((0..first_new).map(rows_of))?;
        edit.added_rows -= edit.delete((first_new..ids.len()).map(rows_of))?;
        Ok(())
    }
}

type RowsByFile = BTreeMap<usize, RoaringBitmap>;

fn replaced_rows(table: &Snapshot, key: &str, first_new: usize, unchecked: &HashSet<usize>) -> Result<RowsByFile> {
    let (mut replaced, mut waiting, mut bytes) = (RowsByFile::new(), BTreeMap::<usize, Wanted>::new(), 0);
    let Some(first) = unchecked.iter().min().map(|&oldest| first_new.max(oldest + 1)) else { return Ok(replaced) };
    for batch in table.keys_from(first, key)? {
        let ((keys, places), mut rows_by_file) = (batch?, BTreeMap::<usize, Vec<u64>>::new());
        for (row, earlier) in table.find_keys(&bloom::hashes(&keys)?)? {
            if earlier < places[row] && unchecked.contains(&earlier) {
                rows_by_file.entry(earlier).or_default().push(row as u64);
            }
        }
        for (earlier, rows) in rows_by_file {
            bytes += waiting.entry(earlier).or_default().push(take(&keys, &UInt64Array::from(rows), None)?)?;
        }
        if bytes > table.collection().resources.share(KEYS_SHARE).memory {
            look_up(table, key, std::mem::take(&mut waiting), &mut replaced)?;
            bytes = 0;
        }
    }
    look_up(table, key, waiting, &mut replaced).map(|()| replaced)
}

fn look_up(table: &Snapshot, key: &str, wanted: BTreeMap<usize, Wanted>, replaced: &mut RowsByFile) -> Result<()> {
    let (waiting, memory) = (table.collection().io_resources(), table.collection().resources.share(KEYS_SHARE));
    let at_once = waiting.threads.min(wanted.len()).max(1);
    let each = Resources { threads: (memory.threads / at_once).max(1), memory: memory.memory / at_once, ..memory };
    let found = waiting.map(wanted, |(place, wanted)| {
        Ok((place, wanted.find_in(&table.dataset_of(&[table.data_files()[place].whole()], &each), key)?))
    });
    found?.into_iter().for_each(|(place, rows)| *replaced.entry(place).or_default() |= rows);
    Ok(())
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
            return Ok(file.scan().filter(col(key).is_in_array(&keys)?).passing()?.iter().map(positions).union());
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
