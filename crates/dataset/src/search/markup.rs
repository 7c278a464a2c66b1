//! The `_snippet` column. This is the only place where a search makes HTML: all else works on a [`Snippet`]'s text and
//! marks, and so can an interface that shows matches in another way.

use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray};
use tatami_search::Snippet;

/// A hit's best passage, as HTML: the text is escaped, and each match stands in `<mark>`. Or on request, as plain text.
pub const SNIPPET_COLUMN: &str = "_snippet";

/// The values of that column.
pub fn snippet_column(snippets: &[Snippet], is_plain: bool) -> ArrayRef {
    if is_plain {
        return Arc::new(StringArray::from_iter_values(snippets.iter().map(|snippet| &snippet.text)));
    }
    Arc::new(StringArray::from_iter_values(snippets.iter().map(html)))
}

fn html(snippet: &Snippet) -> String {
    // Room for the tags of a few matches.
    let mut html = String::with_capacity(snippet.text.len() + 64);
    let mut written = 0;
    for mark in &snippet.marks {
        html_escape::encode_text_to_string(&snippet.text[written..mark.start], &mut html);
        html.push_str("<mark>");
        html_escape::encode_text_to_string(&snippet.text[mark.clone()], &mut html);
        html.push_str("</mark>");
        written = mark.end;
    }
    html_escape::encode_text_to_string(&snippet.text[written..], &mut html);
    html
}
