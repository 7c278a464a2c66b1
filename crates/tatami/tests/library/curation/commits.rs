//! A mark or a delete is one commit, also when another writer overtakes it.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use tatami::{DedupeAction, DedupeOptions, Deduped, ErrorKind, Filter, Location, Result};
use tatami_storage::Call;

use super::{Page, add, at, numbers, open, stored};

fn fixture() -> Location {
    stored(&["a", "b", "a", "b", "a", "c"].iter().zip(1..).map(|(text, id)| Page::new(id, text)).collect::<Vec<_>>(), 2)
}

/// Runs `action`, while `rival` commits just before each of its first `races` manifests.
fn overtaken(folder: &Location, action: DedupeAction, races: usize, rival: fn(&Location, usize)) -> Result<Deduped> {
    let plain = folder.clone();
    let lost = AtomicUsize::new(0);
    let racing = folder.intercept(move |call, file| {
        if call == Call::Commit && file.name().ends_with(".manifest") && lost.load(SeqCst) < races {
            rival(&plain, lost.fetch_add(1, SeqCst));
        }
        None
    });
    tatami::dedupe(&open(&racing), &DedupeOptions::new("text"), action)
}

/// Each row's id, and its mark or 0.
fn marked(folder: &Location) -> Vec<(i64, i64)> {
    let dataset = open(folder);
    let marks = numbers(&dataset, "of").into_iter().map(Option::unwrap_or_default);
    numbers(&dataset, "id").into_iter().flatten().zip(marks).collect()
}

#[test]
fn the_result_is_that_of_running_before_an_add_or_after_any_other_change() {
    type Case = (fn(&Location, usize), &'static [(i64, i64)]);
    let cases: [Case; 4] = [
        (|folder, _| add(folder, &[Page::new(7, "a")]), &[(1, 0), (2, 0), (3, 1), (4, 2), (5, 1), (6, 0), (7, 0)]),
        (|folder, _| add(folder, &[Page::new(1, "z")]), &[(2, 0), (3, 0), (4, 2), (5, 3), (6, 0), (1, 0)]),
        (
            |folder, _| assert_eq!(at(folder).delete(&Filter::parse("id = 2").unwrap()).unwrap().rows, 1),
            &[(1, 0), (3, 1), (4, 0), (5, 1), (6, 0)],
        ),
        (|folder, _| drop(at(folder).restore(1).unwrap()), &[(1, 0), (2, 0), (3, 1)]),
    ];
    for (rival, expected) in cases {
        let folder = fixture();
        assert_eq!(overtaken(&folder, DedupeAction::Mark("of".into()), 1, rival).unwrap().version, Some(4));
        assert_eq!(marked(&folder), expected);

        let folder = fixture();
        assert_eq!(overtaken(&folder, DedupeAction::Delete, 1, rival).unwrap().version, Some(4));
        let kept = expected.iter().filter(|(_, mark)| *mark == 0).map(|&(id, _)| Some(id));
        assert_eq!(numbers(&open(&folder), "id"), kept.collect::<Vec<_>>());
    }
}

#[cfg(feature = "sql")]
#[test]
fn texts_that_are_overwritten_meanwhile_are_compared_again() {
    let folder = fixture();
    let rival = |folder: &Location, _| {
        let row = Filter::parse("id = 3").unwrap();
        tatami::collection::set(&at(folder), &["text = 'new'".parse().unwrap()], Some(&row)).unwrap();
    };
    overtaken(&folder, DedupeAction::Delete, 1, rival).unwrap();
    assert_eq!(numbers(&open(&folder), "id"), [1, 2, 3, 6].map(Some));
}

#[test]
fn a_stream_of_adds_is_outlasted_and_one_of_upserts_ends_in_a_clean_error() {
    let folder = fixture();
    let deduped =
        overtaken(&folder, DedupeAction::Delete, 6, |folder, race| add(folder, &[Page::new(9 + race as i64, "a")]));
    assert_eq!((deduped.unwrap().duplicates, open(&folder).rows()), (3, 9));

    let folder = fixture();
    let error = overtaken(&folder, DedupeAction::Delete, 9, |folder, _| add(folder, &[Page::new(6, "c")])).unwrap_err();
    assert_eq!((error.kind(), open(&folder).rows()), (ErrorKind::Limit, 6));
}

#[test]
fn a_new_run_clears_old_marks_and_a_restore_undoes_both_changes() {
    let folder = fixture();
    let run = |action| tatami::dedupe(&open(&folder), &DedupeOptions::new("text"), action).unwrap().version.unwrap();
    assert_eq!(run(DedupeAction::Mark("of".into())), 3);
    at(&folder).delete(&Filter::parse("id < 3").unwrap()).unwrap();
    assert_eq!(run(DedupeAction::Mark("of".into())), 5);
    assert_eq!(marked(&folder), [(3, 0), (4, 0), (5, 3), (6, 0)]);
    assert_eq!([run(DedupeAction::Delete), run(DedupeAction::Delete)], [6, 6]);
    at(&folder).restore(2).unwrap();
    assert_eq!(open(&folder).scan().collect().unwrap(), open(&fixture()).scan().collect().unwrap());
}
