//! Makes every NaN the greatest float and -0.0 equal to 0.0, as in a filter, and compares intervals by their length.
//!
//! DataFusion orders values by their bits. So a NaN with its sign set, which is what `0.0 / 0.0` gives on x86, would be
//! the least float, and any number of hours would be less than a day. Values that are compared, sorted or grouped pass
//! through a function that leaves one form of each.
//!
//! Its tests, in `sql::mends::plan`:
//!
//! - `every_nan_needs_to_be_the_greatest_float`
//! - `the_two_zeros_need_to_be_one_value`
//! - `intervals_need_to_compare_by_their_length`

use std::sync::{Arc, LazyLock};

use arrow::array::{Array, ArrayRef, AsArray, make_array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, FieldRef, Float64Type, IntervalMonthDayNano, IntervalMonthDayNanoType, IntervalUnit};
use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::logical_expr::expr::{InList, InSubquery, SetComparison};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{
    Between, BinaryExpr, Case, ColumnarValue, Distinct, Expr, ExprSchemable, LogicalPlan, Projection, ReturnFieldArgs,
    ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use datafusion::optimizer::AnalyzerRule;
use tatami_dataset::SCORE_COLUMN;

use super::{is_comparison, rewrite_node, rewrite_plan};
use crate::Table;
use crate::error::EngineResult;

/// The name of that function, as plans show it.
pub(crate) const ORDERED: &str = "ordered";

const INTERVAL: DataType = DataType::Interval(IntervalUnit::MonthDayNano);

/// The functions that compare their arguments, or the items of those.
const COMPARING: [&str; 26] = [
    "min",
    "max",
    "median",
    "percentile_cont",
    "approx_distinct",
    "greatest",
    "least",
    "nullif",
    "array_sort",
    "array_min",
    "array_max",
    "array_distinct",
    "array_has",
    "array_has_all",
    "array_has_any",
    "array_position",
    "array_positions",
    "array_remove",
    "array_remove_n",
    "array_remove_all",
    "array_replace",
    "array_replace_n",
    "array_replace_all",
    "array_union",
    "array_intersect",
    "array_except",
];

static FUNCTION: LazyLock<ScalarUDF> =
    LazyLock::new(|| OrderedFunction(Signature::any(1, Volatility::Immutable)).into());

#[derive(Debug, PartialEq, Eq, Hash)]
struct OrderedFunction(Signature);

impl ScalarUDFImpl for OrderedFunction {
    fn name(&self) -> &str {
        ORDERED
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, args: &[DataType]) -> EngineResult<DataType> {
        Ok(args[0].clone())
    }

    fn return_field_from_args(&self, call: ReturnFieldArgs) -> EngineResult<FieldRef> {
        Ok(call.arg_fields[0].clone())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> EngineResult<ColumnarValue> {
        Ok(in_one_form(call.args[0].to_array(call.number_rows)?)?.into())
    }
}

/// The values with one bit pattern for every NaN, one for zero, and one for each length of interval, at any depth.
pub(crate) fn in_one_form(values: ArrayRef) -> EngineResult<ArrayRef> {
    if let Some(intervals) = values.as_primitive_opt::<IntervalMonthDayNanoType>() {
        return Ok(Arc::new(intervals.unary::<_, IntervalMonthDayNanoType>(justified)));
    }
    if values.data_type().is_floating() {
        let one_form = |value: f64| if value.is_nan() { f64::NAN } else { value + 0.0 };
        let wide = cast(&values, &DataType::Float64)?.as_primitive::<Float64Type>().unary::<_, Float64Type>(one_form);
        return Ok(cast(&wide, values.data_type())?);
    }
    if !has_many_forms(values.data_type()) {
        return Ok(values);
    }
    let data = values.to_data();
    let children = data.child_data().iter().map(|child| Ok(in_one_form(make_array(child.clone()))?.to_data()));
    let children = children.collect::<EngineResult<_>>()?;
    Ok(make_array(data.into_builder().child_data(children).build()?))
}

/// The same length in as many months and days as it holds. A month counts as 30 days, as in PostgreSQL.
fn justified(interval: IntervalMonthDayNano) -> IntervalMonthDayNano {
    const DAY_NANOS: i64 = 86_400_000_000_000;
    let days = interval.days.saturating_add(interval.nanoseconds.div_euclid(DAY_NANOS).try_into().unwrap_or(i32::MAX));
    let months = interval.months.saturating_add(days.div_euclid(30));
    IntervalMonthDayNano::new(months, days.rem_euclid(30), interval.nanoseconds.rem_euclid(DAY_NANOS))
}

/// Whether two equal values of this type can differ in their bits.
fn has_many_forms(data_type: &DataType) -> bool {
    use DataType as D;
    match data_type {
        D::List(item) | D::LargeList(item) | D::FixedSizeList(item, _) | D::Map(item, _) => {
            has_many_forms(item.data_type())
        }
        D::Struct(fields) => fields.iter().any(|field| has_many_forms(field.data_type())),
        D::Dictionary(_, values) => has_many_forms(values),
        _ => data_type.is_floating() || *data_type == INTERVAL,
    }
}

/// The argument, if `expr` is a call of `ordered()`, and else `expr` itself.
pub(super) fn unwrapped(expr: &Expr) -> &Expr {
    match expr {
        Expr::ScalarFunction(call) if call.name() == ORDERED => &call.args[0],
        _ => expr,
    }
}

/// Runs after types are coerced.
#[derive(Debug)]
pub(crate) struct OrderFloats;

impl AnalyzerRule for OrderFloats {
    fn name(&self) -> &str {
        "order_floats"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> EngineResult<LogicalPlan> {
        rewrite_plan(plan, &mut |mut node| {
            wrap_keys(&mut node)?;
            let table =
                if let LogicalPlan::Aggregate(aggregate) = &node { Table::scanned_by(&aggregate.input) } else { None };
            let rewrite = |mut expr, schema: &DFSchema| {
                if let Expr::InSubquery(InSubquery { subquery, .. })
                | Expr::SetComparison(SetComparison { subquery, .. }) = &mut expr
                {
                    wrap_columns(&mut subquery.subquery)?;
                }
                operands(&mut expr, table.as_ref()).into_iter().for_each(|operand| wrap(operand, schema));
                Ok(Transformed::yes(expr))
            };
            Ok(Transformed::yes(rewrite_node(node, &rewrite)?.data))
        })
        .data()
    }
}

/// Wraps what the node itself sorts, groups or joins by.
fn wrap_keys(node: &mut LogicalPlan) -> EngineResult<()> {
    match node {
        LogicalPlan::Sort(sort) => {
            // A score is never NaN, and wrapping it would hide that a search's rows are sorted already.
            let has_ranking =
                sort.input.exists(|below| Ok(Table::scanned_by(below).is_some_and(|table| table.is_ranked())))?;
            let is_score =
                |key: &Expr| has_ranking && key.try_as_col().is_some_and(|column| column.name == SCORE_COLUMN);
            sort.expr
                .iter_mut()
                .filter(|key| !is_score(&key.expr))
                .for_each(|key| wrap(&mut key.expr, sort.input.schema()));
        }
        LogicalPlan::Aggregate(aggregate) => {
            let named = |key| Ok(Transformed::yes(wrapped_under_its_name(key, aggregate.input.schema())));
            for key in &mut aggregate.group_expr {
                *key = match std::mem::take(key) {
                    sets @ Expr::GroupingSet(_) => sets.map_children(named),
                    key => named(key),
                }
                .data()?;
            }
        }
        LogicalPlan::Distinct(Distinct::All(input)) => wrap_columns(input)?,
        LogicalPlan::Distinct(Distinct::On(distinct)) => {
            let sort_keys = distinct.sort_expr.iter_mut().flatten().map(|key| &mut key.expr);
            sort_keys.chain(&mut distinct.on_expr).for_each(|key| wrap(key, distinct.input.schema()));
        }
        LogicalPlan::Join(join) => {
            for (left, right) in &mut join.on {
                wrap(left, join.left.schema());
                wrap(right, join.right.schema());
            }
        }
        _ => {}
    }
    Ok(())
}

fn wrap_columns(plan: &mut Arc<LogicalPlan>) -> EngineResult<()> {
    let schema = plan.schema();
    if schema.fields().iter().any(|field| has_many_forms(field.data_type())) {
        let columns = schema.columns().into_iter().map(|column| wrapped_under_its_name(column.into(), schema));
        *plan = LogicalPlan::Projection(Projection::try_new(columns.collect(), plan.clone())?).into();
    }
    Ok(())
}

/// What `expr` compares.
fn operands<'a>(expr: &'a mut Expr, table: Option<&Table>) -> Vec<&'a mut Expr> {
    let compares = |name: &str| COMPARING.contains(&name);
    match expr {
        Expr::BinaryExpr(BinaryExpr { left, op, right }) if is_comparison(*op) => vec![left, right],
        Expr::Between(Between { expr, low, high, .. }) => vec![expr, low, high],
        Expr::InList(InList { expr, list, .. }) => std::iter::once(&mut **expr).chain(list).collect(),
        Expr::InSubquery(InSubquery { expr, .. }) | Expr::SetComparison(SetComparison { expr, .. }) => vec![expr],
        Expr::Case(Case { expr: Some(expr), when_then_expr, .. }) => {
            when_then_expr.iter_mut().map(|(when, _)| &mut **when).chain([&mut **expr]).collect()
        }
        Expr::ScalarFunction(call) if compares(call.name()) => call.args.iter_mut().collect(),
        Expr::AggregateFunction(call) => {
            // Wrapping a column that has no NaN would only keep its `min` and `max` from being read from statistics.
            let is_safe = |arg: &Expr| matches!((arg, table), (Expr::Column(column), Some(table)) if !table.may_hold_nan(&column.name));
            let is_extreme = matches!(call.func.name(), "min" | "max");
            let params = &mut call.params;
            let has_operands = params.distinct || compares(call.func.name());
            let is_operand =
                |arg: &&mut Expr| has_operands && arg.as_literal().is_none() && !(is_extreme && is_safe(arg));
            params
                .args
                .iter_mut()
                .filter(is_operand)
                .chain(params.order_by.iter_mut().map(|key| &mut key.expr))
                .collect()
        }
        Expr::WindowFunction(call) => {
            let has_operands = call.params.distinct || compares(call.fun.name());
            let args = call.params.args.iter_mut().filter(|arg| has_operands && arg.as_literal().is_none());
            let keys = call.params.order_by.iter_mut().map(|key| &mut key.expr);
            keys.chain(&mut call.params.partition_by).chain(args).collect()
        }
        _ => Vec::new(),
    }
}

fn wrapped_under_its_name(mut expr: Expr, schema: &DFSchema) -> Expr {
    let name = NamePreserver::new_for_projection().save(&expr);
    wrap(&mut expr, schema);
    name.restore(expr)
}

fn wrap(expr: &mut Expr, schema: &DFSchema) {
    if let Expr::Alias(alias) = expr {
        wrap(&mut alias.expr, schema);
    } else if std::ptr::eq(unwrapped(expr), expr) && expr.get_type(schema).is_ok_and(|of| has_many_forms(&of)) {
        *expr = FUNCTION.call(vec![std::mem::take(expr)]);
    }
}
