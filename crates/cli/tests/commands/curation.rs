use serde_json::{Value, json};

use crate::sandbox::Sandbox;

const STORY: &str = "the quick brown fox jumps over the lazy dog and then runs far away into the dark woods";

/// Holds the collection `crawl` with the key `url`, and the same rows as `notes.tatami`.
fn with_notes() -> Sandbox {
    let sandbox = Sandbox::new();
    let texts = [STORY, "something else", &format!("{STORY} again"), STORY];
    let note = |(text, n): (&&str, u32)| json!({"url": format!("u{n}"), "n": n, "meta": {"body": text}, "text": text});
    sandbox.write_rows("notes.jsonl", &texts.iter().zip(0..).map(note).collect::<Vec<_>>());
    sandbox.ok("convert notes.jsonl notes.tatami --index text");
    sandbox.ok("collection add crawl notes.jsonl --key url");
    sandbox
}

#[test]
fn dedupe_writes_the_rows_that_stay_and_says_what_went() {
    let sandbox = with_notes();
    let (summary, notes) = sandbox.both("dedupe crawl --column text --near 0.8 -o kept.parquet");
    assert!(notes.contains("left out 2 of 4 rows") && notes.contains("2 like u0: \"the quick"), "{notes}");
    let summary: Value = serde_json::from_str(&summary).unwrap();
    assert_eq!([&summary["duplicates"], &summary["largest"][0]["key"]], [&json!(2), &json!("u0")]);
    assert_eq!(sandbox.column("cat kept.parquet", "n"), [0, 1]);
    assert_eq!(sandbox.column("dedupe notes.tatami --column meta.body --keep max:n -o -", "n"), [1, 2, 3]);
    assert_eq!(sandbox.column("dedupe notes.tatami --column n -o -", "n"), [0, 1, 2, 3]);
    sandbox.ok("dedupe crawl --column text -o parts --shards 3");
    assert_eq!(sandbox.column("cat parts", "n"), [0, 1, 2]);
    sandbox.ok("dedupe notes.tatami --column text --near 0.8 --keep longest -o kept.tatami");
    assert_eq!(sandbox.column("search kept.tatami fox", "n"), [2]);
}

#[test]
fn a_mark_is_the_key_of_the_kept_row_or_else_its_number() {
    let sandbox = with_notes();
    sandbox.ok("dedupe crawl --column text --mark of");
    assert_eq!(json!(sandbox.column("cat crawl", "of")), json!([null, null, null, "u0"]));
    sandbox.ok("dedupe crawl --column text --against notes.tatami --mark of");
    assert_eq!(sandbox.column("cat crawl", "of"), ["u0", "u1", "u2", "u0"]);
    sandbox.ok("collection add keyless notes.jsonl");
    assert!(sandbox.both("dedupe keyless --column text --keep max:n --mark of").1.contains("no key"));
    assert_eq!(json!(sandbox.column("cat keyless", "of")), json!([3, null, null, null]));
    sandbox.ok("collection add paired notes.jsonl --key url,n");
    sandbox.ok("dedupe paired --column text --mark of");
    assert_eq!(sandbox.column("cat paired --where 'of IS NOT NULL'", "of"), [json!({"url": "u0", "n": 0})]);
}

#[test]
fn dedupe_refuses_what_would_lose_rows_or_cannot_work() {
    let sandbox = with_notes();
    for (flags, status, words) in [
        ("--column text", 2, "--mark"),
        ("--column text --delete -o out.jsonl", 2, "cannot be used with"),
        ("--column text --delete --at 1", 2, "cannot be used with"),
        ("--column txet --delete", 2, "\"text\""),
        ("--column n --near 0.8 --delete", 2, "not text"),
        ("--column meta --delete", 2, "cannot be compared"),
        ("--column text --near 80 --delete", 2, "0.1 to 1"),
        ("--column text --near NaN --delete", 2, "0.1 to 1"),
        ("--column text --keep best --delete", 2, "--keep is first"),
        ("--column text --against ./crawl --delete", 2, "also in --against"),
        ("--column text --mark text", 2, "would overwrite"),
        ("--column text --mark n", 2, "a new name"),
        ("--column text --mark url", 1, "holds the key"),
        ("--column text -o notes.jsonl", 1, "--force"),
        ("--column text --against notes.tatami -o notes.tatami --force", 1, "also an input"),
    ] {
        sandbox.fails(&format!("dedupe crawl {flags}"), status, &[words]);
    }
    sandbox.fails("dedupe notes.tatami --column text --delete", 2, &["changes a collection", "-o"]);
    assert_eq!(sandbox.rows("collection log crawl").len(), 1);
}

#[test]
fn overlap_finds_the_rows_that_hold_a_question() {
    let sandbox = with_notes();
    let questions = ["nothing of the kind", "Something else?", &format!("Is it true that {STORY} again?")];
    sandbox.write_rows("quiz.jsonl", &questions.map(|question| json!({"question": question})));
    let (_, notes) = sandbox.both("overlap crawl quiz.jsonl --column question -o leaks.parquet");
    assert!(notes.contains("found 4 pairs, for 2 input rows"), "{notes}");
    assert_eq!(
        sandbox.rows("cat leaks.parquet")[0],
        json!({"_query": 1, "_row": 1, "url": "u1", "share": 1.0, "_snippet": "<mark>something else</mark>"})
    );
    let rare = "overlap notes.tatami quiz.jsonl --column question --in meta.body --ignore-common 2";
    assert_eq!(sandbox.column(rare, "_row"), [1, 2]);
    sandbox.fails("overlap crawl quiz.jsonl --column questoin", 2, &["\"question\""]);
    sandbox.fails("overlap crawl quiz.jsonl --column question --in n", 2, &["not text"]);
    sandbox.fails("overlap crawl quiz.jsonl --column question --ngram 0", 2, &["--ngram", "1 to 100"]);
    sandbox.fails("overlap crawl quiz.jsonl --column question -o quiz.jsonl --force", 1, &["also an input"]);
}

#[test]
fn marks_are_no_sort_key_since_a_purge_must_change_them() {
    let sandbox = with_notes();
    sandbox.ok("dedupe crawl --column text --mark of");
    sandbox.ok("cat crawl -o marked.parquet");
    sandbox.ok("convert crawl marked.tatami --sort-key of");
    std::fs::create_dir(sandbox.path("refused")).unwrap();
    // A new collection takes the sort key of its first file.
    for input in ["crawl --sort-key of", "marked.parquet --sort-key of", "marked.tatami"] {
        sandbox.fails(&format!("collection add refused {input} --key url"), 2, &["marks of duplicates", "--sort-key"]);
    }
    sandbox.ok("collection add sorted marked.tatami --key url --sort-key n");
    sandbox.ok("collection delete sorted --where \"url = 'u0'\" --purge");
    assert_eq!(json!(sandbox.column("cat sorted", "of")), json!([null, null, null]));
}
