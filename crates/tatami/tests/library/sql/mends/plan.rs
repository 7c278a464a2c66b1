//! The rewrites of the logical plan.

use std::sync::Arc;

use tatami::Context;
use tatami::arrow::array::{ArrayRef, DictionaryArray, RecordBatch};
use tatami::arrow::datatypes::Int8Type;
use tatami::sql::datafusion::prelude::SessionContext;

use super::{answers, answers_over, by_datafusion, by_tatami, is_mended, is_refused, plain_config, printed, write};

#[test]
fn a_join_on_a_nested_key_needs_dynamic_filters_turned_off() {
    // A scan applies a join's filter only if that spares it reading other columns.
    is_mended("SELECT sum(a.id + b.id) FROM t a JOIN t b ON a.l = b.l", "6");
}

#[test]
fn a_field_in_a_computed_join_key_needs_its_table() {
    let structs = "(SELECT id, {'n': id} AS s FROM t) a";
    is_mended(&format!("SELECT a.id FROM {structs} JOIN t ON t.id = a.s.n + 1 ORDER BY 1"), "0 1");
    for condition in ["EXISTS (SELECT 1 FROM t WHERE t.id = abs(a.s.n + 1))", "s.n + 1 IN (SELECT id FROM t)"] {
        let (ours, _) = answers(&format!("SELECT id FROM {structs} WHERE {condition} ORDER BY 1"));
        assert_eq!(ours.as_deref(), Ok("0 1"), "{condition}");
    }
}

#[test]
fn the_bounds_of_nested_values_need_one_order() {
    is_mended("SELECT count(*) FROM t WHERE l >= (SELECT min(l) FROM t)", "3");
}

#[test]
fn nested_values_need_sort_keys() {
    is_mended("SELECT id FROM t WHERE l > [1]", "1 2");
    is_mended("SELECT id FROM t WHERE l > ALL (SELECT l FROM t WHERE id < 2)", "2");
    is_mended("SELECT id FROM t ORDER BY l NULLS FIRST", "0 1 2");
    is_mended("SELECT greatest(l, [1])[1] IS NULL FROM t", "false false true");
    is_mended("SELECT max({'n': l[1]})['n'] IS NULL FROM t", "true");
    is_mended("SELECT rank() OVER (ORDER BY {'n': -id}) FROM t ORDER BY id", "3 2 1");
}

#[test]
fn a_literal_beside_a_decimal_needs_to_become_one() {
    is_mended("SELECT CAST('1.15'::DECIMAL(10, 2) * 100.0 AS BIGINT)", "115");
    is_mended("SELECT coalesce(NULL::DECIMAL(10, 2), 99999999.99)", "99999999.99");
}

#[test]
fn a_literal_that_is_rounded_or_compared_needs_decimals() {
    is_mended("SELECT CAST(id * 1.15 * 100 AS INT) FROM t", "0 115 230");
    is_mended("SELECT round(1.005, 2)", "1.01");
    is_mended("SELECT id FROM t WHERE (id + 1) * 0.1 = 0.3", "2");
}

#[test]
fn a_decimal_beside_a_float_needs_to_become_one() {
    let tiny = "WITH s AS (SELECT id * 1e-20::DOUBLE / 1 AS x, 0::DECIMAL(5, 2) AS zero FROM t)";
    is_mended(&format!("{tiny} SELECT coalesce(x, zero) > 0 FROM s"), "false true true");
    is_mended(&format!("{tiny} SELECT count(*) FROM s WHERE x IN (SELECT zero FROM s)"), "1");
    is_mended(&format!("{tiny} SELECT count(*) FROM (SELECT x FROM s UNION SELECT zero FROM s)"), "3");
    is_mended(&format!("{tiny} SELECT count(*) FROM (SELECT x FROM s EXCEPT SELECT zero FROM s)"), "2");
}

#[test]
fn sums_need_a_wider_type() {
    for summed in ["'9e37'::DECIMAL(38, 0)", "arrow_cast(9e6, 'Decimal32(9, 2)')"] {
        let (ours, theirs) = answers(&format!("SELECT sum(v) FROM (SELECT {summed} AS v FROM t)"));
        assert!(ours.is_err() && theirs.is_ok(), "{summed}: {ours:?} and {theirs:?}");
    }
    let ages = "SELECT arrow_cast(9000000000000000000, 'Duration(Nanosecond)') AS v FROM t";
    is_mended(&format!("SELECT arrow_cast(avg(v), 'Int64') FROM ({ages})"), "9000000000000000000");
}

#[test]
fn a_date_plus_hours_needs_a_finer_type() {
    is_mended("SELECT DATE '2024-01-01' + INTERVAL '12 hours'", "2024-01-01T12:00:00");
    is_mended("SELECT '2024-01-01'::TIMESTAMP(0) + INTERVAL '500 milliseconds'", "2024-01-01T00:00:00.500");
}

#[test]
fn a_computed_time_with_no_zone_needs_the_zone_that_it_meets() {
    let noon_in_oslo = "TIMESTAMP '2024-01-01 12:00:00' AT TIME ZONE 'Europe/Oslo'";
    is_mended(&format!("SELECT {noon_in_oslo} = TIMESTAMP '2024-01-01 11:00:00' + INTERVAL '1 hour'"), "true");
    let midnight_in_oslo = "TIMESTAMP '2024-01-02' AT TIME ZONE 'Europe/Oslo'";
    is_mended(&format!("SELECT DATE '2024-01-01' + id::INT = ({midnight_in_oslo}) FROM t"), "false true false");
}

#[test]
fn the_hour_of_a_duration_needs_its_days_taken_off() {
    is_mended("SELECT extract(hour FROM TIMESTAMP '2024-01-03 03:00:00' - TIMESTAMP '2024-01-01')", "3");
}

#[test]
fn unnest_beside_its_table_needs_to_be_applied_to_its_rows() {
    is_mended("SELECT id, n FROM t, unnest(t.l) AS u(n) WHERE n > 0", "0 1 1 2");
}

#[test]
fn set_operations_with_all_need_their_copies_counted() {
    is_mended("SELECT id * 0 FROM t EXCEPT ALL SELECT 0", "0 0");
    is_mended("SELECT id * 0 FROM t INTERSECT ALL SELECT 0", "0");
}

#[test]
fn every_nan_needs_to_be_the_greatest_float() {
    let floats = "WITH s AS (SELECT id, CASE id WHEN 0 THEN -('NaN'::DOUBLE) ELSE id::DOUBLE END AS x FROM t)";
    is_mended(&format!("{floats} SELECT id FROM s ORDER BY x"), "1 2 0");
    is_mended(&format!("{floats} SELECT x > 1 FROM s"), "true false true");
    is_mended(&format!("{floats} SELECT min(x) FROM s"), "1.0");
}

#[test]
fn the_two_zeros_need_to_be_one_value() {
    let zeros = "WITH s AS (SELECT id, (id - 1)::DOUBLE * 0 AS x FROM t)";
    is_mended(&format!("{zeros} SELECT id FROM s ORDER BY x, id DESC"), "2 1 0");
}

#[test]
fn intervals_need_to_compare_by_their_length() {
    is_mended("SELECT INTERVAL '25 hours' > INTERVAL '1 day'", "true");
}

#[test]
fn dictionaries_that_meet_need_wider_keys() {
    let folder = tempfile::tempdir().unwrap();
    for file in ["a", "b"] {
        let labels: Vec<String> = (0..100).map(|number| format!("{file}{number:02}")).collect();
        let column: DictionaryArray<Int8Type> = labels.iter().map(String::as_str).collect();
        let batch = RecordBatch::try_from_iter([("label", Arc::new(column) as ArrayRef)]).unwrap();
        write(&folder.path().join(format!("{file}.tatami")), &batch);
    }
    let table = tatami::open(folder.path().join("*.tatami")).unwrap();
    let (ours, theirs) = answers_over(table, "SELECT label FROM t GROUP BY label ORDER BY label LIMIT 1 OFFSET 150");
    assert_eq!(ours.as_deref(), Ok("b50"));
    assert_ne!(theirs, ours, "DataFusion now widens keys by itself");
}

#[test]
fn a_literal_needs_the_type_that_it_is_compared_with() {
    // Floats cannot tell 2^53 from the integer after it.
    is_mended("SELECT id + 9007199254740992 = 9007199254740992e0 FROM t", "true false false");
    is_mended("SELECT id + 9007199254740992 IN (9007199254740992e0, 0.5) FROM t", "true false false");
    is_mended("SELECT (id * 0.5 + 0.1)::REAL = 0.1 FROM t", "true false false");
}

#[test]
fn a_sum_of_literals_needs_to_be_exact() {
    is_mended("SELECT 0.06 + 0.01", "0.07");
}

#[test]
fn a_pattern_needs_a_backslash_as_its_escape() {
    is_mended("SELECT id || '%' LIKE '1!%' ESCAPE '!' FROM t", "false true false");
}

#[test]
fn an_integer_and_a_float_need_to_compare_by_value() {
    let numbers = "SELECT id + 9007199254740992 AS n, (id * 0 + 9007199254740992)::DOUBLE AS x FROM t";
    is_mended(&format!("SELECT n = x FROM ({numbers})"), "true false false");
}

#[test]
fn a_column_with_no_zone_stays_in_utc_as_in_datafusion() {
    let noon_in_oslo = "TIMESTAMP '2024-01-01 12:00:00' AT TIME ZONE 'Europe/Oslo'";
    let times = format!("SELECT TIMESTAMP '2024-01-01 11:00:00' AS plain, {noon_in_oslo} AS zoned");
    let (ours, theirs) = answers(&format!("SELECT plain = zoned FROM ({times})"));
    assert_eq!(ours.as_deref(), Ok("true"));
    assert_eq!(ours, theirs);
}

#[test]
fn a_difference_of_instants_needs_one_zone() {
    let in_seconds = r#"arrow_cast(7200, 'Timestamp(Second, Some("UTC"))')"#;
    let in_milliseconds = r#"arrow_cast(3600000, 'Timestamp(Millisecond, Some("Europe/Oslo"))')"#;
    is_mended(&format!("SELECT {in_seconds} - {in_milliseconds}"), "PT3600S");
}

#[test]
fn groups_from_several_partitions_need_sorting() {
    let query = "SELECT value % 10, count(*) FROM range(100000) GROUP BY 1";
    let sorted = (0..10).map(|key| format!("{key} 10000")).collect::<Vec<_>>().join(" ");
    assert_eq!(printed(by_tatami(&Context::new().unwrap(), query)).as_ref(), Ok(&sorted));
    let by_partitions = |partitions| {
        let session = SessionContext::new_with_config(plain_config().with_target_partitions(partitions));
        printed(by_datafusion(&session, query)).unwrap()
    };
    assert_ne!(by_partitions(1), by_partitions(4), "DataFusion's order no longer depends on its threads");
}

#[test]
fn the_order_of_a_subquery_needs_to_be_kept() {
    let query = "SELECT array_agg(value) FROM (SELECT value FROM range(3) ORDER BY value DESC)";
    assert_eq!(printed(by_tatami(&Context::new().unwrap(), query)).as_deref(), Ok("[2, 1, 0]"));
    let session = SessionContext::new_with_config(plain_config().with_enable_subquery_sort_elimination(false));
    assert_eq!(printed(by_datafusion(&session, query)).as_deref(), Ok("[0, 1, 2]"), "the setting is now enough");
}

#[test]
fn integer_arithmetic_needs_checking() {
    is_refused("SELECT id + 9223372036854775807 FROM t", "overflow");
    is_refused("SELECT -9223372036854775807 - id FROM t", "overflow");
    is_refused("SELECT id * 9223372036854775807 FROM t", "overflow");
    is_refused("SELECT -((id - 128)::TINYINT) FROM t", "overflow");
    is_refused("SELECT sum(9223372036854775807 - id) FROM t", "out of range");
}

#[test]
fn shifts_need_checking() {
    is_refused("SELECT 1 << 70", "1 << 70 needs a count from 0 to 63");
    is_refused("SELECT id >> 64 FROM t", "0 >> 64 needs a count from 0 to 63");
    is_refused("SELECT 1 << (id - 1) FROM t", "1 << -1 needs a count from 0 to 63");
    is_refused("SELECT id << 62 FROM t", "2 << 62 does not fit Int64");
    is_refused("SELECT 1::TINYINT << 7::TINYINT", "1 << 7 does not fit Int8");
}

#[test]
fn shifts_that_fit_are_as_in_datafusion() {
    let query = "SELECT (id - 1) << 62, (-8) >> id, l[1] << 1, 1 << NULL, 1::BIGINT UNSIGNED << 63 FROM t";
    let (ours, theirs) = answers(query);
    assert_eq!(ours.unwrap(), theirs.unwrap());
}

#[test]
fn a_sliding_window_of_floats_needs_no_subtraction() {
    for first in ["1e30", "'NaN'::DOUBLE"] {
        let floats = format!("SELECT id, CASE id WHEN 0 THEN {first} ELSE id::DOUBLE END AS x FROM t");
        for (function, expected) in [("sum", "3.0"), ("avg", "1.5"), ("var_pop", "0.25")] {
            let window = format!("{function}(x) OVER (ORDER BY id ROWS 1 PRECEDING)");
            is_mended(&format!("SELECT {window} FROM ({floats}) ORDER BY id OFFSET 2"), expected);
        }
    }
}
