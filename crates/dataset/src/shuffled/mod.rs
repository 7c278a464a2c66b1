//! A shuffled scan, for training.
//!
//! The order is a function from a place in it to a row, and rows are fetched by number. So ranks and workers need not
//! talk to each other, nothing is buffered, and to resume is only to start at another place.

mod order;
mod subset;

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use serde::{Deserialize, Serialize};
use tatami_expr::Filter;
use tatami_runtime::{Error, Resources, Result, message, option};

use self::order::EpochOrder;
use self::subset::RowSubset;
use crate::wire::unreadable;
use crate::{Dataset, MessageKind, Projection};

/// The most rows of one batch.
const MAX_BATCH_ROWS: u64 = 1 << 24;
/// How many batches are fetched at once, at most. From a remote store, which mostly waits, it is always so many.
const MAX_FETCHES: usize = 4;

/// What a [`ShuffledScan`] reads, and how it divides that.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ShuffleOptions {
    /// The rows of every batch.
    pub batch_size: u64,
    /// These columns, in this order; all if `None`.
    pub columns: Option<Vec<String>>,
    /// Decides the order. All ranks need the same.
    pub seed: u64,
    /// How many times the rows are gone through, each time in another order. A batch may span two epochs.
    pub epochs: u64,
    /// This process's rank, from 0, and the number of ranks.
    pub shard: (u64, u64),
    /// Whether the last rows, too few for a batch on every rank, are filled up with repeats. Otherwise they are left out.
    pub pad: bool,
    /// So many neighbouring rows stay together, which takes fewer reads. With 1, any order can occur.
    pub block_rows: u64,
}

impl ShuffleOptions {
    /// One epoch of every column, on one rank.
    pub fn new(batch_size: u64) -> Self {
        Self { batch_size, columns: None, seed: 0, epochs: 1, shard: (0, 1), pad: false, block_rows: 1 }
    }

    fn check(&self) -> Result<()> {
        let (rank, world) = self.shard;
        if rank >= world {
            return Err(Error::usage(format_args!("there is no shard {rank} among {world}: they count from 0")));
        }
        if !(1..=MAX_BATCH_ROWS).contains(&self.batch_size) {
            return Err(Error::usage(message![option("batch_size"), format!(" must be from 1 to {MAX_BATCH_ROWS}")]));
        }
        for (name, value) in [("epochs", self.epochs), ("block_rows", self.block_rows)] {
            if value == 0 {
                return Err(Error::usage(message![option(name), " must be 1 or more"]));
            }
        }
        Ok(())
    }
}

/// How far a [`ShuffledScan`] has come. It is the same on every rank, and holds for any ranks, workers and batch size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ShufflePosition {
    /// The rows that all ranks together have taken, over all epochs.
    pub rows_done: u64,
    /// The rows of one epoch. With the seed and the size of blocks, they decide the order.
    pub epoch_rows: u64,
    /// The scan's [`ShuffleOptions::seed`].
    pub seed: u64,
    /// The scan's [`ShuffleOptions::block_rows`].
    pub block_rows: u64,
}

/// One rank's batches of a dataset's rows in a random order. All batches have one size, and all ranks as many.
#[derive(Clone)]
pub struct ShuffledScan {
    dataset: Dataset,
    projection: Projection,
    options: ShuffleOptions,
    /// The rows that passed the filter, if there was one.
    subset: Option<Arc<RowSubset>>,
    /// The place in the order at which it starts.
    start: u64,
}

impl Dataset {
    /// A shuffled scan of the rows that pass `filter`, which is tested here, once.
    pub fn shuffled(&self, filter: Option<Filter>, options: ShuffleOptions) -> Result<ShuffledScan> {
        let all = ShuffledScan::new(self, options, None, 0)?;
        let Some(filter) = filter else { return Ok(all) };
        Ok(ShuffledScan { subset: Some(Arc::new(RowSubset::passing(self, filter)?)), ..all })
    }
}

impl ShuffledScan {
    fn new(dataset: &Dataset, options: ShuffleOptions, subset: Option<RowSubset>, start: u64) -> Result<Self> {
        options.check()?;
        let step_rows = options.batch_size.checked_mul(options.shard.1);
        let all_rows = dataset.rows().checked_mul(options.epochs);
        if step_rows.zip(all_rows).and_then(|(step, all)| step.checked_add(all)).is_none_or(|end| end >= 1 << 63) {
            return Err(Error::limit("so many epochs or ranks have more rows than can be counted"));
        }
        let projection = dataset.projection(options.columns.as_deref())?;
        Ok(Self { dataset: dataset.clone(), projection, options, subset: subset.map(Arc::new), start })
    }

    /// The schema of every batch.
    pub fn schema(&self) -> &SchemaRef {
        self.projection.schema()
    }

    /// How many batches each rank gets.
    pub fn steps(&self) -> u64 {
        let rows = self.end().saturating_sub(self.start);
        if self.options.pad { rows.div_ceil(self.step_rows()) } else { rows / self.step_rows() }
    }

    /// Where the scan is once each rank has taken `batches` of its batches.
    pub fn position(&self, batches: u64) -> Result<ShufflePosition> {
        if batches > self.steps() {
            return Err(Error::usage(format_args!("the scan has {} batches, not {batches}", self.steps()))
                .with_hint("a resumed scan counts its batches from where it resumed"));
        }
        Ok(ShufflePosition {
            rows_done: self.start + batches * self.step_rows(),
            epoch_rows: self.epoch_rows(),
            seed: self.options.seed,
            block_rows: self.options.block_rows,
        })
    }

    /// The same scan, from `position` on. It fails if that was saved from another order.
    pub fn resume(&self, position: &ShufflePosition) -> Result<Self> {
        let facts = [
            ("seed", position.seed, self.options.seed),
            ("size of blocks", position.block_rows, self.options.block_rows),
            ("number of rows", position.epoch_rows, self.epoch_rows()),
        ];
        if let Some((what, saved, now)) = facts.into_iter().find(|(_, saved, now)| saved != now) {
            return Err(Error::usage(format_args!("the position is of a scan whose {what} was {saved}, not {now}"))
                .with_hint("resume with the same seed, filter and version of the data"));
        }
        Ok(Self { start: position.rows_done, ..self.clone() })
    }

    /// This rank's batches, fetched a little ahead.
    pub fn batches(&self) -> impl Iterator<Item = Result<RecordBatch>> + Send + use<> {
        self.fetch(0, 1)
    }

    /// The part of them that one of several workers fetches. Taking one from each worker in turn gives [`Self::batches`].
    pub fn worker_batches(
        &self,
        worker: usize,
        workers: usize,
    ) -> Result<impl Iterator<Item = Result<RecordBatch>> + Send + use<>> {
        if worker >= workers {
            return Err(Error::usage(format_args!("there is no worker {worker} among {workers}: they count from 0")));
        }
        Ok(self.fetch(worker, workers))
    }

    /// The same scan, under other resources.
    #[must_use]
    pub fn with_resources(&self, resources: Resources) -> Self {
        Self { dataset: self.dataset.with_resources(resources), ..self.clone() }
    }

    /// What another process needs beside the dataset, so that it need not test the filter again.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let words = self.subset.as_deref().map(RowSubset::words);
        MessageKind::ShuffledScan.encode(&(&self.options, words, self.start))
    }

    /// The scan that [`Self::to_bytes`] described, of the same rows.
    pub fn from_bytes(dataset: &Dataset, message: &[u8]) -> Result<Self> {
        let (options, words, start): (_, Option<Vec<u64>>, _) = MessageKind::ShuffledScan.decode(message)?;
        if words.as_ref().is_some_and(|words| words.len() as u64 != dataset.rows().div_ceil(64)) {
            return Err(unreadable("it is of another dataset"));
        }
        Self::new(dataset, options, words.map(RowSubset::new), start)
    }

    fn fetch(&self, worker: usize, workers: usize) -> impl Iterator<Item = Result<RecordBatch>> + Send + use<> {
        let resources = self.dataset.resources();
        let threads = self.dataset.io_resources().threads.min(MAX_FETCHES);
        let each = Resources { threads: (resources.threads / threads.max(1)).max(1), ..resources.clone() };
        let scan = self.with_resources(each);
        let steps = (worker as u64..self.steps()).step_by(workers).map(Ok);
        Resources { threads, ..resources.clone() }
            .stream(steps, move |step| scan.dataset.take_columns(&scan.rows_of(step), &scan.projection))
    }

    /// The `_row` of each row of one of this rank's batches.
    fn rows_of(&self, step: u64) -> Vec<u64> {
        let ShuffleOptions { batch_size, seed, block_rows, shard: (rank, _), .. } = self.options;
        let first = self.start + step * self.step_rows() + rank * batch_size;
        let epoch_rows = self.epoch_rows();
        let row_at = |place: u64| {
            // Padding is the start of one more epoch.
            let index = EpochOrder::new(epoch_rows, block_rows, seed, place / epoch_rows).at(place % epoch_rows);
            self.subset.as_ref().map_or(index, |subset| subset.nth(index))
        };
        (first..first + batch_size).map(row_at).collect()
    }

    fn epoch_rows(&self) -> u64 {
        self.subset.as_ref().map_or(self.dataset.rows(), |subset| subset.rows())
    }

    /// The rows that all ranks take in one step.
    fn step_rows(&self) -> u64 {
        self.options.batch_size * self.options.shard.1
    }

    fn end(&self) -> u64 {
        self.epoch_rows() * self.options.epochs
    }
}
