//! The tool `schema`: what the table holds.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tatami::{Dataset, Result};

use super::parse_arguments;
use crate::Options;
use crate::budget::{FRAME_BYTES, Room, shortened, to_json};

/// A longer name or type is cut, so that any one column fits in an answer.
const MAX_NAME_BYTES: usize = 300;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Arguments {
    offset: usize,
}

#[derive(Serialize)]
struct Answer {
    name: String,
    rows: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<u64>,
    key: Option<String>,
    has_index: bool,
    columns: Vec<Column>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_offset: Option<usize>,
}

#[derive(Serialize)]
struct Column {
    name: String,
    r#type: String,
    /// Whether queries look in it, or in a field of it.
    searched: bool,
    /// Whether it is large text or an embedding.
    long: bool,
}

pub fn answer(dataset: &Dataset, arguments: &Value, options: &Options) -> Result<String> {
    let budget = options.budget;
    let Arguments { offset } = parse_arguments(arguments)?;
    let has_index = dataset.has_index()?;
    let indexed = if has_index { &dataset.index_spec()?.fields[..] } else { &[] };
    let is_searched = |column: &str| {
        indexed.iter().any(|field| field.name == column || field.name.starts_with(&format!("{column}.")))
    };
    let blobs = dataset.long_columns()?;
    let fields = dataset.schema().fields();
    let columns = fields.iter().skip(offset).map(|field| Column {
        name: shortened(field.name(), MAX_NAME_BYTES),
        r#type: shortened(&field.data_type().to_string(), MAX_NAME_BYTES),
        searched: is_searched(field.name()),
        long: blobs.contains(field.name()),
    });
    let columns = Room(budget - FRAME_BYTES - 2 * MAX_NAME_BYTES).fill(columns)?;
    let end = offset.saturating_add(columns.len());
    to_json(&Answer {
        name: shortened(dataset.location().name(), MAX_NAME_BYTES),
        rows: dataset.rows(),
        version: dataset.version(),
        key: dataset.key().map(|key| shortened(key, MAX_NAME_BYTES)),
        has_index,
        columns,
        next_offset: (end < fields.len()).then_some(end),
    })
}
