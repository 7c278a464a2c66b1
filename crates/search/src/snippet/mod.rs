//! Snippets: the passage of a row that shows a query best, with its hits marked.

mod excerpt;
mod passage;
mod patterns;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::ops::Range;

use passage::Passage;
use patterns::{QueryPatterns, TextScanner};

use crate::{IndexSpec, Query};

/// How far around an excerpt hits are looked for, so that its edges neither make nor hide one.
const MARGIN_BYTES: usize = 256;

/// A passage on one line, with `…` where text was left out.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Snippet {
    /// The passage.
    pub text: String,
    /// The bytes of `text` that the query matches, in order and apart.
    pub marks: Vec<Range<usize>>,
}

/// Makes the snippets of one query.
pub struct Highlighter {
    patterns: QueryPatterns,
}

impl Highlighter {
    /// A highlighter for a query that was parsed with `spec`.
    pub fn new(query: &Query, spec: &IndexSpec) -> Self {
        Self { patterns: QueryPatterns::new(query, spec) }
    }

    /// The best passage, of at most `max_chars` characters, among a row's texts: one for each field or list element,
    /// with the field's index in the spec. Without a hit, it is the beginning of the longest text.
    pub fn snippet(&self, texts: &[(usize, &str)], max_chars: usize) -> Snippet {
        // A tie goes to the longer text: a title says little that its own column does not.
        let mut texts = texts.to_vec();
        texts.sort_by_key(|(_, text)| Reverse(text.len()));
        let mut scanner = TextScanner::new(&self.patterns);
        let mut best: Option<(usize, &str, Passage)> = None;
        for (field, text) in texts {
            let passage = passage::best(&mut scanner, field, text, max_chars.saturating_sub(excerpt::ELLIPSES));
            let complete = passage.coverage == self.patterns.full_coverage();
            if best.as_ref().is_none_or(|(_, _, best)| passage.coverage > best.coverage) {
                best = Some((field, text, passage));
            }
            if complete {
                break;
            }
        }
        let Some((field, text, passage)) = best else { return Snippet::default() };

        let shown = excerpt::around(text, passage.span.clone(), max_chars);
        let from = text.floor_char_boundary(shown.start.saturating_sub(MARGIN_BYTES));
        let to = text.ceil_char_boundary(shown.end.max(passage.span.end) + MARGIN_BYTES);
        let mut hits = Vec::new();
        scanner.restart(field);
        scanner.scan(text, from..to, &mut |_, span| hits.push(span));
        excerpt::render(text, shown, hits, max_chars)
    }
}
