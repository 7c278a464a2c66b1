//! What each character is to a word, and what it folds to.

use std::sync::atomic::{AtomicU32, Ordering};

use icu_casemap::CaseMapper;
use icu_normalizer::{ComposingNormalizer, DecomposingNormalizer};
use icu_properties::props::{
    Alphabetic, DefaultIgnorableCodePoint, ExtendedPictographic, GeneralCategory, GeneralCategoryGroup,
    HangulSyllableType, LineBreak, Script,
};
use icu_properties::script::ScriptWithExtensions;
use icu_properties::{CodePointMapData, CodePointSetData};

use super::respelling::respelling;

/// What a character is to a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum CharRole {
    Separator,
    /// Invisible, like a soft hyphen: neither in a word nor between two.
    Ignored,
    /// A digit, or a letter of a script whose marks are optional, and so are dropped.
    Plain,
    /// A letter that keeps its marks.
    Letter,
    /// A letter of a script that is searched by substring.
    Unspaced,
    /// Belongs to the letter before it.
    Mark,
    /// A mark that any script can take, like a stress. It is dropped, unless it makes another letter.
    Accent,
    /// A mark of a script that is searched by substring.
    UnspacedMark,
    /// Folds to several characters, like `ß`: see [`expand`].
    Ligature,
    /// A symbol that folds to words of its own, like `™`: see [`expand`].
    Abbreviation,
}

/// In the order of the enum.
const ROLES: [CharRole; 10] = [
    CharRole::Separator,
    CharRole::Ignored,
    CharRole::Plain,
    CharRole::Letter,
    CharRole::Unspaced,
    CharRole::Mark,
    CharRole::Accent,
    CharRole::UnspacedMark,
    CharRole::Ligature,
    CharRole::Abbreviation,
];

/// Scripts that are as often written without their marks.
const PLAIN_SCRIPTS: [Script; 6] =
    [Script::Common, Script::Latin, Script::Greek, Script::Arabic, Script::Hebrew, Script::Syriac];

/// Scripts that are searched by substring, besides those of Southeast Asia that Unicode lists as having no spaces.
const UNSPACED_SCRIPTS: [Script; 8] = [
    Script::Han,
    Script::Hiragana,
    Script::Katakana,
    Script::Hangul,
    Script::Bopomofo,
    Script::Yi,
    Script::Javanese,
    Script::Balinese,
];

const CHARACTERS: usize = char::MAX as usize + 1;

/// The answers of [`classify`], filled on first use: the role plus one, then the character.
static KNOWN: [AtomicU32; CHARACTERS] = [const { AtomicU32::new(0) }; CHARACTERS];

/// The role of `c`, and its folded form if that is one character.
#[inline]
pub(super) fn classify(c: char) -> (CharRole, char) {
    let known = KNOWN[c as usize].load(Ordering::Relaxed);
    match (ROLES.get(((known >> 24) as usize).wrapping_sub(1)), char::from_u32(known & 0xff_ffff)) {
        (Some(&role), Some(folded)) => (role, folded),
        _ => learn(c),
    }
}

/// Whether a word is one character of a script that is searched by substring.
pub(crate) fn is_unspaced(word: &str) -> bool {
    word.chars().next().is_some_and(|c| matches!(classify(c).0, CharRole::Unspaced | CharRole::UnspacedMark))
}

/// Whether such a word is of an alphabet, like Thai, and so says much less than a character of Chinese does.
pub(crate) fn is_southeast_asian(word: &str) -> bool {
    word.chars().next().is_some_and(|c| CodePointMapData::<LineBreak>::new().get(c) == LineBreak::ComplexContext)
}

/// Whether `c` is a picture that is no word otherwise. Those before the arrows, such as `©` and `‼`, are punctuation.
pub(super) fn is_emoji(c: char) -> bool {
    c >= '\u{2190}'
        && classify(c).0 == CharRole::Separator
        && CodePointSetData::new::<ExtendedPictographic>().contains(c)
}

#[cold]
fn learn(c: char) -> (CharRole, char) {
    let (role, folded) = work_out(c);
    KNOWN[c as usize].store((role as u32 + 1) << 24 | u32::from(folded), Ordering::Relaxed);
    (role, folded)
}

fn work_out(c: char) -> (CharRole, char) {
    let own = role_of_folded(c);
    if own == CharRole::Ignored {
        return (own, c);
    }
    let folded = expand(c);
    let is_symbol = own == CharRole::Separator;
    let starts_word =
        |(role, _): &(CharRole, char)| !matches!(role, CharRole::Separator | CharRole::Mark | CharRole::Accent);
    match folded[..] {
        [(role, only)] if !is_symbol || role == CharRole::Unspaced => (role, only),
        _ if !is_symbol => (CharRole::Ligature, c),
        _ if folded.iter().any(starts_word) => (CharRole::Abbreviation, c),
        _ => (CharRole::Separator, c),
    }
}

/// The characters that `c` folds to, none of which is a ligature or an abbreviation.
pub(super) fn expand(c: char) -> Vec<(CharRole, char)> {
    let mut folded = String::new();
    let mut after_plain = false;
    for piece in DecomposingNormalizer::new_nfkd().normalize_iter([c].into_iter()) {
        match role_of_folded(piece) {
            CharRole::Mark | CharRole::Accent if after_plain => {}
            // The iota subscript has a case folding, which would turn an accent into a letter.
            CharRole::Mark | CharRole::Accent => folded.push(piece),
            role => {
                after_plain = role == CharRole::Plain;
                folded.push_str(&CaseMapper::new().fold_string(piece.encode_utf8(&mut [0; 4])));
            }
        }
    }
    let mut respelt = String::new();
    for c in ComposingNormalizer::new_nfc().normalize_iter(folded.chars()) {
        respelt.push_str(respelling(c).unwrap_or(c.encode_utf8(&mut [0; 4])));
    }
    respelt.chars().map(|c| (role_of_folded(c), c)).collect()
}

fn role_of_folded(c: char) -> CharRole {
    match c {
        // The zero-width space, and apostrophes that are letters by category but are typed as `'`.
        '\u{200b}' | '\u{2b9}'..='\u{2bf}' => return CharRole::Separator,
        // Armenian signs of tone, which stand within a word; the tatweel; the small waw and yeh of the Quran.
        '\u{55b}' | '\u{55c}' | '\u{55e}' | '\u{640}' | '\u{6e5}' | '\u{6e6}' => return CharRole::Ignored,
        '\u{300}'..='\u{36f}' if !is_invisible(c) => return CharRole::Accent,
        // Two vowel signs of Kirat Rai are letters by category, but compose like marks.
        '\u{16d67}' | '\u{16d68}' => return CharRole::Mark,
        _ if is_invisible(c) => return CharRole::Ignored,
        _ => {}
    }
    let category = CodePointMapData::<GeneralCategory>::new().get(c);
    let southeast_asian = CodePointMapData::<LineBreak>::new().get(c) == LineBreak::ComplexContext;
    if GeneralCategoryGroup::Mark.contains(category) {
        return if southeast_asian { CharRole::UnspacedMark } else { CharRole::Mark };
    }
    if !GeneralCategoryGroup::Number.contains(category) && !CodePointSetData::new::<Alphabetic>().contains(c) {
        return CharRole::Separator;
    }
    let syllable_type = CodePointMapData::<HangulSyllableType>::new().get(c);
    if [HangulSyllableType::VowelJamo, HangulSyllableType::TrailingJamo].contains(&syllable_type) {
        return CharRole::UnspacedMark;
    }
    let scripts = ScriptWithExtensions::new();
    // Modifier letters that Latin shares with Bopomofo are Latin.
    if southeast_asian || (c >= '\u{1100}' && UNSPACED_SCRIPTS.into_iter().any(|script| scripts.has_script(c, script)))
    {
        CharRole::Unspaced
    } else if PLAIN_SCRIPTS.contains(&scripts.get_script_val(c)) {
        CharRole::Plain
    } else {
        CharRole::Letter
    }
}

fn is_invisible(c: char) -> bool {
    CodePointSetData::new::<DefaultIgnorableCodePoint>().contains(c)
}
