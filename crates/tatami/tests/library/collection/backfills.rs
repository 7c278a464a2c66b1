//! A function fills a column file by file, while it is interrupted and others write.

use std::sync::Arc;
use std::time::Duration;

use tatami::arrow::array::{ArrayRef, AsArray, Int64Array, NullArray, RecordBatch, StringArray, record_batch};
use tatami::arrow::datatypes::Int64Type;
use tatami::collection::{self, AddOptions, Backfill, Collection, Missing};
use tatami::{Error, Result, WriteOptions, col};

use super::columns::{numbers, pages, set};
use super::model::open;

/// Adds one to the first column, noting each value that it sees. `before` runs ahead of each batch, with its number.
fn increment(
    collection: &Collection,
    backfill: &Backfill,
    seen: &mut Vec<i64>,
    before: impl Fn(usize) -> Result<()>,
) -> Result<u64> {
    let mut batches = 0..;
    let mut function = |rows: &RecordBatch| -> Result<ArrayRef> {
        before(batches.next().unwrap())?;
        let values = rows.column(0).as_primitive::<Int64Type>();
        seen.extend(values.values());
        Ok(Arc::new(values.unary::<_, Int64Type>(|value| value + 1)))
    };
    Ok(collection.backfill(backfill, &mut function)?.rows)
}

fn fail_at(number: usize) -> impl Fn(usize) -> Result<()> {
    move |batch| if batch == number { Err(Error::input("out of patience")) } else { Ok(()) }
}

#[test]
fn a_backfill_resumes_after_a_compaction_and_does_each_row_once() {
    let collection = pages(40, 4, WriteOptions::default());
    set(&collection, "n = id", "id >= 0").unwrap();
    let backfill = Backfill::new("n", &["n"], "increment");
    let mut seen = Vec::new();
    assert!(increment(&collection, &backfill, &mut seen, fail_at(2)).is_err());
    collection.delete(&col("id").is_in([3, 25])).unwrap();
    set(&collection, "host = 'other'", "id < 5").unwrap();
    collection.compact().unwrap();
    collection.vacuum(Duration::ZERO).unwrap();
    open(collection.location()).verify().unwrap();

    assert_eq!(increment(&collection, &backfill, &mut seen, |_| Ok(())).unwrap(), 19);
    assert_eq!(seen, (0..40).filter(|&id| id != 25).collect::<Vec<_>>());
    let live = (0..40).filter(|id| ![3, 25].contains(id));
    assert_eq!(numbers(&open(collection.location()), "n"), live.map(|id| Some(id + 1)).collect::<Vec<_>>());
    // It has ended, so the same call is a new one.
    assert_eq!(increment(&collection, &backfill, &mut seen, |_| Ok(())).unwrap(), 38);
}

#[test]
fn a_failure_keeps_the_values_that_were_made_of_its_file() {
    let collection = pages(40, 1, WriteOptions::default());
    set(&collection, "n = id", "id >= 0").unwrap();
    let backfill = Backfill { batch_rows: 6, ..Backfill::new("n", &["n"], "increment") };
    let mut seen = Vec::new();
    for _ in 0..3 {
        assert_eq!(increment(&collection, &backfill, &mut seen, fail_at(2)).unwrap_err().message(), "out of patience");
        collection.vacuum(Duration::ZERO).unwrap();
    }
    assert_eq!(increment(&collection, &backfill, &mut seen, |_| Ok(())).unwrap(), 4);
    assert_eq!(seen, (0..40).collect::<Vec<_>>());
    assert_eq!(numbers(&open(collection.location()), "n"), (1..=40).map(Some).collect::<Vec<_>>());
}

#[test]
fn a_slow_file_is_committed_in_ever_longer_steps() {
    let collection = pages(1000, 1, WriteOptions::default());
    let backfill = Backfill { batch_rows: 1, commit_after: Duration::ZERO, ..Backfill::new("n", &["id"], "increment") };
    let mut seen = Vec::new();
    assert_eq!(increment(&collection, &backfill, &mut seen, |_| Ok(())).unwrap(), 1000);
    assert_eq!(seen, (0..1000).collect::<Vec<_>>());
    let dataset = open(collection.location());
    assert_eq!(numbers(&dataset, "n"), (1..=1000).map(Some).collect::<Vec<_>>());
    // Each step adds a quarter, and 1.25^31 is about 1,000.
    assert!((25..35).contains(&dataset.version().unwrap()), "{:?}", dataset.version());
}

#[test]
fn a_backfill_keeps_up_with_writers_beside_it() {
    let collection = pages(30, 3, WriteOptions::default());
    set(&collection, "n = id", "id >= 0").unwrap();
    let others = |batch| {
        let options = AddOptions { missing: Some(Missing::Keep), no_merge: true, ..AddOptions::default() };
        let new = record_batch!(("id", Int64, [2, 30]), ("n", Int64, [200, 300]))?;
        match batch {
            0 => set(&collection, "unrelated = 1", "id >= 0").map(drop),
            1 => collection::add_rows(&collection, new.into(), &options).map(drop),
            2 => collection.compact().map(drop),
            3 => set(&collection, "n = 100", "id = 1").map(drop),
            4 => collection.purge(&col("id").eq(29)).map(drop),
            _ => Ok(()),
        }
    };
    let mut seen = Vec::new();
    increment(&collection, &Backfill::new("next", &["n"], "increment"), &mut seen, others).unwrap();
    let dataset = open(collection.location());
    assert_eq!(dataset.rows(), 30);
    let expected: Vec<_> = numbers(&dataset, "n").into_iter().map(|n| Some(n.unwrap() + 1)).collect();
    assert_eq!(numbers(&dataset, "next"), expected);
    // A change to another column spoils no work.
    assert_eq!(seen[..20], (0..20).collect::<Vec<_>>());
}

#[test]
fn another_name_starts_again_and_a_filter_may_name_the_new_column() {
    let collection = pages(20, 2, WriteOptions::default());
    let mut seen = Vec::new();
    assert!(increment(&collection, &Backfill::new("n", &["id"], "first"), &mut seen, fail_at(1)).is_err());
    assert_eq!(increment(&collection, &Backfill::new("n", &["id"], "second"), &mut seen, |_| Ok(())).unwrap(), 20);

    let missing = Backfill { filter: Some(col("m").is_null()), batch_rows: 3, ..Backfill::new("m", &["id"], "f") };
    assert_eq!(increment(&collection, &missing, &mut seen, |_| Ok(())).unwrap(), 20);
    let version = open(collection.location()).version();
    assert_eq!(increment(&collection, &missing, &mut seen, fail_at(0)).unwrap(), 0);
    assert_eq!(open(collection.location()).version(), version);
}

#[test]
fn values_may_start_as_nulls_but_not_change_their_kind_or_their_count() {
    let collection = pages(4, 1, WriteOptions::default());
    let backfill = Backfill { batch_rows: 2, ..Backfill::new("n", &["id"], "f") };
    let run = |values: [ArrayRef; 2]| {
        let mut values = values.into_iter();
        collection.backfill(&backfill, &mut |_| Ok(values.next().unwrap()))
    };
    let ones = || Arc::new(Int64Array::from(vec![1, 1]));
    let error = run([ones(), Arc::new(StringArray::from(vec!["a", "b"]))]).unwrap_err();
    assert!(error.message().contains("int64 for some rows"), "{error}");
    assert!(run([ones(), Arc::new(NullArray::new(1))]).unwrap_err().message().contains("1 values for 2 rows"));
    assert_eq!(open(collection.location()).version(), Some(1));
    run([Arc::new(NullArray::new(2)), ones()]).unwrap();
    assert_eq!(numbers(&open(collection.location()), "n"), [None, None, Some(1), Some(1)]);
}

#[test]
#[cfg(feature = "sql")]
fn a_filter_that_draws_rows_at_random_gives_each_its_own_value() {
    let collection = pages(1000, 2, WriteOptions::default());
    collection.delete(&col("id").is_in([3, 25])).unwrap();
    let filter = Some(tatami::Filter::parse("random() < 0.5").unwrap());
    let backfill = Backfill { filter, ..Backfill::new("n", &["id"], "increment") };
    let mut seen = Vec::new();
    assert_eq!(increment(&collection, &backfill, &mut seen, |_| Ok(())).unwrap(), seen.len() as u64);
    assert!((350..650).contains(&seen.len()), "{}", seen.len());
    let rows = open(collection.location());
    let expected = numbers(&rows, "id").into_iter().map(|id| id.filter(|id| seen.contains(id)).map(|id| id + 1));
    assert_eq!(numbers(&rows, "n"), expected.collect::<Vec<_>>());
}
