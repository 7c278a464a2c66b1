//! One dataset over a file, a glob or a collection.
