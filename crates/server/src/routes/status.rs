//! `/healthz`, `/stats` and `/metrics`. They read no file, so they answer however busy the workers are.

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use serde_json::{Value, json};
use tatami::Dataset;

use super::{json, respond};
use crate::failure::HttpError;
use crate::source::{Outage, Served};
use crate::{
    App, MAX_BATCH_SEARCHES, MAX_BODY_BYTES, MAX_FILTER_BYTES, MAX_GET_ROWS, MAX_OFFSET, MAX_QUERY_BYTES,
    MAX_RESPONSE_BYTES,
};

fn status_of(app: &App, served: &Result<Arc<Served>, Outage>) -> &'static str {
    match served {
        Ok(_) if app.source.is_stale() => "stale",
        Ok(_) => "ok",
        Err(Outage::Gone) => "gone",
        Err(Outage::Unreadable) => "unreadable",
    }
}

pub async fn health(State(app): State<Arc<App>>) -> Response {
    let served = app.source.served();
    let mut health = json!({"status": status_of(&app, &served)});
    let mut status = StatusCode::OK;
    if let Err(outage) = served {
        health["error"] = outage.message().into();
        status = StatusCode::SERVICE_UNAVAILABLE;
    }
    json(status, format!("{health}\n").into())
}

fn columns_of(served: &Served) -> Vec<Value> {
    let fields = served.dataset.schema().fields().iter();
    let columns = fields.map(|field| {
        let is_blob = served.blobs.contains(field.name());
        json!({"name": field.name(), "type": field.data_type().to_string(), "blob": is_blob})
    });
    columns.collect()
}

/// While no rows are served, it describes an empty table.
pub async fn stats(State(app): State<Arc<App>>) -> Response {
    let metrics = &app.metrics;
    let options = &app.options;
    let outcome = app.source.served();
    let served = outcome.as_deref().ok();
    let dataset = served.map(|served| &served.dataset);
    let stats = json!({
        "name": app.source.name(),
        "status": status_of(&app, &outcome),
        "fingerprint": served.map(|served| &served.fingerprint),
        "rows": dataset.map_or(0, Dataset::rows),
        "files": dataset.map_or(0, |dataset| dataset.fragments().len()),
        "bytes": served.map_or(0, |served| served.bytes),
        "version": dataset.and_then(Dataset::version),
        "key": dataset.and_then(Dataset::key),
        "unique_key": served.and_then(Served::unique_key),
        "columns": served.map(columns_of).unwrap_or_default(),
        "index": served.and_then(|served| served.index.as_ref()).map(|spec| &spec.fields),
        "vectors": served.map(|served| &served.vectors[..]).unwrap_or_default(),
        "embedder": options.embedder.is_some(),
        "stale": app.source.is_stale(),
        "uptime_s": metrics.uptime().as_secs(),
        "connections": app.clients.count(),
        "in_flight": app.admission.in_flight(),
        "requests": metrics.requests(|_| true),
        "shed": app.admission.shed(),
        "timed_out": metrics.requests(|status| status == 504),
        "failed": metrics.requests(|status| status == 500),
        "limits": {
            "max_in_flight": options.max_in_flight,
            "timeout_ms": options.timeout.as_secs_f64() * 1e3,
            "max_stale_ms": options.max_stale.as_secs_f64() * 1e3,
            "max_k": options.max_k,
            "default_k": options.default_k.min(options.max_k),
            "max_offset": MAX_OFFSET,
            "max_query_bytes": MAX_QUERY_BYTES,
            "max_filter_bytes": MAX_FILTER_BYTES,
            "max_body_bytes": MAX_BODY_BYTES,
            "max_batch_searches": MAX_BATCH_SEARCHES,
            "max_get_rows": MAX_GET_ROWS,
            "max_response_bytes": MAX_RESPONSE_BYTES,
        },
    });
    json(StatusCode::OK, format!("{stats}\n").into())
}

pub async fn metrics(State(app): State<Arc<App>>) -> Result<Response, HttpError> {
    let served = app.source.served().ok();
    let dataset = served.as_ref().map(|served| &served.dataset);
    let text = app.metrics.exposition(&[
        ("in_flight", "Requests running or queued.", app.admission.in_flight() as u64),
        ("connections", "Open connections.", app.clients.count() as u64),
        ("rows", "Rows served.", dataset.map_or(0, Dataset::rows)),
        ("files", "Files served.", dataset.map_or(0, |dataset| dataset.fragments().len() as u64)),
        ("version", "The collection's version, or 0.", dataset.and_then(Dataset::version).unwrap_or(0)),
        ("stale", "1 while the source cannot be checked for changes.", app.source.is_stale().into()),
        ("serving", "0 while the source is gone or unreadable, and no rows are served.", served.is_some().into()),
    ]);
    Ok(respond("text/plain; version=0.0.4; charset=utf-8", text.map_err(|_| HttpError::internal())?))
}
