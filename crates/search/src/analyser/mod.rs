//! Text to terms: splitting into words, folding them, and stemming.
//!
//! A *word* is a folded token with a position of its own. A *variant* is another spelling of a word, such as `c++` for
//! `c` or `wifi` for the `fi` of `Wi-Fi`, and shares its position. A *term* is what the index holds for either: the token
//! itself, or its stem.

mod characters;
mod endings;
mod hashes;
mod respelling;
mod scan;
mod stemmer;
#[cfg(test)]
mod tests;
mod title;
mod unicode;
mod variants;
mod word;

use std::ops::Range;

use serde::{Deserialize, Serialize};
use tatami_runtime::{Error, Result};

pub(crate) use characters::{is_southeast_asian, is_unspaced};
pub use hashes::{hash_words, word_spans};
pub(crate) use scan::split;
pub(crate) use stemmer::Stemmer;
pub(crate) use title::{is_title_term, title_term};
pub use word::{MAX_PREFIX_BYTES, MAX_TERM_BYTES};
pub(crate) use word::{ShortWord, Word};

use crate::{Language, newer_index_hint};
use variants::VariantFinder;

/// A version of the rules that turn text into terms. Every index records its own.
///
/// Both versions rest on Unicode 18.0 and the stemmers of one `frostem` release. The crates that hold those tables are
/// pinned, and a test pins what every character and every stemmer gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Analyser(pub(crate) u32);

/// What a token is to its text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TokenKind {
    /// It has a position of its own. All the others are variants of the word before them.
    Word,
    /// The word with the symbol that belongs to it: `c++`, `c#`, or the `.11` of `3.11`.
    Symbol,
    /// The word with a dot before it: `.net`.
    Dotted,
    /// The word and those before it, without their hyphens or apostrophes: `wifi`, `ofarrell`.
    Joined,
    /// A part of the word: the `3` of `v3.11`, or the `note` of `note¹`.
    Part,
}

impl Analyser {
    /// Words alone.
    pub const V1: Self = Self(1);
    /// The same words, and also emoji, variants, and a term for each whole title. New indexes use it.
    pub const V2: Self = Self(2);

    /// Its number.
    pub fn version(self) -> u32 {
        self.0
    }

    /// Refuses an analyser that is not known, since queries would silently miss its terms.
    pub fn check(self) -> Result<()> {
        if (Self::V1..=Self::V2).contains(&self) {
            return Ok(());
        }
        let cause = format!("the index was built with analyser version {}, and this tatami has up to 2", self.0);
        Err(Error::input(cause).with_hint(newer_index_hint()))
    }

    /// Calls `found` with each token of `text`, and the bytes that it came from. A word's variants follow it.
    #[inline]
    pub(crate) fn tokenize(self, text: &str, mut found: impl FnMut(Word<'_>, Range<usize>, TokenKind)) {
        let mut variants = VariantFinder::new(if self == Self::V1 { "" } else { text });
        split(
            text,
            #[inline(always)]
            |word, span| {
                if variants.next_end() <= span.start {
                    variants.give_up_to(span.start, &mut found);
                }
                found(word, span, TokenKind::Word);
            },
        );
        if variants.next_end() <= text.len() {
            variants.give_up_to(text.len(), &mut found);
        }
    }

    /// The terms of `text` in order, each with its position, as an index with this stemmer holds them.
    pub fn terms(self, text: &str, stem: Option<Language>) -> Vec<(String, u32)> {
        let stemmer = Stemmer::new(stem);
        let mut terms = Vec::new();
        let mut words = 0;
        self.tokenize(text, |word, _, kind| {
            words += u32::from(kind == TokenKind::Word);
            terms.push((stemmer.term(word.as_str()).into_owned(), words - 1));
        });
        terms
    }

    /// `text` with other words in place of those that have these terms.
    pub fn replace_terms(self, text: &str, stem: Option<Language>, replacements: &[(&str, String)]) -> String {
        let stemmer = Stemmer::new(stem);
        let mut replaced = String::new();
        let mut written = 0;
        split(text, |word, span| {
            let term = stemmer.term(word.as_str());
            if let Some((_, other)) =
                replacements.iter().find(|(own, _)| *own == term).filter(|_| span.start >= written)
            {
                replaced.extend([&text[written..span.start], other]);
                written = span.end;
            }
        });
        replaced + &text[written..]
    }
}

/// The terms of the words of `text` in order, without emoji or variants.
pub fn terms(text: &str, stem: Option<Language>) -> Vec<String> {
    Analyser::V1.terms(text, stem).into_iter().map(|(term, _)| term).collect()
}
