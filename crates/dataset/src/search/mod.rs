//! Ranked search over all the files of a dataset.

mod batch;
mod cache;
mod joined;
mod rows;
mod wide;

use arrow::array::RecordBatch;
use tatami_expr::Filter;
use tatami_runtime::Result;
use tatami_search::{Hit, MatchMode, Query, Ranking, Search, Segment, Statistics, WordScore};

pub(crate) use cache::SearchCache;
pub use rows::{SCORE_COLUMN, SNIPPET_COLUMN};
pub use wide::with_wide_keys;

use crate::Dataset;
use crate::live::RowSet;
use cache::Indexes;
use joined::Joined;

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
    /// Those of a larger dataset that this is a part of.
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
        let words = Search::new(&query, &segments, &self.resources)?.matches(0)?;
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
        self.filter = self.filter.into_iter().chain([filter]).reduce(Filter::and);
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

    /// The query as it was understood.
    pub fn query(&self) -> Result<Query> {
        Query::parse(self.text, self.dataset.index_spec()?, self.mode)
    }

    /// The best `k` rows, best first.
    pub fn top(&self, k: usize) -> Result<RecordBatch> {
        self.rows(&self.hits(k)?)
    }

    /// The `_row` and score of the best `k` rows, best first.
    pub fn hits(&self, k: usize) -> Result<Vec<Hit>> {
        let ranking = Ranking { k, ..self.ranking };
        self.numbered(self.run(|search| search.top(&ranking))?)
    }

    /// Both [`Searcher::hits`] and [`Searcher::count`], for one look-up of the query's words.
    pub fn hits_and_count(&self, k: usize) -> Result<(Vec<Hit>, u64)> {
        let (hits, count) = self.run(|search| Ok((search.top(&Ranking { k, ..self.ranking })?, search.count()?)))?;
        Ok((self.numbered(hits)?, count))
    }

    /// The index counts deleted rows, and `_row` does not.
    fn numbered(&self, mut hits: Vec<Hit>) -> Result<Vec<Hit>> {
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

    fn run<T>(&self, job: impl FnOnce(&Search<'_>) -> Result<T>) -> Result<T> {
        let (dataset, resources) = (self.dataset, &self.dataset.resources);
        dataset.check_not_removed()?;
        self.ranking.validate()?;
        let query = self.query()?;
        let passing = self.filter.as_ref().map(|filter| dataset.passing(filter)).transpose()?;
        let (Indexes { starts, bytes, .. }, files) = (dataset.indexes()?, dataset.shared.search.files.clone());
        let finish = |search: Search<'_>| match self.statistics {
            Some(statistics) => job(&search.with_statistics(statistics)?),
            None => job(&search),
        };
        if let Some(Joined { index, live }) = dataset.joined(*bytes) {
            let passing = passing.as_ref().map(|passing| dataset.joined_rows(passing[files.clone()].iter().map(Some)));
            let allowed = passing.as_ref().or(live.as_ref()).map(RowSet::words);
            // A prefix may be past its limit here, and in no one file.
            if let Ok(search) =
                Search::new(&query, &[Segment { index, first_row: starts[files.start], allowed }], resources)
            {
                return finish(search);
            }
        }
        let segment = |place: usize| {
            let allowed = match &passing {
                Some(passing) => Some(passing[place].words()),
                None => dataset.fragments()[place].live()?.map(|live| live.set.words()),
            };
            Ok(Segment { index: dataset.index_of(place)?, first_row: starts[place], allowed })
        };
        let segments = files.map(segment).collect::<Result<Vec<_>>>()?;
        Search::new(&query, &segments, resources).and_then(finish).map_err(|error| error.at(dataset.location()))
    }
}
