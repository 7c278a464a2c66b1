//! `tatami inspect`.

use std::fs;

use serde_json::{Value, json};

use crate::sandbox::Sandbox;

fn report(sandbox: &Sandbox, arguments: &str) -> Value {
    sandbox.rows(&format!("inspect {arguments} --json")).remove(0)
}

fn total(items: &Value, name: &str) -> u64 {
    items.as_array().unwrap().iter().map(|item| item[name].as_u64().unwrap()).sum()
}

fn column<'a>(report: &'a Value, name: &str) -> &'a Value {
    report["columns"].as_array().unwrap().iter().find(|column| column["name"] == name).unwrap()
}

/// 20,000 rows in ten groups: `key` is the sort key, `day` follows it, and `token` is scattered and has a bloom filter.
fn with_events() -> Sandbox {
    let sandbox = Sandbox::new();
    let token = |key: u64| format!("{:016x}", key.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let rows: Vec<_> = (0..20_000).map(|key| json!({"key": key, "day": key / 1000, "token": token(key)})).collect();
    sandbox.write_rows("events.jsonl", &rows);
    sandbox.ok("convert events.jsonl events.tatami --sort-key key --bloom token --row-group-rows 2000 --page-rows 500");
    sandbox
}

#[test]
fn the_figures_are_those_of_the_file() {
    let sandbox = Sandbox::with_pages();
    let report = report(&sandbox, "pages.tatami --groups");
    let bytes = fs::metadata(sandbox.path("pages.tatami")).unwrap().len();
    assert_eq!((&report["rows"], &report["bytes"], &report["key"]), (&json!(200), &json!(bytes), &json!("url")));
    assert_eq!((total(&report["layout"], "bytes"), total(&report["files"][0]["regions"], "length")), (bytes, bytes));
    assert_eq!(total(&report["groups"], "bytes"), total(&report["columns"], "bytes"));
    assert_eq!(column(&report["groups"][1], "id")["min"], 50);
    for (name, min, max) in [("id", json!(0), json!(199)), ("lang", json!("de"), json!("fr"))] {
        let column = column(&report, name);
        assert_eq!((&column["min"], &column["max"], &column["nulls"]), (&min, &max, &json!(0)));
        assert!(column["encodings"][0].is_string() && column["trials"][0]["reason"].is_string(), "{column}");
    }
    assert_eq!(
        report["index"]["fields"][0],
        json!({"name": "title", "weight": 3.0, "tokens": 400, "rows": 200, "positions": "kept_for_speed"})
    );
    assert!((1..=report["index_bytes"].as_u64().unwrap()).contains(&total(&report["index"]["parts"], "bytes")));
    assert_eq!(report["first_rows"][2][1], "https://a.example/002");
}

#[test]
fn a_glob_is_added_up_over_files_whose_columns_differ() {
    let sandbox = Sandbox::new();
    sandbox.write_rows("a.jsonl", &[json!({"n": 5, "only": "x"}), json!({"n": null, "only": "y"})]);
    sandbox.write_rows("b.jsonl", &[json!({"list": [1], "n": -3}), json!({"list": [], "n": 9}), json!({"n": 1})]);
    sandbox.ok("convert a.jsonl a.tatami");
    sandbox.ok("convert b.jsonl b.tatami");
    let report = report(&sandbox, &format!("'{}'", sandbox.path("*.tatami").display()));
    let facts = |name| ["min", "max", "nulls"].map(|fact| column(&report, name)[fact].clone());
    assert_eq!(json!([facts("n"), facts("only"), facts("list")]), json!([[-3, 9, 1], ["x", "y", 3], [null, null, 3]]));
    assert_eq!((&report["files"][1]["name"], &report["index"]), (&json!("b.tatami"), &json!(null)));
}

#[test]
fn a_scan_says_what_skipped_each_row_and_reads_what_cat_reads() {
    let sandbox = with_events();
    for (filter, skipper, rows) in [
        ("key BETWEEN 2100 AND 2199", "key_index", 100),
        ("day = 7", "zone_map", 1000),
        ("token = '9e3779b97f4a7c15'", "bloom", 1),
    ] {
        let arguments = format!("events.tatami --where \"{filter}\"");
        let (scan, stats) = (report(&sandbox, &arguments)["scan"].take(), sandbox.stats(&format!("cat {arguments}")));
        assert_eq!((&scan["rows"], total(&scan["outcomes"], "rows")), (&json!(rows), 20_000), "{filter}");
        for figure in ["groups_scanned", "pages_read", "bytes_read"] {
            assert_eq!(scan[figure], stats[figure], "{filter}: {figure}");
        }
        let skipped = scan["outcomes"].as_array().unwrap().iter().find(|tally| tally["outcome"] == skipper).unwrap();
        assert!(skipped["groups"].as_u64() >= Some(8), "{filter}: {scan}");
    }
    let outcomes = report(&sandbox, "events.tatami --where 'day = 7'")["scan"]["outcomes"].take();
    assert_eq!(outcomes[0], json!({"outcome": "read", "groups": 1, "pages": 2, "rows": 1000}));
}

#[test]
fn rows_that_match_or_row_rule_out_are_not_counted_as_read() {
    let sandbox = Sandbox::with_pages();
    for filter in ["_row < 10", "match('durable')", "match('log') OR _row = 120", "_row >= 190 AND id > 3"] {
        let scan = report(&sandbox, &format!("pages.tatami --where \"{filter}\""))["scan"].take();
        let read = &scan["outcomes"][0];
        assert_eq!((&read["outcome"], &read["rows"]), (&json!("read"), &scan["rows"]), "{filter}");
        assert_eq!(total(&scan["outcomes"], "rows"), 200);
    }
}

#[test]
fn only_the_page_picks_a_filter_of_its_own() {
    let sandbox = with_events();
    assert_eq!(report(&sandbox, "events.tatami").get("scan"), None);
    let scan = report(&sandbox, "events.tatami --html events.html")["scan"].take();
    assert!(scan["demonstration"] == true && scan["rows"] != 0 && scan["groups_scanned"] == 1, "{scan}");
}

#[test]
fn the_page_replaces_nothing_unasked() {
    let sandbox = Sandbox::with_pages();
    sandbox.ok("inspect pages.tatami --html pages.html");
    sandbox.fails("inspect pages.tatami --html pages.html", 1, &["--force"]);
    sandbox.fails("inspect pages.tatami --html pages.tatami --force", 1, &["also an input"]);
    sandbox.fails("inspect pages.tatami --html other.html --where 'lnag = 1'", 2, &["lang"]);
}

#[test]
fn data_cannot_drive_the_terminal() {
    let sandbox = Sandbox::new();
    sandbox.write_rows("odd.jsonl", &[json!({"a\u{7}\u{1b}[2J": "b\u{7}\u{1b}[2J", "s": {"c\u{7}": 1}})]);
    sandbox.ok("convert odd.jsonl odd.tatami");
    let mut command = sandbox.command("inspect odd.tatami --trials --groups --where \"_file != '\u{7}'\"");
    let text =
        String::from_utf8(command.env("CLICOLOR_FORCE", "1").env_remove("NO_COLOR").output().unwrap().stdout).unwrap();
    assert!(text.contains(r"b\u{7}") && !text.contains('\u{7}') && !text.contains("\u{1b}[2J"), "{text}");
}

#[test]
fn a_file_with_no_rows_has_every_kind_of_report() {
    let sandbox = Sandbox::with_pages();
    sandbox.ok("convert pages.tatami none.tatami --where 'id < 0'");
    assert_eq!(report(&sandbox, "none.tatami --html none.html")["rows"], 0);
    assert!(sandbox.ok("inspect none.tatami --where 'id = 1'").contains("0 rows"));
}

#[test]
fn a_collection_shows_its_deleted_rows_and_versions() {
    let sandbox = Sandbox::with_pages();
    sandbox.write_rows("more.jsonl", &[json!({"id": 900, "url": "https://b.example/", "title": "More"})]);
    sandbox.ok("collection add crawl pages.jsonl --key url --index title");
    sandbox.ok("collection add crawl more.jsonl");
    sandbox.ok("collection delete crawl --where 'id < 10'");
    let latest = report(&sandbox, "crawl --where 'id = 900'");
    assert_eq!((&latest["rows"], total(&latest["files"], "deleted_rows")), (&json!(191), 10));
    assert!(latest["files"][0]["tier"].is_u64() && latest["first_rows"][0][0] == 10, "{latest}");
    assert_eq!(latest["collection"]["versions"][0]["removed_rows"], 10);
    assert_eq!((&latest["scan"]["outcomes"][1]["outcome"], &latest["scan"]["rows"]), (&json!("file"), &json!(1)));
    assert_eq!(report(&sandbox, "crawl --at 1 --where 'id < 10'")["scan"]["rows"], 10);
    assert_eq!(total(&latest["files"], "live_rows"), 191);
    assert!(sandbox.ok("inspect crawl --at 1").contains("old version 1; the latest is 3"));
    assert!(
        sandbox.ok("inspect crawl").contains("delete") && sandbox.ok("inspect crawl --html -").contains("Versions")
    );
    sandbox.ok("collection delete crawl --where 'id >= 0' --purge");
    assert_eq!(report(&sandbox, "crawl --html empty.html")["rows"], 0);
}
