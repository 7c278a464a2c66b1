//! Files that appear whole or not at all.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::atomic::{AtomicU64, Ordering};

use tatami_runtime::fork::Mutex;
use tatami_runtime::{Error, ErrorKind, Result};

use crate::{Block, Entry, Location, Upload, checksum};

/// Small writes are gathered up to this size, so that few reach the store.
const BUFFER_BYTES: usize = 256 << 10;

/// A file being written. Nobody sees it before [`Output::commit`], and dropping it leaves nothing.
pub struct Output {
    location: Location,
    upload: Box<dyn Upload>,
    buffer: Vec<u8>,
    position: u64,
    /// Kept, so that a caller who loses an error (a buffer flushed on drop) cannot commit a file with a hole.
    failure: Option<Error>,
    copy: Option<Box<dyn Write + Send>>,
    syncs_folder: bool,
}

impl Output {
    pub(crate) fn new(location: &Location, replace: bool) -> Result<Self> {
        let upload = location.store().create(location, replace).map_err(|error| error.at(location))?;
        Ok(Self {
            location: location.clone(),
            upload,
            buffer: Vec::new(),
            position: 0,
            failure: None,
            copy: None,
            syncs_folder: true,
        })
    }

    /// Also sends every byte of the file to `copy`, such as a hasher.
    #[must_use]
    pub fn tee(self, copy: impl Write + Send + 'static) -> Self {
        Self { copy: Some(Box::new(copy)), ..self }
    }

    /// Leaves it to a later [`Location::create_folder`] to make the name durable, once for many files.
    #[must_use]
    pub fn without_folder_sync(self) -> Self {
        Self { syncs_folder: false, ..self }
    }

    /// Where the file will appear.
    pub fn location(&self) -> &Location {
        &self.location
    }

    /// How many bytes have been written.
    pub fn position(&self) -> u64 {
        self.position
    }

    /// Appends bytes.
    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.position += bytes.len() as u64;
        if self.buffer.len() + bytes.len() <= BUFFER_BYTES {
            self.buffer.extend_from_slice(bytes);
            Ok(())
        } else if bytes.len() < BUFFER_BYTES / 2 {
            self.drain(&[]).map(|()| self.buffer.extend_from_slice(bytes))
        } else {
            self.drain(bytes)
        }
    }

    /// Appends bytes, and returns the handle to read them by.
    pub fn write_block(&mut self, bytes: &[u8]) -> Result<Block> {
        let block = Block { offset: self.position, length: bytes.len() as u64, checksum: checksum(bytes) };
        self.append(bytes).map(|()| block)
    }

    /// Makes the file durable and visible.
    pub fn commit(mut self) -> Result<Entry> {
        self.drain(&[])?;
        self.upload.commit(self.syncs_folder).map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists => self.location.already_exists(),
            _ => error.at(&self.location),
        })
    }

    fn drain(&mut self, more: &[u8]) -> Result<()> {
        for bytes in [&self.buffer, more] {
            if self.failure.is_none() && !bytes.is_empty() {
                let copied = self.copy.as_mut().map_or(Ok(()), |copy| copy.write_all(bytes)).map_err(Error::from);
                self.failure =
                    copied.and_then(|()| self.upload.write(bytes)).err().map(|error| error.at(&self.location));
            }
        }
        self.buffer.clear();
        self.failure.clone().map_or(Ok(()), Err)
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.append(bytes)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

type Discard = Box<dyn FnOnce() + Send>;

static UNFINISHED: Mutex<BTreeMap<u64, (u32, Discard)>> = Mutex::new(BTreeMap::new());

/// Removes what every uncommitted [`Output`] of the process has written, for a process that is about to exit.
pub fn discard_unfinished() {
    let unfinished = std::mem::take(&mut *UNFINISHED.lock());
    unfinished.into_values().for_each(discard_if_ours);
}

/// A forked child inherits the list, but the files remain its parent's.
fn discard_if_ours((process, discard): (u32, Discard)) {
    if process == std::process::id() {
        discard();
    }
}

/// Cleans up after an upload, or a folder of them, when dropped or at [`discard_unfinished`].
pub struct UploadCleanup(u64);

impl UploadCleanup {
    /// Arranges for `discard` to run once, unless the upload is finished first.
    pub fn new(discard: impl FnOnce() + Send + 'static) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let id = NEXT.fetch_add(1, Ordering::Relaxed);
        UNFINISHED.lock().insert(id, (std::process::id(), Box::new(discard)));
        Self(id)
    }

    /// The upload was committed, so there is nothing to clean up.
    pub fn finish(self) {
        UNFINISHED.lock().remove(&self.0);
    }
}

impl Drop for UploadCleanup {
    fn drop(&mut self) {
        let unfinished = UNFINISHED.lock().remove(&self.0);
        unfinished.into_iter().for_each(discard_if_ours);
    }
}
