//! Many queries at once, on this machine's threads or on several machines.
//!
//! Across machines, each [part](Dataset::searching_files) gives its statistics; those are merged; each part ranks its
//! rows by the merged ones; and the best of all those hits are the best of the whole.

use std::sync::Arc;

use arrow::array::{RecordBatch, UInt64Array};
use arrow::datatypes::{DataType, Field, FieldRef, Schema};
use tatami_file::concat;
use tatami_runtime::{Resources, Result};
use tatami_search::{Hit, Statistics};

use super::Searcher;
use crate::Dataset;
use crate::take::combine;

/// Queries of local files take microseconds, so threads are handed several at a time.
const QUERIES_PER_TASK: usize = 32;

impl Dataset {
    /// How to run many queries: on which threads, and how many to a task. On S3 they mostly wait, so many run at once.
    pub fn batching(&self) -> (Resources, usize) {
        (self.io_resources(), if self.location().is_remote() { 1 } else { QUERIES_PER_TASK })
    }
}

impl Searcher<'_> {
    /// Like [`Searcher::top`] for each of `queries` in place of its own. There is at least one batch, and its first
    /// column, `_query`, is the query's place in `queries`.
    pub fn top_of_each(&self, queries: &[impl AsRef<str> + Sync], k: usize) -> Result<Vec<RecordBatch>> {
        self.joined(self.each(queries, |_, searcher| searcher.top(k))?)
    }

    /// What this part adds to the scoring of each query.
    pub fn statistics_of_each(&self, queries: &[impl AsRef<str> + Sync]) -> Result<Vec<Statistics>> {
        self.each(queries, |_, searcher| searcher.run(|search| Ok(search.statistics())))
    }

    /// This part's hits for each query, scored by the `merged` statistics of all parts.
    pub fn hits_of_each(
        &self,
        queries: &[impl AsRef<str> + Sync],
        merged: &[Statistics],
        k: usize,
    ) -> Result<Vec<Vec<Hit>>> {
        self.each(queries, |place, searcher| Searcher { statistics: merged.get(place), ..searcher }.hits(k))
    }

    /// The same result as [`Searcher::top_of_each`], from each part's best `k` plus offset hits.
    pub fn best_of_parts(
        &self,
        queries: &[impl AsRef<str> + Sync],
        parts: &[Vec<Vec<Hit>>],
        k: usize,
    ) -> Result<Vec<RecordBatch>> {
        self.joined(self.each(queries, |place, searcher| {
            let mut hits: Vec<Hit> = parts.iter().filter_map(|part| part.get(place)).flatten().copied().collect();
            hits.sort_unstable_by(Hit::best_first);
            searcher.rows(&hits.into_iter().skip(self.ranking.offset).take(k).collect::<Vec<_>>())
        })?)
    }

    fn each<T: Send>(
        &self,
        queries: &[impl AsRef<str> + Sync],
        job: impl Fn(usize, Searcher<'_>) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        self.dataset.index_spec()?;
        let dataset = self.dataset.with_resources(Resources { threads: 1, ..self.dataset.resources.clone() });
        let answer = |place: usize| {
            let searcher = Searcher { dataset: &dataset, text: queries[place].as_ref(), ..self.clone() };
            job(place, searcher).map_err(|error| error.at(format_args!("query {place}")))
        };
        let (resources, per_task) = self.dataset.batching();
        let task = |first: usize| (first..queries.len().min(first + per_task)).map(answer).collect::<Result<Vec<_>>>();
        Ok(resources.map((0..queries.len()).step_by(per_task), task)?.into_iter().flatten().collect())
    }

    /// One batch for each query, as fewer and longer ones that say which query a row answers.
    fn joined(&self, mut answers: Vec<RecordBatch>) -> Result<Vec<RecordBatch>> {
        if answers.is_empty() {
            answers.push(self.rows(&[])?);
        }
        let join = |(task, answers): (usize, &[RecordBatch])| {
            let places = ((task * QUERIES_PER_TASK) as u64..).zip(answers);
            let places = places.flat_map(|(place, hits)| std::iter::repeat_n(place, hits.num_rows()));
            let (schema, mut columns, _) = combine(answers, concat)?.into_parts();
            let mut fields: Vec<FieldRef> = schema.fields().to_vec();
            fields.insert(0, Field::new("_query", DataType::UInt64, false).into());
            columns.insert(0, Arc::new(UInt64Array::from_iter_values(places)));
            Ok(RecordBatch::try_new(Schema::new(fields).into(), columns)?)
        };
        answers.chunks(QUERIES_PER_TASK).enumerate().map(join).collect()
    }
}
