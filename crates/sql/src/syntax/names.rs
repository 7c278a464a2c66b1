//! Reads names and numbers as a filter does: a name in any case, and a number with all its digits.
//!
//! Its tests, in `sql::mends::syntax`:
//!
//! - `an_unquoted_name_needs_its_case_kept`
//! - `a_field_of_a_call_needs_its_name_as_text`
//! - `a_long_number_needs_to_be_a_decimal`
//! - `a_literal_that_is_cast_to_a_decimal_needs_to_be_text`

use std::collections::{BTreeSet, HashMap};
use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    AccessExpr, CastKind, DataType, ExactNumberInfo, Expr, Function, FunctionArguments, Ident, ObjectName,
    ObjectNamePart, Query, Select, SelectItem, Statement, TableFactor, UnaryOperator, Value, VisitorMut,
};
use tatami_runtime::{Error, Result};

use super::functions::literal_text;
use super::tables::table_alias;
use super::{MAX_EXPRESSION_DEPTH, visit};
use crate::scan::column_of_query;

/// The quote of a name that was quoted here, to keep its case. The dialect has no such quote of its own.
const KEPT_CASE: char = '[';

/// The precision of Arrow's `Decimal256`.
const MAX_DECIMAL_DIGITS: usize = 76;

/// What a statement mentions.
#[derive(Default)]
pub(super) struct Mentioned {
    pub names: BTreeSet<String>,
    aliases: Vec<String>,
    depth: usize,
}

/// Makes each `match('...')` a column of its table, and each number that a float cannot hold a decimal.
pub(super) fn rewrite_expressions(tree: &mut Statement) -> Result<Mentioned> {
    let mut mentioned = Mentioned::default();
    visit(tree, &mut mentioned)?;
    Ok(mentioned)
}

impl VisitorMut for Mentioned {
    type Break = Error;

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Error> {
        self.depth += 1;
        if self.depth > MAX_EXPRESSION_DEPTH {
            let error = Error::limit(format_args!("an expression is more than {MAX_EXPRESSION_DEPTH} operators deep"));
            return ControlFlow::Break(error.with_hint("IN (...) takes the place of a long chain of OR"));
        }
        let rewritten = match &*expr {
            Expr::Function(call) => match_column(call),
            // By way of a float, 1.005 would round down.
            Expr::Cast { kind, expr, data_type: to @ (DataType::Decimal(_) | DataType::Numeric(_)), format }
                if let Expr::Value(value) = &**expr
                    && let Value::Number(digits, _) = &value.value
                    && digits.contains('.')
                    && !digits.contains(['e', 'E']) =>
            {
                let expr = Expr::value(Value::SingleQuotedString(digits.clone())).into();
                Ok(Some(Expr::Cast { kind: kind.clone(), expr, data_type: to.clone(), format: format.clone() }))
            }
            Expr::Value(value) => Ok(long_number("", &value.value)),
            Expr::UnaryOp { op: UnaryOperator::Minus, expr } if let Expr::Value(value) = &**expr => {
                Ok(long_number("-", &value.value))
            }
            _ => Ok(None),
        };
        match rewritten {
            Ok(Some(rewritten)) => *expr = rewritten,
            Ok(None) => {}
            Err(error) => return ControlFlow::Break(error),
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, _: &mut Expr) -> ControlFlow<Error> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }

    fn pre_visit_ident(&mut self, ident: &mut Ident) -> ControlFlow<Error> {
        self.names.insert(if ident.quote_style.is_some() { ident.value.clone() } else { ident.value.to_lowercase() });
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<Error> {
        self.aliases.extend(select.projection.iter().filter_map(|item| match item {
            SelectItem::ExprWithAlias { alias, .. } => Some(alias.value.clone()),
            _ => None,
        }));
        ControlFlow::Continue(())
    }
}

/// As a column, `match()` is resolved, qualified and pushed through joins like any other.
fn match_column(call: &Function) -> Result<Option<Expr>> {
    let mut parts: Vec<Ident> = call.name.0.iter().filter_map(ObjectNamePart::as_ident).cloned().collect();
    if parts.pop().is_none_or(|name| !name.value.eq_ignore_ascii_case("match")) {
        return Ok(None);
    }
    let query = match &call.args {
        FunctionArguments::List(list) if let [only] = &list.args[..] => literal_text(only),
        _ => None,
    };
    let query = query.ok_or_else(|| Error::usage("match() takes one query, in single quotes"))?;
    let column = Ident::with_quote('"', column_of_query(&query));
    Ok(Some(if parts.is_empty() {
        Expr::Identifier(column)
    } else {
        Expr::CompoundIdentifier([parts, vec![column]].concat())
    }))
}

fn long_number(sign: &str, value: &Value) -> Option<Expr> {
    let Value::Number(digits, _) = value else { return None };
    let text = format!("{sign}{digits}");
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let precision = whole.len() + fraction.len();
    let survives =
        text.parse::<i64>().is_ok() || text.parse::<u64>().is_ok() || text.parse::<f64>().ok()?.to_string() == text;
    if survives || precision <= f64::DIGITS as usize || precision > MAX_DECIMAL_DIGITS || digits.contains(['e', 'E']) {
        return None;
    }
    let data_type =
        DataType::Decimal(ExactNumberInfo::PrecisionAndScale(precision as u64, fraction.len().try_into().ok()?));
    Some(Expr::Cast {
        kind: CastKind::Cast,
        expr: Expr::value(Value::SingleQuotedString(text)).into(),
        data_type,
        format: None,
    })
}

/// DataFusion puts unquoted names in lower case. Here they mean the column of that spelling, or else the only one that
/// differs by case alone.
pub(super) fn keep_case(tree: &mut Statement, columns: &BTreeSet<String>, mentioned: &Mentioned) -> Result<()> {
    let mut spellings: HashMap<String, Vec<&str>> = HashMap::new();
    for column in columns {
        spellings.entry(column.to_lowercase()).or_default().push(column);
    }
    for alias in &mentioned.aliases {
        spellings.entry(alias.to_lowercase()).or_insert_with(|| vec![alias]);
    }
    visit(tree, &mut Spellings(spellings))
}

struct Spellings<'a>(HashMap<String, Vec<&'a str>>);

impl Spellings<'_> {
    fn respell(&self, ident: &mut Ident) {
        let spelling = match self.0.get(&ident.value.to_lowercase()).map(Vec::as_slice) {
            Some([only]) => Some(only),
            several => several.unwrap_or_default().iter().find(|&&spelling| spelling == ident.value),
        };
        if let (Some(&spelling), None) = (spelling, ident.quote_style) {
            *ident = Ident { value: spelling.into(), quote_style: Some(KEPT_CASE), span: ident.span };
        }
    }
}

/// Every name is respelt, and then those of functions and tables are put back.
impl VisitorMut for Spellings<'_> {
    type Break = Error;

    fn pre_visit_ident(&mut self, ident: &mut Ident) -> ControlFlow<Error> {
        self.respell(ident);
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Error> {
        match expr {
            Expr::Function(call) => unquote(&mut call.name),
            Expr::CompoundFieldAccess { root, access_chain }
                if matches!(**root, Expr::Function(_) | Expr::Nested(_)) =>
            {
                access_chain.iter_mut().for_each(name_field_by_text);
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }

    fn post_visit_statement(&mut self, statement: &mut Statement) -> ControlFlow<Error> {
        if let Statement::CreateView(create) = statement {
            unquote(&mut create.name);
        }
        ControlFlow::Continue(())
    }

    fn post_visit_relation(&mut self, name: &mut ObjectName) -> ControlFlow<Error> {
        unquote(name);
        ControlFlow::Continue(())
    }

    // The name of a table may come back as a qualifier, which is respelt, so the table gets that as its alias.
    fn post_visit_table_factor(&mut self, factor: &mut TableFactor) -> ControlFlow<Error> {
        if let TableFactor::Table { name, alias: alias @ None, .. } = factor
            && let Some(mut last) = name.0.last().and_then(ObjectNamePart::as_ident).cloned()
        {
            let folded = last.value.to_lowercase();
            self.respell(&mut last);
            *alias = (last.quote_style == Some(KEPT_CASE) && last.value != folded).then(|| table_alias(last));
        }
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, query: &mut Query) -> ControlFlow<Error> {
        for table in query.with.iter_mut().flat_map(|with| &mut with.cte_tables) {
            table.alias.name.quote_style.take_if(|quote| *quote == KEPT_CASE);
        }
        ControlFlow::Continue(())
    }
}

/// DataFusion reads `quality(text).'words'`, but not `quality(text).words`.
fn name_field_by_text(access: &mut AccessExpr) {
    if let AccessExpr::Dot(Expr::Identifier(field)) = access {
        let name = if field.quote_style.is_some() { field.value.clone() } else { field.value.to_lowercase() };
        *access = AccessExpr::Dot(Expr::value(Value::SingleQuotedString(name)));
    }
}

fn unquote(name: &mut ObjectName) {
    for part in &mut name.0 {
        if let ObjectNamePart::Identifier(ident) = part {
            ident.quote_style.take_if(|quote| *quote == KEPT_CASE);
        }
    }
}
