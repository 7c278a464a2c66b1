//! Which of Arrow's types can be stored, and in which way.

use arrow::array::ArrayData;
use arrow::datatypes::{DataType, Field, Fields};
use tatami_runtime::{Error, Result};

/// The most levels of lists, structs and maps in a type.
pub const MAX_NESTING: usize = 64;

/// The ways in which types are stored.
pub enum TypeLayout<'a> {
    Null,
    Fixed,
    Bytes,
    List(&'a Field),
    Struct(&'a Fields),
    Runs(&'a DataType),
    Dictionary(&'a DataType, &'a DataType),
}

/// How a type is stored, or why it cannot be.
pub fn layout_of(data_type: &DataType) -> Result<TypeLayout<'_>> {
    use DataType as T;
    use arrow::datatypes::TimeUnit::{Microsecond, Millisecond, Nanosecond, Second};
    let refused = || Error::input(format_args!("the type {data_type} cannot be stored"));
    Ok(match data_type {
        T::Null => TypeLayout::Null,
        T::Time32(Microsecond | Nanosecond) | T::Time64(Second | Millisecond) => return Err(refused()),
        T::Utf8 | T::LargeUtf8 | T::Utf8View | T::Binary | T::LargeBinary | T::BinaryView => TypeLayout::Bytes,
        T::FixedSizeBinary(0..) => TypeLayout::Bytes,
        T::List(item) | T::LargeList(item) | T::ListView(item) | T::LargeListView(item) => TypeLayout::List(item),
        T::FixedSizeList(item, 0..) => TypeLayout::List(item),
        T::Map(item, _) if matches!(item.data_type(), T::Struct(pair) if pair.len() == 2) => TypeLayout::List(item),
        T::Struct(fields) => TypeLayout::Struct(fields),
        T::RunEndEncoded(ends, values) if ends.data_type().is_run_ends_type() => TypeLayout::Runs(values.data_type()),
        T::Dictionary(keys, values) if keys.is_dictionary_key_type() => TypeLayout::Dictionary(keys, values),
        T::Union(..) => return Err(refused().with_hint("make it a struct with a nullable field for each variant")),
        other if other == &T::Boolean || other.primitive_width().is_some() => TypeLayout::Fixed,
        _ => return Err(refused()),
    })
}

/// The types directly inside one that has passed [`check_type`].
fn children(data_type: &DataType) -> Vec<&DataType> {
    match layout_of(data_type) {
        Ok(TypeLayout::List(item)) => vec![item.data_type()],
        Ok(TypeLayout::Runs(child) | TypeLayout::Dictionary(_, child)) => vec![child],
        Ok(TypeLayout::Struct(fields)) => fields.iter().map(|field| field.data_type()).collect(),
        _ => Vec::new(),
    }
}

/// Refuses the types that cannot be stored: unions, and any nested deeper than [`MAX_NESTING`].
pub fn check_type(data_type: &DataType) -> Result<()> {
    fn check(data_type: &DataType, depth: usize) -> Result<()> {
        if depth > MAX_NESTING {
            return Err(Error::limit(format_args!("a type is nested more than {MAX_NESTING} levels deep")));
        }
        layout_of(data_type)?;
        children(data_type).into_iter().try_for_each(|child| check(child, depth + 1))
    }
    check(data_type, 0)?;
    // Arrays from other libraries can have types, such as a map with nullable keys, that could not be built again.
    let sound = if data_type.is_nested() { ArrayData::new_empty(data_type).validate() } else { Ok(()) };
    sound.map_err(|cause| Error::input(format_args!("the type {data_type} cannot be stored: {cause}")))
}

/// Whether a type that has passed [`check_type`], or any type within it, passes `test`.
pub fn holds(data_type: &DataType, test: fn(&DataType) -> bool) -> bool {
    test(data_type) || children(data_type).into_iter().any(|child| holds(child, test))
}
