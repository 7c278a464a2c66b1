//! Some columns of one partition, cut into batches that fit the memory.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions, UInt32Array};
use arrow::compute::take;
use arrow::datatypes::SchemaRef;
use bytes::Bytes;
use tatami_runtime::{Resources, Result};

use super::SplayedTable;
use super::column::OpenColumnFile;
use super::texts::Texts;

/// A rule of thumb.
const MAX_BATCH_ROWS: usize = 1 << 15;
/// The memory budget chooses the size of batches, within these bounds. Both are rules of thumb.
const BATCH_BYTES: Range<usize> = 1 << 20..32 << 20;
/// A thread has two batches queued, and holds each both as it is stored and decoded.
const BATCHES_PER_THREAD: usize = 8;
/// The least that is read of a text column at a time, and the most while its entries are short.
const TEXT_BYTES: Range<usize> = 4 << 10..4 << 20;

/// Yields a job for each batch. It ends after the first error.
pub(super) struct BatchJobs {
    shared: Arc<SplayedScan>,
    /// For each column, its entries if it is text that is stored whole.
    texts: Vec<Option<Texts>>,
    unread: Range<usize>,
    batch_rows: usize,
    /// For each text column.
    text_bytes: usize,
}

struct SplayedScan {
    table: SplayedTable,
    schema: SchemaRef,
    columns: Vec<SplayedSource>,
}

enum SplayedSource {
    /// The partition's name.
    Key(ArrayRef),
    Stored(Box<OpenColumnFile>),
}

/// Makes one batch.
pub(super) struct BatchJob {
    shared: Arc<SplayedScan>,
    rows: Range<usize>,
    /// For each column, its entries if it is text that is stored whole.
    texts: Vec<Option<Bytes>>,
}

impl BatchJobs {
    pub fn new(table: &SplayedTable, partition: usize, places: &[usize], resources: &Resources) -> Result<Self> {
        let folder = table.open_partition(partition)?;
        let mut columns = Vec::new();
        let mut texts = Vec::new();
        let mut row_bytes = 0;
        for &place in places {
            if let (Some(keys), 0) = (table.partition_keys(), place) {
                columns.push(SplayedSource::Key(keys.slice(partition, 1)));
                texts.push(None);
                continue;
            }
            let values = folder.column(place - usize::from(table.partition_keys().is_some())).open_values()?;
            row_bytes += values.row_bytes(&table.0.symbols);
            texts.push(values.texts());
            columns.push(SplayedSource::Stored(Box::new(values)));
        }
        let batch_bytes = resources.memory / (BATCHES_PER_THREAD * resources.threads.max(1));
        let batch_bytes = batch_bytes.clamp(BATCH_BYTES.start, BATCH_BYTES.end);
        let text_columns = texts.iter().flatten().count();
        Ok(Self {
            shared: Arc::new(SplayedScan {
                table: table.clone(),
                schema: table.schema().project(places)?.into(),
                columns,
            }),
            texts,
            unread: 0..folder.rows(),
            batch_rows: (batch_bytes / row_bytes.max(1)).clamp(1, MAX_BATCH_ROWS),
            text_bytes: (batch_bytes / text_columns.max(1)).clamp(TEXT_BYTES.start, TEXT_BYTES.end),
        })
    }

    fn next_job(&mut self) -> Result<BatchJob> {
        let mut rows = self.batch_rows.min(self.unread.len());
        for texts in self.texts.iter_mut().flatten() {
            rows = texts.read_ahead(rows, self.text_bytes)?;
        }
        let texts = self.texts.iter_mut().map(|texts| texts.as_mut().map(|texts| texts.take(rows)).transpose());
        let texts = texts.collect::<Result<_>>()?;
        let start = self.unread.start;
        self.unread.start += rows;
        Ok(BatchJob { shared: self.shared.clone(), rows: start..start + rows, texts })
    }
}

impl Iterator for BatchJobs {
    type Item = Result<BatchJob>;

    fn next(&mut self) -> Option<Result<BatchJob>> {
        if self.unread.is_empty() {
            return None;
        }
        Some(self.next_job().inspect_err(|_| self.unread = 0..0))
    }
}

impl BatchJob {
    pub fn run(self) -> Result<RecordBatch> {
        let SplayedScan { table, schema, columns } = &*self.shared;
        let rows = self.rows;
        let array = |(column, texts): (&SplayedSource, Option<Bytes>)| match (column, texts) {
            (SplayedSource::Key(key), _) => Ok(take(key, &UInt32Array::from_value(0, rows.len()), None)?),
            (SplayedSource::Stored(values), Some(entries)) => values.text_array(&entries, rows.len()),
            (SplayedSource::Stored(values), None) => values.array(rows.clone(), &table.0.symbols),
        };
        let arrays = columns.iter().zip(self.texts).map(array).collect::<Result<_>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(rows.len()));
        Ok(RecordBatch::try_new_with_options(schema.clone(), arrays, &options)?)
    }
}
