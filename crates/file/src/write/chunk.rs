//! The work that is done on one column of one group, off the caller's thread.

use arrow::array::ArrayRef;
use arrow::datatypes::Field;
use tatami_codec::{ChunkDecoder, EncodeOptions, encode_chunk};
use tatami_expr::Bounds;
use tatami_runtime::Result;

use super::choices::is_identifier;
use super::options::ResolvedOptions;
use crate::layout::{ChunkNotes, NextBlock, PageTable, narrow, to_record};
use crate::{bloom, zones};

/// What reading one entry of an annexed dictionary fetches, once or twice.
const ANNEX_PART_BYTES: usize = 16 << 10;

/// A chunk, all but its blob runs, before it has a place in the file.
#[derive(Default)]
pub(super) struct EncodedChunk {
    pub raw_bytes: usize,
    pub bounds: Vec<Bounds>,
    /// The stripes, and how many there are.
    pub bloom: Option<(Vec<u8>, u16)>,
    pub zones: Vec<u8>,
    pub shared: Vec<u8>,
    pub pages: Vec<Vec<u8>>,
    pub annex: Vec<u8>,
    /// Without its offset; `None` for blobs.
    pub table: Option<PageTable>,
    pub notes: ChunkNotes,
}

pub(super) struct ChunkJob {
    pub column: usize,
    pub parts: Vec<ArrayRef>,
    pub rows: usize,
    pub raw_bytes: usize,
    /// Of all the group's columns together.
    pub row_bytes: usize,
    pub is_blob: bool,
}

impl ChunkJob {
    pub fn run(self, field: &Field, layout: &ResolvedOptions) -> Result<EncodedChunk> {
        let Self { column, parts, rows, raw_bytes, row_bytes, is_blob } = self;
        let mut chunk = EncodedChunk { raw_bytes, ..EncodedChunk::default() };
        let mut has_bloom = layout.bloom.contains(&column);
        if is_blob {
            chunk.bounds = zones::overall(&zones::measure(&parts, [rows])?);
        } else {
            let encoded = encode_chunk(&parts, &EncodeOptions { row_bytes, ..layout.pages })?;
            let mut zones = zones::measure(&parts, encoded.pages.iter().map(|page| page.rows))?;
            if layout.sort_key == Some(column) {
                zones::sharpen(&parts, &mut zones)?;
            }
            has_bloom = has_bloom || (layout.sort_key != Some(column) && is_identifier(field, &parts, rows, &zones)?);
            chunk.bounds = zones::overall(&zones);
            if zones.len() > 1 {
                chunk.zones = to_record(&zones)?;
            }
            let encodings = ChunkDecoder::new(field.data_type(), &encoded.shared, raw_bytes)?.encodings();
            chunk.notes.encodings = encodings.into_iter().map(str::to_owned).collect();
            chunk.notes.trials = encoded.trials;
            chunk.table = Some(PageTable {
                offset: 0,
                pages: encoded.pages.iter().map(|page| (narrow(page.rows), NextBlock::of(&page.bytes))).collect(),
                annex: encoded.annex.chunks(ANNEX_PART_BYTES).map(NextBlock::of).collect(),
            });
            chunk.shared = encoded.shared;
            chunk.annex = encoded.annex;
            chunk.pages = encoded.pages.into_iter().map(|page| page.bytes).collect();
        }
        if has_bloom {
            chunk.bloom = Some(bloom::build(&parts, rows)?);
        }
        Ok(chunk)
    }
}
