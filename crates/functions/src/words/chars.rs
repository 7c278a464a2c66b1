//! The classes of characters that the rules for words and lines name.

use icu_properties::props::{GeneralCategory, GeneralCategoryGroup, SentenceTerminal};
use icu_properties::{CodePointMapData, CodePointSetData};

/// White space as Python has it, which adds four separators to Unicode's.
#[inline]
pub fn is_space(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\x1c'..='\x1f')
}

/// Where Python's `splitlines` splits.
#[inline]
pub fn is_line_break(c: char) -> bool {
    matches!(c, '\n'..='\r' | '\x1c'..='\x1e' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

fn category(c: char) -> GeneralCategory {
    CodePointMapData::<GeneralCategory>::new().get(c)
}

/// A letter of any script.
#[inline]
pub fn is_letter(c: char) -> bool {
    if c.is_ascii() { c.is_ascii_alphabetic() } else { GeneralCategoryGroup::Letter.contains(category(c)) }
}

/// What Unicode calls punctuation.
pub fn is_punctuation(c: char) -> bool {
    GeneralCategoryGroup::Punctuation.contains(category(c))
}

/// A mark that ends a sentence, in any script.
#[inline]
pub fn is_terminal(c: char) -> bool {
    if c.is_ascii() { matches!(c, '.' | '!' | '?') } else { CodePointSetData::new::<SentenceTerminal>().contains(c) }
}

/// A token that has only these is not counted as a word.
#[inline]
pub fn is_symbol(c: char) -> bool {
    if c.is_ascii() {
        return c.is_ascii_punctuation() || c.is_ascii_control();
    }
    c.is_control() || is_terminal(c) || "«´»–—’“”„…∶━►、〈〉《》「」【】％（），１：；～".contains(c)
}

/// An emoji, a dingbat, or a sign such as © or °.
#[inline]
pub fn is_icon(c: char) -> bool {
    !c.is_ascii() && category(c) == GeneralCategory::OtherSymbol
}

/// A quotation mark, or something that is used as one.
#[inline]
pub fn is_quote(c: char) -> bool {
    matches!(c, '\'' | '"' | '`' | ',' | '´' | '«' | '»' | '‘' | '’' | '‚' | '“' | '”' | '„')
        || matches!(c, '〈'..='】' | '〔' | '〕' | '（' | '）' | '⟦' | '⟧' | '\u{2329}' | '\u{232a}')
}

/// Punctuation that is split from either end of a word.
#[inline]
pub fn is_separator(c: char) -> bool {
    matches!(c, ',' | ':' | ';' | '!' | '?' | '(' | ')' | '[' | ']' | '{' | '}' | '<' | '>' | '_' | '#' | '*' | '&')
        || matches!(c, '…' | '¿' | '¡' | '·' | '。' | '？' | '！' | '，' | '、' | '；' | '：' | '～')
        || matches!(c, '\u{60c}' | '\u{61b}' | '\u{61f}' | '\u{66a}' | '\u{6d4}' | '\u{964}')
}

/// The sign of a currency.
#[inline]
pub fn is_currency(c: char) -> bool {
    matches!(c, '$' | '£' | '¥' | '฿' | '₠'..='₿' | '\u{fdfc}')
}

/// The scripts without case that the rules know. Their characters count as both upper and lower case.
fn is_caseless(c: char) -> bool {
    matches!(
        u32::from(c),
        // Hebrew and Arabic
        0x591..=0x5f4 | 0x620..=0x64a | 0x66e..=0x6d5 | 0x6e5..=0x6ff | 0x750..=0x77f | 0x8a0..=0x8bd
        | 0xfb1d..=0xfbb1 | 0xfbd3..=0xfd3d | 0xfd50..=0xfdc7 | 0xfdf0..=0xfdfb | 0xfe70..=0xfefc
        // Devanagari, Bengali, Tamil, Telugu, Kannada, Sinhala and Ethiopic
        | 0x900..=0x9ff | 0xb80..=0xcff | 0xd80..=0xdff | 0x1200..=0x137f
        // Chinese, Japanese and Korean
        | 0x1100..=0x11ff | 0x2e80..=0x2fdf | 0x2ff0..=0x30ff | 0x31c0..=0x31ef | 0x3200..=0x4dbf | 0x4e00..=0x9fff
        | 0xac00..=0xd7af | 0xf900..=0xfaff | 0xfe30..=0xfe4f | 0x20000..=0x2fa1f
    )
}

/// Latin, and the modern alphabets of Greek and Cyrillic.
fn has_case(c: char) -> bool {
    matches!(
        u32::from(c),
        0xc0..=0x2af | 0x1e00..=0x1eff | 0xff21..=0xff5a
        | 0x386..=0x38f | 0x391..=0x3a9 | 0x3ac..=0x3af | 0x3b1..=0x3c9 | 0x3cc..=0x3ce
        | 0x400 | 0x401 | 0x403..=0x40a | 0x40c | 0x40d | 0x410..=0x451 | 0x453..=0x45a | 0x45c | 0x45d
        | 0x490 | 0x491 | 0x496 | 0x497 | 0x4a2 | 0x4a3 | 0x4ae | 0x4af | 0x4ba | 0x4bb | 0x4d8 | 0x4d9 | 0x4e8 | 0x4e9
    )
}

/// A lower-case letter of a script that the rules know.
#[inline]
pub fn is_lower(c: char) -> bool {
    if c.is_ascii() { c.is_ascii_lowercase() } else { (has_case(c) && c.is_lowercase()) || is_caseless(c) }
}

/// An upper-case letter of a script that the rules know.
#[inline]
pub fn is_upper(c: char) -> bool {
    if c.is_ascii() { c.is_ascii_uppercase() } else { (has_case(c) && c.is_uppercase()) || is_caseless(c) }
}

/// A letter of a script that the rules know.
#[inline]
pub fn is_known_letter(c: char) -> bool {
    if c.is_ascii() { c.is_ascii_alphabetic() } else { (has_case(c) && is_letter(c)) || is_caseless(c) }
}
