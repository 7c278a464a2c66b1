//! The filter grammar, over sqlparser's tokens.
//!
//! A full SQL parser would nest a long `OR` as deep as it is long, and take columns named `user` or `interval` for
//! something else. So `AND`, `OR`, `NOT` and the basic conditions are parsed here, and any other condition is kept as
//! text, for the SQL engine.

use std::fmt::Display;
use std::str::FromStr;

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::Token;
use tatami_runtime::{Error, ErrorKind, Place, Result, message, option};

use super::tokens::{Lexeme, condition_length, spelling, tokenize};
use super::{
    Column, Comparison, Filter, FilterNode, Literal, MAX_FILTER_BYTES, MAX_FILTER_DEPTH, MAX_SQL_CONDITIONS, Name,
    Operand, Outline, SqlCondition, SqlEngine, Stability,
};
use crate::value::decode_hex;

const GRAMMAR_HINT: &str =
    "here a filter has only comparisons, BETWEEN, IN, LIKE, IS NULL and match('...'), joined by AND, OR and NOT";

/// Functions that are written without parentheses.
const CLOCKS: [&str; 3] = ["current_date", "current_time", "current_timestamp"];

impl Filter {
    /// Parses what SQL allows after `WHERE`. Without the `sql` feature, it is [`Filter::parse_basic`].
    ///
    /// A subquery can read any file that the process can, and a function can take any amount of memory.
    pub fn parse(text: &str) -> Result<Self> {
        FilterParser::new(text, SqlEngine::linked())?.filter()
    }

    /// Parses a filter with no functions, arithmetic or subqueries. It reads nothing but its row, at a bounded cost, so
    /// its text may come from strangers.
    pub fn parse_basic(text: &str) -> Result<Self> {
        FilterParser::new(text, None)?.filter()
    }
}

impl FromStr for Filter {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text)
    }
}

struct FilterParser<'a> {
    text: &'a str,
    tokens: Vec<Lexeme>,
    /// The place of the next token.
    next: usize,
    depth: usize,
    engine: Option<&'static SqlEngine>,
    /// How many conditions have been left to it.
    sql_conditions: usize,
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

impl<'a> FilterParser<'a> {
    fn new(text: &'a str, engine: Option<&'static SqlEngine>) -> Result<Self> {
        if text.len() > MAX_FILTER_BYTES {
            return Err(Error::limit(format_args!("the filter is longer than {MAX_FILTER_BYTES} bytes"))
                .with_hint(message![option("keys"), " takes a long list of keys from a file"]));
        }
        Ok(Self { text, tokens: tokenize(text)?, next: 0, depth: 0, engine, sql_conditions: 0 })
    }

    fn filter(mut self) -> Result<Filter> {
        let filter = self.disjunction()?;
        if self.next == self.tokens.len() { Ok(filter) } else { Err(self.expected("AND, OR or the end")) }
    }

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
        let Some(engine) = self.engine else { return self.basic_condition() };
        let start = self.next;
        let counted = self.sql_conditions;
        let error = match self.basic_condition() {
            Ok(term) if self.is_at_end_of_condition() => return Ok(term),
            Ok(_) => self.expected("AND, OR or the end"),
            Err(error) if error.kind() == ErrorKind::Limit => return Err(error),
            Err(error) => error,
        };
        self.sql_conditions = counted + 1;
        if self.sql_conditions > MAX_SQL_CONDITIONS {
            let cause =
                format!("the filter has more than {MAX_SQL_CONDITIONS} conditions with functions or arithmetic");
            return Err(Error::limit(cause).with_hint("IN (...) takes the place of a long chain of OR"));
        }
        self.next = start + condition_length(&self.tokens[start..]);
        let tokens = &self.tokens[start..self.next];
        let text = spelling(self.text, tokens);
        match (engine.outline)(&text) {
            Ok(outline) => Ok(Term::Condition(left_to_sql(SqlCondition::new(engine, text, outline, None)))),
            Err(_) if is_meant_as_basic(tokens) => Err(error),
            Err(error) => Err(error),
        }
    }

    fn is_at_end_of_condition(&self) -> bool {
        match self.peek(0) {
            Token::Word(word) => matches!(word.keyword, Keyword::AND | Keyword::OR),
            other => matches!(other, Token::RParen | Token::EOF),
        }
    }

    fn basic_condition(&mut self) -> Result<Term> {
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
            if self.is_at_subquery() {
                return Err(self.expected("a column or a value"));
            }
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

    fn is_at_subquery(&self) -> bool {
        let Token::Word(word) = self.peek(0) else { return false };
        match (word.keyword, self.peek(1)) {
            (Keyword::SELECT, _) | (Keyword::VALUES, Token::LParen) => true,
            (Keyword::WITH, Token::Word(name)) => {
                name.keyword == Keyword::RECURSIVE
                    || self.peek(2) == &Token::LParen && name.keyword != Keyword::IN
                    || matches!(self.peek(2), Token::Word(word) if word.keyword == Keyword::AS)
            }
            _ => false,
        }
    }

    fn compare(&self, left: Operand, comparison: Comparison, right: Operand) -> Filter {
        self.or_sql(compare(left.clone(), comparison, right.clone()), &[&left, &right])
    }

    /// A basic condition on `operands`, with SQL to fall back on where that may know better. It can also compare two
    /// lists or structs, and a name that is no column may be a clock.
    fn or_sql(&self, basic: Filter, operands: &[&Operand]) -> Filter {
        let mut names = Vec::new();
        for operand in operands {
            if let Operand::Column(column) = operand {
                names.push(&column.name);
            }
        }
        let has_clock = names.iter().any(|name| !name.quoted && CLOCKS.contains(&&*name.text.to_lowercase()));
        let Some(engine) = self.engine.filter(|_| has_clock || names.len() > 1) else { return basic };
        let outline = Outline {
            stability: if has_clock { Stability::Stable } else { Stability::Immutable },
            names: names.into_iter().map(|name| name.text.clone()).collect(),
            queries: Vec::new(),
        };
        left_to_sql(SqlCondition::new(engine, basic.to_string(), outline, Some(basic)))
    }

    fn condition_on(&mut self, left: &Operand) -> Result<Option<Filter>> {
        if let Some(comparison) = self.comparison() {
            let right = self.operand()?;
            return Ok(Some(self.compare(left.clone(), comparison, right)));
        }
        let negated = self.keyword(Keyword::NOT);
        let filter = if self.keyword(Keyword::BETWEEN) {
            let low = self.operand()?;
            if !self.keyword(Keyword::AND) {
                return Err(self.expected("AND"));
            }
            let high = self.operand()?;
            self.compare(left.clone(), Comparison::Ge, low).and(self.compare(left.clone(), Comparison::Le, high))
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
            Ok(self.is_null(value))
        } else if self.keyword(Keyword::TRUE) {
            Ok(term.into_condition().is_true())
        } else if self.keyword(Keyword::FALSE) {
            Ok(term.into_condition().not().is_true())
        } else if let Term::Value(left) = term
            && self.keyword(Keyword::DISTINCT)
            && self.keyword(Keyword::FROM)
        {
            let right = self.operand()?;
            let equal = self.compare(left.clone(), Comparison::Eq, right.clone()).is_true();
            Ok(equal.or(self.is_null(&left).and(self.is_null(&right))).not())
        } else {
            Err(self.expected("TRUE, FALSE or, after a column, NULL or DISTINCT FROM"))
        }
    }

    fn is_null(&self, value: &Operand) -> Filter {
        match value {
            Operand::Column(column) => self.or_sql(column.clone().is_null(), &[value]),
            Operand::Literal(literal) => Filter::constant(Some(*literal == Literal::Null)),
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
                (_, other) => others.push(self.compare(left.clone(), Comparison::Eq, other)),
            }
        }
        let listed = match left {
            Operand::Column(column) => Some(self.or_sql(column.clone().is_in(literals), &[left])),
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
        self.next += 1;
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
        self.next += length;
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
        self.next += 1;
        Ok(name)
    }

    fn text(&mut self) -> Result<String> {
        let Token::SingleQuotedString(text) = self.peek(0) else { return Err(self.expected("text in single quotes")) };
        let text = text.clone();
        self.next += 1;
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
        self.tokens.get(self.next + ahead).map_or(&Token::EOF, |token| &token.token)
    }

    fn symbol(&mut self, wanted: &Token) -> bool {
        let is_there = self.peek(0) == wanted;
        self.next += usize::from(is_there);
        is_there
    }

    fn keyword(&mut self, wanted: Keyword) -> bool {
        let is_there = matches!(self.peek(0), Token::Word(word) if word.keyword == wanted);
        self.next += usize::from(is_there);
        is_there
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
        let place = match self.tokens.get(self.next).map(|next| next.start) {
            None => "at its end".to_owned(),
            Some(start) if start.line == 1 => format!("character {}", start.column),
            Some(start) => format!("line {}, character {}", start.line, start.column),
        };
        let error = Error::usage(cause).at_all([Place::other("the filter"), Place::Other(place)]);
        match self.peek(0) {
            Token::Char('‘' | '’' | '“' | '”' | '„') => {
                error.with_hint("that quote is curly; text goes in straight single quotes: 'en'")
            }
            _ if self.engine.is_none() => error.with_hint(GRAMMAR_HINT),
            _ => error,
        }
    }
}

fn left_to_sql(condition: SqlCondition) -> Filter {
    FilterNode::Sql(condition.into()).into()
}

/// Whether a faulty condition has no call and no other operator. If so, this parser says best where the fault is.
fn is_meant_as_basic(tokens: &[Lexeme]) -> bool {
    use Token::{Div, LBracket, LParen, Mod, Mul, Plus, StringConcat, Word};
    !tokens.windows(2).any(|pair| match (&pair[0].token, &pair[1].token) {
        (Word(word), LParen) => !matches!(word.keyword, Keyword::IN | Keyword::MATCH | Keyword::NOT),
        (LParen, Word(word)) => matches!(word.keyword, Keyword::SELECT | Keyword::WITH),
        (Word(word), _) if word.keyword == Keyword::CASE => true,
        (_, second) => matches!(second, Plus | Mul | Div | Mod | StringConcat | LBracket),
    })
}

fn too_deep() -> Error {
    Error::limit(format_args!("the filter nests more than {MAX_FILTER_DEPTH} levels deep"))
}

fn compare(left: Operand, comparison: Comparison, right: Operand) -> Filter {
    FilterNode::Compare(left, comparison, right).into()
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
