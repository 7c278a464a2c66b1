//! The keys by which results name rows.

use std::sync::Arc;

use arrow::array::{ArrayRef, UInt64Array};
use arrow::compute::{cast, take};
use arrow::datatypes::{Field, Fields};
use tatami_dataset::{Dataset, KeyColumns};
use tatami_runtime::Result;

use crate::columns::type_of;

/// The columns of the dataset's key, with no dictionaries. There are none if it has no key.
pub(crate) fn key_fields(dataset: &Dataset) -> Result<Fields> {
    let Some(key) = dataset.key() else { return Ok(Fields::empty()) };
    let field = |name: &String| Ok(Field::new(name, type_of(dataset, name)?, true));
    KeyColumns::new(dataset.schema(), key)?.names().iter().map(field).collect()
}

/// The values of `fields` in these rows. A row may come many times, and is read once.
pub(crate) fn take_fields(dataset: &Dataset, fields: &Fields, rows: &[u64]) -> Result<Vec<ArrayRef>> {
    if fields.is_empty() {
        return Ok(Vec::new());
    }
    let mut distinct = rows.to_vec();
    distinct.sort_unstable();
    distinct.dedup();
    let names: Vec<&String> = fields.iter().map(|field| field.name()).collect();
    let taken = dataset.take_columns(&distinct, &dataset.projection(Some(&names))?)?;
    let places = rows.iter().map(|row| distinct.partition_point(|other| other < row) as u64);
    let places = UInt64Array::from_iter_values(places);
    let spread =
        |(column, field): (&ArrayRef, &Arc<Field>)| Ok(take(&cast(column, field.data_type())?, &places, None)?);
    taken.columns().iter().zip(fields).map(spread).collect()
}
