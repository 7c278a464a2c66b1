//! Keeps a result the same whatever the number of threads.
//!
//! DataFusion's partitions hand on their rows as they come. So a query is partitioned only if it aggregates, nothing in
//! it depends on the order of rows, and its result can be sorted by all its columns. Any other runs as one partition,
//! in row order, and only its scans and their filters use several threads.
//!
//! Its tests, in `sql::mends::plan`:
//!
//! - `groups_from_several_partitions_need_sorting`
//! - `the_order_of_a_subquery_needs_to_be_kept`

use std::sync::Arc;

use arrow::datatypes::DataType;
use arrow::row::{RowConverter, SortField};
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::{Distinct, Expr, ExprSchemable, LogicalPlan, LogicalPlanBuilder, Sort};

use crate::error::EngineResult;

/// A limit that no result reaches.
const ALL_ROWS: usize = usize::MAX >> 8;

/// Whether a plan may be partitioned, and whether it has the steps that need statistics of its tables.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct PlanShape {
    pub is_parallel: bool,
    pub aggregates: bool,
    pub joins: bool,
}

/// Decides whether the plan is partitioned, and if so sorts its result by every column.
pub(crate) fn fix_order(mut plan: LogicalPlan) -> EngineResult<(LogicalPlan, PlanShape)> {
    let explained = match &mut plan {
        LogicalPlan::Explain(explain) => Some(&mut explain.plan),
        LogicalPlan::Analyze(analyze) => Some(&mut analyze.input),
        _ => None,
    };
    if let Some(inner) = explained {
        let (fixed, shape) = fix_order(Arc::unwrap_or_clone(inner.clone()))?;
        *inner = fixed.into();
        return Ok((plan, shape));
    }
    let mut shape = PlanShape::default();
    let mut needs_order = false;
    let sorted = sorted_part(&plan);
    let body = if let LogicalPlan::Sort(sort) = sorted { &sort.input } else { sorted };
    body.apply_with_subqueries(|node| {
        shape.aggregates |= matches!(node, LogicalPlan::Aggregate(_) | LogicalPlan::Distinct(_));
        shape.joins |= matches!(node, LogicalPlan::Join(_) | LogicalPlan::Subquery(_));
        needs_order |= depends_on_order(node)?;
        Ok(TreeNodeRecursion::Continue)
    })?;
    let can_sort = |data_type: &DataType| RowConverter::supports_fields(&[SortField::new(data_type.clone())]);
    shape.is_parallel =
        shape.aggregates && !needs_order && body.schema().fields().iter().all(|field| can_sort(field.data_type()));
    if shape.is_parallel {
        let mut keys = if let LogicalPlan::Sort(sort) = sorted { sort.expr.clone() } else { Vec::new() };
        keys.extend(body.schema().columns().into_iter().map(|column| Expr::Column(column).sort(true, false)));
        let fetch = if let LogicalPlan::Sort(sort) = sorted { sort.fetch } else { None };
        let resorted = LogicalPlanBuilder::from(body.clone()).sort_with_limit(keys, fetch)?.build()?;
        return Ok((with_part(&plan, sorted, resorted)?, shape));
    }
    Ok((plan.transform_down_with_subqueries(keep_sorts).data()?, shape))
}

/// A subquery's `ORDER BY` sets the order in which lists are gathered and rows numbered. DataFusion drops such a sort
/// unless it has a limit.
fn keep_sorts(node: LogicalPlan) -> EngineResult<Transformed<LogicalPlan>> {
    let gathers = matches!(node, LogicalPlan::Aggregate(_) | LogicalPlan::Window(_) | LogicalPlan::Distinct(_));
    if !gathers || !depends_on_order(&node)? {
        return Ok(Transformed::no(node));
    }
    node.transform_down(|below| match below {
        LogicalPlan::Sort(sort) if sort.fetch.is_none() => {
            Ok(Transformed::yes(LogicalPlan::Sort(Sort { fetch: Some(ALL_ROWS), ..sort })))
        }
        _ => Ok(Transformed::no(below)),
    })
}

/// The `ORDER BY` of the whole query, or else what is under its `LIMIT`.
fn sorted_part(plan: &LogicalPlan) -> &LogicalPlan {
    match plan {
        LogicalPlan::Limit(limit) => sorted_part(&limit.input),
        LogicalPlan::Projection(_) | LogicalPlan::SubqueryAlias(_)
            if let sort @ LogicalPlan::Sort(_) = sorted_part(plan.inputs()[0]) =>
        {
            sort
        }
        _ => plan,
    }
}

fn with_part(plan: &LogicalPlan, old: &LogicalPlan, new: LogicalPlan) -> EngineResult<LogicalPlan> {
    if std::ptr::eq(plan, old) {
        return Ok(new);
    }
    plan.with_new_exprs(plan.expressions(), vec![with_part(plan.inputs()[0], old, new)?])
}

fn depends_on_order(node: &LogicalPlan) -> EngineResult<bool> {
    use LogicalPlan as P;
    Ok(match node {
        P::Aggregate(aggregate) => {
            let is_exact =
                |arg: &Expr| arg.get_type(aggregate.input.schema()).is_ok_and(|of| of.is_integer() || of.is_decimal());
            let is_sensitive = |expr: &Expr| match expr {
                Expr::AggregateFunction(call) => match call.func.name() {
                    "count" | "min" | "max" | "median" | "grouping" | "approx_distinct" => false,
                    "bool_and" | "bool_or" | "bit_and" | "bit_or" | "bit_xor" => false,
                    "sum" => !call.params.args.iter().all(is_exact),
                    // Integers are averaged as floats, whose sum is rounded at every step.
                    "avg" => !call
                        .params
                        .args
                        .iter()
                        .all(|arg| arg.get_type(aggregate.input.schema()).is_ok_and(|of| of.is_decimal())),
                    _ => true,
                },
                _ => false,
            };
            let mut found = false;
            for expr in &aggregate.aggr_expr {
                found |= expr.exists(|expr| Ok(is_sensitive(expr)))?;
            }
            found
        }
        P::TableScan(scan) => scan.fetch.is_some(),
        P::Distinct(Distinct::All(_)) | P::Projection(_) | P::Filter(_) | P::Join(_) | P::Union(_) | P::Unnest(_) => {
            false
        }
        P::Subquery(_) | P::SubqueryAlias(_) | P::Values(_) | P::EmptyRelation(_) | P::MaterializedCte(_) => false,
        _ => true,
    })
}
