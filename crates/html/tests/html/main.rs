//! Pages as text, through the crate's public API.

#![allow(clippy::unwrap_used, clippy::panic)]

mod charset;
mod content;
mod language;
mod markdown;
mod text;

use tatami_html::{Origin, Page};

fn page(html: &str) -> Page {
    Page::parse(html.as_bytes(), &Origin::default())
}
