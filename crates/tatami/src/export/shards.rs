//! Divides rows among the files of a folder, by number or by size.

use std::collections::{HashSet, VecDeque};
use std::sync::{Arc, Mutex, PoisonError};

use arrow::datatypes::SchemaRef;
use tatami_expr::schema::{RowChange, restate};
use tatami_runtime::Pipeline;

use super::cutter::{Cutter, head, memory_bytes};
use super::folder::{NewFolder, PREFIX};
use super::{Export, Format};
use crate::{Error, Location, Progress, Resources, Result, Rows, Unit, Wording};

/// Their numbers have six digits, so that their names sort in the order of the rows.
pub(super) const MAX_SHARDS: u64 = 1_000_000;
/// How much is written on trial, in memory, to learn how well the rows compress.
const TRIAL_BYTES: u64 = 4 << 20;
/// One file this small keeps few threads busy, so several are written side by side, each on one thread.
const SMALL_FILE_BYTES: usize = 128 << 20;
/// The percentages of the memory budget for the rows of one such file, and for those of all. Writers hold as much again.
const SMALL_FILE_SHARE: usize = 15;
const SIDE_BY_SIDE_SHARE: usize = 30;
/// What a writer holds however few its rows are. A rule of thumb.
const WRITER_BYTES: u64 = 1 << 20;

/// Writes the shards of one partition after another, or of a table that has none.
pub(super) struct ShardWriter<'a> {
    /// First, so that no task is running when a failure removes the folder.
    running: Pipeline<u64>,
    /// The memory of each running task.
    held: VecDeque<u64>,
    files: Arc<ShardFiles>,
    cutter: Cutter<'a>,
    /// The size of the latest shard, in memory and as a file.
    latest_sizes: Option<(u64, u64)>,
}

/// What every file needs.
struct ShardFiles {
    folder: NewFolder,
    export: Export,
    schema: SchemaRef,
    suffix: String,
    resources: Resources,
}

impl<'a> ShardWriter<'a> {
    pub fn new(folder: NewFolder, export: &Export, rows: &'a mut Rows, resources: &Resources) -> Result<Self> {
        let schema = SchemaRef::new(restate(rows.schema(), rows.schema().fields().clone(), RowChange::Changed));
        let suffix = match export.format()? {
            Format::Tatami => "tatami".to_owned(),
            Format::Other(format, codec) => format!("{format}{}", codec.suffix()),
        };
        let progress =
            resources.progress.clone().map(|watcher| Arc::new(NotesOnce { watcher, said: Mutex::default() }) as _);
        Ok(Self {
            running: Pipeline::new(&export.output.io_resources(resources)),
            held: VecDeque::new(),
            files: Arc::new(ShardFiles {
                folder,
                export: export.clone(),
                schema,
                suffix,
                resources: Resources { progress, ..resources.clone() },
            }),
            cutter: Cutter::new(rows),
            latest_sizes: None,
        })
    }

    /// Writes the next `rows` rows, or with `None` all, to files whose names start with `path`.
    pub fn write(&mut self, path: &str, rows: Option<u64>) -> Result<()> {
        match (self.files.export.shard_bytes, rows) {
            (Some(bytes), _) => self.write_by_size(path, rows.unwrap_or(u64::MAX), bytes),
            (None, Some(rows)) => self.write_by_number(path, rows, self.files.export.shards.unwrap_or(1)),
            (None, None) => Err(Error::internal("rows that were not counted cannot be divided evenly")),
        }
    }

    /// Makes the folder appear.
    pub fn commit(mut self) -> Result<()> {
        if self.cutter.peek()?.is_some() {
            return Err(Error::input("the input gave more rows than when they were counted"));
        }
        while self.wait_for_one()? {}
        self.files.resources.cancel.check()?;
        drop(self.running);
        Arc::into_inner(self.files).ok_or_else(|| Error::internal("a shard is still being written"))?.folder.commit()
    }

    /// No file is empty unless all are, since some readers refuse an empty one.
    fn write_by_number(&mut self, path: &str, rows: u64, shards: u64) -> Result<()> {
        let shards = shards.min(rows).max(1);
        for shard in 0..shards {
            self.cutter.allow(rows / shards + u64::from(shard < rows % shards), u64::MAX);
            self.write_allowed(self.files.name(path, shard))?;
        }
        Ok(())
    }

    fn write_allowed(&mut self, name: String) -> Result<()> {
        let resources = &self.files.resources;
        resources.cancel.check()?;
        let small = resources.share(SMALL_FILE_SHARE).memory.min(SMALL_FILE_BYTES) as u64;
        let budget = resources.share(SIDE_BY_SIDE_SHARE).memory as u64;
        let files = self.files.clone();
        let mut first = Vec::new();
        while let Some(batch) = self.cutter.next() {
            first.push(batch);
            if self.cutter.bytes_given > small || first.last().is_some_and(Result::is_err) {
                while self.wait_for_one()? {}
                return files.write(&name, &mut first.into_iter().chain(&mut self.cutter), &files.resources).map(drop);
            }
        }
        let bytes = self.cutter.bytes_given + WRITER_BYTES;
        while (self.running.is_full() || self.held.iter().sum::<u64>() + bytes > budget) && self.wait_for_one()? {}
        self.held.push_back(bytes);
        self.running.push(move || {
            files.write(&name, &mut first.into_iter(), &Resources { threads: 1, ..files.resources.clone() })
        });
        Ok(())
    }

    /// Returns whether there was a file to wait for.
    fn wait_for_one(&mut self) -> Result<bool> {
        self.held.pop_front();
        Ok(self.running.pop().transpose()?.is_some())
    }

    /// Writers buffer, so a shard's size is foretold from the last one's, not watched. Threads then change no cut.
    fn write_by_size(&mut self, path: &str, rows: u64, shard_bytes: u64) -> Result<()> {
        let end = self.cutter.rows_given.saturating_add(rows);
        for shard in 0.. {
            let (in_memory, on_disk) = self.latest_sizes.map_or_else(|| self.trial(shard_bytes), Ok)?;
            let room = u128::from(shard_bytes) * u128::from(in_memory) / u128::from(on_disk.max(1));
            let room = u64::try_from(room).unwrap_or(u64::MAX).max(1);
            self.cutter.allow(end - self.cutter.rows_given, room);
            let size = self.files.write(&self.files.name(path, shard), &mut self.cutter, &self.files.resources)?;
            // The last shard of a partition may be too small to tell how well rows compress.
            let is_full = self.cutter.bytes_given >= room;
            self.latest_sizes = Some(if is_full { (self.cutter.bytes_given, size) } else { (in_memory, on_disk) });
            if self.cutter.rows_given == end || self.cutter.peek()?.is_none() {
                break;
            }
        }
        Ok(())
    }

    /// The size of the first rows, in memory and as a file.
    fn trial(&mut self, shard_bytes: u64) -> Result<(u64, u64)> {
        let rows = self.cutter.peek()?.map(|batch| head(batch, shard_bytes.min(TRIAL_BYTES)));
        let in_memory = rows.as_ref().map_or(0, memory_bytes);
        let ShardFiles { export, schema, resources, .. } = &*self.files;
        let scratch = Location::in_memory(export.output.name()).create(false)?;
        Ok((in_memory, export.write_file(scratch, schema, &mut rows.map(Ok).into_iter(), resources)?))
    }
}

impl ShardFiles {
    fn name(&self, path: &str, shard: u64) -> String {
        format!("{path}{PREFIX}{shard:06}.{}", self.suffix)
    }

    /// Returns the file's size.
    fn write(&self, name: &str, batches: super::BatchSource<'_>, resources: &Resources) -> Result<u64> {
        self.folder.write(name, |output| self.export.write_file(output, &self.schema, batches, resources))
    }
}

/// Watches the writers of many files. Their stages would hide that of the whole export, and their notes repeat.
struct NotesOnce {
    watcher: Arc<dyn Progress>,
    said: Mutex<HashSet<String>>,
}

impl Progress for NotesOnce {
    fn begin(&self, _stage: &str, _total: Option<u64>, _unit: Unit) {}

    fn advance(&self, _amount: u64) {}

    fn note(&self, message: &str) {
        if self.said.lock().unwrap_or_else(PoisonError::into_inner).insert(message.to_owned()) {
            self.watcher.note(message);
        }
    }

    fn wording(&self) -> &dyn Wording {
        self.watcher.wording()
    }
}
