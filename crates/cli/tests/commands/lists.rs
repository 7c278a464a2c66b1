//! Files of keys and of queries, as people and spreadsheets save them.

use serde_json::{Value, json};

use crate::sandbox::Sandbox;

fn with_keys() -> Sandbox {
    let sandbox = Sandbox::new();
    let keys = ["1.10", "a, b", "\"c\"", "Zoë", "1.1"];
    let rows: Vec<_> = (0..).zip(keys).map(|(n, key)| json!({"n": n, "name": key})).collect();
    sandbox.write_rows("rows.jsonl", &rows);
    sandbox.ok("collection add rows rows.jsonl --key name");
    sandbox
}

fn queries(sandbox: &Sandbox, name: &str, content: &str) -> Value {
    sandbox.write(name, content);
    let answers = sandbox.rows(&format!("search pages.tatami --queries {name} --count"));
    answers.iter().map(|answer| json!([answer["id"], answer["query"]])).collect()
}

#[test]
fn keys_are_the_same_in_every_form() {
    let sandbox = with_keys();
    sandbox.ok("cat rows --limit 4 -o keys.parquet");
    assert_eq!(sandbox.column("get rows --keys keys.parquet", "n"), [0, 1, 2, 3]);
    for (name, content) in [
        ("keys.txt", "1.10\na, b\n\"c\"\nZoë"),
        ("keys.txt", "\u{feff}1.10\r\na, b\r\n\r\n\u{feff}\"\"\"c\"\"\"\r\nZoë\r\n"),
        ("keys.csv", "1.10\r\"a, b\"\r\"\"\"c\"\"\"\rZoë\r"),
        ("keys.csv", "Name\r\n1.10\r\n\"a, b\"\r\n\r\n\"\"\"c\"\"\"\r\nZoë\r\n"),
        ("keys.csv", "sep=;\nseen;name\n01/02/2024;1.10\n;a, b\n;\n;\"\"\"c\"\"\"\n;Zoë\n"),
        ("keys.tsv", "why\tname\nx\t1.10\nx\t\"a, b\"\nx\t\"\"\"c\"\"\"\nx\tZoë\n"),
        ("keys.json", r#"[{"name": 1.10}, {"name": "a, b"}, {"name": "\"c\""}, {"name": "Zoë"}]"#),
    ] {
        sandbox.write(name, content);
        assert_eq!(sandbox.column(&format!("get rows --keys {name}"), "n"), [0, 1, 2, 3], "{content}");
    }
    assert_eq!(sandbox.column("collection block rows --keys keys.csv", "blocked_keys"), [4]);
    assert_eq!(sandbox.column("cat rows", "n"), [4]);
    assert!(sandbox.both("collection delete rows --keys keys.tsv").1.contains("4 keys matched 0 rows"));
    sandbox.write("none.jsonl", "");
    assert_eq!(sandbox.column("collection delete rows --keys none.jsonl", "deleted"), [0]);
}

#[test]
fn a_key_of_several_columns_is_read_by_their_names() {
    let sandbox = with_keys();
    sandbox.ok("collection add pairs rows.jsonl --key name,n");
    for content in ["n;name\n1;a, b\n0;1.10\n", "\"a, b\",1\n1.10,0\n"] {
        sandbox.write("keys.csv", content);
        assert_eq!(sandbox.column("get pairs --keys keys.csv", "n"), [1, 0], "{content}");
    }
}

#[test]
fn keys_that_cannot_be_read_block_nothing() {
    let sandbox = with_keys();
    for (name, content, words) in [
        ("keys.txt", &b"1.1\nZo\xeb\n"[..], ["keys.txt, line 2", "not UTF-8", "save the file as UTF-8"]),
        ("keys.csv", b"name\nZo\xeb\n", ["keys.csv, line 2", "not UTF-8", "save it as UTF-8"]),
        ("keys.csv", b"1.1,spam\n", ["keys.csv, line 1", "several cells", "first line"]),
        ("keys.jsonl", b"{\"name\": \"1.1\"}\n{}\n", ["keys.jsonl", "record 2", "missing"]),
    ] {
        sandbox.write(name, content);
        sandbox.fails(&format!("collection block rows --keys {name}"), 1, &words);
    }
    assert_eq!(sandbox.ok("collection blocked rows"), "");
}

#[test]
fn queries_are_the_same_in_every_form() {
    let sandbox = Sandbox::with_pages();
    for (name, content) in [
        ("q.txt", "01\ttext\n02\t\"write ahead\"\n03\ta, b\n"),
        ("q.tsv", "01\ttext\r\n02\t\"\"\"write ahead\"\"\"\r\n\t\r\n03\ta, b\r\n"),
        ("q.tsv", "\"01\"\t\"text\"\t\n\"02\"\t\"\"\"write ahead\"\"\"\t\n\"03\"\t\"a, b\"\t\n"),
        ("q.tsv", "qid\tquery\n01\ttext\n02\t\"\"\"write ahead\"\"\"\n03\t\"a, b\"\n"),
        ("q.csv", "\u{feff}ID;Question;\r\n01;text;\r\n02;\"\"\"write ahead\"\"\";\r\n;;\r\n03;a, b;\r\n"),
    ] {
        let expected = json!([["01", "text"], ["02", "\"write ahead\""], ["03", "a, b"]]);
        assert_eq!(queries(&sandbox, name, content), expected, "{content}");
    }
    assert_eq!(queries(&sandbox, "q.csv", "\"a, b\"\nlog\n"), json!([[null, "a, b"], [null, "log"]]));
    assert_eq!(queries(&sandbox, "q.txt", "\"a\" \"b\"\n"), json!([[null, "\"a\" \"b\""]]));
    sandbox.write("q.csv", "q1,log\n");
    sandbox.fails("search pages.tatami --queries q.csv", 1, &["q.csv, line 1", "id,query"]);
    sandbox.write_rows("q.jsonl", &[json!({"question": {"stem": "log"}})]);
    sandbox.fails("search pages.tatami --queries q.jsonl", 1, &["q.jsonl", "not text"]);
}

#[test]
fn an_output_never_replaces_the_file_that_asks_for_it() {
    let sandbox = Sandbox::with_pages();
    sandbox.write("list.csv", "log\n");
    for command in ["search pages.tatami --format jsonl --queries", "get pages.tatami --keys"] {
        sandbox.fails(&format!("{command} list.csv -o list.csv --force"), 1, &["also an input"]);
    }
}
