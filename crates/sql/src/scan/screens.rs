//! Screens: conditions that no filter can express, which a scan evaluates early so as to decode its other columns only
//! for the rows that pass.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{Schema, SchemaRef};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::utils::{collect_columns, reassign_expr_columns};
use datafusion::physical_expr_common::physical_expr::is_volatile;
use tatami_expr::Filter;
use tatami_expr::schema::conform_array;

use super::query_of_column;

/// A condition is applied again to the rows that pass, so its screen gives up if more than one in so many do. A rule of
/// thumb.
const WORTHWHILE_ONE_IN: usize = 3;

/// How many rows a screen sees before it may give up. More would judge it better, and waste more on a useless one. A
/// rule of thumb.
const TRIAL_ROWS: usize = 4096;

/// The columns of `schema` that the expressions read.
pub(super) fn columns_read<'a>(exprs: impl IntoIterator<Item = &'a Arc<dyn PhysicalExpr>>, schema: &Schema) -> Schema {
    let mut places: Vec<usize> = exprs.into_iter().flat_map(collect_columns).map(|column| column.index()).collect();
    places.sort_unstable();
    places.dedup();
    Schema::new(places.into_iter().map(|place| schema.fields()[place].clone()).collect::<Vec<_>>())
}

/// `None` if it would save nothing, or would not give the same answer twice.
pub(super) fn screen(condition: &Arc<dyn PhysicalExpr>, schema: &Schema) -> Option<Filter> {
    let tested = SchemaRef::new(columns_read([condition], schema));
    let names: Vec<String> = tested.fields().iter().map(|field| field.name().clone()).collect();
    let is_stored = |name: &String| query_of_column(name).is_none();
    if !(1..schema.fields().len()).contains(&names.len()) || !names.iter().all(is_stored) || is_volatile(condition) {
        return None;
    }
    let condition = reassign_expr_columns(condition.clone(), &tested).ok()?;
    let seen = AtomicUsize::new(0);
    let passed = AtomicUsize::new(0);
    Some(Filter::screen(names, move |columns| {
        if seen.load(Relaxed) >= TRIAL_ROWS && passed.load(Relaxed) * WORTHWHILE_ONE_IN > seen.load(Relaxed) {
            return None;
        }
        let kept = evaluate(&condition, &tested, columns)?;
        seen.fetch_add(kept.len(), Relaxed);
        passed.fetch_add(kept.count_set_bits(), Relaxed);
        Some(kept)
    }))
}

/// `None` if it fails, as it may on rows that another condition is there to rule out.
fn evaluate(condition: &Arc<dyn PhysicalExpr>, schema: &SchemaRef, columns: &[ArrayRef]) -> Option<BooleanBuffer> {
    let typed =
        columns.iter().zip(schema.fields()).map(|(column, field)| conform_array(column, field.data_type()).ok());
    let batch = RecordBatch::try_new(schema.clone(), typed.collect::<Option<_>>()?).ok()?;
    let answers = condition.evaluate(&batch).ok()?.into_array(batch.num_rows()).ok()?;
    let answers = answers.as_boolean_opt()?;
    Some(answers.nulls().map_or_else(|| answers.values().clone(), |nulls| answers.values() & nulls.inner()))
}
