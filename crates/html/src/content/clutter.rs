//! Drops what is left among the content that no name gave away: lists of links, and repeats.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::quality::FixedState;

use super::{Selection, Verdict};
use crate::outline::Display;

/// With a greater share of prose, the page is an article. With less it may be a listing, whose links are its content.
const ARTICLE_PROSE_SHARE: f32 = 0.6;

/// In a listing, only menus are dropped: at least so many links, of at most so many bytes on average.
const MIN_MENU_LINKS: f32 = 3.0;
const MAX_MENU_LINK_BYTES: f32 = 8.0;

/// The greatest share of links in a block that is kept, and in a single line.
const MAX_LINKED: f32 = 0.8;
const MAX_LINE_LINKED: f32 = 0.95;

/// Links that are more of the content than this are what the page is for.
const MAX_LINK_LIST_SHARE: f32 = 0.3;

/// Shorter text repeats by nature, as prices and labels do.
const MIN_REPEAT_BYTES: f32 = 80.0;

impl Selection<'_, '_> {
    pub(super) fn drop_link_lists(&mut self) {
        let root = self.measures[self.root];
        let is_article = root.prose > ARTICLE_PROSE_SHARE * root.text;
        self.prune(|page, place| {
            let measure = &page.measures[place];
            let limit = match page.outline.items[place].display {
                Display::Heading(_) | Display::Preformatted => return Verdict::Keep,
                Display::Table | Display::Row | Display::Cell | Display::ListItem => return Verdict::Enter,
                display if display.is_inline() && measure.blocks == 0 => return Verdict::Keep,
                _ if measure.blocks <= 1 => MAX_LINE_LINKED,
                _ => MAX_LINKED,
            };
            let links = measure.links as f32;
            let is_menu = links >= MIN_MENU_LINKS && measure.linked < MAX_MENU_LINK_BYTES * links;
            let is_minor = measure.text < MAX_LINK_LIST_SHARE * root.text && !measure.has_title;
            Verdict::drop_if((is_article || is_menu) && is_minor && measure.linked > limit * measure.text)
        });
    }

    /// Pages hold a part once for each size of screen. A refrain, which repeats among its own siblings, is kept.
    pub(super) fn drop_repeats(&mut self) {
        let items = &self.outline.items;
        let mut fingerprints = vec![0_u64; items.len()];
        for place in self.outline.subtree(self.root).skip(1).rev().filter(|&place| self.measures[place].text > 0.0) {
            if items[place].display == Display::Text {
                fingerprints[place] = FixedState::default().hash_one(items[place].text.trim_ascii());
            }
            let parent = items[place].parent();
            fingerprints[parent] = fingerprints[parent].wrapping_add(fingerprints[place]);
        }
        let mut first_places = HashMap::default();
        self.prune(|page, place| {
            let item = &items[place];
            let measure = &page.measures[place];
            let may_repeat = matches!(item.display, Display::Preformatted | Display::Heading(_) | Display::Row);
            if may_repeat || measure.text < MIN_REPEAT_BYTES || (item.display.is_inline() && measure.blocks == 0) {
                return Verdict::Keep;
            }
            let first = &items[*first_places.entry(fingerprints[place]).or_insert(place)];
            let is_refrain = first.parent() == item.parent() && measure.blocks == 1;
            Verdict::drop_if(first.end() <= place && !is_refrain)
        });
    }
}
