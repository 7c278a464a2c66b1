//! What to tell a user whose value does not fit the type that its column has in the table that the rows will join.

use arrow::datatypes::{DataType, Field};
use tatami_expr::schema::{copy_with_type_hint, type_name, types_option};
use tatami_runtime::{Action, Argument, Message, action, message, option};

use crate::cell::{ColumnBuilder, Spelling};
use crate::parse_type;
use crate::read::ReadContext;

/// Whether `--types` would read `text` as the type of `column`, which refused it.
pub(crate) fn fits_if_declared(column: &ColumnBuilder, text: &[u8]) -> bool {
    let Spelling { decimal, order, .. } = column.spelling();
    let amounts = column.data_type().is_numeric();
    let spelling = Spelling { decimal, order, amounts, declared: true, ..Spelling::default() };
    ColumnBuilder::new(column.data_type(), spelling).is_ok_and(|mut declared| declared.push(text).is_some())
}

/// The ways to get the value into the table's column `field`.
pub(crate) fn hint(field: &Field, context: &ReadContext, fits_if_declared: bool) -> Message {
    let name = field.name();
    let data_type = field.data_type();
    let as_text = types_option(name, &DataType::Utf8);
    let mut ways = if context.is_key(name) {
        let key = option("key").set(Argument::text(name));
        let copy = action(Action::CollectionAdd).on("NEW").on("OLD").with(key).with(as_text);
        message!["a key keeps its type, but ", copy, " copies a collection to one whose keys are text"]
    } else if context.options.fixed_types.contains(name) {
        message!["this column keeps its type, but ", copy_with_type_hint(name, &DataType::Utf8)]
    } else if data_type.is_nested() || data_type.is_binary() {
        message![option("columns"), " can leave the column out"]
    } else {
        message![as_text, " turns the column into text, in the earlier rows too"]
    };
    if fits_if_declared && parse_type(&type_name(data_type)).is_ok() {
        ways = ways.and(message![types_option(name, data_type), " converts such values to the column's type"]);
    }
    ways
}
