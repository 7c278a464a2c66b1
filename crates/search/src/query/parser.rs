//! Builds the tree of a query.
//!
//! ```text
//! group   = chain { ["OR"] chain }
//! chain   = operand { "AND" operand }
//! operand = {"NOT"} ["+" | "-"] [field ":"] (word | word "*" | '"' text '"' | "(" group ")")
//! ```

use std::iter::Peekable;

use tatami_runtime::{Error, Result, message, option};

use super::clauses::GroupBuilder;
use super::lexer::{Lexeme, LexemeKind, Lexer};
use super::{
    Leaf, LeafPattern, MAX_QUERY_BYTES, MAX_QUERY_DEPTH, MAX_QUERY_TOKENS, MatchMode, Occur, Query, QueryNode,
};
use crate::IndexSpec;
use crate::analyser::{MAX_PREFIX_BYTES, Stemmer, is_unspaced, split};

/// They only serve a hint.
const MAX_UNKNOWN_FIELDS: usize = 16;

pub(super) fn parse(text: &str, spec: &IndexSpec, mode: MatchMode) -> Result<Query> {
    if text.len() > MAX_QUERY_BYTES {
        return Err(Error::limit(format_args!("the query has {} bytes; the limit is {MAX_QUERY_BYTES}", text.len())));
    }
    let mut parser = QueryParser {
        lexemes: Lexer::new(text, spec).peekable(),
        stemmer: Stemmer::new(spec.stem),
        tokens: 0,
        names_a_field: false,
        unknown_fields: Vec::new(),
    };
    let root = match mode {
        MatchMode::Syntax => parser.group(None, 0)?.into_node(),
        MatchMode::Any => parser.each_word(text, Occur::Optional)?,
        MatchMode::All => parser.each_word(text, Occur::Required)?,
        MatchMode::Phrase => parser.quoted(text, None)?.unwrap_or(QueryNode::NOTHING),
    };
    let mut field_names = Vec::new();
    if parser.names_a_field {
        field_names.extend(spec.fields.iter().map(|field| field.name.clone()));
    }
    Ok(Query { root, field_names, unknown_fields: parser.unknown_fields })
}

struct QueryParser<'a> {
    lexemes: Peekable<Lexer<'a>>,
    stemmer: Stemmer,
    tokens: usize,
    names_a_field: bool,
    unknown_fields: Vec<String>,
}

impl QueryParser<'_> {
    fn skip(&mut self, kind: LexemeKind<'_>) -> bool {
        self.lexemes.next_if(|lexeme| lexeme.kind == kind).is_some()
    }

    /// Reads up to the closing bracket. The end of the query closes every group.
    fn group(&mut self, field: Option<usize>, depth: usize) -> Result<GroupBuilder> {
        if depth > MAX_QUERY_DEPTH {
            return Err(Error::limit(format_args!("the query's brackets nest more than {MAX_QUERY_DEPTH} deep"))
                .with_hint(message![option("match").choose("any"), " reads brackets as text"]));
        }
        let mut group = GroupBuilder::default();
        while self.lexemes.peek().is_some() && !self.skip(LexemeKind::Close) {
            let mut operand = self.operand(field, depth)?;
            if self.skip(LexemeKind::And) {
                let mut chain = GroupBuilder::default();
                loop {
                    chain.push_required(operand);
                    operand = self.operand(field, depth)?;
                    if !self.skip(LexemeKind::And) {
                        break;
                    }
                }
                chain.push_required(operand);
                group.push_chain(chain);
            } else if let Some((occur, node)) = operand {
                group.push(occur, node);
            }
            self.skip(LexemeKind::Or);
        }
        Ok(group)
    }

    /// `None` if the operand holds no word.
    fn operand(&mut self, outer_field: Option<usize>, depth: usize) -> Result<Option<(Occur, QueryNode)>> {
        let mut negated = false;
        while self.skip(LexemeKind::Not) {
            negated = !negated;
        }
        let Some(Lexeme { occur, field, kind }) = self.lexemes.next_if(|lexeme| lexeme.kind != LexemeKind::Close)
        else {
            return Ok(None);
        };
        self.names_a_field |= field.is_some();
        let field = field.or(outer_field);
        let node = match kind {
            LexemeKind::Open => self.group(field, depth + 1)?.into_operand(),
            LexemeKind::Bare(text) => self.bare(text, field)?,
            LexemeKind::Quoted(text) => self.quoted(text, field)?,
            // Where an operand is due, a keyword is a word.
            LexemeKind::And => self.quoted("and", field)?,
            LexemeKind::Or => self.quoted("or", field)?,
            LexemeKind::Not | LexemeKind::Close => None,
        };
        Ok(node.map(|node| (if negated { Occur::Excluded } else { occur }, node)))
    }

    fn bare(&mut self, text: &str, field: Option<usize>) -> Result<Option<QueryNode>> {
        if let Some((name, after)) = text.split_once(':')
            && !(name.is_empty() || after.is_empty() || self.unknown_fields.iter().any(|known| known == name))
            && self.unknown_fields.len() < MAX_UNKNOWN_FIELDS
        {
            self.unknown_fields.push(name.to_owned());
        }
        let (mut words, end) = self.words(text)?;
        let starred = text.len() > end && text[end..].bytes().all(|byte| byte == b'*');
        let Some(prefix) = words.pop_if(|last| starred && !is_unspaced(last)) else {
            return Ok(self.sequence(words, field));
        };
        if prefix.len() > MAX_PREFIX_BYTES {
            return Err(Error::limit(format_args!("a prefix is longer than {MAX_PREFIX_BYTES} bytes")));
        }
        let stem = Some(self.stemmer.term(&prefix)).filter(|stem| !stem.starts_with(&prefix)).map(Into::into);
        let last = QueryNode::Leaf(Leaf { field, pattern: LeafPattern::Prefix { prefix, stem } });
        Ok(Some(match self.sequence(words, field) {
            Some(first) => QueryNode::Group(vec![(Occur::Required, first), (Occur::Required, last)]),
            None => last,
        }))
    }

    fn quoted(&mut self, text: &str, field: Option<usize>) -> Result<Option<QueryNode>> {
        let (words, _) = self.words(text)?;
        Ok(self.sequence(words, field))
    }

    fn each_word(&mut self, text: &str, occur: Occur) -> Result<QueryNode> {
        let mut group = GroupBuilder::default();
        for word in self.words(text)?.0 {
            group.push(occur, QueryNode::Leaf(Leaf { field: None, pattern: LeafPattern::Term(self.term(word)) }));
        }
        Ok(group.into_node())
    }

    /// The words of `text`, and where the last one ends.
    fn words(&mut self, text: &str) -> Result<(Vec<String>, usize)> {
        let mut words = Vec::new();
        let mut end = 0;
        split(text, |word, span| {
            words.push(word.as_str().to_owned());
            end = span.end;
        });
        self.tokens += words.len();
        if self.tokens > MAX_QUERY_TOKENS {
            return Err(Error::limit(format_args!("the query has more than {MAX_QUERY_TOKENS} words")));
        }
        Ok((words, end))
    }

    fn sequence(&self, mut words: Vec<String>, field: Option<usize>) -> Option<QueryNode> {
        let pattern = match words.len() {
            0 | 1 => LeafPattern::Term(self.term(words.pop()?)),
            _ => LeafPattern::Phrase(words.into_iter().map(|word| self.term(word)).collect()),
        };
        Some(QueryNode::Leaf(Leaf { field, pattern }))
    }

    fn term(&self, word: String) -> String {
        if self.stemmer.stems() { self.stemmer.term(&word).into_owned() } else { word }
    }
}
