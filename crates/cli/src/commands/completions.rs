//! `tatami completions`.

use std::io::{self, Write};

use clap::{Args, CommandFactory};
use clap_complete::Shell;
use tatami::Result;

#[derive(Args)]
pub struct Completions {
    /// The shell to complete in
    shell: Shell,
}

impl Completions {
    pub fn run(&self) -> Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut crate::Cli::command(), "tatami", &mut script);
        Ok(io::stdout().write_all(&script)?)
    }
}
