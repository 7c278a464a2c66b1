//! Versions: reading old ones, following new ones, and removing them.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use tatami::arrow::array::StringArray;
use tatami::collection::{Collection, Operation, SigningKey, Staged};
use tatami::internal::FindOptions;
use tatami::{Dataset, ErrorKind, Location, Resources, col};
use tatami_storage::{Call, Fault};

use super::at;
use super::model::{Change, changes, fixture, open, settings, stage};
use super::pruning::counting;

#[test]
fn a_reader_keeps_its_version_and_a_refresh_keeps_its_open_files() {
    let settings = settings(Some("id"), None);
    let (folder, history) = fixture(&settings);
    let (counted, calls) = counting(&folder);
    let (early, unread) = (open(&counted), open(&folder));
    history[&3].check(&early);
    calls.take(Call::Open, "");
    assert!(early.refresh().unwrap().is_none());
    assert_eq!(calls.take(Call::Open, ""), 1);

    let [add, delete, _, compact, ..] = changes();
    add.apply(&folder, &settings).unwrap();
    history[&3].clone().after(&add, &history).check(&early.refresh().unwrap().unwrap());
    assert_eq!(calls.take(Call::Open, ".rows"), 1);

    [delete, compact].iter().for_each(|change| change.apply(&folder, &settings).unwrap());
    at(&folder).vacuum(Duration::from_secs(60)).unwrap();
    history[&3].check(&unread);
    history[&1].check(&Dataset::open(&folder, Some(1), &Resources::default()).unwrap());
}

#[test]
fn a_vacuum_leaves_only_what_is_needed_and_what_is_not_ours() {
    let (folder, history) = fixture(&settings(Some("id"), None));
    let collection = at(&folder);
    ["data/notes.txt", "data/1-abc.rows"]
        .iter()
        .for_each(|name| drop(folder.join(name).write(b"mine", false).unwrap()));
    collection.compact().unwrap();
    assert!(collection.vacuum(Duration::ZERO).unwrap().files > 0);
    assert_eq!(
        [folder.join("data/*.rows"), folder.join("data/*.txt")].map(|names| names.glob().unwrap().len()),
        [2, 1]
    );
    assert!(collection.snapshot(Some(3)).is_err() && collection.restore(3).is_err());
    history[&3].check(&open(&folder));

    assert_eq!(collection.vacuum(Duration::ZERO).unwrap().files, 0);
    let log: Vec<_> = collection
        .snapshot(None)
        .unwrap()
        .log()
        .map(|commit| commit.unwrap())
        .map(|c| (c.operation, c.added_rows, c.removed_rows))
        .collect();
    assert_eq!(
        log,
        [
            (Operation::Vacuum, 0, 0),
            (Operation::Merge, 0, 0),
            (Operation::Delete, 0, 1),
            (Operation::Add, 4, 1),
            (Operation::Add, 5, 0)
        ]
    );
}

#[test]
fn a_purge_that_finds_nothing_keeps_the_history() {
    let (folder, history) = fixture(&settings(Some("id"), None));
    assert!(!at(&folder).purge(&col("value").eq(99)).unwrap().purged);
    history[&1].check(&Dataset::open(&folder, Some(1), &Resources::default()).unwrap());

    // Now only old versions hold the row.
    at(&folder).compact().unwrap();
    let purged = at(&folder).purge(&col("value").eq(6)).unwrap();
    assert_eq!((purged.rows, purged.purged), (0, true));
    assert_eq!(folder.join("data/*.rows").glob().unwrap().len(), 1);
}

#[test]
fn an_open_version_ends_with_a_purge_even_if_its_rows_are_cached() {
    let settings = settings(Some("id"), None);
    let (folder, history) = fixture(&settings);
    let pinned = Dataset::open(&folder, Some(1), &Resources::default()).unwrap();
    history[&1].check(&pinned);
    let mut scan = pinned.scan().batches().unwrap();
    Change::Purge(4).apply(&folder, &settings).unwrap();
    let failures = [
        pinned.take(&[0]).err(),
        pinned.scan().count().err(),
        pinned.search("fir").count().err(),
        pinned.find(&StringArray::from_iter_values(["1"]), FindOptions::default()).err(),
        scan.next().unwrap().err(),
    ];
    assert!(failures.iter().all(|error| error.as_ref().is_some_and(|error| error.kind() == ErrorKind::NotFound)));
    assert_eq!(pinned.refresh().unwrap().unwrap().rows(), 4);
}

#[test]
fn a_collection_that_was_made_anew_is_another_one() {
    let settings = settings(None, None);
    let folder = fixture(&settings).0;
    let first = Dataset::open(&folder, Some(1), &Resources::default()).unwrap();
    folder.list().unwrap().iter().for_each(|file| file.location.delete().unwrap());
    assert_eq!(first.refresh().unwrap_err().kind(), ErrorKind::NotFound);
    Change::Add(vec![(1, 0, vec![(7, 7)])]).apply(&folder, &settings).unwrap();
    assert_eq!(first.refresh().unwrap().unwrap().rows(), 1);
    // Longer than a reader trusts its last look.
    std::thread::sleep(Duration::from_millis(50));
    assert_eq!(first.take(&[0]).unwrap_err().kind(), ErrorKind::NotFound);
}

/// Removes the collection, and makes another with so many versions.
fn make_anew(folder: &Location, versions: u32) {
    folder.list().unwrap().iter().for_each(|file| file.location.delete().unwrap());
    for input in 0..versions {
        Change::Add(vec![(input, 0, vec![(7, 7)])]).apply(folder, &settings(None, None)).unwrap();
    }
}

#[test]
fn a_writer_does_not_commit_the_old_table_to_a_collection_that_was_made_anew() {
    for versions in [0, 1, 3] {
        let folder = fixture(&settings(None, None)).0;
        let plain = folder.clone();
        let is_replaced = AtomicBool::new(false);
        // The writer has read version 3 by the time that it asks for the next.
        let replaced = folder.intercept(move |_, file| {
            if file.name().ends_with("-4.manifest") && !is_replaced.swap(true, SeqCst) {
                make_anew(&plain, versions);
            }
            None
        });
        let error = at(&replaced).rename("value", "other").unwrap_err();
        assert!(error.message().contains("has been removed"), "{error}");
        assert_eq!(at(&folder).current().unwrap().version(), u64::from(versions));
    }
}

#[test]
fn a_writer_does_not_follow_the_later_versions_of_a_collection_that_was_made_anew() {
    let settings = settings(None, None);
    let folder = fixture(&settings).0;
    let stale = at(&folder.seemingly_remote()).snapshot(None).unwrap();
    let part = stage(&at(&folder), &settings, &[(9, 0, vec![(9, 9)])]).unwrap();
    make_anew(&folder, 4);
    let error = stale.add(&[part]).err().unwrap();
    assert!(error.message().contains("has been removed"), "{error}");
    assert_eq!(open(&folder).version(), Some(4));
}

#[test]
fn a_vacuum_makes_its_own_room_on_a_full_disk() {
    let settings = settings(Some("id"), None);
    let (fixture, history) = fixture(&settings);
    let scratch = tempfile::tempdir().unwrap();
    let folder = super::copy(&fixture, scratch.path().into());
    at(&folder).compact().unwrap();
    let is_full = AtomicBool::new(true);
    let full = folder.intercept(move |call, file| {
        if call == Call::Delete && file.name().ends_with(".rows") {
            is_full.store(false, SeqCst);
        }
        (call == Call::Write && is_full.load(SeqCst)).then_some(Fault::Refused)
    });
    assert!(at(&full).vacuum(Duration::from_secs(60)).is_ok());
    assert_eq!(folder.join("data/*.rows").glob().unwrap().len(), 3);
    assert!(at(&full).vacuum(Duration::ZERO).unwrap().bytes > 0);
    assert_eq!(folder.join("data/*.rows").glob().unwrap().len(), 1);
    history[&3].check(&open(&folder));
    open(&folder).verify().unwrap();
}

#[test]
fn a_vacuum_that_cannot_make_enough_room_says_what_to_do() {
    let (fixture, history) = fixture(&settings(Some("id"), None));
    let scratch = tempfile::tempdir().unwrap();
    let folder = super::copy(&fixture, scratch.path().into());
    at(&folder).compact().unwrap();
    let full = folder.intercept(|call, _| (call == Call::Write).then_some(Fault::Refused));
    let error = at(&full).vacuum(Duration::ZERO).unwrap_err();
    assert!(error.hint().unwrap().contains("outside the collection"), "{error}");
    history[&3].check(&open(&folder));
    at(&folder).vacuum(Duration::ZERO).unwrap();
    open(&folder).verify().unwrap();
}

#[test]
fn a_version_that_has_lost_a_file_is_not_restored() {
    let (folder, history) = fixture(&settings(Some("id"), None));
    let earlier = folder.join("data/*.rows").glob().unwrap();
    at(&folder).compact().unwrap();
    earlier[0].location.delete().unwrap();
    assert_eq!(at(&folder).restore(2).err().unwrap().kind(), ErrorKind::NotFound);
    history[&3].check(&open(&folder));
}

#[test]
fn files_written_elsewhere_are_committed_once() {
    let (folder, settings) = (Location::in_memory("collection"), settings(Some("id"), None));
    let inputs = [(1, 0, vec![(1, 1), (2, 2)]), (2, 0, vec![(2, 3)]), (1, 0, vec![(1, 1), (2, 2)])];
    let sent = inputs.chunks(1).map(|input| stage(&at(&folder), &settings, input).unwrap().to_bytes().unwrap());
    let parts: Vec<_> = sent.map(|bytes| Staged::from_bytes(&bytes).unwrap()).collect();
    assert!(
        Dataset::open(&folder, None, &Resources::default())
            .unwrap_err()
            .message()
            .contains("no collection has been committed")
    );

    let added = at(&folder).add(&parts).unwrap();
    assert_eq!((added.version, added.rows, added.skipped), (1, 2, vec!["input-1".to_owned()]));
    assert!(at(&folder).add(&parts).is_err());

    // Nor once they have been merged away, when only an earlier version needs them.
    at(&folder).compact().unwrap();
    assert!(at(&folder).add(&parts).unwrap_err().message().contains("committed already, as version 1"));
    at(&folder).restore(1).unwrap();
    assert_eq!(super::model::rows_of(&open(&folder).scan().collect().unwrap()), [(1, 1), (2, 3)]);
}

#[test]
fn a_table_under_db_is_signed_and_bound_to_its_name() {
    let (root, settings) = (Location::in_memory("root"), settings(None, None));
    let other: SigningKey = "AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8=".parse().unwrap();
    let with =
        |name: &str, key: &SigningKey| Collection::with_key(&root.join(name), Some(key.clone()), &Resources::default());
    let refusal = |collection: Collection| collection.latest().err().unwrap().message();
    let table = with("db/a/signed", &other);
    table.add(&[stage(&table, &settings, &[(1, 0, vec![(1, 1)])]).unwrap()]).unwrap();

    assert_eq!(open(table.location()).rows(), 1);
    assert!(Change::Delete(1).apply(table.location(), &settings).unwrap_err().message().contains("without its key"));
    assert!(refusal(with("db/a/signed", &SigningKey::PUBLIC)).contains("signature is wrong"));
    super::copy(table.location(), root.join("db/a/moved"));
    assert!(refusal(with("db/a/moved", &other)).contains("that of the table a/signed"));
    super::copy(&fixture(&settings).0, root.join("db/a/unsigned"));
    assert!(refusal(with("db/a/unsigned", &other)).contains("no signature"));
}
