//! Steps through batches whose first column is an ascending number, such as `_row`.

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::UInt64Type;
use tatami_runtime::Result;

/// The most rows in one step. Each may have a large value copied for it. A rule of thumb.
pub(crate) const STEP_ROWS: usize = 4096;

pub(crate) type BatchStream = Box<dyn Iterator<Item = Result<RecordBatch>>>;

/// The first column of such a batch.
pub(crate) fn numbers(batch: &RecordBatch) -> &[u64] {
    batch.column(0).as_primitive::<UInt64Type>().values()
}

pub(crate) struct RowCursor {
    batches: BatchStream,
    /// What is left of the latest batch.
    rest: Option<RecordBatch>,
}

impl RowCursor {
    pub fn new(batches: BatchStream) -> Self {
        Self { batches, rest: None }
    }

    /// Some of the next rows whose number is below `end`; `None` if there are no more such rows.
    pub fn next_below(&mut self, end: u64) -> Result<Option<RecordBatch>> {
        loop {
            if let Some(rest) = self.rest.as_mut().filter(|rest| rest.num_rows() > 0) {
                let count = numbers(rest).partition_point(|&number| number < end).min(STEP_ROWS);
                let taken = rest.slice(0, count);
                *rest = rest.slice(count, rest.num_rows() - count);
                return Ok((count > 0).then_some(taken));
            }
            let Some(batch) = self.batches.next() else { return Ok(None) };
            self.rest = Some(batch?);
        }
    }
}
