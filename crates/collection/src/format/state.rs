//! All that a version says about its table, but for the list of files.

use serde::{Deserialize, Serialize};

use crate::format::columns::TableColumns;
use crate::format::extensions::TableExtensions;
use crate::format::features::ManifestFeatures;
use crate::format::key_segment::KeySegment;
use crate::format::ledger::LedgerSegment;
use crate::format::settings::StoredSettings;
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
        keys.chain(ledger).chain(self.extensions.blocklist.objects())
    }

    /// The features that it uses.
    pub fn features(&self) -> ManifestFeatures {
        let mut features = ManifestFeatures::default();
        if !self.extensions.blocklist.is_empty() {
            features = features.with(ManifestFeatures::BLOCKLIST);
        }
        if let Some(settings) = &self.settings {
            if settings.newest.is_some() {
                features = features.with(ManifestFeatures::NEWEST);
            }
            if settings.layout.index.as_ref().is_some_and(|index| index.analyser > tatami_search::Analyser::V1) {
                features = features.with(ManifestFeatures::SECOND_ANALYSER);
            }
            if settings.chunked {
                features = features.with(ManifestFeatures::CHUNKS);
            }
        }
        features
    }
}
