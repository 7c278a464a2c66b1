//! The tatami file: layout, writer, reader and pruning.
