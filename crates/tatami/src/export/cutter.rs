//! Cuts a stream of batches into the rows of one file after another.

use arrow::array::RecordBatch;
use tatami_file::raw_bytes;

use crate::{Result, Rows};

/// Gives batches until it has given the rows or the bytes that it was last allowed.
pub(super) struct Cutter<'a> {
    rows: &'a mut Rows,
    rest: Option<RecordBatch>,
    rows_left: u64,
    bytes_left: u64,
    /// Since it was last allowed more, in bytes as Arrow holds them.
    pub bytes_given: u64,
    /// In all.
    pub rows_given: u64,
}

impl<'a> Cutter<'a> {
    pub fn new(rows: &'a mut Rows) -> Self {
        Self { rows, rest: None, rows_left: 0, bytes_left: 0, bytes_given: 0, rows_given: 0 }
    }

    /// Starts the next file, which ends after so many rows, or with the row that makes up so many bytes.
    pub fn allow(&mut self, rows: u64, bytes: u64) {
        self.rows_left = rows;
        self.bytes_left = bytes;
        self.bytes_given = 0;
    }

    /// The next rows of the stream, whatever is allowed. They are still given afterwards.
    pub fn peek(&mut self) -> Result<Option<&RecordBatch>> {
        while self.rest.as_ref().is_none_or(|batch| batch.num_rows() == 0) {
            let Some(batch) = self.rows.next() else { return Ok(None) };
            self.rest = Some(batch?);
        }
        Ok(self.rest.as_ref())
    }

    fn next_piece(&mut self) -> Result<Option<RecordBatch>> {
        if self.rows_left == 0 || self.bytes_left == 0 {
            return Ok(None);
        }
        let Some(batch) = self.peek()?.cloned() else { return Ok(None) };
        let allowed = batch.num_rows().min(usize::try_from(self.rows_left).unwrap_or(usize::MAX));
        let piece = head(&batch.slice(0, allowed), self.bytes_left);
        let bytes = memory_bytes(&piece);
        self.rows_left -= piece.num_rows() as u64;
        self.rows_given += piece.num_rows() as u64;
        self.bytes_left = self.bytes_left.saturating_sub(bytes);
        self.bytes_given += bytes;
        self.rest = Some(batch.slice(piece.num_rows(), batch.num_rows() - piece.num_rows()));
        Ok(Some(piece))
    }
}

impl Iterator for Cutter<'_> {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_piece().transpose()
    }
}

/// The fewest first rows that make up `bytes`, or all of them.
pub(super) fn head(batch: &RecordBatch, bytes: u64) -> RecordBatch {
    if memory_bytes(batch) < bytes {
        return batch.clone();
    }
    let mut low = batch.num_rows().min(1);
    let mut high = batch.num_rows();
    while low < high {
        let middle = low.midpoint(high);
        if memory_bytes(&batch.slice(0, middle)) < bytes { low = middle + 1 } else { high = middle }
    }
    batch.slice(0, low)
}

pub(super) fn memory_bytes(batch: &RecordBatch) -> u64 {
    // Never less than a byte a row, so that rows of nulls fill a shard too.
    batch.columns().iter().map(|column| raw_bytes(column, 0..column.len())).sum::<usize>().max(batch.num_rows()) as u64
}
