//! A Parquet file's metadata. That of a row group is parsed only when the group is read.

use std::collections::BTreeSet;
use std::sync::Arc;

use parquet::basic::Type;
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::{Int96, Int96Type};
use parquet::errors::ParquetError;
use parquet::file::metadata::{
    ColumnChunkMetaData, FileMetaData, ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader,
    ParquetStatisticsPolicy,
};
use parquet::file::reader::ChunkReader;
use parquet::file::serialized_reader::SerializedPageReader;
use tatami_runtime::{Error, Place, Resources, Result, message, option};

use super::large_pages::LargePages;
use super::pages::{LOCAL_STEP_BYTES, WindowedChunks, range_of};
use super::thrift::RawFooter;
use crate::batch::BATCH_ROWS;
use crate::calendar::NANOS_PER_SECOND;
use crate::guard::from_parquet;
use crate::read::InputSource;

pub(super) struct ParquetFooter {
    pub file: FileMetaData,
    pub raw: RawFooter,
}

impl ParquetFooter {
    pub fn read(source: &InputSource) -> Result<Self> {
        let raw = RawFooter::new(footer_bytes(source)?)?;
        let head = ParquetMetaDataReader::decode_metadata(&raw.head()).map_err(damaged)?;
        Ok(Self { file: head.file_metadata().clone(), raw })
    }

    /// The metadata of a file that has only this row group.
    pub fn group(&self, group: usize) -> Result<ParquetMetaData> {
        let options = ParquetMetaDataOptions::new()
            .with_schema(self.file.schema_descr_ptr())
            .with_column_stats_policy(ParquetStatisticsPolicy::SkipAll);
        ParquetMetaDataReader::decode_metadata_with_options(&self.raw.group(group), Some(&options))
            .and_then(without_false_dictionaries)
            .map_err(damaged)
    }

    /// The leaves in the old 96-bit form that may hold dates such as 9999-12-31, where nanoseconds wrap around.
    pub fn leaves_beyond_nanoseconds(&self, source: &InputSource, resources: &Resources) -> Result<BTreeSet<usize>> {
        let columns = self.file.schema_descr().columns();
        let old: BTreeSet<_> =
            (0..columns.len()).filter(|&leaf| columns[leaf].physical_type() == Type::INT96).collect();
        // Spark keeps microseconds, so all its files get that one type, and need no scan.
        let mut pairs = self.file.key_value_metadata().into_iter().flatten();
        if old.is_empty() || pairs.any(|pair| pair.key.starts_with("org.apache.spark.")) {
            return Ok(old);
        }
        let mut found = BTreeSet::new();
        for place in 0..self.raw.groups() {
            let metadata = self.group(place)?;
            let group = metadata.row_group(0);
            let rows = usize::try_from(group.num_rows()).unwrap_or(0);
            for &leaf in &old {
                let chunk = group.column(leaf);
                let name = chunk.column_path().string();
                let in_chunk = |error: Error| error.at_all([Place::RowGroup(place), Place::column(&name)]);
                if !found.contains(&leaf) && is_beyond_nanoseconds(source, chunk, rows, resources).map_err(in_chunk)? {
                    found.insert(leaf);
                }
            }
        }
        Ok(found)
    }
}

pub(super) fn damaged(error: ParquetError) -> Error {
    Error::input(format_args!("the Parquet footer cannot be read ({error})"))
}

fn footer_bytes(source: &InputSource) -> Result<Vec<u8>> {
    let size = source.size()?;
    let tail = size.saturating_sub(LOCAL_STEP_BYTES)..size;
    let pages = WindowedChunks::new(source, vec![tail])?;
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
    footer.map(Vec::from).ok_or_else(|| {
        Error::input("this is not a whole Parquet file").with_hint(message![
            "it may be cut short, or in another format, which ",
            option("input_format"),
            " names"
        ])
    })
}

/// Some writers put zero for the offset of a dictionary that is not there. The library believes them.
fn without_false_dictionaries(metadata: ParquetMetaData) -> Result<ParquetMetaData, ParquetError> {
    let mut builder = metadata.into_builder();
    let mut groups = builder.take_row_groups();
    for chunk in groups.iter_mut().flat_map(|group| group.columns_mut()) {
        if chunk.dictionary_page_offset() == Some(0) {
            *chunk = chunk.clone().into_builder().set_dictionary_page_offset(None).build()?;
        }
    }
    Ok(builder.set_row_groups(groups).build())
}

fn is_beyond_nanoseconds(
    source: &InputSource,
    chunk: &ColumnChunkMetaData,
    rows: usize,
    resources: &Resources,
) -> Result<bool> {
    let bytes = WindowedChunks::new(source, vec![range_of(chunk)])?;
    let whole = SerializedPageReader::new(Arc::new(bytes.clone()), chunk, rows, None).map_err(from_parquet)?;
    let pages = LargePages::new(whole, bytes, chunk, resources.memory, true, resources);
    let mut reader = ColumnReaderImpl::<Int96Type>::new(chunk.column_descr_ptr(), Box::new(pages));
    loop {
        let mut values: Vec<Int96> = Vec::new();
        let read = reader.read_records(BATCH_ROWS, Some(&mut Vec::new()), Some(&mut Vec::new()), &mut values);
        if read.map_err(from_parquet)?.0 == 0 {
            return Ok(false);
        }
        if values.iter().any(|value| value.to_seconds().abs() >= i64::MAX / NANOS_PER_SECOND) {
            return Ok(true);
        }
    }
}
