//! A run: the occurrences in a stretch of text, by term, in pages that can be read from any term on.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use tatami_runtime::{Error, Result};

use super::order::{Key, TermSource};
use super::page::{Occurrence, PageReader, PageWriter};
use super::store::{Store, Stored};

/// Occurrences in a page of a run made from text. Every range of terms reads up to a page that it does not need.
pub(super) const SMALL_PAGE: usize = 2048;
/// Occurrences in a page of a run made from other runs, whose table of pages must stay small.
pub(super) const LARGE_PAGE: usize = 8192;

pub(super) struct Run {
    /// Rows are stored as their distance from this one.
    pub first_row: u32,
    /// In the order of their terms.
    pub chunks: Vec<Chunk>,
}

/// Pages, followed by their table.
pub(super) struct Chunk {
    stored: Stored,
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
pub(super) struct ChunkWriter {
    first_row: u32,
    page_size: usize,
    page: PageWriter,
    bytes: Vec<u8>,
    table: Vec<PageEntry>,
}

impl ChunkWriter {
    /// Starts on the chunks of a run.
    pub fn begin(&mut self, first_row: u32, page_size: usize) {
        (self.first_row, self.page_size) = (first_row, page_size);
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
        let (start, last_term) = (self.bytes.len(), self.page.last_term().into());
        let weight = self.page.occurrences() + self.page.term_bytes();
        self.page.write(self.first_row, &mut self.bytes);
        self.table.push(PageEntry { last_term, weight, bytes: start..self.bytes.len() });
    }

    /// Stores what was added, and starts the next chunk.
    pub fn finish(&mut self, store: &Store) -> Result<Chunk> {
        if self.page.occurrences() > 0 {
            self.end_page();
        }
        let start = self.bytes.len();
        postcard::to_io(&self.table, &mut self.bytes).map_err(Error::internal)?;
        let chunk = Chunk { stored: store.put(&self.bytes)?, table: start..self.bytes.len() };
        self.bytes.clear();
        self.table.clear();
        Ok(chunk)
    }
}

/// A run whose table of pages is in memory.
pub(super) struct OpenRun {
    run: Run,
    /// Each with the number of its chunk.
    pub pages: Vec<(usize, PageEntry)>,
}

impl OpenRun {
    pub fn new(run: Run, store: &Store) -> Result<Self> {
        let (mut pages, mut buffer) = (Vec::new(), Vec::new());
        for (number, chunk) in run.chunks.iter().enumerate() {
            store.read(&chunk.stored, chunk.table.clone(), &mut buffer)?;
            let table: Vec<PageEntry> = postcard::from_bytes(&buffer).map_err(Error::internal)?;
            pages.extend(table.into_iter().map(|page| (number, page)));
        }
        Ok(Self { run, pages })
    }
}

/// Reads a run, from a term on.
pub(super) struct Cursor<'a> {
    run: &'a Run,
    store: &'a Store,
    pages: std::slice::Iter<'a, (usize, PageEntry)>,
    page: PageReader,
}

impl<'a> Cursor<'a> {
    /// A cursor at the first term that is not below `from`.
    pub fn new(open: &'a OpenRun, store: &'a Store, from: &[u8]) -> Result<Self> {
        let pages = open.pages[open.pages.partition_point(|(_, page)| *page.last_term < *from)..].iter();
        let mut cursor = Self { run: &open.run, store, pages, page: PageReader::default() };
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

impl TermSource for Cursor<'_> {
    #[inline]
    fn term(&self) -> Option<&[u8]> {
        (!self.page.is_done()).then(|| self.page.term())
    }

    #[inline]
    fn key(&self, index: usize) -> Option<Key> {
        (!self.page.is_done()).then(|| self.page.key(index))
    }
}
