//! The directory: an entry for each chunk, stored in tiles so that a reader loads only the part that it needs.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use tatami_expr::Bounds;
use tatami_storage::Block;

use crate::bloom::BloomEntry;

const TILE_COLUMNS: usize = 32;
const TILE_ENTRIES: usize = 256;

/// One column of one row group.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct ChunkEntry {
    /// Of the column, then of each field that is reached through structs alone.
    pub bounds: Vec<Bounds>,
    /// The size of the values in memory.
    pub raw_bytes: u64,
    /// The size of the pages or the blob runs.
    pub data_bytes: u64,
    pub is_blob: bool,
    /// Whether `table` and `shared` lie right before the sort key's zones, to be read with them.
    pub is_beside_key: bool,
    pub bloom: Option<BloomEntry>,
    /// The bounds of each page. Empty where `bounds` says as much.
    pub zones: Block,
    pub table: Block,
    /// What the pages share. For blobs it is the vocabulary, or empty if they hold no word codes.
    pub shared: Block,
}

/// How many groups and columns a tile spans. Tiles, and the entries in one, go by group and then by column.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Tiling {
    pub groups: usize,
    pub columns: usize,
}

impl Tiling {
    pub fn new(columns: usize) -> Self {
        let columns = columns.clamp(1, TILE_COLUMNS);
        Self { groups: TILE_ENTRIES / columns, columns }
    }

    /// The tile and the place in it of a chunk, in a file of `columns`.
    pub fn locate(self, group: usize, column: usize, columns: usize) -> (usize, usize) {
        let tile = group / self.groups * columns.div_ceil(self.columns) + column / self.columns;
        (tile, group % self.groups * self.band(column / self.columns, columns).len() + column % self.columns)
    }

    /// The columns of each row's tile of this number.
    pub fn band(self, number: usize, columns: usize) -> Range<usize> {
        number * self.columns..columns.min((number + 1) * self.columns)
    }
}
