//! What it takes to widen values that are already stored.

use arrow::datatypes::{DataType, TimeUnit};

use super::places_in;
use super::unify::{is_empty_object, list_item};
use crate::value::value_type;

/// Whether some values of `from` have no equal in `to`, so that only reading them all shows that the widening is safe.
pub fn needs_check(from: &DataType, to: &DataType) -> bool {
    use DataType as D;
    any_change(from, to, |from, to| match (from, to) {
        (D::Int64 | D::UInt64, D::Float64) => true,
        (D::Timestamp(a, _), D::Timestamp(b, _)) | (D::Duration(a), D::Duration(b)) => {
            a != b && *b == TimeUnit::Nanosecond
        }
        (_, D::Struct(_)) => is_empty_object(from),
        _ => false,
    })
}

/// Whether the bounds and hashes of values of `from` say nothing true of them as `to`. Their file must be written anew.
pub fn needs_rewrite(from: &DataType, to: &DataType) -> bool {
    any_change(from, to, |from, to| match from {
        DataType::Null => false,
        DataType::Date32 | DataType::Date64 => true,
        _ => to.is_string() && !from.is_string(),
    })
}

/// Whether `test` holds for any of the innermost types that differ.
fn any_change(from: &DataType, to: &DataType, test: fn(&DataType, &DataType) -> bool) -> bool {
    use DataType as D;
    let from = value_type(from);
    let to = value_type(to);
    match (from, to) {
        _ if from == to => false,
        (D::Struct(before), D::Struct(after)) => (before.iter().zip(places_in(after, before))).any(|(field, place)| {
            place.is_some_and(|place| any_change(field.data_type(), after[place].data_type(), test))
        }),
        (D::Map(a, _), D::Map(b, _)) if let (D::Struct(a), D::Struct(b)) = (a.data_type(), b.data_type()) => {
            a.iter().zip(b).any(|(a, b)| any_change(a.data_type(), b.data_type(), test))
        }
        _ if let (Some(a), Some(b)) = (list_item(from), list_item(to)) => {
            any_change(a.data_type(), b.data_type(), test)
        }
        _ => test(from, to),
    }
}
