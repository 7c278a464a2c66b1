//! Cuts pages that are too large to hold into small ones, as they are decompressed.
//!
//! Writers check a page's size only now and then: pyarrow after every 1,024 values, and DuckDB and Polars put all of
//! a row group's distinct values in one dictionary page. With documents as values, that is hundreds of megabytes.
//! Such a dictionary goes to a scratch file, and the pages that refer to it are rewritten with plain values.

mod body;
mod dictionary;
mod lz;
mod splitter;

use std::ops::Range;
use std::sync::Arc;

use parquet::basic::{Compression, Type};
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::ParquetError;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::ColumnDescPtr;
use tatami_runtime::{Error, Resources, Result, message, option};

use self::body::PageBody;
use self::dictionary::SpilledDictionary;
use self::splitter::Splitter;
use super::pages::{WindowedChunks, range_of};
use super::thrift::PageHeader;
use crate::guard::from_parquet;

// The format's numbers for kinds of page, and for encodings.
const DATA_PAGE: i64 = 0;
const DICTIONARY_PAGE: i64 = 2;
const DATA_PAGE_V2: i64 = 3;
const PLAIN: i64 = 0;
const PLAIN_DICTIONARY: i64 = 2;
const RLE: i64 = 3;
const RLE_DICTIONARY: i64 = 8;

/// zstd packs by half as much at best, and only Brotli by more. Its pages are believed as long as they fit the memory.
const MAX_COMPRESSION_RATIO: u64 = 1 << 16;

/// The pages of one chunk. The library sets memory aside for whatever a header says, so every header passes here first.
pub(super) struct LargePages {
    /// Reads the pages that are small enough, and is kept at the same place as `unread`.
    whole: SerializedPageReader<WindowedChunks>,
    pages: WindowedChunks,
    unread: Range<u64>,
    column: ColumnDescPtr,
    compression: Compression,
    max_page_bytes: u64,
    may_cut: bool,
    resources: Resources,
    dictionary: Option<Arc<SpilledDictionary>>,
    splitter: Option<Splitter>,
    /// A piece of a large page that has been peeked at.
    piece: Option<Page>,
}

/// What comes next in the chunk.
enum NextInChunk {
    Piece(Page),
    /// A page for the library to read, of this many bytes with its header.
    Whole(u64),
    End,
}

impl LargePages {
    pub fn new(
        whole: SerializedPageReader<WindowedChunks>,
        pages: WindowedChunks,
        chunk: &ColumnChunkMetaData,
        max_page_bytes: usize,
        may_cut: bool,
        resources: &Resources,
    ) -> Self {
        Self {
            whole,
            pages,
            unread: range_of(chunk),
            column: chunk.column_descr_ptr(),
            compression: chunk.compression(),
            max_page_bytes: max_page_bytes as u64,
            may_cut: may_cut && chunk.column_type() != Type::BOOLEAN && body::can_stream(chunk.compression()),
            resources: resources.clone(),
            dictionary: None,
            splitter: None,
            piece: None,
        }
    }

    fn next_page(&mut self) -> Result<NextInChunk> {
        loop {
            if let Some(piece) = self.piece.take() {
                return Ok(NextInChunk::Piece(piece));
            }
            if let Some(splitter) = &mut self.splitter
                && let Some(piece) = splitter.next_piece()?
            {
                return Ok(NextInChunk::Piece(piece));
            }
            self.splitter = None;
            if self.unread.is_empty() {
                return Ok(NextInChunk::End);
            }
            let header = self.header()?;
            let length = header.header_bytes.saturating_add(header.compressed_bytes);
            if length > self.unread.end - self.unread.start {
                return Err(Error::input("a page reaches past the end of its column"));
            }
            // The library takes a page of no values for the end of its column.
            if matches!(header.kind, DATA_PAGE | DATA_PAGE_V2) && header.values == 0 {
                self.whole.skip_next_page().map_err(from_parquet)?;
                self.unread.start += length;
                continue;
            }
            if !(self.may_cut && self.must_cut(&header)?) {
                self.check_whole(&header)?;
                return Ok(NextInChunk::Whole(length));
            }
            let stored = self.unread.start + header.header_bytes..self.unread.start + length;
            let body = PageBody::open(&self.pages, stored, &header, self.compression, &self.column)?;
            if header.kind == DICTIONARY_PAGE {
                self.dictionary = Some(Arc::new(SpilledDictionary::spill(body, header.values, &self.resources)?));
            } else {
                let dictionary = self.dictionary.clone().filter(|_| header.encoding != PLAIN);
                self.splitter = Some(Splitter::new(body, &header, self.column.clone(), dictionary)?);
            }
            self.whole.skip_next_page().map_err(from_parquet)?;
            self.unread.start += length;
        }
    }

    fn header(&self) -> Result<PageHeader> {
        let left = self.unread.end - self.unread.start;
        // Statistics can make a header as long as two values.
        let mut length = 1;
        loop {
            let bytes = self.pages.at_least(self.unread.start, length)?;
            match PageHeader::parse(&bytes) {
                Some(header) => return Ok(header),
                None if length >= left.min(self.max_page_bytes) => {
                    return Err(Error::input("a page header is damaged"));
                }
                None => length = (4 * bytes.len() as u64).max(length + 1).min(left),
            }
        }
    }

    fn check_whole(&self, header: &PageHeader) -> Result<()> {
        let mut most_bytes = header.compressed_bytes.saturating_mul(MAX_COMPRESSION_RATIO);
        if matches!(self.compression, Compression::BROTLI(_)) {
            most_bytes = most_bytes.max(self.max_page_bytes);
        }
        if header.uncompressed_bytes > most_bytes {
            return Err(Error::input("a page claims more bytes than it can hold"));
        }
        let is_compressed = self.compression != Compression::UNCOMPRESSED;
        let bytes = if is_compressed { header.uncompressed_bytes } else { header.compressed_bytes };
        // Each value takes a byte or more, but for the two booleans.
        let most_values = bytes.max(2);
        match header.kind {
            DICTIONARY_PAGE if header.values > most_values => {
                Err(Error::input("a dictionary claims more values than it can hold"))
            }
            DICTIONARY_PAGE | DATA_PAGE | DATA_PAGE_V2 => Ok(()),
            kind => Err(Error::input(format_args!("pages of kind {kind} cannot be read"))),
        }
    }

    fn must_cut(&self, header: &PageHeader) -> Result<bool> {
        let is_large = header.uncompressed_bytes > self.max_page_bytes;
        let mut levels =
            [self.column.max_rep_level(), self.column.max_def_level()].into_iter().zip(header.level_encodings);
        let has_old_levels = header.kind == DATA_PAGE && levels.any(|(max, encoding)| max > 0 && encoding != RLE);
        match (header.kind, header.encoding) {
            (DICTIONARY_PAGE, _) => Ok(is_large && self.column.physical_type() == Type::BYTE_ARRAY),
            (DATA_PAGE | DATA_PAGE_V2, PLAIN_DICTIONARY | RLE_DICTIONARY) if self.dictionary.is_some() => {
                if has_old_levels {
                    return Err(Error::limit("a dictionary page is too large to hold")
                        .with_hint(message!["raise ", option("memory")]));
                }
                Ok(true)
            }
            (DATA_PAGE | DATA_PAGE_V2, encoding) => Ok(is_large && encoding == PLAIN && !has_old_levels),
            _ => Ok(false),
        }
    }

    fn next_for_library(&mut self) -> Result<NextInChunk, ParquetError> {
        self.next_page().map_err(|error| ParquetError::External(Box::new(error)))
    }
}

impl PageReader for LargePages {
    fn get_next_page(&mut self) -> Result<Option<Page>, ParquetError> {
        match self.next_for_library()? {
            NextInChunk::Piece(piece) => Ok(Some(piece)),
            NextInChunk::Whole(length) => {
                self.unread.start += length;
                self.whole.get_next_page()
            }
            NextInChunk::End => Ok(None),
        }
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>, ParquetError> {
        match self.next_for_library()? {
            NextInChunk::Piece(piece) => {
                let num_levels = Some(piece.num_values() as usize);
                self.piece = Some(piece);
                Ok(Some(PageMetadata { num_rows: None, num_levels, is_dict: false }))
            }
            NextInChunk::Whole(_) => self.whole.peek_next_page(),
            NextInChunk::End => Ok(None),
        }
    }

    fn skip_next_page(&mut self) -> Result<(), ParquetError> {
        if let NextInChunk::Whole(length) = self.next_for_library()? {
            self.unread.start += length;
            self.whole.skip_next_page()?;
        }
        Ok(())
    }
}

impl Iterator for LargePages {
    type Item = Result<Page, ParquetError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}
