//! `tatami collection merge`, `set`, `rename` and `drop`.

use clap::Args;
use serde_json::json;
use tatami::collection::{self, MergeOptions, Updated};
use tatami::internal::figures::counted;
use tatami::{Resources, Result};

use super::{CollectionArg, print_for_programs, report};
use crate::options::{InputArgs, SelectionArgs};

#[derive(Args)]
pub struct MergeCommand {
    #[command(flatten)]
    folder: CollectionArg,
    /// Files, folders, globs, URLs, or - for stdin
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<String>,
    /// The column to match rows by, or several [default: the collection's key]
    #[arg(long, value_name = "COL,...")]
    on: Option<String>,
    #[command(flatten)]
    selection: SelectionArgs,
    /// Replace the --rejects file if it exists
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    input: InputArgs,
}

impl MergeCommand {
    pub fn run(&self, resources: &Resources) -> Result<()> {
        let (read, selection) = self.input.request(&self.selection)?.finish(self.force)?;
        let options = MergeOptions { on: self.on.clone(), read, selection };
        let Updated { version, rows, unmatched_keys } =
            collection::merge(&self.folder.open(resources)?, &self.inputs, &options)?;
        print_for_programs(&json!({"updated": rows, "unmatched_keys": unmatched_keys, "version": version}))?;
        let rows = counted(rows, "row");
        let unmatched = counted(unmatched_keys, "key");
        report(
            format_args!("updated {rows}; {unmatched} had no row; the collection is at version {version}"),
            resources,
        )
    }
}

#[cfg(feature = "sql")]
#[derive(Args)]
pub struct SetCommand {
    #[command(flatten)]
    folder: CollectionArg,
    /// A column and the SQL expression that gives its values, such as "words = length(text) / 6"
    #[arg(required = true, value_name = "'COL = EXPR'")]
    assignments: Vec<String>,
    /// Only the rows for which this SQL expression is true
    #[arg(long = "where", value_name = "EXPR", value_parser = tatami::Filter::parse, allow_hyphen_values = true)]
    filter: Option<tatami::Filter>,
}

#[cfg(feature = "sql")]
impl SetCommand {
    pub fn run(&self, resources: &Resources) -> Result<()> {
        let assignments = self.assignments.iter().map(|text| text.parse()).collect::<Result<Vec<_>>>()?;
        let Updated { version, rows, .. } =
            collection::set(&self.folder.open(resources)?, &assignments, self.filter.as_ref())?;
        print_for_programs(&json!({"updated": rows, "version": version}))?;
        report(format_args!("updated {}; the collection is at version {version}", counted(rows, "row")), resources)
    }
}

#[derive(Args)]
pub struct RenameCommand {
    #[command(flatten)]
    folder: CollectionArg,
    /// The column's name
    old: String,
    /// The name that it is to have
    new: String,
}

impl RenameCommand {
    pub fn run(&self, resources: &Resources) -> Result<()> {
        let Self { folder, old, new } = self;
        let version = folder.open(resources)?.rename(old, new)?;
        report(format_args!("renamed {old:?} to {new:?}; the collection is at version {version}"), resources)
    }
}

#[derive(Args)]
pub struct DropCommand {
    #[command(flatten)]
    folder: CollectionArg,
    /// The columns to drop
    #[arg(required = true, value_name = "COL")]
    columns: Vec<String>,
    /// Also erase their values from storage and from tagged versions, which removes ALL other earlier versions and
    /// cannot be undone
    #[arg(long)]
    purge: bool,
}

impl DropCommand {
    pub fn run(&self, resources: &Resources) -> Result<()> {
        let collection = self.folder.open(resources)?;
        let columns = counted(self.columns.len() as u64, "column");
        if self.purge {
            collection.purge_columns(&self.columns)?;
            return report(
                format_args!(
                    "dropped {columns}, erased every value, and removed all earlier versions that have no tag"
                ),
                resources,
            );
        }
        let version = collection.drop_columns(&self.columns)?;
        report(format_args!("dropped {columns}; the collection is at version {version}"), resources)
    }
}
