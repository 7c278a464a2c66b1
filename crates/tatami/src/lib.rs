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
//! | remove duplicates, or find a benchmark's questions | [`dedupe`], [`overlap`] |
//! | write rows in another format | [`Export`] |
//! | shuffle rows for training | [`Dataset::shuffled`], [`Export::shuffle`] |
//! | see what a file is made of | [`inspect::Report`] |
//! | run SQL | `Context`, with the `sql` feature |

pub mod collection;
mod convert;
mod curate;
mod export;
mod indexing;
#[doc(hidden)]
pub mod internal;
mod lists;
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
pub use curate::{DedupeAction, dedupe, dedupe_rows, overlap, overlap_rows};
pub use export::{Export, Format};
pub use indexing::{Fields, IndexRequest, index, index_vectors};
pub use query_run::{QueryRun, RunAnswer, RunFormat, RunQuery};
pub use request::{ReadRequest, WriteRequest};
#[cfg(feature = "sql")]
pub use sql::Context;
pub use table::Rows;
pub use tatami_curate::{Cluster, DedupeOptions, Deduped, Keep, OverlapOptions};
pub use tatami_dataset::{
    BatchQuery, Batches, Dataset, DistributedSearch, Embedder, Embeddings, Facet, FileWriter as Writer, Histogram, Hit,
    HitBatches, HitRows, Layout, RankingMode, Ranks, Retrieval, RowRef, Scan, SearchRequest, SearchResponse, Searcher,
    Selection, SortBy, Stats,
};
pub use tatami_dataset::{ShuffleOptions, ShufflePosition, ShuffledScan};
pub use tatami_expr::{Column, Filter, Literal, col, matches};
pub use tatami_file::{Compression, WriteOptions};
pub use tatami_runtime::{
    Action, ActionMention, Argument, Cancel, Error, ErrorKind, ErrorText, Message, NamedOptions, OptionMention,
    OptionValue, Place, Progress, Resources, Result, RustWording, Unit, Wording,
};
pub use tatami_search::{Analyser, Field, IndexSpec, Language, MatchMode, PositionChoice, Query, Snippet, WordScore};
pub use tatami_storage::{Entry, Location, set_cache_limit};
pub use tatami_vector::{Metric, VectorSpec};
pub use writer::WriterOptions;

// Not public, but the modules of this crate import them from here, as they do the rest.
use indexing::index_afresh;
use internal::{FILE_COLUMN, Fragment, Projection, Table, option_from_json};

/// The options for reading and writing other formats.
pub mod formats {
    pub use tatami_formats::{
        Chunking, Codec, CsvOptions, DateOrder, DecimalMark, Extract, InputFormat, OutputFormat, PrintOptions,
        ReadOptions, Rejects, silence_caught_panics,
    };
}

/// What a dataset is made of: a [`Report`](inspect::Report), and its parts.
pub mod inspect {
    pub use tatami_inspect::{
        Candidate, CollectionReport, ColumnReport, FileReport, GroupReport, GroupScan, IndexField, IndexPart,
        IndexReport, InspectOptions, Outcome, Part, Region, RegionKind, Report, ScanReport, Stretch, Tally, Trial,
        Value, VectorReport,
    };
}

/// Opens a `.tatami` file, a glob of them or a collection, on disk or at a URL.
///
/// [`Dataset::open`] also takes a version, and the threads and memory to use.
pub fn open(source: impl AsRef<Path>) -> Result<Dataset> {
    Dataset::open(&locate(source.as_ref())?, None, &Resources::default())
}

fn locate(path: &Path) -> Result<Location> {
    path.to_str().map_or_else(|| Ok(path.into()), Location::parse)
}
