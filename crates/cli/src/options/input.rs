//! What is read, and how.

use clap::Args;
use serde::Serialize;
use tatami::collection::Version;
use tatami::{Dataset, Location, NamedOptions, ReadRequest, Resources, Result};

use super::fill;

#[derive(Args)]
pub struct SourceArgs {
    /// A .tatami file, a glob of them or a collection, on disk or at a URL (s3, gs, az, hf or https)
    pub source: String,
    /// Read this version of a collection, by its number or a tag
    #[arg(long, value_name = "VERSION")]
    pub at: Option<Version>,
}

impl SourceArgs {
    pub fn open(&self, resources: &Resources) -> Result<Dataset> {
        Dataset::open(&Location::parse(&self.source)?, self.version(resources)?, resources)
    }

    pub fn version(&self, resources: &Resources) -> Result<Option<u64>> {
        version_number(&self.source, self.at.as_ref(), resources)
    }
}

/// The number of a version of the collection `source`, if one is given.
pub fn version_number(source: &str, version: Option<&Version>, resources: &Resources) -> Result<Option<u64>> {
    version.map(|version| version.number_in(&Location::parse(source)?, resources)).transpose()
}

#[derive(Args, Default, Serialize)]
pub struct SelectionArgs {
    /// The columns to keep, in this order; _row and _file can be among them
    #[arg(long, value_name = "COL,...")]
    columns: Option<String>,
    /// Keep the rows that pass this SQL filter, such as "status = 200 AND lang IN ('de', 'fr')"
    #[arg(long = "where", value_name = "EXPR", allow_hyphen_values = true)]
    #[serde(rename = "where")]
    filter: Option<String>,
}

#[derive(Args, Serialize)]
#[command(next_help_heading = "Inputs in other formats")]
pub struct InputArgs {
    /// The format of every input [default: by its name or first bytes]
    #[arg(long, value_name = "NAME")]
    input_format: Option<String>,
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
    #[arg(long, value_name = "CHAR")]
    delimiter: Option<String>,
    /// CSV: double quotes are text, and enclose nothing
    #[arg(long)]
    no_quotes: bool,
    /// CSV: the first row names the columns
    #[arg(long, conflicts_with = "no_header")]
    header: bool,
    /// CSV: the first row is data
    #[arg(long)]
    #[serde(skip)]
    no_header: bool,
    /// CSV: lines above the table
    #[arg(long, value_name = "N")]
    skip_lines: Option<String>,
    /// CSV: a cell that means null, besides the empty one; can be repeated
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    null: Vec<String>,
    /// CSV: whether a row with no values is a row of nulls [default: keep, but for those that end the file]
    #[arg(long, value_name = "keep|skip")]
    empty_rows: Option<String>,
    /// CSV: the decimal mark
    #[arg(long, value_name = "point|comma")]
    decimal: Option<String>,
    /// CSV: whether 01/02/2024 starts with the day or the month
    #[arg(long, value_name = "dmy|mdy")]
    date_order: Option<String>,
    /// WARC: add the column body, with each capture as it was served
    #[arg(long)]
    bodies: bool,
    /// Web pages: all the text, or the main content as Markdown [default: all]
    #[arg(long, value_name = "all|main")]
    extract: Option<String>,
    /// Split the text into rows of at most this many words, at paragraph and sentence ends
    #[arg(long, value_name = "WORDS[:OVERLAP]")]
    chunk: Option<String>,
    /// The column that --chunk splits [default: text]
    #[arg(long, value_name = "COL")]
    chunk_column: Option<String>,
}

impl InputArgs {
    pub fn request(&self, selection: &SelectionArgs) -> Result<ReadRequest> {
        let mut request = ReadRequest::default();
        fill(&mut request, selection)?;
        fill(&mut request, self)?;
        if self.no_header {
            request.set("header", "false")?;
        }
        Ok(request)
    }
}
