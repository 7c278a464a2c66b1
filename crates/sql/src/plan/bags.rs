//! `INTERSECT ALL` and `EXCEPT ALL`, in which a row on the right answers for one copy on the left.
//!
//! DataFusion lets it answer for all of them. Here the copies of a row are numbered, and the number joins too.

use std::sync::Arc;

use datafusion::common::{JoinType, NullEquality};
use datafusion::functions_window::expr_fn::row_number;
use datafusion::logical_expr::{
    Distinct, Expr, ExprFunctionExt, Join, LogicalPlan, LogicalPlanBuilder, Projection, ident,
};

use super::columns_of;
use crate::error::EngineResult;

const LEFT_COPY: &str = "copy on the left";
const RIGHT_COPY: &str = "copy on the right";

/// Before the plan is optimised, only those two give such a join. One that comes from a view is numbered already.
pub(super) fn count_copies(node: LogicalPlan) -> EngineResult<LogicalPlan> {
    match node {
        LogicalPlan::Join(join)
            if matches!(join.join_type, JoinType::LeftSemi | JoinType::LeftAnti)
                && join.null_equality == NullEquality::NullEqualsNull
                && !join.left.schema().has_column_with_unqualified_name(LEFT_COPY)
                && !matches!(*join.left, LogicalPlan::Distinct(Distinct::All(_))) =>
        {
            let columns = columns_of(&join.left);
            let (left_keys, right_keys) = join.on.iter().cloned().unzip();
            let left = numbered(join.left, left_keys, LEFT_COPY)?;
            let right = numbered(join.right, right_keys, RIGHT_COPY)?;
            let on = [join.on, vec![(ident(LEFT_COPY), ident(RIGHT_COPY))]].concat();
            let join = LogicalPlan::Join(Join { left, right, on, ..join }).recompute_schema()?;
            Ok(LogicalPlan::Projection(Projection::try_new(columns, join.into())?))
        }
        other => Ok(other),
    }
}

/// Rows are copies if their keys are equal. Two decimals can be one key where they meet a float.
fn numbered(plan: Arc<LogicalPlan>, keys: Vec<Expr>, name: &str) -> EngineResult<Arc<LogicalPlan>> {
    let copy = row_number().partition_by(keys).build()?.alias(name);
    Ok(LogicalPlanBuilder::from(plan).window([copy])?.build()?.into())
}
