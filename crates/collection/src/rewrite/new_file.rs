//! One data file being written, and what is learnt by reading its keys back.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch, UInt32Array};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef, UInt32Type};
use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};
use tatami_dataset::{Dataset, FileWriter, Fragment};
use tatami_expr::{Keys, bloom};
use tatami_file::{Reader, Sorter};
use tatami_runtime::{Error, Place, Result};

use crate::format::bitmap::StoredBitmap;
use crate::format::data_file::DataFile;
use crate::format::key_values::{KeyDigest, digest, scan_keys};
use crate::format::origins::RowsByInput;
use crate::format::settings::Settings;
use crate::store::collection::Collection;
use crate::store::draft::{Draft, Receipt};
use crate::store::object::{ObjectKind, ObjectRef};

/// The percentage of the memory budget for reading back a file just written, while its change holds the rest.
const READ_BACK_SHARE: usize = 10;
/// The sorter's percentage of the memory budget. The writer, which works while the runs are merged, has the rest.
const SORT_SHARE: usize = 30;

/// Writes a file, and remembers where sorting moved each row. Its errors number the rows as they arrived.
pub(crate) struct NewFile {
    writer: FileWriter,
    receipt: Receipt,
    /// Sorts the rows with their order of arrival as one more column.
    sorter: Option<(Sorter, SchemaRef)>,
    rows: u32,
}

impl NewFile {
    pub fn new(draft: &Draft, schema: &SchemaRef, settings: &Settings) -> Result<Self> {
        let resources = &draft.collection.resources;
        let layout = settings.file_layout(schema);
        let sorter = |key: &String| -> Result<_> {
            let fields =
                schema.fields().iter().cloned().chain([Field::new("_arrival", DataType::UInt32, false).into()]);
            let numbered = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
            Ok((Sorter::new(numbered.clone(), schema.index_of(key)?, &resources.share(SORT_SHARE))?, numbered))
        };
        let sorter = layout.columns.sort_key.as_ref().map(sorter).transpose()?;
        let share = resources.share(if sorter.is_some() { 100 - SORT_SHARE } else { 100 });
        let (output, receipt) = draft.create(ObjectKind::Rows)?;
        Ok(Self { writer: FileWriter::new(output, schema.clone(), &layout, &share)?, receipt, sorter, rows: 0 })
    }

    /// How many rows it has been given.
    pub fn rows(&self) -> u32 {
        self.rows
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let earlier = self.rows;
        self.rows += u32::try_from(batch.num_rows()).map_err(Error::internal)?;
        let Some((sorter, numbered)) = &mut self.sorter else { return self.writer.write(batch) };
        let arrivals = UInt32Array::from_iter_values(earlier..self.rows);
        sorter.push(RecordBatch::try_new(numbered.clone(), [batch.columns(), &[Arc::new(arrivals)]].concat())?)
    }

    pub fn commit(mut self) -> Result<(ObjectRef, Permutation)> {
        let mut arrivals = Vec::new();
        let as_arrived = |error, arrivals: &[u32]| {
            rename_row(error, |position| Some(vec![Place::Row((*arrivals.get(position as usize)?).into())]))
        };
        if let Some((sorter, _)) = self.sorter {
            for batch in sorter.finish()? {
                let (_, mut columns, _) = batch?.into_parts();
                let numbers = columns.pop().ok_or_else(|| Error::internal("the sort lost a column"))?;
                arrivals.extend_from_slice(numbers.as_primitive::<UInt32Type>().values());
                let rows = RecordBatch::try_new(self.writer.schema().clone(), columns)?;
                self.writer.write(&rows).map_err(|error| as_arrived(error, &arrivals))?;
            }
        }
        self.writer.commit().map_err(|error| as_arrived(error, &arrivals))?;
        let mut positions = vec![0; arrivals.len()];
        for (position, &arrival) in (0..).zip(&arrivals) {
            positions[arrival as usize] = position;
        }
        Ok((self.receipt.finish()?, Permutation { arrivals, positions }))
    }
}

/// A file's writer names a row by its position. This puts the places that `rename` gives for it in its stead.
pub(crate) fn rename_row(error: Error, rename: impl FnOnce(u32) -> Option<Vec<Place>>) -> Error {
    match error.row().and_then(|position| u32::try_from(position).ok()).and_then(rename) {
        Some(places) => error.with_row_as(&places),
        None => error,
    }
}

/// Translates between the order in which rows arrived and their order in the file. It is empty if they are the same.
#[derive(Default)]
pub(crate) struct Permutation {
    arrivals: Vec<u32>,
    positions: Vec<u32>,
}

impl Permutation {
    fn arrival(&self, position: u32) -> u32 {
        self.arrivals.get(position as usize).copied().unwrap_or(position)
    }

    pub fn positions(&self, arrivals: RoaringBitmap) -> RoaringBitmap {
        if self.positions.is_empty() {
            arrivals
        } else {
            arrivals.iter().map(|arrival| self.positions[arrival as usize]).collect()
        }
    }

    pub fn of_inputs(&self, arrivals: RowsByInput) -> RowsByInput {
        arrivals.into_iter().map(|(path, rows)| (path, self.positions(rows))).collect()
    }
}

/// The keys that come more than once in a file.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct RepeatedKeys {
    /// The rows whose key came again later.
    pub rows: StoredBitmap,
    /// If the file is sorted, the position and the arrival of each row with such a key, by position.
    arrivals: Vec<(u32, u32)>,
}

impl RepeatedKeys {
    /// A number that orders the file's rows of one key as they arrived.
    pub fn arrival(&self, position: u32) -> u32 {
        let found = self.arrivals.binary_search_by_key(&position, |&(position, _)| position);
        found.map_or(position, |index| self.arrivals[index].1)
    }
}

/// A file that was just written, open again.
pub(crate) struct WrittenFile {
    pub file: DataFile,
    dataset: Dataset,
}

impl WrittenFile {
    /// It was written with the names that columns had at `epoch`.
    pub fn open(collection: &Collection, stored: ObjectRef, settings: &Settings, epoch: usize) -> Result<Self> {
        let location = collection.locate(stored.id);
        let key = settings.lookup_column();
        let reader = Reader::open(collection.open_whole(&stored)?)?;
        let file = DataFile::new(stored, &reader, key, epoch)?;
        let schema = reader.schema().clone();
        let key = key.map(str::to_owned);
        let fragments = vec![Fragment::from_reader(reader)];
        Ok(Self {
            file,
            dataset: Dataset::from_fragments(
                location,
                schema,
                key,
                fragments,
                &collection.resources.share(READ_BACK_SHARE),
            ),
        })
    }

    /// The hashes of the keys that are not null, in row order; `None` if the collection has no key of any kind.
    pub fn hashes(&self) -> Result<Option<Vec<u64>>> {
        let Some(key) = self.dataset.key() else { return Ok(None) };
        let mut hashes = Vec::new();
        for keys in scan_keys(&self.dataset, key)? {
            hashes.extend(bloom::hashes(&keys?)?);
        }
        Ok(Some(hashes))
    }

    /// Finds the keys that come more than once. `hashes` must have one for each row, so no key may be null.
    pub fn repeats(&self, hashes: &[u64], order: &Permutation) -> Result<RepeatedKeys> {
        let mut sorted = hashes.to_vec();
        sorted.sort_unstable();
        let repeated: HashSet<u64> = sorted.windows(2).filter(|pair| pair[0] == pair[1]).map(|pair| pair[0]).collect();
        drop(sorted);
        if repeated.is_empty() {
            return Ok(RepeatedKeys::default());
        }
        let mut suspects = Vec::<(KeyDigest, u32, u32)>::new();
        let mut rows = (0..).zip(hashes);
        for keys in scan_keys(&self.dataset, self.dataset.key().unwrap_or_default())? {
            let keys = Keys::of(&keys?)?;
            for (row, (position, _)) in (0..keys.len()).zip(&mut rows).filter(|(_, (_, hash))| repeated.contains(hash))
            {
                suspects.push((digest(&keys, row), order.arrival(position), position));
            }
        }
        let mut arrivals = Vec::new();
        if !order.arrivals.is_empty() {
            arrivals.extend(suspects.iter().map(|&(_, arrival, position)| (position, arrival)));
        }
        suspects.sort_unstable();
        let mut replaced: Vec<u32> =
            suspects.windows(2).filter(|pair| pair[0].0 == pair[1].0).map(|pair| pair[0].2).collect();
        replaced.sort_unstable();
        Ok(RepeatedKeys {
            rows: StoredBitmap(RoaringBitmap::from_sorted_iter(replaced).map_err(Error::internal)?),
            arrivals,
        })
    }
}
