//! `ORDER BY ... LIMIT` and `OFFSET` over a dataset, which pick their rows before they read them whole.

use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::{DataType, Field, Schema, UInt64Type};
use arrow::row::{OwnedRow, RowConverter, SortField};
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::utils::reassign_expr_columns;
use datafusion::physical_expr::{PhysicalExpr, PhysicalSortExpr, ScalarFunctionExpr};
use datafusion::physical_expr_common::physical_expr::is_volatile;
use datafusion::physical_expr_common::utils::evaluate_expressions_to_arrays;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::limit::GlobalLimitExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use tatami_dataset::ROW_COLUMN;
use tatami_expr::{Comparison, Filter, Literal, col};
use tatami_runtime::Result;

use super::exec::ScanExec;
use super::screens::columns_read;
use super::{ReadCounters, WantedRows, query_of_column};
use crate::error::{EngineResult, FromEngine};
use crate::plan::ORDERED;

/// The largest `LIMIT` that picks its rows first. Their sort keys are held outside the memory budget. A rule of thumb.
const MAX_PICKED_ROWS: usize = 10_000;

/// Rows are picked first only if at most one in so many is wanted, since fetching a row costs more than scanning one. A
/// rule of thumb.
const SPARSE_ONE_IN: u64 = 16;

/// How many rows at each end of a table are ranked first, to bound the keys that the others need. A rule of thumb.
const SAMPLE_ROWS: u64 = 4096;

/// Runs after DataFusion's own rules.
#[derive(Debug)]
pub(crate) struct PickRows;

impl PhysicalOptimizerRule for PickRows {
    fn optimize(&self, plan: Arc<dyn ExecutionPlan>, _: &ConfigOptions) -> EngineResult<Arc<dyn ExecutionPlan>> {
        plan.transform_up(|node| {
            let picking = match (node.downcast_ref::<SortExec>(), node.downcast_ref::<GlobalLimitExec>()) {
                (Some(sort), _) => under_sort(sort)?,
                (_, Some(limit)) => under_limit(limit)?,
                _ => None,
            };
            Ok(picking.map_or(Transformed::no(node), Transformed::yes))
        })
        .data()
    }

    fn name(&self) -> &str {
        "pick_rows"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

fn under_sort(sort: &SortExec) -> EngineResult<Option<Arc<dyn ExecutionPlan>>> {
    let Some(rows) = sort.fetch().filter(|rows| (1..=MAX_PICKED_ROWS).contains(rows)) else { return Ok(None) };
    let Some((scan, keys)) = scan_under(sort.input(), sort.expr().to_vec())? else { return Ok(None) };
    let top = Top { keys, rows };
    if scan.is_limited()
        || scan.table_rows() < Some(SPARSE_ONE_IN * rows as u64)
        || top.converter(&scan.schema()).is_err()
    {
        return Ok(None);
    }
    let input = with_scan(sort.input(), scan.picking(top))?;
    Ok(Some(Arc::new(SortExec::new(sort.expr().clone(), input))))
}

fn under_limit(limit: &GlobalLimitExec) -> EngineResult<Option<Arc<dyn ExecutionPlan>>> {
    let scan = scan_under(limit.input(), Vec::new())?.and_then(|(scan, _)| scan.skipping(limit.skip()));
    let Some(scan) = scan else { return Ok(None) };
    Ok(Some(Arc::new(GlobalLimitExec::new(with_scan(limit.input(), scan)?, 0, limit.fetch()))))
}

/// The scan that gives `plan` each of its rows, and `keys` in terms of its columns.
fn scan_under(
    plan: &Arc<dyn ExecutionPlan>,
    mut keys: Vec<PhysicalSortExpr>,
) -> EngineResult<Option<(&ScanExec, Vec<PhysicalSortExpr>)>> {
    if let Some(projection) = plan.downcast_ref::<ProjectionExec>() {
        if projection.expr().iter().any(|result| is_volatile(&result.expr)) {
            return Ok(None);
        }
        let inlined = |expr: Arc<dyn PhysicalExpr>| match expr.downcast_ref::<Column>() {
            Some(column) => Ok(Transformed::yes(projection.expr()[column.index()].expr.clone())),
            None => Ok(Transformed::no(expr)),
        };
        for key in &mut keys {
            key.expr = key.expr.clone().transform_up(inlined).data()?;
        }
    } else if plan.downcast_ref::<CooperativeExec>().is_none() {
        return Ok(plan.downcast_ref::<ScanExec>().map(|scan| (scan, keys)));
    }
    scan_under(plan.children()[0], keys)
}

fn with_scan(plan: &Arc<dyn ExecutionPlan>, scan: ScanExec) -> EngineResult<Arc<dyn ExecutionPlan>> {
    let scan: Arc<dyn ExecutionPlan> = Arc::new(scan);
    let replace = |node: Arc<dyn ExecutionPlan>| {
        Ok(if node.children().is_empty() { Transformed::yes(scan.clone()) } else { Transformed::no(node) })
    };
    plan.clone().transform_up(replace).data()
}

/// The first rows in some order. Ties go to the lower `_row`.
#[derive(Clone)]
pub(super) struct Top {
    pub keys: Vec<PhysicalSortExpr>,
    pub rows: usize,
}

/// Keys and row numbers.
type Best = Vec<(OwnedRow, u64)>;

impl Top {
    /// The numbers of the rows, ascending, and what finding them took.
    pub fn find(&self, scan: &ScanExec) -> Result<(Vec<u64>, ReadCounters)> {
        let needed = columns_read(self.keys.iter().map(|key| &key.expr).chain(scan.conditions()), &scan.schema());
        let mut fields: Vec<_> = needed.fields().iter().filter(|field| field.name() != ROW_COLUMN).cloned().collect();
        fields.push(Field::new(ROW_COLUMN, DataType::UInt64, false).into());
        let narrow = scan.narrowed(Schema::new(fields).into()).ours()?;
        let mut top = self.clone();
        for key in &mut top.keys {
            key.expr = reassign_expr_columns(key.expr.clone(), &narrow.schema()).ours()?;
        }
        let converter = Arc::new(top.converter(&narrow.schema()).ours()?);
        let (mut best, counters) = top.rank(&narrow, WantedRows::All, top.bound(&narrow, &converter)?, &converter)?;
        best.sort_unstable_by_key(|&(_, row)| row);
        Ok((best.into_iter().map(|(_, row)| row).collect(), counters))
    }

    fn converter(&self, schema: &Schema) -> EngineResult<RowConverter> {
        let field = |key: &PhysicalSortExpr| Ok(SortField::new_with_options(key.expr.data_type(schema)?, key.options));
        Ok(RowConverter::new(self.keys.iter().map(field).collect::<EngineResult<_>>()?)?)
    }

    /// A filter that every one of the best rows passes. It comes from ranking a sample at each end of the table, so if
    /// the table is sorted by the key, either way round, it rules out nearly all the rest.
    fn bound(&self, scan: &ScanExec, converter: &Arc<RowConverter>) -> Result<Option<Filter>> {
        let key = &self.keys[0];
        let rows = scan.table_rows().unwrap_or(0);
        let column = match key.expr.downcast_ref::<ScalarFunctionExpr>() {
            Some(call) if call.name() == ORDERED => &call.args()[0],
            _ => &key.expr,
        };
        let name = column.downcast_ref::<Column>().map(Column::name).filter(|name| query_of_column(name).is_none());
        let sample = SAMPLE_ROWS.max(self.rows as u64);
        let is_repeatable = !scan.conditions().iter().any(is_volatile);
        let Some(name) = name.filter(|_| is_repeatable && rows > SPARSE_ONE_IN * sample) else { return Ok(None) };
        let mut best = Best::new();
        for end in [0..sample, rows - sample..rows] {
            best.extend(self.rank(scan, WantedRows::Stretch(end), None, converter)?.0);
        }
        best.sort_unstable();
        let Some((last, _)) = best.get(self.rows - 1) else { return Ok(None) };
        let value = Literal::from_array(&converter.convert_rows([last.row()])?[0]).ok().and_then(|mut only| only.pop());
        let comparison = if key.options.descending { Comparison::Ge } else { Comparison::Le };
        let bound = match (value, key.options.nulls_first) {
            (None, _) | (Some(Literal::Null), false) => return Ok(None),
            (Some(value), true) => col(name).compare(comparison, value).or(col(name).is_null()),
            (Some(value), false) => col(name).compare(comparison, value),
        };
        Ok(bound.bind(&scan.schema()).is_ok().then_some(bound))
    }

    fn rank(
        &self,
        scan: &ScanExec,
        rows: WantedRows,
        bound: Option<Filter>,
        converter: &Arc<RowConverter>,
    ) -> Result<(Best, ReadCounters)> {
        let reading = scan.read(rows, bound)?;
        let top = self.clone();
        let converter = converter.clone();
        let of_tasks = scan.resources_ahead().stream(reading.tasks, move |task| {
            task()?.iter().map(|batch| top.best_of(batch, &converter)).collect::<Result<Vec<_>>>()
        });
        let mut best = Best::new();
        for found in of_tasks {
            best.extend(found?.into_iter().flatten());
            keep_least(&mut best, self.rows);
        }
        Ok((best, reading.counters))
    }

    /// The batch's last column is `_row`.
    fn best_of(&self, batch: &RecordBatch, converter: &RowConverter) -> Result<Best> {
        let keys = evaluate_expressions_to_arrays(self.keys.iter().map(|key| &key.expr), batch).ours()?;
        let keys = converter.convert_columns(&keys)?;
        let numbers = batch.column(batch.num_columns() - 1).as_primitive::<UInt64Type>().values();
        let mut ranked: Vec<_> = keys.iter().zip(numbers.iter().copied()).collect();
        keep_least(&mut ranked, self.rows);
        Ok(ranked.into_iter().map(|(key, row)| (key.owned(), row)).collect())
    }
}

fn keep_least<T: Ord>(items: &mut Vec<T>, count: usize) {
    if items.len() > count {
        items.select_nth_unstable(count);
        items.truncate(count);
    }
}
