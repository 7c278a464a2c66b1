//! Walks a syntax tree.
//!
//! sqlparser compiles its whole walk anew for each type of visitor, at 300 kB of the program each. So all visitors go
//! through one type.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    Expr, GroupByExpr, Ident, ObjectName, OrderBy, OrderByExpr, Query, Select, Statement, TableFactor, ValueWithSpan,
    VisitMut, VisitorMut,
};
use tatami_runtime::{Error, Result};

/// Shows `visitor` every part of `tree`, up to its first error.
pub(crate) fn visit(tree: &mut impl VisitMut, visitor: &mut dyn VisitorMut<Break = Error>) -> Result<()> {
    tree.visit(&mut AnyVisitor(visitor)).break_value().map_or(Ok(()), Err)
}

/// A result, as a visitor gives it.
pub(super) fn flow(result: Result<()>) -> ControlFlow<Error> {
    result.map_or_else(ControlFlow::Break, ControlFlow::Continue)
}

struct AnyVisitor<'a>(&'a mut dyn VisitorMut<Break = Error>);

macro_rules! pass_on {
    ($($node:ty: $($method:ident),+;)+) => {$($(
        fn $method(&mut self, node: &mut $node) -> ControlFlow<Error> {
            self.0.$method(node)
        }
    )+)+};
}

#[deny(clippy::missing_trait_methods, reason = "a method that is not passed on would silently never be called")]
impl VisitorMut for AnyVisitor<'_> {
    type Break = Error;

    pass_on! {
        Expr: pre_visit_expr, post_visit_expr;
        GroupByExpr: pre_visit_group_by, post_visit_group_by;
        Ident: pre_visit_ident, post_visit_ident;
        ObjectName: pre_visit_relation, post_visit_relation;
        OrderBy: pre_visit_order_by, post_visit_order_by;
        OrderByExpr: pre_visit_order_by_expr, post_visit_order_by_expr;
        Query: pre_visit_query, post_visit_query;
        Select: pre_visit_select, post_visit_select;
        Statement: pre_visit_statement, post_visit_statement;
        TableFactor: pre_visit_table_factor, post_visit_table_factor;
        ValueWithSpan: pre_visit_value, post_visit_value;
    }
}
