//! `Read` and `Seek` over anything that is read by ranges.

use std::io::{self, Read, Seek, SeekFrom};
use std::ops::{Range, RangeInclusive};

use bytes::{Buf, Bytes};
use tatami_runtime::{Error, Result};

/// The sizes of a read from a disk. The largest still fits a core's cache.
const LOCAL_STEPS: RangeInclusive<u64> = 64 << 10..=256 << 10;
/// The sizes of a request, which are large because each waits for a round trip.
const REMOTE_STEPS: RangeInclusive<u64> = 4 << 20..=32 << 20;

/// Reads in steps that grow, so that a look at the start stays cheap and a long read takes few round trips.
pub struct ReadAhead {
    fetch: Box<dyn FnMut(Range<u64>) -> Result<Bytes> + Send>,
    steps: RangeInclusive<u64>,
    size: u64,
    position: u64,
    /// What has been fetched from `position` on.
    ahead: Bytes,
}

impl ReadAhead {
    /// A reader of `size` bytes, whose ranges `fetch` gives.
    pub fn new(size: u64, is_remote: bool, fetch: impl FnMut(Range<u64>) -> Result<Bytes> + Send + 'static) -> Self {
        let steps = if is_remote { REMOTE_STEPS } else { LOCAL_STEPS };
        Self { fetch: Box::new(fetch), steps, size, position: 0, ahead: Bytes::new() }
    }
}

impl Read for ReadAhead {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.ahead.is_empty() && self.position < self.size {
            let step = self.position.clamp(*self.steps.start(), *self.steps.end());
            self.ahead = (self.fetch)(self.position..self.size.min(self.position + step))?;
        }
        let length = buffer.len().min(self.ahead.len());
        self.ahead.copy_to_slice(&mut buffer[..length]);
        self.position += length as u64;
        Ok(length)
    }
}

impl Seek for ReadAhead {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(offset) => self.size.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        let position = position.ok_or_else(|| Error::input("the file is cut short or damaged"))?;
        match position.checked_sub(self.position).and_then(|skipped| usize::try_from(skipped).ok()) {
            Some(skipped) if skipped < self.ahead.len() => self.ahead.advance(skipped),
            _ => self.ahead.clear(),
        }
        self.position = position;
        Ok(position)
    }
}
