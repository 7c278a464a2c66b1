//! Makes a folder ready for a collection, and makes sure that its store can keep commits apart.

use std::fs::File;
use std::io;
use std::sync::atomic::Ordering::Relaxed;

use tatami_runtime::{Action, Error, ErrorKind, Result, action, message};
use tatami_storage::Entry;

use crate::store::collection::Collection;
use crate::store::manifest_name::{VERSIONS_FOLDER, version_of};
use crate::store::object::{DATA_FOLDER, ObjectId};

/// Written before anything else, so that a half-made collection is never read as a folder of files.
const MARKER: &str = "_collection";
const MARKER_TEXT: &[u8] = b"This folder is a tatami collection. Change it only through `tatami collection`.\n";

impl Collection {
    /// Whether a path within a collection's folder is one that tatami gives its files.
    pub fn is_own_name(path: &str) -> bool {
        match path.split_once('/') {
            Some((DATA_FOLDER, name)) => ObjectId::owning(name).is_some(),
            Some((VERSIONS_FOLDER, name)) => version_of(name).is_some(),
            _ => path == MARKER,
        }
    }

    /// Whether `entry` is the file that marks the folder as a collection.
    pub(crate) fn is_marker(&self, entry: &Entry) -> bool {
        entry.location == self.root.join(MARKER)
    }

    /// Takes a lock on the marker, which lasts until the result is dropped. Only a disk has locks, and not every one.
    pub(crate) fn lock(&self, take: fn(&File) -> io::Result<()>) -> Option<File> {
        let marker = File::options().read(true).write(true).open(self.root.join(MARKER).as_path()?).ok()?;
        take(&marker).ok().map(|()| marker)
    }

    /// Makes the folder ready for new files. `is_new` says that nothing has been committed yet.
    pub(crate) fn make_ready(&self, is_new: bool) -> Result<()> {
        self.check_store()?;
        if is_new {
            self.mark()?;
            self.root.join(VERSIONS_FOLDER).create_folder()?;
        }
        // A copy of the folder may have lost an empty one.
        self.root.join(DATA_FOLDER).create_folder()
    }

    /// The folder must be empty, or marked already.
    fn mark(&self) -> Result<()> {
        let marker = self.root.join(MARKER);
        if marker.stat()?.is_some() {
            return Ok(());
        }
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
                .with_hint(message![
                    "a collection needs a folder of its own: ",
                    action(Action::CollectionAdd).on("NEW_FOLDER").on("INPUT...")
                ]));
        }
        self.root.create_folder()?;
        self.write_marker()
    }

    /// Commits are safe only where a second write to one name is refused, which some S3 servers and proxies do not do.
    /// Each writer asks for itself, since a collection can be copied to such a server.
    pub(crate) fn probe(&self) -> Result<()> {
        self.check_store()?;
        if self.is_probed.load(Relaxed) { Ok(()) } else { self.write_marker() }
    }

    /// Refuses a store that is read-only, or a mount that cannot keep commits apart. It takes no request.
    fn check_store(&self) -> Result<()> {
        if self.root.is_remote() {
            return self.root.check_commits();
        }
        if !self.is_probed.load(Relaxed) {
            // The check writes in this folder, where a vacuum finds its file if the process is killed.
            self.root.join(VERSIONS_FOLDER).shown_as(&self.root).check_commits()?;
            self.is_probed.store(true, Relaxed);
        }
        Ok(())
    }

    fn write_marker(&self) -> Result<()> {
        // The first write may create the marker. The second must then be refused.
        for _ in 0..2 {
            match self.root.join(MARKER).write(MARKER_TEXT, false) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                    self.is_probed.store(true, Relaxed);
                    return Ok(());
                }
                written => written?,
            };
        }
        Err(Error::input("this server ignores If-None-Match, so writers could overwrite each other's commits")
            .at(&self.root))
    }
}
