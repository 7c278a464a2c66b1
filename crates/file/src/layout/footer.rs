//! The footer: the schema, the row groups and the way to everything else.

use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use arrow::ipc::convert::{IpcSchemaEncoder, try_fb_to_schema};
use arrow::ipc::writer::DictionaryTracker;
use flatbuffers::VerifierOptions;
use serde::{Deserialize, Serialize};
use tatami_codec::MAX_NESTING;
use tatami_expr::Bounds;
use tatami_runtime::{Error, Result};
use tatami_storage::{Block, Extent};

use super::{MAX_GROUP_ROWS, MAX_ROWS, Tiling};

/// Names a section within its file. The file gives its bytes no meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SectionId {
    /// What it holds. A reader passes over kinds that it does not know.
    pub kind: u32,
    /// The id of the field that it is about, if it is about one.
    pub field: Option<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Section {
    pub id: SectionId,
    pub body: Extent,
    pub head: Vec<u8>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Footer {
    pub schema: Vec<u8>,
    /// Each column's id, which outlives a change of its name or place.
    pub field_ids: Vec<u32>,
    pub group_rows: Vec<u32>,
    /// Where the last row group ends.
    pub groups_end: u64,
    pub tiling: Tiling,
    pub tiles: Vec<Block>,
    /// The id of the sort key.
    pub sort_key: Option<u32>,
    /// The top of the key index: the key's bounds in each row of tiles.
    pub key_bounds: Vec<Bounds>,
    /// The ids of the columns that are mostly in the blob region.
    pub blob_fields: Vec<u32>,
    pub summary: Block,
    pub sections: Vec<Section>,
    /// What the writer was asked for, as JSON, so that options may come and go.
    pub options: String,
}

impl Footer {
    pub fn section(&self, id: SectionId) -> Option<&Section> {
        self.sections.iter().find(|section| section.id == id)
    }

    pub fn section_ids(&self) -> Vec<SectionId> {
        self.sections.iter().map(|section| section.id).collect()
    }

    /// Checks what readers take for granted.
    pub fn check(&self, columns: usize) -> Result<()> {
        let tiling = self.tiling;
        let spans = 1..=usize::from(u16::MAX);
        let is_sound = spans.contains(&tiling.groups)
            && spans.contains(&tiling.columns)
            && self.field_ids.len() == columns
            && self.group_rows.iter().all(|&rows| (1..=MAX_GROUP_ROWS).contains(&(rows as usize)))
            && self.group_rows.iter().map(|&rows| u64::from(rows)).sum::<u64>() <= MAX_ROWS
            && self.sort_key.is_none_or(|key| self.field_ids.contains(&key));
        let tile_rows = self.group_rows.len().div_ceil(tiling.groups.max(1));
        let is_complete = self.tiles.len() == tile_rows * columns.div_ceil(tiling.columns.max(1))
            && self.key_bounds.len() == self.sort_key.map_or(0, |_| tile_rows);
        if is_sound && is_complete { Ok(()) } else { Err(Error::corrupt("the footer is damaged")) }
    }
}

/// A schema as an Arrow IPC `Schema` table. Fails for one that would not come back as it is.
pub fn schema_to_bytes(schema: &Schema) -> Result<Vec<u8>> {
    let mut dictionaries = DictionaryTracker::new(false);
    let encoded = IpcSchemaEncoder::new().with_dictionary_tracker(&mut dictionaries).schema_to_fb(schema);
    match schema_from_bytes(encoded.finished_data()) {
        Ok(back) if *back == *schema => Ok(encoded.finished_data().to_vec()),
        _ => Err(Error::limit("the schema cannot be stored: it is too wide, or has dictionaries of dictionaries")),
    }
}

/// The reverse of [`schema_to_bytes`].
pub fn schema_from_bytes(bytes: &[u8]) -> Result<SchemaRef> {
    let damaged = |error: &dyn std::fmt::Display| Error::corrupt(format_args!("its schema is damaged: {error}"));
    // Each level of a type is a table, and a few more lie above and below them.
    let limits = VerifierOptions { max_depth: MAX_NESTING + 8, ..VerifierOptions::default() };
    let root = arrow::ipc::root_as_schema_with_opts(&limits, bytes).map_err(|error| damaged(&error))?;
    try_fb_to_schema(root).map(Arc::new).map_err(|error| damaged(&error))
}
