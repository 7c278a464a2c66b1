//! Window functions that need a whole partition, one partition at a time.
//!
//! DataFusion would first gather every partition in one batch, and count none of it against the budget.
//!
//! Its tests, in `sql::mends::session`:
//!
//! - `a_window_needs_one_partition_at_a_time`
//! - `a_window_needs_its_memory_counted`

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch};
use arrow::compute::{concat, concat_batches, partition};
use arrow::datatypes::SchemaRef;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::utils::memory::RecordBatchMemoryCounter;
use datafusion::config::ConfigOptions;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::window::WindowExpr;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::windows::WindowAggExec;

use super::engine::EngineStream;
use super::operator::{Operator, Pending};
use crate::error::EngineResult;

/// Runs after DataFusion's own rules.
#[derive(Debug)]
pub(super) struct ReplaceWindows;

impl PhysicalOptimizerRule for ReplaceWindows {
    fn optimize(&self, plan: Arc<dyn ExecutionPlan>, _: &ConfigOptions) -> EngineResult<Arc<dyn ExecutionPlan>> {
        plan.transform_up(|node| {
            let Some(window) = node.downcast_ref::<WindowAggExec>() else { return Ok(Transformed::no(node)) };
            Ok(Transformed::yes(WindowOperator { functions: window.window_expr().into() }.in_place_of(window)))
        })
        .data()
    }

    fn name(&self) -> &str {
        "replace_windows"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

/// Its input has the rows of each partition together.
#[derive(Clone, Debug)]
struct WindowOperator {
    /// They share their `PARTITION BY`.
    functions: Vec<Arc<dyn WindowExpr>>,
}

/// The start of a partition that has not ended yet.
struct OpenPartition {
    window: WindowOperator,
    /// Of the results.
    schema: SchemaRef,
    batches: Vec<RecordBatch>,
    buffers: RecordBatchMemoryCounter,
    memory: MemoryReservation,
}

impl WindowOperator {
    /// The partitions in some batches, taken as one.
    fn partitions(&self, batches: &[&RecordBatch]) -> EngineResult<Vec<Range<usize>>> {
        let key = |key: &Arc<dyn PhysicalExpr>| {
            joined(batches.iter().map(|batch| key.evaluate(batch)?.into_array(batch.num_rows())))
        };
        let keys = self.functions[0].partition_by().iter().map(key).collect::<EngineResult<Vec<_>>>()?;
        let all = 0..batches.iter().map(|batch| batch.num_rows()).sum();
        Ok(if keys.is_empty() { vec![all] } else { partition(&keys)?.ranges() })
    }

    fn evaluate(&self, rows: &RecordBatch, schema: SchemaRef) -> EngineResult<RecordBatch> {
        let parts: Vec<_> = self.partitions(&[rows])?.iter().map(|part| rows.slice(part.start, part.len())).collect();
        let results = self.functions.iter().map(|function| joined(parts.iter().map(|part| function.evaluate(part))));
        let columns = rows.columns().iter().cloned().map(Ok).chain(results);
        Ok(RecordBatch::try_new(schema, columns.collect::<EngineResult<_>>()?)?)
    }
}

fn joined(parts: impl Iterator<Item = EngineResult<ArrayRef>>) -> EngineResult<ArrayRef> {
    let parts = parts.collect::<EngineResult<Vec<_>>>()?;
    Ok(concat(&parts.iter().map(AsRef::as_ref).collect::<Vec<&dyn Array>>())?)
}

impl Pending for OpenPartition {
    /// The results for the partitions that end before this batch does. The last row so far is put in front of the
    /// batch, to see whether its partition goes on.
    fn push(&mut self, batch: RecordBatch) -> EngineResult<Option<RecordBatch>> {
        let before = self.batches.last().map_or(batch.slice(0, 0), |last| last.slice(last.num_rows() - 1, 1));
        let last_start = self.window.partitions(&[&before, &batch])?.last().map_or(0, |last| last.start);
        let ended = last_start.saturating_sub(before.num_rows());
        if ended > 0 {
            self.batches.push(batch.slice(0, ended));
        }
        let finished = if last_start > 0 { self.flush()? } else { None };
        let rest = batch.slice(ended, batch.num_rows() - ended);
        // Joining the batches copies them.
        self.memory.try_grow(2 * self.buffers.count_batch(&rest))?;
        self.batches.push(rest);
        Ok(finished)
    }

    fn flush(&mut self) -> EngineResult<Option<RecordBatch>> {
        let Some(given) = self.batches.first().map(RecordBatch::schema) else { return Ok(None) };
        let rows = concat_batches(&given, &std::mem::take(&mut self.batches))?;
        self.memory.free();
        self.buffers = RecordBatchMemoryCounter::new();
        self.window.evaluate(&rows, self.schema.clone()).map(Some)
    }
}

impl fmt::Display for WindowOperator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.functions.iter().map(|function| function.name()).collect::<Vec<_>>().join(", "))
    }
}

impl Operator for WindowOperator {
    const NAME: &str = "TatamiWindow";

    fn run(self, input: SendableRecordBatchStream, schema: SchemaRef, context: &TaskContext) -> EngineStream {
        let memory = MemoryConsumer::new("one partition of a window").register(context.memory_pool());
        let buffers = RecordBatchMemoryCounter::new();
        OpenPartition { window: self, schema, batches: Vec::new(), buffers, memory }.results(input)
    }
}
