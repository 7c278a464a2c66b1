//! Turns a change into the next version, while other writers race to do the same.

pub(crate) mod edit;
pub(crate) mod protocol;
pub(crate) mod roles;
mod vectors;
