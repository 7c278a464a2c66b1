//! Many queries at once, on this machine's threads.

use std::iter;
use std::sync::Arc;

use arrow::array::{RecordBatch, UInt64Array};
use arrow::datatypes::{DataType, Field, FieldRef, Schema};
use serde::{Deserialize, Serialize};
use tatami_file::concat;
use tatami_runtime::{Error, Place, Resources, Result};

use super::{SearchRequest, Searcher};
use crate::Dataset;
use crate::take::combine;

/// Queries of local files take microseconds, so threads are handed several at a time. The number is not tuned.
const QUERIES_PER_TASK: usize = 32;

/// One of many queries that share a request.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BatchQuery {
    /// What to search for. Beside a vector, it may be empty.
    pub text: String,
    /// Its vector. With `None`, it has that of the request, if there is one.
    pub near: Option<Vec<f32>>,
}

impl<Text: AsRef<str>> From<Text> for BatchQuery {
    fn from(text: Text) -> Self {
        Self { text: text.as_ref().to_owned(), near: None }
    }
}

impl BatchQuery {
    /// Gives each of `texts` its vector. There must be one for each, or none at all.
    pub fn pair(texts: Vec<String>, vectors: Vec<Vec<f32>>) -> Result<Vec<Self>> {
        if !vectors.is_empty() && vectors.len() != texts.len() {
            return Err(Error::usage(format_args!("there are {} queries and {} vectors", texts.len(), vectors.len())));
        }
        let mut vectors = vectors.into_iter();
        Ok(texts.into_iter().map(|text| Self { text, near: vectors.next() }).collect())
    }
}

impl SearchRequest {
    /// The same request, with `query` in place of its own.
    #[must_use]
    pub fn for_query(&self, query: BatchQuery) -> Self {
        let mut request = Self { query: query.text, ..self.clone() };
        request.near = query.near.or(request.near);
        request
    }
}

impl Dataset {
    /// Calls `answer` for each of `queries`, in parallel, and yields the answers in order and a few at a time.
    ///
    /// `answer` is given this dataset on one thread. Queries of remote files mostly wait, so many of those run at once.
    #[doc(hidden)]
    pub fn answer_each<Query: Send + 'static, Answer: Send + 'static>(
        &self,
        mut queries: impl Iterator<Item = Result<Query>>,
        answer: impl Fn(&Self, Query) -> Result<Answer> + Send + Sync + 'static,
    ) -> impl Iterator<Item = Result<Vec<Answer>>> {
        let per_task = if self.location().is_remote() { 1 } else { QUERIES_PER_TASK };
        let tasks = iter::from_fn(move || match queries.by_ref().take(per_task).collect::<Result<Vec<_>>>() {
            Ok(task) if task.is_empty() => None,
            task => Some(task),
        });
        let dataset = self.with_resources(Resources { threads: 1, ..self.resources.clone() });
        let run_task = move |task: Vec<Query>| -> Result<Vec<Answer>> {
            task.into_iter().map(|query| answer(&dataset, query)).collect()
        };
        self.io_resources().stream(tasks, run_task)
    }
}

impl Searcher<'_> {
    /// Like [`Searcher::top`] for each of `queries` in place of its own. They are texts, or [`BatchQuery`]s. There is at
    /// least one batch, and its first column, `_query`, is the query's index in `queries`.
    pub fn top_of_each(&self, queries: &[impl Clone + Into<BatchQuery>], k: usize) -> Result<Vec<RecordBatch>> {
        self.with_query_column(self.each_query(queries, move |_, searcher| searcher.top(k))?)
    }

    /// Calls `job` with each query's index, and with this search for that query.
    pub(super) fn each_query<T: Send + 'static>(
        &self,
        queries: &[impl Clone + Into<BatchQuery>],
        job: impl Fn(usize, Searcher<'_>) -> Result<T> + Send + Sync + 'static,
    ) -> Result<Vec<T>> {
        let mut queries = queries.iter().cloned().map(Into::<BatchQuery>::into).enumerate().peekable();
        let have_vectors = queries.peek().is_some_and(|(_, first)| first.near.is_some());
        // Opened here, the indexes are read on all threads, and a fault in them is not blamed on the first query.
        if !have_vectors && self.needs_text_index()? || self.dataset.has_index()? {
            self.dataset.index_spec()?;
        }
        let request = self.request.clone();
        let answer = move |dataset: &Dataset, (index, query): (usize, BatchQuery)| {
            job(index, dataset.searcher(request.for_query(query))).map_err(|error| error.at(Place::Query(index)))
        };
        if queries.len() == 1 {
            return queries.map(|only| answer(self.dataset, only)).collect();
        }
        let mut answers = Vec::with_capacity(queries.len());
        for some in self.dataset.answer_each(queries.map(Ok), answer) {
            answers.extend(some?);
        }
        Ok(answers)
    }

    /// Turns one batch for each query into fewer and longer ones, whose `_query` says which query a row answers.
    pub(super) fn with_query_column(&self, mut answers: Vec<RecordBatch>) -> Result<Vec<RecordBatch>> {
        if answers.is_empty() {
            answers.push(self.rows(&[])?);
        }
        let join = |(task, answers): (usize, &[RecordBatch])| {
            let numbered = ((task * QUERIES_PER_TASK) as u64..).zip(answers);
            let query_of_row = numbered.flat_map(|(query, hits)| iter::repeat_n(query, hits.num_rows()));
            let (schema, mut columns, _) = combine(answers, concat)?.into_parts();
            let mut fields: Vec<FieldRef> = schema.fields().to_vec();
            fields.insert(0, Field::new("_query", DataType::UInt64, false).into());
            columns.insert(0, Arc::new(UInt64Array::from_iter_values(query_of_row)));
            Ok(RecordBatch::try_new(Schema::new(fields).into(), columns)?)
        };
        answers.chunks(QUERIES_PER_TASK).enumerate().map(join).collect()
    }
}
