//! Which rows pass.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, BooleanBufferBuilder, RecordBatch, Scalar, StringArray,
    downcast_dictionary_array,
};
use arrow::buffer::BooleanBuffer;
use arrow::compute::kernels::comparison::{ilike, like};
use arrow::compute::{cast, filter};
use tatami_runtime::{Action, Cancel, Error, Result, action, message, option};

use super::columns::compare_columns;
use super::kernels::{by_code, bytes_in_range, bytes_in_set, numbers_in_range, numbers_in_set};
use super::test::Set;
use super::{BoundColumn, Condition, Predicate, ValueTest};
use crate::SqlTest;
use crate::value::{ValueSlots, each_native, plain, value_type};

/// At worst `LIKE` takes a step for each pair of a byte of text and one of its pattern. It can be cancelled this often.
const LIKE_STEPS: usize = 1 << 25;
/// Less text than this is not worth compiling the pattern for.
const MIN_LIKE_BYTES: usize = 64 << 10;

impl Predicate {
    /// The rows for which the filter is TRUE.
    ///
    /// `columns` gives `rows` values of a column, by its place in the bound schema; they may be dictionary encoded
    /// though the column is not, and text may have any layout. `sets` holds the same rows of each `match()`, by slot.
    pub fn evaluate(
        &self,
        columns: &dyn Fn(usize) -> ArrayRef,
        rows: usize,
        sets: &[BooleanBuffer],
    ) -> Result<BooleanBuffer> {
        Evaluation { columns, rows, sets, cancel: &self.cancel }.evaluate(&self.root, None)
    }

    /// The rows of `batch`, which has the bound schema, for which the filter is TRUE.
    pub fn evaluate_batch(&self, batch: &RecordBatch) -> Result<BooleanBuffer> {
        if !self.matches.is_empty() {
            return Err(Error::usage("match() needs a search index")
                .with_hint(message![action(Action::Convert).with(option("index")), " builds one"]));
        }
        self.evaluate(&|column| batch.column(column).clone(), batch.num_rows(), &[])
    }
}

struct Evaluation<'a> {
    columns: &'a dyn Fn(usize) -> ArrayRef,
    rows: usize,
    sets: &'a [BooleanBuffer],
    cancel: &'a Cancel,
}

impl Evaluation<'_> {
    /// If only some rows are `undecided`, what it says of the others means nothing.
    fn evaluate(&self, condition: &Condition, undecided: Option<&BooleanBuffer>) -> Result<BooleanBuffer> {
        self.cancel.check()?;
        match condition {
            Condition::Constant(value) => Ok(constant(*value, self.rows)),
            Condition::Column(target, test) => test.evaluate(&self.values(target)?, self.cancel),
            Condition::Columns(left, comparison, right) => {
                compare_columns(&self.values(left)?, *comparison, &self.values(right)?)
            }
            Condition::Match(slot) => self.matched(*slot),
            Condition::Sql(targets, slots, test) => self.evaluate_sql(targets, slots, test, undecided),
            Condition::Screen(targets, screen) => {
                let columns = targets.iter().map(|target| self.values(target)).collect::<Result<Vec<_>>>()?;
                let passed = screen.0(&columns).filter(|passed| passed.len() == self.rows);
                Ok(passed.unwrap_or_else(|| constant(true, self.rows)))
            }
            Condition::Complement(inner) => Ok(!&self.evaluate(inner, undecided)?),
            Condition::All(parts) | Condition::Any(parts) => {
                let needs_all = matches!(condition, Condition::All(_));
                let mut passed: Option<BooleanBuffer> = None;
                for part in parts {
                    let next = match &passed {
                        Some(passed) if part.has_sql() => {
                            let open = if needs_all { passed.clone() } else { !passed };
                            self.evaluate(part, Some(&undecided.map_or(open.clone(), |outer| outer & &open)))?
                        }
                        _ => self.evaluate(part, undecided)?,
                    };
                    let so_far =
                        passed.map_or(next.clone(), |passed| if needs_all { &passed & &next } else { &passed | &next });
                    if !(if needs_all { so_far.has_true() } else { so_far.has_false() }) {
                        return Ok(so_far);
                    }
                    passed = Some(so_far);
                }
                Ok(passed.unwrap_or_else(|| constant(needs_all, self.rows)))
            }
        }
    }

    /// It sees only the undecided rows, so that in `n = 0 OR 10 / n > 1` nothing is divided by zero.
    fn evaluate_sql(
        &self,
        targets: &[BoundColumn],
        slots: &[usize],
        test: &SqlTest,
        undecided: Option<&BooleanBuffer>,
    ) -> Result<BooleanBuffer> {
        let mut columns = targets.iter().map(|target| self.values(target)).collect::<Result<Vec<_>>>()?;
        for &slot in slots {
            columns.push(Arc::new(BooleanArray::new(self.matched(slot)?, None)));
        }
        let Some(undecided) = undecided.filter(|undecided| undecided.has_false()) else {
            return self.cancel.scope(|| test.0(&columns, self.rows));
        };
        let mask = BooleanArray::new(undecided.clone(), None);
        let columns = columns.iter().map(|column| filter(column, &mask)).collect::<Result<Vec<_>, _>>()?;
        let answers = self.cancel.scope(|| test.0(&columns, undecided.count_set_bits()))?;
        let mut passed = BooleanBufferBuilder::new(self.rows);
        passed.append_n(self.rows, false);
        for (row, answer) in undecided.set_indices().zip(&answers) {
            passed.set_bit(row, answer);
        }
        Ok(passed.finish())
    }

    fn matched(&self, slot: usize) -> Result<BooleanBuffer> {
        let set = self.sets.get(slot).filter(|set| set.len() == self.rows);
        set.cloned().ok_or_else(|| Error::internal("the rows of a match() were not supplied"))
    }

    fn values(&self, target: &BoundColumn) -> Result<ArrayRef> {
        let values = target.path.select(&(self.columns)(target.path.column))?;
        let given = value_type(values.data_type());
        let bound = value_type(&target.data_type);
        if values.len() != self.rows || (bound.is_primitive() && given != bound) {
            return Err(Error::internal(format_args!(
                "a filter on {} rows of {bound} got {} of {given}",
                self.rows,
                values.len()
            )));
        }
        Ok(values)
    }
}

fn constant(value: bool, rows: usize) -> BooleanBuffer {
    if value { BooleanBuffer::new_set(rows) } else { BooleanBuffer::new_unset(rows) }
}

/// Clears the rows in which `array` is null.
pub(super) fn unless_null(passed: BooleanBuffer, array: &dyn Array) -> BooleanBuffer {
    array.nulls().map_or(passed.clone(), |nulls| &passed & nulls.inner())
}

impl ValueTest {
    fn evaluate(&self, array: &dyn Array, cancel: &Cancel) -> Result<BooleanBuffer> {
        if matches!(self, Self::Present) {
            return Ok(array.logical_nulls().map_or_else(|| constant(true, array.len()), |nulls| nulls.into_inner()));
        }
        // With far more entries than rows, testing the rows is less work.
        if let Some(dictionary) = array.as_any_dictionary_opt()
            && dictionary.values().len() <= 2 * array.len()
        {
            let entries = self.evaluate(dictionary.values(), cancel)?;
            let passed = downcast_dictionary_array!(array => by_code(array.keys().values(), &entries), _ => entries);
            return Ok(unless_null(passed, array));
        }
        let array = plain(array)?;
        Ok(unless_null(self.evaluate_slots(&array, cancel)?, &array))
    }

    /// What it says of null rows means nothing.
    fn evaluate_slots(&self, array: &ArrayRef, cancel: &Cancel) -> Result<BooleanBuffer> {
        let passed = match (self, ValueSlots::of(array)?) {
            (Self::Ordinals { low, high, .. }, ValueSlots::Numbers(numbers)) => {
                each_native!(numbers.data_type, T => numbers_in_range::<T>(numbers.buffer.typed_data(), *low, *high))
            }
            (Self::OneOf { set: Set::Ordinals(_, members), .. }, ValueSlots::Numbers(numbers)) => {
                each_native!(numbers.data_type, T => numbers_in_set::<T>(numbers.buffer.typed_data(), members))
            }
            (Self::Bytes(range), ValueSlots::Bytes(values)) => bytes_in_range(&values, range),
            (Self::OneOf { set: Set::Bytes(members), .. }, ValueSlots::Bytes(values)) => bytes_in_set(&values, members),
            (Self::Like { pattern, ignore_case, .. }, _) => rows_like(array, pattern, *ignore_case, cancel)?,
            _ => return Err(Error::internal(format_args!("a filter was not bound to {}", array.data_type()))),
        };
        let negated = matches!(self, Self::OneOf { negated: true, .. } | Self::Like { negated: true, .. });
        Ok(if negated { !&passed } else { passed })
    }
}

fn rows_like(array: &ArrayRef, pattern: &str, ignore_case: bool, cancel: &Cancel) -> Result<BooleanBuffer> {
    let row_bytes = array.get_buffer_memory_size() / array.len().max(1) + 1;
    let step = (LIKE_STEPS / (pattern.len() + 1)).max(MIN_LIKE_BYTES).div_ceil(row_bytes);
    let pattern = Scalar::new(cast(&StringArray::from(vec![pattern]), array.data_type())?);
    let mut passed = BooleanBufferBuilder::new(array.len());
    for start in (0..array.len()).step_by(step) {
        cancel.check()?;
        let part = array.slice(start, step.min(array.len() - start));
        passed.append_buffer((if ignore_case { ilike } else { like })(&part, &pattern)?.values());
    }
    Ok(passed.finish())
}

#[cfg(test)]
mod tests {
    use tatami_runtime::ErrorKind;

    use super::*;
    use crate::col;

    #[test]
    fn like_is_right_across_its_steps_and_can_be_cancelled() {
        let texts = (0..700).map(|row| format!("{row}{}", "x".repeat(1000)));
        let batch =
            RecordBatch::try_from_iter([("t", Arc::new(StringArray::from_iter_values(texts)) as ArrayRef)]).unwrap();
        let cancel = Cancel::default();
        let predicate =
            col("t").like(format!("%7{}", "x".repeat(1000))).bind(&batch.schema()).unwrap().with_cancel(&cancel);
        assert!(predicate.evaluate_batch(&batch).unwrap().set_indices().eq((7..700).step_by(10)));
        cancel.cancel();
        assert_eq!(predicate.evaluate_batch(&batch).unwrap_err().kind(), ErrorKind::Cancelled);
    }
}
