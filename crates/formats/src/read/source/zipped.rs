//! One file's bytes in a zip archive.
//!
//! The `zip` crate lists the files. Its reader borrows the archive, so it could not give them to several threads.

use std::io::{self, BufReader, Read};

use bzip2::bufread::BzDecoder;
use deflate64::Deflate64Decoder;
use flate2::Crc;
use flate2::bufread::DeflateDecoder;
use tatami_runtime::{Error, Resources, Result};
use zip::CompressionMethod;

use super::decompress::{explain, xz_decoder};
use super::{ByteStream, HEAD_BYTES};

/// How a file is stored, and what the archive's directory says that it holds.
#[derive(Clone, Copy)]
pub(crate) struct Zipped {
    pub method: CompressionMethod,
    pub size: u64,
    pub crc32: u32,
}

impl Zipped {
    pub(super) fn is_compressed(self) -> bool {
        self.method != CompressionMethod::STORE
    }

    pub(super) fn open(self, stored: ByteStream, progress: Option<&Resources>) -> Result<ByteStream> {
        let buffered = |stored| BufReader::with_capacity(HEAD_BYTES, stored);
        let bytes: ByteStream = match self.method {
            CompressionMethod::STORE => stored,
            CompressionMethod::DEFLATE => Box::new(DeflateDecoder::new(buffered(stored))),
            CompressionMethod::DEFLATE64 => Box::new(Deflate64Decoder::with_buffer(buffered(stored))),
            CompressionMethod::BZIP2 => Box::new(BzDecoder::new(buffered(stored))),
            CompressionMethod::ZSTD => Box::new(zstd::Decoder::new(stored)?),
            CompressionMethod::XZ => xz_decoder(buffered(stored))?,
            other => {
                return Err(Error::input(format_args!("the zip compression method {other} is not read"))
                    .with_hint("unpack the archive first"));
            }
        };
        Ok(Box::new(CheckedMember { bytes, listed: self, size: 0, crc: Crc::new(), progress: progress.cloned() }))
    }
}

/// Reads a zip's member, and fails unless it has its listed size and checksum. The limits on what an archive unpacks to
/// rest on that size.
struct CheckedMember {
    bytes: ByteStream,
    listed: Zipped,
    size: u64,
    crc: Crc,
    progress: Option<Resources>,
}

impl Read for CheckedMember {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.bytes.read(buffer).map_err(explain)?;
        self.size += length as u64;
        self.crc.update(&buffer[..length]);
        let is_at_end = length == 0 && !buffer.is_empty();
        let is_as_listed = self.size == self.listed.size && self.crc.sum() == self.listed.crc32;
        if self.size > self.listed.size || (is_at_end && !is_as_listed) {
            return Err(
                Error::input("the file is damaged: its size or checksum is not what the zip archive lists").into()
            );
        }
        if let Some(resources) = &self.progress {
            resources.cancel.check()?;
            resources.advance(length as u64);
        }
        Ok(length)
    }
}
