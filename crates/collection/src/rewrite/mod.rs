//! Writes data files: new ones, merged ones, and copies with another index.

pub(crate) mod categories;
pub(crate) mod fill;
pub(crate) mod merge;
pub(crate) mod new_file;
pub(crate) mod reindex;
