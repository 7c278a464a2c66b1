//! Frees space, even on a full disk.
//!
//! A full disk has no room for the commit that a [sweep](super::sweep) starts with. The files of expiring versions then
//! go first, under a lock that keeps out the one change that could still want them, which is a restore.

use std::fs::File;
use std::time::Duration;

use tatami_runtime::{Error, ErrorKind, Result};

use crate::change::sweep::Vacuumed;
use crate::store::collection::Collection;

impl Collection {
    /// Removes the versions that were superseded more than `older_than` ago, and the files of that age that no other
    /// version needs. Tagged versions stay. It also finishes an interrupted purge.
    pub fn vacuum(&self, older_than: Duration) -> Result<Vacuumed> {
        let attempt = || {
            let (snapshot, purged) = self.snapshot(None)?.finish_purge()?;
            Ok(purged.and(snapshot.sweep(older_than)?))
        };
        let outcome: Result<Vacuumed> = attempt();
        if outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::Io)
            && let Some(_restores_wait) = self.lock(File::lock)
        {
            let freed = self.snapshot(None)?.make_room(older_than)?;
            return Ok(freed.and(attempt().map_err(perhaps_still_full)?));
        }
        outcome
    }

    /// What a vacuum would remove now, but for what finishing an interrupted purge would. Nothing is changed.
    pub fn count_vacuum(&self, older_than: Duration) -> Result<Vacuumed> {
        self.snapshot(None)?.count_sweep(older_than)
    }
}

/// The expiring versions may have held too little to make room for the manifests that a vacuum writes.
fn perhaps_still_full(error: Error) -> Error {
    if error.kind() != ErrorKind::Io {
        return error;
    }
    error.and_hint("if the disk is full, free about 1 MB outside the collection, and vacuum again")
}
