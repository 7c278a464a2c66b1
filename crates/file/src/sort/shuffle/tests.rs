use std::collections::HashMap;

use arrow::array::{ArrayRef, DictionaryArray, ListArray, RecordBatchOptions, StringArray, StringViewArray};
use arrow::compute::take_record_batch;
use arrow::datatypes::{Int8Type, Int32Type};
use tatami_runtime::ErrorKind;

use super::*;

fn table(rows: u64) -> RecordBatch {
    // One row in a thousand is larger than the smallest budget.
    let text = |row: u64| "x".repeat(if row % 1000 == 7 { 50_000 } else { (row % 90) as usize });
    let list = |row: u64| (!row.is_multiple_of(5)).then(|| vec![Some(1); (row % 4) as usize]);
    let language = |row: u64| [Some("en"), Some("de"), None][(row % 3) as usize];
    let columns: [(&str, ArrayRef); 5] = [
        ("row", Arc::new(UInt64Array::from_iter_values(0..rows))),
        ("text", Arc::new(StringArray::from_iter_values((0..rows).map(text)))),
        ("view", Arc::new(StringViewArray::from_iter_values((0..rows).map(|row| format!("{row:020}"))))),
        ("list", Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>((0..rows).map(list)))),
        ("key", Arc::new((0..rows).map(language).collect::<DictionaryArray<Int8Type>>())),
    ];
    RecordBatch::try_from_iter(columns).unwrap()
}

fn shuffled(table: &RecordBatch, step: usize, seed: u64, limit: Option<u64>, resources: &Resources) -> RecordBatch {
    let mut shuffler = Shuffler::new(table.schema_ref(), seed, limit, resources);
    for start in (0..table.num_rows()).step_by(step) {
        shuffler.push(&table.slice(start, step.min(table.num_rows() - start))).unwrap();
    }
    let promised = shuffler.rows();
    let batches: Vec<_> = shuffler.finish().unwrap().map(Result::unwrap).collect();
    let all = concat_batches(table.schema_ref(), &batches).unwrap();
    assert_eq!(all.num_rows() as u64, promised);
    all
}

#[test]
fn the_generator_is_splitmix64() {
    // The first outputs of the reference implementation for the state 1234567.
    let words: Vec<_> = (0..3).map(|index| tatami_runtime::random_word(1_234_567, index)).collect();
    assert_eq!(words, [6_457_827_717_110_365_317, 3_203_168_211_198_807_973, 9_817_491_932_198_370_423]);
}

#[test]
fn rows_come_in_the_order_of_their_keys_whatever_the_resources() {
    let table = table(2500);
    let mut order: Vec<u64> = (0..2500).collect();
    order.sort_by_key(|&row| Keys::new(9).of(row));
    let expected = take_record_batch(&table, &UInt64Array::from(order)).unwrap();
    for (threads, memory, step) in [(1, 1 << 30, 2500), (3, 1 << 30, 7), (1, 400_000, 100), (4, 40_000, 900)] {
        let resources = Resources { threads, memory, ..Resources::default() };
        assert_eq!(shuffled(&table, step, 9, None, &resources), expected, "{memory}");
        for limit in [0, 1, 60, 2000, 9000] {
            let first = expected.slice(0, limit.min(2500));
            assert_eq!(shuffled(&table, step, 9, Some(limit as u64), &resources), first, "{memory} {limit}");
        }
    }
}

#[test]
fn every_order_is_about_as_likely_as_any_other() {
    let mut counts = HashMap::<_, f64>::new();
    for seed in 0..60_000 {
        let mut order = [0, 1, 2, 3, 4];
        order.sort_by_key(|&row| Keys::new(seed).of(row));
        *counts.entry(order).or_default() += 1.0;
    }
    let chi_squared: f64 = counts.values().map(|count| (count - 500.0).powi(2) / 500.0).sum();
    // With 119 degrees of freedom, one run in a thousand is over 173.
    assert!(counts.len() == 120 && chi_squared < 173.0, "{chi_squared}");
}

#[test]
fn rows_without_columns_keep_their_number() {
    let options = RecordBatchOptions::new().with_row_count(Some(5000));
    let table = RecordBatch::try_new_with_options(Arc::new(Schema::empty()), Vec::new(), &options).unwrap();
    let resources = Resources { memory: 20_000, ..Resources::default() };
    assert_eq!(shuffled(&table, 999, 0, None, &resources), table);
}

#[test]
fn a_cancelled_shuffle_ends_with_an_error() {
    let resources = Resources { memory: 100_000, ..Resources::default() };
    let table = table(2000);
    let mut shuffler = Shuffler::new(table.schema_ref(), 0, None, &resources);
    shuffler.push(&table).unwrap();
    let batches = shuffler.finish().unwrap();
    resources.cancel.cancel();
    assert_eq!(batches.last().unwrap().unwrap_err().kind(), ErrorKind::Cancelled);
}
