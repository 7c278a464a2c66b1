//! The conditions of a filter that its own grammar lacks.
//!
//! Each is planned as the `WHERE` of a statement, with every mend, so that it means what it means there. Only the
//! expression is kept, which the filter then evaluates on its own threads.

mod outline;
mod subqueries;

use std::sync::Arc;
use std::thread;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, RecordBatchOptions};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::DFSchema;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::datasource::empty::EmptyTable;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{self, Expr, LogicalPlan, LogicalPlanBuilder};
use datafusion::optimizer::Optimizer;
use datafusion::optimizer::simplify_expressions::SimplifyExpressions;
use datafusion::physical_expr::PhysicalExpr;
use futures::executor::block_on;
pub use outline::outline;
use subqueries::Subqueries;
use tatami_expr::schema::conform_array;
use tatami_expr::{Compiled, SqlTest};
use tatami_runtime::{Error, Place, Resources, Result};

use crate::Files;
use crate::error::{EngineResult, FromEngine};
use crate::plan::{mend, to_filter};
use crate::scan::{column_of_query, query_of_column};
use crate::session::{PLANNER_STACK_BYTES, engine};
use crate::syntax::{OpenTables, prepare};

/// The name of the filtered rows, which is none that a condition could mean.
const TABLE: &str = "filtered rows";

/// Prepares a condition for the columns of `schema`. `files` opens what its subqueries name.
pub fn compile(text: &str, schema: &Schema, files: &dyn Files, resources: &Resources) -> Result<Compiled> {
    let queries = outline(text)?.queries;
    let compile = || resources.cancel.scope(|| compile_here(text, &table(schema, &queries), files, resources));
    with_deep_stack(compile).map_err(|error| at_condition(error, text))
}

fn compile_here(text: &str, table: &SchemaRef, files: &dyn Files, resources: &Resources) -> Result<Compiled> {
    let context = engine::session().ours()?;
    context.register_table(format!("\"{TABLE}\""), Arc::new(EmptyTable::new(table.clone()))).ours()?;
    let for_inputs = resources.share(engine::INPUT_SHARE);
    let mut tables = OpenTables::new(files, &context, &for_inputs);
    let (statement, _) = prepare(&format!("SELECT 1 FROM \"{TABLE}\" WHERE {text}"), &mut tables)?;
    let mut state = context.state();
    state.register_relation_planner(tables.into_planner()).ours()?;
    state.mark_start_execution();

    let (condition, rows) = block_on(state.statement_to_plan(statement)).and_then(mend).and_then(filter_of).ours()?;
    let mut subqueries = Subqueries::new(&state, rows.schema(), resources);
    if let Some(filter) = subqueries.as_list(&condition, table)? {
        return Ok(Compiled::Basic(filter));
    }
    let condition = simplify(subqueries.answer(condition)?, rows, &state).ours()?;
    if let Some(filter) = to_filter(&condition, table) {
        return Ok(Compiled::Basic(filter));
    }

    let is_read = |field: &&Arc<Field>| condition.column_refs().iter().any(|column| column.name == *field.name());
    let read = SchemaRef::new(Schema::new(table.fields().iter().filter(is_read).cloned().collect::<Vec<_>>()));
    let names = read.fields().iter().map(|field| field.name());
    let columns = names.clone().filter(|name| query_of_column(name).is_none()).cloned().collect();
    let queries = names.filter_map(|name| query_of_column(name)).map(String::from).collect();
    let qualified = DFSchema::try_from_qualified_schema(format!("\"{TABLE}\""), &read).ours()?;
    let condition = state.create_physical_expr(condition, &qualified).ours()?;
    let text = text.to_owned();
    let test = move |columns: &[ArrayRef], rows| {
        evaluate(&*condition, &read, columns, rows).map_err(|error| at_condition(error, &text))
    };
    Ok(Compiled::Test { columns, queries, test: SqlTest(Arc::new(test)) })
}

/// The columns that a condition sees: those of `schema`, without their encodings, and then one for each query.
fn table(schema: &Schema, queries: &[String]) -> SchemaRef {
    let columns = schema.fields().iter().map(|field| {
        let data_type = match field.data_type() {
            DataType::Dictionary(_, values) => values,
            DataType::RunEndEncoded(_, values) => values.data_type(),
            plain => plain,
        };
        Field::new(field.name(), data_type.clone(), true)
    });
    let matches = queries.iter().map(|query| Field::new(column_of_query(query), DataType::Boolean, false));
    Schema::new(columns.chain(matches).collect::<Vec<_>>()).into()
}

/// The condition of the plan's outermost filter, and its input.
fn filter_of(plan: LogicalPlan) -> EngineResult<(Expr, Arc<LogicalPlan>)> {
    let mut found = None;
    plan.apply(|node| {
        let LogicalPlan::Filter(logical_expr::Filter { predicate, input, .. }) = node else {
            return Ok(TreeNodeRecursion::Continue);
        };
        found = Some((predicate.clone(), input.clone()));
        Ok(TreeNodeRecursion::Stop)
    })?;
    found.ok_or_else(|| datafusion::common::internal_datafusion_err!("a condition was planned without a filter"))
}

/// Coerces the types, and works out all that is the same for every row, such as `now() - INTERVAL '1 day'`.
fn simplify(condition: Expr, rows: Arc<LogicalPlan>, state: &SessionState) -> EngineResult<Expr> {
    let plan = LogicalPlanBuilder::from(rows).filter(condition)?.build()?;
    let plan = state.analyzer().execute_and_check(plan, state.config_options(), |_, _| {})?;
    let plan = Optimizer::with_rules(vec![Arc::new(SimplifyExpressions::new())]).optimize(plan, state, |_, _| {})?;
    Ok(filter_of(plan)?.0.unalias_nested().data)
}

fn evaluate(
    condition: &dyn PhysicalExpr,
    schema: &SchemaRef,
    columns: &[ArrayRef],
    rows: usize,
) -> Result<BooleanBuffer> {
    let typed = columns.iter().zip(schema.fields()).map(|(column, field)| conform_array(column, field.data_type()));
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    let batch = RecordBatch::try_new_with_options(schema.clone(), typed.collect::<Result<_>>()?, &options)?;
    let answers = condition.evaluate(&batch).and_then(|answers| answers.into_array(rows)).ours()?;
    let answers = conform_array(&answers, &DataType::Boolean)?;
    let answers = answers.as_boolean();
    Ok(answers.nulls().map_or_else(|| answers.values().clone(), |nulls| answers.values() & nulls.inner()))
}

fn at_condition(error: Error, text: &str) -> Error {
    error.at(Place::other(format_args!("the condition {:.80}", tatami_runtime::redact(text))))
}

/// Runs `work` on a thread with room for deep syntax trees, and outside any async runtime of the caller's.
fn with_deep_stack<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    thread::scope(|scope| {
        let worker = thread::Builder::new().stack_size(PLANNER_STACK_BYTES).spawn_scoped(scope, work)?;
        worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
