//! Streams kept in scratch files, so that they can be read twice or at random.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use tatami_runtime::{Error, Resources, Result};
use tatami_storage::Location;
use xxhash_rust::xxh3::Xxh3;

/// A rule of thumb.
const BUFFER_BYTES: usize = 256 << 10;

/// A stream's bytes, kept in a scratch file.
#[derive(Clone)]
pub(crate) struct Spool {
    file: Arc<Mutex<File>>,
    size: u64,
    digest: u128,
}

impl Spool {
    pub fn fill(mut stream: impl Read, resources: &Resources) -> Result<Self> {
        let mut file = resources.spill_file()?;
        let mut size = 0;
        let mut hash = Xxh3::new();
        let mut buffer = Vec::with_capacity(BUFFER_BYTES);
        while stream.by_ref().take(BUFFER_BYTES as u64).read_to_end(&mut buffer)? > 0 {
            resources.cancel.check()?;
            file.write_all(&buffer).map_err(Error::scratch)?;
            hash.update(&buffer);
            size += buffer.len() as u64;
            buffer.clear();
        }
        Ok(Self { file: Arc::new(Mutex::new(file)), size, digest: hash.digest128() })
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    /// A name for the scratch file, for as long as the spool lives.
    pub fn location(&self) -> Location {
        Path::new(&format!("/dev/fd/{}", self.file.lock().as_raw_fd())).into()
    }

    pub fn digest(&self) -> String {
        format!("{:032x}", self.digest)
    }

    pub fn read(&self, range: &Range<u64>) -> Result<Bytes> {
        if range.start > range.end || range.end > self.size {
            return Err(Error::corrupt("the file is cut short or damaged"));
        }
        let mut bytes = vec![0; usize::try_from(range.end - range.start).map_err(Error::limit)?];
        let mut file = self.file.lock();
        file.seek(SeekFrom::Start(range.start))?;
        file.read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}
