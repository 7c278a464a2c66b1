//! `tatami get`.

use std::sync::{Arc, Mutex, PoisonError};

use clap::Args;
use tatami::arrow::array::{LargeStringArray, LargeStringBuilder, RecordBatch};
use tatami::internal::{Found, Table, read_keys};
use tatami::{Resources, Result, Rows, Stats};

use crate::options::{Names, OutputArgs, SourceArgs, print_stats, refuse_to_replace};

#[derive(Args)]
pub struct GetCommand {
    #[command(flatten)]
    source: SourceArgs,
    /// The keys to look up
    #[arg(value_name = "KEY", required_unless_present = "keys_file", allow_negative_numbers = true)]
    keys: Vec<String>,
    /// Read the keys from this file: one a line, or a table with the key's column; - for stdin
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

impl GetCommand {
    pub fn run(&self, resources: &Resources) -> Result<()> {
        let dataset = self.source.open(&self.output.reading(resources))?;
        let projection = dataset.projection(self.columns.as_ref().map(|names| names.0.as_slice()))?;
        let listed = self.keys_file.as_deref().map(|file| read_keys(file, &dataset, self.by.as_deref())).transpose()?;
        let keys = self.keys.clone().into_iter().map(Ok).chain(listed.into_iter().flatten());
        let mut lookups = dataset.find_in_batches(keys, self.by.clone());
        // A wrong column or key fails before anything is printed.
        let first = lookups.next().transpose()?.map(Ok);
        let tally = Arc::new(Mutex::new(LookupSummary::default()));
        let schema = projection.schema().clone();
        let batches = first.into_iter().chain(lookups).flat_map({
            let dataset = dataset.clone();
            let tally = tally.clone();
            let resources = resources.clone();
            move |lookup| -> Box<dyn Iterator<Item = Result<RecordBatch>> + Send> {
                match lookup {
                    Ok((keys, found)) => {
                        tally.lock().unwrap_or_else(PoisonError::into_inner).add(&keys, &found, &resources);
                        Box::new(dataset.take_batches(found.rows, projection.clone()))
                    }
                    Err(error) => Box::new(std::iter::once(Err(error))),
                }
            }
        });
        let mut rows = Rows::new(schema, batches);
        match self.output.export()? {
            Some(export) => {
                Table::Stored(dataset.clone()).refuse_as_output(&export.output)?;
                refuse_to_replace(self.keys_file.as_deref(), &export.output)?;
                export.write(&mut rows, resources)?;
            }
            None if self.keys_file.is_none() => self.output.print_whole(&mut rows, resources)?,
            None => self.output.print(&mut rows, resources)?,
        }
        let mut tally = tally.lock().unwrap_or_else(PoisonError::into_inner);
        tally.name_missing(resources);
        let stats = Stats { rows: rows.stats().rows, ..tally.stats.with_reads_of(dataset.stats()) };
        if self.stats { print_stats(stats, resources) } else { Ok(()) }
    }
}

/// What there is to say about the batches of keys so far.
#[derive(Default)]
struct LookupSummary {
    /// Those of the batch that scanned the most.
    stats: Stats,
    /// The last batch's keys that no row has. They are named after its rows.
    missing: LargeStringBuilder,
}

impl LookupSummary {
    fn add(&mut self, keys: &LargeStringArray, found: &Found, resources: &Resources) {
        self.name_missing(resources);
        self.missing.extend(found.missing.iter().map(|&place| Some(keys.value(place))));
        if found.stats.groups_scanned >= self.stats.groups_scanned {
            self.stats = found.stats;
        }
    }

    fn name_missing(&mut self, resources: &Resources) {
        for key in self.missing.finish().iter().flatten() {
            resources.note(format_args!("no row has the key {key:?}"));
        }
    }
}
