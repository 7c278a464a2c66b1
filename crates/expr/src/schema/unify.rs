//! The narrowest type that keeps the values of two types, and their order.
//!
//! Some pairs have a type that holds nearly all their values: 64-bit integers and floats, or timestamps in microseconds
//! and in nanoseconds. Files differ in just these ways all the time, so they do widen, and [`conform`](super::conform)
//! refuses the rare value that would change.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema};
use tatami_runtime::{Error, Result};

use super::{metadata, needs_check, needs_rewrite, places_in};

/// The columns of `first`, widened as `second` needs, then those that only `second` has. Of the metadata, what is
/// true of the rows of both is kept.
///
/// The error names the column and both types; the caller knows the files.
pub fn unify(first: &Schema, second: &Schema) -> Result<Schema> {
    let fields = if first.fields() == second.fields() {
        first.fields().clone()
    } else {
        unify_fields(first.fields(), second.fields()).map_err(Conflict::into_error)?
    };
    metadata::merge(first, second, fields)
}

/// The type that [`unify`] gives a column that has these two, if there is one.
pub fn common_type(first: &DataType, second: &DataType) -> Option<DataType> {
    unify_type(first, second).ok()
}

/// The type that holds every value of both, and keeps their bounds valid, if there is one.
pub fn unify_types(first: &DataType, second: &DataType) -> Option<DataType> {
    let is_safe = |from, to: &DataType| !needs_check(from, to) && !needs_rewrite(from, to);
    common_type(first, second).filter(|common| is_safe(first, common) && is_safe(second, common))
}

/// Whether it is the type of JSON objects that have all been `{}`: a map that can hold no value.
pub fn is_empty_object(data_type: &DataType) -> bool {
    let DataType::Map(entry, _) = data_type else { return false };
    matches!(entry.data_type(), DataType::Struct(parts) if parts.last().is_some_and(|value| value.data_type().is_null()))
}

/// Whether a time zone is a name of UTC.
pub fn is_utc(zone: &str) -> bool {
    matches!(zone, "UTC" | "Etc/UTC" | "+00:00")
}

struct Conflict {
    /// The innermost name first.
    names: Vec<String>,
    types: [DataType; 2],
}

impl Conflict {
    fn into_error(mut self) -> Error {
        self.names.reverse();
        let (name, [first, second]) = (self.names.join("."), self.types);
        Error::input(format_args!(
            "column {name:?} has type {first} in one file and {second} in another, and no type holds every value of both"
        ))
    }
}

fn unify_fields(first: &Fields, second: &Fields) -> Result<Fields, Conflict> {
    let optional = |field: &FieldRef| Arc::new(Field::clone(field).with_nullable(true));
    let mut fields = Vec::with_capacity(first.len());
    for (field, other) in first.iter().zip(places_in(second, first)) {
        let unified = other.map_or_else(|| Ok(optional(field)), |other| unify_field(field, &second[other]));
        fields.push(unified.map_err(|mut conflict| {
            conflict.names.push(field.name().clone());
            conflict
        })?);
    }
    let added = second.iter().zip(places_in(first, second)).filter(|(_, place)| place.is_none());
    fields.extend(added.map(|(field, _)| optional(field)));
    Ok(fields.into())
}

fn unify_field(first: &FieldRef, second: &FieldRef) -> Result<FieldRef, Conflict> {
    let data_type = unify_type(first.data_type(), second.data_type())?;
    let nullable = [first, second].iter().any(|field| field.is_nullable() || field.data_type().is_null());
    // Metadata may name an extension type, which a column of nulls knows nothing of.
    let described = if first.data_type().is_null() { second } else { first };
    let mut metadata = described.metadata().clone();
    let from = described.data_type();
    let to = &data_type;
    // An extension type is defined on one layout: a UUID has 16 bytes, and a tensor a fixed size.
    if matches!(from, DataType::FixedSizeBinary(_) | DataType::FixedSizeList(..)) && from != to {
        metadata.retain(|key, _| !key.starts_with("ARROW:extension:"));
    }
    let is_ordered = described.dict_is_ordered() == Some(true);
    Ok(Arc::new(Field::new(first.name(), data_type, nullable).with_metadata(metadata).with_dict_is_ordered(is_ordered)))
}

fn unify_type(first: &DataType, second: &DataType) -> Result<DataType, Conflict> {
    use DataType as D;
    let conflict = || Conflict { names: Vec::new(), types: [first.clone(), second.clone()] };
    Ok(match (first, second) {
        _ if first == second => first.clone(),
        (D::Null, other) | (other, D::Null) => other.clone(),
        (D::Dictionary(a_key, a), D::Dictionary(b_key, b)) => {
            let key = unify_numbers(a_key, b_key).filter(D::is_integer).unwrap_or(D::Int64);
            D::Dictionary(key.into(), unify_type(a, b)?.into())
        }
        (D::Dictionary(_, values), _) => unify_type(values, second)?,
        (_, D::Dictionary(_, values)) => unify_type(first, values)?,
        (D::Struct(a), D::Struct(b)) => D::Struct(unify_fields(a, b)?),
        (D::Struct(fields), other) | (other, D::Struct(fields)) if is_empty_object(other) => {
            D::Struct(unify_fields(fields, &Fields::empty())?)
        }
        (D::FixedSizeList(a, size), D::FixedSizeList(b, other)) if size == other => {
            D::FixedSizeList(unify_field(a, b)?, *size)
        }
        (D::List(a) | D::FixedSizeList(a, _), D::List(b) | D::FixedSizeList(b, _)) => D::List(unify_field(a, b)?),
        _ if let (Some(a), Some(b)) = (list_item(first), list_item(second)) => D::LargeList(unify_field(a, b)?),
        (D::Map(a, a_sorted), D::Map(b, b_sorted)) => {
            // Writers disagree on the names of a map's key and value, so they pair up by position.
            let (D::Struct(a_parts), D::Struct(b_parts)) = (a.data_type(), b.data_type()) else {
                return Err(conflict());
            };
            let parts = a_parts.iter().zip(b_parts).map(|(a, b)| unify_field(a, b)).collect::<Result<Fields, _>>()?;
            D::Map(Field::clone(a).with_data_type(D::Struct(parts)).into(), *a_sorted && *b_sorted)
        }
        _ => unify_bytes(first, second)
            .or_else(|| unify_numbers(first, second))
            .or_else(|| unify_times(first, second))
            .ok_or_else(conflict)?,
    })
}

/// The field of the items, if it is any kind of list.
pub fn list_item(data_type: &DataType) -> Option<&FieldRef> {
    use DataType as D;
    match data_type {
        D::List(item) | D::LargeList(item) | D::FixedSizeList(item, _) | D::ListView(item) | D::LargeListView(item) => {
            Some(item)
        }
        _ => None,
    }
}

fn unify_bytes(first: &DataType, second: &DataType) -> Option<DataType> {
    use DataType as D;
    let widest = |layouts: [D; 3]| {
        let rank = |data_type: &D| match data_type {
            D::FixedSizeBinary(_) => (layouts[0] == D::Binary).then_some(0),
            _ => layouts.iter().position(|layout| layout == data_type),
        };
        Some(layouts[rank(first)?.max(rank(second)?)].clone())
    };
    widest([D::Utf8, D::Utf8View, D::LargeUtf8]).or_else(|| widest([D::Binary, D::BinaryView, D::LargeBinary]))
}

/// The type with the fewest values among those that hold both.
fn unify_numbers(first: &DataType, second: &DataType) -> Option<DataType> {
    use DataType as D;
    if first.is_floating() || second.is_floating() {
        let bits = significant_bits(first)?.max(significant_bits(second)?);
        let narrow = [D::Float16, D::Float32].into_iter().find(|float| significant_bits(float) >= Some(bits));
        return Some(narrow.unwrap_or(D::Float64));
    }
    if first.is_integer() && second.is_integer() {
        let holds = |wide: &D, narrow: &D| {
            (wide.is_signed_integer() || narrow.is_unsigned_integer())
                && significant_bits(wide) >= significant_bits(narrow)
        };
        let integers = [D::UInt8, D::Int8, D::UInt16, D::Int16, D::UInt32, D::Int32, D::UInt64, D::Int64];
        if let Some(wide) = integers.into_iter().find(|wide| holds(wide, first) && holds(wide, second)) {
            return Some(wide);
        }
    }
    let ((a_whole, a_scale), (b_whole, b_scale)) = (digits(first)?, digits(second)?);
    let scale = a_scale.max(b_scale);
    let precision = u8::try_from(a_whole.max(b_whole) + i32::from(scale)).ok()?;
    let bytes = [first, second]
        .into_iter()
        .map(|side| if side.is_integer() { 16 } else { side.primitive_width().unwrap_or(16) })
        .max()?;
    match (precision, bytes) {
        (..=9, 4) => Some(D::Decimal32(precision, scale)),
        (..=18, ..=8) => Some(D::Decimal64(precision, scale)),
        (..=38, ..=16) => Some(D::Decimal128(precision, scale)),
        (..=76, _) => Some(D::Decimal256(precision, scale)),
        _ => None,
    }
}

fn significant_bits(data_type: &DataType) -> Option<usize> {
    match data_type {
        DataType::Float16 => Some(11),
        DataType::Float32 => Some(24),
        DataType::Float64 => Some(53),
        _ if data_type.is_integer() => {
            Some(8 * data_type.primitive_width()? - usize::from(data_type.is_signed_integer()))
        }
        _ => None,
    }
}

/// How many digits come before the decimal point, and how many after.
fn digits(data_type: &DataType) -> Option<(i32, i8)> {
    use DataType as D;
    Some(match *data_type {
        D::Int8 | D::UInt8 => (3, 0),
        D::Int16 | D::UInt16 => (5, 0),
        D::Int32 | D::UInt32 => (10, 0),
        D::Int64 => (19, 0),
        D::UInt64 => (20, 0),
        D::Decimal32(precision, scale)
        | D::Decimal64(precision, scale)
        | D::Decimal128(precision, scale)
        | D::Decimal256(precision, scale) => (i32::from(precision) - i32::from(scale), scale),
        _ => return None,
    })
}

fn unify_times(first: &DataType, second: &DataType) -> Option<DataType> {
    use DataType as D;
    match (first, second) {
        (D::Timestamp(a, zone), D::Timestamp(b, other)) if zone.is_some() == other.is_some() => {
            Some(D::Timestamp(*a.max(b), zone.clone()))
        }
        // A date becomes its midnight. In another zone than UTC, that is not certain to exist.
        (D::Date32 | D::Date64, D::Timestamp(unit, zone)) | (D::Timestamp(unit, zone), D::Date32 | D::Date64) => {
            zone.as_deref().is_none_or(is_utc).then(|| D::Timestamp(*unit, zone.clone()))
        }
        (D::Date32 | D::Date64, D::Date32 | D::Date64) => Some(D::Date64),
        (D::Duration(a), D::Duration(b)) => Some(D::Duration(*a.max(b))),
        (D::Time32(a) | D::Time64(a), D::Time32(b) | D::Time64(b)) => Some(if a > b { first } else { second }.clone()),
        _ => None,
    }
}
