//! What a search asks for, and what it answers. Every interface fills in the same request.

use serde::{Deserialize, Serialize};
use tatami_expr::Filter;
use tatami_runtime::{NamedOptions, OptionValue, Result, unknown_option};
use tatami_search::{MatchMode, Ranking};

use super::Hit;

/// A search, as data. [`Dataset::searcher`](crate::Dataset::searcher) runs it.
///
/// Each interface has a place of its own for the query, `k`, the filter, the columns and the count: in SQL, `k` is the
/// `LIMIT`. The other fields are [set by name](NamedOptions), so a new one reaches every interface.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SearchRequest {
    /// What to look for. Any text is a valid query.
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
            offset,
            mode: MatchMode::default(),
            k1,
            b,
            explain: false,
        }
    }
}

impl NamedOptions for SearchRequest {
    const NAMES: &[&str] = &["offset", "match", "k1", "b", "explain"];

    fn store(&mut self, name: &str, value: OptionValue) -> Result<()> {
        match name {
            "offset" => self.offset = value.whole_number()?,
            "match" => self.mode = value.parse()?,
            "k1" => self.k1 = value.number()?,
            "b" => self.b = value.number()?,
            "explain" => self.explain = value.flag()?,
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

    /// Fails if no dataset could answer it. Every search checks this first.
    pub fn validate(&self) -> Result<()> {
        self.ranking().validate()
    }

    pub(super) fn ranking(&self) -> Ranking {
        Ranking { k: self.k, offset: self.offset, k1: self.k1, b: self.b }
    }
}

/// What a search found. [`Searcher::rows`](super::Searcher::rows) fetches the hits' columns, as many at a time as the
/// caller has room for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SearchResponse {
    /// The `_row` and score of each hit, best first.
    pub hits: Vec<Hit>,
    /// The exact number of matching rows, if the request asked for the count.
    pub total: Option<u64>,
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
