//! What the options of a search make of its query.

use tatami_runtime::{Error, Result};

use super::clauses::GroupBuilder;
use super::words::WordReader;
use super::{Leaf, LeafPattern, MAX_FUZZY_WORDS, Occur, Query, QueryNode, TermRule};
use crate::analyser::{Stemmer, TokenKind, is_unspaced, title_term};
use crate::{Field, IndexSpec};

/// A query of more words is taken to be no title.
const MAX_TITLE_WORDS: usize = 64;

/// How many slips are forgiven in a word of this length when the user names no number.
pub fn usual_edits(word: &str) -> usize {
    match word.chars().count() {
        _ if is_unspaced(word) || !word.chars().any(char::is_alphabetic) => 0,
        ..3 => 0,
        3..6 => 1,
        6.. => 2,
    }
}

impl Query {
    /// A query that matches the same rows, without the clauses that change only their scores: `+a b` becomes `a`.
    #[must_use]
    pub fn unscored(mut self) -> Self {
        self.root.drop_preferences();
        self.root.drop_optional_clauses();
        self
    }

    /// The same query, ranked by BM25F alone.
    #[must_use]
    pub fn without_preferences(mut self) -> Self {
        self.root.drop_preferences();
        self
    }

    /// Ranks first the rows whose title is `text`, if the index keeps track of titles.
    #[must_use]
    pub fn preferring_title(mut self, text: &str, spec: &IndexSpec) -> Self {
        let Some((field, term)) = spec.title_field().and_then(|field| Some((Some(field), title_term(text)?))) else {
            return self;
        };
        let stemmer = Stemmer::new(spec.stem);
        let mut clauses = vec![(Occur::Required, QueryNode::term(term, field))];
        spec.analyser.tokenize(text, |word, _, kind| {
            if kind == TokenKind::Word {
                clauses.push((Occur::Required, QueryNode::term(stemmer.term(word.as_str()).into_owned(), field)));
            }
        });
        if clauses.len() <= MAX_TITLE_WORDS {
            self.root = QueryNode::preferring(QueryNode::Group(clauses), self.root);
        }
        self
    }

    /// The terms that it seeks as single words, each once.
    pub fn plain_terms(&self) -> Vec<&str> {
        let mut terms = Vec::new();
        self.root.visit_sought(&mut |leaf| {
            if let LeafPattern::Term(term) = &leaf.pattern {
                terms.push(term.as_str());
            }
        });
        terms.sort_unstable();
        terms.dedup();
        terms
    }

    /// Makes these of its [plain terms](Query::plain_terms) fuzzy, by their [usual edits](usual_edits).
    pub fn with_fuzzy(mut self, terms: &[String], spec: &IndexSpec) -> Result<Self> {
        self.root.make_fuzzy(terms, &WordReader::new(spec));
        self.check_fuzzy_words()?;
        Ok(self)
    }

    /// Adds these weighted terms. They change only the scores of its matches, unless it is empty: then a row needs one.
    #[must_use]
    pub fn with_terms(mut self, terms: &[(String, f32)]) -> Self {
        // The user did not ask for this clause to be required, so it keeps its looser reading.
        if let QueryNode::Preferring(preference) = &mut self.root {
            preference.is_relaxed = false;
        }
        let mut group = GroupBuilder::default();
        if self.root != QueryNode::NOTHING {
            group.push(Occur::Required, self.root);
        }
        for (term, weight) in terms {
            group.push(Occur::Optional, QueryNode::term(term.clone(), None).boosted(Some(*weight)));
        }
        self.root = group.into_node();
        self
    }

    /// Gives these fields other weights than the index has.
    pub fn with_weights(mut self, weights: &[Field], spec: &IndexSpec) -> Result<Self> {
        for Field { name, weight } in weights {
            let unknown =
                || Error::usage(format_args!("{name:?} is not indexed")).with_hint(format!("the index covers {spec}"));
            self.weights.push((spec.field(name).ok_or_else(unknown)?, *weight));
        }
        Ok(self)
    }

    /// The weight that it gives a field, if that is not the index's.
    pub(crate) fn weight(&self, field: usize) -> Option<f32> {
        self.weights.iter().find(|(named, _)| *named == field).map(|&(_, weight)| weight)
    }

    pub(super) fn check_fuzzy_words(&self) -> Result<()> {
        let mut words = 0;
        self.root.visit_leaves(&mut |leaf| {
            words +=
                usize::from(matches!(&leaf.pattern, LeafPattern::Terms(terms) if terms.rule == TermRule::Edits(1)));
        });
        if words > MAX_FUZZY_WORDS {
            return Err(Error::limit(format_args!(
                "the query has {words} fuzzy words; the limit is {MAX_FUZZY_WORDS}"
            )));
        }
        Ok(())
    }
}

impl QueryNode {
    /// Shows `visit` every leaf.
    pub(crate) fn visit_leaves<'a>(&'a self, visit: &mut impl FnMut(&'a Leaf)) {
        match self {
            Self::Leaf(leaf) => visit(leaf),
            Self::Group(clauses) => clauses.iter().for_each(|(_, node)| node.visit_leaves(visit)),
            Self::Preferring(preference) => {
                [&preference.first, &preference.rest].iter().for_each(|node| node.visit_leaves(visit))
            }
        }
    }

    /// Shows `visit` the leaves by which a row is found.
    pub(crate) fn visit_sought<'a>(&'a self, visit: &mut impl FnMut(&'a Leaf)) {
        match self {
            Self::Leaf(leaf) => visit(leaf),
            Self::Group(clauses) => {
                clauses
                    .iter()
                    .filter(|(occur, _)| *occur != Occur::Excluded)
                    .for_each(|(_, node)| node.visit_sought(visit));
            }
            Self::Preferring(preference) => preference.rest.visit_sought(visit),
        }
    }

    /// The same node, counted `boost` times.
    pub(super) fn boosted(mut self, boost: Option<f32>) -> Self {
        if let Some(boost) = boost {
            self.multiply_boosts(boost);
        }
        self
    }

    fn multiply_boosts(&mut self, factor: f32) {
        match self {
            Self::Leaf(leaf) => leaf.boost = leaf.boost.times(factor),
            Self::Group(clauses) => clauses.iter_mut().for_each(|(_, node)| node.multiply_boosts(factor)),
            Self::Preferring(preference) => {
                preference.first.multiply_boosts(factor);
                preference.rest.multiply_boosts(factor);
            }
        }
    }

    fn make_fuzzy(&mut self, terms: &[String], reader: &WordReader) {
        match self {
            Self::Leaf(Leaf { pattern: LeafPattern::Term(term), field, boost }) if terms.contains(term) => {
                *self = reader.fuzzy(term, usual_edits(term), *field).boosted(Some(boost.factor()));
            }
            Self::Leaf(_) => {}
            Self::Group(clauses) => {
                for (_, node) in clauses.iter_mut().filter(|(occur, _)| *occur != Occur::Excluded) {
                    node.make_fuzzy(terms, reader);
                }
            }
            Self::Preferring(preference) => preference.rest.make_fuzzy(terms, reader),
        }
    }

    fn drop_preferences(&mut self) {
        while let Self::Preferring(preference) = self {
            *self = std::mem::replace(&mut preference.rest, Self::NOTHING);
        }
        if let Self::Group(clauses) = self {
            clauses.iter_mut().for_each(|(_, node)| node.drop_preferences());
        }
    }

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
