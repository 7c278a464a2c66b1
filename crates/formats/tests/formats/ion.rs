//! Amazon Ion.

use ion_rs::{Element, v1_0};

use crate::sandbox::{Sandbox, assert_has, damaged, filler};

const TEXT: &str = r#"$ion_1_0 // a comment }
    row::{id: 1, kind: 'two }', price: 12.50, at: 2024-01-15T09:30:00.123456+02:00, raw: {{ AAH/ }}, s: '''a}''' '''b'''}
    /* { */ {id: -2, kind: null.symbol, price: -1d-9, at: 1999-12-31, mixed: [1, {x: (a 2e0)}]}"#;

fn binary(text: &str) -> Vec<u8> {
    Element::read_all(text).unwrap().encode_as(v1_0::Binary).unwrap()
}

#[test]
fn text_and_binary_give_the_same_rows() {
    let expected = r#"{"id":1,"kind":"two }","price":12.5,"at":"2024-01-15T07:30:00.123456Z","raw":"AAH/","s":"a}b","mixed":null}
{"id":-2,"kind":null,"price":-1e-9,"at":"1999-12-31T00:00:00.000000Z","raw":null,"s":null,"mixed":[1,{"x":["a",2.0]}]}
"#;
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.put("a", TEXT).rows("a"), expected);
    assert_eq!(sandbox.put("a", binary(TEXT)).rows("a"), expected);
    assert_has(&sandbox.types("a"), &["at:Timestamp(µs, \"UTC\") raw:Binary"]);
}

#[test]
fn symbols_carry_over_from_chunk_to_chunk() {
    let sandbox = Sandbox::new();
    let rows = |name: &str| format!("{{{name}: \"{}\"}} ", filler()).repeat(120);
    let extended = format!(
        "$ion_symbol_table::{{symbols: [\"a\"]}} {} $ion_symbol_table::{{imports: $ion_symbol_table, symbols: [\"b\"]}} {} {{$10: \"\"}}",
        rows("$10"),
        rows("$11")
    );
    for content in [extended.into_bytes(), [binary(&rows("a")), binary(&rows("b")), binary("{a: \"\"}")].concat()] {
        let read = sandbox.put("a.ion", content).rows("a.ion");
        assert_eq!([r#""a":"x"#, r#""b":"x"#, r#""a":"""#].map(|field| read.matches(field).count()), [120, 120, 1]);
    }
}

#[test]
fn nesting_is_limited() {
    let sandbox = Sandbox::new();
    let nested = |depth| format!("{{a: {}{}}}", "[".repeat(depth), "]".repeat(depth));
    assert_has(&sandbox.put("a.ion", nested(63)).rows("a.ion"), &["[[[]]]"]);
    assert_has(&sandbox.put("a.ion", nested(1_000_000)).error("a.ion"), &["record 1", "limit of 64"]);
    let lists = (0..100).fold(vec![0xb0], |inner, _| {
        [&[0xbe, (inner.len() >> 7) as u8, inner.len() as u8 | 0x80], &inner[..]].concat()
    });
    assert_has(&sandbox.put("a.ion", [&[0xe0, 1, 0, 0xea], &lists[..]].concat()).error("a.ion"), &["limit of 64"]);
}

#[test]
fn damage_gives_rows_or_an_error() {
    let sandbox = Sandbox::new();
    assert_has(&sandbox.put("a.ion", "{a: 1} {a: ").error("a.ion"), &["a.ion, record 2: not valid Ion"]);
    for bytes in damaged(&binary(TEXT)).chain(damaged(TEXT.as_bytes())) {
        sandbox.put("a.ion", bytes).batches("a.ion").err().inspect(|error| assert_has(&error.message(), &["a.ion"]));
    }
}
