//! The language of a text, from a sample of it.
//!
//! `whatlang` knows 70 languages and says when it is unsure, but on the Latin script it takes a quarter as long as
//! parsing a page. `whichlang` is much faster and knows only 16, so it settles the commonest cases first.

use std::cmp::Reverse;

/// The sample is this many stretches of the text, so that a menu or a quotation does not decide alone.
const STRETCHES: usize = 4;
const STRETCH_BYTES: usize = 128;

/// A stretch is made of the longest lines within this distance, since menus are short lines and prose is long ones.
const SEARCHED_BYTES: usize = 1536;

/// With fewer letters, the script is all that can be told.
const MIN_LETTER_BYTES: usize = 20;

/// So much of a short text is first shown to `whichlang`.
const GLANCE_BYTES: usize = 128;

/// The ISO 639-3 code of the text's language, as Common Crawl spells it. `None` if the detector is unsure.
pub fn detect_language(text: &str) -> Option<&'static str> {
    if text.len() <= STRETCHES * STRETCH_BYTES {
        return at_a_glance(text).or_else(|| detect(text));
    }
    let stretches = sample(text, STRETCH_BYTES);
    unanimous(&stretches)
        .or_else(|| detect(&stretches.concat()))
        .or_else(|| detect(&sample(text, 4 * STRETCH_BYTES).concat()))
}

/// Frequent words of a language that others lack.
///
/// `whichlang` names one of its languages for any text, such as German for Estonian. So its answer is taken only if the
/// text has such a word.
fn own_words(language: whichlang::Lang) -> &'static [&'static str] {
    use whichlang::Lang::{Deu, Eng, Fra, Ita, Nld, Por, Rus, Spa, Swe, Vie};
    match language {
        Eng => &[" the ", " and ", " with ", " your ", " from ", " which ", " that ", " was ", " of ", " his "],
        Deu => &[" und ", " nicht ", " für ", " eine ", " ist ", " wird ", " auf "],
        Fra => &[" pour ", " dans ", " avec ", " une ", " être "],
        Spa => &[" los ", " las ", " puede ", " también "],
        Por => &[" não ", " uma ", " são ", " em um ", "ção "],
        Ita => &[" della ", " di ", " sono ", " essere "],
        Nld => &[" niet ", " wordt ", " worden ", " zijn ", " heeft "],
        Swe => &[" och ", " för ", " är ", " inte "],
        Rus => &[" что ", " это", " быть ", " если ", "ется "],
        Vie => &[" của ", " không ", " được ", " và "],
        _ => &[],
    }
}

/// The language of a short text, by its middle, if it is one of the commonest.
fn at_a_glance(text: &str) -> Option<&'static str> {
    let start = text.floor_char_boundary(text.len().saturating_sub(GLANCE_BYTES) / 2);
    let language = whichlang::detect_language(&text[start..text.floor_char_boundary(start + GLANCE_BYTES)]);
    own_words(language).iter().any(|word| text.contains(word)).then(|| language.three_letter_code())
}

/// The language of every stretch, if it is one of the commonest.
fn unanimous(stretches: &[String; STRETCHES]) -> Option<&'static str> {
    let language = whichlang::detect_language(&stretches[0]);
    let has_word = stretches.iter().any(|stretch| own_words(language).iter().any(|word| stretch.contains(word)));
    let is_unanimous = has_word && stretches[1..].iter().all(|other| whichlang::detect_language(other) == language);
    is_unanimous.then(|| language.three_letter_code())
}

fn detect(sample: &str) -> Option<&'static str> {
    use whatlang::Lang::{Cmn, Nob, Pes};
    let letters = sample.chars().filter(|c| c.is_alphabetic());
    if letters.take(MIN_LETTER_BYTES).map(char::len_utf8).sum::<usize>() < MIN_LETTER_BYTES {
        return None;
    }
    // Common Crawl names the macrolanguage, where the detector names its most spoken member.
    Some(match whatlang::detect(sample).filter(whatlang::Info::is_reliable)?.lang() {
        Cmn => "zho",
        Nob => "nor",
        Pes => "fas",
        language => language.code(),
    })
}

fn sample(text: &str, stretch_bytes: usize) -> [String; STRETCHES] {
    let part_bytes = text.len() / STRETCHES;
    std::array::from_fn(|part| {
        let start = text.ceil_char_boundary(part * part_bytes);
        let end = text.floor_char_boundary(start + part_bytes.min(SEARCHED_BYTES));
        let line_ends = memchr::memchr_iter(b'\n', &text.as_bytes()[start..end]).map(|at| start + at);
        let mut lines = Vec::with_capacity(32);
        let mut line_start = start;
        for line_end in line_ends.chain([end]) {
            lines.push(&text[line_start..line_end]);
            line_start = line_end + 1;
        }
        lines.sort_by_key(|line| Reverse(line.len()));
        let mut stretch = String::with_capacity(stretch_bytes + 1);
        for line in lines {
            if stretch.len() >= stretch_bytes {
                break;
            }
            stretch.push_str(&line[..line.floor_char_boundary(stretch_bytes - stretch.len())]);
            stretch.push('\n');
        }
        stretch
    })
}
