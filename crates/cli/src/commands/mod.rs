//! One file per command.

mod cat;
mod collection;
mod completions;
mod convert;
mod dedupe;
mod get;
mod index;
mod inspect;
#[cfg(feature = "mcp")]
mod mcp;
mod overlap;
pub mod sdb;
pub mod search;
mod serve;
#[cfg(feature = "sql")]
mod sql;
mod verify;

use clap::Subcommand;
use tatami::{Resources, Result};

use crate::options::Role;
use crate::wording::{CommandWording, SdbWording, SharedWording};

#[derive(Subcommand)]
pub enum Command {
    /// Write Parquet, JSON, CSV, WARC or a folder of text to one file
    Convert(Box<convert::ConvertCommand>),
    /// Rank rows by words, by vectors or by both
    Search(search::SearchCommand),
    /// Print rows, or write them in another format
    Cat(cat::CatCommand),
    /// Look rows up by key
    Get(get::GetCommand),
    /// Explain a file's layout, encodings and indexes, and what a filter skips
    Inspect(inspect::InspectCommand),
    /// Answer searches and look-ups over HTTP, with a search page
    Serve(serve::ServeCommand),
    /// Give a language-model agent the tools search, fetch and schema, over stdio
    #[cfg(feature = "mcp")]
    Mcp(mcp::McpCommand),
    /// Run SQL over files, collections and search results
    #[cfg(feature = "sql")]
    Sql(sql::SqlCommand),
    /// Keep one row of each cluster of equal or similar rows
    Dedupe(dedupe::DedupeCommand),
    /// Find the rows that share a run of words with other texts, such as a benchmark's questions
    Overlap(overlap::OverlapCommand),
    /// Add or replace the indexes of existing files
    Index(index::IndexCommand),
    /// Check every checksum, statistic and index entry against the data
    Verify(verify::VerifyCommand),
    /// Keep many files as one table that grows and changes by commits
    #[command(subcommand)]
    Collection(collection::CollectionCommand),
    /// Keep signed tables in step with the objects in a bucket
    Sdb(sdb::SdbCommand),
    /// Print a shell's completion script
    Completions(completions::CompletionsCommand),
}

impl Command {
    pub fn run(&self, resources: &Resources) -> Result<()> {
        match self {
            Self::Convert(command) => command.run(resources),
            Self::Search(command) => command.run(resources),
            Self::Cat(command) => command.run(resources),
            Self::Get(command) => command.run(resources),
            Self::Inspect(command) => command.run(resources),
            Self::Serve(command) => command.run(resources),
            #[cfg(feature = "mcp")]
            Self::Mcp(command) => command.run(resources),
            #[cfg(feature = "sql")]
            Self::Sql(command) => command.run(resources),
            Self::Dedupe(command) => command.run(resources),
            Self::Overlap(command) => command.run(resources),
            Self::Index(command) => command.run(resources),
            Self::Verify(command) => command.run(resources),
            Self::Collection(command) => command.run(resources),
            Self::Sdb(command) => command.run(resources),
            Self::Completions(command) => command.run(),
        }
    }

    /// How its messages spell options.
    pub fn wording(&self) -> SharedWording {
        if matches!(self, Self::Sdb(_)) { &SdbWording } else { &CommandWording }
    }

    pub fn role(&self) -> Role {
        match self {
            #[cfg(feature = "sql")]
            Self::Sql(command) if command.is_shell() => Role::Session,
            Self::Serve(_) => Role::Session,
            Self::Search(_) => Role::Search,
            Self::Dedupe(_) | Self::Overlap(_) => Role::Sweep,
            _ => Role::Job,
        }
    }
}
