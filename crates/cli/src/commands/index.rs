//! `tatami index`.

use clap::Args;
use tatami::{Dataset, Location, Resources, Result};

use crate::options::IndexArgs;
use crate::terminal;

#[derive(Args)]
#[command(mut_arg("index", |index| index.required(true)))]
pub struct Index {
    /// A .tatami file, a glob of them, or a collection
    source: String,
    #[command(flatten)]
    options: IndexArgs,
}

impl Index {
    pub fn run(&self, resources: &Resources) -> Result<()> {
        let dataset = Dataset::open(&Location::parse(&self.source)?, None, resources)?;
        let index = if self.options.stem.is_some() { tatami::index_afresh } else { tatami::index };
        let spec = index(&dataset, &self.options.request().unwrap_or_default())?;
        terminal::end_bar(resources);
        resources.note(format_args!("indexed {}: {spec}", self.source));
        Ok(())
    }
}
