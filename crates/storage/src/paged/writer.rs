//! Writes a paged section.

use std::io::{self, Write};

use tatami_runtime::Result;

use super::{CHUNK, Extent, seal};
use crate::Output;
use crate::object::index;

/// Appends a paged section to a file.
pub struct PagedWriter<'a> {
    output: &'a mut Output,
    /// The chunks written so far.
    extent: Extent,
    partial: Vec<u8>,
}

impl<'a> PagedWriter<'a> {
    /// Starts a section at the output's position.
    pub fn new(output: &'a mut Output) -> Self {
        Self { extent: Extent { offset: output.position(), length: 0 }, output, partial: Vec::new() }
    }

    /// Ends the section, and says where it is.
    pub fn finish(mut self) -> Result<Extent> {
        if !self.partial.is_empty() {
            write_chunk(self.output, &mut self.extent, &self.partial)?;
        }
        Ok(self.extent)
    }
}

fn write_chunk(output: &mut Output, extent: &mut Extent, chunk: &[u8]) -> Result<()> {
    output.append(chunk)?;
    output.append(&seal(extent.length / CHUNK, chunk))?;
    extent.length += chunk.len() as u64;
    Ok(())
}

impl Write for PagedWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let taken = &bytes[..bytes.len().min(index(CHUNK) - self.partial.len())];
        if taken.len() == index(CHUNK) {
            write_chunk(self.output, &mut self.extent, taken)?;
        } else {
            self.partial.extend_from_slice(taken);
            if self.partial.len() == index(CHUNK) {
                write_chunk(self.output, &mut self.extent, &self.partial)?;
                self.partial.clear();
            }
        }
        Ok(taken.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
