//! `tatami collection` and `sdb`.

mod columns;
mod crashes;
mod inputs;
mod sdb;
mod takedowns;
mod types;
mod upserts;

use std::io::{Read, Write};

use serde_json::{Value, json};
use tatami::Location;

use crate::sandbox::{Sandbox, pages};

/// Runs `test` with a folder on disk, and with one on S3 if `.ci/s3-server` provides it.
pub fn on_disk_and_s3(test: impl Fn(&Sandbox, &Location)) {
    let sandbox = Sandbox::new();
    test(&sandbox, &sandbox.path("").as_path().into());
    match std::env::var("TATAMI_TEST_S3") {
        Ok(bucket) => test(&Sandbox::new(), &Location::parse(&format!("{bucket}/{:x}", fastrand::u64(..))).unwrap()),
        // Written directly, since the test harness hides what `eprintln!` prints.
        Err(_) => std::io::stderr().write_all(b"skipped on S3: run the tests through .ci/s3-server\n").unwrap(),
    }
}

fn listing(sandbox: &Sandbox, folder: &str) -> Value {
    sandbox.rows(&format!("collection list {folder} --json")).remove(0)
}

#[test]
fn a_crawl_is_added_recrawled_searched_and_rolled_back() {
    on_disk_and_s3(|sandbox, root| {
        let crawl = root.join("crawl");
        sandbox.write_rows("a.jsonl", &pages()[..150]);
        sandbox.write_rows(
            "b.jsonl",
            &[&pages()[150..], &[json!({"url": "https://a.example/007", "title": "Recrawled", "new": 1})]].concat(),
        );
        sandbox.ok(&format!("collection add {crawl} a.jsonl --key url --index title^3,body"));
        let (_, notes) = sandbox.both(&format!("collection add {crawl} a.jsonl b.jsonl --missing null"));
        assert!(notes.contains("skipped a.jsonl") && notes.contains("added 51 rows"), "{notes}");
        assert!(notes.contains("1 earlier row replaced"), "{notes}");

        assert_eq!(sandbox.column(&format!("get {crawl} https://a.example/007"), "title"), ["Recrawled"]);
        assert_eq!(sandbox.column(&format!("search {crawl} 'ahead log'"), "id"), [9]);
        assert_eq!(sandbox.column(&format!("search {crawl} 'ahead log' --at 1"), "id"), [7, 9]);

        sandbox.write("keys.txt", "https://a.example/009\nnone\n");
        assert_eq!(
            sandbox.column(&format!("collection delete {crawl} --where \"lang = 'fr'\" --dry-run"), "deleted"),
            [66]
        );
        assert_eq!(sandbox.column(&format!("collection delete {crawl} --keys keys.txt"), "deleted"), [1]);
        sandbox.ok(&format!("collection restore {crawl} 2"));
        sandbox.ok(&format!("index {crawl} --index title"));
        sandbox.ok(&format!("collection compact {crawl}"));
        sandbox.ok(&format!("collection vacuum {crawl} --older-than 0s"));
        sandbox.ok(&format!("verify {crawl}"));
        assert_eq!(
            sandbox.column(&format!("collection log {crawl}"), "operation"),
            ["vacuum", "merge", "index", "restore", "delete", "add", "add"]
        );
        let listing = listing(sandbox, crawl.as_str());
        assert_eq!(
            (&listing["version"], &listing["rows"], listing["files"].as_array().unwrap().len()),
            (&json!(7), &json!(200), 1)
        );
        sandbox.fails(&format!("cat {crawl} --at 1"), 1, &["version 1 was removed"]);
    });
}

#[test]
fn a_matching_file_is_copied_byte_for_byte() {
    let sandbox = Sandbox::with_pages();
    sandbox.ok("collection add c pages.tatami");
    let name = format!("c/{}", listing(&sandbox, "c")["files"][0]["name"].as_str().unwrap());
    assert!(std::fs::read(sandbox.path(&name)).unwrap() == std::fs::read(sandbox.path("pages.tatami")).unwrap());

    // This one has no index, so it is written anew.
    sandbox.ok("convert pages.jsonl plain.tatami");
    sandbox.ok("collection add c plain.tatami");
    ["pages.tatami", "plain.tatami"].iter().for_each(|name| std::fs::remove_file(sandbox.path(name)).unwrap());
    assert_eq!(sandbox.column("search c durable", "_row"), [7, 207]);
    sandbox.ok("collection add d c --key id");
    assert_eq!(sandbox.rows("cat d"), pages());
}

#[test]
fn a_changed_input_replaces_its_rows_even_after_merging() {
    let sandbox = Sandbox::new();
    for (number, rows) in pages().chunks(20).enumerate() {
        sandbox.write_rows(&format!("in/{number}.jsonl"), rows);
        sandbox.ok("collection add c in");
    }
    assert_eq!(listing(&sandbox, "c")["files"].as_array().unwrap().len(), 3);
    sandbox.write_rows("in/1.jsonl", &pages()[20..25]);
    sandbox.ok("collection add c in --changed replace");
    assert_eq!(sandbox.rows("cat c"), [&pages()[..20], &pages()[40..], &pages()[20..25]].concat());
}

#[test]
fn an_input_with_only_a_new_time_undoes_no_delete_and_no_later_row() {
    let sandbox = Sandbox::new();
    let old = [json!({"id": 1, "state": "old"}), json!({"id": 2, "state": "old"})];
    sandbox.write_rows("a.jsonl", &old);
    sandbox.write_rows("b.jsonl", &[json!({"id": 1, "state": "new"})]);
    ["add c a.jsonl b.jsonl --key id", "delete c --where id=2 --purge"]
        .iter()
        .for_each(|action| drop(sandbox.ok(&format!("collection {action}"))));
    std::fs::File::open(sandbox.path("a.jsonl")).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    let versions = [(); 2].map(|()| {
        assert!(sandbox.both("collection add c a.jsonl").1.contains("skipped a.jsonl"));
        listing(&sandbox, "c")["version"].clone()
    });
    assert_eq!((sandbox.column("cat c", "state"), &versions[0]), (vec![json!("new")], &versions[1]));
}

#[test]
fn a_refused_add_changes_nothing() {
    let sandbox = Sandbox::with_pages();
    sandbox.ok("collection add c pages.jsonl --key url");
    let before = sandbox.names("c/data");
    sandbox.write_rows("text-id.jsonl", &[json!({"url": "u", "id": "seven"})]);
    sandbox.write_rows("no-key.jsonl", &[json!({"url": "u"}), json!({"url": null})]);
    sandbox.fails("collection add c text-id.jsonl", 1, &["text-id.jsonl, line 1", "\"id\"", "earlier rows"]);
    sandbox.fails("collection add c pages.tatami no-key.jsonl", 1, &["no-key.jsonl", "no value for the key"]);
    sandbox.fails("collection add c pages.tatami --key id", 1, &["has the key \"url\""]);
    sandbox.fails("collection add c pages.tatami --index title", 1, &["tatami index"]);
    sandbox.fails("collection add c c", 2, &["itself"]);
    sandbox.fails("collection add . pages.jsonl", 1, &["is no collection"]);
    sandbox.fails("collection add pages.tatami pages.jsonl", 1, &["is a file"]);
    sandbox.fails("collection delete c --where 'ulr = 1'", 2, &["\"url\""]);
    sandbox.fails("collection list missing", 1, &["no collection"]);
    assert_eq!((sandbox.names("c/data"), &listing(&sandbox, "c")["version"]), (before, &json!(1)));
}

/// The bytes as text, and what any zstd frames among them hold.
fn unpacked(bytes: &[u8]) -> String {
    let mut all = bytes.to_vec();
    for start in (0..bytes.len()).filter(|&start| bytes[start..].starts_with(b"\x28\xB5\x2F\xFD")) {
        let _ = zstd::Decoder::new(&bytes[start..]).unwrap().single_frame().read_to_end(&mut all);
    }
    String::from_utf8_lossy(&all).into_owned()
}

#[test]
fn a_purge_leaves_no_file_that_ever_held_the_row() {
    let sandbox = Sandbox::new();
    let secret = json!({"url": "zzzz-takedown", "title": "Qxjvkw", "body": "qxjvkw"});
    sandbox.write_rows("a.jsonl", &[&pages()[..3], &[secret]].concat());
    sandbox.write_rows("b.jsonl", &[json!({"url": "zzzz-takedown", "title": "Changed"}), pages()[4].clone()]);
    sandbox.write_rows("c.jsonl", &pages()[5..9]);
    ["a.jsonl --key url --index title,body", "b.jsonl --missing null", "c.jsonl"]
        .iter()
        .for_each(|input| drop(sandbox.ok(&format!("collection add c {input}"))));
    sandbox.write("c/data/.tatami-leftbyakill0.tmp", "zzzz-takedown");
    let files = || Location::from(sandbox.path("c").as_path()).list().unwrap();
    let holders =
        || files().iter().filter(|file| unpacked(&file.location.read().unwrap()).contains("takedown")).count();
    let before = listing(&sandbox, "c")["files"].as_array().unwrap().clone();
    assert!(holders() > 3);

    assert_eq!(sandbox.column("collection delete c --where \"url = 'zzzz-takedown'\" --purge", "deleted"), [1]);
    assert_eq!(holders(), 0);
    assert_eq!(
        before.iter().map(|file| sandbox.path("c").join(file["name"].as_str().unwrap()).exists()).collect::<Vec<_>>(),
        [false, false, true]
    );
    assert_eq!(sandbox.column("cat c", "id"), [0, 1, 2, 4, 5, 6, 7, 8]);
    sandbox.ok("verify c");
    assert!(sandbox.both("collection add c a.jsonl").1.contains("nothing to add"));
}

#[test]
fn types_that_were_guessed_give_way_to_the_values() {
    let sandbox = Sandbox::new();
    ["empty.jsonl", "empty.csv"].iter().for_each(|name| sandbox.write(name, ""));
    sandbox.write_rows(
        "a.jsonl",
        &[json!({"id": 1, "price": 2, "meta": {"spans": [1]}, "zip": "N1", "big": 9007199254740993u64})],
    );
    sandbox.write_rows("b.jsonl", &[json!({"id": 2, "price": 2.5, "meta": {"spans": [0.5]}, "zip": "2026-03-01"})]);
    sandbox.write("c.csv", "id,price,zip\n3,3,1010\n");
    ["a.jsonl", "empty.jsonl", "b.jsonl", "empty.csv", "c.csv"]
        .iter()
        .for_each(|input| drop(sandbox.ok(&format!("collection add c {input} --key id"))));
    for _ in 0..2 {
        assert_eq!(sandbox.column("cat c", "price"), [2.0, 2.5, 3.0]);
        assert_eq!(sandbox.column("cat c", "zip"), ["N1", "2026-03-01", "1010"]);
        assert_eq!(sandbox.column("cat c --where 'price BETWEEN 1.5 AND 2.25'", "meta"), [json!({"spans": [1.0]})]);
        assert_eq!(sandbox.column("get c 1 2", "price"), [2.0, 2.5]);
        sandbox.ok("verify c");
        sandbox.ok("collection compact c");
    }

    sandbox.write_rows("half.jsonl", &[json!({"id": 2.5})]);
    sandbox.fails("collection add c half.jsonl", 1, &["half.jsonl", "a key keeps its type"]);
    sandbox.write_rows("d.jsonl", &[json!({"id": 4, "big": 0.5})]);
    sandbox.fails("collection add c d.jsonl", 1, &["a.jsonl and d.jsonl", "\"big\"", "would round"]);
    sandbox.write_rows("e.jsonl", &[json!({"id": 4, "price": 9007199254740993u64})]);
    sandbox.ok("convert e.jsonl e.tatami");
    sandbox.fails("collection add c e.jsonl", 1, &["e.jsonl, line 1", "cannot be read as Float64"]);
    sandbox.fails("collection add c e.tatami", 1, &["e.tatami", "would round"]);
}
