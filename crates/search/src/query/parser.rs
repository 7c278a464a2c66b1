//! Builds the tree of a query.
//!
//! ```text
//! group   = chain { ["OR"] chain }
//! chain   = operand { "AND" operand }
//! operand = {"NOT"} ["+" | "-"] [field ":"] (word | '"' text '"' | "(" group ")") suffix
//! suffix  = ["*"] ["~" [number]] ["^" number]
//! ```

use std::iter::Peekable;

use tatami_runtime::{Error, Result, message, option};

use super::clauses::GroupBuilder;
use super::lexer::{Lexeme, LexemeKind, Lexer};
use super::suffix::Suffix;
use super::words::WordReader;
use super::{MAX_QUERY_BYTES, MAX_QUERY_DEPTH, MatchMode, Occur, Query, QueryNode};
use crate::IndexSpec;

/// They only serve a hint.
const MAX_UNKNOWN_FIELDS: usize = 16;

pub(super) fn parse(text: &str, spec: &IndexSpec, mode: MatchMode) -> Result<Query> {
    if text.len() > MAX_QUERY_BYTES {
        return Err(Error::limit(format_args!("the query has {} bytes; the limit is {MAX_QUERY_BYTES}", text.len())));
    }
    let mut parser = QueryParser {
        lexemes: Lexer::new(text, spec).peekable(),
        words: WordReader::new(spec),
        names_a_field: false,
        unknown_fields: Vec::new(),
    };
    let root = match mode {
        MatchMode::Syntax => parser.group(None, 0)?.0.into_node(),
        MatchMode::Any => parser.words.each_word(text, Occur::Optional)?,
        MatchMode::All => parser.words.each_word(text, Occur::Required)?,
        MatchMode::Phrase => parser.words.phrase(text)?.unwrap_or(QueryNode::NOTHING),
    };
    let mut field_names = Vec::new();
    if parser.names_a_field {
        field_names.extend(spec.fields.iter().map(|field| field.name.clone()));
    }
    let query = Query { root, field_names, unknown_fields: parser.unknown_fields, weights: Vec::new() };
    query.check_fuzzy_words()?;
    Ok(query)
}

struct QueryParser<'a> {
    lexemes: Peekable<Lexer<'a>>,
    words: WordReader,
    names_a_field: bool,
    unknown_fields: Vec<String>,
}

impl QueryParser<'_> {
    fn skip(&mut self, kind: LexemeKind<'_>) -> bool {
        self.lexemes.next_if(|lexeme| lexeme.kind == kind).is_some()
    }

    /// Reads up to the closing bracket, and gives its suffix too. The end of the query closes every group.
    fn group(&mut self, field: Option<usize>, depth: usize) -> Result<(GroupBuilder, Suffix)> {
        if depth > MAX_QUERY_DEPTH {
            return Err(Error::limit(format_args!("the query's brackets nest more than {MAX_QUERY_DEPTH} deep"))
                .with_hint(message![option("match").choose("any"), " reads brackets as text"]));
        }
        let mut group = GroupBuilder::default();
        while let Some(next) = self.lexemes.peek() {
            if let LexemeKind::Close(suffix) = next.kind {
                self.lexemes.next();
                return Ok((group, suffix));
            }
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
        Ok((group, Suffix::default()))
    }

    /// `None` if the operand holds no word.
    fn operand(&mut self, outer_field: Option<usize>, depth: usize) -> Result<Option<(Occur, QueryNode)>> {
        let mut negated = false;
        while self.skip(LexemeKind::Not) {
            negated = !negated;
        }
        let Some(Lexeme { occur, field, kind }) =
            self.lexemes.next_if(|lexeme| !matches!(lexeme.kind, LexemeKind::Close(_)))
        else {
            return Ok(None);
        };
        self.names_a_field |= field.is_some();
        let field = field.or(outer_field);
        let node = match kind {
            LexemeKind::Open => {
                let (group, suffix) = self.group(field, depth + 1)?;
                group.into_operand().map(|node| node.boosted(suffix.boost))
            }
            LexemeKind::Bare(text) => {
                self.note_unknown_field(text);
                self.words.bare(text, field)?
            }
            LexemeKind::Quoted(text, suffix) => self.words.quoted(text, suffix, field)?,
            // Where an operand is due, a keyword is a word.
            LexemeKind::And => self.words.bare("and", field)?,
            LexemeKind::Or => self.words.bare("or", field)?,
            LexemeKind::Not | LexemeKind::Close(_) => None,
        };
        Ok(node.map(|node| (if negated { Occur::Excluded } else { occur }, node)))
    }

    fn note_unknown_field(&mut self, text: &str) {
        if let Some((name, after)) = text.split_once(':')
            && !(name.is_empty() || after.is_empty() || self.unknown_fields.iter().any(|known| known == name))
            && self.unknown_fields.len() < MAX_UNKNOWN_FIELDS
        {
            self.unknown_fields.push(name.to_owned());
        }
    }
}
