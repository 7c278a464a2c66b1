//! Cutting a stream at the ends of records, so that threads can parse the chunks side by side.

use std::cell::Cell;
use std::io::Read;
use std::{iter, mem};

use tatami_runtime::{Error, Result, message, option};

use super::source::ByteStream;
use super::{ReadContext, RecordStart};

/// The longest record that is read: a line of JSON, a row of CSV, an Ion value, a WARC record or a document.
pub const MAX_RECORD_BYTES: usize = 512 << 20;

/// Small enough that a chunk and the columns made from it stay in the processor's cache. A rule of thumb.
const CHUNK_BYTES: usize = 1 << 20;

/// The bytes of some whole records.
#[derive(Default)]
pub(crate) struct RecordChunk {
    pub bytes: Vec<u8>,
    /// Where in the stream it starts.
    pub offset: u64,
    pub is_last: bool,
    /// The last position that [`Self::line_at`] was asked for, and its line.
    counted: Cell<(usize, u64)>,
    line_end: u8,
}

impl RecordChunk {
    /// The line of a byte. Each call counts on from the one before, which must not have asked for a later byte.
    pub fn line_at(&self, position: usize) -> u64 {
        let (counted, line) = self.counted.get();
        let line = line + count(self.line_end, &self.bytes[counted..position]);
        self.counted.set((position, line));
        line
    }

    /// How many bytes from the start are UTF-8.
    pub fn valid_utf8(&self) -> usize {
        simdutf8::compat::from_utf8(&self.bytes).map_or_else(|error| error.valid_up_to(), str::len)
    }
}

fn count(byte: u8, bytes: &[u8]) -> u64 {
    memchr::memchr_iter(byte, bytes).count() as u64
}

/// Finds where records end in a stream, so that it can be cut between them.
pub(crate) trait Framer: Send + 'static {
    /// What it found out that the chunk's parser needs, such as the ranges of the records.
    type Frames: Send;

    /// How many of the first `bytes` are whole records. After 0, it is asked again with more bytes, so it must not
    /// have moved on. `at_end` says that no more will come: it then takes all, or fails.
    fn cut(&mut self, bytes: &[u8], at_end: bool) -> Result<(usize, Self::Frames)>;

    /// Names the record that comes next, which starts on `line`.
    fn place(&self, line: u64) -> RecordStart {
        RecordStart::Line(line)
    }
}

pub(crate) fn too_long() -> Error {
    Error::limit(format_args!("the record is longer than the limit of {} MiB", MAX_RECORD_BYTES >> 20))
        .with_hint(message!["a quote or bracket may be left open, or ", option("input_format"), " may be needed"])
}

/// The chunks of a stream that starts on `line`.
pub(crate) fn chunks<F: Framer>(
    mut stream: ByteStream,
    mut line: u64,
    mut framer: F,
    context: &ReadContext,
) -> impl Iterator<Item = Result<(RecordChunk, F::Frames)>> + Send + use<F> {
    let context = context.clone();
    let mut carried = Vec::new();
    let mut offset = 0;
    let mut at_end = false;
    let mut next = move || {
        let mut bytes = mem::take(&mut carried);
        while !at_end {
            // Growing by a share of the length keeps the rescans of a long record linear.
            let wanted = CHUNK_BYTES.max(bytes.len() / 2);
            bytes.reserve_exact(wanted);
            at_end = stream.by_ref().take(wanted as u64).read_to_end(&mut bytes)? < wanted;
            let cut = framer.cut(&bytes, at_end).and_then(|(length, frames)| match length {
                0 if bytes.len() > MAX_RECORD_BYTES => Err(too_long()),
                _ => Ok((length, frames)),
            });
            let (length, frames) = cut.map_err(|error| context.locate(error, framer.place(line)))?;
            if length > 0 {
                carried = bytes.split_off(length);
                // Old Macs end lines with a carriage return alone.
                let line_end = if memchr::memchr(b'\n', &bytes).is_some() { b'\n' } else { b'\r' };
                let chunk = RecordChunk { bytes, offset, is_last: at_end, counted: Cell::new((0, line)), line_end };
                offset += length as u64;
                line += count(line_end, &chunk.bytes);
                return Ok(Some((chunk, frames)));
            }
        }
        Ok(None)
    };
    iter::from_fn(move || next().transpose())
}
