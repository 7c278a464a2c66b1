//! How much text each element holds, and of what kind.

use crate::outline::{Display, Outline};
use crate::parse::{AttributeName, named};

/// A block's text is prose from this length on. Labels, dates and menu entries are shorter.
const SHORT_LINE: f32 = 24.0;
const SHORT_HEADING: f32 = 40.0;

/// What a teaser's prose is worth, when the whole of it is a link.
const LINKED_PROSE_WEIGHT: f32 = 0.65;

/// What any text is worth, beside prose.
const TEXT_WEIGHT: f32 = 0.06;

/// What an element and its descendants hold. Text is measured in bytes, which weighs scripts about as words would.
#[derive(Clone, Copy, Default)]
pub(super) struct Measure {
    pub text: f32,
    /// The text within links.
    pub linked: f32,
    /// The text that runs on: what each block has beyond a short line, outside links.
    pub prose: f32,
    /// The text that is in no further block.
    pub own: f32,
    own_linked: f32,
    /// How many blocks have text of their own.
    pub blocks: u32,
    pub links: u32,
    /// Whether it is or holds an `<h1>`.
    pub has_title: bool,
    /// Whether it is or holds a `<main>`.
    pub has_main: bool,
}

/// The measure of each item, counting only those that are kept.
pub(super) fn measure(outline: &Outline<'_>, kept: &[bool]) -> Vec<Measure> {
    let mut measures = vec![Measure::default(); kept.len()];
    // Descendants come after their ancestors, so each measure is whole when it is reached.
    for (place, item) in outline.items.iter().enumerate().rev().filter(|(place, _)| kept[*place]) {
        let measure = &mut measures[place];
        match item.display {
            Display::Text => {
                measure.text = item.text.trim_ascii().len() as f32;
                measure.own = measure.text;
            }
            _ if measure.text == 0.0 => continue,
            Display::Link if outline.attribute(place, AttributeName::Href).is_some() => {
                measure.links += 1;
                measure.linked = measure.text;
                measure.own_linked = measure.own;
                measure.prose *= LINKED_PROSE_WEIGHT;
            }
            display if display.is_inline() => {}
            display => {
                let short = match display {
                    Display::Preformatted | Display::Cell => 0.0,
                    Display::Heading(_) => SHORT_HEADING,
                    _ => SHORT_LINE,
                };
                measure.prose += (measure.own - measure.own_linked - short).max(0.0);
                measure.blocks += u32::from(measure.own > 0.0);
                measure.has_title |= display == Display::Heading(1);
                measure.has_main |= item.element.is_some_and(|element| matches!(element.name, named!["main"]));
            }
        }
        let child = *measure;
        if place > 0 {
            measures[item.parent()].add(&child, item.display.is_inline());
        }
    }
    measures
}

impl Measure {
    /// How much it adds to the page.
    pub fn weight(&self) -> f32 {
        self.prose + TEXT_WEIGHT * self.text
    }

    fn add(&mut self, child: &Self, is_inline: bool) {
        self.text += child.text;
        self.linked += child.linked;
        self.prose += child.prose;
        self.blocks += child.blocks;
        self.links += child.links;
        self.has_title |= child.has_title;
        self.has_main |= child.has_main;
        if is_inline {
            self.own += child.own;
            self.own_linked += child.own_linked;
        }
    }
}
