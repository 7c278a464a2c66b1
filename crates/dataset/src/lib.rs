//! One [`Dataset`] over a file, a glob or a collection.
//!
//! A dataset is a schema and a list of [`Fragment`]s. This crate joins columns to their indexes, and
//! makes many files read as one table: row numbers, statistics and rankings are those of the whole. Of a
//! collection it knows only what the [`Catalog`] trait tells it.
//!
//! `tatami` re-exports [`Dataset`] and [`Scan`], so their methods that only other crates need are `#[doc(hidden)]`.
#![expect(clippy::cast_possible_truncation, reason = "a file holds at most u32::MAX rows")]

mod catalog;
mod dataset;
mod embed;
mod folders;
mod fragment;
mod groups;
mod index;
mod key_columns;
mod key_set;
mod live;
mod lookup;
mod open;
mod page;
mod projection;
mod refresh;
mod row_id;
mod row_number;
mod scan;
mod search;
mod selection;
mod shuffled;
mod stats;
mod table_schema;
mod take;
mod text;
mod unique_keys;
mod vectors;
mod verify;
mod wire;
mod writer;

pub use catalog::{Catalog, CatalogEntry};
pub use dataset::Dataset;
pub use embed::{Embedder, Embeddings};
pub use fragment::{
    Fragment, FragmentDescription, FragmentPlan, FragmentRows, FragmentTask, IndexNames, PartFile, PlanRequest, once,
};
pub use groups::RowRef;
pub use index::{IndexKind, IndexOverview, OpenIndex, PendingIndex, TEXT_SECTION, is_index, vector_section};
pub use key_columns::{KeyColumns, comparable_keys};
pub use lookup::{FindOptions, Found, keys_as_type};
pub use open::{Opens, note_unfinished, table_files};
pub use projection::{FILE_COLUMN, Projection, ROW_COLUMN, coded_type, evaluate};
pub use row_id::RowId;
pub use row_number::{FilePosition, RowNumber};
pub use scan::{Batches, Meter, Scan, Task, sample_ranks};
pub use search::{
    BatchQuery, DistributedSearch, EXPLAIN_COLUMN, Facet, Histogram, Hit, HitBatches, HitRows, RankingMode, Ranks,
    Retrieval, SCORE_COLUMN, SNIPPET_COLUMN, SearchRequest, SearchResponse, Searcher, SortBy, snippet_column,
    with_wide_keys,
};
pub use selection::Selection;
pub use shuffled::{ShuffleOptions, ShufflePosition, ShuffledScan};
pub use stats::Stats;
pub use table_schema::{FieldId, TableSchema};
pub use text::{check_indexable, column_of_field, strings_of, text_fields};
pub use wire::MessageKind;
pub use writer::{FileWriter, Layout};
