//! `GET /search`.

use axum::http::StatusCode;
use axum::response::Response;
use tatami::{Dataset, MatchMode, Searcher};

use super::answer::Answer;
use crate::MAX_QUERY_BYTES;
use crate::failure::Failure;
use crate::parameters::Parameters;

pub const PARAMETERS: &[&str] = &["q", "k", "offset", "where", "columns", "count", "match", "ids", "max_chars"];

pub fn answer(parameters: &Parameters<'_>, dataset: &Dataset) -> Result<Response, Failure> {
    let mut answer = Answer::begin(parameters, dataset)?;
    let query = parameters.text("q", MAX_QUERY_BYTES)?.ok_or_else(|| Failure::bad_request("q is missing"))?;
    if dataset.index_spec().is_err() {
        return Err(Failure::bad_request("these rows have no search index").with_hint("/rows and /get read them"));
    }
    let mode = parameters.optional("match")?.map_or(Ok(MatchMode::Syntax), str::parse)?;
    let (k, offset, count) = (parameters.k()?, parameters.offset()?, parameters.flag("count")?);
    let mut searcher = dataset.search(query).mode(mode).offset(offset);
    searcher = parameters.filter()?.into_iter().fold(searcher, Searcher::filter);
    searcher = parameters.columns()?.into_iter().fold(searcher, Searcher::columns);

    answer.field("query", query)?;
    answer.field("k", k)?;
    answer.field("offset", offset)?;
    let (hits, total) = match count {
        true => searcher.hits_and_count(k).map(|(hits, total)| (hits, Some(total)))?,
        false => (searcher.hits(k)?, None),
    };
    answer.results(&hits, |hits| searcher.rows(hits))?;
    answer.ids(hits.iter().map(|hit| hit.row))?;
    if let Some(total) = total {
        answer.field("total", total)?;
    }
    answer.finish(StatusCode::OK)
}
