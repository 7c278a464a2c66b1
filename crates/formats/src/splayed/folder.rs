//! One splayed folder: `.d` lists its columns, each of which is the file of that name.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use arrow::array::AsArray;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, FieldRef};
use tatami_runtime::{Error, Result};

use super::column::ColumnFile;
use super::symbols::Symbols;
use crate::plural::counted;

pub(super) const NAMES_FILE: &str = ".d";

pub(super) struct SplayedFolder {
    path: PathBuf,
    columns: Vec<(Field, ColumnFile)>,
}

pub(super) fn is_table(folder: &Path) -> bool {
    folder.join(NAMES_FILE).is_file()
}

/// A name that could lead out of its folder, or to a hidden file, is none.
pub(super) fn is_file_name(name: &str) -> bool {
    !name.is_empty() && !name.starts_with('.') && !name.contains(['/', '\\', '\0'])
}

impl SplayedFolder {
    pub fn open(path: &Path, symbols: &Symbols) -> Result<Self> {
        let mut columns: Vec<(Field, ColumnFile)> = Vec::new();
        for name in column_names(&path.join(NAMES_FILE), symbols)? {
            let column = ColumnFile::open(&path.join(&name), symbols)?;
            if let Some((first, rows)) = columns.first().map(|(field, first)| (field.name(), first.rows()))
                && rows != column.rows()
            {
                let rows = counted(rows, "row");
                let cause = format_args!("column {first:?} has {rows}, but {name:?} has {}", column.rows());
                return Err(Error::input(cause).at(path.display()));
            }
            columns.push((column.field(&name), column));
        }
        Ok(Self { path: path.into(), columns })
    }

    pub fn fields(&self) -> Vec<Field> {
        self.columns.iter().map(|(field, _)| field.clone()).collect()
    }

    pub fn rows(&self) -> usize {
        self.columns.first().map_or(0, |(_, column)| column.rows())
    }

    pub fn column(&self, place: usize) -> &ColumnFile {
        &self.columns[place].1
    }

    /// Puts the columns in the order of the table's, whose names and types they must have.
    pub fn arranged_as(mut self, fields: &[FieldRef]) -> Result<Self> {
        self.columns.sort_by_cached_key(|(field, _)| fields.iter().position(|wanted| wanted.name() == field.name()));
        let ours = self.columns.iter().map(|(field, _)| field);
        let theirs = fields.iter().map(AsRef::as_ref);
        if ours.clone().eq(theirs.clone()) {
            return Ok(self);
        }
        let cause = format_args!("it has the columns ({}), but the table has ({})", listed(ours), listed(theirs));
        Err(Error::input(cause).at(self.path.display()))
    }
}

fn listed<'a>(fields: impl Iterator<Item = &'a Field>) -> String {
    fields.map(|field| format!("{} {}", field.name(), field.data_type())).collect::<Vec<_>>().join(", ")
}

fn column_names(path: &Path, symbols: &Symbols) -> Result<Vec<String>> {
    let read = || {
        let list = ColumnFile::open(path, symbols)?;
        let ids = list.open_values()?.array(0..list.rows(), symbols)?;
        let ids = (*ids.data_type() == DataType::Int64).then(|| cast(&ids, &DataType::UInt64)).transpose()?;
        let ids =
            ids.filter(|ids| ids.null_count() == 0).ok_or_else(|| Error::input("this is no list of column names"))?;
        let names = symbols.look_up(ids.as_primitive())?;
        let mut seen = HashSet::new();
        let checked = names.as_string::<i32>().iter().flatten().map(|name| match name {
            _ if !is_file_name(name) => Err(Error::input(format_args!("{name:?} cannot name a column"))),
            _ if !seen.insert(name) => Err(Error::input(format_args!("it lists the column {name:?} twice"))),
            _ => Ok(name.to_owned()),
        });
        checked.collect::<Result<Vec<_>>>()
    };
    read().map_err(|error| error.at(path.display()))
}
