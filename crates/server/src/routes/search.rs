//! `GET /search`.

use axum::http::StatusCode;
use axum::response::Response;
use tatami::{Dataset, MatchMode, Searcher};

use super::answer::Answer;
use crate::MAX_QUERY_BYTES;
use crate::failure::Failure;
use crate::parameters::Parameters;

pub const PARAMETERS: &[&str] = &["q", "k", "offset", "where", "columns", "count", "match"];

pub fn answer(parameters: &Parameters<'_>, dataset: &Dataset) -> Result<Response, Failure> {
    let mut answer = Answer::begin(dataset);
    let query = parameters.text("q", MAX_QUERY_BYTES)?.ok_or_else(|| Failure::bad_request("q is missing"))?;
    if dataset.index_spec().is_err() {
        return Err(Failure::bad_request("these rows have no search index").with_hint("/rows and /get read them"));
    }
    let mode = match parameters.optional("match")? {
        None => MatchMode::Syntax,
        Some("any") => MatchMode::Any,
        Some("all") => MatchMode::All,
        Some("phrase") => MatchMode::Phrase,
        Some(_) => return Err(Failure::bad_request("match must be any, all or phrase")),
    };
    let (k, offset, count) = (parameters.k()?, parameters.offset()?, parameters.count()?);
    let mut searcher = dataset.search(query).mode(mode).offset(offset);
    searcher = parameters.filter()?.into_iter().fold(searcher, Searcher::filter);
    searcher = parameters.columns()?.into_iter().fold(searcher, Searcher::columns);

    answer.field("query", query)?;
    answer.field("k", k)?;
    answer.field("offset", offset)?;
    answer.results(&searcher.hits(k)?, |hits| searcher.rows(hits))?;
    if count {
        answer.field("total", searcher.count()?)?;
    }
    answer.finish(StatusCode::OK)
}
