//! One file of a dataset, opened only when something needs it.

use std::sync::{Arc, OnceLock};

use arrow::array::RecordBatch;
use tatami_file::{Reader, SectionKind};
use tatami_runtime::{Error, Result};
use tatami_search::Index;
use tatami_storage::Location;

use crate::CatalogEntry;
use crate::live::Live;

/// A file, less its deleted rows.
#[derive(Clone)]
pub struct Fragment {
    location: Location,
    rows: u64,
    entry: Option<Arc<dyn CatalogEntry>>,
    opened: Arc<Opened>,
    live: Arc<OnceLock<Live>>,
    /// One row, of the columns that its `key=value` folders stand for.
    pub(crate) folders: Option<RecordBatch>,
}

#[derive(Default)]
struct Opened {
    reader: OnceLock<Reader>,
    index: OnceLock<Option<Index>>,
}

/// The value of `cell`, loaded if need be. Failures are not kept, so that a passing network fault does not
/// end a long-lived reader.
pub fn once<T>(cell: &OnceLock<T>, load: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => {
            let value = load()?;
            let _delay = tatami_runtime::fork::delay();
            Ok(cell.get_or_init(|| value))
        }
    }
}

impl Fragment {
    /// A whole file that is open already.
    pub fn from_reader(reader: Reader) -> Self {
        let (location, rows) = (reader.object().location().clone(), reader.rows());
        let opened = Opened { reader: reader.into(), index: OnceLock::new() };
        Self { location, rows, entry: None, opened: opened.into(), live: Arc::default(), folders: None }
    }

    /// A file of a collection.
    pub fn from_catalog(location: Location, entry: Arc<dyn CatalogEntry>) -> Self {
        Self {
            location,
            rows: entry.rows(),
            entry: Some(entry),
            opened: Arc::default(),
            live: Arc::default(),
            folders: None,
        }
    }

    /// Takes over the open file and caches of `earlier`, the same file in another version.
    pub fn inherit(&mut self, earlier: &Self) {
        self.opened = earlier.opened.clone();
    }

    /// The same file, searched through `index`.
    pub(crate) fn with_index(&self, index: Index) -> Result<Self> {
        let opened = Opened { reader: self.reader()?.clone().into(), index: Some(index).into() };
        Ok(Self { opened: opened.into(), ..self.clone() })
    }

    /// Where the file is.
    pub fn location(&self) -> &Location {
        &self.location
    }

    /// The file's rows, deleted ones included.
    pub fn stored_rows(&self) -> u64 {
        self.rows
    }

    /// The rows that are not deleted.
    pub fn live_rows(&self) -> u64 {
        self.rows.saturating_sub(self.entry.as_ref().map_or(0, |entry| entry.deleted_rows()))
    }

    /// The file's columns.
    pub fn reader(&self) -> Result<&Reader> {
        once(&self.opened.reader, || {
            let entry = self.entry.as_ref().ok_or_else(|| Error::internal("a fragment has no file"))?;
            let reader = entry.open()?;
            if reader.rows() != self.rows {
                return Err(self.damaged("it does not hold the rows that the collection lists"));
            }
            Ok(reader)
        })
    }

    /// The file's search index, if it has one.
    pub fn index(&self) -> Result<Option<&Index>> {
        let load = || {
            let Some((body, head)) = self.reader()?.section(SectionKind::Search)? else { return Ok(None) };
            let index = Index::open(body, &head).map_err(|error| error.at(&self.location))?;
            if u64::from(index.rows()) != self.rows {
                return Err(self.damaged("its index and its columns hold different numbers of rows"));
            }
            Ok(Some(index))
        };
        once(&self.opened.index, load).map(Option::as_ref)
    }

    pub(crate) fn reader_if_open(&self) -> Option<&Reader> {
        self.opened.reader.get()
    }

    pub(crate) fn groups(&self) -> usize {
        let listed = self.entry.as_ref().map(|entry| entry.groups());
        listed.or_else(|| self.reader_if_open().map(Reader::groups)).unwrap_or(0)
    }

    /// `None` if no row is deleted.
    pub(crate) fn live(&self) -> Result<Option<&Live>> {
        let Some(entry) = self.entry.as_ref().filter(|entry| entry.deleted_rows() > 0) else { return Ok(None) };
        let load = || {
            // The file vouches for the number of rows before anything of that size is allocated.
            let (rows, deleted) = (self.reader()?.rows(), entry.deleted()?);
            Live::new(rows as usize, &deleted).map_err(|error| error.at(&self.location))
        };
        once(&self.live, load).map(Some)
    }

    /// A bit for each of the file's rows, set if it is live. `None` if no row is deleted.
    pub fn live_bitmap(&self) -> Result<Option<&[u64]>> {
        Ok(self.live()?.map(|live| live.set.words()))
    }

    fn damaged(&self, cause: &str) -> Error {
        Error::corrupt(cause).at(&self.location)
    }
}
