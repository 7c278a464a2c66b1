//! A [`Store`] in memory, for files that need not outlive the process.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;
use tatami_runtime::fork::Mutex;
use tatami_runtime::{Error, ErrorKind, Result};

use crate::object::{changed, index};
use crate::{Depth, Entry, Listing, Location, OpenFile, Store, Upload};

#[derive(Clone, Default)]
pub(crate) struct Memory(Arc<Mutex<BTreeMap<String, FileContent>>>);

#[derive(Clone)]
struct FileContent {
    bytes: Bytes,
    modified: SystemTime,
    etag: u64,
}

impl FileContent {
    fn describe(&self, location: Location) -> Entry {
        Entry { location, size: self.bytes.len() as u64, modified: self.modified, etag: self.etag.to_string() }
    }
}

impl Store for Memory {
    fn is_remote(&self) -> bool {
        false
    }

    fn stat(&self, file: &Location) -> Result<Option<Entry>> {
        Ok(self.0.lock().get(file.as_str()).map(|stored| stored.describe(file.clone())))
    }

    fn list(&self, folder: &Location, prefix: &str, depth: Depth) -> Result<Listing> {
        let mut listing = Listing::default();
        let root = folder.join("");
        for (key, stored) in self.0.lock().iter() {
            let Some(name) = key.strip_prefix(root.as_str()).filter(|name| name.starts_with(prefix)) else { continue };
            match name.split_once('/') {
                Some((child, _)) if depth != Depth::All => listing.folders.push(folder.join(child)),
                _ => listing.files.push(stored.describe(folder.join(name))),
            }
        }
        listing.folders.dedup();
        Ok(listing)
    }

    fn open(&self, file: &Location, pin: Option<&Entry>) -> Result<Arc<dyn OpenFile>> {
        let stored = self.0.lock().get(file.as_str()).cloned();
        let stored = stored.ok_or_else(|| Error::new(ErrorKind::NotFound, "there is no such file"))?;
        let entry = stored.describe(file.clone());
        if pin.is_some_and(|pin| pin.etag != entry.etag) {
            return Err(changed());
        }
        Ok(Arc::new(MemoryFile { bytes: stored.bytes, entry }))
    }

    fn create(&self, file: &Location, replace: bool) -> Result<Box<dyn Upload>> {
        Ok(Box::new(MemoryUpload { store: self.clone(), location: file.clone(), replace, bytes: Vec::new() }))
    }

    fn create_folder(&self, _: &Location) -> Result<()> {
        Ok(())
    }

    fn delete(&self, files: &[Location]) -> Result<()> {
        files.iter().for_each(|file| drop(self.0.lock().remove(file.as_str())));
        Ok(())
    }
}

struct MemoryFile {
    bytes: Bytes,
    entry: Entry,
}

impl OpenFile for MemoryFile {
    fn entry(&self) -> Result<Entry> {
        Ok(self.entry.clone())
    }

    fn read_tail(&self, length: u64) -> Result<Bytes> {
        Ok(self.bytes.slice(index(self.entry.size.saturating_sub(length))..))
    }

    fn read(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        Ok(ranges.iter().map(|range| self.bytes.slice(index(range.start)..index(range.end))).collect())
    }

    fn check_reads(&self) -> Result<()> {
        Ok(())
    }
}

struct MemoryUpload {
    store: Memory,
    location: Location,
    replace: bool,
    bytes: Vec<u8>,
}

impl Upload for MemoryUpload {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.bytes.extend_from_slice(bytes);
        Ok(())
    }

    fn commit(self: Box<Self>, _: bool) -> Result<Entry> {
        let Self { store, location, replace, bytes } = *self;
        let mut files = store.0.lock();
        if !replace && files.contains_key(location.as_str()) {
            return Err(location.already_exists());
        }
        let stored = FileContent { bytes: bytes.into(), modified: SystemTime::now(), etag: fastrand::u64(..) };
        files.insert(location.to_string(), stored.clone());
        Ok(stored.describe(location))
    }
}
