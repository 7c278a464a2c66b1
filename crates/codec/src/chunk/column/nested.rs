//! Lists, maps, structs and run-end arrays: the types that hold other arrays.
#![expect(clippy::cast_possible_truncation, reason = "a page has under 2^31 elements, and totals are checked")]

use std::ops::Range;

use arrow::array::{Array, ArrayData, ArrayRef, AsArray, Int64Array, OffsetSizeTrait, UInt64Array};
use arrow::buffer::{Buffer, OffsetBuffer};
use arrow::compute::{cast, partition, take};
use arrow::datatypes::{DataType, Field, Fields};
use tatami_runtime::Result;

use super::{Assembler, OwnedPick, PagedRows, Shredder, build, picked, shred, too_large, vectors};
use crate::cascade::{NumberKind, Pick, SharedPieceReader, ValueStream};
use crate::nesting::{ChildRows, elements, run_values};
use crate::numbers::{NumberDecoder, spans};
use crate::size::least_bytes;
use crate::wire::PageInput;

/// Goes one level down. `end_page` is called after each page.
fn descend<S>(
    rows: &PagedRows,
    state: &mut S,
    inner: impl Fn(&dyn Array, &[Range<usize>], &mut S) -> ChildRows,
    end_page: impl Fn(&mut S),
) -> PagedRows {
    let arrays = rows.arrays.iter().map(|array| inner(array, &[], state).0).collect();
    let mut pages = Vec::with_capacity(rows.pages.len());
    for pieces in &rows.pages {
        pages.push(
            pieces.iter().map(|(array, ranges)| (*array, inner(&rows.arrays[*array], ranges, state).1)).collect(),
        );
        end_page(state);
    }
    PagedRows { arrays, pages }
}

pub fn shred_list(rows: &PagedRows, item: &Field, path: &str, shredder: &mut Shredder) -> Result<()> {
    let mut lengths = ValueStream::default();
    let items = descend(
        rows,
        &mut lengths,
        |array, ranges, lengths| elements(array, ranges, |length| lengths.values.push(length as i64)),
        ValueStream::end_page,
    );
    if !matches!(rows.data_type(), DataType::FixedSizeList(..)) {
        shredder.encode(&lengths, NumberKind::Integer, path, "lengths")?;
    }
    let path = format!("{path}item.");
    if vectors::are_vectors(item, &lengths.values, &shredder.options) {
        return vectors::shred(&items, item.is_nullable(), &path, shredder);
    }
    shred(&items, item.is_nullable(), &path, shredder)
}

pub fn shred_runs(rows: &PagedRows, path: &str, shredder: &mut Shredder) -> Result<()> {
    shred(&descend(rows, &mut (), |array, ranges, ()| run_values(array, ranges), |()| ()), true, path, shredder)
}

pub fn shred_struct(rows: &PagedRows, fields: &Fields, path: &str, shredder: &mut Shredder) -> Result<()> {
    let mut child = PagedRows { arrays: Vec::new(), pages: rows.pages.clone() };
    for (index, field) in fields.iter().enumerate() {
        child.arrays = rows.arrays.iter().map(|array| array.as_struct().column(index).clone()).collect();
        shred(&child, field.is_nullable(), &format!("{path}{}.", field.name()), shredder)?;
    }
    Ok(())
}

pub struct ListAssembler {
    lengths: ListLengths,
    items: Assembler,
    /// The fewest raw bytes that an item can have.
    item_bytes: usize,
}

enum ListLengths {
    Fixed(usize),
    Stored(NumberDecoder),
}

/// The items of the lists that are picked from one page.
pub struct PickedItems {
    /// How many the page holds.
    pub count: usize,
    /// Ascending, or `None` for all.
    pub spans: Option<Vec<Range<usize>>>,
}

impl PickedItems {
    fn one_by_one(self) -> OwnedPick {
        let rows = self.spans.map(|spans| spans.into_iter().flatten().map(|item| item as u32).collect());
        OwnedPick { count: self.count, rows }
    }
}

impl ListAssembler {
    pub fn open(data_type: &DataType, item: &DataType, piece: &mut SharedPieceReader) -> Result<Self> {
        let lengths = match data_type {
            DataType::FixedSizeList(_, size) => ListLengths::Fixed(*size as usize),
            _ => ListLengths::Stored(NumberDecoder::open(piece)?),
        };
        Ok(Self { lengths, items: Assembler::open(item, piece)?, item_bytes: least_bytes(item) })
    }

    pub fn read(&self, data_type: &DataType, inputs: &mut [PageInput], picks: &[Pick]) -> Result<ArrayRef> {
        let mut picked_lengths = Vec::with_capacity(picked(picks));
        let mut inner = Vec::with_capacity(picks.len());
        let mut total = 0;
        for (input, pick) in inputs.iter_mut().zip(picks) {
            let (lengths, count) = match &self.lengths {
                ListLengths::Stored(lengths) => {
                    let (lengths, count) = lengths.lengths(input, pick.count)?;
                    input.spend(count, self.item_bytes)?;
                    (lengths, count)
                }
                &ListLengths::Fixed(size) => {
                    input.allow(pick.count * size)?;
                    (vec![size as i64; pick.count], pick.count * size)
                }
            };
            let first = picked_lengths.len();
            let spans = match pick.rows {
                Some(rows) => Some(spans(&lengths, rows).inspect(|span| picked_lengths.push(span.len())).collect()),
                None => {
                    picked_lengths.extend(lengths.iter().map(|&length| length as usize));
                    None
                }
            };
            total += picked_lengths[first..].iter().sum::<usize>();
            inner.push(PickedItems { count, spans });
        }
        let small = matches!(data_type, DataType::List(_) | DataType::ListView(_) | DataType::Map(..));
        if small && total > i32::MAX_OFFSET {
            return Err(too_large(data_type));
        }
        let items = match self.items.plain_width() {
            Some(width) => vectors::read(&self.items.data_type, width, inputs, &inner)?,
            None => {
                let inner: Vec<OwnedPick> = inner.into_iter().map(PickedItems::one_by_one).collect();
                self.items.read(inputs, &Vec::from_iter(inner.iter().map(OwnedPick::pick)), false)?
            }
        };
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
    inputs: &mut [PageInput],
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
