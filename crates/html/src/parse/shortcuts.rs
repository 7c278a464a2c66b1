//! Places text, and elements that hold only text, with less work for the tree builder, which is the costliest part.
//!
//! Neither changes the builder's state, so it need not see them if the place where it would put them is known.

use std::ops::Range;

use html5ever::tokenizer::{TagKind, TagToken};
use html5ever::{LocalName, local_name};

use super::{NodeId, Parser, named, tag};

/// The element that the builder appends to, until it is given another token.
#[derive(Clone, Copy)]
pub(super) struct Insertion {
    pub parent: NodeId,
    /// Whether no paragraph is open, which a block would end.
    takes_blocks: bool,
}

impl Parser<'_> {
    /// The insertion after the builder has opened an element, if that is an ordinary one.
    #[inline]
    pub(super) fn insertion_within(&self, parent: NodeId, name: &LocalName) -> Option<Insertion> {
        match *name {
            named!["a" | "b" | "button" | "code" | "em" | "i" | "label" | "span" | "strong"] => {
                Some(Insertion { parent, takes_blocks: false })
            }
            // The builder would open these again for a block's first text.
            _ if !self.open_formatting.is_empty() => None,
            named!["p"] => Some(Insertion { parent, takes_blocks: false }),
            named!["div" | "h1" | "h2" | "h3" | "h4" | "h5" | "h6" | "li" | "td" | "th" | "ul"] => {
                Some(Insertion { parent, takes_blocks: true })
            }
            _ => None,
        }
    }

    /// Places the element that has just started, if it holds at most text. Says whether it did.
    #[inline]
    pub(super) fn leaf(&mut self, name: &LocalName, attributes: &Range<u32>, is_self_closing: bool) -> bool {
        let is_block = match *name {
            named!["br" | "img"] => {
                self.place_leaf(name, attributes, false);
                return true;
            }
            _ if is_self_closing => return false,
            named!["span" | "b" | "strong" | "i" | "em" | "code"] => false,
            // A link ends one that was left open.
            named!["a"] if !self.is_in_link && !self.is_foreign() => false,
            named!["div" | "p"] => true,
            _ => return false,
        };
        let Some(text) = self.tokenizer.text_and_end_tag(name) else { return false };
        if let Some(leaf) = self.place_leaf(name, attributes, is_block)
            && !text.is_empty()
        {
            self.builder.sink.append_text(leaf, self.characters(text, true));
        }
        true
    }

    /// Where the place is not known, the builder is given the void element that it treats alike: one token for three.
    #[inline]
    fn place_leaf(&mut self, name: &LocalName, attributes: &Range<u32>, is_block: bool) -> Option<NodeId> {
        if let Some(insertion) = self.insertion.filter(|insertion| insertion.takes_blocks || !is_block) {
            return Some(self.builder.sink.append_element(insertion.parent, name.clone(), attributes.clone()));
        }
        let stand_in = if is_block { local_name!("hr") } else { local_name!("img") };
        let _ = self.feed(TagToken(tag(TagKind::StartTag, stand_in)));
        let leaf = self.builder.sink.replace_newest(name.clone(), attributes.clone())?;
        let tree = self.builder.sink.tree.borrow();
        let node = tree.node(leaf);
        // What strays into a table is put before it, and so is not the last of its parent.
        if node.next.is_none() && (!is_block || self.open_formatting.is_empty()) && !self.is_foreign() {
            self.insertion = node.parent.map(|parent| Insertion { parent, takes_blocks: is_block });
        }
        Some(leaf)
    }
}
