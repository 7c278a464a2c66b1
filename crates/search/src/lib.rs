//! The BM25F index: analysis, building, queries and exact top k.
//!
//! - [`analyser`]: from text to terms. [`query`]: from the text of a query to a tree of terms.
//! - `build`: from rows, or from other indexes, to an index. `layout`: the bytes of that index.
//! - `execute`: from a query and some indexes to hits, counts or what another [`Collector`] makes. `simd`: its
//!   primitives.
//! - `snippet`: the passage of a hit that shows the query best.
//!
//! `docs/query-execution.md` follows a query through them, and `docs/glossary.md` has the terms.

pub mod analyser;
mod build;
mod edits;
mod execute;
mod index;
mod layout;
pub mod query;
mod simd;
mod snippet;
mod spec;
#[cfg(test)]
mod tests;
mod tradeoff;

pub use analyser::Analyser;
pub use build::{IndexBuilder, TextRows, can_merge, merge, verify};
pub use execute::{
    Collector, HitSink, JoinBudget, JoinedIndex, MAX_PREFIX_TERMS, MatchCount, NearTerm, Needs, ParallelCollector,
    Ranking, ScoredRow, Search, Segment, SegmentMatches, Statistics, StoredText, TopK, WordScore, near_terms,
};
pub use index::{FieldDescription, Index, IndexDescription};
pub use query::{MatchMode, Query};
pub use snippet::{Highlighter, Snippet};
pub use spec::{Field, IndexSpec, Language, MAX_FIELDS};
pub use tradeoff::{PositionChoice, Tradeoff};

/// The hint for an index that needs something unknown.
fn newer_index_hint() -> tatami_runtime::Message {
    use tatami_runtime::{Action, action, message};
    message!["a newer tatami wrote it: upgrade, or build it again with ", action(Action::Index)]
}
