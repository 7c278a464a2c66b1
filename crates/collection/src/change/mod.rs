//! The changes other than an add: deleting, blocking, purging, compacting, restoring and vacuuming.

pub(crate) mod block;
pub(crate) mod compact;
pub(crate) mod copies;
pub(crate) mod define;
pub(crate) mod delete;
pub(crate) mod purge;
pub(crate) mod restore;
pub(crate) mod sweep;
pub(crate) mod vacuum;
