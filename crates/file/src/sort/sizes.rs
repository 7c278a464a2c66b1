//! How many bytes each row takes, so that batches can be bounded by bytes.

use arrow::array::{Array, AsArray, OffsetSizeTrait, RecordBatch};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::DataType;

/// Bounds the lists of row numbers that go with a batch of tiny rows.
const MAX_BATCH_ROWS: usize = 1 << 16;

/// The size of each row with its dictionaries decoded.
pub(super) fn row_bytes(batch: &RecordBatch) -> Vec<usize> {
    let fixed = batch.columns().iter().filter_map(|column| column.data_type().primitive_width()).sum();
    let mut sizes = vec![fixed; batch.num_rows()];
    batch
        .columns()
        .iter()
        .filter(|column| !column.data_type().is_primitive())
        .for_each(|column| add(column, &mut sizes));
    sizes
}

/// How many of the rows make a batch of about `limit` bytes: at least one, if there are any.
pub(super) fn rows_within(sizes: impl Iterator<Item = usize>, limit: usize) -> usize {
    let mut room = Room::new(limit);
    sizes.take_while(|&bytes| room.take(bytes)).count()
}

/// What is left of a batch that is being filled.
pub(super) struct Room {
    bytes: usize,
    rows: usize,
}

impl Room {
    pub fn new(bytes: usize) -> Self {
        Self { bytes, rows: MAX_BATCH_ROWS }
    }

    /// Whether one more row of this size goes in. The first always does.
    pub fn take(&mut self, bytes: usize) -> bool {
        let fits = self.rows == MAX_BATCH_ROWS || (self.rows > 0 && bytes <= self.bytes);
        self.bytes = self.bytes.saturating_sub(bytes);
        self.rows = self.rows.saturating_sub(1);
        fits
    }
}

fn of(array: &dyn Array) -> Vec<usize> {
    let mut sizes = vec![0; array.len()];
    add(array, &mut sizes);
    sizes
}

fn add(array: &dyn Array, sizes: &mut [usize]) {
    let mut add_each = |bytes: &mut dyn Iterator<Item = usize>| {
        sizes.iter_mut().zip(bytes).for_each(|(size, bytes)| *size += bytes + size_of::<i32>());
    };
    match array.data_type() {
        DataType::Utf8 => add_each(&mut array.as_string::<i32>().offsets().lengths()),
        DataType::LargeUtf8 => add_each(&mut array.as_string::<i64>().offsets().lengths()),
        DataType::Binary => add_each(&mut array.as_binary::<i32>().offsets().lengths()),
        DataType::LargeBinary => add_each(&mut array.as_binary::<i64>().offsets().lengths()),
        DataType::Utf8View => add_each(&mut array.as_string_view().lengths().map(|length| length as usize)),
        DataType::BinaryView => add_each(&mut array.as_binary_view().lengths().map(|length| length as usize)),
        DataType::List(_) => add_lists(array.as_list::<i32>().offsets(), array.as_list::<i32>().values(), sizes),
        DataType::LargeList(_) => add_lists(array.as_list::<i64>().offsets(), array.as_list::<i64>().values(), sizes),
        DataType::Map(..) => add_lists(array.as_map().offsets(), array.as_map().entries(), sizes),
        DataType::Struct(_) => array.as_struct().columns().iter().for_each(|field| add(field, sizes)),
        DataType::FixedSizeList(item, length) if let Some(width) = item.data_type().primitive_width() => {
            add_each(&mut std::iter::repeat(width * length.unsigned_abs() as usize));
        }
        DataType::FixedSizeList(_, length) => {
            let items = of(array.as_fixed_size_list().values());
            add_each(&mut items.chunks(length.unsigned_abs().max(1) as usize).map(|items| items.iter().sum()));
        }
        DataType::Dictionary(..) if !array.as_any_dictionary().values().is_empty() => {
            let entries = of(array.as_any_dictionary().values());
            add_each(&mut array.as_any_dictionary().normalized_keys().into_iter().map(|code| entries[code]));
        }
        other => {
            let each = other.primitive_width().unwrap_or_else(|| match other {
                DataType::FixedSizeBinary(length) => length.unsigned_abs() as usize,
                DataType::Boolean => 1,
                _ => array.get_buffer_memory_size() / array.len().max(1),
            });
            sizes.iter_mut().for_each(|size| *size += each);
        }
    }
}

fn add_lists<Offset: OffsetSizeTrait>(offsets: &OffsetBuffer<Offset>, items: &dyn Array, sizes: &mut [usize]) {
    if let Some(width) = items.data_type().primitive_width() {
        let each = offsets.lengths().map(|length| size_of::<Offset>() + width * length);
        return sizes.iter_mut().zip(each).for_each(|(size, bytes)| *size += bytes);
    }
    let mut items = of(&items.slice(offsets[0].as_usize(), offsets.lengths().sum())).into_iter();
    for (size, length) in sizes.iter_mut().zip(offsets.lengths()) {
        *size += size_of::<Offset>() + items.by_ref().take(length).sum::<usize>();
    }
}
