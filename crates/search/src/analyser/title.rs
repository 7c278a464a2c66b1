//! The term that stands for a whole title, by which a query finds the rows that it is the title of.
//!
//! It holds the title's length and a short hash, which many titles share, so it takes little room. A search also asks that
//! the title has each word of the query. Together with the length, that leaves only the same words in another order to
//! be told apart by the hash.

use xxhash_rust::xxh3::xxh3_64;

use super::{Analyser, TokenKind};

/// It starts no word.
const MARK: u8 = 1;
/// A longer text is no title that anyone types. It gets no term.
const MAX_TITLE_BYTES: usize = 1024;

/// The term of a title, unless it has no words. Spaces and punctuation do not count, so `WiFi` is the title `Wi-Fi`.
pub(crate) fn title_term(text: &str) -> Option<String> {
    if text.len() > MAX_TITLE_BYTES {
        return None;
    }
    let mut letters = String::with_capacity(text.len());
    Analyser::V2.tokenize(text, |word, _, kind| {
        if matches!(kind, TokenKind::Word | TokenKind::Symbol) {
            letters.push_str(word.as_str());
        }
    });
    let [first, second, ..] = xxh3_64(letters.as_bytes()).to_le_bytes();
    let length = u8::try_from(letters.len() % 127).ok()?;
    let term = [MARK, 1 + length, 1 + first % 64, 1 + second % 32];
    (!letters.is_empty()).then(|| term.into_iter().map(char::from).collect())
}

/// Whether a term stands for a title.
pub(crate) fn is_title_term(term: &[u8]) -> bool {
    term.first() == Some(&MARK)
}
