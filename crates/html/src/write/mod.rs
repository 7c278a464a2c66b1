//! An outline as text.

mod escape;
mod flow;
mod markdown;
mod table;

use self::flow::{Flow, Gap};
pub(crate) use self::markdown::markdown;
use crate::outline::{Display, Outline, Step, Visibility};

/// All that is shown, with a line for each block.
pub(crate) fn plain(outline: &Outline<'_>) -> String {
    let text = plain_where(outline, 0, |place| outline.items[place].visibility == Visibility::Shown);
    if text.is_empty() {
        // Such a page waits for a script to show it.
        return plain_where(outline, 0, |place| outline.items[place].visibility != Visibility::Hidden);
    }
    text
}

fn plain_where(outline: &Outline<'_>, root: usize, is_kept: impl Fn(usize) -> bool) -> String {
    let mut flow = Flow::default();
    let mut preformatted = 0;
    outline.walk(root, is_kept, |step| match step {
        Step::Text(place) if preformatted > 0 => flow.verbatim(outline.items[place].text),
        Step::Text(place) => flow.words(outline.items[place].text),
        Step::Open(place) | Step::Close(place) => {
            let is_open = matches!(step, Step::Open(_));
            match outline.items[place].display {
                Display::Preformatted => {
                    preformatted += if is_open { 1 } else { -1 };
                    flow.separate(Gap::Line);
                }
                Display::LineBreak if preformatted > 0 && is_open => flow.verbatim("\n"),
                Display::LineBreak if is_open => flow.separate(Gap::Line),
                Display::Cell => flow.separate(Gap::Space),
                display if display.is_inline() && preformatted > 0 => {}
                display if display.is_inline() => flow.inline_edge(outline, place, is_open),
                _ => flow.separate(Gap::Line),
            }
        }
        Step::Space => flow.separate(Gap::Space),
        Step::Skip(_) => {}
    });
    flow.finish()
}
