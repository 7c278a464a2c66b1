//! Finds the tokens that analyser 2 adds to the words of a text: variants, and emoji.
//!
//! Each is announced by a *sign*: a hyphen, an apostrophe, a dot, a symbol or a superscript. Signs are looked for 64 bytes
//! at a time, and only the text around them is read by character. The limits here decide stored terms, so they are
//! fixed by the analyser's version.

use std::collections::VecDeque;
use std::ops::Range;

use fearless_simd::{Level, dispatch, prelude::*, u8x64};

use super::characters::{CharRole, classify, is_emoji};
use super::{TokenKind, Word, split};

/// A longer word has no variants.
const MAX_WORD_BYTES: usize = 48;
/// The most words that are joined into one.
const MAX_JOINED_WORDS: usize = 3;
/// Longer compounds are seldom typed without their hyphens, and there are very many of them.
const MAX_HYPHENATED_CHARS: usize = 10;
/// More digits after a dot are a year, or too exact a number to be mistaken.
const MAX_FRACTION_DIGITS: usize = 3;

const HYPHENS: [char; 3] = ['-', '\u{2010}', '\u{2011}'];
const APOSTROPHES: [char; 5] = ['\'', '\u{2018}', '\u{2019}', '\u{2bb}', '\u{2bc}'];
/// The first bytes of all signs that are not ASCII.
const SIGN_STARTS: [u8; 4] = [0xc2, 0xca, 0xe2, 0xf0];

struct Token {
    text: String,
    span: Range<usize>,
    kind: TokenKind,
}

/// It stays one sign ahead of its reader.
pub(super) struct VariantFinder<'t> {
    text: &'t str,
    /// Where the next block of 64 bytes starts.
    next_block: usize,
    /// A bit for each byte of the block before it that may be a sign, and has not been looked at.
    signs: u64,
    /// Signs before this are a part of a token already.
    resume: usize,
    found: VecDeque<Token>,
    next_end: usize,
}

impl<'t> VariantFinder<'t> {
    #[inline]
    pub fn new(text: &'t str) -> Self {
        let mut finder = Self { text, next_block: 0, signs: 0, resume: 0, found: VecDeque::new(), next_end: 0 };
        finder.find_next();
        finder
    }

    /// Where the next token ends, or `usize::MAX`.
    #[inline(always)]
    pub fn next_end(&self) -> usize {
        self.next_end
    }

    /// Hands over the tokens that end by `end`.
    #[inline(never)]
    pub fn give_up_to(&mut self, end: usize, take: &mut impl FnMut(Word<'_>, Range<usize>, TokenKind)) {
        while let Some(token) = self.found.pop_front_if(|token| token.span.end <= end) {
            take(Word::new(&token.text), token.span, token.kind);
            self.find_next();
        }
    }

    fn find_next(&mut self) {
        while self.found.is_empty()
            && let Some(at) = self.next_sign()
        {
            if at >= self.resume {
                self.read_sign(at);
            }
        }
        self.next_end = self.found.front().map_or(usize::MAX, |token| token.span.end);
    }

    fn next_sign(&mut self) -> Option<usize> {
        let bytes = self.text.as_bytes();
        if self.signs == 0 && self.next_block < bytes.len() {
            dispatch!(Level::new(), simd => while self.signs == 0 && self.next_block < bytes.len() {
                self.signs = signs_in(simd, &bytes[self.next_block..]);
                self.next_block += 64;
            });
        }
        let bit = (self.signs != 0).then(|| self.signs.trailing_zeros() as usize)?;
        self.signs &= self.signs - 1;
        Some(self.next_block - 64 + bit)
    }

    fn read_sign(&mut self, at: usize) -> Option<()> {
        let sign = self.after(at)?;
        let span = at..at + sign.len_utf8();
        match sign {
            '.' if self.before(at).is_some_and(is_digit) => self.read_fraction(at),
            '.' => self.read_dotted(at),
            '+' | '#' | '♯' => self.read_symbol(sign, span),
            _ if is_link(sign) => self.read_joined(sign, span),
            _ if is_superscript(sign) => self.read_superscript(span),
            _ => self.read_emoji(sign, span),
        }
    }

    /// `3.11` gives `.11`, and `v3.11` also `3`.
    fn read_fraction(&mut self, dot: usize) -> Option<()> {
        let end = self.run_after(dot + 1, is_digit)?;
        if self.text[dot + 1..end].chars().count() > MAX_FRACTION_DIGITS {
            return None;
        }
        let whole = self.run_before(dot, is_digit)?;
        if self.before(whole).is_some_and(is_in_word) {
            self.add(self.folded(whole..dot), whole..dot, TokenKind::Part);
        }
        self.add(format!(".{}", self.folded(dot..end)), dot..end, TokenKind::Symbol)
    }

    fn read_dotted(&mut self, dot: usize) -> Option<()> {
        // After a closing bracket, a dot calls a method.
        let is_attached = self.before(dot).is_some_and(|c| is_in_word(c) || ".)]}".contains(c));
        if is_attached || !is_letter(self.after(dot + 1)?) {
            return None;
        }
        let end = self.run_after(dot + 1, is_in_word)?;
        self.add(format!(".{}", self.folded(dot..end)), dot..end, TokenKind::Dotted)
    }

    /// `++` belongs to any word, and `#` only to one letter: after a longer word it starts a part of a URL.
    fn read_symbol(&mut self, sign: char, span: Range<usize>) -> Option<()> {
        if !is_letter(self.before(span.start)?) {
            return None;
        }
        let start = self.run_before(span.start, is_in_word)?;
        let rest = &self.text[span.start..];
        let (symbol, end) = match sign {
            '+' if rest.starts_with("++") && !rest.starts_with("+++") => ("++", span.start + 2),
            '#' | '♯' if start + 1 == span.start && !self.after(span.end).is_some_and(is_letter) => ("#", span.end),
            _ => return None,
        };
        self.add(self.folded(start..span.start) + symbol, start..end, TokenKind::Symbol)
    }

    /// Joins the word after a hyphen or an apostrophe to all that are linked to it before.
    fn read_joined(&mut self, sign: char, link: Range<usize>) -> Option<()> {
        let end = self.run_after(link.end, is_in_word)?;
        let mut start = self.run_before(link.start, is_in_word)?;
        let mut words = 2;
        while let Some(earlier) = self.before(start).filter(|&c| is_link(c))
            && let Some(word) = self.run_before(start - earlier.len_utf8(), is_in_word)
        {
            start = word;
            words += 1;
            if words > MAX_JOINED_WORDS {
                return None;
            }
        }
        // Ranges such as `1990-95` and lengths such as `5'11` are no compounds.
        let is_hyphen = HYPHENS.contains(&sign);
        if !is_letter(self.after(if is_hyphen { start } else { link.end })?) {
            return None;
        }
        let joined = self.folded(start..end);
        if joined.len() > MAX_WORD_BYTES || is_hyphen && joined.chars().count() > MAX_HYPHENATED_CHARS {
            return None;
        }
        self.add(joined, start..end, TokenKind::Joined)
    }

    /// A superscript is a part of its word, as in `km²`. It may also be a footnote, so what stands beside it counts too.
    fn read_superscript(&mut self, span: Range<usize>) -> Option<()> {
        if let Some(start) = self.run_before(span.start, is_in_word) {
            self.add(self.folded(start..span.start), start..span.start, TokenKind::Part);
        }
        let end = self.run_after(span.end, is_in_word)?;
        self.add(self.folded(span.end..end), span.end..end, TokenKind::Part)
    }

    /// A flag is two regional indicators.
    fn read_emoji(&mut self, sign: char, mut span: Range<usize>) -> Option<()> {
        let is_regional = |c: &char| ('🇦'..='🇿').contains(c);
        if is_regional(&sign) {
            span.end += self.after(span.end).filter(is_regional)?.len_utf8();
            self.resume = span.end;
        } else if !is_emoji(sign) {
            return None;
        }
        self.add(self.text[span.clone()].to_owned(), span, TokenKind::Word)
    }

    fn add(&mut self, text: String, span: Range<usize>, kind: TokenKind) -> Option<()> {
        self.found.push_back(Token { text, span, kind });
        Some(())
    }

    fn before(&self, at: usize) -> Option<char> {
        self.text[..at].chars().next_back()
    }

    fn after(&self, at: usize) -> Option<char> {
        self.text[at..].chars().next()
    }

    /// Where the run of such characters before `end` starts, unless it is too long or has no letter or digit.
    fn run_before(&self, end: usize, belongs: impl Fn(char) -> bool) -> Option<usize> {
        Some(end - run_bytes(self.text[..end].chars().rev(), belongs)?)
    }

    fn run_after(&self, start: usize, belongs: impl Fn(char) -> bool) -> Option<usize> {
        Some(start + run_bytes(self.text[start..].chars(), belongs)?)
    }

    /// The words of a range, end to end.
    fn folded(&self, range: Range<usize>) -> String {
        let text = &self.text[range];
        let mut folded = String::with_capacity(text.len() + 2);
        if text.is_ascii() {
            folded.extend(text.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()));
        } else {
            split(text, |word, _| folded.push_str(word.as_str()));
            // A ligature can fold to hundreds of bytes.
            folded.truncate(folded.floor_char_boundary(2 * MAX_WORD_BYTES));
        }
        folded
    }
}

fn run_bytes(chars: impl Iterator<Item = char>, belongs: impl Fn(char) -> bool) -> Option<usize> {
    let mut bytes = 0;
    let mut has_letter = false;
    for c in chars.take_while(|&c| belongs(c)) {
        bytes += c.len_utf8();
        has_letter |= c.is_ascii() || matches!(classify(c).0, CharRole::Plain | CharRole::Letter);
        if bytes > MAX_WORD_BYTES {
            return None;
        }
    }
    has_letter.then_some(bytes)
}

fn is_in_word(c: char) -> bool {
    use CharRole::{Accent, Ignored, Letter, Ligature, Mark, Plain};
    if c.is_ascii() {
        return c.is_ascii_alphanumeric();
    }
    matches!(classify(c).0, Plain | Letter | Ligature | Mark | Accent | Ignored) && !is_superscript(c)
}

fn is_digit(c: char) -> bool {
    c.is_ascii_digit() || !c.is_ascii() && !is_superscript(c) && classify(c).1.is_ascii_digit()
}

fn is_letter(c: char) -> bool {
    is_in_word(c) && !is_digit(c)
}

fn is_link(c: char) -> bool {
    HYPHENS.contains(&c) || APOSTROPHES.contains(&c)
}

fn is_superscript(c: char) -> bool {
    matches!(c, '¹' | '²' | '³' | '⁰' | '⁴'..='⁹')
}

/// A bit for each of the first 64 bytes that may be a sign. What lies beyond the block is taken to be a letter.
#[inline(always)]
fn signs_in<S: Simd>(simd: S, rest: &[u8]) -> u64 {
    let mut padded = [0; 64];
    let block = rest.first_chunk().unwrap_or_else(|| {
        padded[..rest.len()].copy_from_slice(rest);
        &padded
    });
    let bytes = u8x64::load_array_ref(simd, block);
    let in_word = (((bytes | 0x20) - b'a').simd_lt(26) | (bytes - b'0').simd_lt(10) | bytes.simd_ge(0x80)).to_bitmask();
    let follows_word = in_word << 1 | 1;
    let precedes_word = in_word >> 1 | 1 << 63;
    let links = (bytes.simd_eq(b'-') | bytes.simd_eq(b'\'')).to_bitmask() & follows_word & precedes_word;
    let dots = bytes.simd_eq(b'.').to_bitmask() & precedes_word;
    let symbols = (bytes.simd_eq(b'+') | bytes.simd_eq(b'#')).to_bitmask() & follows_word;
    let [a, b, c, d] = SIGN_STARTS;
    links | dots | symbols | (bytes.simd_eq(a) | bytes.simd_eq(b) | bytes.simd_eq(c) | bytes.simd_eq(d)).to_bitmask()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_scan_for_signs_misses_none_that_reading_every_character_finds() {
        let pieces =
            ["a", "Zb", "9", " ", "-", "'", "’", ".", "+", "++", "#", "é", "²", "猫", "🚀", "🇫", "\u{ad}", "ß"];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let text: String = (0..random.usize(..120)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let mut naive = VariantFinder { text: &text, ..VariantFinder::new("") };
            for (at, _) in text.char_indices() {
                if at >= naive.resume {
                    naive.read_sign(at);
                }
            }
            let expected: Vec<_> = naive.found.into_iter().map(|token| (token.text, token.span, token.kind)).collect();
            let mut found = Vec::new();
            let mut take = |word: Word<'_>, span, kind| found.push((word.as_str().to_owned(), span, kind));
            VariantFinder::new(&text).give_up_to(text.len(), &mut take);
            assert_eq!(found, expected, "{text:?}");
        }
    }
}
