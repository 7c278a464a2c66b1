//! What each character is to a word, and what it folds to.

use std::sync::atomic::{AtomicU32, Ordering};

use icu_casemap::CaseMapper;
use icu_normalizer::{ComposingNormalizer, DecomposingNormalizer};
use icu_properties::props::{
    Alphabetic, DefaultIgnorableCodePoint, GeneralCategory, GeneralCategoryGroup, HangulSyllableType, LineBreak, Script,
};
use icu_properties::script::ScriptWithExtensions;
use icu_properties::{CodePointMapData, CodePointSetData};

/// The part that a character plays.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Separator,
    /// Invisible, like a soft hyphen: neither in a word nor between two.
    Ignored,
    /// A digit or a Latin or Greek letter, whose accents are dropped.
    Plain,
    /// A letter that keeps its marks.
    Letter,
    /// A letter of a script that is searched by substring.
    Unspaced,
    /// Belongs to the letter before it.
    Mark,
    /// A mark of a script that is searched by substring.
    UnspacedMark,
    /// Folds to several characters, like `ß`: see [`expand`].
    Ligature,
    /// A symbol that folds to words of its own, like `™`: see [`expand`].
    Abbreviation,
}

/// In the order of the enum.
const ROLES: [Role; 9] = [
    Role::Separator,
    Role::Ignored,
    Role::Plain,
    Role::Letter,
    Role::Unspaced,
    Role::Mark,
    Role::UnspacedMark,
    Role::Ligature,
    Role::Abbreviation,
];

const CHARACTERS: usize = char::MAX as usize + 1;

/// The answers of [`classify`], filled on first use: the role plus one, then the character.
static KNOWN: [AtomicU32; CHARACTERS] = [const { AtomicU32::new(0) }; CHARACTERS];

/// The role of `c`, and its folded form if that is one character.
#[inline]
pub(super) fn classify(c: char) -> (Role, char) {
    let known = KNOWN[c as usize].load(Ordering::Relaxed);
    match (ROLES.get(((known >> 24) as usize).wrapping_sub(1)), char::from_u32(known & 0xff_ffff)) {
        (Some(&role), Some(folded)) => (role, folded),
        _ => learn(c),
    }
}

/// Whether a word is one character of a script that is searched by substring.
pub(crate) fn is_unspaced(word: &str) -> bool {
    word.chars().next().is_some_and(|c| matches!(classify(c).0, Role::Unspaced | Role::UnspacedMark))
}

#[cold]
fn learn(c: char) -> (Role, char) {
    let (role, folded) = work_out(c);
    KNOWN[c as usize].store((role as u32 + 1) << 24 | u32::from(folded), Ordering::Relaxed);
    (role, folded)
}

fn work_out(c: char) -> (Role, char) {
    const ZERO_WIDTH_SPACE: char = '\u{200b}';
    if c != ZERO_WIDTH_SPACE && CodePointSetData::new::<DefaultIgnorableCodePoint>().contains(c) {
        return (Role::Ignored, c);
    }
    let folded = expand(c);
    let is_symbol = role_of_folded(c) == Role::Separator;
    match folded[..] {
        [(role, only)] if !is_symbol || role == Role::Unspaced => (role, only),
        _ if !is_symbol => (Role::Ligature, c),
        _ if folded.iter().any(|(role, _)| !matches!(role, Role::Separator | Role::Mark)) => (Role::Abbreviation, c),
        _ => (Role::Separator, c),
    }
}

/// The characters that `c` folds to, none of which is a ligature or an abbreviation.
pub(super) fn expand(c: char) -> Vec<(Role, char)> {
    let nfkd = DecomposingNormalizer::new_nfkd();
    let mut folded = String::new();
    let mut after_plain = false;
    for part in nfkd.normalize_iter([c].into_iter()) {
        match role_of_folded(part) {
            Role::Mark if after_plain => {}
            // The iota subscript has a case folding, which would turn an accent into a letter.
            Role::Mark => folded.push(part),
            role => {
                after_plain = role == Role::Plain;
                folded.extend(CaseMapper::new().fold_string(part.encode_utf8(&mut [0; 4])).chars().map(without_stroke));
            }
        }
    }
    ComposingNormalizer::new_nfc().normalize_iter(folded.chars()).map(|c| (role_of_folded(c), c)).collect()
}

/// Accents that Unicode does not decompose.
fn without_stroke(c: char) -> char {
    match c {
        'đ' => 'd',
        'ħ' => 'h',
        'ı' => 'i',
        'ł' => 'l',
        'ø' => 'o',
        'ŧ' => 't',
        _ => c,
    }
}

fn role_of_folded(c: char) -> Role {
    let category = CodePointMapData::<GeneralCategory>::new().get(c);
    let southeast_asian = CodePointMapData::<LineBreak>::new().get(c) == LineBreak::ComplexContext;
    // Two vowel signs of Kirat Rai are letters by category, but compose like marks.
    if GeneralCategoryGroup::Mark.contains(category) || matches!(c, '\u{16d67}' | '\u{16d68}') {
        return if southeast_asian { Role::UnspacedMark } else { Role::Mark };
    }
    if !GeneralCategoryGroup::Number.contains(category) && !CodePointSetData::new::<Alphabetic>().contains(c) {
        return Role::Separator;
    }
    let syllable_part = CodePointMapData::<HangulSyllableType>::new().get(c);
    if [HangulSyllableType::VowelJamo, HangulSyllableType::TrailingJamo].contains(&syllable_part) {
        return Role::UnspacedMark;
    }
    let east_asian = [Script::Han, Script::Hiragana, Script::Katakana, Script::Hangul, Script::Bopomofo];
    let scripts = ScriptWithExtensions::new();
    // Modifier letters that Latin shares with Bopomofo are Latin.
    if southeast_asian || (c >= '\u{1100}' && east_asian.into_iter().any(|script| scripts.has_script(c, script))) {
        Role::Unspaced
    } else if [Script::Latin, Script::Greek, Script::Common].contains(&scripts.get_script_val(c)) {
        Role::Plain
    } else {
        Role::Letter
    }
}
