//! Finds the rows of a dataset that repeat each other, and those that repeat other texts.
//!
//! - `dedupe`: from rows to clusters of equal or similar ones, and to a commit that marks or deletes them.
//! - `overlap`: from some texts to the rows that share an n-gram of words with them.
//! - `scratch`: the structures that both spill to disk once memory is full.
//!
//! Words are those of the search index, unstemmed. `docs/curation.md` has the rules that users rely on.
#![expect(clippy::cast_possible_truncation, reason = "rows are counted in a usize, and hashes are cut on purpose")]

mod columns;
mod dedupe;
mod keys;
mod overlap;
mod scan;
mod scratch;

pub use dedupe::{Cluster, DedupeJob, DedupeOptions, Deduped, Keep, TaskRunner, Workers};
pub use overlap::{OverlapOptions, overlap};
