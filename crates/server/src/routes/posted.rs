//! `POST /search`: one search as a JSON object, or a batch of them as a list.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::http::{Request, StatusCode};
use axum::response::Response;
use http_body_util::BodyExt;
use serde_json::Value;
use tatami::Dataset;

use super::{json, search};
use crate::failure::HttpError;
use crate::parameters::Parameters;
use crate::source::Served;
use crate::{App, MAX_BATCH_SEARCHES, body, work};

pub async fn search(State(app): State<Arc<App>>, request: Request<Body>) -> Result<Response, HttpError> {
    let (head, body) = request.into_parts();
    // It is in memory already: see `routes::answer`.
    let body = body.collect().await.map_err(|_| HttpError::internal())?.to_bytes();
    body::check(&head.headers, &body)?;
    // A `where` in the address that counted for nothing would give rows that were not asked for.
    let mut in_address = form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes());
    if in_address.any(|(name, _)| !name.starts_with('_')) {
        return Err(HttpError::bad_request("a POST takes its parameters in the body, and none in the address"));
    }
    work::run(app, move |app: &App, served: &Served, dataset: &Dataset| match body::parse(&body)? {
        Value::Array(searches) => batch(&searches, app, served, dataset),
        one => search::answer(&Parameters::of_json(&one, &search::PARAMETERS, app, served)?, dataset),
    })
    .await
}

/// A batch is one request: it sees one version, has one time limit and one limit on its size, and fails as a whole.
fn batch(searches: &[Value], app: &App, served: &Served, dataset: &Dataset) -> Result<Response, HttpError> {
    if searches.len() > MAX_BATCH_SEARCHES {
        return Err(HttpError::bad_request(format_args!("a batch has at most {MAX_BATCH_SEARCHES} searches")));
    }
    let mut answers = vec![b'['];
    for (place, one) in searches.iter().enumerate() {
        if place > 0 {
            answers.push(b',');
        }
        answers = Parameters::of_json(one, &search::PARAMETERS, app, served)
            .and_then(|parameters| search::append(answers, &parameters, dataset))
            .map_err(|failure| failure.in_batch(place))?;
    }
    answers.extend(b"]\n");
    Ok(json(StatusCode::OK, answers))
}
