//! The log, and going back to an earlier version.

use std::collections::HashSet;
use std::fmt;
use std::fs::File;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use tatami_runtime::{Action, Error, Result, action, message};

use crate::objects::Id;
use crate::state::State;
use crate::{Collection, Snapshot};

/// What a commit did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "named after the commands")]
pub enum Operation {
    #[default]
    Add,
    Delete,
    Purge,
    Merge,
    Index,
    Restore,
    Vacuum,
    Define,
    Block,
    Unblock,
    /// One that only a later tatami knows.
    #[serde(other)]
    Other,
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// A line of the log. It outlives a purge, so it holds no filter, key or other text of the user's.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Commit {
    /// The version that it made.
    pub version: u64,
    /// When.
    pub time: DateTime<Utc>,
    /// What it did.
    pub operation: Operation,
    /// The live rows afterwards.
    pub rows: u64,
    /// The data files afterwards.
    pub files: u64,
    /// The rows that it added.
    pub added_rows: u64,
    /// The rows that it deleted or replaced.
    pub removed_rows: u64,
}

pub(crate) fn now() -> i64 {
    Utc::now().timestamp_millis()
}

pub(crate) fn time_of(milliseconds: i64) -> DateTime<Utc> {
    DateTime::from_timestamp_millis(milliseconds).unwrap_or_default()
}

impl Snapshot {
    /// The commits that led here, newest first. Those before [`Snapshot::oldest_version`] can no longer be read.
    pub fn log(&self) -> impl Iterator<Item = Result<Commit>> + use<> {
        self.collection().manifests((1..=self.version()).rev()).map(|manifest| Ok(manifest?.entry.commit))
    }
}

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
            let held: HashSet<Id> = edit.base.objects().collect();
            let is_there = |id| Ok(self.locate(id).stat()?.is_some());
            // A vacuum on a full disk removes files before it commits, and may have been killed in between.
            if self.io_resources().map(earlier.objects().filter(|id| !held.contains(id)), is_there)?.contains(&false) {
                return Err(self.expired(version));
            }
            let definition = edit.state.definition.take();
            edit.state = State { definition, oldest: edit.state.oldest, purging: None, ..earlier.state().clone() };
            edit.files = earlier.data_files().to_vec();
            Ok(Some(()))
        });
        Ok(restored?.0)
    }

    /// Stores an `sdb` table's definition, making the collection if need be. `check` sees the version that it changes.
    pub fn define(&self, definition: &str, check: impl Fn(&Snapshot) -> Result<()>) -> Result<Snapshot> {
        let defined = self.prepared()?.transact(Operation::Define, |edit| {
            check(edit.base)?;
            let earlier = edit.state.definition.replace(definition.to_owned());
            Ok((earlier.as_deref() != Some(definition)).then_some(()))
        });
        Ok(defined?.0)
    }
}
