//! `/healthz`, `/stats` and `/metrics`. They read no file, so they answer however busy the workers are.

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use serde_json::json;

use super::{json, respond};
use crate::failure::Failure;
use crate::{App, MAX_FILTER_BYTES, MAX_GET_ROWS, MAX_OFFSET, MAX_QUERY_BYTES, MAX_RESPONSE_BYTES};

pub async fn health() -> Response {
    json(StatusCode::OK, b"{\"status\":\"ok\"}\n".into())
}

pub async fn stats(State(app): State<Arc<App>>) -> Response {
    let (served, metrics, options) = (app.source.served(), &app.metrics, &app.options);
    let dataset = &served.dataset;
    let columns = dataset.schema().fields().iter().map(|field| {
        let is_blob = served.blobs.contains(field.name());
        json!({"name": field.name(), "type": field.data_type().to_string(), "blob": is_blob})
    });
    let stats = json!({
        "name": dataset.location().name(),
        "rows": dataset.rows(),
        "files": dataset.fragments().len(),
        "version": dataset.version(),
        "key": dataset.key(),
        "columns": columns.collect::<Vec<_>>(),
        "index": served.index.as_ref().map(|spec| &spec.fields),
        "stale": app.source.is_stale(),
        "uptime_s": metrics.uptime().as_secs(),
        "connections": app.clients.count(),
        "in_flight": app.admission.in_flight(),
        "requests": metrics.requests(|_| true),
        "shed": metrics.requests(|status| status == 503),
        "timed_out": metrics.requests(|status| status == 504),
        "failed": metrics.requests(|status| status == 500),
        "limits": {
            "max_in_flight": options.max_in_flight,
            "timeout_ms": options.timeout.as_secs_f64() * 1e3,
            "max_k": options.max_k,
            "default_k": options.default_k.min(options.max_k),
            "max_offset": MAX_OFFSET,
            "max_query_bytes": MAX_QUERY_BYTES,
            "max_filter_bytes": MAX_FILTER_BYTES,
            "max_get_rows": MAX_GET_ROWS,
            "max_response_bytes": MAX_RESPONSE_BYTES,
        },
    });
    json(StatusCode::OK, format!("{stats}\n").into())
}

pub async fn metrics(State(app): State<Arc<App>>) -> Result<Response, Failure> {
    let dataset = &app.source.served().dataset;
    let text = app.metrics.exposition(&[
        ("in_flight", "Requests running or queued.", app.admission.in_flight() as u64),
        ("connections", "Open connections.", app.clients.count() as u64),
        ("rows", "Rows served.", dataset.rows()),
        ("files", "Files served.", dataset.fragments().len() as u64),
        ("version", "The collection's version, or 0.", dataset.version().unwrap_or(0)),
        ("stale", "1 while the source cannot be checked for changes.", app.source.is_stale().into()),
    ]);
    Ok(respond("text/plain; version=0.0.4; charset=utf-8", text.map_err(|_| Failure::internal())?))
}
