//! `tatami mcp`.

use std::io::{IsTerminal, stdin};

use clap::Args;
use tatami::internal::parse_size;
use tatami::{Resources, Result};
use tatami_mcp::Options;

use crate::options::{EmbedderArgs, SourceArgs};
use crate::terminal;

#[derive(Args)]
pub struct McpCommand {
    #[command(flatten)]
    source: SourceArgs,
    #[command(flatten)]
    embedder: EmbedderArgs,
    /// The most bytes of text in one answer
    #[arg(long, value_name = "SIZE", value_parser = parse_size, default_value_t = Options::default().budget as u64)]
    budget: u64,
    /// A call that takes longer is stopped, and gets an error
    #[arg(long, value_name = "TIME", default_value_t = Options::default().timeout.into())]
    timeout: humantime::Duration,
}

impl McpCommand {
    pub fn run(&self, resources: &Resources) -> Result<()> {
        let dataset = self.source.open(&terminal::without_bars(resources))?;
        if stdin().is_terminal() {
            resources
                .note("hint: this command is for an MCP client to start, and waits for one on stdin; Ctrl-C ends it");
        }
        let options = Options {
            follow: self.source.at.is_none(),
            budget: usize::try_from(self.budget).unwrap_or(usize::MAX),
            timeout: self.timeout.into(),
            embedder: self.embedder.open()?,
        };
        tatami_mcp::serve(dataset, options)
    }
}
