//! The signals by which Gopher, C4 and FineWeb filter web pages, as datatrove defines them.
//!
//! Each of the three has its own idea of a line, and those differences are kept.

mod c4;
mod repeats;
mod signals;

use c4::C4Rules;
use memchr::memmem::Finder;
use repeats::{Ngrams, duplicates, hash};
pub use signals::{FIELDS, Getter, Signals};

use crate::words::Tokenizer;
use crate::words::chars::{is_space, is_terminal};

const STOP_WORDS: [&str; 8] = ["the", "be", "to", "of", "and", "that", "have", "with"];
const SHORT_LINE_CHARS: usize = 30;

/// Measures one text after another, in the same memory.
pub struct Meter {
    tokenizer: Tokenizer,
    ngrams: Ngrams,
    c4: C4Rules,
    ellipses: [Finder<'static>; 2],
}

fn ratio(part: usize, whole: usize) -> f64 {
    if whole == 0 { 0.0 } else { part as f64 / whole as f64 }
}

impl Meter {
    pub fn new() -> Self {
        Self {
            tokenizer: Tokenizer::new(),
            ngrams: Ngrams::default(),
            c4: C4Rules::new(),
            ellipses: ["...", "…"].map(Finder::new),
        }
    }

    pub fn measure(&mut self, text: &str) -> Signals {
        self.tokenizer.read(text);
        self.ngrams.read(text, &self.tokenizer.tokens);
        let mut signals = Signals {
            chars: text.chars().count(),
            tokens: self.tokenizer.tokens.len(),
            c4: self.c4.apply(text, &self.tokenizer),
            ..Signals::default()
        };
        self.gopher_quality(text, &mut signals);
        let lines = split_at_newlines(text, 1);
        self.gopher_repetition(text, &lines, &mut signals);
        Self::fineweb(text, lines, &mut signals);
        signals
    }

    fn gopher_quality(&self, text: &str, signals: &mut Signals) {
        let Tokenizer { tokens, lines, counts, .. } = &self.tokenizer;
        signals.words = counts.words;
        signals.mean_word_length = ratio(counts.chars, counts.words);
        signals.alphabetic_tokens = ratio(counts.alphabetic, tokens.len());
        signals.hash_ratio = ratio(memchr::memchr_iter(b'#', text.as_bytes()).count(), tokens.len());
        let ellipses = self.ellipses.iter().map(|ellipsis| ellipsis.find_iter(text.as_bytes()).count());
        signals.ellipsis_ratio = ratio(ellipses.sum(), tokens.len());

        let trimmed = || lines.iter().map(|line| text[line.span.clone()].trim_matches(is_space));
        signals.bullet_lines = ratio(trimmed().filter(|line| line.starts_with(['•', '-'])).count(), lines.len());
        let trailing_off = trimmed().filter(|line| line.ends_with("...") || line.ends_with('…'));
        signals.ellipsis_lines = ratio(trailing_off.count(), lines.len());

        let is_used = |word: &&str| self.ngrams.hashes.contains(&hash(word.as_bytes(), 0..word.len()));
        signals.stop_words = STOP_WORDS.into_iter().filter(is_used).count();
    }

    fn gopher_repetition(&mut self, text: &str, lines: &[&str], signals: &mut Signals) {
        let paragraphs = split_at_newlines(text.trim_matches(is_space), 2);
        let repeated = duplicates(&paragraphs);
        signals.duplicate_paragraphs = ratio(repeated.count, paragraphs.len());
        signals.duplicate_paragraph_chars = ratio(repeated.chars, signals.chars);

        let repeated = duplicates(lines);
        signals.duplicate_lines = ratio(repeated.count, lines.len());
        signals.duplicate_line_chars = ratio(repeated.chars, signals.chars);

        signals.top_ngrams = self.ngrams.top_chars().map(|chars| ratio(chars, signals.chars));
        signals.duplicate_ngrams = self.ngrams.duplicate_chars().map(|chars| ratio(chars, signals.chars));
    }

    fn fineweb(text: &str, mut lines: Vec<&str>, signals: &mut Signals) {
        lines.retain(|line| !line.chars().all(is_space));
        signals.punctuated_lines = ratio(lines.iter().filter(|line| line.ends_with(is_terminal)).count(), lines.len());
        let is_short = |line: &str| line.len() <= 4 * SHORT_LINE_CHARS && line.chars().count() <= SHORT_LINE_CHARS;
        let short = lines.iter().filter(|line| is_short(line));
        signals.short_lines = ratio(short.count(), lines.len());
        let newlines = memchr::memchr_iter(b'\n', text.as_bytes()).count();
        // These are some of Gopher's lines, so they repeat only if those do.
        let repeated = if signals.duplicate_lines > 0.0 { duplicates(&lines).chars } else { 0 };
        signals.repeated_chars = ratio(repeated, signals.chars - newlines);
        signals.newline_ratio = ratio(newlines, signals.tokens);
    }
}

/// The pieces between runs of `least` or more line feeds.
fn split_at_newlines(text: &str, least: usize) -> Vec<&str> {
    let bytes = text.as_bytes();
    let mut pieces = Vec::new();
    let mut start = 0;
    for newline in memchr::memchr_iter(b'\n', bytes) {
        if newline < start {
            continue;
        }
        let run = bytes[newline..].iter().take_while(|&&byte| byte == b'\n').count();
        if run >= least {
            pieces.push(&text[start..newline]);
            start = newline + run;
        }
    }
    pieces.push(&text[start..]);
    pieces
}
