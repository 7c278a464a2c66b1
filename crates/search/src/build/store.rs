//! Holds runs in memory while they fit, and in one scratch file after that.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
use tatami_runtime::{Error, Resources, Result};

/// Bytes that were given to a [`Store`].
pub(super) enum Stored {
    Held(Box<[u8]>),
    Spilled { offset: u64 },
}

pub(super) struct Store {
    resources: Resources,
    room: AtomicUsize,
    file: Mutex<Option<File>>,
}

impl Store {
    /// A store that holds up to `room` bytes in memory.
    pub fn new(room: usize, resources: &Resources) -> Self {
        Self { resources: resources.clone(), room: room.into(), file: Mutex::new(None) }
    }

    pub fn put(&self, bytes: &[u8]) -> Result<Stored> {
        if self.room.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |room| room.checked_sub(bytes.len())).is_ok() {
            return Ok(Stored::Held(bytes.into()));
        }
        self.with_file(|file| {
            let offset = file.seek(SeekFrom::End(0))?;
            file.write_all(bytes).map(|()| Stored::Spilled { offset })
        })
    }

    /// Fills `buffer` with a part of what was put.
    pub fn read(&self, stored: &Stored, part: Range<usize>, buffer: &mut Vec<u8>) -> Result<()> {
        match stored {
            Stored::Held(bytes) => {
                bytes[part].clone_into(buffer);
                Ok(())
            }
            Stored::Spilled { offset } => {
                buffer.resize(part.len(), 0);
                self.with_file(|file| {
                    file.seek(SeekFrom::Start(offset + part.start as u64))?;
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
        work(file).map_err(|error| {
            Error::from(error).at("the index's scratch file").with_hint("--temp-dir names another scratch folder")
        })
    }
}
