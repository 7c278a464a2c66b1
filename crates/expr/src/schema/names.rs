//! The names by which users know types.

use arrow::datatypes::{DataType, TimeUnit};
use tatami_runtime::{Action, Argument, Message, OptionMention, action, message, option};

/// The type as the `types` option takes it: its short name if it has one, or else Arrow's.
pub fn type_name(data_type: &DataType) -> String {
    short_name(data_type).unwrap_or_else(|| data_type.to_string())
}

/// Mentions the option that gives `column` that type.
pub fn types_option(column: &str, data_type: &DataType) -> OptionMention {
    option("types").set(Argument::text(type_name(data_type))).for_column(column)
}

/// Says how to give another type to a column whose type its collection relies on, such as the sort key.
pub fn copy_with_type_hint(column: &str, data_type: &DataType) -> Message {
    let copy = action(Action::CollectionAdd).on("NEW").on("OLD").with(types_option(column, data_type));
    message![copy, ", with the flags of the first add, copies the collection with that type"]
}

fn short_name(data_type: &DataType) -> Option<String> {
    let unit_name = |unit: &TimeUnit| match unit {
        TimeUnit::Second => "s",
        TimeUnit::Millisecond => "ms",
        TimeUnit::Microsecond => "us",
        TimeUnit::Nanosecond => "ns",
    };
    Some(match data_type {
        DataType::Utf8 => "text".to_owned(),
        DataType::Boolean => "bool".to_owned(),
        DataType::Date32 => "date".to_owned(),
        DataType::Binary => "binary".to_owned(),
        _ if data_type.is_integer() || data_type.is_floating() => data_type.to_string().to_lowercase(),
        DataType::Decimal128(precision, scale @ 0..) => format!("decimal({precision},{scale})"),
        DataType::Time32(unit) | DataType::Time64(unit) => format!("time[{}]", unit_name(unit)),
        DataType::Timestamp(unit, None) => format!("timestamp[{}]", unit_name(unit)),
        DataType::Timestamp(unit, Some(zone)) => format!("timestamp[{}, {zone}]", unit_name(unit)),
        DataType::List(item) => format!("list<{}>", short_name(item.data_type())?),
        _ => return None,
    })
}
