//! Finding the records of a web archive. This runs on one thread, so it looks at little but their lengths.
//!
//! A `Content-Length` is believed if a record's end is where it says. If not, the record ends where the next starts.

use std::sync::LazyLock;

use bytes::Bytes;
use memchr::memmem::Finder;
use tatami_runtime::{Error, Result};

use super::arc;
use super::headers::{field, head_length};
use super::http::Response;
use super::window::{ArchiveWindow, Interrupted};
use crate::read::chunks::MAX_RECORD_BYTES;
use crate::read::context::RecordError;
use crate::read::{InputSource, ReadContext, RecordStart};

const MAGIC: &[u8] = b"WARC/";
/// What follows the content of each WARC record.
const TERMINATOR: &[u8] = b"\r\n\r\n";
/// Enough of a WARC record to tell that one starts.
const START_BYTES: usize = 32;
/// An address may be a whole `data:` URL.
const MAX_HEAD_BYTES: usize = 16 << 20;
/// What is kept of a record that is too long: enough for its HTTP headers. A rule of thumb.
pub(super) const KEPT_BYTES: usize = 256 << 10;

pub(super) struct Record {
    pub number: u64,
    pub head: Bytes,
    pub content: Bytes,
    pub state: RecordState,
}

pub(super) enum RecordState {
    Whole,
    /// Only the start of the content is there.
    TooLong,
    /// The content is bytes that are no record.
    Damaged(Box<RecordError>),
}

#[derive(Clone, Copy, PartialEq)]
enum ArchiveFormat {
    Warc,
    Arc,
}

/// The records of one file.
pub(super) struct WarcFramer {
    window: ArchiveWindow,
    context: ReadContext,
    /// Known from the first record.
    dialect: Option<ArchiveFormat>,
    seen: u64,
}

type FramingResult<T> = Result<T, Interrupted>;

/// Where a record ends.
enum RecordEnd {
    At(usize),
    /// There is no later record, and the file ends here.
    OfFile(usize),
    /// Not within the longest record.
    TooFar,
}

fn is_padding(byte: u8) -> bool {
    byte == 0 || byte.is_ascii_whitespace()
}

/// The first place where a version line is followed by a header. A crawler that was killed may have left half a
/// record before it, so it need not start a line.
fn find_warc_start(bytes: &[u8]) -> Option<usize> {
    static FINDER: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new(MAGIC));
    FINDER.find_iter(bytes).find(|&start| {
        let rest = &bytes[start + MAGIC.len()..bytes.len().min(start + START_BYTES)];
        let (version, rest) = rest.split_at(rest.iter().take_while(|byte| matches!(byte, b'0'..=b'9' | b'.')).count());
        let next_line = rest.trim_ascii_start().to_ascii_lowercase();
        version.len() >= 3
            && matches!(rest, [b'\r' | b'\n', ..])
            && (next_line.starts_with(b"warc-") || next_line.starts_with(b"content-"))
    })
}

impl ArchiveFormat {
    /// How many bytes it takes to tell that a record starts.
    fn start_bytes(self) -> usize {
        if self == Self::Warc { START_BYTES } else { arc::MAX_LINE_BYTES }
    }

    fn starts(self, bytes: &[u8]) -> bool {
        if self == Self::Warc { bytes.starts_with(MAGIC) } else { arc::ArcHeader::parse(bytes).is_some() }
    }

    /// The first start of a record at or after `from`, which is not 0.
    fn find_start(self, bytes: &[u8], from: usize) -> Option<usize> {
        if self == Self::Warc {
            return find_warc_start(&bytes[from..]).map(|start| from + start);
        }
        let mut lines = memchr::memchr_iter(b'\n', &bytes[from - 1..]).map(|end| from + end);
        lines.find(|&start| self.starts(&bytes[start..]))
    }
}

impl WarcFramer {
    pub fn new(window: ArchiveWindow, context: &ReadContext) -> Self {
        Self { window, context: context.clone(), dialect: None, seen: 0 }
    }

    pub fn open(source: InputSource, context: &ReadContext) -> Result<Self> {
        Ok(Self::new(ArchiveWindow::open(source, Some(&context.resources))?, context))
    }

    pub fn next(&mut self) -> Result<Option<Record>> {
        loop {
            match self.frame() {
                Ok(record) => {
                    self.seen += u64::from(record.is_some());
                    return Ok(record);
                }
                Err(Interrupted::Changed) => {}
                Err(Interrupted::Failed(error)) => {
                    return Err(self.context.locate(error, RecordStart::Record(self.seen + 1)));
                }
            }
        }
    }

    fn frame(&mut self) -> FramingResult<Option<Record>> {
        if !self.skip_padding()? {
            return Ok(self.window.take_damage().map(|(fault, bytes)| self.damaged(fault, bytes)));
        }
        let dialect = match self.dialect {
            Some(dialect) => dialect,
            None if ArchiveFormat::Arc.starts(self.window.fill(arc::MAX_LINE_BYTES)?) => ArchiveFormat::Arc,
            None => ArchiveFormat::Warc,
        };
        self.dialect = Some(dialect);
        let Some((head_bytes, translated)) = self.measure_head(dialect)? else {
            return self.skip_junk(dialect).map(Some);
        };
        let head = translated.as_deref().unwrap_or(&self.window.bytes()[..head_bytes]);
        let declared =
            field(head, "Content-Length").and_then(|length| str::from_utf8(length).ok()?.parse::<u64>().ok());
        let declared_end = declared.map(|length| length.saturating_add(head_bytes as u64));
        let declared_end = declared_end.filter(|&end| self.window.may_hold(end));

        let end = match declared_end.map(|end| (end, usize::try_from(end).unwrap_or(usize::MAX))) {
            Some((end, in_memory)) if in_memory - head_bytes > MAX_RECORD_BYTES => {
                return self.skip_too_long(dialect, head_bytes, translated, end).map(Some);
            }
            Some((_, end)) if self.is_end(dialect, end)? => end,
            _ => {
                let end = match self.find_end(dialect, head_bytes)? {
                    RecordEnd::At(end) => end,
                    RecordEnd::OfFile(end) if !self.is_cut_short(head_bytes, declared) => end,
                    RecordEnd::OfFile(_) | RecordEnd::TooFar => return self.skip_junk(dialect).map(Some),
                };
                self.context.count("records with a wrong Content-Length, read up to the next record", 1);
                let content = &self.window.bytes()[head_bytes..end];
                let terminator: &[u8] = if content.ends_with(TERMINATOR) { TERMINATOR } else { b"\n" };
                head_bytes + content.strip_suffix(terminator).unwrap_or(content).len()
            }
        };
        let head = self.window.take(head_bytes);
        let content = self.window.take(end - head_bytes);
        let head = translated.map_or(head, Bytes::from);
        Ok(Some(Record { number: self.seen + 1, head, content, state: RecordState::Whole }))
    }

    /// `false` if nothing follows the padding.
    fn skip_padding(&mut self) -> FramingResult<bool> {
        loop {
            let bytes = self.window.fill(1)?;
            let length = bytes.len();
            let found = bytes.iter().position(|&byte| !is_padding(byte));
            self.window.take(found.unwrap_or(length));
            if found.is_some() || length == 0 {
                return Ok(found.is_some());
            }
        }
    }

    /// The length of the next record's head, and for ARC the WARC head that it stands for. `None` if it has none.
    fn measure_head(&mut self, dialect: ArchiveFormat) -> FramingResult<Option<(usize, Option<Vec<u8>>)>> {
        let bytes = self.window.fill(dialect.start_bytes())?;
        if dialect == ArchiveFormat::Arc {
            let line = arc::ArcHeader::parse(bytes);
            return Ok(line.and_then(|line| Some((memchr::memchr(b'\n', bytes)? + 1, Some(line.to_warc_head())))));
        }
        if !dialect.starts(bytes) {
            return Ok(None);
        }
        let mut wanted = 1 << 10;
        while wanted <= MAX_HEAD_BYTES {
            let bytes = self.window.fill(wanted)?;
            let bytes = &bytes[..bytes.len().min(wanted)];
            let length = head_length(bytes);
            // Half a head that runs into the next would give one capture's address to another's content.
            if find_warc_start(&bytes[1..length.unwrap_or(bytes.len())]).is_some() {
                break;
            }
            if length.is_some() || bytes.len() < wanted {
                return Ok(length.map(|length| (length, None)));
            }
            wanted *= 2;
        }
        Ok(None)
    }

    /// Whether a record may end after this many bytes. Looking past it also has gzip check the record's checksum.
    fn is_end(&mut self, dialect: ArchiveFormat, end: usize) -> FramingResult<bool> {
        /// The most padding that is looked past. A rule of thumb.
        const PADDING_BYTES: usize = 64;
        let Some(after) = self.window.fill(end + PADDING_BYTES + dialect.start_bytes())?.get(end..) else {
            return Ok(false);
        };
        if dialect == ArchiveFormat::Warc && after.starts_with(TERMINATOR) {
            return Ok(true);
        }
        let next = after.iter().take(PADDING_BYTES).position(|&byte| !is_padding(byte));
        Ok(next.is_none_or(|next| dialect.starts(&after[next..])))
    }

    /// Whether the file's last record lacks its end, rather than having a wrong length.
    fn is_cut_short(&self, head_bytes: usize, declared: Option<u64>) -> bool {
        let content = &self.window.bytes()[head_bytes..];
        let is_short = declared.is_some_and(|length| length > content.len() as u64);
        self.window.has_damage() || (is_short && !Response::parse(content).is_some_and(|response| response.is_whole()))
    }

    /// Looks for the next record, after the first `from` bytes.
    fn find_end(&mut self, dialect: ArchiveFormat, from: usize) -> FramingResult<RecordEnd> {
        let mut searched = from;
        while searched - from <= MAX_RECORD_BYTES {
            // A start that the end of these bytes cuts in two is looked at again in the next round.
            let next = searched + KEPT_BYTES;
            let wanted = next + dialect.start_bytes();
            let bytes = self.window.fill(wanted)?;
            if let Some(start) = dialect.find_start(&bytes[..bytes.len().min(wanted)], searched) {
                return Ok(RecordEnd::At(start));
            }
            if bytes.len() < wanted {
                return Ok(RecordEnd::OfFile(bytes.len()));
            }
            searched = next;
        }
        Ok(RecordEnd::TooFar)
    }

    /// Takes the bytes up to the next record as a damaged one.
    fn skip_junk(&mut self, dialect: ArchiveFormat) -> FramingResult<Record> {
        let bytes = self.window.bytes();
        let has_start = dialect.starts(bytes) || MAGIC.starts_with(bytes);
        let end = self.find_end(dialect, 1)?;
        let length = match end {
            RecordEnd::At(length) | RecordEnd::OfFile(length) => length,
            RecordEnd::TooFar => MAX_RECORD_BYTES,
        };
        let bytes = self.window.take(length);
        if matches!(end, RecordEnd::OfFile(_))
            && let Some((fault, suspect)) = self.window.take_damage()
        {
            return Ok(self.damaged(fault, [bytes, suspect].concat().into()));
        }
        let fault = match (has_start, dialect) {
            (true, _) => RecordError::new("the record is not complete", Some("the file may be cut short")),
            (false, ArchiveFormat::Arc) => RecordError::new("the record does not start with an ARC header line", None),
            (false, ArchiveFormat::Warc) => RecordError::new(
                "the record does not start with \"WARC/\"",
                Some("the file may be damaged, or in another format"),
            ),
        };
        Ok(self.damaged(fault, bytes))
    }

    /// Keeps the start of a record that is too long to hold, and passes over the rest.
    fn skip_too_long(
        &mut self,
        dialect: ArchiveFormat,
        head_bytes: usize,
        translated: Option<Vec<u8>>,
        end: u64,
    ) -> FramingResult<Record> {
        let bytes = self.window.fill(head_bytes + KEPT_BYTES)?;
        let head = translated.unwrap_or_else(|| bytes[..head_bytes].to_vec()).into();
        let content = Bytes::copy_from_slice(&bytes[head_bytes..bytes.len().min(head_bytes + KEPT_BYTES)]);
        self.window.discard(end)?;
        // The record's start is gone, so framing cannot begin again.
        match self.is_end(dialect, 0) {
            Ok(true) => Ok(Record { number: self.seen + 1, head, content, state: RecordState::TooLong }),
            Ok(false) | Err(Interrupted::Changed) => {
                Err(Error::input("the record is damaged: it does not end where its Content-Length says").into())
            }
            Err(failed) => Err(failed),
        }
    }

    fn damaged(&self, fault: Box<RecordError>, content: Bytes) -> Record {
        Record { number: self.seen + 1, head: Bytes::new(), content, state: RecordState::Damaged(fault) }
    }
}
