//! `tatami collection tag` and `diff`.

use std::sync::Arc;

use clap::Args;
use indicatif::HumanCount;
use tatami::arrow::array::{ArrayRef, RecordBatch, StringArray, UInt64Array};
use tatami::collection::{Diff, Version};
use tatami::internal::Table;
use tatami::{Resources, Result, Rows};

use super::{CollectionArg, report};
use crate::options::{OutputArgs, print_rows};

#[derive(Args)]
pub struct TagCommand {
    #[command(flatten)]
    folder: CollectionArg,
    /// The name to give [default: list the tags]
    name: Option<String>,
    /// The version to name, by its number or another tag [default: the latest]
    version: Option<Version>,
    /// Take the name away, so that a vacuum may remove its version
    #[arg(long, requires = "name", conflicts_with = "version")]
    delete: bool,
}

impl TagCommand {
    pub fn run(&self, resources: &Resources) -> Result<()> {
        let collection = self.folder.open(resources)?;
        let Some(name) = &self.name else {
            let (names, versions): (Vec<String>, Vec<u64>) = collection.snapshot(None)?.tags().into_iter().unzip();
            let columns: [(&str, ArrayRef); 2] =
                [("tag", Arc::new(StringArray::from(names))), ("version", Arc::new(UInt64Array::from(versions)))];
            return print_rows(&mut Rows::from(RecordBatch::try_from_iter(columns)?), None, resources);
        };
        if self.delete {
            let version = collection.untag(name)?;
            return report(format_args!("version {version} no longer has the tag {name}"), resources);
        }
        let version = collection.tag(name, self.folder.number_of(self.version.as_ref(), resources)?)?;
        report(format_args!("version {version} has the tag {name}"), resources)
    }
}

#[derive(Args)]
pub struct DiffCommand {
    #[command(flatten)]
    folder: CollectionArg,
    /// The version to start from, by its number or a tag
    from: Version,
    /// The version to compare it with [default: the latest]
    to: Option<Version>,
    #[command(flatten)]
    output: OutputArgs,
}

impl DiffCommand {
    pub fn run(&self, resources: &Resources) -> Result<()> {
        let collection = self.folder.open(resources)?;
        let Diff { added, removed, changed, schema, batches } = collection.diff(&self.from, self.to.as_ref())?;
        let mut rows = Rows::new(schema, batches);
        match self.output.export()? {
            Some(export) => {
                Table::Stored(collection.snapshot(None)?.dataset(resources)).refuse_as_output(&export.output)?;
                export.write(&mut rows, resources)?;
            }
            None => self.output.print(&mut rows, resources)?,
        }
        let [added, removed, changed] = [added, removed, changed].map(HumanCount);
        report(format_args!("{added} added, {removed} removed, {changed} changed"), resources)
    }
}
