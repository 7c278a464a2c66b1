//! A plan node that takes the place of one of DataFusion's, once the plan is final.

use std::fmt;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use futures::{StreamExt, TryStreamExt, future, stream};

use super::engine::EngineStream;
use crate::error::EngineResult;

/// Turns each partition of its one input into a partition of its result.
pub(super) trait Operator: Clone + fmt::Debug + fmt::Display + Send + Sync + 'static {
    const NAME: &str;

    /// `schema` is that of the result.
    fn run(self, input: SendableRecordBatchStream, schema: SchemaRef, context: &TaskContext) -> EngineStream;

    fn in_place_of(self, node: &dyn ExecutionPlan) -> Arc<dyn ExecutionPlan> {
        Arc::new(OperatorExec {
            operator: self,
            input: node.children()[0].clone(),
            properties: node.properties().clone(),
        })
    }
}

/// An operator's state, which holds rows back until their results are known.
pub(super) trait Pending: Sized + Send + 'static {
    /// Takes a batch that has rows, and gives any results that are ready.
    fn push(&mut self, batch: RecordBatch) -> EngineResult<Option<RecordBatch>>;

    /// Gives the results of all that is held, and holds nothing afterwards.
    fn flush(&mut self) -> EngineResult<Option<RecordBatch>>;

    fn results(mut self, input: SendableRecordBatchStream) -> EngineStream {
        let batches = input.try_filter(|batch| future::ready(batch.num_rows() > 0));
        let results = batches.map_ok(Some).chain(stream::iter([Ok(None)])).try_filter_map(move |batch| {
            future::ready(match batch {
                Some(batch) => self.push(batch),
                None => self.flush(),
            })
        });
        results.boxed()
    }
}

#[derive(Clone, Debug)]
struct OperatorExec<T> {
    operator: T,
    input: Arc<dyn ExecutionPlan>,
    properties: Arc<PlanProperties>,
}

impl<T: Operator> DisplayAs for OperatorExec<T> {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", T::NAME, self.operator)
    }
}

impl<T: Operator> ExecutionPlan for OperatorExec<T> {
    fn name(&self) -> &str {
        T::NAME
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

    /// The node is added after every rule that looks at expressions, so it need not show its own.
    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> EngineResult<TreeNodeRecursion>,
    ) -> EngineResult<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> EngineResult<SendableRecordBatchStream> {
        let batches =
            self.operator.clone().run(self.input.execute(partition, context.clone())?, self.schema(), &context);
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}
