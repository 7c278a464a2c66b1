//! Groups text by the dictionary codes that it is stored as, so that each value is decoded and hashed once.

use std::collections::HashSet;

use arrow::datatypes::{Field, FieldRef};
use datafusion::common::Column;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::logical_expr::{Aggregate, Expr, LogicalPlan, cast};
use tatami_dataset::{Dataset, coded_type};

use super::{in_former_types, rewrite_plan, scan_of};
use crate::Table;
use crate::error::{EngineResult, ForEngine};

/// Finding out how a column is stored has a fixed cost, which a table with fewer rows is not expected to repay. A rule
/// of thumb.
const MIN_ROWS: u64 = 20_000;

/// Runs on an optimised plan.
pub(crate) fn group_by_codes(plan: LogicalPlan) -> EngineResult<LogicalPlan> {
    rewrite_plan(plan, &mut |node| {
        let LogicalPlan::Aggregate(aggregate) = &node else { return Ok(Transformed::no(node)) };
        let Some(table) = coded_table(aggregate)? else { return Ok(Transformed::no(node)) };
        let former = node.schema().clone();
        let coded = node.transform_up(|below| {
            Ok(Transformed::yes(match below {
                LogicalPlan::TableScan(scan) => scan_of(table.clone(), scan)?,
                _ => below.recompute_schema()?,
            }))
        })?;
        in_former_types(coded.data, &former, |column, to| cast(column, to.clone())).map(Transformed::yes)
    })
    .data()
}

/// The table that is aggregated, with codes for the columns that are only grouped by, if it has such.
fn coded_table(aggregate: &Aggregate) -> EngineResult<Option<Table>> {
    let (keys, computed): (Vec<_>, Vec<_>) = aggregate.group_expr.iter().partition(|key| column_of(key).is_some());
    let mut used: HashSet<&Column> =
        computed.into_iter().chain(&aggregate.aggr_expr).flat_map(Expr::column_refs).collect();
    let mut plan = &*aggregate.input;
    let mut renamed = HashSet::new();
    loop {
        match plan {
            LogicalPlan::Projection(projection) => {
                let results = projection.expr.iter().zip(projection.schema.fields());
                for (expr, field) in results.filter(|(expr, _)| expr.try_as_col().is_none()) {
                    used.extend(expr.column_refs());
                    renamed.insert(field.name());
                }
            }
            LogicalPlan::Filter(filter) => used.extend(filter.predicate.column_refs()),
            LogicalPlan::SubqueryAlias(_) => {}
            _ => break,
        }
        plan = plan.inputs()[0];
    }
    let table = Table::scanned_by(plan);
    let dataset = table.as_ref().and_then(Table::dataset).filter(|dataset| dataset.rows() >= MIN_ROWS);
    let (Some(table), Some(dataset)) = (&table, dataset) else { return Ok(None) };
    let mut coded = HashSet::new();
    for name in keys.iter().filter_map(|key| column_of(key)).map(|key| &key.name) {
        if !renamed.contains(name) && used.iter().all(|column| column.name != *name) && is_coded_text(dataset, name)? {
            coded.insert(name);
        }
    }
    Ok(table.with_fields(|field: &FieldRef| match coded.contains(field.name()) {
        true => Field::clone(field).with_data_type(coded_type(field.data_type())).into(),
        false => field.clone(),
    }))
}

/// `count(DISTINCT x)` is planned as a grouping by `x` under another name.
fn column_of(key: &Expr) -> Option<&Column> {
    if let Expr::Alias(alias) = key { alias.expr.try_as_col() } else { key.try_as_col() }
}

fn is_coded_text(dataset: &Dataset, name: &str) -> EngineResult<bool> {
    let is_text = dataset.schema().fields().find(name).is_some_and(|(_, field)| field.data_type().is_string());
    Ok(is_text && dataset.is_coded(name).for_engine()?)
}
