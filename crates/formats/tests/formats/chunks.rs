//! Texts split into rows.

use std::sync::Arc;

use arrow::array::{AsArray, record_batch};
use arrow::datatypes::Int64Type;
use serde_json::{Value, json};
use tatami_formats::{Chunking, Codec, OutputFormat};

use crate::sandbox::{Sandbox, assert_has, written};

fn chunking(size: &str) -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox.options.chunk = Some(size.parse().unwrap());
    sandbox
}

#[test]
fn each_chunk_is_a_row_and_no_row_is_lost() {
    let sandbox = chunking("3");
    let rows = [json!({"id": 1, "text": "Été is hot. Go now."}), json!({"id": 2}), json!({"id": 3, "text": ""})];
    sandbox.put("a.jsonl", rows.map(|row| format!("{row}\n")).concat());
    let rows: Vec<Value> = sandbox.rows("a.jsonl").lines().map(|line| line.parse().unwrap()).collect();
    let seen: Vec<_> =
        rows.iter().map(|row| ["id", "text", "chunk", "chunk_start", "chunk_end"].map(|name| &row[name])).collect();
    let expected =
        json!([[1, "Été is hot.", 0, 0, 11], [1, "Go now.", 1, 12, 19], [2, null, 0, null, null], [3, "", 0, 0, 0]]);
    assert_eq!(json!(seen), expected);
}

#[test]
fn chunks_are_counted_without_their_text_being_selected() {
    let sandbox = chunking("1");
    let input = sandbox.put("a.csv", "id,text\n7,a b c\n").open("a.csv").unwrap();
    let read = |columns: &[usize]| input.read(Some(columns)).unwrap().next().unwrap().unwrap().batch;
    assert_eq!(read(&[]).num_rows(), 3);
    let batch = read(&[2, 0]);
    assert_eq!(batch["chunk"].as_primitive::<Int64Type>().values(), &[0, 1, 2]);
    assert_eq!(batch["id"].as_primitive::<Int64Type>().values(), &[7, 7, 7]);
}

#[test]
fn a_large_value_that_every_chunk_repeats_gives_small_batches() {
    let sandbox = chunking("1");
    sandbox.put("a.jsonl", json!({"html": "x".repeat(1 << 20), "text": "word ".repeat(20)}).to_string());
    let batches = sandbox.batches("a.jsonl").unwrap();
    assert!(batches.iter().all(|batch| batch.num_rows() <= 2));
    let numbers = batches.iter().flat_map(|batch| batch["chunk"].as_primitive::<Int64Type>().values().to_vec());
    assert!(numbers.eq(0..20));
}

#[test]
fn the_column_to_split_is_found_or_named() {
    let mut sandbox = chunking("1");
    assert_eq!(sandbox.put("a.csv", "title,body\nx y,a b c\n").rows("a.csv").lines().count(), 3);
    assert_has(&sandbox.put("b.csv", "title,post\nx y,a b c\n").error("b.csv"), &["no column \"text\""]);
    assert_has(&sandbox.put("c.csv", "chunk,text\n1,a\n").error("c.csv"), &["already has a column \"chunk\""]);
    sandbox.options.chunk = Some(Chunking::new(1, 0).unwrap().of_column(Some("title".into())));
    assert_eq!(sandbox.rows("b.csv").lines().count(), 2);
}

#[test]
fn sizes_that_make_no_progress_are_refused() {
    for size in ["0", "5:5", "5:9", "", "ten", "5:", "-1"] {
        assert!(size.parse::<Chunking>().is_err(), "{size}");
    }
}

#[test]
fn chunks_keep_no_metadata_that_is_untrue_of_them() {
    // Spark would read only the columns that its copy of the schema has.
    let metadata = [("org.apache.spark.sql.parquet.row.metadata", "{}"), ("owner", "me")];
    let batch = record_batch!(("text", Utf8, ["a b c"])).unwrap();
    let schema = Arc::new(batch.schema().as_ref().clone().with_metadata(metadata));
    let sandbox = chunking("1");
    sandbox
        .put("a.parquet", written(OutputFormat::Parquet, Codec::None, &[batch.with_schema(schema).unwrap()]).unwrap());
    let schema = sandbox.open("a.parquet").unwrap().schema();
    assert_eq!(metadata.map(|(key, _)| schema.metadata().contains_key(key)), [false, true]);
}
