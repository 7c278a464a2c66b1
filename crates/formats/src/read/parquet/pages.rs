//! The bytes of a Parquet file's column chunks.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use parking_lot::Mutex;
use parquet::errors::ParquetError;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::{ChunkReader, Length};
use tatami_runtime::{Error, Result};

use crate::read::InputSource;

/// How much of a column chunk is read at a time from a disk. A rule of thumb.
pub(super) const LOCAL_STEP_BYTES: u64 = 64 << 10;
/// The same from a remote store, where each read costs a round trip. A rule of thumb.
const REMOTE_STEP_BYTES: u64 = 8 << 20;

pub(super) fn range_of(chunk: &ColumnChunkMetaData) -> Range<u64> {
    let (start, length) = chunk.byte_range();
    start..start + length
}

/// Serves the library's many small reads from a window that slides over each column chunk.
#[derive(Clone)]
pub(super) struct WindowedChunks(Arc<ChunkWindows>);

struct ChunkWindows {
    source: InputSource,
    size: u64,
    step: u64,
    /// In file order.
    chunks: Vec<(Range<u64>, ChunkWindow)>,
}

/// What is held of a chunk, after its offset.
type ChunkWindow = Mutex<(u64, Bytes)>;

impl WindowedChunks {
    pub fn new(source: &InputSource, mut chunks: Vec<Range<u64>>) -> Result<Self> {
        let size = source.size()?;
        let step = if source.is_remote() { REMOTE_STEP_BYTES } else { LOCAL_STEP_BYTES };
        chunks.sort_unstable_by_key(|chunk| chunk.start);
        let starts: Vec<_> = chunks.iter().map(|chunk| chunk.start..chunk.end.min(chunk.start + step)).collect();
        let held = chunks.into_iter().zip(source.read_many(&starts)?);
        let chunks = held.map(|(chunk, bytes)| (chunk.clone(), Mutex::new((chunk.start, bytes)))).collect();
        Ok(Self(Arc::new(ChunkWindows { source: source.clone(), size, step, chunks })))
    }

    /// At least `length` bytes from `start`.
    pub fn at_least(&self, start: u64, length: u64) -> Result<Bytes> {
        let ChunkWindows { source, step, chunks, .. } = &*self.0;
        let end = start.saturating_add(length);
        let before = chunks.partition_point(|(chunk, _)| chunk.start <= start);
        let Some((chunk, window)) = chunks[..before].last() else { return source.read(start..end) };
        let (offset, bytes) = &mut *window.lock();
        if start < *offset || end > *offset + bytes.len() as u64 {
            (*offset, *bytes) = (start, source.read(start..end.max(chunk.end.min(end.saturating_add(*step))))?);
        }
        Ok(bytes.slice(usize::try_from(start - *offset).map_err(Error::limit)?..))
    }
}

impl Length for WindowedChunks {
    fn len(&self) -> u64 {
        self.0.size
    }
}

impl ChunkReader for WindowedChunks {
    type T = PageReader;

    fn get_read(&self, position: u64) -> Result<PageReader, ParquetError> {
        Ok(PageReader { pages: self.clone(), position, ahead: Bytes::new() })
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        let bytes = self.at_least(start, length as u64).map_err(|error| ParquetError::External(Box::new(error)))?;
        Ok(bytes.slice(..length))
    }
}

pub(super) struct PageReader {
    pages: WindowedChunks,
    position: u64,
    ahead: Bytes,
}

impl Read for PageReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.ahead.is_empty() && self.position < self.pages.len() {
            self.ahead = self.pages.at_least(self.position, 1)?;
            self.position += self.ahead.len() as u64;
        }
        let length = buffer.len().min(self.ahead.len());
        self.ahead.copy_to_slice(&mut buffer[..length]);
        Ok(length)
    }
}
