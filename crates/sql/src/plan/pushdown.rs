//! Translates DataFusion's conditions into filters, where a filter can express them.

use arrow::datatypes::Schema;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::expr::InList;
use datafusion::logical_expr::{BinaryExpr, Expr, Like, Operator};
use tatami_expr::{Column, Filter, Literal, Operand, col, matches};

use super::comparison_of;
use super::floats::unwrapped;
use crate::scan::query_of_column;

/// The filter that keeps the same rows of a table with this schema, if there is one.
pub(crate) fn to_filter(expr: &Expr, schema: &Schema) -> Option<Filter> {
    condition(expr).filter(|filter| filter.bind(schema).is_ok())
}

fn condition(expr: &Expr) -> Option<Filter> {
    let negated_if = |negated: bool, filter: Filter| if negated { filter.not() } else { filter };
    Some(match expr {
        Expr::Column(named) if let Some(query) = query_of_column(&named.name) => matches(query),
        Expr::Literal(ScalarValue::Boolean(value), _) => Filter::constant(*value),
        Expr::Not(inner) => condition(inner)?.not(),
        Expr::IsNull(inner) => column(inner)?.is_null(),
        Expr::IsNotNull(inner) => column(inner)?.is_not_null(),
        Expr::IsTrue(inner) => condition(inner)?.is_true(),
        Expr::IsNotTrue(inner) => condition(inner)?.is_true().not(),
        Expr::IsFalse(inner) => condition(inner)?.not().is_true(),
        Expr::IsNotFalse(inner) => condition(inner)?.not().is_true().not(),
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::And, right }) => condition(left)?.and(condition(right)?),
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Or, right }) => condition(left)?.or(condition(right)?),
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => match (operand(left)?, operand(right)?) {
            (Operand::Column(column), other) => column.compare(comparison_of(*op)?, other),
            (other, Operand::Column(column)) => column.compare(comparison_of(*op)?.swapped(), other),
            _ => return None,
        },
        Expr::InList(InList { expr, list, negated }) => {
            negated_if(*negated, column(expr)?.is_in(list.iter().map(literal).collect::<Option<Vec<_>>>()?))
        }
        Expr::Like(Like { negated, expr, pattern, escape_char: None | Some('\\'), case_insensitive }) => {
            let (column, Literal::Text(pattern)) = (column(expr)?, literal(pattern)?) else { return None };
            negated_if(*negated, if *case_insensitive { column.ilike(pattern) } else { column.like(pattern) })
        }
        _ => column(expr)?.eq(true),
    })
}

/// Whether it is a column, or a field of one.
pub(super) fn is_column(expr: &Expr) -> bool {
    column(expr).is_some()
}

fn operand(expr: &Expr) -> Option<Operand> {
    column(expr).map(Operand::Column).or_else(|| literal(expr).map(Operand::Literal))
}

fn column(expr: &Expr) -> Option<Column> {
    match unwrapped(expr) {
        Expr::Column(named) if query_of_column(&named.name).is_none() => Some(col(&named.name)),
        Expr::ScalarFunction(call) if call.name() == "get_field" => {
            let (parent, names) = call.args.split_first()?;
            names.iter().try_fold(column(parent)?, |column, name| Some(column.field(name.as_literal()?.try_as_str()??)))
        }
        _ => None,
    }
}

fn literal(expr: &Expr) -> Option<Literal> {
    Literal::from_array(&expr.as_literal()?.to_array().ok()?).ok()?.pop()
}
