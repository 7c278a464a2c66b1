//! A page's nodes, linked by their places in one vector, so that no depth of nesting needs recursion.

use std::ops::Range;

use html5ever::tendril::StrTendril;
use html5ever::{LocalName, local_name};

/// A node's place in its [`Tree`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct NodeId(std::num::NonZeroU32);

impl NodeId {
    pub const ROOT: Self = Self(std::num::NonZeroU32::MIN);

    fn index(self) -> usize {
        self.0.get() as usize - 1
    }
}

pub(crate) struct Node {
    pub data: NodeData,
    /// Whether white space came before it, for which no text node was made.
    pub follows_space: bool,
    pub parent: Option<NodeId>,
    pub first_child: Option<NodeId>,
    pub next: Option<NodeId>,
    last_child: Option<NodeId>,
    pub previous: Option<NodeId>,
}

pub(crate) enum NodeData {
    Element(Element),
    Text(StrTendril),
}

pub(crate) struct Element {
    pub name: LocalName,
    pub vocabulary: Vocabulary,
    /// Places in [`Tree::attributes`].
    pub(super) attributes: Range<u32>,
    /// About how many ancestors it has.
    pub(super) depth: u16,
}

/// An element's namespace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Vocabulary {
    Html,
    Svg,
    MathMl,
}

/// The attributes that bear on a page's text. Others are not kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AttributeName {
    AriaHidden,
    Charset,
    Class,
    Colspan,
    Content,
    Encoding,
    /// `color`, `face` or `size`, with which a `<font>` ends an SVG.
    FontStyle,
    Hidden,
    Href,
    HttpEquiv,
    Id,
    Itemprop,
    Open,
    Role,
    Rowspan,
    ShadowRootMode,
    Start,
    Style,
}

impl AttributeName {
    #[inline]
    pub(super) fn parse(name: &[u8]) -> Option<Self> {
        Some(match name {
            b"class" => Self::Class,
            b"href" => Self::Href,
            b"id" => Self::Id,
            b"style" => Self::Style,
            b"role" => Self::Role,
            b"aria-hidden" => Self::AriaHidden,
            b"charset" => Self::Charset,
            b"colspan" => Self::Colspan,
            b"content" => Self::Content,
            b"encoding" => Self::Encoding,
            b"color" | b"face" | b"size" => Self::FontStyle,
            b"hidden" => Self::Hidden,
            b"http-equiv" => Self::HttpEquiv,
            b"itemprop" => Self::Itemprop,
            b"open" => Self::Open,
            b"rowspan" => Self::Rowspan,
            b"shadowrootmode" => Self::ShadowRootMode,
            b"start" => Self::Start,
            _ if name.len() <= "shadowrootmode".len() && name.iter().any(u8::is_ascii_uppercase) => {
                return Self::parse_mixed_case(name);
            }
            _ => return None,
        })
    }

    #[cold]
    fn parse_mixed_case(name: &[u8]) -> Option<Self> {
        Self::parse(&name.to_ascii_lowercase())
    }
}

pub(crate) struct Tree {
    pub(super) html: StrTendril,
    nodes: Vec<Node>,
    /// Each value is a range of `html`, with its character references as they were written.
    pub(super) attributes: Vec<(AttributeName, Range<u32>)>,
    /// The `<title>` elements of HTML, as opposed to SVG.
    pub(super) titles: Vec<NodeId>,
}

impl Tree {
    pub(super) fn new(html: StrTendril) -> Self {
        // Few pages have more than a node for each 64 bytes.
        let nodes = Vec::with_capacity((html.len() / 64).min(1 << 16));
        let mut tree = Self { html, nodes, attributes: Vec::new(), titles: Vec::new() };
        let root = Element { name: local_name!(""), vocabulary: Vocabulary::Html, attributes: 0..0, depth: 0 };
        tree.create(NodeData::Element(root), false);
        tree
    }

    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    pub fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id.index()]
    }

    pub fn element(&self, id: NodeId) -> Option<&Element> {
        match &self.node(id).data {
            NodeData::Element(element) => Some(element),
            NodeData::Text(_) => None,
        }
    }

    pub fn attributes(&self, element: &Element) -> impl Iterator<Item = (AttributeName, &str)> + use<'_> {
        let attributes = &self.attributes[element.attributes.start as usize..element.attributes.end as usize];
        attributes.iter().map(|(name, value)| (*name, &self.html[value.start as usize..value.end as usize]))
    }

    pub fn attribute(&self, element: &Element, name: AttributeName) -> Option<&str> {
        let attributes = &self.attributes[element.attributes.start as usize..element.attributes.end as usize];
        let (_, value) = attributes.iter().find(|(own, _)| *own == name)?;
        Some(&self.html[value.start as usize..value.end as usize])
    }

    /// The text of the first title that has any.
    pub fn title(&self) -> Option<&str> {
        self.titles.iter().find_map(|&title| match &self.node(self.node(title).first_child?).data {
            NodeData::Text(text) if !text.trim_ascii().is_empty() => Some(&**text),
            _ => None,
        })
    }

    pub(super) fn node_mut(&mut self, id: NodeId) -> &mut Node {
        &mut self.nodes[id.index()]
    }

    #[inline]
    pub(super) fn create(&mut self, data: NodeData, follows_space: bool) -> NodeId {
        let id = NodeId(NodeId::ROOT.0.saturating_add(super::offset(self.nodes.len())));
        self.nodes.push(Node {
            data,
            follows_space,
            parent: None,
            first_child: None,
            next: None,
            last_child: None,
            previous: None,
        });
        id
    }

    /// Updates the depths for `child` going into `parent`. No depth ever falls, so that a page cannot get past the limit.
    #[inline]
    pub(super) fn deepen(&mut self, child: NodeId, parent: NodeId) {
        let depth = |id| self.element(id).map_or(0, |element| element.depth);
        // To mend misnested tags, the builder fills a new element before it gives that a place.
        let is_placed = parent == NodeId::ROOT || self.node(parent).parent.is_some();
        let (id, least) = if is_placed { (child, depth(parent).saturating_add(1)) } else { (parent, depth(child)) };
        if let NodeData::Element(element) = &mut self.node_mut(id).data {
            element.depth = element.depth.max(least);
        }
    }

    /// Puts a node that has no parent before `next`, or else last among the children of `parent`.
    #[inline]
    pub(super) fn insert(&mut self, child: NodeId, parent: NodeId, next: Option<NodeId>) {
        let previous = match next {
            Some(next) => self.node_mut(next).previous.replace(child),
            None => self.node_mut(parent).last_child.replace(child),
        };
        match previous {
            Some(previous) => self.node_mut(previous).next = Some(child),
            None => self.node_mut(parent).first_child = Some(child),
        }
        let node = self.node_mut(child);
        node.parent = Some(parent);
        node.previous = previous;
        node.next = next;
    }

    pub(super) fn detach(&mut self, child: NodeId) {
        let node = self.node_mut(child);
        let Some(parent) = node.parent.take() else { return };
        let previous = node.previous.take();
        let next = node.next.take();
        match previous {
            Some(previous) => self.node_mut(previous).next = next,
            None => self.node_mut(parent).first_child = next,
        }
        match next {
            Some(next) => self.node_mut(next).previous = previous,
            None => self.node_mut(parent).last_child = previous,
        }
    }
}
