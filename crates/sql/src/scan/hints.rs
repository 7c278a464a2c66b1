//! Hints: conditions that an operator above the scan checks anyway, and that the scan may use to skip rows. Most are
//! DataFusion's dynamic filters, such as a join's keys once one side is read.

use std::sync::Arc;

use arrow::datatypes::Schema;
use datafusion::common::ScalarValue;
use datafusion::physical_expr::expressions::{self, BinaryExpr, DynamicFilterPhysicalExpr, InListExpr};
use datafusion::physical_expr::{PhysicalExpr, split_conjunction};
use tatami_expr::{Column, Filter, Literal, col};

use super::query_of_column;
use crate::plan::comparison_of;

/// Splits the hints, as they stand now, into the parts that become filters and the parts that no filter can express.
pub(super) fn divide(hints: &[Arc<dyn PhysicalExpr>], schema: &Schema) -> (Vec<Filter>, Vec<Arc<dyn PhysicalExpr>>) {
    let mut said = Vec::new();
    let mut unsaid = Vec::new();
    let so_far = |hint: &Arc<dyn PhysicalExpr>| match hint.downcast_ref::<DynamicFilterPhysicalExpr>() {
        Some(changing) => changing.current().ok(),
        None => Some(hint.clone()),
    };
    for hint in hints.iter().filter_map(so_far) {
        for part in split_conjunction(&hint) {
            match filter(part, schema).filter(|filter| filter.bind(schema).is_ok()) {
                Some(filter) => said.push(filter),
                None => unsaid.push(part.clone()),
            }
        }
    }
    (said, unsaid)
}

fn filter(part: &Arc<dyn PhysicalExpr>, schema: &Schema) -> Option<Filter> {
    if let Some(list) = part.downcast_ref::<InListExpr>().filter(|list| !list.negated()) {
        return Some(column(list.expr(), schema)?.is_in(literals(list.list())?));
    }
    let comparison = part.downcast_ref::<BinaryExpr>()?;
    let value = literals(std::slice::from_ref(comparison.right()))?.pop()?;
    Some(column(comparison.left(), schema)?.compare(comparison_of(*comparison.op())?, value))
}

/// DataFusion's order of floats is not a filter's.
fn column(expr: &Arc<dyn PhysicalExpr>, schema: &Schema) -> Option<Column> {
    let field = schema.fields().get(expr.downcast_ref::<expressions::Column>()?.index())?;
    let is_plain = !field.data_type().is_floating() && query_of_column(field.name()).is_none();
    is_plain.then(|| col(field.name()))
}

fn literals(exprs: &[Arc<dyn PhysicalExpr>]) -> Option<Vec<Literal>> {
    let values = exprs.iter().map(|expr| Some(expr.downcast_ref::<expressions::Literal>()?.value().clone()));
    Literal::from_array(&ScalarValue::iter_to_array(values.collect::<Option<Vec<_>>>()?).ok()?).ok()
}
