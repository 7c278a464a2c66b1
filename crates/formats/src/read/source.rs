//! A file's bytes: at random or as a stream, decompressed and decoded.

use std::fs::File;
use std::io::{self, BufReader, Cursor, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use parking_lot::Mutex;
use tatami_runtime::{Error, Resources, Result};
use tatami_storage::{Location, Object};
use xxhash_rust::xxh3::Xxh3;

use super::Context;
use crate::Codec;

pub(crate) type Stream = Box<dyn Read + Send>;

/// How much of a file tells its format and its layout.
pub(crate) const HEAD_BYTES: usize = 64 << 10;
const BUFFER_BYTES: usize = 256 << 10;
/// Allows what `zstd --long=31` writes, as some published corpora are packed.
const MAX_ZSTD_WINDOW_LOG: u32 = 31;

/// A stream's bytes, kept in a scratch file.
#[derive(Clone)]
pub(crate) struct Spool {
    file: Arc<Mutex<File>>,
    size: u64,
    digest: u128,
}

impl Spool {
    pub fn fill(mut stream: impl Read, resources: &Resources) -> Result<Self> {
        let (mut file, mut size, mut hash) = (resources.spill_file()?, 0, Xxh3::new());
        let mut buffer = Vec::with_capacity(BUFFER_BYTES);
        while stream.by_ref().take(BUFFER_BYTES as u64).read_to_end(&mut buffer)? > 0 {
            resources.cancel.check()?;
            file.write_all(&buffer)
                .map_err(|error| Error::from(error).with_hint("--temp-dir names another scratch folder"))?;
            hash.update(&buffer);
            size += buffer.len() as u64;
            buffer.clear();
        }
        Ok(Self { file: Arc::new(Mutex::new(file)), size, digest: hash.digest128() })
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    /// A name for the scratch file, for as long as the spool lives.
    pub fn location(&self) -> Location {
        Path::new(&format!("/dev/fd/{}", self.file.lock().as_raw_fd())).into()
    }

    pub fn digest(&self) -> String {
        format!("{:032x}", self.digest)
    }

    fn read(&self, range: &Range<u64>) -> Result<Bytes> {
        if range.start > range.end || range.end > self.size {
            return Err(Error::corrupt("the file is cut short or damaged"));
        }
        let mut bytes = vec![0; usize::try_from(range.end - range.start).map_err(Error::limit)?];
        let mut file = self.file.lock();
        file.seek(SeekFrom::Start(range.start))?;
        file.read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}

/// An open input file.
#[derive(Clone)]
pub(crate) enum Source {
    Stored(Object),
    Spooled(Spool),
}

impl Source {
    pub fn size(&self) -> Result<u64> {
        match self {
            Self::Stored(object) => object.size(),
            Self::Spooled(spool) => Ok(spool.size),
        }
    }

    pub fn is_remote(&self) -> bool {
        matches!(self, Self::Stored(object) if object.is_remote())
    }

    pub fn read_many(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        match self {
            Self::Stored(object) => object.read_many(ranges),
            Self::Spooled(spool) => ranges.iter().map(|range| spool.read(range)).collect(),
        }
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
        Spool::fill(decompress(Box::new(self.reader()?))?, resources).map(Self::Spooled)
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

fn decompress(stored: Stream) -> Result<Stream> {
    let (head, stored) = split_head(stored, 4)?;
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
