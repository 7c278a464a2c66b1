//! All that a version says about its table, but for the list of files.

use std::ops::Deref;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tatami_file::Compression;
use tatami_runtime::{Error, Result};
use tatami_search::{Index, IndexSpec};

use super::columns::Columns;
use super::keys::KeySegment;
use super::ledger::LedgerSegment;
use super::objects::Id;
use super::tiers::MAX_FILE_ROWS;
use crate::{Fragment, Layout};

/// What a collection remembers from its first add.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Settings {
    /// A later row replaces an earlier one with the same value in this column.
    pub key: Option<String>,
    /// How its files are laid out and indexed.
    pub layout: Layout,
}

/// Settings as JSON, with any keys that a later tatami added.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(super) struct StoredSettings {
    known: Settings,
    json: Value,
}

impl StoredSettings {
    pub fn new(known: Settings) -> Result<Self> {
        Ok(Self { json: serde_json::to_value(&known).map_err(Error::internal)?, known })
    }

    pub fn set_index(&mut self, spec: &IndexSpec) -> Result<()> {
        let layout = self.json.get_mut("layout").and_then(Value::as_object_mut);
        let layout = layout.ok_or_else(|| Error::corrupt("the collection's settings are damaged"))?;
        layout.insert("index".into(), serde_json::to_value(spec).map_err(Error::internal)?);
        self.known.layout.index = Some(spec.clone());
        Ok(())
    }
}

impl Deref for StoredSettings {
    type Target = Settings;

    fn deref(&self) -> &Settings {
        &self.known
    }
}

impl TryFrom<String> for StoredSettings {
    type Error = serde_json::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Ok(Self { known: serde_json::from_str(&text)?, json: serde_json::from_str(&text)? })
    }
}

impl From<StoredSettings> for String {
    fn from(settings: StoredSettings) -> Self {
        settings.json.to_string()
    }
}

/// Numbered values that a later tatami may store. They are carried along unread.
pub(super) type Extensions = Vec<(u32, Vec<u8>)>;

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
            // A file's keys are hashed in memory.
            && (self.lookup_column().is_none() || reader.rows() <= MAX_FILE_ROWS.into())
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
    pub settings: Option<StoredSettings>,
    pub columns: Columns,
    /// An `sdb` table's definition.
    pub definition: Option<String>,
    pub keys: Vec<KeySegment>,
    pub ledger: Vec<LedgerSegment>,
    /// Earlier versions have expired.
    pub oldest: u64,
    /// The version that began a purge that has not ended.
    pub purging: Option<u64>,
    pub extensions: Extensions,
}

impl State {
    pub fn objects(&self) -> impl Iterator<Item = Id> {
        self.keys.iter().map(|segment| segment.stored.id).chain(self.ledger.iter().map(|segment| segment.head.id))
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use tatami_runtime::Resources;
    use tatami_storage::Location;

    use super::*;
    use crate::collection::record::decode;
    use crate::collection::{Collection, Operation};

    #[test]
    fn what_a_later_tatami_stored_outlives_our_commits() {
        let collection = Collection::with_key(&Location::in_memory("c"), None, &Resources::default());
        let json = r#"{"key":null,"layout":{"index":null,"columns":{"later":1}},"later":2}"#;
        let store = collection.prepared().unwrap().transact(Operation::Define, |edit| {
            edit.state.settings = Some(json.to_owned().try_into().unwrap());
            edit.state.extensions.push((7, b"later".to_vec()));
            Ok(Some(()))
        });
        store.unwrap();
        collection.define("{}", |_| Ok(())).unwrap();
        collection.vacuum(Duration::ZERO).unwrap();

        let State { settings, extensions, .. } = collection.snapshot(None).unwrap().state().clone();
        assert_eq!(extensions, [(7, b"later".to_vec())]);
        let mut settings = settings.unwrap();
        settings.set_index(&IndexSpec::parse("a").unwrap()).unwrap();
        assert_eq!(
            String::from(settings),
            json.replace(r#""index":null"#, r#""index":{"fields":[{"name":"a","weight":1.0}],"stem":null}"#)
        );
        assert_eq!(decode::<Operation>(&[99]).unwrap(), Operation::Other);
    }
}
