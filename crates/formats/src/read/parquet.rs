//! Parquet: one run for each row group.

use std::io::{self, Read};
use std::iter;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Schema, SchemaRef};
use bytes::{Buf, Bytes};
use parking_lot::Mutex;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::errors::ParquetError;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, ParquetMetaDataReader};
use parquet::file::reader::{ChunkReader, Length};
use tatami_runtime::{Error, ErrorKind, Resources, Result};

use super::{Context, Piece, Run, Runs, Source, lazy};
use crate::batch::{self, BATCH_BYTES, BATCH_ROWS};
use crate::cell::cast_exactly;
use crate::guard::{from_parquet, without_panics};

/// A text column that may decode to more than this in one group is read as views of its pages, which cannot overflow
/// 32-bit offsets and do not copy repeated values, and is cut by bytes before it is copied out.
const VIEW_ABOVE_BYTES: i64 = 64 << 20;
const TAIL_BYTES: u64 = 64 << 10;

pub(crate) fn schema(source: Source, context: &Context) -> Result<SchemaRef> {
    Ok(footer(&source.unpacked(&context.resources)?)?.schema().clone())
}

pub(crate) fn batches(source: Source, context: &Context) -> Result<Runs<RecordBatch>> {
    let stored_size = source.size()?;
    let source = source.unpacked(&context.resources)?;
    let footer = footer(&source)?;
    let wanted = context.wanted_in(footer.schema());
    let rows = footer.metadata().row_groups().iter().map(|group| group.num_rows() as f64).sum::<f64>();
    let file = Arc::new(File {
        source,
        schema: Arc::new(footer.schema().project(&wanted)?),
        mask: ProjectionMask::roots(footer.parquet_schema(), wanted),
        footer: without_panics(|| Ok(with_views(&footer).unwrap_or(footer)))?,
        stored_row_bytes: stored_size as f64 / rows.max(1.0),
        resources: context.resources.clone(),
    });
    Ok(Box::new((0..file.footer.metadata().num_row_groups()).map(move |group| {
        let file = file.clone();
        Ok(Box::new(lazy(move || without_panics(|| file.read_group(group)))) as Run<RecordBatch>)
    })))
}

fn footer(source: &Source) -> Result<ArrowReaderMetadata> {
    let size = source.size()?;
    if size == 0 {
        return Err(Error::input("the file is empty"));
    }
    let tail = size.saturating_sub(TAIL_BYTES)..size;
    let pages = Pages::new(source, vec![tail])?;
    without_panics(|| {
        let metadata = ParquetMetaDataReader::new().parse_and_finish(&pages);
        metadata
            .and_then(|metadata| ArrowReaderMetadata::try_new(Arc::new(metadata), ArrowReaderOptions::new()))
            .map_err(|error| match from_parquet(error) {
                error if error.kind() == ErrorKind::Input => {
                    Error::input(format_args!("this is not a whole Parquet file ({})", error.message()))
                        .with_hint("it may be cut short, or in another format, which --input-format names")
                }
                error => error,
            })
    })
}

/// What a chunk's values take once decoded. A dictionary hides that, unless the writer recorded it.
fn decoded_bytes(chunk: &ColumnChunkMetaData) -> i64 {
    let content = chunk.unencoded_byte_array_data_bytes().unwrap_or(0).max(chunk.uncompressed_size());
    content.max(chunk.num_values().saturating_mul(4))
}

/// The footer, told to read large text and binary columns as views.
fn with_views(footer: &ArrowReaderMetadata) -> Option<ArrowReaderMetadata> {
    let metadata: &ParquetMetaData = footer.metadata();
    let may_be_large = |chunk: &ColumnChunkMetaData| match chunk.unencoded_byte_array_data_bytes() {
        Some(bytes) => bytes > VIEW_ABOVE_BYTES,
        None => chunk.uncompressed_size().saturating_mul(chunk.num_values()) > VIEW_ABOVE_BYTES,
    };
    let mut fields = footer.schema().fields().to_vec();
    for leaf in 0..footer.parquet_schema().num_columns() {
        let field = &mut fields[footer.parquet_schema().get_column_root_idx(leaf)];
        let view = match field.data_type() {
            DataType::Utf8 | DataType::LargeUtf8 => DataType::Utf8View,
            DataType::Binary | DataType::LargeBinary => DataType::BinaryView,
            _ => continue,
        };
        if metadata.row_groups().iter().any(|group| may_be_large(group.column(leaf))) {
            *field = Arc::new(field.as_ref().clone().with_data_type(view));
        }
    }
    let schema = Schema::new_with_metadata(fields, footer.schema().metadata().clone());
    let options = (schema != **footer.schema()).then(|| ArrowReaderOptions::new().with_schema(Arc::new(schema)))?;
    ArrowReaderMetadata::try_new(footer.metadata().clone(), options).ok()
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
        let ranges = chunks().map(|(_, chunk)| chunk.byte_range()).map(|(start, length)| start..start + length);

        let pages = Pages::new(&self.source, ranges.collect())?;
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(pages, self.footer.clone());
        let builder = builder.with_row_groups(vec![group]).with_projection(self.mask.clone());
        let mut reader = builder.with_batch_size(batch_rows.clamp(1, BATCH_ROWS)).build().map_err(from_parquet)?;
        let mut parts = Vec::new().into_iter();
        let mut next = move || loop {
            if let Some(part) = parts.next() {
                return self.piece(&part).map(Some);
            }
            let batch = reader.next().transpose()?;
            let rows = batch.as_ref().map_or(0, RecordBatch::num_rows);
            missing = (missing.checked_sub(rows).filter(|&missing| rows > 0 || missing == 0))
                .ok_or_else(|| Error::input("its pages and the footer disagree on the number of rows"))?;
            let Some(batch) = batch else { return Ok(None) };
            parts = batch::split(&batch).into_iter();
        };
        let in_group = move |error: Error| error.at(format_args!("row group {group}"));
        Ok(iter::from_fn(move || without_panics(&mut next).map_err(in_group).transpose()))
    }

    #[expect(clippy::cast_possible_truncation, reason = "progress needs no fractions of a byte")]
    fn piece(&self, batch: &RecordBatch) -> Result<Piece<RecordBatch>> {
        let columns = batch.columns().iter().zip(self.schema.fields()).map(|(column, field)| {
            if column.data_type() == field.data_type() {
                Ok(column.clone())
            } else {
                cast_exactly(column, field.data_type())
            }
        });
        self.resources.advance((batch.num_rows() as f64 * self.stored_row_bytes) as u64);
        let batch = batch::assemble(self.schema.clone(), columns.collect::<Result<_>>()?, batch.num_rows())?;
        Ok(Piece::of_batch(batch, Vec::new()))
    }
}

/// Serves the library's many small reads from a window that slides over each column chunk.
#[derive(Clone)]
struct Pages(Arc<Windows>);

struct Windows {
    source: Source,
    size: u64,
    step: u64,
    /// In file order.
    chunks: Vec<(Range<u64>, Window)>,
}

/// What is held of a chunk, after its offset.
type Window = Mutex<(u64, Bytes)>;

impl Pages {
    fn new(source: &Source, mut chunks: Vec<Range<u64>>) -> Result<Self> {
        let (size, step) = (source.size()?, if source.is_remote() { 8 << 20 } else { TAIL_BYTES });
        chunks.sort_unstable_by_key(|chunk| chunk.start);
        let starts: Vec<_> = chunks.iter().map(|chunk| chunk.start..chunk.end.min(chunk.start + step)).collect();
        let held = chunks.into_iter().zip(source.read_many(&starts)?);
        let chunks = held.map(|(chunk, bytes)| (chunk.clone(), Mutex::new((chunk.start, bytes)))).collect();
        Ok(Self(Arc::new(Windows { source: source.clone(), size, step, chunks })))
    }

    /// At least `length` bytes from `start`.
    fn at_least(&self, start: u64, length: u64) -> Result<Bytes> {
        let Windows { source, step, chunks, .. } = &*self.0;
        let end = start.saturating_add(length);
        let before = chunks.partition_point(|(chunk, _)| chunk.start <= start);
        let Some((chunk, window)) = chunks[..before].last() else { return source.read(start..end) };
        let (offset, bytes) = &mut *window.lock();
        if start < *offset || end > *offset + bytes.len() as u64 {
            (*offset, *bytes) = (start, source.read(start..end.max(chunk.end.min(end.saturating_add(*step))))?);
        }
        Ok(bytes.slice(usize::try_from(start - *offset).map_err(Error::limit)?..))
    }
}

impl Length for Pages {
    fn len(&self) -> u64 {
        self.0.size
    }
}

impl ChunkReader for Pages {
    type T = PageReader;

    fn get_read(&self, position: u64) -> Result<PageReader, ParquetError> {
        Ok(PageReader { pages: self.clone(), position, ahead: Bytes::new() })
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        let bytes = self.at_least(start, length as u64).map_err(|error| ParquetError::External(Box::new(error)))?;
        Ok(bytes.slice(..length))
    }
}

struct PageReader {
    pages: Pages,
    position: u64,
    ahead: Bytes,
}

impl Read for PageReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.ahead.is_empty() && self.position < self.pages.len() {
            self.ahead = self.pages.at_least(self.position, 1)?;
            self.position += self.ahead.len() as u64;
        }
        let length = buffer.len().min(self.ahead.len());
        self.ahead.copy_to_slice(&mut buffer[..length]);
        Ok(length)
    }
}
