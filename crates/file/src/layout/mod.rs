//! The structures that say where everything in a file is. `docs/format.md` gives their bytes.
//!
//! They are stored field by field without names, so no field of theirs, or of the types that they hold, may ever be
//! added, moved or changed. A record grows by a second structure after its first.

mod directory;
mod ends;
mod features;
mod footer;
#[cfg(test)]
mod forgery;
pub mod record;
mod summary;
mod table;

pub(crate) use directory::{ChunkEntry, Tiling};
pub use ends::has_magic;
pub(crate) use ends::{HEADER_BYTES, TRAILER_BYTES, diagnose, header, is_header, parse_trailer, trailer};
pub use features::RequiredFeatures;
pub(crate) use footer::{Footer, Section};
pub use footer::{SectionId, schema_from_bytes, schema_to_bytes};
pub(crate) use record::to_record;
pub(crate) use summary::{ChunkNotes, ColumnSummary, FileSummary, GroupSummary};
pub(crate) use table::{BlobRun, BlobTable, ChunkTable, NextBlock, PageTable, blocks_from};

/// The most rows that a file holds.
pub const MAX_ROWS: u64 = u32::MAX as u64;
/// The most rows that a row group holds.
pub const MAX_GROUP_ROWS: usize = 1 << 24;

/// An offset, length or row of a file as an index into memory.
#[inline]
#[expect(clippy::cast_possible_truncation, reason = "addresses have 64 bits, as is asserted")]
pub(crate) const fn index(number: u64) -> usize {
    const { assert!(usize::BITS == u64::BITS) };
    number as usize
}

/// A row of a group, the number of one of its pages, pieces or frames, or a place in a frame.
#[inline]
#[expect(clippy::cast_possible_truncation, reason = "groups and values are limited far below 32 bits")]
pub(crate) const fn narrow(number: usize) -> u32 {
    number as u32
}
