//! Parquet, with row groups encoded on all threads.
//!
//! The library encodes the values, but is given one column at a time. Under `--memory 128MB`, exporting 10,000 columns
//! of 2,000 integers takes 1,082 MB of heap with its writer of whole row groups, and 54 MB this way.

mod categorical;
mod chunk;
mod columns;
mod footer;
mod schema;
mod wide;

use std::mem;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{DataType, FieldRef, SchemaRef};
use parquet::basic::{Compression, ZstdLevel};
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesPtr};
use parquet::file::writer::SerializedFileWriter;
use tatami_codec::ChunkFit;
use tatami_runtime::{Error, Pipeline, Place, Resources, Result};

use self::chunk::{EncodedLeaf, LeafColumn};
use self::columns::LeafArrays;
use self::footer::HoldingSink;
use self::schema::MapIndexes;
use self::wide::{WIDE_COLUMNS, WideGroup};
use super::{BatchWriter, OutputSink};
use crate::batch;
use crate::guard::{from_parquet, without_panics};
use crate::nested::{children, leaves};

/// Larger groups are hardly smaller on disk, and leave threads idle on all but large tables. A rule of thumb.
const GROUP_BYTES: usize = 32 << 20;
/// The size of row groups under the smallest memory budgets. A rule of thumb.
const MIN_GROUP_BYTES: usize = 2 << 20;
/// The most rows in a row group, which is the `parquet` crate's default too.
const GROUP_ROWS: usize = 1 << 20;
const ZSTD_LEVEL: i32 = 3;

pub(super) struct ParquetWriter<'a> {
    file: SerializedFileWriter<HoldingSink<'a>>,
    schema: SchemaRef,
    stored: Vec<FieldRef>,
    encoder: Arc<Encoder>,
    group: FillingGroup,
    group_rows: usize,
    group_bytes: usize,
    /// Ends a group before its categories outnumber their keys.
    fit: ChunkFit,
    encoded: Pipeline<EncodedLeaves>,
    /// The maps in which a row has had one key twice.
    repeating: MapIndexes,
    resources: Resources,
}

/// The rows that wait for their row group to be full.
enum FillingGroup {
    /// One task encodes all of it, while the next group fills.
    Narrow { batches: Vec<RecordBatch>, bytes: usize },
    /// A task encodes each band.
    Wide(WideGroup),
}

/// The chunks of a group or a band.
struct EncodedLeaves {
    chunks: Vec<EncodedLeaf>,
    repeating: MapIndexes,
}

/// What the tasks share.
struct Encoder {
    columns: Vec<LeafColumn>,
    properties: WriterPropertiesPtr,
}

impl Encoder {
    /// Encodes the columns from `first` on, of which each of `batches` has the same ones.
    fn encode(&self, first: usize, batches: &[Vec<ArrayRef>]) -> Result<Vec<EncodedLeaf>> {
        let count = batches.first().map_or(0, Vec::len);
        let encode = |(place, column): (usize, &LeafColumn)| {
            let parts: Vec<_> = batches.iter().map(|arrays| arrays[place].clone()).collect();
            without_panics(|| column.encode(&parts, &self.properties))
                .map_err(|error| error.at(Place::column(column.name())))
        };
        self.columns[first..first + count].iter().enumerate().map(encode).collect()
    }

    fn encode_group(&self, batches: Vec<RecordBatch>) -> Result<EncodedLeaves> {
        let mut repeating = MapIndexes::new();
        let mut arrays = Vec::new();
        for batch in batches {
            let columns = without_panics(|| LeafArrays::of(&batch))?;
            repeating.extend(columns.repeating);
            arrays.push(columns.arrays);
        }
        Ok(EncodedLeaves { chunks: self.encode(0, &arrays)?, repeating })
    }
}

impl<'a> ParquetWriter<'a> {
    pub fn new(sink: OutputSink<'a>, schema: &SchemaRef, resources: &Resources) -> Result<Self> {
        let stored: Vec<_> = schema.fields().iter().map(schema::stored_field).collect();
        let root = without_panics(|| schema::parquet_schema(&stored, &MapIndexes::new()).map_err(from_parquet))?;
        let mut schemas = schema::single_column_schemas(&root).map_err(from_parquet)?.into_iter();
        let mut columns = Vec::new();
        for field in &stored {
            for (leaf, schema) in leaves(std::slice::from_ref(field)).into_iter().zip(&mut schemas) {
                let is_ordered = leaf.dict_is_ordered() == Some(true);
                columns.push(LeafColumn { schema, is_nullable: field.is_nullable(), is_ordered });
            }
        }

        let level = ZstdLevel::try_new(ZSTD_LEVEL).map_err(from_parquet)?;
        let mut properties = WriterProperties::builder().set_compression(Compression::ZSTD(level));
        let mut group = FillingGroup::Narrow { batches: Vec::new(), bytes: 0 };
        if columns.len() > WIDE_COLUMNS {
            // Its chunks have about a page each, so indexes of pages would only repeat the footer.
            properties = properties.set_statistics_enabled(EnabledStatistics::Chunk).set_offset_index_disabled(true);
            group = FillingGroup::Wide(WideGroup::new(columns.len(), resources));
        }
        let properties = Arc::new(properties.build());
        // A power of two, so that small changes of the budget do not change the file.
        let group_bytes = 1 << (resources.memory / 3).clamp(MIN_GROUP_BYTES, GROUP_BYTES).ilog2();
        Ok(Self {
            file: SerializedFileWriter::new(HoldingSink::new(sink), root, properties.clone()).map_err(from_parquet)?,
            schema: schema.clone(),
            stored,
            encoder: Arc::new(Encoder { columns, properties }),
            group,
            group_rows: 0,
            group_bytes,
            fit: ChunkFit::default(),
            encoded: Pipeline::new(&resources.at_bytes_per_thread(3 * GROUP_BYTES)),
            repeating: MapIndexes::new(),
            resources: resources.clone(),
        })
    }

    fn is_group_full(&self) -> bool {
        self.group_rows >= GROUP_ROWS
            || match &self.group {
                FillingGroup::Narrow { bytes, .. } => *bytes >= self.group_bytes,
                FillingGroup::Wide(group) => group.is_full(self.group_bytes),
            }
    }

    fn push(&mut self, batch: RecordBatch) -> Result<()> {
        if self.is_group_full() || !self.fit.admit(batch.columns())? {
            self.end_group()?;
            self.fit.admit(batch.columns())?;
        }
        self.group_rows += batch.num_rows();
        match &mut self.group {
            FillingGroup::Narrow { batches, bytes } => {
                *bytes += batch::size(&batch);
                batches.push(batch);
                Ok(())
            }
            FillingGroup::Wide(group) => {
                let columns = without_panics(|| LeafArrays::of(&batch))?;
                self.repeating.extend(columns.repeating);
                group.push(&columns.arrays)
            }
        }
    }

    fn end_group(&mut self) -> Result<()> {
        self.fit = ChunkFit::default();
        if mem::take(&mut self.group_rows) == 0 {
            return Ok(());
        }
        let encoder = self.encoder.clone();
        match &mut self.group {
            FillingGroup::Narrow { batches, bytes } => {
                let batches = mem::take(batches);
                *bytes = 0;
                self.encoded.push(move || encoder.encode_group(batches));
                while self.encoded.is_full() && self.write_next()? {}
                Ok(())
            }
            FillingGroup::Wide(group) => {
                let resources = self.resources.at_bytes_per_thread(3 * GROUP_BYTES);
                let bands = resources.stream(group.take().into_iter().map(Ok), move |band| {
                    let first = band.first_column;
                    encoder.encode(first, &band.load()?)
                });
                self.write_group(bands)
            }
        }
    }

    fn write_next(&mut self) -> Result<bool> {
        let Some(EncodedLeaves { chunks, repeating }) = self.encoded.pop().transpose()? else { return Ok(false) };
        self.repeating.extend(repeating);
        self.write_group([Ok(chunks)]).map(|()| true)
    }

    fn write_group(&mut self, bands: impl IntoIterator<Item = Result<Vec<EncodedLeaf>>>) -> Result<()> {
        let mut group = self.file.next_row_group().map_err(from_parquet)?;
        for band in bands {
            band?.into_iter().try_for_each(|chunk| chunk.append_to(&mut group))?;
        }
        group.close().map(drop).map_err(from_parquet)
    }

    fn note_repeating_maps(&self) {
        fn count_maps(field: &FieldRef) -> usize {
            let inside: usize = children(field.data_type()).iter().map(count_maps).sum();
            inside + usize::from(matches!(field.data_type(), DataType::Map(..)))
        }
        let mut first = 0;
        for field in &self.stored {
            let maps = first..first + count_maps(field);
            first = maps.end;
            if self.repeating.range(maps).next().is_some() {
                self.resources.note(format_args!(
                    "column {:?} has a map with a repeated key, so that map is written as a list of keys and values",
                    field.name()
                ));
            }
        }
    }
}

impl BatchWriter for ParquetWriter<'_> {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        if batch.num_columns() == 0 && batch.num_rows() > 0 {
            return Err(Error::input("Parquet cannot hold rows that have no columns"));
        }
        batch::split(batch).try_for_each(|part| self.push(part))
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        self.end_group()?;
        while self.write_next()? {}
        for pair in schema::key_values(&self.schema, &self.repeating) {
            self.file.append_key_value_metadata(pair);
        }
        if self.repeating.is_empty() {
            self.file.finish().map_err(from_parquet)?;
        } else {
            // Of a map's repeated keys, Parquet's readers keep the last or refuse the file. A list loses nothing.
            self.note_repeating_maps();
            let root = schema::parquet_schema(&self.stored, &self.repeating).map_err(from_parquet)?;
            footer::finish_as(&mut self.file, root).map_err(from_parquet)?;
        }
        self.file.inner_mut().sink.take().map_or(Ok(()), OutputSink::finish)
    }
}
