//! Adds rows: stages them in new files, and commits those with each input and each key once.

pub(crate) mod added;
pub(crate) mod append;
pub(crate) mod blocklist_filter;
pub(crate) mod conflicts;
pub(crate) mod retype;
pub(crate) mod stage;
pub(crate) mod staged;
pub(crate) mod touched;
pub(crate) mod upsert;
