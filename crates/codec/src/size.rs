//! How large rows are before they are encoded, and where that puts the ends of pages.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::DataType;

use crate::nesting::{elements, run_values};
use crate::options::{EncodeOptions, MAX_PAGE_ROWS};

/// What a string or a list counts for, beside its content.
const LENGTH_BYTES: usize = 4;

/// The plain size of some rows: each value's bytes, and four more for each length.
///
/// It adds up over rows, whatever buffers the array shares with others. Dictionaries and runs count as their values.
pub fn raw_bytes(array: &dyn Array, rows: Range<usize>) -> usize {
    fn span<O: arrow::array::OffsetSizeTrait>(offsets: &[O], rows: &Range<usize>) -> usize {
        (offsets[rows.end] - offsets[rows.start]).as_usize()
    }
    fn viewed(views: &[u128]) -> usize {
        views.iter().map(|view| (view & 0xffff_ffff) as usize).sum()
    }
    let lengths = rows.len() * LENGTH_BYTES;
    let sum = |(values, ranges): (ArrayRef, Vec<Range<usize>>)| -> usize {
        ranges.into_iter().map(|range| raw_bytes(&values, range)).sum()
    };
    match array.data_type() {
        DataType::Utf8 => lengths + span(array.as_string::<i32>().offsets(), &rows),
        DataType::LargeUtf8 => lengths + span(array.as_string::<i64>().offsets(), &rows),
        DataType::Binary => lengths + span(array.as_binary::<i32>().offsets(), &rows),
        DataType::LargeBinary => lengths + span(array.as_binary::<i64>().offsets(), &rows),
        DataType::Utf8View => lengths + viewed(&array.as_string_view().views()[rows]),
        DataType::BinaryView => lengths + viewed(&array.as_binary_view().views()[rows]),
        DataType::FixedSizeBinary(_) => rows.len() * array.as_fixed_size_binary().value_size().max(1),
        DataType::FixedSizeList(_, 0) => rows.len(),
        DataType::Struct(fields) if fields.is_empty() => rows.len(),
        DataType::Struct(_) => array.as_struct().columns().iter().map(|child| raw_bytes(child, rows.clone())).sum(),
        DataType::List(_)
        | DataType::LargeList(_)
        | DataType::ListView(_)
        | DataType::LargeListView(_)
        | DataType::Map(..) => lengths + sum(elements(array, &[rows], |_| ())),
        DataType::FixedSizeList(..) => sum(elements(array, &[rows], |_| ())),
        DataType::RunEndEncoded(..) => sum(run_values(array, &[rows])),
        DataType::Dictionary(..) => {
            let slice = array.slice(rows.start, rows.len());
            let dictionary = slice.as_any_dictionary();
            let values = dictionary.values();
            if slice.null_count() == slice.len() {
                return lengths;
            }
            let keys = dictionary.normalized_keys().into_iter().enumerate();
            let valid = keys.filter(|&(row, _)| slice.is_valid(row));
            slice.null_count() * LENGTH_BYTES + valid.map(|(_, key)| raw_bytes(values, key..key + 1)).sum::<usize>()
        }
        other => rows.len() * other.primitive_width().unwrap_or(1),
    }
}

/// The least [`raw_bytes`] that a row of this type has, null or not: one or more.
pub fn least_bytes(data_type: &DataType) -> usize {
    let least = match data_type {
        DataType::FixedSizeBinary(size) => size.unsigned_abs() as usize,
        DataType::FixedSizeList(item, size) => {
            least_bytes(item.data_type()).saturating_mul(size.unsigned_abs() as usize)
        }
        DataType::Struct(fields) => {
            fields.iter().map(|field| least_bytes(field.data_type())).fold(0, usize::saturating_add)
        }
        DataType::RunEndEncoded(_, values) => least_bytes(values.data_type()),
        other => other.primitive_width().unwrap_or(1),
    };
    least.max(1)
}

/// How many values the lists of some rows hold, at any depth. Each takes 8 to 16 bytes while its chunk is encoded.
pub fn list_items(array: &dyn Array, rows: Range<usize>) -> usize {
    match array.data_type() {
        DataType::Struct(_) => array.as_struct().columns().iter().map(|child| list_items(child, rows.clone())).sum(),
        DataType::List(_)
        | DataType::LargeList(_)
        | DataType::ListView(_)
        | DataType::LargeListView(_)
        | DataType::FixedSizeList(..)
        | DataType::Map(..) => {
            let (items, ranges) = elements(array, &[rows], |_| ());
            ranges.into_iter().map(|range| range.len() + list_items(&items, range)).sum()
        }
        _ => 0,
    }
}

/// The rows of one page, as ranges of the arrays that hold them.
#[derive(Default)]
pub struct PageCut {
    pub pieces: Vec<(usize, Range<usize>)>,
    pub rows: usize,
    pub raw_bytes: usize,
}

/// Cuts rows into pages. The cuts do not depend on how the rows are divided among the arrays.
pub fn cut_pages(arrays: &[ArrayRef], options: &EncodeOptions) -> Vec<PageCut> {
    // Rows are measured this many at a time, and fewer as the end of a page comes near.
    const STRIDE: usize = 512;
    let page_rows = options.page_rows.clamp(1, MAX_PAGE_ROWS);
    let mut pages = Vec::new();
    let mut page = PageCut::default();
    let mut until_multiple = page_rows;
    for (index, array) in arrays.iter().enumerate() {
        let mut row = 0;
        let mut stride = STRIDE;
        while row < array.len() {
            let rows = stride.min(array.len() - row).min(until_multiple);
            let bytes = raw_bytes(array, row..row + rows);
            let fits = page.raw_bytes + bytes <= options.page_bytes || (rows == 1 && page.rows == 0);
            if fits {
                match page.pieces.last_mut() {
                    Some((last, range)) if *last == index => range.end += rows,
                    _ => page.pieces.push((index, row..row + rows)),
                }
                page.rows += rows;
                page.raw_bytes += bytes;
                row += rows;
                until_multiple -= rows;
            }
            if until_multiple == 0 || (!fits && rows == 1) {
                stride = page.rows.min(STRIDE);
                pages.push(std::mem::take(&mut page));
                if until_multiple == 0 {
                    until_multiple = page_rows;
                }
            } else if !fits {
                stride = rows.div_ceil(4);
            }
        }
    }
    if page.rows > 0 {
        pages.push(page);
    }
    pages
}
