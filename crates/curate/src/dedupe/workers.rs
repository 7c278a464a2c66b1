//! Has other machines read the rows. They make the same records as this one would, so the result is the same.

use std::collections::VecDeque;

use arrow::buffer::BooleanBuffer;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tatami_dataset::{Dataset, MessageKind};
use tatami_runtime::{Error, Resources, Result};
use tatami_storage::Location;

use super::read::{Step, read_here, records};
use crate::scan::{RowChoice, unset_bits};

/// A task has at most this many rows, and its records are held whole.
const MAX_TASK_ROWS: u64 = 1 << 18;
/// About how much of the files a task reads.
const TASK_BYTES: u64 = 32 << 20;
/// The shingles of a text take about this many times its stored size.
const SHINGLE_GROWTH: u64 = 8;

/// Machines that each hand a task to a [`TaskRunner`].
pub trait Workers {
    /// How many tasks should be under way at once.
    fn capacity(&self) -> usize;
    /// Starts a task.
    fn submit(&self, task: Vec<u8>) -> Result<()>;
    /// The result of the oldest task that has not given it, or `None` after a short wait in vain.
    fn poll(&self) -> Result<Option<Vec<u8>>>;
}

/// One version of a dataset, as any machine can open it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Source {
    name: String,
    version: Option<u64>,
    fingerprint: u64,
}

#[derive(Serialize, Deserialize)]
struct Task {
    source: Source,
    column: String,
    step: Step,
    first: u64,
    count: u64,
    /// If only some of those rows are wanted, their distances from the first.
    chosen: Option<Vec<u32>>,
}

impl Task {
    fn check(&self, dataset: &Dataset) -> Result<()> {
        let has_rows = self.first.checked_add(self.count).is_some_and(|end| end <= dataset.rows());
        let has_chosen = self.chosen.iter().flatten().all(|&distance| u64::from(distance) < self.count);
        let has_bands = !matches!(self.step, Step::Sketch(bands) if !bands.fit_a_signature());
        if has_rows && has_chosen && has_bands {
            Ok(())
        } else {
            Err(Error::input("a worker was given a damaged task"))
        }
    }
}

/// Like [`read_here`].
pub(super) fn read_elsewhere(
    workers: &dyn Workers,
    dataset: &Dataset,
    column: &str,
    step: Step,
    rows: &RowChoice,
    resources: &Resources,
    visit: &mut dyn FnMut(Vec<u64>) -> Result<()>,
) -> Result<()> {
    let name = dataset.location().unredacted();
    let source = Source { name, version: dataset.version(), fingerprint: dataset.portable_fingerprint()? };
    let capacity = workers.capacity().max(1);
    let bytes = dataset.fragments().iter().map(|fragment| fragment.bytes()).sum::<Result<u64>>()?;
    let row_bytes = bytes / dataset.rows().max(1) * if let Step::Shingle = step { SHINGLE_GROWTH } else { 1 };
    let task_rows = (TASK_BYTES / row_bytes.max(1)).min(rows.len().div_ceil(capacity as u64)).clamp(1, MAX_TASK_ROWS);

    let mut waiting = divide(rows, task_rows);
    let mut running = VecDeque::new();
    loop {
        while running.len() < capacity
            && let Some(part) = waiting.next()
        {
            let chosen = part.bits.as_ref().map(|bits| bits.set_indices_u32().collect());
            let RowChoice { first, count, .. } = part;
            let task = Task { source: source.clone(), column: column.to_owned(), step, first, count, chosen };
            workers.submit(MessageKind::DedupeTask.encode(&task)?)?;
            running.push_back(part);
        }
        let Some(part) = running.pop_front() else { return Ok(()) };
        let result = loop {
            resources.cancel.check()?;
            if let Some(result) = workers.poll()? {
                break result;
            }
        };
        let words: Vec<u64> = bytemuck::pod_collect_to_vec(&result);
        if !records(&words).all(|record| (part.first..part.first + part.count).contains(&record.row)) {
            return Err(Error::input("a worker gave the result of another task"));
        }
        visit(words)?;
        resources.advance(part.len());
    }
}

/// Parts that each have up to `task_rows` of the rows.
fn divide(rows: &RowChoice, task_rows: u64) -> impl Iterator<Item = RowChoice> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let Some(bits) = &rows.bits else {
            let part = RowChoice { first: rows.first + done, count: task_rows.min(rows.count - done), bits: None };
            done += part.count;
            return (part.count > 0).then_some(part);
        };
        let rest = bits.slice(done as usize, (rows.count - done) as usize);
        let start = rest.set_indices().next()?;
        let within_reach = rest.set_indices().take_while(|index| index - start < u32::MAX as usize);
        let end = within_reach.take(task_rows as usize).last()? + 1;
        let first = rows.first + done + start as u64;
        done += end as u64;
        Some(RowChoice { first, count: (end - start) as u64, bits: Some(rest.slice(start, end - start)) })
    })
}

/// Does the tasks that [`Workers`] are given. It keeps the latest dataset open for the next task.
#[derive(Default)]
pub struct TaskRunner {
    open: Mutex<Option<(Source, Dataset)>>,
}

impl TaskRunner {
    /// The result of one task.
    pub fn run(&self, task: &[u8], resources: &Resources) -> Result<Vec<u8>> {
        let task: Task = MessageKind::DedupeTask.decode(task)?;
        let dataset = self.dataset(task.source.clone(), resources)?;
        task.check(&dataset)?;
        let Task { column, step, first, count, chosen, .. } = task;
        let bits = chosen.map(|chosen| bits_of(&chosen));
        let mut result = Vec::new();
        let mut gather = |words: Vec<u64>| {
            result.extend_from_slice(bytemuck::cast_slice(&words));
            Ok(())
        };
        read_here(&dataset, &column, step, &RowChoice { first, count, bits }, resources, &mut gather)?;
        Ok(result)
    }

    fn dataset(&self, source: Source, resources: &Resources) -> Result<Dataset> {
        let mut open = self.open.lock();
        if let Some((_, dataset)) = open.as_ref().filter(|(known, _)| *known == source) {
            return Ok(dataset.clone());
        }
        let dataset = Dataset::open(&Location::parse(&source.name)?, source.version, resources)?;
        if dataset.portable_fingerprint()? != source.fingerprint {
            return Err(Error::input("a worker sees other files here than the driver did").at(dataset.location()));
        }
        *open = Some((source, dataset.clone()));
        Ok(dataset)
    }
}

fn bits_of(indices: &[u32]) -> BooleanBuffer {
    let mut bits = unset_bits(indices.iter().max().map_or(0, |&last| u64::from(last) + 1));
    indices.iter().for_each(|&index| bits.set_bit(index as usize, true));
    bits.finish()
}
