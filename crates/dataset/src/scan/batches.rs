//! Runs a scan's tasks a little ahead of its consumer.

use std::collections::VecDeque;
use std::iter::Peekable;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use tatami_runtime::{Pipeline, Result};

use super::task::{DatasetPlan, Task};
use crate::Stats;

/// The share of the memory budget that tasks in flight may take, in percent.
const READ_AHEAD_SHARE: usize = 50;

/// The result of a scan, batch by batch. It ends after the first error.
pub struct Batches {
    plan: Arc<DatasetPlan>,
    tasks: Peekable<Box<dyn Iterator<Item = Result<Task>> + Send>>,
    running: Pipeline<Vec<RecordBatch>>,
    /// The memory of each running task.
    held: VecDeque<usize>,
    /// How many tasks may run. Under a limit it starts at one and doubles, so that a short read wastes little.
    ahead: usize,
    ready: std::vec::IntoIter<RecordBatch>,
    wanted: u64,
    returned: u64,
    before: Stats,
}

/// Tells what a scan has read so far. Other work on the dataset at the same time counts too.
pub struct Meter {
    pub(super) plan: Arc<DatasetPlan>,
    pub(super) before: Stats,
}

impl Meter {
    /// Every figure but the rows returned.
    pub fn stats(&self) -> Stats {
        let (files_scanned, groups_scanned) = self.plan.scanned();
        Stats { files_scanned, groups_scanned, ..self.plan.dataset.stats().since(self.before) }
    }
}

impl Batches {
    pub(super) fn new(plan: Arc<DatasetPlan>, limit: Option<u64>, before: Stats) -> Self {
        let tasks: Box<dyn Iterator<Item = _> + Send> = Box::new(plan.clone().tasks());
        Self {
            tasks: tasks.peekable(),
            running: Pipeline::new(&plan.dataset.io_resources()),
            plan,
            held: VecDeque::new(),
            ahead: if limit.is_some() { 1 } else { usize::MAX },
            ready: Vec::new().into_iter(),
            wanted: limit.unwrap_or(u64::MAX),
            returned: 0,
            before,
        }
    }

    /// The schema of every batch.
    pub fn schema(&self) -> &SchemaRef {
        self.plan.projection.schema()
    }

    /// How many rows it returns in all, if that is known without reading any.
    pub fn known_rows(&self) -> Option<u64> {
        self.plan.known_rows()
    }

    /// What the scan has returned and read so far. Other work on the dataset at the same time counts too.
    pub fn stats(&self) -> Stats {
        Stats { rows: self.returned, ..Meter { plan: self.plan.clone(), before: self.before }.stats() }
    }

    fn start_tasks(&mut self) {
        let budget = self.plan.dataset.resources.share(READ_AHEAD_SHARE).memory;
        while !self.running.is_full() && self.held.len() < self.ahead {
            let memory = |task: &Result<Task>| task.as_ref().map_or(0, Task::memory);
            let room = if self.held.is_empty() { usize::MAX } else { budget.saturating_sub(self.held.iter().sum()) };
            let Some(task) = self.tasks.next_if(|task| memory(task) <= room) else { break };
            self.held.push_back(memory(&task));
            self.running.push(move || task?.run());
        }
        self.ahead = self.ahead.saturating_mul(2);
    }
}

impl Iterator for Batches {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.returned < self.wanted {
            if let Some(batch) = self.ready.find(|batch| batch.num_rows() > 0) {
                if let Err(error) = self.plan.dataset.check_not_removed() {
                    self.wanted = 0;
                    return Some(Err(error));
                }
                let room = usize::try_from(self.wanted - self.returned).unwrap_or(usize::MAX);
                let batch = if batch.num_rows() > room { batch.slice(0, room) } else { batch };
                self.returned += batch.num_rows() as u64;
                return Some(Ok(batch));
            }
            self.start_tasks();
            self.held.pop_front();
            match self.running.pop()? {
                Ok(batches) => self.ready = batches.into_iter(),
                Err(error) => {
                    self.wanted = 0;
                    return Some(Err(error));
                }
            }
        }
        None
    }
}
