//! How much is read, and in how many round trips.

use std::sync::Arc;

use arrow::array::*;
use fastrand::Rng;
use tatami_expr::col;
use tatami_file::{ScanRequest, WriteOptions};
use tatami_runtime::Result;
use tatami_storage::{Depth, Entry, Listing, Location, OpenFile, Store, Upload};

use crate::tables::*;

/// A store that says that it is far away.
struct Remote(Arc<dyn Store>);

impl Store for Remote {
    fn is_remote(&self) -> bool {
        true
    }

    fn stat(&self, file: &Location) -> Result<Option<Entry>> {
        self.0.stat(file)
    }

    fn list(&self, folder: &Location, prefix: &str, depth: Depth) -> Result<Listing> {
        self.0.list(folder, prefix, depth)
    }

    fn open(&self, file: &Location, pin: Option<&Entry>) -> Result<Arc<dyn OpenFile>> {
        self.0.open(file, pin)
    }

    fn create(&self, file: &Location, replace: bool) -> Result<Box<dyn Upload>> {
        self.0.create(file, replace)
    }

    fn create_folder(&self, folder: &Location) -> Result<()> {
        self.0.create_folder(folder)
    }

    fn delete(&self, files: &[Location]) -> Result<()> {
        self.0.delete(files)
    }
}

fn remote(location: &Location) -> Location {
    location.with_store(Arc::new(Remote(location.store().clone())))
}

fn crawl(rows: usize, words: usize) -> RecordBatch {
    let mut rng = Rng::with_seed(1);
    let urls = StringArray::from_iter_values((0..rows).map(|row| format!("https://example.org/{row:07}")));
    let sizes: Int64Array = (0..rows).map(|_| rng.i64(..)).collect();
    table(vec![("url", Arc::new(urls)), ("size", Arc::new(sizes)), ("body", documents(&mut rng, rows, words))])
}

#[test]
fn opening_takes_one_round_trip_and_any_rows_two_more() {
    let batch = crawl(3000, 100);
    let reader = open(&remote(&write(&batch, &small_units(500, 50))));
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
    let columns = reader.describe().unwrap().columns;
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
