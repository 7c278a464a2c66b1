//! `tatami verify`.

use std::io::{self, Write};

use clap::Args;
use indicatif::HumanCount;
use tatami::{Resources, Result};

use crate::options::SourceArgs;
use crate::terminal;

#[derive(Args)]
pub struct VerifyCommand {
    #[command(flatten)]
    source: SourceArgs,
}

impl VerifyCommand {
    pub fn run(&self, resources: &Resources) -> Result<()> {
        let dataset = self.source.open(resources)?;
        dataset.verify()?;
        terminal::end_bar(resources);
        let rows = HumanCount(dataset.rows());
        let files = dataset.fragments().len();
        Ok(writeln!(io::stdout(), "ok: {rows} rows in {files} file{}", if files == 1 { "" } else { "s" })?)
    }
}
