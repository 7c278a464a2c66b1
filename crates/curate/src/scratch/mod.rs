//! Structures that hold what fits in their share of the memory, and keep the rest in a scratch file.

mod array;
mod file;
mod groups;
mod log;

pub(crate) use array::PagedArray;
pub(crate) use groups::{Entry, Groups, MAX_ROWS};
pub(crate) use log::WordLog;
