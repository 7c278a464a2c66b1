//! Which copy of a key stays, and with which values.

use serde_json::{Value, json};

use crate::sandbox::Sandbox;

fn with_texts() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write_rows("a.jsonl", &[json!({"k": 1, "text": "tide tables"}), json!({"k": 2, "text": null})]);
    sandbox.write_rows("scores.jsonl", &[json!({"k": 1, "score": 0.5}), json!({"k": 3, "score": 1.5})]);
    sandbox
}

#[test]
fn scores_do_not_blank_the_text_whichever_way_they_come() {
    let sandbox = with_texts();
    sandbox.ok("convert scores.jsonl scores.tatami");
    sandbox.ok("collection add c a.jsonl --key k");
    for scores in ["scores.jsonl", "scores.tatami"] {
        sandbox.fails(&format!("collection add c {scores}"), 1, &["\"text\"", "--missing keep", "--missing null"]);
    }
    assert!(!sandbox.run("collection add d a.jsonl scores.jsonl --key k").status.success());

    sandbox.ok("collection add c scores.tatami --missing keep");
    sandbox.ok("collection add d a.jsonl scores.jsonl --key k --index text --missing keep");
    let merged = json!({"k": 1, "text": "tide tables", "score": 0.5});
    assert_eq!([sandbox.rows("get c 1"), sandbox.rows("get d 1")], [[merged.clone()], [merged]]);
    assert_eq!(sandbox.column("search d tide", "k"), [1]);
    ["verify c", "verify d"].iter().for_each(|line| drop(sandbox.ok(line)));
}

#[test]
fn the_choice_is_remembered_and_a_null_that_is_given_is_a_value() {
    let sandbox = with_texts();
    sandbox.ok("collection add c a.jsonl --key k");
    sandbox.piped(br#"{"k": 2, "score": 9}"#, "collection add c -");
    sandbox.ok("collection add c scores.jsonl --missing keep");
    sandbox.piped(br#"{"k": 1, "text": null}"#, "collection add c -");
    assert_eq!(sandbox.rows("get c 1"), [json!({"k": 1, "text": null, "score": 0.5})]);
    sandbox.piped(br#"{"k": 1, "text": "new"}"#, "collection add c - --missing null");
    assert_eq!(sandbox.rows("get c 1"), [json!({"k": 1, "text": "new", "score": null})]);
    sandbox.fails("collection add keyless a.jsonl --newest k", 2, &["no key"]);
}

#[test]
fn replacing_the_scores_does_not_take_the_text_that_they_were_merged_with() {
    let sandbox = with_texts();
    sandbox.ok("collection add c a.jsonl scores.jsonl --key k --missing keep");
    sandbox.write_rows("scores.jsonl", &[json!({"k": 2, "score": 2.5})]);
    sandbox.ok("collection add c scores.jsonl --changed replace");
    assert_eq!(sandbox.column("cat c", "text"), [json!("tide tables"), Value::Null]);
}

#[test]
fn every_add_says_what_became_of_its_rows() {
    let sandbox = Sandbox::new();
    let rows = |pairs: &[(u32, u32)]| pairs.iter().map(|(k, at)| json!({"k": k, "at": at})).collect::<Vec<_>>();
    sandbox.write_rows("a.jsonl", &rows(&[(1, 5), (2, 5), (1, 4)]));
    sandbox.write_rows("b.jsonl", &rows(&[(1, 3), (2, 6), (3, 0)]));
    let first = sandbox.both("collection add c a.jsonl --key k --newest at").1;
    assert!(first.contains("added 2 rows of 3 that came; 1 dropped as repeats; 0 earlier rows replaced"), "{first}");
    let second = sandbox.both("collection add c b.jsonl").1;
    assert!(second.contains("1 dropped as older or as revisits; 1 earlier row replaced, 0 removed"), "{second}");
    assert_eq!(sandbox.rows("cat c"), rows(&[(1, 5), (2, 6), (3, 0)]));
}

fn capture(kind: &str, day: u32, body: &str) -> String {
    let block = format!("HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n{body}");
    format!(
        "WARC/1.1\r\nWARC-Type: {kind}\r\nWARC-Target-URI: http://a.example/\r\nWARC-Date: 2026-05-0{day}T10:00:00Z\r\n\
         Content-Type: application/http; msgtype=response\r\nContent-Length: {}\r\n\r\n{block}\r\n\r\n",
        block.len()
    )
}

#[test]
fn a_revisit_never_takes_the_place_of_its_page() {
    let sandbox = Sandbox::new();
    sandbox.write("page.warc", capture("response", 1, "<p>tide tables</p>"));
    sandbox.write("revisit.warc", capture("revisit", 2, ""));
    let orders = [
        &["page.warc", "revisit.warc"][..],
        &["page.warc revisit.warc"],
        &["revisit.warc --newest date", "page.warc"],
        &["page.warc --columns url,text", "revisit.warc --columns url,text"],
    ];
    for (number, adds) in orders.into_iter().enumerate() {
        adds.iter().for_each(|add| drop(sandbox.ok(&format!("collection add c{number} {add} --key url"))));
        assert_eq!(sandbox.column(&format!("cat c{number}"), "text"), ["tide tables"], "{adds:?}");
    }
}

#[test]
fn the_chunks_of_a_key_are_replaced_together() {
    let sandbox = Sandbox::new();
    let page = |k: u32, text: &str| json!({"k": k, "text": text});
    sandbox.write_rows("a.jsonl", &[page(1, "A b. C d. E f."), page(2, "G h. I j. K l."), page(2, "M n. O p.")]);
    sandbox.write_rows("b.jsonl", &[page(1, "Q r.")]);
    sandbox.ok("convert a.jsonl a.tatami --chunk 2");
    for (c, first) in [("c", "a.jsonl --chunk 2"), ("d", "a.tatami"), ("e", "a.jsonl --chunk 2 --sort-key text")] {
        sandbox.ok(&format!("collection add {c} {first} --key k"));
        assert_eq!(sandbox.column(&format!("get {c} 2 1"), "text"), ["M n.", "O p.", "A b.", "C d.", "E f."]);
        sandbox.fails(&format!("collection add {c} b.jsonl"), 1, &["\"chunk\""]);
        sandbox.ok(&format!("collection add {c} b.jsonl --chunk 2"));
        assert_eq!(sandbox.column(&format!("cat {c}"), "text"), ["M n.", "O p.", "Q r."]);
        assert_eq!(sandbox.column(&format!("collection delete {c} --where chunk=1 --purge"), "deleted"), [2]);
    }
}
