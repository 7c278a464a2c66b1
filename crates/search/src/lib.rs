//! The BM25F index: analysis, building, queries and exact top k.

pub mod analyser;
mod build;
mod execute;
mod index;
mod layout;
pub mod query;
mod snippet;
mod spec;
#[cfg(test)]
mod tests;
mod vector;

pub use build::{IndexBuilder, TextRows, merge, verify};
pub use execute::{Hit, MAX_PREFIX_TERMS, Ranking, Search, Segment, Statistics, WordScore};
pub use index::{FieldDescription, Index, IndexDescription};
pub use query::{MatchMode, Query};
pub use snippet::{Highlighter, Snippet};
pub use spec::{Field, IndexSpec, Language, MAX_FIELDS};

/// The hint for an index that needs something unknown.
const NEWER: &str = "a newer tatami wrote it: upgrade, or build it again with `tatami index`";
