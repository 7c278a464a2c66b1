//! A sum of 128-bit decimals that fails if its total has more than 38 digits, and only then.
//!
//! Casting each value to 256 bits would do the same, but takes one more pass and twice the memory.
//!
//! Its test, in `sql::mends::plan`, is `sums_need_a_wider_type`.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Decimal256Array};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{
    DECIMAL128_MAX_PRECISION, DECIMAL256_MAX_PRECISION, DataType, Decimal128Type, Decimal256Type, DecimalType, Field,
    FieldRef, i256,
};
use datafusion::common::{ScalarValue, exec_err};
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::utils::{AggregateOrderSensitivity, format_state_name};
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, EmitTo, GroupsAccumulator, ReversedUDAF, Signature, Volatility,
};
use datafusion::physical_expr::NullState;

use crate::error::EngineResult;

/// The sum of decimals of this scale. It does not support `DISTINCT`.
pub(super) fn wide_sum(scale: i8) -> Arc<AggregateUDF> {
    Arc::new(WideSum { signature: Signature::any(1, Volatility::Immutable), scale }.into())
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct WideSum {
    signature: Signature,
    scale: i8,
}

fn result_type(scale: i8) -> DataType {
    DataType::Decimal128(DECIMAL128_MAX_PRECISION, scale)
}

fn state_type(scale: i8) -> DataType {
    DataType::Decimal256(DECIMAL256_MAX_PRECISION, scale)
}

fn narrowed(total: i256) -> EngineResult<i128> {
    match total.to_i128() {
        Some(total) if Decimal128Type::is_valid_decimal_precision(total, DECIMAL128_MAX_PRECISION) => Ok(total),
        _ => exec_err!("overflow: these decimals sum to more than 38 digits; cast them to DECIMAL(76, scale)"),
    }
}

impl AggregateUDFImpl for WideSum {
    fn name(&self) -> &str {
        "sum"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> EngineResult<DataType> {
        Ok(result_type(self.scale))
    }

    fn state_fields(&self, args: StateFieldsArgs) -> EngineResult<Vec<FieldRef>> {
        Ok(vec![Field::new(format_state_name(args.name, "sum"), state_type(self.scale), true).into()])
    }

    fn accumulator(&self, _: AccumulatorArgs) -> EngineResult<Box<dyn Accumulator>> {
        Ok(Box::new(Total { scale: self.scale, total: i256::ZERO, values: 0 }))
    }

    fn groups_accumulator_supported(&self, _: AccumulatorArgs) -> bool {
        true
    }

    fn create_groups_accumulator(&self, _: AccumulatorArgs) -> EngineResult<Box<dyn GroupsAccumulator>> {
        Ok(Box::new(GroupTotals { scale: self.scale, totals: Vec::new(), nulls: NullState::new() }))
    }

    fn reverse_expr(&self) -> ReversedUDAF {
        ReversedUDAF::Identical
    }

    fn order_sensitivity(&self) -> AggregateOrderSensitivity {
        AggregateOrderSensitivity::Insensitive
    }
}

/// The sum of all rows, or of a window.
#[derive(Debug)]
struct Total {
    scale: i8,
    total: i256,
    /// With none, the sum is null.
    values: usize,
}

fn sum_of(values: &ArrayRef) -> i256 {
    let decimals = values.as_primitive::<Decimal128Type>();
    let add = |sum: i256, value: i128| sum.wrapping_add(i256::from_i128(value));
    match decimals.null_count() {
        0 => decimals.values().iter().copied().fold(i256::ZERO, add),
        _ => decimals.iter().flatten().fold(i256::ZERO, add),
    }
}

impl Accumulator for Total {
    fn update_batch(&mut self, args: &[ArrayRef]) -> EngineResult<()> {
        self.total = self.total.wrapping_add(sum_of(&args[0]));
        self.values += args[0].len() - args[0].null_count();
        Ok(())
    }

    fn retract_batch(&mut self, args: &[ArrayRef]) -> EngineResult<()> {
        self.total = self.total.wrapping_sub(sum_of(&args[0]));
        self.values -= args[0].len() - args[0].null_count();
        Ok(())
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn state(&mut self) -> EngineResult<Vec<ScalarValue>> {
        Ok(vec![ScalarValue::Decimal256((self.values > 0).then_some(self.total), DECIMAL256_MAX_PRECISION, self.scale)])
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> EngineResult<()> {
        for total in states[0].as_primitive::<Decimal256Type>().iter().flatten() {
            self.total = self.total.wrapping_add(total);
            self.values += 1;
        }
        Ok(())
    }

    fn evaluate(&mut self) -> EngineResult<ScalarValue> {
        let total = (self.values > 0).then(|| narrowed(self.total)).transpose()?;
        Ok(ScalarValue::Decimal128(total, DECIMAL128_MAX_PRECISION, self.scale))
    }

    fn size(&self) -> usize {
        size_of_val(self)
    }
}

/// The sum of each group.
struct GroupTotals {
    scale: i8,
    totals: Vec<i256>,
    nulls: NullState,
}

impl GroupTotals {
    fn take(&mut self, groups: EmitTo) -> Decimal256Array {
        let totals = groups.take_needed(&mut self.totals);
        Decimal256Array::new(totals.into(), self.nulls.build(groups)).with_data_type(state_type(self.scale))
    }
}

impl GroupsAccumulator for GroupTotals {
    fn update_batch(
        &mut self,
        args: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        group_count: usize,
    ) -> EngineResult<()> {
        self.totals.resize(group_count, i256::ZERO);
        let totals = &mut self.totals[..];
        self.nulls.accumulate(groups, args[0].as_primitive::<Decimal128Type>(), filter, group_count, |group, value| {
            totals[group] = totals[group].wrapping_add(i256::from_i128(value));
        });
        Ok(())
    }

    fn merge_batch(&mut self, states: &[ArrayRef], groups: &[usize], group_count: usize) -> EngineResult<()> {
        self.totals.resize(group_count, i256::ZERO);
        let totals = &mut self.totals[..];
        self.nulls.accumulate(groups, states[0].as_primitive::<Decimal256Type>(), None, group_count, |group, total| {
            totals[group] = totals[group].wrapping_add(total);
        });
        Ok(())
    }

    fn state(&mut self, groups: EmitTo) -> EngineResult<Vec<ArrayRef>> {
        Ok(vec![Arc::new(self.take(groups))])
    }

    fn convert_to_state(&self, args: &[ArrayRef], filter: Option<&BooleanArray>) -> EngineResult<Vec<ArrayRef>> {
        let wide = args[0].as_primitive::<Decimal128Type>().unary::<_, Decimal256Type>(i256::from_i128);
        let (_, totals, mut nulls) = wide.into_parts();
        if let Some(filter) = filter {
            let passed = NullBuffer::new(filter.values().clone());
            nulls = NullBuffer::union_many([nulls.as_ref(), filter.nulls(), Some(&passed)]);
        }
        Ok(vec![Arc::new(Decimal256Array::new(totals, nulls).with_data_type(state_type(self.scale)))])
    }

    fn evaluate(&mut self, groups: EmitTo) -> EngineResult<ArrayRef> {
        let totals = self.take(groups).try_unary::<_, Decimal128Type, _>(narrowed)?;
        Ok(Arc::new(totals.with_data_type(result_type(self.scale))))
    }

    fn size(&self) -> usize {
        self.totals.capacity() * size_of::<i256>() + self.nulls.size()
    }
}
