//! The rewrites of the syntax tree.

use std::sync::Arc;

use tatami::arrow::array::{ArrayRef, Int64Array, RecordBatch};

use super::{answers, answers_over, is_mended, is_refused, write};

#[test]
fn an_outer_column_needs_its_full_name() {
    is_mended("SELECT id FROM t WHERE EXISTS (SELECT 1 FROM (SELECT 2 AS t) o WHERE o.t = t.id)", "2");
    let structs = "SELECT id, {'n': id + 1} AS s FROM t";
    is_mended(&format!("SELECT id FROM ({structs}) a WHERE NOT EXISTS (SELECT 1 FROM t WHERE t.id = a.s.n)"), "2");
}

#[test]
fn a_semi_join_needs_a_side() {
    is_mended("SELECT id FROM t SEMI JOIN (SELECT 1 AS n) ON id = n", "1");
    is_mended("SELECT id FROM (t ANTI JOIN (SELECT 1 AS n) ON id = n) ORDER BY 1", "0 2");
}

#[test]
fn digit_groups_need_refusing() {
    is_refused("SELECT 1_000", "1_000 is not a number");
}

#[test]
fn a_field_of_a_call_needs_its_name_as_text() {
    is_mended("SELECT named_struct('words', 7).Words", "7");
}

#[test]
fn a_long_number_needs_to_be_a_decimal() {
    is_mended("SELECT 123456789012345678901234567890", "123456789012345678901234567890");
}

#[test]
fn a_literal_that_is_cast_to_a_decimal_needs_to_be_text() {
    is_mended("SELECT CAST(1.005 AS DECIMAL(5, 2))", "1.01");
}

#[test]
fn an_unquoted_name_needs_its_case_kept() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("t.tatami");
    write(&path, &RecordBatch::try_from_iter([("UserId", Arc::new(Int64Array::from(vec![7])) as ArrayRef)]).unwrap());
    let (ours, theirs) = answers_over(tatami::open(&path).unwrap(), "SELECT UserId, userid + 1 FROM t");
    assert_eq!(ours.as_deref(), Ok("7 8"));
    assert_ne!(theirs, ours, "DataFusion now finds a column in any case");
}

#[test]
fn fetch_needs_to_be_a_limit() {
    is_mended("SELECT id FROM t FETCH FIRST 2 ROWS ONLY", "0 1");
}

#[test]
fn a_sort_key_after_distinct_needs_to_be_a_position() {
    is_mended("SELECT DISTINCT CAST(id AS INT) FROM t ORDER BY CAST(id AS INT) DESC", "2 1 0");
}

#[test]
fn a_repeated_result_needs_a_name() {
    is_mended("SELECT id, id::DOUBLE FROM t WHERE id = 1", "1 1.0");
}

#[test]
fn clauses_that_would_be_ignored_need_refusing() {
    is_refused("SELECT id FROM t PREWHERE id = 1", "not supported: PREWHERE");
    is_refused("SELECT id FROM t TABLESAMPLE (1 ROWS)", "not supported: TABLESAMPLE");
}

#[test]
fn the_key_of_an_outer_join_needs_both_sides() {
    is_mended("SELECT id FROM t FULL JOIN (SELECT 7 AS id) u USING (id) ORDER BY 1", "0 1 2 7");
    is_mended("SELECT id FROM t NATURAL RIGHT JOIN (SELECT 7 AS id) u", "7");
}

#[test]
fn a_key_in_where_needs_its_table() {
    let query = "SELECT count(*) FROM t JOIN t u USING (id) WHERE id > 0";
    let (ours, theirs) = answers(query);
    assert_eq!(ours.as_deref(), Ok("2"));
    assert!(theirs.is_err(), "DataFusion no longer calls the key ambiguous");
    is_mended("SELECT id FROM (t FULL JOIN (SELECT 7 AS id) u USING (id)) WHERE id > 1 ORDER BY 1", "2 7");
}
