//! The nodes that a browser could show, in reading order, each with the way that it is shown.

use std::ops::Range;

use html5ever::local_name;

use crate::parse::{AttributeName, Element, NodeData, NodeId, Tree, Vocabulary, named, offset};

/// How a node is shown, by the standard's default style sheet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Display {
    Text,
    Inline,
    Link,
    Code,
    Superscript,
    Math,
    /// Within a line, but never within a word: an image, a button, a formula's number.
    Apart,
    LineBreak,
    Block,
    Heading(u8),
    Preformatted,
    Quotation,
    List {
        is_ordered: bool,
    },
    ListItem,
    Table,
    Row,
    Cell,
}

impl Display {
    pub fn is_inline(self) -> bool {
        use Display::{Apart, Code, Inline, LineBreak, Link, Math, Superscript, Text};
        matches!(self, Text | Inline | Link | Code | Superscript | Math | Apart | LineBreak)
    }
}

/// Whether an element's attributes hide it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Visibility {
    Shown,
    /// By its `style`, which a script may change once the page has loaded.
    StyledAway,
    Hidden,
}

pub(crate) struct Item<'a> {
    pub display: Display,
    pub visibility: Visibility,
    /// Whether white space comes before it that is in no text item.
    pub follows_space: bool,
    /// Empty for an element.
    pub text: &'a str,
    pub element: Option<&'a Element>,
    parent: u32,
    end: u32,
}

impl Item<'_> {
    /// The place of its parent. The root is its own.
    pub fn parent(&self) -> usize {
        self.parent as usize
    }

    /// The place after its last descendant.
    pub fn end(&self) -> usize {
        self.end as usize
    }
}

/// A step of a walk through an outline, with the item's place.
#[derive(Clone, Copy)]
pub(crate) enum Step {
    Open(usize),
    Close(usize),
    Text(usize),
    /// White space that is in no text item.
    Space,
    /// The item and its descendants are left out.
    Skip(usize),
}

/// The root is first, and each item's descendants follow it.
pub(crate) struct Outline<'a> {
    tree: &'a Tree,
    pub items: Vec<Item<'a>>,
}

impl<'a> Outline<'a> {
    pub fn of(tree: &'a Tree) -> Self {
        let mut items: Vec<Item<'a>> = Vec::with_capacity(tree.len());
        let mut id = NodeId::ROOT;
        let mut parent = 0;
        let mut has_space = false;
        loop {
            let place = offset(items.len());
            // White space before a node that is left out passes to the next.
            has_space |= tree.node(id).follows_space;
            if let Some(mut item) = item(tree, id, parent, place) {
                item.follows_space = std::mem::take(&mut has_space);
                items.push(item);
                if let Some(child) = tree.node(id).first_child {
                    parent = place;
                    id = child;
                    continue;
                }
            }
            id = loop {
                let node = tree.node(id);
                if let Some(next) = node.next {
                    break next;
                }
                let Some(above) = node.parent else { return Self { tree, items } };
                items[parent as usize].end = offset(items.len());
                parent = items[parent as usize].parent;
                id = above;
            };
        }
    }

    pub fn attribute(&self, place: usize, name: AttributeName) -> Option<&'a str> {
        self.tree.attribute(self.items[place].element?, name)
    }

    pub fn attributes(&self, element: &Element) -> impl Iterator<Item = (AttributeName, &'a str)> + use<'a> {
        self.tree.attributes(element)
    }

    /// The places of an item and its descendants.
    pub fn subtree(&self, place: usize) -> Range<usize> {
        place..self.items[place].end()
    }

    pub fn children(&self, place: usize) -> impl Iterator<Item = usize> {
        let end = self.items[place].end();
        let within = move |child: usize| (child < end).then_some(child);
        std::iter::successors(within(place + 1), move |&child| within(self.items[child].end()))
    }

    /// Visits the item at `root` and its descendants in reading order, but for those that `is_kept` refuses.
    #[inline]
    pub fn walk(&self, root: usize, is_kept: impl Fn(usize) -> bool, mut visit: impl FnMut(Step)) {
        let mut open: Vec<usize> = Vec::new();
        let mut place = root;
        while place < self.items[root].end() {
            let item = &self.items[place];
            if item.follows_space {
                visit(Step::Space);
            }
            if !is_kept(place) {
                visit(Step::Skip(place));
                place = item.end();
            } else if item.display == Display::Text {
                visit(Step::Text(place));
                place += 1;
            } else {
                visit(Step::Open(place));
                open.push(place);
                place += 1;
            }
            while let Some(closed) = open.pop_if(|last| self.items[*last].end() <= place) {
                visit(Step::Close(closed));
            }
        }
    }
}

#[inline]
fn item(tree: &Tree, id: NodeId, parent: u32, place: u32) -> Option<Item<'_>> {
    let (display, visibility, text, element) = match &tree.node(id).data {
        NodeData::Text(text) => (Display::Text, Visibility::Shown, &**text, None),
        NodeData::Element(element) => (display(tree, element)?, visibility(tree, id, element), "", Some(element)),
    };
    Some(Item { display, visibility, follows_space: false, text, element, parent, end: place + 1 })
}

/// `None` for an element whose content is never shown.
fn display(tree: &Tree, element: &Element) -> Option<Display> {
    let name = &element.name;
    Some(match element.vocabulary {
        Vocabulary::Html => match *name {
            named!["a"] => Display::Link,
            named!["code" | "kbd" | "samp" | "tt"] => Display::Code,
            named!["sup"] => Display::Superscript,
            named!["button" | "img" | "input" | "label" | "select"] => Display::Apart,
            named!["br"] => Display::LineBreak,
            named![
                "address"
                    | "article"
                    | "aside"
                    | "body"
                    | "caption"
                    | "center"
                    | "dd"
                    | "details"
                    | "div"
                    | "dl"
                    | "dt"
                    | "fieldset"
                    | "figcaption"
                    | "figure"
                    | "footer"
                    | "form"
                    | "header"
                    | "hgroup"
                    | "hr"
                    | "html"
                    | "legend"
                    | "main"
                    | "nav"
                    | "optgroup"
                    | "option"
                    | "p"
                    | "search"
                    | "section"
                    | "summary"
                    | "textarea"
                    | ""
            ] => Display::Block,
            named!["h1" | "h2" | "h3" | "h4" | "h5" | "h6"] => Display::Heading(name.as_bytes()[1] - b'0'),
            named!["listing" | "plaintext" | "pre" | "xmp"] => Display::Preformatted,
            named!["blockquote"] => Display::Quotation,
            named!["dir" | "menu" | "ol" | "ul"] => Display::List { is_ordered: *name == local_name!("ol") },
            named!["li"] => Display::ListItem,
            named!["table"] => Display::Table,
            named!["tr"] => Display::Row,
            named!["td" | "th"] => Display::Cell,
            named!["dialog"] => tree.attribute(element, AttributeName::Open).map(|_| Display::Block)?,
            named!["template"] => tree.attribute(element, AttributeName::ShadowRootMode).map(|_| Display::Inline)?,
            named![
                "audio"
                    | "datalist"
                    | "head"
                    | "iframe"
                    | "noembed"
                    | "noframes"
                    | "script"
                    | "style"
                    | "title"
                    | "video"
            ] => return None,
            // A reading that stood within its word would break the word up.
            named!["rp" | "rt" | "rtc"] => return None,
            _ => Display::Inline,
        },
        Vocabulary::Svg => match *name {
            named!["svg" | "text" | "foreignObject"] => Display::Apart,
            named!["defs" | "desc" | "metadata" | "script" | "style" | "symbol" | "title"] => return None,
            _ => Display::Inline,
        },
        Vocabulary::MathMl => match *name {
            named!["math"] => Display::Math,
            named!["mn" | "mtd" | "mtext"] => Display::Apart,
            named!["annotation" | "annotation-xml" | "mphantom"] => return None,
            _ => Display::Inline,
        },
    })
}

fn visibility(tree: &Tree, id: NodeId, element: &Element) -> Visibility {
    let mut visibility = Visibility::Shown;
    for (name, value) in tree.attributes(element) {
        match name {
            AttributeName::Hidden if !value.eq_ignore_ascii_case("until-found") && !is_streamed(tree, element) => {
                visibility = Visibility::Hidden;
            }
            // A formula comes twice: as MathML, and then drawn for the eye. The MathML is kept, even if out of sight.
            AttributeName::AriaHidden
                if value == "true" && tree.node(id).previous.is_some_and(|id| wraps_math(tree, id)) =>
            {
                visibility = Visibility::Hidden;
            }
            AttributeName::Style if visibility == Visibility::Shown && hides(value) && !wraps_math(tree, id) => {
                visibility = Visibility::StyledAway;
            }
            _ => {}
        }
    }
    // A page hides the whole of itself only until it has loaded.
    if matches!(element.name, local_name!("html") | local_name!("body")) { Visibility::Shown } else { visibility }
}

/// React sends the late parts of a page as `<div hidden id="S:1">`, and then moves them into sight.
fn is_streamed(tree: &Tree, element: &Element) -> bool {
    tree.attribute(element, AttributeName::Id).is_some_and(|id| id.starts_with("S:"))
}

fn wraps_math(tree: &Tree, id: NodeId) -> bool {
    let first_children = std::iter::successors(tree.node(id).first_child, |&child| tree.node(child).next).take(2);
    std::iter::once(id)
        .chain(first_children)
        .filter_map(|id| tree.element(id))
        .any(|element| element.name == local_name!("math"))
}

/// Whether an inline style holds `display: none`.
fn hides(style: &str) -> bool {
    let style = style.as_bytes();
    memchr::memchr_iter(b':', style).any(|colon| {
        let property =
            style[..colon].trim_ascii_end().rsplit(|byte| !byte.is_ascii_alphabetic() && *byte != b'-').next();
        let value = style[colon + 1..].trim_ascii_start().get(.."none".len());
        value.is_some_and(|value| value.eq_ignore_ascii_case(b"none"))
            && property.is_some_and(|property| property.eq_ignore_ascii_case(b"display"))
    })
}
