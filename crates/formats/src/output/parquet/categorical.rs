//! A column chunk whose dictionary page is a given list of categories, in their order and used or not.
//!
//! Readers take a categorical's categories from that page. The library's own writer lists values as it meets them,
//! so here it only encodes the keys, as plain integers. Its pages give the levels, and the keys are packed again.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, LargeBinaryArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Schema};
use bytes::Bytes;
use parquet::arrow::ArrowWriter;
use parquet::basic::Encoding;
use parquet::column::page::{CompressedPage, Page, PageReader, PageWriteSpec, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::data_type::ByteArray;
use parquet::file::metadata::{ColumnChunkMetaData, OffsetIndexBuilder};
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterVersion};
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::file::statistics::Statistics;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;
use tatami_runtime::{Error, Result};

use super::ZSTD_LEVEL;
use crate::guard::from_parquet;
use crate::hybrid::write_packed;
use crate::nested::map_leaf_arrays;
use crate::output::categories::CategoryList;

/// Longer bounds would swell the footer.
const MAX_BOUND_BYTES: usize = 256;

/// Encodes `parts`, the arrays of one column with a dictionary at its leaf.
pub(super) fn encode(
    column: ColumnDescPtr,
    field: &Field,
    parts: &[ArrayRef],
    mut categories: CategoryList,
    properties: &WriterProperties,
) -> Result<(Bytes, ColumnCloseResult)> {
    let key_pages = key_pages(field, parts, &mut categories)?;
    let values = cast(&categories.values, &DataType::LargeBinary)?;
    let mut chunk = ChunkWriter::new(values.as_binary())?;
    let dictionary = chunk.write_dictionary()?;
    for page in key_pages {
        chunk.write_keys(&column, page.map_err(from_parquet)?)?;
    }

    let bytes_written = chunk.out.bytes_written() as u64;
    let metadata = ColumnChunkMetaData::builder(column.clone())
        .set_compression(properties.compression(column.path()))
        .set_encodings(vec![Encoding::PLAIN, Encoding::RLE, Encoding::RLE_DICTIONARY])
        .set_total_compressed_size(bytes_written.cast_signed())
        .set_total_uncompressed_size(chunk.uncompressed_bytes)
        .set_num_values(chunk.levels)
        .set_dictionary_page_offset(Some(0))
        .set_data_page_offset(dictionary.bytes_written.cast_signed())
        .set_statistics(chunk.statistics());
    let close = ColumnCloseResult {
        bytes_written,
        rows_written: chunk.rows,
        metadata: metadata.build().map_err(from_parquet)?,
        bloom_filter: None,
        column_index: None,
        offset_index: (!properties.offset_index_disabled()).then(|| chunk.offsets.build()),
    };
    Ok((chunk.out.into_inner().map_err(from_parquet)?.into(), close))
}

/// Pages of the second version, which keeps the levels apart, with each value's place among the categories.
fn key_pages(field: &Field, parts: &[ArrayRef], categories: &mut CategoryList) -> Result<impl PageReader + use<>> {
    let mut columns = Vec::new();
    for part in parts {
        columns.push(map_leaf_arrays(field, part, &mut |_, leaf| Ok(Arc::new(categories.keys_of(leaf)?)))?);
    }
    let schema = Arc::new(Schema::new(vec![field.clone().with_data_type(columns[0].data_type().clone())]));
    let properties = WriterProperties::builder()
        .set_writer_version(WriterVersion::PARQUET_2_0)
        .set_dictionary_enabled(false)
        .set_encoding(Encoding::PLAIN)
        .set_statistics_enabled(EnabledStatistics::None)
        .set_max_row_group_row_count(None);
    let mut file = Vec::new();
    let mut writer = ArrowWriter::try_new(&mut file, schema.clone(), Some(properties.build())).map_err(from_parquet)?;
    for column in columns {
        writer.write(&RecordBatch::try_new(schema.clone(), vec![column])?).map_err(from_parquet)?;
    }
    let metadata = writer.close().map_err(from_parquet)?;
    let rows = parts.iter().map(|part| part.len()).sum();
    SerializedPageReader::new(Arc::new(Bytes::from(file)), metadata.row_group(0).column(0), rows, None)
        .map_err(from_parquet)
}

struct ChunkWriter<'a> {
    categories: &'a LargeBinaryArray,
    is_used: Vec<bool>,
    out: TrackedWrite<Vec<u8>>,
    compressor: zstd::bulk::Compressor<'static>,
    offsets: OffsetIndexBuilder,
    uncompressed_bytes: i64,
    levels: i64,
    nulls: u64,
    rows: u64,
}

impl<'a> ChunkWriter<'a> {
    fn new(categories: &'a LargeBinaryArray) -> Result<Self> {
        Ok(Self {
            categories,
            is_used: vec![false; categories.len()],
            out: TrackedWrite::new(Vec::new()),
            compressor: zstd::bulk::Compressor::new(ZSTD_LEVEL)?,
            offsets: OffsetIndexBuilder::new(),
            uncompressed_bytes: 0,
            levels: 0,
            nulls: 0,
            rows: 0,
        })
    }

    fn write_dictionary(&mut self) -> Result<PageWriteSpec> {
        let mut body = Vec::new();
        for category in self.categories.iter().flatten() {
            write_with_length(category, &mut body)?;
        }
        let num_values = u32::try_from(self.categories.len()).map_err(Error::limit)?;
        self.write_page(&body, |buf| Page::DictionaryPage {
            buf,
            num_values,
            encoding: Encoding::PLAIN,
            is_sorted: false,
        })
    }

    /// Writes a page of plain keys as a dictionary-encoded page of the first version, like the file's others.
    fn write_keys(&mut self, column: &ColumnDescPtr, page: Page) -> Result<()> {
        let Page::DataPageV2 { buf, num_values, num_nulls, num_rows, def_levels_byte_len, rep_levels_byte_len, .. } =
            page
        else {
            return Err(Error::internal("the keys of a categorical column are in the wrong kind of page"));
        };
        let (repetitions, rest) = buf.split_at(rep_levels_byte_len as usize);
        let (definitions, keys) = rest.split_at(def_levels_byte_len as usize);
        let mut body = Vec::new();
        if column.max_rep_level() > 0 {
            write_with_length(repetitions, &mut body)?;
        }
        if column.max_def_level() > 0 {
            write_with_length(definitions, &mut body)?;
        }
        let keys: Vec<u32> = keys.as_chunks().0.iter().map(|&key| u32::from_le_bytes(key)).collect();
        for &key in &keys {
            self.is_used[key as usize] = true;
        }
        let width = self.categories.len().saturating_sub(1).max(1).ilog2() + 1;
        body.push(u8::try_from(width).map_err(Error::limit)?);
        write_packed(&keys, width, &mut body);

        let written = self.write_page(&body, |buf| Page::DataPage {
            buf,
            num_values,
            encoding: Encoding::RLE_DICTIONARY,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        })?;
        let size = i32::try_from(written.compressed_size).map_err(Error::limit)?;
        self.offsets.append_offset_and_size(written.offset.cast_signed(), size);
        self.offsets.append_row_count(num_rows.into());
        self.levels += i64::from(num_values);
        self.nulls += u64::from(num_nulls);
        self.rows += u64::from(num_rows);
        Ok(())
    }

    fn write_page(&mut self, body: &[u8], page_of: impl FnOnce(Bytes) -> Page) -> Result<PageWriteSpec> {
        let page = CompressedPage::new(page_of(self.compressor.compress(body)?.into()), body.len());
        let written = SerializedPageWriter::new(&mut self.out).write_page(page).map_err(from_parquet)?;
        self.uncompressed_bytes += i64::try_from(written.uncompressed_size).map_err(Error::limit)?;
        Ok(written)
    }

    /// Parquet's bounds are by bytes, whatever the order of the categories.
    fn statistics(&self) -> Statistics {
        let places = (0..self.categories.len()).filter(|&place| self.is_used[place]);
        let used = places.map(|place| self.categories.value(place));
        let (min, max) = match (used.clone().min(), used.max()) {
            (Some(min), Some(max)) if min.len().max(max.len()) <= MAX_BOUND_BYTES => {
                (Some(ByteArray::from(min.to_vec())), Some(ByteArray::from(max.to_vec())))
            }
            _ => (None, None),
        };
        Statistics::new(min, max, None, Some(self.nulls), false)
    }
}

fn write_with_length(bytes: &[u8], out: &mut Vec<u8>) -> Result<()> {
    out.extend(u32::try_from(bytes.len()).map_err(Error::limit)?.to_le_bytes());
    out.extend_from_slice(bytes);
    Ok(())
}
