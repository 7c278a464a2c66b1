//! Presents a version as a dataset.

pub(crate) mod catalog;
pub(crate) mod location;
