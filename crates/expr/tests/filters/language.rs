//! The corners of the filter language.

use std::sync::Arc;

use arrow::array::{ArrayRef, Float32Array, NullArray, RecordBatch, TimestampSecondArray, record_batch};
use arrow::buffer::BooleanBuffer;
use tatami_expr::{Filter, MAX_FILTER_BYTES, MAX_FILTER_DEPTH, col, matches, parse_keys};
use tatami_runtime::{Error, ErrorKind};

fn pages() -> RecordBatch {
    record_batch!(
        ("user", Utf8, ["Ann", "50%", "a\\b"]),
        ("Status", Int16, [200, 404, 301]),
        ("ok", Boolean, [Some(true), None, Some(false)]),
        ("geo.lat", Float64, [0.3, 0.1 + 0.2, 1e-310]),
        ("say \"hi\"", Int8, [1, 2, 3]),
        ("größe", Int8, [1, 2, 3]),
        ("Id", Int8, [1, 2, 3]),
        ("ID", Int8, [3, 2, 1])
    )
    .unwrap()
}

fn one_column(array: impl arrow::array::Array + 'static) -> RecordBatch {
    RecordBatch::try_from_iter([("x", Arc::new(array) as ArrayRef)]).unwrap()
}

fn run(batch: &RecordBatch, text: &str) -> Result<Vec<usize>, Error> {
    Ok(Filter::parse(text)?.bind(&batch.schema())?.evaluate_batch(batch)?.set_indices().collect())
}

#[track_caller]
fn check(batch: &RecordBatch, cases: &[(&str, &[usize])]) {
    for (text, rows) in cases {
        assert_eq!(run(batch, text).unwrap(), *rows, "{text}");
    }
}

#[test]
fn names_may_be_keywords_quoted_or_in_another_case() {
    let cases: [(_, &[_]); 6] = [
        ("user = 'Ann'", &[0]),
        ("status >= 300", &[1, 2]),
        ("\"say \"\"hi\"\"\" = 2", &[1]),
        ("größe = 3 -- a comment", &[2]),
        ("geo.lat = 0.3", &[0]),
        ("ID = 3", &[0]),
    ];
    check(&pages(), &cases);
}

#[test]
fn operators_bind_as_in_sql() {
    let cases: [(_, &[_]); 9] = [
        ("ok OR status = 404 AND user = 'x'", &[0]),
        ("NOT ok AND status > 0", &[2]),
        ("not (ok) or (status) == 404", &[1, 2]),
        ("status NOT BETWEEN 201 AND 404 AND ok", &[0]),
        ("ok IS NOT TRUE", &[1, 2]),
        ("1=1 AND 2.50 > -3 AND 1e1 = 10", &[0, 1, 2]),
        ("3 IN (Id, ID)", &[0, 2]),
        ("status NOT IN ()", &[0, 1, 2]),
        ("NOT NULL", &[]),
    ];
    check(&pages(), &cases);
}

#[test]
fn like_has_escapes() {
    let cases: [(_, &[_]); 4] = [
        ("user LIKE '%\\%'", &[1]),
        ("user LIKE '50!%' ESCAPE '!'", &[1]),
        ("user LIKE 'a\\_' ESCAPE '!'", &[2]),
        ("user NOT ILIKE 'a%'", &[1]),
    ];
    check(&pages(), &cases);
}

#[test]
fn a_fraction_is_the_float_that_prints_so_and_an_integer_is_itself() {
    let floats = one_column(Float32Array::from(vec![0.1, 16_777_216.0, f32::INFINITY, 0.0]));
    let cases: [(_, &[_]); 7] = [
        ("x = 0.1", &[0]),
        ("x = 16777217", &[]),
        ("x < 16777217", &[0, 1, 3]),
        ("x > 1e300", &[2]),
        ("x = 1e999", &[]),
        ("x < 1e-300", &[3]),
        ("x > -1e-999", &[0, 1, 2, 3]),
    ];
    check(&floats, &cases);
    check(
        &pages(),
        &[("geo.lat = 0.30000000000000004", &[1]), ("geo.lat < 1e-300", &[2]), ("status < 1e999999999", &[0, 1, 2])],
    );
}

#[test]
fn a_time_with_no_offset_is_in_the_columns_zone() {
    let noon_utc = 1_772_366_400;
    let times = one_column(TimestampSecondArray::from(vec![noon_utc - 3600, noon_utc]).with_timezone("Europe/Oslo"));
    check(
        &times,
        &[
            ("x = '2026-03-01 12:00'", &[0]),
            ("x = TIMESTAMP '2026-03-01T12:00Z'", &[1]),
            ("x > DATE '2026-03-01'", &[0, 1]),
        ],
    );
}

#[test]
fn a_column_of_no_type_is_null() {
    check(&one_column(NullArray::new(2)), &[("x IS NULL", &[0, 1]), ("x != 1 OR x NOT LIKE 'a' OR x = x", &[])]);
}

#[test]
fn each_query_has_one_slot_which_conjuncts_keep() {
    let filter = matches("a").or(col("ok").is_null()).and(Filter::parse("NOT match('b') AND MATCH('a')").unwrap());
    assert!(filter.has_match());
    let (batch, sets) = (pages(), [[true, false, true], [false, false, true]].map(BooleanBuffer::from_iter));
    let predicate = filter.bind(&batch.schema()).unwrap();
    assert_eq!(
        (predicate.matches(), filter.columns(), predicate.columns()),
        (&["a".into(), "b".into()][..], vec!["ok"], vec![2])
    );
    let rows = |part: &tatami_expr::Predicate| {
        part.evaluate(&|column| batch.column(column).clone(), 3, &sets).unwrap().set_indices().collect::<Vec<_>>()
    };
    assert_eq!(predicate.conjuncts().iter().map(rows).collect::<Vec<_>>(), [vec![0, 1, 2], vec![0, 1], vec![0, 2]]);
    assert_eq!(rows(&predicate), [0]);
}

#[test]
fn errors_say_where_what_and_what_to_do() {
    for (text, expected) in [
        ("stauts = 1", "no column \"stauts\"\nhint: the nearest name is \"Status\""),
        ("user = \"Ann\"", "text values go in single quotes"),
        ("user = Ann", "text values go in single quotes"),
        ("user = ‘Ann’", "straight single quotes"),
        ("id = 1", "id could be the column \"Id\" or \"ID\""),
        ("user = 1", "column user: 1 is not a value of type Utf8"),
        ("status = 'x'", "'x' is not a value of type Int16"),
        ("status LIKE '2%'", "LIKE needs text"),
        ("user < status", "cannot be compared"),
        ("user.name = 'x'", "has no field name"),
        ("length(user) > 1", "character 1: there is no function length()"),
        ("status + 1 > 2", "character 8: expected AND, OR or the end, found +"),
        ("status IN (SELECT 1)", "a filter has only comparisons"),
        ("ok; DROP TABLE t", "found ;"),
        ("status >", "at its end: expected a column or a value"),
        ("user = 'open", "Unterminated"),
        ("", "expected a column or a value"),
    ] {
        let error = run(&pages(), text).unwrap_err();
        assert!(error.kind() == ErrorKind::Usage && error.to_string().contains(expected), "{text}: {error}");
    }
    assert!(parse_keys(&["seven"], &arrow::datatypes::DataType::Int8).is_err());
}

#[test]
fn long_chains_work_and_the_limits_refuse() {
    let chain: Vec<String> = (0..20_000).map(|status| format!("status = {}", status + 400)).collect();
    check(&pages(), &[(&chain.join(" OR "), &[1])]);
    let nested = |depth| format!("{}ok{}", "ok AND ok OR (".repeat(depth), ") IS NOT FALSE".repeat(depth));
    check(&pages(), &[(&nested(MAX_FILTER_DEPTH), &[0, 1])]);
    for text in [nested(MAX_FILTER_DEPTH + 1), "NOT ".repeat(1000), " ".repeat(MAX_FILTER_BYTES + 1)] {
        assert_eq!(Filter::parse(&text).unwrap_err().kind(), ErrorKind::Limit);
    }
}

#[test]
fn built_filters_print_as_their_text() {
    let filter = col("m").field("a b").between(-1, 2.5).and(col("s").is_in(["it's"]).or(col("a").lt(col("b")).not()));
    let text = r#""m"."a b" >= -1 AND "m"."a b" <= 2.5 AND ("s" IN ('it''s') OR NOT "a" < "b")"#;
    assert_eq!((filter.to_string().as_str(), &Filter::parse(text).unwrap()), (text, &filter));
}

#[test]
fn long_lists_work_whether_their_members_are_near_or_far() {
    let batch = one_column(arrow::array::Int64Array::from(vec![i64::MIN, -65, -64, 0, 1, 640, 641, i64::MAX]));
    for (extra, expected) in [(0, &[2, 3, 5][..]), (i64::MAX, &[2, 3, 5, 7])] {
        let predicate = col("x").is_in((-1..=10).map(|n| n * 64).chain([extra])).bind(&batch.schema()).unwrap();
        assert_eq!(predicate.evaluate_batch(&batch).unwrap().set_indices().collect::<Vec<_>>(), expected);
    }
}
