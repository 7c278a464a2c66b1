//! `tatami verify`.

use std::io::{self, Write};

use clap::Args;
use tatami::internal::figures::counted;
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
        let rows = counted(dataset.rows(), "row");
        let files = counted(dataset.fragments().len() as u64, "file");
        Ok(writeln!(io::stdout(), "ok: {rows} in {files}")?)
    }
}
