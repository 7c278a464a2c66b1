//! `FROM t, unnest(t.tags)`, and a `LATERAL` subquery with no `FROM` of its own.
//!
//! DataFusion plans them as a join with a subquery over one empty row, and then cannot run that. Here the subquery's
//! steps are applied to the rows of the left side, whose columns are carried through.
//!
//! Its test, in `sql::mends::plan`, is `unnest_beside_its_table_needs_to_be_applied_to_its_rows`.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{DFSchema, JoinType, NullHandling, UnnestOptions};
use datafusion::logical_expr::{Expr, Filter, Join, LogicalPlan, Projection, SubqueryAlias, Unnest, lit};

use super::columns_of;
use crate::error::EngineResult;

pub(super) fn apply_to_each_row(node: LogicalPlan) -> EngineResult<LogicalPlan> {
    let LogicalPlan::Join(join) = &node else { return Ok(node) };
    if !can_apply(join) {
        return Ok(node);
    }
    // Under these names the left side's columns cannot clash with the subquery's.
    let renamed = columns_of(&join.left).into_iter().enumerate();
    let renamed = renamed.map(|(place, column)| column.alias(format!("(left {place})"))).collect();
    let left = LogicalPlan::Projection(Projection::try_new(renamed, join.left.clone())?);
    let applied = LateralSteps { left: left.into(), join }.apply(&join.right)?;

    let named = columns_of(&applied).into_iter().zip(join.schema.iter());
    let named = named.map(|(column, (table, field))| column.alias_qualified(table.cloned(), field.name())).collect();
    let joined = LogicalPlan::Projection(Projection::try_new(named, applied)?);
    Ok(match &join.filter {
        Some(condition) => LogicalPlan::Filter(Filter::try_new(condition.clone(), joined.into())?),
        None => joined,
    })
}

fn can_apply(join: &Join) -> bool {
    use LogicalPlan as P;
    let steps: Vec<&LogicalPlan> = std::iter::successors(Some(&*join.right), |step| match step {
        P::Subquery(subquery) => Some(&*subquery.subquery),
        P::SubqueryAlias(_) | P::Projection(_) | P::Filter(_) | P::Unnest(_) => step.inputs().pop(),
        _ => None,
    })
    .collect();
    let is_lateral = steps.iter().any(|step| matches!(step, P::Subquery(_)));
    let has_no_from = matches!(steps.last(), Some(P::EmptyRelation(empty)) if empty.produce_one_row);
    if !is_lateral || !has_no_from || !join.on.is_empty() {
        return false;
    }
    match join.join_type {
        JoinType::Inner => true,
        // A row with no match gets nulls. `unnest` can see to that if nothing is computed or filtered after it.
        JoinType::Left => {
            let only_renames = |step: &LogicalPlan| match step {
                P::Projection(projection) => projection.expr.iter().all(is_column),
                _ => matches!(step, P::Subquery(_) | P::SubqueryAlias(_)),
            };
            let rest: Vec<_> = steps.into_iter().skip_while(|step| only_renames(step)).collect();
            join.filter.as_ref().is_none_or(|condition| *condition == lit(true))
                && matches!(rest[..], [P::Unnest(_), P::Projection(only), P::EmptyRelation(_)] if only.expr.len() == 1)
        }
        _ => false,
    }
}

fn is_column(expr: &Expr) -> bool {
    match expr {
        Expr::Alias(alias) => is_column(&alias.expr),
        _ => matches!(expr, Expr::Column(_)),
    }
}

struct LateralSteps<'a> {
    left: Arc<LogicalPlan>,
    join: &'a Join,
}

impl LateralSteps<'_> {
    /// `step` and those under it, over the left side's rows. The left side's columns come first in each result.
    fn apply(&self, step: &LogicalPlan) -> EngineResult<Arc<LogicalPlan>> {
        Ok(Arc::new(match step {
            LogicalPlan::Subquery(subquery) => return self.apply(&subquery.subquery),
            LogicalPlan::SubqueryAlias(alias) => {
                LogicalPlan::SubqueryAlias(SubqueryAlias::try_new(self.apply(&alias.input)?, alias.alias.clone())?)
            }
            LogicalPlan::Projection(projection) => {
                let input = self.apply(&projection.input)?;
                let mut results = columns_of(&input);
                results.truncate(self.left.schema().fields().len());
                for (expr, (table, field)) in projection.expr.iter().zip(projection.schema.iter()) {
                    let result = self.resolve(expr.clone().unalias(), input.schema())?;
                    results.push(result.alias_qualified(table.cloned(), field.name()));
                }
                LogicalPlan::Projection(Projection::try_new(results, input)?)
            }
            LogicalPlan::Filter(filter) => {
                let input = self.apply(&filter.input)?;
                LogicalPlan::Filter(Filter::try_new(self.resolve(filter.predicate.clone(), input.schema())?, input)?)
            }
            LogicalPlan::Unnest(unnest) => {
                let null_handling = match self.join.join_type {
                    JoinType::Left => NullHandling::PreserveAndExpandEmpty,
                    _ => unnest.options.null_handling,
                };
                let options = UnnestOptions { null_handling, ..unnest.options.clone() };
                LogicalPlan::Unnest(Unnest::try_new(self.apply(&unnest.input)?, unnest.exec_columns.clone(), options)?)
            }
            _ => return Ok(self.left.clone()),
        }))
    }

    /// Turns each reference to the left side into the column of `input` that carries it.
    fn resolve(&self, expr: Expr, input: &DFSchema) -> EngineResult<Expr> {
        expr.transform_up(|part| match &part {
            Expr::OuterReferenceColumn(_, column)
                if let Some(place) = self.join.left.schema().maybe_index_of_column(column) =>
            {
                Ok(Transformed::yes(Expr::from(input.qualified_field(place))))
            }
            _ => Ok(Transformed::no(part)),
        })
        .data()
    }
}
