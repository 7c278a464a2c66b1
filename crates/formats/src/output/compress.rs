//! gzip or zstd around an output.

use std::io::{self, Write};
use std::mem;

use flate2::write::DeflateEncoder;
use flate2::{Compression, Crc};
use tatami_runtime::{Pipeline, Resources, Result};

use super::Codec;

type BoxedWrite<'a> = Box<dyn Write + Send + 'a>;

/// Compresses all that `write` writes into `out`.
pub fn write_compressed<T>(
    codec: Codec,
    out: &mut (dyn Write + Send),
    resources: &Resources,
    write: impl FnOnce(&mut dyn Write) -> Result<T>,
) -> Result<T> {
    let mut sink = OutputSink::new(codec, Box::new(out), resources)?;
    let written = write(&mut sink)?;
    sink.finish()?;
    Ok(written)
}

/// Where a writer's bytes go.
pub(super) enum OutputSink<'a> {
    Plain(BoxedWrite<'a>),
    Gzip(Gzip<'a>),
    Zstd(zstd::Encoder<'static, BoxedWrite<'a>>),
}

impl<'a> OutputSink<'a> {
    pub fn new(codec: Codec, out: BoxedWrite<'a>, resources: &Resources) -> Result<Self> {
        Ok(match codec {
            Codec::None => Self::Plain(out),
            Codec::Gzip => Self::Gzip(Gzip::new(out, resources)?),
            Codec::Zstd => {
                let mut encoder = zstd::Encoder::new(out, zstd::DEFAULT_COMPRESSION_LEVEL)?;
                encoder.include_checksum(true)?;
                Self::Zstd(encoder)
            }
        })
    }

    pub fn finish(self) -> Result<()> {
        let mut out = match self {
            Self::Plain(out) => out,
            Self::Gzip(gzip) => gzip.finish()?,
            Self::Zstd(encoder) => encoder.finish()?,
        };
        Ok(out.flush()?)
    }
}

impl Write for OutputSink<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Plain(out) => out.write(bytes),
            Self::Gzip(gzip) => Ok(gzip.write(bytes)?),
            Self::Zstd(encoder) => encoder.write(bytes),
        }
    }

    /// Compressed output is flushed at the end alone, so that its bytes do not depend on how it was written.
    fn flush(&mut self) -> io::Result<()> {
        match self {
            Self::Plain(out) => out.flush(),
            Self::Gzip(_) | Self::Zstd(_) => Ok(()),
        }
    }
}

/// Deflates blocks on all threads. They make one gzip member, since some readers stop after the first.
pub(super) struct Gzip<'a> {
    out: BoxedWrite<'a>,
    block: Vec<u8>,
    deflated: Pipeline<(Vec<u8>, Crc)>,
    crc: Crc,
}

impl<'a> Gzip<'a> {
    /// How much one thread compresses at a time. A rule of thumb.
    const BLOCK_BYTES: usize = 1 << 20;
    /// Deflate, with no name, no time and an unknown system.
    const HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];
    /// An empty block that is marked as the last.
    const LAST_BLOCK: [u8; 2] = [3, 0];

    fn new(mut out: BoxedWrite<'a>, resources: &Resources) -> Result<Self> {
        out.write_all(&Self::HEADER)?;
        Ok(Self { out, block: Vec::new(), deflated: Pipeline::new(resources), crc: Crc::new() })
    }

    fn write(&mut self, bytes: &[u8]) -> Result<usize> {
        let taken = bytes.len().min(Self::BLOCK_BYTES - self.block.len());
        self.block.extend_from_slice(&bytes[..taken]);
        if self.block.len() == Self::BLOCK_BYTES {
            self.end_block();
            while self.deflated.is_full() && self.write_next()? {}
        }
        Ok(taken)
    }

    fn end_block(&mut self) {
        let block = mem::take(&mut self.block);
        self.deflated.push(move || {
            let mut crc = Crc::new();
            crc.update(&block);
            let mut encoder = DeflateEncoder::new(Vec::new(), Compression::default());
            encoder.write_all(&block)?;
            // A flush ends on a byte boundary without ending the stream, so the next block can follow.
            encoder.flush()?;
            Ok((mem::take(encoder.get_mut()), crc))
        });
    }

    fn write_next(&mut self) -> Result<bool> {
        let Some((bytes, crc)) = self.deflated.pop().transpose()? else { return Ok(false) };
        self.crc.combine(&crc);
        self.out.write_all(&bytes)?;
        Ok(true)
    }

    fn finish(mut self) -> Result<BoxedWrite<'a>> {
        self.end_block();
        while self.write_next()? {}
        let trailer = [&Self::LAST_BLOCK[..], &self.crc.sum().to_le_bytes(), &self.crc.amount().to_le_bytes()];
        self.out.write_all(&trailer.concat())?;
        Ok(self.out)
    }
}
