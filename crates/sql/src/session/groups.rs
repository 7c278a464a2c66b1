//! Aggregates by keys of few values, such as a language or a status, without hashing each row.
//!
//! It is the first, *partial* step of an aggregation. DataFusion's own final step joins what the partitions give.

use std::fmt;
use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{DataType, Schema, SchemaRef};
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{ScalarValue, Statistics};
use datafusion::config::ConfigOptions;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{EmitTo, GroupsAccumulator};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr_common::utils::evaluate_expressions_to_arrays;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::aggregates::group_values::{GroupValues, new_group_values};
use datafusion::physical_plan::aggregates::order::GroupClustering;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode, GroupClusteringMode, PhysicalGroupBy};
use datafusion::physical_plan::statistics::{StatisticsArgs, StatisticsContext};
use futures::{StreamExt, stream};
use tatami_expr::{GroupCache, MAX_GROUP_SLOTS};

use super::engine::EngineStream;
use super::operator::{Operator, Pending};
use crate::error::{EngineResult, ForEngine, FromEngine};

/// Replaces the aggregations whose keys are all dictionaries, booleans, or integers of a small range.
#[derive(Debug)]
pub(super) struct ReplaceGroups;

impl PhysicalOptimizerRule for ReplaceGroups {
    fn optimize(&self, plan: Arc<dyn ExecutionPlan>, _: &ConfigOptions) -> EngineResult<Arc<dyn ExecutionPlan>> {
        // From the top down, since a replaced node passes no statistics on.
        plan.transform_down(|node| {
            let replaced = node.downcast_ref().map(replace).transpose()?.flatten();
            Ok(replaced.map_or(Transformed::no(node), Transformed::yes))
        })
        .data()
    }

    fn name(&self) -> &str {
        "replace_groups"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

fn replace(node: &AggregateExec) -> EngineResult<Option<Arc<dyn ExecutionPlan>>> {
    let keys = node.group_expr();
    let is_plain = matches!(node.mode(), AggregateMode::Partial | AggregateMode::Single)
        && keys.is_single()
        && !keys.is_empty()
        && node.limit_options().is_none()
        && *node.group_clustering_mode() == GroupClusteringMode::None
        && node.filter_expr().iter().all(Option::is_none)
        && node.aggr_expr().iter().all(|call| call.groups_accumulator_supported() && call.order_bys().is_empty());
    let Some(ranges) = (if is_plain { key_ranges(node)? } else { None }) else { return Ok(None) };
    let operator = FewGroups { keys: keys.input_exprs(), ranges, calls: node.aggr_expr().to_vec() };
    if *node.mode() == AggregateMode::Partial {
        return Ok(Some(operator.in_place_of(node)));
    }
    let step = |mode, keys: PhysicalGroupBy, input| {
        let (calls, filters) = (node.aggr_expr().to_vec(), node.filter_expr().to_vec());
        AggregateExec::try_new(mode, keys, calls, filters, input, node.input_schema())
    };
    let partial = operator.in_place_of(&step(AggregateMode::Partial, keys.clone(), node.input().clone())?);
    Ok(Some(Arc::new(step(AggregateMode::Final, keys.as_final(), partial)?)))
}

/// The range of each key that is an integer. `None` if a key may take many values.
fn key_ranges(node: &AggregateExec) -> EngineResult<Option<Vec<Option<RangeInclusive<i64>>>>> {
    let mut ranges = Vec::new();
    let mut slots = 1_usize;
    let known = StatisticsContext::new();
    for key in node.group_expr().input_exprs() {
        match (key.data_type(&node.input().schema())?, key.downcast_ref::<Column>()) {
            (DataType::Dictionary(..) | DataType::Boolean, _) => ranges.push(None),
            (data_type, Some(column)) if data_type.is_integer() => {
                let statistics = known.compute(node.input().as_ref(), &StatisticsArgs::new())?;
                let Some(range) = range_of(&statistics, column) else { return Ok(None) };
                slots = slots.saturating_mul(range.size_hint().0.saturating_add(1));
                ranges.push(Some(range));
            }
            _ => return Ok(None),
        }
    }
    Ok((slots <= MAX_GROUP_SLOTS).then_some(ranges))
}

fn range_of(statistics: &Statistics, column: &Column) -> Option<RangeInclusive<i64>> {
    let integer = |end: &Precision<ScalarValue>| end.get_value()?.cast_to(&DataType::Int64).ok()?.try_into().ok();
    let known = statistics.column_statistics.get(column.index())?;
    Some(integer(&known.min_value)?..=integer(&known.max_value)?)
}

#[derive(Clone, Debug)]
struct FewGroups {
    keys: Vec<Arc<dyn PhysicalExpr>>,
    ranges: Vec<Option<RangeInclusive<i64>>>,
    calls: Vec<Arc<AggregateFunctionExpr>>,
}

impl fmt::Display for FewGroups {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let keys: Vec<_> = self.keys.iter().map(ToString::to_string).collect();
        let calls: Vec<_> = self.calls.iter().map(|call| call.name()).collect();
        write!(f, "by=[{}], aggregates=[{}]", keys.join(", "), calls.join(", "))
    }
}

impl Operator for FewGroups {
    const NAME: &str = "TatamiGroups";

    fn run(self, input: SendableRecordBatchStream, schema: SchemaRef, context: &TaskContext) -> EngineStream {
        let memory = MemoryConsumer::new("groups").with_can_spill(true).register(context.memory_pool());
        match OpenGroups::new(self, schema, memory) {
            Ok(groups) => groups.results(input),
            Err(error) => stream::iter([Err(error)]).boxed(),
        }
    }
}

/// The groups that have not been handed on yet.
struct OpenGroups {
    operator: FewGroups,
    /// Of the results: the keys, then each aggregate's state.
    schema: SchemaRef,
    values: Box<dyn GroupValues>,
    cache: GroupCache,
    accumulators: Vec<Box<dyn GroupsAccumulator>>,
    row_groups: Vec<usize>,
    memory: MemoryReservation,
}

impl OpenGroups {
    fn new(operator: FewGroups, schema: SchemaRef, memory: MemoryReservation) -> EngineResult<Self> {
        let keys = Schema::new(schema.fields()[..operator.keys.len()].to_vec());
        Ok(Self {
            values: new_group_values(keys.into(), &GroupClustering::None)?,
            cache: GroupCache::new(&operator.ranges),
            accumulators: operator
                .calls
                .iter()
                .map(|call| call.create_groups_accumulator())
                .collect::<Result<_, _>>()?,
            row_groups: Vec::new(),
            operator,
            schema,
            memory,
        })
    }
}

impl Pending for OpenGroups {
    /// Gives the groups so far if they no longer fit in memory. The final step can spill them.
    fn push(&mut self, batch: RecordBatch) -> EngineResult<Option<RecordBatch>> {
        let keys = evaluate_expressions_to_arrays(&self.operator.keys, &batch)?;
        let mut find = |keys: &[ArrayRef], groups: &mut Vec<usize>| self.values.intern(keys, groups).ours();
        self.cache.groups(&keys, &mut self.row_groups, &mut find).for_engine()?;
        for (accumulator, call) in self.accumulators.iter_mut().zip(&self.operator.calls) {
            let arguments = evaluate_expressions_to_arrays(&call.expressions(), &batch)?;
            accumulator.update_batch(&arguments, &self.row_groups, None, self.values.len())?;
        }
        let bytes = self.values.size() + self.accumulators.iter().map(|held| held.size()).sum::<usize>();
        if self.memory.try_resize(bytes).is_ok() { Ok(None) } else { self.flush() }
    }

    fn flush(&mut self) -> EngineResult<Option<RecordBatch>> {
        if self.values.is_empty() {
            return Ok(None);
        }
        let mut columns = self.values.emit(EmitTo::All)?;
        for accumulator in &mut self.accumulators {
            columns.extend(accumulator.state(EmitTo::All)?);
        }
        self.values.clear_shrink(0);
        self.cache.clear();
        self.memory.free();
        Ok(Some(RecordBatch::try_new(self.schema.clone(), columns)?))
    }
}
