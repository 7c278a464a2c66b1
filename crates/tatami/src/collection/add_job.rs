//! From input files to staged data files: skips what the ledger has, copies what fits, and packs the rest.

use std::sync::OnceLock;

use tatami_formats::{Input, InputFile, InputFormat, ReadOptions};

use super::input_plan::InputPlan;
use super::own_columns::OwnColumns;
use super::{AddOptions, Added, Collection, NewInput, Settings, Snapshot, Staged, commit_own};
use crate::table::{
    commit_rejects, is_named_as_own, select, select_batches, vector_specs_of, with_own_files, with_own_format,
};
use crate::typed::split_names;
use crate::{Dataset, Error, ErrorKind, Fragment, Location, Resources, Result, Selection, Table, Unit, col};

/// How often an add starts again because a vacuum or a purge removed its files, or another add took its input.
const MAX_RESTARTS: usize = 3;
/// Copies mostly wait, so more run at once than there are cores. This and the number above are rules of thumb.
const COPIES_AT_ONCE: usize = 32;
/// Estimates of the memory that a copy takes: at most this much for its file, and this much for each key.
const STREAM_BYTES: u64 = 128 << 20;
const KEY_BYTES: u64 = 24;

/// Some files on their way into a collection.
pub(crate) struct AddJob<'a> {
    pub collection: &'a Collection,
    pub options: &'a AddOptions,
    pub files: Vec<InputFile>,
    /// What tells an input that was taken with other options. With `None`, they make no difference.
    pub options_hash: Option<u64>,
}

impl<'a> AddJob<'a> {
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
        Ok(Self::new(collection, options, files))
    }

    pub fn new(collection: &'a Collection, options: &'a AddOptions, files: Vec<InputFile>) -> Self {
        Self { collection, options, files, options_hash: Some(options.hash_for_ledger()) }
    }

    /// Adds the files after `base`, or after any later version. It also gives the latest version.
    pub fn add(&self, mut base: Snapshot) -> Result<(Snapshot, Added)> {
        let mut restarts = 0;
        loop {
            let outcome = self.plan_inputs(&base).and_then(|plan| {
                let base = base.note_touched(&plan.touched)?;
                let (latest, added) = commit_own(&base, &self.stage(&base, &plan)?, self.options)?;
                Ok((latest, Added { skipped: [plan.skipped, added.skipped].concat(), ..added }))
            });
            match outcome {
                Err(error) if error.kind() == ErrorKind::NotFound && restarts < MAX_RESTARTS => {
                    base = base.newer()?.ok_or(error)?;
                    restarts += 1;
                }
                outcome => return outcome,
            }
        }
    }

    /// Writes the rows that are new.
    pub fn stage(&self, base: &Snapshot, plan: &InputPlan) -> Result<Vec<Staged>> {
        let fixed =
            base.settings().map(|settings| self.options.within(settings, self.collection.location())).transpose()?;
        if fixed.is_none() {
            // A mistake in the options must not leave a folder behind.
            self.options.first(None)?;
        }
        let mut parts = Vec::new();
        // Rejects are saved before the commit, since an input that is in the ledger is not read again.
        self.write(base, plan, fixed, &mut parts)
            .and_then(|()| commit_rejects(self.options.read.rejects.as_ref(), self.collection.resources()))
            .inspect_err(|_| self.collection.discard(&parts))?;
        Ok(parts)
    }

    fn write(&self, base: &Snapshot, plan: &InputPlan, fixed: Option<Settings>, parts: &mut Vec<Staged>) -> Result<()> {
        let files = &plan.files;
        let Some(first) = files.first() else { return Ok(()) };
        let resources = self.collection.resources();
        let mut settings = match (fixed, self.as_stored(first)?) {
            (None, Some(file)) => {
                let index = self
                    .options
                    .index
                    .as_ref()
                    .map(|index| index.resolve_on(&Dataset::open(file.location(), None, resources)?));
                let settings = self.options.like(&file, index.transpose()?)?;
                // Copying makes the folder first, so the columns are checked here.
                if settings.fits(&file)? {
                    base.stager(settings.clone())?.begin(file.location().as_str(), file.written_schema()?)?;
                }
                Some(settings)
            }
            (fixed, _) => fixed,
        };
        if let Some(settings) = &settings {
            plan.files.iter().try_for_each(|file| self.check_models(file, settings))?;
        }
        // For a file that can be copied, what that holds in memory.
        let copy_bytes = |file: &InputFile| match settings.as_ref().zip(self.as_stored(file)?) {
            Some((settings, stored))
                if settings.fits(&stored)? && base.keeps_statistics_of(stored.written_schema()?) =>
            {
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
                Some((settings, bytes)) => self.copy(base, settings, &files, plan, bytes, parts)?,
                None => parts.push(self.pack(base, &mut settings, files, plan)?),
            }
        }
        Ok(())
    }

    /// Fails if the input says that it has vectors of another model than the collection's.
    fn check_models(&self, file: &InputFile, settings: &Settings) -> Result<()> {
        let mut recorded = settings.layout.vectors.clone();
        recorded.retain(|spec| spec.model.is_some() && self.options.selection.keeps_column(&spec.column));
        if recorded.is_empty() {
            return Ok(());
        }
        let given = vector_specs_of(file)?;
        let compared = recorded.iter().try_for_each(|spec| spec.with_model_of(&given).map(drop));
        compared.map_err(|error| error.at(&file.entry.location))
    }

    /// The file, open, if it is one of tatami's own and could be copied as it is.
    fn as_stored(&self, file: &InputFile) -> Result<Option<Fragment>> {
        let is_own = is_named_as_own(file) && file.format.or(self.options.read.format).is_none();
        if !is_own || !file.partition.is_empty() || !self.options.keeps_everything() || file.is_table() {
            return Ok(None);
        }
        Ok(Some(Fragment::open(file.entry.open()?)?))
    }

    fn copy(
        &self,
        base: &Snapshot,
        settings: &Settings,
        files: &[InputFile],
        plan: &InputPlan,
        bytes_each: u64,
        parts: &mut Vec<Staged>,
    ) -> Result<()> {
        let resources = self.collection.resources();
        base.prepare_folder()?;
        resources.begin("copying", Some(files.iter().map(|file| file.entry.size).sum()), Unit::Bytes);
        let inputs = self.describe(files, plan, resources)?;
        let copy = |(file, input): (&InputFile, NewInput)| {
            let mut stager = base.stager(settings.clone())?;
            stager.copy(&Fragment::open(file.entry.open()?)?, input)?;
            resources.advance(file.entry.size);
            stager.finish()
        };
        // Copying mostly waits, for syncs or the network. Parts are gathered aside, so that they can be removed after a failure.
        let done: Vec<OnceLock<Staged>> = files.iter().map(|_| OnceLock::new()).collect();
        let waiting = Resources { threads: resources.threads.max(COPIES_AT_ONCE), ..resources.clone() }
            .at_bytes_per_thread(bytes_each.try_into().unwrap_or(usize::MAX));
        let outcome = waiting
            .map(files.iter().zip(inputs).zip(&done), |(file, done)| copy(file).map(|part| drop(done.set(part))));
        parts.extend(done.into_iter().filter_map(OnceLock::into_inner));
        outcome.map(drop)
    }

    /// Writes the rows of `files` to new data files. If there are no `settings` yet, it chooses them from the rows.
    fn pack(
        &self,
        base: &Snapshot,
        settings: &mut Option<Settings>,
        files: Vec<InputFile>,
        plan: &InputPlan,
    ) -> Result<Staged> {
        let options = self.options;
        let resources = reading(self.collection);
        let name = match files.len() {
            1 => files[0].entry.location.to_string(),
            2 => format!("{} (or the input after it)", files[0].entry.location),
            count => format!("{} (or one of the {} inputs after it)", files[0].entry.location, count - 1),
        };
        let key = settings.as_ref().map_or(&options.key, |settings| &settings.key).as_deref();
        let read = self.read_options(base, key);
        let mut input =
            Input::from_files(files.into_iter().map(InputFile::hashing_reads).collect(), &read, &resources)?;
        let path_of = |file: &InputFile| (!file.is_pipe()).then(|| file.entry.location.canonical());
        let paths: Vec<Option<String>> = input.files().iter().map(path_of).collect();
        let selection = if key.is_some() { self.without_nameless_revisits(&input) } else { options.selection.clone() };
        let (staged, used) = input.attempt(|input| {
            let used = match (&*settings, &options.index) {
                (Some(settings), _) => settings.clone(),
                (None, Some(index)) => {
                    options.first(Some(index.resolve(&mut select(input, &selection, &resources)?, &resources)?))?
                }
                (None, None) => options.first(None)?,
            };
            let mut stager = base.stager(used.clone())?;
            let (schema, batches) = select_batches(input, &selection, true, &resources)?;
            let mut own_columns = OwnColumns::new(input, &read, &resources);
            for field in schema.fields().iter().filter(|field| field.data_type().is_string()) {
                if read.types.iter().any(|(chosen, _)| chosen == field.name()) {
                    stager.turn_into_text(field.name());
                }
            }
            stager.begin(&name, &schema)?;
            // Only now, so that options which do not suit the columns leave no folder behind.
            base.prepare_folder()?;
            for batch in batches {
                let batch = batch?;
                let rows = if key.is_some() { own_columns.of(&batch)? } else { batch.batch };
                stager.write(&rows, paths[batch.file].as_deref())?;
            }
            for described in self.describe(input.files(), plan, &resources)? {
                stager.record(described);
            }
            Ok((stager.finish()?, used))
        })?;
        *settings = Some(used);
        Ok(staged)
    }

    pub(super) fn read_options(&self, base: &Snapshot, key: Option<&str>) -> ReadOptions {
        let mut read = with_own_format(&self.options.read, &reading(self.collection));
        read.expected = Some(base.schema().clone());
        read.fixed_types = base.fixed_columns();
        // It is one column's name, or else a list.
        read.keys.extend(key.map(str::to_owned));
        read.keys.extend(key.filter(|key| key.contains(',')).map(split_names).unwrap_or_default());
        read
    }

    /// The selection, less a web archive's revisits if it keeps a page's content but not the column that tells them
    /// from pages. They would replace each page that has not changed with an empty one.
    fn without_nameless_revisits(&self, input: &Input) -> Selection {
        let mut selection = self.options.selection.clone();
        let keeps = |name: &str| selection.keeps_column(name);
        let is_archive = input.files().iter().any(|file| file.format == Some(InputFormat::Warc));
        if is_archive && !keeps("type") && ["title", "text", "body"].into_iter().any(keeps) {
            self.collection.resources().note("revisit records are left out, since the column \"type\" is not kept");
            let is_page = col("type").eq("revisit").is_true().not();
            selection.filter = Some(match selection.filter {
                Some(filter) => filter.and(is_page),
                None => is_page,
            });
        }
        selection
    }
}

/// How the ledger's names of the files in `folder` start.
pub(crate) fn canonical_folder(folder: &Location) -> String {
    // The folder may not exist, and its separator depends on the store. So name a file in it, and cut that name off.
    const ANY_NAME: &str = "-";
    let file = folder.join(ANY_NAME).canonical();
    file.strip_suffix(ANY_NAME).unwrap_or(&file).to_owned()
}

/// The resources for reading inputs. Until the collection's folder exists, they spill in the nearest one above.
pub(super) fn reading(collection: &Collection) -> Resources {
    let mut resources = collection.resources().share(Table::MEMORY_SHARE);
    if let Some(own) = collection.location().as_path()
        && resources.temp_dir.as_deref() == Some(own)
    {
        resources.temp_dir = own.ancestors().find(|folder| folder.is_dir()).map(ToOwned::to_owned);
    }
    resources
}
