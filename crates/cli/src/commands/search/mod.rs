//! `tatami search`.

mod batch;
mod listing;

use std::io::{self, IsTerminal, Write};

use clap::{Args, ValueEnum};
use serde_json::json;
use tatami::formats::{Codec, JsonRows, OutputFormat};
use tatami::{Dataset, Error, Filter, Format, MatchMode, Ranking, Resources, Result, Rows, Searcher, Stats};

use crate::options::{Names, SourceArgs, print_rows, print_stats};
use crate::terminal;

/// Hits are fetched this many at a time, so that a large k does not hold every page.
const FETCH_ROWS: usize = 2048;

#[derive(Args, Clone)]
pub struct Search {
    #[command(flatten)]
    source: SourceArgs,
    /// Words, "phrases", +required, -excluded, field:word, prefix*, AND, OR, NOT and (groups)
    #[arg(required_unless_present = "queries", conflicts_with = "queries", allow_hyphen_values = true)]
    query: Option<String>,
    /// A file with one query a line, each perhaps after an id and a tab; - for stdin
    #[arg(long, value_name = "FILE")]
    queries: Option<String>,
    /// How many hits to give
    #[arg(short, value_name = "N", default_value_t = 10)]
    k: usize,
    /// Skip this many of the best hits
    #[arg(long, value_name = "N", default_value_t = 0)]
    offset: usize,
    /// Give the exact number of matches in place of hits
    #[arg(long, conflicts_with = "explain")]
    count: bool,
    /// Search only the rows that pass this SQL filter
    #[arg(long = "where", value_name = "EXPR", value_parser = Filter::parse, allow_hyphen_values = true)]
    filter: Option<Filter>,
    /// The columns to give after _score and _row [default: _snippet and the short columns]
    #[arg(long, value_name = "COL,...")]
    columns: Option<Names>,
    /// Turn operators off, and match any of the words, all of them, or their sequence
    #[arg(long = "match", value_name = "any|all|phrase")]
    mode: Option<MatchMode>,
    /// How quickly repeats of a word stop adding to the score
    #[arg(long, value_name = "X", default_value_t = Ranking::default().k1)]
    k1: f32,
    /// How much a field's length counts, from 0 to 1
    #[arg(long, value_name = "X", default_value_t = Ranking::default().b)]
    b: f32,
    /// [default: table on a terminal, jsonl in a pipe]
    #[arg(long, value_name = "NAME")]
    format: Option<HitFormat>,
    /// The column that names rows in a TREC run
    #[arg(long, value_name = "COL", default_value = tatami::ROW_COLUMN)]
    id_column: String,
    /// Show the parsed query, and each hit's score word by word
    #[arg(long, conflicts_with = "queries")]
    explain: bool,
    /// End stderr with a JSON line that says what was read
    #[arg(long)]
    stats: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum HitFormat {
    Jsonl,
    Table,
    Trec,
}

impl Search {
    pub fn run(&self, resources: &Resources) -> Result<()> {
        // The query may start with `-`, so a mistyped flag would be searched for.
        if let Some(flag) =
            self.query.as_ref().filter(|query| query.starts_with("--") && !std::env::args_os().any(|arg| arg == "--"))
        {
            return Err(
                Error::usage(format_args!("there is no flag {flag}")).with_hint("to search for it, put -- before it")
            );
        }
        let dataset = tatami::open_for_search(&self.source.source, self.source.at, resources)?;
        dataset.index_spec()?;
        terminal::end_bar(resources);
        let rows = match (&self.queries, self.query.clone().unwrap_or_default()) {
            (Some(file), _) => batch::answer(self, &dataset, file, tatami::read_lines(file)?)?,
            (None, query) if self.format == Some(HitFormat::Trec) => {
                batch::answer(self, &dataset, "the query", std::iter::once(Ok((1, format!("1\t{query}")))))?
            }
            (None, query) => self.answer(&dataset, &query)?,
        };
        if self.stats { print_stats(Stats { rows, ..dataset.stats() }, resources) } else { Ok(()) }
    }

    fn searcher<'a>(&self, dataset: &'a Dataset, query: &'a str) -> Searcher<'a> {
        let searcher =
            dataset.search(query).mode(self.mode.unwrap_or_default()).offset(self.offset).k1(self.k1).b(self.b);
        let searcher = self.filter.iter().cloned().fold(searcher, Searcher::filter);
        self.columns.iter().map(|names| &names.0).fold(searcher, Searcher::columns)
    }

    /// Prints one query's answer, and returns the number of rows.
    fn answer(&self, dataset: &Dataset, text: &str) -> Result<u64> {
        let (searcher, resources) = (self.searcher(dataset, text), dataset.resources());
        let query = searcher.query()?;
        for name in query.unknown_fields().iter().filter(|name| dataset.schema().index_of(name).is_ok()) {
            resources.note(format_args!(
                "hint: {name} is not indexed, so \"{name}:\" is searched as text; --where filters by it"
            ));
        }
        if self.count {
            let count = searcher.count()?;
            writeln!(io::stdout(), "{count}")?;
            return Ok(count);
        }
        let hits = searcher.hits(self.k)?;
        let as_table = self.format.map_or(io::stdout().is_terminal(), |format| format == HitFormat::Table);
        if self.explain {
            resources.note(format_args!("query: {query}"));
        }
        if hits.is_empty() {
            // A misspelt column is an error even when nothing matches.
            let _ = searcher.rows(&hits)?;
            if as_table {
                resources.note("no row matches");
            }
        } else if as_table && self.columns.is_some() && !self.explain {
            let batches: Vec<_> = hits.chunks(FETCH_ROWS).map(|hits| searcher.rows(hits)).collect::<Result<_>>()?;
            let mut rows = Rows::new(batches[0].schema(), batches.into_iter().map(Ok));
            print_rows(&mut rows, Some(Format::Other(OutputFormat::Table, Codec::None)), resources)?;
            return Ok(hits.len() as u64);
        }
        for (chunk, hits) in hits.chunks(FETCH_ROWS).enumerate() {
            let (batch, mut out) = (searcher.rows(hits)?, Vec::new());
            let json = JsonRows::new(&batch)?;
            for (row, hit) in hits.iter().enumerate() {
                let words = self.explain.then(|| searcher.explain(hit.row)).transpose()?;
                if as_table {
                    let rank = self.offset + chunk * FETCH_ROWS + row + 1;
                    listing::write_hit(&mut out, rank, hit, &batch, row, words.as_deref())?;
                } else {
                    out.push(b'{');
                    json.write_fields(row, &mut out);
                    if let Some(words) = words {
                        write!(out, ",\"_explain\":{}", json!({"query": query.to_string(), "words": words}))?;
                    }
                    out.extend(b"}\n");
                }
            }
            if as_table { anstream::stdout().write_all(&out)? } else { terminal::print(&out)? }
        }
        Ok(hits.len() as u64)
    }
}
