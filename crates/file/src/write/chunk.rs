//! The work that is done on one column of one group, off the caller's thread.

use arrow::array::ArrayRef;
use arrow::datatypes::Field;
use tatami_codec::{Decoder, encode_chunk};
use tatami_expr::Bounds;
use tatami_runtime::Result;

use super::choices::is_identifier;
use super::options::Layout;
use crate::layout::{ChunkNotes, Part, narrow, to_record};
use crate::{bloom, zones};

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
    pub page_entries: Vec<(u32, Part)>,
    pub notes: ChunkNotes,
}

pub(super) struct ChunkJob {
    pub column: usize,
    pub parts: Vec<ArrayRef>,
    pub rows: usize,
    pub raw_bytes: usize,
    pub is_blob: bool,
}

impl ChunkJob {
    pub fn run(self, field: &Field, layout: &Layout) -> Result<EncodedChunk> {
        let Self { column, parts, rows, raw_bytes, is_blob } = self;
        let mut chunk = EncodedChunk { raw_bytes, ..EncodedChunk::default() };
        let mut has_bloom = layout.bloom.contains(&column);
        if is_blob {
            chunk.bounds = zones::overall(&zones::measure(&parts, [rows])?);
        } else {
            let encoded = encode_chunk(&parts, &layout.pages)?;
            let zones = zones::measure(&parts, encoded.pages.iter().map(|page| page.rows))?;
            has_bloom = has_bloom || (layout.sort_key != Some(column) && is_identifier(field, &parts, rows, &zones)?);
            chunk.bounds = zones::overall(&zones);
            if zones.len() > 1 {
                chunk.zones = to_record(&zones)?;
            }
            let encodings = Decoder::new(field.data_type(), &encoded.shared)?.encodings();
            chunk.notes.encodings = encodings.into_iter().map(str::to_owned).collect();
            chunk.notes.trials = encoded.trials;
            chunk.shared = encoded.shared;
            chunk.page_entries = encoded.pages.iter().map(|page| (narrow(page.rows), Part::of(&page.bytes))).collect();
            chunk.pages = encoded.pages.into_iter().map(|page| page.bytes).collect();
        }
        if has_bloom {
            chunk.bloom = Some(bloom::build(&parts, rows)?);
        }
        Ok(chunk)
    }
}
