//! Cuts a stream of batches into row groups, at rows that do not depend on where the batches end.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, GenericByteViewArray, RecordBatch};
use arrow::datatypes::ByteViewType;
use tatami_codec::{ChunkFit, MAX_PAGE_BYTES, concat, list_items, raw_bytes};
use tatami_runtime::{Error, Result};

/// Batches below this many bytes a column cost more to keep than their values do.
const SMALL_BYTES: usize = 1 << 10;
const SMALL_BATCHES_JOINED: usize = 64;
/// What a list's item takes while it is encoded, however narrow it is. A column's items must fit the group's bytes.
const BYTES_PER_ITEM: usize = 48;
const MIN_ITEMS: usize = 1 << 18;

/// A row group, with each column in the parts that it came in.
#[derive(Default)]
pub(super) struct PendingGroup {
    pub columns: Vec<Vec<ArrayRef>>,
    pub rows: usize,
    pub bytes: usize,
    /// The items in each column's lists.
    items: Vec<usize>,
    fit: ChunkFit,
    small_batches: usize,
}

impl PendingGroup {
    /// Takes as many of the batch's first rows as the limits allow, and at least one if it has none yet.
    pub fn take_from(&mut self, batch: &RecordBatch, max_rows: usize, max_bytes: usize) -> Result<usize> {
        let columns = batch.columns();
        self.items.resize(columns.len(), 0);
        let bytes_of = |rows| columns.iter().map(|column| raw_bytes(column, 0..rows)).sum::<usize>();
        let max_items = (max_bytes / BYTES_PER_ITEM).max(MIN_ITEMS);
        let bytes_if_they_fit = |rows| {
            let has_room = |(column, items): (&ArrayRef, &usize)| items + list_items(column, 0..rows) <= max_items;
            Some(bytes_of(rows))
                .filter(|bytes| self.bytes + bytes <= max_bytes && columns.iter().zip(&self.items).all(has_room))
        };
        let mut rows = batch.num_rows().min(max_rows - self.rows);
        let bytes = bytes_if_they_fit(rows).unwrap_or_else(|| {
            // A binary search for the most rows that fit.
            let mut too_many = std::mem::take(&mut rows);
            while rows + 1 < too_many {
                let middle = rows.midpoint(too_many);
                if bytes_if_they_fit(middle).is_some() {
                    rows = middle;
                } else {
                    too_many = middle;
                }
            }
            rows = rows.max(usize::from(self.rows == 0));
            bytes_of(rows)
        });
        let taken = batch.slice(0, rows);
        if rows == 0 || !self.fit.admit(taken.columns())? {
            return Ok(0);
        }
        if bytes >= MAX_PAGE_BYTES {
            return Err(Error::limit(format_args!("a row has {bytes} bytes, and the limit is 2 GiB")));
        }
        self.items.iter_mut().zip(columns).for_each(|(items, column)| *items += list_items(column, 0..rows));
        self.columns.resize(batch.num_columns(), Vec::new());
        self.columns.iter_mut().zip(taken.columns()).for_each(|(parts, column)| parts.push(without_waste(column)));
        self.rows += rows;
        self.bytes += bytes;
        self.small_batches = if bytes < SMALL_BYTES * self.columns.len() { self.small_batches + 1 } else { 0 };
        if self.small_batches == SMALL_BATCHES_JOINED {
            self.small_batches = 0;
            for parts in &mut self.columns {
                let small = parts.split_off(parts.len() - SMALL_BATCHES_JOINED);
                parts.push(concat(&small)?);
            }
        }
        Ok(rows)
    }
}

/// A filtered view array keeps all the text that it was filtered from, which the group's size does not count.
fn without_waste(array: &ArrayRef) -> ArrayRef {
    fn compacted<T: ByteViewType + ?Sized>(views: &GenericByteViewArray<T>) -> Option<ArrayRef> {
        let held: usize = views.data_buffers().iter().map(|buffer| buffer.len()).sum();
        (held > 2 * (views.total_buffer_bytes_used() + 16 * views.len())).then(|| Arc::new(views.gc()) as ArrayRef)
    }
    let compacted = array.as_string_view_opt().and_then(compacted).or_else(|| compacted(array.as_binary_view_opt()?));
    compacted.unwrap_or_else(|| array.clone())
}
