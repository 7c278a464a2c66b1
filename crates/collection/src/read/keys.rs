//! Reads a version's keys, and asks its key index which files may hold some.

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::compute::concat;
use roaring::RoaringBitmap;
use tatami_dataset::once;
use tatami_runtime::Result;

use crate::format::data_file::DataFile;
use crate::format::key_index::KeyIndex;
use crate::format::key_values::{key_names, keys_in, scan_keys};
use crate::read::snapshot::Snapshot;

/// The percentage of the memory budget for reading one column of keys. The add or merge that asks holds the rest.
const KEY_SCAN_SHARE: usize = 10;
/// On disk, fewer keys than this are not worth starting threads for. A rule of thumb.
const MIN_PARALLEL_KEYS: usize = 1000;
/// The most bytes of keys that are gathered into one array. A rule of thumb.
const MAX_GATHERED_BYTES: usize = 256 << 20;
/// About what a lookup holds for each key beside its value: its hash, and the indexes of it and its file.
const LOOKUP_BYTES_PER_KEY: usize = 32;

impl Snapshot {
    /// Pairs of an index into `hashes` and a file that may hold a key with that hash, sorted.
    pub(crate) fn find_keys(&self, hashes: &[u64]) -> Result<Vec<(usize, usize)>> {
        if hashes.is_empty() {
            return Ok(Vec::new());
        }
        let collection = self.collection();
        let key_index = once(self.key_index(), || KeyIndex::open(collection, &self.state().keys, self.data_files()))?;
        let mut resources = collection.io_resources();
        if hashes.len() < MIN_PARALLEL_KEYS && !collection.root.is_remote() {
            resources.threads = 1;
        }
        key_index.find(hashes, &resources)
    }

    /// The keys of the live rows of the files from `first` on, in a type whose arrays hold nothing but their own rows.
    /// Those of many small files come together, each with the index of its file.
    pub(crate) fn keys_from(
        &self,
        first: usize,
        column: &str,
    ) -> Result<impl Iterator<Item = Result<(ArrayRef, Vec<usize>)>>> {
        let files = &self.data_files()[first..];
        let dataset = self.dataset_of(files, &self.collection().resources.share(KEY_SCAN_SHARE));
        let mut batches = scan_keys(&dataset, column)?;
        let mut file_of_row = (first..).zip(files).flat_map(|(index, file)| (0..file.live_rows()).map(move |_| index));
        let most_bytes = (dataset.resources().memory / 4).min(MAX_GATHERED_BYTES);
        let mut gather = move || {
            let mut arrays = Vec::new();
            let mut bytes = 0;
            while bytes <= most_bytes
                && let Some(batch) = batches.next()
            {
                let keys = batch?;
                bytes += keys.to_data().get_slice_memory_size()? + LOOKUP_BYTES_PER_KEY * keys.len();
                arrays.push(keys);
            }
            if arrays.is_empty() {
                return Ok(None);
            }
            let keys = concat(&arrays.iter().map(AsRef::as_ref).collect::<Vec<_>>())?;
            let file_of_row = file_of_row.by_ref().take(keys.len()).collect();
            Ok(Some((keys, file_of_row)))
        };
        Ok(std::iter::from_fn(move || gather().transpose()))
    }

    /// The plain keys at some positions of one of its files, in order.
    pub(crate) fn keys_at(
        &self,
        file: &Arc<DataFile>,
        positions: &RoaringBitmap,
        column: &str,
    ) -> Result<impl Iterator<Item = Result<ArrayRef>> + use<>> {
        let dataset = self.dataset_of(&[file.whole()], &self.collection().resources.share(KEY_SCAN_SHARE));
        let projection = dataset.projection(Some(&key_names(&dataset, column)?))?;
        let batches = dataset.take_batches(positions.iter().map(u64::from).collect(), projection);
        Ok(batches.map(|batch| keys_in(&batch?)))
    }
}
