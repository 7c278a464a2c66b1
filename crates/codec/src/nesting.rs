//! From rows of a list, map or run-end array to the rows of the array inside it.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, GenericListViewArray, OffsetSizeTrait, RunArray};
use arrow::datatypes::{DataType, Int16Type, Int32Type, Int64Type, RunEndIndexType};

/// An array inside another, and rows of it.
pub type ChildRows = (ArrayRef, Vec<Range<usize>>);

fn push_joined(ranges: &mut Vec<Range<usize>>, range: Range<usize>) {
    match ranges.last_mut() {
        Some(last) if last.end == range.start => last.end = range.end,
        _ if range.is_empty() => {}
        _ => ranges.push(range),
    }
}

/// The elements of some rows of any kind of list or map. `length` is told how many each row has.
pub fn elements(array: &dyn Array, rows: &[Range<usize>], mut length: impl FnMut(usize)) -> ChildRows {
    fn between<O: OffsetSizeTrait>(offsets: &[O]) -> impl Fn(usize) -> Range<usize> {
        |row| offsets[row].as_usize()..offsets[row + 1].as_usize()
    }
    fn viewed<O: OffsetSizeTrait>(list: &GenericListViewArray<O>) -> impl Fn(usize) -> Range<usize> {
        |row| list.offsets()[row].as_usize()..list.offsets()[row].as_usize() + list.sizes()[row].as_usize()
    }
    let mut walk = |values: ArrayRef, span: &dyn Fn(usize) -> Range<usize>| {
        let mut ranges = Vec::new();
        for span in rows.iter().cloned().flatten().map(span) {
            length(span.len());
            push_joined(&mut ranges, span);
        }
        (values, ranges)
    };
    match array.data_type() {
        DataType::List(_) => walk(array.as_list::<i32>().values().clone(), &between(array.as_list::<i32>().offsets())),
        DataType::LargeList(_) => {
            walk(array.as_list::<i64>().values().clone(), &between(array.as_list::<i64>().offsets()))
        }
        DataType::ListView(_) => {
            walk(array.as_list_view::<i32>().values().clone(), &viewed(array.as_list_view::<i32>()))
        }
        DataType::LargeListView(_) => {
            walk(array.as_list_view::<i64>().values().clone(), &viewed(array.as_list_view::<i64>()))
        }
        DataType::Map(..) => walk(Arc::new(array.as_map().entries().clone()), &between(array.as_map().offsets())),
        _ => {
            let list = array.as_fixed_size_list();
            let size = list.value_length() as usize;
            walk(list.values().clone(), &|row| row * size..(row + 1) * size)
        }
    }
}

/// The value of each of some rows of a run-end array.
pub fn run_values(array: &dyn Array, rows: &[Range<usize>]) -> ChildRows {
    fn find<R: RunEndIndexType>(array: &dyn Array, rows: &[Range<usize>]) -> Option<ChildRows> {
        let runs: &RunArray<R> = array.as_run_opt()?;
        let mut ranges = Vec::new();
        for run in rows.iter().cloned().flatten().map(|row| runs.get_physical_index(row)) {
            push_joined(&mut ranges, run..run + 1);
        }
        Some((runs.values().clone(), ranges))
    }
    let found = find::<Int16Type>(array, rows).or_else(|| find::<Int32Type>(array, rows));
    found.or_else(|| find::<Int64Type>(array, rows)).unwrap_or_else(|| (array.slice(0, 0), Vec::new()))
}
