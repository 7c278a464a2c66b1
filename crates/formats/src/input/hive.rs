//! Columns that Hive-style folders (`year=2024/`) stand for.

use arrow::array::{ArrayRef, UInt32Array};
use arrow::compute::take;
use arrow::datatypes::{DataType, Field};
use percent_encoding::percent_decode_str;
use tatami_runtime::{Error, Result};
use tatami_storage::Location;

use super::InputFile;
use crate::cell::{Column, Spelling};
use crate::read::does_not_fit;

const NULL: &str = "__HIVE_DEFAULT_PARTITION__";

pub(super) fn partition(file: &Location, folder: &Location) -> Vec<(String, Option<String>)> {
    let decode = |text: &str| percent_decode_str(text).decode_utf8().map_or_else(|_| text.to_owned(), String::from);
    let mut folders = file.names_beneath(folder);
    folders.next_back();
    let pairs = folders.filter_map(|name| name.split_once('=')).filter(|(key, _)| !key.is_empty());
    pairs.map(|(key, value)| (decode(key), (value != NULL).then(|| decode(value)))).collect()
}

/// The innermost folder's value.
pub(super) fn value_of<'a>(file: &'a InputFile, key: &str) -> Option<&'a str> {
    file.partition.iter().rfind(|(name, _)| name == key)?.1.as_deref()
}

/// One field a key: integers or dates if all its values are, else text.
pub(super) fn fields(files: &[InputFile]) -> Vec<Field> {
    let mut seen = foldhash::HashSet::default();
    let keys = files.iter().flat_map(|file| &file.partition).map(|(key, _)| key).filter(|key| seen.insert(*key));
    let field = |key: &String| {
        let fits_all = |data_type: &DataType| {
            Column::new(data_type, Spelling::default()).is_ok_and(|mut column| {
                files.iter().filter_map(|file| value_of(file, key)).all(|value| column.push(value.as_bytes()).is_some())
            })
        };
        let types = [DataType::Null, DataType::Int64, DataType::Date32];
        Field::new(key, types.into_iter().find(fits_all).unwrap_or(DataType::Utf8), true)
    };
    keys.map(field).collect()
}

/// `value`, `rows` times.
pub(super) fn column(value: &str, data_type: &DataType, rows: usize) -> Result<ArrayRef> {
    let mut one = Column::new(data_type, Spelling { declared: true, ..Spelling::default() })?;
    one.push(value.as_bytes()).ok_or_else(|| Error::input(does_not_fit(value.as_bytes(), data_type)))?;
    Ok(take(&one.finish()?, &UInt32Array::from_value(0, rows), None)?)
}
