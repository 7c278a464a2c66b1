//! Measuring and cutting record batches.

use std::iter;
use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, RecordBatchOptions};
use arrow::datatypes::{ArrowNativeType, DataType, SchemaRef};
use tatami_runtime::Result;

/// The size that batches aim for: large enough to hide the cost of handing one over, small enough for the cache. A rule
/// of thumb.
pub(crate) const BATCH_BYTES: usize = 2 << 20;

/// The most rows in a batch. A rule of thumb.
pub(crate) const BATCH_ROWS: usize = 1 << 16;

/// A batch that keeps its row count even with no columns.
pub(crate) fn assemble(schema: SchemaRef, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    Ok(RecordBatch::try_new_with_options(schema, columns, &RecordBatchOptions::new().with_row_count(Some(rows)))?)
}

/// About how many bytes the batch's values take, not counting what its buffers hold for other slices.
pub(crate) fn size(batch: &RecordBatch) -> usize {
    batch.columns().iter().map(|column| rows_size(column, 0..column.len())).sum()
}

/// About how much memory the batch takes. In a very wide one, the arrays themselves weigh as much as their values.
pub(crate) fn memory(batch: &RecordBatch) -> usize {
    /// An estimate of what an array and its buffers take when they hold no values.
    const ARRAY_BYTES: usize = 256;
    size(batch) + batch.num_columns() * ARRAY_BYTES
}

/// Halves the batch until each part is near [`BATCH_BYTES`], or is one row.
pub(crate) fn split(batch: &RecordBatch) -> impl Iterator<Item = RecordBatch> + Send + use<> {
    let mut pending = vec![batch.clone()];
    iter::from_fn(move || {
        loop {
            let part = pending.pop()?;
            let rows = part.num_rows();
            if rows > BATCH_ROWS || (rows > 1 && size(&part) > 3 * BATCH_BYTES) {
                pending.extend([part.slice(rows / 2, rows - rows / 2), part.slice(0, rows / 2)]);
            } else if rows > 0 {
                return Some(part);
            }
        }
    })
}

/// About how many bytes these rows' values take.
pub(crate) fn rows_size(array: &dyn Array, rows: Range<usize>) -> usize {
    fn span<O: ArrowNativeType>(offsets: &[O], rows: &Range<usize>) -> Range<usize> {
        offsets[rows.start].as_usize()..offsets[rows.end].as_usize()
    }
    let lengths = |views: &[u128]| views[rows.clone()].iter().map(|view| (view & 0xffff_ffff).as_usize()).sum();
    let content = match array.data_type() {
        DataType::Utf8 => span(array.as_string::<i32>().offsets(), &rows).len(),
        DataType::LargeUtf8 => span(array.as_string::<i64>().offsets(), &rows).len(),
        DataType::Binary => span(array.as_binary::<i32>().offsets(), &rows).len(),
        DataType::LargeBinary => span(array.as_binary::<i64>().offsets(), &rows).len(),
        DataType::Utf8View => lengths(array.as_string_view().views()),
        DataType::BinaryView => lengths(array.as_binary_view().views()),
        DataType::FixedSizeBinary(width) => width.as_usize() * rows.len(),
        DataType::List(_) => rows_size(array.as_list::<i32>().values(), span(array.as_list::<i32>().offsets(), &rows)),
        DataType::LargeList(_) => {
            rows_size(array.as_list::<i64>().values(), span(array.as_list::<i64>().offsets(), &rows))
        }
        DataType::Map(..) => rows_size(array.as_map().entries(), span(array.as_map().offsets(), &rows)),
        DataType::FixedSizeList(_, width) => {
            rows_size(array.as_fixed_size_list().values(), rows.start * width.as_usize()..rows.end * width.as_usize())
        }
        DataType::Struct(_) => array.as_struct().columns().iter().map(|field| rows_size(field, rows.clone())).sum(),
        _ => 0,
    };
    content + rows.len() * array.data_type().primitive_width().unwrap_or(4)
}
