//! A file's bytes: at random or as a stream, decompressed and decoded.

mod decompress;
mod zipped;

use std::io::{Cursor, Read};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use tatami_runtime::{Error, Resources, Result};
use tatami_storage::{IoStats, Object, ReadAhead};

pub(crate) use self::decompress::{Damage, Decompressed};
use self::decompress::{InputCompression, MAGIC_BYTES};
pub(crate) use self::zipped::Zipped;
use super::{ReadContext, RunningHash, Spool};

pub(crate) type ByteStream = Box<dyn Read + Send>;

/// How much of a file is looked at to tell its format and its layout. A rule of thumb.
pub(crate) const HEAD_BYTES: usize = 64 << 10;
/// How many times its size a file may unpack to. Text reaches about 10, and deflate can give at most 1,032.
const MAX_UNPACKED_RATIO: u64 = 1000;
/// What a file may unpack to, however small it is.
const MIN_UNPACKED_LIMIT: u64 = 1 << 30;

/// Where an input file's bytes are.
#[derive(Clone)]
pub(crate) enum BackingFile {
    Stored(Object),
    Spooled(Spool),
}

/// An open input file.
#[derive(Clone)]
pub(crate) struct InputSource {
    content: BackingFile,
    /// Which of the content's bytes are this file's, if it lies in a zip or tar.
    part: Option<Range<u64>>,
    zipped: Option<Zipped>,
    /// Where its reads are counted.
    io: Arc<Mutex<IoStats>>,
    hash: Option<Arc<Mutex<RunningHash>>>,
}

impl InputSource {
    pub fn new(content: BackingFile, io: Arc<Mutex<IoStats>>) -> Self {
        Self { content, part: None, zipped: None, io, hash: None }
    }

    /// The same file, whose reads are also shown to `hash`.
    pub fn hashed_by(self, hash: Option<Arc<Mutex<RunningHash>>>) -> Self {
        Self { hash, ..self }
    }

    /// A file that lies within this one.
    pub fn part(&self, start: u64, size: u64, zipped: Option<Zipped>) -> Result<Self> {
        let range = self.within(&(start..start.saturating_add(size)))?;
        Ok(Self { part: Some(range), zipped, ..self.clone() })
    }

    /// Where some of this file's bytes are in the content.
    fn within(&self, range: &Range<u64>) -> Result<Range<u64>> {
        if range.start > range.end || range.end > self.size()? {
            return Err(Error::input("the file is cut short or damaged"));
        }
        let start = self.part.as_ref().map_or(0, |part| part.start);
        Ok(start + range.start..start + range.end)
    }

    pub fn size(&self) -> Result<u64> {
        if let Some(part) = &self.part {
            return Ok(part.end - part.start);
        }
        match &self.content {
            BackingFile::Stored(object) => object.size(),
            BackingFile::Spooled(spool) => Ok(spool.size()),
        }
    }

    pub fn is_remote(&self) -> bool {
        matches!(&self.content, BackingFile::Stored(object) if object.is_remote())
    }

    pub fn read_many(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let shifted: Vec<_>;
        let ranges = if self.part.is_some() {
            shifted = ranges.iter().map(|range| self.within(range)).collect::<Result<_>>()?;
            &shifted
        } else {
            ranges
        };
        let pieces = match &self.content {
            BackingFile::Stored(object) => object.read_many(ranges)?,
            BackingFile::Spooled(spool) => ranges.iter().map(|range| spool.read(range)).collect::<Result<_>>()?,
        };
        if let Some(hash) = &self.hash {
            ranges.iter().zip(&pieces).for_each(|(range, piece)| hash.lock().see(range.start, piece));
        }
        let bytes_read = pieces.iter().map(|piece| piece.len() as u64).sum();
        let mut io = self.io.lock();
        *io = *io + IoStats { reads: pieces.len() as u64, bytes_read, round_trips: 1 };
        Ok(pieces)
    }

    pub fn read(&self, range: Range<u64>) -> Result<Bytes> {
        Ok(self.read_many(&[range])?.pop().unwrap_or_default())
    }

    /// The stored bytes, for a library that seeks.
    pub fn reader(&self) -> Result<ReadAhead> {
        self.reporting_reader(None)
    }

    fn reporting_reader(&self, progress: Option<Resources>) -> Result<ReadAhead> {
        let source = self.clone();
        let fetch = move |range| {
            let bytes = source.read(range)?;
            if let Some(resources) = &progress {
                resources.cancel.check()?;
                resources.advance(bytes.len() as u64);
            }
            Ok(bytes)
        };
        Ok(ReadAhead::new(self.size()?, self.is_remote(), fetch))
    }

    /// The first bytes of the content.
    pub fn head(&self) -> Result<Vec<u8>> {
        Ok(split_head(self.any_content()?, HEAD_BYTES)?.0)
    }

    /// The content, decompressed if need be. Reading it reports progress.
    pub fn content(&self, resources: &Resources) -> Result<ByteStream> {
        Ok(Box::new(self.decompressed(Some(resources))?))
    }

    /// The content, for a reader that can go on after damage.
    pub fn decompressed(&self, progress: Option<&Resources>) -> Result<Decompressed> {
        let (head, bytes) = self.own_bytes(progress)?;
        // These bytes would otherwise be reported as bad text.
        if let [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] = head[..] {
            return Err(Error::input("this is a zip archive or a workbook")
                .with_hint("give an archive a name that ends in .zip, or save the sheet as CSV"));
        }
        Decompressed::new(&head, bytes)
    }

    /// The content, even if it is a zip archive.
    fn any_content(&self) -> Result<ByteStream> {
        let (head, bytes) = self.own_bytes(None)?;
        Ok(Box::new(Decompressed::new(&head, bytes)?))
    }

    /// The file as it would be on disk, and a copy of its first bytes.
    fn own_bytes(&self, progress: Option<&Resources>) -> Result<(Vec<u8>, ByteStream)> {
        let bytes = match self.zipped {
            Some(zipped) => zipped.open(Box::new(self.reader()?), progress)?,
            None => Box::new(self.reporting_reader(progress.cloned())?),
        };
        split_head(bytes, MAGIC_BYTES)
    }

    /// The content as text: see [`decode`].
    pub fn text(&self, context: &ReadContext) -> Result<ByteStream> {
        Ok(decode(self.content(&context.resources)?, context))
    }

    /// A source whose stored bytes are the content, for formats that are read at random.
    pub fn unpacked(self, resources: &Resources) -> Result<Self> {
        if self.is_compressed()? { self.to_scratch(resources) } else { Ok(self) }
    }

    /// Whether the stored bytes differ from the content.
    pub fn is_compressed(&self) -> Result<bool> {
        if self.zipped.is_some_and(Zipped::is_compressed) {
            return Ok(true);
        }
        Ok(InputCompression::of(&self.read(0..self.size()?.min(MAGIC_BYTES as u64))?).is_some())
    }

    /// A copy of the content in a scratch file.
    pub fn to_scratch(&self, resources: &Resources) -> Result<Self> {
        let limit = unpacked_limit(self.size()?);
        let spool = Spool::fill(self.any_content()?.take(limit.saturating_add(1)), resources)?;
        if spool.size() > limit {
            return Err(unpacks_too_far(limit));
        }
        Ok(Self::new(BackingFile::Spooled(spool), Arc::default()))
    }
}

/// The most that a file of this size may unpack to. It keeps a decompression bomb from filling the disk.
pub(crate) fn unpacked_limit(stored_size: u64) -> u64 {
    stored_size.saturating_mul(MAX_UNPACKED_RATIO).max(MIN_UNPACKED_LIMIT)
}

pub(crate) fn unpacks_too_far(limit: u64) -> Error {
    Error::limit(format_args!(
        "it unpacks to more than the limit of {} MiB, which is {MAX_UNPACKED_RATIO} times its size and at least 1 GiB",
        limit >> 20
    ))
    .with_hint("if you trust the file, unpack it first")
}

/// UTF-8, from the encoding that a byte-order mark or the user names. With neither, the bytes pass unchecked.
pub(crate) fn decode(bytes: ByteStream, context: &ReadContext) -> ByteStream {
    Box::new(crate::text::decoder(bytes, context.encoding))
}

/// The content of a stream that may be compressed, as its first bytes tell.
pub fn decompressed(stream: Box<dyn Read + Send>) -> Result<Box<dyn Read + Send>> {
    let (head, stream) = split_head(stream, MAGIC_BYTES)?;
    Ok(Box::new(Decompressed::new(&head, stream)?))
}

/// A copy of the first `length` bytes, and the whole stream.
pub(crate) fn split_head(mut stream: ByteStream, length: usize) -> Result<(Vec<u8>, ByteStream)> {
    let mut head = Vec::new();
    stream.by_ref().take(length as u64).read_to_end(&mut head)?;
    Ok((head.clone(), Box::new(Read::chain(Cursor::new(head), stream))))
}
