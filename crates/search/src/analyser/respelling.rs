//! Characters that people type for one another, but that Unicode does not relate.

use icu_properties::CodePointMapData;
use icu_properties::props::GeneralCategory;

/// What a character, already folded for case and composed, is searched as. `None` if as itself.
pub(super) fn respelling(c: char) -> Option<&'static str> {
    Some(match c {
        // Latin accents and ligatures that do not decompose.
        'æ' => "ae",
        'đ' | 'ð' => "d",
        'ħ' => "h",
        'ı' => "i",
        'ł' => "l",
        'ø' => "o",
        'œ' => "oe",
        'ŧ' => "t",
        // Cyrillic accents that are optional. The others make letters of their own, like й.
        'ё' | 'ѐ' => "е",
        'ѝ' => "и",
        // Arabic alef wasla, teh marbuta and alef maksura, and the kaf and yeh of Persian keyboards.
        '\u{671}' => "\u{627}",
        '\u{629}' => "\u{647}",
        '\u{649}' | '\u{6cc}' => "\u{64a}",
        '\u{6a9}' => "\u{643}",
        // Yiddish digraphs.
        '\u{5f0}' => "\u{5d5}\u{5d5}",
        '\u{5f1}' => "\u{5d5}\u{5d9}",
        '\u{5f2}' => "\u{5d9}\u{5d9}",
        // Bengali khanda ta and the Malayalam chillus, which are also written as a consonant, a virama and a joiner.
        '\u{9ce}' => "\u{9a4}\u{9cd}",
        '\u{d7a}' => "\u{d23}\u{d4d}",
        '\u{d7b}' => "\u{d28}\u{d4d}",
        '\u{d7c}' => "\u{d30}\u{d4d}",
        '\u{d7d}' => "\u{d32}\u{d4d}",
        '\u{d7e}' => "\u{d33}\u{d4d}",
        '\u{d7f}' => "\u{d15}\u{d4d}",
        _ => return ascii_digit(c),
    })
}

fn ascii_digit(c: char) -> Option<&'static str> {
    let is_digit = |c: &char| CodePointMapData::<GeneralCategory>::new().get(*c) == GeneralCategory::DecimalNumber;
    // Unicode keeps every set of decimal digits together, from 0 to 9.
    let value = ('\0'..=c).rev().take_while(is_digit).count().checked_sub(1)? % 10;
    "0123456789".get(value..=value)
}
