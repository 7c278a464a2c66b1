//! `tatami collection add`.

use clap::Args;
use indicatif::HumanCount;
use serde::Serialize;
use tatami::collection::{self, AddOptions, Added};
use tatami::internal::figures::counted;
use tatami::{Resources, Result};

use super::{CollectionArg, report};
use crate::options::{ConvertArgs, fill};

#[derive(Args)]
pub struct AddCommand {
    #[command(flatten)]
    folder: CollectionArg,
    /// Files, folders, globs, URLs, or - for stdin
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<String>,
    #[command(flatten)]
    options: AddArgs,
    /// Replace the --rejects file if it exists
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    convert: ConvertArgs,
}

#[derive(Args, Serialize)]
struct AddArgs {
    /// Make a row replace any earlier one with the same values in these columns, or fields such as meta.id
    #[arg(long, value_name = "COL,...")]
    key: Option<String>,
    /// Take an input that has changed since it was added, beside its earlier rows or in their place [default: refuse]
    #[arg(long, value_name = "add|replace")]
    changed: Option<String>,
    /// In columns that the input lacks, keep a replaced row's values or let them go; remembered [default: refuse]
    #[arg(long, value_name = "keep|null")]
    missing: Option<String>,
    /// Of two rows with one key, keep the one with the greater value in this column; remembered
    #[arg(long, value_name = "COL")]
    newest: Option<String>,
    /// Leave small files as they are, until a later add or compact
    #[arg(long)]
    no_merge: bool,
}

impl AddCommand {
    pub fn run(&self, resources: &Resources) -> Result<()> {
        let mut options = AddOptions::default();
        fill(&mut options, &self.options)?;
        let options = self.convert.write_request()?.for_add(self.convert.read_request()?, options, self.force)?;
        let added = collection::add(&self.folder.open(resources)?, &self.inputs, &options)?;
        added.skipped.iter().for_each(|path| resources.note(format_args!("skipped {path}: it was added before")));
        match added.committed {
            true => report(format_args!("{}; now at version {}", describe_rows(&added), added.version), resources),
            false => report("nothing to add", resources),
        }
    }
}

/// What became of the rows of an add or a sync.
pub fn describe_rows(added: &Added) -> String {
    let mut text = format!(
        "added {} of {} that came; {} dropped as repeats",
        counted(added.rows, "row"),
        HumanCount(added.received_rows),
        HumanCount(added.repeated_rows)
    );
    for (rows, cause) in [(added.outdated_rows, "dropped as older or as revisits"), (added.blocked_rows, "blocked")] {
        if rows > 0 {
            text += &format!(", {} {cause}", HumanCount(rows));
        }
    }
    let replaced = counted(added.replaced_rows, "earlier row");
    format!("{text}; {replaced} replaced, {} removed", HumanCount(added.removed_rows))
}
