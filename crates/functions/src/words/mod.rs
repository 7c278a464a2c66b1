//! Splits text into tokens and lines as datatrove does for English, which is by the rules of spaCy's tokenizer.
//!
//! The published thresholds of quality are counted in these tokens, in which punctuation stands apart and `don't` is
//! two. The search index has other needs, and its own tokens.

mod address;
mod affixes;
pub mod chars;
mod exceptions;
mod rules;

use std::ops::Range;

use chars::{is_letter, is_line_break, is_space, is_symbol};
use rules::{RULES, Rules};

/// What a token is made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A word with a letter in it.
    Alphabetic,
    /// A word with none, such as a number.
    Other,
    /// Punctuation, which is no word.
    Symbol,
}

/// A token, by its place in a text of at most [`MAX_TEXT_BYTES`](crate::MAX_TEXT_BYTES).
#[derive(Clone, Copy, Debug)]
pub struct Token {
    start: u32,
    end: u32,
    pub kind: Kind,
}

impl Token {
    #[inline]
    fn new(span: Range<usize>, kind: Kind) -> Self {
        Self { start: span.start as u32, end: span.end as u32, kind }
    }

    #[inline]
    pub fn span(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// A line, without its break.
pub struct Line {
    pub span: Range<usize>,
    /// Its places among the text's tokens.
    pub tokens: Range<usize>,
}

/// Totals over the tokens that are words.
#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub words: usize,
    /// How many of them have a letter.
    pub alphabetic: usize,
    pub chars: usize,
}

/// The tokens and lines of one text at a time.
pub struct Tokenizer {
    pub tokens: Vec<Token>,
    /// As Python's `splitlines` gives them.
    pub lines: Vec<Line>,
    pub counts: Counts,
    rules: &'static Rules,
    ends: Vec<usize>,
}

impl Tokenizer {
    pub fn new() -> Self {
        Self { tokens: Vec::new(), lines: Vec::new(), counts: Counts::default(), rules: &RULES, ends: Vec::new() }
    }

    /// Replaces the tokens and lines with those of `text`.
    pub fn read(&mut self, text: &str) {
        self.tokens.clear();
        self.lines.clear();
        self.counts = Counts::default();
        let mut line_start = 0;
        let mut at = self.read_plain_words(text, 0);
        while let Some(c) = text[at..].chars().next() {
            if is_line_break(c) {
                self.end_line(line_start..at);
                at += if text[at..].starts_with("\r\n") { 2 } else { c.len_utf8() };
                line_start = at;
            } else if is_space(c) {
                at += c.len_utf8();
            } else {
                at = self.read_run(text, at);
            }
            at = self.read_plain_words(text, at);
        }
        if line_start < text.len() {
            self.end_line(line_start..text.len());
        }
    }

    fn end_line(&mut self, span: Range<usize>) {
        let first = self.lines.last().map_or(0, |line| line.tokens.end);
        self.lines.push(Line { span, tokens: first..self.tokens.len() });
    }

    /// Reads on while there are words of ASCII letters, each with a space after it, and perhaps a comma or a full stop
    /// before that. Most prose is such words. Gives the place at which it stopped.
    #[inline]
    fn read_plain_words(&mut self, text: &str, mut at: usize) -> usize {
        let bytes = text.as_bytes();
        let mut words = 0;
        let mut chars = 0;
        while let Some(block) = bytes[at..].first_chunk::<{ BLOCK + 2 }>() {
            let letters = leading_letters(block);
            let end = at + letters;
            if letters == 0 || self.rules.may_be_exception(text, at..end) {
                break;
            }
            if block[letters] == b' ' {
                self.tokens.push(Token::new(at..end, Kind::Alphabetic));
                at = end + 1;
            } else if matches!(block[letters - 1..=letters + 1], [_, b',', b' '] | [b'a'..=b'z', b'.', b' '])
                && !self.rules.may_be_exception(text, at..end + 1)
            {
                self.tokens.extend([Token::new(at..end, Kind::Alphabetic), Token::new(end..end + 1, Kind::Symbol)]);
                at = end + 2;
            } else {
                break;
            }
            words += 1;
            chars += letters;
        }
        self.counts.words += words;
        self.counts.alphabetic += words;
        self.counts.chars += chars;
        at
    }

    /// Reads the tokens up to the next white space, and gives its place.
    fn read_run(&mut self, text: &str, mut start: usize) -> usize {
        let run_end = text[start..].find(is_space).map_or(text.len(), |length| start + length);
        self.rules.split(text, start..run_end, &mut self.ends);
        let is_ascii = text[start..run_end].is_ascii();
        for &end in &self.ends {
            let spelling = &text[start..end];
            let kind = kind_of(spelling);
            if kind != Kind::Symbol {
                self.counts.words += 1;
                self.counts.alphabetic += usize::from(kind == Kind::Alphabetic);
                self.counts.chars += if is_ascii { spelling.len() } else { spelling.chars().count() };
            }
            self.tokens.push(Token::new(start..end, kind));
            start = end;
        }
        run_end
    }
}

#[inline]
fn kind_of(token: &str) -> Kind {
    if token.chars().any(is_letter) {
        Kind::Alphabetic
    } else if token.chars().all(is_symbol) {
        Kind::Symbol
    } else {
        Kind::Other
    }
}

/// So many bytes are looked at in one step.
pub const BLOCK: usize = 16;

/// How many of the first [`BLOCK`] bytes are ASCII letters, before any other.
#[inline]
fn leading_letters(block: &[u8; BLOCK + 2]) -> usize {
    const EACH_BYTE: u64 = u64::MAX / 255;
    let in_half = |half: u64| {
        let lower = (half | (0x20 * EACH_BYTE)) & (0x7f * EACH_BYTE);
        // The top bit of a byte tells whether it has reached the bound. No sum carries into the next byte.
        let from_a = lower + u64::from(0x80 - b'a') * EACH_BYTE;
        let past_z = lower + u64::from(0x7f - b'z') * EACH_BYTE;
        ((!from_a | past_z | half) & (0x80 * EACH_BYTE)).trailing_zeros() as usize / 8
    };
    let bytes = head(block, 0..BLOCK);
    let first = in_half(bytes as u64);
    let second = in_half((bytes >> 64) as u64);
    first + std::hint::select_unpredictable(first == 8, second, 0)
}

/// Up to the first [`BLOCK`] bytes of `span`, as a little-endian number.
#[inline]
pub fn head(bytes: &[u8], span: Range<usize>) -> u128 {
    const MASKS: [u128; BLOCK + 1] = {
        let mut masks = [u128::MAX; BLOCK + 1];
        let mut length = 0;
        while length < BLOCK {
            masks[length] = (1 << (8 * length)) - 1;
            length += 1;
        }
        masks
    };
    let rest = &bytes[span.start..];
    let block = match rest.first_chunk() {
        Some(block) => u128::from_le_bytes(*block),
        None => rest.iter().rev().fold(0, |block, &byte| block << 8 | u128::from(byte)),
    };
    block & MASKS[span.len().min(BLOCK)]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tokens(text: &str) -> Vec<&str> {
        let mut tokenizer = Tokenizer::new();
        tokenizer.read(text);
        tokenizer.tokens.iter().map(|token| &text[token.span()]).collect()
    }

    #[test]
    fn punctuation_stands_apart_except_in_abbreviations_numbers_and_addresses() {
        for (text, expected) in [
            ("Don't, Mr.Smith!", "Do n't , Mr. Smith !"),
            ("(U.S. well-known e.g. cannot)...", "( U.S. well - known e.g. can not ) ..."),
            ("$3.50 for 10km, 1990-2000", "$ 3.50 for 10 km , 1990 - 2000"),
            ("https://a-b.org/x/y, me@a-b.org and/or x/y", "https://a-b.org/x/y , me@a-b.org and/or x / y"),
            ("“Søren’s” 20°C. :-)", "“ Søren ’s ” 20 ° C . :-)"),
        ] {
            assert_eq!(tokens(text).join(" "), expected);
        }
    }

    #[test]
    fn the_path_for_plain_words_agrees_with_the_rules() {
        let pieces =
            ["a", "Z", "e", "Mr", "cannot", "im", "words", "seventeenlettered", ".", ",", " ", " ", "@", "[", "é"];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let text: String = (0..40).map(|_| pieces[random.usize(..pieces.len())]).collect();
            // A run by itself has no space after it, so it never takes that path.
            assert_eq!(tokens(&text), text.split(' ').flat_map(tokens).collect::<Vec<_>>(), "{text}");
        }
    }
}
