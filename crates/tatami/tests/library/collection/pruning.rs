//! Many files: what is opened, and what a commit costs.

use std::sync::{Arc, Mutex};

use tatami::arrow::array::Int64Array;
use tatami::arrow::array::StringArray;
use tatami::collection::Settings;
use tatami::internal::FindOptions;
use tatami::{Filter, Location};
use tatami_storage::Call;

use super::at;
use super::model::{Change, open, rows_of, settings, stage};

#[derive(Clone, Default)]
pub struct Calls(Arc<Mutex<Vec<(Call, String)>>>);

impl Calls {
    /// How many such calls there have been since the last time.
    pub fn take(&self, kind: Call, suffix: &str) -> usize {
        self.0.lock().unwrap().drain(..).filter(|(call, name)| *call == kind && name.ends_with(suffix)).count()
    }
}

pub fn counting(folder: &Location) -> (Location, Calls) {
    let calls = Calls::default();
    let seen = calls.clone();
    let hook = move |call, file: &Location| {
        seen.0.lock().unwrap().push((call, file.name().to_owned()));
        None
    };
    (folder.intercept(hook), calls)
}

fn unindexed() -> Settings {
    let mut settings = settings(Some("id"), None);
    settings.layout.index = None;
    settings
}

#[test]
fn only_the_files_that_can_hold_a_row_are_opened() {
    let (folder, calls) = counting(&Location::in_memory("collection"));
    // Every file's keys span nearly the whole range, so bounds rule none out.
    let part = |file: u32| {
        stage(
            &at(&folder),
            &unindexed(),
            &[(file, 0, (0..5).map(|row| (row * 1000 + i64::from(file), file.into())).collect())],
        )
    };
    at(&folder).add(&(0..100).map(|file| part(file).unwrap()).collect::<Vec<_>>()).unwrap();
    for etag in 0..5 {
        Change::Add(vec![(200 + etag, 0, vec![(2050, 500 + i64::from(etag)), (9000 + i64::from(etag), 600)])])
            .apply(&folder, &unindexed())
            .unwrap();
    }
    calls.take(Call::Open, "");

    for (key, rows, files) in [(3007, vec![(3007, 7)], 1), (2050, vec![(2050, 504)], 1), (2500, vec![], 0)] {
        assert_eq!(rows_of(&[open(&folder).get(&Int64Array::from(vec![key])).unwrap()]), rows);
        assert_eq!(calls.take(Call::Open, ".rows"), files);
    }
    for (filter, rows, files) in [
        ("value BETWEEN 10 AND 11", 10, 2),
        ("id IN (1001, 4099) OR value = 3", 7, 3),
        ("id = 1001 AND value > 1", 0, 0),
    ] {
        assert_eq!(open(&folder).scan().filter(Filter::parse(filter).unwrap()).count().unwrap(), rows);
        assert_eq!(calls.take(Call::Open, ".rows"), files, "{filter}");
    }
    let new = [stage(&at(&folder), &unindexed(), &[(300, 0, vec![(1500, 0), (4042, 0)])]).unwrap()];
    calls.take(Call::Open, "");
    assert_eq!(at(&folder).add(&new).unwrap().replaced_rows, 1);
    assert_eq!(calls.take(Call::Open, ".rows"), 2);
}

#[test]
fn a_long_history_makes_neither_opening_nor_manifests_larger() {
    let (folder, calls) = counting(&Location::in_memory("collection"));
    for file in 0..200 {
        Change::Add(vec![(file, 0, vec![(file.into(), 0)])]).apply(&folder, &unindexed()).unwrap();
    }
    calls.take(Call::Open, "");
    assert_eq!((open(&folder).rows(), calls.take(Call::Open, "")), (200, 2));
    let sizes: Vec<u64> = folder.join("versions").list().unwrap().iter().map(|manifest| manifest.size).collect();
    assert!(sizes[..100].iter().max().unwrap() * 10 < sizes[100..].iter().max().unwrap() * 11);

    at(&folder).current().unwrap().merge_due().unwrap();
    Change::Vacuum.apply(&folder, &unindexed()).unwrap();
    assert_eq!(rows_of(&open(&folder).scan().collect().unwrap()), (0..200).map(|id| (id, 0)).collect::<Vec<_>>());
    assert!(folder.join("data").list().unwrap().len() < 12);
    assert_eq!(at(&folder).snapshot(None).unwrap().inputs().unwrap().len(), 200);
}

#[test]
fn a_manifest_does_not_grow_with_the_inputs() {
    let size = |inputs: u32| {
        let folder = Location::in_memory("collection");
        let add = |inputs| Change::Add(inputs).apply(&folder, &unindexed()).unwrap();
        add((0..inputs).map(|input| (input, 0, vec![(input.into(), 0)])).collect());
        add(vec![(7, 1, vec![(-1, 1)])]);
        assert_eq!(
            open(&folder).find(&StringArray::from_iter_values(["7", "-1"]), FindOptions::default()).unwrap().missing,
            [0]
        );
        folder.join("versions").list().unwrap()[0].size
    };
    assert!(size(1000) < size(10) + 100);
}

#[test]
fn a_purge_rewrites_many_small_files_in_one_commit() {
    let folder = Location::in_memory("collection").seemingly_remote();
    let part =
        |file: u32| stage(&at(&folder), &unindexed(), &[(file, 0, vec![(file.into(), 0), (100 + i64::from(file), 1)])]);
    at(&folder).add(&(0..20).map(|file| part(file).unwrap()).collect::<Vec<_>>()).unwrap();
    at(&folder).purge(&Filter::parse("value = 1").unwrap()).unwrap();
    assert_eq!(rows_of(&open(&folder).scan().collect().unwrap()), (0..20).map(|id| (id, 0)).collect::<Vec<_>>());
    assert_eq!(open(&folder).version(), Some(6));
    open(&folder).verify().unwrap();
}
