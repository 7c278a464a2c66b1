//! Reads one range of rows from each part, and joins the columns.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray};
use arrow::buffer::BooleanBuffer;
use arrow::compute::filter_record_batch;
use tatami_file::{ScanTask, Scanned};
use tatami_runtime::Result;

use crate::FilePosition;

/// Some columns of some rows of a fragment, in the types that they are stored in.
#[derive(Clone, Debug)]
pub struct FragmentRows {
    /// Each with its index in the table, ascending.
    arrays: Vec<(usize, ArrayRef)>,
    rows: usize,
}

impl FragmentRows {
    pub(super) fn new(mut arrays: Vec<(usize, ArrayRef)>, rows: usize) -> Self {
        arrays.sort_by_key(|&(column, _)| column);
        Self { arrays, rows }
    }

    /// How many rows there are.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// A column by its index in the table; `None` if it was not asked for, or the fragment does not store it.
    pub fn column(&self, column: usize) -> Option<ArrayRef> {
        let entry = self.arrays.binary_search_by_key(&column, |&(column, _)| column).ok()?;
        Some(self.arrays[entry].1.clone())
    }
}

/// One part's share of a [`FragmentTask`].
pub(super) struct PartTask {
    pub task: ScanTask,
    /// The table's index of each column that it returns.
    pub columns: Arc<[usize]>,
    /// Whether it has conjuncts to test.
    pub filters: bool,
}

/// A range of a fragment's rows, which any thread may scan.
pub struct FragmentTask {
    /// At least one, all of the same rows, in the order that they run.
    parts: Vec<PartTask>,
    /// The rows that no part's pruning ruled out; `None` if there is just one part.
    candidates: Option<BooleanBuffer>,
}

impl From<PartTask> for FragmentTask {
    fn from(part: PartTask) -> Self {
        Self { parts: vec![part], candidates: None }
    }
}

impl FragmentTask {
    /// Joins the tasks that so many parts planned alone. It cuts each wherever another begins or ends, and keeps the
    /// ranges that every part has a task for and that have one of `candidates`.
    pub(super) fn align(tasks: Vec<Self>, part_count: usize, candidates: &BooleanBuffer) -> Vec<Self> {
        let mut cuts: Vec<u64> =
            tasks.iter().map(Self::positions).flat_map(|range| [range.start.0, range.end.0]).collect();
        cuts.sort_unstable();
        cuts.dedup();
        let mut by_range = BTreeMap::<(u64, u64), Vec<PartTask>>::new();
        for PartTask { task, columns, filters } in tasks.into_iter().flat_map(|task| task.parts) {
            for task in task.split(&cuts) {
                let Range { start, end } = task.rows();
                by_range.entry((start, end)).or_default().push(PartTask { task, columns: columns.clone(), filters });
            }
        }
        let mut aligned = Vec::new();
        for ((start, end), mut parts) in by_range {
            let candidates = candidates.slice(start as usize, (end - start) as usize);
            if parts.len() == part_count && candidates.has_true() {
                // Filters go first, and of those the cheapest, so that the others read only the rows that are left.
                parts.sort_by_key(|part| (!part.filters, part.task.memory()));
                aligned.push(Self { parts, candidates: Some(candidates) });
            } else {
                parts.into_iter().for_each(|part| part.task.skip());
            }
        }
        aligned
    }

    /// The rows that it answers for.
    pub fn positions(&self) -> Range<FilePosition> {
        let rows = self.parts[0].task.rows();
        FilePosition(rows.start)..FilePosition(rows.end)
    }

    /// About how many bytes it holds while it runs.
    pub fn memory(&self) -> usize {
        self.parts.iter().map(|part| part.task.memory()).fold(0, usize::saturating_add)
    }

    /// The rows that pass all but the plan's residual filter, and a bit for each of its positions that says which they are.
    pub fn run(&self) -> Result<(FragmentRows, BooleanBuffer)> {
        let mut passed = self.candidates.clone();
        let mut results = Vec::with_capacity(self.parts.len());
        let (filtering, others) = self.parts.split_at(self.parts.partition_point(|part| part.filters));
        for part in filtering {
            let scanned = part.task.run_within(passed.as_ref())?;
            passed.clone_from(&scanned.passed);
            results.push(scanned);
        }
        results.extend(run_side_by_side(others, passed.as_ref())?);
        if let Some(last) = results.last() {
            passed.clone_from(&last.passed);
        }
        let Range { start, end } = self.positions();
        let passed = passed.unwrap_or_else(|| BooleanBuffer::new_set(end.bit() - start.bit()));
        let rows = passed.count_set_bits();
        let mut arrays = Vec::new();
        for (part, scanned) in self.parts.iter().zip(results) {
            let Some(mut batch) = scanned.batch.filter(|_| rows > 0) else { continue };
            // A later part may have dropped rows that this one read.
            if batch.num_rows() > rows {
                let kept = match &scanned.passed {
                    Some(read) => read.set_indices().map(|row| passed.value(row)).collect(),
                    None => passed.clone(),
                };
                batch = filter_record_batch(&batch, &BooleanArray::new(kept, None))?;
            }
            arrays.extend(part.columns.iter().copied().zip(batch.into_parts().1));
        }
        Ok((FragmentRows::new(arrays, rows), passed))
    }
}

/// Parts that filter nothing do not depend on each other, so remote ones share their round trips.
fn run_side_by_side(parts: &[PartTask], allowed: Option<&BooleanBuffer>) -> Result<Vec<Scanned>> {
    match parts {
        [] => Ok(Vec::new()),
        [only] => Ok(vec![only.task.run_within(allowed)?]),
        [others @ .., last] => {
            let (others, last) = last
                .task
                .location()
                .side_by_side(|| run_side_by_side(others, allowed), || last.task.run_within(allowed));
            Ok(others?.into_iter().chain([last?]).collect())
        }
    }
}
