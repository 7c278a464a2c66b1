//! Opens a data file and its deleted rows when a dataset first needs them.

use std::sync::Arc;

use roaring::RoaringBitmap;
use tatami_dataset::CatalogEntry;
use tatami_file::Reader;
use tatami_runtime::fork::Mutex;
use tatami_runtime::{Error, ErrorKind, Result};

use crate::format::data_file::DataFile;
use crate::store::collection::Collection;
use crate::store::object::ObjectRef;

/// What a collection knows of a file without opening it.
pub(crate) struct FileEntry {
    collection: Arc<Collection>,
    file: Arc<DataFile>,
    /// The deleted rows, if they were fetched along with the file and have not been asked for yet.
    prefetched: Mutex<Option<RoaringBitmap>>,
}

impl FileEntry {
    pub fn new(collection: Arc<Collection>, file: Arc<DataFile>) -> Self {
        Self { collection, file, prefetched: Mutex::default() }
    }
}

impl CatalogEntry for FileEntry {
    fn rows(&self) -> u64 {
        self.file.rows.into()
    }

    fn groups(&self) -> usize {
        self.file.groups as usize
    }

    fn deleted_rows(&self) -> u64 {
        self.file.deleted_rows()
    }

    fn deleted(&self) -> Result<RoaringBitmap> {
        let prefetched = self.prefetched.lock().take();
        match prefetched {
            Some(deleted) => Ok(deleted),
            None => self.file.load_deleted(&self.collection).map_err(perhaps_removed),
        }
    }

    fn open(&self) -> Result<Reader> {
        let location = self.collection.location();
        let open = || open_data(&self.collection, &self.file.stored);
        if self.file.deleted.is_none() || !location.is_remote() {
            return open();
        }
        // Nearly every reader wants both, and this saves it a round trip.
        let (deleted, reader) = location.side_by_side(|| self.deleted(), open);
        *self.prefetched.lock() = deleted.ok();
        reader
    }
}

/// Opens a main file or a part.
pub(crate) fn open_data(collection: &Collection, stored: &ObjectRef) -> Result<Reader> {
    collection.open_listed(stored).and_then(Reader::open).map_err(perhaps_removed)
}

fn perhaps_removed(error: Error) -> Error {
    match error.kind() {
        ErrorKind::NotFound => {
            error.with_hint("a vacuum or a purge may have removed this version: open the collection again")
        }
        _ => error,
    }
}
