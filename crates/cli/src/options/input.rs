//! What is read, and how.

use clap::Args;
use tatami::formats::{
    Chunking, CsvOptions, DateOrder, DecimalMark, Extract, InputFormat, ReadOptions, Rejects, parse_types,
};
use tatami::{Dataset, Filter, Location, Resources, Result, Selection};

use super::Names;

#[derive(Args, Clone)]
pub struct SourceArgs {
    /// A .tatami file, a glob of them or a collection, on disk or at a URL (s3, gs, az, hf or https)
    pub source: String,
    /// Read this version of a collection
    #[arg(long, value_name = "VERSION")]
    pub at: Option<u64>,
}

impl SourceArgs {
    pub fn open(&self, resources: &Resources) -> Result<Dataset> {
        Dataset::open(&Location::parse(&self.source)?, self.at, resources)
    }
}

#[derive(Args)]
pub struct SelectionArgs {
    /// The columns to keep, in this order; _row and _file can be among them
    #[arg(long, value_name = "COL,...")]
    columns: Option<Names>,
    /// Keep the rows that pass this SQL filter, such as "status = 200 AND lang IN ('de', 'fr')"
    #[arg(long = "where", value_name = "EXPR", value_parser = Filter::parse, allow_hyphen_values = true)]
    filter: Option<Filter>,
}

impl SelectionArgs {
    pub fn selection(&self) -> Selection {
        Selection {
            columns: self.columns.clone().map(|names| names.0),
            filter: self.filter.clone(),
            ..Selection::default()
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Inputs in other formats")]
pub struct InputArgs {
    /// The format of every input [default: by its name or first bytes]
    #[arg(long, value_name = "NAME")]
    input_format: Option<InputFormat>,
    /// Read columns as these types, such as zip:string,price:float64
    #[arg(long, value_name = "COL:TYPE,...")]
    types: Option<String>,
    /// Set bad records aside in this file, where the first would otherwise stop the run
    #[arg(long, value_name = "FILE")]
    rejects: Option<String>,
    /// The encoding of text with no byte-order mark, such as windows-1252 [default: utf-8]
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// CSV: what separates cells, such as ';' or tab [default: found from the file]
    #[arg(long, value_name = "CHAR", value_parser = parse_delimiter)]
    delimiter: Option<u8>,
    /// CSV: double quotes are text, and enclose nothing
    #[arg(long)]
    no_quotes: bool,
    /// CSV: the first row names the columns
    #[arg(long, conflicts_with = "no_header")]
    header: bool,
    /// CSV: the first row is data
    #[arg(long)]
    no_header: bool,
    /// CSV: lines above the table
    #[arg(long, value_name = "N")]
    skip_lines: Option<usize>,
    /// CSV: a cell that means null, besides the empty one; can be repeated
    #[arg(long = "null", value_name = "TEXT", allow_hyphen_values = true)]
    nulls: Vec<String>,
    /// CSV: whether a row with no values is a row of nulls [default: keep, but for those that end the file]
    #[arg(long, value_name = "keep|skip", value_parser = parse_empty_rows)]
    empty_rows: Option<bool>,
    /// CSV: the decimal mark
    #[arg(long, value_name = "point|comma")]
    decimal: Option<DecimalMark>,
    /// CSV: whether 01/02/2024 starts with the day or the month
    #[arg(long, value_name = "dmy|mdy")]
    date_order: Option<DateOrder>,
    /// WARC: add the column body, with each capture as it was served
    #[arg(long)]
    bodies: bool,
    #[command(flatten)]
    text: TextArgs,
}

#[derive(Args)]
pub struct TextArgs {
    /// Web pages: all the text, or the main content as Markdown [default: all]
    #[arg(long, value_name = "all|main")]
    extract: Option<Extract>,
    /// Split the text into rows of at most this many words, at paragraph and sentence ends
    #[arg(long, value_name = "WORDS[:OVERLAP]")]
    chunk: Option<Chunking>,
    /// The column that --chunk splits [default: text]
    #[arg(long, value_name = "COL", requires = "chunk")]
    chunk_column: Option<String>,
}

impl TextArgs {
    pub fn options(&self) -> ReadOptions {
        let chunk = self.chunk.clone().map(|chunking| chunking.of_column(self.chunk_column.clone()));
        ReadOptions { extract: self.extract.unwrap_or_default(), chunk, ..ReadOptions::default() }
    }
}

impl InputArgs {
    /// `replace` allows the file for rejects to exist.
    pub fn options(&self, replace: bool) -> Result<ReadOptions> {
        let csv = CsvOptions {
            delimiter: self.delimiter,
            quotes: self.no_quotes.then_some(false),
            header: (self.header || self.no_header).then_some(self.header),
            skip_lines: self.skip_lines,
            nulls: self.nulls.clone(),
            keep_empty_rows: self.empty_rows,
            decimal: self.decimal,
            date_order: self.date_order,
        };
        Ok(ReadOptions {
            format: self.input_format,
            types: self.types.as_deref().map(parse_types).transpose()?.unwrap_or_default(),
            rejects: self
                .rejects
                .as_deref()
                .map(|name| Rejects::create(&Location::parse(name)?, replace))
                .transpose()?,
            encoding: self.encoding.clone(),
            bodies: self.bodies,
            csv,
            ..self.text.options()
        })
    }
}

fn parse_empty_rows(text: &str) -> Result<bool, &'static str> {
    matches!(text, "keep" | "skip").then_some(text == "keep").ok_or("the choices are keep and skip")
}

fn parse_delimiter(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        &[byte] => Ok(byte),
        _ => Err("a delimiter is one ASCII character, or tab"),
    }
}
