//! A request that gets no rows: its status, and the JSON that says why.

use std::fmt::Display;

use axum::http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use tatami::{Dataset, Error, ErrorKind};

use crate::routes::json;
use crate::source::Outage;

#[derive(Debug, Serialize)]
pub struct Failure {
    #[serde(skip)]
    status: StatusCode,
    error: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    hint: Option<String>,
}

impl Failure {
    pub fn new(status: StatusCode, message: impl Display) -> Self {
        Self { status, error: message.to_string(), hint: None }
    }

    pub fn bad_request(message: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn timed_out() -> Self {
        Self::new(StatusCode::GATEWAY_TIMEOUT, "the time limit passed")
    }

    pub fn internal() -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "the rows could not be read; the server's log says why")
    }

    pub fn is_internal(&self) -> bool {
        self.status == StatusCode::INTERNAL_SERVER_ERROR
    }

    pub fn with_hint(self, hint: impl Display) -> Self {
        Self { hint: Some(hint.to_string()), ..self }
    }

    /// Where the files are is the operator's business, so it goes to the log and not to the client.
    pub fn concealed(mut self, dataset: &Dataset) -> Self {
        if self.is_internal() {
            dataset.resources().note(format_args!("error: {}", self.error));
            return Self::internal();
        }
        let files = dataset.fragments().iter().map(|fragment| fragment.location());
        let places: Vec<String> = std::iter::once(dataset.location()).chain(files).map(ToString::to_string).collect();
        // The place may follow another, such as a query's number.
        let parts = self.error.split(": ").filter(|part| !places.iter().any(|place| place == part));
        self.error = parts.collect::<Vec<_>>().join(": ");
        // Such a hint is a command for the operator.
        self.hint.take_if(|hint| hint.contains("`tatami "));
        self
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let status = match error.kind() {
            ErrorKind::Usage | ErrorKind::Limit | ErrorKind::Input => StatusCode::BAD_REQUEST,
            ErrorKind::Cancelled => return Self::timed_out(),
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self { status, error: error.message().to_owned(), hint: error.hint().map(str::to_owned) }
    }
}

impl From<Outage> for Failure {
    fn from(outage: Outage) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, outage.message()).with_hint("the server's log says more")
    }
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        Error::from(error).into()
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let mut response = json(self.status, serde_json::to_vec(&self).unwrap_or_default());
        let (name, value) = match self.status {
            StatusCode::SERVICE_UNAVAILABLE => (RETRY_AFTER, "1"),
            StatusCode::UNAUTHORIZED => (WWW_AUTHENTICATE, "Bearer"),
            _ => return response,
        };
        response.headers_mut().insert(name, HeaderValue::from_static(value));
        response
    }
}
