//! What a dataset asks of the collection that lists its files. Plain files have no catalog.

use std::any::Any;

use arrow::array::ArrayRef;
use roaring::RoaringBitmap;
use tatami_expr::Predicate;
use tatami_file::Reader;
use tatami_runtime::{Resources, Result};
use tatami_search::IndexSpec;
use tatami_storage::IoStats;
use tatami_vector::VectorSpec;

use crate::Dataset;

/// One version of a list of files, and what is known of them without opening any.
///
/// Files are given by their index among the dataset's fragments.
pub trait Catalog: Any + Send + Sync {
    /// The number of the version.
    fn version(&self) -> u64;

    /// Fails once this version has been removed. Every read calls it, so it must be quick.
    fn check_not_removed(&self) -> Result<()>;

    /// The index that every file has, which is known even if there are no files.
    fn declared_index(&self) -> Option<&IndexSpec>;

    /// The vector indexes that its files are given. Any other that a file holds is out of date.
    fn declared_vectors(&self) -> &[VectorSpec];

    /// The column in which no two live rows have the same value, if there is one.
    fn unique_key(&self) -> Option<&str>;

    /// Pairs of a key and a file that may hold it, sorted. Keys are numbered in order, leaving out nulls.
    fn files_with_keys(&self, keys: &ArrayRef) -> Result<Vec<(usize, usize)>>;

    /// For each file, whether it may hold a row that passes `predicate`.
    fn may_match(&self, predicate: &Predicate) -> Result<Vec<bool>>;

    /// The latest version, if that is another one. It takes over the files that `opened` has open.
    fn refresh(&self, opened: &Dataset) -> Result<Option<Dataset>>;

    /// Commits a version in which every file has the index `spec`.
    fn reindex(&self, spec: &IndexSpec, resources: &Resources) -> Result<()>;

    /// Commits a version in which every file has the vector index `spec`.
    fn index_vectors(&self, spec: &VectorSpec, resources: &Resources) -> Result<()>;

    /// Checks what it says of the files against the files themselves.
    fn verify(&self) -> Result<()>;

    /// What it has read, other than data files.
    fn io(&self) -> IoStats;
}

/// What a catalog knows of one file.
pub trait CatalogEntry: Send + Sync {
    /// The file's rows, deleted ones included.
    fn rows(&self) -> u64;

    /// How many row groups it has.
    fn groups(&self) -> usize;

    /// How many of its rows are deleted.
    fn deleted_rows(&self) -> u64;

    /// Reads the positions of its deleted rows.
    fn deleted(&self) -> Result<RoaringBitmap>;

    /// Opens the file.
    fn open(&self) -> Result<Reader>;
}
