//! Compares values of two types as a filter does.
//!
//! DataFusion would round a float to a decimal, and an integer to a float, and has other rules for time zones.
//!
//! Its tests, in `sql::mends::plan`:
//!
//! - `an_integer_and_a_float_need_to_compare_by_value`
//! - `a_computed_time_with_no_zone_needs_the_zone_that_it_meets`
//! - `a_difference_of_instants_needs_one_zone`

use arrow::datatypes::DataType;
use datafusion::common::DFSchema;
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawBinaryExpr};
use datafusion::logical_expr::{Expr, ExprSchemable, Operator, binary_expr, cast, try_cast, when};
use datafusion::sql::sqlparser::ast::BinaryOperator;

use super::pushdown::is_column;
use crate::error::EngineResult;

/// Holds any 64-bit integer, and the float nearest to it.
const WHOLE: DataType = DataType::Decimal128(20, 0);

/// `None` if DataFusion's own comparison is right.
pub(super) fn compare(left: &Expr, op: Operator, right: &Expr, schema: &DFSchema) -> Option<Expr> {
    let left_type = left.get_type(schema).ok()?;
    let right_type = right.get_type(schema).ok()?;
    let swapped = op.swap()?;
    one_way((left, &left_type), op, (right, &right_type))
        .or_else(|| one_way((right, &right_type), swapped, (left, &left_type)))
}

/// The comparison, if the types call for a mend in this order. The caller tries both orders.
fn one_way(
    (left, left_type): (&Expr, &DataType),
    op: Operator,
    (right, right_type): (&Expr, &DataType),
) -> Option<Expr> {
    let both = |convert: fn(Expr, DataType) -> Expr, to: DataType| {
        binary_expr(convert(left.clone(), to.clone()), op, convert(right.clone(), to))
    };
    match (left_type, right_type) {
        // A column with no zone is in UTC, and any other time with none is in the zone of what it meets.
        (DataType::Date32 | DataType::Timestamp(_, None), DataType::Timestamp(unit, Some(_))) if is_column(left) => {
            let naive = DataType::Timestamp(*unit, None);
            let in_utc = cast(right.clone(), naive.clone());
            Some(
                one_way((left, left_type), op, (&in_utc, &naive))
                    .unwrap_or_else(|| binary_expr(left.clone(), op, in_utc)),
            )
        }
        // Casting the column instead would keep the comparison from being pushed down.
        (DataType::Timestamp(_, zone @ Some(_)), DataType::Timestamp(unit, other @ Some(_)))
            if zone != other && is_column(left) =>
        {
            Some(binary_expr(left.clone(), op, cast(right.clone(), DataType::Timestamp(*unit, zone.clone()))))
        }
        (DataType::Timestamp(unit, None), DataType::Timestamp(_, zone @ Some(_))) => {
            Some(binary_expr(cast(left.clone(), DataType::Timestamp(*unit, zone.clone())), op, right.clone()))
        }
        (DataType::Date32, DataType::Timestamp(unit, _)) => {
            let midnight = cast(cast(left.clone(), DataType::Timestamp(*unit, None)), right_type.clone());
            Some(binary_expr(midnight, op, right.clone()))
        }
        _ if !right_type.is_floating() => None,
        (DataType::Int64 | DataType::UInt64, _) if is_column(left) && is_column(right) => {
            // Comparing as floats is right unless they come out equal, which rounding may have caused. Then decimals
            // decide.
            let is_close = cast(left.clone(), DataType::Float64).eq(cast(right.clone(), DataType::Float64));
            match op {
                // In this form it can still be the key of a join.
                Operator::Eq => Some(is_close.and(both(try_cast, WHOLE))),
                _ => when(is_close, both(try_cast, WHOLE)).otherwise(both(cast, DataType::Float64)).ok(),
            }
        }
        _ => (left_type.is_integer() || left_type.is_decimal()).then(|| both(cast, DataType::Float64)),
    }
}

/// Subtracts an instant from one in another zone, which DataFusion refuses if their units differ too.
#[derive(Debug)]
pub(crate) struct SubtractInstants;

impl ExprPlanner for SubtractInstants {
    fn plan_binary_op(&self, expr: RawBinaryExpr, schema: &DFSchema) -> EngineResult<PlannerResult<RawBinaryExpr>> {
        if expr.op == BinaryOperator::Minus
            && let Ok(DataType::Timestamp(unit, other @ Some(_))) = expr.right.get_type(schema)
            && let Ok(DataType::Timestamp(_, zone @ Some(_))) = expr.left.get_type(schema)
            && zone != other
        {
            return Ok(PlannerResult::Planned(expr.left - cast(expr.right, DataType::Timestamp(unit, zone))));
        }
        Ok(PlannerResult::Original(expr))
    }
}
