//! From a term to its list: front-coded blocks of terms, a table of the blocks, and samples of the table in the head.
//!
//! The samples give the stretch of the table and of the blocks that a term can be in, so one round trip finds it.
#![expect(clippy::cast_possible_truncation, reason = "offsets within a range that is in memory")]

use std::cmp::Ordering;
use std::io::Write;
use std::ops::Range;

use tatami_runtime::{Error, Resources, Result, varint};
use tatami_storage::View;

use super::bytes::Reader;
use super::spill::Spill;
use super::{Head, PADDING, Part, damaged};
use crate::vector::prefetch;

const TERMS_PER_BLOCK: u64 = 16;
/// The fewest blocks between two samples.
const FIRST_STRIDE: u64 = 64;
/// Keeps the head small however many terms there are.
const MAX_SAMPLES: usize = 512;
/// How many blocks a pass over the dictionary loads at a time.
const READ_AHEAD: u64 = 4096;

/// A line of the table: the first eight bytes of a block's first term, and where the block starts.
pub(super) type Line = [[u8; 8]; 2];
const LINE: u64 = size_of::<Line>() as u64;

/// Where a term's list is.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Entry {
    pub offset: u64,
    /// How many rows have the term.
    pub rows: u32,
    /// The bytes of its rows, bounds and counts.
    pub postings: u32,
    /// The bytes of its positions, which follow.
    pub positions: u32,
}

impl Entry {
    /// Padded.
    pub(crate) fn postings_range(&self) -> Range<u64> {
        self.offset..self.offset.saturating_add(u64::from(self.postings) + PADDING as u64)
    }

    /// Padded.
    pub(crate) fn positions_range(&self) -> Range<u64> {
        self.offset.saturating_add(self.postings.into())..self.end().saturating_add(PADDING as u64)
    }

    pub(crate) fn end(&self) -> u64 {
        self.offset.saturating_add(u64::from(self.postings) + u64::from(self.positions))
    }
}

fn first_eight(term: &[u8]) -> [u8; 8] {
    std::array::from_fn(|at| term.get(at).copied().unwrap_or(0))
}

pub(super) struct DictionaryWriter {
    blocks: Spill,
    table: Spill,
    samples: Vec<Line>,
    stride: u64,
    terms: u64,
    block: Vec<u8>,
    previous: Vec<u8>,
}

impl DictionaryWriter {
    pub(super) fn new(resources: &Resources) -> Self {
        let (blocks, table) = (Spill::new(resources.share(85)), Spill::new(resources.share(15)));
        let (samples, block, previous) = Default::default();
        Self { blocks, table, samples, stride: FIRST_STRIDE, terms: 0, block, previous }
    }

    /// Adds the next term, whose list follows that of the one before.
    pub(super) fn add(&mut self, term: &[u8], entry: Entry) -> Result<()> {
        if term <= self.previous.as_slice() || term.len() > usize::from(u8::MAX) {
            return Err(Error::internal("terms must ascend, and have 1 to 255 bytes"));
        }
        if self.terms.is_multiple_of(TERMS_PER_BLOCK) {
            self.start_block(term)?;
            varint::write(&mut self.block, entry.offset);
        }
        let shared = self.previous.iter().zip(term).take_while(|(a, b)| a == b).count();
        self.block.extend([shared as u8, (term.len() - shared) as u8]);
        self.block.extend_from_slice(&term[shared..]);
        [entry.rows, entry.postings, entry.positions]
            .into_iter()
            .for_each(|n| varint::write(&mut self.block, n.into()));
        term.clone_into(&mut self.previous);
        self.terms += 1;
        Ok(())
    }

    fn start_block(&mut self, term: &[u8]) -> Result<()> {
        self.blocks.push(&self.block)?;
        self.block.clear();
        self.previous.clear();
        let line = [first_eight(term), (self.blocks.len() as u64).to_le_bytes()];
        if (self.terms / TERMS_PER_BLOCK).is_multiple_of(self.stride) {
            if self.samples.len() == MAX_SAMPLES {
                self.samples = self.samples.iter().copied().step_by(2).collect();
                self.stride *= 2;
            }
            self.samples.push(line);
        }
        self.table.push(line.as_flattened())
    }

    /// Writes the blocks and the table, and notes them in `head`.
    pub(super) fn finish(mut self, head: &mut Head, out: &mut dyn Write) -> Result<()> {
        self.blocks.push(&self.block)?;
        head.sizes[Part::Blocks as usize] = self.blocks.len() as u64;
        head.sizes[Part::Table as usize] = self.table.len() as u64;
        (head.samples, head.stride) = (self.samples, self.stride);
        self.blocks.write_to(out)?;
        self.table.write_to(out)
    }
}

/// The terms of a block, each as how much it shares with the one before, the rest of it, and its entry.
struct BlockReader<'a> {
    reader: Reader<'a>,
    offset: u64,
    index_rows: u32,
}

impl<'a> BlockReader<'a> {
    #[inline]
    fn new(bytes: &'a [u8], index_rows: u32) -> Result<Self> {
        let mut reader = Reader::new(bytes, "the dictionary");
        Ok(Self { offset: reader.varint()?, reader, index_rows })
    }

    #[inline(always)]
    fn next(&mut self) -> Result<Option<(usize, &'a [u8], Entry)>> {
        let reader = &mut self.reader;
        if reader.rest.is_empty() {
            return Ok(None);
        }
        let [shared, rest] = reader.fixed()?;
        let (rest, offset) = (reader.take(rest.into())?, self.offset);
        let entry = Entry { offset, rows: reader.varint()?, postings: reader.varint()?, positions: reader.varint()? };
        if entry.rows > self.index_rows {
            return Err(damaged("the dictionary"));
        }
        self.offset = entry.end();
        Ok(Some((shared.into(), rest, entry)))
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Dictionary<'a> {
    head: &'a Head,
    view: &'a View,
}

/// Those of `lines` whose stretch can hold a term that starts with bytes from `low` to `high`.
#[inline]
fn lines_between(lines: &[Line], low: [u8; 8], high: [u8; 8]) -> Range<u64> {
    let (low, high, key) =
        (u64::from_be_bytes(low), u64::from_be_bytes(high), |line: &Line| u64::from_be_bytes(line[0]));
    let below = lines.partition_point(|line| key(line) < low);
    let further = match lines.get(below) {
        Some(line) if key(line) <= high => lines[below..].partition_point(|line| key(line) <= high),
        _ => 0,
    };
    below.saturating_sub(1) as u64..(below + further) as u64
}

impl<'a> Dictionary<'a> {
    pub(crate) fn new(head: &'a Head, view: &'a View) -> Self {
        Self { head, view }
    }

    pub(crate) fn blocks(&self) -> u64 {
        self.head.sizes[Part::Table as usize] / LINE
    }

    /// Where the table lines of some samples' stretches are, with the line that follows.
    fn table_range(&self, samples: &Range<u64>) -> Range<u64> {
        let table = self.head.range(Part::Table).start;
        let at = |line: u64| table + line.min(self.blocks()) * LINE;
        at(samples.start * self.head.stride)..at(samples.end * self.head.stride + 1)
    }

    /// Where the blocks from one line up to another are. No line means the end.
    fn blocks_range(&self, first: Option<&Line>, next: Option<&Line>) -> Range<u64> {
        let blocks = self.head.range(Part::Blocks);
        let at = |line: Option<&Line>| {
            line.map_or(blocks.end, |line| blocks.start.saturating_add(u64::from_le_bytes(line[1])).min(blocks.end))
        };
        at(first)..at(next).max(at(first))
    }

    /// The bytes that finding `term`, or every term that starts with it, can touch.
    pub(crate) fn ranges(&self, term: &[u8], as_prefix: bool) -> [Range<u64>; 2] {
        let low = first_eight(term);
        let high = std::array::from_fn(|at| if as_prefix && at >= term.len() { u8::MAX } else { low[at] });
        let samples = lines_between(&self.head.samples, low, high);
        let [first, next] = [samples.start, samples.end].map(|sample| self.head.samples.get(sample as usize));
        [self.table_range(&samples), self.blocks_range(first, next)]
    }

    fn read_block(&self, block: u64) -> Result<BlockReader<'a>> {
        let table = self.head.range(Part::Table);
        let start = table.start + block * LINE;
        let lines: &[Line] = self.view.get(start..table.end.min(start + 2 * LINE))?.as_chunks().0.as_chunks().0;
        let bytes = self.view.get(self.blocks_range(lines.first(), lines.get(1)))?;
        (1..4).for_each(|line| prefetch(bytes, 64 * line));
        BlockReader::new(bytes, self.head.shape.rows)
    }

    /// The last block that starts with `term` or an earlier one.
    fn block_of(&self, term: &[u8]) -> Result<Option<u64>> {
        let key = first_eight(term);
        let samples = lines_between(&self.head.samples, key, key);
        let table = self.view.get(self.table_range(&samples))?;
        // The probes of a binary search would miss the cache one after another.
        (0..table.len().min(2048)).step_by(64).for_each(|at| prefetch(table, at));
        let within = lines_between(table.as_chunks().0.as_chunks().0, key, key);
        let first = samples.start * self.head.stride;
        let (mut low, mut high) = (first + within.start, first + within.end);
        // Blocks that start with the same eight bytes are told apart by their whole first terms.
        while high - low > 1 {
            let middle = low.midpoint(high);
            let starts_after = self.read_block(middle)?.next()?.is_none_or(|(_, first, _)| first > term);
            *(if starts_after { &mut high } else { &mut low }) = middle;
        }
        Ok((low < high).then_some(low))
    }

    pub(crate) fn find(&self, term: &[u8]) -> Result<Option<Entry>> {
        let Some(block) = self.block_of(term)? else { return Ok(None) };
        let (mut block, mut matched) = (self.read_block(block)?, 0);
        while let Some((shared, rest, entry)) = block.next()? {
            match shared.cmp(&matched) {
                Ordering::Less => break,
                Ordering::Equal => {
                    let same = rest.iter().zip(&term[matched..]).take_while(|(a, b)| a == b).count();
                    matched += same;
                    if same == rest.len() && matched == term.len() {
                        return Ok(Some(entry));
                    }
                }
                Ordering::Greater => {}
            }
        }
        Ok(None)
    }

    /// The block to read from for `term` and those after it.
    pub(crate) fn first_block(&self, term: &[u8]) -> Result<u64> {
        Ok(self.block_of(term)?.unwrap_or(0))
    }

    /// Where the lists of the block after `term`'s start, if there is one.
    pub(super) fn lists_after(&self, term: &[u8]) -> Result<Option<u64>> {
        let next = self.first_block(term)? + 1;
        (next < self.blocks()).then(|| Ok(self.read_block(next)?.offset)).transpose()
    }

    /// False if the table shows that `block` comes after every term that starts with `prefix`.
    pub(crate) fn may_start_with(&self, block: u64, prefix: &[u8]) -> Result<bool> {
        let start = self.head.range(Part::Table).start + block * LINE;
        Ok(self.view.get(start..start + prefix.len().min(8) as u64)? <= prefix)
    }

    /// Loads `block` together with its neighbours, for a pass over many.
    pub(super) fn read_ahead(&self, block: u64) -> Result<()> {
        let first = block - block % READ_AHEAD;
        let samples = first / self.head.stride..(first + READ_AHEAD).div_ceil(self.head.stride);
        let [first, next] = [samples.start, samples.end].map(|sample| self.head.samples.get(sample as usize));
        self.view.prefetch(&[self.table_range(&samples), self.blocks_range(first, next)])
    }

    /// Shows each term of a block to `visit`.
    pub(crate) fn visit_block(&self, block: u64, mut visit: impl FnMut(&[u8], Entry)) -> Result<()> {
        let (mut block, mut term) = (self.read_block(block)?, Vec::new());
        while let Some((shared, rest, entry)) = block.next()? {
            let ascends = term.get(shared..).is_some_and(|old: &[u8]| old < rest);
            if !ascends || shared + rest.len() > usize::from(u8::MAX) {
                return Err(damaged("the dictionary"));
            }
            term.truncate(shared);
            term.extend_from_slice(rest);
            visit(&term, entry);
        }
        Ok(())
    }

    /// Terms that cut the lists into stretches of about `bytes`.
    pub(crate) fn splits(&self, bytes: u64) -> Result<Vec<Vec<u8>>> {
        let (mut splits, mut start) = (Vec::<Vec<u8>>::new(), 0);
        for block in (0..self.blocks()).step_by(FIRST_STRIDE as usize / 4) {
            self.read_ahead(block)?;
            if let Some((_, term, entry)) = self.read_block(block)?.next()?
                && entry.offset.saturating_sub(start) >= bytes.max(1)
                && splits.last().is_none_or(|last| last.as_slice() < term)
            {
                splits.push(term.into());
                start = entry.offset;
            }
        }
        Ok(splits)
    }
}
