//! Results that depend on the matches' values in a column: facets, histograms, sorted hits, and one hit for each value.
//!
//! All work on [codes](codes::ColumnCodes), small numbers that order as the values do, and never on the values themselves.

mod cache;
mod codes;
mod facets;
mod histogram;
mod order;

pub(super) use cache::CodeCache;
pub use facets::Facet;
pub(super) use facets::ValueCounts;
pub use histogram::Histogram;
