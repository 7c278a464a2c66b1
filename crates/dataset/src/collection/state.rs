//! All that a version says about its table, but for the list of files.

use serde::{Deserialize, Serialize};
use tatami_file::Compression;
use tatami_runtime::Result;
use tatami_search::Index;

use super::columns::Columns;
use super::keys::KeySegment;
use super::ledger::LedgerSegment;
use super::objects::Id;
use crate::{Fragment, Layout};

/// What a collection remembers from its first add.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Settings {
    /// A later row replaces an earlier one with the same value in this column.
    pub key: Option<String>,
    /// How its files are laid out and indexed.
    pub layout: Layout,
}

impl Settings {
    /// The column that `get` looks up.
    pub fn lookup_column(&self) -> Option<&str> {
        self.key.as_deref().or(self.layout.columns.sort_key.as_deref())
    }

    /// Whether a finished file can join the collection as it is. Choices that were left to tatami do not count.
    pub fn fits(&self, file: &Fragment) -> Result<bool> {
        let (ours, reader) = (&self.layout.columns, file.reader()?);
        let theirs = reader.options();
        let is_within = |ours: &[String], theirs: &[String]| ours.iter().all(|name| theirs.contains(name));
        Ok(file.index()?.map(Index::spec) == self.layout.index.as_ref()
            && self.key.as_ref().is_none_or(|key| reader.schema().index_of(key).is_ok())
            && (ours.sort_key.is_none() || ours.sort_key == theirs.sort_key)
            && (ours.compression == Compression::default() || ours.compression == theirs.compression)
            && is_within(&ours.bloom, &theirs.bloom)
            && is_within(&ours.blob, &theirs.blob))
    }

    /// The layout, with a bloom filter on a key that the rows are not sorted by.
    pub(super) fn file_layout(&self) -> Layout {
        let mut layout = self.layout.clone();
        let columns = &mut layout.columns;
        let is_served = |key: &&String| columns.bloom.contains(key) || columns.sort_key.as_ref() == Some(key);
        let unserved = self.key.as_ref().filter(|key| !is_served(key));
        columns.bloom.extend(unserved.cloned());
        layout
    }

    /// Whether files written under `other` can join those written under these.
    pub(super) fn admits(&self, other: &Self) -> bool {
        self.key == other.key
            && self.layout.index == other.layout.index
            && self.layout.columns.sort_key == other.layout.columns.sort_key
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct State {
    /// When the first version was committed, in milliseconds since 1970.
    pub created: i64,
    /// `None` until rows, or at least their columns, have been added.
    #[serde(with = "as_json")]
    pub settings: Option<Settings>,
    pub columns: Columns,
    /// An `sdb` table's definition.
    pub definition: Option<String>,
    pub keys: Vec<KeySegment>,
    pub ledger: Vec<LedgerSegment>,
    /// Earlier versions have expired.
    pub oldest: u64,
    /// The version that began a purge that has not ended.
    pub purging: Option<u64>,
}

impl State {
    pub fn objects(&self) -> impl Iterator<Item = Id> {
        self.keys.iter().map(|segment| segment.stored.id).chain(self.ledger.iter().map(|segment| segment.head.id))
    }
}

/// Options come and go, which JSON bears and a positional encoding does not.
pub(super) mod as_json {
    use serde::de::DeserializeOwned;
    use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

    pub fn serialize<S: Serializer>(value: &impl Serialize, serializer: S) -> Result<S::Ok, S::Error> {
        serde_json::to_string(value).map_err(ser::Error::custom)?.serialize(serializer)
    }

    pub fn deserialize<'a, D: Deserializer<'a>, T: DeserializeOwned>(deserializer: D) -> Result<T, D::Error> {
        serde_json::from_str(&String::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}
