//! Compressed columns that you can scan, filter and look up by key, and a BM25F index over the same rows, in one file.
//!
//! Rows go in and come out as Arrow [`RecordBatch`](arrow::array::RecordBatch)es.
//!
//! ```
//! use tatami::arrow::array::{AsArray, record_batch};
//! use tatami::{WriterOptions, col};
//!
//! # fn main() -> tatami::Result<()> {
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("pages.tatami");
//! let batch = record_batch!(
//!     ("url", Utf8, ["https://a/1", "https://a/2", "https://b/1"]),
//!     ("lang", Utf8, ["en", "en", "de"]),
//!     ("body", Utf8, ["zone maps skip pages", "block max skips postings", "ein Block"])
//! )?;
//! let mut writer = WriterOptions::default().sort_key("url").index("body", 1.0).create(&path, batch.schema())?;
//! writer.write(&batch)?;
//! writer.commit()?;
//!
//! let pages = tatami::open(&path)?;
//! let hits = pages.search("block max").filter(col("lang").eq("en")).top(10)?;
//! assert_eq!(hits["url"].as_string::<i32>().value(0), "https://a/2");
//! assert_eq!(pages.scan().filter(col("lang").eq("de")).count()?, 1);
//! # Ok(())
//! # }
//! ```
//!
//! | To | Start at |
//! | --- | --- |
//! | write batches | [`WriterOptions`] |
//! | turn Parquet, JSON, CSV or WARC into a file | [`convert`] |
//! | scan, look up and search | [`open`], [`Dataset`] |
//! | keep many files as one table | [`collection`], [`sdb`] |
//! | write rows in another format | [`Export`] |
//! | see what a file is made of | [`inspect::Report`] |
//! | run SQL | `Context`, with the `sql` feature |

pub mod collection;
mod convert;
mod export;
mod indexing;
mod query_run;
mod request;
pub mod sdb;
#[cfg(feature = "sql")]
pub mod sql;
mod table;
mod typed;
mod writer;

use std::path::Path;

pub use arrow;
pub use convert::{ConvertOptions, Converted, convert, write};
pub use export::{Export, Format};
pub use indexing::{Fields, IndexRequest, ON_THE_FLY_BYTES, Stemming, index, index_afresh, open_for_search};
pub use query_run::{QueryRun, RunAnswer, RunFormat, RunQuery};
pub use request::{IndexChoice, ReadRequest, WriteRequest, option_from_json};
#[cfg(feature = "sql")]
pub use sql::Context;
pub use table::{Rows, Table};
pub use tatami_dataset::{
    Batches, Dataset, FILE_COLUMN, FileWriter as Writer, FindOptions, Found, Fragment, Hit, Layout, Projection,
    ROW_COLUMN, RowId, RowRef, SCORE_COLUMN, SNIPPET_COLUMN, Scan, Searcher, Selection, Stats,
};
pub use tatami_dataset::{DistributedSearch, EXPLAIN_COLUMN, HitRows, SearchRequest, SearchResponse};
pub use tatami_expr::{Filter, col, matches, parse_keys};
pub use tatami_file::{Compression, WriteOptions};
pub use tatami_formats as formats;
pub use tatami_inspect as inspect;
pub use tatami_runtime::{
    Action, ActionMention, Argument, Cancel, DEFAULT_MEMORY, Error, ErrorKind, ErrorText, MemoryGate, Message,
    OptionMention, Place, Progress, Resources, Result, RustWording, Unit, Wording, action, message, option, redact,
};
pub use tatami_runtime::{NamedOptions, OptionValue};
pub use tatami_search::{Field, IndexSpec, Language, MatchMode, Query, Snippet, WordScore};
pub use tatami_storage::{Location, discard_unfinished, set_remote_resources};
pub use typed::{parse_size, read_lines, split_names};
pub use writer::WriterOptions;

/// Opens a `.tatami` file, a glob of them or a collection, on disk or at a URL.
///
/// [`Dataset::open`] also takes a version, and the threads and memory to use.
pub fn open(source: impl AsRef<Path>) -> Result<Dataset> {
    Dataset::open(&locate(source.as_ref())?, None, &Resources::default())
}

/// Bounds what all the open files of the process keep in memory: index pages, page tables, dictionaries and
/// what was read of remote files.
pub fn set_cache_limit(bytes: usize) {
    tatami_storage::set_cache_limit(bytes / 4 * 3);
    tatami_file::set_cache_limit(bytes / 4);
}

fn locate(path: &Path) -> Result<Location> {
    path.to_str().map_or_else(|| Ok(path.into()), Location::parse)
}
