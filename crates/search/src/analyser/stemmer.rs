//! Snowball stemming of folded words.
//!
//! A word must give one term however it is accented, so accents are gone before it is stemmed. But many stemmers know
//! an ending only by its accents (`-ée`, `-ção`). For those, the word is tried with accents put back on its ending, and
//! the shortest stem wins.

use std::borrow::Cow;

use frostem::Algorithm;

use super::characters::classify;
use crate::Language;

/// Longer words are identifiers, not language. This and the next two decide stored terms, so they are fixed by the
/// analyser's version.
const MAX_STEMMED_BYTES: usize = 64;
/// How many of a word's last letters may get an accent back.
const ENDING_LETTERS: usize = 6;
/// How many spellings of one word are tried.
const MAX_SPELLINGS: usize = 32;

/// Turns words into terms.
#[derive(Clone, Copy, Default)]
pub(crate) struct Stemmer(pub(super) Option<Algorithm>);

impl Stemmer {
    pub fn new(language: Option<Language>) -> Self {
        Self(language.map(|language| language.0))
    }

    /// Whether any term differs from its word.
    pub fn stems(self) -> bool {
        self.0.is_some()
    }

    /// Whether every term is known to start with the first letter of its word.
    pub fn keeps_first_letter(self) -> bool {
        use Algorithm::{English, German, Italian, Porter, Portuguese, Spanish};
        matches!(self.0, None | Some(English | German | Italian | Porter | Portuguese | Spanish))
    }

    pub fn term(self, word: &str) -> Cow<'_, str> {
        let Some(algorithm) = self.0 else { return Cow::Borrowed(word) };
        let has_symbol = word.bytes().any(|byte| byte.is_ascii() && !byte.is_ascii_alphanumeric());
        if word.len() > MAX_STEMMED_BYTES || has_symbol {
            return Cow::Borrowed(word);
        }
        let stemmer = frostem::Stemmer::new(algorithm);
        let mut shortest = stemmer.stem(word);
        let accented = accents_in_endings(algorithm);
        for spelling in spellings(word, accented).iter().skip(1) {
            let stem = stemmer.stem(spelling);
            if stem.chars().count() < shortest.chars().count() {
                shortest = Cow::Owned(stem.into_owned());
            }
        }
        // A stemmer may bring in letters of its own, and a prefix is compared with its stems.
        if !shortest.is_ascii() {
            shortest = shortest.chars().map(|c| classify(c).1).collect();
        }
        if shortest.is_empty() { Cow::Borrowed(word) } else { shortest }
    }
}

/// `word`, and its spellings with some of the `accented` letters in its ending.
fn spellings(word: &str, accented: &str) -> Vec<String> {
    let mut spellings = vec![word.to_owned()];
    // From the end, so that a replacement moves no letter that is still to come.
    for (offset, plain) in word.char_indices().rev().take(ENDING_LETTERS) {
        let before = spellings.len();
        for letter in accented.chars().filter(|&letter| classify(letter).1 == plain) {
            for earlier in 0..before.min(MAX_SPELLINGS - spellings.len()) {
                let mut spelling = spellings[earlier].clone();
                spelling.replace_range(offset..offset + plain.len_utf8(), letter.encode_utf8(&mut [0; 4]));
                spellings.push(spelling);
            }
        }
    }
    spellings
}

fn accents_in_endings(algorithm: Algorithm) -> &'static str {
    match algorithm {
        Algorithm::Arabic => "\u{629}\u{649}",
        Algorithm::Azerbaijani | Algorithm::Turkish => "ıüşğç",
        Algorithm::Catalan | Algorithm::Italian => "àéíòó",
        Algorithm::Czech => "áéěíýů",
        Algorithm::Finnish => "äö",
        Algorithm::French => "éè",
        Algorithm::Hungarian => "áéóöőü",
        Algorithm::Irish => "áíú",
        Algorithm::Lithuanian => "ąėęįųū",
        Algorithm::Polish => "ąęółść",
        Algorithm::Portuguese => "áãçêíõ",
        Algorithm::Romanian => "ăâșț",
        Algorithm::Spanish => "áéíó",
        _ => "",
    }
}

#[cfg(test)]
mod tests {
    use crate::analyser::terms;

    #[test]
    fn forms_of_a_word_share_a_term_with_or_without_accents() {
        for (language, forms) in [
            ("english", "Running runs run"),
            ("english", "résumé resume resumes"),
            ("french", "mangée mangee manger mangées"),
            ("french", "université universite universités"),
            ("german", "Häuser Haus Hauses"),
            ("spanish", "hablaría hablaria hablar habló"),
            ("portuguese", "informação informações informacao"),
            ("russian", "Красный красная красные"),
            ("russian", "ёлка елки ёлку"),
            ("arabic", "مدرسة مدرسه المَدْرَسَة"),
            ("persian", "کتاب كتاب کتاب\u{200c}ها"),
            ("greek", "άνθρωπος ΑΝΘΡΩΠΟΙ ανθρώπους"),
            ("turkish", "kitapları kitaplar kitap"),
            ("finnish", "kylässä kylä kylästä"),
        ] {
            let found = terms(forms, Some(language.parse().unwrap()));
            assert!(found.iter().all(|term| *term == found[0]), "{found:?}");
        }
    }
}
