//! Many files as one table that changes by atomic commits. `docs/collection-format.md` has the bytes and the protocol.
//!
//! | Question | Modules |
//! | --- | --- |
//! | What is in the folder? | `folder`, `objects`, `record`, `manifest`, `body`, `state`, `data_file`, `columns` |
//! | What is signed? | `signature`, `tags` |
//! | What does a version hold? | `versions`, `snapshot`, `catalog`, `keys`, `key_search`, `ledger`, `origins`, `blocklist` |
//! | Is it still there? | `watch` |
//! | How does a change get in? | `draft`, `edit`, `commit` |
//! | How are rows added? | `stage`, `gate` and `new_file`; then `add`, `retype`, `upsert`, `contest` and `fill` |
//! | What other changes are there? | `delete`, `block`; `purge`, `copies` and `categories`; `tiers` then `merge`; `reindex`, `history`, `vacuum` |
#![expect(clippy::cast_possible_truncation, reason = "a file holds at most u32::MAX rows")]

mod add;
mod block;
mod blocklist;
mod body;
mod bounds;
mod catalog;
mod categories;
mod columns;
mod commit;
mod contest;
mod copies;
mod data_file;
mod delete;
mod draft;
mod edit;
mod fill;
mod folder;
mod gate;
mod history;
mod key_search;
mod keys;
mod ledger;
mod manifest;
mod merge;
mod new_file;
mod objects;
mod open;
mod origins;
mod purge;
mod record;
mod reindex;
mod retype;
mod signature;
mod snapshot;
mod stage;
mod state;
mod tags;
mod tiers;
mod upsert;
mod vacuum;
mod versions;
mod watch;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use parking_lot::Mutex;
use tatami_runtime::{Resources, Result};
use tatami_storage::{IoStats, Location, Object};

pub use add::Added;
pub use block::Unblocked;
pub use delete::{Deleted, Target};
pub use history::{Commit, Operation};
pub use ledger::{Changed, InputRecord, NewInput};
pub use merge::Merged;
pub use signature::{KEY_VARIABLE, SigningKey};
pub use snapshot::{FileInfo, Snapshot};
pub use stage::{Staged, Stager};
pub use state::{CHUNK_COLUMN, Missing, Settings};
pub use vacuum::Vacuumed;

/// A folder, on disk or on S3, that holds a collection or is about to.
#[derive(Clone, Debug)]
pub struct Collection {
    root: Location,
    signing_key: Option<SigningKey>,
    /// Whether its manifests are signed, which is known once it belongs to a snapshot.
    is_signed: bool,
    /// Whether the store has been seen to refuse a second write to one name.
    is_probed: Arc<AtomicBool>,
    resources: Resources,
    /// What has been read of manifests and records.
    io: Arc<Mutex<IoStats>>,
}

impl Collection {
    /// The collection at `root`, with the signing key of the environment. Nothing is read or written yet.
    pub fn at(root: &Location, resources: &Resources) -> Result<Self> {
        Ok(Self::with_key(root, SigningKey::from_environment()?, resources))
    }

    /// The same, with `signing_key` in place of the environment's.
    pub fn with_key(root: &Location, signing_key: Option<SigningKey>, resources: &Resources) -> Self {
        let temp_dir = resources.temp_dir.clone().or_else(|| root.as_path().map(ToOwned::to_owned));
        Self {
            root: root.clone(),
            signing_key,
            is_signed: false,
            is_probed: Arc::default(),
            resources: Resources { temp_dir, ..resources.clone() },
            io: Arc::default(),
        }
    }

    /// The folder.
    pub fn location(&self) -> &Location {
        &self.root
    }

    /// The threads and memory that its work runs under.
    pub fn resources(&self) -> &Resources {
        &self.resources
    }

    fn count_reads(&self, object: &Object) {
        let mut io = self.io.lock();
        *io = *io + object.io();
    }

    fn io_resources(&self) -> Resources {
        self.root.io_resources(&self.resources)
    }
}
