//! One change is overtaken by another, at the worst moment.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use tatami::collection::Settings;
use tatami::{Filter, Location, Resources};
use tatami_storage::Call;

use super::model::{Change, changes, column_changes, fixture, fixture_with_parts, open, settings, stage};
use super::{at, copy};

/// `folder`, but `others` commit just before the first manifest that is written through it.
pub fn overtaken(folder: &Location, others: &[Change], settings: &Settings) -> Location {
    let (plain, others, settings, has_raced) =
        (folder.clone(), others.to_vec(), settings.clone(), AtomicBool::new(false));
    folder.intercept(move |call, file| {
        if call == Call::Commit && file.name().ends_with(".manifest") && !has_raced.swap(true, SeqCst) {
            others.iter().for_each(|other| other.apply(&plain, &settings).unwrap());
        }
        None
    })
}

#[test]
fn the_loser_of_any_race_commits_after_the_winner_or_fails_cleanly() {
    let newest = Settings { newest: Some("value".into()), ..settings(Some("id"), Some("value")) };
    for settings in [settings(Some("id"), None), newest] {
        let (fixture, history) = fixture(&settings);
        let rivals = [Change::Add(vec![(7, 0, vec![(1, 5), (9, 9), (8, 4)])]), Change::Delete(7), Change::Restore(1)];
        for (loser, winner) in changes()
            .iter()
            .flat_map(|loser| changes().into_iter().chain(rivals.clone()).map(move |winner| (loser, winner)))
        {
            let folder = copy(&fixture, Location::in_memory("race"));
            let outcome = loser.apply(&overtaken(&folder, std::slice::from_ref(&winner), &settings), &settings);
            let model = history[&3].clone().after(&winner, &history);
            let may_fail = matches!(winner, Change::Vacuum | Change::Purge(_))
                && matches!(
                    loser,
                    Change::Add(_) | Change::Append(_) | Change::Rescore(_) | Change::Restore(_) | Change::Index
                );
            assert!(outcome.is_ok() || may_fail, "{loser:?} after {winner:?}: {outcome:?}");
            let model = if outcome.is_ok() { model.after(loser, &history) } else { model };
            assert!(model.describes(&open(&folder)), "{loser:?} after {winner:?}");
            model.check(&open(&folder));
        }
    }
}

#[test]
fn changes_to_columns_and_tags_race_with_all_others() {
    let settings = settings(Some("id"), None);
    let (fixture, history) = fixture_with_parts(&settings);
    let all = [&changes()[..], &column_changes()].concat();
    let race = |(loser, winner): (&Change, &Change)| {
        let folder = copy(&fixture, Location::in_memory("race"));
        let outcome = loser.apply(&overtaken(&folder, std::slice::from_ref(winner), &settings), &settings);
        let removes_files = matches!(winner, Change::Vacuum | Change::Purge(_) | Change::PurgeScore);
        let changes_names =
            matches!(winner, Change::RenameText(_) | Change::DropScore | Change::PurgeScore | Change::Restore(_));
        let is_repeated = std::ptr::eq(loser, winner);
        let always_ends = matches!(loser, Change::Backfill | Change::Delete(_) | Change::Purge(_) | Change::Compact);
        let may_fail = !always_ends && (removes_files || changes_names || is_repeated);
        assert!(outcome.is_ok() || may_fail, "{loser:?} after {winner:?}: {outcome:?}");
        let mut model = history[&6].clone().after(winner, &history);
        if outcome.is_ok() {
            // The loser chose its column's name first. If the winner took that name away, it makes a new column.
            let is_scoring = matches!(loser, Change::Merge(_) | Change::Set(_) | Change::Backfill);
            model = model.after(loser, &history);
            match (loser, winner) {
                (Change::MergeText(_), Change::RenameText(_)) => return Ok(()),
                // A column that was dropped already is still erased from tagged versions.
                (Change::PurgeScore, Change::DropScore) => model = history[&6].clone().after(loser, &history),
                _ if is_scoring => model = model.after(&Change::RenameScore("rank"), &history),
                _ => {}
            }
        }
        assert!(model.describes(&open(&folder)), "{loser:?} after {winner:?}");
        model.check(&open(&folder));
        Ok(())
    };
    let pairs = all.iter().flat_map(|loser| all.iter().map(move |winner| (loser, winner)));
    Resources::default().map(pairs, race).unwrap();
}

#[test]
fn a_writer_that_slept_through_a_vacuum_does_not_commit_into_the_past() {
    let settings = settings(None, None);
    let (folder, history) = fixture(&settings);
    let others = [Change::Delete(7), Change::Compact, Change::Vacuum, Change::Delete(1), Change::Vacuum];
    Change::Delete(4).apply(&overtaken(&folder, &others, &settings), &settings).unwrap();
    others
        .iter()
        .chain([&Change::Delete(4)])
        .fold(history[&3].clone(), |model, change| model.after(change, &history))
        .check(&open(&folder));
}

#[test]
fn a_vacuum_spares_young_files_and_fences_the_writer_whose_files_it_removes() {
    let settings = settings(Some("id"), None);
    let collection = at(&fixture(&settings).0);
    let [first, second] =
        [8, 9].map(|name| [stage(&collection, &settings, &[(name, 0, vec![(name.into(), 0)])]).unwrap()]);
    assert_eq!(collection.vacuum(std::time::Duration::from_secs(60)).unwrap().files, 0);
    collection.add(&first).unwrap();
    Change::Vacuum.apply(collection.location(), &settings).unwrap();
    assert!(collection.add(&second).unwrap_err().message().contains("a vacuum or a purge removed"));
    open(collection.location()).verify().unwrap();
}

#[test]
fn a_delete_by_row_number_never_takes_the_row_that_moved_there() {
    let settings = settings(None, None);
    let ((folder, history), first_row) = (fixture(&settings), Filter::parse("_row = 0").unwrap());
    let others = [Change::Delete(4), Change::Compact];
    assert!(at(&overtaken(&folder, &others, &settings)).delete(&first_row).is_err());
    history[&3].clone().after(&others[0], &history).check(&open(&folder));
    assert_eq!(at(&folder).delete(&first_row).unwrap().rows, 1);
}
