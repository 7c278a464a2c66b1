//! A row's values as JSON. They stay as they were written, so that no digit of a large number is lost.

use serde::{Serialize, Serializer};
use serde_json::value::{RawValue, to_raw_value};
use tatami::arrow::array::{Array, RecordBatch};
use tatami::arrow::datatypes::Field;
use tatami::internal::JsonValues;
use tatami::{Error, Result};

/// One value, as `tatami cat` prints it.
#[derive(Serialize)]
#[serde(transparent)]
pub struct JsonValue(Box<RawValue>);

impl JsonValue {
    pub fn of_column(field: &Field, column: &dyn Array, row: usize) -> Result<Self> {
        let mut json = Vec::new();
        JsonValues::of_field(field, column)?.write(row, &mut json);
        let json = String::from_utf8(json).map_err(Error::internal)?;
        RawValue::from_string(json).map(Self).map_err(Error::internal)
    }

    pub fn of_text(text: &str) -> Result<Self> {
        to_raw_value(text).map(Self).map_err(Error::internal)
    }

    pub fn bytes(&self) -> usize {
        self.0.get().len()
    }

    /// A string's own text, or else the value's JSON.
    pub fn text(&self) -> String {
        serde_json::from_str(self.0.get()).unwrap_or_else(|_| self.0.get().to_owned())
    }
}

/// The name and value of each column of one row.
pub fn row_of(batch: &RecordBatch, row: usize) -> Result<Vec<(String, JsonValue)>> {
    let columns = batch.schema_ref().fields().iter().zip(batch.columns());
    columns.map(|(field, column)| Ok((field.name().clone(), JsonValue::of_column(field, column, row)?))).collect()
}

/// Writes names and values as an object, in their order.
pub fn as_object<S: Serializer>(row: &[(String, JsonValue)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(row.iter().map(|(name, value)| (name, value)))
}
