//! Writing record batches in other formats.

mod categories;
mod compress;
mod csv;
mod ipc;
mod json;
mod lines;
mod parquet;
mod table;
mod value;
mod xlsx;

use std::fmt;
use std::io::Write;
use std::str::FromStr;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use tatami_runtime::{Error, Resources, Result};

pub use self::categories::{Categories, Recoder};
use self::compress::OutputSink;
pub use self::compress::write_compressed;
pub(crate) use self::json::write_string as write_json_string;
pub use self::json::{JsonRows, JsonValues};
use self::lines::LinesWriter;
pub use self::lines::escape_lines;
pub use self::table::escape_controls;
pub use self::value::TextValues;

/// A format that batches can be written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutputFormat {
    /// One JSON object a line.
    Jsonl,
    /// One JSON document: an array of those objects.
    Json,
    /// Comma-separated values under a header. Null is an empty cell, and empty text is `""`.
    Csv,
    /// The same, with tabs.
    Tsv,
    /// Aligned columns, for people.
    Table,
    /// Parquet at zstd 3, with the Arrow schema.
    Parquet,
    /// The Arrow IPC file, also known as Feather.
    Arrow,
    /// The Arrow IPC stream.
    ArrowStream,
    /// An Excel workbook of one sheet.
    Xlsx,
}

/// Compression around a whole file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Codec {
    /// No compression.
    #[default]
    None,
    /// gzip.
    Gzip,
    /// Zstandard.
    Zstd,
}

impl Codec {
    /// The compression that a file's name ends in.
    pub fn from_name(name: &str) -> Self {
        Self::strip_from(&name.to_ascii_lowercase()).1
    }

    /// Takes a compression suffix off a lowercase file name.
    pub(crate) fn strip_from(name: &str) -> (&str, Self) {
        match name.rsplit_once('.') {
            Some((stem, "gz" | "gzip")) => (stem, Self::Gzip),
            Some((stem, "zst" | "zstd")) => (stem, Self::Zstd),
            _ => (name, Self::None),
        }
    }

    /// What a file's name ends in, dot included.
    pub fn suffix(self) -> &'static str {
        match self {
            Self::None => "",
            Self::Gzip => ".gz",
            Self::Zstd => ".zst",
        }
    }
}

impl OutputFormat {
    /// The format and compression that a file name such as `rows.jsonl.zst` asks for.
    pub fn from_name(name: &str) -> Option<(Self, Codec)> {
        let name = name.to_ascii_lowercase();
        let (stem, codec) = Codec::strip_from(&name);
        let format = stem.rsplit_once('.')?.1.parse().ok()?;
        (format != Self::Table).then_some((format, codec))
    }

    /// The format's name, which is also its file extension.
    pub fn name(self) -> &'static str {
        match self {
            Self::Jsonl => "jsonl",
            Self::Json => "json",
            Self::Csv => "csv",
            Self::Tsv => "tsv",
            Self::Table => "table",
            Self::Parquet => "parquet",
            Self::Arrow => "arrow",
            Self::ArrowStream => "arrows",
            Self::Xlsx => "xlsx",
        }
    }

    /// Whether the format would garble a terminal.
    pub fn is_binary(self) -> bool {
        matches!(self, Self::Parquet | Self::Arrow | Self::ArrowStream | Self::Xlsx)
    }
}

impl FromStr for OutputFormat {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name.to_ascii_lowercase().as_str() {
            "jsonl" | "ndjson" => Ok(Self::Jsonl),
            "json" => Ok(Self::Json),
            "csv" => Ok(Self::Csv),
            "tsv" => Ok(Self::Tsv),
            "table" => Ok(Self::Table),
            "parquet" => Ok(Self::Parquet),
            "arrow" | "feather" | "ipc" => Ok(Self::Arrow),
            "arrows" => Ok(Self::ArrowStream),
            "xlsx" => Ok(Self::Xlsx),
            _ => Err(Error::usage(format_args!("there is no output format {name:?}"))
                .with_hint("the formats are jsonl, json, csv, tsv, table, parquet, arrow, arrows and xlsx")),
        }
    }
}

impl fmt::Display for OutputFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// What is known of the place that the output goes to.
#[derive(Clone, Copy, Debug, Default)]
pub struct PrintOptions {
    /// The width that a table is fitted to. With `None`, nothing is cut.
    pub width: Option<usize>,
    /// Whether a table may use colour.
    pub colour: bool,
    /// Whether the output is a terminal, where CSV and JSON Lines too escape control characters.
    pub terminal: bool,
    /// Whether a table that is too wide is shown one value beneath another, each whole, and not cut to fit.
    pub whole_values: bool,
}

/// Writes batches of one schema.
pub trait BatchWriter: Send {
    /// Appends a batch of any size.
    fn write(&mut self, batch: &RecordBatch) -> Result<()>;
    /// Ends the output and flushes it. Without this, the output is incomplete.
    fn finish(self: Box<Self>) -> Result<()>;
}

/// Starts writing batches of `schema` to `out`.
pub fn writer<'a>(
    format: OutputFormat,
    codec: Codec,
    out: Box<dyn Write + Send + 'a>,
    schema: SchemaRef,
    options: &PrintOptions,
    resources: &Resources,
) -> Result<Box<dyn BatchWriter + 'a>> {
    let sink = OutputSink::new(codec, out, resources)?;
    let separated = |delimiter| csv::Csv::new(&schema, delimiter, (!options.terminal).then(|| resources.clone()));
    Ok(match format {
        OutputFormat::Jsonl => Box::new(LinesWriter::new(sink, json::JsonLines, options, resources)?),
        OutputFormat::Json => Box::new(LinesWriter::new(sink, json::JsonArray, options, resources)?),
        OutputFormat::Csv => Box::new(LinesWriter::new(sink, separated(b','), options, resources)?),
        OutputFormat::Tsv => Box::new(LinesWriter::new(sink, separated(b'\t'), options, resources)?),
        OutputFormat::Table => Box::new(table::TableWriter::new(sink, &schema, options)),
        OutputFormat::Parquet => Box::new(parquet::ParquetWriter::new(sink, &schema, resources)?),
        OutputFormat::Arrow => ipc::file_writer(sink, &schema, resources)?,
        OutputFormat::ArrowStream => ipc::stream_writer(sink, &schema)?,
        OutputFormat::Xlsx => Box::new(xlsx::XlsxWriter::new(sink, &schema, resources)?),
    })
}
