//! The columns that Hive-style folders (`year=2024/`) stand for.

use std::str::FromStr;

use arrow::datatypes::{DataType, Field};
use chrono::NaiveDate;
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};

const NULL: &str = "__HIVE_DEFAULT_PARTITION__";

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

    /// Whether the file lies in no such folder.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The innermost folder's value, unless it is Hive's null.
    pub fn value(&self, key: &str) -> Option<&str> {
        self.0.iter().rfind(|(name, _)| name == key)?.1.as_deref()
    }

    /// One field a key: integers or dates if all its values are spelt as such, or else text.
    pub fn fields<'a>(files: impl Iterator<Item = &'a Self> + Clone) -> Vec<Field> {
        let mut seen = foldhash::HashSet::default();
        let keys = files.clone().flat_map(|file| &file.0).map(|(key, _)| key).filter(|key| seen.insert(*key));
        let field = |key: &String| {
            let all = |fits: fn(&str) -> bool| files.clone().filter_map(|file| file.value(key)).all(fits);
            let data_type = match () {
                () if all(|_| false) => DataType::Null,
                () if all(spells::<i64>) => DataType::Int64,
                () if all(|value| value.len() == 10 && spells::<NaiveDate>(value)) => DataType::Date32,
                () => DataType::Utf8,
            };
            Field::new(key, data_type, true)
        };
        keys.map(field).collect()
    }
}

/// Whether the text is a value as it would be printed, so that `007` stays text.
fn spells<T: FromStr + ToString>(text: &str) -> bool {
    text.parse::<T>().is_ok_and(|value| value.to_string() == text)
}
