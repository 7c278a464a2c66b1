//! From text to a statement whose files are open.

mod copy;
mod functions;
mod names;
mod outer;
mod parameters;
mod select;
mod tables;
mod using;
mod walk;

use std::ops::ControlFlow;

use datafusion::sql::parser::{CopyToSource, DFParser, Statement};
use datafusion::sql::sqlparser::ast;
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::tokenizer::{Location, Token, TokenWithSpan, Tokenizer};
pub(crate) use functions::literal_text;
pub use parameters::bind;
pub(crate) use tables::OpenTables;
use tatami_runtime::{Error, Result};
pub(crate) use using::settle_using;
use walk::flow;
pub(crate) use walk::visit;

use crate::CopyTarget;
use crate::error::FromEngine;

/// The longest statement: 1 MiB.
pub const MAX_STATEMENT_BYTES: usize = 1 << 20;

/// How deeply the operators of one expression may nest. `a OR b OR c` counts as two levels.
pub const MAX_EXPRESSION_DEPTH: usize = 1000;

/// The statements of a script, without their semicolons.
pub fn statements(script: &str) -> Vec<&str> {
    let mut statements = Vec::new();
    let mut cursor = ScriptCursor::new(script);
    let (tokens, is_whole) = tokens(script);
    for piece in tokens.split_inclusive(|token| token.token == Token::SemiColon) {
        match piece {
            [_, .., end] if end.token == Token::SemiColon => {
                cursor.take_until(piece[0].span.start);
                statements.push(cursor.take_until(end.span.start));
                cursor.take_until(end.span.end);
            }
            [end] if end.token == Token::SemiColon => drop(cursor.take_until(end.span.end)),
            _ => return statements.into_iter().chain([cursor.rest.trim()]).collect(),
        }
    }
    statements.extend((!is_whole).then(|| cursor.rest.trim()));
    statements
}

/// Whether a script ends between statements, so that a shell can run it.
pub fn is_complete(script: &str) -> bool {
    let (tokens, is_whole) = tokens(script);
    is_whole && tokens.last().is_none_or(|last| last.token == Token::SemiColon)
}

/// The tokens up to any fault, such as an open quote, and whether there was none.
fn tokens(script: &str) -> (Vec<TokenWithSpan>, bool) {
    let mut tokens = Vec::new();
    let is_whole = Tokenizer::new(&GenericDialect, script).tokenize_with_location_into_buf(&mut tokens).is_ok();
    tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
    (tokens, is_whole)
}

/// The dialect would read `1_000` as 1 under the name `_000`. Tested by `digit_groups_need_refusing`.
fn refuse_digit_groups(text: &str) -> Result<()> {
    for pair in tokens(text).0.windows(2) {
        if let (Token::Number(number, _), Token::Word(word)) = (&pair[0].token, &pair[1].token)
            && pair[0].span.end == pair[1].span.start
            && word.value.starts_with('_')
        {
            return Err(Error::usage(format_args!("{number}{word} is not a number")).with_hint("leave out each _"));
        }
    }
    Ok(())
}

/// Tokens know their line and character, not their byte.
struct ScriptCursor<'a> {
    rest: &'a str,
    place: Location,
}

impl<'a> ScriptCursor<'a> {
    fn new(script: &'a str) -> Self {
        Self { rest: script, place: Location::new(1, 1) }
    }

    fn take_until(&mut self, end: Location) -> &'a str {
        let mut chars = self.rest.chars();
        while self.place < end
            && let Some(c) = chars.next()
        {
            let Location { line, column } = self.place;
            self.place = if c == '\n' { Location::new(line + 1, 1) } else { Location::new(line, column + 1) };
        }
        let taken = &self.rest[..self.rest.len() - chars.as_str().len()];
        self.rest = chars.as_str();
        taken
    }
}

/// Parses one statement and opens the tables that it names. A `COPY` becomes its query and its target.
pub(crate) fn prepare(text: &str, tables: &mut OpenTables) -> Result<(Statement, Option<CopyTarget>)> {
    if text.len() > MAX_STATEMENT_BYTES {
        return Err(Error::limit(format_args!("a statement is longer than {MAX_STATEMENT_BYTES} bytes"))
            .with_hint("put long lists of values in a file, and join with it"));
    }
    refuse_digit_groups(text)?;
    let (text, listed) = copy::split_options(text)?;
    let (mut statement, target) = match parse(text)? {
        Statement::CopyTo(copy) => {
            let query = match copy.source {
                CopyToSource::Query(query) => Statement::Statement(ast::Statement::Query(query).into()),
                CopyToSource::Relation(name) => parse_with_table("SELECT * FROM t", name)?,
            };
            let text = |value: ast::Value| value.clone().into_string().unwrap_or_else(|| value.to_string());
            let options = copy.options.into_iter().map(|(key, value)| (key.to_lowercase(), text(value)));
            let partitions = Some(copy.partitioned_by).filter(|columns| !columns.is_empty());
            let partitions = partitions.map(|columns| ("partition_by".to_owned(), columns.join(",")));
            let (formats, options): (Vec<_>, _) =
                options.chain(partitions).chain(listed).partition(|(name, _)| name == "format");
            let format = formats.into_iter().map(|(_, format)| format).chain(copy.stored_as).next();
            (query, Some(CopyTarget { name: copy.target, format, options }))
        }
        Statement::Statement(ref inner) if let ast::Statement::ExplainTable { table_name, .. } = &**inner => {
            (parse_with_table("DESCRIBE SELECT * FROM t", table_name.clone())?, None)
        }
        other => (other, None),
    };
    if let Some(tree) = tree_of(&mut statement)? {
        let mentioned = names::rewrite_expressions(tree)?;
        tables.open_all(tree, &mentioned)?;
        names::keep_case(tree, &tables.column_names(), &mentioned)?;
        outer::qualify_references(tree, &tables.struct_fields())?;
        select::mend_clauses(tree)?;
    }
    Ok((statement, target))
}

fn parse(text: &str) -> Result<Statement> {
    let mut parsed = DFParser::parse_sql(text).ours()?;
    parsed.pop_front().filter(|_| parsed.is_empty()).ok_or_else(|| Error::usage("expected exactly one statement"))
}

/// The statement `text`, with `table` in place of the one that it names. A name must not be printed and parsed again:
/// sqlparser prints `\'` and `''` as they are, so the rest of the name would be read as SQL.
fn parse_with_table(text: &str, table: ast::ObjectName) -> Result<Statement> {
    struct Renamer(ast::ObjectName);

    impl ast::VisitorMut for Renamer {
        type Break = Error;

        fn pre_visit_relation(&mut self, name: &mut ast::ObjectName) -> ControlFlow<Error> {
            name.clone_from(&self.0);
            ControlFlow::Continue(())
        }
    }

    let mut statement = parse(text)?;
    if let Some(tree) = tree_of(&mut statement)? {
        visit(tree, &mut Renamer(table))?;
    }
    Ok(statement)
}

fn tree_of(statement: &mut Statement) -> Result<Option<&mut ast::Statement>> {
    match statement {
        Statement::Statement(tree) => Ok(Some(tree)),
        Statement::Explain(explain) => tree_of(&mut explain.statement),
        Statement::Reset(_) => Ok(None),
        Statement::CopyTo(_) => Err(Error::usage("COPY cannot be explained").with_hint("explain its query")),
        Statement::CreateExternalTable(_) | Statement::CreateExternalCatalog(_) => {
            Err(Error::usage("there are no external tables")
                .with_hint("CREATE VIEW name AS SELECT * FROM 'FILE' names a file"))
        }
    }
}
