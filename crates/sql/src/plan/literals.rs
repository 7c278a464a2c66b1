//! Reads a literal as the type that it is compared with, as a filter does.
//!
//! DataFusion would cast the column instead, which rounds large integers, and keeps the comparison from being pushed
//! down.
//!
//! Its tests, in `sql::mends::plan`:
//!
//! - `a_literal_needs_the_type_that_it_is_compared_with`
//! - `a_sum_of_literals_needs_to_be_exact`
//! - `a_pattern_needs_a_backslash_as_its_escape`

use std::cmp::Ordering;

use arrow::array::timezone::Tz;
use arrow::compute::kernels::cast_utils::string_to_datetime;
use arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::expr::InList;
use datafusion::logical_expr::{Between, BinaryExpr, Expr, ExprSchemable, Like, Operator, binary_expr, lit};
use tatami_expr::{Literal, escaped_by_backslash, is_ordered};

use super::{is_comparison, mixed};
use crate::error::{EngineResult, ForEngine};

/// `None` if there is nothing to change.
pub(super) fn typed(expr: &Expr, schema: &DFSchema) -> EngineResult<Option<Expr>> {
    match expr {
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => match (is_comparison(*op), op.swap()) {
            (false, _) => Ok(exact_arithmetic(left, *op, right)),
            (true, Some(swapped)) if written(left).is_some() => compare(right, swapped, left, schema),
            (true, _) if written(right).is_some() => compare(left, *op, right, schema),
            (true, _) => Ok(mixed::compare(left, *op, right, schema)),
        },
        Expr::Between(Between { expr, negated, low, high }) => {
            let side = |op, edge: &Expr| {
                let side = binary_expr(*expr.clone(), op, edge.clone());
                typed(&side, schema).map(|typed| typed.unwrap_or(side))
            };
            if expr.is_volatile() {
                return Ok(None);
            }
            let within = side(Operator::GtEq, low)?.and(side(Operator::LtEq, high)?);
            Ok(Some(if *negated { !within } else { within }))
        }
        Expr::InList(InList { expr, list, negated }) => {
            let mut kept = Vec::new();
            let mut dropped = None;
            for item in list {
                match nearest(expr, item, schema)? {
                    Some((value, Ordering::Equal)) => kept.push(value),
                    Some((value, _)) => dropped = Some(value),
                    None => kept.push(item.clone()),
                }
            }
            Ok(Some(match dropped.filter(|_| kept.is_empty()) {
                Some(value) => never_equal(expr, value, *negated),
                None => expr.clone().in_list(kept, *negated),
            }))
        }
        Expr::Like(like @ Like { escape_char: Some(escape), pattern, .. })
            if let Some(Literal::Text(pattern)) = written(pattern) =>
        {
            let pattern = lit(escaped_by_backslash(&pattern, *escape)).into();
            Ok(Some(Expr::Like(Like { pattern, escape_char: None, ..like.clone() })))
        }
        _ => Ok(None),
    }
}

fn compare(operand: &Expr, op: Operator, literal: &Expr, schema: &DFSchema) -> EngineResult<Option<Expr>> {
    use Operator::{Eq, Gt, GtEq, Lt, LtEq, NotEq};
    let Some((value, order)) = nearest(operand, literal, schema)? else { return Ok(None) };
    let op = match (op, order) {
        (_, Ordering::Equal) => op,
        (Lt | LtEq, Ordering::Less) => LtEq,
        (Lt | LtEq, Ordering::Greater) => Lt,
        (Gt | GtEq, Ordering::Less) => Gt,
        (Gt | GtEq, Ordering::Greater) => GtEq,
        (Eq | NotEq, _) => return Ok(Some(never_equal(operand, value, op == NotEq))),
        _ => return Ok(Some(lit(op == Operator::IsDistinctFrom))),
    };
    Ok(Some(binary_expr(operand.clone(), op, value)))
}

/// False, or true if `negated`, but NULL where the operand is.
fn never_equal(operand: &Expr, any_value: Expr, negated: bool) -> Expr {
    let below = operand.clone().lt(any_value.clone());
    let above = operand.clone().gt_eq(any_value);
    if negated { below.or(above) } else { below.and(above) }
}

/// The value of the operand's type that is nearest to `literal`, and whether it is less than, equal to or greater than
/// it.
fn nearest(operand: &Expr, literal: &Expr, schema: &DFSchema) -> EngineResult<Option<(Expr, Ordering)>> {
    let (None, Some(literal)) = (written(operand), written(literal)) else { return Ok(None) };
    let Some(data_type) = operand.get_type(schema).ok().filter(|of| is_ordered(of) && !of.is_null()) else {
        return Ok(None);
    };
    let (array, order) = literal.nearest(&data_type).map_err(|error| error.at(operand.human_display())).for_engine()?;
    let value = ScalarValue::try_from_array(&array, 0)?;
    Ok((!value.is_null()).then(|| (lit(value), order)))
}

/// A literal as the parser left it.
fn written(expr: &Expr) -> Option<Literal> {
    match expr {
        Expr::Literal(value, _) => match value {
            ScalarValue::Boolean(Some(value)) => Some((*value).into()),
            ScalarValue::Int64(Some(value)) => Some((*value).into()),
            ScalarValue::UInt64(Some(value)) => Some((*value).into()),
            ScalarValue::Float64(Some(value)) if value.is_finite() => Some(Literal::Number(format!("{value:e}"))),
            ScalarValue::Utf8(Some(text)) => Some(text.into()),
            ScalarValue::Binary(Some(bytes)) => Some(bytes.clone().into()),
            _ => None,
        },
        // These casts lose nothing of their text.
        Expr::Cast(cast) if let Expr::Literal(ScalarValue::Utf8(Some(text)), _) = &*cast.expr => {
            match cast.field.data_type() {
                DataType::Date32 if text.len() == "2026-03-01".len() => Some(text.into()),
                DataType::Timestamp(TimeUnit::Nanosecond, None) | DataType::Time64(_) => Some(text.into()),
                DataType::Timestamp(TimeUnit::Nanosecond, Some(zone)) => {
                    string_to_datetime(&zone.parse::<Tz>().ok()?, text).ok().map(Literal::from)
                }
                DataType::Decimal128(_, scale) | DataType::Decimal256(_, scale) => decimal_places(text)
                    .filter(|&places| places <= i32::from(*scale))
                    .map(|_| Literal::number(text.clone())),
                _ => None,
            }
        }
        _ => None,
    }
}

fn decimal_places(text: &str) -> Option<i32> {
    let is_plain = text.parse::<f64>().is_ok_and(f64::is_finite) && !text.contains(['e', 'E']);
    text.split_once('.').map_or(0, |(_, fraction)| fraction.len()).try_into().ok().filter(|_| is_plain)
}

/// Computes with two literals in decimal digits, so that `0.06 + 0.01` is 0.07. In floats it is 0.06999999999999999.
fn exact_arithmetic(left: &Expr, op: Operator, right: &Expr) -> Option<Expr> {
    let decimal = |expr: &Expr| match expr {
        Expr::Literal(ScalarValue::Int64(Some(value)), _) => Some((i128::from(*value), 0, false)),
        Expr::Literal(ScalarValue::Float64(Some(value)), _) if *value != 0.0 => {
            let text = value.to_string();
            Some((text.replace('.', "").parse().ok()?, decimal_places(&text)?, true))
        }
        _ => None,
    };
    let (a, a_places, a_is_float) = decimal(left)?;
    let (b, b_places, b_is_float) = decimal(right)?;
    let places = a_places.max(b_places);
    let aligned = |digits: i128, own: i32| digits.checked_mul(10_i128.checked_pow(places.abs_diff(own))?);
    let (digits, places) = match op {
        Operator::Plus => (aligned(a, a_places)?.checked_add(aligned(b, b_places)?)?, places),
        Operator::Minus => (aligned(a, a_places)?.checked_sub(aligned(b, b_places)?)?, places),
        Operator::Multiply => (a.checked_mul(b)?, a_places + b_places),
        _ => return None,
    };
    format!("{digits}e-{places}").parse::<f64>().ok().filter(|_| a_is_float || b_is_float).map(lit)
}
