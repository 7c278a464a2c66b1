//! The one error type: where, what, and what to do about it.

mod mention;
mod message;
mod place;
#[cfg(test)]
mod tests;

use std::fmt::{self, Display};
use std::io;

use arrow_schema::ArrowError;

pub use self::mention::{Action, ActionMention, Argument, OptionMention, RustWording, Wording, action, option};
pub use self::message::Message;
pub use self::place::Place;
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

/// A failure: its places, its cause and perhaps a hint, each as data. A URL in any of them loses its secrets.
///
/// A front end shows it with [`Error::spell`]. It is one pointer wide, so that a `Result` is cheap to return.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    /// From the outside in. The places of one group are shown with commas between them, and a colon after the last.
    places: Vec<Vec<Place>>,
    cause: Message,
    hint: Option<Message>,
}

impl Error {
    /// An error of any kind.
    #[cold]
    pub fn new(kind: ErrorKind, cause: impl Into<Message>) -> Self {
        Self(Box::new(Details { kind, places: Vec::new(), cause: cause.into(), hint: None }))
    }

    /// An error of kind [`ErrorKind::Usage`].
    pub fn usage(cause: impl Into<Message>) -> Self {
        Self::new(ErrorKind::Usage, cause)
    }

    /// An error of kind [`ErrorKind::Input`].
    pub fn input(cause: impl Into<Message>) -> Self {
        Self::new(ErrorKind::Input, cause)
    }

    /// An error of kind [`ErrorKind::Corrupt`].
    pub fn corrupt(cause: impl Into<Message>) -> Self {
        Self::new(ErrorKind::Corrupt, cause)
    }

    /// An error of kind [`ErrorKind::Limit`].
    pub fn limit(cause: impl Into<Message>) -> Self {
        Self::new(ErrorKind::Limit, cause)
    }

    /// An error of kind [`ErrorKind::Internal`].
    pub fn internal(cause: impl Into<Message>) -> Self {
        Self::new(ErrorKind::Internal, cause)
    }

    /// A misspelt column, with the nearest of the `known` names as the hint.
    pub fn unknown_column<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        /// From this likeness on, at most half the letters differ.
        const LIKELY_SLIP: f64 = 0.5;
        const LISTED_COLUMNS: usize = 20;
        let error = Self::usage(format_args!("there is no column {name:?}"));
        // Comparing takes time in the length of the name, which may come from anyone.
        let folded = name[..name.floor_char_boundary(256)].to_lowercase();
        let likeness = |other: &str| strsim::normalized_damerau_levenshtein(&folded, &other.to_lowercase());
        let known: Vec<&str> = known.into_iter().collect();
        let Some(nearest) = known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) else { return error };
        if likeness(nearest) >= LIKELY_SLIP {
            return error.with_hint(format_args!("the nearest name is {nearest:?}"));
        }
        let mut listed: Vec<String> = known.iter().take(LISTED_COLUMNS).map(|name| format!("{name:?}")).collect();
        listed.extend((known.len() > listed.len()).then(|| format!("and {} more", known.len() - listed.len())));
        error.with_hint(format_args!("the columns are {}", listed.join(", ")))
    }

    /// Puts a place before those that the error has, unless it already starts with that one.
    #[must_use]
    #[cold]
    pub fn at(mut self, place: impl Into<Place>) -> Self {
        let place = place.into().redacted();
        if self.places().next() != Some(&place) {
            self.0.places.insert(0, vec![place]);
        }
        self
    }

    /// Puts places that belong together, such as a file and a line, before those that the error has.
    #[must_use]
    #[cold]
    pub fn at_all(mut self, places: impl IntoIterator<Item = Place>) -> Self {
        let group: Vec<Place> = places.into_iter().map(Place::redacted).collect();
        // A lower layer may have named the file already.
        if let Some([file @ Place::File(_)]) = self.0.places.first().map(Vec::as_slice)
            && group.first() == Some(file)
        {
            self.0.places.remove(0);
        }
        self.0.places.insert(0, group);
        self
    }

    /// Puts `places` where it names a [row](Self::row), for a caller that knows where that row came from.
    #[must_use]
    #[cold]
    pub fn with_row_as(mut self, places: &[Place]) -> Self {
        let renamed = std::mem::take(&mut self.0.places).into_iter().flatten().flat_map(|place| match place {
            Place::Row(_) => places.to_vec(),
            other => vec![other],
        });
        self.at_all(renamed)
    }

    /// Says what the user can do, in place of any earlier hint.
    #[must_use]
    #[cold]
    pub fn with_hint(mut self, hint: impl Into<Message>) -> Self {
        self.0.hint = Some(hint.into());
        self
    }

    /// Adds a clause to the hint. Each clause is shown only where it can be followed.
    #[must_use]
    #[cold]
    pub fn and_hint(mut self, clause: impl Into<Message>) -> Self {
        self.0.hint = Some(self.0.hint.take().unwrap_or_default().and(clause));
        self
    }

    /// Applies [`Message::spell_options`] to the cause and the hint.
    #[must_use]
    pub fn spell_options(mut self, spell: impl Fn(&OptionMention) -> Option<String>) -> Self {
        self.0.cause = self.0.cause.spell_options(&spell);
        self.0.hint = self.0.hint.map(|hint| hint.spell_options(&spell));
        self
    }

    /// What went wrong, for callers that react to it.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Where it arose, from the outside in.
    pub fn places(&self) -> impl Iterator<Item = &Place> {
        self.0.places.iter().flatten()
    }

    /// The innermost file among its places. Of two that do not go together, it is the later.
    pub fn file(&self) -> Option<&str> {
        self.0.places.iter().flatten().rev().find_map(|place| match place {
            Place::File(name) | Place::TwoFiles(_, name) => Some(name.as_str()),
            _ => None,
        })
    }

    /// The line among its places, counted from 1.
    pub fn line(&self) -> Option<u64> {
        self.places().find_map(|place| if let Place::Line(line) = place { Some(*line) } else { None })
    }

    /// The record among its places, counted from 1.
    pub fn record(&self) -> Option<u64> {
        self.places().find_map(|place| if let Place::Record(record) = place { Some(*record) } else { None })
    }

    /// The row of an output among its places.
    pub fn row(&self) -> Option<u64> {
        self.places().find_map(|place| if let Place::Row(row) = place { Some(*row) } else { None })
    }

    /// The outermost column among its places.
    pub fn column(&self) -> Option<&str> {
        self.places().find_map(|place| match place {
            Place::Column(name) | Place::ColumnPath(name) => Some(name.as_str()),
            _ => None,
        })
    }

    /// What went wrong, without its places.
    pub fn cause(&self) -> &Message {
        &self.0.cause
    }

    /// The hint, not yet spelt.
    pub fn advice(&self) -> Option<&Message> {
        self.0.hint.as_ref()
    }

    /// The places and the cause, to become part of a note or of another error.
    pub fn summary(&self) -> Message {
        self.summary_of(|_| true)
    }

    fn summary_of(&self, is_shown: impl Fn(&Place) -> bool) -> Message {
        let mut summary = Message::default();
        for group in &self.0.places {
            let mut shown = group.iter().filter(|place| is_shown(place)).peekable();
            while let Some(place) = shown.next() {
                let separator = if shown.peek().is_some() { ", " } else { ": " };
                summary = summary.append(place.describe()).append(separator);
            }
        }
        summary.append(self.0.cause.clone())
    }

    /// The error in one front end's words.
    pub fn spell(&self, wording: &dyn Wording) -> ErrorText {
        let summary = self.summary_of(|place| wording.shows_files() || !place.is_file());
        ErrorText { message: summary.spell(wording), hint: self.advice().and_then(|hint| hint.spell_hint(wording)) }
    }

    /// The places and the cause, in the [words for Rust](RustWording).
    pub fn message(&self) -> String {
        self.spell(&RustWording).message
    }

    /// What the user can do, in the [words for Rust](RustWording).
    pub fn hint(&self) -> Option<String> {
        self.spell(&RustWording).hint
    }
}

/// An error in one front end's words.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ErrorText {
    /// The places and the cause.
    pub message: String,
    /// What its users can do.
    pub hint: Option<String>,
}

fn redacted(text: impl Display) -> String {
    redact(&text.to_string()).into_owned()
}

impl Display for ErrorText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        if let Some(hint) = &self.hint {
            write!(f, "\nhint: {hint}")?;
        }
        Ok(())
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.spell(&RustWording).fmt(f)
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
