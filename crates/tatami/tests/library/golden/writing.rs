//! Released collections take new commits, and released files a new index.

use std::time::Duration;

use tatami::collection::{AddOptions, Collection, add_rows};
use tatami::{Filter, Resources, Rows};

use super::reading::{check_searches, check_values};
use super::{Case, collection, collections, released};

#[test]
fn collections_take_new_rows_and_then_merge() {
    for case in ["collection", "sdb/db/web/pages"].map(released) {
        let (copy, twin) = (case.copy(), case.twin());
        let table = collection(&copy);
        // The key index must find the row that is replaced.
        let batches = [twin.slice(0, 1), twin.slice(500, 5)];
        let options = AddOptions { no_merge: true, ..AddOptions::default() };
        let added = add_rows(&table, Rows::new(twin.schema(), batches.into_iter().map(Ok)), &options).unwrap();
        assert_eq!((added.rows, added.replaced_rows), (6, 1));
        table.delete(&Filter::parse("id = 1").unwrap()).unwrap();
        table.compact().unwrap();
        table.vacuum(Duration::ZERO).unwrap();

        let mut runs = [&case.runs[..], &[(0, 1), (500, 505)]].concat();
        runs[0].0 = 2;
        let changed = Case { runs, version: None, ..case };
        check_values(&changed, &changed.open_at(&copy));
        changed.open_at(&copy).verify().unwrap();
    }
}

#[test]
fn every_collection_keeps_its_rows_when_its_files_are_joined() {
    for case in collections() {
        let copy = case.copy();
        collection(&copy).compact().unwrap();
        collection(&copy).vacuum(Duration::ZERO).unwrap();
        let joined = Case { version: None, ..case };
        check_values(&joined, &joined.open_at(&copy));
        joined.open_at(&copy).verify().unwrap();
    }
}

#[test]
fn the_ledger_still_knows_its_inputs() {
    let snapshot = collection(&released("collection").location()).snapshot(None).unwrap();
    let inputs = snapshot.inputs().unwrap();
    assert_eq!(inputs.len(), 70);
    for input in inputs {
        assert_eq!(snapshot.taken(&[&input.path, "/other"]).unwrap(), [Some(input), None]);
    }
    assert_eq!(snapshot.origins().unwrap().iter().map(Vec::len).max(), Some(2));
}

#[test]
fn a_signed_table_refuses_another_key() {
    let (table, key) = (released("sdb/db/web/pages").location(), format!("{}=", "A".repeat(43)).parse().unwrap());
    let error = Collection::with_key(&table, Some(key), &Resources::default()).snapshot(None).err().unwrap();
    assert!(error.message().contains("signature is wrong"), "{error}");
}

#[test]
fn a_file_takes_a_new_index() {
    let case = released("files/pages-english.tatami");
    let copy = case.copy();
    let dataset = case.open_at(&copy);
    dataset.reindex(dataset.index_spec().unwrap()).unwrap();
    let dataset = case.open_at(&copy);
    check_values(&case, &dataset);
    check_searches(&case, &dataset);
    dataset.verify().unwrap();
}
