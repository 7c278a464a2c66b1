//! The columns that files get from the `key=value` folders that they lie in.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray, UInt32Array, new_null_array};
use arrow::compute::{cast, take};
use arrow::datatypes::{DataType, Schema, SchemaRef};
use tatami_expr::Partition;
use tatami_expr::schema::{RowChange, restate};
use tatami_runtime::Result;
use tatami_storage::Location;

use crate::{Dataset, Fragment};

/// Gives the fragments beneath `location` their folders' values, and adds those columns to `stored` unless it has them.
pub(crate) fn add_columns(location: &Location, stored: SchemaRef, fragments: &mut [Fragment]) -> Result<SchemaRef> {
    // One file is read as it was written, wherever it lies.
    let mut root = location.glob_root();
    while fragments.first().is_some_and(|file| file.location() != location)
        && Partition::is_folder_name(root.name())
        && let Some(parent) = root.parent()
    {
        root = parent;
    }
    let partitions: Vec<_> = fragments.iter().map(|file| Partition::of(file.location().names_beneath(&root))).collect();
    let mut fields = Partition::fields(partitions.iter());
    fields.retain(|field| stored.column_with_name(field.name()).is_none());
    if fields.is_empty() {
        fragments.iter_mut().for_each(|fragment| fragment.folders = None);
        return Ok(stored);
    }
    let added = Arc::new(Schema::new(fields));
    let mut columns = Vec::new();
    for field in added.fields() {
        let values: StringArray = partitions.iter().map(|partition| partition.value(field.name())).collect();
        columns.push(match field.data_type() {
            DataType::Null => new_null_array(&DataType::Null, partitions.len()),
            other => cast(&values, other)?,
        });
    }
    let all = RecordBatch::try_new(added.clone(), columns)?;
    fragments.iter_mut().enumerate().for_each(|(row, fragment)| fragment.folders = Some(all.slice(row, 1)));
    let fields: Vec<_> = stored.fields().iter().chain(added.fields()).cloned().collect();
    Ok(restate(&stored, fields, RowChange::Same).into())
}

impl Dataset {
    /// So many rows of one of the table's columns, if a fragment's folder gives it.
    pub(crate) fn folder_column(&self, fragment: usize, column: usize, rows: usize) -> Option<Result<ArrayRef>> {
        let value = self.fragments()[fragment].folder_value(column)?;
        Some(take(value, &UInt32Array::from_value(0, rows), None).map_err(Into::into))
    }
}
