//! The options of a `COPY` as PostgreSQL and DuckDB write them: `TO 'out' (FORMAT parquet, PARTITION_BY (lang))`.
//!
//! DataFusion's parser knows only `STORED AS` and `OPTIONS`, so such a list is taken off before it sees the statement.

use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};
use tatami_runtime::{Error, Result, names};

use super::{ScriptCursor, tokens};

/// The statement up to any such list, and the options, with their names in lower case.
pub(super) fn split_options(text: &str) -> Result<(&str, Vec<(String, String)>)> {
    let (mut tokens, is_whole) = tokens(text);
    tokens.pop_if(|last| last.token == Token::SemiColon);
    let is = |token: &TokenWithSpan, keyword| matches!(&token.token, Token::Word(word) if word.keyword == keyword);
    let is_copy = is_whole && tokens.first().is_some_and(|first| is(first, Keyword::COPY));
    let (Some(open), true) = (start_of_last_group(&tokens), is_copy) else { return Ok((text, Vec::new())) };
    let start = match &tokens[..open] {
        [.., to, _, with] if is(to, Keyword::TO) && is(with, Keyword::WITH) => with,
        [.., to, _] if is(to, Keyword::TO) => &tokens[open],
        _ => return Ok((text, Vec::new())),
    };
    let mut depth = 0;
    let items = tokens[open + 1..tokens.len() - 1].split(|token| {
        depth += nesting(&token.token);
        depth == 0 && token.token == Token::Comma
    });
    let options = items.map(option).collect::<Result<_>>()?;
    Ok((ScriptCursor::new(text).take_until(start.span.start), options))
}

fn nesting(token: &Token) -> i32 {
    i32::from(*token == Token::LParen) - i32::from(*token == Token::RParen)
}

/// Where the parentheses open, if the tokens end with some.
fn start_of_last_group(tokens: &[TokenWithSpan]) -> Option<usize> {
    let mut depth = 0;
    let start = tokens.iter().rposition(|token| {
        depth += nesting(&token.token);
        depth == 0
    });
    start.filter(|&start| tokens[start].token == Token::LParen)
}

/// `NAME`, which means true, `NAME value` or `NAME (name, ...)`.
fn option(tokens: &[TokenWithSpan]) -> Result<(String, String)> {
    let tokens: Vec<&Token> = tokens.iter().map(|token| &token.token).collect();
    let read = || {
        let (Token::Word(name), rest) = tokens.split_first()? else { return None };
        let value = match rest {
            [] => "true".to_owned(),
            [value] => text_of(value)?,
            [Token::LParen, list @ .., Token::RParen] => {
                let items = list.split(|token| **token == Token::Comma).map(|item| match item {
                    [only] => Some(names::quote(&text_of(only)?).to_string()),
                    _ => None,
                });
                items.collect::<Option<Vec<_>>>()?.join(",")
            }
            _ => return None,
        };
        Some((name.value.to_lowercase(), value))
    };
    read().ok_or_else(|| {
        let written: Vec<String> = tokens.iter().map(ToString::to_string).collect();
        Error::usage(format_args!("\"{:.80}\" is not an option of COPY", written.join(" ")))
            .with_hint("write each as a name and a value: (FORMAT parquet, SHARD_SIZE '1GB', PARTITION_BY (lang))")
    })
}

fn text_of(token: &Token) -> Option<String> {
    match token {
        Token::Word(word) if matches!(word.keyword, Keyword::TRUE | Keyword::FALSE) => Some(word.value.to_lowercase()),
        Token::Word(word) => Some(word.value.clone()),
        Token::SingleQuotedString(text) | Token::Number(text, _) => Some(text.clone()),
        _ => None,
    }
}
