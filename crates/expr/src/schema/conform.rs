//! Rows of one file, in the schema of all of them.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, FixedSizeListArray, GenericListArray, MapArray, OffsetSizeTrait, RecordBatch,
    RecordBatchOptions, StructArray, new_null_array,
};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, FieldRef, Fields, Float64Type, Int64Type, SchemaRef};
use tatami_runtime::{Error, Place, Result};

use super::{list_item, places_in, type_name};
use crate::value::{Type, plain};

/// The batch with the columns of `schema`, found by name: widened, or null where the batch lacks them.
pub fn conform(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let columns = if batch.schema_ref().fields() == schema.fields() {
        batch.columns().to_vec()
    } else {
        conform_fields(batch.schema_ref().fields(), batch.columns(), schema.fields(), batch.num_rows())?
    };
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(schema.clone(), columns, &options)?)
}

/// The array in a type that [`unify`](super::unify) widened its own to. A value that does not fit is an error.
pub fn conform_array(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    use DataType as D;
    match (array.data_type(), to) {
        (from, _) if from == to => Ok(array.clone()),
        // A column with no values has whatever type its writer made up.
        _ if array.logical_null_count() == array.len() => Ok(new_null_array(to, array.len())),
        (D::Dictionary(..), D::Dictionary(_, values)) => {
            let dictionary = array.as_any_dictionary();
            let widened = dictionary.with_values(conform_array(dictionary.values(), values)?);
            cast(&widened, to)
        }
        (D::Dictionary(..), _) => conform_array(&plain(array)?, to),
        (D::Struct(given), D::Struct(wanted)) => {
            let columns = conform_fields(given, array.as_struct().columns(), wanted, array.len())?;
            Ok(Arc::new(StructArray::try_new_with_length(
                wanted.clone(),
                columns,
                array.nulls().cloned(),
                array.len(),
            )?))
        }
        (D::FixedSizeList(_, given), D::FixedSizeList(item, size)) if given == size => {
            let values = conform_array(array.as_fixed_size_list().values(), item.data_type())?;
            let nulls = array.nulls().cloned();
            Ok(Arc::new(FixedSizeListArray::try_new_with_length(item.clone(), *size, values, nulls, array.len())?))
        }
        (from, D::List(item)) if let Some(given) = list_item(from) => {
            conform_list::<i32>(&cast(array, &D::List(given.clone()))?, item)
        }
        (from, D::LargeList(item)) if let Some(given) = list_item(from) => {
            conform_list::<i64>(&cast(array, &D::LargeList(given.clone()))?, item)
        }
        (D::Map(..), D::Map(entry, sorted)) if let D::Struct(parts) = entry.data_type() => {
            let map = array.as_map();
            let columns = map.entries().columns().iter().zip(parts);
            let columns =
                columns.map(|(column, part)| conform_array(column, part.data_type())).collect::<Result<_>>()?;
            let entries = StructArray::try_new(parts.clone(), columns, None)?;
            Ok(Arc::new(MapArray::try_new(
                entry.clone(),
                map.offsets().clone(),
                entries,
                map.nulls().cloned(),
                *sorted,
            )?))
        }
        (D::Map(..), D::Struct(fields)) => empty_objects(array.as_map(), fields),
        (D::Int64 | D::UInt64, D::Float64) => exact_floats(array),
        (D::Date32 | D::Date64 | D::Timestamp(..), D::Timestamp(..)) | (D::Duration(_), D::Duration(_)) => {
            exact_ticks(array, to)
        }
        _ => cast(array, to),
    }
}

/// Arrow's cast would round an integer that a float cannot tell from its neighbours.
fn exact_floats(integers: &ArrayRef) -> Result<ArrayRef> {
    const FIRST_INEXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
    let floats = cast(integers, &DataType::Float64)?;
    match floats.as_primitive::<Float64Type>().iter().flatten().find(|float| float.abs() >= FIRST_INEXACT) {
        Some(float) => Err(Error::input(format_args!(
            "it has both fractions and an integer near {float:e}, which a float would round"
        ))),
        None => Ok(floats),
    }
}

/// Arrow's casts between units cut off fractions, and some wrap around.
fn exact_ticks(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let old = Type::ordered(array.data_type())?.nanos_per_unit();
    let new = Type::ordered(to)?.nanos_per_unit();
    let factor = (old / new).max(1);
    let divisor = (new / old).max(1);
    let rescale = |ticks: i64| match divisor {
        1 => ticks.checked_mul(factor).ok_or("is too far from 1970"),
        _ if ticks % divisor == 0 => Ok(ticks / divisor),
        _ => Err("has too fine a fraction of a second"),
    };
    let ticks = cast(array, &DataType::Int64)?;
    let rescaled = ticks.as_primitive::<Int64Type>().try_unary::<_, Int64Type, _>(rescale);
    cast(&rescaled.map_err(|cause| Error::input(format_args!("a value {cause} for {}", type_name(to))))?, to)
}

/// Objects that are all `{}`, as structs whose fields are null.
fn empty_objects(map: &MapArray, fields: &Fields) -> Result<ArrayRef> {
    if map.offsets().first() != map.offsets().last() {
        return Err(Error::input("it has both structs and a map with entries"));
    }
    let columns = fields.iter().map(|field| new_null_array(field.data_type(), map.len())).collect();
    Ok(Arc::new(StructArray::try_new_with_length(fields.clone(), columns, map.nulls().cloned(), map.len())?))
}

fn conform_fields(given: &Fields, columns: &[ArrayRef], wanted: &Fields, rows: usize) -> Result<Vec<ArrayRef>> {
    let column = |(field, place): (&FieldRef, Option<usize>)| match place {
        Some(place) => {
            conform_array(&columns[place], field.data_type()).map_err(|error| error.at(Place::column(field.name())))
        }
        None => Ok(new_null_array(field.data_type(), rows)),
    };
    wanted.iter().zip(places_in(given, wanted)).map(column).collect()
}

fn conform_list<Offset: OffsetSizeTrait>(array: &ArrayRef, item: &FieldRef) -> Result<ArrayRef> {
    let list = array.as_list::<Offset>();
    let values = conform_array(list.values(), item.data_type())?;
    Ok(Arc::new(GenericListArray::try_new(item.clone(), list.offsets().clone(), values, list.nulls().cloned())?))
}

fn cast(array: &dyn Array, to: &DataType) -> Result<ArrayRef> {
    Ok(cast_with_options(array, to, &CastOptions { safe: false, ..CastOptions::default() })?)
}
