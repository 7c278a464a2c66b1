//! Finds a version, and reads what it holds.

pub(crate) mod contents;
pub(crate) mod file_entry;
pub(crate) mod fragments;
pub(crate) mod key_search;
pub(crate) mod keys;
pub(crate) mod pruning;
pub(crate) mod snapshot;
pub(crate) mod tags;
pub(crate) mod verify;
pub(crate) mod versions;
pub(crate) mod watch;
