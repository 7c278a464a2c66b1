//! gzip, zstd, bzip2, xz and lz4, each told by its first bytes.

use std::io::{self, BufRead, BufReader, Read};
use std::mem;

use bzip2::bufread::MultiBzDecoder;
use flate2::bufread::GzDecoder;
use liblzma::bufread::XzDecoder;
use lz4_flex::frame::FrameDecoder;
use tatami_runtime::{Error, Result};

use super::{ByteStream, HEAD_BYTES};

/// How many of a file's first bytes it takes to tell its compression.
pub(super) const MAGIC_BYTES: usize = 10;
/// Allows what `zstd --long=31` writes, as some published corpora are packed.
const MAX_ZSTD_WINDOW_LOG: u32 = 31;
/// The same 2 GiB for xz, whose largest window is 1.5 GiB.
const MAX_XZ_MEMORY: u64 = 1 << MAX_ZSTD_WINDOW_LOG;
/// The skippable frame in which a `.warc.zst` carries its dictionary.
const DICTIONARY_FRAME: [u8; 4] = [0x5d, 0x2a, 0x4d, 0x18];
/// Bounds the memory that the dictionary of a `.warc.zst` can claim.
const MAX_DICTIONARY_BYTES: u64 = 64 << 20;

type Buffered = Box<dyn BufRead + Send>;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum InputCompression {
    Gzip,
    Zstd,
    Bzip2,
    Xz,
    Lz4,
}

impl InputCompression {
    pub fn of(head: &[u8]) -> Option<Self> {
        match head {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            // The second is a skippable frame, which pzstd starts with.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            // Text can start with "BZh" too, so the mark of a block, or of the end, must follow.
            [b'B', b'Z', b'h', b'1'..=b'9', rest @ ..]
                if rest.starts_with(b"1AY&SY") || rest.starts_with(b"\x17rE8P\x90") =>
            {
                Some(Self::Bzip2)
            }
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some(Self::Xz),
            [0x04, 0x22, 0x4d, 0x18, ..] => Some(Self::Lz4),
            _ => None,
        }
    }
}

/// A file's content. It says what a decompressor's errors mean.
pub(crate) struct Decompressed(AnyDecompressor);

enum AnyDecompressor {
    Gzip(Box<GzipMembers>),
    Other(ByteStream),
}

/// What a failed read means for the bytes around it.
pub(crate) struct Damage {
    /// How many of the last bytes that were read may be wrong.
    pub suspect_bytes: u64,
    /// Whether reading can go on, after the damage.
    pub can_resume: bool,
}

impl Decompressed {
    /// `head` is a copy of the first [`MAGIC_BYTES`].
    pub(super) fn new(head: &[u8], stored: ByteStream) -> Result<Self> {
        let Some(compression) = InputCompression::of(head) else { return Ok(Self(AnyDecompressor::Other(stored))) };
        let mut stored: Buffered = Box::new(BufReader::with_capacity(HEAD_BYTES, stored));
        let decoder: ByteStream = match compression {
            InputCompression::Gzip => return Ok(Self(AnyDecompressor::Gzip(Box::new(GzipMembers::new(stored))))),
            InputCompression::Zstd => {
                let has_dictionary = head.starts_with(&DICTIONARY_FRAME);
                let dictionary =
                    if has_dictionary { read_dictionary(&mut stored).map_err(explain)? } else { Vec::new() };
                let mut decoder = zstd::Decoder::with_dictionary(stored, &dictionary).map_err(explain)?;
                decoder.window_log_max(MAX_ZSTD_WINDOW_LOG)?;
                Box::new(decoder)
            }
            InputCompression::Bzip2 => Box::new(MultiBzDecoder::new(stored)),
            InputCompression::Xz => xz_decoder(stored)?,
            InputCompression::Lz4 => Box::new(Lz4Frames(Some(FrameDecoder::new(NoEnd(stored))))),
        };
        Ok(Self(AnyDecompressor::Other(decoder)))
    }

    /// Reads like [`Read::read`]. A failure comes with the extent of the damage, where that is known.
    pub fn read_or_damage(&mut self, buffer: &mut [u8]) -> Result<usize, (Error, Option<Damage>)> {
        let read = match &mut self.0 {
            AnyDecompressor::Gzip(members) => members.read(buffer),
            AnyDecompressor::Other(stream) => stream.read(buffer),
        };
        read.map_err(|error| {
            let is_from_storage = error.get_ref().is_some_and(|inner| inner.is::<Error>());
            let damage = match &mut self.0 {
                _ if is_from_storage => None,
                _ if error.kind() == io::ErrorKind::UnexpectedEof => {
                    Some(Damage { suspect_bytes: 0, can_resume: false })
                }
                AnyDecompressor::Gzip(members) => {
                    Some(Damage { suspect_bytes: members.abandon_member(), can_resume: true })
                }
                AnyDecompressor::Other(_) => None,
            };
            (explain(error), damage)
        })
    }
}

impl Read for Decompressed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.read_or_damage(buffer).map_err(|(error, _)| error.into())
    }
}

/// Keeps the errors of our own streams, and calls any other damage.
pub(super) fn explain(error: io::Error) -> Error {
    let damage = |error| Error::input(format_args!("the compressed data is cut short or damaged ({error})"));
    error.downcast::<Error>().unwrap_or_else(damage)
}

pub(super) fn xz_decoder(stored: impl BufRead + Send + 'static) -> Result<ByteStream> {
    let state = liblzma::stream::Stream::new_stream_decoder(MAX_XZ_MEMORY, liblzma::stream::CONCATENATED);
    Ok(Box::new(XzDecoder::new_stream(stored, state.map_err(Error::internal)?)))
}

/// Takes the leading frame of a `.warc.zst`. The dictionary in it may itself be compressed.
fn read_dictionary(stored: &mut Buffered) -> io::Result<Vec<u8>> {
    let too_large = || {
        Error::limit(format_args!("the zstd dictionary is larger than the limit of {} MiB", MAX_DICTIONARY_BYTES >> 20))
    };
    let mut header = [0; 8];
    stored.read_exact(&mut header)?;
    let [_, _, _, _, length @ ..] = header;
    let length = u64::from(u32::from_le_bytes(length));
    if length > MAX_DICTIONARY_BYTES {
        return Err(too_large().into());
    }
    let mut frame = Vec::new();
    if (stored.take(length).read_to_end(&mut frame)? as u64) < length {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    if InputCompression::of(&frame) != Some(InputCompression::Zstd) {
        return Ok(frame);
    }
    let mut dictionary = Vec::new();
    zstd::Decoder::with_buffer(frame.as_slice())?.take(MAX_DICTIONARY_BYTES + 1).read_to_end(&mut dictionary)?;
    if dictionary.len() as u64 > MAX_DICTIONARY_BYTES { Err(too_large().into()) } else { Ok(dictionary) }
}

/// Consumes bytes up to the first that is wanted. `false` if the stream ends first.
fn skip_to(input: &mut Buffered, is_wanted: impl Fn(&[u8]) -> bool) -> io::Result<bool> {
    loop {
        let bytes = input.fill_buf()?;
        let length = bytes.len();
        let found = (0..length).find(|&start| is_wanted(&bytes[start..]));
        input.consume(found.unwrap_or(length));
        if found.is_some() || length == 0 {
            return Ok(found.is_some());
        }
    }
}

/// gzip members, one after another. Unlike `MultiGzDecoder`, it allows the zeros that tapes and some crawlers pad
/// with, and can go on after a damaged member.
struct GzipMembers {
    decoder: GzDecoder<Buffered>,
    /// What the current member has given.
    member_bytes: u64,
    is_abandoned: bool,
}

impl GzipMembers {
    fn new(stored: Buffered) -> Self {
        Self { decoder: GzDecoder::new(stored), member_bytes: 0, is_abandoned: false }
    }

    /// Has the next read look for another member. Returns how many bytes this one gave.
    fn abandon_member(&mut self) -> u64 {
        self.is_abandoned = true;
        mem::take(&mut self.member_bytes)
    }
}

impl Read for GzipMembers {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // The magic bytes and the method, or as many of them as the buffer still holds.
        let starts_member = |bytes: &[u8]| bytes.iter().zip([0x1f, 0x8b, 8]).all(|(&byte, magic)| byte == magic);
        loop {
            let has_next = if mem::take(&mut self.is_abandoned) {
                skip_to(self.decoder.get_mut(), starts_member)?
            } else {
                let length = self.decoder.read(buffer)?;
                if length > 0 || buffer.is_empty() {
                    self.member_bytes += length as u64;
                    return Ok(length);
                }
                skip_to(self.decoder.get_mut(), |bytes| bytes[0] != 0)?
            };
            if !has_next {
                return Ok(0);
            }
            // Resetting keeps the decoder's window, which costs more to allocate than a small member to decode.
            let stored = mem::replace(self.decoder.get_mut(), Box::new(io::empty()));
            self.decoder.reset(stored);
            self.member_bytes = 0;
        }
    }
}

/// lz4 frames, one after another. The library stops at the end of each.
struct Lz4Frames(Option<FrameDecoder<NoEnd>>);

impl Read for Lz4Frames {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(frame) = &mut self.0 {
            let length = frame.read(buffer)?;
            if length > 0 || buffer.is_empty() {
                return Ok(length);
            }
            if let Some(NoEnd(mut stored)) = self.0.take().map(FrameDecoder::into_inner)
                && skip_to(&mut stored, |bytes| bytes[0] != 0)?
            {
                self.0 = Some(FrameDecoder::new(NoEnd(stored)));
            }
        }
        Ok(0)
    }
}

/// Fails at the end of the stream, which the lz4 decoder would take for the end of a frame.
struct NoEnd(Buffered);

impl Read for NoEnd {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.read(buffer)? {
            0 if !buffer.is_empty() => Err(io::Error::other("the last frame has no end")),
            length => Ok(length),
        }
    }
}
