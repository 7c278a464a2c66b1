//! JSON Lines, arrays, and the types that are found for them.

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, assert_has, filler, gzip};

/// Enough `{"n":1,...}` lines that `last` comes after the guess.
fn late(last: &str) -> String {
    format!("{{\"n\":1,\"o\":{{\"a\":1}},\"tags\":[],\"pad\":\"{}\"}}\n", filler()).repeat(450) + last
}

#[test]
fn every_layout_gives_the_same_rows() {
    let sandbox = Sandbox::new();
    let layouts = [
        "{\"a\":1,\"b\":\"]}\\\"\"}\n{\"a\":2}",
        "\u{feff}\r\n{\"a\":1,\"b\":\"]}\\\"\"}\r\n \t\r\n{\"a\":2}\r\n",
        "{\"a\":1,\"b\":\"]}\\\"\"}\n\u{feff}{\"a\":2}",
        "[{\"a\":1,\"b\":\"]}\\\"\"},{\"a\":2}]",
        "[\n {\n  \"a\": 1,\n  \"b\": \"]}\\\"\"\n },\n {\"a\": 2}\n]\n",
        "{\n  \"a\": 1,\n  \"b\": \"]}\\\"\"\n}\n{\n  \"a\": 2\n}\n",
        "{\"a\":1,\"b\":\"]}\\\"\"}\r{\"a\":2}\r",
    ];
    for layout in layouts {
        for bytes in [layout.as_bytes().to_vec(), gzip(layout), zstd::encode_all(layout.as_bytes(), 1).unwrap()] {
            assert_eq!(sandbox.put("data", bytes).rows("data"), "{\"a\":1,\"b\":\"]}\\\"\"}\n{\"a\":2,\"b\":null}\n");
        }
    }
}

#[test]
fn no_digit_is_lost() {
    let sandbox = Sandbox::new();
    sandbox.put(
        "a.jsonl",
        "{\"i\":9007199254740993,\"u\":1,\"f\":1,\"t\":9007199254740993,\"h\":-1}\n\
         {\"i\":-1,\"u\":18446744073709551615,\"f\":NaN,\"t\":0.5,\"h\":18446744073709551615}",
    );
    assert_eq!(sandbox.types("a.jsonl"), "i:Int64 u:UInt64 f:Float64 t:Utf8 h:Utf8");
    assert_has(&sandbox.rows("a.jsonl"), &["\"t\":\"9007199254740993\"", "\"u\":18446744073709551615,\"f\":\"NaN\""]);
}

#[test]
fn a_late_value_widens_its_column() {
    let sandbox = Sandbox::new();
    let cases = [
        (r#"{"n":2.5}"#, r#""n":2.5"#),
        (r#"{"n":"007"}"#, r#""n":"007""#),
        (r#"{"n":[1]}"#, r#""n":[1]"#),
        (r#"{"new":true}"#, r#""new":true"#),
        (r#"{"o":{"b":"x"},"tags":["t"]}"#, r#""o":{"a":null,"b":"x"},"tags":["t"]"#),
    ];
    for (last, expected) in cases {
        assert!(!sandbox.put("a.jsonl", late(last)).open("a.jsonl").unwrap().is_settled());
        assert_has(sandbox.rows("a.jsonl").lines().nth(450).unwrap(), &[expected]);
    }
}

#[test]
fn a_job_runs_once_if_the_guess_holds() {
    let (sandbox, mut runs) = (Sandbox::new(), 0);
    let rows = sandbox.put("a.jsonl", late("")).open("a.jsonl").unwrap().attempt(|input| {
        runs += 1;
        input.read(Some(&[]))?.map(|item| Ok(item?.batch.num_rows())).sum()
    });
    assert_eq!((rows.unwrap(), runs), (450usize, 1));
}

fn random_value(random: &mut fastrand::Rng, depth: u32) -> Value {
    match random.u8(..if depth == 0 { 4 } else { 7 }) {
        0 => Value::Null,
        1 => json!(random.i8(..)),
        2 => json!(random.bool()),
        3 => json!(random.choice(["", "é\n\"", "\u{1}🌲"])),
        4 => (0..random.u8(..3)).map(|_| random_value(random, depth - 1)).collect(),
        _ => random_object(random, depth - 1),
    }
}

fn random_object(random: &mut fastrand::Rng, depth: u32) -> Value {
    (0..random.u8(1..4)).map(|_| (random.char('a'..='c').to_string(), random_value(random, depth))).collect()
}

/// Equal, but for added nulls and for single values that became text.
fn is_kept(given: &Value, read: &Value) -> bool {
    match (given, read) {
        (Value::Object(a), Value::Object(b)) => a.keys().chain(b.keys()).all(|key| is_kept(&given[key], &read[key])),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_kept(a, b)),
        (Value::Number(_) | Value::Bool(_), Value::String(text)) => text.parse().ok().as_ref() == Some(given),
        _ => given == read,
    }
}

#[test]
fn random_records_keep_every_value() {
    let (sandbox, mut random) = (Sandbox::new(), fastrand::Rng::with_seed(6));
    for _ in 0..150 {
        let records: Vec<Value> = (0..4).map(|_| random_object(&mut random, 3)).collect();
        // Two files, so that shapes are merged as well as observed.
        sandbox.put("in/1.jsonl", format!("{}\n{}", records[0], records[1]));
        sandbox.put("in/2.json", json!(records[2..]).to_string());
        let read: Vec<Value> = sandbox.rows("in").lines().map(|line| line.parse().unwrap()).collect();
        assert!(is_kept(&json!(records), &json!(read)), "{records:?} became {read:?}");
    }
}

#[test]
fn keys_that_keep_changing_become_a_map() {
    let sandbox = Sandbox::new();
    let lines = (0..3000).map(|n| format!("{{\"id\":{n},\"counts\":{{\"w{n}\":{n}}},\"k{n}\":[{n}]}}\n"));
    sandbox.put("a.jsonl", lines.collect::<String>());
    assert_eq!(sandbox.open("a.jsonl").unwrap().schema().fields().len(), 3);
    let rows = sandbox.rows("a.jsonl");
    assert_eq!(rows.lines().nth(7), Some(r#"{"id":7,"counts":{"w7":7},"_rest":{"k7":[7]}}"#));
}

#[test]
fn a_rare_key_with_a_chosen_type_stays_a_column() {
    let sandbox = Sandbox::new().with_types("k5:int8,k2900:int16");
    sandbox.put("a.jsonl", (0..3000).map(|n| format!("{{\"k{n}\":{n}}}\n")).collect::<String>());
    let rows = sandbox.rows("a.jsonl");
    assert_eq!(rows.lines().nth(5), Some(r#"{"k5":5,"k2900":null,"_rest":{}}"#));
    assert_eq!(rows.lines().nth(2900), Some(r#"{"k5":null,"k2900":2900,"_rest":{}}"#));
}

#[test]
fn deep_nesting_is_kept_as_json_or_refused() {
    let sandbox = Sandbox::new();
    let nested = |depth| format!("{{\"a\":{}1{}}}\n", "[".repeat(depth), "]".repeat(depth));
    assert_eq!(sandbox.put("a.jsonl", nested(150)).rows("a.jsonl"), nested(150));
    assert_has(&sandbox.put("a.jsonl", nested(100_000)).error("a.jsonl"), &["a.jsonl, line 1", "limit of 200"]);
}

#[test]
fn objects_that_lack_most_keys_end_a_batch_early() {
    let full: Value = (0..250).map(|n| (format!("k{n}"), json!(1))).collect();
    let sparse = format!("{}\n", json!({"list": vec![json!({}); 1000]}));
    let sandbox = Sandbox::new();
    let input = sandbox.put("a.jsonl", format!("{}\n{}", json!({"list": [full]}), sparse.repeat(10))).open("a.jsonl");
    assert!(input.unwrap().read(None).unwrap().map(|item| item.unwrap().batch.num_rows()).eq([10, 1]));
}

#[test]
fn keys_are_told_apart_in_any_order_and_spelling() {
    let pad = "x".repeat(40);
    let lines = [r#""a":1,"ab":2"#, r#""ab" : 2, "a":1"#, r#""\u0061":1,"ab":2"#];
    let sandbox = Sandbox::new();
    sandbox.put("a.jsonl", lines.map(|keys| format!("{{{keys},\"{pad}\":0}}\n")).concat());
    assert_eq!(sandbox.rows("a.jsonl"), format!("{{\"a\":1,\"ab\":2,\"{pad}\":0}}\n").repeat(3));
    sandbox.put("a.jsonl", format!("{{\"a\":1,\"b\":1}}\n{{\"b\":1,\"a\":1,\"b\":2,\"{pad}\":0}}"));
    assert_has(&sandbox.error("a.jsonl"), &["line 2", "\"b\" appears twice"]);
}

#[test]
fn an_error_names_file_line_and_cause() {
    let sandbox = Sandbox::new();
    let error = |content: &[u8]| sandbox.put("a.json", content).error("a.json");
    assert_has(
        &error(late("\n{\"n\":\"cu").as_bytes()),
        &["a.json, line 452: the record ends in the middle of a string"],
    );
    assert_has(&error(b"[\n{\"a\":1},\n{\"a\":}\n]"), &["line 3: not valid JSON"]);
    assert_has(&error(b"// rows\n{\"a\":1}"), &["line 1: not valid JSON", "\"// rows\""]);
    assert_has(&error(b"\xfd7zXZ\0\0\0"), &["a.json: the compressed data is cut short"]);
    assert_has(&error(b"[{\"a\":1},"), &["never closed"]);
    assert_has(&error(b"{\"a\":1}\n7"), &["line 2: the record is not an object"]);
    assert_has(&error(b"{\"a\":1,\"a\":2}"), &["line 1", "twice"]);
    assert_has(&error(b"{\"a\":1}\n{\"a\":\"\xe9\"}"), &["line 2", "not UTF-8", "`encoding"]);
    assert_has(&error(&gzip(late(""))[..500]), &["a.json: the compressed data is cut short"]);
    assert_has(&error(b""), &["a.json", "empty"]);
}

#[test]
fn rejects_are_kept_once_and_leave_no_trace() {
    let sandbox = Sandbox::new().with_rejects();
    let cut = r#"{"ghost":1,"o":{"a":"text"},"tags":["#;
    sandbox.put("a.jsonl", format!("{cut}\n{}", late("oops\n{\"n\":0.5}")));
    assert_eq!(sandbox.rows("a.jsonl").lines().count(), 451);
    assert_eq!(sandbox.types("a.jsonl"), r#"n:Float64 o:Struct("a": Int64) tags:List(Null) pad:Utf8"#);
    let kept: Vec<_> = sandbox.rejects().iter().map(|reject| json!([reject["line"], reject["record"]])).collect();
    assert_eq!(kept, [json!([1, cut]), json!([452, "oops"])]);
}

#[test]
fn chosen_types_are_applied_and_never_round() {
    let sandbox =
        Sandbox::new().with_types("v:list<float32>,n:int8,at:timestamp[s, UTC],price:decimal(5,2)").with_rejects();
    let good = r#"{"v":[1,0.5],"n":"007","at":"2024-01-01 01:00+01:00","price":1.5}"#;
    sandbox.put("a.jsonl", [r#"{"v":[9],"n":300}"#, good, r#"{"n":1.5}"#, r#"{"price":0.125}"#].join("\n"));
    assert_eq!(sandbox.rows("a.jsonl"), "{\"v\":[1.0,0.5],\"n\":7,\"at\":\"2024-01-01T00:00:00Z\",\"price\":1.50}\n");
    assert_eq!(sandbox.rejects()[0]["error"], "column \"n\": \"300\" cannot be read as Int8");
    assert_has(&Sandbox::new().with_types("nn:text").put("a.jsonl", good).error("a.jsonl"), &["no column \"nn\""]);
}

#[test]
fn half_of_a_character_is_replaced_and_counted() {
    let sandbox = Sandbox::new();
    sandbox.put(
        "a.jsonl",
        "{\"t\":\"cut \\ud83d\",\"any\":[1]}\n{\"t\":\"\\ude00\\ud83d\\ude00\",\"any\":\"\\ud83d!\"}\n",
    );
    let expected = "{\"t\":\"cut \u{fffd}\",\"any\":[1]}\n{\"t\":\"\u{fffd}😀\",\"any\":\"\\ufffd!\"}\n";
    assert_eq!(sandbox.rows("a.jsonl"), expected);
    assert_has(&sandbox.notes(), &["read as U+FFFD: 3\n"]);
}
