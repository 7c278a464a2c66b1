//! Sets columns of a collection to SQL expressions.

use std::str::FromStr;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, Schema};
use tatami_collection::QueryResult;
use tatami_dataset::{FILE_COLUMN, ROW_COLUMN};
use tatami_expr::schema::conform_array;
use tatami_runtime::names;
use tatami_sql::datafusion::sql::sqlparser::dialect::GenericDialect;
use tatami_sql::datafusion::sql::sqlparser::tokenizer::{Token, Tokenizer};

use super::{Collection, Updated};
use crate::{Context, Dataset, Error, Filter, Place, Result};

/// A column, and the SQL expression that gives its values. It parses from `COL = EXPR`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Assignment {
    /// The column to add or overwrite.
    pub column: String,
    /// It sees the values that the row had before.
    pub expression: String,
}

impl FromStr for Assignment {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut is_quoted = false;
        let sides = text.split_once(|c| {
            is_quoted ^= c == '"';
            c == '=' && !is_quoted
        });
        let is_name = |name: &str| name.starts_with('"') || name.chars().all(|c| c.is_alphanumeric() || c == '_');
        match sides.map(|(column, expression)| (column.trim(), expression.trim())) {
            Some((column, expression)) if !column.is_empty() && is_name(column) && !expression.is_empty() => {
                Ok(Self { column: names::unquote(column), expression: expression.to_owned() })
            }
            _ => Err(Error::usage(format_args!("\"{text:.80}\" is not COL = EXPR"))
                .with_hint("write it as \"words = length(text)\", with an unusual name in double quotes")),
        }
    }
}

/// Sets columns of the rows that pass `filter`, or of all, as one commit. Only these columns are written. Other rows
/// keep their values, or have nulls in a new column.
pub fn set(collection: &Collection, assignments: &[Assignment], filter: Option<&Filter>) -> Result<Updated> {
    if assignments.is_empty() {
        return Err(Error::usage("name at least one column to set"));
    }
    let mut statement = format!("SELECT {ROW_COLUMN}");
    for (number, Assignment { column, expression }) in assignments.iter().enumerate() {
        check_is_one_expression(expression).map_err(|error| error.at(Place::column(column)))?;
        // The line break ends any comment. The alias is none that another expression could mean.
        statement += &format!(", ({expression}\n) AS \"new value {number}\"");
    }
    statement += " FROM collection";
    if let Some(filter) = filter {
        statement += &format!(" WHERE {filter}");
    }
    let query = |rows: &Dataset| run(&statement, assignments, filter, rows);
    collection.set_from(&query, is_row_by_row(&statement)?)
}

fn run(statement: &str, assignments: &[Assignment], filter: Option<&Filter>, rows: &Dataset) -> Result<QueryResult> {
    let table = rows.schema();
    if table.index_of(ROW_COLUMN).is_ok() {
        return Err(Error::input(format_args!("it has a column of its own called {ROW_COLUMN}, which hides its rows"))
            .at(rows.location())
            .with_hint("rename that column first"));
    }
    if let Some(filter) = filter {
        // A mistake in it gets the error that it gets everywhere else.
        rows.scan().filter(filter.clone()).batches()?;
    }
    let context = Context::new()?.with_resources(rows.resources().clone());
    context.register("collection", rows.clone())?;
    let answer = context.sql(statement)?;
    let mut fields = vec![answer.schema().field(0).clone()];
    for (Assignment { column, .. }, given) in assignments.iter().zip(&answer.schema().fields()[1..]) {
        check_case(column, table)?;
        // Views are how SQL holds text, and no choice of the user's.
        let data_type = match given.data_type() {
            DataType::Utf8View => DataType::Utf8,
            DataType::BinaryView => DataType::Binary,
            other => other.clone(),
        };
        fields.push(Field::new(column, data_type, true).with_metadata(given.metadata().clone()));
    }
    let schema = Arc::new(Schema::new(fields));
    let named = schema.clone();
    let batches = answer.map(move |batch| {
        let batch = batch?;
        let columns = batch.columns().iter().zip(named.fields());
        let columns = columns.map(|(values, field)| conform_array(values, field.data_type()));
        Ok(RecordBatch::try_new(named.clone(), columns.collect::<Result<_>>()?)?)
    });
    Ok((schema, Box::new(batches)))
}

/// In an expression, `Score` finds the column `score`. As the target it would quietly make a second one.
fn check_case(column: &str, table: &Schema) -> Result<()> {
    let alike = table.fields().iter().find(|field| field.name().to_lowercase() == column.to_lowercase());
    match alike.filter(|_| table.index_of(column).is_err()) {
        Some(field) => {
            Err(Error::usage(format_args!("there is no column {column:?}, but there is {:?}", field.name()))
                .with_hint("write the name in its own case"))
        }
        None => Ok(()),
    }
}

fn tokens(sql: &str) -> Result<Vec<Token>> {
    Tokenizer::new(&GenericDialect, sql).tokenize().map_err(|error| Error::usage(error.to_string()))
}

/// Fails if the text would reach out of the parentheses that are put around it.
fn check_is_one_expression(expression: &str) -> Result<()> {
    let mut depth = Some(0_usize);
    for token in tokens(expression)? {
        depth = match token {
            Token::LParen | Token::LBracket | Token::LBrace => depth.map(|depth| depth + 1),
            Token::RParen | Token::RBracket | Token::RBrace => depth.and_then(|depth| depth.checked_sub(1)),
            Token::Comma => depth.filter(|&depth| depth > 0),
            Token::SemiColon => None,
            _ => depth,
        };
    }
    match depth {
        Some(0) => Ok(()),
        _ => Err(Error::usage(format_args!("\"{expression:.80}\" is not one expression"))
            .with_hint("check its parentheses, and give each COL = EXPR by itself")),
    }
}

/// Whether a row's result stays the same when other rows come or go: there is no window, subquery or row number.
fn is_row_by_row(statement: &str) -> Result<bool> {
    const OF_OTHER_ROWS: [&str; 4] = ["over", "select", ROW_COLUMN, FILE_COLUMN];
    let is_of_other_rows = |token: &&Token| match token {
        Token::Word(word) => OF_OTHER_ROWS.contains(&word.value.to_lowercase().as_str()),
        _ => false,
    };
    // The statement itself starts with two such words.
    Ok(tokens(statement)?.iter().filter(is_of_other_rows).count() == 2)
}
