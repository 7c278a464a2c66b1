//! Collections, against a model that is a list of rows.

mod backfills;
mod columns;
mod faults;
mod format;
mod history;
mod keys;
mod model;
mod pruning;
mod races;
mod schemas;
mod tags;

use std::io::Write;

use tatami::collection::Collection;
use tatami::{Location, Resources};

fn at(folder: &Location) -> Collection {
    Collection::with_key(folder, None, &Resources { threads: 1, ..Resources::default() })
}

fn on_disk(test: impl Fn(&Location)) {
    test(&tempfile::tempdir().unwrap().path().into());
}

fn on_s3(test: impl Fn(&Location)) {
    match std::env::var("TATAMI_TEST_S3") {
        Ok(bucket) => test(&Location::parse(&format!("{bucket}/{:x}", fastrand::u64(..))).unwrap()),
        // Written directly, since the test harness hides what `eprintln!` prints.
        Err(_) => std::io::stderr().write_all(b"skipped on S3: run the tests through .ci/s3-server\n").unwrap(),
    }
}

/// Copies a collection, and returns where to.
pub fn copy(from: &Location, to: Location) -> Location {
    ["data", "versions"].iter().for_each(|name| to.join(name).create_folder().unwrap());
    for entry in from.list().unwrap() {
        let name = &entry.location.as_str()[from.as_str().len() + 1..];
        to.join(name).write(&entry.location.read().unwrap(), false).unwrap();
    }
    to
}
