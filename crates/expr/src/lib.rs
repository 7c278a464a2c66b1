//! Filters, and the one order and equality of values that filters, statistics and sorting share.
//!
//! A [`Filter`] is parsed or built, then bound to a schema. The resulting [`Predicate`] is evaluated on arrays, or
//! tested against [`Bounds`] and [`bloom`] filters to skip rows unread.
//!
//! ```
//! use arrow::array::record_batch;
//! use tatami_expr::{Filter, col};
//!
//! let batch = record_batch!(("status", Int16, [200, 404, 200]), ("lang", Utf8, ["en", "en", "de"]))?;
//! let filter = Filter::parse("status < 300")?.and(col("lang").eq("en"));
//! let passed = filter.bind(&batch.schema())?.evaluate_batch(&batch)?;
//! assert_eq!(passed.iter().collect::<Vec<_>>(), [true, false, false]);
//! # Ok::<(), tatami_runtime::Error>(())
//! ```

pub mod bloom;
mod bounds;
mod filter;
mod group_cache;
mod partition;
mod path;
mod predicate;
pub mod schema;
mod value;

pub use bounds::{BOUND_BYTES, Bounds};
pub use filter::{
    Column, Comparison, Compiled, Filter, Literal, MAX_FILTER_BYTES, MAX_FILTER_DEPTH, MAX_SQL_CONDITIONS, Operand,
    Outline, SqlEngine, SqlTest, Stability, col, escaped_by_backslash, matches,
};
pub use group_cache::{FindGroups, GroupCache, MAX_GROUP_SLOTS};
pub use partition::{Clutter, Partition};
pub use path::ColumnPath;
pub use predicate::{Evidence, Predicate, Verdict};
pub use value::{Keys, compare_keys, is_ordered, keys_to_array, parse_keys, value_type};
