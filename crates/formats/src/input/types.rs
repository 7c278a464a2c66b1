//! Types that the user chooses for columns.

use std::sync::Arc;

use arrow::array::timezone::Tz;
use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::{DataType, TimeUnit};
use tatami_runtime::{Error, Result};

use crate::TextValues;
use crate::cell::{ColumnBuilder, Spelling, cast_exactly};

/// Bounds how deep a type's name can nest, since it is parsed by recursion.
const MAX_TYPE_LENGTH: usize = 1000;

/// Reads `COL:TYPE,COL:TYPE`. Commas within brackets, as in `decimal(10,2)`, do not separate.
pub fn parse_types(text: &str) -> Result<Vec<(String, DataType)>> {
    let mut depth = 0;
    let pairs = text.split(|character| {
        depth += i32::from("([<".contains(character)) - i32::from(")]>".contains(character));
        character == ',' && depth <= 0
    });
    let parse = |pair: &str| {
        // The name may hold colons, and so may the type.
        let mut readings =
            pair.match_indices(':').map(|(at, _)| Ok((pair[..at].trim().to_owned(), parse_type(&pair[at + 1..])?)));
        let first = readings.next().unwrap_or_else(|| Err(Error::usage(format_args!("{pair:?} is not COLUMN:TYPE"))));
        first.or_else(|error| readings.find(Result::is_ok).unwrap_or(Err(error)))
    };
    pairs.map(parse).collect()
}

/// Reads a type's name: `text`, `int32`, `decimal(10,2)`, `timestamp[ms, UTC]`, `list<float32>`, or Arrow's own.
pub fn parse_type(text: &str) -> Result<DataType> {
    let parsed = (text.len() <= MAX_TYPE_LENGTH).then(|| named(text.trim()).or_else(|| text.parse().ok()));
    parsed.flatten().ok_or_else(|| {
        Error::usage(format_args!("there is no type {text:?}")).with_hint(
            "the types are text, bool, int8 to int64, uint8 to uint64, float32, float64, decimal(P,S), date, time, \
             timestamp, timestamp[UNIT, ZONE], binary and list<TYPE>",
        )
    })
}

fn named(text: &str) -> Option<DataType> {
    let (name, inner) = match text.split_once(['(', '[', '<']) {
        Some((name, rest)) => (name, rest.strip_suffix([')', ']', '>'])?.trim()),
        None => (text, ""),
    };
    let (first, second) = inner.split_once(',').map_or((inner, None), |(a, b)| (a.trim(), Some(b.trim())));
    let unit = || match first {
        "s" => Some(TimeUnit::Second),
        "ms" => Some(TimeUnit::Millisecond),
        "us" | "" => Some(TimeUnit::Microsecond),
        "ns" => Some(TimeUnit::Nanosecond),
        _ => None,
    };
    Some(match (name.trim().to_ascii_lowercase().as_str(), inner) {
        ("text" | "string" | "str" | "utf8" | "varchar" | "json", "") => DataType::Utf8,
        ("bool" | "boolean", "") => DataType::Boolean,
        ("int8" | "i8" | "tinyint", "") => DataType::Int8,
        ("int16" | "i16" | "smallint", "") => DataType::Int16,
        ("int32" | "i32", "") => DataType::Int32,
        ("int64" | "i64" | "int" | "integer" | "bigint", "") => DataType::Int64,
        ("uint8" | "u8", "") => DataType::UInt8,
        ("uint16" | "u16", "") => DataType::UInt16,
        ("uint32" | "u32", "") => DataType::UInt32,
        ("uint64" | "u64", "") => DataType::UInt64,
        ("float16" | "f16", "") => DataType::Float16,
        ("float32" | "f32" | "real", "") => DataType::Float32,
        ("float64" | "f64" | "float" | "double", "") => DataType::Float64,
        ("date" | "date32", "") => DataType::Date32,
        ("binary" | "bytes" | "blob", "") => DataType::Binary,
        ("decimal" | "numeric", _) => {
            let precision = first.parse::<u8>().ok()?;
            let scale = second.unwrap_or("0").parse::<i8>().ok()?;
            let is_valid = (1..=38).contains(&precision) && (0..=precision.cast_signed()).contains(&scale);
            is_valid.then_some(DataType::Decimal128(precision, scale))?
        }
        ("time", _) if second.is_none() => match unit()? {
            unit @ (TimeUnit::Second | TimeUnit::Millisecond) => DataType::Time32(unit),
            unit => DataType::Time64(unit),
        },
        ("timestamptz", _) if second.is_none() => DataType::Timestamp(unit()?, Some("UTC".into())),
        ("timestamp" | "datetime", _) => {
            let zone = second.map(|zone| zone.trim_start_matches("tz="));
            zone.map(str::parse::<Tz>).transpose().ok()?;
            DataType::Timestamp(unit()?, zone.map(Arc::from))
        }
        ("list", _) => DataType::new_list(named(inner)?, true),
        _ => return None,
    })
}

/// Gives a column that has a type of its own the one that the user chose. Only floats are rounded.
pub(super) fn retype(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let from = array.data_type();
    if let (DataType::List(_), DataType::List(item)) = (from, to) {
        let (_, offsets, values, nulls) = array.as_list::<i32>().clone().into_parts();
        let values = retype(&values, item.data_type())?;
        return Ok(Arc::new(arrow::array::ListArray::try_new(item.clone(), offsets, values, nulls)?));
    }
    let is_binary = |data_type| matches!(data_type, &DataType::Binary | &DataType::LargeBinary | &DataType::BinaryView);
    let is_direct = is_binary(from) || is_binary(to) || (from.is_floating() && *to == DataType::Float64);
    if is_direct || to.is_nested() || from.is_null() {
        return cast_exactly(array, to);
    }
    // By way of text, so that a value is read as it would be from CSV, and refused where Arrow would cut it.
    let values = TextValues::new(array)?;
    let nulls = array.logical_nulls();
    let mut column = ColumnBuilder::new(to, Spelling { declared: true, ..Spelling::default() })?;
    let mut text = Vec::new();
    for row in 0..array.len() {
        text.clear();
        values.write(row, &mut text);
        if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
            column.push_null();
        } else if column.push(&text).is_none() {
            return Err(Error::input(crate::read::does_not_fit(&text, to)));
        }
    }
    column.finish()
}
