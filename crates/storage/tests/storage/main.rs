//! Every store keeps the same promises. Some tests need the servers of `.ci/s3-server` and `.ci/azure-server`.

#![allow(
    clippy::unwrap_used,
    clippy::cast_possible_truncation,
    clippy::single_range_in_vec_init,
    clippy::type_complexity
)]

mod bucket_faults;
mod credentials;
mod disk;
mod disk_cache;
mod endpoint;
mod every_store;
mod hub;
mod paged;
mod s3;
mod servers;
mod web;

use std::io::Write;

use tatami_storage::Location;

use servers::bucket::Buckets;

/// A fresh folder in the bucket that `variable` names, if `script` has started its server.
fn folder_on(variable: &str, script: &str) -> Option<Location> {
    let Ok(bucket) = std::env::var(variable) else {
        // Written directly, since the test harness hides what `eprintln!` prints.
        std::io::stderr().write_all(format!("partly skipped: run the tests through {script}\n").as_bytes()).unwrap();
        return None;
    };
    Some(Location::parse(&format!("{bucket}/{:x}", fastrand::u64(..))).unwrap())
}

fn s3_folder() -> Option<Location> {
    folder_on("TATAMI_TEST_S3", ".ci/s3-server")
}

fn on_every_store(test: impl Fn(&Location)) {
    let folder = tempfile::tempdir().unwrap();
    let (server, _) = Buckets::plain();
    [
        folder.path().into(),
        Location::in_memory("memory"),
        server.s3("s3://amazon/f", &[]),
        server.google("gs://google/f"),
    ]
    .into_iter()
    .chain(s3_folder())
    .chain(folder_on("TATAMI_TEST_AZURE", ".ci/azure-server"))
    .for_each(|folder| test(&folder));
}

fn noise(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(length as u64).fill(&mut bytes);
    bytes
}
