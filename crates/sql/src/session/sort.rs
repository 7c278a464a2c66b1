//! Sorts by tatami's own sorter.
//!
//! DataFusion's is not stable, uses one thread for each partition, and sizes its batches by rows, so that wide rows
//! can leave it unable to merge within a small budget.
//!
//! Its tests, in `sql::mends::session`:
//!
//! - `a_sort_needs_to_be_stable`
//! - `a_sort_of_wide_rows_needs_batches_sized_by_bytes`

use std::fmt;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use arrow::row::{RowConverter, SortField};
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::config::ConfigOptions;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::LexOrdering;
use datafusion::physical_expr_common::utils::evaluate_expressions_to_arrays;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::sorts::sort::SortExec;
use futures::{StreamExt, TryStreamExt, stream};
use tatami_file::Sorter;
use tatami_runtime::Resources;

use super::engine::EngineStream;
use super::operator::Operator;
use crate::error::{EngineResult, ForEngine};

/// Up to this `LIMIT`, DataFusion's heap of the best rows is kept. A heap costs more for each row as it grows, and a
/// sort does not. A rule of thumb.
const HEAP_ROWS: usize = 1 << 17;

/// Replaces DataFusion's sorts. It runs after every other rule. The plan's sorts share `resources`.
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
        let mut sorters = 0;
        let partitions = |sort: &SortExec| sort.properties().partitioning.partition_count();
        plan.apply(|node| {
            sorters += self.replaceable(node).map_or(0, partitions);
            Ok(TreeNodeRecursion::Continue)
        })?;
        plan.transform_up(|node| {
            let Some(sort) = self.replaceable(&node) else { return Ok(Transformed::no(node)) };
            let threads = (self.resources.threads / partitions(sort)).max(1);
            let memory = self.resources.memory / sorters;
            let resources = Resources { threads, memory, ..self.resources.clone() };
            Ok(Transformed::yes(
                StableSort { keys: sort.expr().clone(), limit: sort.fetch(), resources }.in_place_of(sort),
            ))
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
    keys: LexOrdering,
    limit: Option<usize>,
    resources: Resources,
}

impl StableSort {
    /// All the keys become one last column, in Arrow's row format, whose bytes sort as the keys do.
    async fn sort(
        self,
        mut input: SendableRecordBatchStream,
        schema: SchemaRef,
    ) -> EngineResult<impl Iterator<Item = EngineResult<RecordBatch>>> {
        let converter = RowConverter::new(key_fields(&self.keys, &schema)?)?;
        let width = schema.fields().len();
        let key = Field::new("key", DataType::Binary, false);
        let keyed = Arc::new(Schema::new([&schema.fields()[..], &[key.into()]].concat()));
        let mut sorter = Sorter::new(keyed.clone(), width, &self.resources).for_engine()?;
        while let Some(batch) = input.try_next().await? {
            let keys = evaluate_expressions_to_arrays(self.keys.iter().map(|key| &key.expr), &batch)?;
            let key: ArrayRef = Arc::new(converter.convert_columns(&keys)?.try_into_binary()?);
            sorter.push(RecordBatch::try_new(keyed.clone(), [batch.columns(), &[key]].concat())?).for_engine()?;
        }
        let columns = (0..width).collect::<Vec<_>>();
        let mut room = self.limit.unwrap_or(usize::MAX);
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

impl fmt::Display for StableSort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "expr=[{}]", self.keys)?;
        self.limit.iter().try_for_each(|limit| write!(f, ", limit={limit}"))
    }
}

impl Operator for StableSort {
    const NAME: &str = "TatamiSort";

    fn run(self, input: SendableRecordBatchStream, schema: SchemaRef, _: &TaskContext) -> EngineStream {
        stream::once(self.sort(input, schema)).map_ok(stream::iter).try_flatten().boxed()
    }
}
