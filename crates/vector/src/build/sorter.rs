//! Brings records of one size from the order of their rows into the order of their lists.

use std::ops::Range;

use tatami_runtime::{Resources, Result};

use super::spool::Spool;

/// The percentage of the memory for the run that is being gathered, and later for the buffers of the merge.
const RUN_SHARE: usize = 25;
/// Longer runs would be sorted outside the CPU's caches, and there is no need for few.
const RUN_BYTES: Range<usize> = 256 << 10..16 << 20;
/// A record is stored after the number of its list.
const KEY_BYTES: usize = 4;

pub(super) struct ListSorter {
    resources: Resources,
    /// The size of a record and its key.
    entry_bytes: usize,
    run_bytes: usize,
    unsorted: Vec<u8>,
    sorted: Spool,
    runs: Vec<Range<usize>>,
}

fn list_of(entry: &[u8]) -> u32 {
    bytemuck::pod_read_unaligned(&entry[..KEY_BYTES])
}

impl ListSorter {
    pub fn new(record_bytes: usize, resources: Resources) -> Self {
        Self {
            entry_bytes: KEY_BYTES + record_bytes,
            run_bytes: resources.share(RUN_SHARE).memory.clamp(RUN_BYTES.start, RUN_BYTES.end),
            unsorted: Vec::new(),
            sorted: Spool::new(resources.share(100 - 2 * RUN_SHARE)),
            runs: Vec::new(),
            resources,
        }
    }

    /// Takes a record, in parts.
    pub fn push(&mut self, list: u32, parts: &[&[u8]]) -> Result<()> {
        self.unsorted.extend(list.to_le_bytes());
        parts.iter().for_each(|part| self.unsorted.extend_from_slice(part));
        if self.unsorted.len() + self.entry_bytes > self.run_bytes { self.end_run() } else { Ok(()) }
    }

    fn end_run(&mut self) -> Result<()> {
        let entries = self.unsorted.chunks_exact(self.entry_bytes);
        let mut order: Vec<(u32, u32)> = entries.map(list_of).zip(0..).collect();
        order.sort_unstable();
        let start = self.sorted.len();
        for (_, entry) in order {
            self.sorted.append(&self.unsorted[entry as usize * self.entry_bytes..][..self.entry_bytes])?;
        }
        self.runs.push(start..self.sorted.len());
        self.unsorted.clear();
        Ok(())
    }

    /// Shows the records list by list. Those of one list keep the order in which they came.
    pub fn drain(mut self, lists: usize, mut visit: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        self.end_run()?;
        self.unsorted = Vec::new();
        let buffer_bytes = (self.run_bytes / self.runs.len() / self.entry_bytes).max(1) * self.entry_bytes;
        let mut readers: Vec<_> =
            self.runs.iter().map(|run| RunReader { unread: run.clone(), buffer: Vec::new(), at: 0 }).collect();
        for list in 0..lists {
            self.resources.cancel.check()?;
            for reader in &mut readers {
                while reader.fill(&self.sorted, buffer_bytes)? {
                    let entry = &reader.buffer[reader.at..reader.at + self.entry_bytes];
                    if list_of(entry) as usize != list {
                        break;
                    }
                    visit(&entry[KEY_BYTES..])?;
                    reader.at += self.entry_bytes;
                }
            }
        }
        Ok(())
    }
}

struct RunReader {
    unread: Range<usize>,
    buffer: Vec<u8>,
    at: usize,
}

impl RunReader {
    /// Reads on if the buffer is used up. Returns whether the run has another entry.
    fn fill(&mut self, spool: &Spool, buffer_bytes: usize) -> Result<bool> {
        if self.at == self.buffer.len() {
            self.buffer.resize(buffer_bytes.min(self.unread.len()), 0);
            spool.read(self.unread.start, &mut self.buffer)?;
            self.unread.start += self.buffer.len();
            self.at = 0;
        }
        Ok(!self.buffer.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_a_stable_sort_in_any_memory() {
        let mut rng = fastrand::Rng::with_seed(1);
        let lists: Vec<u32> = (0..100_000).map(|_| rng.u32(..50)).collect();
        let mut expected: Vec<u32> = (0..100_000).collect();
        expected.sort_by_key(|&record| lists[record as usize]);
        for memory in [0, 1 << 30] {
            let mut sorter = ListSorter::new(4, Resources { memory, ..Resources::default() });
            lists.iter().zip(0u32..).for_each(|(&list, record)| sorter.push(list, &[&record.to_le_bytes()]).unwrap());
            let mut records: Vec<u32> = Vec::new();
            let collect = |record: &[u8]| {
                records.push(bytemuck::pod_read_unaligned(record));
                Ok(())
            };
            sorter.drain(50, collect).unwrap();
            assert!(records == expected);
        }
    }
}
