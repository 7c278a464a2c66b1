//! Makes `<<` and `>>` fail where they would wrap around.
//!
//! DataFusion takes the count modulo the width of the type, so `1 << 70` would be 64, and drops the bits that leave.
//!
//! Its test, in `sql::mends::plan`, is `shifts_need_checking`.

use std::sync::Arc;

use arrow::array::{ArrayRef, ArrowPrimitiveType, AsArray};
use arrow::compute::try_binary;
use arrow::datatypes::{
    DataType, FieldRef, Int8Type, Int16Type, Int32Type, Int64Type, UInt8Type, UInt16Type, UInt32Type, UInt64Type,
};
use arrow::error::ArrowError;
use datafusion::common::internal_err;
use datafusion::logical_expr::{
    ColumnarValue, Expr, Operator, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};

use super::operator_result;
use crate::error::EngineResult;

/// `value << count` or `value >> count`, on two integers of one type.
pub(super) fn checked_shift(value: Expr, op: Operator, count: Expr) -> Expr {
    let signature = Signature::any(2, Volatility::Immutable);
    ScalarUDF::from(CheckedShift { op, signature }).call(vec![value, count])
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct CheckedShift {
    op: Operator,
    signature: Signature,
}

impl CheckedShift {
    fn shift<T>(&self, values: &ArrayRef, counts: &ArrayRef) -> EngineResult<ArrayRef>
    where
        T: ArrowPrimitiveType,
        T::Native: Into<i128> + TryFrom<i128>,
    {
        let op = self.op;
        let bits = 8 * size_of::<T::Native>();
        let shifted =
            try_binary::<_, _, _, T>(values.as_primitive::<T>(), counts.as_primitive::<T>(), |value, count| {
                // 128 bits hold any integer of 64, shifted by up to 63.
                let value: i128 = value.into();
                let count: i128 = count.into();
                let overflow = |cause: String| ArrowError::ArithmeticOverflow(format!("{value} {op} {count} {cause}"));
                if !usize::try_from(count).is_ok_and(|count| count < bits) {
                    return Err(overflow(format!("needs a count from 0 to {}", bits - 1)));
                }
                let exact = if op == Operator::BitwiseShiftLeft { value << count } else { value >> count };
                T::Native::try_from(exact).map_err(|_| overflow(format!("does not fit {}", T::DATA_TYPE)))
            })?;
        Ok(Arc::new(shifted))
    }
}

impl ScalarUDFImpl for CheckedShift {
    fn name(&self) -> &str {
        if self.op == Operator::BitwiseShiftLeft { "checked_shl" } else { "checked_shr" }
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, args: &[DataType]) -> EngineResult<DataType> {
        Ok(args[0].clone())
    }

    fn return_field_from_args(&self, call: ReturnFieldArgs) -> EngineResult<FieldRef> {
        Ok(operator_result(self.name(), call.arg_fields))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> EngineResult<ColumnarValue> {
        let values = call.args[0].to_array(call.number_rows)?;
        let counts = call.args[1].to_array(call.number_rows)?;
        let shifted = match values.data_type() {
            DataType::Int8 => self.shift::<Int8Type>(&values, &counts),
            DataType::Int16 => self.shift::<Int16Type>(&values, &counts),
            DataType::Int32 => self.shift::<Int32Type>(&values, &counts),
            DataType::Int64 => self.shift::<Int64Type>(&values, &counts),
            DataType::UInt8 => self.shift::<UInt8Type>(&values, &counts),
            DataType::UInt16 => self.shift::<UInt16Type>(&values, &counts),
            DataType::UInt32 => self.shift::<UInt32Type>(&values, &counts),
            DataType::UInt64 => self.shift::<UInt64Type>(&values, &counts),
            other => internal_err!("{other} cannot be shifted"),
        };
        Ok(shifted?.into())
    }
}
