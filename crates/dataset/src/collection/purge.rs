//! A takedown: deletes rows, then removes every byte that they left.
//!
//! The first commit deletes the rows and marks their files. All that follows needs only those marks, not the filter, so
//! any later writer can finish a purge that was interrupted.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use arrow::datatypes::SchemaRef;
use tatami_expr::Filter;
use tatami_file::Reader;
use tatami_runtime::{ErrorKind, Resources, Result};
use tatami_storage::{Entry, Object};

use super::categories::Categories;
use super::delete::Matches;
use super::objects::{FOLDER, Id, Kind};
use super::{Collection, Deleted, Operation, Snapshot, Vacuumed};
use crate::{Dataset, Fragment};

/// The memory for each file that is searched by itself.
const SCAN_BYTES: usize = 32 << 20;

impl Collection {
    /// Deletes the rows that pass `filter`, and erases them from every file, live or not. Unless no file holds such a
    /// row, every earlier version is removed.
    pub fn purge(&self, filter: &Filter) -> Result<Deleted> {
        let (mut matches, mut has_unused) = (Matches::new(filter), HashMap::new());
        let (snapshot, rows) = self.snapshot(None)?.transact(Operation::Purge, |edit| {
            let rows = matches.delete(edit)?;
            let unread = edit.files.iter().filter(|file| !matches.any_in(file) && !has_unused.contains_key(&file.id()));
            let read = self.scanning().map(unread, |file| {
                Ok((
                    file.id(),
                    Categories::of(&self.file_alone(edit.base.collection().open_listed(&file.stored)?, None)?)?
                        .has_unused(),
                ))
            })?;
            has_unused.extend(read);
            let mut found = false;
            for file in edit.files.iter_mut().filter(|file| matches.any_in(file) || has_unused[&file.id()]) {
                (Arc::make_mut(file).tainted, found) = (true, true);
            }
            if !found && (matches.is_positional(edit.base) || !edit.base.has_left_behind(filter)?) {
                return Ok(None);
            }
            // Nothing is known of what they hold.
            edit.state.extensions.clear();
            (edit.state.purging, edit.state.oldest) = (Some(edit.version()), edit.version());
            Ok(Some(rows))
        })?;
        snapshot.finish_purge()?;
        Ok(Deleted { version: snapshot.version(), rows: rows.unwrap_or(0), purged: snapshot.is_purging() })
    }

    /// The resources for scanning many files, each [alone](Self::file_alone).
    fn scanning(&self) -> Resources {
        self.io_resources().at_bytes_per_thread(SCAN_BYTES)
    }

    /// All that a data file holds, under `schema` or else its own.
    fn file_alone(&self, object: Object, schema: Option<&SchemaRef>) -> Result<Dataset> {
        let (location, reader) = (object.location().clone(), Reader::open(object)?);
        let schema = schema.unwrap_or(reader.schema()).clone();
        let resources = Resources { threads: 1, memory: SCAN_BYTES, ..self.resources.clone() };
        Ok(Dataset::from_fragments(location, schema, None, vec![Fragment::from_reader(reader)], &resources))
    }
}

impl Snapshot {
    /// Finishes a purge, if one has begun, and gives the version after it.
    pub(super) fn finish_purge(&self) -> Result<(Self, Vacuumed)> {
        let (mut snapshot, mut freed) = (self.clone(), Vacuumed::default());
        while let Some(begun) = snapshot.state().purging {
            let files = snapshot.data_files().iter().enumerate();
            let tainted: Vec<_> = files.filter(|(_, file)| file.tainted).map(|(place, _)| place..place + 1).collect();
            if !tainted.is_empty() {
                snapshot = snapshot.merge(&tainted, Operation::Purge)?.0;
                continue;
            }
            (snapshot, _) = snapshot.transact(Operation::Purge, |edit| {
                let segments = std::mem::take(&mut edit.state.keys);
                edit.add_merged_keys(&segments).map(|()| (!segments.is_empty()).then_some(()))
            })?;
            freed = snapshot.sweep(Duration::ZERO)?;
            // If another purge has begun since, its files may still be there.
            let is_ours = |purging: &mut u64| *purging == begun;
            (snapshot, _) = snapshot.transact(Operation::Purge, |edit| Ok(edit.state.purging.take_if(is_ours)))?;
        }
        Ok((snapshot, freed))
    }

    /// Whether a row that passes `filter` may lie in a file that this version does not hold.
    fn has_left_behind(&self, filter: &Filter) -> Result<bool> {
        let live: HashSet<Id> = self.objects().collect();
        let may_hold = |entry: &Entry| match Id::parse(entry.location.name()) {
            Some(id) => Ok(id.kind == Kind::Rows && !live.contains(&id) && self.may_hold(entry, filter)?),
            None => Ok(entry.location.is_unfinished()),
        };
        Ok(self.collection().scanning().map(&self.collection().root.join(FOLDER).list()?, may_hold)?.contains(&true))
    }

    fn may_hold(&self, entry: &Entry, filter: &Filter) -> Result<bool> {
        let count =
            || self.collection().file_alone(entry.open()?, Some(self.schema()))?.scan().filter(filter.clone()).count();
        match count() {
            Ok(rows) => Ok(rows > 0),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            Err(error) if matches!(error.kind(), ErrorKind::Io | ErrorKind::Cancelled) => Err(error),
            // It is damaged, or has other types or no index: what cannot be ruled out is erased.
            Err(_) => Ok(true),
        }
    }
}
