//! The operators that take the place of DataFusion's, and the running of a query.

use tatami::arrow::array::RecordBatch;
use tatami::sql::datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use tatami::sql::datafusion::prelude::SessionContext;
use tatami::{Context, Resources};

use super::{QueryResult, by_datafusion, by_tatami, plain_config, printed};

const BUDGET: usize = 16 << 20;

/// tatami's result and DataFusion's, each with the same memory.
fn within_budget(query: &str) -> (QueryResult, QueryResult) {
    let context = Context::new().unwrap().with_resources(Resources { memory: BUDGET, ..Resources::default() });
    let environment = RuntimeEnvBuilder::new().with_memory_limit(BUDGET, 1.0).build_arc().unwrap();
    let session = SessionContext::new_with_config_rt(plain_config(), environment);
    (by_tatami(&context, query), by_datafusion(&session, query))
}

#[track_caller]
fn assert_out_of_memory(theirs: QueryResult) {
    let error = theirs.map(drop).expect_err("DataFusion now runs this within the budget, so its mend can go");
    assert!(error.contains("Resources exhausted"), "{error}");
}

#[test]
fn a_sort_needs_to_be_stable() {
    let (ours, theirs) = within_budget("SELECT value FROM range(300) ORDER BY value % 3");
    let mut stable: Vec<u32> = (0..300).collect();
    stable.sort_by_key(|value| value % 3);
    let stable = stable.iter().map(u32::to_string).collect::<Vec<_>>().join(" ");
    assert_eq!(printed(ours).unwrap(), stable);
    assert_ne!(printed(theirs).unwrap(), stable, "DataFusion's sort is now stable");
}

#[test]
fn a_sort_of_wide_rows_needs_batches_sized_by_bytes() {
    let (ours, theirs) = within_budget("SELECT repeat(value::TEXT, 500) AS text FROM range(20000) ORDER BY text");
    assert_eq!(ours.unwrap().iter().map(RecordBatch::num_rows).sum::<usize>(), 20_000);
    assert_out_of_memory(theirs);
}

#[test]
fn a_window_needs_one_partition_at_a_time() {
    let (ours, theirs) = within_budget("SELECT count(*) OVER (PARTITION BY value) FROM range(20000)");
    let largest = |batches: QueryResult| batches.unwrap().iter().map(RecordBatch::num_rows).max().unwrap();
    assert!(largest(ours) < 20_000);
    assert_eq!(largest(theirs), 20_000, "DataFusion no longer gathers every partition in one batch");
}

#[test]
fn a_window_needs_its_memory_counted() {
    let (ours, theirs) = within_budget("SELECT value, count(*) OVER () FROM range(3000000)");
    assert!(ours.map(drop).unwrap_err().contains("one partition of a window"));
    assert!(theirs.is_ok(), "DataFusion now counts a window's memory");
}

#[test]
fn a_join_that_does_not_fit_needs_a_second_attempt() {
    let keys = "(SELECT repeat(value::TEXT, 40) AS key FROM range(100000, 200000))";
    let (ours, theirs) = within_budget(&format!("SELECT count(*) FROM {keys} a JOIN {keys} b ON a.key = b.key"));
    assert_eq!(printed(ours).as_deref(), Ok("100000"));
    assert_out_of_memory(theirs);
}

#[test]
fn a_spill_needs_a_file_with_no_name() {
    let environment = RuntimeEnv::default();
    let spill = environment.disk_manager.create_tmp_file("a test").unwrap();
    assert!(spill.path().is_some_and(std::path::Path::exists), "DataFusion's own spills now have no name");
}

#[test]
fn two_columns_of_one_name_need_renaming() {
    let (ours, theirs) = within_budget("SELECT * FROM range(1) a, range(1) b");
    let second_name = |batches: QueryResult| batches.unwrap()[0].schema().field(1).name().clone();
    assert_eq!(second_name(ours), "value_1");
    assert_eq!(second_name(theirs), "value", "DataFusion now renames it");
}
