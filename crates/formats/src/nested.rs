//! Walking nested Arrow types and arrays. A *leaf* is a field with no children; a dictionary counts as one.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, make_array};
use arrow::datatypes::{DataType, Field, FieldRef, Fields};
use tatami_runtime::Result;

/// The fields directly inside a list, a map or a struct.
pub(crate) fn children(data_type: &DataType) -> &[FieldRef] {
    match data_type {
        DataType::List(item)
        | DataType::LargeList(item)
        | DataType::ListView(item)
        | DataType::LargeListView(item)
        | DataType::FixedSizeList(item, _)
        | DataType::Map(item, _) => std::slice::from_ref(item),
        DataType::Struct(fields) => fields,
        _ => &[],
    }
}

pub(crate) fn is_leaf(data_type: &DataType) -> bool {
    children(data_type).is_empty() && !matches!(data_type, DataType::Struct(_))
}

/// The same kind of list, map or struct around other children.
pub(crate) fn with_children(data_type: &DataType, children: Vec<FieldRef>) -> DataType {
    match (data_type, &children[..]) {
        (DataType::List(_), [item]) => DataType::List(item.clone()),
        (DataType::LargeList(_), [item]) => DataType::LargeList(item.clone()),
        (DataType::ListView(_), [item]) => DataType::ListView(item.clone()),
        (DataType::LargeListView(_), [item]) => DataType::LargeListView(item.clone()),
        (DataType::FixedSizeList(_, width), [item]) => DataType::FixedSizeList(item.clone(), *width),
        (DataType::Map(_, is_sorted), [entries]) => DataType::Map(entries.clone(), *is_sorted),
        (DataType::Struct(_), _) => DataType::Struct(children.into()),
        _ => data_type.clone(),
    }
}

/// The same field with another type.
pub(crate) fn retyped(field: &Field, data_type: DataType) -> FieldRef {
    Arc::new(field.clone().with_data_type(data_type))
}

/// The leaves of `fields`, depth first, which is the order of Parquet's columns.
pub(crate) fn leaves(fields: &[FieldRef]) -> Vec<&FieldRef> {
    let mut found = Vec::new();
    for field in fields {
        if is_leaf(field.data_type()) {
            found.push(field);
        } else {
            found.extend(leaves(children(field.data_type())));
        }
    }
    found
}

/// Replaces each leaf, given its place among the [`leaves`].
pub(crate) fn map_leaf_fields(fields: &[FieldRef], mut change: impl FnMut(usize, &FieldRef) -> FieldRef) -> Fields {
    fn map(field: &FieldRef, change: &mut dyn FnMut(&FieldRef) -> FieldRef) -> FieldRef {
        if is_leaf(field.data_type()) {
            return change(field);
        }
        let changed = children(field.data_type()).iter().map(|child| map(child, change)).collect();
        retyped(field, with_children(field.data_type(), changed))
    }
    let mut seen = 0;
    let mut change_next = |leaf: &FieldRef| {
        seen += 1;
        change(seen - 1, leaf)
    };
    fields.iter().map(|field| map(field, &mut change_next)).collect()
}

/// Replaces the array of each leaf. The result has the names and metadata of `field`, which has the array's shape.
pub(crate) fn map_leaf_arrays(
    field: &Field,
    array: &ArrayRef,
    change: &mut dyn FnMut(&Field, &ArrayRef) -> Result<ArrayRef>,
) -> Result<ArrayRef> {
    if is_leaf(field.data_type()) {
        return change(field, array);
    }
    let data = array.to_data();
    let mut fields = Vec::new();
    let mut arrays = Vec::new();
    for (child, values) in children(field.data_type()).iter().zip(data.child_data()) {
        let changed = map_leaf_arrays(child, &make_array(values.clone()), change)?;
        fields.push(retyped(child, changed.data_type().clone()));
        arrays.push(changed.to_data());
    }
    let data_type = with_children(field.data_type(), fields);
    Ok(make_array(data.into_builder().data_type(data_type).child_data(arrays).build()?))
}
