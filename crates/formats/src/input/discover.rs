//! From what the user typed to the files that are meant.

use std::fs::File;
use std::io::{self, IsTerminal};

use tatami_runtime::{Error, ErrorKind, Resources, Result};
use tatami_storage::{Entry, Location};

use super::{InputFile, InputFormat, ReadOptions};
use crate::splayed;

const OWN_SUFFIX: &str = ".tatami";
const OWN_MAGIC: &[u8] = b"\x89TATAMI\n";

/// Whether an input can be read only once, from start to end: `-`, or a path such as `/dev/stdin`.
pub fn is_pipe(spec: &str) -> bool {
    spec == "-" || std::fs::metadata(spec).is_ok_and(|found| !found.is_file() && !found.is_dir())
}

/// The files that one input stands for, in name order.
pub(super) fn files(spec: &str, options: &ReadOptions, resources: &Resources) -> Result<Vec<InputFile>> {
    let location = Location::parse(spec)?;
    if spec == "-" {
        if io::stdin().is_terminal() {
            resources.note("reading standard input; Ctrl-D ends it");
        }
        return Ok(vec![InputFile::of_pipe(location, io::stdin().lock(), resources)?]);
    }
    if let Some(path) = location.as_path().filter(|_| is_pipe(spec)) {
        let pipe = File::open(path).map_err(|error| Error::from(error).at(&location))?;
        return Ok(vec![InputFile::of_pipe(location, pipe, resources)?]);
    }
    if location.is_glob() {
        return matches(&location, options);
    }
    let entry = location.stat()?;
    if (entry.is_none() || InputFormat::from_name(location.name()).is_none())
        && let Some(table) = table(&location, options)?
    {
        return Ok(vec![table]);
    }
    match entry {
        Some(entry) => Ok(vec![InputFile::new(entry)]),
        None => folder(&location, options, resources),
    }
}

/// Opens a table that reads itself, which may be a whole folder.
fn table(location: &Location, options: &ReadOptions) -> Result<Option<InputFile>> {
    if let Some(table) = location.as_path().map(splayed::Table::detect).transpose()?.flatten() {
        return InputFile::of_table(table.into_input(location)).map(Some);
    }
    let Some(external) = &options.external else { return Ok(None) };
    external.open(location)?.map(InputFile::of_table).transpose()
}

/// Has the external reader open the file, if it is named as one of tatami's own, or came through a pipe as one.
pub(super) fn open_if_own(file: InputFile, options: &ReadOptions) -> Result<InputFile> {
    if file.member.is_some() && file.entry.location.name().ends_with(OWN_SUFFIX) {
        let error = Error::input("a tatami file is not read from within an archive").at(&file.entry.location);
        return Err(error.with_hint("unpack the archive first"));
    }
    let location = match &file.spool {
        Some(spool) if file.source()?.read(0..spool.size().min(OWN_MAGIC.len() as u64))? == OWN_MAGIC => {
            spool.location().shown_as(&file.entry.location)
        }
        None if file.table.is_none() && file.entry.location.name().ends_with(OWN_SUFFIX) => file.entry.location.clone(),
        _ => return Ok(file),
    };
    Ok(InputFile { table: table(&location, options)?.and_then(|opened| opened.table), ..file })
}

fn matches(pattern: &Location, options: &ReadOptions) -> Result<Vec<InputFile>> {
    let root = pattern.glob_root();
    let mut entries = pattern.glob()?;
    entries.retain(|entry| !is_bookkeeping(entry, &root) && !is_rejects(entry, options));
    if entries.is_empty() {
        return Err(Error::new(ErrorKind::NotFound, "no file matches").at(pattern));
    }
    Ok(entries.into_iter().map(|entry| InputFile::beneath(entry, &root)).collect())
}

fn is_rejects(entry: &Entry, options: &ReadOptions) -> bool {
    let is_it = |rejects: &Location| rejects.name() == entry.location.name() && rejects.same_file(&entry.location);
    options.rejects.as_ref().is_some_and(|rejects| is_it(rejects.location()))
}

/// What Spark, Hadoop and others leave beside their data.
fn is_bookkeeping(entry: &Entry, root: &Location) -> bool {
    const NAMES: [&str; 6] = ["_SUCCESS", "_metadata", "_common_metadata", "_temporary", "_spark_metadata", "__MACOSX"];
    entry
        .location
        .names_beneath(root)
        .any(|name| NAMES.contains(&name) || name.starts_with("_started_") || name.starts_with("_committed_"))
}

/// The kind of table that `entry` is the log of. Only the log says which of such a table's files count.
fn versioned_table(entry: &Entry, root: &Location) -> Option<&'static str> {
    entry.location.names_beneath(root).find_map(|name| match name {
        "_delta_log" => Some("a Delta"),
        ".hoodie" => Some("a Hudi"),
        "metadata" if entry.location.name().ends_with(".metadata.json") => Some("an Iceberg"),
        _ => None,
    })
}

/// What a folder is read as. One table comes of it, so a data set's README is no row, nor a manual's `package.json`.
#[derive(Clone, Copy, PartialEq)]
enum Content {
    Documents,
    Data(InputFormat),
    Own,
    Unknown,
}

impl Content {
    fn of(format: Option<InputFormat>) -> Self {
        match format {
            Some(format) if format.is_document() => Self::Documents,
            Some(InputFormat::Tsv) => Self::Data(InputFormat::Csv),
            Some(format) => Self::Data(format),
            None => Self::Unknown,
        }
    }

    fn of_entry(entry: &Entry) -> Self {
        let name = entry.location.name();
        if name.ends_with(OWN_SUFFIX) { Self::Own } else { Self::of(InputFormat::from_name(name)) }
    }
}

fn folder(folder: &Location, options: &ReadOptions, resources: &Resources) -> Result<Vec<InputFile>> {
    let entries = folder.list()?;
    if entries.is_empty() && !folder.as_path().is_some_and(|path| path.is_dir()) {
        return Err(Error::new(ErrorKind::NotFound, "there is no such file or folder").at(folder));
    }
    choose_in_folder(entries, folder, options, resources)
}

/// Which of a folder's files are read. It also serves for a zip or tar, whose entries cannot be opened.
pub(super) fn choose_in_folder(
    mut entries: Vec<Entry>,
    folder: &Location,
    options: &ReadOptions,
    resources: &Resources,
) -> Result<Vec<InputFile>> {
    if let Some(kind) = entries.iter().find_map(|entry| versioned_table(entry, folder)) {
        return Err(Error::input(format_args!("this holds {kind} table, whose files may include deleted rows"))
            .at(folder)
            .with_hint("export the table to Parquet, or name the files with a glob"));
    }
    let is_hidden = |entry: &Entry| entry.location.names_beneath(folder).any(|name| name.starts_with('.'));
    entries.retain(|entry| !is_hidden(entry) && !is_bookkeeping(entry, folder) && !is_rejects(entry, options));

    let content = choose(&entries, options.format);
    let (kept, skipped): (Vec<_>, Vec<_>) = entries.into_iter().partition(|entry| Content::of_entry(entry) == content);
    if kept.is_empty() {
        return Err(Error::input("the folder holds no files to read").at(folder));
    }
    if let Some(example) = skipped.iter().max_by_key(|entry| entry.size) {
        let (count, example) = (skipped.len(), &example.location);
        let which = if count == 1 { example.to_string() } else { format!("{count} files, such as {example}") };
        resources.note(format_args!("{folder}: skipped {which}: a folder is read as one format (see --input-format)"));
    }
    let file = |entry: Entry| InputFile {
        format: InputFormat::from_name(entry.location.name()),
        ..InputFile::beneath(entry, folder)
    };
    Ok(kept.into_iter().map(file).collect())
}

/// The `wanted` format, or else the one with the most bytes. Files with other extensions are the last resort.
fn choose(entries: &[Entry], wanted: Option<InputFormat>) -> Content {
    let mut sizes: Vec<(Content, u64)> = Vec::new();
    for entry in entries {
        let content = Content::of_entry(entry);
        match sizes.iter_mut().find(|(known, _)| *known == content) {
            Some((_, size)) => *size += entry.size,
            None => sizes.push((content, entry.size)),
        }
    }
    // An index kept in the folder that it was made from is not that folder's content.
    let rank = |content| (content != Content::Unknown, content != Content::Own);
    let allowed = sizes.into_iter().filter(|(content, _)| wanted.is_none() || *content == Content::of(wanted));
    allowed.max_by_key(|&(content, size)| (rank(content), size)).map_or(Content::Unknown, |(content, _)| content)
}
