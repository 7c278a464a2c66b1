//! Changes columns without rewriting rows: new values go to side parts, and new names only to the manifest.

pub(crate) mod backfill;
mod backfill_file;
pub(crate) mod embed;
pub(crate) mod join;
pub(crate) mod merge;
pub(crate) mod reshape;
pub(crate) mod spool;
pub(crate) mod update;
