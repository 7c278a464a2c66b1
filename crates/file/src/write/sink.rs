//! Puts encoded chunks in the file, and keeps the directory of where they went.

use arrow::datatypes::Schema;
use tatami_codec::{Candidate, Trial};
use tatami_expr::Bounds;
use tatami_runtime::{Error, Resources, Result};
use tatami_storage::{Block, Output};

use super::chunk::EncodedChunk;
use super::options::ResolvedOptions;
use super::schedule::Arranged;
use super::tiles::TileBuilder;
use super::{Closing, WriteOptions};
use crate::RequiredFeatures;
use crate::blob::EncodedRun;
use crate::bloom::BloomEntry;
use crate::layout::{
    BlobRun, BlobTable, ChunkEntry, ChunkNotes, ChunkTable, ColumnSummary, FileSummary, Footer, GroupSummary,
    PageTable, SectionId, Tiling, header, narrow, schema_to_bytes, to_record,
};

/// The most bytes of other columns' tables that are read along with the sort key's.
const BESIDE_KEY_BYTES: usize = 16 << 10;

/// A chunk whose pages or runs are in the file, and whose tables wait for the end of the group.
struct PlacedChunk {
    chunk: EncodedChunk,
    table: ChunkTable,
    data_bytes: u64,
    /// See [`WordTrial::estimates`](crate::blob::WordTrial::estimates).
    word_estimates: Option<[usize; 2]>,
}

pub(super) struct ChunkSink {
    /// Those that will follow the rows. The header has a flag that depends on them.
    pub sections: Vec<SectionId>,
    output: Output,
    footer: Footer,
    summary: FileSummary,
    /// The columns that were asked to be in the blob region.
    blob: Vec<usize>,
    group: Vec<PlacedChunk>,
    tiles: TileBuilder,
    /// Of the sort key, in the row of tiles that is being filled.
    key_bounds: Bounds,
    features: RequiredFeatures,
}

impl ChunkSink {
    pub fn new(
        output: Output,
        schema: &Schema,
        options: &WriteOptions,
        layout: &ResolvedOptions,
        resources: &Resources,
    ) -> Result<Self> {
        let columns = schema.fields().len();
        let footer = Footer {
            schema: schema_to_bytes(schema)?,
            field_ids: (0..narrow(columns)).collect(),
            group_rows: Vec::new(),
            groups_end: 0,
            tiling: Tiling::new(columns),
            tiles: Vec::new(),
            sort_key: layout.sort_key.map(narrow),
            key_bounds: Vec::new(),
            blob_fields: Vec::new(),
            summary: Block::default(),
            sections: Vec::new(),
            options: serde_json::to_string(options).map_err(Error::internal)?,
        };
        let summary = FileSummary { columns: vec![ColumnSummary::default(); columns], groups: Vec::new() };
        let tiles = TileBuilder::new(footer.tiling, columns, resources);
        let blob = layout.blob.clone();
        Ok(Self {
            sections: Vec::new(),
            output,
            footer,
            summary,
            blob,
            group: Vec::new(),
            tiles,
            key_bounds: Bounds::default(),
            features: RequiredFeatures::NONE,
        })
    }

    /// The output, with the header in it.
    fn output(&mut self) -> Result<&mut Output> {
        if self.output.position() == 0 {
            self.output.append(&header(&self.sections))?;
        }
        Ok(&mut self.output)
    }

    pub fn add_chunk(&mut self, mut chunk: EncodedChunk) -> Result<()> {
        let offset = self.output()?.position();
        let table = match chunk.table.take() {
            Some(table) => ChunkTable::Pages(PageTable { offset, ..table }),
            None => ChunkTable::Blobs(BlobTable::default()),
        };
        std::mem::take(&mut chunk.pages).iter().try_for_each(|page| self.output.append(page))?;
        self.output.append(&std::mem::take(&mut chunk.annex))?;
        self.group.push(PlacedChunk {
            chunk,
            table,
            data_bytes: self.output.position() - offset,
            word_estimates: None,
        });
        Ok(())
    }

    pub fn add_run(&mut self, blob: &Arranged, run: EncodedRun) -> Result<()> {
        let placed = &mut self.group[blob.column];
        if let ChunkTable::Blobs(table) = &mut placed.table {
            if table.runs.is_empty() {
                (table.piece_rows, table.piece_frames) = blob.plan.pieces_as_stored();
                placed.word_estimates = blob.words.estimates;
                if blob.words.encoder.is_some() {
                    placed.chunk.shared.clone_from(&blob.words.vocabulary);
                    self.features = self.features | RequiredFeatures::WORD_CODES;
                }
            }
            table.runs.push(BlobRun { offset: self.output.position(), dictionary: run.dictionary, frames: run.frames });
        }
        placed.data_bytes += run.bytes.len() as u64;
        self.output.append(&run.bytes)
    }

    pub fn end_group(&mut self, rows: usize) -> Result<()> {
        let tables_start = self.output()?.position();
        let entries = self.write_tables()?;
        let mut notes = Vec::new();
        let mut totals = GroupSummary::default();
        let columns = self.group.drain(..).zip(&entries).zip(&mut self.summary.columns);
        for ((PlacedChunk { mut chunk, table, data_bytes, word_estimates }, entry), summary) in columns {
            if let ChunkTable::Blobs(table) = &table {
                chunk.notes = blob_notes(entry, table, rows, word_estimates);
            }
            if entry.is_blob {
                totals.blob_bytes += data_bytes;
            } else {
                totals.page_bytes += data_bytes;
            }
            summary.add(entry, rows, &chunk.notes);
            notes.push(chunk.notes);
        }
        totals.notes = self.output.write_block(&to_record(&notes)?)?;
        totals.table_bytes = self.output.position() - tables_start;
        self.summary.groups.push(totals);
        self.footer.group_rows.push(narrow(rows));
        if let Some(key) = self.footer.sort_key {
            self.key_bounds.merge(&entries[key as usize].bounds[0]);
        }
        self.tiles.add_group(&entries)?;
        if self.tiles.open_groups == self.footer.tiling.groups { self.end_tile_row() } else { Ok(()) }
    }

    /// An annex costs a lookup one more read, so the tables of a chunk that has one are put where the read of the sort
    /// key's tables brings them too.
    fn write_tables(&mut self) -> Result<Vec<ChunkEntry>> {
        let key = self.footer.sort_key.map(|key| key as usize);
        let mut entries = Vec::new();
        let mut late = Vec::new();
        let mut room = key.map_or(0, |_| BESIDE_KEY_BYTES);
        for (column, PlacedChunk { chunk, table, data_bytes, .. }) in self.group.iter().enumerate() {
            let offset = self.output.position();
            let record = to_record(table)?;
            chunk.bloom.iter().try_for_each(|(bytes, _)| self.output.append(bytes))?;
            let is_key = key == Some(column);
            let bytes = record.len() + chunk.shared.len();
            let has_annex = matches!(table, ChunkTable::Pages(table) if !table.annex.is_empty());
            let mut entry = ChunkEntry {
                bounds: chunk.bounds.clone(),
                raw_bytes: chunk.raw_bytes as u64,
                data_bytes: *data_bytes,
                is_blob: matches!(table, ChunkTable::Blobs(_)),
                is_beside_key: has_annex && !is_key && bytes <= room,
                bloom: chunk.bloom.as_ref().map(|&(_, stripes)| BloomEntry { offset, stripes }),
                ..ChunkEntry::default()
            };
            if !is_key {
                entry.zones = self.output.write_block(&chunk.zones)?;
            }
            if is_key || entry.is_beside_key {
                room -= if is_key { 0 } else { bytes };
                late.push((is_key, column, record));
            } else {
                entry.table = self.output.write_block(&record)?;
                entry.shared = self.output.write_block(&chunk.shared)?;
            }
            entries.push(entry);
        }
        late.sort_by_key(|&(is_key, ..)| is_key);
        for (is_key, column, record) in late {
            let entry = &mut entries[column];
            let chunk = &self.group[column].chunk;
            if is_key {
                entry.zones = self.output.write_block(&chunk.zones)?;
            }
            entry.table = self.output.write_block(&record)?;
            entry.shared = self.output.write_block(&chunk.shared)?;
        }
        Ok(entries)
    }

    fn end_tile_row(&mut self) -> Result<()> {
        if self.footer.sort_key.is_some() {
            self.footer.key_bounds.push(std::mem::take(&mut self.key_bounds));
        }
        self.tiles.end_row()
    }

    pub fn close(mut self) -> Result<Closing> {
        if self.tiles.open_groups > 0 {
            self.end_tile_row()?;
        }
        self.footer.groups_end = self.output()?.position();
        let columns = self.summary.columns.iter().enumerate();
        let blobs = columns.filter(|(at, column)| self.blob.contains(at) || column.blob_bytes * 2 > column.bytes);
        self.footer.blob_fields = blobs.map(|(column, _)| narrow(column)).collect();
        let mut closing =
            Closing::new(self.output, self.footer, to_record(&self.summary)?, self.tiles.finished, self.sections);
        closing.require(self.features);
        Ok(closing)
    }
}

fn blob_notes(entry: &ChunkEntry, table: &BlobTable, rows: usize, estimates: Option<[usize; 2]>) -> ChunkNotes {
    let frames: usize = table.runs.iter().map(|run| run.frames.len()).sum();
    let dictionaries = table.runs.iter().filter(|run| run.dictionary.length > 0).count();
    let candidate = |encoding: &str, bytes| Candidate { encoding: encoding.to_owned(), bytes };
    let mut trials = vec![Trial {
        stream: "values".to_owned(),
        winner: "blob".to_owned(),
        candidates: vec![candidate("plain", entry.raw_bytes), candidate("blob", entry.data_bytes)],
        reason: format!(
            "at {} bytes a row, values are compressed in frames that are read one at a time \
             (frames: {frames}, dictionaries: {dictionaries})",
            entry.raw_bytes / rows as u64
        ),
    }];
    let has_words = entry.shared.length > 0;
    if let Some([as_text, as_words]) = estimates {
        let (winner, reason) = match has_words {
            true => ("words", "on a sample, codes for words compress better than the text"),
            false => ("zstd", "on a sample, codes for words save too little to be worth decoding"),
        };
        trials.push(Trial {
            stream: "frames".to_owned(),
            winner: winner.to_owned(),
            candidates: vec![candidate("zstd", as_text as u64), candidate("words", as_words as u64)],
            reason: reason.to_owned(),
        });
    }
    let encodings: &[&str] = if has_words { &["blob", "words", "zstd"] } else { &["blob", "zstd"] };
    ChunkNotes { encodings: encodings.iter().map(|&name| name.to_owned()).collect(), trials }
}
