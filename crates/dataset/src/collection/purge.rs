//! A takedown: deletes rows, then removes every byte that they left.
//!
//! The first commit deletes the rows and marks their files. All that follows needs only those marks, not the filter, so
//! any later writer can finish a purge that was interrupted.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use tatami_expr::Filter;
use tatami_file::Reader;
use tatami_runtime::{ErrorKind, Result};
use tatami_storage::Entry;

use super::delete::Matches;
use super::objects::{FOLDER, Id, Kind};
use super::{Collection, Deleted, Operation, Snapshot, Vacuumed};
use crate::{Dataset, Fragment};

impl Collection {
    /// Deletes the rows that pass `filter`, and erases them from every file, live or not. Unless no file holds such a
    /// row, every earlier version is removed.
    pub fn purge(&self, filter: &Filter) -> Result<Deleted> {
        let mut matches = Matches::new(filter);
        let (snapshot, rows) = self.snapshot(None)?.transact(Operation::Purge, |edit| {
            let rows = matches.delete(edit)?;
            let mut found = false;
            for file in edit.files.iter_mut().filter(|file| matches.any_in(file)) {
                (Arc::make_mut(file).tainted, found) = (true, true);
            }
            if !found && (matches.is_positional(edit.base) || !edit.base.has_left_behind(filter)?) {
                return Ok(None);
            }
            (edit.state.purging, edit.state.oldest) = (Some(edit.version()), edit.version());
            Ok(Some(rows))
        })?;
        snapshot.finish_purge()?;
        Ok(Deleted { version: snapshot.version(), rows: rows.unwrap_or(0), purged: snapshot.is_purging() })
    }
}

impl Snapshot {
    /// Finishes a purge, if one has begun.
    pub(super) fn finish_purge(&self) -> Result<Vacuumed> {
        let (mut snapshot, mut freed) = (self.clone(), Vacuumed::default());
        while let Some(begun) = snapshot.state().purging {
            if let Some(place) = snapshot.data_files().iter().position(|file| file.tainted) {
                snapshot = snapshot.merge(place..place + 1, Operation::Purge)?.0;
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
        Ok(freed)
    }

    /// Whether a row that passes `filter` may lie in a file that this version does not hold.
    fn has_left_behind(&self, filter: &Filter) -> Result<bool> {
        let live: HashSet<Id> = self.objects().collect();
        for entry in self.collection().root.join(FOLDER).list()? {
            let may_hold = match Id::parse(entry.location.name()) {
                Some(id) => id.kind == Kind::Rows && !live.contains(&id) && self.may_hold(&entry, filter)?,
                None => entry.location.is_unfinished(),
            };
            if may_hold {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn may_hold(&self, entry: &Entry, filter: &Filter) -> Result<bool> {
        let count = || {
            let fragments = vec![Fragment::from_reader(Reader::open(entry.open()?)?)];
            let (location, schema) = (entry.location.clone(), self.schema().clone());
            Dataset::from_fragments(location, schema, None, fragments, &self.collection().resources)
                .scan()
                .filter(filter.clone())
                .count()
        };
        match count() {
            Ok(rows) => Ok(rows > 0),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            Err(error) if matches!(error.kind(), ErrorKind::Io | ErrorKind::Cancelled) => Err(error),
            // It is damaged, or has other types or no index: what cannot be ruled out is erased.
            Err(_) => Ok(true),
        }
    }
}
