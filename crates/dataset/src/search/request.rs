//! What a search asks for, and what it answers. Every interface fills in the same request.

use std::str::FromStr;

use serde::{Deserialize, Serialize};
use tatami_expr::Filter;
use tatami_runtime::{Error, NamedOptions, OptionValue, Result, message, names, option, unknown_option};
use tatami_search::{Field, IndexSpec, MatchMode, Ranking};

use super::{Facet, Histogram, Hit};

/// The most columns that one search has facets and histograms of.
const MAX_COUNTED_COLUMNS: usize = 32;
/// About two lines of a result page. The manual states it.
const SNIPPET_CHARS: usize = 200;
/// A longer snippet is the text itself, which `columns` gives.
const MAX_SNIPPET_CHARS: usize = 100_000;

/// A search, as data. [`Dataset::searcher`](crate::Dataset::searcher) runs it.
///
/// Each interface has a place of its own for the query, `k`, the filter, the columns, and what it answers with beside
/// the hits: in SQL, `k` is the `LIMIT`. The other fields are [set by name](NamedOptions), so a new one reaches every interface.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SearchRequest {
    /// What to look for. Any text is a valid query. If there is none, `facet`, `histogram`, `sort` and `distinct` go over
    /// all rows.
    pub query: String,
    /// How many hits to give.
    pub k: usize,
    /// The rows that may match. It applies before the top k, and changes no score.
    #[serde(rename = "where", with = "filter_as_text")]
    pub filter: Option<Filter>,
    /// The columns to give after `_score` and `_row`. With `None`, `_snippet` and the columns outside the blob region.
    pub columns: Option<Vec<String>>,
    /// Whether to count all the matching rows too.
    pub count: bool,
    /// The columns whose most frequent values among the matches to give.
    pub facet: Vec<String>,
    /// How many values to give of each.
    pub facet_k: usize,
    /// The columns of numbers or dates to give a histogram of.
    pub histogram: Vec<String>,
    /// Whether to suggest another spelling if a word finds little.
    pub suggest: bool,
    /// How many of the best hits to skip.
    pub offset: usize,
    /// Whether the query has operators, or is plain words.
    #[serde(rename = "match")]
    pub mode: MatchMode,
    /// How slowly repeats of a word stop adding to the score, from 0 to 1000.
    pub k1: f32,
    /// How much a field's length counts, from 0 to 1.
    pub b: f32,
    /// Whether each hit's row ends with `_explain`: the query as it was understood, and the score word by word.
    pub explain: bool,
    /// The column that orders the hits before their scores do.
    pub sort: Option<SortBy>,
    /// The column for each of whose values only the best hit is kept.
    pub distinct: Option<String>,
    /// The key of a row that the hits are to be like, or its `_row` if the dataset has no key.
    pub like: Option<String>,
    /// The same by `_row`, whether or not there is a key.
    pub like_row: Option<u64>,
    /// A vector that the hits are to be near. If the query has words too, the two rankings are fused by reciprocal rank.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub near: Option<Vec<f32>>,
    /// The column of vectors for `near` or `like`, as `COLUMN` or `COLUMN:METRIC`. With `None`, the only one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vector: Option<String>,
    /// Whether words, vectors or both rank the hits. With `None`, all that the request has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retrieval: Option<Retrieval>,
    /// Whether every vector is compared, in place of using the index.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub exact: bool,
    /// The share of the truly nearest rows to find on average. With `None`, 0.95.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recall: Option<f32>,
    /// Whether each word that finds nothing stands for the words that are spelt almost like it.
    pub fuzzy: bool,
    /// The indexed fields that get other weights than the index has.
    pub weights: Vec<Field>,
    /// Whether exact titles and exact spellings rank first.
    pub ranking: RankingMode,
    /// The most characters of a snippet.
    pub snippet: usize,
    /// Whether `_snippet` is plain text, and not HTML.
    pub plain: bool,
}

/// A column to order hits by. It parses from `date`, `date:asc` or `date:desc`. Nulls come last either way.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SortBy {
    /// Its name.
    pub column: String,
    /// Whether the greatest value comes first.
    pub descending: bool,
}

impl FromStr for SortBy {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (column, descending) = match text.rsplit_once(':') {
            Some((column, order)) if order.eq_ignore_ascii_case("desc") => (column, true),
            Some((column, order)) if order.eq_ignore_ascii_case("asc") => (column, false),
            _ => (text, false),
        };
        Ok(Self { column: names::unquote(column), descending })
    }
}

/// What a hit's score is made of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RankingMode {
    /// BM25F, and a bonus that puts first the rows whose title is the query, or that have a word exactly as typed.
    #[default]
    Default,
    /// BM25F alone.
    Bm25f,
}

impl FromStr for RankingMode {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "default" => Ok(Self::Default),
            "bm25f" => Ok(Self::Bm25f),
            _ => Err(Error::usage(format_args!("{name:?} is no ranking")).with_hint("use default or bm25f")),
        }
    }
}

/// What finds the hits of a query that has a vector too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Retrieval {
    /// Its words alone. No embedder is asked.
    Text,
    /// Its vector alone. The words only choose the snippets.
    Vector,
    /// Both, fused by reciprocal rank.
    Hybrid,
}

impl FromStr for Retrieval {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "text" => Ok(Self::Text),
            "vector" => Ok(Self::Vector),
            "hybrid" => Ok(Self::Hybrid),
            _ => Err(Error::usage(format_args!("{name:?} is no retrieval")).with_hint("use text, vector or hybrid")),
        }
    }
}

impl Default for SearchRequest {
    fn default() -> Self {
        let Ranking { k, offset, k1, b } = Ranking::default();
        Self {
            query: String::new(),
            k,
            filter: None,
            columns: None,
            count: false,
            facet: Vec::new(),
            facet_k: k,
            histogram: Vec::new(),
            suggest: false,
            offset,
            mode: MatchMode::default(),
            k1,
            b,
            explain: false,
            sort: None,
            distinct: None,
            like: None,
            like_row: None,
            near: None,
            vector: None,
            retrieval: None,
            exact: false,
            recall: None,
            fuzzy: false,
            weights: Vec::new(),
            ranking: RankingMode::Default,
            snippet: SNIPPET_CHARS,
            plain: false,
        }
    }
}

impl NamedOptions for SearchRequest {
    const NAMES: &[&str] = &[
        "offset",
        "match",
        "k1",
        "b",
        "explain",
        "sort",
        "distinct",
        "like",
        "like_row",
        "fuzzy",
        "weights",
        "ranking",
        "snippet",
        "plain",
        "near",
        "vector",
        "retrieval",
        "exact",
        "recall",
    ];

    fn store(&mut self, name: &str, value: OptionValue) -> Result<()> {
        match name {
            "offset" => self.offset = value.whole_number()?,
            "match" => self.mode = value.parse()?,
            "k1" => self.k1 = value.number()?,
            "b" => self.b = value.number()?,
            "explain" => self.explain = value.flag()?,
            "sort" => self.sort = Some(value.parse()?),
            "distinct" => self.distinct = Some(value.text()?),
            "like" => self.like = Some(value.text()?),
            "like_row" => self.like_row = Some(value.whole_number()? as u64),
            "fuzzy" => self.fuzzy = value.flag()?,
            "weights" => self.weights = Field::list(value)?,
            "ranking" => self.ranking = value.parse()?,
            "snippet" => self.snippet = value.positive_number()?,
            "plain" => self.plain = value.flag()?,
            "near" => self.near = Some(Self::parse_vector(value)?),
            "vector" => self.vector = Some(value.text()?),
            "retrieval" => self.retrieval = Some(value.parse()?),
            "exact" => self.exact = value.flag()?,
            "recall" => self.recall = Some(value.number()?),
            _ => return Err(unknown_option(name, Self::NAMES)),
        }
        Ok(())
    }
}

impl SearchRequest {
    /// A request for the best 10 hits of `query`.
    pub fn new(query: impl Into<String>) -> Self {
        Self { query: query.into(), ..Self::default() }
    }

    /// Reads a value for `near`: a list of numbers, or a JSON array of them.
    #[doc(hidden)]
    pub fn parse_vector(value: OptionValue) -> Result<Vec<f32>> {
        match value {
            OptionValue::Text(text) => serde_json::from_str(&text)
                .map_err(|_| Error::usage("it is not a JSON array of numbers, such as [0.1, -0.4]")),
            list => list.list()?.into_iter().map(|item| OptionValue::Text(item).number()).collect(),
        }
    }

    /// Fails if no dataset could answer it. Every search checks this first.
    pub fn validate(&self) -> Result<()> {
        self.validate_given(self.near.is_some())
    }

    /// The same, for a request that is yet to be given a vector in `near`.
    pub fn validate_as_near(&self) -> Result<()> {
        self.validate_given(true)
    }

    fn validate_given(&self, has_vector: bool) -> Result<()> {
        if self.counted_columns().count() > MAX_COUNTED_COLUMNS {
            return Err(Error::limit(format_args!(
                "a search has facets and histograms of at most {MAX_COUNTED_COLUMNS} columns"
            )));
        }
        if self.snippet > MAX_SNIPPET_CHARS {
            return Err(Error::limit(message![option("snippet"), format!(" is at most {MAX_SNIPPET_CHARS}")]));
        }
        if !self.weights.is_empty() {
            IndexSpec::new(self.weights.clone()).validate()?;
        }
        self.validate_vector_options(has_vector)?;
        self.ranking().validate()
    }

    fn validate_vector_options(&self, has_vector: bool) -> Result<()> {
        if has_vector && self.is_like() {
            return Err(Error::usage(message![option("near"), " and ", option("like"), " cannot both be given"]));
        }
        let is_by_text = self.retrieval == Some(Retrieval::Text);
        if has_vector && is_by_text {
            return Err(Error::usage(message![
                option("near"),
                " has no use with ",
                option("retrieval").choose("text")
            ]));
        }
        let given = [
            ("vector", self.vector.is_some()),
            ("retrieval", self.retrieval.is_some()),
            ("exact", self.exact),
            ("recall", self.recall.is_some()),
        ];
        match given.into_iter().find(|(_, is_given)| *is_given) {
            Some((name, _)) if !has_vector && !self.is_like() && !is_by_text => {
                let cause = message![option(name), " needs ", option("near"), ", ", option("like"), " or an embedder"];
                Err(Error::usage(cause))
            }
            _ => Ok(()),
        }
    }

    /// Whether the hits are simply those with the best scores.
    pub fn is_by_score_alone(&self) -> bool {
        self.sort.is_none() && self.distinct.is_none()
    }

    /// Whether it has no query, and so is about every row. It then needs no index.
    pub fn is_about_all_rows(&self) -> bool {
        let goes_by_value = !self.is_by_score_alone() || self.counted_columns().next().is_some();
        goes_by_value && !self.has_words() && !self.is_like() && self.near.is_none()
    }

    /// Whether the query is more than spaces.
    pub fn has_words(&self) -> bool {
        !self.query.trim().is_empty()
    }

    /// Whether the query's words help to rank the hits.
    pub fn ranks_by_words(&self) -> bool {
        self.has_words() && self.retrieval != Some(Retrieval::Vector)
    }

    pub(crate) fn is_like(&self) -> bool {
        self.like.is_some() || self.like_row.is_some()
    }

    /// Those of the facets, and then those of the histograms.
    pub(super) fn counted_columns(&self) -> impl Iterator<Item = &String> {
        self.facet.iter().chain(&self.histogram)
    }

    pub(super) fn ranking(&self) -> Ranking {
        Ranking { k: self.k, offset: self.offset, k1: self.k1, b: self.b }
    }
}

/// What a search found. [`Searcher::rows`](super::Searcher::rows) fetches the hits' columns, as many at a time as the
/// caller has room for.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SearchResponse {
    /// The `_row` and score of each hit, best first.
    pub hits: Vec<Hit>,
    /// The exact number of matching rows, if the request asked for the count.
    pub total: Option<u64>,
    /// One for each column that the request named.
    pub facets: Vec<Facet>,
    /// Likewise.
    pub histograms: Vec<Histogram>,
    /// The query as it was probably meant, if the request asked for that and some word finds little.
    pub suggestion: Option<String>,
}

/// A filter is serialised as the SQL that it prints as.
mod filter_as_text {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};
    use tatami_expr::Filter;

    pub fn serialize<S: Serializer>(filter: &Option<Filter>, serializer: S) -> Result<S::Ok, S::Error> {
        filter.as_ref().map(Filter::to_string).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Filter>, D::Error> {
        let text = Option::<String>::deserialize(deserializer)?;
        text.as_deref().map(Filter::parse).transpose().map_err(D::Error::custom)
    }
}
