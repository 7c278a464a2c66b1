//! Goes back to an earlier version, by committing a copy of it.

use std::collections::HashSet;
use std::fs::File;

use tatami_runtime::{Action, Error, Result, action, message};

use crate::format::log::Operation;
use crate::format::state::TableState;
use crate::read::snapshot::Snapshot;
use crate::store::collection::Collection;
use crate::store::object::ObjectId;

impl Collection {
    /// Commits a new version with the rows, columns, settings, blocks and ledger of an earlier one. Tags stay as they are.
    pub fn restore(&self, version: u64) -> Result<Snapshot> {
        let latest = self.snapshot(None)?;
        let _vacuums_wait = self.lock(File::lock_shared);
        let restored = latest.transact(Operation::Restore, |edit| {
            let earlier = edit.base.whole_version(version, "a restore")?;
            let TableState { definition, oldest, extensions, .. } = std::mem::take(&mut edit.state);
            edit.state = TableState { definition, oldest, purging: None, ..earlier.state().clone() };
            edit.state.extensions.tags = extensions.tags;
            // The versions in between are still there, with their other values.
            edit.state.extensions.history.unstable.extend(extensions.history.unstable);
            edit.files = earlier.data_files().to_vec();
            Ok(Some(()))
        });
        Ok(restored?.0)
    }
}

impl Snapshot {
    /// An earlier version, for the next commit to point at its objects. The caller holds the lock that vacuums wait for.
    pub(crate) fn whole_version(&self, version: u64, change: &str) -> Result<Self> {
        let collection = self.collection();
        if self.is_purging() {
            return Err(Error::input(format_args!("a purge has not finished, and {change} could bring its rows back"))
                .at(&collection.root)
                .with_hint(message![action(Action::CollectionVacuum), " finishes it"]));
        }
        // A purge blocks its keys in the copy that a tag points at, even if it leaves the manifest as it was.
        let is_tagged = self.state().extensions.tags.versions.contains_key(&version);
        let earlier = if is_tagged { self.tagged(version)? } else { self.at(version)? };
        let held: HashSet<ObjectId> = self.objects().collect();
        let is_there = |id| Ok(collection.locate(id).stat()?.is_some());
        // A vacuum on a full disk removes files before it commits, and may have been killed in between.
        if collection.io_resources().map(earlier.objects().filter(|id| !held.contains(id)), is_there)?.contains(&false)
        {
            return Err(collection.expired(version));
        }
        Ok(earlier)
    }
}
