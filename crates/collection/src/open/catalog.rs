//! What a dataset learns from a version of a collection, without opening its files.

use std::any::Any;
use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::ArrayRef;
use tatami_dataset::{Catalog, Dataset, Fragment, TableSchema};
use tatami_expr::{Predicate, bloom};
use tatami_runtime::{Resources, Result};
use tatami_search::IndexSpec;
use tatami_storage::{IoStats, Location};
use tatami_vector::VectorSpec;

use crate::format::data_file::DataFile;
use crate::format::key_values::plain;
use crate::format::settings::Settings;
use crate::read::snapshot::Snapshot;
use crate::read::watch::Watch;

/// A version, as the catalog of a dataset.
struct VersionCatalog {
    snapshot: Snapshot,
    watch: Option<Watch>,
}

impl VersionCatalog {
    fn new(snapshot: Snapshot) -> Self {
        Self { watch: Watch::of(&snapshot), snapshot }
    }
}

impl Snapshot {
    /// The version of a collection that `dataset` is, if it is one.
    pub fn of(dataset: &Dataset) -> Option<&Self> {
        let catalog: &dyn Any = dataset.catalog()?;
        catalog.downcast_ref::<VersionCatalog>().map(|catalog| &catalog.snapshot)
    }

    /// Its rows, to scan, look up and search.
    pub fn dataset(&self, resources: &Resources) -> Dataset {
        self.dataset_after(&[], resources)
    }

    /// The same, taking over what `earlier` fragments have opened.
    fn dataset_after(&self, earlier: &[Fragment], resources: &Resources) -> Dataset {
        let earlier: HashMap<&Location, &Fragment> =
            earlier.iter().map(|fragment| (fragment.location(), fragment)).collect();
        let fragment = |file: &Arc<DataFile>| {
            let mut fragment = self.fragment(file);
            if let Some(earlier) = earlier.get(fragment.location()) {
                fragment.inherit(earlier);
            }
            fragment
        };
        let fragments = self.data_files().iter().map(fragment).collect();
        let key = self.settings().and_then(Settings::lookup_column).map(str::to_owned);
        let catalog = Arc::new(VersionCatalog::new(self.clone()));
        Dataset::from_catalog(
            self.collection().root.clone(),
            TableSchema::numbered(self.schema().clone()),
            key,
            fragments,
            catalog,
            resources,
        )
    }
}

impl Catalog for VersionCatalog {
    fn version(&self) -> u64 {
        self.snapshot.version()
    }

    fn check_not_removed(&self) -> Result<()> {
        match &self.watch {
            Some(watch) => watch.check(),
            None => Ok(()),
        }
    }

    fn declared_index(&self) -> Option<&IndexSpec> {
        self.snapshot.settings()?.layout.index.as_ref()
    }

    fn declared_vectors(&self) -> &[VectorSpec] {
        self.snapshot.settings().map_or(&[], |settings| &settings.layout.vectors)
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
        let Some(newer) = self.snapshot.successor()? else { return Ok(None) };
        newer.forget_expired()?;
        Ok(Some(newer.dataset_after(opened.fragments(), opened.resources())))
    }

    fn reindex(&self, spec: &IndexSpec, resources: &Resources) -> Result<()> {
        self.snapshot.reindex(spec, resources)
    }

    fn index_vectors(&self, spec: &VectorSpec, resources: &Resources) -> Result<()> {
        self.snapshot.index_vectors(spec, resources)
    }

    fn verify(&self) -> Result<()> {
        self.snapshot.verify()
    }

    fn io(&self) -> IoStats {
        self.snapshot.io()
    }
}
