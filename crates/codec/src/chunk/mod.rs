//! The way in and out: a chunk's rows to pages, and pages to an array.
//!
//! Arrow's types nest, and so this module calls itself. Lists and structs recur within `column`. A dictionary's values
//! are stored as a chunk of their own, and dictionaries that lie within other types are merged by [`recode`].

mod column;
pub mod combine;

use std::cell::Cell;

use arrow::array::{Array, ArrayRef};
use arrow::datatypes::DataType;
use tatami_runtime::{Error, Result};

use self::column::{Assembler, Shredder};
use crate::cascade::{Pick, SharedPieceReader, StreamSink};
use crate::options::{Compression, EncodeOptions, MAX_PAGE_BYTES, MAX_PAGE_ROWS};
use crate::report::Trial;
use crate::size::{cut_pages, least_bytes};
use crate::types::check_type;
use crate::wire::{PageInput, Put, ReadAnnex, ensure};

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

/// Encodes the rows of `arrays`, one or more arrays of one type. How the rows are divided among them changes nothing.
pub fn encode_chunk(arrays: &[ArrayRef], options: &EncodeOptions) -> Result<ChunkBytes> {
    let data_type = arrays.first().ok_or_else(|| Error::internal("a chunk needs at least one array"))?.data_type();
    if let Some(other) = arrays.iter().find(|array| !array.data_type().equals_datatype(data_type)) {
        return Err(Error::input(format_args!("a column of {data_type} cannot hold {}", other.data_type())));
    }
    check_type(data_type)?;
    let cuts = cut_pages(arrays, options);
    let pieces = cuts.iter().map(|cut| cut.pieces.iter().map(|(array, rows)| (*array, vec![rows.clone()])).collect());
    let rows = column::PagedRows { arrays: arrays.to_vec(), pages: pieces.collect() };
    let mut shredder = Shredder::new(StreamSink::new(cuts.len()), *options);
    column::shred(&rows, true, "", &mut shredder)?;

    let mut pages = Vec::with_capacity(cuts.len());
    for ((cut, body), limit) in cuts.iter().zip(shredder.sink.pages).zip(shredder.limits) {
        if limit > MAX_PAGE_BYTES {
            return Err(Error::limit(format_args!("a row or page of {limit} bytes is past the limit of 2 GiB")));
        }
        let mut bytes = Vec::with_capacity(body.len() + 8);
        bytes.put_size(cut.rows);
        bytes.put_size(limit - cut.rows);
        bytes.extend_from_slice(&body);
        pages.push(EncodedPage { rows: cut.rows, raw_bytes: cut.raw_bytes, bytes });
    }
    Ok(ChunkBytes { shared: shredder.sink.shared, annex: shredder.sink.annex, pages, trials: shredder.trials })
}

/// The rows of `arrays` as one array, by encoding and decoding them. That merges dictionaries at any depth.
fn recode(arrays: &[ArrayRef]) -> Result<ArrayRef> {
    let chunk = encode_chunk(arrays, &EncodeOptions::new(Compression::Fast))?;
    let pages: Vec<_> =
        chunk.pages.iter().map(|page| StoredPage { bytes: &page.bytes, rows: page.rows, selection: None }).collect();
    let decoder = ChunkDecoder::new(arrays[0].data_type(), &chunk.shared, usize::MAX)?;
    decoder.decode(&pages, &|bytes| Ok(chunk.annex[bytes].to_vec()))
}

/// Reads the pages of one chunk. Whatever the bytes hold, it gives a valid array or an error.
pub struct ChunkDecoder {
    root: Assembler,
    raw_bytes: usize,
    /// The fewest raw bytes that a row can have.
    least_bytes: usize,
    encodings: Vec<&'static str>,
    memory: usize,
}

impl ChunkDecoder {
    /// Opens a chunk of the given type from its [shared piece](ChunkBytes::shared). Pages that would decode to more
    /// than the chunk's [`raw_bytes`](crate::raw_bytes) are refused before the memory is set aside.
    pub fn new(data_type: &DataType, shared: &[u8], raw_bytes: usize) -> Result<Self> {
        check_type(data_type)?;
        let mut piece = SharedPieceReader::new(shared, raw_bytes);
        let root = Assembler::open(data_type, &mut piece)?;
        piece.input.finish()?;
        Ok(Self {
            root,
            raw_bytes,
            least_bytes: least_bytes(data_type),
            encodings: piece.names,
            memory: piece.memory + size_of::<Self>(),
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
            // It has no early exit, so that it compiles to vector code.
            let ascend = rows.iter().zip(rows.get(1..).unwrap_or_default()).fold(true, |all, (a, b)| all & (a < b));
            if !ascend || rows.last().is_some_and(|&last| last as usize >= page.rows) {
                return Err(Error::internal("the rows chosen from a page must ascend and lie within it"));
            }
            let mut input = PageInput::new(page.bytes);
            input.annex = annex;
            input.room = Some(&room);
            ensure(input.size(MAX_PAGE_ROWS)? == page.rows, "a page has the wrong number of rows")?;
            input.limit = page.rows + input.size(MAX_PAGE_BYTES - page.rows)?;
            ensure(input.limit <= self.raw_bytes, "a page holds more than its chunk declares")?;
            input.spend(page.rows, self.least_bytes)?;
            inputs.push(input);
            picks.push(Pick { count: page.rows, rows: page.selection.filter(|rows| rows.len() < page.rows) });
        }
        let array = self.root.read(&mut inputs, &picks, coded)?;
        inputs.iter().try_for_each(PageInput::finish)?;
        Ok(array)
    }
}
