//! Walking one JSON record.
//!
//! `jiter` skips values and words the errors, but tokens are read here. With `jiter` for those too, converting TPC-H
//! `lineitem` from JSON Lines takes 1.25 to 1.4 times the CPU time, and short nested events 1.5 times.
//! Records of long text take the same time either way.

use jiter::{Jiter, JiterError, JiterErrorType, JsonErrorType};

use crate::cell::number::leading_digits;
use crate::read::context::{RecordError, excerpt};
use crate::word;

pub(super) type RecordResult<T> = Result<T, Box<RecordError>>;

/// The kind of a JSON value. Ion's timestamps and binary values are strings with kinds of their own.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum JsonKind {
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

/// A position in one record. [`Self::value`] tells the kind of the value there, and another method then consumes it.
pub(super) struct JsonCursor<'a> {
    text: &'a [u8],
    position: usize,
    /// Where `text` starts among the positions of `typed`.
    start: usize,
    typed: &'a [(usize, JsonKind)],
    unescaped: &'a mut Vec<u8>,
    /// How many values the record lacks, and has been given nulls for.
    pub nulls: usize,
}

/// A key as it is most likely written, with its quotes and colon. It is padded to 32 bytes, so that two masked
/// comparisons of 128 bits test for it.
pub(super) struct KnownKey {
    words: [u128; 2],
    masks: [u128; 2],
    length: usize,
}

fn halves(bytes: &[u8; 32]) -> [u128; 2] {
    let halves = bytes.as_chunks().0;
    [u128::from_le_bytes(halves[0]), u128::from_le_bytes(halves[1])]
}

impl KnownKey {
    /// `None` for a long name.
    pub fn new(name: &str) -> Option<Self> {
        let mut written = Vec::new();
        crate::output::write_json_string(name.as_bytes(), &mut written);
        written.push(b':');
        let mut bytes = [0; 32];
        let mut mask = [0; 32];
        let length = written.len();
        bytes.get_mut(..length)?.copy_from_slice(&written);
        mask[..length].fill(u8::MAX);
        Some(Self { words: halves(&bytes), masks: halves(&mask), length })
    }
}

/// Python writes NaN and Infinity bare.
fn parser(text: &[u8]) -> Jiter<'_> {
    Jiter::new(text).with_allow_inf_nan()
}

#[cold]
fn invalid() -> Box<RecordError> {
    RecordError::new("not valid JSON", None)
}

impl<'a> JsonCursor<'a> {
    pub fn new(text: &'a [u8], start: usize, typed: &'a [(usize, JsonKind)], unescaped: &'a mut Vec<u8>) -> Self {
        Self { text, position: 0, start, typed, unescaped, nulls: 0 }
    }

    /// Checks the whole record, wherever the cursor stands.
    pub fn check_syntax(&self) -> RecordResult<()> {
        let mut parser = parser(self.text);
        let checked = parser.next_skip().and_then(|()| parser.finish());
        checked.map_err(|error| describe(&error, self.text))
    }

    /// Moves to the record, which must be an object.
    pub fn begin(&mut self) -> RecordResult<()> {
        match self.value()? {
            JsonKind::Object => Ok(()),
            _ => Err(RecordError::new("the record is not an object", None)),
        }
    }

    pub fn end(&mut self) -> RecordResult<()> {
        self.peek().map_or(Ok(()), |_| Err(invalid()))
    }

    /// Moves past white space.
    #[inline(always)]
    fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.text.get(self.position)? {
                b' ' | b'\t' | b'\r' | b'\n' => self.position += 1,
                byte => return Some(byte),
            }
        }
    }

    #[inline(always)]
    fn take(&mut self, byte: u8) -> bool {
        let is_there = self.text.get(self.position) == Some(&byte) || self.peek() == Some(byte);
        self.position += usize::from(is_there);
        is_there
    }

    /// Moves to the value of the key that was just read.
    #[inline(always)]
    pub fn value(&mut self) -> RecordResult<JsonKind> {
        Ok(match self.peek().ok_or_else(invalid)? {
            b'"' if self.typed.is_empty() => JsonKind::Text,
            b'"' => {
                let found = self.typed.binary_search_by_key(&(self.start + self.position), |typed| typed.0);
                found.map_or(JsonKind::Text, |found| self.typed[found].1)
            }
            b'n' => JsonKind::Null,
            b't' | b'f' => JsonKind::Boolean,
            b'[' => JsonKind::List,
            b'{' => JsonKind::Object,
            _ => JsonKind::Number,
        })
    }

    /// Consumes the value: a string gives its content, anything else its JSON.
    #[inline(always)]
    pub fn text(&mut self, kind: JsonKind) -> RecordResult<&[u8]> {
        match kind {
            JsonKind::Text | JsonKind::Timestamp | JsonKind::Binary => {
                self.position += 1;
                Ok(self.string()?.unwrap_or(self.unescaped))
            }
            JsonKind::Number if let Some(length) = plain_number(&self.text[self.position..]) => {
                self.position += length;
                Ok(&self.text[self.position - length..self.position])
            }
            JsonKind::Boolean => {
                let word: &[u8] = if self.text[self.position] == b't' { b"true" } else { b"false" };
                self.text[self.position..]
                    .starts_with(word)
                    .then(|| self.position += word.len())
                    .ok_or_else(invalid)?;
                Ok(word)
            }
            _ => self.json(),
        }
    }

    /// Consumes the value, and gives it as it is written.
    pub fn json(&mut self) -> RecordResult<&[u8]> {
        let start = self.position;
        self.skip().map(|()| &self.text[start..self.position])
    }

    /// Consumes a value of [`JsonKind::Null`].
    #[inline(always)]
    pub fn null(&mut self) -> RecordResult<()> {
        self.text[self.position..].starts_with(b"null").then(|| self.position += 4).ok_or_else(invalid)
    }

    pub fn skip(&mut self) -> RecordResult<()> {
        let mut parser = parser(&self.text[self.position..]);
        parser.next_skip().map_err(|error| describe(&error, self.text))?;
        self.position += parser.current_index();
        Ok(())
    }

    /// Whether another item follows in the list or object that `close` ends.
    #[inline(always)]
    fn has_next(&mut self, is_first: bool, close: u8) -> RecordResult<bool> {
        if is_first {
            self.position += 1;
            Ok(!self.take(close))
        } else if self.take(b',') {
            Ok(true)
        } else {
            self.take(close).then_some(false).ok_or_else(invalid)
        }
    }

    /// Moves to the first or the next item of a list, or else past its end.
    #[inline(always)]
    pub fn item(&mut self, is_first: bool) -> RecordResult<Option<JsonKind>> {
        if self.has_next(is_first, b']')? { self.value().map(Some) } else { Ok(None) }
    }

    /// Reads the first or the next key of an object, or else moves past its end.
    #[inline(always)]
    pub fn key(&mut self, is_first: bool) -> RecordResult<Option<&[u8]>> {
        if self.has_key(is_first)? { self.any_key().map(Some) } else { Ok(None) }
    }

    /// Moves to the first or the next key of an object, or else past its end.
    #[inline(always)]
    pub fn has_key(&mut self, is_first: bool) -> RecordResult<bool> {
        self.has_next(is_first, b'}')
    }

    /// Reads the key if it is quickly seen to be `known`.
    #[inline(always)]
    pub fn take_key(&mut self, known: &KnownKey) -> bool {
        self.peek();
        let Some([first, second]) = self.text[self.position..].first_chunk().map(halves) else { return false };
        let is_known = (first ^ known.words[0]) & known.masks[0] | (second ^ known.words[1]) & known.masks[1] == 0;
        if is_known {
            self.position += known.length;
        }
        is_known
    }

    #[inline(always)]
    pub fn any_key(&mut self) -> RecordResult<&[u8]> {
        let key = if self.take(b'"') { self.string()? } else { return Err(invalid()) };
        if self.take(b':') { Ok(key.unwrap_or(self.unescaped)) } else { Err(invalid()) }
    }

    /// Reads a string after its opening quote. `None` if it has escapes: it is then in `unescaped`.
    #[inline(always)]
    fn string(&mut self) -> RecordResult<Option<&'a [u8]>> {
        let rest = &self.text[self.position..];
        let length = word::find(rest, word::json_specials);
        if rest.get(length) == Some(&b'"') {
            self.position += length + 1;
            return Ok(Some(&rest[..length]));
        }
        self.unescaped.clear();
        self.position = self.text.len() - unescape(rest, length, self.unescaped).ok_or_else(invalid)?.len();
        Ok(None)
    }
}

/// The length of a number that has no exponent.
#[inline(always)]
fn plain_number(text: &[u8]) -> Option<usize> {
    let sign = usize::from(text.first() == Some(&b'-'));
    let whole = leading_digits(&text[sign..]);
    let mut length = sign + whole;
    if whole == 0 || (whole > 1 && text[sign] == b'0') {
        return None;
    } else if text.get(length) == Some(&b'.') {
        length += 1 + Some(leading_digits(&text[length + 1..])).filter(|&digits| digits > 0)?;
    }
    (!matches!(text.get(length), Some(b'e' | b'E'))).then_some(length)
}

/// Decodes the rest of a string whose first `plain` bytes are as they stand, and returns what follows it.
fn unescape<'a>(mut rest: &'a [u8], mut plain: usize, out: &mut Vec<u8>) -> Option<&'a [u8]> {
    let unit =
        |digits: &[u8]| digits.iter().try_fold(0, |unit, &digit| Some(unit * 16 + char::from(digit).to_digit(16)?));
    loop {
        out.extend_from_slice(&rest[..plain]);
        rest = match &rest[plain..] {
            [b'"', after @ ..] => return Some(after),
            [b'\\', b'u', after @ ..] => {
                let mut code = unit(after.get(..4)?)?;
                let mut after = &after[4..];
                if (0xd800..0xdc00).contains(&code) {
                    let low =
                        unit(after.strip_prefix(b"\\u")?.get(..4)?).filter(|low| (0xdc00..0xe000).contains(low))?;
                    code = 0x10000 + ((code - 0xd800) << 10) + (low - 0xdc00);
                    after = &after[6..];
                }
                out.extend_from_slice(char::from_u32(code)?.encode_utf8(&mut [0; 4]).as_bytes());
                after
            }
            [b'\\', escaped, after @ ..] => {
                out.push(match escaped {
                    b'"' | b'\\' | b'/' => *escaped,
                    b'n' => b'\n',
                    b't' => b'\t',
                    b'r' => b'\r',
                    b'b' => 8,
                    b'f' => 12,
                    _ => return None,
                });
                after
            }
            _ => return None,
        };
        plain = word::find(rest, word::json_specials);
    }
}

#[cold]
fn describe(error: &JiterError, record: &[u8]) -> Box<RecordError> {
    use JsonErrorType::*;
    const CUT: Option<&str> = Some("the file may be cut short");
    let place = error.index + 1;
    match &error.error_type {
        JiterErrorType::JsonError(EofWhileParsingString) => {
            RecordError::new("the record ends in the middle of a string", CUT)
        }
        JiterErrorType::JsonError(EofWhileParsingList | EofWhileParsingObject | EofWhileParsingValue) => {
            RecordError::new("the record ends before its brackets close", CUT)
        }
        JiterErrorType::JsonError(RecursionLimitExceeded) => {
            RecordError::new("the record is nested deeper than the limit of 200 levels", None)
        }
        cause => {
            let found = excerpt(record.get(error.index..).unwrap_or_default());
            RecordError::new(format_args!("not valid JSON at byte {place} of the record, {found}: {cause}"), None)
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    fn walk(cursor: &mut JsonCursor<'_>, kind: JsonKind) -> Option<Value> {
        let mut items = Vec::new();
        let mut members = serde_json::Map::new();
        let mut is_first = true;
        match kind {
            JsonKind::List => {
                while let Some(kind) = cursor.item(std::mem::take(&mut is_first)).ok()? {
                    items.push(walk(cursor, kind)?);
                }
                Some(items.into())
            }
            JsonKind::Object => {
                while let Some(key) = cursor.key(std::mem::take(&mut is_first)).ok()? {
                    let key = str::from_utf8(key).unwrap().to_owned();
                    let kind = cursor.value().ok()?;
                    members.insert(key, walk(cursor, kind)?);
                }
                Some(members.into())
            }
            JsonKind::Text => Some(str::from_utf8(cursor.text(kind).ok()?).unwrap().into()),
            _ => Some(serde_json::from_slice(cursor.text(kind).ok()?).unwrap()),
        }
    }

    #[test]
    fn accepts_and_reads_exactly_what_serde_json_does() {
        let good = br#"{"a\/":[1,-0.5,2e1,true,null,{}], "b" : "\ud83c\udf32\u00e9\n\"\\\b\f\r\t","c":{"":[]}}"#;
        let mut random = fastrand::Rng::with_seed(10);
        for _ in 0..20_000 {
            let mut text = good.to_vec();
            let place = random.usize(..good.len());
            let noise =
                (0..random.usize(..2)).map(|_| *random.choice(b"{}[],:\"\\u0d9.-e \t").unwrap()).collect::<Vec<_>>();
            text.splice(place..place + random.usize(..2), noise);
            let mut unescaped = Vec::new();
            let mut cursor = JsonCursor::new(&text, 0, &[], &mut unescaped);
            let read = cursor.value().ok().and_then(|kind| walk(&mut cursor, kind)).filter(|_| cursor.end().is_ok());
            assert_eq!(read, serde_json::from_slice(&text).ok(), "{:?}", str::from_utf8(&text));
        }
    }
}
