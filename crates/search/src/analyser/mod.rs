//! Text to terms: splitting into words, folding them, and stemming.
//!
//! A *word* is a folded token. A *term* is what the index holds for it: the word itself, or its stem.

mod characters;
mod scan;
mod stemmer;
mod unicode;
mod word;

use tatami_runtime::{Error, Result};

pub(crate) use characters::is_unspaced;
pub(crate) use scan::split;
pub(crate) use stemmer::Stemmer;
pub use word::{MAX_PREFIX_BYTES, MAX_TERM_BYTES};
pub(crate) use word::{ShortWord, Word};

use crate::Language;

/// Recorded in every index. Raise it whenever any text could give other terms: with a change to this folder, to the
/// stemmers, or to the Unicode version.
pub const VERSION: u32 = 1;

/// Refuses an index whose terms came from another analyser, since queries would silently miss them.
pub fn check_version(version: u32) -> Result<()> {
    if version == VERSION {
        return Ok(());
    }
    Err(Error::input(format_args!(
        "the index was built with analyser version {version}, and this is version {VERSION}"
    ))
    .with_hint("`tatami index` builds it again, without rewriting the columns"))
}

/// The terms of `text` in order, as an index with this stemmer holds them.
pub fn terms(text: &str, stem: Option<Language>) -> Vec<String> {
    let stemmer = Stemmer::new(stem);
    let mut terms = Vec::new();
    split(text, |word, _| terms.push(stemmer.term(word.as_str()).into_owned()));
    terms
}

#[cfg(test)]
mod tests {
    use icu_normalizer::{ComposingNormalizer, DecomposingNormalizer};

    use super::*;

    fn words(text: &str) -> String {
        terms(text, None).join(" ")
    }

    #[test]
    fn words_are_runs_of_letters_and_digits() {
        assert_eq!(words("The e-mail, std::Vec<u8> & snake_case—o’clock!"), "the e mail std vec u8 snake case o clock");
        assert_eq!(words("a\u{a0}b😀c\u{200b}d"), "a b c d");
    }

    #[test]
    fn case_and_accents_are_folded() {
        assert_eq!(words("Café CAFE\u{301} Straße İstanbul ılık Łódź Øl"), "cafe cafe strasse istanbul ilik lodz ol");
        assert_eq!(words("ΟΔΌΣ οδός Việt"), "οδοσ οδοσ viet");
        assert_eq!(words("ЙОД и\u{306}од иод"), "йод йод иод");
    }

    #[test]
    fn compatibility_forms_are_folded() {
        assert_eq!(words("ﬁne Ｒｕｓｔ x² 𝐁𝐨𝐥𝐝 ½ ｶﾞ ⼀"), "fine rust x2 bold 1 2 ガ 一");
        assert_eq!(words("Rust™ 5㎏"), "rust tm 5 kg");
    }

    #[test]
    fn invisible_characters_do_not_split_a_word() {
        assert_eq!(words("data\u{ad}base 1\u{fe0f}\u{20e3} می\u{200c}روم"), "database 1 میروم");
    }

    #[test]
    fn indic_vowel_signs_stay_in_their_word() {
        assert_eq!(words("नमस्ते, தமிழ்"), "नमस्ते தமிழ்");
    }

    #[test]
    fn unspaced_scripts_give_a_word_for_each_character() {
        assert_eq!(
            words("升级Zephyr固件 サーバ 도서ㅠ ข้าว"),
            "升 级 zephyr 固 件 サ ー バ 도 서 \u{1172} ข \u{e49} า ว"
        );
    }

    #[test]
    fn equivalent_spellings_give_the_same_words() {
        let (nfc, nfd) = (ComposingNormalizer::new_nfc(), DecomposingNormalizer::new_nfd());
        for c in '\0'..'\u{2ffff}' {
            let text = format!("{c}z");
            let decomposed = nfd.normalize(&text);
            if decomposed != text {
                assert_eq!(words(&text), words(&decomposed), "{:x}", u32::from(c));
                assert_eq!(words(&text), words(&nfc.normalize(&text)), "{:x}", u32::from(c));
            }
        }
    }

    #[test]
    fn long_words_stay_distinct_and_short() {
        for length in [254, 255, 300, 70_000] {
            let stem = "é".repeat(length);
            let found = terms(&format!("{stem}a {stem}b {}A", "E".repeat(length)), None);
            assert!(found.iter().all(|term| term.len() <= MAX_TERM_BYTES));
            assert!(found[0] != found[1] && found[0] == found[2], "{length}");
        }
    }

    #[test]
    fn another_analyser_is_refused_with_the_fix() {
        assert!(check_version(VERSION).is_ok());
        assert!(check_version(VERSION + 1).unwrap_err().hint().unwrap().contains("tatami index"));
    }
}
