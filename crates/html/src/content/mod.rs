//! Finds a page's main content, by leaving things out in steps.
//!
//! 1. `boilerplate` drops what the page's own markup calls a menu, a banner or a comment.
//! 2. `root` narrows the page to the element that holds its prose.
//! 3. `clutter` drops the lists of links and the repeats within that.
//!
//! The thresholds were tuned on the `dev` split of the benchmark that `bench/extraction.py` runs. Each step takes
//! time linear in the page.

mod boilerplate;
mod clutter;
mod hints;
mod measure;
mod root;
mod vocabulary;

use self::hints::Hint;
use self::measure::{Measure, measure};
use crate::outline::{Display, Outline, Visibility};

/// Which items of an outline are the main content. The ancestors of a kept item are kept.
pub(crate) struct Content(Vec<bool>);

impl Content {
    /// All that is shown, for a page in which nothing stands out.
    pub fn everything(outline: &Outline<'_>) -> Self {
        Self(outline.items.iter().map(|item| item.visibility == Visibility::Shown).collect())
    }

    pub fn select(outline: &Outline<'_>) -> Self {
        let kept = vec![true; outline.items.len()];
        let measures = measure(outline, &kept);
        let hints = hints::hints(outline, &measures);
        let mut selection = Selection { outline, kept, measures, hints, root: 0 };
        selection.drop_frame();
        selection.drop_furniture();
        selection.drop_comments();
        selection.drop_further_reading();
        selection.choose_root();
        let title = selection.title();
        selection.keep_only_posts(title);
        selection.drop_link_lists();
        selection.drop_repeats();
        selection.finish(title)
    }

    pub fn is_kept(&self, place: usize) -> bool {
        self.0[place]
    }
}

/// The choice so far. The vectors have an entry for each item of the outline.
struct Selection<'a, 'b> {
    outline: &'b Outline<'a>,
    kept: Vec<bool>,
    /// Of what is still kept.
    measures: Vec<Measure>,
    hints: Vec<Hint>,
    /// The item that holds the content.
    root: usize,
}

/// What a step decides about an item.
enum Verdict {
    Drop,
    /// With all that is in it.
    Keep,
    /// Its children are judged.
    Enter,
}

impl Verdict {
    fn drop_if(is_dropped: bool) -> Self {
        if is_dropped { Self::Drop } else { Self::Enter }
    }
}

impl Selection<'_, '_> {
    /// Judges the items within the root that have text, from the top down. A block of code is judged only as a whole.
    fn prune(&mut self, mut judge: impl FnMut(&Self, usize) -> Verdict) {
        let mut has_dropped = false;
        let mut place = self.root + 1;
        while place < self.outline.items[self.root].end() {
            let item = &self.outline.items[place];
            let has_text = self.kept[place] && self.measures[place].text > 0.0;
            place = match if has_text { judge(self, place) } else { Verdict::Keep } {
                Verdict::Enter if item.display != Display::Preformatted => place + 1,
                Verdict::Enter | Verdict::Keep => item.end(),
                Verdict::Drop => {
                    self.kept[place..item.end()].fill(false);
                    has_dropped = true;
                    item.end()
                }
            };
        }
        if has_dropped {
            self.measures = measure(self.outline, &self.kept);
        }
    }

    /// The kept items within the root that `is_wanted`, but for those within another such.
    fn outermost(&self, is_wanted: impl Fn(usize) -> bool) -> Vec<usize> {
        let mut found = Vec::new();
        let mut place = self.root + 1;
        while place < self.outline.items[self.root].end() {
            if self.kept[place] && is_wanted(place) {
                found.push(place);
                place = self.outline.items[place].end();
            } else {
                place += 1;
            }
        }
        found
    }

    /// The first `<h1>` that is left.
    fn title(&self) -> Option<usize> {
        (0..self.kept.len())
            .find(|&place| self.outline.items[place].display == Display::Heading(1) && self.measures[place].text > 0.0)
    }

    /// Keeps the root, and the title if that stands before it and is no link to another page.
    fn finish(self, title: Option<usize>) -> Content {
        let is_own = |&title: &usize| title < self.root && self.measures[title].linked < self.measures[title].text;
        let mut kept = vec![false; self.kept.len()];
        for mut place in title.filter(is_own).into_iter().chain([self.root]) {
            let subtree = self.outline.subtree(place);
            kept[subtree.clone()].copy_from_slice(&self.kept[subtree]);
            while place > 0 {
                place = self.outline.items[place].parent();
                kept[place] = true;
            }
        }
        Content(kept)
    }
}
