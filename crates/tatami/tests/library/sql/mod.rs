//! The SQL session and the table provider.

mod mends;

use std::sync::Arc;

use tatami::arrow::array::{AsArray, RecordBatch, record_batch};
use tatami::arrow::datatypes::{DataType, Int64Type};
use tatami::internal::{is_complete, statements};
use tatami::sql::TableProvider;
use tatami::sql::datafusion::prelude::SessionContext;
use tatami::{Context, ErrorKind, Resources, Rows, WriterOptions};

fn only_value(rows: Rows) -> i64 {
    let batches: Vec<RecordBatch> = rows.map(Result::unwrap).collect();
    batches[0].column(0).as_primitive::<Int64Type>().value(0)
}

#[test]
fn read_csv_opts_takes_a_type_for_each_column() {
    let (folder, context) = (tempfile::tempdir().unwrap(), Context::new().unwrap());
    let path = folder.path().join("data.txt");
    std::fs::write(&path, "7|2\n8|3\n").unwrap();
    let table = context.read_csv_opts(&path, '|', false, Some(&[DataType::Utf8, DataType::Int8])).unwrap();
    let expected = record_batch!(("column_1", Utf8, ["7", "8"]), ("column_2", Int8, [2, 3])).unwrap();
    assert_eq!(table.rows().unwrap().next().unwrap().unwrap().columns(), expected.columns());
    table.register("t").unwrap();
    assert_eq!(only_value(context.sql("CREATE VIEW v AS SELECT * FROM t; SELECT sum(column_2) FROM v").unwrap()), 5);
    assert!(context.read_csv_opts(&path, '|', false, Some(&[DataType::Utf8])).is_err());
}

#[test]
fn a_dataset_is_a_table_here_and_in_an_async_session_of_ones_own() {
    let folder = tempfile::tempdir().unwrap();
    let (path, batch) = (folder.path().join("n.tatami"), record_batch!(("n", Int64, [1, 2, 4])).unwrap());
    let mut writer = WriterOptions::default().create(&path, batch.schema()).unwrap();
    writer.write(&batch).unwrap();
    writer.commit().unwrap();
    let (dataset, query) = (tatami::open(&path).unwrap(), "SELECT sum(n) FROM t WHERE n > 1");
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
        let context = Context::new().unwrap();
        context.register("t", dataset.clone()).unwrap();
        assert_eq!(only_value(context.sql(query).unwrap()), 6);

        let own = SessionContext::new();
        own.register_table("t", Arc::new(TableProvider::from(dataset))).unwrap();
        assert_eq!(only_value(own.sql(query).await.unwrap().collect().await.unwrap().remove(0).into()), 6);
    });
}

#[test]
fn an_endless_query_can_be_cancelled() {
    let resources = Resources::default();
    let context = Context::new().unwrap().with_resources(resources.clone());
    let mut rows = context.sql("SELECT sum(value) FROM range(1000000000000000)").unwrap();
    resources.cancel.cancel();
    assert_eq!(rows.next().unwrap().unwrap_err().kind(), ErrorKind::Cancelled);
}

#[test]
fn scripts_split_at_semicolons_outside_quotes_and_comments() {
    assert_eq!(statements("a 'é;';\r\n/* ; */ b\n\"c;\" ;; -- d;"), ["a 'é;'", "b\n\"c;\" "]);
    assert_eq!(statements("a; b 'open;"), ["a", "b 'open;"]);
    assert_eq!(["a;", "a; -- b", "", "a", "a ';"].map(is_complete), [true, true, true, false, false]);
}

#[test]
fn a_registered_dataset_has_row_numbers_and_matches() {
    let (folder, context) = (tempfile::tempdir().unwrap(), Context::new().unwrap());
    let path = folder.path().join("n.tatami");
    let batch = record_batch!(("n", Int64, [1, 2, 4]), ("body", Utf8, ["fox", "cat", "fox"])).unwrap();
    let mut writer = WriterOptions::default().index("body", 1.0).create(&path, batch.schema()).unwrap();
    writer.write(&batch).unwrap();
    writer.commit().unwrap();
    context.register("t", tatami::open(&path).unwrap()).unwrap();
    let value = |query| only_value(context.sql(query).unwrap());
    assert_eq!(value("SELECT sum(t.n) FROM T WHERE match('fox')"), 5);
    assert_eq!(value("SELECT a.n FROM t a JOIN t b ON a._row = b._row + 1 WHERE b.match('cat')"), 4);
    assert_eq!(value("WITH t AS (SELECT 7 AS _row) SELECT _row FROM t"), 7);
    assert_eq!(context.sql("SELECT * FROM t WHERE _row = 1").unwrap().schema().fields().len(), 2);
}

#[test]
fn a_source_that_stays_open_is_never_out_of_date() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, number: i64| {
        let batch = record_batch!(("n", Int64, [number]), ("text", Utf8, ["oak"])).unwrap();
        let unfinished = folder.path().join("unfinished");
        let mut writer = WriterOptions::default().index("text", 1.0).create(&unfinished, batch.schema()).unwrap();
        writer.write(&batch).unwrap();
        writer.commit().unwrap();
        std::fs::rename(unfinished, folder.path().join(name)).unwrap();
    };
    let context = Context::new().unwrap();
    let sum = |name: &str| {
        let path = folder.path().join(name).display().to_string();
        let [scanned, found] = [format!("'{path}'"), format!("search('{path}', 'oak')")].map(|table| {
            context.sql(&format!("SELECT sum(n) FROM {table}")).map(only_value).map_err(|error| error.kind())
        });
        assert_eq!(scanned, found);
        scanned
    };
    write("a.tatami", 1);
    assert_eq!([sum("a.tatami"), sum("*.tatami")], [Ok(1), Ok(1)]);
    write("a.tatami", 2);
    write("b.tatami", 4);
    assert_eq!([sum("a.tatami"), sum("*.tatami")], [Ok(2), Ok(6)]);
    std::fs::remove_file(folder.path().join("a.tatami")).unwrap();
    assert_eq!([sum("a.tatami"), sum("*.tatami")], [Err(ErrorKind::NotFound), Ok(4)]);
}

#[test]
fn a_large_float_stays_one_as_a_parameter() {
    for float in [1e14, -1e15, 1_234_567_890_123_456.0, 0.1] {
        let row = record_batch!(("1", Float64, [float])).unwrap();
        let statement = tatami::sql::bind("SELECT ?", &row).unwrap();
        let answer = Context::new().unwrap().sql(&statement).unwrap().next().unwrap().unwrap();
        assert_eq!(answer.column(0), row.column(0), "{statement}");
    }
}

#[test]
fn a_search_that_sorts_all_rows_of_an_open_dataset_needs_no_index() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("numbers.tatami");
    let batch = record_batch!(("n", Int64, [3, 9, 5])).unwrap();
    let mut writer = WriterOptions::default().create(&path, batch.schema()).unwrap();
    writer.write(&batch).unwrap();
    writer.commit().unwrap();
    let context = Context::new().unwrap();
    context.register("numbers", tatami::open(&path).unwrap()).unwrap();
    assert_eq!(only_value(context.sql("SELECT n FROM search('numbers', sort => 'n:desc') LIMIT 1").unwrap()), 9);
}
