//! Hits for a person to read: a heading, an address, the snippet with its matches highlighted, and the other columns.

use std::io::Write;

use anstyle::{AnsiColor, Style};
use console::truncate_str;
use tatami::arrow::array::RecordBatch;
use tatami::arrow::util::display::{ArrayFormatter, FormatOptions};
use tatami::internal::SCORE_COLUMN;
use tatami::{Dataset, Hit, Ranks, Result, SearchRequest, Snippet, WordScore};

use crate::terminal::{self, BOLD, DIM, escaped};

/// Hits are fetched this many at a time, so that a large k does not hold every page.
const FETCH_ROWS: usize = 2048;
const MATCH: Style = AnsiColor::Yellow.on_default().bold();
const ADDRESS: Style = AnsiColor::Green.on_default();
const INDENT: &str = "    ";
const MIN_WIDTH: usize = 40;
const MAX_WIDTH: usize = 120;
/// The room that a heading leaves for the score.
const SCORE_WIDTH: usize = 8;
/// The most that is shown of any other column.
const DETAIL_WIDTH: usize = 32;

pub fn print(dataset: &Dataset, request: &SearchRequest, hits: &[Hit]) -> Result<()> {
    // The words' scores get lines of their own, in place of a column.
    let searcher = dataset.searcher(SearchRequest { explain: false, ..request.clone() });
    let is_by_vector = searcher.is_by_vector()?;
    let ranks = if request.explain && is_by_vector { searcher.ranks(hits)? } else { Vec::new() };
    // Similarities and fused ranks lie closer together than BM25F scores.
    let decimals = if is_by_vector { 4 } else { 2 };
    let mut rank = request.offset;
    for hits in hits.chunks(FETCH_ROWS) {
        let mut rows = searcher.rows_and_snippets(hits)?;
        if request.plain {
            rows.snippets.iter_mut().for_each(|snippet| snippet.marks.clear());
        }
        let mut out = Vec::new();
        for (row, hit) in hits.iter().enumerate() {
            rank += 1;
            write_hit(&mut out, rank, hit, decimals, HitCells::of(&rows.columns, row)?, rows.snippets.get(row))?;
            if let Some(ranks) = ranks.get(rank - request.offset - 1) {
                write_ranks(&mut out, ranks)?;
            }
            if request.explain {
                write_word_scores(&mut out, &searcher.explain(hit.row)?)?;
            }
            writeln!(out)?;
        }
        anstream::stdout().write_all(&out)?;
    }
    Ok(())
}

/// The names and texts of a row's columns that are not empty, and have not been shown yet.
struct HitCells<'a>(Vec<(&'a str, String)>);

impl<'a> HitCells<'a> {
    fn of(batch: &'a RecordBatch, row: usize) -> Result<Self> {
        let mut cells = Vec::new();
        for (field, column) in batch.schema_ref().fields().iter().zip(batch.columns()) {
            let text = ArrayFormatter::try_new(column, &FormatOptions::default())?.value(row).try_to_string()?;
            if !text.is_empty() && field.name() != SCORE_COLUMN {
                cells.push((field.name().as_str(), text));
            }
        }
        Ok(Self(cells))
    }

    /// Takes out the first of `names` that the row has.
    fn take(&mut self, names: &[&str]) -> Option<String> {
        let find = |name: &&str| self.0.iter().position(|(column, _)| column.eq_ignore_ascii_case(name));
        let index = names.iter().find_map(find)?;
        Some(self.0.remove(index).1)
    }
}

fn write_hit(
    out: &mut Vec<u8>,
    rank: usize,
    hit: &Hit,
    decimals: usize,
    mut cells: HitCells<'_>,
    snippet: Option<&Snippet>,
) -> Result<()> {
    let width = terminal::width().clamp(MIN_WIDTH, MAX_WIDTH) - INDENT.len();
    let heading =
        cells.take(&["title", "name", "subject", "url", "path"]).unwrap_or_else(|| format!("row {}", hit.row));
    let heading = fitted(&heading, width - SCORE_WIDTH);
    writeln!(out, "{rank:>2}. {BOLD}{heading}{BOLD:#}  {DIM}{:.decimals$}{DIM:#}", hit.score)?;
    if let Some(address) = cells.take(&["url", "path"]) {
        writeln!(out, "{INDENT}{ADDRESS}{}{ADDRESS:#}", fitted(&address, width))?;
    }
    if let Some(snippet) = snippet.filter(|snippet| !snippet.text.is_empty()) {
        let options = textwrap::Options::new(width + INDENT.len()).initial_indent(INDENT).subsequent_indent(INDENT);
        writeln!(out, "{}", textwrap::fill(&highlighted(snippet), options))?;
    }
    let details: Vec<_> = cells.0.iter().map(|(name, text)| format!("{name}={}", fitted(text, DETAIL_WIDTH))).collect();
    Ok(writeln!(out, "{INDENT}{DIM}{}{DIM:#}", fitted(&details.join("  "), width))?)
}

fn write_ranks(out: &mut Vec<u8>, ranks: &Ranks) -> Result<()> {
    let by_text = ranks.text_rank.map(|rank| format!("rank {rank} by text"));
    let by_vector = ranks.vector_rank.zip(ranks.similarity);
    let by_vector = by_vector.map(|(rank, similarity)| format!("rank {rank} by vector, at {similarity:.4}"));
    Ok(writeln!(out, "{INDENT}{}", Vec::from_iter(by_text.into_iter().chain(by_vector)).join("; "))?)
}

fn write_word_scores(out: &mut Vec<u8>, words: &[WordScore]) -> Result<()> {
    for WordScore { word, score, idf, times } in words {
        writeln!(out, "{INDENT}{score:8.4}  {}  {DIM}idf {idf:.4}, {times} in the query{DIM:#}", escaped(word))?;
    }
    Ok(())
}

fn fitted(text: &str, width: usize) -> String {
    truncate_str(&escaped(text), width, "…").into_owned()
}

/// The snippet with its matches in colour or, where there is none, in brackets.
fn highlighted(snippet: &Snippet) -> String {
    let mut text = String::new();
    let mut written = 0;
    for mark in &snippet.marks {
        text += &escaped(&snippet.text[written..mark.start]);
        let matched = escaped(&snippet.text[mark.clone()]);
        text += &if terminal::has_colour() { format!("{MATCH}{matched}{MATCH:#}") } else { format!("«{matched}»") };
        written = mark.end;
    }
    text += &escaped(&snippet.text[written..]);
    text
}
