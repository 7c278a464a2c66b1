//! Bytes that are written once and read many times, and go to a scratch file when memory is full.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;

use tatami_runtime::{Error, Resources, Result};

const BLOCK_BYTES: usize = 256 << 10;

/// The first blocks are in memory, the next in the file, and the last, which is not full, in memory again.
pub(super) struct Spool {
    resources: Resources,
    kept: Vec<Vec<u8>>,
    file: Option<File>,
    spilled_blocks: usize,
    last: Vec<u8>,
}

impl Spool {
    pub fn new(resources: Resources) -> Self {
        Self { resources, kept: Vec::new(), file: None, spilled_blocks: 0, last: Vec::new() }
    }

    pub fn len(&self) -> usize {
        (self.kept.len() + self.spilled_blocks) * BLOCK_BYTES + self.last.len()
    }

    pub fn append(&mut self, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() {
            let (now, later) = bytes.split_at(bytes.len().min(BLOCK_BYTES - self.last.len()));
            self.last.extend_from_slice(now);
            if self.last.len() == BLOCK_BYTES {
                self.end_block()?;
            }
            bytes = later;
        }
        Ok(())
    }

    fn end_block(&mut self) -> Result<()> {
        if (self.kept.len() + 2) * BLOCK_BYTES <= self.resources.memory {
            self.kept.push(std::mem::replace(&mut self.last, Vec::with_capacity(BLOCK_BYTES)));
            return Ok(());
        }
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(self.resources.spill_file()?),
        };
        file.write_all(&self.last).map_err(Error::scratch)?;
        self.spilled_blocks += 1;
        self.last.clear();
        Ok(())
    }

    /// Fills `out` with the bytes from `offset` on, which have been appended.
    pub fn read(&self, mut offset: usize, mut out: &mut [u8]) -> Result<()> {
        while !out.is_empty() {
            let (block, within) = (offset / BLOCK_BYTES, offset % BLOCK_BYTES);
            let (now, later) = out.split_at_mut(out.len().min(BLOCK_BYTES - within));
            if let Some(kept) = self.kept.get(block) {
                now.copy_from_slice(&kept[within..within + now.len()]);
            } else if let Some(file) = &self.file
                && block < self.kept.len() + self.spilled_blocks
            {
                file.read_exact_at(now, (offset - self.kept.len() * BLOCK_BYTES) as u64).map_err(Error::scratch)?;
            } else {
                now.copy_from_slice(&self.last[within..within + now.len()]);
            }
            offset += now.len();
            out = later;
        }
        Ok(())
    }

    /// Shows all the bytes in order, in blocks whose size is a power of two, but for the last.
    pub fn for_each_block(&self, mut visit: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let mut block = Vec::new();
        for offset in (0..self.len()).step_by(BLOCK_BYTES) {
            self.resources.cancel.check()?;
            block.resize(BLOCK_BYTES.min(self.len() - offset), 0);
            self.read(offset, &mut block)?;
            visit(&block)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_range_reads_back_wherever_it_is_kept() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut bytes = vec![0; 5 * BLOCK_BYTES + 77];
        rng.fill(&mut bytes);
        for (memory, spilled_blocks) in [(0, 5), (3 * BLOCK_BYTES, 3), (1 << 30, 0)] {
            let mut spool = Spool::new(Resources { memory, ..Resources::default() });
            bytes.chunks(100_003).for_each(|piece| spool.append(piece).unwrap());
            assert_eq!((spool.len(), spool.spilled_blocks), (bytes.len(), spilled_blocks));
            for _ in 0..20 {
                let start = rng.usize(..bytes.len());
                let mut read = vec![0; rng.usize(..=bytes.len() - start)];
                spool.read(start, &mut read).unwrap();
                assert!(read == bytes[start..start + read.len()]);
            }
        }
    }
}
