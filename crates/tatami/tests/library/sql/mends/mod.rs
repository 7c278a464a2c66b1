//! Each mend of DataFusion, beside DataFusion by itself. A test here fails once its mend is no longer needed.
//!
//! The modules are named for the folders of `tatami-sql`, in which each mend names its tests.

mod error;
mod plan;
mod session;
mod syntax;

use std::path::Path;
use std::sync::Arc;

use tatami::arrow::array::{ArrayRef, Int64Array, ListArray, RecordBatch};
use tatami::arrow::datatypes::Int64Type;
use tatami::arrow::util::display::array_value_to_string;
use tatami::sql::TableProvider;
use tatami::sql::datafusion::prelude::{SessionConfig, SessionContext};
use tatami::{Context, Dataset, WriterOptions};

/// The batches of a result, or its error.
type QueryResult = Result<Vec<RecordBatch>, String>;

/// The values of a result, row by row, or its error.
type Printed = Result<String, String>;

fn printed(batches: QueryResult) -> Printed {
    let mut values = Vec::new();
    for batch in batches? {
        for row in 0..batch.num_rows() {
            values.extend(batch.columns().iter().map(|column| array_value_to_string(column, row).unwrap()));
        }
    }
    Ok(values.join(" "))
}

fn by_tatami(context: &Context, query: &str) -> QueryResult {
    let batches = context.sql(query).and_then(Iterator::collect::<tatami::Result<Vec<_>>>);
    batches.map_err(|error| error.to_string())
}

fn by_datafusion(session: &SessionContext, query: &str) -> QueryResult {
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let batches = runtime.block_on(async { session.sql(query).await?.collect().await });
    batches.map_err(|error| error.to_string())
}

/// One partition keeps rows in order, and the zone is that of tatami's sessions.
fn plain_config() -> SessionConfig {
    SessionConfig::new().with_target_partitions(1).set_str("datafusion.execution.time_zone", "UTC")
}

fn write(path: &Path, batch: &RecordBatch) {
    let mut writer = WriterOptions::default().create(path, batch.schema()).unwrap();
    writer.write(batch).unwrap();
    writer.commit().unwrap();
}

/// tatami's answer and DataFusion's, with `table` as `t`.
fn answers_over(table: Dataset, query: &str) -> (Printed, Printed) {
    let context = Context::new().unwrap();
    context.register("t", table.clone()).unwrap();
    let session = SessionContext::new_with_config(plain_config());
    session.register_table("t", Arc::new(TableProvider::from(table))).unwrap();
    (printed(by_tatami(&context, query)), printed(by_datafusion(&session, query)))
}

/// Answers over a table `t` in which `id` is 0, 1 and 2, and `l` is `[1]`, `[2]` and `[NULL]`.
fn answers(query: &str) -> (Printed, Printed) {
    let lists = ListArray::from_iter_primitive::<Int64Type, _, _>([Some(1), Some(2), None].map(|item| Some([item])));
    let ids = Int64Array::from(vec![0, 1, 2]);
    let batch = RecordBatch::try_from_iter([("id", Arc::new(ids) as ArrayRef), ("l", Arc::new(lists))]).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("t.tatami");
    write(&path, &batch);
    answers_over(tatami::open(&path).unwrap(), query)
}

#[track_caller]
fn is_mended(query: &str, expected: &str) {
    let (ours, theirs) = answers(query);
    assert_eq!(ours.as_deref(), Ok(expected), "{query}");
    assert_ne!(theirs, ours, "DataFusion now gets this right by itself, so its mend can go: {query}");
}

/// For a query that has no right answer, to which DataFusion gives a wrong one.
#[track_caller]
fn is_refused(query: &str, words: &str) {
    let (ours, theirs) = answers(query);
    assert!(ours.as_ref().is_err_and(|message| message.contains(words)), "{query}: {ours:?}");
    assert!(theirs.is_ok(), "DataFusion now refuses this by itself, so its mend can go: {query}: {theirs:?}");
}
