//! Tables, to which DataFusion pushes columns, filters and limits down.

mod exec;
mod hints;
mod input;
mod matches;
mod ranked;
mod screens;
mod splayed;
mod stored;
mod top;

use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{ScalarValue, Statistics};
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::{Expr, LogicalPlan, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use exec::ScanExec;
pub(crate) use matches::{column_of_query, query_of_column};
pub(crate) use ranked::Ranked;
use tatami_dataset::{Dataset, Projection};
use tatami_expr::Filter;
use tatami_runtime::{Resources, Result};
use tatami_storage::Location;
pub(crate) use top::PickRows;

use crate::Input;
use crate::error::{EngineResult, ForEngine};
use crate::plan::{PlanShape, to_filter};

/// Where a table's rows come from.
pub(crate) trait TableSource: Send + Sync {
    /// The columns of `SELECT *`.
    fn schema(&self) -> SchemaRef;

    /// More columns, for a statement that names them.
    fn hidden(&self) -> Vec<FieldRef> {
        Vec::new()
    }

    /// The dataset that `_row` and `match()` refer to.
    fn dataset(&self) -> Option<&Dataset> {
        None
    }

    /// Whether rows come best first, by their first column.
    fn is_ranked(&self) -> bool {
        false
    }

    /// Whether that ranking is by `_score` alone, and not by a column first.
    fn is_in_order_of_score(&self) -> bool {
        false
    }

    fn locations(&self) -> Vec<Location>;

    /// Of the requested columns, in a result with this schema.
    fn statistics(&self, request: &ReadRequest, schema: &Schema) -> Result<Statistics>;

    fn read(&self, request: &ReadRequest) -> Result<TableRead>;
}

/// What a query wants of a table.
#[derive(Clone)]
pub(crate) struct ReadRequest {
    columns: Vec<String>,
    /// Those of them that are wanted as dictionary arrays, though the source's are not.
    coded: Vec<String>,
    filter: Option<Filter>,
    /// A source may give more rows than this.
    limit: Option<usize>,
    /// Only a dataset is ever asked for less than all its rows.
    rows: WantedRows,
    settings: ScanSettings,
}

/// Rows by their `_row`.
#[derive(Clone)]
enum WantedRows {
    All,
    Stretch(Range<u64>),
    /// They have passed the filter already.
    Listed(Vec<u64>),
}

/// What tables need to know of the statement that reads them. It travels in DataFusion's configuration.
#[derive(Clone)]
pub(crate) struct ScanSettings {
    /// The scans' share.
    pub resources: Resources,
    /// The whole statement's budget.
    pub total_memory: usize,
    pub shape: PlanShape,
}

/// A unit of work that reads some rows. Any thread can run it.
type ReadTask = Box<dyn FnOnce() -> Result<Vec<RecordBatch>> + Send>;

/// What was read and skipped so far, by name.
type ReadCounters = Box<dyn Fn() -> Vec<(&'static str, u64)> + Send + Sync>;

/// `_row` and `_file`, unless a table has columns of its own by those names.
fn position_columns(schema: &SchemaRef) -> Vec<FieldRef> {
    Projection::everything(schema).schema().fields()[schema.fields().len()..].to_vec()
}

/// A read that has been planned: its tasks, and counters of what they have done.
pub(crate) struct TableRead {
    /// In row order.
    tasks: Box<dyn Iterator<Item = Result<ReadTask>> + Send>,
    counters: ReadCounters,
}

impl TableRead {
    /// Batches that are produced one after another.
    fn of_batches(batches: impl Iterator<Item = Result<RecordBatch>> + Send + 'static) -> Self {
        let tasks = batches.map(|batch| Ok(Box::new(|| Ok(vec![batch?])) as ReadTask));
        Self { tasks: Box::new(tasks), counters: Box::new(Vec::new) }
    }

    /// The same tasks, with `step` applied to each batch on the thread that produced it.
    fn then(self, step: impl Fn(RecordBatch) -> Result<RecordBatch> + Send + Sync + 'static) -> Self {
        let step = Arc::new(step);
        let tasks = self.tasks.map(move |task| {
            let task = task?;
            let step = step.clone();
            Ok(Box::new(move || task()?.into_iter().map(&*step).collect()) as ReadTask)
        });
        Self { tasks: Box::new(tasks), counters: self.counters }
    }
}

/// A table provider, which can also be registered with a DataFusion session of your own.
#[derive(Clone)]
pub struct Table {
    source: Arc<dyn TableSource>,
    name: String,
    /// The source's columns, then those that `SELECT *` leaves out.
    schema: SchemaRef,
}

impl From<Dataset> for Table {
    fn from(dataset: Dataset) -> Self {
        Self::new(Arc::new(dataset.clone()), dataset.location().to_string())
    }
}

impl From<tatami_formats::splayed::SplayedTable> for Table {
    fn from(table: tatami_formats::splayed::SplayedTable) -> Self {
        Self::new(Arc::new(table.clone()), table.folders()[0].display().to_string())
    }
}

impl Table {
    /// An input in another format. `name` stands for it in plans.
    pub fn of_input(input: Box<dyn Input>, name: String) -> Self {
        Self::new(Arc::new(input), name)
    }

    pub(crate) fn new(source: Arc<dyn TableSource>, name: String) -> Self {
        Self { schema: source.schema(), source, name }
    }

    /// With those of `_row`, `_file` and the `match()` columns that are `mentioned`.
    pub(crate) fn exposing(source: Arc<dyn TableSource>, name: String, mentioned: &BTreeSet<String>) -> Result<Self> {
        let mut fields = source.schema().fields().to_vec();
        fields.extend(source.hidden().into_iter().filter(|field| mentioned.contains(field.name())));
        for name in mentioned.iter().filter(|name| query_of_column(name).is_some()) {
            if source.dataset().map_or(Ok(false), Dataset::has_index)? && source.schema().index_of(name).is_err() {
                fields.push(Field::new(name, DataType::Boolean, false).into());
            }
        }
        Ok(Self { schema: Schema::new_with_metadata(fields, source.schema().metadata().clone()).into(), source, name })
    }

    /// The same table as [`Table::exposing`] gives it, if that has more columns.
    pub(crate) fn exposing_more(&self, mentioned: &BTreeSet<String>) -> Result<Option<Self>> {
        let table = Self::exposing(self.source.clone(), self.name.clone(), mentioned)?;
        Ok((table.schema.fields().len() > self.schema.fields().len()).then_some(table))
    }

    /// The same table in wider types, if `widen` changes any.
    pub(crate) fn with_fields(&self, widen: impl Fn(&FieldRef) -> FieldRef) -> Option<Self> {
        let schema = Schema::new(self.schema.fields().iter().map(widen).collect::<Vec<_>>());
        let schema = SchemaRef::new(schema.with_metadata(self.schema.metadata().clone()));
        (schema != self.schema).then(|| Self { schema, ..self.clone() })
    }

    /// The dataset whose rows it gives, in their own order.
    pub(crate) fn dataset(&self) -> Option<&Dataset> {
        self.source.dataset().filter(|_| !self.is_ranked())
    }

    /// The table that `plan` is no more than a scan of.
    pub(crate) fn scanned_by(plan: &LogicalPlan) -> Option<Self> {
        match plan {
            LogicalPlan::SubqueryAlias(alias) => Self::scanned_by(&alias.input),
            LogicalPlan::TableScan(scan) => source_as_provider(&scan.source).ok()?.downcast_ref::<Self>().cloned(),
            _ => None,
        }
    }

    pub(crate) fn hidden(&self) -> impl Iterator<Item = &String> {
        self.schema.fields().iter().skip(self.source.schema().fields().len()).map(|field| field.name())
    }

    pub(crate) fn is_ranked(&self) -> bool {
        self.source.is_ranked()
    }

    pub(crate) fn locations(&self) -> Vec<Location> {
        self.source.locations()
    }

    pub(crate) fn may_hold_null(&self, column: &str) -> bool {
        let dataset = self.dataset().filter(|dataset| dataset.fragments().len() <= stored::FILES_FOR_ESTIMATES);
        let bounds = || stored::bounds(dataset?, self.schema.field_with_name(column).ok()?).ok()?;
        bounds().is_none_or(|bounds| bounds.nulls() > 0)
    }

    pub(crate) fn may_hold_nan(&self, column: &str) -> bool {
        let greatest = || {
            let field = self.schema.field_with_name(column).ok().filter(|field| field.data_type().is_floating())?;
            let bounds = stored::bounds(self.source.dataset()?, field).ok()??;
            ScalarValue::try_from_array(&bounds.max_array(&DataType::Float64).ok()?, 0).ok()
        };
        !matches!(greatest(), Some(ScalarValue::Float64(Some(value))) if !value.is_nan())
    }
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

#[async_trait]
impl TableProvider for Table {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> EngineResult<Vec<TableProviderFilterPushDown>> {
        use TableProviderFilterPushDown::{Exact, Unsupported};
        Ok(filters.iter().map(|expr| to_filter(expr, &self.schema).map_or(Unsupported, |_| Exact)).collect())
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&[usize]>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> EngineResult<Arc<dyn ExecutionPlan>> {
        let schema =
            projection.map_or_else(|| Ok(self.schema.clone()), |places| self.schema.project(places).map(Arc::new))?;
        let settings = state.config().get_extension::<ScanSettings>().map_or_else(
            || {
                let resources = self.source.dataset().map(|dataset| dataset.resources().clone()).unwrap_or_default();
                let shape = PlanShape { is_parallel: true, aggregates: true, joins: false };
                ScanSettings { total_memory: resources.memory, resources, shape }
            },
            Arc::unwrap_or_clone,
        );
        let is_partitioned = settings.shape.is_parallel && !self.is_ranked();
        let stored = self.source.schema();
        let is_coded = |field: &&FieldRef| {
            matches!(field.data_type(), DataType::Dictionary(..))
                && stored.fields().find(field.name()).is_some_and(|(_, stored)| stored.data_type().is_string())
        };
        let request = ReadRequest {
            columns: schema.fields().iter().map(|field| field.name().clone()).collect(),
            coded: schema.fields().iter().filter(is_coded).map(|field| field.name().clone()).collect(),
            filter: filters.iter().filter_map(|expr| to_filter(expr, &self.schema)).reduce(Filter::and),
            limit,
            rows: WantedRows::All,
            settings,
        };
        let partitions = if is_partitioned { state.config().target_partitions() } else { 1 };
        Ok(Arc::new(ScanExec::new(self.clone(), request, schema, partitions).for_engine()?))
    }
}
