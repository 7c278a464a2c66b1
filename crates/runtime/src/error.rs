//! The one error type: where, what, and what to do about it.

use std::fmt::{self, Display};
use std::io;

use arrow_schema::ArrowError;

use crate::redact;

/// The result of anything that can fail in tatami.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, for callers that react to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The request is wrong whatever the data holds: a bad option, filter or column name.
    Usage,
    /// An input holds something that cannot be read or stored.
    Input,
    /// Stored bytes are damaged, or changed while they were open.
    Corrupt,
    /// A stated limit was passed.
    Limit,
    /// There is no such file or object.
    NotFound,
    /// The file or object is already there.
    AlreadyExists,
    /// The reader of the output went away.
    BrokenPipe,
    /// Any other failure of a disk or a network.
    Io,
    /// The job was cancelled or ran out of time.
    Cancelled,
    /// A commit may or may not have been applied.
    CommitUnknown,
    /// A fault in tatami itself.
    Internal,
}

/// A failure, with its place and perhaps a way out. A URL in it loses its secrets.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    message: String,
    hint: Option<String>,
}

impl Error {
    /// An error of any kind.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self(Box::new(Details { kind, message: redacted(message), hint: None }))
    }

    /// An error of kind [`ErrorKind::Usage`].
    pub fn usage(message: impl Display) -> Self {
        Self::new(ErrorKind::Usage, message)
    }

    /// An error of kind [`ErrorKind::Input`].
    pub fn input(message: impl Display) -> Self {
        Self::new(ErrorKind::Input, message)
    }

    /// An error of kind [`ErrorKind::Corrupt`].
    pub fn corrupt(message: impl Display) -> Self {
        Self::new(ErrorKind::Corrupt, message)
    }

    /// An error of kind [`ErrorKind::Limit`].
    pub fn limit(message: impl Display) -> Self {
        Self::new(ErrorKind::Limit, message)
    }

    /// An error of kind [`ErrorKind::Internal`].
    pub fn internal(message: impl Display) -> Self {
        Self::new(ErrorKind::Internal, message)
    }

    /// A misspelt column, with the nearest of the `known` names as the hint.
    pub fn unknown_column<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        let error = Self::usage(format_args!("there is no column {name:?}"));
        // Comparing takes time in the length of the name, which may come from anyone.
        let folded = name[..name.floor_char_boundary(256)].to_lowercase();
        let likeness = |other: &str| strsim::normalized_damerau_levenshtein(&folded, &other.to_lowercase());
        match known.into_iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
            Some(nearest) => error.with_hint(format_args!("the nearest name is {nearest:?}")),
            None => error,
        }
    }

    /// Puts the place (a file, a line, a column) before the message, unless it already starts with it.
    #[must_use]
    pub fn at(mut self, place: impl Display) -> Self {
        let place = redacted(place);
        if !self.0.message.strip_prefix(&place).is_some_and(|rest| rest.starts_with([':', ','])) {
            self.0.message = format!("{place}: {}", self.0.message);
        }
        self
    }

    /// Says what the user can do.
    #[must_use]
    pub fn with_hint(mut self, hint: impl Display) -> Self {
        self.0.hint = Some(redacted(hint));
        self
    }

    /// What went wrong, for callers that react to it.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The place and the cause.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// What the user can do.
    pub fn hint(&self) -> Option<&str> {
        self.0.hint.as_deref()
    }
}

fn redacted(text: impl Display) -> String {
    redact(&text.to_string()).into_owned()
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())?;
        self.hint().map_or(Ok(()), |hint| write!(f, "\nhint: {hint}"))
    }
}

impl std::error::Error for Error {}

// An `Error` that passes through `io::Write` or an Arrow stream comes out as it went in.

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(|error| {
            let kind = match error.kind() {
                io::ErrorKind::NotFound => ErrorKind::NotFound,
                io::ErrorKind::AlreadyExists => ErrorKind::AlreadyExists,
                io::ErrorKind::BrokenPipe => ErrorKind::BrokenPipe,
                _ => ErrorKind::Io,
            };
            Self::new(kind, error)
        })
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        Self::other(error)
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        match error {
            ArrowError::IoError(_, source) => source.into(),
            ArrowError::ExternalError(source) => source.downcast().map_or_else(Self::input, |ours| *ours),
            other => Self::input(other),
        }
    }
}

impl From<Error> for ArrowError {
    fn from(error: Error) -> Self {
        Self::ExternalError(Box::new(error))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_survives_io_and_arrow() {
        let sent = Error::limit("too deep").at("a.json").at("a.json").with_hint("flatten it");
        let back = Error::from(ArrowError::from(io::Error::from(sent)));
        assert_eq!((back.kind(), back.to_string().as_str()), (ErrorKind::Limit, "a.json: too deep\nhint: flatten it"));
    }

    #[test]
    fn a_misspelt_column_names_the_nearest() {
        let error = Error::unknown_column("Titel", ["url", "title", "time"]);
        assert_eq!(error.hint(), Some("the nearest name is \"title\""));
    }
}
