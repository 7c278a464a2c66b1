//! Arithmetic on dates and times that loses no hours, and the fields of a duration.
//!
//! Its tests, in `sql::mends::plan`:
//!
//! - `a_date_plus_hours_needs_a_finer_type`
//! - `the_hour_of_a_duration_needs_its_days_taken_off`

use arrow::compute::DatePart;
use arrow::datatypes::{DataType, IntervalUnit, TimeUnit};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawBinaryExpr};
use datafusion::logical_expr::{BinaryExpr, Expr, ExprSchemable, Operator, cast, lit};
use datafusion::sql::sqlparser::ast::BinaryOperator;

use crate::error::EngineResult;

const MICROSECOND: i64 = 1000;
const SECOND: i64 = 1_000_000_000;
const MINUTE: i64 = 60 * SECOND;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;

/// DataFusion gives a date plus an interval the type of the date, and drops what that cannot hold. Here the date, or a
/// time in whole seconds, first becomes as fine as the interval needs.
#[derive(Debug)]
pub(crate) struct AddIntervals;

impl ExprPlanner for AddIntervals {
    fn plan_binary_op(&self, mut raw: RawBinaryExpr, schema: &DFSchema) -> EngineResult<PlannerResult<RawBinaryExpr>> {
        if matches!(raw.op, BinaryOperator::Plus | BinaryOperator::Minus) {
            if let Some(finer) = finer_type(&raw.left, &raw.right, schema) {
                raw.left = cast(raw.left, finer);
            } else if let Some(finer) = finer_type(&raw.right, &raw.left, schema) {
                raw.right = cast(raw.right, finer);
            }
        }
        Ok(PlannerResult::Original(raw))
    }
}

/// `None` if the type of `time` holds every sum of it and `length`, or if they are not a time and a length.
fn finer_type(time: &Expr, length: &Expr, schema: &DFSchema) -> Option<DataType> {
    let length_type = length.get_type(schema).ok()?;
    let step = match length_type {
        DataType::Interval(IntervalUnit::YearMonth) => return None,
        DataType::Interval(_) => interval_step(length).unwrap_or(MICROSECOND),
        DataType::Duration(unit) => nanoseconds_in(unit),
        _ => return None,
    };
    // Microseconds reach any date, and nanoseconds only those from 1677 to 2262.
    let unit = if step < MICROSECOND { TimeUnit::Nanosecond } else { TimeUnit::Microsecond };
    let (tick, finer) = match time.get_type(schema).ok()? {
        DataType::Date32 | DataType::Date64 => (DAY, DataType::Timestamp(unit, None)),
        DataType::Timestamp(own, zone) => (nanoseconds_in(own), DataType::Timestamp(unit, zone)),
        DataType::Time32(own) | DataType::Time64(own) => (nanoseconds_in(own), DataType::Time64(unit)),
        _ => return None,
    };
    // A stored timestamp may lie outside the range of nanoseconds, so only a written one asks for them.
    let would_narrow_range = tick == MICROSECOND && matches!(length_type, DataType::Duration(_));
    (step < tick && !would_narrow_range).then_some(finer)
}

/// The longest of a day, a second, a millisecond and so on of which a written interval is a whole number.
fn interval_step(interval: &Expr) -> Option<i64> {
    let value = match interval {
        Expr::Negative(operand) => return interval_step(operand),
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Plus | Operator::Minus, right }) => {
            return Some(interval_step(left)?.min(interval_step(right)?));
        }
        Expr::Cast(to) => to.expr.as_literal()?,
        other => other.as_literal()?,
    };
    let interval = value.cast_to(&DataType::Interval(IntervalUnit::MonthDayNano)).ok()?;
    let ScalarValue::IntervalMonthDayNano(Some(interval)) = interval else { return None };
    [DAY, SECOND, SECOND / 1000, MICROSECOND, 1].into_iter().find(|step| interval.nanoseconds % step == 0)
}

fn nanoseconds_in(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => SECOND,
        TimeUnit::Millisecond => SECOND / 1000,
        TimeUnit::Microsecond => MICROSECOND,
        TimeUnit::Nanosecond => 1,
    }
}

/// The hour of "2 days and 3 hours" is 3. DataFusion gives 51 if it is a difference of timestamps, and null for many
/// milliseconds.
pub(super) fn extract_fields(mut expr: Expr, schema: &DFSchema) -> Expr {
    if let Expr::ScalarFunction(call) = &mut expr
        && call.name() == "date_part"
        && let [part, length] = &mut call.args[..]
        && let Some(next_field) = length_of_next_field(part)
        && let Ok(DataType::Duration(unit)) = length.get_type(schema)
    {
        let ticks = cast(std::mem::take(length), DataType::Int64);
        *length = cast(ticks % lit(next_field / nanoseconds_in(unit)), DataType::Duration(unit));
    }
    expr
}

fn length_of_next_field(part: &Expr) -> Option<i64> {
    match part.as_literal()?.try_as_str()??.trim_matches(['\'', '"']).parse().ok()? {
        DatePart::Hour => Some(DAY),
        DatePart::Minute => Some(HOUR),
        DatePart::Second | DatePart::Millisecond | DatePart::Microsecond | DatePart::Nanosecond => Some(MINUTE),
        _ => None,
    }
}
