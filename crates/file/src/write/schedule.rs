//! Keeps every thread busy with the groups' work, while its results reach the file in one fixed order.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow::datatypes::{Field, SchemaRef};
use tatami_codec::raw_bytes;
use tatami_runtime::{Pipeline, Place, Resources, Result};

use super::choices::{is_address, is_large};
use super::chunk::{ChunkJob, EncodedChunk};
use super::grouping::PendingGroup;
use super::options::ResolvedOptions;
use super::sink::ChunkSink;
use crate::blob::{Arrangement, BlobValues, EncodedRun, WordTrial, arrange, encode_run, try_words};

/// What a thread holds while it encodes.
const BYTES_PER_THREAD: usize = 32 << 20;
/// A queued task takes over a kilobyte, which adds up in a table of many thousands of columns.
const MAX_QUEUED_TASKS: usize = 1024;

/// How many runs are kept for each thread that would be idle while one thread arranges the next group. The number
/// is a judgement, not a measurement, and changes no byte of the file.
const HELD_BACK_PER_THREAD: usize = 3;

/// A blob chunk whose runs can be encoded.
pub(super) struct Arranged {
    pub column: usize,
    pub values: BlobValues,
    pub plan: Arrangement,
    pub words: WordTrial,
}

enum Done {
    Arranged(Arc<Arranged>),
    Chunk(EncodedChunk),
    Run(Arc<Arranged>, EncodedRun),
    Group { rows: usize, bytes: usize },
}

type EncodeTask = Box<dyn FnOnce() -> Result<Done> + Send>;

pub(super) struct Schedule {
    pub sink: ChunkSink,
    schema: SchemaRef,
    layout: Arc<ResolvedOptions>,
    resources: Resources,
    pipeline: Pipeline<Done>,
    /// The end of the last group's work. It is queued behind the arranging of the next, which takes one thread only,
    /// to give the others something to do meanwhile.
    held_back: VecDeque<EncodeTask>,
    arranged: Vec<Arc<Arranged>>,
    /// Of the groups that are not yet in the file.
    groups: usize,
    bytes: usize,
}

impl Schedule {
    pub fn new(sink: ChunkSink, schema: SchemaRef, layout: Arc<ResolvedOptions>, resources: &Resources) -> Self {
        let resources = resources.at_bytes_per_thread(BYTES_PER_THREAD);
        let pipeline = Pipeline::new(&resources);
        let held_back = VecDeque::new();
        Self { sink, schema, layout, resources, pipeline, held_back, arranged: Vec::new(), groups: 0, bytes: 0 }
    }

    /// Returns once there is memory for the caller to fill another group.
    pub fn submit(&mut self, group: PendingGroup) -> Result<()> {
        let PendingGroup { columns, rows, bytes, .. } = group;
        self.groups += 1;
        self.bytes += bytes;
        let jobs = columns.into_iter().enumerate().map(|(column, parts)| {
            let raw_bytes = parts.iter().map(|part| raw_bytes(part, 0..part.len())).sum();
            let is_blob = self.layout.blob.contains(&column)
                || (self.layout.sort_key != Some(column)
                    && is_large(self.schema.field(column), &parts, rows, raw_bytes));
            ChunkJob { column, parts, rows, raw_bytes, row_bytes: bytes / rows, is_blob }
        });
        let jobs: Vec<_> = jobs.collect();
        let settings = self.layout.blobs;
        let blobs = jobs.iter().filter(|job| job.is_blob).count();
        let is_address = |job: &&ChunkJob| !job.is_blob && is_address(self.schema.field(job.column), &job.parts);
        let addresses = jobs.iter().filter(|_| blobs > 0).find(is_address);
        for job in jobs.iter().filter(|job| job.is_blob) {
            let addresses = addresses.map(|job| BlobValues::new(job.parts.clone()));
            let column = job.column;
            let values = BlobValues::new(job.parts.clone());
            self.pipeline.push(move || {
                let words = try_words(&values, &settings)?;
                let plan = arrange(&values, addresses.as_ref(), &words.frames);
                Ok(Done::Arranged(Arc::new(Arranged { column, values, plan, words })))
            });
        }
        self.release(0);
        for job in jobs {
            let field = self.schema.fields()[job.column].clone();
            let layout = self.layout.clone();
            self.pipeline.push(move || in_column(&field, job.run(&field, &layout)).map(Done::Chunk));
            while self.pipeline.len() > MAX_QUEUED_TASKS && self.pop()? {}
        }
        while self.arranged.len() < blobs && self.pop()? {}
        for blob in self.arranged.drain(..) {
            for run in 0..blob.plan.runs.len() {
                let blob = blob.clone();
                let field = self.schema.fields()[blob.column].clone();
                self.held_back.push_back(Box::new(move || {
                    let run =
                        encode_run(&blob.values, &blob.plan, run, blob.words.encoder.as_ref(), &blob.words.frames);
                    in_column(&field, run).map(|run| Done::Run(blob, run))
                }));
            }
        }
        self.held_back.push_back(Box::new(move || Ok(Done::Group { rows, bytes })));
        self.release(if blobs == 0 { 0 } else { HELD_BACK_PER_THREAD * (self.resources.threads - 1) });
        while self.is_over_budget() && self.pop()? {}
        Ok(())
    }

    pub fn finish(mut self) -> Result<ChunkSink> {
        self.release(0);
        while self.pop()? {}
        Ok(self.sink)
    }

    /// One group is always let through, and more only while there are threads and memory for them.
    fn is_over_budget(&self) -> bool {
        let Resources { threads, memory, .. } = self.resources;
        self.groups > threads - 1 || (self.groups > 1 && self.bytes + 2 * self.layout.group_bytes > memory)
    }

    fn release(&mut self, keep: usize) {
        let count = self.held_back.len().saturating_sub(keep);
        self.held_back.drain(..count).for_each(|task| self.pipeline.push(task));
    }

    /// Takes in the oldest result, if any is awaited.
    fn pop(&mut self) -> Result<bool> {
        let Some(done) = self.pipeline.pop().transpose()? else { return Ok(false) };
        match done {
            Done::Arranged(blob) => self.arranged.push(blob),
            Done::Chunk(chunk) => self.sink.add_chunk(chunk)?,
            Done::Run(blob, run) => self.sink.add_run(&blob, run)?,
            Done::Group { rows, bytes } => {
                self.groups -= 1;
                self.bytes -= bytes;
                self.sink.end_group(rows)?;
            }
        }
        Ok(true)
    }
}

fn in_column<T>(field: &Field, result: Result<T>) -> Result<T> {
    result.map_err(|error| error.at(Place::column(field.name())))
}
