//! `INTERSECT ALL` and `EXCEPT ALL`, in which each row on the right matches only one equal row on the left.
//!
//! DataFusion lets it match all of them. Here equal rows are numbered on each side, and the number is one more join
//! key.
//!
//! Its test, in `sql::mends::plan`, is `set_operations_with_all_need_their_copies_counted`.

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

/// Before the plan is optimised, a semi or anti join in which nulls are equal can only be a set operation, and one with
/// no `Distinct` on its left has `ALL`. A join that comes from a view has been numbered already.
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

/// Adds a column that numbers the rows with equal keys. It goes by the keys and not by the columns, since two decimals
/// can become one key when they are cast to floats.
fn numbered(plan: Arc<LogicalPlan>, keys: Vec<Expr>, name: &str) -> EngineResult<Arc<LogicalPlan>> {
    let copy = row_number().partition_by(keys).build()?.alias(name);
    Ok(LogicalPlanBuilder::from(plan).window([copy])?.build()?.into())
}
