//! Lists, maps, structs and run-end arrays: the types that hold other arrays.
#![expect(clippy::cast_possible_truncation, reason = "a page has under 2^31 elements, and totals are checked")]

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayData, ArrayRef, AsArray, GenericListViewArray, Int64Array, OffsetSizeTrait, RunArray, UInt64Array,
};
use arrow::buffer::{Buffer, OffsetBuffer};
use arrow::compute::{cast, partition, take};
use arrow::datatypes::{DataType, Field, Fields, Int16Type, Int32Type, Int64Type, RunEndIndexType};
use tatami_runtime::Result;

use super::{Assembler, OwnedPick, Rows, Writing, build, picked, shred, too_large};
use crate::cascade::{Opening, Pick, Stream, Width};
use crate::numbers::{Numbers, spans};
use crate::size::least_bytes;
use crate::wire::Input;

/// An array inside another, and rows of it.
type Inner = (ArrayRef, Vec<Range<usize>>);

fn push_joined(ranges: &mut Vec<Range<usize>>, range: Range<usize>) {
    match ranges.last_mut() {
        Some(last) if last.end == range.start => last.end = range.end,
        _ if range.is_empty() => {}
        _ => ranges.push(range),
    }
}

/// The elements of some rows of any kind of list or map. `length` is told how many each row has.
pub fn elements(array: &dyn Array, rows: &[Range<usize>], mut length: impl FnMut(usize)) -> Inner {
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
pub fn run_values(array: &dyn Array, rows: &[Range<usize>]) -> Inner {
    fn find<R: RunEndIndexType>(array: &dyn Array, rows: &[Range<usize>]) -> Option<Inner> {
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

/// Goes one level down. `end_page` is called after each page.
fn descend<S>(
    rows: &Rows,
    state: &mut S,
    inner: impl Fn(&dyn Array, &[Range<usize>], &mut S) -> Inner,
    end_page: impl Fn(&mut S),
) -> Rows {
    let arrays = rows.arrays.iter().map(|array| inner(array, &[], state).0).collect();
    let mut pages = Vec::with_capacity(rows.pages.len());
    for pieces in &rows.pages {
        pages.push(
            pieces.iter().map(|(array, ranges)| (*array, inner(&rows.arrays[*array], ranges, state).1)).collect(),
        );
        end_page(state);
    }
    Rows { arrays, pages }
}

pub fn shred_list(rows: &Rows, item: &Field, path: &str, writing: &mut Writing) -> Result<()> {
    let mut lengths = Stream::default();
    let items = descend(
        rows,
        &mut lengths,
        |array, ranges, lengths| elements(array, ranges, |length| lengths.values.push(length as i64)),
        Stream::end_page,
    );
    if !matches!(rows.data_type(), DataType::FixedSizeList(..)) {
        writing.encode(&lengths, Width::Integer, path, "lengths")?;
    }
    shred(&items, item.is_nullable(), &format!("{path}item."), writing)
}

pub fn shred_runs(rows: &Rows, path: &str, writing: &mut Writing) -> Result<()> {
    shred(&descend(rows, &mut (), |array, ranges, ()| run_values(array, ranges), |()| ()), true, path, writing)
}

pub fn shred_struct(rows: &Rows, fields: &Fields, path: &str, writing: &mut Writing) -> Result<()> {
    let mut child = Rows { arrays: Vec::new(), pages: rows.pages.clone() };
    for (index, field) in fields.iter().enumerate() {
        child.arrays = rows.arrays.iter().map(|array| array.as_struct().column(index).clone()).collect();
        shred(&child, field.is_nullable(), &format!("{path}{}.", field.name()), writing)?;
    }
    Ok(())
}

pub struct List {
    lengths: Lengths,
    items: Assembler,
    /// The least that one has.
    item_bytes: usize,
}

enum Lengths {
    Fixed(usize),
    Stored(Numbers),
}

impl List {
    pub fn open(data_type: &DataType, item: &DataType, opening: &mut Opening) -> Result<Self> {
        let lengths = match data_type {
            DataType::FixedSizeList(_, size) => Lengths::Fixed(*size as usize),
            _ => Lengths::Stored(Numbers::open(opening)?),
        };
        Ok(Self { lengths, items: Assembler::open(item, opening)?, item_bytes: least_bytes(item) })
    }

    pub fn read(&self, data_type: &DataType, inputs: &mut [Input], picks: &[Pick]) -> Result<ArrayRef> {
        let mut picked_lengths = Vec::with_capacity(picked(picks));
        let mut inner = Vec::with_capacity(picks.len());
        for (input, pick) in inputs.iter_mut().zip(picks) {
            let (lengths, count) = match &self.lengths {
                Lengths::Stored(lengths) => {
                    let (lengths, count) = lengths.lengths(input, pick.count)?;
                    input.spend(count, self.item_bytes).map(|()| (lengths, count))?
                }
                &Lengths::Fixed(size) => {
                    input.allow(pick.count * size).map(|()| (vec![size as i64; pick.count], pick.count * size))?
                }
            };
            let rows = if let Some(rows) = pick.rows {
                let spans = spans(&lengths, rows).inspect(|span| picked_lengths.push(span.len()));
                Some(spans.flat_map(|span| span.start as u32..span.end as u32).collect())
            } else {
                picked_lengths.extend(lengths.iter().map(|&length| length as usize));
                None
            };
            inner.push(OwnedPick { count, rows });
        }
        let inner: Vec<Pick> = inner.iter().map(OwnedPick::pick).collect();
        let small = matches!(data_type, DataType::List(_) | DataType::ListView(_) | DataType::Map(..));
        if small && picked(&inner) > i32::MAX_OFFSET {
            return Err(too_large(data_type));
        }
        let items = self.items.read(inputs, &inner, false)?;
        let buffers = match data_type {
            DataType::FixedSizeList(..) => Vec::new(),
            DataType::ListView(_) => starts_and_sizes::<i32>(&picked_lengths),
            DataType::LargeListView(_) => starts_and_sizes::<i64>(&picked_lengths),
            DataType::LargeList(_) => vec![offsets::<i64>(&picked_lengths)],
            _ => vec![offsets::<i32>(&picked_lengths)],
        };
        build(ArrayData::builder(data_type.clone()).len(picked(picks)).buffers(buffers).add_child_data(items.to_data()))
    }
}

fn offsets<O: OffsetSizeTrait>(lengths: &[usize]) -> Buffer {
    OffsetBuffer::<O>::from_lengths(lengths.iter().copied()).into_inner().into_inner()
}

fn starts_and_sizes<O: OffsetSizeTrait>(lengths: &[usize]) -> Vec<Buffer> {
    let starts = offsets::<O>(lengths).slice_with_length(0, lengths.len() * size_of::<O>());
    vec![starts, lengths.iter().copied().map(O::usize_as).collect()]
}

pub fn read_struct(
    data_type: &DataType,
    fields: &[Assembler],
    inputs: &mut [Input],
    picks: &[Pick],
) -> Result<ArrayRef> {
    let children = fields.iter().map(|field| Ok(field.read(inputs, picks, false)?.to_data())).collect::<Result<_>>()?;
    build(ArrayData::builder(data_type.clone()).len(picked(picks)).child_data(children))
}

/// A run-end array of `flat`, with equal neighbours joined.
pub fn to_runs(data_type: &DataType, flat: &ArrayRef) -> Result<ArrayRef> {
    let DataType::RunEndEncoded(ends, _) = data_type else { return Ok(flat.clone()) };
    let runs = partition(std::slice::from_ref(flat))?.ranges();
    let values = take(flat, &UInt64Array::from_iter_values(runs.iter().map(|run| run.start as u64)), None)?;
    let ends = cast(&Int64Array::from_iter_values(runs.iter().map(|run| run.end as i64)), ends.data_type())?;
    if ends.null_count() > 0 {
        return Err(too_large(data_type));
    }
    build(ArrayData::builder(data_type.clone()).len(flat.len()).child_data(vec![ends.to_data(), values.to_data()]))
}
