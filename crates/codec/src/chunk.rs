//! The way in and out: a chunk's rows to pages, and pages to an array.

use std::cell::Cell;

use arrow::array::{Array, ArrayRef};
use arrow::datatypes::DataType;
use tatami_runtime::{Error, Result};

use crate::cascade::{Opening, Pick, Sink};
use crate::column::{self, Assembler, Writing, check_type};
use crate::options::{EncodeOptions, MAX_PAGE_BYTES, MAX_PAGE_ROWS};
use crate::report::Trial;
use crate::size::{cut_pages, least_bytes};
use crate::wire::{Input, Put, ReadAnnex, ensure};

/// One column of one row group, encoded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ChunkBytes {
    /// The encodings of the pages, and their dictionaries and symbol tables. Never empty.
    pub shared: Vec<u8>,
    /// The entries of dictionaries too large for the shared piece. Mostly empty.
    pub annex: Vec<u8>,
    /// The rows, in order.
    pub pages: Vec<EncodedPage>,
    /// How the encoding of each stream was chosen.
    pub trials: Vec<Trial>,
}

/// Some consecutive rows of a chunk.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EncodedPage {
    /// How many; at least one.
    pub rows: usize,
    /// Their [`raw_bytes`](crate::raw_bytes).
    pub raw_bytes: usize,
    /// What to store.
    pub bytes: Vec<u8>,
}

/// A stored page, and which of its rows to decode.
#[derive(Clone, Copy, Debug)]
pub struct StoredPage<'a> {
    /// [`EncodedPage::bytes`], at any alignment.
    pub bytes: &'a [u8],
    /// [`EncodedPage::rows`].
    pub rows: usize,
    /// Rows of the page, strictly ascending, or `None` for all.
    pub selection: Option<&'a [u32]>,
}

/// Encodes the rows of `parts`, one or more arrays of one type. How the rows are divided into parts changes nothing.
pub fn encode_chunk(parts: &[ArrayRef], options: &EncodeOptions) -> Result<ChunkBytes> {
    let data_type = parts.first().ok_or_else(|| Error::internal("a chunk needs at least one array"))?.data_type();
    if let Some(other) = parts.iter().find(|part| !part.data_type().equals_datatype(data_type)) {
        return Err(Error::input(format_args!("a column of {data_type} cannot hold {}", other.data_type())));
    }
    check_type(data_type)?;
    let cuts = cut_pages(parts, options);
    let pieces = cuts.iter().map(|cut| cut.pieces.iter().map(|(part, rows)| (*part, vec![rows.clone()])).collect());
    let rows = column::Rows { arrays: parts.to_vec(), pages: pieces.collect() };
    let mut writing = Writing::new(Sink::new(cuts.len()), *options);
    column::shred(&rows, true, "", &mut writing)?;

    let mut pages = Vec::with_capacity(cuts.len());
    for ((cut, body), limit) in cuts.iter().zip(writing.sink.pages).zip(writing.limits) {
        if limit > MAX_PAGE_BYTES {
            return Err(Error::limit(format_args!("a row or page of {limit} bytes is past the limit of 2 GiB")));
        }
        let mut bytes = Vec::with_capacity(body.len() + 8);
        bytes.put_size(cut.rows);
        bytes.put_size(limit - cut.rows);
        bytes.extend_from_slice(&body);
        pages.push(EncodedPage { rows: cut.rows, raw_bytes: cut.raw_bytes, bytes });
    }
    Ok(ChunkBytes { shared: writing.sink.shared, annex: writing.sink.annex, pages, trials: writing.trials })
}

/// Reads the pages of one chunk. Whatever the bytes hold, it gives a valid array or an error.
pub struct ChunkDecoder {
    root: Assembler,
    raw_bytes: usize,
    /// Of a row.
    least_bytes: usize,
    encodings: Vec<&'static str>,
    memory: usize,
}

impl ChunkDecoder {
    /// Opens a chunk of the given type from its [shared piece](ChunkBytes::shared). Pages that would decode to more than
    /// the chunk's [`raw_bytes`](crate::raw_bytes) are refused before the memory is set aside.
    pub fn new(data_type: &DataType, shared: &[u8], raw_bytes: usize) -> Result<Self> {
        check_type(data_type)?;
        let mut opening = Opening::new(shared, raw_bytes);
        let root = Assembler::open(data_type, &mut opening)?;
        opening.input.finish()?;
        Ok(Self {
            root,
            raw_bytes,
            least_bytes: least_bytes(data_type),
            encodings: opening.names,
            memory: opening.memory + size_of::<Self>(),
        })
    }

    /// The chosen rows of the pages, in the order given, as one array of the chunk's type.
    pub fn decode(&self, pages: &[StoredPage], annex: ReadAnnex) -> Result<ArrayRef> {
        self.read(pages, annex, false)
    }

    /// Like [`decode`](Self::decode), but strings that are stored as a dictionary come back as one, with `UInt32`
    /// keys, so that a predicate is tested once for each distinct value.
    pub fn decode_coded(&self, pages: &[StoredPage], annex: ReadAnnex) -> Result<ArrayRef> {
        self.read(pages, annex, true)
    }

    /// The names of the encodings in use, outermost first.
    pub fn encodings(&self) -> Vec<&'static str> {
        self.encodings.clone()
    }

    /// Roughly how many bytes this holds.
    pub fn memory(&self) -> usize {
        self.memory
    }

    fn read(&self, pages: &[StoredPage], annex: ReadAnnex, coded: bool) -> Result<ArrayRef> {
        let room = Cell::new(self.raw_bytes);
        let mut inputs = Vec::with_capacity(pages.len());
        let mut picks = Vec::with_capacity(pages.len());
        for page in pages {
            let rows = page.selection.unwrap_or_default();
            // With no early way out, so that it compiles to vector code.
            let ascend = rows.iter().zip(rows.get(1..).unwrap_or_default()).fold(true, |all, (a, b)| all & (a < b));
            if !ascend || rows.last().is_some_and(|&last| last as usize >= page.rows) {
                return Err(Error::internal("the rows chosen from a page must ascend and lie within it"));
            }
            let mut input = Input::new(page.bytes);
            (input.annex, input.room) = (annex, Some(&room));
            ensure(input.size(MAX_PAGE_ROWS)? == page.rows, "a page has the wrong number of rows")?;
            input.limit = page.rows + input.size(MAX_PAGE_BYTES - page.rows)?;
            ensure(input.limit <= self.raw_bytes, "a page holds more than its chunk declares")?;
            input.spend(page.rows, self.least_bytes)?;
            inputs.push(input);
            picks.push(Pick { count: page.rows, rows: page.selection.filter(|rows| rows.len() < page.rows) });
        }
        let array = self.root.read(&mut inputs, &picks, coded)?;
        inputs.iter().try_for_each(Input::finish)?;
        Ok(array)
    }
}
