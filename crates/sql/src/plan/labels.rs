//! Widens the keys of dictionary columns to 32 bits.
//!
//! Each batch of a table has a dictionary of its own. A sort, join or grouping merges them, and the merged one may have
//! more entries than keys of 8 or 16 bits can number.
//!
//! Its test, in `sql::mends::plan`, is `dictionaries_that_meet_need_wider_keys`.

use datafusion::common::tree_node::{Transformed, TransformedResult};
use datafusion::logical_expr::LogicalPlan;
use tatami_dataset::with_wide_keys;

use super::{rewrite_plan, scan_of};
use crate::Table;
use crate::error::EngineResult;

/// Whether each batch of the result comes from one batch of a table, and so can keep its types.
pub(crate) fn only_streams(plan: &LogicalPlan) -> bool {
    use LogicalPlan as P;
    matches!(plan, P::Projection(_) | P::Filter(_) | P::Limit(_) | P::SubqueryAlias(_) | P::TableScan(_))
        && plan.inputs().into_iter().all(only_streams)
}

/// The plan over tables whose dictionaries have keys of 32 bits or more.
pub(crate) fn widen_keys(plan: LogicalPlan) -> EngineResult<LogicalPlan> {
    let mut has_widened = false;
    rewrite_plan(plan, &mut |node| {
        if let LogicalPlan::TableScan(scan) = &node
            && let Some(table) = Table::scanned_by(&node).and_then(|table| table.with_fields(with_wide_keys))
        {
            has_widened = true;
            return scan_of(table, scan.clone()).map(Transformed::yes);
        }
        if has_widened { node.recompute_schema().map(Transformed::yes) } else { Ok(Transformed::no(node)) }
    })
    .data()
}
