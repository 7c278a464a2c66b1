//! A column of text that is stored whole. Each entry is a length and then its bytes, so it is read from its start.

use bytes::Bytes;
use tatami_runtime::{Error, Result};
use tatami_storage::Object;

use super::symbols::{cut_short, has_more, split_entry};

/// A magic and a count.
pub(super) const HEADER_BYTES: u64 = 12;
const LENGTH_BYTES: usize = 4;

/// Hands out the entries of such a column, a batch at a time.
pub(super) struct Texts {
    file: Object,
    count: usize,
    taken: usize,
    /// Where the next entry starts.
    offset: u64,
    /// What has been read from there on.
    ahead: Bytes,
}

impl Texts {
    pub fn new(file: Object, count: usize) -> Self {
        Self { file, count, taken: 0, offset: HEADER_BYTES, ahead: Bytes::new() }
    }

    /// Reads ahead, and says how many of the next `rows` entries fit in `bytes`. The first always does.
    pub fn read_ahead(&mut self, rows: usize, bytes: usize) -> Result<usize> {
        if self.whole_entries(rows).0 < rows && self.ahead.len() < bytes {
            self.read(bytes as u64)?;
        }
        if self.whole_entries(1).0 == 0
            && let Some(length) = self.ahead.first_chunk::<LENGTH_BYTES>()
        {
            let entry_bytes = u64::from(u32::from_le_bytes(*length)) + LENGTH_BYTES as u64;
            if self.offset + entry_bytes <= self.file.size()? {
                self.read(entry_bytes)?;
            }
        }
        match self.whole_entries(rows) {
            (0, _) => Err(self.placed(cut_short(self.taken as u64, self.count as u64))),
            (entries, _) => Ok(entries),
        }
    }

    /// The next `rows` entries, which have been read ahead.
    pub fn take(&mut self, rows: usize) -> Result<Bytes> {
        let (_, bytes) = self.whole_entries(rows);
        self.taken += rows;
        self.offset += bytes as u64;
        if self.taken == self.count && self.offset < self.file.size()? {
            return Err(self.placed(has_more(self.count as u64)));
        }
        Ok(self.ahead.split_to(bytes))
    }

    fn read(&mut self, bytes: u64) -> Result<()> {
        let end = self.file.size()?.min(self.offset + bytes);
        self.ahead = self.file.read_range(self.offset..end)?;
        Ok(())
    }

    /// How many of the next `rows` entries have been read whole, and their size.
    fn whole_entries(&self, rows: usize) -> (usize, usize) {
        let mut rest = &self.ahead[..];
        let mut entries = 0;
        while entries < rows
            && let Some((_, after)) = split_entry(rest)
        {
            rest = after;
            entries += 1;
        }
        (entries, self.ahead.len() - rest.len())
    }

    fn placed(&self, error: Error) -> Error {
        error.at(self.file.location())
    }
}
