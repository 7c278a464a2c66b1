//! Numbers that are appended by one thread, and then read anywhere by many.

use std::borrow::Cow;

use tatami_runtime::{Resources, Result};

use super::file::ScratchFile;

/// The first pieces stay in memory, and those for which there is no room go to the file.
pub(crate) struct WordLog {
    /// Each with the position of its first word.
    held: Vec<(u64, Box<[u64]>)>,
    held_words: u64,
    max_held_words: u64,
    file: ScratchFile,
    len: u64,
}

impl WordLog {
    pub fn new(resources: &Resources) -> Self {
        let max_held_words = resources.memory as u64 / 8;
        Self { held: Vec::new(), held_words: 0, max_held_words, file: ScratchFile::new(resources), len: 0 }
    }

    /// The position at which the next piece will start.
    pub fn len(&self) -> u64 {
        self.len
    }

    pub fn append(&mut self, piece: Vec<u64>) -> Result<()> {
        let start = self.len;
        self.len += piece.len() as u64;
        if self.len > self.max_held_words {
            return self.file.write(start - self.held_words, &piece);
        }
        self.held.push((start, piece.into()));
        self.held_words = self.len;
        Ok(())
    }

    /// `count` words, which lie within one piece.
    pub fn read(&self, position: u64, count: usize) -> Result<Cow<'_, [u64]>> {
        if position < self.held_words {
            let (start, piece) = &self.held[self.held.partition_point(|(start, _)| *start <= position) - 1];
            return Ok(piece[(position - start) as usize..][..count].into());
        }
        let mut words = vec![0; count];
        self.file.read(position - self.held_words, &mut words)?;
        Ok(words.into())
    }
}
