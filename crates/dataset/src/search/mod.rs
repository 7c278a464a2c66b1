//! Ranked search over all the files of a dataset.

mod batch;
mod cache;
mod distributed;
mod explain;
mod hit;
mod joined;
mod markup;
mod request;
mod rows;
mod wide;

use arrow::array::RecordBatch;
use tatami_expr::Filter;
use tatami_runtime::Result;
use tatami_search::{MatchMode, Query, Ranking, Search, Segment, Statistics};

pub(crate) use cache::SearchCache;
pub use distributed::DistributedSearch;
pub use explain::EXPLAIN_COLUMN;
pub use hit::Hit;
pub use markup::SNIPPET_COLUMN;
pub use request::{SearchRequest, SearchResponse};
pub use rows::{HitRows, SCORE_COLUMN};
pub use wide::with_wide_keys;

use crate::Dataset;
use crate::live::RowSet;
use joined::JoinedIndex;

/// A [`SearchRequest`] on a dataset. Its first methods fill the request in, and read nothing. The others run it.
#[derive(Clone)]
#[must_use]
pub struct Searcher<'a> {
    dataset: &'a Dataset,
    request: SearchRequest,
    /// The statistics to score with, if the dataset is a part of a larger one.
    statistics: Option<&'a Statistics>,
}

impl Dataset {
    /// Starts a search. Any text is a valid query.
    pub fn search(&self, query: &str) -> Searcher<'_> {
        self.searcher(SearchRequest::new(query))
    }

    /// Starts a search that is described already.
    pub fn searcher(&self, request: SearchRequest) -> Searcher<'_> {
        Searcher { dataset: self, request, statistics: None }
    }

    /// The rows of one file that `match(text)` is true for.
    pub(crate) fn matching_rows(&self, fragment: usize, text: &str) -> Result<RowSet> {
        let index = self.index_of(fragment)?;
        let query = Query::parse(text, index.spec(), MatchMode::default())?;
        let segments = [Segment { index, first_row: 0, allowed: None, text: Some(&self.fragments()[fragment]) }];
        let words = Search::new(&query, &segments, &self.resources)?.matches(0)?;
        Ok(RowSet::from_words(words, index.rows() as usize))
    }
}

impl Searcher<'_> {
    /// Reads the query as plain words, with every operator off.
    pub fn mode(mut self, mode: MatchMode) -> Self {
        self.request.mode = mode;
        self
    }

    /// Keeps only the rows that pass `filter`. It applies before the top k, and changes no score.
    pub fn filter(mut self, filter: Filter) -> Self {
        self.request.filter = Some(match self.request.filter {
            Some(earlier) => earlier.and(filter),
            None => filter,
        });
        self
    }

    /// Gives these columns after `_score` and `_row`, in place of `_snippet` and the short columns.
    pub fn columns(mut self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.request.columns = Some(names.into_iter().map(|name| name.as_ref().to_owned()).collect());
        self
    }

    /// Skips the best `offset` hits.
    pub fn offset(mut self, offset: usize) -> Self {
        self.request.offset = offset;
        self
    }

    /// Sets how slowly repeats of a word stop adding to the score.
    pub fn k1(mut self, k1: f32) -> Self {
        self.request.k1 = k1;
        self
    }

    /// Sets how much a field's length counts, from 0 to 1.
    pub fn b(mut self, b: f32) -> Self {
        self.request.b = b;
        self
    }

    /// Ends each hit's row with `_explain`.
    pub fn explained(mut self) -> Self {
        self.request.explain = true;
        self
    }

    /// The request so far.
    pub fn request(&self) -> &SearchRequest {
        &self.request
    }

    /// The query as it was understood.
    pub fn query(&self) -> Result<Query> {
        Query::parse(&self.request.query, self.dataset.index_spec()?, self.request.mode)
    }

    /// Answers the request with its own `k`, and counts the matches if it asks for that.
    pub fn run(&self) -> Result<SearchResponse> {
        if self.request.count {
            let (hits, total) = self.hits_and_count(self.request.k)?;
            return Ok(SearchResponse { hits, total: Some(total) });
        }
        Ok(SearchResponse { hits: self.hits(self.request.k)?, total: None })
    }

    /// The best `k` rows, best first.
    pub fn top(&self, k: usize) -> Result<RecordBatch> {
        self.rows(&self.hits(k)?)
    }

    /// The `_row` and score of the best `k` rows, best first.
    pub fn hits(&self, k: usize) -> Result<Vec<Hit>> {
        let ranking = Ranking { k, ..self.request.ranking() };
        self.dataset.hits_of(self.execute(|search| search.top(&ranking))?)
    }

    /// Both [`Searcher::hits`] and [`Searcher::count`], for one look-up of the query's words.
    pub fn hits_and_count(&self, k: usize) -> Result<(Vec<Hit>, u64)> {
        let (hits, count) =
            self.execute(|search| Ok((search.top(&Ranking { k, ..self.request.ranking() })?, search.count()?)))?;
        Ok((self.dataset.hits_of(hits)?, count))
    }

    /// The exact number of matching rows.
    pub fn count(&self) -> Result<u64> {
        self.execute(|search| search.count())
    }

    /// Looks the query up in every searched file, and hands the result to `job`.
    fn execute<T>(&self, job: impl FnOnce(&Search<'_>) -> Result<T>) -> Result<T> {
        let dataset = self.dataset;
        let resources = &dataset.resources;
        dataset.check_not_removed()?;
        self.request.validate()?;
        let query = self.query()?;
        let passing = self.request.filter.as_ref().map(|filter| dataset.passing(filter)).transpose()?;
        let indexes = dataset.indexes()?;
        let files = dataset.shared.search.files.clone();
        let finish = |search: Search<'_>| match self.statistics {
            Some(statistics) => job(&search.with_statistics(statistics)?),
            None => job(&search),
        };
        if let Some(JoinedIndex { index, live }) = dataset.joined(indexes) {
            let passing = passing.as_ref().map(|passing| dataset.joined_rows(passing[files.clone()].iter().map(Some)));
            let allowed = passing.as_ref().or(live.as_ref()).map(RowSet::words);
            // A prefix may stand for too many words in the joined index, though in no single file. Then the search
            // goes file by file.
            if let Ok(search) = Search::new(
                &query,
                &[Segment { index, first_row: dataset.first_position(files.start).0, allowed, text: None }],
                resources,
            ) {
                return finish(search);
            }
        }
        let segment = |file: usize| {
            let allowed = match &passing {
                Some(passing) => Some(passing[file].words()),
                None => dataset.fragments()[file].live()?.map(|live| live.set.words()),
            };
            let first_row = dataset.first_position(file).0;
            Ok(Segment { index: dataset.index_of(file)?, first_row, allowed, text: Some(&dataset.fragments()[file]) })
        };
        let segments = files.map(segment).collect::<Result<Vec<_>>>()?;
        Search::new(&query, &segments, resources).and_then(finish).map_err(|error| error.at(dataset.location()))
    }
}
