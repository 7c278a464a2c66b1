//! What real servers and crawlers put in the records of a web archive.

use std::io::Read;

use flate2::Compression;
use flate2::bufread::{DeflateEncoder, ZlibEncoder};
use serde_json::{Value, json};

use crate::sandbox::{Sandbox, assert_has, gzip};
use crate::web::{record, record_with, response, values};

/// The text of one response, and the notes on it.
fn read(headers: &str, body: &[u8]) -> (Value, String) {
    let sandbox = Sandbox::new();
    let text = values(sandbox.put("a.warc", response(headers, body)), "a.warc", &["text"])[0].take();
    (text, sandbox.notes())
}

fn encoded(mut encoder: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    encoder.read_to_end(&mut bytes).unwrap();
    bytes
}

#[test]
fn content_encodings_are_undone_as_a_browser_undoes_them() {
    let text = "the tide turns and the tide returns";
    let raw = encoded(DeflateEncoder::new(text.as_bytes(), Compression::best()));
    let zlib = encoded(ZlibEncoder::new(text.as_bytes(), Compression::best()));
    let cases = [
        ("deflate", raw),
        ("Deflate", zlib.clone()),
        ("deflate", gzip(text)),
        ("zstd", zstd::encode_all(text.as_bytes(), 1).unwrap()),
        ("deflate, identity, gzip", gzip(&zlib)),
        ("gzip\r\nContent-Encoding: gzip", gzip(gzip(text))),
    ];
    for (coding, body) in cases {
        let headers = format!("Content-Type: text/plain\r\nContent-Encoding: {coding}");
        assert_eq!(read(&headers, &body).0, text, "{coding}");
    }
    assert_eq!(read("Content-Type: text/plain\r\nContent-Encoding: gzip", &gzip("")).0, "");
    let (cut, notes) = read("Content-Type: text/plain\r\nContent-Encoding: deflate", &zlib[..zlib.len() - 3]);
    assert_eq!(cut, text);
    assert_has(&notes, &["compression breaks off"]);
}

#[test]
fn a_body_that_the_crawler_decoded_is_kept_whatever_it_starts_with() {
    let texts: Vec<String> =
        (' '..='~').map(|first| format!("{first} the keeper trims the wick every night")).collect();
    for coding in ["gzip", "deflate", "br", "zstd"] {
        let headers = format!("Content-Type: text/plain\r\nContent-Encoding: {coding}");
        let archive: Vec<u8> = texts.iter().flat_map(|text| response(&headers, text.as_bytes())).collect();
        assert_eq!(values(Sandbox::new().put("a.warc", archive), "a.warc", &["text"]), json!(texts), "{coding}");
    }
}

#[test]
fn chunks_are_joined_only_if_they_are_chunks() {
    let joined = |body: &str| read("Content-Type: text/plain\r\nTransfer-Encoding: chunked", body.as_bytes()).0;
    for body in
        ["1\n00:01 --> 00:04\nwick\n", "1\r\n00:01\r\n", "2024\r\nA year", "0\n1\n2\n", "1\n2\nwords", "cafe\nmenu"]
    {
        assert_eq!(joined(body), body);
    }
    let chunked = [
        ("2;x=y\r\nab\r\n3\r\n\r\nc\r\n0\r\nTrailer: z\r\n\r\n", "ab\r\nc"),
        ("2\nab\n1\nc\n0\n\n", "abc"),
        ("2\r\nab\r\nff\r\ncut", "abcut"),
        ("2\r\nab\r\nf", "ab"),
        ("ff\r\n<cut", "<cut"),
        ("0\r\n\r\n", ""),
    ];
    for (body, text) in chunked {
        assert_eq!(joined(body), text);
    }
}

#[test]
fn the_bytes_say_whether_a_body_is_text() {
    assert_eq!(read("Server: old", b" <!DOCTYPE html><p>tide tables").0, "tide tables");
    assert_eq!(read("Content-Type: unknown/unknown", b"a <b> c").0, "a <b> c");
    assert_eq!(read("Content-Type: text/html", b"<p>tide\0\0\0").0.as_str().map(|text| &text[..4]), Some("tide"));
    assert_eq!(read("Content-Type: text/plain; charset=utf-16le", b"a\0b\0c\0").0, "abc");
    let mut random = fastrand::Rng::with_seed(1);
    let noise: Vec<u8> = (0..2000).map(|_| random.u8(..)).collect();
    for body in [b"%PDF-1.4\n1 0 obj", &noise[..]] {
        assert_eq!(read("Server: old", body).0, Value::Null);
        let (text, notes) = read("Content-Type: text/html", body);
        assert_eq!(text, Value::Null);
        assert_has(&notes, &["labelled as text"]);
    }
}

#[test]
fn the_final_response_is_found_under_any_label() {
    let page = "HTTP/1.1 203 OK\r\nContent-Type: text/html\r\n\r\n<p>wick";
    let interim = format!("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\nLink: a\r\n\r\n{page}");
    let archive = [
        record("response", "application/http", interim.as_bytes()),
        record("Revisit", "message/http", page.as_bytes()),
        record("response", "application/http", b"<html>wick"),
        record("resource", "text/plain", page.as_bytes()),
    ];
    let expected = json!([
        ["response", 203, "wick"],
        ["revisit", 203, null],
        ["response", null, "wick"],
        ["resource", null, page]
    ]);
    assert_eq!(values(Sandbox::new().put("a.warc", archive.concat()), "a.warc", &["type", "status", "text"]), expected);
}

#[test]
fn records_about_the_crawl_are_no_rows() {
    let sandbox = Sandbox::new();
    let at = |url: &str| record_with(&["WARC-Type: resource", &format!("WARC-Target-URI: {url}")], "--password=x");
    let urls = ["<metadata://gnu.org/wget_arguments.txt>", "urn:pageinfo:http://a.example/", "urn:isbn:1"];
    sandbox.put("a.warc", [urls.map(at).concat(), record("checkpoint", "text/plain", b"queue")].concat());
    assert_eq!(values(&sandbox, "a.warc", &["url"]), json!(["urn:isbn:1"]));
    assert_has(&sandbox.notes(), &["addresses), which give no row: 2", "unknown WARC-Type, which give no row: 1"]);
}

#[test]
fn bytes_that_are_not_utf8_are_kept_in_addresses_and_headers() {
    let archive =
        b"WARC/0.18\nWARC-Type: response\nWARC-Target-URI: http://u:p@A.Example:81/pr\xe9s\nContent-Length: 21\n\n\
        HTTP/1.1 200\nX: \xe9t\xe9\n\n\n\n";
    let seen = values(Sandbox::new().put("a.warc", archive), "a.warc", &["url", "host", "http_headers"]);
    assert_eq!(seen, json!([["http://u:p@A.Example:81/pr%E9s", "a.example", {"X": "été"}]]));
}

#[test]
fn the_date_is_that_of_the_capture_or_none() {
    let sandbox = Sandbox::new();
    let dated = |date: &str| record_with(&["WARC-Type: resource", &format!("WARC-Date: {date}")], "");
    let wat = json!({"Envelope": {"WARC-Header-Metadata": {"WARC-Date": "2024-01-02T03:04:05Z"}}});
    let wat = record("metadata", "application/json", wat.to_string().as_bytes());
    sandbox.put("a.warc", [dated("2009-03-65T08:43:19-0800"), dated("2024-05"), wat].concat());
    let expected = json!([null, "2024-05-01T00:00:00.000000Z", "2024-01-02T03:04:05.000000Z"]);
    assert_eq!(values(&sandbox, "a.warc", &["date"]), expected);
    assert_has(&sandbox.notes(), &["not a date, read with none: 1"]);
}
