//! Where the chunks of one text start and end.

use std::collections::VecDeque;
use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;

/// Their full stop ends no sentence, though a capital follows. Unicode's rules leave such lists to their user.
const ABBREVIATIONS: &[&str] = &["Mr", "Mrs", "Ms", "Dr", "Prof", "St", "Mt", "Fig", "vs", "cf", "e.g", "i.e"];

/// A part of a text.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct TextSpan {
    pub bytes: Range<usize>,
    pub characters: Range<usize>,
}

/// Finds the chunks of a text, one by one. It holds only the words of one chunk, however long the text is.
pub(super) struct SpanFinder {
    max_words: usize,
    overlap: usize,
    /// The words from the start of the next chunk on.
    window: VecDeque<Range<usize>>,
    /// How many of them the last chunk held too.
    repeated: usize,
    /// Where to look for the next word.
    scanned: usize,
    /// The start of the last chunk, in bytes and in characters.
    last_start: (usize, usize),
}

impl SpanFinder {
    pub fn new(max_words: usize, overlap: usize) -> Self {
        Self { max_words, overlap, window: VecDeque::new(), repeated: 0, scanned: 0, last_start: (0, 0) }
    }

    /// The next chunk of `text`, which is the same in each call until one gives `None`. Then another text can follow.
    pub fn next(&mut self, text: &str) -> Option<TextSpan> {
        while self.window.len() <= self.max_words
            && let Some(word) = next_word(text, self.scanned)
        {
            self.scanned = word.end;
            self.window.push_back(word);
        }
        if self.window.is_empty() {
            self.scanned = 0;
            self.last_start = (0, 0);
            return None;
        }
        let is_last = self.window.len() <= self.max_words;
        let words = if is_last { self.window.len() } else { self.best_length(text) };
        let bytes = self.window[0].start..self.window[words - 1].end;
        self.repeated = if is_last { 0 } else { self.best_overlap(text, words) };
        self.window.drain(..words - self.repeated);

        let start = self.last_start.1 + text[self.last_start.0..bytes.start].chars().count();
        self.last_start = (bytes.start, start);
        let characters = start..start + text[bytes.clone()].chars().count();
        Some(TextSpan { bytes, characters })
    }

    /// A chunk ends with a paragraph if that fills half of it, or else with a sentence, or else when it is full.
    fn best_length(&self, text: &str) -> usize {
        let lengths = || (self.repeated + 1..=self.max_words).rev();
        let mut half_full = lengths().take_while(|length| 2 * length >= self.max_words);
        half_full
            .find(|&length| self.starts_paragraph(text, length))
            .or_else(|| lengths().find(|&length| self.starts_sentence(text, length)))
            .unwrap_or(self.max_words)
    }

    /// The next chunk repeats whole sentences if one fits, or else the last words.
    fn best_overlap(&self, text: &str, words: usize) -> usize {
        let mut overlaps = (1..=self.overlap.min(words - 1)).rev();
        match overlaps.find(|overlap| self.starts_sentence(text, words - overlap)) {
            Some(overlap) => overlap,
            None if self.overlap < words => self.overlap,
            None => 0,
        }
    }

    fn gap_before<'a>(&self, text: &'a str, word: usize) -> &'a str {
        &text[self.window[word - 1].end..self.window[word].start]
    }

    /// A blank line comes before it, or a line that ends a sentence. Other line ends may only wrap the text.
    fn starts_paragraph(&self, text: &str, word: usize) -> bool {
        let gap = self.gap_before(text, word);
        match gap.matches(['\n', '\r', '\u{2029}']).count() - gap.matches("\r\n").count() {
            0 => false,
            1 => self.follows_full_stop(text, word),
            _ => true,
        }
    }

    fn starts_sentence(&self, text: &str, word: usize) -> bool {
        let gap = self.gap_before(text, word);
        let first = text[self.window[word].clone()].chars().next().unwrap_or_default();
        // Headings, items and rows have no full stop, and a wrapped sentence mostly goes on in lower case.
        let starts_line = gap.contains(['\n', '\r']) && !first.is_lowercase();
        // Thai and Lao put a space between sentences, and none between words.
        let follows_pause = !gap.is_empty() && matches!(first, '\u{e01}'..='\u{eff}');
        starts_line || follows_pause || self.starts_paragraph(text, word) || self.follows_full_stop(text, word)
    }

    /// Whether Unicode's rules end a sentence between this word and the one before.
    fn follows_full_stop(&self, text: &str, word: usize) -> bool {
        let before = &text[self.window[word - 1].clone()];
        if before.ends_with(char::is_alphanumeric) {
            return false;
        }
        if let Some(stem) = before.trim_start_matches(['(', '[']).strip_suffix('.') {
            let is_initial = stem.chars().count() == 1 && stem.starts_with(char::is_uppercase);
            if is_initial || ABBREVIATIONS.contains(&stem) {
                return false;
            }
        }
        // The rules see only the words' near ends, so that a word of any length costs the same.
        const CONTEXT_BYTES: usize = 24;
        let before = &before[before.ceil_char_boundary(before.len().saturating_sub(CONTEXT_BYTES))..];
        let after = &text[self.window[word].clone()];
        let pair = format!("{before} {}", &after[..after.floor_char_boundary(CONTEXT_BYTES)]);
        pair.split_sentence_bound_indices().any(|(start, _)| start == before.len() + 1)
    }
}

/// The first word at or after `from`: a run without white space, or one character of a script that has no spaces,
/// with the marks and punctuation that follow it.
fn next_word(text: &str, from: usize) -> Option<Range<usize>> {
    let start = from + text[from..].find(|c: char| !c.is_whitespace())?;
    let plain = text.as_bytes()[start..].iter().take_while(|byte| byte.is_ascii_graphic()).count();
    let rest = &text[start + plain..];
    let mut has_letter =
        plain > 0 && !rest.starts_with(' ') && text[start..start + plain].contains(char::is_alphanumeric);
    let mut is_unspaced_word = false;
    for (at, c) in rest.char_indices() {
        let starts_word = if is_unspaced_word { is_letter(c) || is_opening(c) } else { has_letter && is_unspaced(c) };
        if c.is_whitespace() || starts_word {
            return Some(start..start + plain + at);
        }
        is_unspaced_word |= is_unspaced(c);
        has_letter |= c.is_alphanumeric();
    }
    Some(start..text.len())
}

/// A letter of Chinese, Japanese, Thai, Lao, Tibetan, Burmese or Khmer. Their combining marks are left out.
fn is_unspaced(c: char) -> bool {
    matches!(c,
        '\u{e01}'..='\u{e30}' | '\u{e40}'..='\u{e44}' | '\u{e81}'..='\u{eb0}' | '\u{ec0}'..='\u{ec4}'
        | '\u{f40}'..='\u{f6c}' | '\u{1000}'..='\u{102a}' | '\u{1780}'..='\u{17b3}'
        | '\u{3041}'..='\u{3096}' | '\u{30a1}'..='\u{30fa}' | '\u{ff66}'..='\u{ff9d}'
        | '\u{3400}'..='\u{4dbf}' | '\u{4e00}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{323af}')
}

/// What starts a new word after a letter of an unspaced script.
fn is_letter(c: char) -> bool {
    is_unspaced(c) || c.is_lowercase() || c.is_uppercase() || c.is_numeric() || matches!(c, '\u{ac00}'..='\u{d7a3}')
}

fn is_opening(c: char) -> bool {
    matches!(c, '「' | '『' | '（' | '【' | '《' | '〈' | '“' | '‘' | '(' | '[')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spans(text: &str, words: usize, overlap: usize) -> Vec<TextSpan> {
        let mut spans = SpanFinder::new(words, overlap);
        std::iter::from_fn(|| spans.next(text)).collect()
    }

    fn chunks(text: &str, words: usize, overlap: usize) -> Vec<&str> {
        spans(text, words, overlap).into_iter().map(|span| &text[span.bytes]).collect()
    }

    #[test]
    fn lines_may_end_in_any_way() {
        for end in ["\n", "\r\n", "\r"] {
            let text = ["a b c", "", "d", "e f g"].join(end);
            assert_eq!(chunks(&text, 5, 0), ["a b c".to_owned(), format!("d{end}e f g")], "{end:?}");
        }
    }

    #[test]
    fn a_paragraph_end_wins_over_a_later_sentence_end() {
        let text = "One two three four.\n\nFive six. Seven eight nine.";
        assert_eq!(chunks(text, 7, 0), ["One two three four.", "Five six. Seven eight nine."]);
        assert_eq!(
            chunks("Tides\n\nOne two three. Four five six.", 6, 0),
            ["Tides\n\nOne two three.", "Four five six."]
        );
    }

    #[test]
    fn abbreviations_and_wrapped_lines_end_no_sentence() {
        let text = "It rained. Dr. J. Smith paid approx. five\npounds for it.";
        assert_eq!(chunks(text, 9, 0), ["It rained.", "Dr. J. Smith paid approx. five\npounds for it."]);
    }

    #[test]
    fn a_long_sentence_is_cut_between_words() {
        assert_eq!(chunks(" a b c d e\n", 2, 0), ["a b", "c d", "e"]);
        assert_eq!(chunks("a b c d e f g", 4, 1), ["a b c d", "d e f g"]);
    }

    #[test]
    fn the_overlap_is_whole_sentences() {
        let text = "Aa bb cc. Dd ee. Ff gg hh. Ii jj.";
        assert_eq!(chunks(text, 7, 3), ["Aa bb cc. Dd ee.", "Dd ee. Ff gg hh. Ii jj."]);
    }

    #[test]
    fn unspaced_scripts_are_split_at_their_own_full_stops() {
        assert_eq!(
            chunks("灯台は高い。「海が見える。」船が来た！", 7, 0),
            ["灯台は高い。", "「海が見える。」", "船が来た！"]
        );
        assert_eq!(chunks("我用Rust。你用Go。", 4, 0), ["我用Rust。", "你用Go。"]);
        assert_eq!(chunks("ฉันกิน เขานอน", 7, 0), ["ฉันกิน", "เขานอน"]);
    }

    #[test]
    fn chunks_cover_every_word_in_order_and_within_the_limits() {
        let parts = ["word", "Été", "end.", "Dr.", "x?", "(a)", "\n", "\n\n", "\u{a0}", "ну"];
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..2000 {
            let picked: Vec<_> = (0..random.usize(..60)).map(|_| parts[random.usize(..parts.len())]).collect();
            let text = picked.join(" ");
            let words = random.usize(1..12);
            let overlap = random.usize(..words);
            let mut seen: Vec<&str> = Vec::new();
            let mut end = 0;
            for TextSpan { bytes, characters } in spans(&text, words, overlap) {
                let by_characters: String = text.chars().take(characters.end).skip(characters.start).collect();
                assert_eq!(by_characters, text[bytes.clone()]);
                assert!(bytes.end > end && by_characters.split_whitespace().count() <= words);
                assert!(text[bytes.start.min(end)..end].split_whitespace().count() <= overlap);
                seen.extend(text[bytes.start.max(end)..bytes.end].split_whitespace());
                end = bytes.end;
            }
            assert_eq!(seen, text.split_whitespace().collect::<Vec<_>>());
        }
    }
}
