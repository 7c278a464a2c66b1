//! `tatami cat`.

use clap::{ArgGroup, Args};
use tatami::collection::Version;
use tatami::internal::Table;
use tatami::{Export, Resources, Result, Selection, Stats};

use crate::options::{InputArgs, OutputArgs, SelectionArgs, print_stats, version_number};

/// The reader's percentage of the memory budget when the rows go to stdout, whose writers hold little.
const PRINTING_READ_SHARE: usize = 80;
/// The same for a shuffle of rows that go to stdout.
const PRINTING_SHUFFLE_SHARE: usize = 50;
/// How many rows a terminal gets, unless more are asked for.
const TERMINAL_ROWS: u64 = 100;

#[derive(Args)]
#[command(group = ArgGroup::new("random").multiple(true))]
pub struct CatCommand {
    /// Files, folders, globs, collections or URLs, in any format, read as one table; - is stdin
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<String>,
    /// Read this version of a collection, by its number or a tag
    #[arg(long, value_name = "VERSION")]
    at: Option<Version>,
    #[command(flatten)]
    selection: SelectionArgs,
    /// Stop after this many rows
    #[arg(long, value_name = "N")]
    limit: Option<u64>,
    /// Draw this many rows uniformly from those that pass the filter
    #[arg(long, value_name = "N", group = "random")]
    sample: Option<u64>,
    /// Give the rows in a uniformly random order; --limit then takes the first of that
    #[arg(long, group = "random")]
    shuffle: bool,
    /// Decides which rows --sample draws, and the order of --shuffle
    #[arg(long, value_name = "S", requires = "random", default_value_t = 0)]
    seed: u64,
    /// End stderr with a JSON line that says what was read and skipped
    #[arg(long)]
    stats: bool,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    input: InputArgs,
}

impl CatCommand {
    pub fn run(&self, resources: &Resources) -> Result<()> {
        let export = self.output.export()?;
        let (options, selection) = self.input.request(&self.selection)?.finish(self.output.replaces())?;
        // Rejects and statistics are wanted of the whole input.
        let reads_all = self.limit.is_some() || self.sample.is_some() || self.stats || options.rejects.is_some();
        let is_glance = self.output.is_for_a_glance() && !reads_all;
        let limit = if is_glance { Some(TERMINAL_ROWS) } else { self.limit };
        let selection = Selection { limit, sample: self.sample, seed: self.seed, ..selection };
        let reading = self.output.reading(&resources.share(if export.is_some() || self.shuffle {
            2 * Table::MEMORY_SHARE
        } else {
            PRINTING_READ_SHARE
        }));
        let version = version_number(self.inputs.first().map_or("", String::as_str), self.at.as_ref(), resources)?;
        let mut table = Table::open(&self.inputs, &options, version, &reading)?;
        let mut stats = match export {
            Some(export) => {
                table.export(&selection, Export { shuffle: self.shuffle.then_some(self.seed), ..export }, resources)?
            }
            None if self.shuffle => self.print_shuffled(&mut table, selection, resources)?,
            None => {
                let mut rows = table.rows(&selection)?;
                self.output.print(&mut rows, resources)?;
                rows.stats()
            }
        };
        table.commit_rejects()?;
        if is_glance && stats.rows == TERMINAL_ROWS {
            resources
                .note(format_args!("these are the first {TERMINAL_ROWS} rows; --limit, --format or a pipe gives more"));
        }
        if let Table::Stored(dataset) = &table {
            stats = stats.with_reads_of(dataset.stats());
        }
        if self.stats { print_stats(stats, resources) } else { Ok(()) }
    }

    fn print_shuffled(&self, table: &mut Table, selection: Selection, resources: &Resources) -> Result<Stats> {
        let shuffling = self.output.reading(&resources.share(PRINTING_SHUFFLE_SHARE));
        let limit = selection.limit;
        // Nothing is printed until every row has been read, so the read can start again with wider types.
        let (mut shuffled, read) = table.attempt(&Selection { limit: None, ..selection }, |mut rows| {
            Ok((rows.shuffled(self.seed, limit, &shuffling)?, rows.stats()))
        })?;
        self.output.print(&mut shuffled, &resources.share(100 - PRINTING_SHUFFLE_SHARE))?;
        Ok(Stats { rows: shuffled.stats().rows, ..read })
    }
}
