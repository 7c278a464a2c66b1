//! Collections: many files as one table that changes by atomic commits.
//!
//! [`add`] takes inputs in one step. Across machines, workers each [`stage`] some and one process [`commit`]s them all.
//! [`merge`], `set` and [`Collection::backfill`] write columns of the rows that are there. [`Collection`] also renames
//! and drops columns, deletes, blocks, compacts, tags, compares, restores and vacuums.

mod add_job;
mod input_plan;
mod merge;
mod options;
mod own_columns;
mod pending;
#[cfg(feature = "sql")]
mod set;

pub use merge::{MergeOptions, merge, merge_rows};
pub use options::AddOptions;
pub use pending::Pending;
#[cfg(feature = "sql")]
pub use set::{Assignment, set};
pub use tatami_collection::{
    Added, Backfill, BatchFunction, CHANGE_COLUMN, Changed, Collection, Commit, Deleted, Diff, EmbedOptions, FileInfo,
    InputRecord, Merged, Missing, Operation, PartInfo, Settings, SigningKey, Snapshot, Staged, Target, Unblocked,
    Updated, Vacuumed, Version,
};
#[doc(hidden)]
pub use tatami_collection::{BackfillState, CHUNK_COLUMN, KEY_VARIABLE, NewInput, StageOutcome, StagedValues, Stager};

pub(crate) use add_job::{AddJob, canonical_folder};

use tatami_runtime::message;

use crate::{Dataset, ErrorKind, IndexRequest, IndexSpec, Location, Result, Rows, Selection, Table};

/// Adds `inputs` (files, folders, globs, URLs or `-`) as one commit, making the collection if there is none.
/// Of an input that it has taken before, only what was appended since is taken: see [`AddOptions::changed`].
pub fn add(collection: &Collection, inputs: &[String], options: &AddOptions) -> Result<Added> {
    Ok(AddJob::discover(collection, inputs, options)?.add(collection.current()?)?.1)
}

/// Adds a stream of rows as one commit.
pub fn add_rows(collection: &Collection, rows: Rows, options: &AddOptions) -> Result<Added> {
    let base = collection.current()?;
    Ok(commit_own(&base, &[stage_after(&base, rows, options)?], options)?.1)
}

/// Fails if `source` has vectors of another model than the collection's, in a column that `selection` keeps. A stream of
/// rows does not say which model made them, so call this before [`add_rows`] or [`merge_rows`] takes those of a dataset.
pub fn check_models(collection: &Collection, source: &Dataset, selection: &Selection) -> Result<()> {
    let latest = collection.latest()?;
    let Some(settings) = latest.as_ref().and_then(Snapshot::settings) else { return Ok(()) };
    Table::Stored(source.clone()).with_models(&settings.layout.vectors, selection).map(drop)
}

/// How [`delete`] removes rows.
#[derive(Clone, Copy, Debug, Default)]
pub struct DeleteOptions {
    /// Also erases the rows from storage and blocks their keys, which removes every earlier version.
    pub purge: bool,
    /// Only counts the rows, and changes nothing.
    pub dry_run: bool,
}

/// Deletes or purges rows, or says what that would do.
pub fn delete(collection: &Collection, rows: Target, options: DeleteOptions) -> Result<Deleted> {
    match options {
        DeleteOptions { purge: false, dry_run: false } => collection.delete(rows),
        DeleteOptions { purge: false, dry_run: true } => collection.count(rows),
        DeleteOptions { purge: true, dry_run: false } => collection.purge(rows),
        DeleteOptions { purge: true, dry_run: true } => collection.count_purge(rows),
    }
}

/// The files among `inputs` that an add would take, and the names of those that it would skip.
pub fn pending(
    collection: &Collection,
    inputs: &[String],
    options: &AddOptions,
) -> Result<(Vec<Pending>, Vec<String>)> {
    let plan = AddJob::discover(collection, inputs, options)?.plan_inputs(&collection.current()?)?;
    Ok((plan.files.iter().map(Pending::of).collect::<Result<_>>()?, plan.skipped))
}

/// What an automatic index is for this collection: the one that it has, or else the one that suits `sample`. The driver
/// settles this before any worker starts, since workers that each chose from their own rows might disagree.
pub fn choose_index_for_rows(collection: &Collection, mut sample: Rows) -> Result<IndexSpec> {
    match current_index(collection)? {
        Some(index) => Ok(index),
        None => IndexRequest::default().resolve(&mut sample, collection.resources()),
    }
}

/// Like [`choose_index_for_rows`], with the first rows of a [`pending`] input as the sample.
pub fn choose_index(collection: &Collection, sample: &Pending, options: &AddOptions) -> Result<IndexSpec> {
    if let Some(index) = current_index(collection)? {
        return Ok(index);
    }
    let resources = collection.resources();
    let mut table = Table::open(std::slice::from_ref(&sample.name), &options.read, None, resources)?;
    table.attempt(&options.selection, |mut rows| IndexRequest::default().resolve(&mut rows, resources))
}

fn current_index(collection: &Collection) -> Result<Option<IndexSpec>> {
    Ok(collection.latest()?.and_then(|latest| latest.settings()?.layout.index.clone()))
}

/// Writes and indexes the files for some [`pending`] inputs, and commits nothing.
pub fn stage(collection: &Collection, inputs: &[Pending], options: &AddOptions) -> Result<Vec<Staged>> {
    let Some(first) = inputs.first() else { return Ok(Vec::new()) };
    let waiting = Location::parse(&first.name)?.io_resources(collection.resources());
    let files = waiting.map(inputs, |input| input.find(collection, options))?.concat();
    let job = AddJob::new(collection, options, files);
    let base = collection.current()?;
    job.stage(&base, &job.plan_inputs(&base)?)
}

/// Writes and indexes the files for a stream of rows, and commits nothing.
pub fn stage_rows(collection: &Collection, rows: Rows, options: &AddOptions) -> Result<Staged> {
    stage_after(&collection.current()?, rows, options)
}

fn stage_after(base: &Snapshot, mut rows: Rows, options: &AddOptions) -> Result<Staged> {
    let collection = base.collection();
    let settings = match base.settings() {
        Some(settings) => options.within(settings, collection.location())?,
        None => options
            .first(options.index.as_ref().map(|index| index.resolve(&mut rows, collection.resources())).transpose()?)?,
    };
    let mut stager = base.stager(settings)?;
    stager.begin("the added rows", rows.schema())?;
    base.prepare_folder()?;
    rows.try_for_each(|batch| stager.write(&batch?, None))?;
    stager.finish()
}

/// Commits staged files as one version, and then merges small files.
pub fn commit(collection: &Collection, parts: &[Staged], options: &AddOptions) -> Result<Added> {
    Ok(commit_after(&collection.prepared()?, parts, options)?.1)
}

fn commit_after(base: &Snapshot, parts: &[Staged], options: &AddOptions) -> Result<(Snapshot, Added)> {
    let (latest, added) = base.add(parts)?;
    // The rows are in, and a caller that saw an error would add them again.
    if added.committed
        && !options.no_merge
        && let Err(error) = latest.merge_due()
    {
        let warning = message!["warning: the rows were added, but merging failed: ", error.summary()];
        base.collection().resources().note(warning);
    }
    Ok((latest, added))
}

/// Like [`commit`], for files that nobody will try to commit again.
fn commit_own(base: &Snapshot, parts: &[Staged], options: &AddOptions) -> Result<(Snapshot, Added)> {
    commit_after(base, parts, options).inspect_err(|error| {
        if error.kind() != ErrorKind::CommitUnknown {
            base.collection().discard(parts);
        }
    })
}
