//! How DataFusion is set up, for a session and for each query.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::config::{ConfigNonZeroUsize, ConfigOptions};
use datafusion::execution::disk_manager::{DiskManagerBuilder, DiskManagerMode};
use datafusion::execution::memory_pool::{FairSpillPool, GreedyMemoryPool, MemoryPool};
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use datafusion::execution::{FunctionRegistry, SessionState, SessionStateBuilder, SessionStateDefaults};
use datafusion::logical_expr::LogicalPlan;
use datafusion::logical_expr::registry::MemoryExtensionTypeRegistry;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::{ExecutionPlan, execute_stream};
use datafusion::prelude::{SessionConfig, SessionContext};
use futures::stream::BoxStream;
use futures::{StreamExt, stream};
use tatami_runtime::{Resources, fork};

use super::groups::ReplaceGroups;
use super::sort::ReplaceSorts;
use super::spill::Spills;
use super::windows::ReplaceWindows;
use crate::error::{EngineResult, is_out_of_memory};
use crate::functions::{self, Threads};
use crate::plan::{
    AddIntervals, CheckOverflow, ExactArithmetic, OrderFloats, OrderNested, PlanShape, SubtractInstants, count_rows,
    fix_order, group_by_codes, has_nested_keys, qualify_join_keys,
};
use crate::scan::{PickRows, ScanSettings};

/// Where the session's tables are.
pub(crate) const CATALOG: &str = "tatami";
pub(crate) const SCHEMA: &str = "public";

// Percentages of the memory budget, by rule of thumb. What is left is for the output, and for what DataFusion does not
// count.
pub(crate) const INPUT_SHARE: usize = 15;
const OPERATOR_SHARE: usize = 40;
const SORT_SHARE: usize = 25;

/// The least memory for a partition. With less, there are fewer partitions, since small ones would mostly spill. A rule
/// of thumb.
const BYTES_PER_PARTITION: usize = 64 << 20;

/// With up to this many rows, divided by the partitions, one hash table that all of them share is quicker than sending
/// both sides of a join to their own partitions. It also lets the join's keys filter the scan of its other side. A rule
/// of thumb.
const SHARED_JOIN_ROWS: usize = 4 << 20;

/// Up to this many keys of a join are looked for by the scan, which then decodes only the rows that have one. A rule of
/// thumb.
const LISTED_JOIN_KEYS: usize = 20_000;

/// An eighth of DataFusion's usual batch, since a merge of spilled groups holds a batch of every run. A rule of thumb.
const FRUGAL_BATCH_ROWS: usize = 1024;

pub(crate) fn session() -> EngineResult<SessionContext> {
    // DataFusion makes its functions on first use, under locks that a forked child would find held.
    let _delay = fork::delay();
    let mut config = SessionConfig::new()
        .with_information_schema(true)
        .with_default_catalog_and_schema(CATALOG, SCHEMA)
        .with_enable_subquery_sort_elimination(false);
    // With no zone, `now()` and `TIMESTAMPTZ` would lose theirs, and be taken for local times beside a column with one.
    config.options_mut().set("datafusion.execution.time_zone", "UTC")?;
    // All of DataFusion's defaults but its file formats, which then stay out of the program.
    let types = MemoryExtensionTypeRegistry::new_with_types(SessionStateDefaults::default_extension_types())?;
    let state = SessionStateBuilder::new()
        .with_config(config)
        .with_expr_planners(SessionStateDefaults::default_expr_planners())
        .with_scalar_functions(SessionStateDefaults::default_scalar_functions())
        .with_higher_order_functions(SessionStateDefaults::default_higher_order_functions())
        .with_aggregate_functions(SessionStateDefaults::default_aggregate_functions())
        .with_window_functions(SessionStateDefaults::default_window_functions())
        .with_table_function_list(SessionStateDefaults::default_table_functions())
        .with_extension_type_registry(Arc::new(types))
        .with_runtime_env(environment(&Resources::default(), Arc::new(GreedyMemoryPool::new(usize::MAX)))?)
        .build();
    let mut context = SessionContext::new_with_state(state);
    context.register_expr_planner(Arc::new(SubtractInstants))?;
    context.register_expr_planner(Arc::new(AddIntervals))?;
    context.register_expr_planner(Arc::new(ExactArithmetic))?;
    functions::all().for_each(|function| context.register_udf(function));
    context.add_analyzer_rule(Arc::new(OrderFloats));
    context.add_analyzer_rule(Arc::new(OrderNested));
    context.add_analyzer_rule(Arc::new(CheckOverflow));
    Ok(context)
}

/// It has no object store, not even the local one, and its only files are nameless spills.
fn environment(resources: &Resources, pool: Arc<dyn MemoryPool>) -> EngineResult<Arc<RuntimeEnv>> {
    let disk = DiskManagerBuilder::default().with_mode(DiskManagerMode::Custom(Arc::new(Spills(resources.clone()))));
    let environment = RuntimeEnvBuilder::new().with_disk_manager_builder(disk).with_memory_pool(pool).build_arc()?;
    environment.deregister_object_store(ObjectStoreUrl::local_filesystem().as_ref())?;
    Ok(environment)
}

/// How a query uses its memory. It tries `Quick` first, and starts again as `Frugal` if that runs out.
#[derive(Clone, Copy, PartialEq)]
enum Strategy {
    /// Joins hold one side in a hash table, and whoever asks first gets the memory.
    Quick,
    /// Joins sort both sides, which can spill, and memory is shared out evenly.
    Frugal,
}

pub(crate) struct PlannedQuery {
    session: SessionState,
    logical: LogicalPlan,
    shape: PlanShape,
    resources: Resources,
    planned: PhysicalPlan,
}

struct PhysicalPlan {
    state: SessionState,
    plan: Arc<dyn ExecutionPlan>,
}

pub(crate) type EngineStream = BoxStream<'static, EngineResult<RecordBatch>>;

impl PlannedQuery {
    pub async fn plan(session: SessionState, logical: LogicalPlan, resources: &Resources) -> EngineResult<Self> {
        let (logical, shape) = fix_order(count_rows(logical)?)?;
        let planned = PhysicalPlan::new(&session, &logical, shape, resources, Strategy::Quick).await?;
        Ok(Self { session, logical, shape, resources: resources.clone(), planned })
    }

    pub fn schema(&self) -> SchemaRef {
        self.planned.plan.schema()
    }

    /// A hash join cannot spill. It fills its table before any row comes out, so the query can start again.
    /// Tested by `a_join_that_does_not_fit_needs_a_second_attempt`.
    pub async fn run(self) -> EngineResult<EngineStream> {
        match self.planned.start().await {
            Err(error) if is_out_of_memory(&error) && !matches!(self.logical, LogicalPlan::Dml(_)) => {
                PhysicalPlan::new(&self.session, &self.logical, self.shape, &self.resources, Strategy::Frugal)
                    .await?
                    .start()
                    .await
            }
            started => started,
        }
    }
}

impl PhysicalPlan {
    async fn new(
        session: &SessionState,
        logical: &LogicalPlan,
        shape: PlanShape,
        resources: &Resources,
        strategy: Strategy,
    ) -> EngineResult<Self> {
        let for_operators = resources.share(OPERATOR_SHARE).at_bytes_per_thread(BYTES_PER_PARTITION);
        let shape = PlanShape { is_parallel: shape.is_parallel && strategy == Strategy::Quick, ..shape };
        let partitions = if shape.is_parallel { for_operators.threads } else { 1 };
        let settings = ScanSettings { resources: resources.share(INPUT_SHARE), total_memory: resources.memory, shape };
        let mut config =
            session.config().clone().with_create_default_catalog_and_schema(false).with_extension(Arc::new(settings));
        let options = config.options_mut();
        options.extensions.insert(Threads::new(resources));
        options.execution.target_partitions = partitions;
        // DataFusion's default of 10 MiB for each partition would use up a small budget.
        options.execution.sort_spill_reservation_bytes = (for_operators.memory / 16 / partitions).min(10 << 20);
        // These bytes are those of the rows alone, so most of the budget is left for the hash table over them.
        options.optimizer.hash_join_single_partition_threshold = for_operators.memory / 6;
        // Never below DataFusion's default.
        options.optimizer.hash_join_single_partition_threshold_rows = (SHARED_JOIN_ROWS / partitions).max(1 << 17);
        options.optimizer.hash_join_inlist_pushdown_max_distinct_values = LISTED_JOIN_KEYS;
        // In bytes: room for that many keys of 128 bits.
        options.optimizer.hash_join_inlist_pushdown_max_size = 16 * LISTED_JOIN_KEYS;
        let mut builder = SessionStateBuilder::new_from_existing(session.clone());
        if strategy == Strategy::Frugal {
            options.optimizer.prefer_hash_join = false;
            options.execution.target_partitions = 2;
            options.execution.batch_size = ConfigNonZeroUsize::try_new(FRUGAL_BATCH_ROWS)?;
            let rules = session.physical_optimizers().iter().map(|rule| Arc::new(OnePartition(rule.clone())) as _);
            builder = builder.with_physical_optimizer_rules(rules.collect());
        }
        let sorts =
            ReplaceSorts { resources: resources.share(SORT_SHARE), even_with_limit: strategy == Strategy::Frugal };
        let builder = builder
            .with_physical_optimizer_rule(Arc::new(PickRows))
            .with_physical_optimizer_rule(Arc::new(ReplaceGroups))
            .with_physical_optimizer_rule(Arc::new(ReplaceWindows))
            .with_physical_optimizer_rule(Arc::new(sorts));
        let pool: Arc<dyn MemoryPool> = match strategy {
            Strategy::Quick => Arc::new(GreedyMemoryPool::new(for_operators.memory)),
            Strategy::Frugal => Arc::new(FairSpillPool::new(for_operators.memory)),
        };
        let mut state = builder.with_config(config).with_runtime_env(environment(resources, pool)?).build();
        state.mark_start_execution();
        let optimised = group_by_codes(qualify_join_keys(state.optimize(logical)?)?)?;
        if has_nested_keys(&optimised)? {
            state.config_mut().options_mut().set("datafusion.optimizer.enable_dynamic_filter_pushdown", "false")?;
        }
        Ok(Self { plan: state.query_planner().create_physical_plan(&optimised, &state).await?, state })
    }

    /// Runs as far as the first batch.
    async fn start(self) -> EngineResult<EngineStream> {
        let mut batches = execute_stream(self.plan, self.state.task_ctx())?;
        Ok(match batches.next().await.transpose()? {
            Some(first) => stream::iter([Ok(first)]).chain(batches).boxed(),
            None => stream::empty().boxed(),
        })
    }
}

/// Runs one of DataFusion's rules as if there were one partition. DataFusion chooses a sort-merge join only when it has
/// several, so the frugal strategy asks for two, and this keeps the rules from splitting the plan.
#[derive(Debug)]
struct OnePartition(Arc<dyn PhysicalOptimizerRule + Send + Sync>);

impl PhysicalOptimizerRule for OnePartition {
    fn optimize(&self, plan: Arc<dyn ExecutionPlan>, config: &ConfigOptions) -> EngineResult<Arc<dyn ExecutionPlan>> {
        let mut config = config.clone();
        config.execution.target_partitions = 1;
        self.0.optimize(plan, &config)
    }

    fn name(&self) -> &str {
        self.0.name()
    }

    fn schema_check(&self) -> bool {
        self.0.schema_check()
    }
}
