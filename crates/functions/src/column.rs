//! The values of a column of text or bytes, whatever its layout.

use arrow::array::{Array, AsArray};
use arrow::datatypes::DataType;
use tatami_runtime::{Error, Result};

type Values<'a, T> = Box<dyn Iterator<Item = Option<&'a T>> + 'a>;

pub fn texts(column: &dyn Array) -> Result<Values<'_, str>> {
    Ok(match column.data_type() {
        DataType::Utf8 => Box::new(column.as_string::<i32>().iter()),
        DataType::LargeUtf8 => Box::new(column.as_string::<i64>().iter()),
        DataType::Utf8View => Box::new(column.as_string_view().iter()),
        other => return Err(Error::usage(format_args!("expected text, found {other}"))),
    })
}

/// Text gives its UTF-8.
pub fn bytes(column: &dyn Array) -> Result<Values<'_, [u8]>> {
    Ok(match column.data_type() {
        DataType::Binary => Box::new(column.as_binary::<i32>().iter()),
        DataType::LargeBinary => Box::new(column.as_binary::<i64>().iter()),
        DataType::BinaryView => Box::new(column.as_binary_view().iter()),
        DataType::FixedSizeBinary(_) => Box::new(column.as_fixed_size_binary().iter()),
        _ => Box::new(texts(column)?.map(|text| text.map(str::as_bytes))),
    })
}
