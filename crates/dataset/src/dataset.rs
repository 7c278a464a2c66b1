//! A schema and the files that hold its rows.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use arrow::array::UInt64Array;
use arrow::datatypes::SchemaRef;
use tatami_runtime::{Error, Resources, Result};
use tatami_search::IndexSpec;
use tatami_storage::Location;

use crate::search::SearchCache;
use crate::{Catalog, FilePosition, Fragment, RowNumber, Stats, TableSchema, once};

/// A table that can be scanned, looked up and searched. It stays at the version it was opened at, and its reads
/// fail once a purge or a vacuum has removed that version.
///
/// Clones are cheap, and share open files and caches.
#[derive(Clone)]
pub struct Dataset {
    pub(crate) shared: Arc<DatasetState>,
    pub(crate) resources: Resources,
}

pub(crate) struct DatasetState {
    location: Location,
    table: TableSchema,
    key: Option<String>,
    fragments: Vec<Fragment>,
    /// The `_row` at which each fragment starts, and then the total.
    first_rows: Vec<RowNumber>,
    pub search: SearchCache,
    catalog: Option<Arc<dyn Catalog>>,
}

impl Dataset {
    /// Joins `fragments` in order. Each holds some of the columns of `schema`, in types that widen to it.
    #[doc(hidden)]
    pub fn from_fragments(
        location: Location,
        schema: SchemaRef,
        key: Option<String>,
        fragments: Vec<Fragment>,
        resources: &Resources,
    ) -> Self {
        Self::from_table(location, TableSchema::numbered(schema), key, fragments, resources)
    }

    /// The same, for a table whose columns have ids of their own.
    pub(crate) fn from_table(
        location: Location,
        table: TableSchema,
        key: Option<String>,
        fragments: Vec<Fragment>,
        resources: &Resources,
    ) -> Self {
        Self::new(location, table, key, fragments, None, resources)
    }

    /// The same table, made of other fragments and with no catalog.
    pub(crate) fn with_fragments(&self, fragments: Vec<Fragment>, resources: &Resources) -> Self {
        let DatasetState { location, table, key, .. } = &*self.shared;
        Self::from_table(location.clone(), table.clone(), key.clone(), fragments, resources)
    }

    /// A version of a collection, with one fragment for each of the files that `catalog` lists.
    #[doc(hidden)]
    pub fn from_catalog(
        location: Location,
        table: TableSchema,
        key: Option<String>,
        fragments: Vec<Fragment>,
        catalog: Arc<dyn Catalog>,
        resources: &Resources,
    ) -> Self {
        Self::new(location, table, key, fragments, Some(catalog), resources)
    }

    fn new(
        location: Location,
        table: TableSchema,
        key: Option<String>,
        mut fragments: Vec<Fragment>,
        catalog: Option<Arc<dyn Catalog>>,
        resources: &Resources,
    ) -> Self {
        fragments.iter_mut().for_each(|fragment| fragment.join(&table));
        let first_rows = running_totals(fragments.iter().map(Fragment::live_rows)).map(RowNumber).collect();
        let search = SearchCache::new((0..fragments.len()).collect(), &fragments, resources);
        let shared = DatasetState { location, table, key, fragments, first_rows, search, catalog };
        Self { shared: shared.into(), resources: resources.clone() }
    }

    /// What lists its files, if it is a version of a collection.
    #[doc(hidden)]
    pub fn catalog(&self) -> Option<&dyn Catalog> {
        self.shared.catalog.as_deref()
    }

    /// Fails with [`ErrorKind::NotFound`](tatami_runtime::ErrorKind) if that version or its collection has been removed.
    /// Every read does this. The answer is up to a few seconds old.
    #[inline]
    pub(crate) fn check_not_removed(&self) -> Result<()> {
        self.catalog().map_or(Ok(()), Catalog::check_not_removed)
    }

    /// Its version, if it is a collection.
    pub fn version(&self) -> Option<u64> {
        self.catalog().map(Catalog::version)
    }

    /// The index that a collection's files have, even if it has no files.
    pub(crate) fn declared_index(&self) -> Option<&IndexSpec> {
        self.catalog()?.declared_index()
    }

    /// The same dataset, whose searches open and rank only these of its files. Rows keep their numbers.
    #[must_use]
    #[doc(hidden)]
    pub fn searching_files(&self, files: impl IntoIterator<Item = usize>) -> Self {
        let DatasetState { location, table, key, fragments, first_rows, search, catalog } = &*self.shared;
        let files: BTreeSet<usize> = files.into_iter().filter(|&file| file < fragments.len()).collect();
        let files = Vec::from_iter(files);
        if files == search.files {
            return self.clone();
        }
        let shared = DatasetState {
            location: location.clone(),
            table: table.clone(),
            key: key.clone(),
            fragments: fragments.clone(),
            first_rows: first_rows.clone(),
            search: SearchCache::new(files, fragments, &self.resources),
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
        self.shared.table.arrow()
    }

    /// The column that [`Dataset::get`] looks up: the collection's key, or the sort key.
    pub fn key(&self) -> Option<&str> {
        self.shared.key.as_deref()
    }

    /// The number of rows.
    pub fn rows(&self) -> u64 {
        self.first_row(self.fragments().len()).0
    }

    /// The files, in row order.
    #[doc(hidden)]
    pub fn fragments(&self) -> &[Fragment] {
        &self.shared.fragments
    }

    /// The names of the columns that are left out of a hit unless it asks for them: large text, and embeddings.
    #[doc(hidden)]
    pub fn long_columns(&self) -> Result<Vec<String>> {
        let find = || Ok([self.blob_columns()?, self.embedding_columns()?].concat());
        once(&self.shared.search.long_columns, find).cloned()
    }

    /// The names of the columns that some file keeps in its blob region. This opens every file.
    #[doc(hidden)]
    pub fn blob_columns(&self) -> Result<Vec<String>> {
        let fields = self.schema().fields();
        let blobs_of = |fragment: &Fragment| {
            let mut names = Vec::new();
            for (column, field) in fields.iter().enumerate() {
                if fragment.is_blob(column)? {
                    names.push(field.name());
                }
            }
            Ok(names)
        };
        let mut blobs = Vec::new();
        for name in self.io_resources().map(self.fragments(), blobs_of)?.into_iter().flatten() {
            if !blobs.contains(name) {
                blobs.push(name.clone());
            }
        }
        Ok(blobs)
    }

    /// The files opened, and the pages and bytes read, since the dataset was opened.
    pub fn stats(&self) -> Stats {
        Stats::of_files(self.fragments()).plus(self.catalog().map(Catalog::io).unwrap_or_default())
    }

    /// The `_row` of a fragment's first live row.
    #[doc(hidden)]
    pub fn first_row(&self, fragment: usize) -> RowNumber {
        self.shared.first_rows[fragment]
    }

    /// The fragment that holds a row, and the row's position there.
    pub(crate) fn locate(&self, row: RowNumber) -> Result<(usize, FilePosition)> {
        if row.0 >= self.rows() {
            let error = Error::usage(format_args!("there is no row {} among {}", row.0, self.rows()));
            return Err(error.at(self.location()));
        }
        let fragment = self.shared.first_rows.partition_point(|&first| first <= row) - 1;
        let rank = row.0 - self.first_row(fragment).0;
        let live = self.fragments()[fragment].live()?;
        Ok((fragment, live.map_or(FilePosition(rank), |live| live.position(rank))))
    }

    /// The `_row` of a live row of a fragment.
    pub(crate) fn row_number(&self, fragment: usize, position: FilePosition) -> Result<RowNumber> {
        let rank = self.fragments()[fragment].live()?.map_or(position.0, |live| live.rank(position));
        Ok(RowNumber(self.first_row(fragment).0 + rank))
    }

    /// The `_row` column of some live rows of a fragment.
    pub(crate) fn row_numbers(
        &self,
        fragment: usize,
        positions: impl Iterator<Item = FilePosition>,
    ) -> Result<UInt64Array> {
        let RowNumber(first) = self.first_row(fragment);
        Ok(match self.fragments()[fragment].live()? {
            Some(live) => UInt64Array::from_iter_values(positions.map(|position| first + live.rank(position))),
            None => UInt64Array::from_iter_values(positions.map(|position| first + position.0)),
        })
    }

    /// The resources for work that mostly waits for reads.
    #[doc(hidden)]
    pub fn io_resources(&self) -> Resources {
        self.location().io_resources(&self.resources)
    }
}

/// Zero, and the sum after each item.
pub(crate) fn running_totals(counts: impl Iterator<Item = u64>) -> impl Iterator<Item = u64> {
    let mut total = 0;
    let sums = counts.map(move |count| {
        total += count;
        total
    });
    std::iter::once(0).chain(sums)
}

impl fmt::Debug for Dataset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Dataset({}, rows: {}, files: {})", self.location(), self.rows(), self.fragments().len())
    }
}
