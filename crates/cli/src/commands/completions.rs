//! `tatami completions`.

use std::io::{self, Write};

use clap::{Args, CommandFactory};
use clap_complete::Shell;
use tatami::Result;

#[derive(Args)]
pub struct CompletionsCommand {
    /// The shell to complete in
    shell: Shell,
    /// Complete the `sdb` command, not `tatami`
    #[arg(long)]
    sdb: bool,
}

impl CompletionsCommand {
    pub fn run(&self) -> Result<()> {
        let mut command = if self.sdb { crate::SdbCli::command() } else { crate::Cli::command() };
        let name = command.get_name().to_owned();
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command, name, &mut script);
        Ok(io::stdout().write_all(&script)?)
    }
}
