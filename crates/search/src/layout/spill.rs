//! Bytes that the writer needs again later: in memory up to a limit, and past it in a scratch file.

use std::fs::File;
use std::io::Write;
use std::ops::Deref;

use memmap2::Mmap;
use tatami_runtime::{Resources, Result};

pub(super) struct SpillBuffer {
    resources: Resources,
    /// What follows the file's bytes.
    held: Vec<u8>,
    file: Option<File>,
    len: usize,
}

/// All of a spill's bytes. What was touched of a file leaves memory when this is dropped.
pub(super) enum SpilledBytes<'a> {
    Held(&'a [u8]),
    Mapped(Mmap),
}

impl SpillBuffer {
    /// A spill that holds no more than the memory of `resources`.
    pub(super) fn new(resources: Resources) -> Self {
        Self { resources, held: Vec::new(), file: None, len: 0 }
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn push(&mut self, bytes: &[u8]) -> Result<()> {
        self.len += bytes.len();
        if self.held.len() + bytes.len() <= self.resources.memory {
            self.held.extend_from_slice(bytes);
            return Ok(());
        }
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(self.resources.spill_file()?),
        };
        file.write_all(&self.held)?;
        self.held.clear();
        Ok(file.write_all(bytes)?)
    }

    /// Ends the writing.
    pub(super) fn seal(&mut self) -> Result<()> {
        if let Some(file) = &mut self.file {
            file.write_all(&std::mem::take(&mut self.held))?;
        }
        Ok(())
    }

    /// The bytes of a sealed spill.
    pub(super) fn bytes(&self) -> Result<SpilledBytes<'_>> {
        Ok(match &self.file {
            // SAFETY: the file has no name, and cannot be written through this spill while it is borrowed.
            Some(file) => SpilledBytes::Mapped(unsafe { Mmap::map(file) }?),
            None => SpilledBytes::Held(&self.held),
        })
    }

    /// Copies all the bytes to `out`.
    pub(super) fn write_to(mut self, out: &mut dyn Write) -> Result<()> {
        const STEP: usize = 4 << 20;
        self.seal()?;
        // Each step maps the file again, so that only one step's bytes are in memory at a time.
        for start in (0..self.len).step_by(STEP) {
            out.write_all(&self.bytes()?[start..self.len.min(start + STEP)])?;
        }
        Ok(())
    }
}

impl Deref for SpilledBytes<'_> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Held(bytes) => bytes,
            Self::Mapped(map) => map,
        }
    }
}
