//! `tatami search`.

mod listing;

use std::io::{self, IsTerminal, Write};

use clap::{Args, ValueEnum};
use tatami::arrow::array::RecordBatch;
use tatami::formats::{Codec, OutputFormat};
use tatami::internal::JsonRows;
use tatami::{
    Dataset, Error, Filter, Format, Hit, MatchMode, QueryRun, Resources, Result, Rows, RunFormat, RunQuery,
    SearchRequest, Searcher, Stats,
};

use crate::options::{Names, SourceArgs, print_rows, print_stats};
use crate::terminal;

#[derive(Args)]
pub struct SearchCommand {
    #[command(flatten)]
    source: SourceArgs,
    /// Words, "phrases", +required, -excluded, field:word, prefix*, AND, OR, NOT and (groups)
    #[arg(required_unless_present = "queries", conflicts_with = "queries", allow_hyphen_values = true)]
    query: Option<String>,
    /// A file with one query a line, each perhaps after an id and a tab; - for stdin
    #[arg(long, value_name = "FILE")]
    queries: Option<String>,
    /// How many hits to give
    #[arg(short, value_name = "N", default_value_t = SearchRequest::default().k)]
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
    /// How slowly repeats of a word stop adding to the score
    #[arg(long, value_name = "X", default_value_t = SearchRequest::default().k1)]
    k1: f32,
    /// How much a field's length counts, from 0 to 1
    #[arg(long, value_name = "X", default_value_t = SearchRequest::default().b)]
    b: f32,
    /// [default: table on a terminal, jsonl in a pipe]
    #[arg(long, value_name = "NAME")]
    format: Option<HitFormat>,
    /// The column that names rows in a TREC run
    #[arg(long, value_name = "COL", default_value = tatami::internal::ROW_COLUMN)]
    id_column: String,
    /// Show the parsed query, and each hit's score word by word
    #[arg(long)]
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

impl SearchCommand {
    pub fn run(&self, resources: &Resources) -> Result<()> {
        self.refuse_mistyped_flag()?;
        let request = self.request();
        request.validate()?;
        let dataset = tatami::internal::open_for_search(&self.source.source, self.source.at, resources)?;
        dataset.index_spec()?;
        terminal::end_bar(resources);
        let rows = if let Some(file) = &self.queries {
            QueryRun::new(request, self.run_format()?)?.answer_file(&dataset, file, terminal::print)?
        } else if self.format == Some(HitFormat::Trec) {
            let query = RunQuery { ordinal: 1, id: None, text: request.query.clone() };
            let answer = QueryRun::new(request, self.run_format()?)?.answer(&dataset, &query)?;
            terminal::print(&answer.lines)?;
            answer.rows
        } else {
            self.answer(&dataset, request)?
        };
        if self.stats { print_stats(Stats { rows, ..dataset.stats() }, resources) } else { Ok(()) }
    }

    /// The query may start with `-`, so a mistyped flag would be searched for.
    fn refuse_mistyped_flag(&self) -> Result<()> {
        match &self.query {
            Some(flag) if flag.starts_with("--") && !std::env::args_os().any(|arg| arg == "--") => {
                let error = Error::usage(format_args!("there is no flag {flag}"));
                Err(error.with_hint("to search for it, put -- before it"))
            }
            _ => Ok(()),
        }
    }

    /// Every field is named, so that a new option does not compile until it has a flag.
    fn request(&self) -> SearchRequest {
        SearchRequest {
            query: self.query.clone().unwrap_or_default(),
            k: self.k,
            filter: self.filter.clone(),
            columns: self.columns.clone().map(|names| names.0),
            count: self.count,
            offset: self.offset,
            mode: self.mode.unwrap_or_default(),
            k1: self.k1,
            b: self.b,
            explain: self.explain,
        }
    }

    fn run_format(&self) -> Result<RunFormat> {
        match self.format {
            None | Some(HitFormat::Jsonl) => Ok(RunFormat::Jsonl),
            Some(HitFormat::Trec) => Ok(RunFormat::Trec { id_column: self.id_column.clone() }),
            Some(HitFormat::Table) => Err(Error::usage("--queries writes jsonl or trec")),
        }
    }

    /// Prints one query's answer, and returns the number of rows.
    fn answer(&self, dataset: &Dataset, request: SearchRequest) -> Result<u64> {
        let resources = dataset.resources();
        let searcher = dataset.searcher(request);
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
        let is_for_a_person = match self.format {
            Some(format) => format == HitFormat::Table,
            None => io::stdout().is_terminal(),
        };
        if self.explain {
            resources.note(format_args!("query: {query}"));
        }
        if hits.is_empty() {
            // A misspelt column is an error even when nothing matches.
            let _ = searcher.rows(&hits)?;
            if is_for_a_person {
                resources.note("no row matches");
            }
        } else if !is_for_a_person {
            print_json_lines(&searcher, &hits, resources)?;
        } else if self.columns.is_some() && !self.explain {
            print_table(&searcher, &hits, resources)?;
        } else {
            listing::print(dataset, searcher.request(), &hits)?;
        }
        Ok(hits.len() as u64)
    }
}

fn print_json_lines(searcher: &Searcher<'_>, hits: &[Hit], resources: &Resources) -> Result<()> {
    let to_lines = |batch: RecordBatch| {
        let rows = JsonRows::new(&batch)?;
        let mut lines = Vec::new();
        for row in 0..batch.num_rows() {
            rows.write_row(row, &mut lines);
            lines.push(b'\n');
        }
        Ok(lines)
    };
    resources.stream(searcher.batches(hits)?, to_lines).try_for_each(|lines| Ok(terminal::print(&lines?)?))
}

fn print_table(searcher: &Searcher<'_>, hits: &[Hit], resources: &Resources) -> Result<()> {
    let mut rows = Rows::new(searcher.rows(&[])?.schema(), searcher.batches(hits)?);
    print_rows(&mut rows, Some(Format::Other(OutputFormat::Table, Codec::None)), resources)
}
