//! `tatami collection`.

mod add;
mod columns;
mod delete;
mod embed;
mod versions;

use std::io::{self, IsTerminal, Write};
use std::sync::Arc;
use std::time::Duration;

use clap::{Args, Subcommand};
use indicatif::DecimalBytes;
use serde_json::{Value, json};
use tatami::arrow::array::{ArrayRef, BooleanArray, RecordBatch, StringArray, TimestampMillisecondArray, UInt64Array};
use tatami::collection::{self, Commit, FileInfo, Merged, Snapshot, Vacuumed, Version};
use tatami::internal::figures::counted;
use tatami::{Format, Location, Resources, Result, Rows};

use self::add::AddCommand;
pub use self::add::describe_rows;
use self::columns::{DropCommand, MergeCommand, RenameCommand};
use self::delete::{DeleteCommand, TargetArgs};
use self::versions::{DiffCommand, TagCommand};
use crate::options::{print_rows, version_number};
use crate::terminal;

const LOG_BATCH: usize = 256;

#[derive(Subcommand)]
pub enum CollectionCommand {
    /// Add inputs as one commit, making the collection if there is none
    Add(Box<AddCommand>),
    /// Add or overwrite columns, for the rows whose key an input has
    Merge(Box<MergeCommand>),
    /// Add or overwrite columns, with SQL expressions
    #[cfg(feature = "sql")]
    Set(columns::SetCommand),
    /// Give rows the vectors that a model makes of their text, and index them
    Embed(embed::EmbedCommand),
    /// Give a column another name
    Rename(RenameCommand),
    /// Remove columns
    Drop(DropCommand),
    /// Show the data files
    List(ListCommand),
    /// Delete rows by filter or by key
    Delete(DeleteCommand),
    /// Delete rows, and keep them out of every later add
    Block(TargetArgs),
    /// Let blocked or purged rows be added again
    Unblock(TargetArgs),
    /// Show the rules and keys that are blocked
    Blocked(CollectionArg),
    /// Join the files into as few as can be, and drop deleted rows
    Compact(CollectionArg),
    /// Show the versions, newest first
    Log(LogCommand),
    /// Name a version, so that no vacuum removes it; or list the names
    Tag(TagCommand),
    /// Show the keys that were added, removed or changed between two versions
    Diff(DiffCommand),
    /// Commit a new version with the rows of an earlier one
    Restore(RestoreCommand),
    /// Remove old versions, and files that no version needs
    Vacuum(VacuumCommand),
}

impl CollectionCommand {
    pub fn run(&self, resources: &Resources) -> Result<()> {
        match self {
            Self::Add(command) => command.run(resources),
            Self::Merge(command) => command.run(resources),
            #[cfg(feature = "sql")]
            Self::Set(command) => command.run(resources),
            Self::Embed(command) => command.run(resources),
            Self::Rename(command) => command.run(resources),
            Self::Drop(command) => command.run(resources),
            Self::List(command) => command.run(resources),
            Self::Delete(command) => command.run(resources),
            Self::Block(choice) => choice.block(resources),
            Self::Unblock(choice) => choice.unblock(resources),
            Self::Blocked(folder) => delete::blocked(folder, resources),
            Self::Compact(folder) => compact(folder, resources),
            Self::Log(command) => log(command, resources),
            Self::Tag(command) => command.run(resources),
            Self::Diff(command) => command.run(resources),
            Self::Restore(command) => command.run(resources),
            Self::Vacuum(command) => command.run(resources),
        }
    }
}

#[derive(Args)]
pub struct CollectionArg {
    /// The collection's folder, or its URL
    dir: String,
}

impl CollectionArg {
    fn open(&self, resources: &Resources) -> Result<collection::Collection> {
        collection::Collection::at(&Location::parse(&self.dir)?, resources)
    }

    fn number_of(&self, version: Option<&Version>, resources: &Resources) -> Result<Option<u64>> {
        version_number(&self.dir, version, resources)
    }
}

#[derive(Args)]
pub struct ListCommand {
    #[command(flatten)]
    folder: CollectionArg,
    /// Print one JSON object, with the settings too
    #[arg(long)]
    json: bool,
    /// Read this version of a collection, by its number or a tag
    #[arg(long, value_name = "VERSION")]
    at: Option<Version>,
}

impl ListCommand {
    fn run(&self, resources: &Resources) -> Result<()> {
        let snapshot = self.folder.open(resources)?.snapshot(self.folder.number_of(self.at.as_ref(), resources)?)?;
        let files = snapshot.files();
        let version = snapshot.version();
        let rows = snapshot.commit().rows;
        let bytes: u64 = files.iter().map(|file| file.bytes + part_bytes(file)).sum();
        if self.json {
            let settings = snapshot.settings().cloned().unwrap_or_default();
            let listing = json!({
                "version": version,
                "rows": rows,
                "deleted_rows": files.iter().map(|file| file.deleted_rows).sum::<u64>(),
                "bytes": bytes,
                "key": settings.key,
                "missing": settings.missing,
                "newest": settings.newest,
                "chunked": settings.chunked,
                "sort_key": settings.layout.columns.sort_key,
                "index": settings.layout.index,
                "files": files,
            });
            return Ok(crate::terminal::print(format!("{listing}\n").as_bytes())?);
        }
        let numbers =
            |of: fn(&FileInfo) -> u64| Arc::new(UInt64Array::from_iter_values(files.iter().map(of))) as ArrayRef;
        let mut columns = vec![
            ("name", Arc::new(StringArray::from_iter_values(files.iter().map(|file| &file.name))) as ArrayRef),
            ("rows", numbers(|file| file.rows)),
            ("deleted_rows", numbers(|file| file.deleted_rows)),
            ("bytes", numbers(|file| file.bytes)),
            ("tier", numbers(|file| file.tier.into())),
        ];
        if files.iter().any(|file| !file.parts.is_empty()) {
            columns.extend([("parts", numbers(|file| file.parts.len() as u64)), ("part_bytes", numbers(part_bytes))]);
        }
        let batch = RecordBatch::try_from_iter(columns)?;
        print_rows(&mut Rows::new(batch.schema(), std::iter::once(Ok(batch))), None, resources)?;
        report(
            format_args!(
                "version {version}: {} in {}, {}",
                counted(rows, "row"),
                counted(files.len() as u64, "file"),
                DecimalBytes(bytes)
            ),
            resources,
        )
    }
}

fn part_bytes(file: &FileInfo) -> u64 {
    file.parts.iter().map(|part| part.bytes).sum()
}

fn compact(folder: &CollectionArg, resources: &Resources) -> Result<()> {
    match folder.open(resources)?.compact()? {
        Merged { merges: 0, .. } => report("nothing to merge", resources),
        Merged { version, files_before, files_after, .. } => report(
            format_args!(
                "merged {} into {files_after}; the collection is at version {version}",
                counted(files_before as u64, "file")
            ),
            resources,
        ),
    }
}

#[derive(Args)]
pub struct LogCommand {
    #[command(flatten)]
    folder: CollectionArg,
    /// jsonl, json, csv, tsv, table, parquet, arrow, arrows or xlsx [default: table on a terminal, jsonl in a pipe]
    #[arg(long, value_name = "NAME")]
    format: Option<Format>,
}

fn log(LogCommand { folder, format }: &LogCommand, resources: &Resources) -> Result<()> {
    let snapshot = folder.open(resources)?.snapshot(None)?;
    let mut commits = snapshot.log().peekable();
    let schema = log_rows(&[], &snapshot)?.schema();
    // In batches, so that the newest of a long history show at once.
    let batches = std::iter::from_fn(move || {
        commits.peek()?;
        Some(
            commits
                .by_ref()
                .take(LOG_BATCH)
                .collect::<Result<Vec<_>>>()
                .and_then(|commits| log_rows(&commits, &snapshot)),
        )
    });
    print_rows(&mut Rows::new(schema, batches), *format, resources)
}

fn log_rows(commits: &[Commit], latest: &Snapshot) -> Result<RecordBatch> {
    let numbers = |of: fn(&Commit) -> u64| Arc::new(UInt64Array::from_iter_values(commits.iter().map(of))) as ArrayRef;
    let times =
        TimestampMillisecondArray::from_iter_values(commits.iter().map(|commit| commit.time.timestamp_millis()));
    let columns = [
        ("version", numbers(|commit| commit.version)),
        ("time", Arc::new(times.with_timezone("UTC"))),
        (
            "operation",
            Arc::new(StringArray::from_iter_values(commits.iter().map(|commit| commit.operation.to_string()))),
        ),
        ("added_rows", numbers(|commit| commit.added_rows)),
        ("removed_rows", numbers(|commit| commit.removed_rows)),
        ("rows", numbers(|commit| commit.rows)),
        ("files", numbers(|commit| commit.files)),
        ("readable", Arc::new(commits.iter().map(|commit| latest.keeps(commit.version)).collect::<BooleanArray>())),
    ];
    Ok(RecordBatch::try_from_iter(columns)?)
}

#[derive(Args)]
pub struct RestoreCommand {
    #[command(flatten)]
    folder: CollectionArg,
    /// The version to go back to, as `tatami collection log` shows it, or a tag
    version: Version,
}

impl RestoreCommand {
    fn run(&self, resources: &Resources) -> Result<()> {
        let collection = self.folder.open(resources)?;
        let restored = collection.restore(self.version.number_in(collection.location(), resources)?)?;
        let version = restored.version();
        let rows = counted(restored.commit().rows, "row");
        report(format_args!("version {version} has the {rows} of version {}", self.version), resources)
    }
}

#[derive(Args)]
pub struct VacuumCommand {
    #[command(flatten)]
    folder: CollectionArg,
    /// Keep the versions that were current within this time, and uncommitted files this young
    #[arg(long, value_name = "TIME", default_value = "7d", value_parser = humantime::parse_duration)]
    older_than: Duration,
    /// Say what would be removed, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl VacuumCommand {
    fn run(&self, resources: &Resources) -> Result<()> {
        let collection = self.folder.open(resources)?;
        let Vacuumed { files, bytes, oldest_version } = match self.dry_run {
            true => collection.count_vacuum(self.older_than)?,
            false => collection.vacuum(self.older_than)?,
        };
        let tagged = if collection.snapshot(None)?.tags().is_empty() { "" } else { ", and the tagged ones" };
        let removed = format!("{}, {}", counted(files, "file"), DecimalBytes(bytes));
        if !self.dry_run {
            return report(
                format_args!("removed {removed}; versions from {oldest_version} on are kept{tagged}"),
                resources,
            );
        }
        print_for_programs(
            &json!({"files": files, "bytes": bytes, "oldest_version": oldest_version, "dry_run": true}),
        )?;
        report(format_args!("would remove {removed}, and keep versions from {oldest_version} on{tagged}"), resources)
    }
}

fn report(message: impl std::fmt::Display, resources: &Resources) -> Result<()> {
    terminal::end_bar(resources);
    resources.note(message);
    Ok(())
}

fn print_for_programs(outcome: &Value) -> Result<()> {
    if !io::stdout().is_terminal() {
        writeln!(io::stdout(), "{outcome}")?;
    }
    Ok(())
}
