//! All that a version says about its table, but for the list of files.

use serde::{Deserialize, Serialize};
use tatami_dataset::{KeyColumns, column_of_field};
use tatami_runtime::Result;

use crate::format::columns::TableColumns;
use crate::format::extensions::TableExtensions;
use crate::format::features::ManifestFeatures;
use crate::format::history::{ColumnChange, ColumnHistory};
use crate::format::key_segment::KeySegment;
use crate::format::ledger::LedgerSegment;
use crate::format::settings::{Missing, StoredSettings};
use crate::store::object::ObjectId;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct TableState {
    /// When the first version was committed, in milliseconds since 1970.
    pub created: i64,
    /// `None` until rows, or at least their columns, have been added.
    pub settings: Option<StoredSettings>,
    pub columns: TableColumns,
    /// An `sdb` table's definition.
    pub definition: Option<String>,
    pub keys: Vec<KeySegment>,
    pub ledger: Vec<LedgerSegment>,
    /// Earlier versions have expired.
    pub oldest: u64,
    /// The version that began a purge that has not ended.
    pub purging: Option<u64>,
    pub extensions: TableExtensions,
}

impl TableState {
    pub fn objects(&self) -> impl Iterator<Item = ObjectId> {
        let keys = self.keys.iter().map(|segment| segment.stored.id);
        let ledger = self.ledger.iter().map(|segment| segment.head.id);
        let tagged = self.extensions.tags.records().map(|stored| stored.id);
        keys.chain(ledger).chain(self.extensions.blocklist.objects()).chain(tagged)
    }

    /// The columns of its key, if it has one.
    pub fn key_columns(&self) -> Result<Option<KeyColumns>> {
        let key = self.settings.as_ref().and_then(|settings| settings.key.as_ref());
        key.map(|key| KeyColumns::new(&self.columns.schema, key)).transpose()
    }

    /// The table must have `from`, and not `to`.
    pub fn rename_column(&mut self, from: &str, to: &str) -> Result<()> {
        let schema = self.columns.schema.clone();
        if let Some(settings) = &mut self.settings {
            settings.update(&|settings| settings.rename_column(&schema, from, to))?;
        }
        self.columns.rename(from, to);
        self.extensions.history.push(ColumnChange::Renamed { from: from.to_owned(), to: to.to_owned() });
        Ok(())
    }

    /// The table must have `column`. Its keys, and the full-text index, are the caller's concern.
    pub fn drop_column(&mut self, column: &str) -> Result<()> {
        let schema = &self.columns.schema;
        let is_within =
            |field: &str| column_of_field(schema, field).is_some_and(|at| schema.field(at).name() == column);
        if let Some(settings) = &mut self.settings {
            settings.update(&|settings| {
                settings.embedded.retain(|vectors, text| vectors != column && !is_within(text));
                settings.layout.vectors.retain(|spec| spec.column != column);
                settings.layout.columns.bloom.retain(|name| name != column);
                settings.layout.columns.blob.retain(|name| name != column);
            })?;
        }
        self.columns.remove(column);
        self.extensions.history.push(ColumnChange::Dropped(column.to_owned()));
        Ok(())
    }

    /// The features that it uses.
    pub fn features(&self) -> ManifestFeatures {
        let mut features = ManifestFeatures::default();
        if !self.extensions.blocklist.is_empty() {
            features = features.with(ManifestFeatures::BLOCKLIST);
        }
        if self.extensions.history != ColumnHistory::default() {
            features = features.with(ManifestFeatures::PARTS);
        }
        if !self.extensions.tags.names.is_empty() {
            features = features.with(ManifestFeatures::TAGS);
        }
        if let Some(settings) = &self.settings {
            if settings.newest.is_some() || settings.missing == Some(Missing::Keep) {
                features = features.with(ManifestFeatures::UPSERT_RULES);
            }
            if settings.layout.index.as_ref().is_some_and(|index| index.analyser > tatami_search::Analyser::V1) {
                features = features.with(ManifestFeatures::SECOND_ANALYSER);
            }
            if settings.key.as_ref().is_some_and(|key| self.columns.schema.index_of(key).is_err()) {
                features = features.with(ManifestFeatures::KEY_PATHS);
            }
            if settings.chunked {
                features = features.with(ManifestFeatures::CHUNKS);
            }
        }
        features
    }
}
