//! Makes integer arithmetic that overflows an error. DataFusion would wrap around, and give a wrong number.

use arrow::compute::kernels::numeric;
use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TransformedResult};
use datafusion::config::ConfigOptions;
use datafusion::logical_expr::{
    BinaryExpr, ColumnarValue, Expr, ExprSchemable, LogicalPlan, Operator, Projection, ReturnFieldArgs,
    ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility, cast,
};
use datafusion::optimizer::AnalyzerRule;
use datafusion::physical_expr_common::datum::apply;

use super::rewrite_node;
use crate::error::EngineResult;

/// Holds any 64-bit integer, and is summed in 128 bits.
const WIDE: DataType = DataType::Decimal128(20, 0);

/// `+`, `-` or `*` on two integers of one type.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Checked(Operator, Signature);

impl ScalarUDFImpl for Checked {
    fn name(&self) -> &str {
        match self.0 {
            Operator::Plus => "checked_add",
            Operator::Minus => "checked_sub",
            _ => "checked_mul",
        }
    }

    fn signature(&self) -> &Signature {
        &self.1
    }

    fn return_type(&self, args: &[DataType]) -> EngineResult<DataType> {
        Ok(args[0].clone())
    }

    fn return_field_from_args(&self, call: ReturnFieldArgs) -> EngineResult<FieldRef> {
        let is_nullable = call.arg_fields.iter().any(|field| field.is_nullable());
        Ok(Field::new(self.name(), call.arg_fields[0].data_type().clone(), is_nullable).into())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> EngineResult<ColumnarValue> {
        let kernel = match self.0 {
            Operator::Plus => numeric::add,
            Operator::Minus => numeric::sub,
            _ => numeric::mul,
        };
        apply(&call.args[0], &call.args[1], kernel)
    }
}

/// Runs after types are coerced.
#[derive(Debug)]
pub(crate) struct CheckOverflow;

impl AnalyzerRule for CheckOverflow {
    fn name(&self) -> &str {
        "check_overflow"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> EngineResult<LogicalPlan> {
        plan.transform_up_with_subqueries(|node| {
            let node = rewrite_node(node, check_operator)?.data;
            let may_sum = matches!(node, LogicalPlan::Aggregate(_) | LogicalPlan::Window(_));
            Ok(Transformed::yes(if may_sum { check_sums(node)? } else { node }))
        })
        .data()
    }
}

fn check_operator(expr: Expr, schema: &DFSchema) -> EngineResult<Transformed<Expr>> {
    let is_integer = |operand: &Expr| operand.get_type(schema).is_ok_and(|data_type| data_type.is_integer());
    Ok(match expr {
        Expr::BinaryExpr(BinaryExpr {
            left,
            op: op @ (Operator::Plus | Operator::Minus | Operator::Multiply),
            right,
        }) if is_integer(&right) && is_integer(&left) => {
            let function = ScalarUDF::from(Checked(op, Signature::any(2, Volatility::Immutable)));
            Transformed::yes(function.call(vec![*left, *right]))
        }
        other => Transformed::no(other),
    })
}

/// Sums 64-bit integers as decimals, and casts each total back, which fails if it does not fit.
fn check_sums(node: LogicalPlan) -> EngineResult<LogicalPlan> {
    let narrow = node.schema().clone();
    let widened = rewrite_node(node, |mut expr, schema| {
        let summed = match &mut expr {
            Expr::AggregateFunction(call) if call.func.name() == "sum" => call.params.args.first_mut(),
            Expr::WindowFunction(call) if call.fun.name() == "sum" => call.params.args.first_mut(),
            _ => None,
        };
        let Some(summed) = summed.filter(|summed| has_64_bits(summed, schema)) else {
            return Ok(Transformed::no(expr));
        };
        *summed = cast(std::mem::take(summed), WIDE);
        Ok(Transformed::yes(expr))
    })?;
    if !widened.transformed {
        return Ok(widened.data);
    }
    let wide = widened.data.recompute_schema()?;
    let columns = narrow.iter().zip(wide.schema().fields()).map(|((table, field), now)| {
        let column = Expr::from((table, field));
        match field.data_type() == now.data_type() {
            true => column,
            false => cast(column, field.data_type().clone()).alias_qualified(table.cloned(), field.name()),
        }
    });
    Ok(LogicalPlan::Projection(Projection::try_new(columns.collect(), wide.into())?))
}

/// A narrower integer is cast to 64 bits to be summed, which leaves room for billions of the largest.
fn has_64_bits(summed: &Expr, schema: &DFSchema) -> bool {
    let width = |expr: &Expr| expr.get_type(schema).ok().filter(DataType::is_integer)?.primitive_width();
    let is_widened = matches!(summed, Expr::Cast(cast) if width(&cast.expr).is_some_and(|bytes| bytes < 8));
    width(summed) == Some(8) && !is_widened
}
