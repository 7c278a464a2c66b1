//! Runs a query: the exact top k, the count, the matching rows, and the parts of a score.
//!
//! A [`plan::Plan`] is the query with the whole source's statistics, which fix each word's weight and the order in
//! which scores are added. For each file it becomes a [`matcher::Matcher`] over that file's lists. Matchers hand each
//! other batches of rows, and drop a row as soon as its bound falls short of the k-th score so far.

mod collector;
mod compile;
mod count;
mod expansion;
mod footprint;
mod group;
mod matcher;
mod part;
mod peeling;
mod phrase;
mod plan;
mod prefix;
mod scoring;
mod search;
mod statistics;
mod union;
mod word;

pub use expansion::MAX_PREFIX_TERMS;
pub use scoring::Ranking;
pub use search::{Hit, Search, Segment, WordScore};
pub use statistics::Statistics;
