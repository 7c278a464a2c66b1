//! `sdb`, which is also `tatami sdb`.

use std::ffi::OsString;
use std::io::{self, Write};

use clap::{Args, Subcommand};
use indicatif::HumanCount;
use tatami::internal::figures::counted;
use tatami::sdb::{Database, Synced};
use tatami::{Error, ErrorKind, Location, Resources, Result};

use super::collection::describe_rows;
use crate::terminal;

/// A bucket that expires its objects would otherwise fill the log of every sync.
const VANISHED_NAMES: usize = 10;

#[derive(Args)]
pub struct SdbCommand {
    /// Name each object that is taken, and each table that has nothing new, on stderr
    #[arg(short, long, global = true)]
    verbose: bool,
    /// Allow Ion input and, if TATAMI_INDEX_KEY is not set, sign with a key that everyone knows (also spelt -unsafe)
    #[arg(long = "unsafe", global = true)]
    allow_unsafe: bool,
    #[command(subcommand)]
    action: SdbAction,
}

#[derive(Subcommand)]
enum SdbAction {
    /// Store a table's definition, replacing any earlier one, and sync the table
    Create {
        #[command(flatten)]
        database: DatabaseArgs,
        /// Such as {"name": "pages", "input": [{"pattern": "s3://crawl/*.jsonl.gz"}]}
        #[arg(value_name = "DEFINITION.json")]
        definition: String,
    },
    /// Take the new and changed objects into every table of a database
    Sync(DatabaseArgs),
    /// Check a table's signature, and print its index
    Describe {
        #[command(flatten)]
        database: DatabaseArgs,
        /// The table's name
        table: String,
    },
}

#[derive(Args)]
struct DatabaseArgs {
    /// A folder or a bucket's URL; tables lie at ROOT/db/DB/TABLE
    root: String,
    /// The database's name
    db: String,
}

/// Gives `-unsafe` the second dash that clap needs.
pub fn respell(arg: OsString) -> OsString {
    if arg == "-unsafe" { "--unsafe".into() } else { arg }
}

impl SdbCommand {
    pub fn run(&self, resources: &Resources) -> Result<()> {
        let open =
            |args: &DatabaseArgs| Database::open(&Location::parse(&args.root)?, &args.db, self.allow_unsafe, resources);
        match &self.action {
            SdbAction::Create { database, definition } => {
                open(database)?.create(&Location::parse(definition)?).map(|synced| self.report(&synced, resources))
            }
            SdbAction::Sync(database) => self.report_all(&open(database)?.sync()?, resources),
            SdbAction::Describe { database, table } => {
                Ok(writeln!(io::stdout(), "{:#}", open(database)?.describe(table)?)?)
            }
        }
    }

    fn report_all(&self, outcomes: &[Result<Synced>], resources: &Resources) -> Result<()> {
        outcomes.iter().flatten().for_each(|synced| self.report(synced, resources));
        let failures: Vec<&Error> = outcomes.iter().filter_map(|outcome| outcome.as_ref().err()).collect();
        if failures.is_empty() {
            return Ok(());
        }
        terminal::end_bar(resources);
        for failure in &failures {
            terminal::report(failure, resources.wording());
        }
        let kind = failures.iter().map(|error| error.kind()).find(|&kind| kind == ErrorKind::CommitUnknown);
        Err(Error::new(
            kind.unwrap_or(ErrorKind::Input),
            format_args!("{} of {} failed", failures.len(), counted(outcomes.len() as u64, "table")),
        ))
    }

    fn report(&self, synced: &Synced, resources: &Resources) {
        let Synced { table, version, added, rows, vanished, unmatched } = synced;
        terminal::end_bar(resources);
        unmatched.iter().for_each(|pattern| resources.note(format_args!("{table}: nothing matches {pattern}")));
        let (named, others) =
            vanished.split_at(vanished.len().min(if self.verbose { usize::MAX } else { VANISHED_NAMES }));
        named.iter().for_each(|path| resources.note(format_args!("{table}: {path} has vanished; its rows are kept")));
        if !others.is_empty() {
            resources.note(format_args!("{table}: so have {} more, which -v names", HumanCount(others.len() as u64)));
        }
        if self.verbose {
            added.taken.iter().for_each(|path| resources.note(format_args!("{table}: took {path}")));
        }
        if self.verbose || added.committed {
            let change = if added.committed { describe_rows(added) } else { "nothing new".to_owned() };
            resources.note(format_args!("{table}: {change}; version {version} has {}", counted(*rows, "row")));
        }
    }
}
