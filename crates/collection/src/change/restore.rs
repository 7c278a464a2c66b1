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
    /// Commits a new version with the rows, settings, blocks and ledger of an earlier one.
    pub fn restore(&self, version: u64) -> Result<Snapshot> {
        let latest = self.snapshot(None)?;
        let _vacuums_wait = self.lock(File::lock_shared);
        let restored = latest.transact(Operation::Restore, |edit| {
            if edit.base.is_purging() {
                return Err(Error::input("a purge has not finished, and a restore could bring its rows back")
                    .at(&self.root)
                    .with_hint(message![action(Action::CollectionVacuum), " finishes it"]));
            }
            let earlier = edit.base.at(version)?;
            let held: HashSet<ObjectId> = edit.base.objects().collect();
            let is_there = |id| Ok(self.locate(id).stat()?.is_some());
            // A vacuum on a full disk removes files before it commits, and may have been killed in between.
            if self.io_resources().map(earlier.objects().filter(|id| !held.contains(id)), is_there)?.contains(&false) {
                return Err(self.expired(version));
            }
            let definition = edit.state.definition.take();
            edit.state = TableState { definition, oldest: edit.state.oldest, purging: None, ..earlier.state().clone() };
            edit.files = earlier.data_files().to_vec();
            Ok(Some(()))
        });
        Ok(restored?.0)
    }
}
