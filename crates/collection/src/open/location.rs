//! From a name to a dataset, whether it is a collection or plain files.

use tatami_dataset::{Dataset, Opens, note_unfinished, table_files};
use tatami_runtime::{Error, Resources, Result};
use tatami_storage::{Entry, Location};

use crate::read::snapshot::Snapshot;
use crate::store::collection::Collection;

/// [`Dataset::open`] opens files, globs, folders of files and collections.
impl Opens<Collection> for Location {
    fn open_dataset(&self, version: Option<u64>, resources: &Resources) -> Result<Option<Dataset>> {
        let from_collection = |latest: Snapshot| {
            latest.forget_expired()?;
            let snapshot = latest.at(version.unwrap_or(latest.version()))?;
            Ok(Some(snapshot.dataset(resources)))
        };
        let source = &self.cached(resources)?;
        let files = if source.is_glob() {
            Dataset::of_entries(source, &source.glob()?, resources)?
        } else if let Some(latest) = Collection::signed_table(source, resources)? {
            return from_collection(latest);
        } else if let Some(file) = Dataset::of_remote_file(source, resources)? {
            Some(file)
        } else {
            match look_at(source, resources)? {
                FolderContents::Files(entries) => Dataset::of_entries(source, &entries, resources)?,
                FolderContents::Collection(latest) => return from_collection(latest),
            }
        };
        if files.is_some() && version.is_some() {
            return Err(Error::usage("only a collection has versions").at(self));
        }
        Ok(files)
    }
}

enum FolderContents {
    Files(Vec<Entry>),
    Collection(Snapshot),
}

/// Finds out whether a name is that of a file, a collection or some other folder.
fn look_at(location: &Location, resources: &Resources) -> Result<FolderContents> {
    let latest = || Collection::at(location, resources)?.latest();
    // A name with no suffix is likely a collection's, so a bucket is asked both questions at once. A web server
    // is not, since it may answer for any name beneath a file's.
    let is_likely = location.is_remote() && location.can_list() && !location.name().contains('.');
    let (file, early) =
        if is_likely { location.side_by_side(|| location.stat(), || Some(latest())) } else { (location.stat(), None) };
    if let Some(file) = file? {
        return Ok(FolderContents::Files(vec![file]));
    }
    if let Some(latest) = early.unwrap_or_else(latest)? {
        return Ok(FolderContents::Collection(latest));
    }
    let collection = Collection::at(location, resources)?;
    let entries = location.list()?;
    if entries.iter().any(|entry| collection.is_marker(entry)) {
        return collection.snapshot(None).map(FolderContents::Collection);
    }
    if !entries.is_empty() {
        collection.check_may_be_unsigned().map_err(|error| error.at(location))?;
    }
    note_unfinished(location, &entries, resources);
    Ok(FolderContents::Files(table_files(location, entries)))
}

impl Collection {
    /// The table at `location`, if one there must be signed. It comes before a file of the same name, which anyone who
    /// can write to a bucket could put beside it.
    fn signed_table(location: &Location, resources: &Resources) -> Result<Option<Snapshot>> {
        let table = Self::at(location, resources).ok().filter(|table| table.name_to_sign().is_some());
        let Some(table) = table else { return Ok(None) };
        let latest = table.latest()?;
        if latest.is_none() && !location.name().contains('.') && location.stat()?.is_some() {
            table.check_may_be_unsigned().map_err(|error| error.at(location))?;
        }
        Ok(latest)
    }
}
