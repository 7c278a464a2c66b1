//! Makes arithmetic that overflows an error. DataFusion would wrap around, and give a wrong number.

use std::hash::{Hash, Hasher};

use arrow::array::AsArray;
use arrow::compute::kernels::numeric;
use arrow::datatypes::{DataType, Decimal128Type, Field, FieldRef};
use datafusion::common::tree_node::{Transformed, TransformedResult};
use datafusion::common::{DFSchema, ScalarValue, exec_err};
use datafusion::config::ConfigOptions;
use datafusion::logical_expr::{
    BinaryExpr, ColumnarValue, Expr, ExprSchemable, LogicalPlan, Operator, ReturnFieldArgs, ScalarFunctionArgs,
    ScalarUDF, ScalarUDFImpl, Signature, Volatility, cast, lit,
};
use datafusion::optimizer::AnalyzerRule;
use datafusion::physical_expr_common::datum::apply;
use parking_lot::Mutex;

use super::sliding::never_subtract;
use super::{in_former_types, rewrite_node};
use crate::error::EngineResult;

/// Holds any 64-bit integer, and is summed in 128 bits.
const WIDE: DataType = DataType::Decimal128(20, 0);

/// With no more digits than this, ten billion decimals can be summed.
const SAFE_DIGITS: u8 = 28;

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

/// Passes decimals on to a sum for as long as no sum of them can overflow. It holds the total of their sizes.
#[derive(Debug)]
struct Summable(Signature, Mutex<u128>);

impl PartialEq for Summable {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Summable {}

impl Hash for Summable {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

impl ScalarUDFImpl for Summable {
    fn name(&self) -> &str {
        "summable"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, args: &[DataType]) -> EngineResult<DataType> {
        Ok(args[0].clone())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> EngineResult<ColumnarValue> {
        let values = call.args[0].to_array(call.number_rows)?;
        let (decimals, add) = (values.as_primitive::<Decimal128Type>(), |sum: u128, value: i128| {
            sum.saturating_add(value.unsigned_abs())
        });
        let size = match values.null_count() {
            0 => decimals.values().iter().copied().fold(0, add),
            _ => decimals.iter().flatten().fold(0, add),
        };
        let mut total = self.1.lock();
        *total = total.saturating_add(size);
        if *total >= 10_u128.pow(38) {
            return exec_err!("overflow: these decimals sum to more than 38 digits; cast them to DECIMAL(76, scale)");
        }
        Ok(values.into())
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
            Ok(Transformed::yes(match node {
                LogicalPlan::Aggregate(_) => check_sums(node)?,
                LogicalPlan::Window(_) => check_sums(rewrite_node(node, never_subtract)?.data)?,
                _ => node,
            }))
        })
        .data()
    }
}

fn check_operator(expr: Expr, schema: &DFSchema) -> EngineResult<Transformed<Expr>> {
    let is_integer = |operand: &Expr| operand.get_type(schema).is_ok_and(|data_type| data_type.is_integer());
    let checked = |op| ScalarUDF::from(Checked(op, Signature::any(2, Volatility::Immutable)));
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
        match summed {
            Some(summed) if has_64_bits(summed, schema) => *summed = cast(std::mem::take(summed), WIDE),
            Some(summed) if matches!(summed.get_type(schema)?, DataType::Decimal128(digits, _) if digits > SAFE_DIGITS) =>
            {
                let summable = Summable(Signature::any(1, Volatility::Immutable), Mutex::default());
                *summed = ScalarUDF::from(summable).call(vec![std::mem::take(summed)]);
            }
            _ => return Ok(Transformed::no(expr)),
        }
        Ok(Transformed::yes(expr))
    })?;
    if !widened.transformed {
        return Ok(widened.data);
    }
    in_former_types(widened.data.recompute_schema()?, &narrow)
}

/// A narrower integer is cast to 64 bits to be summed, which leaves room for billions of the largest.
fn has_64_bits(summed: &Expr, schema: &DFSchema) -> bool {
    let width = |expr: &Expr| expr.get_type(schema).ok().filter(DataType::is_integer)?.primitive_width();
    let is_widened = matches!(summed, Expr::Cast(cast) if width(&cast.expr).is_some_and(|bytes| bytes < 8));
    width(summed) == Some(8) && !is_widened
}
