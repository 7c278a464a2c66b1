//! A join whose key is computed from a field of a struct, as in `ON lower(a.meta.host) = b.host`.
//!
//! DataFusion's optimiser gives the field a column of its own, which the key then names without its table. The key is
//! computed under a name that has the table, and looked for under one that has not. Here the key names the table too.
//!
//! Its test, in `sql::mends::plan`, is `a_field_in_a_computed_join_key_needs_its_table`.

use datafusion::common::tree_node::{Transformed, TransformedResult};
use datafusion::logical_expr::LogicalPlan;
use datafusion::logical_expr::expr_rewriter::normalize_col;

use super::rewrite_plan;
use crate::error::EngineResult;

/// Runs after the optimiser.
pub(crate) fn qualify_join_keys(plan: LogicalPlan) -> EngineResult<LogicalPlan> {
    rewrite_plan(plan, &mut |node| {
        let LogicalPlan::Join(mut join) = node else { return Ok(Transformed::no(node)) };
        let mut has_changed = false;
        for (left, right) in &mut join.on {
            for (key, input) in [(left, &join.left), (right, &join.right)] {
                if key.try_as_col().is_none() {
                    let qualified = normalize_col(key.clone(), input)?;
                    has_changed |= qualified != *key;
                    *key = qualified;
                }
            }
        }
        Ok(Transformed::new_transformed(LogicalPlan::Join(join), has_changed))
    })
    .data()
}
