//! A source that is gone, purged or out of reach.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, RwLock};
use std::time::Duration;

use tatami::{Location, col};
use tatami_server::Options;

use crate::harness::{Running, add, collection, eventually, indexed, pages, patient, url, write};

fn await_health(server: &Running, status: &str) {
    eventually(&format!("its health is {status}"), || server.get("/healthz").json()["status"] == status);
}

fn assert_outage(server: &Running, status: &str) {
    await_health(server, status);
    for path in ["/healthz", "/rows", "/search?q=page", &format!("/get?key={}", url(7))] {
        let reply = server.get(path);
        assert_eq!((reply.status, reply.json().get("results")), (503, None), "{path}");
        assert!(reply.json()["error"].as_str().unwrap().starts_with("the source"), "{}", reply.body);
    }
    let stats = server.ok("/stats");
    assert!(stats["status"] == status && stats["rows"] == 0 && stats["shed"] == 0 && stats["stale"] == true, "{stats}");
    assert!(server.get("/metrics").body.contains("tatami_serving 0"));
}

fn impatient() -> Options {
    Options { max_stale: Duration::from_millis(200), ..patient() }
}

fn serving_a_collection(options: Options) -> Running {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().join("crawl");
    add(&root, pages(0..10));
    Running::of(folder, &root.as_path().into(), options)
}

#[test]
fn a_removed_file_is_not_served_until_it_is_back() {
    for follow in [true, false] {
        let server = Running::new(Options { follow, ..patient() });
        let [served, aside] = ["pages.tatami", "aside"].map(|name| server.folder.path().join(name));
        fs::rename(&served, &aside).unwrap();
        assert_outage(&server, "gone");
        fs::rename(&aside, &served).unwrap();
        await_health(&server, "ok");
        assert_eq!(server.ids("/search?q=durable"), [7]);
    }
}

#[test]
fn a_file_that_is_replaced_by_an_unreadable_one_is_served_only_for_a_while() {
    let server = Running::new(impatient());
    let [served, other] = ["pages.tatami", "other"].map(|name| server.folder.path().join(name));
    fs::write(&other, "half a copy").unwrap();
    fs::rename(&other, &served).unwrap();
    assert_outage(&server, "unreadable");
    write(&served, indexed(), &pages(100..102));
    await_health(&server, "ok");
    assert_eq!(server.ids("/rows"), [100, 101]);
}

#[test]
fn a_damaged_file_in_a_glob_does_not_keep_a_removed_one_served() {
    let folder = tempfile::tempdir().unwrap();
    let [glob, first, second, third] = ["*", "a", "b", "c"].map(|name| folder.path().join(format!("{name}.tatami")));
    write(&first, indexed(), &pages(0..2));
    write(&second, indexed(), &pages(2..4));
    let server = Running::of(folder, &glob.as_path().into(), patient());
    fs::write(&third, "half a copy").unwrap();
    await_health(&server, "stale");
    assert_eq!((server.get("/healthz").status, server.ids("/rows")), (200, vec![0, 1, 2, 3]));
    fs::remove_file(&first).unwrap();
    assert_outage(&server, "unreadable");
    fs::remove_file(&third).unwrap();
    await_health(&server, "ok");
    assert_eq!(server.ids("/rows"), [2, 3]);
}

#[test]
fn rows_stop_being_served_while_every_look_hangs() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("pages.tatami");
    write(&path, indexed(), &pages(0..10));
    let gate = Arc::new(RwLock::new(()));
    let has_hung = Arc::new(AtomicBool::new(false));
    let source = Location::from(path.as_path()).intercept({
        let (gate, has_hung) = (gate.clone(), has_hung.clone());
        move |_, _| {
            has_hung.fetch_or(gate.try_read().is_err(), SeqCst);
            drop(gate.read());
            None
        }
    });
    let server = Running::of(folder, &source, impatient());
    let closed = gate.write().unwrap();
    eventually("a look hangs", || has_hung.load(SeqCst));
    assert_outage(&server, "unreadable");
    drop(closed);
    eventually("it serves again", || server.get("/rows").status == 200);
}

#[test]
fn a_pinned_version_outlasts_an_add_but_not_a_purge() {
    let server = serving_a_collection(Options { follow: false, ..patient() });
    let root = server.folder.path().join("crawl");
    add(&root, pages(10..20));
    assert_eq!(server.ids("/rows?offset=9"), [9]);
    collection(&root).purge(&col("id").eq(7)).unwrap();
    assert_outage(&server, "gone");
}

#[test]
fn a_purge_fails_no_request_of_a_server_that_follows() {
    let server = serving_a_collection(patient());
    collection(&server.folder.path().join("crawl")).purge(&col("id").eq(7)).unwrap();
    eventually("the row is gone", || server.ids("/search?q=durable").is_empty());
}

#[test]
fn a_collection_that_is_made_anew_is_followed_unless_the_server_is_pinned() {
    for follow in [true, false] {
        let server = serving_a_collection(Options { follow, ..patient() });
        let [root, next, old] = ["crawl", "next", "old"].map(|name| server.folder.path().join(name));
        let id = server.ok("/rows?ids=true")["ids"][0].as_str().unwrap().to_owned();
        add(&next, pages(100..102));
        fs::rename(&root, &old).unwrap();
        fs::rename(&next, &root).unwrap();
        if follow {
            eventually("the new rows are served", || server.get("/rows").body.contains(&url(100)));
            assert_eq!(server.get(&format!("/get?id={id}")).status, 404);
            fs::remove_dir_all(&root).unwrap();
        }
        assert_outage(&server, "gone");
    }
}
