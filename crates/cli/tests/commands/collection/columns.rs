//! `merge`, `set`, `rename`, `drop`, `tag` and `diff`.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::crashes::survives;
use super::{listing, on_disk_and_s3};
use crate::sandbox::{Sandbox, pages};

fn scores(ids: impl Iterator<Item = u32>) -> Vec<Value> {
    ids.map(|id| json!({"url": format!("https://a.example/{id:03}"), "quality": f64::from(id) / 200.0})).collect()
}

#[test]
fn a_corpus_is_scored_released_and_compared() {
    on_disk_and_s3(|sandbox, root| {
        let crawl = root.join("crawl");
        sandbox.write_rows("pages.jsonl", &pages());
        sandbox.write_rows("scores.jsonl", &scores((5..203).rev()));
        sandbox.ok(&format!("collection add {crawl} pages.jsonl --key url --index title^3,body"));
        sandbox.ok(&format!("collection tag {crawl} raw"));
        let (report, notes) = sandbox.both(&format!("collection merge {crawl} scores.jsonl --on url"));
        assert_eq!(report, "{\"updated\":195,\"unmatched_keys\":3,\"version\":3}\n");
        assert!(notes.contains("3 keys had no row"), "{notes}");
        assert_eq!(sandbox.column(&format!("search {crawl} 'ahead log' --where 'quality > 0.04'"), "id"), [9]);
        assert_eq!(listing(sandbox, crawl.as_str())["files"][0]["parts"][0]["columns"], json!(["quality"]));
        let report = serde_json::from_str::<Value>(&sandbox.ok(&format!("inspect {crawl} --json"))).unwrap();
        let layout = report["layout"].as_array().unwrap().iter().map(|part| part["bytes"].as_u64().unwrap());
        assert_eq!(layout.sum::<u64>(), listing(sandbox, crawl.as_str())["bytes"]);
        sandbox.ok(&format!("inspect {crawl} --html report.html"));

        sandbox.ok(&format!("collection tag {crawl} v1.0"));
        sandbox
            .ok(&format!("collection set {crawl} \"title = 'Tide tables'\" 'good = quality > 0.5' --where 'id = 150'"));
        sandbox.ok(&format!("collection rename {crawl} title heading"));
        sandbox.ok(&format!("collection delete {crawl} --where 'id = 0'"));
        assert_eq!(sandbox.column(&format!("search {crawl} heading:tide"), "good"), [true]);
        assert_eq!(
            sandbox.rows(&format!("collection diff {crawl} v1.0")),
            [
                json!({"url": "https://a.example/000", "_change": "removed"}),
                json!({"url": "https://a.example/150", "_change": "changed"})
            ]
        );
        sandbox.ok(&format!("collection drop {crawl} good lang"));
        sandbox.ok(&format!("cat {crawl} -o copy.tatami"));
        assert_eq!(sandbox.column("search copy.tatami heading:tide", "quality"), [0.75]);

        let foreseen = sandbox.rows(&format!("collection vacuum {crawl} --older-than 0s --dry-run")).remove(0);
        assert_eq!(foreseen["oldest_version"], 8);
        assert_eq!(sandbox.rows(&format!("cat {crawl} --at 2")).len(), 200);
        sandbox.ok(&format!("collection vacuum {crawl} --older-than 0s"));
        let tags = [json!({"tag": "raw", "version": 1}), json!({"tag": "v1.0", "version": 3})];
        assert_eq!(sandbox.rows(&format!("collection tag {crawl}")), tags);
        let readable = [true, true, false, false, false, false, true, false, true];
        assert_eq!(sandbox.column(&format!("collection log {crawl}"), "readable"), readable);
        assert_eq!(sandbox.rows(&format!("cat {crawl} --at raw")), pages());
        assert_eq!(sandbox.column(&format!("search {crawl} title:storage --at raw"), "id"), [9]);
        let query = format!("SELECT (SELECT count(quality) FROM '{crawl}@v1.0') AS a, count(*) AS b FROM '{crawl}@1'");
        assert_eq!(sandbox.rows(&format!("sql \"{query}\"")), [json!({"a": 195, "b": 200})]);
        sandbox.ok(&format!("collection restore {crawl} raw"));
        sandbox.ok(&format!("collection tag {crawl} raw --delete"));
        assert_eq!(sandbox.rows(&format!("cat {crawl}")), pages());
        sandbox.ok(&format!("verify {crawl}"));
    });
}

#[test]
fn mistakes_are_named_and_change_nothing() {
    let sandbox = Sandbox::with_pages();
    sandbox.ok("collection add c pages.jsonl --key url");
    sandbox.write_rows("twice.jsonl", &scores([1, 2, 1].into_iter()));
    sandbox.write("words.csv", "url,id,note\nhttps://a.example/001,many,fine\n");
    sandbox.write("keyless.csv", "name,note\na,b\n");
    sandbox.fails("collection merge c twice.jsonl --on url", 1, &["twice.jsonl", "rows 1 and 3", "a.example/001"]);
    sandbox.fails("collection merge c words.csv --on url", 1, &["words.csv", "id", "many"]);
    sandbox.fails("collection merge c keyless.csv --on url", 2, &["keyless.csv", "url"]);
    sandbox.fails("collection merge c pages.jsonl --on id", 1, &["holds the key", "--columns"]);
    sandbox.fails("collection merge none twice.jsonl --on url", 1, &["no collection"]);
    sandbox.fails("collection set c 'id + 1'", 2, &["COL = EXPR"]);
    sandbox.fails("cat c --at v9", 1, &["no tag \"v9\"", "tatami collection tag c"]);
    sandbox.fails("sql \"SELECT * FROM 'c@v9'\"", 1, &["no tag \"v9\""]);
    sandbox.fails("cat pages.tatami --at v9", 2, &["only a collection"]);
    sandbox.fails("collection add c twice.jsonl", 1, &["--missing keep", "--missing null", "tatami collection merge"]);
    assert_eq!(listing(&sandbox, "c")["version"], 1);

    sandbox.piped(b"{\"id\": 1, \"note\": \"piped\", \"url\": \"x\"}\n", "collection merge c - --on id --columns note");
    assert_eq!(sandbox.column("get c https://a.example/001", "note"), ["piped"]);
}

#[test]
fn a_key_of_two_columns_is_typed_with_a_comma() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", "book,verse,text\nJob,1.1,old\nJob,1.10,tenth\nRuth,1.1,other\nJob,1.1,new\n");
    sandbox.ok("collection add c a.csv --key book,verse");
    assert_eq!(sandbox.column("get c Job,1.10 Job,1.1", "text"), ["tenth", "new"]);
    sandbox.fails("get c Job", 2, &["2 values", "book, verse"]);
    sandbox.write("b.csv", "book,verse,text\nJob,,none\n");
    sandbox.fails("collection add c b.csv", 1, &["no value for the key"]);
}

#[test]
fn a_killed_change_to_columns_or_tags_leaves_the_old_table_or_the_new() {
    on_disk_and_s3(|sandbox, root| {
        sandbox.write_rows("pages.jsonl", &pages()[..40]);
        sandbox.write_rows("scores.jsonl", &scores(0..30));
        let [killed, calm] = ["killed", "calm"].map(|name| root.join(name).to_string());
        let started = Instant::now();
        for table in [&killed, &calm] {
            sandbox.ok(&format!("collection add {table} pages.jsonl --key url --index body"));
            sandbox.ok(&format!("collection tag {table} v1"));
        }
        let step = started.elapsed() / 12;
        let state =
            |table: &str| [format!("cat {table}"), format!("cat {table} --at v1")].map(|line| sandbox.ok(&line));
        let changes = [
            ("merge", "scores.jsonl"),
            ("set", "\"body = 'new'\" --where 'id < 9'"),
            ("rename", "body text"),
            ("drop", "title --purge"),
            ("delete", "--where 'quality = 0.1' --purge"),
        ];
        for (action, arguments) in changes {
            let before = state(&calm);
            sandbox.ok(&format!("collection {action} {calm} {arguments}"));
            let after = state(&calm);
            // A little later each time, until it has committed.
            let mut time = step / 2;
            loop {
                survives(sandbox.command(&format!("collection {action} {killed} {arguments}")), time);
                let now = state(&killed);
                if now == after {
                    break;
                }
                assert!(now == before && time < Duration::from_secs(60), "{action}");
                time += step.max(time / 4);
            }
        }
        sandbox.ok(&format!("collection vacuum {killed}"));
        assert_eq!(state(&killed), state(&calm));
        sandbox.ok(&format!("verify {killed}"));
    });
}
