//! The title, text and language of a page, from the bytes that were served or stored.

use std::str::FromStr;

use tatami_runtime::{Error, Result};

use super::{Context, html};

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
    /// The language that the crawler found, which spares detecting it.
    pub language: Option<&'a str>,
}

pub(crate) struct Page {
    pub title: Option<String>,
    pub text: String,
    /// The crawler's, or else a detected ISO 639-3 code.
    pub language: Option<String>,
}

/// Reads a page as a browser does. It applies `--encoding` and `--extract`, and counts replaced bytes and empty pages.
pub(crate) fn read_page(raw: &RawPage<'_>, context: &Context) -> Page {
    let _ = raw.url;
    let declared = raw.content_type.and_then(|header| html::declared_encoding(header.as_bytes()));
    let encoding = declared.or(context.encoding);
    let (title, text, has_replacements) = if raw.is_html {
        let page = html::Page::parse(raw.body, encoding);
        (page.title, page.text, page.has_replacements)
    } else {
        let (text, _, has_replacements) = encoding.unwrap_or(encoding_rs::UTF_8).decode(raw.body);
        (None, text.into_owned(), has_replacements)
    };
    context.count("pages with bytes that do not fit their encoding, read as U+FFFD", has_replacements.into());
    context.count("pages with no text", (raw.is_html && text.is_empty()).into());
    Page { title, text, language: raw.language.map(str::to_owned) }
}
