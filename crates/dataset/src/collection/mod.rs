//! Many files as one table that changes by atomic commits. `docs/collections.md` has the protocol and its reasons.
//!
//! | Question | Modules |
//! | --- | --- |
//! | What is in the folder? | `objects`, `manifest`, `signature`, `state`, `columns` |
//! | What does a version hold? | `versions`, `snapshot`, `summary`, `keys`, `lookup`, `ledger`, `origins` |
//! | How does a change get in? | `commit`, `edit` |
//! | What changes are there? | `stage` and `new_file`, then `add` and `upsert`; `delete`, `purge`; `tiers` then `merge`; `reindex`, `history`, `vacuum` |

mod add;
mod columns;
mod commit;
mod data_file;
mod delete;
mod edit;
mod history;
mod keys;
mod ledger;
mod lookup;
mod manifest;
mod merge;
mod new_file;
mod objects;
mod origins;
mod purge;
mod reindex;
mod signature;
mod snapshot;
mod stage;
mod state;
mod summary;
mod tiers;
mod upsert;
mod vacuum;
mod versions;

use std::sync::Arc;

use parking_lot::Mutex;
use tatami_runtime::{Error, ErrorKind, Resources, Result};
use tatami_storage::{Entry, IoStats, Location, Object};

pub use add::Added;
pub use delete::Deleted;
pub use history::{Commit, Operation};
pub use ledger::InputRecord;
pub use merge::Merged;
pub use signature::{KEY_VARIABLE, SigningKey};
pub use snapshot::{FileInfo, Snapshot};
pub use stage::{Staged, Stager};
pub use state::Settings;
pub use vacuum::Vacuumed;

pub(crate) use summary::Summary;

use crate::dataset::io_resources;

/// Written before anything else, so that a half-made collection is never read as a folder of files.
const MARKER: &str = "_collection";
const MARKER_TEXT: &[u8] = b"This folder is a tatami collection. Change it only through `tatami collection`.\n";

/// A folder, on disk or on S3, that holds a collection or is about to.
#[derive(Clone, Debug)]
pub struct Collection {
    root: Location,
    signing_key: Option<SigningKey>,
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

    /// The latest version, to write on. If there is none, it makes the folder ready for one, and gives an empty version 0.
    pub fn prepared(&self) -> Result<Snapshot> {
        let latest = self.current()?;
        if latest.version() == 0 {
            self.mark()?;
        }
        // A copy of the folder may have lost an empty one.
        [objects::FOLDER, versions::FOLDER].iter().try_for_each(|name| self.root.join(name).create_folder())?;
        Ok(latest)
    }

    /// The folder must be empty, or marked already.
    fn mark(&self) -> Result<()> {
        let marker = self.root.join(MARKER);
        if marker.stat()?.is_none() {
            if self.root.stat()?.is_some() {
                return Err(Error::input("this is a file, and a collection is a folder").at(&self.root));
            }
            let others = self.root.list()?;
            let visible = others.iter().find(|entry| !entry.location.name().starts_with('.'));
            // Another writer may have made the collection since we looked.
            if let Some(other) = visible
                && marker.stat()?.is_none()
            {
                return Err(Error::input(format_args!("this folder is no collection, and holds {}", other.location))
                    .at(&self.root)
                    .with_hint("a collection needs a folder of its own: `tatami collection add NEW_FOLDER INPUT...`"));
            }
            self.root.create_folder()?;
            self.write_marker(&marker)?;
        }
        Ok(())
    }

    /// Commits are safe only where a second write to one name is refused, which some S3 servers do not do.
    fn write_marker(&self, marker: &Location) -> Result<()> {
        for _ in 0..2 {
            match marker.write(MARKER_TEXT, false) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => return Ok(()),
                written => written?,
            };
        }
        marker.delete()?;
        Err(Error::input("this server ignores If-None-Match, so writers could overwrite each other's commits")
            .at(&self.root))
    }

    /// Whether a path within a collection's folder is one that tatami gives its files.
    pub fn is_own_name(path: &str) -> bool {
        match path.split_once('/') {
            Some((objects::FOLDER, name)) => objects::Id::parse(name).is_some(),
            Some((versions::FOLDER, name)) => versions::version_of(name).is_some(),
            _ => path == MARKER,
        }
    }

    /// Whether `entry` is the file that marks the folder as a collection.
    pub(crate) fn is_marker(&self, entry: &Entry) -> bool {
        entry.location == self.root.join(MARKER)
    }

    fn count_reads(&self, object: &Object) {
        let mut io = self.io.lock();
        *io = *io + object.io();
    }

    fn io_resources(&self) -> Resources {
        io_resources(&self.root, &self.resources)
    }
}
