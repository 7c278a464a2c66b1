//! Decodes columns of a row group into batches of a bounded size, however uneven the rows are.
//!
//! The library's batches have a fixed number of rows, which is chosen from the group's average row. A [`PageMeter`]
//! watches the pages that go into each batch. If they come to too much, the batch is given up, and a new reader with
//! smaller batches goes on from the same row.

use std::collections::VecDeque;
use std::iter;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, UInt64Array};
use arrow::compute::take;
use arrow::datatypes::{DataType, FieldRef, Fields, SchemaRef};
use arrow::error::ArrowError;
use parking_lot::Mutex;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, RowGroups, RowSelector};
use parquet::arrow::{FieldLevels, ProjectionMask, parquet_to_arrow_field_levels};
use parquet::basic::{Compression, Encoding, Type};
use parquet::column::page::{PageIterator, PageReader};
use parquet::errors::ParquetError;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, RowGroupMetaData};
use parquet::file::serialized_reader::SerializedPageReader;
use tatami_runtime::{Error, Result};

use super::large_pages::LargePages;
use super::meter::{Metered, PageMeter};
use super::pages::{WindowedChunks, range_of};
use super::{BoxedBatches, ParquetFile, types};
use crate::batch::{self, BATCH_BYTES, BATCH_ROWS};
use crate::guard::from_parquet;
use crate::nested::leaves;

/// A text column that may decode to more than this in one group is read as views of its pages, which cannot overflow
/// 32-bit offsets and do not copy repeated values, and is cut by bytes before it is copied out. A rule of thumb.
const VIEW_ABOVE_BYTES: usize = 64 << 20;
/// What writers aim for, in a dictionary page and a data page together.
const USUAL_PAGES_BYTES: usize = 2 << 20;
/// What the library's reader of one column takes beside its pages, and what a zstd context adds to it.
const READER_BYTES: usize = 12 << 10;
const ZSTD_BYTES: usize = 100 << 10;
/// After this many small batches, their size is chosen again. A rule of thumb.
const BATCHES_BEFORE_GROWING: usize = 2048;
/// How often batches may grow again in one row group. Each time takes a new reader, which has to find its row from the
/// top of the group. A rule of thumb.
const MAX_GROWTHS: usize = 4;

/// One row group.
pub(super) struct OpenRowGroup {
    pub file: Arc<ParquetFile>,
    metadata: ParquetMetaData,
    rows: usize,
    /// All the file's columns, in the types that are decoded.
    decoded: Fields,
    /// The leaves of each of the file's columns.
    leaves: Vec<Range<usize>>,
    /// Whether each leaf is given as a dictionary.
    is_dictionary: Vec<bool>,
}

impl OpenRowGroup {
    pub fn new(file: Arc<ParquetFile>, group: usize) -> Result<Self> {
        let metadata = file.footer.group(group)?;
        let group = metadata.row_group(0);
        let rows = usize::try_from(group.num_rows()).map_err(|_| Error::input("a row count is negative"))?;
        let view_above = VIEW_ABOVE_BYTES.min(file.resources.memory);
        let decoded = file.types.decoded_fields(|leaf| most_decoded_bytes(group.column(leaf)) > view_above);
        let mut ranges = Vec::new();
        let mut is_dictionary = Vec::new();
        for field in &decoded {
            let first = is_dictionary.len();
            let own = leaves(std::slice::from_ref(field));
            is_dictionary.extend(own.iter().map(|leaf| matches!(leaf.data_type(), DataType::Dictionary(..))));
            ranges.push(first..is_dictionary.len());
        }
        Ok(Self { file, metadata, rows, decoded, leaves: ranges, is_dictionary })
    }

    fn chunks(&self, column: usize) -> &[ColumnChunkMetaData] {
        &self.metadata.row_group(0).columns()[self.leaves[column].clone()]
    }

    /// About what the library holds while it reads a column.
    pub fn held_bytes(&self, column: usize) -> usize {
        let held = |chunk: &ColumnChunkMetaData| {
            let context = if matches!(chunk.compression(), Compression::ZSTD(_)) { ZSTD_BYTES } else { 0 };
            let pages =
                [chunk.uncompressed_size(), chunk.compressed_size()].map(|bytes| size(bytes).min(USUAL_PAGES_BYTES));
            READER_BYTES + context + pages[0] + pages[1]
        };
        self.chunks(column).iter().map(held).sum()
    }

    /// How many average rows of the wanted columns make a batch.
    pub fn batch_rows(&self) -> usize {
        let chunks = || self.file.wanted.iter().flat_map(|&column| self.chunks(column));
        let bytes = chunks().map(decoded_bytes).fold(1, usize::saturating_add);
        // Wide tables get larger batches, or the work for each column would outweigh that for its values.
        let batch_bytes = (chunks().count() << 12).min(self.file.group_memory() * 2 / 3).max(BATCH_BYTES);
        (self.rows.saturating_mul(batch_bytes) / bytes).clamp(1, BATCH_ROWS)
    }

    /// Reads `columns`, which have `schema`.
    pub fn decode(self: Arc<Self>, columns: &[usize], schema: SchemaRef, batch_rows: usize) -> Result<BoxedBatches> {
        let stored = &self.file.types.decoded_schema;
        let mask = ProjectionMask::leaves(stored, columns.iter().flat_map(|&column| self.leaves[column].clone()));
        let mut decoder = RowGroupDecoder {
            levels: parquet_to_arrow_field_levels(stored, mask, Some(&self.decoded)).map_err(from_parquet)?,
            ranges: columns.iter().flat_map(|&column| self.chunks(column)).map(range_of).collect(),
            group: self,
            schema,
            reader: None,
            meter: Arc::default(),
            usual_rows: batch_rows,
            batch_rows,
            done: 0,
            recent: RecentBatches::default(),
            growths: 0,
            parts: VecDeque::new(),
            is_cut: false,
        };
        Ok(Box::new(iter::from_fn(move || decoder.next_batch().transpose())))
    }
}

fn size(bytes: i64) -> usize {
    usize::try_from(bytes).unwrap_or(0)
}

/// About what a chunk's values take once decoded.
fn decoded_bytes(chunk: &ColumnChunkMetaData) -> usize {
    let content = chunk.unencoded_byte_array_data_bytes().unwrap_or(0).max(chunk.uncompressed_size());
    let width = match chunk.column_type() {
        Type::INT64 | Type::DOUBLE => 8,
        Type::FIXED_LEN_BYTE_ARRAY => i64::from(chunk.column_descr().type_length()).max(4),
        _ => 4,
    };
    size(content.max(chunk.num_values().saturating_mul(width)))
}

/// A dictionary or shared prefixes hide how much a chunk's text takes, unless the writer recorded it.
fn most_decoded_bytes(chunk: &ColumnChunkMetaData) -> usize {
    let repeats = |encoding| {
        matches!(encoding, Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY | Encoding::DELTA_BYTE_ARRAY)
    };
    let copies = if chunk.encodings().any(repeats) { chunk.num_values() } else { 1 };
    size(chunk.unencoded_byte_array_data_bytes().unwrap_or(chunk.uncompressed_size().saturating_mul(copies)))
}

struct RowGroupDecoder {
    group: Arc<OpenRowGroup>,
    levels: FieldLevels,
    /// Where the columns' chunks are.
    ranges: Vec<Range<u64>>,
    schema: SchemaRef,
    reader: Option<ParquetRecordBatchReader>,
    meter: Arc<Mutex<PageMeter>>,
    usual_rows: usize,
    batch_rows: usize,
    /// How many rows have been decoded.
    done: usize,
    recent: RecentBatches,
    growths: usize,
    /// Rows that are decoded but not converted.
    parts: VecDeque<RecordBatch>,
    /// Whether those are slices of a larger batch.
    is_cut: bool,
}

/// The small batches since their size was last looked at.
#[derive(Default)]
struct RecentBatches {
    batches: usize,
    rows: usize,
    bytes: usize,
}

impl RowGroupDecoder {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        // Where batches had to shrink, those of small rows are joined again.
        let mut joined = Vec::new();
        let mut bytes = 0;
        let mut rows = 0;
        while let Some(part) = self.next_part()? {
            if self.batch_rows == self.usual_rows && joined.is_empty() {
                return Ok(Some(part));
            }
            bytes += batch::memory(&part);
            rows += part.num_rows();
            joined.push(part);
            if bytes >= BATCH_BYTES / 2 || rows >= self.usual_rows {
                break;
            }
        }
        if joined.len() <= 1 {
            return Ok(joined.pop());
        }
        let column =
            |place| tatami_codec::concat(&joined.iter().map(|part| part.column(place).clone()).collect::<Vec<_>>());
        let columns = (0..self.schema.fields().len()).map(column).collect::<Result<_>>()?;
        batch::assemble(self.schema.clone(), columns, rows).map(Some)
    }

    fn next_part(&mut self) -> Result<Option<RecordBatch>> {
        if self.parts.is_empty()
            && let Some(decoded) = self.decode()?
        {
            self.parts.extend(batch::split(&decoded));
            self.is_cut = self.parts.len() > 1;
        }
        let Some(part) = self.parts.pop_front() else { return Ok(None) };
        let convert = |(column, field): (&ArrayRef, &FieldRef)| {
            if column.data_type() == field.data_type() {
                Ok(column.clone())
            } else if self.is_cut && field.data_type().is_nested() {
                // A slice of a list still holds the items of all rows, and a cast would copy them all.
                let rows = UInt64Array::from_iter_values(0..column.len() as u64);
                types::convert(field, &take(column, &rows, None)?)
            } else {
                types::convert(field, column)
            }
        };
        let columns = part.columns().iter().zip(self.schema.fields()).map(convert).collect::<Result<_>>()?;
        batch::assemble(self.schema.clone(), columns, part.num_rows()).map(Some)
    }

    /// The library's next batch.
    fn decode(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            let mut reader = match self.reader.take() {
                Some(reader) => reader,
                None => self.start_reader()?,
            };
            let limit = if self.batch_rows > 1 { self.page_bytes_limit() } else { usize::MAX };
            self.meter.lock().start_batch(limit);
            let batch = reader.next().transpose();
            if let Some(fitting) = self.meter.lock().fitting_rows {
                self.batch_rows = fitting.min(self.batch_rows / 4).max(1);
                self.recent = RecentBatches::default();
                continue;
            }
            self.reader = Some(reader);
            let batch = batch.map_err(|error| self.cause_of(error))?;
            self.done += batch.as_ref().map_or(0, RecordBatch::num_rows);
            if self.done > self.group.rows || (batch.is_none() && self.done < self.group.rows) {
                return Err(Error::input("its pages and the footer disagree on the number of rows"));
            }
            if let Some(batch) = &batch
                && self.batch_rows < self.usual_rows
            {
                self.consider_growing(batch);
            }
            return Ok(batch);
        }
    }

    /// The failure behind an error of the library's reader.
    fn cause_of(&self, error: ArrowError) -> Error {
        self.meter.lock().failure.take().unwrap_or_else(|| error.into())
    }

    fn page_bytes_limit(&self) -> usize {
        (self.group.file.group_memory() / 2).max(4 * BATCH_BYTES)
    }

    /// Goes back to larger batches once the large rows seem to be over.
    fn consider_growing(&mut self, batch: &RecordBatch) {
        self.recent.batches += 1;
        self.recent.rows += batch.num_rows();
        self.recent.bytes += batch::size(batch);
        if self.recent.batches < BATCHES_BEFORE_GROWING {
            return;
        }
        let RecentBatches { rows, bytes, .. } = std::mem::take(&mut self.recent);
        let fitting = (rows * BATCH_BYTES / bytes.max(1)).min(rows).min(self.usual_rows);
        if fitting >= 8 * self.batch_rows && self.growths < MAX_GROWTHS {
            self.growths += 1;
            self.batch_rows = fitting;
            self.reader = None;
        }
    }

    /// A reader whose next batch starts at the first row that is not done.
    fn start_reader(&mut self) -> Result<ParquetRecordBatchReader> {
        let pages = WindowedChunks::new(&self.group.file.source, self.ranges.clone())?;
        let chunks = RowGroupPages { group: &self.group, pages, meter: &self.meter };
        if self.done == 0 {
            return ParquetRecordBatchReader::try_new_with_row_groups(&self.levels, &chunks, self.batch_rows, None)
                .map_err(from_parquet);
        }
        // The pages that the library passes over on its way must not count toward a batch. So it starts one batch
        // early, on rows that are known to fit, and that batch is dropped.
        self.batch_rows = self.batch_rows.min(self.done);
        let skipped = self.done - self.batch_rows;
        let rows = vec![RowSelector::skip(skipped), RowSelector::select(self.group.rows - skipped)];
        let mut reader = ParquetRecordBatchReader::try_new_with_row_groups(
            &self.levels,
            &chunks,
            self.batch_rows,
            Some(rows.into()),
        )
        .map_err(from_parquet)?;
        self.meter.lock().start_batch(usize::MAX);
        reader.next().transpose().map_err(|error| self.cause_of(error))?;
        Ok(reader)
    }
}

/// Gives the library the pages of a group's chunks.
struct RowGroupPages<'a> {
    group: &'a OpenRowGroup,
    pages: WindowedChunks,
    meter: &'a Arc<Mutex<PageMeter>>,
}

impl RowGroups for RowGroupPages<'_> {
    fn num_rows(&self) -> usize {
        self.group.rows
    }

    fn column_chunks(&self, leaf: usize) -> Result<Box<dyn PageIterator>, ParquetError> {
        let OpenRowGroup { file, metadata, rows, is_dictionary, .. } = self.group;
        let chunk = metadata.row_group(0).column(leaf);
        let whole = SerializedPageReader::new(Arc::new(self.pages.clone()), chunk, *rows, None)?;
        let max_page_bytes = file.group_memory().min(file.resources.memory);
        // A dictionary that is cut up would lose the order of its categories.
        let may_cut = !is_dictionary[leaf];
        let pages =
            Box::new(LargePages::new(whole, self.pages.clone(), chunk, max_page_bytes, may_cut, &file.resources));
        Ok(Box::new(OneChunk(Some(Box::new(Metered::new(pages, chunk.column_descr_ptr(), self.meter.clone()))))))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(self.group.metadata.row_groups().iter())
    }

    fn metadata(&self) -> &ParquetMetaData {
        &self.group.metadata
    }
}

struct OneChunk(Option<Box<dyn PageReader>>);

impl Iterator for OneChunk {
    type Item = Result<Box<dyn PageReader>, ParquetError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.take().map(Ok)
    }
}

impl PageIterator for OneChunk {}
