//! From input files to staged data files: skips what the ledger has, copies what fits, and packs the rest.

use std::collections::HashSet;
use std::sync::OnceLock;

use arrow::datatypes::{DataType, FieldRef, Schema};
use tatami_file::Reader;
use tatami_formats::{Input, InputFile, InputFormat, ReadOptions};

use super::{AddOptions, Added, Collection, InputRecord, Settings, Snapshot, Staged, commit_own};
use crate::convert::spilling_beside;
use crate::table::{commit_rejects, select, select_batches, with_own_files, with_own_format};
use crate::{Dataset, Error, ErrorKind, Fragment, Location, Resources, Result, Table, Unit};

/// How often an add starts again because a vacuum or a purge removed its files.
const MAX_RESTARTS: usize = 3;
const COPIES_AT_ONCE: usize = 4;
const OWN_FORMAT: &str = "tatami";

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

    pub fn add(&self) -> Result<Added> {
        let mut restarts = 0;
        loop {
            let version = self.collection.latest()?;
            let outcome = self.stage_after(version.as_ref()).and_then(|(parts, skipped)| {
                let added = commit_own(self.collection, &parts, self.options)?;
                Ok(Added { skipped: [skipped, added.skipped].concat(), ..added })
            });
            match (&outcome, version) {
                (Err(error), Some(version))
                    if error.kind() == ErrorKind::NotFound && restarts < MAX_RESTARTS && version.newer()?.is_some() =>
                {
                    restarts += 1
                }
                _ => return outcome,
            }
        }
    }

    /// The staged files, and the inputs that were skipped.
    pub fn stage(&self) -> Result<(Vec<Staged>, Vec<String>)> {
        self.stage_after(self.collection.latest()?.as_ref())
    }

    /// The files that are new or changed, each once, and the paths of the others.
    pub fn sort_out(&self, latest: Option<&Snapshot>) -> Result<(Vec<InputFile>, Vec<String>)> {
        let records: Vec<InputRecord> = self.files.iter().map(|file| InputRecord::new(&file.entry, "")).collect();
        let taken = latest.map_or_else(|| Ok(vec![false; records.len()]), |latest| latest.has_taken(&records))?;
        let (mut new, mut skipped, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        for ((file, record), is_taken) in self.files.iter().zip(&records).zip(taken) {
            if file.is_pipe() || (!is_taken && seen.insert(&record.path)) {
                new.push(file.clone());
            } else {
                skipped.push(file.entry.location.to_string());
            }
        }
        Ok((new, skipped))
    }

    fn stage_after(&self, latest: Option<&Snapshot>) -> Result<(Vec<Staged>, Vec<String>)> {
        let fixed = latest
            .and_then(Snapshot::settings)
            .map(|settings| self.options.within(settings, self.collection.location()))
            .transpose()?;
        let (files, skipped) = self.sort_out(latest)?;
        let mut parts = Vec::new();
        // Once the ledger has an input, nothing would read its bad records again.
        let commit_rejects = |()| commit_rejects(self.options.read.rejects.as_ref(), self.collection.resources());
        self.write(&files, fixed, &mut parts)
            .and_then(commit_rejects)
            .inspect_err(|_| self.collection.discard(&parts))?;
        Ok((parts, skipped))
    }

    fn write(&self, files: &[InputFile], fixed: Option<Settings>, parts: &mut Vec<Staged>) -> Result<()> {
        let Some(first) = files.first() else { return Ok(()) };
        let (base, resources) = (self.collection.prepared()?, self.collection.resources());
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
        let fits = |file: &InputFile| {
            settings.as_ref().zip(self.as_stored(file)?).map_or(Ok(false), |(settings, file)| settings.fits(&file))
        };
        let files: Vec<(&InputFile, bool)> = files.iter().zip(resources.map(files, fits)?).collect();
        for run in files.chunk_by(|a, b| a.1 == b.1) {
            let (is_copied, files) = (run[0].1, run.iter().map(|(file, _)| InputFile::clone(file)).collect::<Vec<_>>());
            match settings.as_ref().filter(|_| is_copied) {
                Some(settings) => self.copy(&base, settings, &files, parts)?,
                None => parts.push(self.pack(&base, &mut settings, files)?),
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

    fn copy(&self, base: &Snapshot, settings: &Settings, files: &[InputFile], parts: &mut Vec<Staged>) -> Result<()> {
        let resources = self.collection.resources();
        resources.begin("copying", Some(files.iter().map(|file| file.entry.size).sum()), Unit::Bytes);
        let copy = |file: &InputFile| {
            let mut stager = base.stager(settings.clone())?;
            stager.copy(
                &Fragment::from_reader(Reader::open(file.entry.open()?)?),
                &InputRecord::new(&file.entry, OWN_FORMAT),
            )?;
            resources.advance(file.entry.size);
            stager.finish()
        };
        // Copying mostly waits for syncs. Parts are gathered aside, so that they can be removed after a failure.
        let done: Vec<OnceLock<Staged>> = files.iter().map(|_| OnceLock::new()).collect();
        let waiting = Resources { threads: resources.threads.max(COPIES_AT_ONCE), ..resources.clone() };
        let outcome = waiting.map(files.iter().zip(&done), |(file, done)| copy(file).map(|part| drop(done.set(part))));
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
        // One empty file must not hold up a collection that is fed as files arrive.
        let mut read =
            ReadOptions { columns_if_empty: Some(base.schema().clone()), ..with_own_format(&options.read, &resources) };
        let mut input = Input::from_files(files, &read, &resources)?;
        let misread = misread_text(&input, base.schema(), &read);
        if !misread.is_empty() {
            read.types.extend(misread);
            input = Input::from_files(input.files().to_vec(), &read, &resources)?;
        }
        let record = |file: &InputFile| {
            (!file.is_pipe()).then(|| {
                InputRecord::new(&file.entry, &file.format.map_or(OWN_FORMAT.to_owned(), |format| format.to_string()))
            })
        };
        let records: Vec<Option<InputRecord>> = input.files().iter().map(record).collect();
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

/// The columns that the collection has as text, and whose text in `input` merely looks like numbers or dates.
fn misread_text(input: &Input, collection: &Schema, read: &ReadOptions) -> Vec<(String, DataType)> {
    let all_are = |formats: &[InputFormat]| {
        input.files().iter().all(|file| file.format.is_some_and(|format| formats.contains(&format)))
    };
    let (is_csv, is_json) = (all_are(&[InputFormat::Csv, InputFormat::Tsv]), all_are(&[InputFormat::Json]));
    let is_misread = |field: &&FieldRef| {
        let guess = field.data_type();
        ((is_csv && !guess.is_string()) || (is_json && guess.is_temporal()))
            && collection.field_with_name(field.name()).is_ok_and(|ours| ours.data_type().is_string())
            && read.types.iter().all(|(name, _)| name != field.name())
    };
    input.schema().fields().iter().filter(is_misread).map(|field| (field.name().clone(), DataType::Utf8)).collect()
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
