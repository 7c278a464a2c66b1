//! What an element's name, role, classes and id say that it is for.

use super::measure::Measure;
use super::vocabulary::{MAX_WORDS, WordSet, hint_of};
use crate::outline::{Display, Outline};
use crate::parse::{AttributeName, Element, named};

/// A word that marks more of the page than this means something else there. Page builders call everything a `widget`.
const MAX_WORD_SHARE: f32 = 0.45;

/// A `<header>` with a greater share of links is the site's, and not an article's.
const MAX_HEADER_LINKED: f32 = 0.3;

/// What the page's author calls an element. Where hints disagree, the last in this list wins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Hint {
    #[default]
    None,
    /// A part that is folded away until the reader asks for it, such as a tab or an answer.
    Panel,
    /// The page's main part, or an article in it.
    Main,
    /// A detail beside the text if it is short, such as a date or a button. If long, the name meant something else.
    Detail,
    /// The text of an article or of a post.
    Body,
    /// What a class such as `sr-only` keeps off a wide screen.
    Unseen,
    /// What surrounds the content, by a name that is also given to wrappers, as in `sidebar-layout`.
    Furniture,
    /// Readers' comments and reviews, which are the content only where there is no other.
    Comments,
    /// What is never the content, however long: the footer, the navigation, a request for consent.
    Frame,
}

/// The hint of each item.
pub(super) fn hints(outline: &Outline<'_>, measures: &[Measure]) -> Vec<Hint> {
    let mut hints = vec![Hint::None; measures.len()];
    let mut named_places = Vec::new();
    // For each word, the weight of the elements that bear it, and where the last of them ends.
    let mut marked = [(0.0, 0); MAX_WORDS];
    for (place, item) in outline.items.iter().enumerate() {
        let Some(element) = item.element.filter(|_| measures[place].text > 0.0) else { continue };
        let words;
        (hints[place], words) = describe(outline, measures, place, element);
        for number in words.numbers() {
            named_places.push((place, number));
            let (weight, end) = &mut marked[number];
            // A wrapper of the whole page says nothing about the word's other uses.
            if place >= *end && !measures[place].has_main && !measures[place].has_title {
                *weight += measures[place].weight();
                *end = item.end();
            }
        }
    }
    for (place, number) in named_places {
        let hint = hint_of(number);
        let is_overused = marked[number].0 > MAX_WORD_SHARE * measures[0].weight();
        if !(is_overused && matches!(hint, Hint::Detail | Hint::Furniture)) {
            hints[place] = hints[place].max(hint);
        }
    }
    hints
}

/// The hint of what has one meaning everywhere, and the words of the element's classes and id.
fn describe(outline: &Outline<'_>, measures: &[Measure], place: usize, element: &Element) -> (Hint, WordSet) {
    let measure = &measures[place];
    let mut words = WordSet::default();
    let mut hint = match element.name {
        named!["html" | "body"] => return (Hint::None, words),
        named!["main" | "article"] => Hint::Main,
        named!["button" | "fieldset" | "figcaption" | "label"] => Hint::Detail,
        named!["aside" | "search" | "menu"] => Hint::Furniture,
        named!["header"] if !measure.has_title && measure.linked > MAX_HEADER_LINKED * measure.text => Hint::Furniture,
        named!["nav" | "footer" | "select" | "dialog" | "textarea" | "svg"] => Hint::Frame,
        _ => Hint::None,
    };
    for (name, value) in outline.attributes(element) {
        hint = hint.max(match name {
            AttributeName::Role => of_role(value),
            AttributeName::Itemprop if matches!(value, "articleBody" | "text") => Hint::Body,
            AttributeName::Itemprop if value == "author" => Hint::Detail,
            AttributeName::Class => of_classes(value, &mut words),
            AttributeName::Id
                if !is_named_after_heading(outline, measures, place, element) && words.add_name(value) =>
            {
                Hint::Body
            }
            _ => Hint::None,
        });
    }
    (hint, words)
}

fn of_role(role: &str) -> Hint {
    match role {
        "tabpanel" | "region" => Hint::Panel,
        "main" => Hint::Main,
        "banner" | "complementary" | "search" | "toolbar" | "tooltip" => Hint::Furniture,
        "navigation" | "contentinfo" | "dialog" | "alertdialog" | "menu" | "menubar" => Hint::Frame,
        _ => Hint::None,
    }
}

fn of_classes(classes: &str, words: &mut WordSet) -> Hint {
    let mut hint = Hint::None;
    for class in classes.split_ascii_whitespace() {
        hint = hint.max(match class {
            "sr-only"
            | "visually-hidden"
            | "visuallyhidden"
            | "screen-reader-text"
            | "md:hidden"
            | "lg:hidden"
            | "d-md-none"
            | "d-lg-none"
            | "elementor-hidden-desktop"
            | "mw-editsection"
            | "headerlink" => Hint::Unseen,
            _ if words.add_name(class) => Hint::Body,
            _ => Hint::None,
        });
    }
    hint
}

/// The id of a heading or of its section is often the heading's text, as in `sharing-a-menu`.
fn is_named_after_heading(outline: &Outline<'_>, measures: &[Measure], place: usize, element: &Element) -> bool {
    let is_heading = |place: usize| matches!(outline.items[place].display, Display::Heading(_));
    let first_child = || outline.children(place).find(|&child| measures[child].text > 0.0);
    is_heading(place) || (matches!(element.name, named!["section"]) && first_child().is_some_and(is_heading))
}
