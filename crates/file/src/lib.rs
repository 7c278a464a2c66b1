//! The tatami file: layout, writer, reader and pruning.

mod sort;

pub use sort::Sorter;
