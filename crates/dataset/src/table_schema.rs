//! A table's columns, each with an id that outlives a change of its name or place.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use tatami_runtime::{Error, Result};

/// Identifies a column within its table. A column that is dropped and added again has a new id, so it does not get its
/// old values back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FieldId(pub u32);

/// An Arrow schema, and the id of each of its columns. Clones are cheap.
#[derive(Clone, Debug)]
pub struct TableSchema {
    arrow: SchemaRef,
    /// `None` if each column's id is its index.
    ids: Option<Arc<ListedIds>>,
}

#[derive(Debug)]
struct ListedIds {
    of_column: Vec<FieldId>,
    columns: HashMap<FieldId, usize>,
}

impl TableSchema {
    /// Takes each column's index as its id. That serves a table that stores no ids: its columns are only ever appended.
    pub fn numbered(arrow: SchemaRef) -> Self {
        Self { arrow, ids: None }
    }

    /// `ids` has one distinct id for each column.
    pub fn with_ids(arrow: SchemaRef, ids: Vec<FieldId>) -> Result<Self> {
        let columns: HashMap<FieldId, usize> = ids.iter().copied().zip(0..).collect();
        if ids.len() != arrow.fields().len() || columns.len() != ids.len() {
            return Err(Error::corrupt("each column needs an id of its own"));
        }
        Ok(Self { arrow, ids: Some(Arc::new(ListedIds { of_column: ids, columns })) })
    }

    /// The columns that `name_of` gives a name, under those names and with the same ids.
    #[must_use]
    pub fn renamed(&self, name_of: &dyn Fn(&str) -> Option<String>) -> Self {
        let mut fields = Vec::new();
        let mut of_column = Vec::new();
        for (column, field) in self.arrow.fields().iter().enumerate() {
            if let Some(name) = name_of(field.name()) {
                fields.push(field.as_ref().clone().with_name(name));
                of_column.extend(self.id(column));
            }
        }
        let columns = of_column.iter().copied().zip(0..).collect();
        Self { arrow: Schema::new(fields).into(), ids: Some(Arc::new(ListedIds { of_column, columns })) }
    }

    /// The columns' names and types.
    pub fn arrow(&self) -> &SchemaRef {
        &self.arrow
    }

    /// The id of the column at this index, if there is one.
    pub fn id(&self, column: usize) -> Option<FieldId> {
        match &self.ids {
            Some(ids) => ids.of_column.get(column).copied(),
            None => (column < self.arrow.fields().len()).then_some(FieldId(column as u32)),
        }
    }

    /// The index of the column with this id, if there is one.
    pub fn column(&self, id: FieldId) -> Option<usize> {
        match &self.ids {
            Some(ids) => ids.columns.get(&id).copied(),
            None => Some(id.0 as usize).filter(|&column| column < self.arrow.fields().len()),
        }
    }

    /// Whether one is a clone of the other.
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.arrow, &other.arrow)
            && self.ids.as_ref().map(Arc::as_ptr) == other.ids.as_ref().map(Arc::as_ptr)
    }

    /// For each column, its index in a file that was written under these names. This is the one place where a stored
    /// column is found by name, and it is how a file's columns get the table's ids.
    pub(crate) fn columns_in(&self, file: &Schema) -> Vec<Option<u32>> {
        let mut by_name: Option<HashMap<&String, u32>> = None;
        let mut found = Vec::with_capacity(self.arrow.fields().len());
        for (column, field) in self.arrow.fields().iter().enumerate() {
            // Trying the same index first is quick on wide tables, and keeps two columns of one name apart.
            if file.fields().get(column).is_some_and(|stored| stored.name() == field.name()) {
                found.push(Some(column as u32));
                continue;
            }
            let by_name = by_name.get_or_insert_with(|| {
                file.fields().iter().enumerate().rev().map(|(index, stored)| (stored.name(), index as u32)).collect()
            });
            found.push(by_name.get(field.name()).copied());
        }
        found
    }
}
