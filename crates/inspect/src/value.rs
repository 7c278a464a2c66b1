//! Single values, spelled as `tatami cat` spells them.

use std::fmt;

use arrow::array::Array;
use arrow::datatypes::Field;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use tatami_dataset::Dataset;
use tatami_formats::JsonValues;
use tatami_runtime::{Error, Result};

use crate::figures::shortened;

const SHOWN_CHARACTERS: usize = 160;

/// A value as JSON. Displayed, text has no quotes.
#[derive(Clone, Debug, Serialize)]
#[serde(transparent)]
pub struct Value(Box<RawValue>);

impl Value {
    pub(super) fn of(field: &Field, array: &dyn Array, row: usize) -> Result<Self> {
        let mut json = Vec::new();
        JsonValues::of_field(field, array)?.write(row, &mut json);
        serde_json::from_slice(&json).map(Self).map_err(Error::internal)
    }

    /// Whether it is null.
    pub fn is_null(&self) -> bool {
        self.0.get() == "null"
    }

    /// Whether it is a number.
    pub fn is_number(&self) -> bool {
        self.0.get().starts_with(|first: char| first == '-' || first.is_ascii_digit())
    }

    fn cut(self) -> Result<Self> {
        let text = self.to_string();
        let shown = shortened(&text, SHOWN_CHARACTERS);
        if shown == text { Ok(self) } else { to_raw_value(&shown).map(Self).map_err(Error::internal) }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(serde_json::from_str::<String>(self.0.get()).as_deref().unwrap_or(self.0.get()))
    }
}

pub(super) fn first_rows(dataset: &Dataset, count: usize) -> Result<Vec<Vec<Value>>> {
    let numbers = (0..dataset.rows()).take(count).collect();
    let mut rows = Vec::new();
    for batch in dataset.take_batches(numbers, dataset.projection(None::<&[&str]>)?) {
        let batch = batch?;
        for row in 0..batch.num_rows() {
            let columns = batch.schema_ref().fields().iter().zip(batch.columns());
            rows.push(columns.map(|(field, column)| Value::of(field, column, row)?.cut()).collect::<Result<_>>()?);
        }
    }
    Ok(rows)
}
