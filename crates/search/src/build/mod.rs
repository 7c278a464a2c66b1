//! Building an index from text, or from other indexes.
//!
//! It is an external sort. Workers turn a few megabytes of rows at a time into an *inverted run*, or in this module
//! just a run: every occurrence of every term, sorted by term and compressed. Runs stay in memory while they fit, and
//! spill after that. At the end they are combined, a range of terms to a worker, and each term's postings are encoded
//! once. So the index does not depend on where the runs were cut.

mod budget;
mod combine;
mod inverter;
mod merge;
mod order;
mod page;
mod positions;
mod postings;
mod run;
mod store;
#[cfg(test)]
mod tests;
mod verify;
mod vocabulary;

use std::io::Write;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use tatami_runtime::{Error, Pipeline, Resources, Result};

pub use merge::{can_merge, merge};
pub use verify::verify;

use crate::layout::{IndexWriter, Norms};
use crate::{IndexSpec, Tradeoff};
use budget::Budget;
use inverter::{Inverted, Inverter};
use positions::PositionChooser;
use run::InvertedRun;
use store::RunStore;

/// The text of some consecutive rows.
pub trait TextRows: Send + Sync {
    /// How many rows there are.
    fn rows(&self) -> usize;
    /// About how many bytes of text they hold.
    fn bytes(&self) -> usize;
    /// Calls `element` with a row's text in a field: once for each element of a list, and never for a null.
    fn visit(&self, row: usize, field: usize, element: &mut dyn FnMut(&str));
}

/// Builds an index on all threads, within a memory budget.
pub struct IndexBuilder {
    spec: IndexSpec,
    resources: Resources,
    budget: Budget,
    store: Arc<RunStore>,
    /// Idle inverters, kept so that their buffers are faulted in only once.
    inverters: Arc<Mutex<Vec<Inverter>>>,
    pipeline: Pipeline<Inverted>,
    job: InvertJob,
    bytes_queued: usize,
    runs: Vec<InvertedRun>,
    norms: Norms,
    positions: PositionChooser,
}

/// The rows that one worker inverts at a time.
#[derive(Default)]
struct InvertJob {
    first_row: u32,
    rows: u32,
    bytes: usize,
    texts: Vec<(Arc<dyn TextRows>, Range<usize>)>,
}

/// What a field of a row costs to index, in bytes of text, even if it is empty. Like the next, a rule of thumb.
const FIELD_COST: usize = 4;
/// What holding on to a batch costs, in bytes of text, even if it is tiny.
const BATCH_COST: usize = 512;

impl IndexBuilder {
    /// A builder with no rows yet.
    pub fn new(spec: IndexSpec, tradeoff: Tradeoff, resources: &Resources) -> Result<Self> {
        Self::with_budget(spec, tradeoff, resources, Budget::new(resources))
    }

    fn with_budget(spec: IndexSpec, tradeoff: Tradeoff, resources: &Resources, budget: Budget) -> Result<Self> {
        spec.validate()?;
        spec.analyser.check()?;
        let resources = Resources { threads: budget.threads, ..resources.clone() };
        Ok(Self {
            store: Arc::new(RunStore::new(budget.held_run_bytes, &resources)),
            inverters: Arc::default(),
            pipeline: Pipeline::new(&resources),
            job: InvertJob::default(),
            bytes_queued: 0,
            runs: Vec::new(),
            norms: Norms::new(spec.fields.len()),
            positions: PositionChooser::new(tradeoff, spec.fields.len()),
            spec,
            resources,
            budget,
        })
    }

    /// Adds the next rows. It waits only while every thread has work queued.
    pub fn push(&mut self, text: Arc<dyn TextRows>) -> Result<()> {
        self.positions.observe(&*text, self.job.end_row() as usize);
        let rows = text.rows();
        let row_bytes = text.bytes() / rows.max(1) + FIELD_COST * self.spec.fields.len();
        let mut start = 0;
        while start < rows {
            let job_bytes = self.budget.job_bytes(self.bytes_queued);
            let taken = (job_bytes - self.job.bytes).div_ceil(row_bytes).min(rows - start);
            let end_row = u32::try_from(taken).ok().and_then(|taken| taken.checked_add(self.job.end_row()));
            let end_row = end_row.ok_or_else(too_many_rows)?;
            self.job.rows = end_row - self.job.first_row;
            self.job.bytes += taken * row_bytes + BATCH_COST;
            self.job.texts.push((text.clone(), start..start + taken));
            start += taken;
            if self.job.bytes >= job_bytes {
                self.queue_job()?;
            }
        }
        Ok(())
    }

    /// Writes the index, and returns the head that [`Index::open`](crate::Index::open) needs with it.
    pub fn finish(mut self, output: &mut dyn Write) -> Result<Vec<u8>> {
        self.queue_job()?;
        while !self.pipeline.is_empty() {
            self.collect_job()?;
        }
        let Self { spec, resources, budget, store, inverters, runs, norms, positions, .. } = self;
        drop(inverters);
        let fields = spec.fields.len();
        let mut writer =
            IndexWriter::new(spec, norms, positions.finish(), output, &resources.share(budget::WRITER_SHARE))?;
        combine::write_index(runs, fields, &mut writer, &store, &budget, &resources)?;
        writer.finish()
    }

    fn queue_job(&mut self) -> Result<()> {
        if self.pipeline.len() > self.budget.threads || self.pipeline.is_full() {
            self.collect_job()?;
        }
        let next = InvertJob { first_row: self.job.end_row(), ..InvertJob::default() };
        let job = std::mem::replace(&mut self.job, next);
        self.bytes_queued += job.bytes;
        let inverters = self.inverters.clone();
        let store = self.store.clone();
        let spec = self.spec.clone();
        let budget = self.budget;
        let cancel = self.resources.cancel.clone();
        self.pipeline.push(move || {
            let idle = inverters.lock().pop();
            let mut inverter = idle.unwrap_or_else(|| Inverter::new(spec, budget, store, cancel));
            let inverted = inverter.invert(job)?;
            inverters.lock().push(inverter);
            Ok(inverted)
        });
        Ok(())
    }

    fn collect_job(&mut self) -> Result<()> {
        if let Some(Inverted { runs, norms }) = self.pipeline.pop().transpose()? {
            self.runs.extend(runs);
            self.norms.append(&norms);
        }
        Ok(())
    }
}

impl InvertJob {
    fn end_row(&self) -> u32 {
        self.first_row + self.rows
    }
}

fn too_many_rows() -> Error {
    Error::limit(format_args!("an index holds at most {} rows", u32::MAX))
}
