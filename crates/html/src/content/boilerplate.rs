//! Drops what the markup names as something other than the content.
//!
//! Names mislead: a wrapper of the whole page is called `sidebar-layout`, and a `<nav>` is left unclosed. So a name is
//! believed only up to a share of the page, which is smaller if the element holds the page's title.

use super::hints::Hint;
use super::measure::measure;
use super::{Selection, Verdict};
use crate::outline::{Display, Visibility};

/// Added to a page's weight, so that in a page of few words a menu is still a small share.
const BASE_WEIGHT: f32 = 60.0;

const MAX_FRAME_SHARE: f32 = 0.95;
const MAX_TITLED_FRAME_SHARE: f32 = 0.5;
const MAX_FURNITURE_SHARE: f32 = 0.4;
const MAX_TITLED_FURNITURE_SHARE: f32 = 0.1;
/// For furniture beside a `<main>`, or beside an article with the title.
const MAX_OUTER_FURNITURE_SHARE: f32 = 0.8;
const MAX_HIDDEN_SHARE: f32 = 0.5;
const MAX_DETAIL_SHARE: f32 = 0.15;
const MAX_DETAIL_BYTES: f32 = 350.0;

/// An inline element is part of a sentence if its block has this much more text.
const SENTENCE_BYTES: f32 = 45.0;

/// Comments are dropped if the rest of the page has this much prose, or this share of theirs. Else it is a forum.
const ARTICLE_PROSE: f32 = 800.0;
const ARTICLE_PROSE_SHARE: f32 = 0.5;

/// How the headings of sections that lead elsewhere start.
const FURTHER_READING: [&str; 26] = [
    "about the author",
    "customer reviews",
    "customers also",
    "discussion about",
    "explore more",
    "keep reading",
    "latest ",
    "leave a ",
    "more articles",
    "more from",
    "more like",
    "more stories",
    "popular ",
    "read more",
    "read next",
    "recent ",
    "recently viewed",
    "recommended ",
    "related ",
    "share this",
    "similar ",
    "subscribe",
    "table of contents",
    "trending",
    "you may also",
    "you might also",
];
const MAX_FURTHER_HEADING_BYTES: f32 = 50.0;
const MAX_FURTHER_SHARE: f32 = 0.3;
/// With a smaller share of links, a section such as "Related work" is part of the text.
const MIN_FURTHER_LINKED: f32 = 0.1;

impl Selection<'_, '_> {
    fn share(&self, place: usize) -> f32 {
        self.measures[place].weight() / (self.measures[0].weight() + BASE_WEIGHT)
    }

    pub(super) fn drop_frame(&mut self) {
        self.prune(|page, place| {
            let measure = &page.measures[place];
            let limit = if measure.has_title { MAX_TITLED_FRAME_SHARE } else { MAX_FRAME_SHARE };
            Verdict::drop_if(page.hints[place] == Hint::Frame && !measure.has_main && page.share(place) < limit)
        });
    }

    /// Drops sidebars and the like, small details, and what is hidden.
    pub(super) fn drop_furniture(&mut self) {
        let is_main = |place: usize| {
            let measure = &self.measures[place];
            self.hints[place] == Hint::Main && (measure.has_main || measure.has_title) && measure.prose > 0.0
        };
        let main = self.outermost(is_main).first().map(|&main| self.outline.subtree(main));
        self.prune(|page, place| {
            let measure = &page.measures[place];
            let item = &page.outline.items[place];
            if measure.has_main {
                return Verdict::Enter;
            }
            let is_panel = page.hints[place] == Hint::Panel || page.hints[item.parent()] == Hint::Panel;
            let is_outer = main.as_ref().is_some_and(|main| !main.contains(&place));
            let limit = match page.hints[place] {
                _ if item.visibility == Visibility::Hidden && !is_panel => 1.0,
                _ if item.visibility == Visibility::StyledAway && !is_panel => MAX_HIDDEN_SHARE,
                Hint::Unseen if !measure.has_title => MAX_HIDDEN_SHARE,
                Hint::Furniture | Hint::Detail if page.is_in_sentence(place) => 0.0,
                Hint::Furniture if measure.has_title => MAX_TITLED_FURNITURE_SHARE,
                Hint::Furniture if is_outer => MAX_OUTER_FURNITURE_SHARE,
                Hint::Furniture => MAX_FURNITURE_SHARE,
                Hint::Detail if page.may_be_detail(place) => MAX_DETAIL_SHARE,
                _ => 0.0,
            };
            Verdict::drop_if(page.share(place) < limit)
        });
    }

    fn is_in_sentence(&self, place: usize) -> bool {
        const SEARCHED_ANCESTORS: usize = 6;
        let items = &self.outline.items;
        let ancestors = std::iter::successors(Some(place), |&place| Some(items[place].parent()));
        let block = ancestors.take(SEARCHED_ANCESTORS).find(|&place| !items[place].display.is_inline());
        let measure = &self.measures[place];
        measure.blocks == 0 && block.is_some_and(|block| self.measures[block].own > measure.text + SENTENCE_BYTES)
    }

    /// A date in a table is data, and a button in a heading is a question to unfold.
    fn may_be_detail(&self, place: usize) -> bool {
        let item = &self.outline.items[place];
        let is_structure = |display| matches!(display, Display::Cell | Display::Heading(_));
        let measure = &self.measures[place];
        measure.text < MAX_DETAIL_BYTES
            && !measure.has_title
            && !is_structure(item.display)
            && !is_structure(self.outline.items[item.parent()].display)
    }

    pub(super) fn drop_comments(&mut self) {
        let is_comments = |page: &Self, place: usize| {
            let measure = &page.measures[place];
            page.hints[place] == Hint::Comments && measure.blocks > 0 && !measure.has_title && !measure.has_main
        };
        let sections = self.outermost(|place| is_comments(self, place));
        let comments: f32 = sections.iter().map(|&place| self.measures[place].prose).sum();
        let rest = self.measures[0].prose - comments;
        if !sections.is_empty() && rest >= ARTICLE_PROSE.min(ARTICLE_PROSE_SHARE * comments) {
            self.prune(|page, place| Verdict::drop_if(is_comments(page, place)));
        }
    }

    /// Drops sections under headings such as "Related posts".
    pub(super) fn drop_further_reading(&mut self) {
        let items = &self.outline.items;
        let mut judged_to = 0;
        let mut has_dropped = false;
        for heading in self.outermost(|place| matches!(items[place].display, Display::Heading(2..))) {
            if heading < judged_to || !self.leads_elsewhere(heading) {
                continue;
            }
            // The section is what follows the heading, or the wrapper that holds nothing else.
            let mut start = heading;
            while items[start].parent() > 0 && self.measures[items[start].parent()].text <= self.measures[heading].text
            {
                start = items[start].parent();
            }
            let parent_end = items[items[start].parent()].end();
            let (mut weight, mut text, mut linked) = (0.0, 0.0, 0.0);
            let mut end = items[start].end();
            while end < parent_end && !ends_section(items[end].display, items[heading].display) {
                weight += self.measures[end].weight();
                text += self.measures[end].text;
                linked += self.measures[end].linked;
                end = items[end].end();
            }
            if weight < MAX_FURTHER_SHARE * self.measures[0].weight() && linked >= MIN_FURTHER_LINKED * text {
                self.kept[start..end].fill(false);
                has_dropped = true;
            }
            judged_to = end;
        }
        if has_dropped {
            self.measures = measure(self.outline, &self.kept);
        }
    }

    fn leads_elsewhere(&self, heading: usize) -> bool {
        if self.measures[heading].text > MAX_FURTHER_HEADING_BYTES {
            return false;
        }
        let kept = self.outline.subtree(heading).filter(|&place| self.kept[place]);
        let words: Vec<&str> = kept.flat_map(|place| self.outline.items[place].text.split_whitespace()).collect();
        let text = words.join(" ").to_ascii_lowercase();
        FURTHER_READING.iter().any(|start| text.starts_with(start))
    }
}

fn ends_section(next: Display, heading: Display) -> bool {
    matches!((next, heading), (Display::Heading(next), Display::Heading(level)) if next <= level)
}
