//! Divides a scan into tasks, file by file, and runs one.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow::array::{BooleanArray, BooleanBufferBuilder, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::compute::filter_record_batch;
use tatami_expr::{Bounds, ColumnPath, Evidence, Predicate, Verdict};
use tatami_file::GroupPruning;
use tatami_runtime::Result;

use super::filter::TableFilter;
use crate::live::RowSet;
use crate::projection::ColumnRef;
use crate::{Dataset, FilePosition, FragmentRows, FragmentTask, PlanRequest, Projection, RowNumber, evaluate};

/// How many row numbers are made at once to test a filter on `_row`.
const ROW_NUMBER_STEP: usize = 1 << 12;

pub(super) struct DatasetPlan {
    pub dataset: Dataset,
    pub projection: Projection,
    filter: Option<TableFilter>,
    rows: Range<RowNumber>,
    /// For each file, the only rows to read.
    drawn: Option<Vec<RowSet>>,
    files_scanned: AtomicU64,
    groups_scanned: AtomicU64,
}

/// A piece of a scan: some rows of one file.
pub struct Task {
    file: Arc<FilePlan>,
    task: FragmentTask,
}

struct FilePlan {
    plan: Arc<DatasetPlan>,
    fragment: usize,
    /// What the fragment leaves of the filter.
    residual: Option<Predicate>,
    /// The rows of each `match()` in the filter.
    sets: Vec<BooleanBuffer>,
}

/// The least and greatest `_row` of some rows.
struct RowBounds<'a> {
    scope: &'a Projection,
    bounds: Bounds,
}

impl Evidence for RowBounds<'_> {
    fn bounds(&self, path: &ColumnPath) -> Option<Bounds> {
        (self.scope.columns[path.column] == ColumnRef::Row).then(|| self.bounds.clone())
    }
}

impl DatasetPlan {
    pub fn new(
        dataset: &Dataset,
        projection: Projection,
        filter: Option<TableFilter>,
        rows: Range<RowNumber>,
        drawn: Option<Vec<RowSet>>,
    ) -> Arc<Self> {
        Arc::new(Self {
            dataset: dataset.clone(),
            projection,
            filter,
            rows,
            drawn,
            files_scanned: 0.into(),
            groups_scanned: 0.into(),
        })
    }

    /// The files and row groups that have not been ruled out so far.
    pub fn scanned(&self) -> (u64, u64) {
        (self.files_scanned.load(Ordering::Relaxed), self.groups_scanned.load(Ordering::Relaxed))
    }

    /// How many rows it returns, if that is known without reading any.
    pub fn known_rows(&self) -> Option<u64> {
        (self.filter.is_none() && self.drawn.is_none()).then(|| self.rows.end.0.saturating_sub(self.rows.start.0))
    }

    pub fn tasks(self: Arc<Self>) -> impl Iterator<Item = Result<Task>> + Send {
        let plan = self.clone();
        let candidates = (0..self.dataset.fragments().len())
            .filter_map(move |fragment| plan.is_candidate(fragment).map(|is| is.then_some(fragment)).transpose());
        self.dataset.io_resources().stream(candidates, move |fragment| Ok(self.plan_file(fragment)?.0)).flat_map(
            |planned| match planned {
                Ok(tasks) => tasks.into_iter().map(Ok).collect(),
                Err(error) => vec![Err(error)],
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
            set.resize(task.task.positions().start.bit());
            set.append_buffer(&passed);
        }
        Ok(sets.iter_mut().map(|set| RowSet::from_bits(&set.finish())).collect())
    }

    fn rows_in(&self, fragment: usize) -> Range<RowNumber> {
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
            && !self.test_positions(filter, by_file, fragment, FilePosition(0), 1)?.value(0)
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
        first: FilePosition,
        rows: usize,
    ) -> Result<BooleanBuffer> {
        let numbers = || self.dataset.row_numbers(fragment, (0..rows).map(|row| first.plus(row)));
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
        let live = match &self.drawn {
            Some(drawn) => {
                Some(RowSet::from_words(drawn[fragment].words().to_vec(), file.stored_rows() as usize).bits())
            }
            None => file.live()?.map(|live| live.set.bits()),
        };
        let Some(filter @ TableFilter { by_row: Some(by_row), .. }) = &self.filter else { return Ok(live) };
        let mut passed = BooleanBufferBuilder::new(file.stored_rows() as usize);
        for start in (0..file.stored_rows()).step_by(ROW_NUMBER_STEP) {
            let first = FilePosition(start);
            let rows = ROW_NUMBER_STEP.min((file.stored_rows() - start) as usize);
            let ends = self.dataset.row_numbers(fragment, [first, first.plus(rows - 1)].into_iter())?;
            match by_row.test(&RowBounds { scope: &filter.scope, bounds: Bounds::of(&ends) }) {
                Verdict::Maybe => passed.append_buffer(&self.test_positions(filter, by_row, fragment, first, rows)?),
                verdict => passed.append_n(rows, verdict == Verdict::Always),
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
        let predicate = self.filter.as_ref().and_then(|filter| filter.by_value.clone());
        let queries = predicate.iter().flat_map(Predicate::matches);
        let sets = queries.map(|query| Ok(self.dataset.matching_rows(fragment, query)?.bits()));
        let sets = sets.collect::<Result<Vec<_>>>()?;
        let rows = self.rows_in(fragment);
        let (_, first) = self.dataset.locate(rows.start)?;
        let (_, last) = self.dataset.locate(RowNumber(rows.end.0 - 1))?;
        let planned = self.dataset.fragments()[fragment].plan(&PlanRequest {
            columns: self.projection.stored().collect(),
            coded: self.projection.coded().collect(),
            predicate,
            sets: sets.clone(),
            selection,
            positions: Some(first..last.plus(1)),
            // The consumer holds one task's rows while the next is read.
            max_task_bytes: Some(self.dataset.resources.memory / 2),
        })?;
        self.files_scanned.fetch_add(u64::from(!planned.tasks.is_empty()), Ordering::Relaxed);
        self.groups_scanned.fetch_add(planned.groups_scanned, Ordering::Relaxed);
        let file = Arc::new(FilePlan { plan: self.clone(), fragment, residual: planned.residual, sets });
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
        let (read, passed) = self.read()?;
        if read.rows() == 0 {
            return Ok(Vec::new());
        }
        let projection = &self.file.plan.projection;
        let needs_positions = self.file.residual.is_some() || projection.columns.contains(&ColumnRef::Row);
        let positions = if needs_positions { self.positions(&passed) } else { Vec::new() };
        let mut batch = self.file.assemble(projection, &read, &positions)?;
        if let Some(kept) = self.file.test_residual(&read, &positions)? {
            batch = filter_record_batch(&batch, &BooleanArray::new(kept, None))?;
        }
        Ok(vec![batch])
    }

    /// Which of its rows pass.
    fn passing(&self) -> Result<BooleanBuffer> {
        let (read, passed) = self.read()?;
        if self.file.residual.is_none() || read.rows() == 0 {
            return Ok(passed);
        }
        let positions = self.positions(&passed);
        let first = self.task.positions().start;
        let mut kept = BooleanBufferBuilder::new(passed.len());
        kept.resize(passed.len());
        for row in self.file.test_residual(&read, &positions)?.iter().flat_map(BooleanBuffer::set_indices) {
            kept.set_bit(positions[row].bit() - first.bit(), true);
        }
        Ok(kept.finish())
    }

    /// The rows that pass the fragment's share of the filter, and which of the task's rows they are.
    fn read(&self) -> Result<(FragmentRows, BooleanBuffer)> {
        self.file.plan.dataset.resources.cancel.check()?;
        self.file.plan.dataset.check_not_removed()?;
        self.task.run()
    }

    fn positions(&self, passed: &BooleanBuffer) -> Vec<FilePosition> {
        let first = self.task.positions().start;
        passed.set_indices().map(|row| first.plus(row)).collect()
    }
}

impl FilePlan {
    fn assemble(
        &self,
        projection: &Projection,
        read: &FragmentRows,
        positions: &[FilePosition],
    ) -> Result<RecordBatch> {
        let dataset = &self.plan.dataset;
        let numbers = || dataset.row_numbers(self.fragment, positions.iter().copied());
        projection.assemble_in((dataset, self.fragment), read.rows(), |column| read.column(column), numbers)
    }

    fn test_residual(&self, read: &FragmentRows, positions: &[FilePosition]) -> Result<Option<BooleanBuffer>> {
        let (Some(filter), Some(residual)) = (&self.plan.filter, &self.residual) else { return Ok(None) };
        let columns = self.assemble(&filter.scope.subset(&residual.columns()), read, positions)?;
        let at_positions = |set: &BooleanBuffer| positions.iter().map(|position| set.value(position.bit())).collect();
        let sets: Vec<_> = self.sets.iter().map(at_positions).collect();
        evaluate(residual, &columns, &sets).map(Some)
    }
}
