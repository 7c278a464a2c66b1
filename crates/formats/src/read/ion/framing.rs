//! Finding the ends of Ion's top-level values without decoding them.
//!
//! This lets threads decode chunks side by side, each after the symbol tables in force at its start. It also bounds
//! nesting, on which the library recurses without a limit.
//!
//! It saves no CPU time, but the library's streaming reader decodes on one thread. With that reader, converting TPC-H
//! `lineitem` on two cores takes 1.3 times as long from text Ion, and 1.2 times from binary.

use memchr::memmem;
use tatami_runtime::{Error, Result};

use crate::read::RecordStart;
use crate::read::chunks::Framer;

pub(super) const VERSION_MARKER: [u8; 4] = [0xe0, 1, 0, 0xea];
/// The library recurses on nested values, so deeper ones are refused before they can overflow the stack.
const MAX_DEPTH: usize = 64;
const SYMBOL_TABLE: &[u8] = b"$ion_symbol_table";

/// What a chunk needs to know of the stream before it: the symbol tables in force, and how many values there were.
#[derive(Clone, Default)]
pub(super) struct Prelude {
    pub symbols: Vec<u8>,
    pub values_before: u64,
}

pub(super) struct IonFramer {
    is_binary: bool,
    prelude: Prelude,
}

/// Something at the top level.
#[derive(Clone, Copy, PartialEq)]
enum TopLevelItem {
    /// Starts the symbols afresh.
    VersionMarker,
    SymbolTable,
    Value,
    Padding,
}

impl IonFramer {
    pub fn new(is_binary: bool) -> Self {
        Self { is_binary, prelude: Prelude::default() }
    }

    fn reset_symbols(&mut self) {
        self.prelude.symbols = if self.is_binary { VERSION_MARKER.to_vec() } else { Vec::new() };
    }

    fn add_symbols(&mut self, table: &[u8]) {
        // A table that imports the one before it extends it. To keep one in error costs only time.
        let extends = if self.is_binary {
            memmem::find(table, &[0x86, 0x71, 3]).is_some()
        } else {
            memmem::find_iter(table, SYMBOL_TABLE).count() > 1 || memmem::find(table, b"$3").is_some()
        };
        if !extends {
            self.reset_symbols();
        }
        self.prelude.symbols.extend_from_slice(table);
    }
}

impl Framer for IonFramer {
    type Frames = Prelude;

    fn cut(&mut self, bytes: &[u8], at_end: bool) -> Result<(usize, Prelude)> {
        let before = self.prelude.clone();
        let mut position = 0;
        // Chunks at least as long as their symbols keep the work linear.
        if !at_end && bytes.len() < before.symbols.len() {
            return Ok((0, before));
        }
        let next = if self.is_binary { binary_item } else { text_item };
        while let Some((item, length)) = next(&bytes[position..])? {
            match item {
                TopLevelItem::VersionMarker => self.reset_symbols(),
                TopLevelItem::SymbolTable => self.add_symbols(&bytes[position..position + length]),
                TopLevelItem::Value => self.prelude.values_before += 1,
                TopLevelItem::Padding => {}
            }
            position += length;
        }
        if at_end && self.is_binary && position < bytes.len() {
            return Err(Error::input("the value is not complete").with_hint("the file may be cut short"));
        }
        Ok((if at_end { bytes.len() } else { position }, before))
    }

    fn place(&self, _: u64) -> RecordStart {
        RecordStart::Record(self.prelude.values_before + 1)
    }
}

fn too_deep() -> Error {
    Error::limit(format_args!("the value is nested deeper than the limit of {MAX_DEPTH} levels"))
}

/// A variable-length integer, and what follows it.
fn var_uint(bytes: &[u8]) -> Option<(usize, &[u8])> {
    let (digits, rest) = bytes.split_at(bytes.iter().position(|byte| byte & 0x80 != 0)? + 1);
    Some((digits.iter().fold(0usize, |sum, byte| sum.saturating_mul(128) | usize::from(byte & 0x7f)), rest))
}

/// The first binary value's type and content, and what follows it.
fn split_value(bytes: &[u8]) -> Option<(u8, &[u8], &[u8])> {
    let (&descriptor, rest) = bytes.split_first()?;
    let (length, rest) = match (descriptor >> 4, descriptor & 15) {
        (1, _) | (_, 15) => (0, rest),
        (_, 14) | (13, 1) => var_uint(rest)?,
        (_, length) => (length.into(), rest),
    };
    let (content, rest) = rest.split_at_checked(length)?;
    Some((descriptor >> 4, content, rest))
}

/// Whether a value has containers more than `levels` deep. What is malformed is left to the library.
fn is_deeper(kind: u8, mut content: &[u8], levels: usize) -> bool {
    const LIST: u8 = 11;
    const STRUCT: u8 = 13;
    const ANNOTATED: u8 = 14;
    if kind == ANNOTATED {
        let inner = var_uint(content).and_then(|(length, rest)| split_value(rest.get(length..)?));
        return inner.is_some_and(|(kind, content, _)| kind != ANNOTATED && is_deeper(kind, content, levels));
    } else if !(LIST..=STRUCT).contains(&kind) {
        return false;
    }
    let Some(levels) = levels.checked_sub(1) else { return true };
    loop {
        let child = if kind == STRUCT { var_uint(content).map(|(_, rest)| rest) } else { Some(content) };
        let Some((kind, inner, rest)) = child.and_then(split_value) else { return false };
        if is_deeper(kind, inner, levels) {
            return true;
        }
        content = rest;
    }
}

fn binary_item(bytes: &[u8]) -> Result<Option<(TopLevelItem, usize)>> {
    if bytes.first() == VERSION_MARKER.first() {
        return match bytes.first_chunk() {
            Some(marker) if *marker != VERSION_MARKER => Err(Error::input("this is not Ion 1.0")),
            marker => Ok(marker.map(|marker| (TopLevelItem::VersionMarker, marker.len()))),
        };
    }
    let Some((kind, content, rest)) = split_value(bytes) else { return Ok(None) };
    if is_deeper(kind, content, MAX_DEPTH) {
        return Err(too_deep());
    }
    let annotations = var_uint(content).filter(|_| kind == 14).and_then(|(length, rest)| rest.split_at_checked(length));
    let item = match annotations {
        Some(([0x83, ..], [0xd0..=0xdf, ..])) => TopLevelItem::SymbolTable,
        _ if bytes[0] < 15 => TopLevelItem::Padding,
        _ => TopLevelItem::Value,
    };
    Ok(Some((item, bytes.len() - rest.len())))
}

/// In text, an item runs to the end of a container. Scalars at the top are no records, and go with the next.
fn text_item(bytes: &[u8]) -> Result<Option<(TopLevelItem, usize)>> {
    let mut depth = 0;
    let mut position = 0;
    let mut item = TopLevelItem::Value;
    let mut is_first_token = true;
    while let Some(length) = token_length(&bytes[position..]) {
        let token = &bytes[position..position + length];
        position += length;
        match token {
            [b'{' | b'[' | b'('] if depth == MAX_DEPTH => return Err(too_deep()),
            [b'{' | b'[' | b'('] => depth += 1,
            [b'}' | b']' | b')'] if depth <= 1 => {
                return Ok(Some((if token == b"}" { item } else { TopLevelItem::Value }, position)));
            }
            [b'}' | b']' | b')'] => depth -= 1,
            [b' ' | b'\t' | b'\r' | b'\n'] | [b'/', _, ..] => continue,
            b"$ion_1_0" if is_first_token => return Ok(Some((TopLevelItem::VersionMarker, position))),
            SYMBOL_TABLE | b"'$ion_symbol_table'" | b"$3" if is_first_token => item = TopLevelItem::SymbolTable,
            _ => {}
        }
        is_first_token = false;
    }
    Ok(None)
}

/// The length of the first string, comment, lob, word or other character, if it surely ends within `bytes`.
fn token_length(bytes: &[u8]) -> Option<usize> {
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'$' | b'_');
    match bytes {
        [] | [b'{' | b'/'] | [b'\'', b'\''] => None,
        [b'\'', b'\'', b'\'', ..] => quoted_length(bytes, b"'''"),
        [b'"' | b'\'', ..] => quoted_length(bytes, &bytes[..1]),
        [b'/', b'/', ..] => memchr::memchr2(b'\n', b'\r', bytes),
        [b'/', b'*', rest @ ..] => memmem::find(rest, b"*/").map(|end| end + 4),
        [b'{', b'{', ..] => {
            let mut position = 2;
            while !bytes[position..].starts_with(b"}}") {
                position += if let b'"' | b'\'' = bytes.get(position)? { token_length(&bytes[position..])? } else { 1 };
            }
            Some(position + 2)
        }
        [first, ..] if is_word(first) => bytes.iter().position(|byte| !is_word(byte)),
        _ => Some(1),
    }
}

fn quoted_length(bytes: &[u8], quote: &[u8]) -> Option<usize> {
    let mut position = quote.len();
    loop {
        position += memchr::memchr2(quote[0], b'\\', bytes.get(position..)?)?;
        if bytes[position..].starts_with(quote) {
            return Some(position + quote.len());
        }
        position += if bytes[position] == b'\\' { 2 } else { 1 };
    }
}
