//! Works on the batches of a scan on the threads that read them, while their text is still in the cache.

use arrow::array::{ArrayRef, AsArray, BooleanBufferBuilder};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::UInt64Type;
use tatami_dataset::{Dataset, Task};
use tatami_runtime::{Resources, Result};

/// With less than this for each thread, tasks would be too small to read well.
const BYTES_PER_THREAD: usize = 8 << 20;
/// A thread has two results waiting, and each may be several times the size of its text.
const TASKS_PER_THREAD: usize = 4;

/// Some rows of a dataset: those from `first` on whose bit is set, or with no bits, `count` of them.
#[derive(Clone)]
pub(crate) struct RowChoice {
    pub first: u64,
    pub count: u64,
    pub bits: Option<BooleanBuffer>,
}

impl RowChoice {
    pub fn all(dataset: &Dataset) -> Self {
        Self { first: 0, count: dataset.rows(), bits: None }
    }

    pub fn of(bits: BooleanBuffer) -> Self {
        Self { first: 0, count: bits.len() as u64, bits: Some(bits) }
    }

    pub fn len(&self) -> u64 {
        self.bits.as_ref().map_or(self.count, |bits| bits.count_set_bits() as u64)
    }
}

/// A bit for each of `count` rows, none of them set.
pub(crate) fn unset_bits(count: u64) -> BooleanBufferBuilder {
    let mut bits = BooleanBufferBuilder::new(count as usize);
    bits.resize(count as usize);
    bits
}

/// Applies `work` to the values of `column` and their `_row`, batch by batch and in parallel. Results keep their order.
pub(crate) fn map_column<T: Send + 'static>(
    dataset: &Dataset,
    column: &str,
    rows: &RowChoice,
    resources: &Resources,
    work: impl Fn(&ArrayRef, &[u64]) -> Result<T> + Send + Sync + 'static,
) -> Result<impl Iterator<Item = Result<Vec<T>>>> {
    let resources = dataset.location().io_resources(resources).at_bytes_per_thread(BYTES_PER_THREAD);
    let for_task = Resources { memory: resources.memory / resources.threads / TASKS_PER_THREAD, ..resources.clone() };
    let scan = dataset.with_resources(for_task).scan().columns([column]).with_row_numbers();
    let mut scan = scan.rows(rows.first..rows.first + rows.count);
    if let Some(bits) = &rows.bits {
        scan = scan.among(rows.first, bits.clone());
    }
    let (tasks, _) = scan.tasks()?;
    Ok(resources.stream(tasks, move |task: Task| {
        let batches = task.run()?;
        batches
            .iter()
            .map(|batch| work(batch.column(0), batch.column(1).as_primitive::<UInt64Type>().values()))
            .collect()
    }))
}
