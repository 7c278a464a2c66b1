//! Ranked search over all the files of a dataset.

mod cache;
mod rows;

use arrow::array::RecordBatch;
use tatami_expr::Filter;
use tatami_runtime::{Resources, Result};
use tatami_search::{Hit, MatchMode, Query, Ranking, Search, Segment, Statistics, WordScore};

pub(crate) use cache::SearchCache;
pub use rows::{SCORE_COLUMN, SNIPPET_COLUMN};

use crate::Dataset;
use crate::live::RowSet;

/// Queries take microseconds, so threads are handed several at a time.
pub const QUERIES_PER_TASK: usize = 32;

/// A search being described. Nothing is read until one of its last methods is called.
#[derive(Clone)]
#[must_use]
pub struct Searcher<'a> {
    dataset: &'a Dataset,
    text: &'a str,
    mode: MatchMode,
    filter: Option<Filter>,
    columns: Option<Vec<String>>,
    ranking: Ranking,
    statistics: Option<&'a Statistics>,
}

impl Dataset {
    /// Starts a search. Any text is a valid query.
    pub fn search<'a>(&'a self, query: &'a str) -> Searcher<'a> {
        let (mode, ranking) = Default::default();
        Searcher { dataset: self, text: query, mode, filter: None, columns: None, ranking, statistics: None }
    }

    /// The rows of one file that `match(text)` is true for.
    pub(crate) fn matching_rows(&self, fragment: usize, text: &str) -> Result<RowSet> {
        let index = self.index_of(fragment)?;
        let query = Query::parse(text, index.spec(), MatchMode::default())?;
        let segments = [Segment { index, first_row: 0, allowed: None }];
        let words = Search::new(&query, &segments, &self.resources.cancel)?.matches(0)?;
        Ok(RowSet::from_words(words, index.rows() as usize))
    }
}

impl<'a> Searcher<'a> {
    /// Reads the query as plain words, with every operator off.
    pub fn mode(mut self, mode: MatchMode) -> Self {
        self.mode = mode;
        self
    }

    /// Keeps only the rows that pass `filter`. It applies before the top k, and changes no score.
    pub fn filter(mut self, filter: Filter) -> Self {
        self.filter = Some(match self.filter {
            Some(earlier) => earlier.and(filter),
            None => filter,
        });
        self
    }

    /// Gives these columns after `_score` and `_row`, in place of `_snippet` and the short columns.
    pub fn columns(mut self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.columns = Some(names.into_iter().map(|name| name.as_ref().to_owned()).collect());
        self
    }

    /// Skips the best `offset` hits.
    pub fn offset(mut self, offset: usize) -> Self {
        self.ranking.offset = offset;
        self
    }

    /// Sets how quickly repeats of a word stop adding to the score.
    pub fn k1(mut self, k1: f32) -> Self {
        self.ranking.k1 = k1;
        self
    }

    /// Sets how much a field's length counts, from 0 to 1.
    pub fn b(mut self, b: f32) -> Self {
        self.ranking.b = b;
        self
    }

    /// Scores as a part of a larger dataset, whose parts' [`Searcher::statistics`] were merged.
    pub fn within(mut self, statistics: &'a Statistics) -> Self {
        self.statistics = Some(statistics);
        self
    }

    /// The query as it was understood.
    pub fn query(&self) -> Result<Query> {
        Query::parse(self.text, self.dataset.index_spec()?, self.mode)
    }

    /// The best `k` rows, best first.
    pub fn top(&self, k: usize) -> Result<RecordBatch> {
        self.rows(&self.hits(k)?)
    }

    /// Like [`Searcher::top`] for each of `queries` in place of its own, in parallel. There is at least one batch, and
    /// its first column, `_query`, is the query's place in `queries`.
    pub fn top_of_each(&self, queries: &[impl AsRef<str> + Sync], k: usize) -> Result<Vec<RecordBatch>> {
        let dataset = self.dataset.with_resources(Resources { threads: 1, ..self.dataset.resources.clone() });
        let answer = |(task, queries): (usize, &[_])| {
            let (mut places, mut batches) = (Vec::new(), vec![self.rows(&[])?]);
            for (place, query) in (task * QUERIES_PER_TASK..).zip(queries) {
                let searcher = Searcher { dataset: &dataset, text: AsRef::as_ref(query), ..self.clone() };
                let hits = searcher.top(k).map_err(|error| error.at(format_args!("query {place}")))?;
                places.extend(std::iter::repeat_n(place as u64, hits.num_rows()));
                batches.push(hits);
            }
            rows::with_query_column(places, &batches)
        };
        let tasks = queries.chunks(QUERIES_PER_TASK).chain(queries.is_empty().then_some(queries));
        self.dataset.resources.map(tasks.enumerate(), answer)
    }

    /// The `_row` and score of the best `k` rows, best first.
    pub fn hits(&self, k: usize) -> Result<Vec<Hit>> {
        let ranking = Ranking { k, ..self.ranking };
        let mut hits = self.run(|search| search.top(&ranking))?;
        let starts = &self.dataset.indexes()?.starts;
        if starts.last() != Some(&self.dataset.rows()) {
            for hit in &mut hits {
                let fragment = starts.partition_point(|&start| start <= hit.row) - 1;
                hit.row = self.dataset.row_number(fragment, hit.row - starts[fragment])?;
            }
        }
        Ok(hits)
    }

    /// The exact number of matching rows.
    pub fn count(&self) -> Result<u64> {
        self.run(|search| search.count())
    }

    /// What each word of the query adds to the score of `row`.
    pub fn explain(&self, row: u64) -> Result<Vec<WordScore>> {
        let (fragment, position) = self.dataset.locate(row)?;
        let (row, ranking) = (self.dataset.indexes()?.starts[fragment] + position, self.ranking);
        self.run(|search| search.explain(row, &ranking))
    }

    /// The counts that this dataset adds to the query's scoring.
    pub fn statistics(&self) -> Result<Statistics> {
        self.run(|search| Ok(search.statistics()))
    }

    fn run<T>(&self, job: impl FnOnce(&Search<'_>) -> Result<T>) -> Result<T> {
        let dataset = self.dataset;
        self.ranking.validate()?;
        let query = self.query()?;
        let passing = self.filter.as_ref().map(|filter| dataset.passing(filter)).transpose()?;
        let segment = |(place, &first_row): (usize, &u64)| {
            let allowed = match &passing {
                Some(passing) => Some(passing[place].words()),
                None => dataset.fragments()[place].live()?.map(|live| live.set.words()),
            };
            Ok(Segment { index: dataset.index_of(place)?, first_row, allowed })
        };
        let starts = &dataset.indexes()?.starts[..dataset.fragments().len()];
        let segments = starts.iter().enumerate().map(segment).collect::<Result<Vec<_>>>()?;
        let search = Search::new(&query, &segments, &dataset.resources.cancel)?;
        let result = match self.statistics {
            Some(statistics) => job(&search.with_statistics(statistics)?),
            None => job(&search),
        };
        result.map_err(|error| error.at(dataset.location()))
    }
}
