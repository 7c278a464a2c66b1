//! What a file is made of, read from its summary alone.

use serde::Serialize;
use tatami_codec::Trial;
use tatami_expr::Bounds;
use tatami_runtime::{Error, Result};

use super::Reader;
use crate::layout::{ChunkNotes, ColumnSummary, HEADER_BYTES, TRAILER_BYTES, record};
use crate::{SectionId, WriteOptions};

/// A whole file.
#[derive(Clone, Debug, Serialize)]
pub struct Description {
    /// How many rows it has.
    pub rows: u64,
    /// Its size.
    pub bytes: u64,
    /// The size of its [`RegionKind::Index`] regions.
    pub index_bytes: u64,
    /// How many rows each group has.
    pub group_rows: Vec<u32>,
    /// What it was written with.
    pub options: WriteOptions,
    /// Its parts in order, which cover every byte. None is empty.
    pub regions: Vec<Region>,
    /// Its columns. The trials are those of each column's first chunk with a value.
    pub columns: Vec<ColumnDescription>,
}

/// A stretch of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Region {
    /// What it holds.
    pub kind: RegionKind,
    /// The row group that it is part of.
    pub group: Option<usize>,
    /// Where it starts.
    pub offset: u64,
    /// How many bytes it has.
    pub length: u64,
}

/// What a [`Region`] holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RegionKind {
    /// The magic number and the version.
    Header,
    /// A group's pages.
    Pages,
    /// A group's large values.
    Blobs,
    /// A group's bloom filters, zone maps, page tables and dictionaries.
    Tables,
    /// A section that the caller knows as an index.
    Index,
    /// Any other section.
    Section,
    /// The summary, and the entry of every chunk.
    Directory,
    /// The footer and the trailer.
    Footer,
}

/// A column, in the whole file or in one row group.
#[derive(Clone, Debug, Default, Serialize)]
pub struct ColumnDescription {
    /// Its name.
    pub name: String,
    /// All that it takes in the file: pages, blobs, tables, dictionaries and bloom filters.
    pub bytes: u64,
    /// The size of its values in memory.
    pub raw_bytes: u64,
    /// The part of `bytes` that is in the blob region.
    pub blob_bytes: u64,
    /// The part of `bytes` that is bloom filters, which a full scan does not read.
    pub bloom_bytes: u64,
    /// Its least and greatest value, and how many are null.
    pub bounds: Bounds,
    /// The encodings in use, outermost first.
    pub encodings: Vec<String>,
    /// What each candidate encoding would have cost, and why the winner won.
    pub trials: Vec<Trial>,
}

impl Reader {
    /// Describes the file, with at most one read whatever its size. `is_index` tells its sections apart.
    pub fn describe(&self, is_index: impl Fn(SectionId) -> bool) -> Result<Description> {
        let summary = self.placed(self.summary())?;
        let footer = self.footer();
        let mut parts = vec![(RegionKind::Header, None, HEADER_BYTES)];
        for (number, group) in summary.groups.iter().enumerate() {
            let kinds = [RegionKind::Pages, RegionKind::Blobs, RegionKind::Tables];
            let lengths = [group.page_bytes, group.blob_bytes, group.table_bytes];
            parts.extend(kinds.into_iter().zip(lengths).map(|(kind, length)| (kind, Some(number), length)));
        }
        for section in &footer.sections {
            let kind = if is_index(section.id) { RegionKind::Index } else { RegionKind::Section };
            parts.push((kind, None, section.body.stored_length()));
        }
        parts.push((RegionKind::Directory, None, self.0.footer_block.offset.saturating_sub(footer.summary.offset)));
        parts.push((RegionKind::Footer, None, self.0.footer_block.length + TRAILER_BYTES as u64));
        let mut regions = Vec::new();
        let mut offset = 0u64;
        for (kind, group, length) in parts.into_iter().filter(|&(_, _, length)| length > 0) {
            regions.push(Region { kind, group, offset, length });
            offset = offset.saturating_add(length);
        }
        let indexes = regions.iter().filter(|region| region.kind == RegionKind::Index);
        Ok(Description {
            rows: self.rows(),
            bytes: self.object().size()?,
            index_bytes: indexes.map(|region| region.length).fold(0, u64::saturating_add),
            group_rows: footer.group_rows.clone(),
            options: self.options(),
            regions,
            columns: self.named(summary.columns.iter().cloned()),
        })
    }

    /// Describes the columns of one row group.
    pub fn describe_group(&self, group: usize) -> Result<Vec<ColumnDescription>> {
        self.check_number("row group", std::iter::once(group as u64), self.groups() as u64)?;
        let mut columns = vec![ColumnSummary::default(); self.field_ids().len()];
        self.placed(self.add_group(group, &mut columns))?;
        Ok(self.named(columns.into_iter()))
    }

    /// Adds each chunk of a group to its column's summary.
    pub(super) fn add_group(&self, group: usize, columns: &mut [ColumnSummary]) -> Result<()> {
        let stored = self.0.file.block(self.summary()?.groups[group].notes)?;
        let notes: Vec<ChunkNotes> = record::decode(&record::decompress(&stored)?)?;
        if notes.len() != columns.len() {
            return Err(Error::corrupt(format_args!("the notes on row group {group} are damaged")));
        }
        let entries = self.entries(&(0..columns.len()).map(|column| (group, column)).collect::<Vec<_>>())?;
        for ((column, entry), notes) in columns.iter_mut().zip(entries).zip(notes) {
            column.add(&entry, self.rows_in(group), &notes);
        }
        Ok(())
    }

    fn named(&self, columns: impl Iterator<Item = ColumnSummary>) -> Vec<ColumnDescription> {
        let describe = |(column, name): (ColumnSummary, &String)| {
            let ColumnSummary { bounds, raw_bytes, bytes, blob_bytes, bloom_bytes, notes } = column;
            let (name, ChunkNotes { encodings, trials }) = (name.clone(), notes);
            ColumnDescription { name, bytes, raw_bytes, blob_bytes, bloom_bytes, bounds, encodings, trials }
        };
        columns.zip(self.schema().fields().iter().map(|field| field.name())).map(describe).collect()
    }
}
