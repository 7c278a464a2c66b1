//! Inputs that were added before.

use std::io::Write;

use serde_json::json;
use tatami::Location;

use super::on_disk_and_s3;
use crate::sandbox::{Sandbox, pages};

fn append(file: &Location, more: &[u8]) {
    file.write(&[&file.read().unwrap(), more].concat(), true).unwrap();
}

#[test]
fn another_batch_under_an_old_name_is_refused_until_the_user_chooses() {
    let sandbox = Sandbox::new();
    sandbox.write_rows("today.jsonl", &pages()[..2]);
    sandbox.ok("collection add c today.jsonl");
    sandbox.write_rows("today.jsonl", &pages()[2..5]);
    sandbox.fails("collection add c today.jsonl", 1, &["today.jsonl", "--changed add", "--changed replace"]);
    for _ in 0..2 {
        sandbox.ok("collection add c today.jsonl --changed add");
        assert_eq!(sandbox.column("cat c", "id"), [0, 1, 2, 3, 4]);
    }
    sandbox.write_rows("today.jsonl", &pages()[5..6]);
    assert!(sandbox.both("collection add c today.jsonl --changed replace").1.contains("5 removed"));
    assert_eq!(sandbox.column("cat c", "id"), [5]);
}

#[test]
fn other_options_are_refused_and_each_set_is_taken_once() {
    let sandbox = Sandbox::new();
    sandbox.write_rows("a.jsonl", &pages()[..3]);
    sandbox.ok("collection add c a.jsonl --where \"lang = 'en'\"");
    for options in ["", "--where \"lang = 'de'\"", "--where \"lang = 'en'\" --columns id"] {
        sandbox.fails(&format!("collection add c a.jsonl {options}"), 1, &["other options", "--changed add"]);
    }
    for lang in ["de", "en", "de"] {
        sandbox.ok(&format!("collection add c a.jsonl --where \"lang='{lang}'\" --changed add"));
    }
    assert_eq!(sandbox.column("cat c", "lang"), ["en", "de"]);
    sandbox.ok("collection add c a.jsonl --where \"lang = 'de'\" --changed replace");
    assert_eq!(sandbox.column("cat c", "lang"), ["de"]);
}

#[test]
fn an_input_that_grew_gives_its_new_records_and_undoes_nothing() {
    let packed = |text: &str| {
        let mut frame = zstd::Encoder::new(Vec::new(), 1).unwrap();
        frame.write_all(text.as_bytes()).unwrap();
        frame.finish().unwrap()
    };
    let (json, more_json) =
        ("{\"k\": 1, \"t\": \"old\"}\n{\"k\": 2, \"t\": \"old\"}", "\n{\"k\": 3, \"t\": \"more\"}\n");
    let cases = [
        ("log.jsonl", json.as_bytes().to_vec(), more_json.as_bytes().to_vec()),
        ("log.jsonl.zst", packed(json), packed(more_json)),
        ("log.csv", b"k,t\n1,old\n2,old".to_vec(), b"\r\n3,more\n".to_vec()),
    ];
    on_disk_and_s3(|sandbox, root| {
        sandbox.write_rows("fix.jsonl", &[json!({"k": 1, "t": "new"})]);
        for (number, (name, start, more)) in cases.iter().enumerate() {
            let (log, c) = (root.join(name), format!("c{number}"));
            log.write(start, false).unwrap();
            sandbox.ok(&format!("collection add {c} {log} fix.jsonl --key k"));
            sandbox.ok(&format!("collection delete {c} --where k=2"));
            append(&log, more);
            assert!(sandbox.both(&format!("collection add {c} {log} fix.jsonl")).1.contains("added 1 row of 1"));
            assert!(sandbox.both(&format!("collection add {c} {log}")).1.contains("nothing to add"));
            assert_eq!(sandbox.column(&format!("cat {c}"), "t"), ["new", "more"], "{name}");
        }
    });
}

#[test]
fn bytes_that_continue_the_last_record_are_a_change() {
    let sandbox = Sandbox::new();
    for (name, start, more) in [("a.csv", "k,t\n1,hal", "f\n2,x\n"), ("a.txt", "One line.\n", "Another.\n")] {
        sandbox.write(name, start);
        sandbox.ok(&format!("collection add c-{name} {name}"));
        append(&sandbox.path(name).as_path().into(), more.as_bytes());
        sandbox.fails(&format!("collection add c-{name} {name}"), 1, &["has changed"]);
    }
}

#[test]
fn a_record_that_was_cut_when_it_was_first_read_is_taken_once_it_is_whole() {
    let sandbox = Sandbox::new();
    sandbox.write("log.jsonl", "{\"k\": 1}\n{\"k\": ");
    sandbox.ok("collection add c log.jsonl --rejects bad.jsonl");
    sandbox.write("log.jsonl", "{\"k\": 1}\n{\"k\": 2}\n");
    sandbox.ok("collection add c log.jsonl --rejects bad.jsonl --force");
    assert_eq!(sandbox.column("cat c", "k"), [1, 2]);
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut member = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    member.write_all(bytes).unwrap();
    member.finish().unwrap()
}

#[test]
fn an_input_that_was_cut_and_then_grew_loses_and_doubles_no_row_even_without_rejects() {
    let urls = ["http://a.example/", "http://b.example/", "http://c.example/"];
    let lines = urls.map(|url| format!("{}\n", json!({"url": url}))).concat().into_bytes();
    let (first_lines, last_lines) = lines.split_at(lines.len() / 2);
    let capture = |url: &str| {
        let block = "HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n<p>tide</p>";
        let head = format!("WARC/1.1\r\nWARC-Type: response\r\nWARC-Target-URI: {url}\r\n");
        let content = format!("Content-Type: application/http\r\nContent-Length: {}\r\n\r\n{block}", block.len());
        gzip(format!("{head}{content}\r\n\r\n").as_bytes())
    };
    let archive = urls.map(capture).concat();
    let (first_captures, last_captures) = archive.split_at(archive.len() / 2);
    let sandbox = Sandbox::new();
    for (name, start, rest) in [
        ("a.jsonl", first_lines, last_lines),
        ("a.jsonl.gz", &gzip(first_lines), &gzip(last_lines)),
        ("a.warc.gz", first_captures, last_captures),
    ] {
        for (number, flags) in ["", "--rejects bad.jsonl --force"].into_iter().enumerate() {
            let c = format!("c{number}-{}", name.replace('.', "-"));
            sandbox.write(name, start);
            let (_, said) = sandbox.both(&format!("collection add {c} {name} --rejects bad.jsonl --force"));
            assert!(said.contains("1 bad record"), "{said}");
            assert_eq!(sandbox.column(&format!("cat {c}"), "url"), urls[..1], "{name}");
            sandbox.write(name, [start, rest].concat());
            sandbox.ok(&format!("collection add {c} {name} {flags}"));
            assert_eq!(sandbox.column(&format!("cat {c}"), "url"), urls, "{name}");
        }
    }
}

#[test]
fn what_is_asked_for_overrides_what_is_kept_and_the_rest_stays() {
    let sandbox = Sandbox::with_pages();
    sandbox.ok("collection add c pages.jsonl --compression small --index title,body --stem english");
    sandbox.write_rows("more.jsonl", &pages()[..1]);
    sandbox.ok("collection add c more.jsonl --compression default");
    let files = sandbox.rows("inspect c --json").remove(0)["files"].clone();
    assert_eq!([&files[0]["compression"], &files[1]["compression"]], ["small", "default"]);

    sandbox.ok("index c --index title^5,body");
    sandbox.ok("convert c one.tatami");
    assert_eq!(sandbox.column("search one.tatami checkpoints", "id"), [9]);
    sandbox.ok("index c --index title,body --stem none");
    assert!(sandbox.rows("search c checkpoints").is_empty());
}
