//! Pruning never changes a result, and does skip.

use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::BooleanBuffer;
use arrow::compute::{filter_record_batch, take_record_batch};
use fastrand::Rng;
use tatami_expr::{Filter, Keys, col, compare_keys, matches};
use tatami_file::{Reader, ScanRequest, Skip, WriteOptions};

use crate::tables::*;

const ROWS: usize = 240;

fn random_test(rng: &mut Rng, batch: &RecordBatch, column: usize) -> Filter {
    let (name, values) = (format!("c{column}"), batch.column(column));
    let operator = ["=", "!=", "<", "<=", ">", ">="][rng.usize(..6)];
    let row = rng.usize(..ROWS - 3);
    let text = match values.data_type() {
        arrow::datatypes::DataType::Duration(_) => None,
        kind if kind.to_string().contains("Binary") => None,
        _ => values.is_valid(row).then(|| arrow::util::display::array_value_to_string(values, row).unwrap()),
    };
    match (rng.u8(..12), text) {
        (0, _) => col(name).is_null(),
        (1, _) => matches("anything"),
        (2, _) => Filter::parse(&format!("meta.n {operator} {}", rng.i8(..))).unwrap(),
        (3, _) => Filter::parse(["list IS NULL", "meta IS NULL", "body LIKE '%d77 %'", "body = ''"][row % 4]).unwrap(),
        (4..=8, Some(text)) => Filter::parse(&format!("{name} {operator} '{text}'")).unwrap(),
        _ => col(name).is_in_array(&values.slice(row, rng.usize(1..4))).unwrap(),
    }
}

fn random_filter(rng: &mut Rng, batch: &RecordBatch, column: usize, depth: u8) -> Filter {
    let other = rng.usize(..batch.num_columns() - 4);
    match rng.u8(..if depth == 0 { 1 } else { 5 }) {
        0 | 1 => random_test(rng, batch, column),
        2 => random_filter(rng, batch, column, depth - 1).not(),
        3 => random_filter(rng, batch, column, depth - 1).and(random_filter(rng, batch, other, depth - 1)),
        _ => random_filter(rng, batch, column, depth - 1).or(random_filter(rng, batch, other, depth - 1)),
    }
}

fn random_bitmap(rng: &mut Rng) -> BooleanBuffer {
    let shares: Vec<u8> = (0..ROWS / 20).map(|_| [0, 2, 4][rng.usize(..3)]).collect();
    (0..ROWS).map(|row| rng.u8(..4) < shares[row / 20]).collect()
}

fn check_filter(rng: &mut Rng, reader: &Reader, batch: &RecordBatch, column: usize) {
    let filter = random_filter(rng, batch, column, 2);
    let predicate = filter.bind(&batch.schema()).unwrap();
    let sets: Vec<_> = predicate.matches().iter().map(|_| random_bitmap(rng)).collect();
    let selection = (rng.u8(..4) == 0).then(|| random_bitmap(rng));
    let rows = (rng.u8(..4) == 0).then(|| rng.u64(..150)..rng.u64(100..300));
    let passed = predicate.evaluate(&|column| batch.column(column).clone(), ROWS, &sets).unwrap();
    let is_asked = |row: usize| rows.as_ref().is_none_or(|rows| rows.contains(&(row as u64)));
    let is_selected = |row| selection.as_ref().is_none_or(|selection| selection.value(row));
    let passed: BooleanBuffer = (0..ROWS).map(|row| passed.value(row) && is_asked(row) && is_selected(row)).collect();
    let columns = vec![batch.num_columns() - 1, column, rng.usize(..batch.num_columns())];
    let expected = filter_record_batch(&batch.project(&columns).unwrap(), &passed.clone().into()).unwrap();
    let (found, numbers) = scan(
        reader,
        &ScanRequest { columns, predicate: Some(predicate), sets, selection, rows, ..ScanRequest::default() },
    )
    .unwrap();
    assert_eq!(numbers, passed.set_indices().map(|row| row as u64).collect::<Vec<_>>(), "{filter}");
    assert_eq!(found, expected, "{filter}");
}

#[test]
fn pruning_never_drops_or_adds_a_row_of_any_type() {
    for seed in 0..3 {
        let mut rng = Rng::with_seed(seed);
        let batch = every_type(&mut rng, ROWS);
        let ordered = batch.num_columns() - 4;
        let bloom = (0..ordered).filter(|_| seed > 0).map(|column| format!("c{column}")).collect();
        let options = WriteOptions { bloom, page_bytes: Some(200), ..small_units(rng.usize(10..60), rng.usize(2..9)) };
        let reader = open(&write(&batch, &options));
        (0..ordered * 8).for_each(|turn| check_filter(&mut rng, &reader, &batch, turn % ordered));
    }
}

#[test]
fn a_sort_key_of_any_type_finds_exactly_its_rows() {
    let mut rng = Rng::with_seed(7);
    for values in ordered_columns(&mut rng, 120) {
        let keys = Keys::of(&values).unwrap();
        let mut order: Vec<u32> = (0..120).collect();
        order.sort_by(|&a, &b| compare_keys(keys.get(a as usize), keys.get(b as usize)));
        let batch = take_record_batch(&table(vec![("k", values)]), &UInt32Array::from(order)).unwrap();
        let reader = open(&write(&batch, &WriteOptions { sort_key: Some("k".into()), ..small_units(16, 4) }));
        reader.verify(&threads(1)).unwrap();
        let keys = Keys::of(batch.column(0)).unwrap();
        for row in (0..120).step_by(11) {
            let predicate = col("k").is_in_array(&batch.column(0).slice(row, 1)).unwrap().bind(reader.schema()).ok();
            let (_, found) = scan(&reader, &ScanRequest { predicate, ..ScanRequest::default() }).unwrap();
            let found: Vec<_> = found.into_iter().map(|row| row as usize).collect();
            let expected = (0..120).filter(|&other| keys.get(row).is_some() && keys.get(other) == keys.get(row));
            assert_eq!(found, expected.collect::<Vec<_>>(), "{}", batch.column(0).data_type());
        }
    }
}

#[test]
fn the_plan_says_what_skipped_each_group() {
    let numbers = |number: fn(i64) -> i64| Arc::new((0..3000).map(number).collect::<Int64Array>()) as ArrayRef;
    let batch =
        table(vec![("k", numbers(|n| n)), ("day", numbers(|n| n / 10)), ("doc_id", numbers(|n| n * 7919 % 3001))]);
    let reader = open(&write(&batch, &WriteOptions { sort_key: Some("k".into()), ..small_units(1000, 100) }));
    let doc_id = format!("doc_id = {}", 1500 * 7919 % 3001);
    for (filter, reason) in [("k = 1500", Skip::KeyIndex), ("day = 150", Skip::ZoneMap), (&doc_id, Skip::Bloom)] {
        let predicate = Filter::parse(filter).unwrap().bind(reader.schema()).ok();
        let plan = reader.plan(&ScanRequest { predicate, ..ScanRequest::default() }).unwrap();
        let skipped: Vec<_> = plan.pruning.iter().map(|group| group.skipped).collect();
        assert_eq!((skipped, plan.groups_scanned), (vec![Some(reason), None, Some(reason)], 1), "{filter}");
        if reason != Skip::Bloom {
            assert_eq!(plan.tasks.iter().map(|task| task.rows()).collect::<Vec<_>>(), vec![1500..1600; 1]);
            assert_eq!(plan.pruning[1].zones.iter().filter(|zone| zone.skipped == Some(reason)).count(), 9);
        }
    }
}

#[test]
fn a_bloom_filter_narrows_a_large_group_to_a_stretch() {
    let id = |row: i64| row * 7919 % 50_021;
    let reader =
        open(&write(&table(vec![("id", Arc::new((0..50_000).map(id).collect::<Int64Array>()))]), &Default::default()));
    for row in [0, 16_383, 16_384, 49_999] {
        let request = ScanRequest { predicate: col("id").eq(id(row)).bind(reader.schema()).ok(), ..Default::default() };
        assert!(reader.plan(&request).unwrap().tasks.iter().map(|task| task.rows().count()).sum::<usize>() <= 16_384);
        assert_eq!(scan(&reader, &request).unwrap().1, [row as u64]);
    }
}

#[test]
fn keys_that_share_a_long_start_are_told_apart_by_the_key_index() {
    let mut rng = Rng::with_seed(9);
    let mut key = || "folder/".repeat(12) + &(0..rng.usize(..7)).map(|_| rng.char('a'..='c')).collect::<String>();
    let mut keys: Vec<String> = (0..900).map(|_| key()).collect();
    keys.sort();
    keys.dedup();
    let column: StringArray = keys.iter().map(Some).chain([None; 9]).collect();
    let options = WriteOptions { sort_key: Some("k".into()), ..small_units(65, 8) };
    let reader = open(&write(&table(vec![("k", Arc::new(column))]), &options));
    reader.verify(&threads(1)).unwrap();
    let found = |filter: tatami_expr::Filter| {
        scan(&reader, &ScanRequest { predicate: filter.bind(reader.schema()).ok(), ..Default::default() }).unwrap().1
    };
    let rows = |passes: &dyn Fn(&String) -> bool| {
        Vec::from_iter((0..).zip(&keys).filter(|(_, key)| passes(key)).map(|(row, _)| row))
    };
    for sought in (0..60).map(|_| key()) {
        let before = reader.pages_read();
        assert_eq!(found(col("k").eq(&*sought)), rows(&|key| *key == sought));
        assert!(reader.pages_read() - before <= 4);
        assert_eq!(found(col("k").lt(&*sought)), rows(&|key| *key < sought));
        assert_eq!(found(col("k").gt(&*sought)), rows(&|key| *key > sought));
    }
}
