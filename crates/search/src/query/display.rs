//! Writes a parsed query back in the query language, to show how it was read.

use std::fmt::{self, Display, Formatter};

use super::{Leaf, LeafPattern, Occur, Query, QueryNode};

impl Display for Query {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match &self.root {
            QueryNode::Group(clauses) if !clauses.is_empty() => self.write_clauses(clauses, f),
            root => self.write_node(root, f),
        }
    }
}

impl Query {
    /// One of this query's leaves, as the query displays it.
    pub fn display_leaf(&self, leaf: &Leaf) -> String {
        match leaf.field.and_then(|field| self.field_names.get(field)) {
            Some(name) => format!("{name}:{}", leaf.pattern),
            None => leaf.pattern.to_string(),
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
            Self::Prefix { prefix, .. } => write!(f, "{prefix}*"),
        }
    }
}
