//! A file's bytes: at random or as a stream, decompressed and decoded.

use std::io::{self, BufReader, Cursor, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use parking_lot::Mutex;
use tatami_runtime::{Error, Resources, Result};
use tatami_storage::{IoStats, Object};

use super::{Context, Spool};
use crate::Codec;

pub(crate) type Stream = Box<dyn Read + Send>;

/// How much of a file tells its format and its layout.
pub(crate) const HEAD_BYTES: usize = 64 << 10;
const BUFFER_BYTES: usize = 256 << 10;
/// Allows what `zstd --long=31` writes, as some published corpora are packed.
const MAX_ZSTD_WINDOW_LOG: u32 = 31;

/// Where an input file's bytes are.
#[derive(Clone)]
pub(crate) enum Content {
    Stored(Object),
    Spooled(Spool),
}

/// An open input file.
#[derive(Clone)]
pub(crate) struct Source {
    content: Content,
    /// Where its reads are counted.
    io: Arc<Mutex<IoStats>>,
}

impl Source {
    pub fn new(content: Content, io: Arc<Mutex<IoStats>>) -> Self {
        Self { content, io }
    }

    pub fn size(&self) -> Result<u64> {
        match &self.content {
            Content::Stored(object) => object.size(),
            Content::Spooled(spool) => Ok(spool.size()),
        }
    }

    pub fn is_remote(&self) -> bool {
        matches!(&self.content, Content::Stored(object) if object.is_remote())
    }

    pub fn read_many(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let pieces = match &self.content {
            Content::Stored(object) => object.read_many(ranges)?,
            Content::Spooled(spool) => ranges.iter().map(|range| spool.read(range)).collect::<Result<_>>()?,
        };
        let bytes_read = pieces.iter().map(|piece| piece.len() as u64).sum();
        let mut io = self.io.lock();
        *io = *io + IoStats { reads: pieces.len() as u64, bytes_read, round_trips: 1 };
        Ok(pieces)
    }

    pub fn read(&self, range: Range<u64>) -> Result<Bytes> {
        Ok(self.read_many(&[range])?.pop().unwrap_or_default())
    }

    /// The stored bytes, for a library that seeks.
    pub fn reader(&self) -> Result<SourceReader> {
        Ok(SourceReader { source: self.clone(), size: self.size()?, position: 0, ahead: Bytes::new(), progress: None })
    }

    /// The first bytes of the content.
    pub fn head(&self) -> Result<Vec<u8>> {
        Ok(split_head(decompress(Box::new(self.reader()?))?, HEAD_BYTES)?.0)
    }

    /// The content, decompressed if need be. Reading it reports progress.
    pub fn content(&self, resources: &Resources) -> Result<Stream> {
        decompress(Box::new(SourceReader { progress: Some(resources.clone()), ..self.reader()? }))
    }

    /// The content as text: see [`decode`].
    pub fn text(&self, context: &Context) -> Result<Stream> {
        Ok(decode(self.content(&context.resources)?, context))
    }

    /// A source whose stored bytes are the content, for formats that are read at random.
    pub fn unpacked(self, resources: &Resources) -> Result<Self> {
        if codec_of(&self.read(0..self.size()?.min(4))?) == Codec::None {
            return Ok(self);
        }
        let spool = Spool::fill(decompress(Box::new(self.reader()?))?, resources)?;
        Ok(Self::new(Content::Spooled(spool), Arc::default()))
    }
}

/// UTF-8, from the encoding that a byte-order mark or the user names. With neither, the bytes pass unchecked.
pub(crate) fn decode(bytes: Stream, context: &Context) -> Stream {
    let mut builder = DecodeReaderBytesBuilder::new();
    Box::new(builder.encoding(context.encoding).bom_override(true).utf8_passthru(true).strip_bom(true).build(bytes))
}

/// A copy of the first `length` bytes, and the whole stream.
pub(crate) fn split_head(mut stream: Stream, length: usize) -> Result<(Vec<u8>, Stream)> {
    let mut head = Vec::new();
    stream.by_ref().take(length as u64).read_to_end(&mut head)?;
    Ok((head.clone(), Box::new(Read::chain(Cursor::new(head), stream))))
}

fn codec_of(head: &[u8]) -> Codec {
    match head {
        [0x1f, 0x8b, ..] => Codec::Gzip,
        // The second is a skippable frame, which pzstd starts with.
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Codec::Zstd,
        _ => Codec::None,
    }
}

/// Names a container that is not read, whose bytes would otherwise be reported as bad text.
fn refuse_others(head: &[u8]) -> Result<()> {
    let program = match head {
        [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => {
            return Err(
                Error::input("this is a zip archive or a workbook").with_hint("unpack it, or save the sheet as CSV")
            );
        }
        [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => "xz",
        [b'B', b'Z', b'h', b'1'..=b'9', b'1', b'A', b'Y', b'&', ..] => "bzip2",
        [0x04, 0x22, 0x4d, 0x18, ..] => "lz4",
        _ => return Ok(()),
    };
    Err(Error::input(format_args!("this is compressed with {program}, and only gzip and zstd are read"))
        .with_hint(format_args!("pipe `{program} -dc FILE` into tatami, with - as the input")))
}

fn decompress(stored: Stream) -> Result<Stream> {
    let (head, stored) = split_head(stored, 8)?;
    refuse_others(&head)?;
    Ok(match codec_of(&head) {
        Codec::None => stored,
        Codec::Gzip => Box::new(Decompressed(MultiGzDecoder::new(BufReader::with_capacity(HEAD_BYTES, stored)))),
        Codec::Zstd => {
            let mut decoder = zstd::Decoder::new(stored)?;
            decoder.window_log_max(MAX_ZSTD_WINDOW_LOG)?;
            Box::new(Decompressed(decoder))
        }
    })
}

/// Says what a decompressor's errors mean.
struct Decompressed<R>(R);

impl<R: Read> Read for Decompressed<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|error| {
            let damage = |error| Error::input(format_args!("the compressed data is cut short or damaged ({error})"));
            error.downcast::<Error>().unwrap_or_else(damage).into()
        })
    }
}

/// Reads a [`Source`] in steps that grow, so that a look at the start stays cheap and a long read takes few trips.
pub(crate) struct SourceReader {
    source: Source,
    size: u64,
    position: u64,
    ahead: Bytes,
    progress: Option<Resources>,
}

impl Read for SourceReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.ahead.is_empty() && self.position < self.size {
            let (least, most) = if self.source.is_remote() { (4 << 20, 32 << 20) } else { (HEAD_BYTES, BUFFER_BYTES) };
            let step = self.position.clamp(least as u64, most as u64);
            self.ahead = self.source.read(self.position..self.size.min(self.position + step))?;
            if let Some(resources) = &self.progress {
                resources.cancel.check()?;
                resources.advance(self.ahead.len() as u64);
            }
        }
        let length = buffer.len().min(self.ahead.len());
        self.ahead.copy_to_slice(&mut buffer[..length]);
        self.position += length as u64;
        Ok(length)
    }
}

impl Seek for SourceReader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(offset) => self.size.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        let position = position.ok_or_else(|| Error::input("the file is cut short or damaged"))?;
        let skipped = position.checked_sub(self.position).and_then(|skipped| usize::try_from(skipped).ok());
        self.ahead.advance(skipped.unwrap_or(usize::MAX).min(self.ahead.len()));
        self.position = position;
        Ok(position)
    }
}
