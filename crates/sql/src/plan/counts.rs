//! Counts rows in place of the values of a column that has no nulls, which then is not read.

use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TransformedResult};
use datafusion::logical_expr::{Expr, LogicalPlan, lit};

use super::{rewrite_node, rewrite_plan};
use crate::Table;
use crate::error::EngineResult;

pub(crate) fn count_rows(plan: LogicalPlan) -> EngineResult<LogicalPlan> {
    rewrite_plan(plan, &mut |node| {
        let LogicalPlan::Aggregate(aggregate) = &node else { return Ok(Transformed::no(node)) };
        let input = if let LogicalPlan::Filter(filter) = &*aggregate.input { &filter.input } else { &aggregate.input };
        let Some(table) = Table::scanned_by(input) else { return Ok(Transformed::no(node)) };
        rewrite_node(node, &|mut expr, _: &DFSchema| {
            if let Expr::AggregateFunction(call) = &mut expr
                && call.func.name() == "count"
                && !call.params.distinct
                && let [Expr::Column(column)] = &call.params.args[..]
                && !table.may_hold_null(&column.name)
            {
                call.params.args = vec![lit(1_i64)];
                return Ok(Transformed::yes(expr));
            }
            Ok(Transformed::no(expr))
        })
    })
    .data()
}
