//! One version of a collection.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use arrow::datatypes::SchemaRef;
use chrono::{DateTime, Utc};
use serde::Serialize;
use tatami_dataset::{Dataset, Fragment, TableSchema};
use tatami_runtime::{Error, ErrorKind, Resources, Result};
use tatami_storage::{IoStats, Location};

use crate::body::Checkpoint;
use crate::catalog::{FileEntry, VersionCatalog};
use crate::data_file::DataFile;
use crate::history::time_of;
use crate::keys::KeyIndex;
use crate::manifest::{Features, Manifest};
use crate::objects::{FOLDER, Id};
use crate::state::State;
use crate::{Collection, Commit, Settings, tiers};

/// What streaming one object holds in memory.
const VERIFY_BYTES: usize = 64 << 20;

/// One version of a collection. It never changes, and clones are cheap.
#[derive(Clone)]
pub struct Snapshot(Arc<Version>);

struct Version {
    collection: Arc<Collection>,
    head: Head,
    state: State,
    files: Vec<Arc<DataFile>>,
    checkpoint: Option<Arc<Checkpoint>>,
    keys: OnceLock<KeyIndex>,
}

/// What the next commit takes over from a manifest.
#[derive(Clone, Default)]
pub(crate) struct Head {
    pub commit: Commit,
    pub signed_as: Option<String>,
    /// The latest version, this one included, that condemned objects; or 0.
    pub last_vacuum: u64,
    pub features: Features,
    /// The manifest's nonce, and when it was read or written. A table that no version holds has neither.
    pub nonce: Option<u64>,
    pub loaded: Option<Instant>,
}

/// A data file, as the manifest describes it.
#[derive(Clone, Debug, Serialize)]
pub struct FileInfo {
    /// Its path within the collection.
    pub name: String,
    /// Its size.
    pub bytes: u64,
    /// Its live rows.
    pub rows: u64,
    /// The rows that it still holds, but which were deleted or replaced.
    pub deleted_rows: u64,
    /// Its size class: files of one tier are merged into one of the next.
    pub tier: u32,
    /// When it was written.
    pub created: DateTime<Utc>,
    /// Its BLAKE3 hash, in hexadecimal.
    pub hash: String,
}

impl Snapshot {
    pub(crate) fn new(
        collection: &Collection,
        manifest: &Manifest,
        state: State,
        files: Vec<Arc<DataFile>>,
        checkpoint: Option<Arc<Checkpoint>>,
    ) -> Self {
        let entry = &manifest.entry;
        let head = Head {
            commit: entry.commit.clone(),
            signed_as: entry.signed_as.clone(),
            last_vacuum: if entry.condemned.is_empty() { entry.previous_vacuum } else { entry.commit.version },
            features: manifest.features,
            nonce: Some(entry.nonce),
            loaded: Some(Instant::now()),
        };
        Self::from_parts(collection, head, state, files, checkpoint)
    }

    pub(crate) fn empty(collection: &Collection) -> Self {
        let head = Head { signed_as: collection.name_to_sign(), ..Head::default() };
        Self::from_parts(collection, head, State::default(), Vec::new(), None)
    }

    fn from_parts(
        collection: &Collection,
        head: Head,
        state: State,
        files: Vec<Arc<DataFile>>,
        checkpoint: Option<Arc<Checkpoint>>,
    ) -> Self {
        let collection = Arc::new(Collection { is_signed: head.signed_as.is_some(), ..collection.clone() });
        Self(Arc::new(Version { collection, head, state, files, checkpoint, keys: OnceLock::new() }))
    }

    /// A table that no version holds: `files`, under `state`.
    pub(crate) fn variant(&self, state: State, files: Vec<Arc<DataFile>>) -> Self {
        let head = Head { nonce: None, loaded: None, ..self.head().clone() };
        Self::from_parts(self.collection(), head, state, files, None)
    }

    /// Just `files`, as a dataset that opens them all.
    pub(crate) fn dataset_of(&self, files: &[Arc<DataFile>], resources: &Resources) -> Dataset {
        let fragments = files.iter().map(|file| self.fragment(file)).collect();
        Dataset::from_fragments(self.collection().root.clone(), self.schema().clone(), None, fragments, resources)
    }

    fn fragment(&self, file: &Arc<DataFile>) -> Fragment {
        let entry = FileEntry::new(self.0.collection.clone(), file.clone());
        Fragment::from_catalog(self.collection().locate(file.id()), Arc::new(entry))
    }

    /// The collection that it is a version of.
    pub fn collection(&self) -> &Collection {
        &self.0.collection
    }

    /// Its number, from 1.
    pub fn version(&self) -> u64 {
        self.commit().version
    }

    /// The commit that made it.
    pub fn commit(&self) -> &Commit {
        &self.head().commit
    }

    /// When the collection's first version was committed.
    pub fn created(&self) -> DateTime<Utc> {
        time_of(self.state().created)
    }

    /// The first version that can still be read.
    pub fn oldest_version(&self) -> u64 {
        self.state().oldest.max(1)
    }

    /// Whether a purge has begun and not ended.
    pub fn is_purging(&self) -> bool {
        self.state().purging.is_some()
    }

    /// The key, index and layout; `None` if nothing has been added yet.
    pub fn settings(&self) -> Option<&Settings> {
        self.state().settings.as_deref()
    }

    /// The column whose values name its rows, if there is one.
    pub fn key(&self) -> Option<&str> {
        self.settings()?.key.as_deref()
    }

    /// The columns of all its files together.
    pub fn schema(&self) -> &SchemaRef {
        &self.state().columns.schema
    }

    /// The definition of an `sdb` table.
    pub fn definition(&self) -> Option<&str> {
        self.state().definition.as_deref()
    }

    /// Its data files, in row order. None is opened.
    pub fn files(&self) -> Vec<FileInfo> {
        let describe = |file: &Arc<DataFile>| FileInfo {
            name: format!("{FOLDER}/{}", file.id()),
            bytes: file.stored.length,
            rows: file.live_rows(),
            deleted_rows: file.deleted_rows(),
            tier: tiers::tier(file.live_bytes()),
            created: time_of(file.created),
            hash: blake3::Hash::from(file.stored.hash).to_string(),
        };
        self.data_files().iter().map(describe).collect()
    }

    /// Its rows, to scan, look up and search.
    pub fn dataset(&self, resources: &Resources) -> Dataset {
        self.dataset_after(&[], resources)
    }

    /// The same, taking over what `earlier` fragments have opened.
    pub(crate) fn dataset_after(&self, earlier: &[Fragment], resources: &Resources) -> Dataset {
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

    /// The latest version, if that is a later one. When it is not, this takes one request.
    pub fn newer(&self) -> Result<Option<Self>> {
        let (collection, next) = (self.collection(), self.version() + 1);
        collection.exists(next)?.then(|| collection.load_from(next, self)).transpose()
    }

    /// Like [`Snapshot::newer`], but it also notices that the collection was removed, or made anew under its name.
    pub(crate) fn successor(&self) -> Result<Option<Self>> {
        let collection = self.collection();
        let (own, newer) = collection.root.side_by_side(|| collection.manifest(self.version()), || self.newer());
        match own {
            Ok(manifest) if Some(manifest.entry.nonce) == self.head().nonce => newer,
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
            _ => collection.latest()?.ok_or_else(|| collection.gone()).map(Some),
        }
    }

    pub(crate) fn current(&self) -> Result<Self> {
        Ok(self.newer()?.unwrap_or_else(|| self.clone()))
    }

    /// This version or an earlier one.
    pub fn at(&self, version: u64) -> Result<Self> {
        let (collection, latest) = (self.collection(), self.version());
        let kept = format!("the versions kept are {} to {latest}", self.oldest_version());
        match version {
            _ if version == latest => Ok(self.clone()),
            _ if version == 0 || version > latest => {
                Err(Error::new(ErrorKind::NotFound, format_args!("there is no version {version}"))
                    .at(&collection.root)
                    .with_hint(kept))
            }
            _ if version < self.oldest_version() => Err(collection.expired(version).with_hint(kept)),
            _ => collection.load(version, self),
        }
    }

    /// Checks every object against the hash in the manifest, and the key index against the keys.
    pub(crate) fn verify(&self) -> Result<()> {
        let collection = self.collection();
        let whole =
            self.data_files().iter().map(|file| &file.stored).chain(self.state().keys.iter().map(|keys| &keys.stored));
        collection
            .io_resources()
            .at_bytes_per_thread(VERIFY_BYTES)
            .map(whole, |stored| collection.check_hash(stored))?;
        collection.io_resources().map(self.data_files(), |file| file.origins.load(collection, file.rows).map(drop))?;
        self.inputs()?;
        self.blocked()?;
        self.verify_keys()
    }

    /// What has been read of the collection, other than data files.
    pub(crate) fn io(&self) -> IoStats {
        *self.collection().io.lock() + self.key_index().get().map(KeyIndex::io).unwrap_or_default()
    }

    pub(crate) fn head(&self) -> &Head {
        &self.0.head
    }

    pub(crate) fn state(&self) -> &State {
        &self.0.state
    }

    pub(crate) fn data_files(&self) -> &[Arc<DataFile>] {
        &self.0.files
    }

    pub(crate) fn checkpoint(&self) -> Option<&Arc<Checkpoint>> {
        self.0.checkpoint.as_ref()
    }

    pub(crate) fn key_index(&self) -> &OnceLock<KeyIndex> {
        &self.0.keys
    }

    /// Every object that its table is made of.
    pub(crate) fn objects(&self) -> impl Iterator<Item = Id> {
        self.data_files().iter().flat_map(|file| file.objects()).chain(self.state().objects())
    }
}
