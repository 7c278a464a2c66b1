//! Slides a window over a text's hits, to find where most of the query stands together.

use std::collections::VecDeque;
use std::ops::Range;

use super::patterns::TextScanner;

/// A text is read in pieces of about this size, and no further than the piece that shows the whole query in one
/// passage.
const PIECE_BYTES: usize = 32 << 10;
/// More hits than this in a passage do not make it better. A rule of thumb.
const ENOUGH_HITS: usize = 6;

/// Some neighbouring hits.
#[derive(Default)]
pub(super) struct Passage {
    /// From the first hit to the last.
    pub span: Range<usize>,
    /// The weight of the distinct targets that were hit.
    pub coverage: usize,
    hits: usize,
}

struct LeafHit {
    target: usize,
    start: usize,
    chars_before: usize,
}

/// The first of the best passages that span at most `max_chars` characters, or are a single hit.
pub(super) fn best(scanner: &mut TextScanner<'_>, field: usize, text: &str, max_chars: usize) -> Passage {
    let patterns = scanner.patterns;
    let mut best = Passage::default();
    let mut window = VecDeque::<LeafHit>::new();
    let mut counts = vec![0usize; patterns.targets()];
    let mut coverage = 0;
    let mut counted_to = 0;
    let mut chars = 0;

    scanner.restart(field);
    let mut from = 0;
    while from < text.len() && best.coverage < patterns.full_coverage() {
        let earliest = text.len().min(from + PIECE_BYTES);
        let space = memchr::memchr2(b' ', b'\n', &text.as_bytes()[earliest..]);
        let to = space.map_or(text.len(), |space| earliest + space);
        scanner.scan(text, from..to, &mut |target, span| {
            chars += text[counted_to..span.end].chars().count();
            counted_to = span.end;
            window.push_back(LeafHit {
                target,
                start: span.start,
                chars_before: chars - text[span.clone()].chars().count(),
            });
            counts[target] += 1;
            if counts[target] == 1 {
                coverage += patterns.weight(target);
            }
            while window.len() > 1
                && let Some(gone) = window.pop_front_if(|hit| chars - hit.chars_before > max_chars)
            {
                counts[gone.target] -= 1;
                if counts[gone.target] == 0 {
                    coverage -= patterns.weight(gone.target);
                }
            }
            let hits = window.len().min(ENOUGH_HITS);
            if (coverage, hits) > (best.coverage, best.hits) {
                let start = window.iter().map(|hit| hit.start).fold(span.start, usize::min);
                best = Passage { span: start..span.end, coverage, hits };
            }
        });
        from = to;
    }
    best
}
