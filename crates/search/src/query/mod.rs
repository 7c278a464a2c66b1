//! The query language: text in, a tree of analysed terms out.

mod clauses;
mod display;
mod lexer;
mod parser;
mod rewrite;
mod suffix;
#[cfg(test)]
mod tests;
mod words;

use std::str::FromStr;

use serde::{Deserialize, Serialize};
use tatami_runtime::{Error, Result};

pub use rewrite::usual_edits;

use crate::spec::WEIGHTS;
use crate::{IndexSpec, edits};

/// The longest query, in bytes.
pub const MAX_QUERY_BYTES: usize = 64 << 10;
/// The most tokens in a query.
pub const MAX_QUERY_TOKENS: usize = 4096;
/// How deep a query's brackets may nest.
pub const MAX_QUERY_DEPTH: usize = 32;
/// The most fuzzy words in a query. Each goes through the whole vocabulary.
pub const MAX_FUZZY_WORDS: usize = 32;
/// The most edits that a fuzzy word allows.
pub const MAX_EDITS: usize = 2;
/// A longer word is no word of a language, and is searched exactly.
pub const MAX_FUZZY_CHARS: usize = 64;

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
    /// The fields whose weights are not the index's.
    weights: Vec<(usize, f32)>,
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
    /// A clause, some of whose rows rank before all its others.
    Preferring(Box<Preference>),
}

/// It matches what `rest` does. A row that also matches `first` gains the most that `rest` can score.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Preference {
    /// Which rows come first.
    pub first: QueryNode,
    /// What is matched and scored.
    pub rest: QueryNode,
    /// Whether `first` is what was typed, and `rest` a looser reading of it. A required or excluded clause is not loosened.
    is_relaxed: bool,
}

impl QueryNode {
    /// The query that matches no row.
    pub const NOTHING: Self = Self::Group(Vec::new());

    fn leaf(pattern: LeafPattern, field: Option<usize>) -> Self {
        Self::Leaf(Leaf { field, pattern, boost: Boost::NONE })
    }

    fn term(term: String, field: Option<usize>) -> Self {
        Self::leaf(LeafPattern::Term(term), field)
    }

    fn preferring(first: Self, rest: Self) -> Self {
        Self::Preferring(Box::new(Preference { first, rest, is_relaxed: false }))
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
    /// How many times it counts.
    pub boost: Boost,
}

/// A factor for a score. It is held as its bits, so that leaves can be hashed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Boost(u32);

impl Boost {
    /// The factor 1.
    pub const NONE: Self = Self(1.0_f32.to_bits());

    /// The factor.
    pub fn factor(self) -> f32 {
        f32::from_bits(self.0)
    }

    /// Boosts of nested groups multiply, as far as scores keep their precision.
    fn times(self, factor: f32) -> Self {
        Self((self.factor() * factor).clamp(*WEIGHTS.start(), *WEIGHTS.end()).to_bits())
    }
}

/// What a leaf looks for. Terms are as the index holds them: folded and stemmed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum LeafPattern {
    /// One term.
    Term(String),
    /// Two or more terms at consecutive positions.
    Phrase(Vec<String>),
    /// Two or more terms in order, with up to `slop` other words between them in all. Occurrences do not overlap.
    Near {
        /// The terms.
        terms: Vec<String>,
        /// At least 1.
        slop: u32,
    },
    /// Any of the terms that a prefix or a fuzzy word stands for.
    Terms(TermPattern),
    /// A phrase, or with `slop` a near one, for each of the terms that `last` stands for. Their occurrences add up.
    PhrasePrefix {
        /// One or more terms.
        terms: Vec<String>,
        /// The prefix that follows them.
        last: TermPattern,
        /// As in [`LeafPattern::Near`], or 0.
        slop: u32,
    },
}

impl LeafPattern {
    /// One term, or the phrase of several.
    fn of_terms(mut terms: Vec<String>) -> Self {
        if terms.len() == 1 { Self::Term(terms.swap_remove(0)) } else { Self::Phrase(terms) }
    }
}

/// Some terms, of which the index's dictionary knows which exist.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TermPattern {
    /// What the terms are compared with; never empty. A prefix is not stemmed.
    pub word: String,
    /// How they are compared.
    pub rule: TermRule,
    /// More terms, ascending: `running*` must find `running`, which is held as `run`.
    pub stems: Vec<String>,
}

/// Which terms a word stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum TermRule {
    /// Those that start with it.
    Prefix,
    /// Those within so many edits of it.
    Edits(usize),
}

impl TermPattern {
    /// Whether it stands for `term` by its rule, and not just among its stems.
    pub(crate) fn fits_rule(&self, term: &str) -> bool {
        match self.rule {
            TermRule::Prefix => term.starts_with(&self.word),
            TermRule::Edits(most) => edits::distance(term, &self.word, most).is_some(),
        }
    }
}

impl Query {
    /// Reads `text`. What does not parse is searched as words, so the only errors are the stated limits.
    pub fn parse(text: &str, spec: &IndexSpec, mode: MatchMode) -> Result<Self> {
        parser::parse(text, spec, mode)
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
