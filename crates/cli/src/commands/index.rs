//! `tatami index`.

use clap::Args;
use tatami::internal::IndexChoice;
use tatami::{Dataset, Location, Resources, Result};

use crate::options::{IndexArgs, fill};
use crate::terminal;

#[derive(Args)]
#[command(mut_arg("index", |index| index.required(true)))]
pub struct IndexCommand {
    /// A .tatami file, a glob of them, or a collection
    source: String,
    #[command(flatten)]
    options: IndexArgs,
}

impl IndexCommand {
    pub fn run(&self, resources: &Resources) -> Result<()> {
        let mut index = IndexChoice::default();
        fill(&mut index, &self.options)?;
        let dataset = Dataset::open(&Location::parse(&self.source)?, None, resources)?;
        let spec = index.reindex(&dataset)?;
        terminal::end_bar(resources);
        resources.note(format_args!("indexed {}: {spec}", self.source));
        Ok(())
    }
}
