//! A source that changes while it is served.

use std::fs;

use tatami::Location;
use tatami_server::Options;

use crate::harness::{Running, eventually, indexed, pages, patient, write};

fn total(server: &Running) -> u64 {
    server.ok("/search?q=page&count=1")["total"].as_u64().unwrap()
}

#[test]
fn a_file_that_is_replaced_is_picked_up_with_no_failed_request() {
    let server = Running::new(patient());
    write(&server.folder.path().join("pages.tatami"), indexed(), &pages(100..150));
    eventually("the new file is served", || total(&server) == 50);
}

#[test]
fn a_glob_gains_new_files_and_outlasts_a_damaged_one() {
    let folder = tempfile::tempdir().unwrap();
    let [glob, first, second] = ["*", "a", "b"].map(|name| folder.path().join(format!("{name}.tatami")));
    write(&first, indexed(), &pages(100..110));
    let server = Running::of(folder, &Location::from(glob.as_path()), patient());
    fs::write(&second, "half a copy").unwrap();
    eventually("it says that it is stale", || server.ok("/stats")["stale"] == true);
    assert_eq!(total(&server), 10);
    write(&second, indexed(), &pages(110..130));
    eventually("both files are served", || total(&server) == 30 && server.ok("/stats")["stale"] == false);
}

#[test]
fn a_file_that_is_damaged_in_place_gives_500_and_no_path() {
    let server = Running::of_batch(indexed(), &pages(0..20_000), Options { follow: false, ..patient() });
    fs::write(server.folder.path().join("pages.tatami"), "gone").unwrap();
    let reply = server.get("/rows");
    assert!(reply.status == 500 && !reply.body.contains("pages.tatami"), "{} {}", reply.status, reply.body);
}
