//! The options of reading inputs.

use arrow::datatypes::DataType;
use tatami_formats::{Chunking, ReadOptions, Rejects, parse_type, parse_types};
use tatami_runtime::{message, option, unknown_option};

use crate::{Error, Location, NamedOptions, OptionValue, Result, Selection};

/// How to read inputs, and which of their rows and columns to keep. It is filled in [by name](NamedOptions::set).
#[derive(Clone, Default)]
pub struct ReadRequest {
    selection: Selection,
    options: ReadOptions,
    /// The name of the file for bad records, which is not created until all else is known to be right.
    rejects: Option<String>,
    chunk_column: Option<String>,
}

impl NamedOptions for ReadRequest {
    const NAMES: &[&str] = &[
        "columns",
        "where",
        "input_format",
        "types",
        "rejects",
        "encoding",
        "delimiter",
        "no_quotes",
        "header",
        "skip_lines",
        "null",
        "empty_rows",
        "decimal",
        "date_order",
        "bodies",
        "extract",
        "chunk",
        "chunk_column",
    ];

    fn store(&mut self, name: &str, value: OptionValue) -> Result<()> {
        let options = &mut self.options;
        match name {
            "columns" => self.selection.columns = Some(value.names()?),
            "where" => self.selection.filter = Some(value.parse()?),
            "input_format" => options.format = Some(value.parse()?),
            "types" => options.types = types(value)?,
            "rejects" => self.rejects = Some(value.text()?),
            "encoding" => options.encoding = Some(value.text()?),
            "delimiter" => options.csv.delimiter = Some(delimiter(&value.text()?)?),
            "no_quotes" => options.csv.quotes = value.flag()?.then_some(false),
            "header" => options.csv.header = Some(value.flag()?),
            "skip_lines" => options.csv.skip_lines = Some(value.whole_number()?),
            "null" => options.csv.nulls = value.list()?,
            "empty_rows" => options.csv.keep_empty_rows = Some(keeps_empty_rows(&value.text()?)?),
            "decimal" => options.csv.decimal = Some(value.parse()?),
            "date_order" => options.csv.date_order = Some(value.parse()?),
            "bodies" => options.bodies = value.flag()?,
            "extract" => options.extract = value.parse()?,
            "chunk" => options.chunk = Some(chunking(value)?),
            "chunk_column" => self.chunk_column = Some(value.text()?),
            _ => return Err(unknown_option(name, Self::NAMES)),
        }
        Ok(())
    }
}

impl ReadRequest {
    /// Checks the options against each other, and starts the file for rejects. `replace` allows that file to exist.
    pub fn finish(self, replace: bool) -> Result<(ReadOptions, Selection)> {
        let Self { selection, mut options, rejects, chunk_column } = self;
        if chunk_column.is_some() && options.chunk.is_none() {
            return Err(Error::usage(message![option("chunk_column"), " needs ", option("chunk")]));
        }
        options.chunk = options.chunk.map(|chunking| chunking.of_column(chunk_column));
        options.check()?;
        if let Some(name) = rejects {
            options.rejects = Some(Rejects::create(&Location::parse(&name)?, replace)?);
        }
        Ok((options, selection))
    }
}

/// `COL:TYPE,...`, or a map of columns to types.
fn types(value: OptionValue) -> Result<Vec<(String, DataType)>> {
    match value {
        OptionValue::Pairs(pairs) => pairs.into_iter().map(|(column, name)| Ok((column, parse_type(&name)?))).collect(),
        other => parse_types(&other.text()?),
    }
}

fn delimiter(text: &str) -> Result<u8> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        &[byte] => Ok(byte),
        _ => Err(Error::usage("a delimiter is one ASCII character, or tab")),
    }
}

fn keeps_empty_rows(choice: &str) -> Result<bool> {
    match choice {
        "keep" => Ok(true),
        "skip" => Ok(false),
        _ => Err(Error::usage("the choices are keep and skip")),
    }
}

/// `WORDS`, `WORDS:OVERLAP`, or a list of those two numbers.
fn chunking(value: OptionValue) -> Result<Chunking> {
    value.list()?.join(":").parse()
}
