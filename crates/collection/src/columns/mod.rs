//! Changes columns without rewriting rows: new values go to side parts, and new names only to the manifest.

pub(crate) mod backfill;
mod backfill_file;
pub(crate) mod embed;
pub(crate) mod join;
pub(crate) mod merge;
pub(crate) mod new_parts;
pub(crate) mod part_writer;
pub(crate) mod reshape;
pub(crate) mod roles;
pub(crate) mod row_cursor;
pub(crate) mod spool;
pub(crate) mod update;
