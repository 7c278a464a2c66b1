//! What a chunk's table holds: where its pages, or its blob frames, are.

use serde::{Deserialize, Serialize};
use tatami_storage::{Block, checksum};

/// A block whose offset is not stored, since it starts where the one before it ends.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct NextBlock {
    pub length: u64,
    pub checksum: [u8; 4],
}

impl NextBlock {
    pub fn of(bytes: &[u8]) -> Self {
        Self { length: bytes.len() as u64, checksum: checksum(bytes).to_le_bytes() }
    }
}

/// The blocks of `parts`, the first of which is at `offset`.
pub(crate) fn blocks_from(offset: u64, parts: impl IntoIterator<Item = NextBlock>) -> impl Iterator<Item = Block> {
    parts.into_iter().scan(offset, |next, part| {
        let block = Block { offset: *next, length: part.length, checksum: u32::from_le_bytes(part.checksum) };
        *next = block.range().end;
        Some(block)
    })
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum ChunkTable {
    Pages(PageTable),
    Blobs(BlobTable),
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct PageTable {
    pub offset: u64,
    /// Each page's rows and bytes.
    pub pages: Vec<(u32, NextBlock)>,
    /// The chunk's annex, which follows its pages, in parts that are read apart.
    pub annex: Vec<NextBlock>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct BlobTable {
    pub runs: Vec<BlobRun>,
    /// How many rows each piece has, in row order.
    pub piece_rows: Vec<u32>,
    /// The frame that holds each piece. Frames are numbered through all runs.
    pub piece_frames: Vec<u32>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct BlobRun {
    pub offset: u64,
    /// Empty if the frames need none.
    pub dictionary: NextBlock,
    pub frames: Vec<NextBlock>,
}
