//! The filter grammar, over sqlparser's tokens.
//!
//! A full SQL parser would nest a long `OR` as deep as it is long, and take columns named `user` or `interval` for
//! something else.

use std::fmt::Display;
use std::str::FromStr;

use sqlparser::dialect::Dialect;
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};
use tatami_runtime::{Action, Error, Message, Place, Result, action, message, option};

use super::{Column, Comparison, Filter, FilterNode, Literal, MAX_FILTER_BYTES, MAX_FILTER_DEPTH, Name, Operand};
use crate::value::decode_hex;

fn grammar_hint() -> Message {
    Message::from("a filter has comparisons, BETWEEN, IN, LIKE, IS NULL and match('...'), joined by AND, OR and NOT")
        .and(message![action(Action::Sql), " has functions, arithmetic and the rest of SQL"])
}

#[derive(Debug)]
struct FilterDialect;

impl Dialect for FilterDialect {
    fn is_identifier_start(&self, c: char) -> bool {
        c.is_alphabetic() || c == '_'
    }

    fn is_identifier_part(&self, c: char) -> bool {
        c.is_alphanumeric() || c == '_'
    }
}

impl Filter {
    /// Parses a SQL boolean expression.
    pub fn parse(text: &str) -> Result<Self> {
        if text.len() > MAX_FILTER_BYTES {
            return Err(Error::limit(format_args!("the filter is longer than {MAX_FILTER_BYTES} bytes"))
                .with_hint(message![option("keys"), " takes a long list of keys from a file"]));
        }
        let tokens = Tokenizer::new(&FilterDialect, text).tokenize_with_location();
        let mut tokens = tokens.map_err(|error| Error::usage(error).at(Place::other("the filter")))?;
        tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
        tokens.reverse();
        let mut parser = FilterParser { tokens, depth: 0 };
        let filter = parser.disjunction()?;
        if parser.tokens.is_empty() { Ok(filter) } else { Err(parser.expected("AND, OR or the end")) }
    }
}

impl FromStr for Filter {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text)
    }
}

struct FilterParser {
    /// What is left, the next token last.
    tokens: Vec<TokenWithSpan>,
    depth: usize,
}

/// Parentheses may hold either, and only what follows them tells which is wanted.
enum Term {
    Value(Operand),
    Condition(Filter),
}

impl Term {
    fn into_condition(self) -> Filter {
        match self {
            Self::Condition(filter) => filter,
            Self::Value(Operand::Literal(Literal::Null)) => Filter::constant(None),
            Self::Value(Operand::Literal(Literal::Boolean(value))) => Filter::constant(Some(value)),
            Self::Value(value) => compare(value, Comparison::Eq, true.into()),
        }
    }
}

impl FilterParser {
    fn disjunction(&mut self) -> Result<Filter> {
        let first = self.negation()?;
        self.disjunction_from(first)
    }

    fn disjunction_from(&mut self, first: Term) -> Result<Filter> {
        let mut filter = self.conjunction_from(first)?;
        while self.keyword(Keyword::OR) {
            let next = self.negation()?;
            filter = filter.or(self.conjunction_from(next)?);
        }
        Ok(filter)
    }

    fn conjunction_from(&mut self, first: Term) -> Result<Filter> {
        let mut filter = first.into_condition();
        while self.keyword(Keyword::AND) {
            filter = filter.and(self.negation()?.into_condition());
        }
        Ok(filter)
    }

    fn negation(&mut self) -> Result<Term> {
        if self.keyword(Keyword::NOT) {
            return self.nested(|parser| Ok(Term::Condition(parser.negation()?.into_condition().not())));
        }
        let mut term = self.term()?;
        if let Term::Value(value) = &term
            && let Some(condition) = self.condition_on(value)?
        {
            term = Term::Condition(condition);
        }
        if self.keyword(Keyword::IS) {
            let negated = self.keyword(Keyword::NOT);
            let filter = self.after_is(term)?;
            term = Term::Condition(if negated { filter.not() } else { filter });
        }
        Ok(term)
    }

    fn term(&mut self) -> Result<Term> {
        if self.symbol(&Token::LParen) {
            let inner = self.nested(|parser| match parser.negation()? {
                alone if parser.peek(0) == &Token::RParen => Ok(alone),
                first => parser.disjunction_from(first).map(Term::Condition),
            })?;
            self.require(&Token::RParen)?;
            return Ok(inner);
        }
        if self.peek(1) == &Token::LParen && self.keyword(Keyword::MATCH) {
            self.require(&Token::LParen)?;
            let query = self.text()?;
            self.require(&Token::RParen)?;
            return Ok(Term::Condition(FilterNode::Match(query).into()));
        }
        self.operand().map(Term::Value)
    }

    fn condition_on(&mut self, left: &Operand) -> Result<Option<Filter>> {
        if let Some(comparison) = self.comparison() {
            return Ok(Some(compare(left.clone(), comparison, self.operand()?)));
        }
        let negated = self.keyword(Keyword::NOT);
        let filter = if self.keyword(Keyword::BETWEEN) {
            let low = compare(left.clone(), Comparison::Ge, self.operand()?);
            if !self.keyword(Keyword::AND) {
                return Err(self.expected("AND"));
            }
            low.and(compare(left.clone(), Comparison::Le, self.operand()?))
        } else if self.keyword(Keyword::IN) {
            self.list(left)?
        } else if self.keyword(Keyword::LIKE) {
            self.like(left, false)?
        } else if self.keyword(Keyword::ILIKE) {
            self.like(left, true)?
        } else if negated {
            return Err(self.expected("BETWEEN, IN or LIKE"));
        } else {
            return Ok(None);
        };
        Ok(Some(if negated { filter.not() } else { filter }))
    }

    fn after_is(&mut self, term: Term) -> Result<Filter> {
        if let Term::Value(value) = &term
            && self.keyword(Keyword::NULL)
        {
            Ok(is_null(value.clone()))
        } else if self.keyword(Keyword::TRUE) {
            Ok(term.into_condition().is_true())
        } else if self.keyword(Keyword::FALSE) {
            Ok(term.into_condition().not().is_true())
        } else if let Term::Value(left) = term
            && self.keyword(Keyword::DISTINCT)
            && self.keyword(Keyword::FROM)
        {
            let right = self.operand()?;
            let equal = compare(left.clone(), Comparison::Eq, right.clone()).is_true();
            Ok(equal.or(is_null(left).and(is_null(right))).not())
        } else {
            Err(self.expected("TRUE, FALSE or, after a column, NULL or DISTINCT FROM"))
        }
    }

    fn list(&mut self, left: &Operand) -> Result<Filter> {
        self.require(&Token::LParen)?;
        let mut literals = Vec::new();
        let mut others = Vec::new();
        while !self.symbol(&Token::RParen) {
            if literals.len() + others.len() > 0 && !self.symbol(&Token::Comma) {
                return Err(self.expected("a comma or )"));
            }
            match (left, self.operand()?) {
                (Operand::Column(_), Operand::Literal(literal)) => literals.push(literal),
                (_, other) => others.push(compare(left.clone(), Comparison::Eq, other)),
            }
        }
        let listed = match left {
            Operand::Column(column) => Some(column.clone().is_in(literals)),
            Operand::Literal(_) => None,
        };
        Ok(listed.into_iter().chain(others).reduce(Filter::or).unwrap_or_else(|| Filter::constant(Some(false))))
    }

    fn like(&mut self, left: &Operand, ignore_case: bool) -> Result<Filter> {
        let Operand::Column(column) = left else { return Err(self.error("LIKE needs a column on its left")) };
        let mut pattern = self.text()?;
        if self.keyword(Keyword::ESCAPE) {
            let escape = self.text()?.parse().map_err(|_| self.error("ESCAPE takes one character"))?;
            pattern = escaped_by_backslash(&pattern, escape);
        }
        Ok(FilterNode::Like { column: column.clone(), pattern, ignore_case }.into())
    }

    fn comparison(&mut self) -> Option<Comparison> {
        let comparison = match self.peek(0) {
            Token::Eq | Token::DoubleEq => Comparison::Eq,
            Token::Neq => Comparison::Ne,
            Token::Lt => Comparison::Lt,
            Token::LtEq => Comparison::Le,
            Token::Gt => Comparison::Gt,
            Token::GtEq => Comparison::Ge,
            _ => return None,
        };
        self.tokens.pop();
        Some(comparison)
    }

    fn operand(&mut self) -> Result<Operand> {
        use Keyword::{AND, DATE, FALSE, NOT, NULL, OR, SELECT, TIME, TIMESTAMP, TRUE};
        let (literal, length) = match (self.peek(0), self.peek(1)) {
            (Token::Number(digits, false), _) => (Literal::number(digits.clone()), 1),
            (Token::Plus, Token::Number(digits, false)) => (Literal::number(digits.clone()), 2),
            (Token::Minus, Token::Number(digits, false)) => (Literal::number(format!("-{digits}")), 2),
            (Token::SingleQuotedString(text), _) => (text.into(), 1),
            (Token::HexStringLiteral(hex), _) => {
                (decode_hex(hex).ok_or_else(|| self.expected("pairs of hexadecimal digits"))?.into(), 1)
            }
            (Token::Word(word), next) => match (word.keyword, next) {
                (TRUE | FALSE, _) => ((word.keyword == TRUE).into(), 1),
                (NULL, _) => (Literal::Null, 1),
                (DATE | TIME | TIMESTAMP, Token::SingleQuotedString(text)) => (text.into(), 2),
                (AND | OR | NOT | SELECT, _) => return Err(self.expected("a column or a value")),
                (_, Token::LParen) => return Err(self.error(format_args!("there is no function {word}()"))),
                _ => return self.column().map(Operand::Column),
            },
            _ => return Err(self.expected("a column or a value")),
        };
        self.tokens.truncate(self.tokens.len() - length);
        Ok(literal.into())
    }

    fn column(&mut self) -> Result<Column> {
        let mut column = Column { name: self.name()?, fields: Vec::new() };
        while self.symbol(&Token::Period) {
            if column.fields.len() == MAX_FILTER_DEPTH {
                return Err(too_deep());
            }
            column.fields.push(self.name()?);
        }
        Ok(column)
    }

    fn name(&mut self) -> Result<Name> {
        let Token::Word(word) = self.peek(0) else { return Err(self.expected("a name")) };
        let name = Name { text: word.value.clone(), quoted: word.quote_style.is_some() };
        self.tokens.pop();
        Ok(name)
    }

    fn text(&mut self) -> Result<String> {
        let Token::SingleQuotedString(text) = self.peek(0) else { return Err(self.expected("text in single quotes")) };
        let text = text.clone();
        self.tokens.pop();
        Ok(text)
    }

    fn nested(&mut self, parse: impl FnOnce(&mut Self) -> Result<Term>) -> Result<Term> {
        if self.depth == MAX_FILTER_DEPTH {
            return Err(too_deep());
        }
        self.depth += 1;
        let term = parse(self);
        self.depth -= 1;
        term
    }

    fn peek(&self, ahead: usize) -> &Token {
        self.tokens.iter().rev().nth(ahead).map_or(&Token::EOF, |token| &token.token)
    }

    fn symbol(&mut self, wanted: &Token) -> bool {
        self.tokens.pop_if(|next| next.token == *wanted).is_some()
    }

    fn keyword(&mut self, wanted: Keyword) -> bool {
        self.tokens.pop_if(|next| matches!(&next.token, Token::Word(word) if word.keyword == wanted)).is_some()
    }

    fn require(&mut self, wanted: &Token) -> Result<()> {
        if self.symbol(wanted) { Ok(()) } else { Err(self.expected(wanted)) }
    }

    fn expected(&self, wanted: impl Display) -> Error {
        match self.peek(0) {
            Token::EOF => self.error(format_args!("expected {wanted}")),
            found => self.error(format_args!("expected {wanted}, found {:.40}", found.to_string())),
        }
    }

    fn error(&self, cause: impl Display) -> Error {
        let place = match self.tokens.last().map(|next| next.span.start) {
            None => "at its end".to_owned(),
            Some(start) if start.line == 1 => format!("character {}", start.column),
            Some(start) => format!("line {}, character {}", start.line, start.column),
        };
        let hint = match self.peek(0) {
            Token::Char('‘' | '’' | '“' | '”' | '„') => {
                "that quote is curly; text goes in straight single quotes: 'en'".into()
            }
            _ => grammar_hint(),
        };
        Error::usage(cause).at_all([Place::other("the filter"), Place::Other(place)]).with_hint(hint)
    }
}

fn too_deep() -> Error {
    Error::limit(format_args!("the filter nests more than {MAX_FILTER_DEPTH} levels deep"))
}

fn compare(left: Operand, comparison: Comparison, right: Operand) -> Filter {
    FilterNode::Compare(left, comparison, right).into()
}

fn is_null(value: Operand) -> Filter {
    match value {
        Operand::Column(column) => column.is_null(),
        Operand::Literal(literal) => Filter::constant(Some(literal == Literal::Null)),
    }
}

/// A `LIKE` pattern that was written with `ESCAPE escape`, as it is written without.
pub fn escaped_by_backslash(pattern: &str, escape: char) -> String {
    let mut rewritten = String::new();
    let mut chars = pattern.chars();
    while let Some(c) = chars.next() {
        match c {
            _ if c == escape => rewritten.extend(['\\', chars.next().unwrap_or(c)]),
            '\\' => rewritten.push_str("\\\\"),
            _ => rewritten.push(c),
        }
    }
    rewritten
}
