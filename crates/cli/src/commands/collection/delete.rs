//! `tatami collection delete`, `block`, `unblock` and `blocked`.

use std::sync::Arc;

use clap::{ArgGroup, Args};
use serde_json::json;
use tatami::arrow::array::StringArray;
use tatami::collection::{self, Collection, DeleteOptions, Deleted, Target, Unblocked};
use tatami::internal::figures::counted;
use tatami::internal::read_keys;
use tatami::{Error, Filter, Resources, Result, Rows};

use super::{CollectionArg, print_for_programs, report};
use crate::options::print_rows;

/// Some rows of a collection.
#[derive(Args)]
#[command(group(ArgGroup::new("rows").required(true)))]
pub struct TargetArgs {
    #[command(flatten)]
    folder: CollectionArg,
    /// The rows for which this SQL expression is true
    #[arg(long = "where", value_name = "EXPR", group = "rows", value_parser = Filter::parse, allow_hyphen_values = true)]
    filter: Option<Filter>,
    /// The rows with these keys: a file with one a line, or a table with the key's column; - for stdin
    #[arg(long, value_name = "FILE", group = "rows")]
    keys: Option<String>,
}

impl TargetArgs {
    fn target(&self, collection: &Collection, resources: &Resources) -> Result<Target> {
        match (&self.filter, &self.keys) {
            (Some(filter), _) => Ok(filter.into()),
            (None, Some(file)) => {
                let keys = read_keys(file, &collection.snapshot(None)?.dataset(resources), None)?
                    .collect::<Result<Vec<_>>>()?;
                Ok(Target::Keys(Arc::new(StringArray::from(keys))))
            }
            (None, None) => Err(Error::usage("give --where or --keys")),
        }
    }

    pub fn block(&self, resources: &Resources) -> Result<()> {
        let collection = self.folder.open(resources)?;
        let target = self.target(&collection, resources)?;
        let Deleted { version, rows, blocked_keys, .. } = collection.block(target.clone())?;
        note_unmatched_keys(&target, rows, resources);
        print_for_programs(&json!({"deleted": rows, "version": version, "blocked_keys": blocked_keys}))?;
        let what = match self.filter {
            Some(_) => "the rule".to_owned(),
            None => counted(blocked_keys, "more key"),
        };
        report(format_args!("deleted {} and blocked {what}, as of version {version}", counted(rows, "row")), resources)
    }

    pub fn unblock(&self, resources: &Resources) -> Result<()> {
        let collection = self.folder.open(resources)?;
        let Unblocked { version, lifted } = collection.unblock(self.target(&collection, resources)?)?;
        print_for_programs(&json!({"unblocked": lifted, "version": version}))?;
        let what = if self.filter.is_some() { "the rule".to_owned() } else { counted(lifted, "key") };
        report(format_args!("unblocked {what}, as of version {version}"), resources)
    }
}

#[derive(Args)]
pub struct DeleteCommand {
    #[command(flatten)]
    choice: TargetArgs,
    /// Count the rows, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Also erase the rows from storage and block their keys, in tagged versions too, which removes ALL other earlier versions and cannot be undone
    #[arg(long)]
    purge: bool,
}

impl DeleteCommand {
    pub fn run(&self, resources: &Resources) -> Result<()> {
        let collection = self.choice.folder.open(resources)?;
        let target = self.choice.target(&collection, resources)?;
        let options = DeleteOptions { purge: self.purge, dry_run: self.dry_run };
        let Deleted { version, rows, purged, blocked_keys } = collection::delete(&collection, target.clone(), options)?;
        note_unmatched_keys(&target, rows, resources);
        print_for_programs(&json!({
            "deleted": rows,
            "version": version,
            "dry_run": self.dry_run,
            "purged": purged,
            "blocked_keys": blocked_keys,
        }))?;
        let rows = counted(rows, "row");
        let mut message = match (self.dry_run, self.purge, purged) {
            (true, true, _) => format!("would delete {rows}, and remove all earlier versions"),
            (true, false, _) => format!("would delete {rows}"),
            (false, _, true) => format!(
                "deleted {rows}, erased every copy, and removed all earlier versions; the names of columns, \
                 fields and inputs stay"
            ),
            (false, ..) => format!("deleted {rows}; the collection is at version {version}"),
        };
        if (purged || self.purge && self.dry_run) && !collection.snapshot(None)?.tags().is_empty() {
            message += "; tagged versions stay, without the rows";
        }
        if blocked_keys > 0 {
            message += &format!("; blocked {}, so that no add brings them back", counted(blocked_keys, "key"));
        } else if purged && collection.snapshot(None)?.key().is_none() {
            message += ". With no key, only `tatami collection block --where` keeps such rows out of later adds";
        }
        report(message, resources)
    }
}

/// A key with a stray space or quote matches nothing, and the row that was meant would stay unnoticed.
fn note_unmatched_keys(target: &Target, rows: u64, resources: &Resources) {
    if let Target::Keys(keys) = target
        && keys.len() as u64 > rows
    {
        let keys = counted(keys.len() as u64, "key");
        resources.note(format_args!("{keys} matched {}; a key must be spelt exactly", counted(rows, "row")));
    }
}

pub fn blocked(folder: &CollectionArg, resources: &Resources) -> Result<()> {
    print_rows(&mut Rows::from(folder.open(resources)?.snapshot(None)?.blocked()?), None, resources)
}
