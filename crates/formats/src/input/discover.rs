//! From what the user typed to the files that are meant.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::iter;

use tatami_expr::{Clutter, Partition};
use tatami_runtime::{Error, ErrorKind, FILE_MAGIC, FILE_SUFFIX, Resources, Result};
use tatami_storage::{Entry, Location};

use super::{InputFile, InputFormat, ReadOptions, folder};
use crate::splayed;

/// Whether an input can be read only once, from start to end: `-`, or a path such as `/dev/stdin`.
pub fn is_pipe(spec: &str) -> bool {
    spec == "-" || std::fs::metadata(spec).is_ok_and(|found| !found.is_file() && !found.is_dir())
}

/// The files that the inputs stand for, each input's in name order.
pub(super) fn files(specs: &[String], options: &ReadOptions, resources: &Resources) -> Result<Vec<InputFile>> {
    options.check()?;
    let locations = specs.iter().map(|spec| Location::parse(spec)).collect::<Result<Vec<_>>>()?;
    let shared = common_folder(&locations);
    let mut files = Vec::new();
    for (spec, location) in specs.iter().zip(locations) {
        files.extend(files_of(spec, location, shared.as_ref(), options, resources)?);
    }
    Ok(files)
}

/// The innermost folder that holds all of several inputs, if their names show one.
fn common_folder(locations: &[Location]) -> Option<Location> {
    let [first, _, ..] = locations else { return None };
    let mut folder = first.glob_root().parent()?;
    for location in locations {
        while !iter::successors(Some(location.glob_root()), Location::parent).any(|above| above == folder) {
            folder = folder.parent()?;
        }
    }
    Some(folder)
}

/// The folder beneath which `key=value` folders become columns. Naming a partition must not lose its values, so those
/// that lead to `folder` count too.
fn partition_root(folder: Location, shared: Option<&Location>) -> Location {
    let mut root = shared.cloned().unwrap_or(folder);
    while Partition::is_folder_name(root.name())
        && let Some(parent) = root.parent()
    {
        root = parent;
    }
    root
}

fn files_of(
    spec: &str,
    location: Location,
    shared: Option<&Location>,
    options: &ReadOptions,
    resources: &Resources,
) -> Result<Vec<InputFile>> {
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
        return matches(&location, &partition_root(location.glob_root(), shared), options);
    }
    let entry = location.stat()?;
    let is_file = entry.is_some();
    let has_format = InputFormat::from_name(location.name()).is_some();
    let table = if is_file && has_format { None } else { table(&location, options)? };
    match (entry, table) {
        (None, Some(table)) => Ok(vec![table]),
        (None, None) => folder::files(&location, &partition_root(location.clone(), shared), options, resources),
        (Some(entry), table) => {
            let root = partition_root(location.parent().unwrap_or(location), shared);
            let file = InputFile::beneath(entry, &root);
            Ok(vec![match table {
                Some(table) => InputFile { partition: file.partition, ..table },
                None => file,
            }])
        }
    }
}

/// Opens a table that reads itself, which may be a whole folder.
fn table(location: &Location, options: &ReadOptions) -> Result<Option<InputFile>> {
    if let Some(table) = location.as_path().map(splayed::SplayedTable::detect).transpose()?.flatten() {
        return InputFile::of_table(table.into_input(location)).map(Some);
    }
    let Some(external) = &options.external else { return Ok(None) };
    external.open(location)?.map(InputFile::of_table).transpose()
}

/// Has the external reader open the file, if it is named as one of tatami's own, or came through a pipe as one.
pub(super) fn open_if_own(file: InputFile, options: &ReadOptions) -> Result<InputFile> {
    if file.member.is_some() && file.entry.location.name().ends_with(FILE_SUFFIX) {
        let error = Error::input("a tatami file is not read from within an archive").at(&file.entry.location);
        return Err(error.with_hint("unpack the archive first"));
    }
    let location = match &file.spool {
        Some(spool) if file.source()?.read(0..spool.size().min(FILE_MAGIC.len() as u64))? == FILE_MAGIC[..] => {
            spool.location().shown_as(&file.entry.location)
        }
        None if file.table.is_none() && file.entry.location.name().ends_with(FILE_SUFFIX) => {
            file.entry.location.clone()
        }
        _ => return Ok(file),
    };
    Ok(InputFile { table: table(&location, options)?.and_then(|opened| opened.table), ..file })
}

fn matches(pattern: &Location, root: &Location, options: &ReadOptions) -> Result<Vec<InputFile>> {
    let start = pattern.glob_root();
    let is_marker = |entry: &Entry| Clutter::of(entry.location.names_beneath(&start)) == Some(Clutter::Marker);
    let mut entries = pattern.glob()?;
    entries.retain(|entry| !is_marker(entry) && !is_rejects(entry, options));
    if entries.is_empty() {
        return Err(Error::new(ErrorKind::NotFound, "no file matches").at(pattern));
    }
    Ok(entries.into_iter().map(|entry| InputFile::beneath(entry, root)).collect())
}

pub(super) fn is_rejects(entry: &Entry, options: &ReadOptions) -> bool {
    let is_it = |rejects: &Location| rejects.name() == entry.location.name() && rejects.same_file(&entry.location);
    options.rejects.as_ref().is_some_and(|rejects| is_it(rejects.location()))
}
