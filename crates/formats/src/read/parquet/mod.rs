//! Parquet: one work unit for each row group.
//!
//! The library holds a page of every column at once, and reads a fixed number of rows into a batch. Three kinds of
//! file would take any amount of memory that way, and each has its module: `bands` for very many columns, `decoder`
//! for rows of very uneven size, and `large_pages` for pages of hundreds of megabytes.
//!
//! Under `--memory 128MB`, converting 10,000 columns of 2,000 integers takes 527 MB of heap with the library's reader
//! alone, and 72 MB with these. For 398,000 values of one byte and then 2,000 of 300 kB, it is 643 MB and 43 MB.

mod bands;
mod decoder;
mod footer;
mod large_pages;
mod meter;
mod pages;
mod thrift;
mod types;

use std::iter;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use tatami_runtime::{Error, Place, Resources, Result};

use self::decoder::OpenRowGroup;
use self::footer::ParquetFooter;
use self::types::ParquetTypes;
use super::{InputSource, ReadContext, ReadPiece, WorkUnit, WorkUnits, lazy};
use crate::batch;
use crate::guard::without_panics;

type BoxedBatches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

pub(crate) fn schema(source: InputSource, context: &ReadContext) -> Result<SchemaRef> {
    let source = source.unpacked(&context.resources)?;
    without_panics(|| Ok(ParquetTypes::new(&ParquetFooter::read(&source)?, &source, &context.resources)?.schema))
}

pub(crate) fn batches(source: InputSource, context: &ReadContext) -> Result<WorkUnits<RecordBatch>> {
    let stored_size = source.size()?;
    let source = source.unpacked(&context.resources)?;
    let footer = without_panics(|| ParquetFooter::read(&source))?;
    let types = without_panics(|| ParquetTypes::new(&footer, &source, &context.resources))?;
    let wanted = context.wanted_in(&types.schema);
    let file = Arc::new(ParquetFile {
        source,
        schema: Arc::new(types.schema.project(&wanted)?),
        wanted,
        stored_row_bytes: stored_size as f64 / footer.raw.rows.max(1) as f64,
        footer,
        types,
        resources: context.resources.at_bytes_per_thread(4 * batch::BATCH_BYTES),
    });
    Ok(Box::new((0..file.footer.raw.groups()).map(move |group| {
        let file = file.clone();
        let pieces = lazy(move || without_panics(|| file.read_group(group)));
        let in_group = move |error: Error| error.at(Place::RowGroup(group));
        Ok(Box::new(pieces.map(move |piece| piece.map_err(in_group))) as WorkUnit<RecordBatch>)
    })))
}

struct ParquetFile {
    source: InputSource,
    footer: ParquetFooter,
    types: ParquetTypes,
    /// The places of the wanted columns, and their schema.
    wanted: Vec<usize>,
    schema: SchemaRef,
    stored_row_bytes: f64,
    resources: Resources,
}

impl ParquetFile {
    /// What one row group may hold while it is read, since each thread may be reading another.
    fn group_memory(&self) -> usize {
        (self.resources.memory / self.resources.threads).max(4 * batch::BATCH_BYTES)
    }

    #[expect(clippy::cast_possible_truncation, reason = "progress needs no fractions of a byte")]
    fn read_group(
        self: Arc<Self>,
        group: usize,
    ) -> Result<impl Iterator<Item = Result<ReadPiece<RecordBatch>>> + use<>> {
        let mut batches = bands::read(Arc::new(OpenRowGroup::new(self.clone(), group)?))?;
        Ok(iter::from_fn(move || {
            let batch = without_panics(|| batches.next().transpose()).transpose()?;
            Some(batch.map(|batch| {
                self.resources.advance((batch.num_rows() as f64 * self.stored_row_bytes) as u64);
                ReadPiece { bytes: batch::memory(&batch), value: batch, rejected: Vec::new() }
            }))
        }))
    }
}
