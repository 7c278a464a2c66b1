//! Keeps decimals exact beside a number that is written with a fraction.
//!
//! DataFusion reads `1.5` as a float, so `price * 1.5` would be computed in floats. Its setting
//! `parse_float_as_decimal` goes too far: `1 / 3.0` would be 0.3333, and `coalesce(ratio, 0.5)` would round a float to
//! 15 places. Here such a literal stays a float unless it meets a decimal.
//!
//! Its tests, in `sql::mends::plan`:
//!
//! - `a_literal_beside_a_decimal_needs_to_become_one`
//! - `a_literal_that_is_rounded_or_compared_needs_decimals`
//! - `a_decimal_beside_a_float_needs_to_become_one`

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::expr::{InList, InSubquery, ScalarFunction, SetComparison};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawBinaryExpr};
use datafusion::logical_expr::{
    Between, BinaryExpr, Case, Expr, ExprSchemable, LogicalPlan, Operator, Projection, Union, binary_expr, cast,
};
use datafusion::sql::sqlparser::ast::BinaryOperator;

use super::{columns_of, is_comparison};
use crate::error::EngineResult;

/// A longer literal, such as `1e30`, would leave a decimal no room, and stays a float. A rule of thumb.
const MAX_LITERAL_DIGITS: usize = 20;

/// Arithmetic whose type is a float is done in decimals only up to this scale, which leaves 26 digits before the point.
/// A rule of thumb.
const MAX_HIDDEN_SCALE: i8 = 12;

/// The functions that bring all their arguments to one type.
const CHOOSING: [&str; 7] = ["coalesce", "nvl", "nvl2", "nullif", "greatest", "least", "make_array"];

/// The functions whose result jumps when their argument is off by its last bit.
const ROUNDING: [&str; 4] = ["round", "floor", "ceil", "trunc"];

/// Plans arithmetic between a decimal and such a literal.
#[derive(Debug)]
pub(crate) struct ExactArithmetic;

impl ExprPlanner for ExactArithmetic {
    fn plan_binary_op(&self, raw: RawBinaryExpr, schema: &DFSchema) -> EngineResult<PlannerResult<RawBinaryExpr>> {
        let planned = match raw.op {
            BinaryOperator::Plus => exact_operation(&raw, Operator::Plus, schema),
            BinaryOperator::Minus => exact_operation(&raw, Operator::Minus, schema),
            BinaryOperator::Multiply => exact_operation(&raw, Operator::Multiply, schema),
            BinaryOperator::Modulo => exact_operation(&raw, Operator::Modulo, schema),
            BinaryOperator::Divide => float_quotient(&raw, schema),
            _ => None,
        };
        Ok(planned.map_or(PlannerResult::Original(raw), PlannerResult::Planned))
    }
}

fn exact_operation(raw: &RawBinaryExpr, op: Operator, schema: &DFSchema) -> Option<Expr> {
    let right = as_exact(&raw.right, schema)?;
    let left = as_exact(&raw.left, schema)?;
    let has_literal = left != raw.left || right != raw.right;
    if !has_literal || !(is_decimal(&raw.right, schema) || is_decimal(&raw.left, schema)) {
        return None;
    }
    let exact = binary_expr(left, op, right);
    is_decimal(&exact, schema).then_some(exact)
}

/// In `100.0 * part / whole`, the literal is there to ask for more places than a quotient of decimals has.
fn float_quotient(raw: &RawBinaryExpr, schema: &DFSchema) -> Option<Expr> {
    fn has_literal(expr: &Expr) -> bool {
        match expr {
            Expr::BinaryExpr(BinaryExpr { left, right, .. }) => has_literal(left) || has_literal(right),
            Expr::Negative(operand) => has_literal(operand),
            Expr::Cast(to_decimal) if let Expr::Cast(to_text) = &*to_decimal.expr => {
                matches!(*to_text.expr, Expr::Literal(ScalarValue::Float64(_), _))
            }
            _ => false,
        }
    }
    if !has_literal(&raw.left) && !has_literal(&raw.right) {
        return None;
    }
    let [mut left, mut right] = [raw.left.clone(), raw.right.clone()];
    decimals_to_floats([&mut left, &mut right], schema);
    Some(left / right)
}

/// The same number, computed in integers and decimals. `None` if a float takes part that is not a literal.
fn as_exact(expr: &Expr, schema: &DFSchema) -> Option<Expr> {
    use Operator::{Minus, Modulo, Multiply, Plus};
    match expr {
        Expr::Literal(ScalarValue::Float64(Some(value)), _) => {
            // By way of text, since the float itself is not quite the number that was written.
            Some(cast(cast(expr.clone(), DataType::Utf8), type_as_written(*value)?))
        }
        Expr::BinaryExpr(BinaryExpr { left, op: op @ (Plus | Minus | Multiply | Modulo), right }) => {
            let right = as_exact(right, schema)?;
            Some(binary_expr(as_exact(left, schema)?, *op, right))
        }
        Expr::Negative(operand) => Some(-as_exact(operand, schema)?),
        Expr::Alias(alias) => as_exact(&alias.expr, schema),
        _ if is_choice(expr) => {
            let mut exact = expr.clone();
            for choice in choices(&mut exact) {
                *choice = as_exact(choice, schema)?;
            }
            Some(exact)
        }
        _ => {
            let data_type = expr.get_type(schema).ok()?;
            (data_type.is_integer() || data_type.is_decimal() || data_type.is_null()).then(|| expr.clone())
        }
    }
}

fn type_as_written(value: f64) -> Option<DataType> {
    let text = value.abs().to_string();
    let (whole, fraction) = text.split_once('.').unwrap_or((&text, "0"));
    let digits = whole.len() + fraction.len();
    if !value.is_finite() || digits > MAX_LITERAL_DIGITS {
        return None;
    }
    Some(DataType::Decimal128(digits.try_into().ok()?, fraction.len().try_into().ok()?))
}

fn is_decimal(expr: &Expr, schema: &DFSchema) -> bool {
    expr.get_type(schema).is_ok_and(|data_type| data_type.is_decimal())
}

fn is_float(expr: &Expr, schema: &DFSchema) -> bool {
    expr.get_type(schema).is_ok_and(|data_type| data_type.is_floating())
}

fn is_choice(expr: &Expr) -> bool {
    match expr {
        Expr::ScalarFunction(call) => CHOOSING.contains(&call.name()),
        _ => matches!(expr, Expr::Case(_)),
    }
}

/// The values that `expr` chooses its result among.
fn choices(expr: &mut Expr) -> Vec<&mut Expr> {
    match expr {
        Expr::Case(Case { when_then_expr, else_expr, .. }) => {
            when_then_expr.iter_mut().map(|(_, then)| &mut **then).chain(else_expr.as_deref_mut()).collect()
        }
        Expr::ScalarFunction(call) if CHOOSING.contains(&call.name()) => {
            let conditions = usize::from(call.name() == "nvl2");
            call.args.iter_mut().skip(conditions).collect()
        }
        _ => Vec::new(),
    }
}

/// The values that `expr` compares with each other.
fn compared(expr: &mut Expr) -> Vec<&mut Expr> {
    match expr {
        Expr::BinaryExpr(BinaryExpr { left, op, right }) if is_comparison(*op) => vec![left, right],
        Expr::Between(Between { expr, low, high, .. }) => vec![expr, low, high],
        Expr::InList(InList { expr, list, .. }) => std::iter::once(&mut **expr).chain(list).collect(),
        Expr::Case(Case { expr: Some(expr), when_then_expr, .. }) => {
            when_then_expr.iter_mut().map(|(when, _)| &mut **when).chain([&mut **expr]).collect()
        }
        _ => Vec::new(),
    }
}

/// Where a float and a decimal must become one type, DataFusion rounds the float to 15 places. Here both are decimals
/// if the float is a literal, and else both are floats.
pub(super) fn choose_common_type(mut expr: Expr, schema: &DFSchema) -> EngineResult<Transformed<Expr>> {
    let mut has_changed = unify(choices(&mut expr).into_iter().map(|choice| (choice, schema)).collect());
    has_changed |= unify(compared(&mut expr).into_iter().map(|operand| (operand, schema)).collect());
    if let Expr::InSubquery(InSubquery { expr, subquery, .. })
    | Expr::SetComparison(SetComparison { expr, subquery, .. }) = &mut expr
    {
        let rows = subquery.subquery.clone();
        if let [column] = &mut columns_of(&rows)[..]
            && unify(vec![(expr, schema), (column, rows.schema())])
        {
            subquery.subquery = LogicalPlan::Projection(Projection::try_new(vec![column.clone()], rows)?).into();
            has_changed = true;
        }
    }
    Ok(Transformed::new_transformed(expr, has_changed))
}

/// The same, for the columns of a set operation and the keys after `USING`.
pub(super) fn choose_common_columns(node: LogicalPlan) -> EngineResult<Transformed<LogicalPlan>> {
    match node {
        LogicalPlan::Join(mut join) => {
            for (left, right) in &mut join.on {
                unify(vec![(left, join.left.schema()), (right, join.right.schema())]);
            }
            Ok(Transformed::no(LogicalPlan::Join(join)))
        }
        LogicalPlan::Union(union) => {
            let mut inputs: Vec<_> = union.inputs.iter().map(as_projection).collect();
            let mut has_changed = false;
            for place in 0..union.schema.fields().len() {
                let column = inputs.iter_mut().map(|(results, input)| (&mut results[place], &**input.schema()));
                has_changed |= unify(column.collect());
            }
            if !has_changed {
                return Ok(Transformed::no(LogicalPlan::Union(union)));
            }
            let project =
                |(results, input)| Ok(Arc::new(LogicalPlan::Projection(Projection::try_new(results, input)?)));
            let inputs = inputs.into_iter().map(project).collect::<EngineResult<_>>()?;
            Ok(Transformed::yes(LogicalPlan::Union(Union::try_new_with_loose_types(inputs)?)))
        }
        other => Ok(Transformed::no(other)),
    }
}

/// What a plan computes last, and from which input.
fn as_projection(plan: &Arc<LogicalPlan>) -> (Vec<Expr>, Arc<LogicalPlan>) {
    match &**plan {
        LogicalPlan::Projection(projection) => (projection.expr.clone(), projection.input.clone()),
        _ => (columns_of(plan), plan.clone()),
    }
}

/// Returns whether the values were a mix of floats and decimals. Each keeps its name.
fn unify(values: Vec<(&mut Expr, &DFSchema)>) -> bool {
    if !values.iter().any(|(value, schema)| is_decimal(value, schema))
        || !values.iter().any(|(value, schema)| is_float(value, schema))
    {
        return false;
    }
    let exact: Option<Vec<Expr>> = values.iter().map(|(value, schema)| as_exact(value, schema)).collect();
    for (place, (value, schema)) in values.into_iter().enumerate() {
        let name = matches!(value, Expr::Alias(_)).then(|| NamePreserver::new_for_projection().save(value));
        match &exact {
            Some(exact) => *value = exact[place].clone(),
            None => decimals_to_floats([&mut *value], schema),
        }
        if let Some(name) = name {
            *value = name.restore(std::mem::take(value));
        }
    }
    true
}

fn decimals_to_floats<const N: usize>(values: [&mut Expr; N], schema: &DFSchema) {
    for value in values.into_iter().filter(|value| is_decimal(value, schema)) {
        *value = cast(std::mem::take(value).unalias(), DataType::Float64);
    }
}

/// `n * 1.15 * 100` is a float. Where it is rounded, cast or compared, and its last bit would show, it is computed
/// exactly. No type changes.
pub(super) fn round_exactly(mut expr: Expr, schema: &DFSchema) -> Expr {
    match &mut expr {
        Expr::ScalarFunction(call) if ROUNDING.contains(&call.name()) => {
            if let Some((first, rest)) = call.args.split_first()
                && let Some(exact) = in_hidden_decimals(first, schema)
            {
                let args = std::iter::once(exact).chain(rest.iter().cloned()).collect();
                let rounded = Expr::ScalarFunction(ScalarFunction::new_udf(call.func.clone(), args));
                return cast(rounded, DataType::Float64);
            }
        }
        Expr::Cast(to) if to.field.data_type().is_integer() || to.field.data_type().is_decimal() => {
            if let Some(exact) = in_hidden_decimals(&to.expr, schema) {
                *to.expr = exact;
            }
        }
        other => {
            for operand in compared(other).into_iter().filter(|operand| matches!(operand, Expr::BinaryExpr(_))) {
                if let Some(exact) = in_hidden_decimals(operand, schema) {
                    *operand = cast(exact, DataType::Float64);
                }
            }
        }
    }
    expr
}

/// A float expression of integers and literals, computed in decimals instead. `None` if that gains nothing or cannot
/// be.
fn in_hidden_decimals(expr: &Expr, schema: &DFSchema) -> Option<Expr> {
    // A float holds a multiple of 1/1024, such as 0.5 or 0.25, exactly, and is quicker.
    let is_rounded = |part: &Expr| {
        Ok(matches!(part, Expr::Literal(ScalarValue::Float64(Some(value)), _) if (value * 1024.0).fract() != 0.0))
    };
    if !expr.exists(is_rounded).ok()? || !is_float(expr, schema) {
        return None;
    }
    let exact = as_exact(expr, schema)?;
    matches!(exact.get_type(schema), Ok(DataType::Decimal128(_, scale)) if scale <= MAX_HIDDEN_SCALE).then_some(exact)
}
