//! Puts the values of parameters into a script.
//!
//! Each becomes a literal before the script is parsed. So it can stand where the engine's own placeholders cannot: in
//! `search()`, in `match()` and as the name of a file.

use std::collections::HashSet;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type};
use arrow::util::display::array_value_to_string;
use datafusion::sql::sqlparser::tokenizer::Token;
use tatami_expr::Literal;
use tatami_expr::schema::{list_item, type_name};
use tatami_runtime::{Error, Place, Result};

use super::{ScriptCursor, tokens};

/// The script with a value in place of each `$name`. `parameters` has one row, and a column for each name. The first `?`
/// is `$1`, the next `$2`, and so on. No text is read as SQL, whatever it holds. As with any literal, a whole number that
/// stands alone after `ORDER BY` or `GROUP BY` is the position of a column.
pub fn bind(script: &str, parameters: &RecordBatch) -> Result<String> {
    if parameters.num_columns() > 0 && parameters.num_rows() != 1 {
        return Err(Error::usage(format_args!("parameters are one row, not {}", parameters.num_rows())));
    }
    let (tokens, is_whole) = tokens(script);
    let mut cursor = ScriptCursor::new(script);
    let mut bound = String::new();
    let mut used = HashSet::new();
    let mut question_marks = 0;
    for token in &tokens {
        let name = match &token.token {
            Token::Placeholder(mark) if mark == "?" => {
                question_marks += 1;
                question_marks.to_string()
            }
            Token::Placeholder(mark) => mark[1..].to_owned(),
            _ => continue,
        };
        let place = Place::other(format_args!("the parameter ${name}"));
        let value =
            parameters.column_by_name(&name).ok_or_else(|| Error::usage("it has no value").at(place.clone()))?;
        bound += cursor.take_until(token.span.start);
        cursor.take_until(token.span.end);
        // The spaces keep it from joining a neighbour: `x'ab'` is bytes, and `'a''b'` one text.
        bound += &format!(" {} ", literal(value).map_err(|error| error.at(place))?);
        used.insert(name);
    }
    // If the tokens ended early, the script's own fault is the one to report.
    match parameters.schema_ref().fields().iter().find(|field| is_whole && !used.contains(field.name())) {
        Some(unused) => Err(Error::usage(format_args!("the statements have no parameter ${}", unused.name()))),
        None => Ok(bound + cursor.rest),
    }
}

/// The one value of an array, as SQL.
fn literal(value: &ArrayRef) -> Result<String> {
    let data_type = value.data_type();
    let quoted = |text: &str| Literal::from(text).to_string();
    let typed = |text: &str| format!("arrow_cast({}, {})", quoted(text), quoted(&data_type.to_string()));
    let number = |text: String| if text.starts_with('-') { format!("({text})") } else { text };
    Ok(match data_type {
        _ if value.logical_null_count() > 0 => "NULL".to_owned(),
        DataType::Boolean => value.as_boolean().value(0).to_string(),
        DataType::Dictionary(_, values) => literal(&cast(value, values)?)?,
        _ if data_type.is_string() => quoted(&array_value_to_string(value, 0)?),
        _ if data_type.is_binary() => format!("X'{}'", array_value_to_string(value, 0)?),
        _ if data_type.is_integer() => number(array_value_to_string(value, 0)?),
        _ if data_type.is_floating() => match cast(value, &DataType::Float64)?.as_primitive::<Float64Type>().value(0) {
            float if !float.is_finite() => typed(&float.to_string()),
            // Written out, it would have more digits than a float keeps, and be read as a decimal.
            float if float.abs() >= 1e14 => number(format!("{float:e}")),
            float => number(format!("{float:?}")),
        },
        DataType::Duration(_) => {
            let ticks = array_value_to_string(&cast(value, &DataType::Int64)?, 0)?;
            format!("arrow_cast({ticks}, {})", quoted(&data_type.to_string()))
        }
        _ if data_type.is_numeric() || data_type.is_temporal() => typed(&array_value_to_string(value, 0)?),
        _ if let Some(item) = list_item(data_type) => {
            let items = cast(value, &DataType::LargeList(item.clone()))?.as_list::<i64>().value(0);
            let literals = (0..items.len()).map(|index| literal(&items.slice(index, 1)));
            format!("[{}]", literals.collect::<Result<Vec<_>>>()?.join(", "))
        }
        _ => return Err(Error::usage(format_args!("a parameter cannot be {}", type_name(data_type)))),
    })
}
