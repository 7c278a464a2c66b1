//! Comparisons of one column with another.

use std::cmp::Ordering;

use arrow::array::ArrayRef;
use arrow::buffer::BooleanBuffer;
use arrow::compute::kernels::cmp;
use arrow::datatypes::{DataType, i256};
use tatami_runtime::{Error, Result};

use super::evaluate::unless_null;
use crate::Comparison;
use crate::schema::{conform_array, unify_types};
use crate::value::{Domain, Native, NumberSlots, Type, TypeClass, ValueSlots, each_native, float_of_ordinal, plain};

/// The columns are of one kind.
pub(super) fn compare_columns(left: &ArrayRef, comparison: Comparison, right: &ArrayRef) -> Result<BooleanBuffer> {
    let mut left = plain(left)?;
    let mut right = plain(right)?;
    if let Some(wide) = unify_types(left.data_type(), right.data_type()).filter(DataType::is_numeric) {
        (left, right) = (conform_array(&left, &wide)?, conform_array(&right, &wide)?);
    }
    let left_type = Type::ordered(left.data_type())?;
    let right_type = Type::ordered(right.data_type())?;
    // Arrow tells -0.0 from 0.0, and one NaN from another.
    let passed = if left_type.data_type == right_type.data_type && left_type.domain != Domain::Float {
        let kernel = match comparison {
            Comparison::Eq => cmp::eq,
            Comparison::Ne => cmp::neq,
            Comparison::Lt => cmp::lt,
            Comparison::Le => cmp::lt_eq,
            Comparison::Gt => cmp::gt,
            Comparison::Ge => cmp::gt_eq,
        };
        kernel(&left, &right)?.into_parts().0
    } else {
        match (ValueSlots::of(&left)?, ValueSlots::of(&right)?) {
            (ValueSlots::Bytes(a), ValueSlots::Bytes(b)) => {
                BooleanBuffer::collect_bool(left.len(), |row| comparison.accepts(a.get(row).cmp(b.get(row))))
            }
            (ValueSlots::Numbers(a), ValueSlots::Numbers(b)) if a.data_type == b.data_type => {
                each_native!(a.data_type, T => {
                    let a = a.buffer.typed_data::<T>();
                    let b = b.buffer.typed_data::<T>();
                    BooleanBuffer::collect_bool(a.len(), |row| comparison.accepts(a[row].rank().cmp(&b[row].rank())))
                })
            }
            (ValueSlots::Numbers(a), ValueSlots::Numbers(b)) => {
                let a = ordinals(&a);
                let b = ordinals(&b);
                let order = order_between(&left_type, &right_type);
                BooleanBuffer::collect_bool(left.len(), |row| comparison.accepts(order(a[row], b[row])))
            }
            _ => return Err(Error::internal("a filter compares text with numbers")),
        }
    };
    Ok(unless_null(unless_null(passed, &left), &right))
}

fn ordinals(numbers: &NumberSlots) -> Vec<i256> {
    each_native!(numbers.data_type, T => numbers.buffer.typed_data::<T>().iter().map(|value| value.ordinal()).collect())
}

/// How an ordinal of one type compares with one of another.
fn order_between(left: &Type, right: &Type) -> Box<dyn Fn(i256, i256) -> Ordering> {
    match (left.domain, right.domain) {
        _ if left.kind != TypeClass::Number => {
            let left_unit = i128::from(left.nanos_per_unit());
            let right_unit = i128::from(right.nanos_per_unit());
            Box::new(move |a, b| (a.as_i128() * left_unit).cmp(&(b.as_i128() * right_unit)))
        }
        (Domain::Scaled(from), Domain::Scaled(to)) if from <= to => {
            let factor = i256::from(10).checked_pow(to.abs_diff(from).into());
            Box::new(move |a, b| match factor.and_then(|factor| a.checked_mul(factor)) {
                Some(a) => a.cmp(&b),
                None => a.cmp(&i256::ZERO).then(i256::ZERO.cmp(&b)),
            })
        }
        (Domain::Scaled(0), Domain::Float) => Box::new(|a, b| {
            let b = float_of_ordinal(b);
            match i256::from_f64(b.floor()) {
                Some(floor) => a.cmp(&floor).then(if b == b.floor() { Ordering::Equal } else { Ordering::Less }),
                None if b < 0.0 => Ordering::Greater,
                None => Ordering::Less,
            }
        }),
        // A decimal stands for the float nearest to it, as a literal does.
        (Domain::Scaled(scale), Domain::Float) => Box::new(move |a, b| {
            format!("{a}e{}", -i32::from(scale)).parse().map_or(Ordering::Less, |a: f64| a.ordinal().cmp(&b))
        }),
        (_, Domain::Scaled(_)) => {
            let swapped = order_between(right, left);
            Box::new(move |a, b| swapped(b, a).reverse())
        }
        _ => Box::new(|a, b| a.cmp(&b)),
    }
}
