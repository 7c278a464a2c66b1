//! Walking one JSON record.

use jiter::{Jiter, JiterError, JiterErrorType, JsonErrorType, Peek};

use crate::read::context::Fault;

pub(super) type Step<T> = Result<T, Box<Fault>>;

/// What a value is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    Null,
    Boolean,
    Number,
    Text,
    /// ISO 8601 text.
    Timestamp,
    /// Base64 text.
    Binary,
    List,
    Object,
}

/// Stands at a value, which one of its methods then consumes.
pub(super) struct Cursor<'a> {
    parser: Jiter<'a>,
    text: &'a [u8],
    /// Where `text` starts among the positions of `typed`.
    start: usize,
    typed: &'a [(usize, Kind)],
    peek: Peek,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a [u8], start: usize, typed: &'a [(usize, Kind)], scratch: Vec<u8>) -> Self {
        // Python writes NaN and Infinity bare.
        Self { parser: Jiter::with_tape(text, scratch).with_allow_inf_nan(), text, start, typed, peek: Peek::Null }
    }

    pub fn into_scratch(self) -> Vec<u8> {
        self.parser.into_tape()
    }

    /// Checks the whole record, wherever the cursor stands.
    pub fn check_syntax(&self) -> Step<()> {
        let mut parser = Jiter::new(self.text).with_allow_inf_nan();
        parser.next_skip()?;
        Ok(parser.finish()?)
    }

    /// Moves to the record, which must be an object.
    pub fn begin(&mut self) -> Step<()> {
        match self.value()? {
            Kind::Object => Ok(()),
            _ => Err(Fault::new("the record is not an object", None)),
        }
    }

    pub fn end(&mut self) -> Step<()> {
        Ok(self.parser.finish()?)
    }

    /// Moves to the value of the key that was just read.
    #[inline]
    pub fn value(&mut self) -> Step<Kind> {
        self.peek = self.parser.peek()?;
        Ok(self.kind())
    }

    #[inline]
    fn kind(&self) -> Kind {
        match self.peek {
            Peek::String if self.typed.is_empty() => Kind::Text,
            Peek::String => {
                let found =
                    self.typed.binary_search_by_key(&(self.start + self.parser.current_index()), |typed| typed.0);
                found.map_or(Kind::Text, |found| self.typed[found].1)
            }
            Peek::Null => Kind::Null,
            Peek::True | Peek::False => Kind::Boolean,
            Peek::Array => Kind::List,
            Peek::Object => Kind::Object,
            _ => Kind::Number,
        }
    }

    /// Consumes the value: a string gives its content, anything else its JSON.
    #[inline]
    pub fn text(&mut self, kind: Kind) -> Step<&[u8]> {
        match kind {
            Kind::Text | Kind::Timestamp | Kind::Binary => Ok(self.parser.known_str()?.as_bytes()),
            Kind::Number => Ok(self.parser.known_number_bytes(self.peek)?),
            _ => self.json(),
        }
    }

    /// Consumes the value, and gives it as it is written.
    pub fn json(&mut self) -> Step<&[u8]> {
        let start = self.parser.current_index();
        self.skip()?;
        Ok(self.parser.slice_to_current(start))
    }

    #[inline]
    pub fn skip(&mut self) -> Step<()> {
        Ok(self.parser.known_skip(self.peek)?)
    }

    /// Moves to the first or the next item of a list, or else past its end.
    #[inline]
    pub fn item(&mut self, is_first: bool) -> Step<Option<Kind>> {
        let Some(peek) = (if is_first { self.parser.known_array() } else { self.parser.array_step() })? else {
            return Ok(None);
        };
        self.peek = peek;
        Ok(Some(self.kind()))
    }

    /// Reads the first or the next key of an object, or else moves past its end.
    #[inline]
    pub fn key(&mut self, is_first: bool) -> Step<Option<&str>> {
        Ok(if is_first { self.parser.known_object() } else { self.parser.next_key() }?)
    }
}

impl From<JiterError> for Box<Fault> {
    #[cold]
    fn from(error: JiterError) -> Self {
        use JsonErrorType::*;
        const CUT: Option<&str> = Some("the file may be cut short");
        match error.error_type {
            JiterErrorType::JsonError(EofWhileParsingString) => {
                Fault::new("the record ends in the middle of a string", CUT)
            }
            JiterErrorType::JsonError(EofWhileParsingList | EofWhileParsingObject | EofWhileParsingValue) => {
                Fault::new("the record ends before its brackets close", CUT)
            }
            JiterErrorType::JsonError(RecursionLimitExceeded) => {
                Fault::new("the record is nested deeper than the limit of 200 levels", None)
            }
            cause => {
                Fault::new(format_args!("not valid JSON at byte {} of the record: {cause}", error.index + 1), None)
            }
        }
    }
}
