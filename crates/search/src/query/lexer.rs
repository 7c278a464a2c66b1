//! Cuts a query into operators and text. Whatever is not clearly an operator is text.

use super::Occur;
use super::suffix::Suffix;
use crate::IndexSpec;

/// Phones and word processors turn typed quotes into curly ones.
const QUOTES: [(char, char); 3] = [('"', '"'), ('“', '”'), ('„', '“')];

/// One piece of a query, with the sign and the field typed before it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Lexeme<'a> {
    pub occur: Occur,
    pub field: Option<usize>,
    pub kind: LexemeKind<'a>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum LexemeKind<'a> {
    /// Text up to a space.
    Bare(&'a str),
    /// Text between quotes.
    Quoted(&'a str, Suffix),
    Open,
    Close(Suffix),
    And,
    Or,
    Not,
}

pub(super) struct Lexer<'a> {
    rest: &'a str,
    spec: &'a IndexSpec,
    open_groups: usize,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str, spec: &'a IndexSpec) -> Self {
        Self { rest: text, spec, open_groups: 0 }
    }

    fn take(&mut self, bytes: usize) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_at(bytes);
        taken
    }

    fn keyword(&mut self) -> Option<LexemeKind<'a>> {
        let (name, kind) = match self.rest.as_bytes() {
            [b'A', ..] => ("AND", LexemeKind::And),
            [b'O', ..] => ("OR", LexemeKind::Or),
            [b'N', ..] => ("NOT", LexemeKind::Not),
            _ => return None,
        };
        // With nothing after it, a keyword is a word.
        let after = self.rest.strip_prefix(name)?;
        let ends = after.starts_with(|c: char| c.is_whitespace() || c == '(' || c == '"');
        (ends && self.starts_operand(after.trim_start())).then(|| {
            self.rest = after;
            kind
        })
    }

    fn starts_operand(&self, text: &str) -> bool {
        text.starts_with(|c: char| !(c.is_whitespace() || (c == ')' && self.open_groups > 0)))
    }

    fn sign(&mut self) -> Occur {
        let occur = match self.rest.as_bytes() {
            // `--force` is text.
            [_, b'+' | b'-', ..] => return Occur::Optional,
            [b'+', ..] => Occur::Required,
            [b'-', ..] => Occur::Excluded,
            _ => return Occur::Optional,
        };
        if !self.starts_operand(&self.rest[1..]) {
            return Occur::Optional;
        }
        self.take(1);
        occur
    }

    fn field(&mut self) -> Option<usize> {
        let (field, after) = self.spec.fields.iter().enumerate().find_map(|(index, field)| {
            let after = self.rest.strip_prefix(field.name.as_str())?.strip_prefix(':')?;
            self.starts_operand(after).then_some((index, after))
        })?;
        self.rest = after;
        Some(field)
    }

    /// The suffix after a closing quote or bracket, if all that follows there is one.
    fn suffix(&mut self) -> Suffix {
        let end = self.rest.find(|c: char| !(c.is_ascii_digit() || "*~^.".contains(c))).unwrap_or(self.rest.len());
        match Suffix::split(&self.rest[..end]) {
            ("", suffix) if !self.starts_operand(&self.rest[end..]) => {
                self.take(end);
                suffix
            }
            _ => Suffix::default(),
        }
    }

    fn operand(&mut self) -> LexemeKind<'a> {
        if let Some(after) = self.rest.strip_prefix('(') {
            self.rest = after;
            self.open_groups += 1;
            return LexemeKind::Open;
        }
        let quoted = |(open, close): (char, char)| self.rest.strip_prefix(open)?.split_once(close);
        if let Some((phrase, after)) = QUOTES.into_iter().find_map(quoted) {
            self.rest = after;
            return LexemeKind::Quoted(phrase, self.suffix());
        }
        // In `(area(radius) grows)`, the first closing bracket belongs to the word.
        let mut own_brackets = 0;
        let end = self.rest.find(|c: char| {
            match c {
                '(' => own_brackets += 1,
                ')' if own_brackets > 0 => own_brackets -= 1,
                ')' => return self.open_groups > 0,
                _ => {}
            }
            c.is_whitespace()
        });
        LexemeKind::Bare(self.take(end.unwrap_or(self.rest.len())))
    }
}

impl<'a> Iterator for Lexer<'a> {
    type Item = Lexeme<'a>;

    fn next(&mut self) -> Option<Lexeme<'a>> {
        let alone = |kind| Lexeme { occur: Occur::Optional, field: None, kind };
        self.rest = self.rest.trim_start();
        if self.rest.is_empty() {
            return None;
        }
        if !self.starts_operand(self.rest) {
            self.take(1);
            self.open_groups -= 1;
            return Some(alone(LexemeKind::Close(self.suffix())));
        }
        Some(match self.keyword() {
            Some(keyword) => alone(keyword),
            None => Lexeme { occur: self.sign(), field: self.field(), kind: self.operand() },
        })
    }
}
