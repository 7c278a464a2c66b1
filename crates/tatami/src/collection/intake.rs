//! From input files to staged data files: skips what the ledger has, copies what fits, and packs the rest.

use std::sync::OnceLock;

use tatami_file::Reader;
use tatami_formats::{Input, InputFile};

use super::news::{News, records_of};
use super::{AddOptions, Added, Collection, InputRecord, Settings, Snapshot, Staged, commit_own};
use crate::convert::spilling_beside;
use crate::table::{commit_rejects, select, select_batches, with_own_files, with_own_format};
use crate::{Dataset, Error, ErrorKind, Fragment, Location, Resources, Result, Table, Unit};

/// How often an add starts again because a vacuum or a purge removed its files.
const MAX_RESTARTS: usize = 3;
const COPIES_AT_ONCE: usize = 32;
/// The most that a copy holds of its file, and what it holds for each key.
const STREAM_BYTES: u64 = 128 << 20;
const KEY_BYTES: u64 = 24;

/// Some files on their way into a collection.
pub(crate) struct Intake<'a> {
    pub collection: &'a Collection,
    pub options: &'a AddOptions,
    pub files: Vec<InputFile>,
}

impl<'a> Intake<'a> {
    pub fn discover(collection: &'a Collection, inputs: &[String], options: &'a AddOptions) -> Result<Self> {
        let resources = reading(collection);
        let mut files = Input::discover(inputs, &with_own_files(&options.read, &resources), &resources)?;
        // A folder or a glob may reach into the collection itself.
        let own = canonical_folder(collection.location());
        let is_own = |path: String| path.strip_prefix(&own).is_some_and(Collection::is_own_name);
        files.retain(|file| {
            !file.entry.location.same_file(collection.location()) && !is_own(file.entry.location.canonical())
        });
        if files.is_empty() {
            return Err(Error::usage("a collection cannot be added to itself").at(collection.location()));
        }
        Ok(Self { collection, options, files })
    }

    /// Adds the files after `base`, or after any later version. It also gives the latest version.
    pub fn add(&self, mut base: Snapshot) -> Result<(Snapshot, Added)> {
        let mut restarts = 0;
        loop {
            let outcome = News::among(&self.files, &base).and_then(|news| {
                let base = base.note_touched(&news.touched)?;
                let (latest, added) = commit_own(&base, &self.stage(&base, &news.files)?, self.options)?;
                Ok((latest, Added { skipped: [news.skipped, added.skipped].concat(), ..added }))
            });
            match outcome {
                Err(error) if error.kind() == ErrorKind::NotFound && restarts < MAX_RESTARTS => {
                    (base, restarts) = (base.newer()?.ok_or(error)?, restarts + 1)
                }
                outcome => return outcome,
            }
        }
    }

    /// Writes the rows of those `files` that are news.
    pub fn stage(&self, base: &Snapshot, files: &[InputFile]) -> Result<Vec<Staged>> {
        let fixed =
            base.settings().map(|settings| self.options.within(settings, self.collection.location())).transpose()?;
        let mut parts = Vec::new();
        // Once the ledger has an input, nothing would read its bad records again.
        let commit_rejects = |()| commit_rejects(self.options.read.rejects.as_ref(), self.collection.resources());
        self.write(base, files, fixed, &mut parts)
            .and_then(commit_rejects)
            .inspect_err(|_| self.collection.discard(&parts))?;
        Ok(parts)
    }

    fn write(
        &self,
        base: &Snapshot,
        files: &[InputFile],
        fixed: Option<Settings>,
        parts: &mut Vec<Staged>,
    ) -> Result<()> {
        let Some(first) = files.first() else { return Ok(()) };
        let resources = self.collection.resources();
        base.prepare_folder()?;
        let mut settings = match (fixed, self.as_stored(first)?) {
            (None, Some(file)) => {
                let index = self
                    .options
                    .index
                    .as_ref()
                    .map(|index| index.resolve_on(&Dataset::open(file.location(), None, resources)?));
                Some(self.options.like(&file, index.transpose()?)?)
            }
            (fixed, _) => fixed,
        };
        // For a file that can be copied, what that holds in memory.
        let copy_bytes = |file: &InputFile| match settings.as_ref().zip(self.as_stored(file)?) {
            Some((settings, stored)) if settings.fits(&stored)? => {
                let keys = settings.lookup_column().map_or(0, |_| stored.stored_rows());
                Ok(Some((4 * file.entry.size).min(STREAM_BYTES).max(KEY_BYTES * keys)))
            }
            _ => Ok(None),
        };
        let sizes = first.entry.location.io_resources(resources).map(files, copy_bytes)?;
        let files: Vec<(&InputFile, Option<u64>)> = files.iter().zip(sizes).collect();
        for run in files.chunk_by(|a, b| a.1.is_some() == b.1.is_some()) {
            let files: Vec<InputFile> = run.iter().map(|(file, _)| InputFile::clone(file)).collect();
            match settings.as_ref().zip(run.iter().filter_map(|(_, bytes)| *bytes).max()) {
                Some((settings, bytes)) => self.copy(base, settings, &files, bytes, parts)?,
                None => parts.push(self.pack(base, &mut settings, files)?),
            }
        }
        Ok(())
    }

    /// The file, open, if it is one of tatami's own and could be copied as it is.
    fn as_stored(&self, file: &InputFile) -> Result<Option<Fragment>> {
        let is_own = file.entry.location.name().ends_with(".tatami")
            && !file.is_pipe()
            && file.format.or(self.options.read.format).is_none();
        if !is_own || !file.partition.is_empty() || !self.options.keeps_everything() || file.is_table() {
            return Ok(None);
        }
        Ok(Some(Fragment::from_reader(Reader::open(file.entry.open()?)?)))
    }

    fn copy(
        &self,
        base: &Snapshot,
        settings: &Settings,
        files: &[InputFile],
        bytes_each: u64,
        parts: &mut Vec<Staged>,
    ) -> Result<()> {
        let resources = self.collection.resources();
        resources.begin("copying", Some(files.iter().map(|file| file.entry.size).sum()), Unit::Bytes);
        let records = records_of(files, resources)?;
        let copy = |(file, record): (&InputFile, &InputRecord)| {
            let mut stager = base.stager(settings.clone())?;
            stager.copy(&Fragment::from_reader(Reader::open(file.entry.open()?)?), record)?;
            resources.advance(file.entry.size);
            stager.finish()
        };
        // Copying mostly waits, for syncs or the network. Parts are gathered aside, so that they can be removed after a failure.
        let done: Vec<OnceLock<Staged>> = files.iter().map(|_| OnceLock::new()).collect();
        let waiting = Resources { threads: resources.threads.max(COPIES_AT_ONCE), ..resources.clone() }
            .at_bytes_per_thread(bytes_each.try_into().unwrap_or(usize::MAX));
        let outcome = waiting.map(files.iter().zip(records.iter().flatten()).zip(&done), |(file, done)| {
            copy(file).map(|part| drop(done.set(part)))
        });
        parts.extend(done.into_iter().filter_map(OnceLock::into_inner));
        outcome.map(drop)
    }

    /// Settles `settings` from the rows, if there are none yet.
    fn pack(&self, base: &Snapshot, settings: &mut Option<Settings>, files: Vec<InputFile>) -> Result<Staged> {
        let (options, resources) = (self.options, reading(self.collection));
        let name = match files.len() {
            1 => files[0].entry.location.to_string(),
            count => format!("{} (or one of the {} inputs after it)", files[0].entry.location, count - 1),
        };
        let key = settings.as_ref().map_or(&options.key, |settings| &settings.key);
        let mut read = with_own_format(&options.read, &resources);
        read.expected = Some(base.schema().clone());
        read.keys.extend(key.clone());
        let mut input = Input::from_files(files, &read, &resources)?;
        let records = records_of(input.files(), &resources)?;
        let (staged, used) = input.attempt(|input| {
            let used = match (&*settings, &options.index) {
                (Some(settings), _) => settings.clone(),
                (None, Some(index)) => {
                    options.first(Some(index.resolve(&mut select(input, &options.selection, &resources)?, &resources)?))
                }
                (None, None) => options.first(None),
            };
            let (mut stager, (schema, batches)) =
                (base.stager(used.clone())?, select_batches(input, &options.selection, true, &resources)?);
            stager.begin(&name, &schema, &records.iter().flatten().cloned().collect::<Vec<_>>())?;
            for batch in batches {
                let batch = batch?;
                stager.write(&batch.batch, records[batch.file].as_ref())?;
            }
            Ok((stager.finish()?, used))
        })?;
        *settings = Some(used);
        Ok(staged)
    }
}

/// How the ledger's names of the files in `folder` start.
pub(crate) fn canonical_folder(folder: &Location) -> String {
    folder.join("-").canonical().trim_end_matches('-').to_owned()
}

/// The folder may not exist yet, so a pipe is spooled beside it.
fn reading(collection: &Collection) -> Resources {
    let resources = collection.resources().share(Table::MEMORY_SHARE);
    let is_there = resources
        .temp_dir
        .as_ref()
        .is_some_and(|folder| folder.is_dir() || Some(folder.as_path()) != collection.location().as_path());
    if is_there {
        resources
    } else {
        spilling_beside(collection.location(), &Resources { temp_dir: None, ..resources })
    }
}
