//! Sorts by tatami's own sorter.
//!
//! DataFusion's is not stable, uses one thread for each partition, and sizes its batches by rows, so that wide rows
//! can leave it unable to merge within a small budget.

use std::fmt;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{DataType, Field, Schema};
use arrow::row::{RowConverter, SortField};
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::config::ConfigOptions;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{LexOrdering, PhysicalExpr};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use futures::{StreamExt, TryStreamExt, stream};
use tatami_file::Sorter;
use tatami_runtime::Resources;

use crate::error::{EngineResult, ForEngine};

/// Past this limit, a heap of the best rows is slower than a sort.
const HEAP_ROWS: usize = 1 << 17;

/// The last rule. The plan's sorts share `resources`.
#[derive(Debug)]
pub(super) struct ReplaceSorts {
    pub resources: Resources,
    /// Whether sorts under a small limit are replaced too. DataFusion's are quicker, but cannot spill.
    pub even_with_limit: bool,
}

impl ReplaceSorts {
    fn replaceable<'a>(&self, node: &'a Arc<dyn ExecutionPlan>) -> Option<&'a SortExec> {
        let sort = node
            .downcast_ref::<SortExec>()
            .filter(|sort| self.even_with_limit || sort.fetch().is_none_or(|rows| rows > HEAP_ROWS))?;
        key_fields(sort.expr(), &sort.schema())
            .is_ok_and(|fields| RowConverter::supports_fields(&fields))
            .then_some(sort)
    }
}

impl PhysicalOptimizerRule for ReplaceSorts {
    fn optimize(&self, plan: Arc<dyn ExecutionPlan>, _: &ConfigOptions) -> EngineResult<Arc<dyn ExecutionPlan>> {
        let (mut sorters, partitions) = (0, |sort: &SortExec| sort.properties().partitioning.partition_count());
        plan.apply(|node| {
            sorters += self.replaceable(node).map_or(0, partitions);
            Ok(TreeNodeRecursion::Continue)
        })?;
        plan.transform_up(|node| {
            let Some(sort) = self.replaceable(&node) else { return Ok(Transformed::no(node)) };
            let (threads, memory) =
                ((self.resources.threads / partitions(sort)).max(1), self.resources.memory / sorters);
            Ok(Transformed::yes(Arc::new(StableSort {
                input: sort.input().clone(),
                keys: sort.expr().clone(),
                limit: sort.fetch(),
                properties: sort.properties().clone(),
                resources: Resources { threads, memory, ..self.resources.clone() },
            }) as _))
        })
        .data()
    }

    fn name(&self) -> &str {
        "replace_sorts"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

fn key_fields(keys: &LexOrdering, schema: &Schema) -> EngineResult<Vec<SortField>> {
    keys.iter().map(|key| Ok(SortField::new_with_options(key.expr.data_type(schema)?, key.options))).collect()
}

#[derive(Clone, Debug)]
struct StableSort {
    input: Arc<dyn ExecutionPlan>,
    keys: LexOrdering,
    limit: Option<usize>,
    properties: Arc<PlanProperties>,
    resources: Resources,
}

impl StableSort {
    /// All the keys become one last column, in Arrow's row format, whose bytes sort as the keys do.
    async fn sort(
        self,
        mut input: SendableRecordBatchStream,
    ) -> EngineResult<impl Iterator<Item = EngineResult<RecordBatch>>> {
        let (schema, converter) = (self.schema(), RowConverter::new(key_fields(&self.keys, &self.schema())?)?);
        let (width, key) = (schema.fields().len(), Field::new("key", DataType::Binary, false));
        let keyed = Arc::new(Schema::new([&schema.fields()[..], &[key.into()]].concat()));
        let mut sorter = Sorter::new(keyed.clone(), width, &self.resources).for_engine()?;
        while let Some(batch) = input.try_next().await? {
            let keys = self.keys.iter().map(|key| key.expr.evaluate(&batch)?.into_array(batch.num_rows()));
            let key: ArrayRef =
                Arc::new(converter.convert_columns(&keys.collect::<EngineResult<Vec<_>>>()?)?.try_into_binary()?);
            sorter.push(RecordBatch::try_new(keyed.clone(), [batch.columns(), &[key]].concat())?).for_engine()?;
        }
        let (columns, mut room) = ((0..width).collect::<Vec<_>>(), self.limit.unwrap_or(usize::MAX));
        Ok(sorter.finish().for_engine()?.map_while(move |batch| {
            (room > 0).then(|| {
                let batch = batch.for_engine()?.project(&columns)?.with_schema(schema.clone())?;
                let rows = batch.num_rows().min(room);
                room -= rows;
                Ok(batch.slice(0, rows))
            })
        }))
    }
}

impl DisplayAs for StableSort {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: expr=[{}]", self.name(), self.keys)?;
        self.limit.iter().try_for_each(|limit| write!(f, ", limit={limit}"))
    }
}

impl ExecutionPlan for StableSort {
    fn name(&self) -> &str {
        "TatamiSort"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    fn with_new_children(
        self: Arc<Self>,
        children: Vec<Arc<dyn ExecutionPlan>>,
    ) -> EngineResult<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(Self { input: children[0].clone(), ..Arc::unwrap_or_clone(self) }))
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> EngineResult<TreeNodeRecursion>,
    ) -> EngineResult<TreeNodeRecursion> {
        self.keys.iter().try_fold(TreeNodeRecursion::Continue, |so_far, key| so_far.visit_sibling(|| visit(&key.expr)))
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> EngineResult<SendableRecordBatchStream> {
        let sorted = stream::once(self.clone().sort(self.input.execute(partition, context)?));
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), sorted.map_ok(stream::iter).try_flatten().boxed())))
    }
}
