//! A stream of batches with its schema.

use std::collections::VecDeque;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use tatami_formats::{Input, Recoder};
use tatami_storage::IoStats;

use crate::{Batches, Resources, Result, Stats, Unit};

/// Batches of one schema, from anywhere.
pub struct Rows {
    schema: SchemaRef,
    peeked: VecDeque<RecordBatch>,
    source: Source,
    /// Is told of each batch.
    watcher: Option<Resources>,
    /// The files in other formats that the rows come from.
    input: Option<Input>,
    recoder: Option<Recoder>,
    returned: u64,
    /// How many rows there are in all, if that is known.
    total: Option<u64>,
}

enum Source {
    Scan(Box<Batches>),
    Other(Box<dyn Iterator<Item = Result<RecordBatch>> + Send>),
}

impl Rows {
    /// Wraps `batches`, which all have `schema`.
    pub fn new(schema: SchemaRef, batches: impl Iterator<Item = Result<RecordBatch>> + Send + 'static) -> Self {
        Self::of(schema, Source::Other(Box::new(batches.fuse())))
    }

    fn of(schema: SchemaRef, source: Source) -> Self {
        let peeked = VecDeque::new();
        Self { schema, peeked, source, watcher: None, input: None, recoder: None, returned: 0, total: None }
    }

    /// Says how many rows there are in all.
    pub(crate) fn with_total(self, total: u64) -> Self {
        Self { total: Some(total), ..self }
    }

    /// How many rows are still to come, if that is known.
    pub(crate) fn remaining(&self) -> Option<u64> {
        self.total.map(|total| total.saturating_sub(self.returned))
    }

    /// Has [`Rows::stats`] count what is read of `input`.
    pub(super) fn counting(self, input: &Input) -> Self {
        Self { input: Some(input.clone()), ..self }
    }

    /// Gives every batch the dictionaries of `recoder`.
    pub(crate) fn with_categories(self, recoder: Recoder) -> Self {
        Self { schema: recoder.schema().clone(), recoder: Some(recoder), ..self }
    }

    /// Shows the reading of these rows as a stage of the job.
    #[must_use]
    pub fn reporting(self, stage: &str, total: Option<u64>, resources: &Resources) -> Self {
        resources.begin(stage, total, Unit::Items);
        Self { watcher: Some(resources.clone()), ..self }
    }

    /// The schema of every batch.
    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// What has been returned and read. Other formats have no groups or pages to count.
    pub fn stats(&self) -> Stats {
        let read = match (&self.source, &self.input) {
            (Source::Scan(batches), _) => batches.stats(),
            (Source::Other(_), Some(input)) => {
                let IoStats { reads, bytes_read, round_trips } = input.io();
                let files = input.files().len() as u64;
                Stats { files_scanned: files, files_total: files, reads, bytes_read, round_trips, ..Stats::default() }
            }
            (Source::Other(_), None) => Stats::default(),
        };
        Stats { rows: self.returned, ..read }
    }

    /// The next `rows` rows, or fewer if they are very large. They are still returned afterwards.
    pub fn peek(&mut self, rows: usize) -> Result<Vec<RecordBatch>> {
        const ENOUGH_BYTES: usize = 32 << 20;
        let mut wanted = rows;
        let mut bytes = 0;
        let mut sample = Vec::new();
        while wanted > 0 && bytes < ENOUGH_BYTES {
            if sample.len() == self.peeked.len() {
                let Some(batch) = self.source.next() else { break };
                self.peeked.push_back(batch?);
            }
            let batch = &self.peeked[sample.len()];
            let taken = batch.num_rows().min(wanted);
            (wanted, bytes) = (wanted - taken, bytes + batch.get_array_memory_size());
            sample.push(batch.slice(0, taken));
        }
        Ok(sample)
    }
}

impl From<Batches> for Rows {
    fn from(batches: Batches) -> Self {
        Self::of(batches.schema().clone(), Source::Scan(batches.into()))
    }
}

impl Source {
    fn next(&mut self) -> Option<Result<RecordBatch>> {
        match self {
            Self::Scan(batches) => batches.next(),
            Self::Other(batches) => batches.next(),
        }
    }
}

impl Iterator for Rows {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let batch = self.peeked.pop_front().map(Ok).or_else(|| self.source.next())?;
        let rows = batch.as_ref().map_or(0, |batch| batch.num_rows() as u64);
        self.returned += rows;
        self.watcher.iter().for_each(|watcher| watcher.advance(rows));
        Some(match &mut self.recoder {
            Some(recoder) => batch.and_then(|batch| recoder.recode(&batch)),
            None => batch,
        })
    }
}

impl From<RecordBatch> for Rows {
    fn from(batch: RecordBatch) -> Self {
        Self::new(batch.schema(), std::iter::once(Ok(batch)))
    }
}
