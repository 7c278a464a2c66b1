//! Arrow columns as vectors: lists of numbers, of a fixed size or not.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float32Type, Schema};
use tatami_expr::col;
use tatami_runtime::{Error, Place, Result};

use crate::Dataset;

/// Fails unless `column` is there, and can hold vectors.
pub(crate) fn check_holds_vectors(column: &str, schema: &Schema) -> Result<()> {
    let names = schema.fields().iter().map(|field| field.name().as_str());
    let data_type = schema.field_with_name(column).map_err(|_| Error::unknown_column(column, names))?.data_type();
    // JSON gives a column of nulls no type, and gives integers to a list that happens to have no fraction.
    if data_type.is_null() || item_type(data_type).is_some_and(|item| item.is_floating() || item.is_integer()) {
        return Ok(());
    }
    Err(Error::usage(format_args!("column {column:?} holds {data_type}, and a vector is a list of numbers")))
}

impl Dataset {
    /// How many numbers the vectors of a column have, if it is there and its type or its first vector tells.
    #[doc(hidden)]
    pub fn dimensions_of(&self, column: &str) -> Result<Option<usize>> {
        match self.schema().field_with_name(column).map(|field| field.data_type()) {
            Ok(DataType::FixedSizeList(_, size)) => Ok(usize::try_from(*size).ok()),
            Ok(DataType::List(_) | DataType::LargeList(_)) => {
                for batch in self.scan().columns([column]).filter(col(column).is_not_null()).limit(1).batches()? {
                    if let [start, end] = items_and_offsets(batch?.column(0))?.1[..] {
                        return Ok(Some(end - start));
                    }
                }
                Ok(None)
            }
            _ => Ok(None),
        }
    }
}

/// Whether a column of this type may well hold vectors.
pub(crate) fn is_list_of_floats(data_type: &DataType) -> bool {
    item_type(data_type).is_some_and(DataType::is_floating)
}

fn item_type(data_type: &DataType) -> Option<&DataType> {
    match data_type {
        DataType::FixedSizeList(item, _) | DataType::List(item) | DataType::LargeList(item) => Some(item.data_type()),
        _ => None,
    }
}

/// Shows `visit` each row's number in `column`, and its vector unless it is null. A null within a vector is an error,
/// at the places that `places_of` gives for that number.
pub(crate) fn for_each_vector(
    column: &dyn Array,
    places_of: impl Fn(usize) -> Vec<Place>,
    mut visit: impl FnMut(usize, Option<&[f32]>) -> Result<()>,
) -> Result<()> {
    if column.logical_null_count() == column.len() {
        return (0..column.len()).try_for_each(|row| visit(row, None));
    }
    let (items, offsets) = items_and_offsets(column)?;
    let used: Range<usize> = offsets[0]..offsets[column.len()];
    // Items that are `f32` already are not copied.
    let items = cast(&items.slice(used.start, used.len()), &DataType::Float32)?;
    let items = items.as_primitive::<Float32Type>();
    for (row, ends) in offsets.windows(2).enumerate() {
        let span = column.is_valid(row).then(|| ends[0] - used.start..ends[1] - used.start);
        if let Some((span, nulls)) = span.as_ref().zip(items.nulls())
            && nulls.slice(span.start, span.len()).null_count() > 0
        {
            return Err(Error::input("the vector holds a null, where a number must be").at_all(places_of(row)));
        }
        visit(row, span.map(|span| &items.values()[span]))?;
    }
    Ok(())
}

/// The items of all the lists, and where each list starts and the last ends.
fn items_and_offsets(column: &dyn Array) -> Result<(&ArrayRef, Vec<usize>)> {
    if let Some(lists) = column.as_fixed_size_list_opt() {
        Ok((lists.values(), (0..=lists.len()).map(|row| row * lists.value_length() as usize).collect()))
    } else if let Some(lists) = column.as_list_opt::<i32>() {
        Ok((lists.values(), lists.offsets().iter().map(|&offset| offset as usize).collect()))
    } else if let Some(lists) = column.as_list_opt::<i64>() {
        Ok((lists.values(), lists.offsets().iter().map(|&offset| offset as usize).collect()))
    } else {
        Err(Error::input(format_args!("a column of {} holds no vectors", column.data_type())))
    }
}
