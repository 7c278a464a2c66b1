//! Runs a query. `docs/query-execution.md` follows one from its text to its hits.
//!
//! 1. [`Search`] looks the query's terms up in every segment, through a [`reader::SegmentReader`] for each.
//! 2. The summed [`Statistics`] give the [`plan::QueryPlan`] each term's weight, and the order in which scores are
//!    added.
//! 3. For each segment, the plan is compiled to a tree of [`matcher::Matcher`]s over that segment's posting lists.
//! 4. Matchers hand batches of rows to a [`Collector`]. One that wants only the best rows has a threshold, and a row
//!    is dropped as soon as the most that it could score falls short of that.

mod analysed_rows;
mod boolean;
mod collector;
mod compile;
mod count;
mod expansion;
mod joined;
mod matcher;
mod max_score;
mod near;
mod parallel;
mod phrase;
mod plan;
mod preference;
mod prefix;
mod prefix_memory;
mod prefix_words;
mod pruning;
mod rarest_first;
mod reader;
mod scoring;
mod search;
mod segment_matches;
mod shared_threshold;
mod spelling;
mod statistics;
mod stored_text;
mod term;
mod top_k;

pub use collector::{Collector, MatchCount, Needs};
pub use joined::{JoinBudget, JoinedIndex};
pub use parallel::ParallelCollector;
pub use prefix_words::MAX_PREFIX_TERMS;
pub use pruning::HitSink;
pub use scoring::Ranking;
pub use search::{ScoredRow, Search, Segment, WordScore};
pub use segment_matches::SegmentMatches;
pub(crate) use spelling::SPELLING_CACHE;
pub use spelling::{NearTerm, near_terms};
pub use statistics::Statistics;
pub use stored_text::StoredText;
pub(crate) use stored_text::TEXT_CACHE;
pub use top_k::TopK;
