//! Local files whose descriptors come from a pool, so that any number of them can be open.

use std::collections::VecDeque;
use std::fs::{File, Metadata};
use std::ops::Range;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Weak};

use bytes::Bytes;
use tatami_runtime::fork::Mutex;
use tatami_runtime::{Error, ErrorKind, Result};

use super::{describe, path_of, system};
use crate::object::{changed, index};
use crate::{Entry, Location, OpenFile};

/// Half of the process's descriptors: the rest are for sockets, spills and the program around us.
static POOL_SIZE: LazyLock<usize> = LazyLock::new(|| index((system::descriptor_limit() / 2).clamp(1, 1 << 16)));
static POOL: Mutex<VecDeque<Weak<DescriptorSlot>>> = Mutex::new(VecDeque::new());

#[derive(Default)]
struct DescriptorSlot {
    file: Mutex<Option<Arc<File>>>,
    used: AtomicBool,
}

impl DescriptorSlot {
    /// Keeps the descriptor, and closes one that has not been used lately if the pool is full.
    fn fill(self: &Arc<Self>, file: File) -> Arc<File> {
        let file = Arc::new(file);
        *self.file.lock() = Some(file.clone());
        let mut pool = POOL.lock();
        if pool.len() >= *POOL_SIZE && pool.iter().rev().take(8).any(|slot| slot.strong_count() == 0) {
            // Files that were opened and closed again must not push out those that stay open.
            pool.retain(|slot| slot.strong_count() > 0);
        }
        while pool.len() >= *POOL_SIZE {
            match pool.pop_front().and_then(|slot| slot.upgrade()) {
                Some(slot) if slot.used.swap(false, Relaxed) => pool.push_back(Arc::downgrade(&slot)),
                Some(slot) => *slot.file.lock() = None,
                None => {}
            }
        }
        pool.push_back(Arc::downgrade(self));
        file
    }
}

pub(super) struct DiskFile {
    entry: Entry,
    inode: u64,
    slot: Arc<DescriptorSlot>,
}

impl DiskFile {
    pub(super) fn open(location: &Location, pin: Option<&Entry>) -> Result<Self> {
        let (file, metadata) = open_regular(location)?;
        let entry = describe(location.clone(), &metadata)?;
        if pin.is_some_and(|pin| pin.etag != entry.etag) {
            return Err(changed());
        }
        let slot = Arc::<DescriptorSlot>::default();
        slot.fill(file);
        Ok(Self { entry, inode: metadata.ino(), slot })
    }

    fn descriptor(&self) -> Result<Arc<File>> {
        self.slot.used.store(true, Relaxed);
        if let Some(file) = &*self.slot.file.lock() {
            return Ok(file.clone());
        }
        let (file, metadata) = open_regular(&self.entry.location)?;
        self.check(&metadata).map(|()| self.slot.fill(file))
    }

    fn check(&self, now: &Metadata) -> Result<()> {
        let same = (now.ino(), now.len(), now.modified()?) == (self.inode, self.entry.size, self.entry.modified);
        if same { Ok(()) } else { Err(changed()) }
    }
}

fn open_regular(location: &Location) -> Result<(File, Metadata)> {
    // Without the flag, opening a named pipe waits for a writer.
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path_of(location)?)?;
    match file.metadata()? {
        metadata if metadata.is_file() => Ok((file, metadata)),
        metadata if metadata.is_dir() => Err(Error::new(ErrorKind::NotFound, "this is a folder, not a file")),
        _ => Err(Error::input("this is not a regular file").with_hint("- reads a pipe from standard input")),
    }
}

fn read_exactly(file: &File, range: &Range<u64>) -> Result<Bytes> {
    let bytes = system::read_range(file, range)?;
    if bytes.len() as u64 == range.end - range.start { Ok(bytes.into()) } else { Err(changed()) }
}

impl OpenFile for DiskFile {
    fn entry(&self) -> Result<Entry> {
        Ok(self.entry.clone())
    }

    fn read_tail(&self, length: u64) -> Result<Bytes> {
        read_exactly(&*self.descriptor()?, &(self.entry.size.saturating_sub(length)..self.entry.size))
    }

    fn read(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let file = self.descriptor()?;
        ranges.iter().map(|range| read_exactly(&file, range)).collect()
    }

    fn check_reads(&self) -> Result<()> {
        self.check(&self.descriptor()?.metadata()?)
    }
}
