//! The handle of a collection: its folder, its key, and where each object and manifest lies.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use tatami_runtime::{Error, ErrorKind, Resources, Result};
use tatami_storage::{IoStats, Location, Object};

use crate::store::bisect::gallop;
use crate::store::manifest_name::{VERSIONS_FOLDER, manifest_name};
use crate::store::object::{DATA_FOLDER, ObjectId, ObjectRef, TAGS_SUFFIX, not_as_listed, read_records};
use crate::store::signing_key::SigningKey;

/// A folder, on disk or on S3, that holds a collection or is about to.
#[derive(Clone, Debug)]
pub struct Collection {
    pub(crate) root: Location,
    pub(crate) signing_key: Option<SigningKey>,
    /// Whether its manifests are signed, which is known once it belongs to a snapshot.
    pub(crate) is_signed: bool,
    /// Whether the store has been seen to refuse a second write to one name.
    pub(crate) is_probed: Arc<AtomicBool>,
    pub(crate) resources: Resources,
    /// What has been read of manifests and records.
    pub(crate) io: Arc<Mutex<IoStats>>,
}

impl Collection {
    /// The collection at `root`, with the signing key of the environment. Nothing is read or written yet.
    pub fn at(root: &Location, resources: &Resources) -> Result<Self> {
        Ok(Self::with_key(&root.cached(resources)?, SigningKey::from_environment()?, resources))
    }

    /// The same, with `signing_key` in place of the environment's.
    pub fn with_key(root: &Location, signing_key: Option<SigningKey>, resources: &Resources) -> Self {
        let temp_dir = resources.temp_dir.clone().or_else(|| root.as_path().map(ToOwned::to_owned));
        Self {
            root: root.clone(),
            signing_key,
            is_signed: false,
            is_probed: Arc::default(),
            resources: Resources { temp_dir, ..resources.clone() },
            io: Arc::default(),
        }
    }

    /// The same collection, working under other resources.
    #[must_use]
    pub fn with_resources(&self, resources: &Resources) -> Self {
        Self::with_key(&self.root, self.signing_key.clone(), resources)
    }

    /// The folder.
    pub fn location(&self) -> &Location {
        &self.root
    }

    /// The threads and memory that its work runs under.
    pub fn resources(&self) -> &Resources {
        &self.resources
    }

    pub(crate) fn count_reads(&self, object: &Object) {
        let mut io = self.io.lock();
        *io = *io + object.io();
    }

    pub(crate) fn io_resources(&self) -> Resources {
        self.root.io_resources(&self.resources)
    }

    /// Removes objects that were never committed. What stays is found by a vacuum.
    pub(crate) fn remove(&self, ids: impl Iterator<Item = ObjectId>) {
        let names = |id| [Some(self.locate(id)), self.signing_key.as_ref().map(|_| self.locate_tags(id))];
        let _ = self.root.store().delete(&ids.flat_map(names).flatten().collect::<Vec<_>>());
    }

    pub(crate) fn locate(&self, id: ObjectId) -> Location {
        self.root.join(&format!("{DATA_FOLDER}/{id}"))
    }

    pub(crate) fn locate_tags(&self, id: ObjectId) -> Location {
        self.root.join(&format!("{DATA_FOLDER}/{id}{TAGS_SUFFIX}"))
    }

    /// Opens the object that ends with `last`.
    pub(crate) fn open_whole(&self, last: &ObjectRef) -> Result<Object> {
        let object = self.locate(last.id).open_immutable(last.end())?;
        if object.size()? == last.end() { Ok(object) } else { Err(not_as_listed().at(object.location())) }
    }

    pub(crate) fn read_record<T: DeserializeOwned>(&self, stored: &ObjectRef) -> Result<T> {
        let object = self.locate(stored.id).open_with_size(stored.end())?;
        let mut records = read_records(&object, &[*stored])?;
        self.count_reads(&object);
        Ok(records.swap_remove(0))
    }

    pub(crate) fn last_from(&self, known: u64) -> Result<u64> {
        Ok(gallop(known + 1, |version| self.exists(version))? - 1)
    }

    pub(crate) fn exists(&self, version: u64) -> Result<bool> {
        Ok(self.manifest_location(version).stat()?.is_some())
    }

    pub(crate) fn expired(&self, version: u64) -> Error {
        Error::new(ErrorKind::NotFound, format_args!("version {version} was removed by a vacuum or a purge"))
            .at(&self.root)
    }

    pub(crate) fn gone(&self) -> Error {
        Error::new(ErrorKind::NotFound, "the collection that was opened has been removed").at(&self.root)
    }

    pub(crate) fn manifest_location(&self, version: u64) -> Location {
        self.root.join(VERSIONS_FOLDER).join(&manifest_name(version))
    }
}
