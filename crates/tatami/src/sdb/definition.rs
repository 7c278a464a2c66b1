//! A table's definition: where its objects are, and `convert`'s options for them.

use std::collections::BTreeMap;
use std::io::Read;
use std::num::NonZero;
use std::path::Path;

use serde::{Deserialize, Serialize};
use tatami_formats::{Chunking, InputFormat, ReadOptions, parse_type};
use tatami_runtime::{Action, action, message};

use crate::collection::{AddOptions, Changed};
use crate::{Error, Filter, IndexRequest, Location, Result, Selection, WriteOptions, split_names};

/// The largest definition: 1 MiB.
pub const MAX_DEFINITION_BYTES: u64 = 1 << 20;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Definition {
    pub name: String,
    pub input: Vec<Pattern>,
    key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    missing: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    newest: Option<String>,
    index: Option<List>,
    stem: Option<String>,
    #[serde(alias = "sort-key")]
    sort_key: Option<String>,
    bloom: Option<List>,
    blob: Option<List>,
    compression: Option<String>,
    #[serde(alias = "row-group-rows")]
    row_group_rows: Option<NonZero<usize>>,
    #[serde(alias = "page-rows")]
    page_rows: Option<NonZero<usize>>,
    columns: Option<List>,
    #[serde(rename = "where")]
    filter: Option<String>,
    #[serde(default)]
    types: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extract: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    chunk: Option<ChunkSize>,
    #[serde(alias = "chunk-column", skip_serializing_if = "Option::is_none")]
    chunk_column: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a number of words, or \"WORDS:OVERLAP\"")]
enum ChunkSize {
    Words(usize),
    Text(String),
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Pattern {
    pub pattern: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub format: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "expected names separated by commas, or a list of names")]
enum List {
    Text(String),
    Items(Vec<String>),
}

impl List {
    fn names(&self) -> Vec<String> {
        match self {
            Self::Text(text) => split_names(text),
            Self::Items(names) => names.clone(),
        }
    }

    fn text(&self) -> String {
        match self {
            Self::Text(text) => text.clone(),
            Self::Items(items) => items.join(","),
        }
    }
}

impl Definition {
    /// Reads a user's file. Relative paths become absolute, so that a sync finds the same files from anywhere.
    pub fn read(file: &Location) -> Result<Self> {
        let object = file.open()?;
        if object.size()? > MAX_DEFINITION_BYTES {
            return Err(Error::limit("a definition has at most 1 MiB"));
        }
        let mut text = String::new();
        object.stream()?.read_to_string(&mut text)?;
        let mut definition = Self::from_json(text.trim_start_matches('\u{feff}'))?;
        if definition.input.is_empty() {
            return Err(Error::input("the definition has no input"));
        }
        if let Some(input) =
            definition.input.iter().find(|input| tatami_runtime::redact(&input.pattern) != input.pattern)
        {
            return Err(Error::input("a definition is stored with its table, so its URLs must hold no secrets")
                .at(&input.pattern)
                .with_hint(message![action(Action::CollectionAdd), " takes a signed URL"]));
        }
        for input in definition.input.iter_mut().filter(|input| !input.pattern.contains("://")) {
            input.pattern = std::path::absolute(&input.pattern)?.display().to_string();
        }
        Ok(definition)
    }

    pub fn from_json(text: &str) -> Result<Self> {
        serde_json::from_str(text).map_err(Error::input)
    }

    pub fn to_json(&self) -> Result<String> {
        serde_json::to_string(self).map_err(Error::internal)
    }

    pub fn options(&self) -> Result<AddOptions> {
        let names = |list: &Option<List>| list.as_ref().map(List::names);
        let stem = self.stem.as_deref().map(str::parse).transpose()?;
        let fields = self.index.as_ref().map(|index| index.text().parse()).transpose()?;
        if stem.is_some() && fields.is_none() {
            return Err(Error::input("\"stem\" needs an \"index\""));
        }
        let types =
            self.types.iter().map(|(column, name)| Ok((column.clone(), parse_type(name)?))).collect::<Result<_>>()?;
        let extract = self.extract.as_deref().map(str::parse).transpose()?.unwrap_or_default();
        let chunk = match &self.chunk {
            Some(ChunkSize::Words(words)) => Some(Chunking::new(*words, 0)?),
            Some(ChunkSize::Text(text)) => Some(text.parse()?),
            None if self.chunk_column.is_some() => return Err(Error::input("\"chunk_column\" needs \"chunk\"")),
            None => None,
        };
        let chunk = chunk.map(|chunking| chunking.of_column(self.chunk_column.clone()));
        Ok(AddOptions {
            read: ReadOptions { types, extract, chunk, ..ReadOptions::default() },
            selection: Selection {
                columns: names(&self.columns),
                filter: self.filter.as_deref().map(Filter::parse).transpose()?,
                ..Selection::default()
            },
            key: self.key.clone(),
            // A table follows its bucket.
            changed: Some(Changed::Replace),
            missing: self.missing.as_deref().map(str::parse).transpose()?,
            newest: self.newest.clone(),
            compression: self.compression.as_deref().map(str::parse).transpose()?,
            index: fields.map(|fields| IndexRequest { fields, stem }),
            columns: WriteOptions {
                sort_key: self.sort_key.clone(),
                bloom: names(&self.bloom).unwrap_or_default(),
                blob: names(&self.blob).unwrap_or_default(),
                row_group_rows: self.row_group_rows.map(NonZero::get),
                page_rows: self.page_rows.map(NonZero::get),
                ..WriteOptions::default()
            },
            no_merge: false,
        })
    }
}

impl Pattern {
    /// A relative `file://` pattern starts at the root.
    pub fn location(&self, root: &Location) -> Result<Location> {
        match self.pattern.strip_prefix("file://").filter(|path| Path::new(path).is_relative()) {
            Some(path) => Ok(root.join(path)),
            None => Location::parse(&self.pattern),
        }
    }

    /// Compression is recognised by itself, so `json.gz` is just `json`.
    pub fn input_format(&self) -> Result<Option<InputFormat>> {
        let parse = |name: &str| {
            if name == "unsafe-ion" {
                Ok(InputFormat::Ion)
            } else {
                name.trim_end_matches(".gz").trim_end_matches(".zst").parse()
            }
        };
        self.format.as_deref().map(parse).transpose()
    }
}
