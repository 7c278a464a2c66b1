//! The query that a request comes to. With `fuzzy` or `like`, that depends on the words that the rows have.

use std::borrow::Cow;
use std::collections::BTreeMap;

use arrow::array::StringArray;
use serde::{Deserialize, Serialize};
use tatami_runtime::{Error, Result};
use tatami_search::query::QueryNode;
use tatami_search::{Analyser, IndexSpec, MatchMode, Query};

use super::{RankingMode, Searcher};
use crate::fragment::once;
use crate::{FindOptions, ROW_COLUMN};

/// How many of a row's terms are searched for to find rows like it. The manual states it.
const LIKE_TERMS: usize = 25;
/// They are chosen among so many of its most frequent ones.
const LIKE_CANDIDATES: usize = 1024;
/// The most rows that a key may have, as those of one text's chunks.
const MAX_LIKE_ROWS: usize = 1024;

/// What is chosen once for the whole source, so that all machines of a search ask the same.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Choices {
    analyser: Analyser,
    /// The terms that find nothing, and so become fuzzy.
    fuzzy: Vec<String>,
    /// The terms to find similar rows by, with their weights.
    similar: Vec<(String, f32)>,
    /// The `_row` of the rows that those are from. They are no hits.
    pub like_rows: Vec<u64>,
}

impl Searcher<'_> {
    /// The query as it was understood.
    pub fn query(&self) -> Result<Query> {
        let request = &self.request;
        let (query, spec) = self.parse_and_extend()?;
        let query = query.with_weights(&request.weights, &spec)?;
        Ok(match (request.ranking, request.mode) {
            (RankingMode::Bm25f, _) => query.without_preferences(),
            (RankingMode::Default, MatchMode::Syntax) => query.preferring_title(&request.query, &spec),
            (RankingMode::Default, _) => query,
        })
    }

    /// A query that finds the same rows, and is quicker if no score is wanted.
    pub(super) fn unscored_query(&self) -> Result<Query> {
        let (query, spec) = self.parse_and_extend()?;
        Ok(query.with_weights(&self.request.weights, &spec)?.unscored())
    }

    fn parse_and_extend(&self) -> Result<(Query, Cow<'_, IndexSpec>)> {
        let request = &self.request;
        let mut spec = Cow::Borrowed(self.dataset.index_spec()?);
        if !request.fuzzy && !request.is_like() && self.choices.get().is_none() {
            return Ok((Query::parse(&request.query, &spec, request.mode)?, spec));
        }
        let choices = self.choices()?;
        spec.to_mut().analyser = choices.analyser;
        let mut query = Query::parse(&request.query, &spec, request.mode)?.with_fuzzy(&choices.fuzzy, &spec)?;
        // The hits must match a query that was typed, also one that matches nothing, such as `-draft`.
        let matches_nothing = request.has_words() && *query.root() == QueryNode::NOTHING;
        if request.is_like() && !matches_nothing {
            query = query.with_terms(&choices.similar);
        }
        Ok((query, spec))
    }

    pub(super) fn choices(&self) -> Result<&Choices> {
        once(&self.choices, || {
            let spec = self.dataset.index_spec()?;
            let like_rows = self.like_rows()?;
            Ok(Choices {
                analyser: spec.analyser,
                fuzzy: if self.request.fuzzy { self.missing_terms(spec)? } else { Vec::new() },
                similar: self.telling_terms(spec, &like_rows)?,
                like_rows,
            })
        })
    }

    /// How many rows have each term of `query`.
    fn doc_freqs(&self, query: &Query) -> Result<BTreeMap<String, u64>> {
        let owned = |(term, rows): (&str, u64)| (term.to_owned(), rows);
        self.dataset.search("").execute_query(query, |search| Ok(search.doc_freqs().map(owned).collect()))
    }

    fn missing_terms(&self, spec: &IndexSpec) -> Result<Vec<String>> {
        let query = Query::parse(&self.request.query, spec, self.request.mode)?;
        let doc_freqs = self.doc_freqs(&query)?;
        Ok(query.plain_terms().into_iter().filter(|&term| doc_freqs.get(term) == Some(&0)).map(str::to_owned).collect())
    }

    pub(super) fn like_rows(&self) -> Result<Vec<u64>> {
        let mut rows = Vec::from_iter(self.request.like_row);
        if let Some(key) = &self.request.like {
            let by = self.dataset.key().unwrap_or(ROW_COLUMN);
            let options = FindOptions { by: Some(by), max_rows: Some(MAX_LIKE_ROWS) };
            let found = self.dataset.find(&StringArray::from(vec![key.as_str()]), options)?.rows;
            if found.is_empty() {
                return Err(Error::usage(format_args!("no row has the {by} {key:?}, so none is like it")));
            }
            rows.extend(found);
        }
        Ok(rows)
    }

    /// The terms that set these rows apart, by their count there times their idf.
    fn telling_terms(&self, spec: &IndexSpec, rows: &[u64]) -> Result<Vec<(String, f32)>> {
        if rows.is_empty() {
            return Ok(Vec::new());
        }
        let text = self.dataset.indexed_text(rows)?;
        let mut counts = BTreeMap::<String, f32>::new();
        for (field, text) in (0..rows.len()).flat_map(|row| text.texts(row)) {
            self.dataset.resources.cancel.check()?;
            for (term, _) in spec.analyser.terms(text, spec.stem) {
                *counts.entry(term).or_default() += spec.fields[field].weight;
            }
        }
        let mut terms = heaviest(counts.into_iter().collect(), LIKE_CANDIDATES);
        let doc_freqs = self.doc_freqs(&Query::parse("", spec, MatchMode::Any)?.with_terms(&terms))?;
        let all_rows = self.dataset.searched_rows() as f32;
        terms.retain_mut(|(term, weight)| {
            let doc_freq = doc_freqs.get(term).copied().unwrap_or(0);
            *weight = weight.sqrt() * (all_rows / doc_freq as f32).ln_1p();
            // A term that no other row has finds nothing.
            doc_freq > 1
        });
        let mut terms = heaviest(terms, LIKE_TERMS);
        let most = terms.first().map_or(1.0, |&(_, weight)| weight);
        terms.iter_mut().for_each(|(_, weight)| *weight = (*weight / most * 100.0).ceil() / 100.0);
        Ok(terms)
    }
}

/// On a tie, the earlier term stays.
fn heaviest(mut terms: Vec<(String, f32)>, count: usize) -> Vec<(String, f32)> {
    terms.sort_by(|a, b| b.1.total_cmp(&a.1));
    terms.truncate(count);
    terms
}
