//! The `sdb` command.

use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: tatami_cli::Allocator = tatami_cli::Allocator;

fn main() -> ExitCode {
    tatami_cli::run_sdb(std::env::args_os()).into()
}
