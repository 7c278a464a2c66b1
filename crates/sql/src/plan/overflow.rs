//! Makes arithmetic that overflows an error. DataFusion would wrap around, and give a wrong number.
//!
//! Its tests, in `sql::mends::plan`:
//!
//! - `integer_arithmetic_needs_checking`
//! - `sums_need_a_wider_type`

use std::sync::Arc;

use arrow::compute::kernels::numeric;
use arrow::datatypes::{DataType, FieldRef};
use datafusion::common::tree_node::{Transformed, TransformedResult};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::config::ConfigOptions;
use datafusion::logical_expr::{
    AggregateUDF, BinaryExpr, ColumnarValue, Expr, ExprSchemable, LogicalPlan, Operator, ReturnFieldArgs,
    ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility, WindowFunctionDefinition, cast, lit,
};
use datafusion::optimizer::AnalyzerRule;
use datafusion::physical_expr_common::datum::apply;

use super::shifts::checked_shift;
use super::sliding::never_subtract;
use super::wide_sum::wide_sum;
use super::{in_former_types, operator_result, rewrite_node, rewrite_plan};
use crate::error::EngineResult;

/// Holds any 64-bit integer, and is summed in 128 bits.
const WIDE: DataType = DataType::Decimal128(20, 0);

/// A `Decimal128` has 38 digits, so ten billion values of up to this many can be summed in one.
const SAFE_DIGITS: u8 = 28;

/// `+`, `-` or `*` on two integers of one type.
#[derive(Debug, PartialEq, Eq, Hash)]
struct CheckedArithmetic(Operator, Signature);

impl ScalarUDFImpl for CheckedArithmetic {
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
        Ok(operator_result(self.name(), call.arg_fields))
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
        rewrite_plan(plan, &mut |node| {
            let node = rewrite_node(node, &check_operator)?.data;
            Ok(Transformed::yes(match node {
                LogicalPlan::Aggregate(_) => check_sums(node)?,
                LogicalPlan::Window(_) => check_sums(rewrite_node(node, &never_subtract)?.data)?,
                _ => node,
            }))
        })
        .data()
    }
}

fn check_operator(expr: Expr, schema: &DFSchema) -> EngineResult<Transformed<Expr>> {
    let is_integer = |operand: &Expr| operand.get_type(schema).is_ok_and(|data_type| data_type.is_integer());
    let checked = |op| ScalarUDF::from(CheckedArithmetic(op, Signature::any(2, Volatility::Immutable)));
    Ok(match expr {
        Expr::Negative(operand) if is_integer(&operand) => {
            let zero = lit(ScalarValue::new_zero(&operand.get_type(schema)?)?);
            Transformed::yes(checked(Operator::Minus).call(vec![zero, *operand]))
        }
        Expr::BinaryExpr(BinaryExpr {
            left,
            op: op @ (Operator::Plus | Operator::Minus | Operator::Multiply),
            right,
        }) if is_integer(&right) && is_integer(&left) => Transformed::yes(checked(op).call(vec![*left, *right])),
        Expr::BinaryExpr(BinaryExpr {
            left,
            op: op @ (Operator::BitwiseShiftLeft | Operator::BitwiseShiftRight),
            right,
        }) if is_integer(&right) && is_integer(&left) => Transformed::yes(checked_shift(*left, op, *right)),
        other => Transformed::no(other),
    })
}

/// Sums in a wider type, and casts each total back, which fails if it does not fit.
fn check_sums(node: LogicalPlan) -> EngineResult<LogicalPlan> {
    let narrow = node.schema().clone();
    let widened = rewrite_node(node, &|mut expr, schema| {
        let has_changed = match &mut expr {
            Expr::AggregateFunction(call) => {
                widen(&mut call.func, &mut call.params.args, call.params.distinct, schema)?
            }
            Expr::WindowFunction(call) => match &mut call.fun {
                WindowFunctionDefinition::AggregateUDF(function) => {
                    widen(function, &mut call.params.args, call.params.distinct, schema)?
                }
                WindowFunctionDefinition::WindowUDF(_) => false,
            },
            _ => false,
        };
        Ok(Transformed::new_transformed(expr, has_changed))
    })?;
    if !widened.transformed {
        return Ok(widened.data);
    }
    in_former_types(widened.data.recompute_schema()?, &narrow, |total, to| match to {
        DataType::Duration(_) => cast(cast(total, DataType::Int64), to.clone()),
        _ => cast(total, to.clone()),
    })
}

/// Returns whether the call is a sum that could have wrapped around.
fn widen(
    function: &mut Arc<AggregateUDF>,
    args: &mut [Expr],
    is_distinct: bool,
    schema: &DFSchema,
) -> EngineResult<bool> {
    let ("sum" | "avg", [summed]) = (function.name(), args) else { return Ok(false) };
    let wider = match summed.get_type(schema)? {
        DataType::Duration(_) => {
            *summed = cast(std::mem::take(summed), DataType::Int64);
            WIDE
        }
        _ if function.name() == "avg" => return Ok(false),
        DataType::Decimal32(digits, scale) | DataType::Decimal64(digits, scale) => DataType::Decimal128(digits, scale),
        DataType::Decimal128(digits, scale) if digits > SAFE_DIGITS && is_distinct => {
            DataType::Decimal256(digits, scale)
        }
        DataType::Decimal128(digits, scale) if digits > SAFE_DIGITS => {
            *function = wide_sum(scale);
            return Ok(true);
        }
        _ if has_64_bits(summed, schema) => WIDE,
        _ => return Ok(false),
    };
    *summed = cast(std::mem::take(summed), wider);
    Ok(true)
}

/// A narrower integer is cast to 64 bits to be summed, which leaves room for billions of the largest.
fn has_64_bits(summed: &Expr, schema: &DFSchema) -> bool {
    let width = |expr: &Expr| expr.get_type(schema).ok().filter(DataType::is_integer)?.primitive_width();
    let is_widened = matches!(summed, Expr::Cast(cast) if width(&cast.expr).is_some_and(|bytes| bytes < 8));
    width(summed) == Some(8) && !is_widened
}
