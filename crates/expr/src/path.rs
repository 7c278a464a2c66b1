//! A column, or a field within struct columns, by position.

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray};
use arrow::compute::nullif;
use arrow::datatypes::{DataType, Fields};
use serde::{Deserialize, Serialize};
use tatami_runtime::{Error, Place, Result};

use crate::filter::{Column, Name};
use crate::value::{plain, value_type};

/// What a filter can test, and statistics can describe.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ColumnPath {
    /// The column's place in the schema.
    pub column: usize,
    /// The place of a field in each struct on the way down; empty for the column itself.
    pub fields: Vec<usize>,
}

impl ColumnPath {
    /// The column itself, then every field that is reached through structs alone, depth first.
    pub fn all(column: usize, data_type: &DataType) -> Vec<Self> {
        let mut paths = vec![Self { column, fields: Vec::new() }];
        if let DataType::Struct(fields) = data_type {
            for (place, field) in fields.iter().enumerate() {
                let below = Self::all(column, field.data_type()).into_iter();
                paths.extend(below.map(|path| Self { column, fields: [vec![place], path.fields].concat() }));
            }
        }
        paths
    }

    /// The path to a column or struct field that a list of columns names exactly, such as `meta.lang`, and its type.
    /// A name that has a dot of its own wins. `within` gives the type whose fields a name may go on to.
    ///
    /// A filter's names come parsed, and follow SQL's rules for case and quotes instead.
    pub fn named<'a>(
        columns: &'a Fields,
        name: &str,
        within: fn(&DataType) -> &DataType,
    ) -> Option<(Self, &'a DataType)> {
        if let Some((column, field)) = columns.find(name) {
            return Some((Self { column, fields: Vec::new() }, field.data_type()));
        }
        columns.iter().enumerate().find_map(|(column, field)| {
            let rest = name.strip_prefix(field.name())?.strip_prefix('.')?;
            let DataType::Struct(children) = within(field.data_type()) else { return None };
            let (below, data_type) = Self::named(children, rest, within)?;
            Some((Self { column, fields: [vec![below.column], below.fields].concat() }, data_type))
        })
    }

    /// The type at the end of the path, given the column's.
    pub fn data_type<'a>(&self, column: &'a DataType) -> Option<&'a DataType> {
        self.fields.iter().try_fold(column, |data_type, &place| match value_type(data_type) {
            DataType::Struct(fields) => Some(fields.get(place)?.data_type()),
            _ => None,
        })
    }

    /// The values at the end of the path, given the column's: null wherever a struct above them is.
    pub fn select(&self, column: &ArrayRef) -> Result<ArrayRef> {
        self.fields.iter().try_fold(column.clone(), |array, &place| {
            let parent = plain(&array)?;
            let field = parent.as_struct_opt().and_then(|parent| parent.columns().get(place));
            let field = field.ok_or_else(|| Error::internal("a column lacks a field that its filter was bound to"))?;
            let Some(nulls) = parent.nulls().filter(|_| *field.data_type() != DataType::Null) else {
                return Ok(field.clone());
            };
            // Run-end arrays have no null bitmap to add to.
            let field =
                if matches!(field.data_type(), DataType::RunEndEncoded(..)) { plain(field)? } else { field.clone() };
            Ok(nullif(&field, &BooleanArray::new(!nulls.inner(), None))?)
        })
    }

    pub(crate) fn resolve<'a>(column: &Column, columns: &'a Fields) -> Result<(Self, &'a DataType)> {
        let place = match find(&column.name, columns) {
            Ok(place) => place,
            // Flattened exports have columns that are named like paths.
            Err(error) if !column.fields.is_empty() => {
                let place = find(&Name { text: column.to_string(), quoted: false }, columns).map_err(|_| error)?;
                return Ok((Self { column: place, fields: Vec::new() }, columns[place].data_type()));
            }
            Err(error) => return Err(error),
        };
        let mut path = Self { column: place, fields: Vec::new() };
        let mut field = &columns[place];
        for name in &column.fields {
            let DataType::Struct(fields) = value_type(field.data_type()) else {
                let parent = field.name();
                let data_type = field.data_type();
                return Err(Error::usage(format_args!("{parent:?} has type {data_type}, so it has no field {name}")));
            };
            let place =
                find(name, fields).map_err(|error| error.at(Place::other(format_args!("in {:?}", field.name()))))?;
            path.fields.push(place);
            field = &fields[place];
        }
        Ok((path, field.data_type()))
    }
}

fn find(name: &Name, fields: &Fields) -> Result<usize> {
    let names = || fields.iter().map(|field| field.name().as_str());
    if let Some(place) = names().position(|known| known == name.text) {
        return Ok(place);
    }
    let folded = name.text.to_lowercase();
    let mut alike = names().enumerate().filter(|(_, known)| !name.quoted && known.to_lowercase() == folded);
    match (alike.next(), alike.next()) {
        (Some((place, _)), None) => Ok(place),
        (Some((_, first)), Some((_, second))) => {
            Err(Error::usage(format_args!("{name} could be the column {first:?} or {second:?}"))
                .with_hint("write the name in its own case"))
        }
        _ => {
            let error = Error::unknown_column(&name.text, names());
            if name.quoted && error.advice().is_some() {
                return Err(error.and_hint("text values go in single quotes"));
            }
            Err(error)
        }
    }
}
