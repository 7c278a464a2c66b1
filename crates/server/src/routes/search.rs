//! `GET /search`.

use std::sync::LazyLock;

use axum::http::StatusCode;
use axum::response::Response;
use tatami::{Dataset, NamedOptions, SearchRequest};

use super::answer::ResponseBody;
use crate::MAX_QUERY_BYTES;
use crate::failure::HttpError;
use crate::parameters::{Parameters, check_offset};

pub static PARAMETERS: LazyLock<Vec<&str>> =
    LazyLock::new(|| [&["q", "k", "where", "columns", "count"], SearchRequest::NAMES, &["ids", "max_chars"]].concat());

pub fn answer(parameters: &Parameters<'_>, dataset: &Dataset) -> Result<Response, HttpError> {
    let mut answer = ResponseBody::begin(parameters, dataset)?;
    let request = request(parameters)?;
    if dataset.index_spec().is_err() {
        return Err(HttpError::bad_request("these rows have no search index").with_hint("/rows and /get read them"));
    }
    answer.field("query", &request.query)?;
    answer.field("k", request.k)?;
    answer.field("offset", request.offset)?;

    let found = parameters.app.rank(parameters.served, dataset, &request)?;
    let searcher = dataset.searcher(request);
    answer.results(&found.hits, |hits| searcher.rows(hits))?;
    answer.ids(found.hits.iter().map(|hit| hit.row))?;
    if let Some(total) = found.total {
        answer.field("total", total)?;
    }
    answer.finish(StatusCode::OK)
}

fn request(parameters: &Parameters<'_>) -> Result<SearchRequest, HttpError> {
    let query = parameters.text("q", MAX_QUERY_BYTES)?.ok_or_else(|| HttpError::bad_request("q is missing"))?;
    let mut request = SearchRequest {
        k: parameters.k()?,
        filter: parameters.filter()?,
        columns: parameters.columns()?,
        count: parameters.flag("count")?,
        ..SearchRequest::new(query)
    };
    for name in SearchRequest::NAMES {
        if let Some(value) = parameters.optional(name)? {
            request.set(name, value)?;
        }
    }
    check_offset(request.offset)?;
    Ok(request)
}
