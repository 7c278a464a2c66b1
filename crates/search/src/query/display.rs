//! Writes a parsed query back in the query language, to show how it was read.

use std::fmt::{self, Display, Formatter};

use super::words::is_number;
use super::{Boost, Leaf, LeafPattern, Occur, Query, QueryNode, TermPattern, TermRule};
use crate::analyser::is_title_term;

impl Display for Query {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut root = &self.root;
        while let QueryNode::Preferring(preference) = root {
            root = &preference.rest;
        }
        match root {
            QueryNode::Group(clauses) if !clauses.is_empty() => self.write_clauses(clauses, f),
            root => self.write_node(root, f),
        }
    }
}

impl Query {
    /// One of this query's leaves, as the query displays it.
    pub fn display_leaf(&self, leaf: &Leaf) -> String {
        let field = leaf.field.and_then(|field| self.field_names.get(field));
        let mut text = match (field, &leaf.pattern) {
            (Some(name), pattern) => format!("{name}:{pattern}"),
            // `10^6` would be read as a number.
            (None, LeafPattern::Term(term)) if leaf.boost != Boost::NONE && is_number(term) => format!("\"{term}\""),
            (None, pattern) => pattern.to_string(),
        };
        if leaf.boost != Boost::NONE {
            text += &format!("^{}", leaf.boost.factor());
        }
        text
    }

    /// Why a row that matches the `first` of a preference ranks first.
    pub(crate) fn display_preference(&self, first: &QueryNode) -> String {
        let mut leaves = Vec::new();
        first.visit_leaves(&mut |leaf| leaves.push(leaf));
        match &leaves[..] {
            [Leaf { pattern: LeafPattern::Term(term), .. }, ..] if is_title_term(term.as_bytes()) => {
                "(is the title)".into()
            }
            _ => format!("(has {})", leaves.iter().map(|leaf| self.display_leaf(leaf)).collect::<Vec<_>>().join(" ")),
        }
    }

    fn write_clauses(&self, clauses: &[(Occur, QueryNode)], f: &mut Formatter<'_>) -> fmt::Result {
        for (index, (occur, node)) in clauses.iter().enumerate() {
            let sign = match occur {
                Occur::Optional => "",
                Occur::Required => "+",
                Occur::Excluded => "-",
            };
            write!(f, "{}{sign}", if index == 0 { "" } else { " " })?;
            self.write_node(node, f)?;
        }
        Ok(())
    }

    fn write_node(&self, node: &QueryNode, f: &mut Formatter<'_>) -> fmt::Result {
        match node {
            QueryNode::Leaf(leaf) => f.write_str(&self.display_leaf(leaf)),
            QueryNode::Preferring(preference) => self.write_node(&preference.rest, f),
            QueryNode::Group(clauses) => {
                f.write_str("(")?;
                self.write_clauses(clauses, f)?;
                f.write_str(")")
            }
        }
    }
}

impl Display for LeafPattern {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Term(term) => f.write_str(term),
            Self::Phrase(terms) => write!(f, "\"{}\"", terms.join(" ")),
            Self::Near { terms, slop } => write!(f, "\"{}\"~{slop}", terms.join(" ")),
            Self::Terms(terms) => terms.fmt(f),
            Self::PhrasePrefix { terms, last, slop: 0 } => write!(f, "\"{} {last}\"", terms.join(" ")),
            Self::PhrasePrefix { terms, last, slop } => write!(f, "\"{} {last}\"~{slop}", terms.join(" ")),
        }
    }
}

impl Display for TermPattern {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.rule {
            TermRule::Prefix => write!(f, "{}*", self.word),
            TermRule::Edits(1) => write!(f, "{}~", self.word),
            TermRule::Edits(edits) => write!(f, "{}~{edits}", self.word),
        }
    }
}
