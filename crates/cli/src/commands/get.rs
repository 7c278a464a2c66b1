//! `tatami get`.

use clap::Args;
use tatami::{Resources, Result, Rows, Stats, Table};

use crate::options::{Names, OutputArgs, SourceArgs, print_stats};

#[derive(Args)]
pub struct Get {
    #[command(flatten)]
    source: SourceArgs,
    /// The keys to look up
    #[arg(value_name = "KEY", required_unless_present = "keys_file", allow_negative_numbers = true)]
    keys: Vec<String>,
    /// A file with one key a line, or - for stdin
    #[arg(long = "keys", value_name = "FILE")]
    keys_file: Option<String>,
    /// The column to look in, which can be _row [default: the collection's key, or the sort key]
    #[arg(long, value_name = "COL")]
    by: Option<String>,
    /// The columns to give, in this order
    #[arg(long, value_name = "COL,...")]
    columns: Option<Names>,
    /// End stderr with a JSON line that says what was read and skipped
    #[arg(long)]
    stats: bool,
    #[command(flatten)]
    output: OutputArgs,
}

impl Get {
    pub fn run(&self, resources: &Resources) -> Result<()> {
        let dataset = self.source.open(&self.output.reading(resources))?;
        let projection = dataset.projection(self.columns.as_ref().map(|names| names.0.as_slice()))?;
        let mut keys = self.keys.clone();
        for line in self.keys_file.as_deref().map(tatami::read_lines).transpose()?.into_iter().flatten() {
            keys.push(line?.1);
        }
        let found = dataset.find_text(&keys, self.by.as_deref())?;
        let mut rows = Rows::new(projection.schema().clone(), dataset.take_batches(found.rows, projection));
        match self.output.export()? {
            Some(export) => {
                Table::Stored(dataset.clone()).refuse_as_output(&export.output)?;
                export.write(&mut rows, resources)?;
            }
            None => self.output.print(&mut rows, resources)?,
        }
        found.missing.iter().for_each(|&key| resources.note(format_args!("no row has the key {:?}", keys[key])));
        let stats = Stats { rows: rows.stats().rows, ..found.stats.with_reads_of(dataset.stats()) };
        if self.stats { print_stats(stats, resources) } else { Ok(()) }
    }
}
