//! Compressed columns and a BM25F index in one file.
