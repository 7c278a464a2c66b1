//! The one interface that all I/O passes.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use tatami_runtime::{Error, Result};

use crate::{Entry, Location};

/// A place that keeps files. Errors need not name the file: [`Location`] adds that.
pub trait Store: Send + Sync {
    /// Whether a call takes a network round trip.
    fn is_remote(&self) -> bool;
    /// Whether it can say what a folder holds. Plain HTTP cannot.
    fn can_list(&self) -> bool {
        true
    }
    /// Whether it can be changed. One that cannot keeps the defaults of the methods that write, which refuse.
    fn can_write(&self) -> bool {
        true
    }
    /// The URL of a file with its secrets, if its name leaves any out.
    fn unredacted(&self, _file: &Location) -> Option<String> {
        None
    }
    /// Whether a name is known to be taken, so that a new file need not be written to find that out.
    fn is_taken(&self, file: &Location) -> Result<bool> {
        if self.can_write() { Ok(self.stat(file)?.is_some()) } else { Err(read_only()) }
    }
    /// Fails if it is plain without a request that, in this folder, racing commits to a name would not be kept apart.
    fn check_commits(&self, _folder: &Location) -> Result<()> {
        if self.can_write() { Ok(()) } else { Err(read_only()) }
    }
    /// Describes a file; `None` if there is none, or a folder.
    fn stat(&self, file: &Location) -> Result<Option<Entry>>;
    /// What a folder holds under names that start with `prefix`, in any order. A missing folder holds nothing.
    fn list(&self, folder: &Location, prefix: &str, depth: Depth) -> Result<Listing>;
    /// Opens a file, which must be as `pin` describes it.
    fn open(&self, file: &Location, pin: Option<&Entry>) -> Result<Arc<dyn OpenFile>>;
    /// Starts a file that nobody sees before it is committed.
    fn create(&self, _file: &Location, _replace: bool) -> Result<Box<dyn Upload>> {
        Err(read_only())
    }
    /// Makes a folder and its parents, where the store has such a thing, and makes the names in it durable.
    fn create_folder(&self, _folder: &Location) -> Result<()> {
        Err(read_only())
    }
    /// Removes files, durably. A missing one is no error.
    fn delete(&self, files: &[Location]) -> Result<()> {
        files.first().map_or(Ok(()), |file| Err(read_only().at(file)))
    }
}

pub(crate) fn read_only() -> Error {
    Error::usage("this can only be read").with_hint("write to a local path, or to s3://, gs:// or az://")
}

/// How far a listing goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    /// The folder's own files and folders.
    Children,
    /// One or more of the folder's own visible files, cheaply: in most stores, the first in name order.
    FirstFew,
    /// Every file beneath it.
    All,
}

/// What a folder holds.
#[derive(Clone, Debug, Default)]
pub struct Listing {
    /// Files.
    pub files: Vec<Entry>,
    /// Folders, at [`Depth::Children`].
    pub folders: Vec<Location>,
}

/// One version of a file, open for reading.
pub trait OpenFile: Send + Sync {
    /// Describes that version.
    fn entry(&self) -> Result<Entry>;
    /// Reads the last `length` bytes, or all if there are fewer.
    fn read_tail(&self, length: u64) -> Result<Bytes>;
    /// Reads ranges that lie within the file and are not empty, in one round trip.
    fn read(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>>;
    /// Fails if the reads so far may have seen another version.
    fn check_reads(&self) -> Result<()>;
}

/// A file being written. Dropping it leaves nothing.
pub trait Upload: Send {
    /// Appends bytes.
    fn write(&mut self, bytes: &[u8]) -> Result<()>;
    /// Makes the file durable and visible, in one step. Unless it may replace another, exactly one of racing commits
    /// to a name succeeds, and the others fail with `AlreadyExists`, where [`Store::check_commits`] passes.
    /// Without `sync_folder`, the name may not be durable before [`Store::create_folder`].
    fn commit(self: Box<Self>, sync_folder: bool) -> Result<Entry>;
}
