//! Why one try at a request failed, in the terms that decide whether to try again.

use std::error::Error as StdError;
use std::fmt;

use futures::StreamExt;
use http::{HeaderMap, StatusCode};
use object_store::client::{HttpError, HttpErrorKind, HttpResponse};
use tatami_runtime::{Error, ErrorKind};

/// How much of a refusal's body is read. The reason is at its start.
const BODY_BYTES: usize = 16 << 10;

/// The outcome of one try.
pub(crate) type Attempt<T> = Result<T, RequestFailure>;

#[derive(Debug)]
pub(crate) enum RequestFailure {
    /// The server answered with an error.
    Refused(Box<Refusal>),
    /// No connection was made.
    Unreachable(String),
    /// The connection broke or stalled, or the reply was not whole.
    Broken(String),
    /// Trying again cannot help.
    Final(Error),
}

/// A reply that is no success.
#[derive(Clone)]
pub(crate) struct Refusal {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: String,
}

impl Refusal {
    pub(crate) async fn read(response: HttpResponse) -> Self {
        let (head, body) = response.into_parts();
        let mut chunks = body.bytes_stream();
        let mut bytes = Vec::new();
        while bytes.len() < BODY_BYTES
            && let Some(Ok(chunk)) = chunks.next().await
        {
            bytes.extend_from_slice(&chunk);
        }
        Self { status: head.status, headers: head.headers, body: String::from_utf8_lossy(&bytes).into_owned() }
    }

    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// The text of the first XML element of this name.
    pub(crate) fn element(&self, name: &str) -> Option<&str> {
        Some(self.body.split_once(&format!("<{name}>"))?.1.split_once('<')?.0)
    }

    /// The service's own name for the error.
    pub(crate) fn code(&self) -> Option<&str> {
        self.element("Code").or_else(|| self.header("x-ms-error-code")).or_else(|| self.header("x-error-code"))
    }

    /// The status, and the code and message if there are any. The rest of a body may repeat the credentials.
    pub(crate) fn reason(&self) -> String {
        match (self.code(), self.element("Message").and_then(|message| message.lines().next())) {
            (Some(code), Some(message)) => format!("{code}: {message}"),
            (Some(code), None) => format!("{} ({code})", self.status),
            (None, _) => self.status.to_string(),
        }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the server answered {}", self.reason())
    }
}

impl fmt::Debug for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl StdError for Refusal {}

impl RequestFailure {
    pub(crate) fn refusal(&self) -> Option<&Refusal> {
        match self {
            Self::Refused(refusal) => Some(refusal),
            _ => None,
        }
    }

    pub(crate) fn has_status(&self, statuses: &[u16]) -> bool {
        self.refusal().is_some_and(|refusal| statuses.contains(&refusal.status.as_u16()))
    }

    /// Finds the cause among an error's sources.
    fn of(error: &(dyn StdError + 'static)) -> Self {
        let causes = || std::iter::successors(Some(error), |&error| error.source());
        let root = causes().last().map(ToString::to_string).unwrap_or_default();
        if let Some(refusal) = causes().find_map(|cause| cause.downcast_ref::<Refusal>()) {
            return refusal.clone().into();
        }
        if let Some(ours) = causes().find_map(|cause| cause.downcast_ref::<Error>()) {
            return Self::Final(ours.clone());
        }
        match causes().find_map(|cause| cause.downcast_ref::<HttpError>()).map(HttpError::kind) {
            Some(HttpErrorKind::Connect) => Self::Unreachable(root),
            Some(HttpErrorKind::InvalidRequest) => Self::Final(Error::usage(root)),
            Some(_) => Self::Broken(root),
            // S3 can fail after it has sent a status of 200, and then leaves its XML unfinished.
            None if causes().any(|cause| cause.is::<quick_xml::DeError>()) => Self::Broken(root),
            None => Self::Final(Error::new(ErrorKind::Io, error)),
        }
    }
}

impl From<Refusal> for RequestFailure {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(Box::new(refusal))
    }
}

impl From<Error> for RequestFailure {
    fn from(error: Error) -> Self {
        Self::Final(error)
    }
}

impl From<HttpError> for RequestFailure {
    fn from(error: HttpError) -> Self {
        Self::of(&error)
    }
}

impl From<object_store::Error> for RequestFailure {
    fn from(error: object_store::Error) -> Self {
        match error {
            object_store::Error::InvalidPath { source } => Self::Final(Error::input(source).with_hint(
                "keys with //, a part that is . or .., or a control character can be neither read nor listed",
            )),
            other => Self::of(&other),
        }
    }
}

impl From<RequestFailure> for Error {
    fn from(failure: RequestFailure) -> Self {
        let failed = |message: String| Error::new(ErrorKind::Io, message);
        match failure {
            RequestFailure::Refused(refusal) => failed(refusal.to_string()),
            RequestFailure::Unreachable(cause) => failed(format!("cannot connect to the server: {cause}")),
            RequestFailure::Broken(cause) => failed(format!("the server's reply was cut short: {cause}")),
            RequestFailure::Final(error) => error,
        }
    }
}
