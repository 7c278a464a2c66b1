//! Clauses that DataFusion would refuse or ignore.
//!
//! Its tests, in `sql::mends::syntax`:
//!
//! - `a_semi_join_needs_a_side`
//! - `fetch_needs_to_be_a_limit`
//! - `a_sort_key_after_distinct_needs_to_be_a_position`
//! - `a_repeated_result_needs_a_name`
//! - `clauses_that_would_be_ignored_need_refusing`

use std::collections::HashMap;
use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    Distinct, Expr, Ident, Join, JoinOperator, LimitClause, OrderByKind, Query, Select, SelectItem, SetExpr, Statement,
    TableFactor, TableWithJoins, Value, VisitorMut,
};
use tatami_runtime::{Error, Result};

use super::{using, visit};
use crate::error::unsupported;

pub(super) fn mend_clauses(tree: &mut Statement) -> Result<()> {
    visit(tree, &mut Clauses(using::Marker::default()))
}

struct Clauses(using::Marker);

impl Clauses {
    /// Mends each join of `from`, also in parentheses. Returns the keys after `USING` that a bare name stands for.
    fn mend_joins(&mut self, from: &mut TableWithJoins) -> Vec<(Ident, Ident)> {
        let mut keys = Vec::new();
        if let TableFactor::NestedJoin { table_with_joins, alias } = &mut from.relation {
            keys = self.mend_joins(table_with_joins);
            if alias.is_some() {
                keys.clear();
            }
        }
        for join in &mut from.joins {
            name_the_kept_side(join);
            if let TableFactor::NestedJoin { table_with_joins, .. } = &mut join.relation {
                // Its keys are left out, since a natural join would give their names to the left side.
                self.mend_joins(table_with_joins);
            }
        }
        keys.extend(self.0.mark(from));
        keys
    }
}

impl VisitorMut for Clauses {
    type Break = Error;

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<Error> {
        fetch_as_limit(query);
        order_distinct_by_place(query);
        ControlFlow::Continue(())
    }

    fn post_visit_select(&mut self, select: &mut Select) -> ControlFlow<Error> {
        name_repeats(&mut select.projection);
        let keys: Vec<_> = select.from.iter_mut().flat_map(|from| self.mend_joins(from)).collect();
        if let Some(condition) = &mut select.selection
            && !keys.is_empty()
        {
            using::qualify_keys(condition, &keys);
        }
        if select.prewhere.is_some() {
            return ControlFlow::Break(Error::usage("not supported: PREWHERE"));
        }
        ControlFlow::Continue(())
    }

    fn post_visit_table_factor(&mut self, factor: &mut TableFactor) -> ControlFlow<Error> {
        match factor {
            TableFactor::Table { sample: Some(_), .. } | TableFactor::Derived { sample: Some(_), .. } => {
                return ControlFlow::Break(unsupported("TABLESAMPLE", "ORDER BY random() LIMIT 100 draws a sample"));
            }
            TableFactor::Pivot { .. } => {
                let rewrite = "write one aggregate for each value: sum(x) FILTER (WHERE key = 'a')";
                return ControlFlow::Break(unsupported("PIVOT", rewrite));
            }
            TableFactor::Unpivot { .. } => {
                let rewrite = "write one SELECT for each column, with UNION ALL between them";
                return ControlFlow::Break(unsupported("UNPIVOT", rewrite));
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }
}

/// `SEMI JOIN` is `LEFT SEMI JOIN`, and `ANTI JOIN` is `LEFT ANTI JOIN`.
fn name_the_kept_side(join: &mut Join) {
    match &join.join_operator {
        JoinOperator::Semi(on) => join.join_operator = JoinOperator::LeftSemi(on.clone()),
        JoinOperator::Anti(on) => join.join_operator = JoinOperator::LeftAnti(on.clone()),
        _ => {}
    }
}

/// `FETCH FIRST 5 ROWS ONLY` is `LIMIT 5`.
fn fetch_as_limit(query: &mut Query) {
    let offset = match &query.limit_clause {
        None => None,
        Some(LimitClause::LimitOffset { limit: None, offset, .. }) => offset.clone(),
        Some(_) => return,
    };
    let Some(fetch) = query.fetch.take_if(|fetch| !fetch.percent && !fetch.with_ties) else { return };
    let limit = Some(fetch.quantity.unwrap_or_else(|| number(1)));
    query.limit_clause = Some(LimitClause::LimitOffset { limit, offset, limit_by: Vec::new() });
}

/// After `DISTINCT`, DataFusion does not find an expression of the `ORDER BY` among the results.
fn order_distinct_by_place(query: &mut Query) {
    let (SetExpr::Select(select), Some(OrderByKind::Expressions(keys))) =
        (&*query.body, query.order_by.as_mut().map(|order| &mut order.kind))
    else {
        return;
    };
    let is_computed = |expr: &Expr| !matches!(expr, Expr::Identifier(_) | Expr::Value(_));
    for key in keys.iter_mut().filter(|key| select.distinct == Some(Distinct::Distinct) && is_computed(&key.expr)) {
        let mut results = select.projection.iter().map_while(|item| match item {
            SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } => Some(expr),
            _ => None,
        });
        if let Some(place) = results.position(|result| *result == key.expr) {
            key.expr = number(place + 1);
        }
    }
}

/// Gives an alias to each repeat of a result. DataFusion names a result by its expression without the casts, and
/// refuses two of one name.
fn name_repeats(items: &mut [SelectItem]) {
    let has_every_column =
        items.iter().any(|item| matches!(item, SelectItem::Wildcard(options) if options.to_string().is_empty()));
    let mut copies: HashMap<String, usize> = HashMap::new();
    for item in items {
        let SelectItem::UnnamedExpr(expr) = item else { continue };
        let bare = without_casts(expr.clone());
        let (name, in_wildcard) = match &bare {
            Expr::Identifier(name) => (name.value.clone(), has_every_column),
            Expr::CompoundIdentifier(parts) if let Some(name) = parts.last() => (name.value.clone(), false),
            _ => (bare.to_string(), false),
        };
        let seen = copies.entry(bare.to_string()).or_insert(in_wildcard.into());
        if *seen > 0 {
            let alias = Ident::with_quote('"', format!("{name}_{seen}"));
            *item = SelectItem::ExprWithAlias { expr: expr.clone(), alias };
        }
        *seen += 1;
    }
}

fn without_casts(mut expr: Expr) -> Expr {
    struct CastRemover;

    impl VisitorMut for CastRemover {
        type Break = Error;

        fn post_visit_expr(&mut self, part: &mut Expr) -> ControlFlow<Error> {
            if let Expr::Cast { expr: inner, .. } = part {
                *part = std::mem::replace(inner, Expr::value(Value::Null));
            }
            ControlFlow::Continue(())
        }
    }

    let _ = visit(&mut expr, &mut CastRemover);
    expr
}

fn number(value: usize) -> Expr {
    Expr::value(Value::Number(value.to_string(), false))
}
