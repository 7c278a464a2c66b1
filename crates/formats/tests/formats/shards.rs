//! Files whose types differ, as pandas and Spark write them.

use std::sync::Arc;

use arrow::array::*;
use tatami_formats::{Codec, OutputFormat};

use crate::sandbox::{Sandbox, assert_has, written};

/// A folder `t` with one Parquet file for each array, as the column `v`.
fn shards(arrays: &[&dyn Array]) -> Sandbox {
    let sandbox = Sandbox::new();
    for (place, array) in arrays.iter().enumerate() {
        let batch = RecordBatch::try_from_iter([("v", array.slice(0, array.len()))]).unwrap();
        sandbox.put(&format!("t/{place}.parquet"), written(OutputFormat::Parquet, Codec::None, &[batch]).unwrap());
    }
    sandbox
}

fn values(sandbox: &Sandbox) -> String {
    sandbox.rows("t").replace("{\"v\":", "").replace("}\n", " ")
}

#[test]
fn integers_join_floats_unless_one_would_be_rounded() {
    let floats = Float64Array::from(vec![Some(2010.0), None]);
    assert_eq!(values(&shards(&[&Int64Array::from(vec![1999]), &floats])), "1999.0 2010.0 null ");
    let large = shards(&[&Int64Array::from(vec![(1 << 53) + 1]), &floats]);
    assert_has(&large.error("t"), &["t/0.parquet", "column \"v\"", "would round", "`types"]);
    assert_eq!(values(&large.with_types("v:int64")), "9007199254740993 2010 null ");
}

#[test]
fn a_column_without_values_has_no_say_in_the_type() {
    let empty = Float64Array::new_null(1);
    assert_eq!(values(&shards(&[&empty, &StringArray::from(vec!["a"]), &Int32Array::new_null(1)])), "null \"a\" null ");
    assert_eq!(values(&shards(&[&Int64Array::from(vec![i64::MAX]), &empty])), "9223372036854775807 null ");
    assert_has(
        &shards(&[&Float64Array::from(vec![None, Some(1.0)]), &StringArray::from(vec!["a"])]).error("t"),
        &["Float64", "Utf8"],
    );
}

#[test]
fn timestamps_get_the_unit_that_holds_them_all() {
    let never = TimestampMicrosecondArray::from(vec![253_402_214_400_000_000]);
    let (fine, whole) = (TimestampNanosecondArray::from(vec![1]), TimestampNanosecondArray::from(vec![1000]));
    let both = shards(&[&fine, &TimestampMicrosecondArray::from(vec![1]), &Date32Array::from(vec![1])]);
    let expected =
        r#""1970-01-01T00:00:00.000000001" "1970-01-01T00:00:00.000001000" "1970-01-02T00:00:00.000000000" "#;
    assert_eq!(values(&both), expected);
    assert_eq!(values(&shards(&[&whole, &never])), r#""1970-01-01T00:00:00.000001" "9999-12-31T00:00:00.000000" "#);
    assert_has(&shards(&[&fine, &never]).error("t"), &["t/0.parquet", "too fine a fraction"]);
}

#[test]
fn class_labels_in_different_orders_are_refused() {
    let sandbox = Sandbox::new();
    for (name, labels) in [("a", r#"["neg","pos"]"#), ("b", r#"["pos","neg"]"#)] {
        let batch = record_batch!(("label", Int64, [1])).unwrap();
        let info = format!(r#"{{"info":{{"features":{{"label":{{"names":{labels},"_type":"ClassLabel"}}}}}}}}"#);
        let schema = Arc::new(batch.schema().as_ref().clone().with_metadata([("huggingface", info)]));
        let bytes = written(OutputFormat::Parquet, Codec::None, &[batch.with_schema(schema).unwrap()]).unwrap();
        sandbox.put(&format!("t/{name}.parquet"), bytes);
    }
    assert_has(&sandbox.error("t"), &["t/b.parquet", "column \"label\"", "\"neg\" in one file and \"pos\""]);
}
