//! Makes every NaN the greatest float and -0.0 equal to 0.0, as in a filter.
//!
//! DataFusion orders floats by their bits, so a NaN with its sign set, which is what `0.0 / 0.0` gives on x86, would be
//! the least. Floats that are compared, sorted or grouped pass through a function that leaves one NaN and one zero.

use std::sync::{Arc, LazyLock};

use arrow::array::{ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type};
use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::logical_expr::expr::InList;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{
    Between, BinaryExpr, ColumnarValue, Distinct, Expr, ExprSchemable, LogicalPlan, Operator, Projection,
    ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use datafusion::optimizer::AnalyzerRule;
use tatami_dataset::SCORE_COLUMN;

use super::{comparison_of, rewrite_node};
use crate::Table;
use crate::error::EngineResult;

const FUNCTION_NAME: &str = "ordered_float";

static FUNCTION: LazyLock<ScalarUDF> = LazyLock::new(|| OrderedFloat(Signature::any(1, Volatility::Immutable)).into());

#[derive(Debug, PartialEq, Eq, Hash)]
struct OrderedFloat(Signature);

impl ScalarUDFImpl for OrderedFloat {
    fn name(&self) -> &str {
        FUNCTION_NAME
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, args: &[DataType]) -> EngineResult<DataType> {
        Ok(args[0].clone())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> EngineResult<ColumnarValue> {
        let floats = call.args[0].to_array(call.number_rows)?;
        let wide = cast(&floats, &DataType::Float64)?;
        let one_form = |value: f64| if value.is_nan() { f64::NAN } else { value + 0.0 };
        let ordered: ArrayRef = Arc::new(wide.as_primitive::<Float64Type>().unary::<_, Float64Type>(one_form));
        Ok(cast(&ordered, floats.data_type())?.into())
    }
}

/// The expression inside a call of the function.
pub(super) fn unwrapped(expr: &Expr) -> &Expr {
    match expr {
        Expr::ScalarFunction(call) if call.name() == FUNCTION_NAME => &call.args[0],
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
        plan.transform_up_with_subqueries(|mut node| {
            wrap_keys(&mut node)?;
            let table =
                if let LogicalPlan::Aggregate(aggregate) = &node { Table::scanned_by(&aggregate.input) } else { None };
            let rewrite = |mut expr, schema: &DFSchema| {
                operands(&mut expr, table.as_ref()).into_iter().for_each(|operand| wrap(operand, schema));
                Ok(Transformed::yes(expr))
            };
            Ok(Transformed::yes(rewrite_node(node, rewrite)?.data))
        })
        .data()
    }
}

/// Wraps what the node itself sorts or groups by.
fn wrap_keys(node: &mut LogicalPlan) -> EngineResult<()> {
    let under_its_name = |key: &mut Expr, schema: &DFSchema| {
        let name = NamePreserver::new_for_projection().save(key);
        wrap(key, schema);
        *key = name.restore(std::mem::take(key));
    };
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
            let keys = aggregate.group_expr.iter_mut().filter(|key| !matches!(key, Expr::GroupingSet(_)));
            keys.for_each(|key| under_its_name(key, aggregate.input.schema()));
        }
        LogicalPlan::Distinct(Distinct::All(input))
            if input.schema().fields().iter().any(|field| field.data_type().is_floating()) =>
        {
            let mut columns: Vec<Expr> = input.schema().columns().into_iter().map(Expr::Column).collect();
            columns.iter_mut().for_each(|column| under_its_name(column, input.schema()));
            *input = LogicalPlan::Projection(Projection::try_new(columns, input.clone())?).into();
        }
        _ => {}
    }
    Ok(())
}

/// What `expr` compares.
fn operands<'a>(expr: &'a mut Expr, table: Option<&Table>) -> Vec<&'a mut Expr> {
    match expr {
        Expr::BinaryExpr(BinaryExpr { left, op, right })
            if comparison_of(*op).is_some() || matches!(op, Operator::IsDistinctFrom | Operator::IsNotDistinctFrom) =>
        {
            vec![left, right]
        }
        Expr::Between(Between { expr, low, high, .. }) => vec![expr, low, high],
        Expr::InList(InList { expr, list, .. }) => std::iter::once(&mut **expr).chain(list).collect(),
        Expr::AggregateFunction(call) if call.params.distinct || matches!(call.func.name(), "min" | "max") => {
            // A bare column's extremes come from statistics.
            let is_safe = |arg: &Expr| matches!((arg, table), (Expr::Column(column), Some(table)) if !table.may_hold_nan(&column.name));
            call.params.args.iter_mut().filter(|arg| !is_safe(arg)).collect()
        }
        Expr::WindowFunction(call) => {
            let keys = call.params.order_by.iter_mut().map(|key| &mut key.expr);
            keys.chain(&mut call.params.partition_by).collect()
        }
        _ => Vec::new(),
    }
}

fn wrap(expr: &mut Expr, schema: &DFSchema) {
    if let Expr::Alias(alias) = expr {
        wrap(&mut alias.expr, schema);
    } else if std::ptr::eq(unwrapped(expr), expr)
        && expr.get_type(schema).is_ok_and(|data_type| data_type.is_floating())
    {
        *expr = FUNCTION.call(vec![std::mem::take(expr)]);
    }
}
