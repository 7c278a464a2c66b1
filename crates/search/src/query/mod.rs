//! The query language: text in, a tree of analysed terms out.

mod clauses;
mod display;
mod lexer;
mod parser;
#[cfg(test)]
mod tests;

use std::str::FromStr;

use serde::{Deserialize, Serialize};
use tatami_runtime::{Error, Result};

use crate::IndexSpec;

/// The longest query, in bytes.
pub const MAX_QUERY_BYTES: usize = 64 << 10;
/// The most tokens in a query.
pub const MAX_QUERY_TOKENS: usize = 4096;
/// How deep a query's brackets may nest.
pub const MAX_QUERY_DEPTH: usize = 32;

/// How the text of a query is read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum MatchMode {
    /// With operators.
    #[default]
    Syntax,
    /// As plain words, of which a row needs one.
    Any,
    /// As plain words, of which a row needs all.
    All,
    /// As one phrase.
    Phrase,
}

impl FromStr for MatchMode {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "syntax" => Ok(Self::Syntax),
            "any" => Ok(Self::Any),
            "all" => Ok(Self::All),
            "phrase" => Ok(Self::Phrase),
            _ => Err(Error::usage(format_args!("{name:?} is no way to match")).with_hint("use any, all or phrase")),
        }
    }
}

/// A parsed query, for indexes of one [`IndexSpec`]. It displays in the query language.
#[derive(Clone, Debug, PartialEq)]
pub struct Query {
    root: QueryNode,
    /// The names of the fields, if any leaf is limited to one.
    field_names: Vec<String>,
    unknown_fields: Vec<String>,
}

/// A query, or one of its clauses.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum QueryNode {
    /// Something that scores as one term.
    Leaf(Leaf),
    /// Clauses, in the order typed. A row matches if it has every required clause and no excluded one, and, when
    /// nothing is required, an optional one. Its score is the sum over the clauses that it matches.
    ///
    /// A group has two or more clauses, not all excluded. Only the root may be empty, and then matches nothing.
    Group(Vec<(Occur, QueryNode)>),
}

impl QueryNode {
    /// The query that matches no row.
    pub const NOTHING: Self = Self::Group(Vec::new());

    fn drop_optional_clauses(&mut self) {
        let Self::Group(clauses) = self else { return };
        if clauses.iter().any(|(occur, _)| *occur == Occur::Required) {
            clauses.retain(|(occur, _)| *occur != Occur::Optional);
        }
        clauses.iter_mut().for_each(|(_, node)| node.drop_optional_clauses());
        if clauses.len() == 1 {
            *self = clauses.swap_remove(0).1;
        }
    }
}

/// The role of a clause in its group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Occur {
    /// `word`
    Optional,
    /// `+word`
    Required,
    /// `-word`
    Excluded,
}

/// A pattern, and where to look for it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Leaf {
    /// The field's index in the [`IndexSpec`], or `None` for any field.
    pub field: Option<usize>,
    /// What to look for.
    pub pattern: LeafPattern,
}

/// What a leaf looks for. Terms are as the index holds them: folded and stemmed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum LeafPattern {
    /// One term.
    Term(String),
    /// Two or more terms at consecutive positions.
    Phrase(Vec<String>),
    /// Every term that starts with `prefix`, and the term `stem`.
    Prefix {
        /// Folded but not stemmed; never empty.
        prefix: String,
        /// The prefix's own stem, unless that starts with it: `running*` must find `running`, which is held as `run`.
        stem: Option<String>,
    },
}

impl Query {
    /// Reads `text`. What does not parse is searched as words, so the only errors are the stated limits.
    pub fn parse(text: &str, spec: &IndexSpec, mode: MatchMode) -> Result<Self> {
        parser::parse(text, spec, mode)
    }

    /// A query that matches the same rows, without the clauses that change only their scores: `+a b` becomes `a`.
    #[must_use]
    pub fn unscored(mut self) -> Self {
        self.root.drop_optional_clauses();
        self
    }

    /// The whole query.
    pub fn root(&self) -> &QueryNode {
        &self.root
    }

    /// The names before a colon that are no indexed field, and so were searched as text.
    pub fn unknown_fields(&self) -> &[String] {
        &self.unknown_fields
    }
}
