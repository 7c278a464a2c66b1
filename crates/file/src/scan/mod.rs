//! Scans: pruning by statistics, then tasks that read only the rows that are left.

mod cut;
mod evidence;
mod prune;
mod task;

use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::buffer::BooleanBuffer;
use serde::Serialize;
use task::FileScan;
pub use task::ScanTask;
use tatami_expr::Predicate;
use tatami_runtime::{Error, Result};

use crate::Reader;

/// How many chunks are pruned together. Their tables are in memory at once, and come in one round trip.
const CHUNKS_AT_ONCE: usize = 512;
/// The same for the directory's entries of all the columns that are read, which are far smaller than tables.
const ENTRIES_AT_ONCE: usize = 32 << 10;

/// What to read.
#[derive(Clone, Debug, Default)]
pub struct ScanRequest {
    /// The columns to return, in this order.
    pub columns: Vec<usize>,
    /// Those of them that may come as dictionary arrays, where they are stored as such.
    pub coded: Vec<usize>,
    /// Bound to the file's schema, or to one whose columns are in the same places and no narrower.
    pub predicate: Option<Predicate>,
    /// For each `match()` of the predicate, the rows of the file that it finds.
    pub sets: Vec<BooleanBuffer>,
    /// The only rows of the file that may be returned.
    pub selection: Option<BooleanBuffer>,
    /// The only stretch of the file that is looked at.
    pub rows: Option<Range<u64>>,
    /// The most bytes of values that a task should decode, where a page of every column would be more.
    pub max_task_bytes: Option<usize>,
    /// The bytes that the caller adds to each row, which count in the size of a task.
    pub added_row_bytes: usize,
}

/// A scan after pruning.
pub struct ScanPlan {
    /// In row order. A row that is in none of them does not pass.
    pub tasks: Vec<ScanTask>,
    /// What became of each row group.
    pub pruning: Vec<GroupPruning>,
    /// How many groups have a task.
    pub groups_scanned: u64,
    /// How many groups the file has.
    pub groups_total: u64,
}

/// What ruled some rows out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Skip {
    /// The bounds of the sort key.
    KeyIndex,
    /// The bounds of other columns.
    ZoneMap,
    /// A bloom filter.
    Bloom,
    /// The request's own rows, selection or `match()` sets.
    Excluded,
}

/// What pruning did with a row group.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct GroupPruning {
    /// Its rows in the file.
    pub rows: Range<u64>,
    /// Why none of it is read.
    pub skipped: Option<Skip>,
    /// Its rows, cut wherever a page of a filtered column ends. Empty if the group was judged whole.
    pub zones: Vec<ZonePruning>,
}

/// What pruning did with some rows of a group.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ZonePruning {
    /// Its rows in the file.
    pub rows: Range<u64>,
    /// Why they are not read.
    pub skipped: Option<Skip>,
}

/// What a [`ScanTask`] found.
#[derive(Clone, Debug)]
pub struct Scanned {
    /// The rows that passed, unless none did. With no columns asked for, it only carries its number of rows.
    pub batch: Option<RecordBatch>,
    /// Which of the task's rows passed; `None` if all did.
    pub passed: Option<BooleanBuffer>,
}

impl Reader {
    /// Prunes, and cuts what is left into tasks. No page is read.
    pub fn plan(&self, request: &ScanRequest) -> Result<ScanPlan> {
        let filtered = request.predicate.as_ref().map(Predicate::columns).unwrap_or_default();
        self.check_columns(&request.columns)?;
        self.check_columns(&filtered)?;
        let slots = request.predicate.as_ref().map_or(0, |predicate| predicate.matches().len());
        let mut bitmaps = request.sets.iter().chain(&request.selection);
        if request.sets.len() < slots || bitmaps.any(|bitmap| bitmap.len() as u64 != self.rows()) {
            return Err(Error::usage("a scan needs a set for each match(), and bitmaps with a bit for each row"));
        }
        let scan = Arc::new(FileScan::new(self, request, filtered));
        let mut tasks = Vec::new();
        let mut pruning = Vec::new();
        let mut groups_scanned = 0;
        let step = CHUNKS_AT_ONCE
            .div_ceil(scan.filtered.len().max(1))
            .min(ENTRIES_AT_ONCE.div_ceil(request.columns.len().max(1)));
        for first in (0..self.groups()).step_by(step) {
            let groups = first..self.groups().min(first + step);
            let (reports, left) = self.placed(prune::prune(&scan, groups))?;
            let cut = self.placed(cut::cut(&scan, &left))?;
            groups_scanned += cut.chunk_by(|a, b| a.group == b.group).count() as u64;
            pruning.extend(reports);
            tasks.extend(cut);
        }
        Ok(ScanPlan { tasks, pruning, groups_scanned, groups_total: self.groups() as u64 })
    }
}
