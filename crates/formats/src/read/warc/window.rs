//! The part of an archive that has been decompressed but not yet cut into records.

use std::io::{self, Read};

use bytes::{Bytes, BytesMut};
use tatami_runtime::{Error, Resources, Result};

use crate::read::InputSource;
use crate::read::context::RecordError;
use crate::read::source::{Damage, Decompressed, HEAD_BYTES};

/// Small enough that these bytes and the columns made from them stay in the processor's cache. A rule of thumb.
pub(super) const STEP_BYTES: usize = 1 << 20;

/// Why the next record could not be framed.
pub(super) enum Interrupted {
    /// The window now knows that its bytes end sooner. Framing starts again, at the same record.
    Changed,
    Failed(Error),
}

impl From<Error> for Interrupted {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// Damage to the compression. To the framer it is the end of the file, until it calls [`ArchiveWindow::take_damage`].
struct DamagedStretch {
    error: Error,
    suspect: Bytes,
    can_resume: bool,
}

pub(super) struct ArchiveWindow {
    source: InputSource,
    stream: Decompressed,
    bytes: BytesMut,
    /// Where in the stream `bytes` start.
    offset: u64,
    is_at_end: bool,
    /// The length of the stream, if a record was found to claim more.
    length: Option<u64>,
    gap: Option<DamagedStretch>,
    /// The offset at which the stream last went on after damage.
    resumed_at: Option<u64>,
}

impl ArchiveWindow {
    pub fn open(source: InputSource, progress: Option<&Resources>) -> Result<Self> {
        let stream = source.decompressed(progress)?;
        let bytes = BytesMut::new();
        Ok(Self { source, stream, bytes, offset: 0, is_at_end: false, length: None, gap: None, resumed_at: None })
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The bytes, after reading until there are `wanted` of them or the file ends.
    pub fn fill(&mut self, wanted: usize) -> Result<&[u8], Interrupted> {
        while self.bytes.len() < wanted && !self.is_at_end {
            self.read_more()?;
        }
        Ok(&self.bytes)
    }

    pub fn take(&mut self, length: usize) -> Bytes {
        self.offset += length as u64;
        self.bytes.split_to(length).freeze()
    }

    /// Whether the file may have this many more bytes.
    pub fn may_hold(&self, length: u64) -> bool {
        self.length.is_none_or(|total| length <= total.saturating_sub(self.offset))
    }

    /// Passes over `length` bytes without holding them. If the file is shorter, the length was wrong and good
    /// records may lie within it: the window then goes back, which it need do only once.
    pub fn discard(&mut self, length: u64) -> Result<(), Interrupted> {
        let start = self.offset;
        let mut left = length;
        while left > self.bytes.len() as u64 && !self.is_at_end {
            left -= self.take(self.bytes.len()).len() as u64;
            if let Err(Interrupted::Failed(error)) = self.read_more() {
                return Err(error.into());
            }
        }
        if let Some(left) = usize::try_from(left).ok().filter(|&left| left <= self.bytes.len()) {
            self.take(left);
            return Ok(());
        }
        if self.resumed_at.is_some() {
            return Err(Error::input("the record is longer than the rest of the file").into());
        }
        let length = Some(self.offset + self.bytes.len() as u64);
        *self = Self { offset: start, length, ..Self::open(self.source.clone(), None)? };
        io::copy(&mut self.stream.by_ref().take(start), &mut io::sink()).map_err(Error::from)?;
        Err(Interrupted::Changed)
    }

    pub fn has_damage(&self) -> bool {
        self.gap.is_some()
    }

    /// The damage at which the bytes end, and what was decoded of it. Reading then goes on, if it can.
    pub fn take_damage(&mut self) -> Option<(Box<RecordError>, Bytes)> {
        let DamagedStretch { error, suspect, can_resume } = self.gap.take()?;
        self.is_at_end = !can_resume;
        self.resumed_at = Some(self.offset);
        Some((RecordError::new(error.message(), None), suspect))
    }

    fn read_more(&mut self) -> Result<(), Interrupted> {
        // Steps start small for the sake of small files, and grow with a long record so that it is moved few times.
        let step = usize::try_from(self.offset).unwrap_or(STEP_BYTES).clamp(HEAD_BYTES, STEP_BYTES);
        let mut filled = self.bytes.len();
        self.bytes.resize(filled + step.max(filled / 2), 0);
        let mut failure = None;
        while filled < self.bytes.len() && !self.is_at_end {
            match self.stream.read_or_damage(&mut self.bytes[filled..]) {
                Ok(0) => self.is_at_end = true,
                Ok(length) => filled += length,
                // While the next member is looked for, bytes that only resemble one belong to the same damage.
                Err((_, Some(Damage { can_resume, .. }))) if self.resumed_at == Some(self.offset) && filled == 0 => {
                    self.is_at_end = !can_resume;
                }
                Err(error) => {
                    self.is_at_end = true;
                    failure = Some(error);
                }
            }
        }
        self.bytes.truncate(filled);
        let Some((error, damage)) = failure else { return Ok(()) };
        let Some(Damage { suspect_bytes, can_resume }) = damage else { return Err(error.into()) };
        // Records that were handed on cannot be called back.
        let sound = usize::try_from(suspect_bytes).ok().and_then(|suspect| filled.checked_sub(suspect));
        let Some(sound) = sound else { return Err(error.into()) };
        self.gap = Some(DamagedStretch { error, suspect: self.bytes.split_off(sound).freeze(), can_resume });
        Err(Interrupted::Changed)
    }
}
