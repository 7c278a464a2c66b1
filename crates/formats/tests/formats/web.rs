//! Web archives.

use arrow::array::AsArray;
use serde_json::{Value, json};

use crate::sandbox::{Sandbox, assert_has, damaged, gzip};

pub fn record(kind: &str, content_type: &str, content: &[u8]) -> Vec<u8> {
    let head = format!(
        "WARC/1.0\r\nWARC-Type: {kind}\r\nWARC-Target-URI: <https://example.org/>\r\nWARC-Date: 2024-05-18T01:58:10Z\r\n\
         Content-Type: {content_type}\r\nContent-Length: {}\r\n\r\n",
        content.len()
    );
    [head.as_bytes(), content, b"\r\n\r\n"].concat()
}

pub fn response(headers: &str, body: &[u8]) -> Vec<u8> {
    record(
        "response",
        "application/http; msgtype=response",
        &[b"HTTP/1.1 200 OK\r\n", headers.as_bytes(), b"\r\n\r\n", body].concat(),
    )
}

/// A record with just these headers, and its length.
pub fn record_with(headers: &[&str], content: impl AsRef<[u8]>) -> Vec<u8> {
    let content = content.as_ref();
    let head = format!("WARC/1.1\r\n{}\r\nContent-Length: {}\r\n\r\n", headers.join("\r\n"), content.len());
    [head.as_bytes(), content, b"\r\n\r\n"].concat()
}

/// Some columns of each row. With one column, a row is its value.
pub fn values(sandbox: &Sandbox, name: &str, columns: &[&str]) -> Value {
    let pick = |line: &str| {
        let row: Value = line.parse().unwrap();
        match columns {
            [column] => row[column].clone(),
            _ => columns.iter().map(|column| row[column].clone()).collect(),
        }
    };
    sandbox.rows(name).lines().map(pick).collect()
}

fn archive() -> Vec<Vec<u8>> {
    let zipped = gzip(b"<meta charset=latin1><title>Caf\xe9</title>Menu");
    let chunked = [format!("{:x}\r\n", zipped.len()).as_bytes(), &zipped, b"\r\n0\r\n\r\n"].concat();
    vec![
        record("warcinfo", "application/warc-fields", b"software: x"),
        record("request", "application/http; msgtype=request", b"GET / HTTP/1.1\r\n\r\n"),
        response("Content-Type: text/html\r\nTransfer-Encoding: chunked\r\nContent-Encoding: gzip", &chunked),
        response("Content-Type: image/png\r\nX-Folded: a\r\n b", b"\x89PNG\r\n\r\nWARC/1.0"),
        record("conversion", "text/plain", b"Title\nText"),
    ]
}

#[test]
fn each_capture_is_a_row() {
    let sandbox = Sandbox::new();
    sandbox.put("a.warc.gz", archive().iter().flat_map(gzip).collect::<Vec<u8>>());
    let rows: Vec<Value> = sandbox.rows("a.warc.gz").lines().map(|line| line.parse().unwrap()).collect();
    let seen: Vec<_> =
        rows.iter().map(|row| json!([row["status"], row["content_type"], row["title"], row["text"]])).collect();
    let expected = json!([
        [200, "text/html", "Café", "Menu"],
        [200, "image/png", null, null],
        [null, "text/plain", "Title", "Title\nText"]
    ]);
    assert_eq!(json!(seen), expected);
    assert_eq!(
        json!([rows[1]["url"], rows[1]["date"]]),
        json!(["https://example.org/", "2024-05-18T01:58:10.000000Z"])
    );
    assert_eq!(
        json!([rows[1]["http_headers"]["X-Folded"], rows[1]["warc_headers"]["WARC-Type"]]),
        json!(["a b", "response"])
    );
}

#[test]
fn a_repeated_header_is_one_key_with_every_value() {
    let sandbox = Sandbox::new();
    sandbox.put("a.warc", response("Set-Cookie: a=1, b\r\nServer: x\r\nset-cookie: c=2\r\nSet-Cookie: d", b""));
    let expected =
        r#""http_headers":{"Set-Cookie":"a=1, b\nc=2\nd","Server":"x"},"type":"response","host":"example.org""#;
    assert_has(&sandbox.rows("a.warc"), &[expected]);
}

#[test]
fn bodies_are_kept_as_served_if_asked_for() {
    let mut sandbox = Sandbox::new();
    sandbox.put("a.warc", archive().concat()).rows("a.warc");
    assert_has(&sandbox.notes(), &["`bodies"]);
    sandbox.options.bodies = true;
    let batch = sandbox.batches("a.warc").unwrap().remove(0);
    let bodies = [&b"<meta charset=latin1><title>Caf\xe9</title>Menu"[..], b"\x89PNG\r\n\r\nWARC/1.0", b"Title\nText"];
    assert!(batch["body"].as_binary::<i32>().iter().eq(bodies.map(Some)));
}

#[test]
fn a_page_loses_no_text_unnoticed() {
    let sandbox = Sandbox::new();
    sandbox.put("a.xhtml", b"<meta charset='utf-8'/><title/><script src='a.js'/><p title='<b>'> caf\xe9  au \n lait");
    assert_has(&sandbox.rows("a.xhtml"), &["\"text\":\"caf\u{fffd} au lait\""]);
    assert_has(&sandbox.notes(), &["U+FFFD: 1"]);
}

#[test]
fn damage_is_an_error_that_names_the_record() {
    let (sandbox, bytes) = (Sandbox::new(), archive().concat());
    assert_has(&sandbox.put("a.warc", &bytes[..bytes.len() - 8]).error("a.warc"), &["a.warc, record 5", "cut short"]);
    for bytes in damaged(&archive()[2]) {
        sandbox
            .put("a.warc", bytes)
            .batches("a.warc")
            .err()
            .inspect(|error| assert_has(&error.message(), &["a.warc, record"]));
    }
}
