//! `/search`: what its parameters ask for, and the answer.

use std::sync::LazyLock;

use axum::http::StatusCode;
use axum::response::Response;
use tatami::{Dataset, Embedder, NamedOptions, SearchRequest};

use super::answer::ResponseBody;
use crate::failure::HttpError;
use crate::parameters::{Parameters, check_offset};
use crate::{MAX_BODY_BYTES, MAX_QUERY_BYTES};

pub static PARAMETERS: LazyLock<Vec<&str>> = LazyLock::new(|| {
    let first = ["q", "k", "where", "columns", "count"];
    let last = ["like_id", "facet", "facet_k", "histogram", "suggest", "ids", "max_chars"];
    [&first, SearchRequest::NAMES, &last].concat()
});

pub fn answer(parameters: &Parameters<'_>, dataset: &Dataset) -> Result<Response, HttpError> {
    let mut answer = ResponseBody::begin(parameters, dataset)?;
    search(&mut answer, parameters, dataset)?;
    answer.finish(StatusCode::OK)
}

/// Writes the answer after the `earlier` ones of its batch.
pub fn append(earlier: Vec<u8>, parameters: &Parameters<'_>, dataset: &Dataset) -> Result<Vec<u8>, HttpError> {
    let mut answer = ResponseBody::begin_after(earlier, parameters, dataset)?;
    search(&mut answer, parameters, dataset)?;
    answer.close()
}

fn search(answer: &mut ResponseBody<'_>, parameters: &Parameters<'_>, dataset: &Dataset) -> Result<(), HttpError> {
    dataset.resources().cancel.check()?;
    let mut request = request(parameters, dataset)?;
    embed(&mut request, parameters, dataset)?;
    if parameters.served.index.is_none() && dataset.searcher(request.clone()).needs_text_index()? {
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
    if !searcher.request().facet.is_empty() {
        answer.facets(&found.facets)?;
    }
    if !searcher.request().histogram.is_empty() {
        answer.histograms(&found.histograms)?;
    }
    Ok(answer.field("suggestion", &found.suggestion)?)
}

fn request(parameters: &Parameters<'_>, dataset: &Dataset) -> Result<SearchRequest, HttpError> {
    let query = parameters.text("q", MAX_QUERY_BYTES)?;
    let defaults = SearchRequest::new(query.unwrap_or_default());
    let mut request = SearchRequest {
        k: parameters.k()?,
        filter: parameters.filter()?,
        columns: parameters.columns()?,
        count: parameters.flag("count")?,
        facet: parameters.column_names("facet")?.unwrap_or_default(),
        facet_k: parameters.number("facet_k")?.unwrap_or(defaults.facet_k).min(parameters.app.options.max_k),
        histogram: parameters.column_names("histogram")?.unwrap_or_default(),
        suggest: parameters.optional("suggest")?.is_none() || parameters.flag("suggest")?,
        ..defaults
    };
    for name in SearchRequest::NAMES {
        // A long vector takes more room than any other value may.
        let value = if *name == "near" { parameters.text(name, MAX_BODY_BYTES)? } else { parameters.optional(name)? };
        if let Some(value) = value.filter(|value| !value.is_empty()) {
            request.set(name, value)?;
        }
    }
    if let Some(id) = parameters.optional("like_id")? {
        if has_example(&request) {
            return Err(HttpError::bad_request("give only one of like, like_row and like_id"));
        }
        let gone = || HttpError::new(StatusCode::NOT_FOUND, "the row to find more like is gone");
        request.like_row = Some(dataset.find_row_id(id.parse()?)?.ok_or_else(gone)?);
    }

    check_offset(request.offset)?;
    // The order of the hits, and which are kept, tell of a column's values too.
    for column in request.sort.iter().map(|sort| &sort.column).chain(&request.distinct) {
        parameters.check_column(column)?;
    }
    if query.is_none() && request.near.is_none() && !has_example(&request) && !request.is_about_all_rows() {
        return Err(HttpError::bad_request("q is missing"));
    }
    Ok(request)
}

fn embed(request: &mut SearchRequest, parameters: &Parameters<'_>, dataset: &Dataset) -> Result<(), HttpError> {
    match &parameters.app.options.embedder {
        Some(embedder) if Embedder::is_of_use(dataset, request)? => {
            embedder.complete(dataset, request).map_err(HttpError::of_embedder)
        }
        _ => Ok(()),
    }
}

fn has_example(request: &SearchRequest) -> bool {
    request.like.is_some() || request.like_row.is_some()
}
