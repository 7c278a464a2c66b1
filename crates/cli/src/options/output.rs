//! Where rows go.

use std::io::{self, IsTerminal, Write};

use clap::Args;
use tatami::formats::{Codec, OutputFormat, PrintOptions};
use tatami::internal::output_is_input;
use tatami::{Error, Export, Format, Location, Resources, Result, Rows, Stats};

use super::Names;
use crate::terminal;

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct OutputArgs {
    /// jsonl, json, csv, tsv, table, parquet, arrow, arrows, xlsx or tatami [default: by -o; else table on a terminal, jsonl in a pipe]
    #[arg(long, value_name = "NAME")]
    format: Option<Format>,
    /// Write to this file, in the format that its name ends in, such as .jsonl.zst
    #[arg(short, long, value_name = "OUT")]
    output: Option<String>,
    /// Split the rows into files of about this size, in the folder that -o names
    #[arg(long, value_name = "SIZE", requires = "output", value_parser = tatami::internal::parse_size)]
    shard_size: Option<u64>,
    /// Split the rows evenly into this many files, in the folder that -o names
    #[arg(long, value_name = "N", requires = "output", conflicts_with = "shard_size")]
    shards: Option<u64>,
    /// Split the rows by these columns into folders such as lang=en, in the folder that -o names
    #[arg(long, value_name = "COL,...", requires = "output")]
    partition_by: Option<Names>,
    /// Replace the output if it exists
    #[arg(long)]
    force: bool,
}

impl OutputArgs {
    /// `None` if the rows go to stdout.
    pub fn export(&self) -> Result<Option<Export>> {
        let Some(name) = self.output.as_deref().filter(|&name| name != "-") else {
            if self.shard_size.is_some() || self.shards.is_some() || self.partition_by.is_some() {
                return Err(Error::usage("for shards or partitions, -o names a folder"));
            }
            return Ok(None);
        };
        Ok(Some(Export {
            format: self.format,
            shard_bytes: self.shard_size,
            shards: self.shards,
            partition_by: self.partition_by.clone().map_or_else(Vec::new, |names| names.0),
            replace: self.force,
            ..Export::to(Location::parse(name)?)
        }))
    }

    pub fn replaces(&self) -> bool {
        self.force
    }

    /// Writes `rows` to stdout.
    pub fn print(&self, rows: &mut Rows, resources: &Resources) -> Result<()> {
        print_rows(rows, self.format, resources)
    }

    /// The same, but a terminal gets every value whole, if need be one beneath another.
    pub fn print_whole(&self, rows: &mut Rows, resources: &Resources) -> Result<()> {
        print_as(rows, self.format, true, resources)
    }

    /// Whether the rows go to a terminal, and no format was asked for.
    pub fn is_for_a_glance(&self) -> bool {
        self.output.is_none() && self.format.is_none() && io::stdout().is_terminal()
    }

    /// The resources for reading rows: a bar would tear through rows that go to the terminal.
    pub fn reading(&self, resources: &Resources) -> Resources {
        if self.output.is_none() && io::stdout().is_terminal() {
            terminal::without_bars(resources)
        } else {
            resources.clone()
        }
    }
}

/// Writes `rows` to stdout: unless `format` says otherwise, as a table on a terminal and JSON Lines in a pipe.
pub fn print_rows(rows: &mut Rows, format: Option<Format>, resources: &Resources) -> Result<()> {
    print_as(rows, format, false, resources)
}

fn print_as(rows: &mut Rows, format: Option<Format>, whole_values: bool, resources: &Resources) -> Result<()> {
    let on_terminal = io::stdout().is_terminal();
    let usual = if on_terminal { OutputFormat::Table } else { OutputFormat::Jsonl };
    let format = format.unwrap_or(Format::Other(usual, Codec::None));
    if on_terminal && matches!(format, Format::Other(format, codec) if format.is_binary() || codec != Codec::None) {
        return Err(Error::usage("this format is not for a terminal").with_hint("give -o, or pipe it to a program"));
    }
    let options = PrintOptions {
        width: on_terminal.then(terminal::width),
        colour: terminal::has_colour(),
        terminal: on_terminal,
        whole_values,
    };
    rows.write_to(io::stdout(), format, &options, resources)
}

/// Fails if `output` is the file of keys, queries or statements that the command reads.
pub fn refuse_to_replace(input: Option<&str>, output: &Location) -> Result<()> {
    match input {
        Some(name) if Location::parse(name)?.same_file(output) => Err(output_is_input(output)),
        _ => Ok(()),
    }
}

/// The line that `--stats` ends stderr with.
pub fn print_stats(stats: Stats, resources: &Resources) -> Result<()> {
    terminal::end_bar(resources);
    Ok(writeln!(io::stderr(), "{}", serde_json::to_string(&stats).map_err(Error::internal)?)?)
}
