//! Sorts rows by one column: stable, in parallel, and through scratch files once memory is full.

mod layout;
mod merge;
mod order;
mod run;
mod shuffle;
mod sizes;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::{concat_batches, interleave_record_batch};
use arrow::datatypes::SchemaRef;
use layout::WorkingTypes;
use merge::RunMerge;
use run::SortedRun;
pub use shuffle::Shuffler;
use tatami_expr::{Keys, is_ordered};
use tatami_runtime::{Error, Resources, Result};

/// The most runs that are merged at once.
const MAX_FAN_IN: usize = 64;

/// The percentages of the memory budget for rows that wait to be sorted, and for batches on their way out.
const HELD_SHARE: usize = 75;
const OUTPUT_SHARE: usize = 100 - HELD_SHARE;

/// Each column of a batch has a fixed cost, so those of a wide table are made larger.
const BATCH_BYTES_PER_COLUMN: usize = 8 << 10;

/// What sorting needs for each row beside its values: its entry, its size and its key.
const BYTES_PER_ROW: usize = 48;

/// Takes batches in any order and gives their rows back ordered by one column: nulls last, and ties as they came.
pub struct Sorter {
    layout: Arc<WorkingTypes>,
    key: usize,
    resources: Resources,
    /// About how large the batches that it makes are.
    batch_bytes: usize,
    held: Vec<KeyedBatch>,
    /// The latest rows, while they are too few for a piece: gathering a batch takes time for every piece.
    loose: Vec<RecordBatch>,
    loose_bytes: usize,
    held_bytes: usize,
    /// In the order of their rows' arrival.
    runs: Vec<SortedRun>,
}

/// A batch in the working layout, with what ordering its rows needs.
struct KeyedBatch {
    batch: RecordBatch,
    keys: Keys,
    row_bytes: Vec<usize>,
}

/// The rows of one sorted batch, not yet copied.
struct Picks {
    sources: Arc<[RecordBatch]>,
    rows: Vec<(usize, usize)>,
}

type PickStream = Box<dyn Iterator<Item = Result<Picks>> + Send>;

impl KeyedBatch {
    fn new(batch: RecordBatch, key: usize) -> Result<Self> {
        Ok(Self { keys: Keys::of(batch.column(key))?, row_bytes: sizes::row_bytes(&batch), batch })
    }
}

impl Picks {
    fn gather(&self) -> Result<RecordBatch> {
        Ok(interleave_record_batch(&self.sources.iter().collect::<Vec<_>>(), &self.rows)?)
    }
}

impl Sorter {
    /// A sorter by the column at `key`, whose type must have an order.
    pub fn new(schema: SchemaRef, key: usize, resources: &Resources) -> Result<Self> {
        let field = schema.fields().get(key).ok_or_else(|| Error::internal("the sort key is no column"))?;
        if !is_ordered(field.data_type()) {
            let name = field.name();
            let data_type = field.data_type();
            return Err(Error::usage(format_args!("column {name:?} has type {data_type}, which cannot be sorted")));
        }
        let for_columns = (schema.flattened_fields().len() * BATCH_BYTES_PER_COLUMN).min(resources.memory / 32);
        let batch_bytes = (resources.memory / (4 * MAX_FAN_IN)).clamp(16 << 10, 4 << 20).max(for_columns);
        // Each thread has two batches on their way, in both their layouts.
        let threads = resources.share(OUTPUT_SHARE).at_bytes_per_thread(4 * batch_bytes).threads;
        let resources = Resources { threads, ..resources.clone() };
        let layout = Arc::new(WorkingTypes::new(schema));
        Ok(Self {
            layout,
            key,
            resources,
            batch_bytes,
            held: Vec::new(),
            loose: Vec::new(),
            loose_bytes: 0,
            held_bytes: 0,
            runs: Vec::new(),
        })
    }

    /// Adds rows.
    pub fn push(&mut self, batch: RecordBatch) -> Result<()> {
        let row_bytes = sizes::row_bytes(&batch);
        let mut start = 0;
        while start < batch.num_rows() {
            self.resources.cancel.check()?;
            let rows = sizes::rows_within(row_bytes[start..].iter().copied(), 2 * self.batch_bytes);
            let working = self.layout.working(&batch.slice(start, rows), row_bytes[start..][..rows].iter().sum())?;
            let bytes = working.get_array_memory_size();
            self.held_bytes += bytes + rows * BYTES_PER_ROW;
            if bytes >= self.batch_bytes / 2 {
                self.end_piece()?;
            }
            self.loose.push(working);
            self.loose_bytes += bytes;
            if self.loose_bytes >= self.batch_bytes / 2 {
                self.end_piece()?;
            }
            if self.held_bytes > self.resources.share(HELD_SHARE).memory {
                self.spill()?;
            }
            start += rows;
        }
        Ok(())
    }

    /// The rows, sorted.
    pub fn finish(mut self) -> Result<impl Iterator<Item = Result<RecordBatch>> + Send + use<>> {
        let picks = if self.runs.is_empty() {
            self.sort_held()?
        } else {
            self.spill()?;
            while self.runs.len() > self.fan_in() {
                self.merge_last(self.fan_in().min(self.runs.len() - self.fan_in() + 1))?;
            }
            Box::new(RunMerge::new(self.runs, self.key, self.batch_bytes)?)
        };
        let restored = self.resources.stream(picks, move |picks| self.layout.restore(&picks.gather()?));
        Ok(restored.flat_map(|restored| match restored {
            Ok(batches) => batches.into_iter().map(Ok).collect(),
            Err(error) => vec![Err(error)],
        }))
    }

    fn end_piece(&mut self) -> Result<()> {
        self.loose_bytes = 0;
        let batch = match &std::mem::take(&mut self.loose)[..] {
            [] => return Ok(()),
            [only] => only.clone(),
            loose => concat_batches(loose[0].schema_ref(), loose)?,
        };
        self.held.push(KeyedBatch::new(batch, self.key)?);
        Ok(())
    }

    fn sort_held(&mut self) -> Result<PickStream> {
        self.end_piece()?;
        self.held_bytes = 0;
        order::sort(std::mem::take(&mut self.held), self.batch_bytes, &self.resources)
    }

    /// Runs merge in tiers as they pile up, so that few files are open and each row is rewritten few times.
    fn spill(&mut self) -> Result<()> {
        if self.held_bytes > 0 {
            let picks = self.sort_held()?;
            self.runs.push(SortedRun::write(picks, 0, &self.resources)?);
        }
        while let Some(first) = self.runs.len().checked_sub(self.fan_in())
            && self.runs[first..].iter().all(|run| run.tier == self.runs[first].tier)
        {
            self.merge_last(self.fan_in())?;
        }
        Ok(())
    }

    fn merge_last(&mut self, count: usize) -> Result<()> {
        let runs = self.runs.split_off(self.runs.len() - count);
        let tier = runs.iter().map(|run| run.tier + 1).max().unwrap_or(0);
        let merged = RunMerge::new(runs, self.key, self.batch_bytes)?;
        self.runs.push(SortedRun::write(Box::new(merged), tier, &self.resources)?);
        Ok(())
    }

    /// A merge holds a batch of each run, and one huge row makes a huge batch.
    fn fan_in(&self) -> usize {
        let largest = self.runs.iter().map(|run| run.largest_batch).max().unwrap_or(0);
        (self.resources.memory / 2 / largest.max(1)).clamp(2, MAX_FAN_IN)
    }
}
