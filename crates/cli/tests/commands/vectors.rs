use serde_json::json;

use crate::sandbox::Sandbox;

fn with_notes() -> Sandbox {
    let sandbox = Sandbox::new();
    let notes =
        [("tides follow the moon", [0.9, 0.1]), ("the sea rises", [0.8, 0.3]), ("a moon of Jupiter", [-0.1, 0.9])];
    let rows: Vec<_> = notes.iter().zip(1..).map(|((text, v), id)| json!({"id": id, "text": text, "v": v})).collect();
    sandbox.write_rows("notes.jsonl", &rows);
    sandbox
}

#[test]
fn vectors_rank_rows_with_no_text_index() {
    let sandbox = with_notes();
    sandbox.ok("convert notes.jsonl notes.tatami --vector v");
    let ids = |flags: &str| sandbox.column(&format!("search notes.tatami {flags}"), "id");
    assert_eq!(ids("--near '[0, 1]'"), [3, 2, 1]);
    assert_eq!(ids("--near '[0, 1]' --exact --where 'id < 3' -k 1"), [2]);
    assert_eq!(ids("--like 0 --recall 0.99"), [2, 3]);
    let (listing, notes) = sandbox.both("search notes.tatami --near '[0, 1]' --format table");
    assert!(listing.contains("1. row 2  0.9939") && notes.is_empty(), "{listing}{notes}");
    assert!(sandbox.ok("inspect notes.tatami").contains("3 vectors of 2 dimensions, by cosine"));
    sandbox.ok("verify notes.tatami");
    sandbox.fails("search notes.tatami --near '[1]'", 2, &["1 dimensions", "has 2"]);
    sandbox.fails("search notes.tatami moon --exact", 2, &["--exact needs --near, --like or an embedder"]);
}

#[test]
fn one_command_adds_both_indexes_and_a_search_fuses_them() {
    let sandbox = with_notes();
    sandbox.ok("convert notes.jsonl notes.tatami");
    assert!(sandbox.both("index notes.tatami --index text --vector v:dot").1.contains("text and v:dot"));
    assert_eq!(sandbox.column("search notes.tatami moon --near '[1, 0]'", "id"), [1, 3, 2]);
    let listing = sandbox.ok("search notes.tatami tides --near '[1, 0]' --explain --format table");
    assert!(
        listing.contains("«tides»") && listing.contains("rank 1 by text; rank 1 by vector, at 0.9000"),
        "{listing}"
    );
}
