//! What to tell a user whose value does not fit the type that its column has in the table that the rows will join.

use arrow::datatypes::{DataType, Field};
use tatami_expr::schema::{type_name, types_argument};

use crate::cell::{Column, Spelling};
use crate::parse_type;

/// Whether `--types` would read `text` as the type of `column`, which refused it.
pub(crate) fn fits_if_declared(column: &Column, text: &[u8]) -> bool {
    let Spelling { decimal, order, .. } = column.spelling();
    let amounts = column.data_type().is_numeric();
    let spelling = Spelling { decimal, order, amounts, declared: true, ..Spelling::default() };
    Column::new(column.data_type(), spelling).is_ok_and(|mut declared| declared.push(text).is_some())
}

/// The ways to get the value into the table's column `field`.
pub(crate) fn hint(field: &Field, is_key: bool, fits_if_declared: bool) -> String {
    let (name, data_type) = (field.name(), field.data_type());
    let as_text = types_argument(name, &DataType::Utf8);
    let mut ways = Vec::new();
    if is_key {
        ways.push(format!(
            "a key keeps its type, but `tatami collection add NEW OLD --key '{name}' --types {as_text}` copies a \
             collection to one whose keys are text"
        ));
    } else if data_type.is_nested() || data_type.is_binary() {
        ways.push("--columns can leave the column out".to_owned());
    } else {
        ways.push(format!("--types {as_text} turns the column into text, in the earlier rows too"));
    }
    if fits_if_declared && parse_type(&type_name(data_type)).is_ok() {
        ways.push(format!("--types {} converts such values to the column's type", types_argument(name, data_type)));
    }
    ways.join("; ")
}
