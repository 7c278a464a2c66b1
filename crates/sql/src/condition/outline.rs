//! What the text of a condition tells, before there is a schema.

use std::collections::{BTreeSet, HashMap};
use std::ops::ControlFlow;

use datafusion::execution::SessionStateDefaults;
use datafusion::logical_expr::Volatility;
use datafusion::sql::sqlparser::ast::{Expr, Function, FunctionArguments, Ident, Query, VisitorMut};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::Token;
use tatami_expr::{Outline, Stability};
use tatami_runtime::{Error, Result, fork};

use super::{at_condition, with_deep_stack};
use crate::syntax::{literal_text, visit};

/// A condition is evaluated by recursion, on threads with ordinary stacks.
const MAX_DEPTH: usize = 128;

/// Checks that the text is one expression.
pub fn outline(text: &str) -> Result<Outline> {
    let read = || {
        let mut reader = Reader::default();
        visit(&mut parse(text).map_err(plain_words)?, &mut reader)?;
        let Reader { names, queries, stability, .. } = reader;
        Ok(Outline { names: names.into_iter().collect(), queries: queries.into_iter().collect(), stability })
    };
    with_deep_stack(read).map_err(|error| at_condition(error, text))
}

fn parse(text: &str) -> Result<Expr, ParserError> {
    let mut parser = Parser::new(&GenericDialect).try_with_sql(text)?;
    let condition = parser.parse_expr()?;
    match parser.peek_token() {
        end if end.token == Token::EOF => Ok(condition),
        other => parser.expected("AND, OR or the end", other),
    }
}

fn plain_words(error: ParserError) -> Error {
    match error {
        ParserError::RecursionLimitExceeded => Error::limit("it nests too deeply"),
        ParserError::ParserError(cause) | ParserError::TokenizerError(cause) => {
            // Its place counts from the start of the condition, and not of the filter.
            let cause = cause.rsplit_once(" at Line: ").map_or(&*cause, |(cause, _)| cause);
            Error::usage(cause.replacen("Expected:", "expected", 1).replacen("found: EOF", "found its end", 1))
        }
    }
}

#[derive(Default)]
struct Reader {
    names: BTreeSet<String>,
    queries: BTreeSet<String>,
    stability: Stability,
    /// The functions whose values vary, by name.
    varying: Option<HashMap<String, Stability>>,
    depth: usize,
    /// How many subqueries enclose this place.
    subqueries: usize,
}

impl Reader {
    fn read_call(&mut self, call: &Function) {
        let Some(name) = call.name.0.last().and_then(|part| part.as_ident()) else { return };
        let name = name.value.to_lowercase();
        if let ("match", FunctionArguments::List(list)) = (&*name, &call.args) {
            self.queries.extend(list.args.iter().filter_map(literal_text));
        }
        let stability = self.varying.get_or_insert_with(varying_functions).get(&name).copied();
        self.stability = self.stability.max(stability.unwrap_or_default());
    }
}

fn varying_functions() -> HashMap<String, Stability> {
    // DataFusion makes its functions on first use, under locks that a forked child would find held.
    let _delay = fork::delay();
    let mut varying = HashMap::new();
    for function in SessionStateDefaults::default_scalar_functions() {
        let stability = match function.signature().volatility {
            Volatility::Immutable => continue,
            Volatility::Stable => Stability::Stable,
            Volatility::Volatile => Stability::Volatile,
        };
        varying.extend(function.aliases().iter().map(|alias| (alias.clone(), stability)));
        varying.insert(function.name().to_owned(), stability);
    }
    varying
}

impl VisitorMut for Reader {
    type Break = Error;

    fn pre_visit_query(&mut self, _: &mut Query) -> ControlFlow<Error> {
        self.subqueries += 1;
        self.stability = self.stability.max(Stability::Stable);
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &mut Query) -> ControlFlow<Error> {
        self.subqueries -= 1;
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Error> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return ControlFlow::Break(Error::limit(format_args!("it is more than {MAX_DEPTH} operators deep")));
        }
        match expr {
            _ if self.subqueries > 0 => {}
            Expr::Identifier(Ident { value, .. }) => drop(self.names.insert(value.clone())),
            Expr::CompoundIdentifier(parts) => self.names.extend(parts.first().map(|name| name.value.clone())),
            Expr::Function(call) => self.read_call(call),
            _ => {}
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, _: &mut Expr) -> ControlFlow<Error> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }
}
