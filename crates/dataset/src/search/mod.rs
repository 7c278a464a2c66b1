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
mod stream;
mod wide;

use arrow::array::RecordBatch;
use tatami_expr::Filter;
use tatami_runtime::{Result, fork};
use tatami_search::{MatchMode, Query, Ranking, Search, Segment, Statistics};

pub(crate) use cache::SearchCache;
pub use distributed::DistributedSearch;
pub use explain::EXPLAIN_COLUMN;
pub use hit::Hit;
pub use markup::SNIPPET_COLUMN;
pub use request::{SearchRequest, SearchResponse};
pub use rows::{HitRows, SCORE_COLUMN};
pub use stream::HitBatches;
pub use wide::with_wide_keys;

use crate::Dataset;
use crate::live::RowSet;
use joined::JoinedFiles;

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
        let query = Query::parse(text, index.spec(), MatchMode::default())?.unscored();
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

    /// Fails if the request is one that no rows could answer. It reads no index and no column.
    #[doc(hidden)]
    pub fn check(&self) -> Result<()> {
        self.request.validate()?;
        self.query()?;
        self.request.filter.as_ref().map_or(Ok(()), |filter| self.dataset.passing_in(&[], filter).map(drop))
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
        self.execute_query(Query::unscored, |search| search.count())
    }

    /// Looks the query up in every searched file, and hands the result to `job`.
    fn execute<T>(&self, job: impl FnOnce(&Search<'_>) -> Result<T>) -> Result<T> {
        self.execute_query(|query| query, job)
    }

    /// The same, for what `rewrite` makes of the query.
    fn execute_query<T>(
        &self,
        rewrite: impl FnOnce(Query) -> Query,
        job: impl FnOnce(&Search<'_>) -> Result<T>,
    ) -> Result<T> {
        let dataset = self.dataset;
        let resources = &dataset.resources;
        dataset.check_not_removed()?;
        self.request.validate()?;
        let query = rewrite(self.query()?);
        let passing = self.request.filter.as_ref().map(|filter| dataset.passing(filter)).transpose()?;
        let files = &dataset.shared.search.files;
        let placed = |error: tatami_runtime::Error| error.at(dataset.location());

        if let Some(JoinedFiles { index, live }) = dataset.joined() {
            let passing = passing.as_deref().map(|passing| {
                let _delay = fork::delay();
                passing
                    .joined
                    .get_or_init(|| dataset.joined_rows(files.iter().map(|&file| Some(&passing.by_file[file]))))
            });
            let segment = index.segment(passing.or(live.as_ref()).map(RowSet::words));
            if let Some(search) = index.search(&query, &segment, resources) {
                return self.scored_as_the_whole(search).and_then(|search| job(&search)).map_err(placed);
            }
        }

        let segment = |(&file, &first_row): (&usize, &u64)| {
            let allowed = match &passing {
                Some(passing) => Some(passing.by_file[file].words()),
                None => dataset.fragments()[file].live()?.map(|live| live.set.words()),
            };
            Ok(Segment { index: dataset.index_of(file)?, first_row, allowed, text: Some(&dataset.fragments()[file]) })
        };
        let segments = files.iter().zip(&dataset.indexes()?.first_rows).map(segment).collect::<Result<Vec<_>>>()?;
        let search = Search::new(&query, &segments, resources).and_then(|search| self.scored_as_the_whole(search));
        let search = search.map_err(placed)?;
        let answer = job(&search).map_err(placed)?;
        // The answer stands even if the joining is cut short, or meets damage that this query had no need to read.
        let _ = dataset.learn_from(&search, &segments);
        Ok(answer)
    }

    fn scored_as_the_whole<'s>(&self, search: Search<'s>) -> Result<Search<'s>> {
        match self.statistics {
            Some(statistics) => search.with_statistics(statistics),
            None => Ok(search),
        }
    }
}
