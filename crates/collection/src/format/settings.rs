//! The key, index and layout that a collection remembers from one add to the next.

use std::ops::Deref;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tatami_dataset::{Fragment, Layout};
use tatami_file::Compression;
use tatami_runtime::{Error, Result};
use tatami_search::{Index, IndexSpec};

use crate::format::tiers::MAX_FILE_ROWS;

/// The column that numbers the chunks of a text.
pub const CHUNK_COLUMN: &str = "chunk";

/// What a collection remembers of its adds.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Settings {
    /// A later row replaces an earlier one with the same value in this column.
    pub key: Option<String>,
    /// How its files are laid out and indexed.
    pub layout: Layout,
    /// What becomes of a replaced row's values in columns that the input lacks. With `None`, such an add is refused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub missing: Option<Missing>,
    /// Of two rows with one key, the one with the greater value in this column stays, whichever came later.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub newest: Option<String>,
    /// Whether a key has a row for each chunk of its text. They are replaced together.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub chunked: bool,
}

/// What an upsert does about the columns that its input lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Missing {
    /// The new row takes over the values of the row that it replaces.
    Keep,
    /// The new row has nulls there.
    Null,
}

impl FromStr for Missing {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "keep" => Ok(Self::Keep),
            "null" => Ok(Self::Null),
            _ => Err(Error::usage(format_args!("the choices for missing columns are keep and null, not {text:?}"))),
        }
    }
}

/// Settings as JSON, with any keys that a later tatami added.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct StoredSettings {
    known: Settings,
    json: Value,
}

impl StoredSettings {
    pub fn new(known: Settings) -> Result<Self> {
        Ok(Self { json: serde_json::to_value(&known).map_err(Error::internal)?, known })
    }

    /// Takes over the rules for keys that `later` gives.
    pub fn remember(&mut self, later: &Settings) -> Result<()> {
        let known = &mut self.known;
        known.missing = later.missing.or(known.missing);
        known.newest = later.newest.clone().or(known.newest.take());
        known.chunked |= later.chunked;
        let updated = serde_json::to_value(&self.known).map_err(Error::internal)?;
        let json = self.json.as_object_mut().ok_or_else(damaged_settings)?;
        for name in ["missing", "newest", "chunked"] {
            if let Some(value) = updated.get(name) {
                json.insert(name.into(), value.clone());
            }
        }
        Ok(())
    }

    pub fn set_index(&mut self, spec: &IndexSpec) -> Result<()> {
        let layout = self.json.get_mut("layout").and_then(Value::as_object_mut);
        let layout = layout.ok_or_else(damaged_settings)?;
        layout.insert("index".into(), serde_json::to_value(spec).map_err(Error::internal)?);
        self.known.layout.index = Some(spec.clone());
        Ok(())
    }
}

fn damaged_settings() -> Error {
    Error::corrupt("the collection's settings are damaged")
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

impl Settings {
    /// The column that `get` looks up.
    pub fn lookup_column(&self) -> Option<&str> {
        self.key.as_deref().or(self.layout.columns.sort_key.as_deref())
    }

    /// Whether a finished file can join the collection as it is. Choices that were left to tatami do not count.
    pub fn fits(&self, file: &Fragment) -> Result<bool> {
        let ours = &self.layout.columns;
        let schema = file.written_schema()?;
        let theirs = file.write_options()?;
        let is_within = |ours: &[String], theirs: &[String]| ours.iter().all(|name| theirs.contains(name));
        Ok(file.text_index()?.map(Index::spec) == self.layout.index.as_ref()
            // A file's keys are hashed in memory.
            && (self.lookup_column().is_none() || file.stored_rows() <= MAX_FILE_ROWS.into())
            && self.key.as_ref().is_none_or(|key| schema.index_of(key).is_ok())
            && (ours.sort_key.is_none() || ours.sort_key == theirs.sort_key)
            && (ours.compression == Compression::default() || ours.compression == theirs.compression)
            && is_within(&ours.bloom, &theirs.bloom)
            && is_within(&ours.blob, &theirs.blob))
    }

    /// The layout, with a bloom filter on a key that the rows are not sorted by.
    pub(crate) fn file_layout(&self) -> Layout {
        let mut layout = self.layout.clone();
        let columns = &mut layout.columns;
        if let Some(key) = &self.key
            && !columns.bloom.contains(key)
            && columns.sort_key.as_ref() != Some(key)
        {
            columns.bloom.push(key.clone());
        }
        layout
    }

    /// Whether files written under `other` can join those written under these.
    pub(crate) fn admits(&self, other: &Self) -> bool {
        self.key == other.key
            && self.layout.index == other.layout.index
            && self.layout.columns.sort_key == other.layout.columns.sort_key
    }
}
