//! Parquet, with row groups encoded on all threads.

use std::mem;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, FieldRef, Fields, Schema, TimeUnit};
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowRowGroupWriterFactory, ArrowWriterOptions, compute_leaves};
use parquet::arrow::{ArrowWriter, add_encoded_arrow_schema_to_metadata};
use parquet::basic::{Compression, ZstdLevel};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use tatami_runtime::{Error, Pipeline, Resources, Result};

use super::{BatchWriter, Sink};
use crate::batch;
use crate::guard::{from_parquet, without_panics};

/// Larger groups are hardly smaller on disk, and leave threads idle on all but large tables.
const GROUP_BYTES: usize = 32 << 20;
const GROUP_ROWS: usize = 1 << 20;
const ZSTD_LEVEL: i32 = 3;

pub(super) struct ParquetWriter<'a> {
    file: SerializedFileWriter<Sink<'a>>,
    factory: ArrowRowGroupWriterFactory,
    stored: Fields,
    group: Group,
    groups: usize,
    encoded: Pipeline<Vec<ArrowColumnChunk>>,
}

#[derive(Default)]
struct Group {
    batches: Vec<RecordBatch>,
    bytes: usize,
    rows: usize,
}

impl<'a> ParquetWriter<'a> {
    pub fn new(sink: Sink<'a>, schema: &Schema, resources: &Resources) -> Result<Self> {
        let level = ZstdLevel::try_new(ZSTD_LEVEL).map_err(from_parquet)?;
        let mut properties = WriterProperties::builder().set_compression(Compression::ZSTD(level)).build();
        add_encoded_arrow_schema_to_metadata(schema, &mut properties);
        // Readers that know nothing of Arrow look for the table's metadata among the file's own pairs.
        let mut pairs: Vec<_> = schema.metadata().iter().collect();
        pairs.sort_unstable();

        let stored: Fields = schema.fields().iter().map(stored_field).collect();
        let options = ArrowWriterOptions::new().with_properties(properties).with_skip_arrow_metadata(true);
        let (mut file, factory) = without_panics(|| {
            ArrowWriter::try_new_with_options(sink, Arc::new(Schema::new(stored.clone())), options)
                .and_then(ArrowWriter::into_serialized_writer)
                .map_err(from_parquet)
        })?;
        for (key, value) in pairs {
            file.append_key_value_metadata(parquet::file::metadata::KeyValue::new(key.clone(), value.clone()));
        }
        let encoded = Pipeline::new(&resources.at_bytes_per_thread(3 * GROUP_BYTES));
        Ok(Self { file, factory, stored, group: Group::default(), groups: 0, encoded })
    }

    fn end_group(&mut self) -> Result<()> {
        let Group { batches, .. } = mem::take(&mut self.group);
        if batches.is_empty() {
            return Ok(());
        }
        let mut writers = self.factory.create_column_writers(self.groups).map_err(from_parquet)?;
        self.groups += 1;
        let stored = self.stored.clone();
        let encode = move || {
            for batch in batches {
                let mut writers = writers.iter_mut();
                for (field, column) in stored.iter().zip(batch.columns()) {
                    let exact = CastOptions { safe: false, ..CastOptions::default() };
                    let column = cast_with_options(column, field.data_type(), &exact)?;
                    for (leaf, writer) in compute_leaves(field, &column).map_err(from_parquet)?.iter().zip(&mut writers)
                    {
                        writer.write(leaf).map_err(|error| from_parquet(error).at(field.name()))?;
                    }
                }
            }
            writers.into_iter().map(|writer| writer.close().map_err(from_parquet)).collect()
        };
        self.encoded.push(move || without_panics(encode));
        while self.encoded.is_full() && self.write_next()? {}
        Ok(())
    }

    fn write_next(&mut self) -> Result<bool> {
        let Some(chunks) = self.encoded.pop().transpose()? else { return Ok(false) };
        let mut group = self.file.next_row_group().map_err(from_parquet)?;
        chunks.into_iter().try_for_each(|chunk| chunk.append_to_row_group(&mut group)).map_err(from_parquet)?;
        group.close().map(|_| true).map_err(from_parquet)
    }

    /// Whether the group's dictionaries, with those of `batch`, might hold more values than their keys can number.
    fn would_overflow_keys(&self, batch: &RecordBatch) -> bool {
        (0..batch.num_columns()).any(|column| {
            let DataType::Dictionary(key, _) = batch.column(column).data_type() else { return false };
            let capacity = match key.primitive_width() {
                Some(1) => 1 << 7,
                Some(2) => 1 << 15,
                _ => return false,
            };
            let batches = self.group.batches.iter().chain([batch]);
            let mut values: Vec<&ArrayRef> =
                batches.map(|one| one.column(column).as_any_dictionary().values()).collect();
            values.dedup_by(|a, b| Arc::ptr_eq(a, b) || a == b);
            values.len() > 1 && values.iter().map(|values| values.len()).sum::<usize>() >= capacity
        })
    }
}

impl BatchWriter for ParquetWriter<'_> {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        if batch.num_columns() == 0 && batch.num_rows() > 0 {
            return Err(Error::input("Parquet cannot hold rows that have no columns"));
        }
        for part in batch::split(batch) {
            if self.group.bytes >= GROUP_BYTES || self.group.rows >= GROUP_ROWS || self.would_overflow_keys(&part) {
                self.end_group()?;
            }
            self.group.bytes += batch::size(&part);
            self.group.rows += part.num_rows();
            self.group.batches.push(part);
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        self.end_group()?;
        while self.write_next()? {}
        self.file.into_inner().map_err(from_parquet)?.finish()
    }
}

/// Parquet has no seconds and no 64-bit dates. Left as they are, other readers would see bare integers.
fn stored_field(field: &FieldRef) -> FieldRef {
    let stored = match field.data_type() {
        DataType::Date64 => DataType::Date32,
        DataType::Time32(TimeUnit::Second) => DataType::Time32(TimeUnit::Millisecond),
        DataType::Timestamp(TimeUnit::Second, zone) => DataType::Timestamp(TimeUnit::Millisecond, zone.clone()),
        DataType::List(item) => DataType::List(stored_field(item)),
        DataType::LargeList(item) => DataType::LargeList(stored_field(item)),
        DataType::FixedSizeList(item, width) => DataType::FixedSizeList(stored_field(item), *width),
        DataType::Map(entries, sorted) => DataType::Map(stored_field(entries), *sorted),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(stored_field).collect()),
        _ => return field.clone(),
    };
    Arc::new(field.as_ref().clone().with_data_type(stored))
}
