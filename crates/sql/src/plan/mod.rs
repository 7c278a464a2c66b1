//! Rewrites of the logical plan.

mod floats;
mod literals;
mod order;
mod overflow;
mod pushdown;

use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{Expr, LogicalPlan, Operator};
pub(crate) use floats::OrderFloats;
pub(crate) use literals::type_literals;
pub(crate) use order::{Shape, fix_order};
pub(crate) use overflow::CheckOverflow;
pub(crate) use pushdown::to_filter;
use tatami_expr::Comparison;

use crate::error::EngineResult;

const OPERATORS: [(Operator, Comparison); 6] = [
    (Operator::Eq, Comparison::Eq),
    (Operator::NotEq, Comparison::Ne),
    (Operator::Lt, Comparison::Lt),
    (Operator::LtEq, Comparison::Le),
    (Operator::Gt, Comparison::Gt),
    (Operator::GtEq, Comparison::Ge),
];

pub(crate) fn comparison_of(operator: Operator) -> Option<Comparison> {
    OPERATORS.iter().find(|(known, _)| *known == operator).map(|&(_, comparison)| comparison)
}

/// Rewrites each expression of one node from its leaves up. Results keep their names.
fn rewrite_node(
    plan: LogicalPlan,
    rewrite: impl Fn(Expr, &DFSchema) -> EngineResult<Transformed<Expr>>,
) -> EngineResult<Transformed<LogicalPlan>> {
    let (schema, names) = (merge_schema(&plan.inputs()), NamePreserver::new(&plan));
    let under_its_name = |expr: Expr| {
        let name = names.save(&expr);
        Ok(expr.transform_up(|expr| rewrite(expr, &schema))?.update_data(|expr| name.restore(expr)))
    };
    // Each key of a grouping set is a result of its own.
    plan.map_expressions(|expr| match expr {
        Expr::GroupingSet(_) => expr.map_children(under_its_name),
        _ => under_its_name(expr),
    })
}
