//! Tagged versions, through vacuums and purges.

use std::sync::Arc;
use std::time::Duration;

use tatami::arrow::array::{Int64Array, record_batch};
use tatami::collection::{self, AddOptions, Collection, Target, Version};
use tatami::{Dataset, ErrorKind, Location, WriteOptions, col};

use super::at;
use super::columns::{is_stored, numbers, pages, set};
use super::model::{open, stored_files};

fn tagged(collection: &Collection, name: &str) -> Dataset {
    let version = Version::Tag(name.into()).number_in(collection.location(), collection.resources()).unwrap();
    Dataset::open(collection.location(), Some(version), collection.resources()).unwrap()
}

#[test]
fn a_vacuum_spares_a_version_for_as_long_as_it_has_a_tag() {
    let collection = pages(6, 2, WriteOptions::default());
    assert_eq!([collection.tag("v1", None).unwrap(), collection.tag("v1", None).unwrap()], [2, 2]);
    assert!(collection.tag("v1", Some(1)).unwrap_err().message().contains("names version 2"));
    assert!(["7", "", "a b", "-a", "a@b"].iter().all(|name| collection.tag(name, None).is_err()));
    let reader = tagged(&collection, "v1");
    collection.delete(&col("id").lt(4)).unwrap();
    collection.compact().unwrap();

    let before = collection.location().list().unwrap();
    let foreseen = collection.count_vacuum(Duration::ZERO).unwrap();
    assert_eq!(collection.location().list().unwrap(), before);
    assert_eq!(collection.vacuum(Duration::ZERO).unwrap(), foreseen);
    assert!(foreseen.files > 0 && collection.snapshot(Some(1)).is_err());
    // A purge anywhere in the process makes every reader look at once whether its version is still there.
    collection.purge(&col("id").eq(99)).unwrap();
    for dataset in [reader, tagged(&collection, "v1")] {
        assert_eq!(dataset.search("page").count().unwrap(), 6);
    }

    assert_eq!(collection.untag("v1").unwrap(), 2);
    collection.vacuum(Duration::ZERO).unwrap();
    assert_eq!(stored_files(collection.location()).len(), 1);
    assert!(collection.snapshot(Some(2)).is_err() && collection.untag("v1").is_err());
}

#[test]
fn a_purge_takes_its_rows_out_of_tagged_versions_which_stay_readable() {
    let collection = pages(6, 2, WriteOptions::default());
    collection.tag("unscored", None).unwrap();
    set(&collection, "score = id", "id <> 5").unwrap();
    collection.compact().unwrap();
    collection.tag("scored", None).unwrap();
    let reader = tagged(&collection, "unscored");
    assert_eq!(collection.purge(&col("score").eq(1).or(col("score").is_null())).unwrap().rows, 2);

    assert_eq!(reader.take(&[0]).unwrap_err().kind(), ErrorKind::NotFound);
    assert!(!is_stored(&collection, "number1") && !is_stored(&collection, "number5"));
    for name in ["unscored", "scored"] {
        let dataset = tagged(&collection, name);
        assert_eq!(numbers(&dataset, "id"), [0, 2, 3, 4].map(Some));
        assert_eq!(dataset.search("page").count().unwrap(), 4);
        dataset.verify().unwrap();
    }
    // The latest version and the second tag still share their file.
    assert_eq!(stored_files(collection.location()).len(), 3);

    collection.restore(2).unwrap();
    let again = record_batch!(("id", Int64, [1]), ("text", Utf8, ["back"])).unwrap();
    assert_eq!(collection::add_rows(&collection, again.into(), &AddOptions::default()).unwrap().blocked_rows, 1);
    assert_eq!(open(collection.location()).rows(), 4);
}

#[test]
fn restoring_a_tag_keeps_out_a_purged_key_that_no_row_had() {
    for is_blocked_first in [false, true] {
        let collection = pages(6, 2, WriteOptions::default());
        let version = collection.tag("v1", None).unwrap();
        let absent = Target::Keys(Arc::new(Int64Array::from(vec![99])));
        if is_blocked_first {
            collection.block(absent.clone()).unwrap();
        }
        assert!(!collection.purge(absent).unwrap().purged);
        assert_eq!(collection.restore(version).unwrap().blocked().unwrap().num_rows(), 1);
        assert_eq!(open(collection.location()).rows(), 6);
    }
}

#[test]
fn a_purge_finds_rows_that_only_a_tagged_version_has() {
    let collection = pages(6, 1, WriteOptions::default());
    collection.tag("v1", None).unwrap();
    collection.rename("text", "body").unwrap();
    collection.delete(&col("id").eq(2)).unwrap();
    collection.compact().unwrap();
    let purged = collection.purge(&col("body").like("%number2%")).unwrap();
    assert_eq!((purged.rows, purged.purged, purged.blocked_keys), (0, true, 1));
    assert!(!is_stored(&collection, "number2"));
    assert_eq!(tagged(&collection, "v1").search("text:page").count().unwrap(), 5);
}

#[test]
fn a_purge_follows_a_column_whose_rename_a_restore_has_undone() {
    let collection = pages(6, 1, WriteOptions::default());
    set(&collection, "note = 'zebrafish'", "id = 2").unwrap();
    collection.rename("note", "remark").unwrap();
    collection.tag("v1", None).unwrap();
    collection.restore(2).unwrap();
    collection.purge_columns(&["note"]).unwrap();
    assert!(!is_stored(&collection, "zebrafish"));
    assert_eq!(tagged(&collection, "v1").rows(), 6);
}

#[test]
fn a_purge_finds_a_dropped_column_whose_name_was_used_again() {
    for is_tagged_first in [true, false] {
        let collection = pages(6, 2, WriteOptions::default());
        set(&collection, "note = 'zebrafish'", "id = 2").unwrap();
        collection.compact().unwrap();
        if is_tagged_first {
            collection.tag("v1", None).unwrap();
        }
        collection.drop_columns(&["note"]).unwrap();
        set(&collection, "note = 'fine'", "id = 2").unwrap();
        if !is_tagged_first {
            collection.tag("v1", None).unwrap();
        }
        collection.rename("note", "remark").unwrap();
        collection.purge_columns(&["note"]).unwrap();
        assert!(!is_stored(&collection, "zebrafish") && is_stored(&collection, "fine"));
        let dataset = tagged(&collection, "v1");
        assert_eq!((dataset.rows(), dataset.schema().index_of("note").is_err()), (6, is_tagged_first));
    }
}

#[test]
fn with_no_key_a_purge_is_refused_if_a_tagged_version_may_hide_its_rows() {
    let collection = at(&Location::in_memory("keyless"));
    for rows in [record_batch!(("id", Int64, [0, 1, 2])), record_batch!(("id", Int64, [3, 4]))] {
        collection::add_rows(&collection, rows.unwrap().into(), &AddOptions::default()).unwrap();
    }
    collection.tag("v1", None).unwrap();
    set(&collection, "score = id", "id >= 0").unwrap();
    // While both have the same files, a row's position tells.
    collection.purge(&col("score").eq(1)).unwrap();
    assert_eq!(numbers(&tagged(&collection, "v1"), "id"), [0, 2, 3, 4].map(Some));

    collection.compact().unwrap();
    let error = collection.purge(&col("score").eq(2)).unwrap_err();
    assert!(error.message().contains("the tag \"v1\""), "{error}");
    collection.purge(&col("id").eq(2)).unwrap();
    assert_eq!(numbers(&tagged(&collection, "v1"), "id"), [0, 3, 4].map(Some));
}
