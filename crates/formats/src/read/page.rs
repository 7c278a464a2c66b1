//! The title, text and language of a page, from the bytes that were served or stored.

use std::str::FromStr;

use tatami_html::{Origin, decode_text, detect_language};
use tatami_runtime::{Error, Result};

use super::ReadContext;

/// Which of a web page's text is read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Extract {
    /// All that a browser shows, with a line for each block.
    #[default]
    All,
    /// The main content, as Markdown, without the menus, banners and footers around it.
    Main,
}

impl FromStr for Extract {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name.to_ascii_lowercase().as_str() {
            "all" => Ok(Self::All),
            "main" => Ok(Self::Main),
            _ => Err(Error::usage(format_args!("the text to extract is \"all\" or \"main\", not {name:?}"))),
        }
    }
}

/// A page as it came.
pub(crate) struct RawPage<'a> {
    /// With no transfer or content encoding.
    pub body: &'a [u8],
    /// Whether it is markup to be parsed. Other text is only decoded.
    pub is_html: bool,
    /// The whole `Content-Type` header, with its parameters.
    pub content_type: Option<&'a str>,
    pub url: Option<&'a str>,
    /// Whether its language is to be detected.
    pub needs_language: bool,
}

pub(crate) struct Page {
    pub title: Option<String>,
    pub text: String,
    /// An ISO 639-3 code, if one was asked for and the detector is sure.
    pub language: Option<&'static str>,
}

/// Reads a page as a browser does. It applies `--encoding` and `--extract`, and counts replaced bytes and empty pages.
pub(crate) fn read_page(raw: &RawPage<'_>, context: &ReadContext) -> Page {
    // The context has no encoding if the user named UTF-8.
    let fallback = context.options.encoding.as_ref().map(|_| context.encoding.unwrap_or(encoding_rs::UTF_8));
    let origin = Origin { content_type: raw.content_type, url: raw.url, fallback };
    let (title, text, replacements) = if raw.is_html {
        let page = tatami_html::Page::parse(raw.body, &origin);
        let text = match context.options.extract {
            Extract::All => page.text(),
            Extract::Main => page.main_content(),
        };
        (page.title(), text, page.replacements())
    } else {
        let decoded = decode_text(raw.body, &origin);
        (None, decoded.text.into_owned(), decoded.replacements)
    };
    context.count("byte sequences that do not fit their page's encoding, read as U+FFFD", replacements as u64);
    context.count("pages with no text", (raw.is_html && text.is_empty()).into());
    let language = if raw.needs_language { detect_language(&text) } else { None };
    Page { title, text, language }
}
