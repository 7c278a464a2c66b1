//! A Parquet file's metadata, and the types that its columns are given and decoded as.

use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef, Fields, Schema, SchemaRef, TimeUnit};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::basic::{Encoding, Type};
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::{Int96, Int96Type};
use parquet::errors::ParquetError;
use parquet::file::metadata::{
    ColumnChunkMetaData, FileMetaData, ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader,
    ParquetStatisticsPolicy,
};
use parquet::file::reader::ChunkReader;
use parquet::file::serialized_reader::SerializedPageReader;
use tatami_runtime::{Error, Result};

use super::pages::{LOCAL_STEP_BYTES, Pages, range_of};
use super::thrift;
use crate::batch::BATCH_ROWS;
use crate::calendar::NANOS_PER_SECOND;
use crate::guard::{from_parquet, without_panics};
use crate::read::Source;

/// A text column that may decode to more than this in one group is read as views of its pages, which cannot overflow
/// 32-bit offsets and do not copy repeated values, and is cut by bytes before it is copied out.
const VIEW_ABOVE_BYTES: i64 = 64 << 20;

pub(super) struct Footer {
    /// What batches are cast to.
    pub schema: SchemaRef,
    /// What the library decodes.
    pub decoded: ArrowReaderMetadata,
}

impl Footer {
    pub fn read(source: &Source) -> Result<Self> {
        without_panics(|| {
            let metadata = Arc::new(without_false_zeros(metadata(source)?).map_err(damaged)?);
            let plain = ArrowReaderMetadata::try_new(metadata.clone(), ArrowReaderOptions::new()).map_err(damaged)?;
            let schema = map_leaves(plain.schema(), |leaf, data_type| match data_type {
                DataType::Timestamp(TimeUnit::Nanosecond, zone) if needs_microseconds(source, &metadata, leaf)? => {
                    Ok(DataType::Timestamp(TimeUnit::Microsecond, zone.clone()))
                }
                other => Ok(other.clone()),
            })?;
            let is_large = |leaf| metadata.row_groups().iter().any(|group| may_be_large(group.column(leaf)));
            let decoded = map_leaves(&schema, |leaf, data_type| {
                Ok(match data_type {
                    DataType::Utf8 | DataType::LargeUtf8 if is_large(leaf) => DataType::Utf8View,
                    DataType::Binary | DataType::LargeBinary if is_large(leaf) => DataType::BinaryView,
                    // The library refuses a dictionary that uses all its keys.
                    DataType::Dictionary(key, values) if key.primitive_width() < Some(4) => {
                        DataType::Dictionary(Box::new(DataType::Int32), values.clone())
                    }
                    other => other.clone(),
                })
            })?;
            if decoded == *plain.schema() {
                return Ok(Self { schema, decoded: plain });
            }
            let decoded = ArrowReaderMetadata::try_new(metadata, ArrowReaderOptions::new().with_schema(decoded));
            Ok(Self { schema, decoded: decoded.map_err(from_parquet)? })
        })
    }
}

fn damaged(error: ParquetError) -> Error {
    Error::input(format_args!("the Parquet footer cannot be read ({error})"))
}

fn metadata(source: &Source) -> Result<ParquetMetaData> {
    let size = source.size()?;
    let tail = size.saturating_sub(LOCAL_STEP_BYTES)..size;
    let pages = Pages::new(source, vec![tail])?;
    let before_end = |skipped: u64, length: usize| {
        let start = size.checked_sub(skipped + length as u64);
        start.map(|start| pages.get_bytes(start, length).map_err(from_parquet)).transpose()
    };
    let footer = match before_end(0, 8)?.as_deref() {
        _ if size == 0 => return Err(Error::input("the file is empty")),
        Some(&[a, b, c, d, b'P', b'A', b'R', b'1']) => before_end(8, u32::from_le_bytes([a, b, c, d]) as usize)?,
        Some([.., b'P', b'A', b'R', b'E']) => return Err(Error::input("encrypted Parquet cannot be read")),
        _ => None,
    };
    let footer = footer.ok_or_else(|| {
        Error::input("this is not a whole Parquet file")
            .with_hint("it may be cut short, or in another format, which --input-format names")
    })?;
    let options = ParquetMetaDataOptions::new().with_column_stats_policy(ParquetStatisticsPolicy::SkipAll);
    ParquetMetaDataReader::decode_metadata_with_options(&thrift::checked(&footer)?, Some(&options)).map_err(damaged)
}

/// Some writers put zero for the file's row count, or for a dictionary that is not there. The library believes them.
fn without_false_zeros(metadata: ParquetMetaData) -> Result<ParquetMetaData, ParquetError> {
    let (file, groups) = (metadata.file_metadata(), metadata.row_groups());
    let rows = groups.iter().fold(0i64, |rows, group| rows.saturating_add(group.num_rows()));
    let is_false = |chunk: &ColumnChunkMetaData| chunk.dictionary_page_offset() == Some(0);
    if rows == file.num_rows() && !groups.iter().flat_map(|group| group.columns()).any(is_false) {
        return Ok(metadata);
    }
    let mut groups = groups.to_vec();
    for chunk in groups.iter_mut().flat_map(|group| group.columns_mut()).filter(|chunk| is_false(chunk)) {
        *chunk = chunk.clone().into_builder().set_dictionary_page_offset(None).build()?;
    }
    let pairs = file.key_value_metadata().cloned();
    Ok(ParquetMetaData::new(
        FileMetaData::new(file.version(), rows, None, pairs, file.schema_descr_ptr(), None),
        groups,
    ))
}

/// A dictionary or shared prefixes hide how much a chunk's values take, unless the writer recorded it.
fn may_be_large(chunk: &ColumnChunkMetaData) -> bool {
    let repeats = |encoding| {
        matches!(encoding, Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY | Encoding::DELTA_BYTE_ARRAY)
    };
    let copies = if chunk.encodings().any(repeats) { chunk.num_values() } else { 1 };
    let at_most = || chunk.uncompressed_size().saturating_mul(copies);
    chunk.unencoded_byte_array_data_bytes().unwrap_or_else(at_most) > VIEW_ABOVE_BYTES
}

/// Whether a leaf is in the old 96-bit form and may hold dates such as 9999-12-31, where nanoseconds wrap around.
fn needs_microseconds(source: &Source, metadata: &ParquetMetaData, leaf: usize) -> Result<bool> {
    let file = metadata.file_metadata();
    let column = file.schema_descr().column(leaf);
    if column.physical_type() != Type::INT96 {
        return Ok(false);
    }
    // Spark keeps microseconds, so all its files get that one type, and need no scan.
    if file.key_value_metadata().into_iter().flatten().any(|pair| pair.key.starts_with("org.apache.spark.")) {
        return Ok(true);
    }
    for group in metadata.row_groups() {
        let (chunk, rows) = (group.column(leaf), usize::try_from(group.num_rows()).unwrap_or(0));
        let pages = SerializedPageReader::new(Arc::new(Pages::new(source, vec![range_of(chunk)])?), chunk, rows, None);
        let mut reader = ColumnReaderImpl::<Int96Type>::new(column.clone(), Box::new(pages.map_err(from_parquet)?));
        loop {
            let mut values: Vec<Int96> = Vec::new();
            let read = reader.read_records(BATCH_ROWS, Some(&mut Vec::new()), Some(&mut Vec::new()), &mut values);
            if read.map_err(from_parquet)?.0 == 0 {
                break;
            } else if values.iter().any(|value| value.to_seconds().abs() >= i64::MAX / NANOS_PER_SECOND) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// Replaces each leaf's type, given the leaf's place among Parquet's columns.
fn map_leaves(schema: &Schema, mut change: impl FnMut(usize, &DataType) -> Result<DataType>) -> Result<SchemaRef> {
    fn map(field: &FieldRef, leaf: &mut dyn FnMut(&DataType) -> Result<DataType>) -> Result<FieldRef> {
        let mut child = |field| map(field, leaf);
        let data_type = match field.data_type() {
            DataType::List(item) => DataType::List(child(item)?),
            DataType::LargeList(item) => DataType::LargeList(child(item)?),
            DataType::ListView(item) => DataType::ListView(child(item)?),
            DataType::LargeListView(item) => DataType::LargeListView(child(item)?),
            DataType::FixedSizeList(item, width) => DataType::FixedSizeList(child(item)?, *width),
            DataType::Map(entries, is_sorted) => DataType::Map(child(entries)?, *is_sorted),
            DataType::Struct(fields) => DataType::Struct(fields.iter().map(child).collect::<Result<_>>()?),
            other => leaf(other)?,
        };
        Ok(Arc::new(field.as_ref().clone().with_data_type(data_type)))
    }
    let mut leaves = 0;
    let mut leaf = |data_type: &DataType| {
        leaves += 1;
        change(leaves - 1, data_type)
    };
    let fields = schema.fields().iter().map(|field| map(field, &mut leaf)).collect::<Result<Fields>>()?;
    Ok(Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone())))
}
