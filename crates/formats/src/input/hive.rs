//! The value of a Hive-style folder (`year=2024/`) as a column, perhaps of a type that the user chose.

use arrow::array::{ArrayRef, UInt32Array};
use arrow::compute::take;
use arrow::datatypes::DataType;
use tatami_runtime::{Error, Result};

use crate::cell::{Column, Spelling};
use crate::read::does_not_fit;

/// `value`, `rows` times.
pub(super) fn column(value: &str, data_type: &DataType, rows: usize) -> Result<ArrayRef> {
    let mut one = Column::new(data_type, Spelling { declared: true, ..Spelling::default() })?;
    one.push(value.as_bytes()).ok_or_else(|| Error::input(does_not_fit(value.as_bytes(), data_type)))?;
    Ok(take(&one.finish()?, &UInt32Array::from_value(0, rows), None)?)
}
