//! One file among the inputs.

use std::fmt;
use std::io::Read;
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;
use tatami_expr::Partition;
use tatami_runtime::{Resources, Result};
use tatami_storage::{Entry, IoStats, Location};

use super::bundle::{BundleKind, BundleMember};
use super::{ExternalTable, InputFormat};
use crate::read::{BackingFile, InputSource, RunningHash, Spool};

/// One file among the inputs, or one table that is a folder.
#[derive(Clone)]
pub struct InputFile {
    /// The version that is read. For a pipe, the ETag is a hash of what came through it.
    pub entry: Entry,
    /// The `key=value` folders that it lies in.
    pub partition: Partition,
    /// Its format. With `None`, the options, its name or its first bytes say.
    pub format: Option<InputFormat>,
    pub(super) spool: Option<Spool>,
    pub(super) table: Option<Arc<dyn ExternalTable>>,
    /// Set if it is a zip or tar, once it is opened.
    pub(super) bundle: Option<BundleKind>,
    /// Set if it lies in one.
    pub(super) member: Option<Arc<BundleMember>>,
    pub(super) io: Arc<Mutex<IoStats>>,
    /// How many of its first rows are left out.
    pub(super) skipped_rows: u64,
    /// Set to read it as it was when it had this size.
    pub(super) only_first_bytes: Option<u64>,
    pub(super) running_hash: Option<Arc<Mutex<RunningHash>>>,
}

impl InputFile {
    /// A file in no partition.
    pub fn new(entry: Entry) -> Self {
        Self {
            entry,
            partition: Partition::default(),
            format: None,
            spool: None,
            table: None,
            bundle: None,
            member: None,
            io: Arc::default(),
            skipped_rows: 0,
            only_first_bytes: None,
            running_hash: None,
        }
    }

    /// A file found beneath `folder`, with the values of the `key=value` folders between the two.
    pub fn beneath(entry: Entry, folder: &Location) -> Self {
        Self { partition: Partition::of(entry.location.names_beneath(folder)), ..Self::new(entry) }
    }

    /// Whether it came through a pipe, and so cannot be named again.
    pub fn is_pipe(&self) -> bool {
        self.spool.is_some()
    }

    /// Whether it is a table that reads itself, which may be a whole folder.
    pub fn is_table(&self) -> bool {
        self.table.is_some()
    }

    pub(super) fn of_table(table: Arc<dyn ExternalTable>) -> Result<Self> {
        Ok(Self { table: Some(table.clone()), ..Self::new(table.entry()?) })
    }

    /// Copies a pipe to a scratch file, since an input may be read more than once.
    pub(super) fn of_pipe(location: Location, pipe: impl Read, resources: &Resources) -> Result<Self> {
        let spool = Spool::fill(pipe, resources).map_err(|error| error.at(&location))?;
        let entry = Entry { location, size: spool.size(), modified: SystemTime::now(), etag: spool.digest() };
        Ok(Self { spool: Some(spool), ..Self::new(entry) })
    }

    pub(super) fn source(&self) -> Result<InputSource> {
        if let Some(member) = &self.member {
            return member.source();
        }
        let spooled = self.spool.clone().map(BackingFile::Spooled);
        let content = spooled.map_or_else(|| self.entry.open().map(BackingFile::Stored), Ok)?;
        let source = InputSource::new(content, self.io.clone()).hashed_by(self.running_hash.clone());
        match self.only_first_bytes {
            Some(size) => source.part(0, size, None),
            None => Ok(source),
        }
    }
}

impl fmt::Debug for InputFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("InputFile")
            .field("entry", &self.entry)
            .field("partition", &self.partition)
            .finish_non_exhaustive()
    }
}
