//! The signals of a text, their names, and the published thresholds.

use super::c4::C4;

/// What is measured of a text. A share of nothing is 0.
#[derive(Clone, Debug, Default)]
pub struct Signals {
    pub chars: usize,
    pub tokens: usize,
    pub words: usize,
    pub mean_word_length: f64,
    pub hash_ratio: f64,
    pub ellipsis_ratio: f64,
    pub bullet_lines: f64,
    pub ellipsis_lines: f64,
    pub alphabetic_tokens: f64,
    pub stop_words: usize,
    pub duplicate_paragraphs: f64,
    pub duplicate_paragraph_chars: f64,
    pub duplicate_lines: f64,
    pub duplicate_line_chars: f64,
    /// For runs of 2 to 4 tokens.
    pub top_ngrams: [f64; 3],
    /// For runs of 5 to 10 tokens.
    pub duplicate_ngrams: [f64; 6],
    pub c4: C4,
    pub punctuated_lines: f64,
    pub short_lines: f64,
    pub repeated_chars: f64,
    pub newline_ratio: f64,
}

/// How a field gets its value, and so its type.
#[derive(Clone, Copy)]
pub enum Getter {
    Count(fn(&Signals) -> usize),
    Ratio(fn(&Signals) -> f64),
    Flag(fn(&Signals) -> bool),
}

use Getter::{Count, Flag, Ratio};

/// The fields of `quality()`.
pub const FIELDS: [(&str, Getter); 33] = [
    ("gopher_quality", Flag(Signals::passes_gopher_quality)),
    ("gopher_repetition", Flag(Signals::passes_gopher_repetition)),
    ("c4", Flag(Signals::passes_c4)),
    ("fineweb", Flag(Signals::passes_fineweb)),
    ("words", Count(|signals| signals.words)),
    ("tokens", Count(|signals| signals.tokens)),
    ("mean_word_length", Ratio(|signals| signals.mean_word_length)),
    ("hash_ratio", Ratio(|signals| signals.hash_ratio)),
    ("ellipsis_ratio", Ratio(|signals| signals.ellipsis_ratio)),
    ("bullet_lines", Ratio(|signals| signals.bullet_lines)),
    ("ellipsis_lines", Ratio(|signals| signals.ellipsis_lines)),
    ("alphabetic_tokens", Ratio(|signals| signals.alphabetic_tokens)),
    ("stop_words", Count(|signals| signals.stop_words)),
    ("duplicate_paragraphs", Ratio(|signals| signals.duplicate_paragraphs)),
    ("duplicate_paragraph_chars", Ratio(|signals| signals.duplicate_paragraph_chars)),
    ("duplicate_lines", Ratio(|signals| signals.duplicate_lines)),
    ("duplicate_line_chars", Ratio(|signals| signals.duplicate_line_chars)),
    ("top_2gram", Ratio(|signals| signals.top_ngrams[0])),
    ("top_3gram", Ratio(|signals| signals.top_ngrams[1])),
    ("top_4gram", Ratio(|signals| signals.top_ngrams[2])),
    ("duplicate_5grams", Ratio(|signals| signals.duplicate_ngrams[0])),
    ("duplicate_6grams", Ratio(|signals| signals.duplicate_ngrams[1])),
    ("duplicate_7grams", Ratio(|signals| signals.duplicate_ngrams[2])),
    ("duplicate_8grams", Ratio(|signals| signals.duplicate_ngrams[3])),
    ("duplicate_9grams", Ratio(|signals| signals.duplicate_ngrams[4])),
    ("duplicate_10grams", Ratio(|signals| signals.duplicate_ngrams[5])),
    ("sentences", Count(|signals| signals.c4.sentences)),
    ("lorem_ipsum", Flag(|signals| signals.c4.has_lorem_ipsum)),
    ("curly_bracket", Flag(|signals| signals.c4.has_curly_bracket)),
    ("punctuated_lines", Ratio(|signals| signals.punctuated_lines)),
    ("short_lines", Ratio(|signals| signals.short_lines)),
    ("repeated_chars", Ratio(|signals| signals.repeated_chars)),
    ("newline_ratio", Ratio(|signals| signals.newline_ratio)),
];

impl Signals {
    fn passes_gopher_quality(&self) -> bool {
        (50..=100_000).contains(&self.words)
            && (3.0..=10.0).contains(&self.mean_word_length)
            && self.hash_ratio <= 0.1
            && self.ellipsis_ratio <= 0.1
            && self.bullet_lines <= 0.9
            && self.ellipsis_lines <= 0.3
            && self.alphabetic_tokens >= 0.8
            && self.stop_words >= 2
    }

    fn passes_gopher_repetition(&self) -> bool {
        let are_within =
            |shares: &[f64], limits: &[f64]| shares.iter().zip(limits).all(|(share, limit)| share <= limit);
        self.chars > 0
            && self.duplicate_paragraphs <= 0.3
            && self.duplicate_paragraph_chars <= 0.2
            && self.duplicate_lines <= 0.3
            && self.duplicate_line_chars <= 0.2
            && are_within(&self.top_ngrams, &[0.2, 0.18, 0.16])
            && are_within(&self.duplicate_ngrams, &[0.15, 0.14, 0.13, 0.12, 0.11, 0.1])
    }

    fn passes_c4(&self) -> bool {
        self.c4.sentences >= 5 && !self.c4.has_lorem_ipsum && !self.c4.has_curly_bracket
    }

    fn passes_fineweb(&self) -> bool {
        self.punctuated_lines >= 0.12
            && self.short_lines <= 0.67
            && self.repeated_chars <= 0.01
            && self.newline_ratio <= 0.3
    }
}
