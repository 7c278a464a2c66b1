//! The key, index and layout that a collection remembers from one add to the next.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::str::FromStr;

use arrow::datatypes::SchemaRef;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tatami_dataset::{Fragment, KeyColumns, Layout, column_of_field};
use tatami_file::Compression;
use tatami_runtime::{Error, Result, names};
use tatami_search::{Index, IndexSpec};
use tatami_vector::VectorSpec;

use crate::format::tiers::MAX_FILE_ROWS;

/// The column that numbers the chunks of a text.
pub const CHUNK_COLUMN: &str = "chunk";

/// What a collection remembers of its adds.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Settings {
    /// A later row replaces an earlier one with the same key: a column, a field such as `meta.id`, or several with
    /// commas between them.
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
    /// For each column that [`embed`](crate::Collection::embed) fills, the column or field that has the text. A row whose
    /// text changes loses that vector.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub embedded: BTreeMap<String, String>,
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

    /// Changes the known settings. The JSON keeps whatever does not change.
    pub fn update(&mut self, change: &dyn Fn(&mut Settings)) -> Result<()> {
        let before = serde_json::to_value(&self.known).map_err(Error::internal)?;
        change(&mut self.known);
        patch(&mut self.json, &before, &serde_json::to_value(&self.known).map_err(Error::internal)?);
        Ok(())
    }

    /// Takes over the rules for keys that `later` gives.
    pub fn remember(&mut self, later: &Settings) -> Result<()> {
        self.update(&|known| {
            known.missing = later.missing.or(known.missing);
            known.newest = later.newest.clone().or(known.newest.take());
            known.chunked |= later.chunked;
        })
    }

    pub fn set_index(&mut self, spec: &IndexSpec) -> Result<()> {
        // Nothing that a later tatami said of the earlier index is true of this one.
        self.update(&|known| known.layout.index = None)?;
        self.update(&|known| known.layout.index = Some(spec.clone()))
    }

    /// Adds a vector index, in place of any of the same column.
    pub fn set_vector_index(&mut self, spec: &VectorSpec) -> Result<()> {
        self.update(&|known| {
            known.layout.vectors.retain(|other| other.column != spec.column);
            known.layout.vectors.push(spec.clone());
        })
    }
}

/// Whether two lists have the same vector indexes, in any order.
fn are_same_indexes(ours: &[VectorSpec], theirs: &[VectorSpec]) -> bool {
    ours.len() == theirs.len() && ours.iter().all(|spec| theirs.contains(spec))
}

/// Makes the changes from `before` to `after` in `stored`, which may have more keys than they do.
fn patch(stored: &mut Value, before: &Value, after: &Value) {
    match (stored, before, after) {
        (Value::Object(stored), Value::Object(before), Value::Object(after)) => {
            stored.retain(|name, _| after.contains_key(name) || !before.contains_key(name));
            for (name, value) in after.iter().filter(|(name, value)| before.get(*name) != Some(value)) {
                patch(stored.entry(name).or_insert(Value::Null), before.get(name).unwrap_or(&Value::Null), value);
            }
        }
        (stored, ..) => *stored = after.clone(),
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
            && are_same_indexes(&file.vector_specs()?, &self.layout.vectors)
            // A file's keys are hashed in memory.
            && (self.lookup_column().is_none() || file.stored_rows() <= MAX_FILE_ROWS.into())
            && self.key.as_ref().is_none_or(|key| KeyColumns::new(schema, key).is_ok())
            && (ours.sort_key.is_none() || ours.sort_key == theirs.sort_key)
            && (ours.compression == Compression::default() || ours.compression == theirs.compression)
            && is_within(&ours.bloom, &theirs.bloom)
            && is_within(&ours.blob, &theirs.blob))
    }

    /// The columns of `schema` that hold its key.
    pub(crate) fn columns_of_key(&self, schema: &SchemaRef) -> Vec<String> {
        let key = self.key.as_ref().and_then(|key| KeyColumns::new(schema, key).ok());
        key.iter().flat_map(KeyColumns::paths).map(|path| schema.field(path.column).name().clone()).collect()
    }

    /// The layout for rows of `schema`, with a bloom filter on each column of the key that they are not sorted by.
    pub(crate) fn file_layout(&self, schema: &SchemaRef) -> Layout {
        let mut layout = self.layout.clone();
        let columns = &mut layout.columns;
        for key in self.columns_of_key(schema) {
            let is_struct = schema.field_with_name(&key).is_ok_and(|field| field.data_type().is_nested());
            if !is_struct && !columns.bloom.contains(&key) && columns.sort_key.as_ref() != Some(&key) {
                columns.bloom.push(key);
            }
        }
        layout
    }

    /// The columns and fields that its indexes name.
    pub(crate) fn indexed_fields(&self) -> impl Iterator<Item = &str> {
        self.layout.index.iter().flat_map(|spec| &spec.fields).map(|field| field.name.as_str())
    }

    /// Follows the renaming of a column of `schema`.
    pub(crate) fn rename_column(&mut self, schema: &SchemaRef, from: &str, to: &str) {
        let rename = |name: &mut String| {
            if column_of_field(schema, name).is_some_and(|column| schema.field(column).name() == from) {
                name.replace_range(..from.len(), to);
            }
        };
        if let Some(key) = &mut self.key
            && let Ok(columns) = KeyColumns::new(schema, key)
        {
            let mut parts = columns.names();
            parts.iter_mut().for_each(rename);
            *key = match &parts[..] {
                [only] => only.clone(),
                _ => parts.iter().map(|part| names::quote(part)).collect::<Vec<_>>().join(","),
            };
        }
        self.embedded.values_mut().for_each(rename);
        if let Some(text) = self.embedded.remove(from) {
            self.embedded.insert(to.to_owned(), text);
        }
        let Layout { index, vectors, columns } = &mut self.layout;
        vectors.iter_mut().filter(|spec| spec.column == from).for_each(|spec| to.clone_into(&mut spec.column));
        index.iter_mut().flat_map(|spec| &mut spec.fields).for_each(|field| rename(&mut field.name));
        let lists = columns.bloom.iter_mut().chain(&mut columns.blob);
        lists.chain(&mut columns.sort_key).chain(&mut self.newest).for_each(rename);
    }

    /// Whether files written under `other` can join those written under these.
    pub(crate) fn admits(&self, other: &Self) -> bool {
        self.key == other.key
            && self.layout.index == other.layout.index
            && are_same_indexes(&self.layout.vectors, &other.layout.vectors)
            && self.layout.columns.sort_key == other.layout.columns.sort_key
    }
}
