//! Makes any store pass for a remote one, so that round trips can be counted without a server.

use std::sync::Arc;

use tatami_runtime::Result;

use crate::{Depth, Entry, Listing, Location, OpenFile, Store, Upload};

impl Location {
    /// The same place, which readers treat as they would S3.
    #[must_use]
    pub fn seemingly_remote(&self) -> Self {
        self.with_store(Arc::new(Distant(self.store().clone())))
    }
}

struct Distant(Arc<dyn Store>);

impl Store for Distant {
    fn is_remote(&self) -> bool {
        true
    }

    fn can_list(&self) -> bool {
        self.0.can_list()
    }

    fn can_write(&self) -> bool {
        self.0.can_write()
    }

    fn unredacted(&self, file: &Location) -> Option<String> {
        self.0.unredacted(file)
    }

    fn check_commits(&self, folder: &Location) -> Result<()> {
        self.0.check_commits(folder)
    }

    fn stat(&self, file: &Location) -> Result<Option<Entry>> {
        self.0.stat(file)
    }

    fn list(&self, folder: &Location, prefix: &str, depth: Depth) -> Result<Listing> {
        self.0.list(folder, prefix, depth)
    }

    fn open(&self, file: &Location, pin: Option<&Entry>) -> Result<Arc<dyn OpenFile>> {
        self.0.open(file, pin)
    }

    fn create(&self, file: &Location, replace: bool) -> Result<Box<dyn Upload>> {
        self.0.create(file, replace)
    }

    fn create_folder(&self, folder: &Location) -> Result<()> {
        self.0.create_folder(folder)
    }

    fn delete(&self, files: &[Location]) -> Result<()> {
        self.0.delete(files)
    }
}
