//! A request that gets no rows: its status, and the JSON that says why.

use std::fmt::Display;

use axum::http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use tatami::internal::message;
use tatami::{ActionMention, Argument, Dataset, Error, ErrorKind, OptionMention, Wording};

use crate::routes::{SEARCH_PARAMETERS, json};
use crate::source::Outage;

#[derive(Debug, Serialize)]
pub struct HttpError {
    #[serde(skip)]
    status: StatusCode,
    error: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    hint: Option<String>,
    /// What the operator is told and the client is not.
    #[serde(skip)]
    withheld: Option<Error>,
}

/// Clients have only the parameters of a request. Where the files are is the operator's business.
struct ClientWording;

impl Wording for ClientWording {
    fn option(&self, option: &OptionMention) -> Option<String> {
        let value = match &option.value {
            None => String::new(),
            Some(Argument::Word(text) | Argument::Text(text) | Argument::Escaped(text)) => text.clone(),
            Some(other) => other.literal(),
        };
        SEARCH_PARAMETERS.contains(&option.name).then(|| format!("{}={value}", option.name))
    }

    fn action(&self, _: &ActionMention) -> Option<String> {
        None
    }

    fn shows_files(&self) -> bool {
        false
    }
}

impl HttpError {
    pub fn new(status: StatusCode, message: impl Display) -> Self {
        Self { status, error: message.to_string(), hint: None, withheld: None }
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

    /// The embedder's URL and its own words are the operator's business.
    pub fn of_embedder(error: Error) -> Self {
        let is_the_embedders = error.file().is_some_and(|name| name.starts_with("http"));
        if !is_the_embedders || error.kind() == ErrorKind::Cancelled {
            return error.into();
        }
        let failure = Self::new(StatusCode::BAD_GATEWAY, "the embedder failed; the server's log says why");
        Self { withheld: Some(error), ..failure.with_hint("retrieval=text searches without it") }
    }

    pub fn is_internal(&self) -> bool {
        self.status == StatusCode::INTERNAL_SERVER_ERROR
    }

    pub fn with_hint(self, hint: impl Display) -> Self {
        Self { hint: Some(hint.to_string()), ..self }
    }

    /// Says which search of a batch was refused, counting from 1.
    pub fn in_batch(self, place: usize) -> Self {
        if !self.status.is_client_error() {
            return self;
        }
        Self { error: format!("search {} of the batch: {}", place + 1, self.error), ..self }
    }

    /// Writes the cause of an internal failure to the log.
    pub fn log(&self, dataset: &Dataset) {
        if let Some(error) = &self.withheld {
            dataset.resources().note(message!["error: ", error.summary()]);
        }
    }
}

impl From<Error> for HttpError {
    fn from(error: Error) -> Self {
        match error.kind() {
            ErrorKind::Usage | ErrorKind::Limit | ErrorKind::Input => {
                let text = error.spell(&ClientWording);
                Self { hint: text.hint, ..Self::bad_request(text.message) }
            }
            ErrorKind::Cancelled => Self::timed_out(),
            _ => Self { withheld: Some(error), ..Self::internal() },
        }
    }
}

impl From<Outage> for HttpError {
    fn from(outage: Outage) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, outage.message()).with_hint("the server's log says more")
    }
}

impl From<std::io::Error> for HttpError {
    fn from(error: std::io::Error) -> Self {
        Error::from(error).into()
    }
}

impl IntoResponse for HttpError {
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
