//! What a dataset learns from a version of a collection, without opening its files.

use std::any::Any;
use std::sync::Arc;

use arrow::array::ArrayRef;
use roaring::RoaringBitmap;
use tatami_dataset::{Catalog, CatalogEntry, Dataset};
use tatami_expr::{Predicate, bloom};
use tatami_file::Reader;
use tatami_runtime::fork::Mutex;
use tatami_runtime::{Error, ErrorKind, Resources, Result};
use tatami_search::IndexSpec;
use tatami_storage::IoStats;

use crate::data_file::DataFile;
use crate::keys::plain;
use crate::watch::Watch;
use crate::{Collection, Snapshot};

/// A version, as the catalog of a dataset.
pub(crate) struct VersionCatalog {
    snapshot: Snapshot,
    watch: Option<Watch>,
}

impl VersionCatalog {
    pub fn new(snapshot: Snapshot) -> Self {
        Self { watch: Watch::of(&snapshot), snapshot }
    }
}

impl Snapshot {
    /// The version of a collection that `dataset` is, if it is one.
    pub fn of(dataset: &Dataset) -> Option<&Self> {
        let catalog: &dyn Any = dataset.catalog()?;
        catalog.downcast_ref::<VersionCatalog>().map(|catalog| &catalog.snapshot)
    }
}

impl Catalog for VersionCatalog {
    fn version(&self) -> u64 {
        self.snapshot.version()
    }

    fn check_not_removed(&self) -> Result<()> {
        self.watch.as_ref().map_or(Ok(()), Watch::check)
    }

    fn declared_index(&self) -> Option<&IndexSpec> {
        self.snapshot.settings()?.layout.index.as_ref()
    }

    fn unique_key(&self) -> Option<&str> {
        self.snapshot.settings().filter(|settings| !settings.chunked)?.key.as_deref()
    }

    fn files_with_keys(&self, keys: &ArrayRef) -> Result<Vec<(usize, usize)>> {
        self.snapshot.find_keys(&bloom::hashes(&plain(keys)?)?)
    }

    fn may_match(&self, predicate: &Predicate) -> Result<Vec<bool>> {
        self.snapshot.may_match(predicate)
    }

    fn refresh(&self, opened: &Dataset) -> Result<Option<Dataset>> {
        Ok(self.snapshot.successor()?.map(|newer| newer.dataset_after(opened.fragments(), opened.resources())))
    }

    fn reindex(&self, spec: &IndexSpec, resources: &Resources) -> Result<()> {
        self.snapshot.reindex(spec, resources)
    }

    fn verify(&self) -> Result<()> {
        self.snapshot.verify()
    }

    fn io(&self) -> IoStats {
        self.snapshot.io()
    }
}

/// What a collection knows of a file without opening it.
pub(crate) struct FileEntry {
    collection: Arc<Collection>,
    file: Arc<DataFile>,
    /// The deleted rows, if they came with the file and have not been asked for yet.
    early: Mutex<Option<RoaringBitmap>>,
}

impl FileEntry {
    pub fn new(collection: Arc<Collection>, file: Arc<DataFile>) -> Self {
        Self { collection, file, early: Mutex::default() }
    }
}

impl CatalogEntry for FileEntry {
    fn rows(&self) -> u64 {
        self.file.rows.into()
    }

    fn groups(&self) -> usize {
        self.file.groups as usize
    }

    fn deleted_rows(&self) -> u64 {
        self.file.deleted_rows()
    }

    fn deleted(&self) -> Result<RoaringBitmap> {
        let early = self.early.lock().take();
        early.map_or_else(|| self.file.load_deleted(&self.collection).map_err(perhaps_removed), Ok)
    }

    fn open(&self) -> Result<Reader> {
        let location = self.collection.location();
        let open = || self.collection.open_listed(&self.file.stored).and_then(Reader::open).map_err(perhaps_removed);
        if self.file.deleted.is_none() || !location.is_remote() {
            return open();
        }
        // Nearly every reader wants both, and this saves it a round trip.
        let (deleted, reader) = location.side_by_side(|| self.deleted(), open);
        *self.early.lock() = deleted.ok();
        reader
    }
}

fn perhaps_removed(error: Error) -> Error {
    match error.kind() {
        ErrorKind::NotFound => {
            error.with_hint("a vacuum or a purge may have removed this version: open the collection again")
        }
        _ => error,
    }
}
