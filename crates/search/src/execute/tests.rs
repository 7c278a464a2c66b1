//! Compares searches with scoring every row.
