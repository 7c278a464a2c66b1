//! Deletes the rows that an add's keys replace.
//!
//! The key index says which files may hold each new key. Only those are opened, and only equal keys count.

use std::collections::{BTreeMap, HashMap, HashSet};

use arrow::array::{Array, ArrayRef, UInt64Array};
use arrow::compute::{concat, take};
use roaring::RoaringBitmap;
use tatami_expr::{bloom, col};
use tatami_runtime::Result;

use super::Snapshot;
use super::data_file::positions;
use super::edit::Edit;
use super::objects::Id;

/// The share of the memory budget, in percent, for keys that wait to be looked up.
const KEYS_SHARE: usize = 20;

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
        for place in 0..edit.files.len() {
            let rows =
                self.replaced.entry(edit.files[place].id()).or_insert_with(|| found.remove(&place).unwrap_or_default());
            let replaced = edit.delete(place, rows)?;
            edit.added_rows -= if place >= first_new { replaced } else { 0 };
        }
        Ok(())
    }
}

type RowsByFile = BTreeMap<usize, RoaringBitmap>;

fn replaced_rows(table: &Snapshot, key: &str, first_new: usize, unchecked: &HashSet<usize>) -> Result<RowsByFile> {
    let (mut replaced, mut waiting, mut bytes) = (RowsByFile::new(), BTreeMap::<usize, Vec<ArrayRef>>::new(), 0);
    let first_unchecked = unchecked.iter().copied().min().unwrap_or(usize::MAX);
    for (place, file) in
        table.data_files().iter().enumerate().skip(first_new).filter(|&(place, _)| place > first_unchecked)
    {
        for keys in table.keys_of(file, key)? {
            let (keys, mut rows_by_file) = (keys?, BTreeMap::<usize, Vec<u64>>::new());
            for (row, earlier) in table.find_keys(&bloom::hashes(&keys)?)? {
                if earlier < place && unchecked.contains(&earlier) {
                    rows_by_file.entry(earlier).or_default().push(row as u64);
                }
            }
            for (earlier, rows) in rows_by_file {
                let keys = take(&keys, &UInt64Array::from(rows), None)?;
                bytes += keys.get_array_memory_size();
                waiting.entry(earlier).or_default().push(keys);
            }
            if bytes > table.collection().resources.share(KEYS_SHARE).memory.min(1 << 30) {
                look_up(table, key, std::mem::take(&mut waiting), &mut replaced)?;
                bytes = 0;
            }
        }
    }
    look_up(table, key, waiting, &mut replaced).map(|()| replaced)
}

fn look_up(table: &Snapshot, key: &str, keys: BTreeMap<usize, Vec<ArrayRef>>, replaced: &mut RowsByFile) -> Result<()> {
    let collection = table.collection();
    let mut within = collection.resources.share(KEYS_SHARE);
    within.threads = (within.threads / keys.len().max(1)).max(1);
    let found = collection.io_resources().map(keys, |(place, keys)| {
        let keys = concat(&keys.iter().map(AsRef::as_ref).collect::<Vec<&dyn Array>>())?;
        let file = table.dataset_of(&[table.data_files()[place].whole()], &within);
        Ok((
            place,
            file.scan()
                .filter(col(key).is_in_array(&keys)?)
                .passing()?
                .iter()
                .map(positions)
                .next()
                .unwrap_or_default(),
        ))
    });
    found?.into_iter().for_each(|(place, rows)| *replaced.entry(place).or_default() |= rows);
    Ok(())
}
