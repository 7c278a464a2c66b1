//! The text of web pages: all that a browser shows, or the main content as Markdown.
//!
//! ```
//! use tatami_html::{Origin, Page};
//!
//! let page = Page::parse(b"<title>Tides</title><h1>High water</h1><p>At noon", &Origin::default());
//! assert_eq!(page.title().as_deref(), Some("Tides"));
//! assert_eq!(page.text(), "High water\nAt noon");
//! assert_eq!(page.main_content(), "# High water\n\nAt noon");
//! ```
//!
//! | Module | Question |
//! | --- | --- |
//! | `charset` | Which encoding are the bytes in? |
//! | `parse` | Which tree does a browser build from the markup? |
//! | `outline` | Which of its nodes are shown, and as what? |
//! | `content` | Which of those are the main content? |
//! | `write` | How do they read as plain text, and as Markdown? |
//! | `language` | Which language is a text in? |

mod charset;
mod content;
mod language;
mod outline;
mod parse;
mod write;

pub use charset::{Decoded, Origin, decode_text};
pub use language::detect_language;

use crate::content::Content;
use crate::outline::Outline;
use crate::parse::Tree;

/// A parsed HTML page.
pub struct Page {
    tree: Tree,
    replacements: usize,
}

impl Page {
    /// Decodes and parses a page as a browser without scripts does. Any bytes give a page.
    ///
    /// Time and memory are linear in the size. What lies past the first gigabyte is not read.
    pub fn parse(bytes: &[u8], origin: &Origin<'_>) -> Self {
        // Offsets are 32 bits wide, and a byte can decode to three.
        let (tree, replacements) = charset::parse_html(&bytes[..bytes.len().min(1 << 30)], origin);
        Self { tree, replacements }
    }

    /// How many times bytes that did not fit the encoding became U+FFFD.
    pub fn replacements(&self) -> usize {
        self.replacements
    }

    /// The text of `<title>`, unless it is missing or blank.
    pub fn title(&self) -> Option<String> {
        let words: Vec<&str> = self.tree.title()?.split_ascii_whitespace().collect();
        Some(words.join(" ")).filter(|title| !title.is_empty())
    }

    /// All the text that is shown, with a line for each block.
    pub fn text(&self) -> String {
        write::plain(&Outline::of(&self.tree))
    }

    /// The main content as Markdown, with its headings, lists, quotations, tables and code.
    ///
    /// If nothing on the page is found to be content, it is all that is shown.
    pub fn main_content(&self) -> String {
        let outline = Outline::of(&self.tree);
        let markdown = write::markdown(&outline, &Content::select(&outline));
        if markdown.is_empty() { write::markdown(&outline, &Content::everything(&outline)) } else { markdown }
    }
}
