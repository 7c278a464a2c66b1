//! Puts rows in a random order that depends only on a seed and on how many rows there are.
//!
//! Each row gets a random key from its number, and the rows are sorted by it. Such keys are spread evenly, so no merge
//! is needed: once memory is full, rows are dealt into buckets by the first bits of their keys, and each bucket is then
//! sorted by itself. Since no two keys are equal, neither the buckets nor the threads can change the order.

mod buckets;
mod keys;
mod output;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch, UInt64Array};
use arrow::compute::{concat_batches, filter_record_batch};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef, UInt64Type};
use tatami_runtime::{Resources, Result};

use self::buckets::Dealer;
use self::keys::{Keys, SmallestKeys};
use super::layout::WorkingTypes;
use super::sizes::{row_bytes, rows_within};
use super::{BATCH_BYTES_PER_COLUMN, HELD_SHARE};

/// What sorting needs for each row beside its values: its entry and its size.
const BYTES_PER_ROW: usize = 24;

/// Gathering a batch takes time for every piece that is held, so smaller pieces are joined.
const MIN_PIECE_BYTES: usize = 64 << 10;
const MAX_BATCH_BYTES: usize = 1 << 20;

/// Takes batches, and gives their rows back in a uniformly random order.
pub struct Shuffler {
    /// The rows' columns, and then their keys.
    schema: SchemaRef,
    job: Arc<ShuffleJob>,
    keys: Keys,
    smallest: Option<SmallestKeys>,
    limit: u64,
    rows: u64,
    /// The latest rows, while they are too few for a piece.
    loose: Vec<RecordBatch>,
    loose_bytes: usize,
    held: Vec<RecordBatch>,
    held_bytes: usize,
    /// Takes all rows, once memory has been full.
    dealer: Option<Dealer>,
}

/// What the tasks of one shuffle share.
struct ShuffleJob {
    layout: WorkingTypes,
    resources: Resources,
    /// The columns, at any depth.
    columns: usize,
    /// About how large the batches that it makes are.
    batch_bytes: usize,
}

/// A row: its key, its piece, and its place in that.
type KeyedRow = (u64, u32, u32);

impl Shuffler {
    /// A shuffler that gives the first `limit` rows of the order that `seed` stands for, or all of them.
    pub fn new(schema: &Schema, seed: u64, limit: Option<u64>, resources: &Resources) -> Self {
        let mut fields = schema.fields().to_vec();
        fields.push(Arc::new(Field::new("key", DataType::UInt64, false)));
        let schema = Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone()));
        let columns = schema.flattened_fields().len();
        let for_columns = (columns * BATCH_BYTES_PER_COLUMN).min(resources.memory / 32);
        let batch_bytes = (resources.memory / 64).clamp(1, MAX_BATCH_BYTES).max(for_columns);
        let layout = WorkingTypes::new(schema.clone());
        Self {
            schema,
            job: Arc::new(ShuffleJob { layout, resources: resources.clone(), columns, batch_bytes }),
            keys: Keys::new(seed),
            smallest: limit.and_then(|limit| SmallestKeys::new(limit, resources)),
            limit: limit.unwrap_or(u64::MAX),
            rows: 0,
            loose: Vec::new(),
            loose_bytes: 0,
            held: Vec::new(),
            held_bytes: 0,
            dealer: None,
        }
    }

    /// Adds rows.
    pub fn push(&mut self, batch: &RecordBatch) -> Result<()> {
        let numbers = self.rows..self.rows + batch.num_rows() as u64;
        self.rows = numbers.end;
        let mut columns = batch.columns().to_vec();
        columns.push(Arc::new(UInt64Array::from_iter_values(numbers.map(|row| self.keys.of(row)))));
        let mut batch = RecordBatch::try_new(self.schema.clone(), columns)?;
        if let Some(smallest) = &mut self.smallest {
            batch = filter_record_batch(&batch, &smallest.admit(keys_of(&batch)))?;
        }
        let sizes = row_bytes(&batch);
        let mut start = 0;
        while start < batch.num_rows() {
            self.job.resources.cancel.check()?;
            let (rows, bytes) = rows_for_piece(&sizes[start..], buckets::chunk_bytes(&self.job.resources));
            self.add(self.job.layout.working(&batch.slice(start, rows), bytes)?)?;
            start += rows;
        }
        Ok(())
    }

    /// How many rows [`Shuffler::finish`] would give.
    pub fn rows(&self) -> u64 {
        self.rows.min(self.limit)
    }

    /// The rows, shuffled.
    pub fn finish(mut self) -> Result<impl Iterator<Item = Result<RecordBatch>> + Send + use<>> {
        self.join_loose()?;
        let mut batches = match self.dealer {
            Some(dealer) => output::from_buckets(dealer.finish()?, self.job),
            None => output::from_memory(self.held, self.job),
        };
        let mut wanted = self.limit;
        Ok(std::iter::from_fn(move || {
            let batch = if wanted == 0 { return None } else { batches.next()? };
            Some(batch.map(|batch| {
                let rows = batch.num_rows().min(usize::try_from(wanted).unwrap_or(usize::MAX));
                wanted -= rows as u64;
                batch.slice(0, rows)
            }))
        }))
    }

    fn add(&mut self, piece: RecordBatch) -> Result<()> {
        let bytes = piece.get_array_memory_size();
        let enough = (self.job.batch_bytes / 16).max(MIN_PIECE_BYTES.min(self.job.batch_bytes));
        if bytes >= enough {
            return self.hold(piece);
        }
        self.loose.push(piece);
        self.loose_bytes += bytes;
        if self.loose_bytes >= enough { self.join_loose() } else { Ok(()) }
    }

    fn join_loose(&mut self) -> Result<()> {
        self.loose_bytes = 0;
        let loose = std::mem::take(&mut self.loose);
        match loose.first() {
            Some(first) => self.hold(concat_batches(first.schema_ref(), &loose)?),
            None => Ok(()),
        }
    }

    fn hold(&mut self, piece: RecordBatch) -> Result<()> {
        let bytes = held_bytes(&piece);
        if let Some(dealer) = &mut self.dealer {
            return dealer.push(piece, bytes);
        }
        self.held.push(piece);
        self.held_bytes += bytes;
        if self.held_bytes > self.job.resources.share(HELD_SHARE).memory {
            self.dealer = Some(Dealer::new(&self.job, 0, u64::MAX)?);
            std::mem::take(&mut self.held).into_iter().try_for_each(|piece| self.hold(piece))?;
        }
        Ok(())
    }
}

/// How many of the rows with these sizes make one piece, and their bytes. A batch that fits is not cut, which would
/// copy it.
fn rows_for_piece(sizes: &[usize], limit: usize) -> (usize, usize) {
    let total: usize = sizes.iter().take(limit / BYTES_PER_ROW + 1).sum();
    if total + sizes.len() * BYTES_PER_ROW <= limit {
        return (sizes.len(), total);
    }
    let rows = rows_within(sizes.iter().map(|bytes| bytes + BYTES_PER_ROW), limit);
    (rows, sizes[..rows].iter().sum())
}

fn held_bytes(piece: &RecordBatch) -> usize {
    piece.get_array_memory_size() + piece.num_rows() * BYTES_PER_ROW
}

fn keys_of(piece: &RecordBatch) -> &[u64] {
    piece.column(piece.num_columns() - 1).as_primitive::<UInt64Type>().values()
}

fn keyed_rows(pieces: &[RecordBatch]) -> impl Iterator<Item = KeyedRow> {
    let rows_of = |(piece, batch)| (0..).zip(keys_of(batch)).map(move |(row, &key)| (key, piece, row));
    (0..).zip(pieces).flat_map(rows_of)
}
