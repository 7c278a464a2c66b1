//! The column that a job compares.

use arrow::array::{ArrayRef, AsArray, LargeStringArray};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use tatami_dataset::Dataset;
use tatami_expr::value_type;
use tatami_runtime::{Error, Result};

/// The type of the values of a column, or of a field such as `meta.title`.
pub(crate) fn type_of(dataset: &Dataset, column: &str) -> Result<DataType> {
    Ok(value_type(dataset.scan().columns([column]).schema()?.field(0).data_type()).clone())
}

pub(crate) fn is_text(data_type: &DataType) -> bool {
    value_type(data_type).is_string() || data_type.is_null()
}

pub(crate) fn check_is_text(column: &str, data_type: &DataType) -> Result<()> {
    if is_text(data_type) {
        return Ok(());
    }
    Err(Error::usage(format_args!("column {column:?} holds {data_type}, not text")))
}

/// Text of any type as one type. Plain strings are not copied.
pub(crate) fn texts(column: &ArrayRef) -> Result<LargeStringArray> {
    Ok(cast(column, &DataType::LargeUtf8)?.as_string().clone())
}
