//! Opens a file, and answers what its footer knows.

mod annex;
mod cache;
mod claims;
mod copy;
mod describe;
mod fetch;
mod frames;
mod metadata;
mod rows;
mod take;
mod verify;

use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use arrow::datatypes::SchemaRef;
use bytes::Bytes;
use cache::CacheItem;
pub(crate) use claims::SharedClaims;
pub use describe::{ColumnDescription, Description, Region, RegionKind};
pub(crate) use metadata::{ChunkMap, TileEntry};
pub(crate) use rows::{ChunkRead, GroupRows};
pub(crate) use take::batch_of;
use tatami_expr::Bounds;
use tatami_runtime::{Error, Place, Result};
use tatami_storage::{Block, Object, Paged};

use crate::layout::{Footer, diagnose, parse_trailer, record, schema_from_bytes};
use crate::{RequiredFeatures, SectionId, WriteOptions};

/// How much of a file's end is read to open it. That holds the footer, and for most files the directory too.
const TAIL_BYTES: u64 = 48 << 10;

/// An open file. Clones share it, and any number of threads may read at once.
#[derive(Clone)]
pub struct Reader(Arc<ReaderState>);

struct ReaderState {
    file: fetch::BlockSource,
    footer: Footer,
    footer_block: Block,
    features: RequiredFeatures,
    schema: SchemaRef,
    /// Each group's first row, and then the number of rows.
    group_starts: Vec<u64>,
    sort_key: Option<usize>,
    pages_read: AtomicU64,
}

impl Reader {
    /// Opens a file with one read of its end, or two if its footer is long.
    pub fn open(object: Object) -> Result<Self> {
        let location = object.location().clone();
        Self::open_knowing(object, RequiredFeatures::KNOWN).map_err(|error| error.at(location))
    }

    pub(crate) fn open_knowing(object: Object, known: RequiredFeatures) -> Result<Self> {
        let tail = object.read_tail(TAIL_BYTES)?;
        let size = object.size()?;
        let (footer_block, features) = parse_trailer(&tail, size, known)?.ok_or_else(|| diagnose(&object))?;
        let file = fetch::BlockSource::new(object, size - tail.len() as u64);
        cache::put(file.id, CacheItem::Tail, tail.len(), tail);
        let footer: Footer = record::decode(&record::decompress(&file.block(footer_block)?)?)?;
        let schema = schema_from_bytes(&footer.schema)?;
        footer.check(schema.fields().len())?;
        let ends = footer.group_rows.iter().scan(0, |end, &rows| {
            *end += u64::from(rows);
            Some(*end)
        });
        let group_starts = std::iter::once(0).chain(ends).collect();
        let sort_key = footer.field_ids.iter().position(|&id| Some(id) == footer.sort_key);
        let pages_read = AtomicU64::new(0);
        Ok(Self(Arc::new(ReaderState {
            file,
            footer,
            footer_block,
            features,
            schema,
            group_starts,
            sort_key,
            pages_read,
        })))
    }

    /// The columns.
    pub fn schema(&self) -> &SchemaRef {
        &self.0.schema
    }

    /// Each column's id, which outlives a change of its name or place.
    pub fn field_ids(&self) -> &[u32] {
        &self.0.footer.field_ids
    }

    /// How many rows there are.
    pub fn rows(&self) -> u64 {
        self.0.group_starts[self.groups()]
    }

    /// How many row groups there are.
    pub fn groups(&self) -> usize {
        self.0.footer.group_rows.len()
    }

    /// The rows of a group; none if there is no such group.
    pub fn group_rows(&self, group: usize) -> Range<u64> {
        let start = |group: usize| self.0.group_starts[group.min(self.groups())];
        start(group)..start(group.saturating_add(1))
    }

    /// The column by which the rows ascend.
    pub fn sort_key(&self) -> Option<usize> {
        self.0.sort_key
    }

    /// Whether most of a column is in the blob region.
    pub fn is_blob(&self, column: usize) -> bool {
        self.field_ids().get(column).is_some_and(|id| self.0.footer.blob_fields.contains(id))
    }

    /// The stored file.
    pub fn object(&self) -> &Object {
        &self.0.file.object
    }

    /// The options that the file was written with; the defaults if they are not this version's.
    pub fn options(&self) -> WriteOptions {
        serde_json::from_str(&self.0.footer.options).unwrap_or_default()
    }

    /// How many pages and blob frames have been read through this reader and its clones.
    pub fn pages_read(&self) -> u64 {
        self.0.pages_read.load(Relaxed)
    }

    /// A column's bounds over the whole file.
    pub fn bounds(&self, column: usize) -> Result<Bounds> {
        self.check_columns(&[column])?;
        Ok(self.placed(self.summary())?.columns[column].bounds.clone())
    }

    /// What a reader must understand to read the file.
    pub fn features(&self) -> RequiredFeatures {
        self.0.features
    }

    /// Its sections, in order.
    pub fn sections(&self) -> impl Iterator<Item = SectionId> {
        self.0.footer.sections.iter().map(|section| section.id)
    }

    /// A section's body and head. Nothing is read.
    pub fn section(&self, id: SectionId) -> Result<Option<(Paged, Bytes)>> {
        let Some(section) = self.0.footer.section(id) else { return Ok(None) };
        Ok(Some((Paged::new(self.object().clone(), section.body)?, Bytes::copy_from_slice(&section.head))))
    }

    pub(crate) fn footer(&self) -> &Footer {
        &self.0.footer
    }

    pub(crate) fn rows_in(&self, group: usize) -> usize {
        self.0.footer.group_rows[group] as usize
    }

    pub(crate) fn check_columns(&self, columns: &[usize]) -> Result<()> {
        self.check_number("column", columns.iter().map(|&column| column as u64), self.field_ids().len() as u64)
    }

    fn check_number(&self, what: &str, mut numbers: impl Iterator<Item = u64>, count: u64) -> Result<()> {
        let outside = numbers.find(|&number| number >= count);
        let refusal = |number| Error::usage(format_args!("there is no {what} {number}: the file has {count}"));
        self.placed(outside.map_or(Ok(()), |number| Err(refusal(number))))
    }

    pub(crate) fn placed<T>(&self, result: Result<T>) -> Result<T> {
        result.map_err(|error| error.at(self.object().location()))
    }

    /// Names the file and the chunk in an error.
    pub(crate) fn in_chunk<T>(&self, group: usize, column: usize, result: Result<T>) -> Result<T> {
        result.map_err(|error| {
            let name = self.schema().field(column).name();
            error.at_all([Place::file(self.object().location()), Place::RowGroup(group), Place::column(name)])
        })
    }
}

impl fmt::Debug for Reader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Reader").field(self.object().location()).finish()
    }
}
