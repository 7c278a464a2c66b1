//! The columns, or fields of structs, whose values make up a key.
//!
//! A key of several columns is a *compound* key. An array of them is a struct with a field for each column, and
//! [`comparable_keys`] turns that into bytes that can be hashed and compared like any other key.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, LargeBinaryBuilder, LargeStringBuilder, RecordBatch, StructArray, UInt64Array,
};
use arrow::buffer::NullBuffer;
use arrow::compute::{cast, take};
use arrow::datatypes::{DataType, Field, Fields, SchemaRef};
use tatami_expr::{Column, ColumnPath, Filter, Keys, bloom, is_ordered};
use tatami_runtime::{Error, Place, Result, names};

use crate::keys_as_type;
use crate::projection::ColumnRef;

/// A key, found in a schema.
#[derive(Clone, Debug)]
pub struct KeyColumns {
    parts: Vec<KeyPart>,
}

#[derive(Clone, Debug)]
struct KeyPart {
    name: String,
    path: ColumnPath,
    data_type: DataType,
    in_filter: Column,
}

impl KeyColumns {
    /// `key` names a column, a field such as `meta.id`, or several with commas between them.
    pub fn new(schema: &SchemaRef, key: &str) -> Result<Self> {
        // A column may have a comma in its own name.
        if ColumnPath::named(schema.fields(), key, |data_type| data_type).is_some() {
            return Self::named(schema, &[key.to_owned()]);
        }
        Self::named(schema, &names::split(key).map(names::unquote).collect::<Vec<_>>())
    }

    /// The key that has these columns or fields, in order.
    pub fn named(schema: &SchemaRef, names: &[String]) -> Result<Self> {
        let mut parts = Vec::<KeyPart>::new();
        for name in names {
            let in_filter = ColumnRef::named(schema, name)?.in_filter(schema);
            let Some((path, data_type)) = ColumnPath::named(schema.fields(), name, |data_type| data_type) else {
                return Err(Error::usage(format_args!("{name} means other rows in each version, so it is no key")));
            };
            if !is_ordered(data_type) && !data_type.is_null() {
                return Err(Error::usage(format_args!("column {name:?} holds {data_type}, so it cannot be a key")));
            }
            if parts.iter().any(|part| part.path == path) {
                return Err(Error::usage(format_args!("the key names {name:?} twice")));
            }
            parts.push(KeyPart { name: name.clone(), path, data_type: data_type.clone(), in_filter });
        }
        if parts.is_empty() {
            return Err(Error::usage("a key needs at least one column"));
        }
        Ok(Self { parts })
    }

    /// The name of each column or field.
    pub fn names(&self) -> Vec<String> {
        self.parts.iter().map(|part| part.name.clone()).collect()
    }

    /// Where each is in the schema.
    pub fn paths(&self) -> impl Iterator<Item = &ColumnPath> {
        self.parts.iter().map(|part| &part.path)
    }

    /// The type of each.
    pub fn types(&self) -> impl Iterator<Item = &DataType> {
        self.parts.iter().map(|part| &part.data_type)
    }

    /// Whether it has several columns.
    pub fn is_compound(&self) -> bool {
        self.parts.len() > 1
    }

    /// The keys of a batch that has the schema in which the key was found.
    pub fn of_rows(&self, batch: &RecordBatch) -> Result<ArrayRef> {
        let parts = self.paths().map(|path| path.select(batch.column(path.column)));
        Self::join(&parts.collect::<Result<Vec<_>>>()?)
    }

    /// Keys from the values of each of their columns. A key is null if any of its values is.
    pub fn join(parts: &[ArrayRef]) -> Result<ArrayRef> {
        if let [only] = parts {
            return Ok(only.clone());
        }
        let mut fields = Vec::new();
        let mut nulls = None;
        for (number, part) in parts.iter().enumerate() {
            fields.push(Field::new(number.to_string(), part.data_type().clone(), true));
            nulls = NullBuffer::union(nulls.as_ref(), part.logical_nulls().as_ref());
        }
        Ok(Arc::new(StructArray::try_new(Fields::from(fields), parts.to_vec(), nulls)?))
    }

    /// Keys as a user gave them, in the types of the columns. One that they cannot hold becomes null.
    ///
    /// Compound keys come as structs, or as text with commas between the values.
    pub fn typed(&self, keys: &dyn Array) -> Result<ArrayRef> {
        if let [only] = &self.parts[..] {
            return keys_as_type(keys, &only.data_type).map_err(|error| error.at(Place::column(&only.name)));
        }
        let given = match keys.as_struct_opt() {
            Some(keys) if keys.num_columns() == self.parts.len() => keys.flatten().1,
            Some(keys) => return Err(self.wrong_count(keys.num_columns())),
            None => self.split(keys)?,
        };
        let typed = |(values, part): (&ArrayRef, &KeyPart)| {
            keys_as_type(values, &part.data_type).map_err(|error| error.at(Place::column(&part.name)))
        };
        Self::join(&given.iter().zip(&self.parts).map(typed).collect::<Result<Vec<_>>>()?)
    }

    /// A filter that every row with one of the [typed](Self::typed) `keys` passes. For a compound key, so may others.
    pub fn loose_filter(&self, keys: &ArrayRef) -> Result<Filter> {
        let Some(compound) = keys.as_struct_opt() else { return self.parts[0].in_filter.clone().is_in_array(keys) };
        let mut filter = Filter::constant(Some(true));
        for (part, values) in self.parts.iter().zip(compound.columns()) {
            filter = filter.and(part.in_filter.clone().is_in_array(values)?);
        }
        Ok(filter)
    }

    /// The filter that just the rows with one of the [typed](Self::typed) `keys` pass.
    pub fn filter(&self, keys: &ArrayRef) -> Result<Filter> {
        let loose = self.loose_filter(keys)?;
        let Some(compound) = keys.as_struct_opt() else { return Ok(loose) };
        // Keys that differ only in one column share a list. The column with the most values leaves the fewest lists.
        let columns = compound.columns().iter().map(|values| Keys::of(values)).collect::<Result<Vec<_>>>()?;
        let mut fewest: Option<Vec<Vec<u64>>> = None;
        for listed in 0..columns.len() {
            let mut groups = BTreeMap::<_, Vec<u64>>::new();
            for row in (0..keys.len()).filter(|&row| keys.is_valid(row)) {
                let mut shared: Vec<_> = columns.iter().map(|values| values.get(row)).collect();
                shared.remove(listed);
                groups.entry(shared).or_default().push(row as u64);
            }
            if fewest.as_ref().is_none_or(|fewest| groups.len() < fewest.len()) {
                fewest = Some(groups.into_values().collect());
            }
        }
        let mut exact = Filter::constant(Some(false));
        for rows in fewest.unwrap_or_default() {
            exact = exact.or(self.loose_filter(&take(keys, &UInt64Array::from(rows), None)?)?);
        }
        Ok(loose.and(exact))
    }

    /// Cuts each text into a value for each column.
    fn split(&self, keys: &dyn Array) -> Result<Vec<ArrayRef>> {
        let mut columns: Vec<_> = self.parts.iter().map(|_| LargeStringBuilder::new()).collect();
        for key in cast(keys, &DataType::LargeUtf8)?.as_string::<i64>() {
            let values: Vec<Option<String>> = match key {
                Some(key) => names::split(key).map(|value| Some(names::unquote(value))).collect(),
                None => vec![None; columns.len()],
            };
            if values.len() != columns.len() {
                let place = Place::other(format_args!("the key {:.80}", key.unwrap_or_default()));
                return Err(self.wrong_count(values.len()).at(place));
            }
            columns.iter_mut().zip(values).for_each(|(column, value)| column.append_option(value));
        }
        Ok(columns.iter_mut().map(|column| Arc::new(column.finish()) as ArrayRef).collect())
    }

    fn wrong_count(&self, given: usize) -> Error {
        let names = self.names().join(", ");
        Error::usage(format_args!("a key has {} values ({names}), not {given}", self.parts.len()))
            .with_hint("put commas between the values, and double quotes around one that has a comma")
    }
}

/// The same keys with no dictionary or shared buffers, so that each row has its hash. Compound keys become bytes.
pub fn comparable_keys(keys: &ArrayRef) -> Result<ArrayRef> {
    match keys.data_type() {
        DataType::Dictionary(_, values) => comparable_keys(&cast(keys, values)?),
        DataType::Utf8View => Ok(cast(keys, &DataType::LargeUtf8)?),
        DataType::BinaryView => Ok(cast(keys, &DataType::LargeBinary)?),
        DataType::Struct(_) => compound_bytes(keys.as_struct()),
        _ => Ok(keys.clone()),
    }
}

/// The hashes of these bytes are stored, so they must stay the same when a column widens. A number's own bytes depend
/// on its type, and its hash for bloom filters does not.
fn compound_bytes(keys: &StructArray) -> Result<ArrayRef> {
    let mut columns = Vec::new();
    for column in keys.columns() {
        let column = comparable_keys(column)?;
        let is_bytes = column.data_type().is_string() || column.data_type().is_binary();
        let hashes = if is_bytes { None } else { Some(bloom::hashes(&column)?.into_iter()) };
        columns.push((Keys::of(&column)?, hashes));
    }
    let mut joined = LargeBinaryBuilder::new();
    let mut bytes = Vec::new();
    for row in 0..keys.len() {
        bytes.clear();
        for (values, hashes) in &mut columns {
            let Some(value) = values.get(row) else { continue };
            match hashes {
                Some(hashes) => bytes.extend(hashes.next().unwrap_or_default().to_le_bytes()),
                None => {
                    bytes.extend((value.len() as u64).to_le_bytes());
                    bytes.extend(value);
                }
            }
        }
        joined.append_option(keys.is_valid(row).then_some(&bytes));
    }
    Ok(Arc::new(joined.finish()))
}
