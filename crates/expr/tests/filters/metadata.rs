//! Descriptions of a table in its metadata, which must not outlive their truth.

use arrow::datatypes::{DataType, Field, Schema};
use serde_json::{Value, json};
use tatami_expr::schema::{RowChange, restate, unify};

const SPARK: &str = "org.apache.spark.sql.parquet.row.metadata";

fn described(columns: &[(&str, DataType)], key: &str, description: Value) -> Schema {
    let fields: Vec<_> = columns.iter().map(|(name, data_type)| Field::new(*name, data_type.clone(), true)).collect();
    Schema::new(fields).with_metadata([(key, description.to_string()), ("source", "crawl".to_owned())])
}

fn read(schema: &Schema, key: &str) -> Value {
    schema.metadata().get(key).map_or(Value::Null, |text| serde_json::from_str(text).unwrap())
}

#[test]
fn pandas_forgets_a_widened_column_and_the_numbers_of_other_rows() {
    let entry = |name| json!({"name": name, "field_name": name, "numpy_type": "Int64"});
    let range = json!({"kind": "range", "name": "id", "start": 1, "stop": 4, "step": 1});
    let description = json!({"index_columns": [range, "n"], "columns": [entry("n"), entry("m")]});
    let table = described(&[("n", DataType::Int64), ("m", DataType::Int64)], "pandas", description);
    assert_eq!(restate(&table, table.fields().clone(), RowChange::Same), table);
    let sorted = restate(&table, table.fields().clone(), RowChange::Changed);
    assert_eq!(read(&sorted, "pandas"), json!({"index_columns": ["n"], "columns": [entry("n"), entry("m")]}));
    let widened = unify(&table, &Schema::new(vec![Field::new("n", DataType::Float64, true)])).unwrap();
    assert_eq!(read(&widened, "pandas"), json!({"index_columns": [], "columns": [entry("m")]}));
    assert_eq!(widened.metadata()["source"], "crawl");
}

#[test]
fn spark_keeps_its_schema_only_with_the_same_columns() {
    let table = described(&[("n", DataType::Int64)], SPARK, json!({"type": "struct"}));
    assert!(restate(&table, table.fields().clone(), RowChange::Changed).metadata().contains_key(SPARK));
    let wider = unify(&table, &Schema::new(vec![Field::new("new", DataType::Utf8, true)])).unwrap();
    assert!(!wider.metadata().contains_key(SPARK));
}

#[test]
fn class_labels_may_grow_but_not_change_their_numbers() {
    let labelled = |feature: Value| {
        described(
            &[("tags", DataType::Int64)],
            "huggingface",
            json!({"info": {"features": {"tags": feature}}, "fingerprint": "0a"}),
        )
    };
    let label = |names: &[&str]| json!({"names": names, "_type": "ClassLabel"});
    let plain = Schema::new(vec![Field::new("tags", DataType::Int64, true)]);
    let short = unify(&plain, &labelled(label(&["a"]))).unwrap();
    let long = unify(&short, &labelled(label(&["a", "b"]))).unwrap();
    assert_eq!(read(&long, "huggingface"), json!({"info": {"features": {"tags": label(&["a", "b"])}}}));
    assert!(unify(&long, &labelled(label(&["a", "c"]))).is_err());
    let sequence = labelled(json!({"feature": label(&["a", "b"]), "_type": "Sequence"}));
    assert!(unify(&sequence, &labelled(json!([label(&["b", "a"])]))).is_err());
}

#[test]
fn geometries_keep_their_reference_system_and_lose_their_extent() {
    let shapes = |column: Value| {
        described(
            &[("shape", DataType::Binary), ("n", DataType::Int8)],
            "geo",
            json!({"primary_column": "shape", "columns": {"shape": column}}),
        )
    };
    let points = shapes(json!({"encoding": "WKB", "geometry_types": ["Point"], "bbox": [0, 0, 1, 1]}));
    let lines = shapes(json!({"encoding": "WKB", "geometry_types": ["LineString"], "bbox": [5, 5, 6, 6]}));
    assert_eq!(
        read(&unify(&points, &lines).unwrap(), "geo")["columns"]["shape"],
        json!({"encoding": "WKB", "geometry_types": []})
    );
    assert_eq!(read(&restate(&points, vec![points.field(1).clone()], RowChange::Same), "geo"), Value::Null);
    let mercator = shapes(json!({"encoding": "WKB", "crs": {"id": {"authority": "EPSG", "code": 3857}}}));
    assert!(unify(&points, &mercator).unwrap_err().message().contains("OGC:CRS84 in one file and in EPSG:3857"));
}
