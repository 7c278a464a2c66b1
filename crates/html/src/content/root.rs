//! Narrows a page to the element that holds its prose.

use super::hints::Hint;
use super::{Selection, Verdict};
use crate::outline::Display;
use crate::parse::named;

/// An element that is named as the content is chosen over an ancestor with up to so many times its weight.
const MAIN_BONUS: f32 = 1.15;
const BODY_BONUS: f32 = 1.6;

/// A wrapper gives way to a child that has these shares of its prose and of its text.
const CHILD_PROSE_SHARE: f32 = 0.97;
const CHILD_TEXT_SHARE: f32 = 0.65;

/// A root with less of the page's text is the one paragraph of a page of lists.
const MIN_ROOT_SHARE: f32 = 0.3;

/// A page is a thread if its posts have this share of the prose.
const POSTS_SHARE: f32 = 0.7;

/// What lies between the posts is kept if it has this much prose.
const MIN_PROSE_BETWEEN_POSTS: f32 = 100.0;

impl Selection<'_, '_> {
    pub(super) fn choose_root(&mut self) {
        let score = |place: usize| {
            let bonus = match self.hints[place] {
                Hint::Main => MAIN_BONUS,
                Hint::Body => BODY_BONUS,
                _ => 1.0,
            };
            self.measures[place].weight() * bonus
        };
        let named = (0..self.kept.len()).filter(|&place| matches!(self.hints[place], Hint::Main | Hint::Body));
        let mut root = named.chain([0]).max_by(|&a, &b| score(a).total_cmp(&score(b))).unwrap_or(0);
        while let Some(child) = self.dominant_child(root) {
            root = child;
        }
        if self.measures[root].text >= MIN_ROOT_SHARE * self.measures[0].text {
            self.root = root;
        }
    }

    /// The child that holds nearly all of a wrapper. An element with paragraphs or tables of its own is no wrapper.
    fn dominant_child(&self, parent: usize) -> Option<usize> {
        let whole = &self.measures[parent];
        let mut dominant = None;
        for child in self.outline.children(parent).filter(|&child| self.measures[child].text > 0.0) {
            let item = &self.outline.items[child];
            let measure = &self.measures[child];
            let is_paragraph = item.element.is_some_and(|element| matches!(element.name, named!["p"]));
            if is_paragraph || matches!(item.display, Display::Heading(2..) | Display::Table | Display::Preformatted) {
                return None;
            }
            if measure.prose >= CHILD_PROSE_SHARE * whole.prose
                && measure.text > CHILD_TEXT_SHARE * whole.text
                && measure.blocks > 1
                && matches!(item.display, Display::Block | Display::Inline)
            {
                dominant = Some(child);
            }
        }
        dominant
    }

    /// In a thread, drops the names, dates and counts that stand between the posts.
    pub(super) fn keep_only_posts(&mut self, title: Option<usize>) {
        let posts = self.outermost(|place| self.hints[place] == Hint::Body);
        let prose: f32 = posts.iter().map(|&post| self.measures[post].prose).sum();
        if posts.len() < 2 || prose <= POSTS_SHARE * self.measures[self.root].prose {
            return;
        }
        let mut holds_post = vec![false; self.kept.len()];
        for mut place in posts {
            while !std::mem::replace(&mut holds_post[place], true) {
                place = self.outline.items[place].parent();
            }
        }
        self.prune(|page, place| match &page.measures[place] {
            _ if page.hints[place] == Hint::Body || Some(place) == title => Verdict::Keep,
            _ if holds_post[place] => Verdict::Enter,
            measure if measure.prose > MIN_PROSE_BETWEEN_POSTS => Verdict::Keep,
            measure => Verdict::drop_if(!measure.has_title),
        });
    }
}
