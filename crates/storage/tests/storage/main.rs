//! Every store keeps the same promises. The S3 tests need the server of `.ci/s3-server`.

#![allow(clippy::unwrap_used, clippy::cast_possible_truncation, clippy::single_range_in_vec_init)]

mod disk;
mod every_store;
mod paged;
mod s3;
mod s3_faults;

use std::io::Write;

use tatami_storage::Location;

/// A fresh folder on the test server, if there is one.
fn s3_folder() -> Option<Location> {
    let Ok(bucket) = std::env::var("TATAMI_TEST_S3") else {
        // Written directly, since the test harness hides what `eprintln!` prints.
        std::io::stderr().write_all(b"skipped on S3: run the tests through .ci/s3-server\n").unwrap();
        return None;
    };
    Some(Location::parse(&format!("{bucket}/{:x}", fastrand::u64(..))).unwrap())
}

fn on_every_store(test: impl Fn(&Location)) {
    let folder = tempfile::tempdir().unwrap();
    [folder.path().into(), Location::in_memory("memory")]
        .into_iter()
        .chain(s3_folder())
        .for_each(|folder| test(&folder));
}

fn noise(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(length as u64).fill(&mut bytes);
    bytes
}
