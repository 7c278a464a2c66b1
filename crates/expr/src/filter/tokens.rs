//! The tokens of a filter, and where a condition ends among them.

use std::ops::Range;

use sqlparser::dialect::Dialect;
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Location, Token, Tokenizer};
use tatami_runtime::{Error, Place, Result};

#[derive(Debug)]
struct FilterDialect;

impl Dialect for FilterDialect {
    fn is_identifier_start(&self, c: char) -> bool {
        c.is_alphabetic() || c == '_'
    }

    fn is_identifier_part(&self, c: char) -> bool {
        c.is_alphanumeric() || c == '_'
    }

    fn supports_string_escape_constant(&self) -> bool {
        true
    }
}

/// A token, and its place in the text.
pub(super) struct Lexeme {
    pub token: Token,
    pub start: Location,
    bytes: Range<usize>,
}

/// The tokens of `text`, without white space and comments.
pub(super) fn tokenize(text: &str) -> Result<Vec<Lexeme>> {
    let tokens = Tokenizer::new(&FilterDialect, text).tokenize_with_location();
    let tokens = tokens.map_err(|error| Error::usage(error).at(Place::other("the filter")))?;
    // Tokens know their line and character, not their byte.
    let mut chars = text.chars();
    let mut place = Location::new(1, 1);
    let mut byte_at = |wanted: Location| {
        while place < wanted
            && let Some(c) = chars.next()
        {
            let Location { line, column } = place;
            place = if c == '\n' { Location::new(line + 1, 1) } else { Location::new(line, column + 1) };
        }
        text.len() - chars.as_str().len()
    };
    let significant = tokens.into_iter().filter(|token| !matches!(token.token, Token::Whitespace(_)));
    let lexemes = significant.map(|token| Lexeme {
        token: token.token,
        start: token.span.start,
        bytes: byte_at(token.span.start)..byte_at(token.span.end),
    });
    Ok(lexemes.collect())
}

/// How many of the tokens come before the `AND`, the `OR` or the closing bracket that ends a condition.
pub(super) fn condition_length(lexemes: &[Lexeme]) -> usize {
    let mut brackets = 0_usize;
    let mut cases = 0_usize;
    let mut betweens = 0_usize;
    for (place, lexeme) in lexemes.iter().enumerate() {
        let is_field = place > 0 && lexemes[place - 1].token == Token::Period;
        match &lexeme.token {
            Token::LParen | Token::LBracket | Token::LBrace => brackets += 1,
            Token::RParen | Token::RBracket | Token::RBrace if brackets == 0 => return place,
            Token::RParen | Token::RBracket | Token::RBrace => brackets -= 1,
            Token::Word(word) if brackets == 0 && !is_field => match word.keyword {
                Keyword::CASE => cases += 1,
                Keyword::END if cases > 0 => cases -= 1,
                _ if cases > 0 => {}
                Keyword::BETWEEN => betweens += 1,
                Keyword::AND if betweens > 0 => betweens -= 1,
                Keyword::AND | Keyword::OR => return place,
                _ => {}
            },
            _ => {}
        }
    }
    lexemes.len()
}

/// Whether two texts differ only in white space, comments and the case of words that are not in quotes.
pub(super) fn are_alike(first: &str, second: &str) -> bool {
    let (Ok(first), Ok(second)) = (tokenize(first), tokenize(second)) else { return false };
    let is_alike = |(first, second): (&Lexeme, &Lexeme)| match (&first.token, &second.token) {
        (Token::Word(first), Token::Word(second)) if first.quote_style.or(second.quote_style).is_none() => {
            first.value.to_lowercase() == second.value.to_lowercase()
        }
        (first, second) => first == second,
    };
    first.len() == second.len() && first.iter().zip(&second).all(is_alike)
}

/// The tokens as they were written, with one space for each gap.
pub(super) fn spelling(text: &str, lexemes: &[Lexeme]) -> String {
    let mut spelt = String::new();
    let mut last_end = None;
    for Lexeme { bytes, .. } in lexemes {
        if last_end.is_some_and(|end| end < bytes.start) {
            spelt.push(' ');
        }
        spelt.push_str(&text[bytes.clone()]);
        last_end = Some(bytes.end);
    }
    spelt
}
