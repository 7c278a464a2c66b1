//! The partitions of a database: `ROOT/KEY/TABLE/`.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, Date32Array, Int64Array, StringArray};
use arrow::datatypes::Date32Type;
use chrono::NaiveDate;
use tatami_runtime::{Error, ErrorKind, Result};

use super::folder::{is_file_name, is_table};
use super::symbols::{FILE_NAME, is_symbol_file};

/// The names of the partitions, in the order of their rows. There is at least one.
pub(super) fn holding(root: &Path, table: &str) -> Result<Vec<String>> {
    if !is_file_name(table) {
        return Err(Error::usage(format_args!("{table:?} cannot name a table")));
    }
    let mut names = candidates(root).map_err(|error| error.at(root.display()))?;
    let holds = |name: &String| is_table(&root.join(name).join(table));
    if !names.iter().any(holds) {
        let error =
            Error::new(ErrorKind::NotFound, format_args!("no partition has a table {table:?}")).at(root.display());
        return Err(match &tables(root)[..] {
            [] => error,
            known => error.with_hint(format_args!("the tables are {}", known.join(", "))),
        });
    }
    // A numbered folder is a partition even if it lacks the table, which reading it then reports.
    names.retain(|name| is_numbered(name) || holds(name));
    Ok(names)
}

/// The tables of the database at `root`; none if it is no database.
pub(super) fn tables(root: &Path) -> Vec<String> {
    if !is_symbol_file(&root.join(FILE_NAME)) {
        return Vec::new();
    }
    let tables_in = |partition: String| {
        let folder = root.join(partition);
        folders_in(&folder).unwrap_or_default().into_iter().filter(move |name| is_table(&folder.join(name)))
    };
    let mut tables: Vec<String> = candidates(root).unwrap_or_default().into_iter().flat_map(tables_in).collect();
    tables.sort_unstable();
    tables.dedup();
    tables
}

/// The name of the partition column, and its value in each partition.
pub(super) fn keys(names: &[String]) -> (&'static str, ArrayRef) {
    let date = |name: &String| {
        let date = NaiveDate::parse_from_str(name, "%Y.%m.%d").ok().filter(|_| name.len() == "2000.01.01".len());
        date.map(Date32Type::from_naive_date)
    };
    if let Some(days) = names.iter().map(date).collect::<Option<Vec<_>>>() {
        ("date", Arc::new(Date32Array::from(days)))
    } else if let Ok(numbers) = names.iter().map(|name| name.parse()).collect::<Result<Vec<i64>, _>>() {
        ("part", Arc::new(Int64Array::from(numbers)))
    } else {
        ("part", Arc::new(StringArray::from_iter_values(names)))
    }
}

/// Beside numbered partitions, a folder of another name is taken for something else, such as a backup.
fn candidates(root: &Path) -> Result<Vec<String>> {
    let mut names = folders_in(root)?;
    if names.iter().any(|name| is_numbered(name)) {
        names.retain(|name| is_numbered(name));
    }
    Ok(names)
}

fn is_numbered(name: &str) -> bool {
    name.strip_prefix('-').unwrap_or(name).bytes().all(|byte| byte.is_ascii_digit() || byte == b'.')
}

fn folders_in(folder: &Path) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        names.extend(entry.file_name().into_string().ok().filter(|name| is_file_name(name) && entry.path().is_dir()));
    }
    names.sort_unstable();
    Ok(names)
}
