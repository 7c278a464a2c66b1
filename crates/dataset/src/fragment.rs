//! One file of a dataset, opened only when something needs it.

use std::sync::{Arc, OnceLock};

use arrow::array::RecordBatch;
use tatami_file::{Reader, SectionKind};
use tatami_runtime::{Error, Result};
use tatami_search::Index;
use tatami_storage::Location;

use crate::collection::Summary;
use crate::live::Live;

/// A file, less its deleted rows.
#[derive(Clone)]
pub struct Fragment {
    location: Location,
    rows: u64,
    summary: Option<Arc<Summary>>,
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

/// Failures are not kept, so that a passing network fault does not end a long-lived reader.
pub(crate) fn once<T>(cell: &OnceLock<T>, load: impl FnOnce() -> Result<T>) -> Result<&T> {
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
        Self { location, rows, summary: None, opened: opened.into(), live: Arc::default(), folders: None }
    }

    /// A file of a collection.
    pub(crate) fn from_summary(location: Location, summary: Arc<Summary>) -> Self {
        Self {
            location,
            rows: summary.rows(),
            summary: Some(summary),
            opened: Arc::default(),
            live: Arc::default(),
            folders: None,
        }
    }

    /// Takes over the open file and caches of `earlier`, the same file in another version.
    pub(crate) fn inherit(&mut self, earlier: &Self) {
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
        self.rows.saturating_sub(self.summary.as_ref().map_or(0, |summary| summary.deleted_rows()))
    }

    /// The file's columns.
    pub fn reader(&self) -> Result<&Reader> {
        once(&self.opened.reader, || {
            let summary = self.summary.as_ref().ok_or_else(|| Error::internal("a fragment has no file"))?;
            let reader = summary.open(&self.location)?;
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
        let listed = self.summary.as_ref().map(|summary| summary.groups());
        listed.or_else(|| self.reader_if_open().map(Reader::groups)).unwrap_or(0)
    }

    /// `None` if no row is deleted.
    pub(crate) fn live(&self) -> Result<Option<&Live>> {
        let Some(summary) = self.summary.as_ref().filter(|summary| summary.deleted_rows() > 0) else { return Ok(None) };
        let load = || {
            // The file vouches for the number of rows before anything of that size is allocated.
            let (rows, deleted) = (self.reader()?.rows(), summary.deleted()?);
            Live::new(rows as usize, &deleted).map_err(|error| error.at(&self.location))
        };
        once(&self.live, load).map(Some)
    }

    fn damaged(&self, cause: &str) -> Error {
        Error::corrupt(cause).at(&self.location)
    }
}
