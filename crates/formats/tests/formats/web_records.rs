//! Where the records of a web archive start and end.

use std::fs::File;
use std::io::{Seek, SeekFrom, Write};

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, assert_has, gzip};
use crate::web::{record_with, values};

fn note(text: &str) -> Vec<u8> {
    record_with(&["WARC-Type: resource", "Content-Type: text/plain"], text)
}

fn note_with_length(text: &str, length: &str) -> Vec<u8> {
    let whole = String::from_utf8(note(text)).unwrap();
    whole.replacen(&format!("Length: {}", text.len()), &format!("Length: {length}"), 1).into()
}

fn texts(sandbox: &Sandbox, name: &str) -> Value {
    values(sandbox, name, &["text"])
}

#[test]
fn a_wrong_length_costs_nothing() {
    for length in ["0", "9", "20", "150", "100000", "9000000000", "18446744073709551615", "-1", "x"] {
        let sandbox = Sandbox::new();
        let odd = note_with_length("tide tables", length);
        sandbox.put("a.warc.gz", [note("a"), odd.clone(), note("b"), odd, note("c")].map(gzip).concat());
        assert_eq!(texts(&sandbox, "a.warc.gz"), json!(["a", "tide tables", "b", "tide tables", "c"]), "{length}");
        assert_has(&sandbox.notes(), &["wrong Content-Length, read up to the next record: 2"]);
    }
}

#[test]
fn the_last_record_is_not_cut_short_if_its_response_is_whole() {
    let sandbox = Sandbox::new();
    let start = "WARC/1.0\nWARC-Type: response\nContent-Length: 99\n\nHTTPX/1.1 200 OK\nContent-Length: 4\n\n";
    sandbox.put("a.warc", format!("{start}wick\n")).put("b.warc", format!("{start}wic"));
    assert_eq!(values(&sandbox, "a.warc", &["status", "text"]), json!([[200, "wick"]]));
    assert_has(&sandbox.error("b.warc"), &["cut short"]);
}

#[test]
fn a_record_within_a_record_is_content() {
    let sandbox = Sandbox::new();
    let inner = String::from_utf8(note("inner")).unwrap();
    sandbox.put("a.warc", [note(&inner), vec![0; 5000], note("b"), vec![0; 7]].concat());
    assert_eq!(texts(&sandbox, "a.warc"), json!([inner, "b"]));
}

#[test]
fn what_is_no_record_is_an_error_or_is_set_aside() {
    let half_a_head = b"WARC/1.1\r\nWARC-Type: resource\r\nWARC-Target-URI: http://a.exa".to_vec();
    let mut bad_checksum = gzip(note("lost"));
    let place = bad_checksum.len() - 6;
    bad_checksum[place] ^= 1;
    let mut bad_block = gzip(note("lost"));
    bad_block[10] |= 6;
    for damage in [gzip("junk\r\n"), gzip(half_a_head), bad_checksum, bad_block, b"no gzip at all".to_vec()] {
        let sandbox = Sandbox::new();
        sandbox.put("a.warc.gz", [gzip(note("a")), damage, gzip(note("b"))].concat());
        assert_has(&sandbox.error("a.warc.gz"), &["a.warc.gz, record 2", "`rejects"]);
        let sandbox = sandbox.with_rejects();
        assert_eq!(values(&sandbox, "a.warc.gz", &["url", "text"]), json!([[null, "a"], [null, "b"]]));
        assert!(sandbox.rejects().iter().map(|reject| &reject["number"]).eq([2].iter()));
    }
}

#[test]
fn a_cut_archive_gives_its_whole_records_only_with_rejects() {
    let last = gzip(note("the keeper trims the wick"));
    for length in 1..last.len() - 16 {
        let sandbox = Sandbox::new();
        sandbox.put("a.warc.gz.open", [&gzip(note("a")), &last[..length]].concat());
        assert_has(&sandbox.error("a.warc.gz.open"), &["record 2", "cut short"]);
        let sandbox = sandbox.with_rejects();
        assert_eq!((texts(&sandbox, "a.warc.gz.open"), sandbox.rejects().len()), (json!(["a"]), 1));
    }
}

#[test]
fn a_capture_past_the_limit_is_a_row_with_no_text() {
    const LENGTH: u64 = 513 << 20;
    let sandbox = Sandbox::new();
    let mut file = File::create(sandbox.path("a.warc")).unwrap();
    write!(file, "WARC/1.1\r\nWARC-Type: response\r\nContent-Length: {LENGTH}\r\n\r\n").unwrap();
    let start = file.stream_position().unwrap();
    file.write_all(b"HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\n\r\nlong").unwrap();
    file.seek(SeekFrom::Start(start + LENGTH)).unwrap();
    file.write_all(&[b"\r\n\r\n", &note("b")[..]].concat()).unwrap();
    assert_eq!(values(&sandbox, "a.warc", &["status", "text"]), json!([[200, null], [null, "b"]]));
    assert_has(&sandbox.notes(), &["over 512 MiB"]);
}

#[test]
fn segments_are_joined_within_a_file_and_across_files() {
    let first = ["WARC-Type: response", "WARC-Record-ID: <urn:uuid:1>", "WARC-Segment-Number: 1"];
    let first = record_with(&first, "HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n<p>ti");
    let later = ["WARC-Type: continuation", "WARC-Segment-Origin-ID: <urn:uuid:1>"];
    let second = record_with(&[&later[..], &["WARC-Segment-Number: 2"]].concat(), "de ta");
    let last = ["WARC-Segment-Number: 3", "WARC-Segment-Total-Length: 58"];
    let last = record_with(&[later, last].concat(), "bles");
    let info = record_with(&["WARC-Type: warcinfo"], "");

    let sandbox = Sandbox::new();
    sandbox.put("a.warc", [first.clone(), note("a"), second.clone(), last.clone(), note("b")].concat());
    assert_eq!(texts(&sandbox, "a.warc"), json!(["a", "tide tables", "b"]));
    sandbox.put("in/1.warc", first).put("in/2.warc", [info.clone(), second].concat());
    sandbox.put("in/3.warc", [info, last, note("b")].concat());
    assert_eq!(texts(&sandbox, "in"), json!(["tide tables", "b"]));
    assert!(!sandbox.notes().contains("missing"));
    assert_eq!(texts(&sandbox, "in/1.warc"), json!(["ti"]));
    assert_has(&sandbox.notes(), &["later segments are missing"]);
}

#[test]
fn both_versions_of_arc_are_read() {
    let page = "HTTP/1.0 404 Gone\r\nContent-Type: text/html\r\n\r\n<p>tide tables";
    for more_fields in ["", " 404 - - 123456789012 a.arc"] {
        let record = |start: &str, content: &str| format!("{start}{more_fields} {}\n{content}\n", content.len());
        let records = [
            record("filedesc://a.arc 0.0.0.0 20080501100000 text/plain", "1 0 Test\nURL IP-address\n"),
            record("http://a.example/x y 192.0.2.1 20080501100002 text/html; charset=utf-8", page),
            record("dns:a.example 192.0.2.53 200805011001 text/dns", "A 192.0.2.1"),
        ];
        let sandbox = Sandbox::new();
        let expected = json!([
            ["http://a.example/x%20y", "2008-05-01T10:00:02.000000Z", 404, "tide tables"],
            ["dns:a.example", "2008-05-01T10:01:00.000000Z", null, "A 192.0.2.1"]
        ]);
        for name in ["a.arc", "unnamed"] {
            assert_eq!(values(sandbox.put(name, records.concat()), name, &["url", "date", "status", "text"]), expected);
        }
    }
}

#[test]
fn a_capture_keeps_its_metadata_wherever_the_file_is_cut_for_threads() {
    let mut random = fastrand::Rng::with_seed(3);
    let mut archive = Vec::new();
    for n in 0..60 {
        let id = format!("WARC-Record-ID: <urn:uuid:{n}>");
        let image =
            format!("HTTP/1.1 200 OK\r\nContent-Type: image/png\r\n\r\n{}", "x".repeat(random.usize(..400_000)));
        archive.extend(record_with(&["WARC-Type: request"], "GET / HTTP/1.1\r\n\r\n"));
        archive.extend(record_with(&["WARC-Type: response", &id], image));
        let found = json!({"languages": [{"code-iso-639-3": "spa"}, {"code-iso-639-3": n.to_string()}]});
        let capture = id.replace("Record-ID", "Concurrent-To");
        archive.extend(record_with(&["WARC-Type: metadata", &capture], format!("a: b\r\nlanguages-cld2: {found}\r\n")));
    }
    let expected: Vec<String> = (0..60).map(|n| format!("spa,{n}")).collect();
    assert_eq!(values(Sandbox::new().put("a.warc", archive), "a.warc", &["language"]), json!(expected));
}
