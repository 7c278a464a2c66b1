//! How much is read, and in how many round trips.

use std::sync::Arc;

use arrow::array::*;
use arrow::datatypes::DataType;
use fastrand::Rng;
use tatami_expr::col;
use tatami_file::{ScanRequest, WriteOptions};

use crate::tables::*;

fn crawl(rows: usize, words: usize) -> RecordBatch {
    let mut rng = Rng::with_seed(1);
    let urls = StringArray::from_iter_values((0..rows).map(|row| format!("https://example.org/{row:07}")));
    let sizes: Int64Array = (0..rows).map(|_| rng.i64(..)).collect();
    table(vec![("url", Arc::new(urls)), ("size", Arc::new(sizes)), ("body", documents(&mut rng, rows, words))])
}

#[test]
fn opening_takes_one_round_trip_and_any_rows_two_more() {
    let batch = crawl(3000, 100);
    let reader = open(&write(&batch, &small_units(500, 50)).seemingly_remote());
    assert_eq!(reader.object().io().round_trips, 1);
    reader.take(&[2999, 3, 1500, 700, 701], &[0, 1, 2], &threads(2)).unwrap();
    assert_eq!(reader.object().io().round_trips, 3);
    assert!(read_all(&reader).unwrap() == batch);
}

#[test]
fn a_cold_lookup_among_thousands_of_groups_takes_six_reads() {
    let batch = crawl(12_000, 2).project(&[0, 1]).unwrap();
    let reader = open(&write(&batch, &WriteOptions { sort_key: Some("url".into()), ..small_units(6, 3) }));
    let predicate = col("url").eq("https://example.org/0000700").bind(reader.schema()).ok();
    let (found, _) = scan(&reader, &ScanRequest { columns: vec![0, 1], predicate, ..ScanRequest::default() }).unwrap();
    assert_eq!(found, batch.slice(700, 1));
    let io = reader.object().io();
    assert!(io.reads <= 6 && io.bytes_read < 64 << 10, "{io:?}");
}

#[test]
fn a_scan_of_the_other_columns_reads_no_blob() {
    let reader = open(&write(&crawl(2000, 300), &small_units(500, 100)));
    let opening = reader.object().io().bytes_read;
    scan(&reader, &ScanRequest { columns: vec![0, 1], ..ScanRequest::default() }).unwrap();
    let columns = reader.describe(|_| true).unwrap().columns;
    assert!(reader.object().io().bytes_read - opening <= columns[0].bytes + columns[1].bytes);
}

#[test]
fn the_tasks_of_a_scan_read_each_page_and_frame_once() {
    let text = documents(&mut Rng::with_seed(2), 200, 2000);
    let rows: UInt32Array = (0..3000).map(|row| row * 7 % 200).collect();
    let batch = table(vec![("body", arrow::compute::take(&text, &rows, None).unwrap()), ("row", Arc::new(rows))]);
    let location = write(&batch, &WriteOptions::default());
    let (whole, scanned) = (open(&location), open(&location));
    whole.read_column(0, 0).unwrap();
    whole.read_column(0, 1).unwrap();
    assert!(scanned.plan(&ScanRequest { columns: vec![0], ..ScanRequest::default() }).unwrap().tasks.len() > 1);
    assert!(read_all(&scanned).unwrap() == batch);
    assert_eq!(scanned.pages_read(), whole.pages_read());
}

/// Sorted keys, and two columns whose dictionaries take hundreds of kilobytes.
fn visits(rows: usize) -> RecordBatch {
    let mut rng = Rng::with_seed(1);
    let pool: Vec<u128> = (0..5000).map(|_| rng.u128(..)).collect();
    let agents: ArrayRef =
        Arc::new(StringArray::from_iter_values((0..rows).map(|_| pool[rng.usize(..5000)].to_string().repeat(2))));
    let typed = DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into());
    let keys = Arc::new(Int64Array::from_iter_values(0..rows as i64));
    table(vec![("category", arrow::compute::cast(&agents, &typed).unwrap()), ("key", keys), ("agent", agents)])
}

#[test]
fn a_large_dictionary_costs_a_lookup_no_more_reads_and_a_remote_take_no_more_round_trips() {
    let batch = visits(48_000);
    let location = write(&batch, &WriteOptions { sort_key: Some("key".into()), ..small_units(24_000, 8192) });
    for column in [0, 2] {
        let reader = open(&location);
        let predicate = col("key").eq(700).bind(reader.schema()).ok();
        let (found, _) =
            scan(&reader, &ScanRequest { columns: vec![column], predicate, ..Default::default() }).unwrap();
        assert_eq!(found.column(0), &batch.column(column).slice(700, 1));
        let io = reader.object().io();
        assert!(io.reads <= 5 && io.bytes_read < 128 << 10, "{io:?}");
    }
    let reader = open(&location.seemingly_remote());
    let rows = [5, 10_000, 23_000, 40_000];
    let expected = arrow::compute::take_record_batch(&batch, &UInt64Array::from(rows.to_vec())).unwrap();
    assert_eq!(reader.take(&rows, &[0, 1, 2], &threads(1)).unwrap(), expected);
    assert_eq!(reader.object().io().round_trips, 3);
    assert!(read_all(&reader).unwrap() == batch);
    reader.verify(&threads(2)).unwrap();
}
