//! The BM25F index: analysis, building, queries and exact top k.

pub mod analyser;
pub mod query;
mod snippet;
mod spec;

pub use query::{MatchMode, Query};
pub use snippet::{Highlighter, Snippet};
pub use spec::{Field, IndexSpec, Language, MAX_FIELDS};
