//! Divides a scan into tasks, file by file, and runs one.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow::array::{BooleanArray, BooleanBufferBuilder, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::compute::filter_record_batch;
use tatami_expr::{Bounds, ColumnPath, Evidence, Predicate, Verdict};
use tatami_file::{GroupPruning, ScanRequest, ScanTask};
use tatami_runtime::Result;

use super::filter::{Split, TableFilter};
use crate::live::RowSet;
use crate::projection::{Column, FileColumns, place_in_file};
use crate::{Dataset, Projection, evaluate};

/// How many row numbers are made at once to test a filter on `_row`.
const ROW_NUMBER_STEP: usize = 1 << 12;

pub(super) struct Plan {
    pub dataset: Dataset,
    pub projection: Projection,
    filter: Option<TableFilter>,
    rows: Range<u64>,
    /// For each file, the only rows to read.
    drawn: Option<Vec<RowSet>>,
    files_scanned: AtomicU64,
    groups_scanned: AtomicU64,
}

/// A piece of a scan: some rows of one file.
pub struct Task {
    file: Arc<FilePlan>,
    task: ScanTask,
}

struct FilePlan {
    plan: Arc<Plan>,
    fragment: usize,
    columns: FileColumns,
    split: Arc<Split>,
    /// The rows of each `match()` in the residual filter.
    residual_sets: Vec<BooleanBuffer>,
}

/// The least and greatest `_row` of some rows.
struct RowBounds<'a> {
    scope: &'a Projection,
    bounds: Bounds,
}

impl Evidence for RowBounds<'_> {
    fn bounds(&self, path: &ColumnPath) -> Option<Bounds> {
        (self.scope.columns[path.column] == Column::Row).then(|| self.bounds.clone())
    }
}

impl Plan {
    pub fn new(
        dataset: &Dataset,
        projection: Projection,
        filter: Option<TableFilter>,
        rows: Range<u64>,
        drawn: Option<Vec<RowSet>>,
    ) -> Arc<Self> {
        let (files_scanned, groups_scanned) = Default::default();
        Arc::new(Self { dataset: dataset.clone(), projection, filter, rows, drawn, files_scanned, groups_scanned })
    }

    /// The files and row groups that have not been ruled out so far.
    pub fn scanned(&self) -> (u64, u64) {
        (self.files_scanned.load(Ordering::Relaxed), self.groups_scanned.load(Ordering::Relaxed))
    }

    /// How many rows it returns, if that is known without reading any.
    pub fn known_rows(&self) -> Option<u64> {
        (self.filter.is_none() && self.drawn.is_none()).then(|| self.rows.end.saturating_sub(self.rows.start))
    }

    pub fn tasks(self: Arc<Self>) -> impl Iterator<Item = Result<Task>> + Send {
        let plan = self.clone();
        let candidates = (0..self.dataset.fragments().len())
            .filter_map(move |fragment| plan.is_candidate(fragment).map(|is| is.then_some(fragment)).transpose());
        self.dataset.io_resources().stream(candidates, move |fragment| Ok(self.plan_file(fragment)?.0)).flat_map(
            |planned| {
                let (tasks, error) = planned.map_or_else(|error| (Vec::new(), Some(Err(error))), |tasks| (tasks, None));
                tasks.into_iter().map(Ok).chain(error)
            },
        )
    }

    /// For each file, the rows that the scan would return. A set ends with the last rows that were read.
    pub fn passing(self: Arc<Self>) -> Result<Vec<RowSet>> {
        let dataset = self.dataset.clone();
        let mut sets: Vec<_> = dataset.fragments().iter().map(|_| BooleanBufferBuilder::new(0)).collect();
        for done in dataset.io_resources().stream(self.tasks(), |task| Ok((task.passing()?, task))) {
            let (passed, task) = done?;
            let set = &mut sets[task.file.fragment];
            set.resize(task.task.rows().start as usize);
            set.append_buffer(&passed);
        }
        Ok(sets.iter_mut().map(|set| RowSet::from_bits(&set.finish())).collect())
    }

    fn rows_in(&self, fragment: usize) -> Range<u64> {
        self.rows.start.max(self.dataset.first_row(fragment))..self.rows.end.min(self.dataset.first_row(fragment + 1))
    }

    /// Whether the file has to be opened.
    fn is_candidate(&self, fragment: usize) -> Result<bool> {
        let none_drawn = self.drawn.as_ref().is_some_and(|drawn| drawn[fragment].words().iter().all(|&word| word == 0));
        if self.rows_in(fragment).is_empty() || none_drawn {
            return Ok(false);
        }
        let Some(filter) = &self.filter else { return Ok(true) };
        if let Some(by_file) = &filter.by_file
            && !self.test_positions(filter, by_file, fragment, 0..1)?.value(0)
        {
            return Ok(false);
        }
        Ok(filter.may_match.as_ref().is_none_or(|files| files[fragment]))
    }

    /// Evaluates a predicate that reads no stored column.
    fn test_positions(
        &self,
        filter: &TableFilter,
        predicate: &Predicate,
        fragment: usize,
        positions: Range<u64>,
    ) -> Result<BooleanBuffer> {
        let numbers = || self.dataset.row_numbers(fragment, positions.clone());
        let rows = (positions.end - positions.start) as usize;
        let batch = filter.scope.subset(&predicate.columns()).assemble_in(
            (&self.dataset, fragment),
            rows,
            |_| None,
            numbers,
        )?;
        evaluate(predicate, &batch, &[])
    }

    /// The rows of a file that are worth reading, as far as that is known without its columns.
    fn selection(&self, fragment: usize) -> Result<Option<BooleanBuffer>> {
        let file = &self.dataset.fragments()[fragment];
        if let Some(drawn) = &self.drawn {
            return Ok(Some(RowSet::from_words(drawn[fragment].words().to_vec(), file.stored_rows() as usize).bits()));
        }
        let live = file.live()?.map(|live| live.set.bits());
        let Some(filter @ TableFilter { by_row: Some(by_row), .. }) = &self.filter else { return Ok(live) };
        let mut passed = BooleanBufferBuilder::new(file.stored_rows() as usize);
        for start in (0..file.stored_rows()).step_by(ROW_NUMBER_STEP) {
            let positions = start..file.stored_rows().min(start + ROW_NUMBER_STEP as u64);
            let ends = self.dataset.row_numbers(fragment, [positions.start, positions.end - 1].into_iter())?;
            match by_row.test(&RowBounds { scope: &filter.scope, bounds: Bounds::of(&ends) }) {
                Verdict::Maybe => passed.append_buffer(&self.test_positions(filter, by_row, fragment, positions)?),
                verdict => passed.append_n((positions.end - start) as usize, verdict == Verdict::Always),
            }
        }
        let passed = passed.finish();
        Ok(Some(live.map_or(passed.clone(), |live| &live & &passed)))
    }

    /// For each file, what becomes of its row groups; nothing for a file that is ruled out whole.
    pub fn pruning(self: Arc<Self>) -> Result<Vec<Vec<GroupPruning>>> {
        self.dataset.io_resources().map(0..self.dataset.fragments().len(), |fragment| {
            Ok(if self.is_candidate(fragment)? { self.plan_file(fragment)?.1 } else { Vec::new() })
        })
    }

    fn plan_file(self: &Arc<Self>, fragment: usize) -> Result<(Vec<Task>, Vec<GroupPruning>)> {
        let selection = self.selection(fragment)?;
        if selection.as_ref().is_some_and(|selection| selection.set_indices().next().is_none()) {
            return Ok(Default::default());
        }
        let reader = self.dataset.fragments()[fragment].reader()?;
        let split =
            self.filter.as_ref().map(|filter| filter.split_for(reader.schema())).transpose()?.unwrap_or_default();
        let table_columns = self.dataset.schema().fields().len();
        let for_residual = split.residual.iter().flat_map(Predicate::columns).filter(|&place| place < table_columns);
        let columns =
            FileColumns::new(self.dataset.schema(), reader.schema(), self.projection.stored().chain(for_residual));
        let sets = |predicate: &Option<Predicate>| -> Result<Vec<_>> {
            let queries = predicate.iter().flat_map(Predicate::matches);
            queries.map(|query| Ok(self.dataset.matching_rows(fragment, query)?.bits())).collect()
        };
        let rows = self.rows_in(fragment);
        let planned = reader.plan(&ScanRequest {
            columns: columns.in_file.clone(),
            coded: self
                .projection
                .coded()
                .filter_map(|place| place_in_file(self.dataset.schema(), reader.schema(), place))
                .collect(),
            predicate: split.pushed.clone(),
            sets: sets(&split.pushed)?,
            selection,
            rows: Some(self.dataset.locate(rows.start)?.1..self.dataset.locate(rows.end - 1)?.1 + 1),
            // The consumer holds one task's rows while the next is read.
            max_task_bytes: Some(self.dataset.resources.memory / 2),
        })?;
        self.files_scanned.fetch_add(u64::from(!planned.tasks.is_empty()), Ordering::Relaxed);
        self.groups_scanned.fetch_add(planned.groups_scanned, Ordering::Relaxed);
        let residual_sets = sets(&split.residual)?;
        let file = Arc::new(FilePlan { plan: self.clone(), fragment, columns, split, residual_sets });
        Ok((planned.tasks.into_iter().map(|task| Task { file: file.clone(), task }).collect(), planned.pruning))
    }
}

impl Task {
    /// About how many bytes running it takes.
    pub fn memory(&self) -> usize {
        self.task.memory()
    }

    /// Reads its rows.
    pub fn run(&self) -> Result<Vec<RecordBatch>> {
        let (batches, passed) = self.read()?;
        let mut positions = self.positions(&passed);
        let needs_positions =
            self.file.split.residual.is_some() || self.file.plan.projection.columns.contains(&Column::Row);
        let finish = |batch: &RecordBatch| {
            let positions: Vec<u64> =
                positions.by_ref().take(if needs_positions { batch.num_rows() } else { 0 }).collect();
            let result = self.file.assemble(&self.file.plan.projection, batch, &positions)?;
            match self.file.test_residual(batch, &positions)? {
                Some(kept) => Ok(filter_record_batch(&result, &BooleanArray::new(kept, None))?),
                None => Ok(result),
            }
        };
        batches.iter().map(finish).collect()
    }

    /// Which of its rows pass.
    fn passing(&self) -> Result<BooleanBuffer> {
        let (batches, passed) = self.read()?;
        if self.file.split.residual.is_none() {
            return Ok(passed);
        }
        let mut positions = self.positions(&passed);
        let mut kept = BooleanBufferBuilder::new(passed.len());
        kept.resize(passed.len());
        for batch in &batches {
            let positions: Vec<u64> = positions.by_ref().take(batch.num_rows()).collect();
            for row in self.file.test_residual(batch, &positions)?.iter().flat_map(BooleanBuffer::set_indices) {
                kept.set_bit((positions[row] - self.task.rows().start) as usize, true);
            }
        }
        Ok(kept.finish())
    }

    /// The rows that pass the file's share of the filter, and which of the task's rows they are.
    fn read(&self) -> Result<(Vec<RecordBatch>, BooleanBuffer)> {
        self.file.plan.dataset.resources.cancel.check()?;
        self.file.plan.dataset.check_not_removed()?;
        let (scanned, rows) = (self.task.run()?, self.task.rows());
        Ok((
            scanned.batches,
            scanned.passed.unwrap_or_else(|| BooleanBuffer::new_set((rows.end - rows.start) as usize)),
        ))
    }

    fn positions<'a>(&self, passed: &'a BooleanBuffer) -> impl Iterator<Item = u64> + use<'a> {
        let start = self.task.rows().start;
        passed.set_indices().map(move |row| start + row as u64)
    }
}

impl FilePlan {
    fn assemble(&self, projection: &Projection, batch: &RecordBatch, positions: &[u64]) -> Result<RecordBatch> {
        let dataset = &self.plan.dataset;
        let numbers = || dataset.row_numbers(self.fragment, positions.iter().copied());
        projection.assemble_in(
            (dataset, self.fragment),
            batch.num_rows(),
            |place| self.columns.get(batch, place),
            numbers,
        )
    }

    fn test_residual(&self, batch: &RecordBatch, positions: &[u64]) -> Result<Option<BooleanBuffer>> {
        let (Some(filter), Some(residual)) = (&self.plan.filter, &self.split.residual) else { return Ok(None) };
        let columns = self.assemble(&filter.scope.subset(&residual.columns()), batch, positions)?;
        let at_positions =
            |set: &BooleanBuffer| positions.iter().map(|&position| set.value(position as usize)).collect();
        let sets: Vec<_> = self.residual_sets.iter().map(at_positions).collect();
        evaluate(residual, &columns, &sets).map(Some)
    }
}
