//! The changes other than an add: deleting, blocking, purging, compacting, tagging, restoring and vacuuming.

pub(crate) mod block;
pub(crate) mod compact;
pub(crate) mod copies;
pub(crate) mod define;
pub(crate) mod delete;
pub(crate) mod diff;
pub(crate) mod purge;
pub(crate) mod purge_marks;
pub(crate) mod purge_tagged;
pub(crate) mod restore;
pub(crate) mod sweep;
pub(crate) mod tag;
pub(crate) mod vacuum;
