//! What each path answers.

mod answer;
mod assets;
mod get;
mod posted;
mod rows;
mod search;
mod shortened;
mod status;

use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::body::Body;
use axum::extract::State;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::http::{HeaderValue, Request, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get};
use bytes::Bytes;
use tatami::Dataset;
use tower_service::Service;

pub use search::PARAMETERS as SEARCH_PARAMETERS;

use crate::failure::HttpError;
use crate::metrics::Route;
use crate::parameters::Parameters;
use crate::source::Served;
use crate::{App, work};

const HEALTH: &str = "/healthz";
const JSON: &str = "application/json";

pub fn router(app: Arc<App>) -> Router {
    assets::routes()
        .route("/search", reading(&search::PARAMETERS, search::answer).post(posted::search))
        .route("/get", reading(get::PARAMETERS, get::answer))
        .route("/rows", reading(rows::PARAMETERS, rows::answer))
        .route(HEALTH, get(status::health))
        .route("/stats", get(status::stats))
        .route("/metrics", get(status::metrics))
        .fallback(async || {
            HttpError::new(StatusCode::NOT_FOUND, "there is no such route").with_hint("see /openapi.json")
        })
        .method_not_allowed_fallback(async || {
            HttpError::new(StatusCode::METHOD_NOT_ALLOWED, "every route takes GET, and /search also POST")
        })
        .with_state(app)
}

/// The answer to any request, which must first pass the rules of access. Its body has been read already.
pub async fn answer(app: &App, mut router: Router, request: Request<Bytes>) -> Response {
    let started = Instant::now();
    let route = Route::of(request.uri().path());
    let headers = request.headers();
    let needs_token = needs_token(request.uri().path());
    let admitted = app
        .access
        .check_caller(headers)
        .and_then(|()| if needs_token { app.access.check_token(headers) } else { Ok(()) });
    let response = match admitted {
        Ok(()) => router.call(request.map(Body::from)).await.into_response(),
        Err(failure) => failure.into_response(),
    };
    app.metrics.record(route, response.status(), started.elapsed());
    response
}

/// Only what says nothing about the rows is open: the page has to load before it can ask for the token.
fn needs_token(path: &str) -> bool {
    path != HEALTH && !assets::has(path)
}

/// A route that reads rows, and so runs on a worker.
fn reading(
    known: &'static [&'static str],
    answer: fn(&Parameters<'_>, &Dataset) -> Result<Response, HttpError>,
) -> MethodRouter<Arc<App>> {
    get(move |State(app), uri: Uri| {
        work::run(app, move |app: &App, served: &Served, dataset: &Dataset| {
            answer(&Parameters::new(uri.query().unwrap_or_default(), known, app, served)?, dataset)
        })
    })
}

pub fn json(status: StatusCode, body: Vec<u8>) -> Response {
    let mut response = respond(JSON, body);
    *response.status_mut() = status;
    response
}

/// No cache may keep an answer: a row that was deleted must stop being served.
fn respond(content_type: &'static str, body: impl Into<Body>) -> Response {
    let mut response = Response::new(body.into());
    for (name, value) in
        [(CONTENT_TYPE, content_type), (X_CONTENT_TYPE_OPTIONS, "nosniff"), (CACHE_CONTROL, "no-store")]
    {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
