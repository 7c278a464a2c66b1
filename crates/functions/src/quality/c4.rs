//! C4's rules, which drop some lines of a page and judge it by the rest.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};

use crate::words::chars::{is_punctuation, is_space, is_terminal};
use crate::words::{Kind, Token, Tokenizer};

const MIN_LINE_WORDS: usize = 3;
const MAX_WORD_CHARS: usize = 1000;

/// All but the first two are the words of legal notices.
const PHRASES: [&str; 8] = [
    "lorem ipsum",
    "javascript",
    "terms of use",
    "privacy policy",
    "cookie policy",
    "uses cookies",
    "use of cookies",
    "use cookies",
];

#[expect(clippy::expect_used, reason = "only a vast set of phrases can fail")]
static FINDER: LazyLock<AhoCorasick> =
    LazyLock::new(|| AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst).build(PHRASES).expect("few phrases"));

/// What the rules find in a page.
#[derive(Clone, Debug, Default)]
pub struct C4 {
    /// In the lines that are kept.
    pub sentences: usize,
    pub has_lorem_ipsum: bool,
    pub has_curly_bracket: bool,
}

/// Applies the rules to one page at a time.
pub struct C4Rules {
    finder: &'static AhoCorasick,
    lower_case: Vec<u8>,
    /// For a line that has lost its citation marks.
    tokenizer: Tokenizer,
}

impl C4Rules {
    pub fn new() -> Self {
        Self { finder: &FINDER, lower_case: Vec::new(), tokenizer: Tokenizer::new() }
    }

    /// `page` has read `text`.
    pub fn apply(&mut self, text: &str, page: &Tokenizer) -> C4 {
        let mut found = C4::default();
        for line in &page.lines {
            let written = text[line.span.clone()].trim_matches(is_space);
            let uncited = without_citations(written);
            let cleaned = uncited.as_deref().unwrap_or(written);
            if !cleaned.ends_with(['.', '?', '!', '"', '\'']) || cleaned.ends_with("...") || !has_fit_words(written) {
                continue;
            }
            self.lower_case.clear();
            self.lower_case.extend(cleaned.bytes().map(|byte| byte.to_ascii_lowercase()));
            let mut has_phrase = [false; PHRASES.len()];
            for phrase in self.finder.find_iter(&self.lower_case) {
                has_phrase[phrase.pattern()] = true;
            }
            let [has_lorem_ipsum, has_javascript, has_notice @ ..] = has_phrase;
            found.has_lorem_ipsum |= has_lorem_ipsum;
            if has_javascript {
                continue;
            }
            found.has_curly_bracket |= cleaned.contains('{');
            if has_notice.contains(&true) {
                continue;
            }
            found.sentences += match &uncited {
                Some(uncited) => {
                    self.tokenizer.read(uncited);
                    sentences(uncited, &self.tokenizer.tokens)
                }
                None => sentences(text, &page.tokens[line.tokens.clone()]),
            };
        }
        found
    }
}

/// The line without marks such as `[1]` and `[edit]`, or `None` if it has none.
fn without_citations(line: &str) -> Option<String> {
    let mut kept = String::new();
    let mut start = 0;
    for open in memchr::memchr_iter(b'[', line.as_bytes()) {
        let inside = &line[open + 1..];
        let named = ["edit", "citation needed"].into_iter().find_map(|name| inside.strip_prefix(name));
        let after_name = named.unwrap_or_else(|| inside.trim_start_matches(|c: char| c.is_ascii_digit()));
        if let Some(rest) = after_name.strip_prefix(']') {
            kept.push_str(&line[start..open]);
            start = line.len() - rest.len();
        }
    }
    (start > 0).then(|| kept + &line[start..])
}

/// Whether the line has enough words, and none that is too long. Here only white space separates words.
fn has_fit_words(line: &str) -> bool {
    let words = || line.split(is_space).filter(|word| !word.is_empty());
    // A long word covers a whole stretch of half its length.
    let may_have_long_word = line.as_bytes().chunks_exact(MAX_WORD_CHARS / 2).any(|stretch| !stretch.contains(&b' '));
    words().nth(MIN_LINE_WORDS - 1).is_some()
        && !(may_have_long_word && words().any(|word| word.chars().count() > MAX_WORD_CHARS))
}

/// After a terminal mark, a sentence starts at the next token that is not punctuation, or at unusual white space.
fn sentences(text: &str, tokens: &[Token]) -> usize {
    let mut count = 1;
    // Where the last token ends, if a sentence has ended and the next has not begun.
    let mut ended_at = None;
    for token in tokens {
        if token.kind != Kind::Symbol && ended_at.is_none() {
            continue;
        }
        let span = token.span();
        let spelling = &text[span.clone()];
        if let Some(end) = ended_at {
            let goes_on = matches!(&text[end..span.start], "" | " ") && spelling.chars().all(is_punctuation);
            ended_at = goes_on.then_some(span.end);
            count += usize::from(!goes_on);
        }
        if spelling.parse().is_ok_and(is_terminal) {
            ended_at = Some(span.end);
        }
    }
    count
}
