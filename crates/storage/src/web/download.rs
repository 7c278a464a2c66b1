//! Copies of whole files, for servers that send no ranges, or give no way to tell versions apart.

use std::collections::VecDeque;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use tatami_runtime::{Error, Result};

use super::version::ServedVersion;
use crate::object::{changed, index};
use crate::remote::RemoteSession;

/// A larger copy is kept in a scratch file.
pub(super) const IN_MEMORY_BYTES: u64 = 256 << 10;
/// How many copies outlive the files that were open on them, and how many bytes. A job opens an input several times.
const KEPT_COPIES: usize = 64;
const KEPT_BYTES: u64 = 4 << 30;

#[derive(Default)]
pub(super) struct Download {
    pub version: ServedVersion,
    pub size: u64,
    hasher: blake3::Hasher,
    memory: Vec<u8>,
    file: Option<File>,
}

impl Download {
    pub(super) fn new(version: ServedVersion) -> Self {
        Self { version, ..Self::default() }
    }

    pub(super) fn append(&mut self, bytes: &[u8]) -> Result<()> {
        let end = self.size + bytes.len() as u64;
        if self.file.is_none() && end > IN_MEMORY_BYTES {
            let file = RemoteSession::current()?.resources().spill_file()?;
            file.write_all_at(&std::mem::take(&mut self.memory), 0).map_err(Error::scratch)?;
            self.file = Some(file);
        }
        match &self.file {
            Some(file) => file.write_all_at(bytes, self.size).map_err(Error::scratch)?,
            None => self.memory.extend_from_slice(bytes),
        }
        self.hasher.update(bytes);
        self.size = end;
        Ok(())
    }

    pub(super) fn hash(&self) -> blake3::Hash {
        self.hasher.finalize()
    }

    pub(super) fn read(&self, range: Range<u64>) -> Result<Bytes> {
        if range.end > self.size {
            return Err(changed());
        }
        let Some(file) = &self.file else {
            return Ok(Bytes::copy_from_slice(&self.memory[index(range.start)..index(range.end)]));
        };
        let mut bytes = vec![0; index(range.end - range.start)];
        file.read_exact_at(&mut bytes, range.start).map_err(Error::scratch)?;
        Ok(bytes.into())
    }
}

/// The latest copies by their URLs, oldest first.
#[derive(Default)]
pub(super) struct Downloads(Mutex<VecDeque<(String, Arc<Download>)>>);

impl Downloads {
    pub(super) fn find(&self, url: &str) -> Option<Arc<Download>> {
        self.0.lock().iter().find(|(known, _)| known == url).map(|(_, download)| download.clone())
    }

    pub(super) fn keep(&self, url: &str, download: Arc<Download>) {
        let mut kept = self.0.lock();
        kept.retain(|(known, _)| known != url);
        let bytes = |kept: &VecDeque<(String, Arc<Download>)>| kept.iter().map(|(_, copy)| copy.size).sum::<u64>();
        while kept.len() >= KEPT_COPIES || (!kept.is_empty() && bytes(&kept) + download.size > KEPT_BYTES) {
            kept.pop_front();
        }
        kept.push_back((url.to_owned(), download));
    }
}
