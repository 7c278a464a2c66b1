//! Parquet: one run for each row group.

mod footer;
mod pages;
mod thrift;

use std::iter;
use std::sync::Arc;

use arrow::array::{RecordBatch, UInt64Array};
use arrow::compute::take;
use arrow::datatypes::SchemaRef;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReaderBuilder};
use parquet::file::metadata::ColumnChunkMetaData;
use tatami_runtime::{Error, Resources, Result};

use self::footer::Footer;
use self::pages::{Pages, range_of};
use super::{Context, Piece, Run, Runs, Source, lazy};
use crate::batch::{self, BATCH_BYTES, BATCH_ROWS};
use crate::cell::cast_exactly;
use crate::guard::{from_parquet, without_panics};

pub(crate) fn schema(source: Source, context: &Context) -> Result<SchemaRef> {
    Ok(Footer::read(&source.unpacked(&context.resources)?)?.schema)
}

pub(crate) fn batches(source: Source, context: &Context) -> Result<Runs<RecordBatch>> {
    let stored_size = source.size()?;
    let source = source.unpacked(&context.resources)?;
    let Footer { schema, decoded } = Footer::read(&source)?;
    let wanted = context.wanted_in(&schema);
    let file = Arc::new(File {
        source,
        schema: Arc::new(schema.project(&wanted)?),
        mask: ProjectionMask::roots(decoded.parquet_schema(), wanted),
        stored_row_bytes: stored_size as f64 / decoded.metadata().file_metadata().num_rows().max(1) as f64,
        footer: decoded,
        resources: context.resources.clone(),
    });
    Ok(Box::new((0..file.footer.metadata().num_row_groups()).map(move |group| {
        let file = file.clone();
        Ok(Box::new(lazy(move || without_panics(|| file.read_group(group)))) as Run<RecordBatch>)
    })))
}

/// About what a chunk's values take once decoded.
fn decoded_bytes(chunk: &ColumnChunkMetaData) -> i64 {
    let content = chunk.unencoded_byte_array_data_bytes().unwrap_or(0).max(chunk.uncompressed_size());
    content.max(chunk.num_values().saturating_mul(4))
}

struct File {
    source: Source,
    footer: ArrowReaderMetadata,
    mask: ProjectionMask,
    /// The wanted columns, in their own types.
    schema: SchemaRef,
    stored_row_bytes: f64,
    resources: Resources,
}

impl File {
    fn read_group(self: Arc<Self>, group: usize) -> Result<impl Iterator<Item = Result<Piece<RecordBatch>>> + use<>> {
        let metadata = self.footer.metadata().row_group(group);
        let chunks = || metadata.columns().iter().enumerate().filter(|(leaf, _)| self.mask.leaf_included(*leaf));
        let bytes = chunks().fold(1, |sum: i64, (_, chunk)| sum.saturating_add(decoded_bytes(chunk)));
        let mut missing = usize::try_from(metadata.num_rows()).map_err(|_| Error::input("a row count is negative"))?;
        // Wide tables get larger batches, or the work for each column would outweigh that for its values.
        let batch_bytes = BATCH_BYTES.max(chunks().count() << 12);
        let batch_rows = missing.saturating_mul(batch_bytes) / usize::try_from(bytes).unwrap_or(usize::MAX);
        let ranges = chunks().map(|(_, chunk)| range_of(chunk));

        let pages = Pages::new(&self.source, ranges.collect())?;
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(pages, self.footer.clone());
        let builder = builder.with_row_groups(vec![group]).with_projection(self.mask.clone());
        let mut reader = builder.with_batch_size(batch_rows.clamp(1, BATCH_ROWS)).build().map_err(from_parquet)?;
        let (mut parts, mut whole_rows) = (batch::split(&RecordBatch::new_empty(self.schema.clone())), 0);
        let mut next = move || loop {
            if let Some(part) = parts.next() {
                return self.piece(&part, part.num_rows() < whole_rows).map(Some);
            }
            let batch = reader.next().transpose()?;
            let rows = batch.as_ref().map_or(0, RecordBatch::num_rows);
            missing = (missing.checked_sub(rows).filter(|&missing| rows > 0 || missing == 0))
                .ok_or_else(|| Error::input("its pages and the footer disagree on the number of rows"))?;
            let Some(batch) = batch else { return Ok(None) };
            (parts, whole_rows) = (batch::split(&batch), rows);
        };
        let in_group = move |error: Error| error.at(format_args!("row group {group}"));
        Ok(iter::from_fn(move || without_panics(&mut next).map_err(in_group).transpose()))
    }

    #[expect(clippy::cast_possible_truncation, reason = "progress needs no fractions of a byte")]
    fn piece(&self, batch: &RecordBatch, is_slice: bool) -> Result<Piece<RecordBatch>> {
        let columns = batch.columns().iter().zip(self.schema.fields()).map(|(column, field)| {
            if column.data_type() == field.data_type() {
                Ok(column.clone())
            } else if is_slice && field.data_type().is_nested() {
                // A slice of a list still holds the items of all rows, and a cast would copy them all.
                let rows = UInt64Array::from_iter_values(0..column.len() as u64);
                cast_exactly(&take(column, &rows, None)?, field.data_type())
            } else {
                cast_exactly(column, field.data_type())
            }
        });
        self.resources.advance((batch.num_rows() as f64 * self.stored_row_bytes) as u64);
        let batch = batch::assemble(self.schema.clone(), columns.collect::<Result<_>>()?, batch.num_rows())?;
        Ok(Piece::of_batch(batch, Vec::new()))
    }
}
