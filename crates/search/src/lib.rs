//! The BM25F index: analysis, building, queries and exact top k.
