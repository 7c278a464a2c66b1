//! The values of Hive-style folders (`year=2024/`) as columns.

use arrow::array::{ArrayRef, UInt32Array};
use arrow::compute::take;
use arrow::datatypes::{DataType, Field};
use tatami_expr::Partition;
use tatami_runtime::{Error, Place, Result};

use super::InputFile;
use crate::cell::{ColumnBuilder, Fit, Spelling, number};
use crate::json_text;
use crate::read::{ReadContext, does_not_fit, misfit};

/// The column for the folders of `files` whose values alone would make it `inferred`.
pub(super) fn field(inferred: Field, files: &[InputFile], context: &ReadContext) -> Result<Field> {
    let name = inferred.name().clone();
    let is_key = context.is_key(&name);
    let values = || files.iter().filter_map(|file| Some((file, file.partition.value(&name)?)));
    let spelling = Spelling { expected: true, is_key, ..Spelling::default() };
    let expected = context.expected(&name).filter(|expected| !json_text::is_json(expected));
    let Some((expected, mut fit)) = expected.and_then(|field| Some((field, Fit::new(field.data_type(), spelling)?)))
    else {
        let is_text_key = is_key && !values().all(|(_, value)| number::is_printed_integer(value.as_bytes()));
        return Ok(if is_text_key { inferred.with_data_type(DataType::Utf8) } else { inferred });
    };
    let drops_padding = expected.data_type().is_numeric() && !is_key;
    let unpadded = |value: &str| match Partition::integer(value) {
        Some(integer) if drops_padding => integer.to_string(),
        _ => value.to_owned(),
    };
    values().for_each(|(_, value)| fit.observe(unpadded(value).as_bytes()));
    let data_type = fit.data_type();
    let mut column = ColumnBuilder::new(&data_type, spelling)?;
    if let Some((file, value)) = values().find(|(_, value)| column.push(unpadded(value).as_bytes()).is_none()) {
        let hint = misfit::hint(expected, context, misfit::fits_if_declared(&column, value.as_bytes()));
        let error = Error::input(does_not_fit(value.as_bytes(), &data_type)).at(Place::column(name));
        return Err(error.at(&file.entry.location).with_hint(hint));
    }
    let is_nullable = expected.is_nullable() || values().count() < files.len();
    Ok(Field::clone(expected).with_data_type(data_type).with_nullable(is_nullable))
}

/// `value`, `rows` times.
pub(super) fn column(value: &str, data_type: &DataType, rows: usize) -> Result<ArrayRef> {
    let mut one = ColumnBuilder::new(data_type, Spelling { declared: true, ..Spelling::default() })?;
    one.push(value.as_bytes()).ok_or_else(|| Error::input(does_not_fit(value.as_bytes(), data_type)))?;
    Ok(take(&one.finish()?, &UInt32Array::from_value(0, rows), None)?)
}
