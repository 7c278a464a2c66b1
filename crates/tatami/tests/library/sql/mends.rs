//! Each mend of DataFusion, beside DataFusion by itself. A test here fails once its mend is no longer needed.

use std::sync::Arc;

use tatami::arrow::array::{ArrayRef, Int64Array, ListArray, RecordBatch};
use tatami::arrow::datatypes::Int64Type;
use tatami::arrow::util::display::array_value_to_string;
use tatami::sql::TableProvider;
use tatami::sql::datafusion::prelude::{SessionConfig, SessionContext};
use tatami::{Context, Dataset, WriterOptions};

/// The values of a result, row by row, or its error.
type Answer = Result<String, String>;

fn printed(batches: &[RecordBatch]) -> String {
    let mut values = Vec::new();
    for batch in batches {
        for row in 0..batch.num_rows() {
            values.extend(batch.columns().iter().map(|column| array_value_to_string(column, row).unwrap()));
        }
    }
    values.join(" ")
}

fn by_tatami(table: &Dataset, query: &str) -> Answer {
    let run = || {
        let context = Context::new()?;
        context.register("t", table.clone())?;
        context.sql(query)?.collect::<tatami::Result<Vec<_>>>()
    };
    run().map(|batches| printed(&batches)).map_err(|error| error.to_string())
}

fn by_datafusion(table: &Dataset, query: &str) -> Answer {
    let config = SessionConfig::new().with_target_partitions(1).set_str("datafusion.execution.time_zone", "UTC");
    let session = SessionContext::new_with_config(config);
    session.register_table("t", Arc::new(TableProvider::from(table.clone()))).unwrap();
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let batches = runtime.block_on(async { session.sql(query).await?.collect().await });
    batches.map(|batches| printed(&batches)).map_err(|error| error.to_string())
}

/// Answers over a table `t` in which `id` is 0, 1 and 2, and `l` is `[1]`, `[2]` and `[NULL]`.
fn answers(query: &str) -> (Answer, Answer) {
    let lists = ListArray::from_iter_primitive::<Int64Type, _, _>([Some(1), Some(2), None].map(|item| Some([item])));
    let ids = Int64Array::from(vec![0, 1, 2]);
    let batch = RecordBatch::try_from_iter([("id", Arc::new(ids) as ArrayRef), ("l", Arc::new(lists))]).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("t.tatami");
    let mut writer = WriterOptions::default().create(&path, batch.schema()).unwrap();
    writer.write(&batch).unwrap();
    writer.commit().unwrap();
    let table = tatami::open(&path).unwrap();
    (by_tatami(&table, query), by_datafusion(&table, query))
}

#[track_caller]
fn is_mended(query: &str, expected: &str) {
    let (ours, theirs) = answers(query);
    assert_eq!(ours.as_deref(), Ok(expected), "{query}");
    assert_ne!(theirs, ours, "DataFusion now gets this right by itself, so its mend can go: {query}");
}

#[test]
fn a_join_on_a_nested_key_needs_dynamic_filters_turned_off() {
    // A scan applies a join's filter only if that spares it reading other columns.
    is_mended("SELECT sum(a.id + b.id) FROM t a JOIN t b ON a.l = b.l", "6");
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
}

#[test]
fn the_hour_of_a_duration_needs_its_days_taken_off() {
    is_mended("SELECT extract(hour FROM TIMESTAMP '2024-01-03 03:00:00' - TIMESTAMP '2024-01-01')", "3");
}

#[test]
fn an_outer_column_needs_its_full_name() {
    is_mended("SELECT id FROM t WHERE EXISTS (SELECT 1 FROM (SELECT 2 AS t) o WHERE o.t = t.id)", "2");
    let structs = "SELECT id, {'n': id + 1} AS s FROM t";
    is_mended(&format!("SELECT id FROM ({structs}) a WHERE NOT EXISTS (SELECT 1 FROM t WHERE t.id = a.s.n)"), "2");
}

#[test]
fn unnest_beside_its_table_needs_to_be_applied_to_its_rows() {
    is_mended("SELECT id, n FROM t, unnest(t.l) AS u(n) WHERE n > 0", "0 1 1 2");
}

#[test]
fn a_semi_join_needs_a_side() {
    is_mended("SELECT id FROM t SEMI JOIN (SELECT 1 AS n) ON id = n", "1");
}

#[test]
fn what_cannot_be_run_is_named_with_another_way_to_write_it() {
    for (query, words) in [
        ("SELECT * FROM t PIVOT (sum(id) FOR id IN (1))", "not supported: PIVOT"),
        ("SELECT * FROM t UNPIVOT (v FOR k IN (id))", "not supported: UNPIVOT"),
        ("SELECT INTERVAL (id) DAY FROM t", "INTERVAL with a computed length"),
        ("SELECT INTERVAL '1 day' * INTERVAL '1 day' FROM t", "multiplying or dividing an interval"),
    ] {
        let message = answers(query).0.unwrap_err();
        assert!(message.contains(words), "{query}: {message}");
    }
}

#[test]
fn a_value_is_not_taken_for_the_words_of_an_error() {
    for value in ["Unsupported interval argument", "Invalid interval arithmetic operation", "f(Some(1), None)"] {
        let message = answers(&format!("SELECT CAST('{value}' AS INT)")).0.unwrap_err();
        assert!(message.contains(value) && !message.contains("not supported"), "{message}");
    }
}

#[test]
fn messages_need_their_data_structures_taken_out() {
    for (query, words) in [
        ("SELECT id FROM t a WHERE id IN (SELECT id FROM t b WHERE b.l = a.l LIMIT 1)", "QUALIFY row_number()"),
        ("SELECT 'a' COLLATE nocase", "not supported: Collate, near line 1, column 8"),
    ] {
        let (ours, theirs) = answers(query);
        let message = ours.unwrap_err();
        assert!(message.contains(words) && !message.contains('{'), "{message}");
        assert!(theirs.unwrap_err().contains(" { "), "DataFusion now says this plainly: {query}");
    }
}
