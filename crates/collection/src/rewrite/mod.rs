//! Writes data files, new or merged, and the side parts that give them other columns or indexes.

pub(crate) mod categories;
pub(crate) mod fill;
pub(crate) mod merge;
pub(crate) mod new_file;
pub(crate) mod new_parts;
pub(crate) mod part_writer;
pub(crate) mod reindex;
pub(crate) mod row_cursor;
pub(crate) mod stale_vectors;
