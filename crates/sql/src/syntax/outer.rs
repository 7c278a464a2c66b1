//! Names in a subquery that mean a column of the query around it.
//!
//! DataFusion takes `customer.id` for a field of the subquery's own column `customer`, even if that is no struct, and
//! refuses a field of an outer struct, `customer.address.city`. Here the table gets its full name, which no column
//! shadows, and the fields become subscripts.
//!
//! Its test, in `sql::mends::syntax`, is `an_outer_column_needs_its_full_name`.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    AccessExpr, Expr, Ident, Select, Statement, Subscript, TableFactor, TableWithJoins, Value, VisitorMut,
};
use tatami_runtime::{Error, Result};

use super::visit;
use crate::session::{CATALOG, SCHEMA};

/// `structs` has the name of each struct column of the statement's tables, in lower case, paired with each field's.
pub(super) fn qualify_references(tree: &mut Statement, structs: &BTreeSet<(String, String)>) -> Result<()> {
    visit(tree, &mut Scopes { structs, visible: Vec::new(), hidden: Vec::new() })
}

struct Scopes<'a> {
    structs: &'a BTreeSet<(String, String)>,
    /// The innermost last.
    visible: Vec<Scope>,
    /// A subquery in `FROM` does not see the tables beside it, unless it is lateral.
    hidden: Vec<Option<Scope>>,
}

enum Scope {
    /// The names of a `SELECT`'s tables, in lower case.
    Select(Vec<String>),
    /// The arguments of an `unnest` in `FROM`, to which every column is an outer one.
    Unnest,
}

impl Scope {
    fn has_table(&self, name: &str) -> bool {
        matches!(self, Self::Select(tables) if tables.iter().any(|table| table == name))
    }
}

impl Scopes<'_> {
    fn qualified(&self, parts: &[Ident]) -> Option<Expr> {
        let (own, outer) = self.visible.split_last()?;
        let [first, second, fields @ ..] = parts else { return None };
        let name = folded(first);
        let is_outer_table = !own.has_table(&name) && outer.iter().any(|scope| scope.has_table(&name));
        if is_outer_table && !self.structs.contains(&(name, folded(second))) {
            let column = vec![Ident::new(CATALOG), Ident::new(SCHEMA), first.clone(), second.clone()];
            return Some(with_subscripts(Expr::CompoundIdentifier(column), fields));
        }
        matches!(own, Scope::Unnest).then(|| with_subscripts(Expr::Identifier(first.clone()), &parts[1..]))
    }
}

fn with_subscripts(column: Expr, fields: &[Ident]) -> Expr {
    if fields.is_empty() {
        return column;
    }
    let subscript = |field: &Ident| {
        let name = if field.quote_style.is_some() { field.value.clone() } else { folded(field) };
        AccessExpr::Subscript(Subscript::Index { index: Expr::value(Value::SingleQuotedString(name)) })
    };
    let root = Expr::Nested(column.into()).into();
    Expr::CompoundFieldAccess { root, access_chain: fields.iter().map(subscript).collect() }
}

fn folded(name: &Ident) -> String {
    name.value.to_lowercase()
}

fn add_table_names(from: &TableWithJoins, names: &mut Vec<String>) {
    for factor in std::iter::once(&from.relation).chain(from.joins.iter().map(|join| &join.relation)) {
        match factor {
            TableFactor::NestedJoin { table_with_joins, .. } => add_table_names(table_with_joins, names),
            TableFactor::Table { alias: Some(alias), .. }
            | TableFactor::Derived { alias: Some(alias), .. }
            | TableFactor::UNNEST { alias: Some(alias), .. } => names.push(folded(&alias.name)),
            TableFactor::Table { name, .. } => names.extend(name.0.last().and_then(|part| part.as_ident()).map(folded)),
            _ => {}
        }
    }
}

impl VisitorMut for Scopes<'_> {
    type Break = Error;

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<Error> {
        let mut tables = Vec::new();
        select.from.iter().for_each(|from| add_table_names(from, &mut tables));
        self.visible.push(Scope::Select(tables));
        ControlFlow::Continue(())
    }

    fn post_visit_select(&mut self, _: &mut Select) -> ControlFlow<Error> {
        self.visible.pop();
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, factor: &mut TableFactor) -> ControlFlow<Error> {
        match factor {
            TableFactor::Derived { lateral: false, .. } => self.hidden.push(self.visible.pop()),
            TableFactor::UNNEST { .. } => self.visible.push(Scope::Unnest),
            _ => {}
        }
        ControlFlow::Continue(())
    }

    fn post_visit_table_factor(&mut self, factor: &mut TableFactor) -> ControlFlow<Error> {
        match factor {
            TableFactor::Derived { lateral: false, .. } => self.visible.extend(self.hidden.pop().flatten()),
            TableFactor::UNNEST { .. } => drop(self.visible.pop()),
            _ => {}
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Error> {
        if let Expr::CompoundIdentifier(parts) = expr
            && let Some(qualified) = self.qualified(parts)
        {
            *expr = qualified;
        }
        ControlFlow::Continue(())
    }
}
