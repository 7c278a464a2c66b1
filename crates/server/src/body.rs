//! A request's body: reading it from a connection, and the JSON in it.

use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, StatusCode};
use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use serde_json::Value;

use crate::MAX_BODY_BYTES;
use crate::failure::HttpError;

/// A body that is too long is still read this far. Most clients look for an answer only once they have sent all, and
/// would else see a broken connection in place of the reason.
const MAX_DISCARDED_BYTES: usize = 16 << 20;

/// Keeps at most one byte more than [`MAX_BODY_BYTES`], which is enough to tell that a body is too long.
pub async fn read(mut body: Incoming) -> Result<Bytes, HttpError> {
    let mut kept = Vec::new();
    let mut received = 0;
    while received <= MAX_DISCARDED_BYTES
        && let Some(frame) = body.frame().await
    {
        let frame = frame.map_err(|_| HttpError::bad_request("the request's body is cut short, or not valid HTTP"))?;
        let Some(data) = frame.data_ref() else { continue };
        received += data.len();
        let wanted = &data[..data.len().min(MAX_BODY_BYTES + 1 - kept.len())];
        // Doubling could take twice the memory that a connection is reckoned with.
        kept.reserve_exact(wanted.len());
        kept.extend_from_slice(wanted);
    }
    Ok(kept.into())
}

/// Refuses a body that is too long, or is not declared as JSON.
///
/// A browser lets a page of any site post a form or plain text here, but asks the server before it posts JSON. The
/// server never agrees, so the declared type keeps such pages out.
pub fn check(headers: &HeaderMap, body: &[u8]) -> Result<(), HttpError> {
    let media_type = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()?.split(';').next());
    if !media_type.is_some_and(|name| name.trim().eq_ignore_ascii_case("application/json")) {
        return Err(HttpError::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "the body must be declared as JSON")
            .with_hint("send the header `Content-Type: application/json`, as curl --json does"));
    }
    if body.len() > MAX_BODY_BYTES {
        let message = format_args!("the body is longer than {} KiB", MAX_BODY_BYTES >> 10);
        return Err(HttpError::new(StatusCode::PAYLOAD_TOO_LARGE, message).with_hint("send fewer searches at once"));
    }
    Ok(())
}

pub fn parse(body: &[u8]) -> Result<Value, HttpError> {
    serde_json::from_slice(body).map_err(|error| HttpError::bad_request(format_args!("the body is not JSON: {error}")))
}
