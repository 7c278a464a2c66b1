//! Each storage call of each change fails in turn.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use tatami::{ErrorKind, Location, Resources};
use tatami_storage::{Call, Fault};

use super::model::{Change, Model, changes, column_changes, fixture, fixture_with_parts, open, settings};
use super::{at, copy, on_disk, on_s3};

#[derive(Clone, Copy, Debug)]
enum Failure {
    Once(Fault),
    /// Every later call fails too, as when the process dies or the network goes.
    ForGood(Fault),
}

fn failing(folder: &Location, number: usize, failure: Failure) -> Location {
    let calls = AtomicUsize::new(0);
    folder.intercept(move |_, _| match (calls.fetch_add(1, SeqCst).checked_sub(number)?, failure) {
        (0, Failure::Once(fault) | Failure::ForGood(fault)) => Some(fault),
        (_, Failure::ForGood(_)) => Some(Fault::Refused),
        _ => None,
    })
}

fn sweep(folder: &Location, (fixture, history): (Location, BTreeMap<u64, Model>), changes: &[Change]) {
    let (&version, before) = history.last_key_value().unwrap();
    let settings = &before.settings;
    let sweep = |(kind, change): (usize, &Change)| {
        let after = before.clone().after(change, &history);
        let calls = Arc::new(Mutex::new(Vec::new()));
        let seen = calls.clone();
        let watched = copy(&fixture, folder.join(&kind.to_string())).intercept(move |call, _| {
            seen.lock().unwrap().push(call);
            None
        });
        change.apply(&watched, settings).unwrap();
        let calls = std::mem::take(&mut *calls.lock().unwrap());
        let mut untouched = None;
        for (number, &call) in calls.iter().enumerate() {
            let failures =
                [Failure::Once(Fault::Refused), Failure::Once(Fault::ReplyLost), Failure::ForGood(Fault::ReplyLost)];
            for (way, failure) in
                failures.into_iter().enumerate().take(if matches!(call, Call::Commit | Call::Delete) { 3 } else { 1 })
            {
                let trial =
                    untouched.take().unwrap_or_else(|| copy(&fixture, folder.join(&format!("{kind}-{number}-{way}"))));
                let outcome = change.apply(&failing(&trial, number, failure), settings);
                let found = open(&trial);
                let (is_old, is_new) = (before.describes(&found), after.describes(&found));
                let is_right = match &outcome {
                    Ok(()) => is_new,
                    // It commits file by file, and is resumed below.
                    Err(_) if matches!(change, Change::Backfill) => true,
                    // A purge's rows go with its first commit.
                    Err(error)
                        if error.kind() == ErrorKind::CommitUnknown
                            || matches!(change, Change::Purge(_) | Change::PurgeScore) =>
                    {
                        is_old || is_new
                    }
                    Err(_) => is_old,
                };
                assert!(is_right, "{change:?}, {failure:?} at call {number}, {call:?}: {outcome:?}");
                if matches!(failure, Failure::ForGood(_)) || !(is_old || is_new) {
                    change.apply(&trial, settings).unwrap();
                    after.check(&open(&trial));
                    assert!(!at(&trial).snapshot(None).unwrap().is_purging());
                } else if !matches!(call, Call::Commit | Call::Delete) && found.version() == Some(version) {
                    untouched = Some(trial);
                }
            }
        }
        Ok(())
    };
    // Most of the time goes in waiting for syncs.
    Resources { threads: 7, ..Resources::default() }.map(changes.iter().enumerate(), sweep).unwrap();
}

#[test]
fn any_call_to_the_disk_may_fail() {
    on_disk(|folder| sweep(folder, fixture(&settings(Some("id"), None)), &changes()));
}

#[test]
fn any_call_may_fail_where_there_are_parts_and_tags() {
    let changes =
        [&column_changes()[..], &[Change::Purge(4), Change::Compact, Change::Vacuum, Change::Restore(3)]].concat();
    sweep(&Location::in_memory("trials"), fixture_with_parts(&settings(Some("id"), None)), &changes);
}

#[test]
fn any_call_to_s3_may_fail() {
    on_s3(|folder| sweep(folder, fixture(&settings(Some("id"), None)), &changes()));
    on_s3(|folder| sweep(folder, fixture_with_parts(&settings(Some("id"), None)), &column_changes()[..1]));
}

#[test]
fn a_commit_that_cannot_be_confirmed_says_so_and_removes_nothing() {
    let settings = settings(Some("id"), None);
    let ((folder, history), [add, ..], is_down) = (fixture(&settings), changes(), AtomicBool::new(false));
    let flaky = folder.intercept(move |call, file| match (file.name().ends_with(".manifest"), call) {
        (true, Call::Commit) if !is_down.swap(true, SeqCst) => Some(Fault::ReplyLost),
        (true, _) if is_down.load(SeqCst) => Some(Fault::Refused),
        _ => None,
    });
    assert_eq!(add.apply(&flaky, &settings).unwrap_err().kind(), ErrorKind::CommitUnknown);
    history[&3].clone().after(&add, &history).check(&open(&folder));
}

#[test]
fn damage_to_any_file_is_an_error_and_never_a_wrong_row() {
    let (fixture, _) = fixture_with_parts(&settings(Some("id"), None));
    for change in [Change::Index, Change::Set(4), Change::Vacuum] {
        change.apply(&fixture, &settings(None, None)).unwrap();
    }
    let needed = fixture
        .join("data")
        .list()
        .unwrap()
        .into_iter()
        .chain(fixture.join("versions").list().unwrap().into_iter().take(1));
    for file in needed.map(|entry| entry.location) {
        let whole = file.read().unwrap();
        for place in [0, whole.len() / 2, whole.len() - 1] {
            let mut flipped = whole.to_vec();
            flipped[place] ^= 4;
            for damaged in [&flipped, &whole[..place]] {
                file.write(damaged, true).unwrap();
                let collection = at(&fixture);
                assert!(
                    collection
                        .snapshot(None)
                        .and_then(|latest| latest.dataset(collection.resources()).verify())
                        .is_err(),
                    "{file}"
                );
            }
        }
        file.write(&whole, true).unwrap();
    }
}

#[test]
fn a_server_that_ignores_conditions_is_refused_even_if_the_collection_was_made_elsewhere() {
    let settings = settings(Some("id"), None);
    let (folder, history) = fixture(&settings);
    let plain = folder.clone();
    // To its writers, the marker is never there.
    let careless = folder.seemingly_remote().intercept(move |call, file| {
        if (call, file.name()) == (Call::Commit, "_collection") {
            plain.join("_collection").delete().unwrap();
        }
        None
    });
    for change in changes() {
        assert!(change.apply(&careless, &settings).unwrap_err().message().contains("ignores If-None-Match"));
    }
    history[&3].check(&open(&folder));
}
