//! Prints one library's text for each page, as a JSON string on a line.
//!
//! usage: peers dom_smoothie|rs-trafilatura|html5ever-tokenizer PAGE...

use std::{env, fs};

use dom_smoothie::{Config, Readability, TextMode};
use html5ever::tokenizer::{BufferQueue, Token, TokenSink, TokenSinkResult, Tokenizer};

fn main() {
    let mut arguments = env::args().skip(1);
    let extract = match arguments.next().as_deref() {
        Some("dom_smoothie") => dom_smoothie,
        Some("rs-trafilatura") => rs_trafilatura,
        Some("html5ever-tokenizer") => tokenize,
        other => panic!("there is no library {other:?}"),
    };
    for path in arguments {
        let page = fs::read(path).unwrap();
        let text = std::panic::catch_unwind(|| extract(&String::from_utf8_lossy(&page)));
        println!("{}", serde_json::Value::from(text.ok().flatten()));
    }
}

fn dom_smoothie(html: &str) -> Option<String> {
    let config = Config { text_mode: TextMode::Formatted, ..Config::default() };
    Some(Readability::new(html, None, Some(config)).ok()?.parse().ok()?.text_content.into())
}

fn rs_trafilatura(html: &str) -> Option<String> {
    Some(rs_trafilatura::extract(html).ok()?.content_text)
}

/// Builds no tree and no text, so it is the least that reading a page with this tokenizer can cost.
fn tokenize(html: &str) -> Option<String> {
    let input = BufferQueue::default();
    input.push_back(html.into());
    let tokenizer = Tokenizer::new(Discard, Default::default());
    let _ = tokenizer.feed(&input);
    tokenizer.end();
    None
}

struct Discard;

impl TokenSink for Discard {
    type Handle = ();

    fn process_token(&self, token: Token, _: u64) -> TokenSinkResult<()> {
        use html5ever::tokenizer::{TagKind::StartTag, states::RawKind};
        match token {
            Token::TagToken(tag) if tag.kind == StartTag && &*tag.name == "script" => {
                TokenSinkResult::RawData(RawKind::ScriptData)
            }
            Token::TagToken(tag) if tag.kind == StartTag && &*tag.name == "style" => {
                TokenSinkResult::RawData(RawKind::Rawtext)
            }
            _ => TokenSinkResult::Continue,
        }
    }
}
