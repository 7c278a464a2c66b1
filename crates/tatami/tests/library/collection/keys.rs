//! Keys of several columns, and keys within structs, against a map.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tatami::arrow::array::{ArrayRef, AsArray, Int32Array, Int64Array, RecordBatch, StringArray, StructArray};
use tatami::arrow::datatypes::Int64Type;
use tatami::collection::{self, AddOptions, MergeOptions, Missing, Target};
use tatami::{IndexSpec, Location, col};

use super::at;
use super::model::open;

/// Joined with no separator, some of these would make two keys one.
const SITES: [&str; 4] = ["a", "a1", "b, c", ""];

type Key = (&'static str, i64);

fn batch(rows: &[(Key, i64)], is_narrow: bool) -> RecordBatch {
    let numbers = rows.iter().map(|((_, number), _)| *number);
    let numbers: ArrayRef = match is_narrow {
        true => Arc::new(Int32Array::from_iter_values(numbers.map(|number| number as i32))),
        false => Arc::new(Int64Array::from_iter_values(numbers)),
    };
    let columns: [(_, ArrayRef); 3] = [
        ("site", Arc::new(StringArray::from_iter_values(rows.iter().map(|((site, _), _)| site)))),
        ("meta", Arc::new(StructArray::try_from(vec![("number", numbers)]).unwrap())),
        ("value", Arc::new(Int64Array::from_iter_values(rows.iter().map(|(_, value)| *value)))),
    ];
    RecordBatch::try_from_iter(columns).unwrap()
}

#[test]
fn such_keys_replace_find_merge_block_and_purge_rows() {
    for (key, sites) in [("site,meta.number", &SITES[..]), ("meta.number", &SITES[..1])] {
        let typed = |keys: &[Key]| {
            let text = |(site, number): &Key| {
                if sites.len() == 1 { number.to_string() } else { format!("\"{site}\",{number}") }
            };
            Arc::new(StringArray::from_iter_values(keys.iter().map(text)))
        };
        let all: Vec<Key> = sites.iter().flat_map(|&site| (0..12).map(move |number| (site, number))).collect();
        let collection = at(&Location::in_memory("keys"));
        let options = AddOptions { key: Some(key.into()), missing: Some(Missing::Keep), ..AddOptions::default() };
        let mut random = fastrand::Rng::with_seed(1);
        let mut model = BTreeMap::<Key, i64>::new();
        let mut blocked = BTreeSet::new();
        for step in 0..40 {
            let rows: Vec<_> = (0..6).map(|row| (all[random.usize(..all.len())], 10 * step + row)).collect();
            let few = [rows[0].0, rows[1].0];
            match step % 8 {
                3 => {
                    let rows = Vec::from_iter(BTreeMap::from_iter(rows));
                    let columns: &[usize] = if sites.len() == 1 { &[1, 2] } else { &[0, 1, 2] };
                    let values = batch(&rows, true).project(columns).unwrap();
                    collection::merge_rows(&collection, values.into(), &MergeOptions::default()).unwrap();
                    rows.into_iter().for_each(|(key, value)| _ = model.entry(key).and_modify(|old| *old = value));
                }
                5 => {
                    collection.delete(Target::Keys(typed(&few))).unwrap();
                    model.retain(|key, _| !few.contains(key));
                }
                6 if step < 20 => {
                    collection.purge(Target::Keys(typed(&few))).unwrap();
                    model.retain(|key, _| !few.contains(key));
                    blocked.extend(few);
                }
                _ => {
                    // The key's number widens on the way.
                    collection::add_rows(&collection, batch(&rows, step < 9).into(), &options).unwrap();
                    model.extend(rows.into_iter().filter(|(key, _)| !blocked.contains(key)));
                }
            }
            let dataset = open(collection.location());
            let found = dataset.get(&*typed(&all)).unwrap();
            let expected: Vec<i64> = all.iter().filter_map(|key| model.get(key).copied()).collect();
            assert_eq!(found["value"].as_primitive::<Int64Type>().values()[..], expected, "{key}, step {step}");
            assert_eq!(dataset.rows(), model.len() as u64);
        }
        collection.rename("meta", "about").unwrap();
        assert_eq!(open(collection.location()).key(), Some(&*key.replace("meta", "about")));
        assert!(collection.drop_columns(&["about"]).unwrap_err().message().contains("holds the key"));
        assert!(collection.rename("value", "about.number").unwrap_err().message().contains("taken for the key"));
        let (&first, &value) = model.first_key_value().unwrap();
        assert_eq!(collection.purge(&col("value").eq(value)).unwrap().rows, 1);
        assert_eq!(collection.unblock(Target::Keys(typed(&[first]))).unwrap().lifted, 1);
        open(collection.location()).verify().unwrap();
    }
}

#[test]
fn no_column_takes_the_place_of_an_indexed_field() {
    let text = |word: &str| -> ArrayRef { Arc::new(StringArray::from(vec![word])) };
    let rows = |other: &str| {
        let meta: ArrayRef = Arc::new(StructArray::try_from(vec![("title", text("ash"))]).unwrap());
        RecordBatch::try_from_iter([("site", text("a")), ("meta", meta), (other, text("elm"))]).unwrap()
    };
    let collection = at(&Location::in_memory("fields"));
    let index = Some(IndexSpec::parse("meta.title").unwrap().into());
    let options = AddOptions { index, ..AddOptions::default() };
    collection::add_rows(&collection, rows("about.title").into(), &options).unwrap();

    let on_site = MergeOptions { on: Some("site".into()), ..MergeOptions::default() };
    let refusals = [
        collection::add_rows(&collection, rows("meta.title").into(), &AddOptions::default()).err(),
        collection::merge_rows(&collection, rows("meta.title").project(&[0, 2]).unwrap().into(), &on_site).err(),
        collection.rename("about.title", "meta.title").err(),
        collection.rename("meta", "about").err(),
    ];
    for error in refusals.map(Option::unwrap) {
        assert!(error.message().contains("taken for the indexed or embedded field"), "{error}");
    }
    collection.rename("meta", "head").unwrap();
    collection.drop_columns(&["site"]).unwrap();
    assert_eq!(open(collection.location()).search("ash").count().unwrap(), 1);
}

#[test]
fn a_first_add_that_names_a_missing_column_leaves_no_folder() {
    let folder = tempfile::tempdir().unwrap();
    let root = Location::from(folder.path());
    let text = root.join("a.jsonl");
    text.write(b"{\"site\":\"a\"}", false).unwrap();
    let first = at(&root.join("above/first"));
    collection::add(&first, &[text.to_string()], &AddOptions::default()).unwrap();
    let stored = first.location().join("data").list().unwrap();
    let stored = stored.iter().find(|entry| entry.location.name().ends_with(".rows")).unwrap();
    let own = root.join("a.tatami");
    own.write(&stored.location.read().unwrap(), false).unwrap();

    let named = |name: &str| Some(name.to_owned());
    let mut bloom = AddOptions::default();
    bloom.columns.bloom.push("nope".to_owned());
    let key = AddOptions { key: named("nope"), ..AddOptions::default() };
    let newest = AddOptions { key: named("site"), newest: named("nope"), ..AddOptions::default() };
    let target = at(&root.join("new/table"));
    for options in [bloom, key, newest] {
        let outcomes = [
            collection::add(&target, &[text.to_string()], &options),
            collection::add(&target, &[own.to_string()], &options),
            collection::add_rows(&target, batch(&[(("a", 1), 1)], false).into(), &options),
        ];
        for outcome in outcomes {
            assert!(outcome.unwrap_err().to_string().contains("no column \"nope\""));
        }
        assert!(!folder.path().join("new").exists());
    }
}
