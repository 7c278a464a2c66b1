//! Command lines as people type them at first.

use serde_json::json;

use crate::sandbox::{Sandbox, pages};

#[test]
fn convert_takes_its_output_last_or_by_flag() {
    let sandbox = Sandbox::with_pages();
    sandbox.ok("convert pages.jsonl --index title a.tatami");
    sandbox.ok("convert -o b.tatami pages.jsonl pages.tatami");
    assert_eq!(sandbox.rows("cat a.tatami"), pages());
    assert_eq!(sandbox.rows("cat b.tatami").len(), 400);
    sandbox.fails("convert pages.jsonl", 2, &["the output is missing"]);
    sandbox.fails("convert pages.jsonl -o a.csv", 2, &["must end in .tatami"]);
}

#[test]
fn a_query_needs_no_quotes() {
    let sandbox = Sandbox::with_pages();
    assert_eq!(
        sandbox.ok("search pages.tatami bloom -k 3 zone log"),
        sandbox.ok("search pages.tatami 'bloom zone log' -k 3")
    );
}

#[test]
fn missing_quotes_and_other_tools_words_get_a_hint() {
    let sandbox = Sandbox::with_pages();
    sandbox.ok("convert pages.tatami more.tatami");
    sandbox.fails("search more.tatami pages.tatami log", 2, &["a glob goes in quotes"]);
    sandbox.fails("inspect more.tatami pages.tatami", 2, &["a glob goes in quotes"]);
    sandbox.fails("cat pages.tatami --where lang = en", 2, &["\"lang = 'en'\""]);
    sandbox.fails("cat pages.tatami --columns markdown", 2, &["the columns are \"id\", \"url\""]);
    sandbox.fails("head pages.tatami", 2, &["tatami cat"]);
    sandbox.fails("schema pages.tatami", 2, &["tatami inspect"]);
    sandbox.fails("add crawl pages.tatami", 2, &["tatami collection add"]);
}

#[test]
fn queries_may_be_json_and_compressed() {
    let sandbox = Sandbox::with_pages();
    sandbox.write_rows("q.jsonl", &[json!({"_id": "q1", "text": "log"}), json!({"qid": 7, "query": "bloom"})]);
    sandbox.ok("cat q.jsonl -o q.jsonl.gz");
    for file in ["q.jsonl", "q.jsonl.gz"] {
        let answers = sandbox.rows(&format!("search pages.tatami --queries {file} --count"));
        let found: Vec<_> = answers.iter().map(|answer| json!([answer["id"], answer["total"]])).collect();
        assert_eq!(found, [json!(["q1", 2]), json!(["7", 98])]);
    }
    sandbox.write_rows("odd.jsonl", &[json!({"prompt": "log"})]);
    sandbox.fails("search pages.tatami --queries odd.jsonl", 1, &["odd.jsonl", "query, text, question"]);
}

#[test]
fn a_query_that_is_too_long_does_not_end_the_run() {
    let sandbox = Sandbox::with_pages();
    sandbox.write("q.txt", format!("log\n{}\nlog\n", "word ".repeat(50_000)));
    let line = "search pages.tatami --queries q.txt --count";
    assert!(sandbox.both(line).1.contains("q.txt, line 2: this query is skipped"));
    assert_eq!(sandbox.column(line, "total"), [json!(2), json!(null), json!(2)]);
    assert!(sandbox.rows(line)[1]["error"].is_string());
}

#[test]
fn a_trec_run_names_a_document_once() {
    let sandbox = Sandbox::new();
    // The best three hits are chunks of one document.
    let rows: Vec<_> = (0..6).map(|row| json!({"doc": row / 3, "text": "zone ".repeat(9 - row)})).collect();
    sandbox.write_rows("chunks.jsonl", &rows);
    sandbox.ok("convert chunks.jsonl chunks.tatami --index text");
    let run = sandbox.ok("search chunks.tatami zone -k 2 --format trec --id-column doc");
    let ranked: Vec<_> = run.lines().map(|line| line.split(' ').skip(2).take(2).collect::<Vec<_>>()).collect();
    assert_eq!(ranked, [["0", "1"], ["1", "2"]]);
}

#[test]
fn a_number_may_follow_k_without_a_space() {
    let sandbox = Sandbox::with_pages();
    let expected = sandbox.ok("search pages.tatami bloom -k 3");
    for words in ["-k3 bloom", "-k=3 bloom", "bloom -k3"] {
        assert_eq!(sandbox.ok(&format!("search pages.tatami {words}")), expected, "{words}");
    }
    assert_eq!(sandbox.rows("search pages.tatami -- -k3 bloom").len(), 10);
    sandbox.write("q.txt", "bloom");
    assert_eq!(sandbox.column("search pages.tatami --queries q.txt -k1", "hits")[0].as_array().unwrap().len(), 1);
}

#[test]
fn hits_and_runs_are_compressed_as_their_names_say() {
    let sandbox = Sandbox::with_pages();
    sandbox.write("q.txt", "bloom");
    for (flags, name, magic) in [
        ("bloom --format jsonl", "hits.jsonl.gz", [0x1f, 0x8b]),
        ("bloom --format trec", "run.gz", [0x1f, 0x8b]),
        ("--queries q.txt", "run.jsonl.zst", [0x28, 0xb5]),
    ] {
        sandbox.ok(&format!("search pages.tatami {flags} -o {name}"));
        assert!(std::fs::read(sandbox.path(name)).unwrap().starts_with(&magic), "{name}");
    }
    assert_eq!(sandbox.column("cat hits.jsonl.gz", "_row"), sandbox.column("search pages.tatami bloom", "_row"));
    assert_eq!(sandbox.column("cat run.jsonl.zst", "query"), ["bloom"]);
}

#[test]
fn a_trec_run_refuses_a_histogram() {
    let sandbox = Sandbox::with_pages();
    sandbox.fails("search pages.tatami bloom --histogram id --format trec", 2, &["no place for a histogram"]);
}

#[test]
fn shards_do_not_replace_a_file_that_only_starts_like_one() {
    let sandbox = Sandbox::with_pages();
    sandbox.ok("cat pages.tatami -o out --shards 2");
    sandbox.write("out/part-time.csv", "name");
    assert!(!sandbox.run("cat pages.tatami -o out --shards 2 --force").status.success());
    assert!(sandbox.path("out/part-time.csv").exists());
}

#[test]
fn the_log_takes_a_format() {
    let sandbox = Sandbox::with_pages();
    sandbox.ok("collection add crawl pages.tatami");
    assert!(sandbox.ok("collection log crawl --format csv").starts_with("version,time,operation,"));
}

#[test]
#[cfg(feature = "sql")]
fn rows_drawn_at_random_make_even_shards() {
    let sandbox = Sandbox::with_pages();
    for _ in 0..5 {
        sandbox.ok("cat pages.tatami --where 'random() < 0.5' -o out --shards 2 --force");
        let [first, second] = [0, 1].map(|shard| sandbox.rows(&format!("cat out/part-00000{shard}.jsonl")).len());
        assert!(first.abs_diff(second) <= 1, "{first} and {second}");
    }
}
