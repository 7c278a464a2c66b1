//! The language of a text, by the detector that web pages get theirs from.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, StringArray};
use tatami_html::detect_language;
use tatami_runtime::{Result, fork};

use crate::column::texts;

/// The ISO 639-3 code of each language that the detector knows, in order, and its ISO 639-1 code.
#[rustfmt::skip]
const CODES: [(&str, &str); 70] = [
    ("afr", "af"), ("aka", "ak"), ("amh", "am"), ("ara", "ar"), ("aze", "az"), ("bel", "be"), ("ben", "bn"),
    ("bul", "bg"), ("cat", "ca"), ("ces", "cs"), ("cym", "cy"), ("dan", "da"), ("deu", "de"), ("ell", "el"),
    ("eng", "en"), ("epo", "eo"), ("est", "et"), ("fas", "fa"), ("fin", "fi"), ("fra", "fr"), ("guj", "gu"),
    ("heb", "he"), ("hin", "hi"), ("hrv", "hr"), ("hun", "hu"), ("hye", "hy"), ("ind", "id"), ("ita", "it"),
    ("jav", "jv"), ("jpn", "ja"), ("kan", "kn"), ("kat", "ka"), ("khm", "km"), ("kor", "ko"), ("lat", "la"),
    ("lav", "lv"), ("lit", "lt"), ("mal", "ml"), ("mar", "mr"), ("mkd", "mk"), ("mya", "my"), ("nep", "ne"),
    ("nld", "nl"), ("nor", "no"), ("ori", "or"), ("pan", "pa"), ("pol", "pl"), ("por", "pt"), ("ron", "ro"),
    ("rus", "ru"), ("sin", "si"), ("slk", "sk"), ("slv", "sl"), ("sna", "sn"), ("spa", "es"), ("srp", "sr"),
    ("swe", "sv"), ("tam", "ta"), ("tel", "te"), ("tgl", "tl"), ("tha", "th"), ("tuk", "tk"), ("tur", "tr"),
    ("ukr", "uk"), ("urd", "ur"), ("uzb", "uz"), ("vie", "vi"), ("yid", "yi"), ("zho", "zh"), ("zul", "zu"),
];

/// The two-letter code of the language. Null if the detector is unsure.
pub fn language(column: &dyn Array) -> Result<ArrayRef> {
    let codes = texts(column)?.map(|text| {
        // The detector makes its tables on first use, under locks that a forked child would find held.
        let _delay = fork::delay();
        detect_language(text?).map(two_letters)
    });
    Ok(Arc::new(StringArray::from_iter(codes)))
}

fn two_letters(code: &'static str) -> &'static str {
    CODES.binary_search_by_key(&code, |&(long, _)| long).map_or(code, |place| CODES[place].1)
}
