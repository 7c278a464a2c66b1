//! Rewrites of the logical plan.
//!
//! `codes`, `counts` and `pushdown` make a query quicker. Every other module is a mend, and names its tests.

mod bags;
mod codes;
mod counts;
mod dates;
mod decimals;
mod floats;
mod join_keys;
mod labels;
mod lateral;
mod literals;
mod mixed;
mod nested;
mod order;
mod overflow;
mod pushdown;
mod shifts;
mod sliding;
mod wide_sum;

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef};
pub(crate) use codes::group_by_codes;
pub(crate) use counts::count_rows;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{DFSchema, ExprSchema};
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{Expr, LogicalPlan, Operator, Projection, TableScan, Union};
pub(crate) use dates::AddIntervals;
pub(crate) use decimals::ExactArithmetic;
pub(crate) use floats::{ORDERED, OrderFloats, in_one_form};
pub(crate) use join_keys::qualify_join_keys;
pub(crate) use labels::{only_streams, widen_keys};
pub(crate) use mixed::SubtractInstants;
pub(crate) use nested::{OrderNested, has_nested_keys};
pub(crate) use order::{PlanShape, fix_order};
pub(crate) use overflow::CheckOverflow;
pub(crate) use pushdown::to_filter;
use tatami_expr::Comparison;

use crate::Table;
use crate::error::EngineResult;
use crate::syntax::settle_using;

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

fn is_comparison(op: Operator) -> bool {
    comparison_of(op).is_some() || matches!(op, Operator::IsDistinctFrom | Operator::IsNotDistinctFrom)
}

/// Mends what DataFusion made of a statement, before types are coerced.
pub(crate) fn mend(plan: LogicalPlan) -> EngineResult<LogicalPlan> {
    let mut has_new_types = false;
    rewrite_plan(plan, &mut |node| {
        let mut node = lateral::apply_to_each_row(settle_using(node))?;
        if has_new_types {
            node = with_new_input_types(node)?;
        }
        let node = rewrite_node(node, &mend_expression)?.data;
        let chosen =
            rewrite_node(node, &decimals::choose_common_type)?.transform_data(decimals::choose_common_columns)?;
        has_new_types |= chosen.transformed;
        let node = if has_new_types { chosen.data.recompute_schema()? } else { chosen.data };
        // Last, since it puts the join under a projection, where the steps above would not see its keys.
        bags::count_copies(node).map(Transformed::yes)
    })
    .data()
}

fn mend_expression(expr: Expr, schema: &DFSchema) -> EngineResult<Transformed<Expr>> {
    let expr = decimals::round_exactly(expr, schema);
    let expr = dates::extract_fields(expr, schema);
    let expr = nested::order_windows(expr, schema);
    Ok(Transformed::yes(literals::typed(&expr, schema)?.unwrap_or(expr)))
}

/// Brings up to date what `recompute_schema` leaves: the types of a union, and those that subqueries noted for the
/// columns of this node's inputs.
fn with_new_input_types(node: LogicalPlan) -> EngineResult<LogicalPlan> {
    if let LogicalPlan::Union(union) = node {
        return Ok(LogicalPlan::Union(Union::try_new_with_loose_types(union.inputs)?));
    }
    let inputs = merge_schema(&node.inputs());
    let retype = |expr: Expr, _: &DFSchema| match expr {
        Expr::OuterReferenceColumn(_, column) if let Ok(field) = inputs.field_from_column(&column) => {
            Ok(Transformed::yes(Expr::OuterReferenceColumn(field.clone(), column)))
        }
        other => Ok(Transformed::no(other)),
    };
    node.map_subqueries(|subquery| rewrite_plan(subquery, &mut |step| rewrite_node(step, &retype))).data()
}

/// The same scan, of a table whose columns have other types.
fn scan_of(table: Table, scan: TableScan) -> EngineResult<LogicalPlan> {
    let source = provider_as_source(Arc::new(table));
    let schema =
        scan.projection.as_ref().map_or(Ok(source.schema()), |places| source.schema().project(places).map(Arc::new))?;
    let projected_schema = DFSchema::try_from_qualified_schema(scan.table_name.clone(), &schema)?.into();
    Ok(LogicalPlan::TableScan(TableScan { source, projected_schema, ..scan }))
}

fn columns_of(plan: &LogicalPlan) -> Vec<Expr> {
    plan.schema().columns().into_iter().map(Expr::Column).collect()
}

/// Has `convert` bring each result back to the type that it had before a rewrite.
fn in_former_types(
    plan: LogicalPlan,
    former: &DFSchema,
    convert: impl Fn(Expr, &DataType) -> Expr,
) -> EngineResult<LogicalPlan> {
    let columns = former.iter().zip(plan.schema().fields()).map(|((table, field), now)| {
        let column = Expr::from((table, field));
        match field.data_type() == now.data_type() {
            true => column,
            false => convert(column, field.data_type()).alias_qualified(table.cloned(), field.name()),
        }
    });
    Ok(LogicalPlan::Projection(Projection::try_new(columns.collect(), plan.into())?))
}

/// Rewrites each node of a plan and of its subqueries, from the leaves up.
///
/// Here and in [`rewrite_node`] the closure is `dyn`, since each type of closure would add 100 kB to the program.
fn rewrite_plan(
    plan: LogicalPlan,
    rewrite: &mut dyn FnMut(LogicalPlan) -> EngineResult<Transformed<LogicalPlan>>,
) -> EngineResult<Transformed<LogicalPlan>> {
    plan.transform_up_with_subqueries(rewrite)
}

/// Rewrites each expression of one node from its leaves up. Results keep their names.
fn rewrite_node(
    plan: LogicalPlan,
    rewrite: &dyn Fn(Expr, &DFSchema) -> EngineResult<Transformed<Expr>>,
) -> EngineResult<Transformed<LogicalPlan>> {
    let schema = merge_schema(&plan.inputs());
    let names = NamePreserver::new(&plan);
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

/// The result of a function that stands in for an operator. It has the first operand's type, and is null if any is.
fn operator_result(name: &str, operands: &[FieldRef]) -> FieldRef {
    let is_nullable = operands.iter().any(|operand| operand.is_nullable());
    Field::new(name, operands[0].data_type().clone(), is_nullable).into()
}
