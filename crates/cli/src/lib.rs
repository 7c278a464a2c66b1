//! The `tatami` and `sdb` commands. They only translate: all that they can do is in the `tatami` crate.

mod commands;
mod help;
mod interrupt;
mod mistakes;
mod options;
mod terminal;
mod wording;

use std::ffi::OsString;

use clap::{CommandFactory, Parser};
pub use mimalloc::MiMalloc as Allocator;
use tatami::{ErrorKind, Result};

use crate::wording::{CommandWording, SdbWording, SharedWording};
use commands::Command;
use commands::sdb::{SdbCommand, respell};
use commands::search::split_attached_k;
use options::ResourceArgs;

/// Compressed columns and a BM25F index in one file: scan it, filter it, look rows up, search it.
#[derive(Parser)]
#[command(name = "tatami", version, max_term_width = 120)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    resources: ResourceArgs,
}

/// Keeps signed tatami tables in step with the objects in a bucket or a folder.
#[derive(Parser)]
#[command(name = "sdb", version, max_term_width = 120)]
struct SdbCli {
    #[command(flatten)]
    command: SdbCommand,
    #[command(flatten)]
    resources: ResourceArgs,
}

/// Runs a `tatami` command line, and returns its exit status.
pub fn run(args: impl IntoIterator<Item = OsString>) -> u8 {
    let mut is_sdb = false;
    let args = args.into_iter().enumerate().map(|(place, arg)| {
        is_sdb |= place > 0 && arg == "sdb";
        if is_sdb { respell(arg) } else { arg }
    });
    let args = split_attached_k(args);
    if let Err(error) = mistakes::refuse_unquoted_filter(&args) {
        return exit_status(Err(error), &CommandWording);
    }
    execute(help::with_help(Cli::command()), args, |cli: Cli| {
        let wording = cli.command.wording();
        let outcome = cli.resources.run(cli.command.role(), wording, |resources| cli.command.run(resources));
        exit_status(outcome, wording)
    })
}

/// Runs an `sdb` command line, and returns its exit status.
pub fn run_sdb(args: impl IntoIterator<Item = OsString>) -> u8 {
    execute(SdbCli::command(), args.into_iter().map(respell), |cli: SdbCli| {
        let outcome = cli.resources.run(options::Role::Job, &SdbWording, |resources| cli.command.run(resources));
        exit_status(outcome, &SdbWording)
    })
}

fn execute<Args: Parser>(
    command: clap::Command,
    args: impl IntoIterator<Item = OsString>,
    job: impl FnOnce(Args) -> u8,
) -> u8 {
    tatami::formats::silence_caught_panics();
    match command.try_get_matches_from(args).and_then(|matches| Args::from_arg_matches(&matches)) {
        Ok(args) => job(args),
        Err(usage) => {
            // The message may repeat an argument, and so a signed URL.
            let message = usage.render().to_string();
            let _ = match tatami::internal::redact(&message) {
                redacted if redacted == message => usage.print(),
                redacted => std::io::Write::write_all(&mut std::io::stderr(), redacted.as_bytes()),
            };
            mistakes::hint(&usage).into_iter().for_each(terminal::hint);
            if usage.use_stderr() { 2 } else { 0 }
        }
    }
}

/// Reports a failure, if there was one.
fn exit_status(outcome: Result<()>, wording: SharedWording) -> u8 {
    let Err(error) = outcome else { return 0 };
    if error.kind() == ErrorKind::BrokenPipe {
        return 0;
    }
    terminal::report(&error, wording);
    match error.kind() {
        ErrorKind::Usage => 2,
        ErrorKind::CommitUnknown => 3,
        _ => 1,
    }
}
