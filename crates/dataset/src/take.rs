//! Rows by number.

use std::collections::BTreeMap;

use arrow::array::{ArrayRef, RecordBatch, UInt64Array};
use tatami_file::interleave;
use tatami_runtime::{ErrorKind, Resources, Result};

use crate::{Dataset, FilePosition, Projection, RowNumber};

/// The size that [`Dataset::take_batches`] aims at, unless that is more than this percentage of the memory budget.
const BATCH_BYTES: usize = 32 << 20;
const BATCH_SHARE: usize = 10;
/// The first batch is small, since nothing is known yet of the size of a row.
const FIRST_BATCH_ROWS: usize = 128;
const MAX_BATCH_ROWS: usize = 1 << 16;
/// Fewer rows than this are read sooner than a thread starts.
const PARALLEL_ROWS: usize = 64;

impl Dataset {
    /// The named columns, or with `None` all of them.
    #[doc(hidden)]
    pub fn projection(&self, columns: Option<&[impl AsRef<str>]>) -> Result<Projection> {
        Projection::new(self.schema(), columns).map(Projection::of_part).map_err(|error| error.at(self.location()))
    }

    /// Whole rows by `_row`, in the order given.
    pub fn take(&self, rows: &[u64]) -> Result<RecordBatch> {
        self.take_columns(rows, &Projection::all(self.schema()).of_part())
    }

    /// Some columns of rows by `_row`, in the order given.
    #[doc(hidden)]
    pub fn take_columns(&self, rows: &[u64], projection: &Projection) -> Result<RecordBatch> {
        self.check_not_removed()?;
        if rows.is_empty() {
            return Ok(RecordBatch::new_empty(projection.schema().clone()));
        }
        let mut takes: BTreeMap<usize, FragmentTake> = BTreeMap::new();
        for (index, &row) in rows.iter().enumerate() {
            let (fragment, position) = self.locate(RowNumber(row))?;
            let take = takes.entry(fragment).or_default();
            take.indices.push(index);
            take.positions.push(position);
        }
        let mut resources = self.io_resources();
        if rows.len() < PARALLEL_ROWS && !self.location().is_remote() {
            resources.threads = 1;
        }
        let within = Resources { threads: (self.resources.threads / takes.len()).max(1), ..self.resources.clone() };
        let mut batches =
            resources.map(&takes, |(&fragment, take)| self.take_from(fragment, take, rows, projection, &within))?;
        if batches.len() == 1 {
            return Ok(batches.swap_remove(0));
        }
        if projection.columns.is_empty() {
            return projection.assemble(rows.len(), |_| None, || Ok(rows.to_vec().into()), self.location());
        }
        let mut order = vec![(0, 0); rows.len()];
        for (batch, take) in takes.values().enumerate() {
            take.indices.iter().enumerate().for_each(|(row, &index)| order[index] = (batch, row));
        }
        combine(&batches, |arrays| interleave(arrays, &order))
    }

    /// Like [`Dataset::take_columns`] for any number of rows, in batches of a bounded size.
    #[doc(hidden)]
    pub fn take_batches(
        &self,
        rows: Vec<u64>,
        projection: Projection,
    ) -> impl Iterator<Item = Result<RecordBatch>> + Send + use<> {
        let dataset = self.clone();
        let mut done = 0;
        let mut step = FIRST_BATCH_ROWS;
        let batch_bytes = BATCH_BYTES.min(self.resources.share(BATCH_SHARE).memory);
        std::iter::from_fn(move || {
            while done < rows.len() {
                let next = &rows[done..rows.len().min(done + step)];
                match dataset.take_columns(next, &projection) {
                    Ok(batch) => {
                        done += next.len();
                        let row_bytes = batch.get_array_memory_size() / next.len() + 1;
                        step = (batch_bytes / row_bytes).clamp(1, MAX_BATCH_ROWS);
                        return Some(Ok(batch));
                    }
                    // Arrow's offsets and dictionary keys hold only so much in one batch.
                    Err(error) if next.len() > 1 && matches!(error.kind(), ErrorKind::Limit | ErrorKind::Input) => {
                        step = next.len() / 2;
                    }
                    Err(error) => {
                        done = rows.len();
                        return Some(Err(error));
                    }
                }
            }
            None
        })
    }

    fn take_from(
        &self,
        fragment: usize,
        take: &FragmentTake,
        rows: &[u64],
        projection: &Projection,
        resources: &Resources,
    ) -> Result<RecordBatch> {
        let columns: Vec<usize> = projection.stored().collect();
        let taken = self.fragments()[fragment].take(&take.positions, &columns, resources)?;
        let numbers = || Ok(UInt64Array::from_iter_values(take.indices.iter().map(|&index| rows[index])));
        projection.assemble_in((self, fragment), take.indices.len(), |column| taken.column(column), numbers)
    }
}

/// One batch out of several, which are not none, by joining each column's arrays.
pub(crate) fn combine(batches: &[RecordBatch], join: impl Fn(&[ArrayRef]) -> Result<ArrayRef>) -> Result<RecordBatch> {
    let column = |index| join(&batches.iter().map(|batch| batch.column(index).clone()).collect::<Vec<_>>());
    Ok(RecordBatch::try_new(batches[0].schema(), (0..batches[0].num_columns()).map(column).collect::<Result<_>>()?)?)
}

/// The rows that one file gives to a take.
#[derive(Default)]
struct FragmentTake {
    /// Their indices in the request.
    indices: Vec<usize>,
    positions: Vec<FilePosition>,
}
