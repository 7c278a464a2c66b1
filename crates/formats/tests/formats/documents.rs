//! Pages and Markdown files as rows.

use encoding_rs::KOI8_R;
use serde_json::json;
use tatami_formats::Extract;

use crate::sandbox::{Sandbox, assert_has};
use crate::web::{record_with, response, values};

const PROSE: &str = "The ferry leaves the north pier at seven, and crosses the sound in a little under an hour.";

#[test]
fn the_main_content_is_read_if_asked_for() {
    let mut sandbox = Sandbox::new();
    let html = format!("<nav><a href=/>Home</a></nav><h1>Ferry</h1><p>{PROSE}<footer>Contact</footer>");
    sandbox.put("a.html", &html).put("a.warc", response("Content-Type: text/html", html.as_bytes()));
    sandbox.put("a.md", "---\nlevel: 1\n---\n\nText");
    assert_eq!(values(&sandbox, "a.warc", &["text"]), json!([format!("Home\nFerry\n{PROSE}\nContact")]));
    sandbox.options.extract = Extract::Main;
    for name in ["a.html", "a.warc"] {
        assert_eq!(values(&sandbox, name, &["text"]), json!([format!("# Ferry\n\n{PROSE}")]));
    }
    assert_eq!(values(&sandbox, "a.md", &["text", "level"]), json!([["Text", 1]]));
}

#[test]
fn the_users_encoding_is_for_captures_that_declare_none_and_for_any_file() {
    let mut sandbox = Sandbox::new();
    let bytes = KOI8_R.encode("да").0;
    let captures = [
        response("Content-Type: text/html", &bytes),
        response("Content-Type: text/plain", &bytes),
        response("Content-Type: text/html; charset=utf-8", "да".as_bytes()),
        response("Content-Type: text/html", "<meta charset=utf-8>да".as_bytes()),
    ];
    sandbox.put("a.warc", captures.concat()).put("a.html", [b"<meta charset=gbk>", &bytes[..]].concat());
    sandbox.options.encoding = Some("koi8-r".into());
    assert_eq!(values(&sandbox, "a.warc", &["text"]), json!(["да", "да", "да", "да"]));
    assert_eq!(values(&sandbox, "a.html", &["text"]), json!(["да"]));
}

#[test]
fn replaced_bytes_and_empty_pages_are_counted() {
    let sandbox = Sandbox::new();
    let bodies = [&b"a\xff b\xff"[..], b"c\xff", b"<script>start()</script>"];
    sandbox.put("a.warc", bodies.map(|body| response("Content-Type: text/html; charset=utf-8", body)).concat());
    sandbox.rows("a.warc");
    assert_has(&sandbox.notes(), &["read as U+FFFD: 3\n", "pages with no text: 1\n"]);
}

#[test]
fn the_language_is_the_crawlers_or_else_detected() {
    let sandbox = Sandbox::new();
    let named = ["WARC-Type: conversion", "Content-Type: text/plain", "WARC-Identified-Content-Language: sco"];
    let served = ["text/html", "text/plain", "text/css"].map(|media| format!("Content-Type: {media}"));
    let captures = served.map(|header| response(&header, PROSE.as_bytes()));
    sandbox.put("a.warc", [record_with(&named, PROSE), captures.concat()].concat());
    assert_eq!(values(&sandbox, "a.warc", &["language"]), json!(["sco", "eng", "eng", null]));
}

#[test]
fn front_matter_becomes_columns() {
    let sandbox = Sandbox::new();
    sandbox.put("d/a.md", "---\r\ntitle: >-\r\n  Two\r\n  lines\r\ntags: [x, y]\r\nlang: no\r\npath: /a\r\n---\r\nA");
    sandbox.put("d/b.md", "+++\ntitle = 'B'\nweight = 2\nday = 2024-05-01\n[author]\nid = 7\n+++\nB");
    sandbox.put("d/c.md", "\u{feff}---\ntitle: 1.10\nweight: 0.5\n...\nC").put("d/d.txt", "---\nlang: en\n---\n");
    let expected = json!([
        ["d/a.md", "Two lines", ["x", "y"], "no", "/a", null, null, null],
        ["d/b.md", "B", null, null, null, 2.0, "2024-05-01", {"id": 7}],
        ["d/c.md", "1.10", null, null, null, 0.5, null, null],
        ["d/d.txt", "d", null, null, null, null, null, null]
    ]);
    let columns = ["path", "title", "tags", "lang", "front_matter_path", "weight", "day", "author"];
    assert_eq!(values(&sandbox, "d", &columns), expected);
    assert_has(&sandbox.with_types("day:date").types("d"), &["day:Date32"]);
}

#[test]
fn a_title_that_is_no_text_stays_a_field_and_a_heading_loses_its_closing_marks() {
    let sandbox = Sandbox::new();
    sandbox.put("d/a.md", "---\ntitle: {en: Tides, de: Gezeiten}\n---\n## Tides ##\n").put("d/b.md", "# C#\n");
    let expected = json!([["Tides", {"en": "Tides", "de": "Gezeiten"}], ["C#", null]]);
    assert_eq!(values(&sandbox, "d", &["title", "front_matter_title"]), expected);
}

#[test]
fn a_field_of_a_late_file_is_not_lost() {
    let sandbox = Sandbox::new();
    for number in 0..4 {
        sandbox.put(&format!("d/{number}.md"), "word ".repeat(200_000));
    }
    sandbox.put("d/z.md", "---\nlate: true\n---\n");
    assert!(!sandbox.open("d").unwrap().is_settled());
    assert_eq!(values(&sandbox, "d", &["late"]), json!([null, null, null, null, true]));
}

#[test]
fn invalid_front_matter_costs_only_its_fields() {
    let aliases = (1..30).map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}, *a{0}]\n", level - 1));
    let blocks = [
        "title: Ferries: a guide".to_owned(),
        "title: Ferries: a guide\n\tx".to_owned(),
        format!("title: 'Ferries: a guide'\na0: &a0 x\n{}", aliases.collect::<String>()),
        format!("title: 'Ferries: a guide'\na: &a {}\nb: [{}]", "x".repeat(100_000), "*a, ".repeat(5000)),
        format!("title: 'Ferries: a guide'\na: {}", "[".repeat(50_000)),
        format!("title: 'Ferries: a guide'\na:\n{}", "- ".repeat(50_000)),
    ];
    for block in blocks {
        let sandbox = Sandbox::new();
        let text = format!("---\n{block}\n---\nText");
        sandbox.put("a.md", &text);
        assert!(values(&sandbox, "a.md", &["title", "text"]) == json!([["Ferries: a guide", text]]));
        assert_eq!(sandbox.types("a.md"), "path:Utf8 title:Utf8 text:Utf8");
        assert_has(&sandbox.notes(), &["read with no fields: 1"]);
    }
}

#[test]
fn a_field_that_does_not_fit_its_chosen_type_names_the_file() {
    let sandbox = Sandbox::new().with_types("weight:int64");
    sandbox.put("d/a.md", "---\nweight: heavy\n---\n").put("d/b.md", "---\nweight: 2\n---\n");
    assert_has(&sandbox.error("d"), &["d/a.md", "\"weight\"", "heavy"]);
    let sandbox = sandbox.with_rejects();
    assert_eq!(values(&sandbox, "d", &["weight"]), json!([2]));
    assert_eq!(sandbox.rejects().len(), 1);
}

#[test]
fn a_single_value_joins_a_table_of_lists() {
    let mut sandbox = Sandbox::new();
    sandbox.put("a.md", "---\ntags: [x, y]\n---\n").put("b.md", "---\ntags: z\n---\n");
    sandbox.options.expected = Some(sandbox.open("a.md").unwrap().schema());
    assert_eq!(values(&sandbox, "b.md", &["tags"]), json!([["z"]]));
}

#[test]
fn lines_of_markdown_may_end_in_any_way() {
    for end in ["\n", "\r\n", "\r"] {
        let sandbox = Sandbox::new();
        sandbox.put("d/a.md", ["---", "title: Tides", "weight: 1", "---", "# Moon"].join(end));
        sandbox.put("d/b.md", ["+++", "title = 1.10", "weight = 2", "+++", "Text"].join(end));
        sandbox.put("d/c.md", ["# Ferries", "", "Text"].join(end));
        let expected = json!([["Tides", 1], ["1.10", 2], ["Ferries", null]]);
        assert_eq!(values(&sandbox, "d", &["title", "weight"]), expected, "{end:?}");
    }
}
