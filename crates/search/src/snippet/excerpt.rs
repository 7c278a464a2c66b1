//! Cuts a passage out of its text at natural breaks, and puts it on one line.

use std::ops::Range;

use super::{MARGIN_BYTES, Snippet};
use crate::analyser::split;

/// The characters kept free for a `…` at each end.
pub(super) const ELLIPSES: usize = 2;

/// The range of `text` to show: `core`, or as much of it as fits, and what stands around it.
pub(super) fn around(text: &str, core: Range<usize>, max_chars: usize) -> Range<usize> {
    if forward(text, 0, max_chars) == text.len() {
        return 0..text.len();
    }
    let room = max_chars.saturating_sub(ELLIPSES);
    let Some(spare) = room.checked_sub(text[core.clone()].chars().count()) else {
        let latest = forward(text, core.start, room);
        // Only a word that is longer than the whole snippet is cut.
        let cut = word_across(text, latest).filter(|word| word.start > core.start);
        return core.start..cut.map_or(latest, |word| word.start);
    };
    // A third of the context goes before the hits, or more if the text ends soon after them.
    let after = text[core.end..].chars().take(spare - spare / 3).count();
    let earliest = backward(text, core.start, spare - after);
    let start = match natural_start(&text[earliest..core.start]) {
        _ if earliest == 0 => 0,
        Some(offset) => earliest + offset,
        None => word_across(text, earliest).map_or(earliest, |word| word.end.min(core.start)),
    };

    let latest = forward(text, start, room);
    if latest == text.len() || text[latest..].starts_with(char::is_whitespace) {
        return start..latest;
    }
    if let Some(space) = text[core.end..latest].rfind(char::is_whitespace) {
        return start..core.end + space;
    }
    let cut = word_across(text, latest).filter(|word| word.start > start);
    start..cut.map_or(latest, |word| word.start.max(core.end))
}

/// The word that a cut at byte `at` would divide.
fn word_across(text: &str, at: usize) -> Option<Range<usize>> {
    let from = text.floor_char_boundary(at.saturating_sub(MARGIN_BYTES));
    let to = text.ceil_char_boundary(at + MARGIN_BYTES);
    let mut across = None;
    split(&text[from..to], |_, span| {
        if from + span.start < at && at < from + span.end {
            across = Some(from + span.start..from + span.end);
        }
    });
    across
}

/// Where the first sentence starts, or failing that the first word.
fn natural_start(lead: &str) -> Option<usize> {
    let sentence = ["\n", ". ", "? ", "! ", "。"].iter().filter_map(|stop| Some(lead.find(stop)? + stop.len())).min();
    sentence.or_else(|| lead.find(char::is_whitespace))
}

fn forward(text: &str, from: usize, chars: usize) -> usize {
    text[from..].char_indices().nth(chars).map_or(text.len(), |(offset, _)| from + offset)
}

fn backward(text: &str, from: usize, chars: usize) -> usize {
    text[..from].char_indices().rev().take(chars).last().map_or(from, |(offset, _)| offset)
}

/// The `shown` range of `text` with its white space collapsed, and the `hits` that reach into it marked.
pub(super) fn render(text: &str, shown: Range<usize>, mut hits: Vec<Range<usize>>, max_chars: usize) -> Snippet {
    let mut snippet = Snippet { text: String::with_capacity(shown.len() + 8), marks: Vec::new() };
    let has_ellipses = max_chars >= ELLIPSES;
    if has_ellipses && !text[..shown.start].trim_end().is_empty() {
        snippet.text.push('…');
    }
    hits.sort_unstable_by_key(|hit| hit.start);
    let mut hits = hits.into_iter().peekable();
    let mut marked_to = 0;
    let mut previous_end = None;
    for (offset, c) in text[shown.clone()].char_indices().filter(|(_, c)| !c.is_whitespace()) {
        let at = shown.start + offset;
        let continues_a_hit = at < marked_to;
        while let Some(hit) = hits.next_if(|hit| hit.start <= at) {
            marked_to = marked_to.max(hit.end);
        }
        if previous_end.replace(at + c.len_utf8()).is_some_and(|end| end < at) {
            snippet.text.push(' ');
        }
        let start = snippet.text.len();
        snippet.text.push(c);
        match snippet.marks.last_mut() {
            _ if at >= marked_to => {}
            Some(mark) if continues_a_hit || mark.end == start => mark.end = snippet.text.len(),
            _ => snippet.marks.push(start..snippet.text.len()),
        }
    }
    if has_ellipses && !text[shown.end..].trim_start().is_empty() {
        snippet.text.push('…');
    }
    snippet
}
