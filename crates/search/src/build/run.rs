//! A run: the occurrences in some consecutive rows, by term, in pages that can be read from any term on.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use tatami_runtime::{Error, Result};

use super::order::{TermKey, TermSource};
use super::page::{Occurrence, RunPageReader, RunPageWriter};
use super::store::{RunStore, StoredBytes};

/// Occurrences in a page of a run made from text. Every range of terms reads up to a page that it does not need.
pub(super) const SMALL_PAGE: usize = 2048;
/// Occurrences in a page of a run made from other runs, whose table of pages must stay small.
pub(super) const LARGE_PAGE: usize = 8192;

pub(super) struct InvertedRun {
    /// Rows are stored as their distance from this one.
    pub first_row: u32,
    /// In the order of their terms.
    pub chunks: Vec<RunChunk>,
}

/// Pages, followed by their table.
pub(super) struct RunChunk {
    stored: StoredBytes,
    table: Range<usize>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct PageEntry {
    pub last_term: Box<[u8]>,
    /// Its occurrences and the bytes of its terms: a measure of work and of output.
    pub weight: usize,
    bytes: Range<usize>,
}

#[derive(Default)]
pub(super) struct RunChunkWriter {
    first_row: u32,
    page_size: usize,
    page: RunPageWriter,
    bytes: Vec<u8>,
    table: Vec<PageEntry>,
}

impl RunChunkWriter {
    /// Starts on the chunks of a run.
    pub fn begin(&mut self, first_row: u32, page_size: usize) {
        self.first_row = first_row;
        self.page_size = page_size;
    }

    pub fn bytes(&self) -> usize {
        self.bytes.len()
    }

    /// Terms come in ascending order, and one may come in several pieces.
    #[inline]
    pub fn add(&mut self, term: &[u8], mut occurrences: &[Occurrence]) {
        while !occurrences.is_empty() {
            let fitting;
            (fitting, occurrences) =
                occurrences.split_at(occurrences.len().min(self.page_size - self.page.occurrences()));
            self.page.add(term, fitting);
            if self.page.occurrences() == self.page_size || self.page.term_bytes() >= 4 * self.page_size {
                self.end_page();
            }
        }
    }

    fn end_page(&mut self) {
        let start = self.bytes.len();
        let last_term = self.page.last_term().into();
        let weight = self.page.occurrences() + self.page.term_bytes();
        self.page.write(self.first_row, &mut self.bytes);
        self.table.push(PageEntry { last_term, weight, bytes: start..self.bytes.len() });
    }

    /// Stores what was added, and starts the next chunk.
    pub fn finish(&mut self, store: &RunStore) -> Result<RunChunk> {
        if self.page.occurrences() > 0 {
            self.end_page();
        }
        let start = self.bytes.len();
        postcard::to_io(&self.table, &mut self.bytes).map_err(Error::internal)?;
        let chunk = RunChunk { stored: store.put(&self.bytes)?, table: start..self.bytes.len() };
        self.bytes.clear();
        self.table.clear();
        Ok(chunk)
    }
}

/// A run whose table of pages is in memory.
pub(super) struct OpenRun {
    run: InvertedRun,
    /// Each with the number of its chunk.
    pub pages: Vec<(usize, PageEntry)>,
}

impl OpenRun {
    pub fn new(run: InvertedRun, store: &RunStore) -> Result<Self> {
        let mut pages = Vec::new();
        let mut buffer = Vec::new();
        for (number, chunk) in run.chunks.iter().enumerate() {
            store.read(&chunk.stored, chunk.table.clone(), &mut buffer)?;
            let table: Vec<PageEntry> = postcard::from_bytes(&buffer).map_err(Error::internal)?;
            pages.extend(table.into_iter().map(|page| (number, page)));
        }
        Ok(Self { run, pages })
    }
}

/// Reads a run, from a term on.
pub(super) struct RunCursor<'a> {
    run: &'a InvertedRun,
    store: &'a RunStore,
    pages: std::slice::Iter<'a, (usize, PageEntry)>,
    page: RunPageReader,
}

impl<'a> RunCursor<'a> {
    /// A cursor at the first term that is not below `from`.
    pub fn new(open: &'a OpenRun, store: &'a RunStore, from: &[u8]) -> Result<Self> {
        let pages = open.pages[open.pages.partition_point(|(_, page)| *page.last_term < *from)..].iter();
        let mut cursor = Self { run: &open.run, store, pages, page: RunPageReader::default() };
        cursor.turn_page()?;
        while cursor.term().is_some_and(|term| term < from) {
            cursor.page.take();
        }
        Ok(cursor)
    }

    /// Hands over the next piece of the current term's occurrences, and moves on.
    #[inline]
    pub fn take(&mut self, receive: impl FnOnce(&[Occurrence]) -> Result<()>) -> Result<()> {
        receive(self.page.take())?;
        if self.page.is_done() { self.turn_page() } else { Ok(()) }
    }

    fn turn_page(&mut self) -> Result<()> {
        if let Some((chunk, page)) = self.pages.next() {
            self.store.read(&self.run.chunks[*chunk].stored, page.bytes.clone(), &mut self.page.bytes)?;
            self.page.open(self.run.first_row);
        }
        Ok(())
    }
}

impl TermSource for RunCursor<'_> {
    #[inline]
    fn term(&self) -> Option<&[u8]> {
        (!self.page.is_done()).then(|| self.page.term())
    }

    #[inline]
    fn key(&self, index: usize) -> Option<TermKey> {
        (!self.page.is_done()).then(|| self.page.key(index))
    }
}
