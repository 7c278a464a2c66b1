//! Answers a whole request. The parts of a distributed search find what one machine would, and their findings are merged.

use tatami_runtime::Result;
use tatami_search::{Ranking, ScoredRow};

use super::by_value::{Facet, Histogram, ValueCounts};
use super::matches::Matches;
use super::{Hit, SearchResponse, Searcher};

/// What the indexes and columns say to a request.
pub(super) struct Findings {
    pub hits: Vec<Hit>,
    pub total: Option<u64>,
    /// For each of the request's [counted columns](super::SearchRequest::counted_columns).
    pub value_counts: Vec<ValueCounts>,
    /// The terms that a suggestion may replace.
    pub rare_terms: Vec<(String, u64)>,
}

impl Searcher<'_> {
    /// Answers the request with its own `k`, and with the count, facets, histograms and suggestion that it asks for.
    pub fn run(&self) -> Result<SearchResponse> {
        self.respond(self.find()?)
    }

    /// The `k` most frequent values of each of these columns among the matches. With no query, all rows match.
    pub fn facets(mut self, columns: impl IntoIterator<Item = impl AsRef<str>>, k: usize) -> Result<Vec<Facet>> {
        self.request.facet = columns.into_iter().map(|name| name.as_ref().to_owned()).collect();
        self.request.facet_k = k;
        self.request.k = 0;
        Ok(self.run()?.facets)
    }

    /// Whether the clauses that change only scores are needed: for hits, or to suggest other words for them.
    pub(super) fn needs_whole_query(&self) -> bool {
        self.request.k > 0 || self.request.suggest
    }

    pub(super) fn find(&self) -> Result<Findings> {
        let request = &self.request;
        self.with_matches(request.k, self.needs_whole_query(), |matches, query| {
            let count_values = |column: &String| self.dataset.count_values(column, matches);
            Ok(Findings {
                hits: self.dataset.hits_of(self.top_of(matches, &request.ranking())?)?,
                total: request.count.then(|| matches.count()).transpose()?,
                value_counts: request.counted_columns().map(count_values).collect::<Result<_>>()?,
                rare_terms: match (matches, query) {
                    (Matches::Found(search), Some(query)) if request.suggest => self.rare_terms(query, search),
                    _ => Vec::new(),
                },
            })
        })
    }

    pub(super) fn respond(&self, findings: Findings) -> Result<SearchResponse> {
        let request = &self.request;
        let Findings { hits, total, value_counts, rare_terms } = findings;
        let mut value_counts = value_counts.into_iter();
        let facets = request
            .facet
            .iter()
            .zip(value_counts.by_ref())
            .map(|(column, counts)| counts.most_frequent(column, request.facet_k));
        let facets = facets.collect::<Result<_>>()?;
        let histograms = request
            .histogram
            .iter()
            .zip(value_counts)
            .map(|(column, counts)| Histogram::of(counts.into_facet(column)?));
        Ok(SearchResponse {
            hits,
            total,
            facets,
            histograms: histograms.collect::<Result<_>>()?,
            suggestion: self.suggestion_for(&rare_terms)?,
        })
    }

    pub(super) fn top_of(&self, matches: &Matches, ranking: &Ranking) -> Result<Vec<ScoredRow>> {
        match matches {
            Matches::Found(search) if self.request.is_by_score_alone() => search.top(ranking),
            Matches::Candidates(candidates) if self.request.is_by_score_alone() => {
                let mut best = candidates.clone();
                best.sort_unstable_by(ScoredRow::best_first);
                Ok(best.into_iter().skip(ranking.offset).take(ranking.k).collect())
            }
            _ => self.top_by_value(matches, ranking),
        }
    }

    /// Fails unless the columns that the request goes by are fit for that.
    pub(super) fn check_columns(&self) -> Result<()> {
        let Self { dataset, request, .. } = self;
        for column in &request.histogram {
            Histogram::check(column, &dataset.type_to_go_by(column, "histogram")?)?;
        }
        let facets = request.facet.iter().map(|column| (column, "facet"));
        let sort = request.sort.iter().map(|by| (&by.column, "sort"));
        let distinct = request.distinct.iter().map(|column| (column, "distinct"));
        facets
            .chain(sort)
            .chain(distinct)
            .try_for_each(|(column, option)| dataset.type_to_go_by(column, option).map(drop))
    }
}
