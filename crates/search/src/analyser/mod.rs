//! Text to terms: splitting into words, folding them, and stemming.
//!
//! A *word* is a folded token. A *term* is what the index holds for it: the word itself, or its stem.

mod characters;
mod respelling;
mod scan;
mod stemmer;
#[cfg(test)]
mod tests;
mod unicode;
mod word;

use tatami_runtime::{Error, Result};

pub(crate) use characters::is_unspaced;
pub(crate) use scan::split;
pub(crate) use stemmer::Stemmer;
pub use word::{MAX_PREFIX_BYTES, MAX_TERM_BYTES};
pub(crate) use word::{ShortWord, Word};

use crate::{Language, newer_index_hint};

/// Recorded in every index. Version 1 is these rules over Unicode 18.0 and the stemmers of one `frostem` release. The
/// crates that hold those tables are pinned, and a test pins what every character and every stemmer gives. Other rules
/// would be a version 2 beside this one.
pub const VERSION: u32 = 1;

/// Refuses an index whose terms came from another analyser, since queries would silently miss them.
pub fn check_version(version: u32) -> Result<()> {
    if version == VERSION {
        return Ok(());
    }
    Err(Error::input(format_args!(
        "the index was built with analyser version {version}, and this is version {VERSION}"
    ))
    .with_hint(newer_index_hint()))
}

/// The terms of `text` in order, as an index with this stemmer holds them.
pub fn terms(text: &str, stem: Option<Language>) -> Vec<String> {
    let stemmer = Stemmer::new(stem);
    let mut terms = Vec::new();
    split(text, |word, _| terms.push(stemmer.term(word.as_str()).into_owned()));
    terms
}
