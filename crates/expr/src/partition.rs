//! The conventions of folders that hold a table, as Hive and Spark write them: the columns that `year=2024/` stands
//! for, and the files that are no part of the table.

use std::str::FromStr;

use arrow::datatypes::{DataType, Field};
use chrono::NaiveDate;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde::{Deserialize, Serialize};

const NULL: &str = "__HIVE_DEFAULT_PARTITION__";
/// All but what a URL leaves unreserved, as pyarrow and DuckDB have it.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// The `key=value` folders that a file lies in, outermost first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Partition(Vec<(String, Option<String>)>);

impl Partition {
    /// Of a path, given as the names of its folders and then of the file.
    pub fn of<'a>(mut names: impl DoubleEndedIterator<Item = &'a str>) -> Self {
        let decode = |text: &str| percent_decode_str(text).decode_utf8().map_or_else(|_| text.to_owned(), String::from);
        names.next_back();
        let pairs = names.filter_map(|name| name.split_once('=')).filter(|(key, _)| !key.is_empty());
        Self(pairs.map(|(key, value)| (decode(key), (value != NULL).then(|| decode(value)))).collect())
    }

    /// The name of the folder for a value, which [`Partition::of`] reads back. It is one visible name, whatever the text.
    pub fn folder_name(key: &str, value: Option<&str>) -> String {
        let escape = |text: &str, hides_first: bool| match text.as_bytes() {
            [first, ..] if hides_first => format!("%{first:02X}{}", utf8_percent_encode(&text[1..], ESCAPED)),
            _ => utf8_percent_encode(text, ESCAPED).to_string(),
        };
        // Readers skip a folder that starts with a dot or an underscore, and take some words for null.
        let looks_null = |value: &str| value == NULL || value.eq_ignore_ascii_case("null");
        let value = value.map_or_else(|| NULL.to_owned(), |value| escape(value, looks_null(value)));
        format!("{}={value}", escape(key, key.starts_with(['.', '_'])))
    }

    /// Whether a folder's name is of the form `key=value`.
    pub fn is_folder_name(name: &str) -> bool {
        name.split_once('=').is_some_and(|(key, _)| !key.is_empty())
    }

    /// The same, within one more folder.
    #[must_use]
    pub fn within(mut self, key: &str, value: &str) -> Self {
        self.0.insert(0, (key.to_owned(), Some(value.to_owned())));
        self
    }

    /// Whether the file lies in no such folder.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The innermost folder's value, unless it is Hive's null.
    pub fn value(&self, key: &str) -> Option<&str> {
        self.0.iter().rfind(|(name, _)| name == key)?.1.as_deref()
    }

    /// The number that a folder's value spells. `09` is a month or an hour, but `007` and `01067` are codes.
    pub fn integer(value: &str) -> Option<i64> {
        value.parse().ok().filter(|_| spells::<i64>(value) || matches!(value.as_bytes(), [b'0', b'0'..=b'9']))
    }

    /// One field a key: integers or dates if all its values are spelt as such, or else text.
    pub fn fields<'a>(files: impl Iterator<Item = &'a Self> + Clone) -> Vec<Field> {
        let mut seen = foldhash::HashSet::default();
        let keys = files.clone().flat_map(|file| &file.0).map(|(key, _)| key).filter(|key| seen.insert(*key));
        let field = |key: &String| {
            let values: foldhash::HashSet<&str> = files.clone().filter_map(|file| file.value(key)).collect();
            let integers: foldhash::HashSet<i64> = values.iter().copied().filter_map(Self::integer).collect();
            let data_type = if values.is_empty() {
                DataType::Null
            } else if integers.len() == values.len() {
                // Counting also keeps `1` and `01` apart.
                DataType::Int64
            } else if values.iter().all(|value| value.len() == 10 && spells::<NaiveDate>(value)) {
                DataType::Date32
            } else {
                DataType::Utf8
            };
            Field::new(key, data_type, true)
        };
        keys.map(field).collect()
    }
}

/// Why a file in a folder may be no part of the folder's table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clutter {
    /// Spark, Hadoop or an archiver left it beside the data, such as `_SUCCESS`.
    Marker,
    /// It, or a folder that it lies in, starts with a dot.
    Hidden,
    /// It, or a folder that it lies in, starts with an underscore, as writers name their unfinished files.
    Unfinished,
    /// It describes the data, such as a README.
    Companion,
}

impl Clutter {
    /// Of a path beneath the table's folder, given as the names of its folders and then of the file.
    pub fn of<'a>(names: impl Iterator<Item = &'a str>) -> Option<Self> {
        const MARKERS: [&str; 6] =
            ["_SUCCESS", "_metadata", "_common_metadata", "_temporary", "_spark_metadata", "__MACOSX"];
        const COMPANIONS: [&str; 5] = ["README", "LICENSE", "LICENCE", "CHANGELOG", "CITATION"];
        let names: Vec<&str> = names.collect();
        let is_marker =
            |name: &&str| MARKERS.contains(name) || name.starts_with("_started_") || name.starts_with("_committed_");
        if names.iter().any(is_marker) {
            Some(Self::Marker)
        } else if names.iter().any(|name| name.starts_with('.')) {
            Some(Self::Hidden)
        } else if names.iter().any(|name| name.starts_with('_') && !Partition::is_folder_name(name)) {
            Some(Self::Unfinished)
        } else {
            let name = names.last()?;
            COMPANIONS.iter().any(|start| name.starts_with(start)).then_some(Self::Companion)
        }
    }
}

/// Whether the text is a value as it would be printed.
fn spells<T: FromStr + ToString>(text: &str) -> bool {
    text.parse::<T>().is_ok_and(|value| value.to_string() == text)
}
