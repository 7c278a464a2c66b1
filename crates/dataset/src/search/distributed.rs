//! One ranking from many machines, in two rounds. The caller carries the messages, and need not look into them.
//!
//! 1. Each worker gives the [statistics](DistributedSearch::statistics) of its [part](Dataset::searching_files), and
//!    the driver [sums](DistributedSearch::merge_statistics) them.
//! 2. Each worker gives its best [hits](DistributedSearch::hits) by those sums, so that it scores as the whole would,
//!    and the driver [keeps the best](DistributedSearch::merge_hits) of them all.
//!
//! In a search by vector, workers give the best rows of each half, and the driver fuses those.

use arrow::array::RecordBatch;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tatami_runtime::{Error, Result};
use tatami_search::Statistics;

use super::by_value::ValueCounts;
use super::hybrid::Rankings;
use super::matches::Matches;
use super::query::Choices;
use super::respond::Findings;
use super::{BatchQuery, Hit, SearchRequest, SearchResponse, Searcher};
use crate::Dataset;
use crate::wire::{MessageKind, unreadable};

/// Some queries, and the request that each of them is searched with.
#[derive(Clone, Debug, PartialEq)]
pub struct DistributedSearch {
    request: SearchRequest,
    queries: Vec<BatchQuery>,
    /// For each query that reads the full-text index.
    choices: Vec<Option<Choices>>,
}

/// The [`Findings`] of one worker for one query.
#[derive(Default, Serialize, Deserialize)]
struct PartFindings {
    /// A search by vector has only these.
    rankings: Option<Rankings>,
    hits: Vec<Hit>,
    total: Option<u64>,
    /// It has every value, since one that is frequent in no part may be so in the whole.
    value_counts: Vec<(Vec<u8>, Vec<u64>)>,
    rare_terms: Vec<(String, u64)>,
}

impl DistributedSearch {
    /// On the driver: a search of `whole`. Each of `queries` stands in turn in place of the request's own.
    pub fn new(whole: &Dataset, request: SearchRequest, queries: Vec<String>) -> Result<Self> {
        Self::of_batch(whole, request, queries.into_iter().map(BatchQuery::from).collect())
    }

    /// The same, for queries that may have vectors.
    pub fn of_batch(whole: &Dataset, request: SearchRequest, queries: Vec<BatchQuery>) -> Result<Self> {
        request.for_query(queries.first().cloned().unwrap_or_default()).validate()?;
        let choices = whole.searcher(request.clone()).each_query(&queries, |_, searcher| {
            let searcher = if searcher.is_by_vector()? { searcher.text_half() } else { searcher };
            let has_query = searcher.request.has_words() || searcher.request.is_like();
            let needs_choices = has_query && searcher.dataset.has_index()?;
            needs_choices.then(|| searcher.choices().cloned()).transpose()
        })?;
        Ok(Self { request, queries, choices })
    }

    /// The message that tells a worker what to search for.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        // As JSON, a new option needs no new version: a worker that does not know it refuses it by name.
        let request = serde_json::to_string(&self.request).map_err(Error::internal)?;
        MessageKind::Search.encode(&(request, &self.queries, &self.choices))
    }

    /// Reads that message.
    pub fn from_bytes(message: &[u8]) -> Result<Self> {
        let (request, queries, choices): (String, Vec<_>, Vec<_>) = MessageKind::Search.decode(message)?;
        if choices.len() != queries.len() {
            return Err(unreadable("some of its queries are incomplete"));
        }
        Ok(Self { request: serde_json::from_str(&request).map_err(unreadable)?, queries, choices })
    }

    /// On a worker: what `part` adds to the scoring of each query.
    pub fn statistics(&self, part: &Dataset) -> Result<Vec<u8>> {
        let statistics = self.each_query(part, self.part_request(), |_, searcher| {
            if searcher.is_by_vector()? {
                let of_words = || searcher.text_half().execute(|search| Ok(search.statistics()));
                return if searcher.request.ranks_by_words() { of_words() } else { Ok(Statistics::default()) };
            }
            searcher.with_matches(searcher.request.k, searcher.needs_whole_query(), |matches, _| match matches {
                Matches::Found(search) => Ok(search.statistics()),
                Matches::All(..) | Matches::Candidates(_) => Ok(Statistics::default()),
            })
        })?;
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
        let findings = self.each_query(part, self.part_request(), move |query, searcher| {
            let searcher = Searcher { statistics: Some(&statistics[query]), ..searcher };
            if searcher.is_by_vector()? {
                let rankings = Some(searcher.rankings(searcher.request.k)?);
                return Ok(PartFindings { rankings, ..PartFindings::default() });
            }
            let Findings { hits, total, value_counts, mut rare_terms } = searcher.find()?;
            // A part with no rows takes over no statistics, so every term is rare to it.
            if searcher.dataset.searched_rows() == 0 {
                rare_terms.clear();
            }
            let value_counts = value_counts.into_iter().map(ValueCounts::into_message).collect::<Result<_>>()?;
            Ok(PartFindings { rankings: None, hits, total, value_counts, rare_terms })
        })?;
        MessageKind::Hits.encode(&findings)
    }

    /// On the driver: what [`Searcher::run`] gives for each query on `whole`, from the hits of every part.
    pub fn merge_responses(&self, whole: &Dataset, parts: &[impl AsRef<[u8]>]) -> Result<Vec<SearchResponse>> {
        let by_part = self.read_findings(parts)?;
        self.each_query(whole, self.request.clone(), move |query, searcher| {
            with_merged(searcher, &by_part, query, |searcher, findings| searcher.respond(findings))
        })
    }

    /// On the driver: what [`Searcher::top_of_each`] gives for `whole`, from the hits of every part.
    pub fn merge_hits(&self, whole: &Dataset, parts: &[impl AsRef<[u8]>]) -> Result<Vec<RecordBatch>> {
        let by_part = self.read_findings(parts)?;
        let rows = move |query, searcher: Searcher<'_>| {
            with_merged(searcher, &by_part, query, |searcher, findings| searcher.rows(&findings.hits))
        };
        whole.searcher(self.request.clone()).with_query_column(self.each_query(whole, self.request.clone(), rows)?)
    }

    /// The hits that the offset skips may all come from one part.
    fn part_request(&self) -> SearchRequest {
        SearchRequest { k: self.request.k.saturating_add(self.request.offset), offset: 0, ..self.request.clone() }
    }

    /// Like [`Searcher::each_query`], with the choices that the driver made.
    fn each_query<T: Send + 'static>(
        &self,
        dataset: &Dataset,
        request: SearchRequest,
        job: impl Fn(usize, Searcher<'_>) -> Result<T> + Send + Sync + 'static,
    ) -> Result<Vec<T>> {
        let choices = self.choices.clone();
        dataset.searcher(request).each_query(&self.queries, move |query, searcher| {
            job(query, Searcher { choices: choices[query].clone().map(Into::into).unwrap_or_default(), ..searcher })
        })
    }

    fn read_findings(&self, parts: &[impl AsRef<[u8]>]) -> Result<Vec<Vec<PartFindings>>> {
        parts.iter().map(|part| self.one_for_each_query(MessageKind::Hits, part.as_ref())).collect()
    }

    fn one_for_each_query<T: DeserializeOwned>(&self, kind: MessageKind, message: &[u8]) -> Result<Vec<T>> {
        let answers: Vec<T> = kind.decode(message)?;
        if answers.len() != self.queries.len() {
            return Err(unreadable(format_args!("it answers {} queries of {}", answers.len(), self.queries.len())));
        }
        Ok(answers)
    }
}

/// Hands `job` what `whole` would find for one query, from what each part found for each query.
fn with_merged<T>(
    whole: Searcher<'_>,
    by_part: &[Vec<PartFindings>],
    query: usize,
    job: impl FnOnce(&Searcher<'_>, Findings) -> Result<T>,
) -> Result<T> {
    if !whole.is_by_vector()? {
        return job(&whole, merge(&whole, by_part, query)?);
    }
    let parts = by_part.iter().filter_map(|part| part[query].rankings.as_ref());
    let rankings = Rankings::merge(parts, whole.depth(whole.request.k));
    let whole = Searcher { merged_rankings: Some(&rankings), ..whole };
    job(&whole, whole.find()?)
}

/// The findings of a search by words.
fn merge(whole: &Searcher<'_>, by_part: &[Vec<PartFindings>], query: usize) -> Result<Findings> {
    let parts = || by_part.iter().map(|part| &part[query]);
    let mut value_counts = Vec::new();
    for (index, column) in whole.request.counted_columns().enumerate() {
        let data_type = whole.dataset.type_to_go_by(column, "facet")?;
        value_counts.push(ValueCounts::sum(&data_type, parts().filter_map(|part| part.value_counts.get(index)))?);
    }
    Ok(Findings {
        hits: whole.best_by_value(parts().flat_map(|part| &part.hits).copied().collect())?,
        total: whole.request.count.then(|| parts().filter_map(|part| part.total).fold(0, u64::saturating_add)),
        value_counts,
        rare_terms: parts().map(|part| &part.rare_terms).max_by_key(|terms| terms.len()).cloned().unwrap_or_default(),
    })
}
