//! Schemas that grow from file to file.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::array::{ArrayRef, Int8Array, Int32Array, ListArray, StringArray, StructArray, record_batch};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, Field};
use tatami_expr::schema::{conform, unify, unify_types};

#[test]
fn types_widen_only_where_every_value_survives() {
    for (first, second, expected) in [
        ("Int8", "UInt8", Some("Int16")),
        ("UInt32", "UInt8", Some("UInt32")),
        ("Int64", "UInt64", Some("Decimal128(20, 0)")),
        ("Int32", "Float32", Some("Float64")),
        ("Int16", "Float16", Some("Float32")),
        ("Int64", "Float64", None),
        ("Decimal32(5, 2)", "Decimal64(12, 0)", Some("Decimal64(14, 2)")),
        ("Decimal128(38, 0)", "Decimal128(38, 10)", Some("Decimal256(48, 10)")),
        ("Decimal128(5, 2)", "Float64", None),
        ("Null", "Utf8", Some("Utf8")),
        ("Dictionary(Int8, Utf8)", "LargeUtf8", Some("LargeUtf8")),
        ("Dictionary(Int8, Utf8)", "Dictionary(Int32, Utf8)", Some("Dictionary(Int32, Utf8)")),
        ("FixedSizeBinary(2)", "FixedSizeBinary(3)", Some("Binary")),
        ("Utf8", "Int64", None),
        ("Utf8", "Binary", None),
        ("Timestamp(s)", "Timestamp(ms)", Some("Timestamp(ms)")),
        ("Timestamp(s)", "Timestamp(ns)", None),
        ("Timestamp(s)", "Timestamp(s, \"UTC\")", None),
        ("List(Int8)", "LargeList(Int16)", Some("LargeList(Int16)")),
    ] {
        let [first, second] = [first, second].map(|name| name.parse::<DataType>().unwrap());
        let expected = expected.map(|name| name.parse().unwrap());
        assert_eq!((unify_types(&first, &second), unify_types(&second, &first)), (expected.clone(), expected));
    }
}

fn list_of_structs(fields: Vec<(&str, ArrayRef)>) -> RecordBatch {
    let items = StructArray::try_from(fields).unwrap();
    let item = Field::new("item", DataType::Struct(items.fields().clone()), true);
    let list = ListArray::new(
        item.into(),
        OffsetBuffer::from_lengths([2, 0]),
        Arc::new(items),
        Some(vec![true, false].into()),
    );
    RecordBatch::try_from_iter([("links", Arc::new(list) as ArrayRef)]).unwrap()
}

#[test]
fn fields_are_added_and_widened_at_any_depth() {
    let early = list_of_structs(vec![("n", Arc::new(Int8Array::from(vec![1, 2])))]);
    let (numbers, texts) = (Arc::new(Int32Array::from(vec![1, 2])), Arc::new(StringArray::from(vec!["a", "b"])));
    let late = list_of_structs(vec![("text", texts.clone()), ("n", numbers.clone())]);
    let expected = list_of_structs(vec![("n", numbers), ("text", Arc::new(StringArray::new_null(2)))]);
    let schema = Arc::new(unify(&early.schema(), &late.schema()).unwrap());
    assert_eq!(conform(&early, &schema).unwrap(), expected);
    assert_eq!(conform(&late, &schema).unwrap().schema(), expected.schema());

    let clash = unify(&early.schema(), &list_of_structs(vec![("n", texts)]).schema()).unwrap_err();
    assert!(clash.message().starts_with("column \"links.n\" has type Int8 in one file and Utf8"), "{clash}");
}

#[test]
fn columns_pair_up_by_name_and_repeats_in_order() {
    let first = record_batch!(("a", Int8, [1]), ("a", Utf8, ["x"])).unwrap();
    let second = record_batch!(("b", Int8, [2]), ("a", Int16, [3])).unwrap();
    let schema = Arc::new(unify(&first.schema(), &second.schema()).unwrap());
    let expected = record_batch!(("a", Int16, [3]), ("a", Utf8, [None::<&str>]), ("b", Int8, [2])).unwrap();
    assert_eq!(conform(&second, &schema).unwrap(), expected);
}
