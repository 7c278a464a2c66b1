//! Runs a statement on threads of its own, so that the caller may be inside a runtime, or may have forked.

use std::collections::HashSet;
use std::pin::pin;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::{Field, FieldRef, Schema, SchemaRef};
use datafusion::catalog::TableProvider;
use datafusion::common::TableReference;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::logical_expr::{DdlStatement, LogicalPlan, Statement};
use futures::channel::oneshot;
use futures::{StreamExt, future};
use tatami_expr::schema::{RowChange, restate};
use tatami_runtime::{Error, Resources, Result, message, option};
use tatami_storage::Location;

use super::answer::{JoinOnDrop, receive};
use super::{Answer, CopyTarget, Session, engine};
use crate::Table;
use crate::error::FromEngine;
use crate::plan::{mend, only_streams, widen_keys};
use crate::syntax::{OpenTables, prepare};

/// Syntax trees and plans are walked and dropped by recursion. Stack that is not touched takes no memory. Both are
/// rules of thumb.
pub(crate) const PLANNER_STACK_BYTES: usize = 256 << 20;
const WORKER_STACK_BYTES: usize = 32 << 20;

/// What a statement's rows are for.
pub(super) enum Purpose {
    Query,
    Copy(CopyTarget),
    Create(TableReference),
    /// They are discarded. The statement, such as an `INSERT`, runs for its effect.
    Effect,
}

/// What the caller is told once the statement is planned, before any row.
struct Announcement {
    purpose: Purpose,
    schema: SchemaRef,
    inputs: Vec<Location>,
}

struct StatementJob {
    session: Session,
    resources: Resources,
    /// Taken when the plan is announced. Later errors go with the batches.
    started: Option<SyncSender<Result<Announcement>>>,
    batches: SyncSender<Result<Option<RecordBatch>>>,
}

pub(super) fn start(session: Session, text: String, resources: Resources) -> Result<(Purpose, Answer)> {
    let (started, has_started) = sync_channel(1);
    let (batches, received) = sync_channel(1);
    let (interest, abandoned) = oneshot::channel();
    let cancel = resources.cancel.clone();
    let mut job = StatementJob { session, resources, started: Some(started), batches };
    let thread = thread::Builder::new().stack_size(PLANNER_STACK_BYTES).spawn(move || {
        // A failed send means that nobody is left to tell.
        match (job.resources.cancel.clone().scope(|| job.run(&text, abandoned)), job.started) {
            (Err(error), Some(started)) => drop(started.send(Err(error))),
            (outcome, _) => drop(job.batches.send(outcome.map(|()| None))),
        }
    })?;
    let mut thread = JoinOnDrop(Some(thread));
    let Announcement { purpose, schema, inputs } = receive(&has_started, &cancel).inspect_err(|_| {
        // Cancelled while opening its files, the thread may be blocked on a pipe, so it is not waited for.
        if cancel.check().is_err() {
            thread.0 = None;
        }
    })?;
    Ok((purpose, Answer { schema, inputs, batches: Some(received), cancel, _interest: interest, _thread: thread }))
}

/// The threads on which a plan runs.
pub(crate) fn runtime(resources: &Resources) -> Result<tokio::runtime::Runtime> {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    Ok(builder.worker_threads(resources.threads.max(1)).thread_stack_size(WORKER_STACK_BYTES).enable_time().build()?)
}

impl StatementJob {
    fn run(&mut self, text: &str, abandoned: oneshot::Receiver<()>) -> Result<()> {
        let Session { context, files } = self.session.clone();
        let for_inputs = self.resources.share(engine::INPUT_SHARE);
        let mut tables = OpenTables::new(&*files, &context, &for_inputs);
        let (statement, target) = prepare(text, &mut tables)?;
        let mut state = context.state();
        state.register_relation_planner(tables.into_planner()).ours()?;

        let runtime = runtime(&self.resources)?;
        let work = async {
            let plan = state.statement_to_plan(statement).await.and_then(mend).ours()?;
            let (plan, purpose) = self.reduce_to_query(plan).await?;
            self.stream(plan, target.map_or(purpose, Purpose::Copy)).await
        };
        runtime.block_on(async {
            match future::select(pin!(work), abandoned).await {
                future::Either::Left((outcome, _)) => outcome,
                future::Either::Right(_) => Ok(()),
            }
        })
    }

    /// Does all of a statement but the producing of rows.
    async fn reduce_to_query(&self, plan: LogicalPlan) -> Result<(LogicalPlan, Purpose)> {
        let context = &self.session.context;
        match &plan {
            LogicalPlan::Ddl(DdlStatement::CreateMemoryTable(create))
                if create.column_defaults.is_empty()
                    && (create.or_replace || !context.table_exist(create.name.clone()).ours()?) =>
            {
                Ok((LogicalPlan::clone(&create.input), Purpose::Create(create.name.clone())))
            }
            LogicalPlan::Statement(Statement::SetVariable(set)) if set.variable.starts_with("datafusion.runtime.") => {
                Err(Error::usage(format_args!("{} cannot be set", set.variable)).with_hint(message![
                    "see ",
                    option("memory"),
                    " and ",
                    option("temp_dir")
                ]))
            }
            _ => {
                let plan = context.execute_logical_plan(plan).await.ours()?.into_unoptimized_plan();
                let is_query = !plan.schema().fields().is_empty() && !matches!(plan, LogicalPlan::Dml(_));
                Ok((plan, if is_query { Purpose::Query } else { Purpose::Effect }))
            }
        }
    }

    async fn stream(&mut self, plan: LogicalPlan, purpose: Purpose) -> Result<()> {
        let mut inputs = Vec::new();
        let mut described = None;
        let mut note_inputs = |node: &LogicalPlan| {
            if let Some(table) = Table::scanned_by(node).filter(|_| node.inputs().is_empty()) {
                inputs.extend(table.locations());
                described = described.take().or(Some(table.schema()).filter(|schema| !schema.metadata().is_empty()));
            }
            Ok(TreeNodeRecursion::Continue)
        };
        plan.apply_with_subqueries(&mut note_inputs).ours()?;
        let keeps_types = only_streams(&plan) && !matches!(purpose, Purpose::Create(_));
        let plan = if keeps_types { plan } else { widen_keys(plan).ours()? };
        let query = engine::PlannedQuery::plan(self.session.context.state(), plan, &self.resources).await.ours()?;
        let mut schema = with_distinct_names(&query.schema());
        if let Some(table) = described.filter(|_| !schema.metadata().is_empty()) {
            schema = restate(&table, schema.fields().clone(), RowChange::Changed).into();
        }
        if let Some(started) = self.started.take() {
            let _ = started.send(Ok(Announcement { purpose, schema: schema.clone(), inputs }));
        }
        let mut batches = query.run().await.ours()?;
        while let Some(batch) = batches.next().await {
            let (_, columns, rows) = batch.ours()?.into_parts();
            let options = RecordBatchOptions::new().with_row_count(Some(rows));
            if self
                .batches
                .send(Ok(Some(RecordBatch::try_new_with_options(schema.clone(), columns, &options)?)))
                .is_err()
            {
                break;
            }
        }
        Ok(())
    }
}

/// A join may give two columns of one name, and a JSON object would keep only one. The second becomes `name_1`.
/// Tested by `two_columns_of_one_name_need_renaming`.
fn with_distinct_names(schema: &Schema) -> SchemaRef {
    let mut taken: HashSet<String> = schema.fields().iter().map(|field| field.name().clone()).collect();
    let mut seen = HashSet::new();
    let rename = |field: &FieldRef| {
        if seen.insert(field.name().clone()) {
            return field.clone();
        }
        let mut copy = 1;
        while !taken.insert(format!("{}_{copy}", field.name())) {
            copy += 1;
        }
        Field::clone(field).with_name(format!("{}_{copy}", field.name())).into()
    };
    Schema::new_with_metadata(schema.fields().iter().map(rename).collect::<Vec<_>>(), schema.metadata().clone()).into()
}
