//! The plan node that reads a table.

use std::fmt;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::compute::SortOptions;
use arrow::datatypes::SchemaRef;
use datafusion::common::Statistics;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::config::ConfigOptions;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::utils::reassign_expr_columns;
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr, PhysicalSortExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::filter::batch_filter;
use datafusion::physical_plan::filter_pushdown::{
    ChildPushdownResult, FilterPushdownPhase, FilterPushdownPropagation, PushedDown,
};
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, MetricBuilder, MetricsSet};
use datafusion::physical_plan::statistics::StatisticsArgs;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties};
use tatami_dataset::{Dataset, ROW_COLUMN};
use tatami_expr::Filter;
use tatami_expr::schema::conform_array;
use tatami_runtime::{Resources, Result};

use super::screens::screen;
use super::top::Top;
use super::{ReadCounters, ReadRequest, ReadTask, Table, TableRead, WantedRows, hints, matches};
use crate::error::{EngineResult, ForEngine, FromEngine};

/// The memory that one thread's reading ahead is taken to need. A smaller budget means fewer threads. A rule of thumb.
const BYTES_PER_THREAD: usize = 64 << 20;

/// The least number of threads for remote files, since they wait on the network and not on a core. A rule of thumb.
const REMOTE_THREADS: usize = 16;

/// Its partitions take tasks from one queue, so that none is left with the slow ones.
#[derive(Clone)]
pub(super) struct ScanExec {
    table: Table,
    request: ReadRequest,
    /// Conditions that no filter can express. They are applied here to be applied on several threads.
    conditions: Vec<Arc<dyn PhysicalExpr>>,
    /// Conditions that are checked further up, some of which joins fill in while the query runs.
    hints: Vec<Arc<dyn PhysicalExpr>>,
    top: Option<Top>,
    statistics: Arc<Statistics>,
    properties: Arc<PlanProperties>,
    started: Arc<OnceLock<Result<RunningScan>>>,
    metrics: ExecutionPlanMetricsSet,
}

struct RunningScan {
    /// The standard mutex, since threads that wait for one of `parking_lot` are on a list that a forked child inherits.
    queue: Mutex<Box<dyn Iterator<Item = Result<ReadTask>> + Send>>,
    counters: ReadCounters,
}

impl ScanExec {
    pub fn new(table: Table, request: ReadRequest, schema: SchemaRef, partitions: usize) -> Result<Self> {
        let mut equivalences = EquivalenceProperties::new(schema.clone());
        if table.source.is_in_order_of_score()
            && let Ok(score) = Column::new_with_schema(table.schema.field(0).name(), &schema)
        {
            equivalences.add_ordering([PhysicalSortExpr::new(Arc::new(score), SortOptions::default().desc())]);
        }
        let partitioning = Partitioning::UnknownPartitioning(partitions);
        Ok(Self {
            statistics: table.source.statistics(&request, &schema)?.into(),
            properties: PlanProperties::new(
                equivalences,
                partitioning,
                EmissionType::Incremental,
                Boundedness::Bounded,
            )
            .into(),
            table,
            request,
            conditions: Vec::new(),
            hints: Vec::new(),
            top: None,
            started: Arc::default(),
            metrics: ExecutionPlanMetricsSet::new(),
        })
    }

    fn is_partitioned(&self) -> bool {
        self.properties.partitioning.partition_count() > 1
    }

    pub fn conditions(&self) -> &[Arc<dyn PhysicalExpr>] {
        &self.conditions
    }

    /// How many rows the table has, if they can be picked by their `_row` and come in one stream.
    pub fn table_rows(&self) -> Option<u64> {
        let is_plain = !self.is_partitioned() && self.top.is_none() && matches!(self.request.rows, WantedRows::All);
        let dataset = self.table.dataset().filter(|dataset| dataset.schema().index_of(ROW_COLUMN).is_err());
        dataset.filter(|_| is_plain).map(Dataset::rows)
    }

    pub fn is_limited(&self) -> bool {
        self.request.limit.is_some()
    }

    /// The same scan, of only those rows.
    pub fn picking(&self, top: Top) -> Self {
        Self { top: Some(top), ..self.clone() }
    }

    /// The same scan without its first rows. `None` if a condition makes it unknown which rows those are.
    pub fn skipping(&self, rows: usize) -> Option<Self> {
        let is_whole = self.request.filter.is_none() && self.conditions.is_empty() && self.hints.is_empty();
        let end = self.table_rows().filter(|_| is_whole && rows > 0)?;
        let limit = self.request.limit.map(|limit| limit.saturating_sub(rows));
        let request =
            ReadRequest { rows: WantedRows::Stretch(end.min(rows as u64)..end), limit, ..self.request.clone() };
        Some(Self { request, ..self.clone() })
    }

    /// The same rows with other columns, which include those of its conditions.
    pub fn narrowed(&self, schema: SchemaRef) -> EngineResult<Self> {
        let conditions = self.conditions.iter().map(|condition| reassign_expr_columns(condition.clone(), &schema));
        let columns = schema.fields().iter().map(|field| field.name().clone()).collect();
        Ok(Self {
            conditions: conditions.collect::<EngineResult<_>>()?,
            hints: Vec::new(),
            request: ReadRequest { columns, ..self.request.clone() },
            properties: PlanProperties::clone(&self.properties)
                .with_eq_properties(EquivalenceProperties::new(schema))
                .into(),
            ..self.clone()
        })
    }

    /// Those of `rows` that pass its own filter and conditions, and `bound`.
    pub fn read(&self, rows: WantedRows, bound: Option<Filter>) -> Result<TableRead> {
        let schema = self.schema();
        let conditions = if matches!(rows, WantedRows::Listed(_)) { Vec::new() } else { self.conditions.clone() };
        let (hinted, unsaid) = hints::divide(&self.hints, &schema);
        let screened = conditions.iter().chain(&unsaid).filter(|_| self.table.dataset().is_some());
        let screens = screened.filter_map(|condition| screen(condition, &schema));
        let filter =
            self.request.filter.clone().into_iter().chain(bound).chain(hinted).chain(screens).reduce(Filter::and);
        Ok(matches::read(&*self.table.source, &ReadRequest { filter, rows, ..self.request.clone() })?.then(
            move |batch| {
                let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
                let columns = batch.columns().iter().zip(schema.fields());
                let columns = columns.map(|(column, field)| conform_array(column, field.data_type()));
                let batch =
                    RecordBatch::try_new_with_options(schema.clone(), columns.collect::<Result<_>>()?, &options)?;
                conditions.iter().try_fold(batch, |batch, condition| batch_filter(&batch, condition)).ours()
            },
        ))
    }

    /// What reading ahead of the operators may use.
    pub fn resources_ahead(&self) -> Resources {
        let resources = &self.request.settings.resources;
        let threads = if self.is_remote() { resources.threads.max(REMOTE_THREADS) } else { resources.threads };
        Resources { threads, ..resources.clone() }.at_bytes_per_thread(BYTES_PER_THREAD)
    }

    fn is_remote(&self) -> bool {
        self.table.dataset().is_some_and(|dataset| dataset.location().is_remote())
    }

    fn start(&self) -> Result<RunningScan> {
        if let Some(top) = &self.top {
            let (rows, counters) = top.find(&Self { top: None, ..self.clone() })?;
            return Ok(RunningScan { queue: self.read(WantedRows::Listed(rows), None)?.tasks.into(), counters });
        }
        let reading = self.read(self.request.rows.clone(), None)?;
        if self.table.is_ranked() || (self.is_partitioned() && !self.is_remote()) {
            return Ok(RunningScan { queue: reading.tasks.into(), counters: reading.counters });
        }
        let done = self.resources_ahead().stream(reading.tasks, |task| task());
        let done = done.map(|batches| Ok(Box::new(|| batches) as ReadTask));
        Ok(RunningScan { queue: Mutex::new(Box::new(done)), counters: reading.counters })
    }

    fn next_task(&self) -> Option<Result<Vec<RecordBatch>>> {
        let cancel = &self.request.settings.resources.cancel;
        cancel.scope(|| {
            let task = match self.started.get_or_init(|| self.start()) {
                Ok(started) => started.queue.lock().unwrap_or_else(PoisonError::into_inner).next()?,
                Err(error) => Err(error.clone()),
            };
            Some(cancel.check().and_then(|()| task?()))
        })
    }
}

impl fmt::Debug for ScanExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.fmt_as(DisplayFormatType::Default, f)
    }
}

impl DisplayAs for ScanExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ReadRequest { columns, filter, limit, .. } = &self.request;
        write!(f, "{}: {}, columns=[{}]", self.name(), self.table.name, columns.join(", "))?;
        filter.iter().try_for_each(|filter| write!(f, ", filter={filter}"))?;
        self.conditions.iter().try_for_each(|condition| write!(f, ", then={condition}"))?;
        self.top.iter().try_for_each(|top| write!(f, ", top={}", top.rows))?;
        limit.iter().try_for_each(|limit| write!(f, ", limit={limit}"))
    }
}

impl ExecutionPlan for ScanExec {
    fn name(&self) -> &str {
        "TatamiScan"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Arc<dyn ExecutionPlan>>) -> EngineResult<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    fn reset_state(self: Arc<Self>) -> EngineResult<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(Self { started: Arc::default(), ..Arc::unwrap_or_clone(self) }))
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> EngineResult<TreeNodeRecursion>,
    ) -> EngineResult<TreeNodeRecursion> {
        self.conditions
            .iter()
            .chain(&self.hints)
            .try_fold(TreeNodeRecursion::Continue, |so_far, condition| so_far.visit_sibling(|| visit(condition)))
    }

    fn statistics_from_inputs(&self, _: &[Arc<Statistics>], args: &StatisticsArgs) -> EngineResult<Arc<Statistics>> {
        let is_whole = args.partition().is_none() || !self.is_partitioned();
        Ok(if is_whole { self.statistics.clone() } else { Statistics::new_unknown(&self.schema()).into() })
    }

    fn handle_child_pushdown_result(
        &self,
        phase: FilterPushdownPhase,
        offered: ChildPushdownResult,
        _: &ConfigOptions,
    ) -> EngineResult<FilterPushdownPropagation<Arc<dyn ExecutionPlan>>> {
        let offers = offered.parent_filters.iter().map(|offer| offer.filter.clone());
        let mut scan = self.clone();
        let answer = match phase {
            FilterPushdownPhase::Pre if !self.is_partitioned() && offers.len() > 0 => {
                scan.statistics = Statistics::clone(&self.statistics).to_inexact().into();
                scan.conditions.extend(offers);
                PushedDown::Yes
            }
            _ if self.request.limit.is_none() && offers.len() > 0 => {
                scan.hints.extend(offers);
                PushedDown::No
            }
            _ => return Ok(FilterPushdownPropagation::all_unsupported(offered)),
        };
        let answers = vec![answer; offered.parent_filters.len()];
        Ok(FilterPushdownPropagation::with_parent_pushdown_result(answers).with_updated_node(Arc::new(scan) as _))
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> EngineResult<SendableRecordBatchStream> {
        let scan = self.clone();
        let batch_rows = context.session_config().batch_size();
        let returned = MetricBuilder::new(&self.metrics).output_rows(partition);
        let batches = std::iter::from_fn(move || scan.next_task()).flat_map(move |task| match task.for_engine() {
            Ok(batches) => {
                returned.add(batches.iter().map(RecordBatch::num_rows).sum());
                batches.iter().flat_map(|batch| slices(batch, batch_rows)).map(Ok).collect()
            }
            Err(error) => vec![Err(error)],
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), futures::stream::iter(batches))))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        let counters = ExecutionPlanMetricsSet::new();
        for (name, value) in self.started.get().into_iter().flatten().flat_map(|started| (started.counters)()) {
            MetricBuilder::new(&counters).global_counter(name).add(value.try_into().unwrap_or(usize::MAX));
        }
        let mut metrics = self.metrics.clone_inner();
        counters.clone_inner().iter().for_each(|counter| metrics.push(counter.clone()));
        Some(metrics)
    }
}

/// The operators above work best on batches that stay in the processor's cache.
fn slices(batch: &RecordBatch, rows: usize) -> impl Iterator<Item = RecordBatch> {
    (0..batch.num_rows()).step_by(rows).map(move |start| batch.slice(start, rows.min(batch.num_rows() - start)))
}
