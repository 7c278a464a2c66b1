//! One ranking from many machines, in two rounds. The caller carries the messages, and need not look into them.
//!
//! 1. Each worker gives the [statistics](DistributedSearch::statistics) of its [part](Dataset::searching_files), and
//!    the driver [sums](DistributedSearch::merge_statistics) them.
//! 2. Each worker gives its best [hits](DistributedSearch::hits) by those sums, so that it scores as the whole would,
//!    and the driver [keeps the best](DistributedSearch::merge_hits) of them all.

use arrow::array::RecordBatch;
use serde::de::DeserializeOwned;
use tatami_runtime::{Error, Result};
use tatami_search::Statistics;

use super::{Hit, SearchRequest, SearchResponse, Searcher};
use crate::Dataset;
use crate::wire::{MessageKind, unreadable};

/// Some queries, and the request that each of them is searched with.
#[derive(Clone, Debug, PartialEq)]
pub struct DistributedSearch {
    request: SearchRequest,
    queries: Vec<String>,
}

impl DistributedSearch {
    /// Each of `queries` stands in turn in place of the request's own.
    pub fn new(request: SearchRequest, queries: Vec<String>) -> Result<Self> {
        request.validate()?;
        Ok(Self { request, queries })
    }

    /// The message that tells a worker what to search for.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        // As JSON, a new option needs no new version: a worker that does not know it refuses it by name.
        let request = serde_json::to_string(&self.request).map_err(Error::internal)?;
        MessageKind::Search.encode(&(request, &self.queries))
    }

    /// Reads that message.
    pub fn from_bytes(message: &[u8]) -> Result<Self> {
        let (request, queries): (String, Vec<String>) = MessageKind::Search.decode(message)?;
        Self::new(serde_json::from_str(&request).map_err(unreadable)?, queries)
    }

    /// On a worker: what `part` adds to the scoring of each query.
    pub fn statistics(&self, part: &Dataset) -> Result<Vec<u8>> {
        let statistics = part
            .searcher(self.request.clone())
            .each_query(&self.queries, |_, searcher| searcher.execute(|search| Ok(search.statistics())))?;
        MessageKind::Statistics.encode(&statistics)
    }

    /// On the driver: the statistics of the whole, from those of every part.
    pub fn merge_statistics(&self, parts: &[impl AsRef<[u8]>]) -> Result<Vec<u8>> {
        let mut sums = vec![Statistics::default(); self.queries.len()];
        for part in parts {
            let part: Vec<Statistics> = self.one_for_each_query(MessageKind::Statistics, part.as_ref())?;
            for (sum, statistics) in sums.iter_mut().zip(&part) {
                sum.merge(statistics)?;
            }
        }
        sums.iter_mut().for_each(Statistics::end_merging);
        MessageKind::Statistics.encode(&sums)
    }

    /// On a worker: the hits of `part` for each query, scored by the statistics of the whole.
    pub fn hits(&self, part: &Dataset, statistics: &[u8]) -> Result<Vec<u8>> {
        let statistics: Vec<Statistics> = self.one_for_each_query(MessageKind::Statistics, statistics)?;
        // The hits that the offset skips may all come from this part.
        let k = self.request.k.saturating_add(self.request.offset);
        let searcher = part.searcher(SearchRequest { k, offset: 0, ..self.request.clone() });
        let responses = searcher.each_query(&self.queries, move |query, searcher| {
            Searcher { statistics: Some(&statistics[query]), ..searcher }.run()
        })?;
        MessageKind::Hits.encode(&responses)
    }

    /// On the driver: what [`Searcher::run`] gives for each query on the whole, from the hits of every part.
    pub fn merge_responses(&self, parts: &[impl AsRef<[u8]>]) -> Result<Vec<SearchResponse>> {
        let SearchRequest { k, offset, count, .. } = self.request;
        let mut merged = vec![SearchResponse { hits: Vec::new(), total: count.then_some(0) }; self.queries.len()];
        for part in parts {
            let responses: Vec<SearchResponse> = self.one_for_each_query(MessageKind::Hits, part.as_ref())?;
            for (merged, response) in merged.iter_mut().zip(responses) {
                merged.hits.extend(response.hits);
                merged.total = merged.total.zip(response.total).map(|(sum, total)| sum.saturating_add(total));
            }
        }
        for SearchResponse { hits, .. } in &mut merged {
            hits.sort_unstable_by(Hit::best_first);
            hits.drain(..offset.min(hits.len()));
            hits.truncate(k);
        }
        Ok(merged)
    }

    /// On the driver: what [`Searcher::top_of_each`] gives for `whole`, from the hits of every part.
    pub fn merge_hits(&self, whole: &Dataset, parts: &[impl AsRef<[u8]>]) -> Result<Vec<RecordBatch>> {
        let responses = self.merge_responses(parts)?;
        let searcher = whole.searcher(self.request.clone());
        let answers =
            searcher.each_query(&self.queries, move |query, searcher| searcher.rows(&responses[query].hits))?;
        searcher.with_query_column(answers)
    }

    fn one_for_each_query<T: DeserializeOwned>(&self, kind: MessageKind, message: &[u8]) -> Result<Vec<T>> {
        let answers: Vec<T> = kind.decode(message)?;
        if answers.len() != self.queries.len() {
            return Err(unreadable(format_args!("it answers {} queries of {}", answers.len(), self.queries.len())));
        }
        Ok(answers)
    }
}
