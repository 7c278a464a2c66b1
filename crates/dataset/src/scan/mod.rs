//! Reads the rows that pass a filter, in parallel and in row order.

mod batches;
mod filter;
mod sample;
mod task;

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::SchemaRef;
use roaring::RoaringBitmap;
use tatami_expr::Filter;
use tatami_file::GroupPruning;
use tatami_runtime::{Error, Result};

pub use batches::{Batches, Meter};
pub use sample::sample_ranks;
pub use task::Task;

use crate::live::RowSet;
use crate::projection::ColumnRef;
use crate::{Dataset, FilePosition, PlanRequest, Projection, RowNumber};
use filter::TableFilter;
use task::DatasetPlan;

/// A scan being described. Nothing is read until one of its last methods is called.
#[derive(Clone)]
#[must_use]
pub struct Scan {
    dataset: Dataset,
    /// A misspelt name is reported when the scan starts.
    projection: Result<Projection>,
    filter: Option<Filter>,
    rows: Option<Range<u64>>,
    /// A `_row`, and a bit for each row from there on.
    among: Option<(u64, BooleanBuffer)>,
    limit: Option<u64>,
    sample: Option<(u64, u64)>,
}

impl Dataset {
    /// Starts a scan of every row and column.
    pub fn scan(&self) -> Scan {
        let projection = Ok(Projection::all(self.schema()));
        Scan { dataset: self.clone(), projection, filter: None, rows: None, among: None, limit: None, sample: None }
    }

    /// For each file, its live rows that pass `filter`. Only the ascending `files` are read, and the others have none.
    pub(crate) fn passing_in(&self, files: &[usize], filter: &Filter) -> Result<Vec<RowSet>> {
        self.check_not_removed()?;
        let mut filter = TableFilter::new(filter, self)?;
        let may_match = filter.may_match.get_or_insert_with(|| vec![true; self.fragments().len()]);
        for (file, may_match) in may_match.iter_mut().enumerate() {
            *may_match &= files.binary_search(&file).is_ok();
        }
        let nothing = Projection::of(self.schema(), Vec::new());
        DatasetPlan::new(self, nothing, Some(filter), RowNumber(0)..RowNumber(self.rows()), None).passing()
    }

    /// For each file, its share of these rows, which ascend.
    pub(crate) fn sets_of(&self, rows: impl Iterator<Item = RowNumber>) -> Result<Vec<RowSet>> {
        self.sets_at(rows.map(|row| self.locate(row)))
    }

    /// The same, given each row's file and position.
    pub(crate) fn sets_at(&self, rows: impl Iterator<Item = Result<(usize, FilePosition)>>) -> Result<Vec<RowSet>> {
        let mut words = vec![Vec::new(); self.fragments().len()];
        for row in rows {
            let (fragment, position) = row?;
            let words: &mut Vec<u64> = &mut words[fragment];
            words.resize(position.bit() / 64 + 1, 0);
            words[position.bit() / 64] |= 1 << (position.bit() % 64);
        }
        let set = |words: Vec<u64>| {
            let rows = 64 * words.len();
            RowSet::from_words(words, rows)
        };
        Ok(words.into_iter().map(set).collect())
    }

    /// Whether the column's first rows are stored as codes into a dictionary.
    #[doc(hidden)]
    pub fn is_coded(&self, name: &str) -> Result<bool> {
        let Some(fragment) = self.fragments().first() else { return Ok(false) };
        let Ok(column) = self.schema().index_of(name) else { return Ok(false) };
        if fragment.is_blob(column)? {
            return Ok(false);
        }
        let plan = fragment.plan(&PlanRequest {
            columns: vec![column],
            coded: vec![column],
            positions: Some(FilePosition(0)..FilePosition(fragment.stored_rows().min(1))),
            ..PlanRequest::default()
        })?;
        let Some(task) = plan.tasks.first() else { return Ok(false) };
        let (first, _) = task.run()?;
        Ok(first.column(column).is_some_and(|array| array.as_any_dictionary_opt().is_some()))
    }
}

impl Scan {
    /// Reads only these columns, in this order. `_row` and `_file` can be among them.
    pub fn columns(mut self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.projection = self.dataset.projection(Some(&Vec::from_iter(names)));
        self
    }

    /// Like [`Scan::columns`], by their indices in [`Projection::everything`]: the schema's, then `_row` and `_file`.
    #[doc(hidden)]
    pub fn columns_at(mut self, indices: &[usize]) -> Self {
        self.projection = Ok(Projection::everything(self.dataset.schema()).subset(indices));
        self
    }

    /// Adds each row's number as the last column, even if the table stores a column called `_row`.
    #[doc(hidden)]
    pub fn with_row_numbers(mut self) -> Self {
        let add = |chosen: Projection| {
            Projection::of(self.dataset.schema(), [&chosen.columns[..], &[ColumnRef::Row]].concat())
        };
        self.projection = self.projection.map(add);
        self
    }

    /// Gives these text columns, of those chosen so far, as dictionary arrays. That saves work if [`Dataset::is_coded`].
    #[doc(hidden)]
    pub fn coded(mut self, names: &[String]) -> Self {
        self.projection = self.projection.map(|projection| projection.coding(names));
        self
    }

    pub(crate) fn project(mut self, columns: Vec<ColumnRef>) -> Self {
        self.projection = Ok(Projection::of(self.dataset.schema(), columns));
        self
    }

    /// Keeps only the rows that pass `filter`, and any filter given before.
    pub fn filter(mut self, filter: Filter) -> Self {
        self.filter = Some(match self.filter {
            Some(earlier) => earlier.and(filter),
            None => filter,
        });
        self
    }

    /// Reads only the rows whose `_row` is in `rows`.
    pub fn rows(mut self, rows: Range<u64>) -> Self {
        self.rows = Some(rows);
        self
    }

    /// Reads only the rows whose bit is set. The first bit is that of the `_row` `first`.
    #[doc(hidden)]
    pub fn among(mut self, first: u64, bits: BooleanBuffer) -> Self {
        self.among = Some((first, bits));
        self.rows.get_or_insert(0..u64::MAX);
        self
    }

    /// Reads part `rank` of `world` parts, which differ in size by at most one row before the filter.
    pub fn shard(self, rank: u64, world: u64) -> Result<Self> {
        if rank >= world {
            return Err(Error::usage(format_args!("there is no shard {rank} among {world}: they count from 0")));
        }
        let rows = self.dataset.rows();
        let edge = |rank: u64| rows / world * rank + rank.min(rows % world);
        Ok(self.rows(edge(rank)..edge(rank + 1)))
    }

    /// Stops after `rows` rows.
    pub fn limit(mut self, rows: u64) -> Self {
        self.limit = Some(rows);
        self
    }

    /// Draws `rows` rows uniformly from those that pass the filter. They keep their order.
    pub fn sample(mut self, rows: u64, seed: u64) -> Self {
        self.sample = Some((rows, seed));
        self
    }

    /// The schema of the result.
    pub fn schema(&self) -> Result<SchemaRef> {
        Ok(self.result_projection()?.schema().clone())
    }

    /// Streams the result.
    pub fn batches(&self) -> Result<Batches> {
        let before = self.dataset.stats();
        Ok(Batches::new(self.plan()?, self.limit, before))
    }

    /// Reads the whole result into memory.
    pub fn collect(&self) -> Result<Vec<RecordBatch>> {
        self.batches()?.collect()
    }

    /// The number of rows in the result.
    pub fn count(&self) -> Result<u64> {
        self.dataset.check_not_removed()?;
        if self.filter.is_none() && self.rows.is_none() && self.sample.is_none() {
            return Ok(self.dataset.rows().min(self.limit.unwrap_or(u64::MAX)));
        }
        self.clone().project(Vec::new()).batches()?.map(|batch| Ok(batch?.num_rows() as u64)).sum()
    }

    /// The pieces of the scan in row order, for a caller with threads of its own, which also applies the limit.
    /// The meter follows them.
    #[doc(hidden)]
    pub fn tasks(&self) -> Result<(impl Iterator<Item = Result<Task>> + Send + use<>, Meter)> {
        let before = self.dataset.stats();
        let plan = self.plan()?;
        Ok((plan.clone().tasks(), Meter { plan, before }))
    }

    /// For each file, which of its row groups and pages would be skipped; nothing for a file that is ruled out whole.
    #[doc(hidden)]
    pub fn pruning(&self) -> Result<Vec<Vec<GroupPruning>>> {
        self.plan()?.pruning()
    }

    /// For each file, a bit for each stored row, which is set if it is live and passes. Missing bits are unset.
    #[doc(hidden)]
    pub fn bitmaps(&self) -> Result<Vec<BooleanBuffer>> {
        Ok(self.passing()?.iter().map(RowSet::bits).collect())
    }

    /// For each file, its rows that are live and pass the filter.
    #[doc(hidden)]
    pub fn passing_positions(&self) -> Result<Vec<RoaringBitmap>> {
        Ok(self.passing()?.iter().map(|rows| RoaringBitmap::from_lsb0_bytes(0, rows.bits().values())).collect())
    }

    /// The same, in the form that an index reads.
    pub(crate) fn passing(&self) -> Result<Vec<RowSet>> {
        self.plan_for(Projection::of(self.dataset.schema(), Vec::new()), None)?.passing()
    }

    /// Streams just these rows, which ascend.
    pub(crate) fn batches_of(&self, rows: impl Iterator<Item = RowNumber>) -> Result<Batches> {
        self.batches_in(self.dataset.sets_of(rows)?)
    }

    /// Streams just these live rows of each file.
    pub(crate) fn batches_in(&self, sets: Vec<RowSet>) -> Result<Batches> {
        Ok(Batches::new(self.plan_drawn(self.result_projection()?, sets), None, self.dataset.stats()))
    }

    fn result_projection(&self) -> Result<Projection> {
        let projection = self.projection.clone()?;
        let takes_all = self.filter.is_none() && self.rows.is_none() && self.limit.is_none() && self.sample.is_none();
        Ok(if projection.is_whole_table() && !takes_all { projection.of_part() } else { projection })
    }

    fn plan(&self) -> Result<Arc<DatasetPlan>> {
        let projection = self.result_projection()?;
        let Some((rows, seed)) = self.sample else { return self.plan_for(projection, self.limit) };
        Ok(self.plan_drawn(projection, sample::draw(&self.passing()?, rows, seed)))
    }

    fn plan_drawn(&self, projection: Projection, drawn: Vec<RowSet>) -> Arc<DatasetPlan> {
        DatasetPlan::new(&self.dataset, projection, None, RowNumber(0)..RowNumber(self.dataset.rows()), Some(drawn))
    }

    fn plan_for(&self, projection: Projection, limit: Option<u64>) -> Result<Arc<DatasetPlan>> {
        self.dataset.check_not_removed()?;
        let filter = self.filter.as_ref().map(|filter| TableFilter::new(filter, &self.dataset)).transpose()?;
        let Range { start, mut end } = self.rows.clone().unwrap_or(0..u64::MAX);
        if let (Some(limit), None, None) = (limit, &filter, &self.among) {
            end = end.min(start.saturating_add(limit));
        }
        let sets_of = |(first, bits): &(u64, BooleanBuffer)| {
            self.dataset.sets_of(bits.set_indices().map(|row| RowNumber(first + row as u64)))
        };
        Ok(DatasetPlan::new(
            &self.dataset,
            projection,
            filter,
            RowNumber(start)..RowNumber(end.min(self.dataset.rows())),
            self.among.as_ref().map(sets_of).transpose()?,
        ))
    }
}
