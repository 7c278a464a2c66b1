//! Ranked search over all the files of a dataset.

mod batch;
mod by_value;
mod cache;
mod distributed;
mod execute;
mod explain;
mod hit;
mod hybrid;
mod joined;
mod markup;
mod matches;
mod near;
mod query;
mod request;
mod respond;
mod rows;
mod stream;
mod suggest;
mod wide;

use std::sync::OnceLock;

use arrow::array::RecordBatch;
use tatami_expr::Filter;
use tatami_runtime::Result;
use tatami_search::{Field, MatchMode, Query, Ranking, Search, Segment, Statistics};

pub use batch::BatchQuery;
pub use by_value::{Facet, Histogram};
pub(crate) use cache::SearchCache;
pub use distributed::DistributedSearch;
pub use explain::EXPLAIN_COLUMN;
pub use hit::Hit;
pub use hybrid::Ranks;
pub use markup::{SNIPPET_COLUMN, snippet_column};
pub use request::{RankingMode, Retrieval, SearchRequest, SearchResponse, SortBy};
pub use rows::{HitRows, SCORE_COLUMN};
pub use stream::HitBatches;
pub use wide::with_wide_keys;

use crate::Dataset;
use crate::live::RowSet;
use hybrid::Rankings;
use query::Choices;

/// A [`SearchRequest`] on a dataset. Its first methods fill the request in, and read nothing. The others run it.
#[derive(Clone)]
#[must_use]
pub struct Searcher<'a> {
    dataset: &'a Dataset,
    request: SearchRequest,
    /// The statistics to score with, if the dataset is a part of a larger one.
    statistics: Option<&'a Statistics>,
    choices: OnceLock<Choices>,
    /// The halves of a search by vector, if other machines have found them.
    merged_rankings: Option<&'a Rankings>,
}

impl Dataset {
    /// Starts a search. Any text is a valid query.
    pub fn search(&self, query: &str) -> Searcher<'_> {
        self.searcher(SearchRequest::new(query))
    }

    /// Starts a search that is described already.
    pub fn searcher(&self, request: SearchRequest) -> Searcher<'_> {
        Searcher { dataset: self, request, statistics: None, choices: OnceLock::new(), merged_rankings: None }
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

impl<'a> Searcher<'a> {
    pub(crate) fn dataset(&self) -> &'a Dataset {
        self.dataset
    }

    /// Reads the query as plain words, with every operator off.
    pub fn mode(mut self, mode: MatchMode) -> Self {
        self.request.mode = mode;
        self.choices.take();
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

    /// Orders the hits by a column, and then by score.
    pub fn sort(mut self, by: SortBy) -> Self {
        self.request.sort = Some(by);
        self
    }

    /// Keeps only the best hit for each value of a column.
    pub fn distinct(mut self, column: &str) -> Self {
        self.request.distinct = Some(column.to_owned());
        self
    }

    /// Finds rows like the one with this key, or with this `_row` if the dataset has no key.
    pub fn like(mut self, key: impl ToString) -> Self {
        self.request.like = Some(key.to_string());
        self.choices.take();
        self
    }

    /// Ranks rows by how near their vectors are to this one. If the query has words too, the two rankings are fused.
    pub fn near(mut self, vector: impl Into<Vec<f32>>) -> Self {
        self.request.near = Some(vector.into());
        self
    }

    /// Names the column of vectors to search, as `COLUMN` or `COLUMN:METRIC`.
    pub fn vector(mut self, column: &str) -> Self {
        self.request.vector = Some(column.to_owned());
        self
    }

    /// Chooses whether words, vectors or both rank the hits.
    pub fn retrieval(mut self, retrieval: Retrieval) -> Self {
        self.request.retrieval = Some(retrieval);
        self
    }

    /// Compares every vector, in place of using the index.
    pub fn exact(mut self) -> Self {
        self.request.exact = true;
        self
    }

    /// Sets the share of the truly nearest rows to find on average.
    pub fn recall(mut self, recall: f32) -> Self {
        self.request.recall = Some(recall);
        self
    }

    /// Forgives slips in each word that finds nothing.
    pub fn fuzzy(mut self) -> Self {
        self.request.fuzzy = true;
        self.choices.take();
        self
    }

    /// Gives an indexed field another weight than the index has.
    pub fn weight(mut self, field: &str, weight: f32) -> Self {
        self.request.weights.push(Field { name: field.to_owned(), weight });
        self
    }

    /// Sets whether exact titles and exact spellings rank first.
    pub fn ranking(mut self, ranking: RankingMode) -> Self {
        self.request.ranking = ranking;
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

    /// Fails if the request is one that no rows could answer.
    #[doc(hidden)]
    pub fn check(&self) -> Result<()> {
        self.request.validate()?;
        self.check_columns()?;
        if self.needs_text_index()? {
            self.query()?;
        }
        if self.is_by_vector()? {
            self.vector_spec()?;
        }
        self.request.filter.as_ref().map_or(Ok(()), |filter| self.dataset.passing_in(&[], filter).map(drop))
    }

    /// The best `k` rows, best first.
    pub fn top(&self, k: usize) -> Result<RecordBatch> {
        self.rows(&self.hits(k)?)
    }

    /// The `_row` and score of the best `k` rows, best first.
    pub fn hits(&self, k: usize) -> Result<Vec<Hit>> {
        let ranking = Ranking { k, ..self.request.ranking() };
        self.dataset.hits_of(self.with_matches(k, true, |matches, _| self.top_of(matches, &ranking))?)
    }

    /// Both [`Searcher::hits`] and [`Searcher::count`], for one look-up of the query's words.
    pub fn hits_and_count(&self, k: usize) -> Result<(Vec<Hit>, u64)> {
        let ranking = Ranking { k, ..self.request.ranking() };
        let (hits, count) =
            self.with_matches(k, true, |matches, _| Ok((self.top_of(matches, &ranking)?, matches.count()?)))?;
        Ok((self.dataset.hits_of(hits)?, count))
    }

    /// The exact number of matching rows.
    pub fn count(&self) -> Result<u64> {
        self.with_matches(0, false, |matches, _| matches.count())
    }
}
