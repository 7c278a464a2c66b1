//! A source that changes while it is served.

use std::{fs, thread};

use tatami::{Location, col};
use tatami_server::Options;

use crate::harness::{Running, add, collection, eventually, indexed, pages, patient, url, write};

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
fn a_request_that_finds_its_file_changed_is_answered_from_the_new_one() {
    let server = Running::of_batch(indexed(), &pages(0..20_000), patient());
    let [served, other] = ["pages", "other"].map(|name| server.folder.path().join(format!("{name}.tatami")));
    write(&other, indexed(), &pages(100..150));
    fs::copy(other, served).unwrap();
    assert_eq!(server.ids("/rows?k=2"), [100, 101]);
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

#[test]
fn a_collection_is_followed_through_adds_deletes_and_merges_with_no_failed_request() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().join("crawl");
    add(&root, pages(0..100));
    let server = Running::of(folder, &root.as_path().into(), patient());
    let first = server.ok("/search?q=durable");
    assert_eq!(first["results"][0]["_row"], 7);

    thread::scope(|scope| {
        let changes = scope.spawn(|| {
            add(&root, pages(100..200));
            collection(&root).delete(&col("id").eq(7)).unwrap();
            eventually("the deleted page is gone", || server.ids("/search?q=durable").is_empty());
            collection(&root).compact().unwrap();
            add(&root, pages(200..300));
        });
        eventually("the last version is served", || total(&server) == 298 && changes.is_finished());
    });
    assert_eq!(server.get(&format!("/get?key={}", url(7))).status, 404);
    assert_eq!(server.ids("/rows?where=id BETWEEN 6 AND 8"), [6, 8]);
    assert_eq!(server.get(&format!("/get?by=_row&key=7&version={}", first["version"])).status, 409);
}
