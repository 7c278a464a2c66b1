//! One order for lists, structs and maps: item by item, with a null inside as the greatest value.
//!
//! DataFusion has three. Its `<` takes a null inside as the least value, a sort puts it where it puts null rows, and
//! `min` and `max` pass over it. Here such values are ordered by their sort keys, which are bytes in Arrow's row
//! format.
//!
//! Its tests, in `sql::mends::plan`:
//!
//! - `nested_values_need_sort_keys`
//! - `the_bounds_of_nested_values_need_one_order`
//! - `a_join_on_a_nested_key_needs_dynamic_filters_turned_off`

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, LargeBinaryArray, new_null_array};
use arrow::compute::{SortOptions, cast};
use arrow::datatypes::DataType;
use arrow::row::{RowConverter, SortField};
use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNodeRecursion};
use datafusion::config::ConfigOptions;
use datafusion::logical_expr::expr::SetComparison;
use datafusion::logical_expr::{
    Between, BinaryExpr, ColumnarValue, Distinct, Expr, ExprSchemable, LogicalPlan, Operator, Projection,
    ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, SortExpr, Volatility,
};
use datafusion::optimizer::AnalyzerRule;

use super::floats::in_one_form;
use super::{columns_of, in_former_types, rewrite_node, rewrite_plan};
use crate::error::EngineResult;

#[derive(Debug, PartialEq, Eq, Hash)]
struct SortKey(Signature);

impl ScalarUDFImpl for SortKey {
    fn name(&self) -> &str {
        "sort_key"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, _: &[DataType]) -> EngineResult<DataType> {
        Ok(DataType::LargeBinary)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> EngineResult<ColumnarValue> {
        let values = in_one_form(call.args[0].to_array(call.number_rows)?)?;
        let nulls = values.logical_nulls();
        let rows = converter(values.data_type())?.convert_columns(&[values])?;
        let is_valid = |place| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(place));
        let keys: LargeBinaryArray =
            rows.iter().enumerate().map(|(place, row)| is_valid(place).then_some(row)).collect();
        Ok(ColumnarValue::Array(Arc::new(keys)))
    }
}

/// Turns a sort key back into its value.
#[derive(Debug, PartialEq, Eq, Hash)]
struct FromSortKey(Signature, DataType);

impl ScalarUDFImpl for FromSortKey {
    fn name(&self) -> &str {
        "from_sort_key"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, _: &[DataType]) -> EngineResult<DataType> {
        Ok(self.1.clone())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> EngineResult<ColumnarValue> {
        let keys = call.args[0].to_array(call.number_rows)?;
        let converter = converter(&self.1)?;
        let null = converter.convert_columns(&[new_null_array(&self.1, 1)])?;
        let parser = converter.parser();
        let rows = keys.as_binary::<i64>().iter().map(|key| key.map_or(null.row(0), |key| parser.parse(key)));
        let values: ArrayRef = converter.convert_rows(rows)?.swap_remove(0);
        // Dictionaries come back as plain values.
        Ok(cast(&values, &self.1)?.into())
    }
}

fn converter(data_type: &DataType) -> EngineResult<RowConverter> {
    let options = SortOptions { descending: false, nulls_first: false };
    Ok(RowConverter::new(vec![SortField::new_with_options(data_type.clone(), options)])?)
}

fn is_nested(expr: &Expr, schema: &DFSchema) -> bool {
    expr.get_type(schema).is_ok_and(|data_type| data_type.is_nested())
}

/// Returns whether `expr` was nested.
fn use_sort_key(expr: &mut Expr, schema: &DFSchema) -> bool {
    let is_nested = is_nested(expr, schema);
    if is_nested {
        let function = ScalarUDF::from(SortKey(Signature::any(1, Volatility::Immutable)));
        *expr = function.call(vec![std::mem::take(expr)]);
    }
    is_nested
}

fn from_sort_key(key: Expr, data_type: &DataType) -> Expr {
    ScalarUDF::from(FromSortKey(Signature::any(1, Volatility::Immutable), data_type.clone())).call(vec![key])
}

/// DataFusion's sort puts a null inside a value where it puts null rows. So only keys that sort nulls as the least
/// values need a sort key.
fn mend_sort(keys: &mut [SortExpr], schema: &DFSchema) {
    for key in keys.iter_mut().filter(|key| key.asc == key.nulls_first) {
        use_sort_key(&mut key.expr, schema);
    }
}

/// Runs before types are coerced, when DataFusion would refuse to order a window by a struct.
pub(super) fn order_windows(mut expr: Expr, schema: &DFSchema) -> Expr {
    if let Expr::WindowFunction(call) = &mut expr {
        for key in &mut call.params.order_by {
            use_sort_key(&mut key.expr, schema);
        }
    }
    expr
}

/// Runs after types are coerced.
#[derive(Debug)]
pub(crate) struct OrderNested;

impl AnalyzerRule for OrderNested {
    fn name(&self) -> &str {
        "order_nested"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> EngineResult<LogicalPlan> {
        rewrite_plan(plan, &mut |mut node| {
            match &mut node {
                LogicalPlan::Sort(sort) => mend_sort(&mut sort.expr, sort.input.schema()),
                LogicalPlan::Distinct(Distinct::On(distinct)) => {
                    // The first keys must stay those of the `ON`.
                    let later = distinct.sort_expr.as_mut().and_then(|keys| keys.get_mut(distinct.on_expr.len()..));
                    mend_sort(later.unwrap_or_default(), distinct.input.schema());
                }
                _ => {}
            }
            let node = rewrite_node(node, &compare_sort_keys)?.data;
            Ok(Transformed::yes(match node {
                LogicalPlan::Aggregate(_) | LogicalPlan::Window(_) => find_extremes_of_sort_keys(node)?,
                _ => node,
            }))
        })
        .data()
    }
}

fn compare_sort_keys(mut expr: Expr, schema: &DFSchema) -> EngineResult<Transformed<Expr>> {
    use Operator::{Gt, GtEq, Lt, LtEq};
    match &mut expr {
        Expr::BinaryExpr(BinaryExpr { left, op: Lt | LtEq | Gt | GtEq, right }) if is_nested(right, schema) => {
            use_sort_key(left, schema);
            use_sort_key(right, schema);
        }
        Expr::Between(Between { expr, low, high, .. }) => {
            for operand in [expr, low, high] {
                use_sort_key(operand, schema);
            }
        }
        Expr::SetComparison(SetComparison { expr, subquery, op: Lt | LtEq | Gt | GtEq, .. })
            if is_nested(expr, schema) =>
        {
            use_sort_key(expr, schema);
            let mut columns = columns_of(&subquery.subquery);
            for column in &mut columns {
                use_sort_key(column, subquery.subquery.schema());
            }
            subquery.subquery =
                LogicalPlan::Projection(Projection::try_new(columns, subquery.subquery.clone())?).into();
        }
        Expr::AggregateFunction(call) => mend_sort(&mut call.params.order_by, schema),
        Expr::ScalarFunction(call)
            if matches!(call.name(), "greatest" | "least") && call.args.iter().all(|arg| is_nested(arg, schema)) =>
        {
            let data_type = call.args[0].get_type(schema)?;
            for arg in &mut call.args {
                use_sort_key(arg, schema);
            }
            expr = from_sort_key(expr, &data_type);
        }
        _ => return Ok(Transformed::no(expr)),
    }
    Ok(Transformed::yes(expr))
}

fn find_extremes_of_sort_keys(node: LogicalPlan) -> EngineResult<LogicalPlan> {
    let former = node.schema().clone();
    let keyed = rewrite_node(node, &|mut expr, schema| {
        let arg = match &mut expr {
            Expr::AggregateFunction(call) if matches!(call.func.name(), "min" | "max") => call.params.args.first_mut(),
            Expr::WindowFunction(call) if matches!(call.fun.name(), "min" | "max") => call.params.args.first_mut(),
            _ => None,
        };
        let has_changed = arg.is_some_and(|arg| use_sort_key(arg, schema));
        Ok(Transformed::new_transformed(expr, has_changed))
    })?;
    if !keyed.transformed {
        return Ok(keyed.data);
    }
    in_former_types(keyed.data.recompute_schema()?, &former, from_sort_key)
}

/// Whether an optimised plan joins or ranks by a nested key. DataFusion's dynamic filters bound such a key in one of
/// its orders and test it in another, which loses rows.
pub(crate) fn has_nested_keys(plan: &LogicalPlan) -> EngineResult<bool> {
    let mut found = false;
    plan.apply_with_subqueries(|node| {
        found |= match node {
            LogicalPlan::Join(join) => join.on.iter().any(|(key, _)| is_nested(key, join.left.schema())),
            LogicalPlan::Sort(sort) if sort.fetch.is_some() => {
                sort.expr.iter().any(|key| is_nested(&key.expr, sort.input.schema()))
            }
            _ => false,
        };
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(found)
}
