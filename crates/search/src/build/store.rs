//! Holds runs in memory while they fit, and in one scratch file after that.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
use tatami_runtime::{Error, Resources, Result};

/// Bytes that were given to a [`RunStore`].
pub(super) enum StoredBytes {
    Held(Box<[u8]>),
    Spilled { offset: u64 },
}

pub(super) struct RunStore {
    resources: Resources,
    room: AtomicUsize,
    file: Mutex<Option<File>>,
}

impl RunStore {
    /// A store that holds up to `room` bytes in memory.
    pub fn new(room: usize, resources: &Resources) -> Self {
        Self { resources: resources.clone(), room: room.into(), file: Mutex::new(None) }
    }

    pub fn put(&self, bytes: &[u8]) -> Result<StoredBytes> {
        if self.room.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |room| room.checked_sub(bytes.len())).is_ok() {
            return Ok(StoredBytes::Held(bytes.into()));
        }
        self.with_file(|file| {
            let offset = file.seek(SeekFrom::End(0))?;
            file.write_all(bytes)?;
            Ok(StoredBytes::Spilled { offset })
        })
    }

    /// Fills `buffer` with a range of what was put.
    pub fn read(&self, stored: &StoredBytes, range: Range<usize>, buffer: &mut Vec<u8>) -> Result<()> {
        match stored {
            StoredBytes::Held(bytes) => {
                bytes[range].clone_into(buffer);
                Ok(())
            }
            StoredBytes::Spilled { offset } => {
                buffer.resize(range.len(), 0);
                self.with_file(|file| {
                    file.seek(SeekFrom::Start(offset + range.start as u64))?;
                    file.read_exact(buffer)
                })
            }
        }
    }

    fn with_file<T>(&self, work: impl FnOnce(&mut File) -> std::io::Result<T>) -> Result<T> {
        let mut file = self.file.lock();
        let file = match &mut *file {
            Some(file) => file,
            none => none.insert(self.resources.spill_file()?),
        };
        work(file).map_err(Error::scratch)
    }
}
