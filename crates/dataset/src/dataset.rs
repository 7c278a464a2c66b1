//! A schema and the files that hold its rows.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::UInt64Array;
use arrow::datatypes::SchemaRef;
use tatami_runtime::{Error, Resources, Result};
use tatami_search::IndexSpec;
use tatami_storage::Location;

use crate::search::SearchCache;
use crate::{Catalog, Fragment, Stats};

/// A table that can be scanned, looked up and searched. It stays at the version it was opened at, and its reads
/// fail once a purge or a vacuum has removed that version.
///
/// Clones are cheap, and share open files and caches.
#[derive(Clone)]
pub struct Dataset {
    pub(crate) shared: Arc<Shared>,
    pub(crate) resources: Resources,
}

pub(crate) struct Shared {
    location: Location,
    schema: SchemaRef,
    key: Option<String>,
    fragments: Vec<Fragment>,
    /// The `_row` at which each fragment starts, and then the total.
    starts: Vec<u64>,
    pub search: SearchCache,
    catalog: Option<Arc<dyn Catalog>>,
}

impl Dataset {
    /// Joins `fragments` in order. Each holds some of the columns of `schema`, in types that widen to it.
    pub fn from_fragments(
        location: Location,
        schema: SchemaRef,
        key: Option<String>,
        fragments: Vec<Fragment>,
        resources: &Resources,
    ) -> Self {
        Self::new(location, schema, key, fragments, None, resources)
    }

    /// A version of a collection, with one fragment for each of the files that `catalog` lists.
    pub fn from_catalog(
        location: Location,
        schema: SchemaRef,
        key: Option<String>,
        fragments: Vec<Fragment>,
        catalog: Arc<dyn Catalog>,
        resources: &Resources,
    ) -> Self {
        Self::new(location, schema, key, fragments, Some(catalog), resources)
    }

    fn new(
        location: Location,
        schema: SchemaRef,
        key: Option<String>,
        fragments: Vec<Fragment>,
        catalog: Option<Arc<dyn Catalog>>,
        resources: &Resources,
    ) -> Self {
        let starts = running_totals(fragments.iter().map(Fragment::live_rows));
        let search = SearchCache::new(0..fragments.len(), resources);
        let shared = Shared { location, schema, key, fragments, starts, search, catalog };
        Self { shared: shared.into(), resources: resources.clone() }
    }

    /// What lists its files, if it is a version of a collection.
    pub fn catalog(&self) -> Option<&dyn Catalog> {
        self.shared.catalog.as_deref()
    }

    /// Fails with [`ErrorKind::NotFound`](tatami_runtime::ErrorKind) if that version or its collection has been removed.
    /// Every read does this. The answer is up to a few seconds old.
    #[inline]
    pub fn check_not_removed(&self) -> Result<()> {
        self.catalog().map_or(Ok(()), Catalog::check_not_removed)
    }

    /// That version's number.
    pub fn version(&self) -> Option<u64> {
        self.catalog().map(Catalog::version)
    }

    /// The index that a collection's files have, even if it has no files.
    pub(crate) fn declared_index(&self) -> Option<&IndexSpec> {
        self.catalog()?.declared_index()
    }

    /// The same dataset, whose searches open and rank only these of its files. Rows keep their numbers.
    #[must_use]
    pub fn searching_files(&self, files: Range<usize>) -> Self {
        let Shared { location, schema, key, fragments, starts, search, catalog } = &*self.shared;
        let files = files.start.min(fragments.len())..files.end.min(fragments.len());
        if files == search.files {
            return self.clone();
        }
        let shared = Shared {
            location: location.clone(),
            schema: schema.clone(),
            key: key.clone(),
            fragments: fragments.clone(),
            starts: starts.clone(),
            search: SearchCache::new(files, &self.resources),
            catalog: catalog.clone(),
        };
        Self { shared: shared.into(), resources: self.resources.clone() }
    }

    /// The same dataset, working under other resources.
    #[must_use]
    pub fn with_resources(&self, resources: Resources) -> Self {
        Self { shared: self.shared.clone(), resources }
    }

    /// The threads and memory that its work runs under.
    pub fn resources(&self) -> &Resources {
        &self.resources
    }

    /// The file, glob or collection that was opened.
    pub fn location(&self) -> &Location {
        &self.shared.location
    }

    /// The columns, without `_row` and `_file`.
    pub fn schema(&self) -> &SchemaRef {
        &self.shared.schema
    }

    /// The column that [`Dataset::get`] looks up: the collection's key, or the sort key.
    pub fn key(&self) -> Option<&str> {
        self.shared.key.as_deref()
    }

    /// The number of rows.
    pub fn rows(&self) -> u64 {
        self.first_row(self.fragments().len())
    }

    /// The files, in row order.
    pub fn fragments(&self) -> &[Fragment] {
        &self.shared.fragments
    }

    /// The names of the columns that some file keeps in its blob region. This opens every file.
    pub fn blob_columns(&self) -> Result<Vec<String>> {
        let mut blobs = Vec::new();
        for reader in self.io_resources().map(self.fragments(), Fragment::reader)? {
            for (column, field) in reader.schema().fields().iter().enumerate() {
                if reader.is_blob(column) && !blobs.contains(field.name()) {
                    blobs.push(field.name().clone());
                }
            }
        }
        Ok(blobs)
    }

    /// The files opened, and the pages and bytes read, since the dataset was opened.
    pub fn stats(&self) -> Stats {
        Stats::of_files(self.fragments()).plus(self.catalog().map(Catalog::io).unwrap_or_default())
    }

    /// The `_row` of a fragment's first live row.
    pub fn first_row(&self, fragment: usize) -> u64 {
        self.shared.starts[fragment]
    }

    /// The fragment that holds `_row`, and the row's position in its file.
    pub(crate) fn locate(&self, row: u64) -> Result<(usize, u64)> {
        if row >= self.rows() {
            return Err(Error::usage(format_args!("there is no row {row} among {}", self.rows())).at(self.location()));
        }
        let fragment = self.shared.starts.partition_point(|&start| start <= row) - 1;
        let rank = row - self.first_row(fragment);
        Ok((fragment, self.fragments()[fragment].live()?.map_or(rank, |live| live.position(rank))))
    }

    /// The `_row` of a live row of a fragment's file.
    pub(crate) fn row_number(&self, fragment: usize, position: u64) -> Result<u64> {
        Ok(self.first_row(fragment) + self.fragments()[fragment].live()?.map_or(position, |live| live.rank(position)))
    }

    /// The `_row` of each of some live rows of a fragment's file.
    pub(crate) fn row_numbers(&self, fragment: usize, positions: impl Iterator<Item = u64>) -> Result<UInt64Array> {
        let first = self.first_row(fragment);
        Ok(match self.fragments()[fragment].live()? {
            Some(live) => UInt64Array::from_iter_values(positions.map(|position| first + live.rank(position))),
            None => UInt64Array::from_iter_values(positions.map(|position| first + position)),
        })
    }

    /// The resources for work that mostly waits for reads.
    pub fn io_resources(&self) -> Resources {
        self.location().io_resources(&self.resources)
    }
}

/// Runs both, at the same time if they wait on the network to reach `location`.
pub fn side_by_side<A: Send, B>(
    location: &Location,
    first: impl Fn() -> A + Sync,
    second: impl FnOnce() -> B,
) -> (A, B) {
    std::thread::scope(|scope| {
        let thread =
            location.is_remote().then(|| std::thread::Builder::new().spawn_scoped(scope, &first).ok()).flatten();
        let second = second();
        (thread.and_then(|thread| thread.join().ok()).unwrap_or_else(&first), second)
    })
}

/// Zero, and the sum after each item.
pub(crate) fn running_totals(counts: impl Iterator<Item = u64>) -> Vec<u64> {
    let mut total = 0;
    let sums = counts.map(|count| {
        total += count;
        total
    });
    std::iter::once(0).chain(sums).collect()
}

impl fmt::Debug for Dataset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Dataset({}: {} rows in {} files)", self.location(), self.rows(), self.fragments().len())
    }
}
