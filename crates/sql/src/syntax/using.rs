//! The key of a join with `USING`, or of a natural one.
//!
//! DataFusion takes it from one side, whichever join it is, so an outer join may give nulls for it. Here the join has
//! one more column for each key, which is null only where both sides are.
//!
//! That takes three steps. [`Marker::mark`] marks each such join in the syntax tree, [`merge_keys`] adds the columns
//! when the planner reaches a mark, and [`settle_using`] tidies up once every name is resolved.
//!
//! Its tests, in `sql::mends::syntax`:
//!
//! - `the_key_of_an_outer_join_needs_both_sides`
//! - `a_key_in_where_needs_its_table`

use std::ops::ControlFlow;

use datafusion::common::{Column, JoinConstraint as Constraint, JoinType, TableReference};
use datafusion::functions::core::expr_fn::coalesce;
use datafusion::logical_expr::{self, Join, LogicalPlan, Projection};
use datafusion::sql::sqlparser::ast::{
    Expr, Ident, JoinConstraint, JoinOperator, Query, TableFactor, TableWithJoins, VisitorMut,
};
use tatami_runtime::Error;

use super::tables::table_alias;
use super::visit;
use crate::error::EngineResult;

/// The quote of an alias that marks such a join. The dialect has no such quote of its own.
const MARK: char = '<';

/// Starts the name of the table that the new columns belong to. It sorts before any table that a user would name.
const TABLE_PREFIX: &str = "(using";

/// Marks the joins of one statement.
#[derive(Default)]
pub(super) struct Marker {
    marked: usize,
}

impl Marker {
    /// Puts each such join in parentheses, as a relation that the planner is asked about. Its alias names the table of
    /// its new columns. Returns the keys after `USING`, each with that name.
    pub fn mark(&mut self, from: &mut TableWithJoins) -> Vec<(Ident, Ident)> {
        let mut keys = Vec::new();
        for join in std::mem::take(&mut from.joins) {
            let listed = listed_keys(&join.join_operator);
            from.joins.push(join);
            let Some(listed) = listed else { continue };
            self.marked += 1;
            let table = format!("{TABLE_PREFIX} {})", self.marked);
            keys.extend(listed.into_iter().map(|key| (key, Ident::with_quote('"', &table))));
            let joined = TableWithJoins { relation: from.relation.clone(), joins: std::mem::take(&mut from.joins) };
            let alias = Some(table_alias(Ident { quote_style: Some(MARK), ..Ident::new(table) }));
            from.relation = TableFactor::NestedJoin { table_with_joins: joined.into(), alias };
        }
        keys
    }
}

/// `None` for any other join.
fn listed_keys(join: &JoinOperator) -> Option<Vec<Ident>> {
    use JoinOperator as J;
    let (J::Join(on)
    | J::Inner(on)
    | J::Left(on)
    | J::LeftOuter(on)
    | J::Right(on)
    | J::RightOuter(on)
    | J::FullOuter(on)) = join
    else {
        return None;
    };
    match on {
        JoinConstraint::Using(keys) => Some(keys.iter().filter_map(|key| key.0.first()?.as_ident().cloned()).collect()),
        JoinConstraint::Natural => Some(Vec::new()),
        _ => None,
    }
}

/// In `WHERE`, DataFusion calls a key ambiguous unless it is given with its table.
pub(super) fn qualify_keys(condition: &mut Expr, keys: &[(Ident, Ident)]) {
    let _ = visit(condition, &mut Qualifier { keys, subqueries: 0 });
}

struct Qualifier<'a> {
    keys: &'a [(Ident, Ident)],
    subqueries: usize,
}

impl VisitorMut for Qualifier<'_> {
    type Break = Error;

    fn pre_visit_query(&mut self, _: &mut Query) -> ControlFlow<Error> {
        self.subqueries += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &mut Query) -> ControlFlow<Error> {
        self.subqueries -= 1;
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Error> {
        if let (Expr::Identifier(name), 0) = (&*expr, self.subqueries)
            && let Some((_, table)) = self.keys.iter().rfind(|(key, _)| key.value == name.value)
        {
            *expr = Expr::CompoundIdentifier(vec![table.clone(), name.clone()]);
        }
        ControlFlow::Continue(())
    }
}

/// Takes the mark off, if there is one, and gives the name in it.
pub(super) fn unmark(relation: &mut TableFactor) -> Option<String> {
    let TableFactor::NestedJoin { alias, .. } = relation else { return None };
    alias.take_if(|alias| alias.name.quote_style == Some(MARK)).map(|alias| alias.name.value)
}

/// Adds a column for each key, and makes it the one that both a bare name and `*` mean.
///
/// Among the columns of one key, DataFusion resolves a bare name to the first, and `*` to the one whose table's name
/// sorts first. So the new column goes first, under [`TABLE_PREFIX`]. DataFusion finds a key's columns in the join's
/// conditions, so each is listed there as equal to itself until [`settle_using`].
pub(super) fn merge_keys(plan: LogicalPlan, table: &str) -> EngineResult<LogicalPlan> {
    let LogicalPlan::Join(mut join) = plan else { return Ok(plan) };
    let mut columns: Vec<_> = join.schema.columns().into_iter().map(logical_expr::Expr::Column).collect();
    for (left, right) in join.on.clone() {
        let Some(key) = left.try_as_col() else { continue };
        let merged = Column::new(Some(TableReference::bare(table)), &key.name);
        let value = match join.join_type {
            JoinType::Full => coalesce(vec![left.clone(), right]),
            JoinType::Right => right,
            _ => left.clone(),
        };
        let place = columns.iter().position(|column| *column == left).unwrap_or(0);
        let is_merged_already = key.relation.as_ref().is_some_and(|table| table.table().starts_with(TABLE_PREFIX));
        let value = value.alias_qualified(merged.relation.clone(), &merged.name);
        columns.splice(place..place + usize::from(is_merged_already), [value]);
        let namesakes = join.schema.columns_with_unqualified_name(&key.name).into_iter().chain([merged]);
        join.on.extend(namesakes.map(|column| (column.clone().into(), column.into())));
    }
    Ok(LogicalPlan::Projection(Projection::try_new(columns, LogicalPlan::Join(join).into())?))
}

/// Once every name is resolved, makes it a join like any other.
pub(crate) fn settle_using(node: LogicalPlan) -> LogicalPlan {
    match node {
        LogicalPlan::Join(mut join) if join.join_constraint == Constraint::Using => {
            join.on.retain(|(left, right)| left != right);
            LogicalPlan::Join(Join { join_constraint: Constraint::On, ..join })
        }
        other => other,
    }
}
