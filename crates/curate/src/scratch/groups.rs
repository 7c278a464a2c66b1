//! Brings together the rows that have the same hash.
//!
//! Hashes are spread evenly, so they are divided into bins by their first byte and no runs need merging. And nearly all
//! of them come only once: those are dropped before a bin is sorted.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use tatami_runtime::{Pipeline, Resources, Result};

use super::file::ScratchFile;

const ROW_BITS: u32 = 40;
/// How many rows an [`Entry`] can tell apart.
pub(crate) const MAX_ROWS: u64 = 1 << ROW_BITS;
const BINS: usize = 256;
/// How many entries are read at a time from a bin that is too large to load.
const STEP_ENTRIES: usize = 1 << 14;

/// The first 88 bits of a hash, and then a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct Entry(u128);

impl Entry {
    pub fn new(high: u64, low: u64, row: u64) -> Self {
        Self(u128::from(high) << 64 | u128::from(low >> ROW_BITS << ROW_BITS | row))
    }

    /// The hash, with zeros in place of the row.
    pub fn hash(self) -> u128 {
        self.0 >> ROW_BITS << ROW_BITS
    }

    pub fn high(self) -> u64 {
        (self.0 >> 64) as u64
    }

    pub fn row(self) -> u64 {
        self.0 as u64 % MAX_ROWS
    }
}

pub(crate) struct Groups {
    bins: Vec<Bin>,
    /// How many leading bits all hashes have in common. The byte after them picks the bin.
    shared_bits: u32,
    held: usize,
    max_held: usize,
    file: Arc<ScratchFile>,
    spilled: u64,
    resources: Resources,
}

#[derive(Default)]
struct Bin {
    held: Vec<Entry>,
    spilled: Vec<Range<u64>>,
    /// The first hash that was spilled, and the bits in which any other differs from it.
    first_hash: Option<u128>,
    differing: u128,
}

type Visit<'a> = dyn FnMut(&[Entry]) -> Result<()> + 'a;

impl Groups {
    pub fn new(resources: &Resources) -> Self {
        Self {
            bins: (0..BINS).map(|_| Bin::default()).collect(),
            shared_bits: 0,
            held: 0,
            // A vector may have room for twice its entries.
            max_held: (resources.memory / size_of::<Entry>() / 2).max(BINS),
            file: Arc::new(ScratchFile::new(resources)),
            spilled: 0,
            resources: resources.clone(),
        }
    }

    /// The rows of one hash must come in order.
    #[inline]
    pub fn push(&mut self, entry: Entry) -> Result<()> {
        self.bins[(entry.hash() << self.shared_bits >> 120) as usize].held.push(entry);
        self.held += 1;
        if self.held < self.max_held { Ok(()) } else { self.spill() }
    }

    pub fn len(&self) -> u64 {
        self.spilled + self.held as u64
    }

    /// Gives `visit` the entries in order, less most of those whose hash no other has. It reports them all as progress.
    pub fn drain(mut self, visit: &mut Visit<'_>) -> Result<()> {
        if self.spilled > 0 {
            self.spill()?;
            self.bins.iter_mut().for_each(|bin| bin.held = Vec::new());
        }
        let max_loaded = self.max_held / (2 * self.resources.threads.max(1));
        let mut sorting = Pipeline::<Vec<Entry>>::new(&self.resources);
        for bin in std::mem::take(&mut self.bins) {
            let is_large = bin.spilled.iter().map(|range| range.end - range.start).sum::<u64>() > max_loaded as u64;
            while (is_large || sorting.is_full())
                && let Some(entries) = sorting.pop()
            {
                visit(&entries?)?;
            }
            if is_large {
                self.drain_large(&bin, visit)?;
            } else if !bin.held.is_empty() || !bin.spilled.is_empty() {
                let file = self.file.clone();
                let resources = self.resources.clone();
                sorting.push(move || {
                    let entries = bin.load(&file)?;
                    resources.advance(entries.len() as u64);
                    Ok(sorted_repeats(entries))
                });
            }
        }
        std::iter::from_fn(|| sorting.pop()).try_for_each(|entries| visit(&entries?))
    }

    /// A bin of one hash is in order already. Any other is divided again.
    fn drain_large(&self, bin: &Bin, visit: &mut Visit<'_>) -> Result<()> {
        if bin.differing == 0 {
            return self.read_in_steps(bin, &mut |entries| {
                self.resources.advance(entries.len() as u64);
                visit(entries)
            });
        }
        let mut within = Self { shared_bits: bin.differing.leading_zeros(), ..Self::new(&self.resources) };
        self.read_in_steps(bin, &mut |entries| entries.iter().try_for_each(|&entry| within.push(entry)))?;
        within.drain(visit)
    }

    fn read_in_steps(&self, bin: &Bin, visit: &mut Visit<'_>) -> Result<()> {
        let mut entries = Vec::new();
        for range in &bin.spilled {
            for start in range.clone().step_by(STEP_ENTRIES) {
                self.resources.cancel.check()?;
                entries.resize(STEP_ENTRIES.min((range.end - start) as usize), Entry(0));
                self.file.read(start, &mut entries)?;
                visit(&entries)?;
            }
        }
        Ok(())
    }

    #[cold]
    fn spill(&mut self) -> Result<()> {
        for bin in &mut self.bins {
            let Some(first) = bin.held.first() else { continue };
            let first_hash = *bin.first_hash.get_or_insert(first.hash());
            bin.differing |= bin.held.iter().fold(0, |bits, entry| bits | (entry.hash() ^ first_hash));
            self.file.write(self.spilled, &bin.held)?;
            let start = self.spilled;
            self.spilled += bin.held.len() as u64;
            bin.spilled.push(start..self.spilled);
            bin.held.clear();
            bin.held.shrink_to(2 * self.max_held / BINS);
        }
        self.held = 0;
        Ok(())
    }
}

impl Bin {
    fn load(self, file: &ScratchFile) -> Result<Vec<Entry>> {
        let mut entries = self.held;
        entries.reserve_exact(self.spilled.iter().map(|range| (range.end - range.start) as usize).sum());
        for range in self.spilled {
            let start = entries.len();
            entries.resize(start + (range.end - range.start) as usize, Entry(0));
            file.read(range.start, &mut entries[start..])?;
        }
        Ok(entries)
    }
}

/// Counts hashes up to two, in a table of eight to sixteen places for each, and sorts those that may come twice.
fn sorted_repeats(mut entries: Vec<Entry>) -> Vec<Entry> {
    let limbs = (entries.len() / 8).next_power_of_two();
    let place = |entry: &Entry| ((entry.high() >> 6) as usize & (limbs - 1), 1_u64 << (entry.high() % 64));
    let mut seen = vec![(0, 0); limbs];
    for entry in &entries {
        let (limb, bit) = place(entry);
        let (once, twice) = seen[limb];
        seen[limb] = (once | bit, twice | (once & bit));
    }
    entries.retain(|entry| {
        let (limb, bit) = place(entry);
        seen[limb].1 & bit != 0
    });
    entries.sort_unstable();
    entries
}

#[cfg(test)]
mod tests {
    use super::*;

    fn repeats(entries: &[Entry]) -> Vec<Entry> {
        entries.chunk_by(|a, b| a.hash() == b.hash()).filter(|run| run.len() > 1).flatten().copied().collect()
    }

    #[test]
    fn repeated_hashes_come_in_order_under_any_memory_and_skew() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut entry = |row| match random.u8(..4) {
            0 => Entry::new(7 << 56, 0, row),
            1 => Entry::new(7 << 56, random.u64(..9) << ROW_BITS, row),
            2 => Entry::new(random.u64(..3000).wrapping_mul(0x9e37_79b9_7f4a_7c15), 0, row),
            _ => Entry::new(random.u64(..), random.u64(..), row),
        };
        let entries: Vec<Entry> = (0..20_000).map(&mut entry).collect();
        let mut expected = entries.clone();
        expected.sort_unstable();
        for (memory, threads) in [(0, 1), (50_000, 3), (1 << 30, 2)] {
            let mut groups = Groups::new(&Resources { memory, threads, ..Resources::default() });
            entries.iter().for_each(|&entry| groups.push(entry).unwrap());
            let mut found = Vec::new();
            let mut gather = |entries: &[Entry]| {
                found.extend_from_slice(entries);
                Ok(())
            };
            groups.drain(&mut gather).unwrap();
            assert_eq!(repeats(&found), repeats(&expected));
        }
    }
}
