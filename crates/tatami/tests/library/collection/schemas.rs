//! Files whose columns differ.

use std::sync::Arc;

use tatami::arrow::array::{
    ArrayRef, AsArray, DictionaryArray, Int32Array, ListArray, RecordBatch, StringArray, StringViewArray, record_batch,
};
use tatami::arrow::buffer::OffsetBuffer;
use tatami::arrow::compute::concat_batches;
use tatami::arrow::datatypes::{Field, Int8Type, Int32Type};
use tatami::collection::{Added, Missing, Settings};
use tatami::internal::FindOptions;
use tatami::{Filter, Location, Result};

use super::at;
use super::model::open;

fn add(folder: &Location, name: &str, batch: &RecordBatch) -> Result<Added> {
    let mut stager =
        at(folder).stager(Settings { key: Some("id".into()), missing: Some(Missing::Null), ..Settings::default() })?;
    stager.begin(name, &batch.schema())?;
    stager.write(batch, None)?;
    at(folder).add(&[stager.finish()?])
}

#[test]
fn later_files_add_columns_and_widen_the_key() {
    let folder = Location::in_memory("collection");
    add(&folder, "a", &record_batch!(("id", Int8, [1, 2]), ("old", Utf8, ["x", "y"])).unwrap()).unwrap();
    add(&folder, "b", &record_batch!(("new", Float64, [0.5, 1.5]), ("id", Int64, [2, 300])).unwrap()).unwrap();
    let expected = record_batch!(
        ("id", Int64, [1, 2, 300]),
        ("old", Utf8, [Some("x"), None, None]),
        ("new", Float64, [None, Some(0.5), Some(1.5)])
    );
    for _ in 0..2 {
        let dataset = open(&folder);
        assert_eq!(
            concat_batches(dataset.schema(), &dataset.scan().collect().unwrap()).unwrap().columns(),
            expected.as_ref().unwrap().columns()
        );
        for (filter, rows) in [
            ("new IS NULL", 1),
            ("new > 1", 1),
            ("id < 299.5", 2),
            ("id = 1", 1),
            ("id NOT IN (1, 7)", 2),
            ("NOT id = 7", 3),
        ] {
            assert_eq!(dataset.scan().filter(Filter::parse(filter).unwrap()).count().unwrap(), rows, "{filter}");
        }
        at(&folder).compact().unwrap();
    }

    let conflict = add(&folder, "c", &record_batch!(("id", Int64, [9]), ("new", Utf8, ["z"])).unwrap()).unwrap_err();
    assert!(conflict.message().starts_with("b and c: column \"new\""), "{conflict}");
    assert!(
        add(&folder, "d", &record_batch!(("old", Utf8, ["z"])).unwrap())
            .unwrap_err()
            .message()
            .contains("no value for the key")
    );
}

#[test]
fn a_key_is_the_same_key_in_every_kind_of_string() {
    let folder = Location::in_memory("collection");
    let kinds: [ArrayRef; 3] = [
        Arc::new(DictionaryArray::<Int8Type>::from_iter(["a", "b", "a"])),
        Arc::new(DictionaryArray::<Int8Type>::from_iter(["c", "b"])),
        Arc::new(StringViewArray::from(vec!["a", "c", "d"])),
    ];
    let counts = kinds.map(|keys| add(&folder, "keys", &RecordBatch::try_from_iter([("id", keys)]).unwrap()).unwrap());
    assert_eq!(counts.map(|added| (added.rows, added.replaced_rows)), [(2, 0), (2, 1), (3, 2)]);
    assert_eq!(
        open(&folder).find(&StringArray::from_iter_values(["d", "b", "x"]), FindOptions::default()).unwrap().rows,
        [3, 0]
    );
}

#[test]
fn a_purge_takes_a_value_out_of_every_dictionary() {
    let folder = Location::in_memory("collection");
    let keys: ArrayRef = Arc::new(DictionaryArray::<Int8Type>::from_iter(["a", "takedown", "z", "b"]));
    let item = Arc::new(Field::new_list_field(keys.data_type().clone(), true));
    let lists: ArrayRef = Arc::new(ListArray::new(item, OffsetBuffer::from_lengths([1; 4]), keys.clone(), None));
    let rows = RecordBatch::try_from_iter([("id", keys), ("lists", lists)]).unwrap();
    // The second file has the value, and no row with it.
    [rows.slice(0, 3), rows.slice(3, 1)].iter().for_each(|rows| drop(add(&folder, "keys", rows).unwrap()));
    at(&folder).purge(&Filter::parse("id = 'takedown'").unwrap()).unwrap();
    let left = open(&folder).scan().collect().unwrap();
    assert!(!format!("{left:?}").contains("takedown"));
    let expected = concat_batches(&rows.schema(), &[rows.slice(0, 1), rows.slice(2, 2)]).unwrap();
    assert_eq!(concat_batches(open(&folder).schema(), &left).unwrap().columns(), expected.columns());
    assert!(!at(&folder).purge(&Filter::parse("id = 'other'").unwrap()).unwrap().purged);
}

#[test]
fn many_keys_replace_just_their_rows() {
    let folder = Location::in_memory("collection");
    let rows = |ids: Vec<i32>, value: i32| {
        let values = Int32Array::from_value(value, ids.len());
        RecordBatch::try_from_iter([("id", Arc::new(Int32Array::from(ids)) as ArrayRef), ("value", Arc::new(values))])
            .unwrap()
    };
    add(&folder, "old", &rows((0..60_000).collect(), 0)).unwrap();
    let added = add(&folder, "new", &rows((0..70_000).step_by(3).chain([3, 6]).collect(), 1)).unwrap();
    assert_eq!((added.rows, added.replaced_rows), (23_334, 20_000));
    let kept = open(&folder).scan().filter(Filter::parse("value = 0").unwrap()).collect().unwrap();
    let kept = kept.iter().flat_map(|batch| batch["id"].as_primitive::<Int32Type>().values().to_vec());
    assert!(kept.eq((0..60_000).filter(|id| id % 3 != 0)));
}
