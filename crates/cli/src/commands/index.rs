//! `tatami index`.

use clap::Args;
use tatami::internal::IndexChoice;
use tatami::{Location, Resources, Result};

use crate::options::{IndexArgs, fill};
use crate::terminal;

#[derive(Args)]
#[command(mut_arg("index", |index| index.required_unless_present("vector")))]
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
        let built = index.reindex(&Location::parse(&self.source)?, resources)?;
        terminal::end_bar(resources);
        resources.note(format_args!("indexed {}: {}", self.source, built.join(" and ")));
        Ok(())
    }
}
