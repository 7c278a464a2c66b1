//! Carries out the tree builder's orders on a [`Tree`].

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::ops::Range;

use html5ever::tendril::StrTendril;
use html5ever::tree_builder::{ElementFlags, NodeOrText, QuirksMode, TreeSink};
use html5ever::{Attribute, ExpandedName, LocalName, Namespace, QualName, local_name, ns};

use super::tree::{Element, NodeData, NodeId, Tree, Vocabulary};

/// The builder asks for the names of open elements all the time, so a handle carries its own.
#[derive(Clone)]
pub(super) struct Handle {
    id: NodeId,
    namespace: Namespace,
    name: LocalName,
    /// Whether it is a MathML annotation that holds HTML.
    holds_html: bool,
}

pub(super) struct Sink {
    pub tree: RefCell<Tree>,
    /// The element that was created last. A start tag's own comes after those that it implies.
    pub newest: Cell<Option<NodeId>>,
    /// Whether the next node follows white space that the builder was spared.
    pub has_space: Cell<bool>,
}

impl Sink {
    pub fn new(html: StrTendril) -> Self {
        Self { tree: RefCell::new(Tree::new(html)), newest: Cell::new(None), has_space: Cell::new(false) }
    }

    /// Gives the element that a start tag has just made its attributes, and gives it, its depth and its vocabulary.
    ///
    /// They bypass the builder, which would copy them for each formatting element that it opens again.
    #[inline]
    pub fn complete(&self, name: &LocalName, attributes: Range<u32>) -> Option<(NodeId, u16, Vocabulary)> {
        let mut tree = self.tree.borrow_mut();
        let id = self.newest.take()?;
        match &mut tree.node_mut(id).data {
            NodeData::Element(element) if element.name == *name || element.name.eq_ignore_ascii_case(name) => {
                element.attributes = attributes;
                Some((id, element.depth, element.vocabulary))
            }
            _ => None,
        }
    }

    /// Turns the stand-in that was just made into the element that it stood for, and gives it.
    #[inline]
    pub fn replace_newest(&self, name: LocalName, attributes: Range<u32>) -> Option<NodeId> {
        let id = self.newest.take()?;
        if let NodeData::Element(element) = &mut self.tree.borrow_mut().node_mut(id).data {
            element.name = name;
            element.attributes = attributes;
        }
        Some(id)
    }

    /// Appends an element that the builder will never open.
    #[inline]
    pub fn append_element(&self, parent: NodeId, name: LocalName, attributes: Range<u32>) -> NodeId {
        let mut tree = self.tree.borrow_mut();
        let element = Element { name, vocabulary: Vocabulary::Html, attributes, depth: 0 };
        let id = tree.create(NodeData::Element(element), self.has_space.take());
        tree.insert(id, parent, None);
        id
    }

    #[inline]
    pub fn append_text(&self, parent: NodeId, text: StrTendril) {
        self.insert(NodeOrText::AppendText(text), parent, None);
    }

    #[inline]
    fn insert(&self, child: NodeOrText<Handle>, parent: NodeId, next: Option<NodeId>) {
        let mut tree = self.tree.borrow_mut();
        let child = match child {
            NodeOrText::AppendText(text) => tree.create(NodeData::Text(text), self.has_space.take()),
            NodeOrText::AppendNode(child) => {
                tree.deepen(child.id, parent);
                tree.detach(child.id);
                child.id
            }
        };
        tree.insert(child, parent, next);
    }

    fn unnamed(id: NodeId) -> Handle {
        Handle { id, namespace: ns!(), name: local_name!(""), holds_html: false }
    }
}

impl TreeSink for Sink {
    type Handle = Handle;
    type Output = Tree;
    type ElemName<'a> = ExpandedName<'a>;

    fn finish(self) -> Tree {
        self.tree.into_inner()
    }

    fn get_document(&self) -> Handle {
        Self::unnamed(NodeId::ROOT)
    }

    #[inline]
    fn elem_name<'a>(&'a self, target: &'a Handle) -> ExpandedName<'a> {
        ExpandedName { ns: &target.namespace, local: &target.name }
    }

    #[inline]
    fn create_element(&self, name: QualName, _: Vec<Attribute>, flags: ElementFlags) -> Handle {
        let vocabulary = match name.ns {
            ns!(svg) => Vocabulary::Svg,
            ns!(mathml) => Vocabulary::MathMl,
            _ => Vocabulary::Html,
        };
        let mut tree = self.tree.borrow_mut();
        let element = Element { name: name.local.clone(), vocabulary, attributes: 0..0, depth: 0 };
        let id = tree.create(NodeData::Element(element), self.has_space.take());
        if name.local == local_name!("title") && vocabulary == Vocabulary::Html {
            tree.titles.push(id);
        }
        self.newest.set(Some(id));
        Handle { id, namespace: name.ns, name: name.local, holds_html: flags.mathml_annotation_xml_integration_point }
    }

    fn create_comment(&self, _: StrTendril) -> Handle {
        Self::unnamed(self.tree.borrow_mut().create(NodeData::Text(StrTendril::new()), false))
    }

    fn create_pi(&self, _: StrTendril, text: StrTendril) -> Handle {
        self.create_comment(text)
    }

    #[inline]
    fn append(&self, parent: &Handle, child: NodeOrText<Handle>) {
        self.insert(child, parent.id, None);
    }

    fn append_before_sibling(&self, sibling: &Handle, child: NodeOrText<Handle>) {
        let parent = self.tree.borrow().node(sibling.id).parent;
        if let Some(parent) = parent {
            self.insert(child, parent, Some(sibling.id));
        }
    }

    fn append_based_on_parent_node(&self, sibling: &Handle, other_parent: &Handle, child: NodeOrText<Handle>) {
        let has_parent = self.tree.borrow().node(sibling.id).parent.is_some();
        if has_parent { self.append_before_sibling(sibling, child) } else { self.append(other_parent, child) }
    }

    fn remove_from_parent(&self, target: &Handle) {
        self.tree.borrow_mut().detach(target.id);
    }

    fn reparent_children(&self, from: &Handle, to: &Handle) {
        let mut tree = self.tree.borrow_mut();
        while let Some(child) = tree.node(from.id).first_child {
            tree.detach(child);
            tree.insert(child, to.id, None);
        }
    }

    fn get_template_contents(&self, template: &Handle) -> Handle {
        template.clone()
    }

    #[inline]
    fn same_node(&self, one: &Handle, other: &Handle) -> bool {
        one.id == other.id
    }

    fn is_mathml_annotation_xml_integration_point(&self, element: &Handle) -> bool {
        element.holds_html
    }

    /// A shadow root stays a `<template>` in the tree, which the outline shows.
    fn allow_declarative_shadow_roots(&self, _: &Handle) -> bool {
        false
    }

    fn parse_error(&self, _: Cow<'static, str>) {}
    fn append_doctype_to_document(&self, _: StrTendril, _: StrTendril, _: StrTendril) {}
    fn set_quirks_mode(&self, _: QuirksMode) {}
    fn add_attrs_if_missing(&self, _: &Handle, _: Vec<Attribute>) {}
}
