//! Hits for a person to read: a heading, an address, the snippet with its matches lit, and the other columns.

use std::io::Write;

use anstyle::{AnsiColor, Style};
use console::truncate_str;
use tatami::arrow::array::RecordBatch;
use tatami::arrow::util::display::{ArrayFormatter, FormatOptions};
use tatami::{Hit, Result, SCORE_COLUMN, SNIPPET_COLUMN, WordScore};

use crate::terminal::{self, BOLD, DIM, escaped};

const MATCH: Style = AnsiColor::Yellow.on_default().bold();
const ADDRESS: Style = AnsiColor::Green.on_default();
const INDENT: &str = "    ";
const MAX_WIDTH: usize = 120;
const DETAIL_WIDTH: usize = 32;

pub fn write_hit(
    out: &mut Vec<u8>,
    rank: usize,
    hit: &Hit,
    batch: &RecordBatch,
    row: usize,
    words: Option<&[WordScore]>,
) -> Result<()> {
    let width = terminal::width().clamp(40, MAX_WIDTH) - INDENT.len();
    let mut cells = Vec::new();
    for (field, column) in batch.schema_ref().fields().iter().zip(batch.columns()) {
        let text = ArrayFormatter::try_new(column, &FormatOptions::default())?.value(row).try_to_string()?;
        cells.extend((!text.is_empty()).then_some((field.name().as_str(), text)));
    }
    let mut remove = |names: &[&str]| {
        let place =
            names.iter().find_map(|name| cells.iter().position(|(column, _)| column.eq_ignore_ascii_case(name)))?;
        Some(cells.remove(place).1)
    };
    let fitted = |text: &str, width| truncate_str(&escaped(text), width, "…").into_owned();
    remove(&[SCORE_COLUMN]);
    let heading = remove(&["title", "name", "subject", "url", "path"]).unwrap_or_else(|| format!("row {}", hit.row));
    writeln!(out, "{rank:>2}. {BOLD}{}{BOLD:#}  {DIM}{:.2}{DIM:#}", fitted(&heading, width - 8), hit.score)?;
    if let Some(address) = remove(&["url", "path"]) {
        writeln!(out, "{INDENT}{ADDRESS}{}{ADDRESS:#}", fitted(&address, width))?;
    }
    if let Some(snippet) = remove(&[SNIPPET_COLUMN]) {
        let options = textwrap::Options::new(width + INDENT.len()).initial_indent(INDENT).subsequent_indent(INDENT);
        writeln!(out, "{}", textwrap::fill(&lit(&snippet), options))?;
    }
    let details: Vec<_> = cells.iter().map(|(name, text)| format!("{name}={}", fitted(text, DETAIL_WIDTH))).collect();
    writeln!(out, "{INDENT}{DIM}{}{DIM:#}", fitted(&details.join("  "), width))?;
    for word in words.into_iter().flatten() {
        let WordScore { word, score, idf, times } = word;
        writeln!(out, "{INDENT}{score:8.4}  {}  {DIM}idf {idf:.4}, {times} in the query{DIM:#}", escaped(word))?;
    }
    Ok(writeln!(out)?)
}

/// Turns a snippet's `<mark>` into colour or, where there is none, into brackets.
fn lit(snippet: &str) -> String {
    let (on, off) =
        if terminal::has_colour() { (format!("{MATCH}"), format!("{MATCH:#}")) } else { ("«".into(), "»".into()) };
    html_escape::decode_html_entities(&escaped(snippet).replace("<mark>", &on).replace("</mark>", &off)).into_owned()
}
