//! One version of a collection.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use arrow::datatypes::SchemaRef;
use chrono::{DateTime, Utc};
use tatami_dataset::{Dataset, TableSchema};
use tatami_runtime::Resources;
use tatami_storage::IoStats;

use crate::format::body::Checkpoint;
use crate::format::data_file::DataFile;
use crate::format::features::ManifestFeatures;
use crate::format::history::ColumnHistory;
use crate::format::key_index::KeyIndex;
use crate::format::log::Commit;
use crate::format::manifest::Manifest;
use crate::format::settings::{CHUNK_COLUMN, Settings};
use crate::format::state::TableState;
use crate::format::tagged::TaggedTable;
use crate::format::time::time_of;
use crate::store::collection::Collection;
use crate::store::draft::Draft;
use crate::store::object::ObjectId;

/// One version of a collection. It never changes, and clones are cheap.
#[derive(Clone)]
pub struct Snapshot(Arc<SnapshotData>);

struct SnapshotData {
    collection: Arc<Collection>,
    head: SnapshotHead,
    state: TableState,
    files: Vec<Arc<DataFile>>,
    checkpoint: Option<Arc<Checkpoint>>,
    keys: OnceLock<KeyIndex>,
    /// For each earlier epoch, the names that today's columns had then.
    main_schemas: Vec<OnceLock<TableSchema>>,
}

/// What the next commit takes over from a manifest.
#[derive(Clone, Default)]
pub(crate) struct SnapshotHead {
    pub commit: Commit,
    pub signed_as: Option<String>,
    /// The latest version, this one included, that condemned objects; or 0.
    pub last_vacuum: u64,
    pub features: ManifestFeatures,
    /// The manifest's nonce, and when it was read or written. A table that no version holds has neither.
    pub nonce: Option<u64>,
    pub loaded: Option<Instant>,
    /// For a tagged version, the version at which a purge last changed it; else 0.
    pub revised: u64,
}

impl SnapshotHead {
    fn of(manifest: &Manifest) -> Self {
        let entry = &manifest.entry;
        Self {
            commit: entry.commit.clone(),
            signed_as: entry.signed_as.clone(),
            last_vacuum: if entry.condemned.is_empty() { entry.previous_vacuum } else { entry.commit.version },
            features: manifest.features,
            nonce: Some(entry.nonce),
            loaded: Some(Instant::now()),
            revised: 0,
        }
    }
}

impl Snapshot {
    pub(crate) fn new(
        collection: &Collection,
        manifest: &Manifest,
        state: TableState,
        files: Vec<Arc<DataFile>>,
        checkpoint: Option<Arc<Checkpoint>>,
    ) -> Self {
        Self::from_parts(collection, SnapshotHead::of(manifest), state, files, checkpoint)
    }

    /// A tagged version, whose manifest may have expired.
    pub(crate) fn of_tagged(collection: &Collection, manifest: &Manifest, table: TaggedTable, revised: u64) -> Self {
        let mut head = SnapshotHead { revised, ..SnapshotHead::of(manifest) };
        // A purge may have taken rows out since the commit.
        head.commit.rows = table.files.iter().map(|file| file.live_rows()).sum();
        head.commit.files = table.files.len() as u64;
        Self::from_parts(collection, head, table.state, table.files, None)
    }

    pub(crate) fn empty(collection: &Collection) -> Self {
        let head = SnapshotHead { signed_as: collection.name_to_sign(), ..SnapshotHead::default() };
        Self::from_parts(collection, head, TableState::default(), Vec::new(), None)
    }

    fn from_parts(
        collection: &Collection,
        head: SnapshotHead,
        state: TableState,
        files: Vec<Arc<DataFile>>,
        checkpoint: Option<Arc<Checkpoint>>,
    ) -> Self {
        let collection = Arc::new(Collection { is_signed: head.signed_as.is_some(), ..collection.clone() });
        let main_schemas = vec![OnceLock::new(); state.extensions.history.epoch()];
        Self(Arc::new(SnapshotData { collection, head, state, files, checkpoint, keys: OnceLock::new(), main_schemas }))
    }

    /// A table that no version holds: `files`, under `state`.
    pub(crate) fn variant(&self, state: TableState, files: Vec<Arc<DataFile>>) -> Self {
        let head = SnapshotHead { nonce: None, loaded: None, ..self.head().clone() };
        Self::from_parts(self.collection(), head, state, files, None)
    }

    /// The same version, of a handle that has other resources.
    pub(crate) fn under(&self, collection: &Collection) -> Self {
        let files = self.data_files().to_vec();
        Self::from_parts(collection, self.head().clone(), self.state().clone(), files, self.checkpoint().cloned())
    }

    /// Starts writing objects for a later version.
    pub(crate) fn draft(&self) -> Draft {
        Draft::new(self.collection(), self.version())
    }

    /// Just `files`, as a dataset that opens them all.
    pub(crate) fn dataset_of(&self, files: &[Arc<DataFile>], resources: &Resources) -> Dataset {
        let fragments = files.iter().map(|file| self.fragment(file)).collect();
        Dataset::from_fragments(self.collection().root.clone(), self.schema().clone(), None, fragments, resources)
    }

    pub(crate) fn shared_collection(&self) -> Arc<Collection> {
        self.0.collection.clone()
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

    /// The [key](Settings::key) whose values name its rows, if there is one.
    pub fn key(&self) -> Option<&str> {
        self.settings()?.key.as_deref()
    }

    /// The columns that cannot become text, since it relies on the hashes or the order of their values.
    pub fn fixed_columns(&self) -> Vec<String> {
        let Some(settings) = self.settings() else { return Vec::new() };
        let chunk = settings.chunked.then(|| CHUNK_COLUMN.to_owned());
        let mut columns = settings.columns_of_key(self.schema());
        columns.extend([&settings.layout.columns.sort_key, &settings.newest, &chunk].into_iter().flatten().cloned());
        columns
    }

    /// The columns of all its files together.
    pub fn schema(&self) -> &SchemaRef {
        &self.state().columns.schema
    }

    /// The definition of an `sdb` table.
    pub fn definition(&self) -> Option<&str> {
        self.state().definition.as_deref()
    }

    /// What has been read of the collection, other than data files.
    pub(crate) fn io(&self) -> IoStats {
        *self.collection().io.lock() + self.key_index().get().map(KeyIndex::io).unwrap_or_default()
    }

    pub(crate) fn head(&self) -> &SnapshotHead {
        &self.0.head
    }

    pub(crate) fn state(&self) -> &TableState {
        &self.0.state
    }

    pub(crate) fn history(&self) -> &ColumnHistory {
        &self.state().extensions.history
    }

    pub(crate) fn main_schemas(&self) -> &[OnceLock<TableSchema>] {
        &self.0.main_schemas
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

    /// Every object that its table is made of. Of a tagged version, that is only the record of its table.
    pub(crate) fn objects(&self) -> impl Iterator<Item = ObjectId> {
        self.data_files().iter().flat_map(|file| file.objects()).chain(self.state().objects())
    }
}
