//! The term dictionary, which leads from a term to its posting list. It has three levels: front-coded blocks of terms,
//! a table with an entry for each block, and samples of that table in the head.
//!
//! The samples alone give the range of the table and of the blocks that a term can be in, so one round trip finds it.
#![expect(clippy::cast_possible_truncation, reason = "offsets within a range that is in memory")]

use std::cmp::Ordering;
use std::io::Write;
use std::ops::Range;

use smallvec::SmallVec;
use tatami_runtime::{Error, Resources, Result, varint};
use tatami_storage::View;

use super::bytes::ByteReader;
use super::spill::SpillBuffer;
use super::{BodyRegion, IndexHead, IndexShape, PADDING, damaged};
use crate::simd::prefetch;

/// The percentage of the dictionary's memory for its blocks, which hold every term.
const BLOCKS_SHARE: usize = 85;
/// The same for its table, which has one entry for each block.
const TABLE_SHARE: usize = 15;

/// A look-up reads half a block on average, and a block costs a table entry of 16 bytes: one byte a term. It is 16 in
/// the format.
const TERMS_PER_BLOCK: u64 = 16;
/// The same in layout 2.
const TERMS_PER_COMPACT_BLOCK: u64 = 32;
/// The fewest blocks between two samples. Their table entries take 1 KiB.
const FIRST_STRIDE: u64 = 64;
/// Keeps the samples within 8 KiB however many terms there are, so that the head arrives with the file's footer.
const MAX_SAMPLES: usize = 512;
/// How many blocks a pass over the dictionary loads at a time. A rule of thumb, for few round trips in little memory.
const READ_AHEAD: u64 = 4096;

/// In layout 2, a term's two lengths share a byte if they fit it, and otherwise follow this one.
const LONG_LENGTHS: u8 = 0;
/// Likewise, its document frequency and the bytes of its list share a byte if they are within these. That byte is odd, and
/// otherwise the varint of the frequency is doubled.
const SHORT_DOC_FREQS: u32 = 4;
const SHORT_LIST_BYTES: u32 = 16;

/// An entry of the table: the first eight bytes of a block's first term, and where the block starts.
pub(super) type TableEntry = [[u8; 8]; 2];
const TABLE_ENTRY_BYTES: u64 = size_of::<TableEntry>() as u64;

/// What the dictionary holds for a term: its document frequency, and where its list is.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct TermInfo {
    pub offset: u64,
    /// How many rows have the term, in any field.
    pub doc_freq: u32,
    /// The size of its rows, impacts and counts.
    pub postings_bytes: u32,
    /// The size of its positions, which follow.
    pub positions_bytes: u32,
}

impl TermInfo {
    /// Where the postings are, with the padding that their reader needs.
    pub(crate) fn postings_range(&self) -> Range<u64> {
        self.offset..self.offset.saturating_add(u64::from(self.postings_bytes) + PADDING as u64)
    }

    /// Where the positions are, with the padding that their reader needs.
    pub(crate) fn positions_range(&self) -> Range<u64> {
        self.offset.saturating_add(self.postings_bytes.into())..self.end().saturating_add(PADDING as u64)
    }

    pub(crate) fn end(&self) -> u64 {
        self.offset.saturating_add(u64::from(self.postings_bytes) + u64::from(self.positions_bytes))
    }
}

fn first_eight(term: &[u8]) -> [u8; 8] {
    std::array::from_fn(|at| term.get(at).copied().unwrap_or(0))
}

pub(super) struct DictionaryWriter {
    shape: IndexShape,
    blocks: SpillBuffer,
    table: SpillBuffer,
    samples: Vec<TableEntry>,
    stride: u64,
    terms: u64,
    block: Vec<u8>,
    previous: Vec<u8>,
}

impl DictionaryWriter {
    pub(super) fn new(shape: IndexShape, resources: &Resources) -> Self {
        let blocks = SpillBuffer::new(resources.share(BLOCKS_SHARE));
        let table = SpillBuffer::new(resources.share(TABLE_SHARE));
        Self {
            shape,
            blocks,
            table,
            samples: Vec::new(),
            stride: FIRST_STRIDE,
            terms: 0,
            block: Vec::new(),
            previous: Vec::new(),
        }
    }

    /// Adds the next term, whose list follows that of the one before.
    pub(super) fn add(&mut self, term: &[u8], info: TermInfo) -> Result<()> {
        if term <= self.previous.as_slice() || term.len() > usize::from(u8::MAX) {
            return Err(Error::internal("terms must ascend, and have 1 to 255 bytes"));
        }
        if self.terms.is_multiple_of(self.terms_per_block()) {
            self.start_block(term)?;
            varint::write(&mut self.block, info.offset);
        }
        let shared = self.previous.iter().zip(term).take_while(|(a, b)| a == b).count();
        let [shared_length, rest_length] = [shared as u8, (term.len() - shared) as u8];
        if !self.shape.is_compact {
            self.block.extend([shared_length, rest_length]);
        } else if shared_length.max(rest_length) < 16 {
            self.block.push(shared_length << 4 | rest_length);
        } else {
            self.block.extend([LONG_LENGTHS, shared_length, rest_length]);
        }
        self.block.extend_from_slice(&term[shared..]);
        let TermInfo { doc_freq, postings_bytes, .. } = info;
        if self.shape.is_compact && (1..=SHORT_DOC_FREQS).contains(&doc_freq) && postings_bytes < SHORT_LIST_BYTES {
            self.block.push(((postings_bytes * SHORT_DOC_FREQS + doc_freq - 1) * 2 + 1) as u8);
        } else {
            varint::write(&mut self.block, u64::from(doc_freq) << u8::from(self.shape.is_compact));
            varint::write(&mut self.block, postings_bytes.into());
        }
        if self.shape.positioned != 0 {
            varint::write(&mut self.block, info.positions_bytes.into());
        }
        term.clone_into(&mut self.previous);
        self.terms += 1;
        Ok(())
    }

    fn terms_per_block(&self) -> u64 {
        if self.shape.is_compact { TERMS_PER_COMPACT_BLOCK } else { TERMS_PER_BLOCK }
    }

    fn start_block(&mut self, term: &[u8]) -> Result<()> {
        self.blocks.push(&self.block)?;
        self.block.clear();
        self.previous.clear();
        let entry = [first_eight(term), (self.blocks.len() as u64).to_le_bytes()];
        if (self.terms / self.terms_per_block()).is_multiple_of(self.stride) {
            if self.samples.len() == MAX_SAMPLES {
                self.samples = self.samples.iter().copied().step_by(2).collect();
                self.stride *= 2;
            }
            self.samples.push(entry);
        }
        self.table.push(entry.as_flattened())
    }

    /// Writes the blocks and the table, and notes them in `head`.
    pub(super) fn finish(mut self, head: &mut IndexHead, out: &mut dyn Write) -> Result<()> {
        self.blocks.push(&self.block)?;
        head.sizes[BodyRegion::Blocks as usize] = self.blocks.len() as u64;
        head.sizes[BodyRegion::Table as usize] = self.table.len() as u64;
        head.samples = self.samples;
        head.stride = self.stride;
        self.blocks.write_to(out)?;
        self.table.write_to(out)
    }
}

/// Reads the terms of a block, each as how many bytes it shares with the one before, the rest of it, and its
/// [`TermInfo`].
struct BlockReader<'a> {
    reader: ByteReader<'a>,
    offset: u64,
    shape: IndexShape,
}

impl<'a> BlockReader<'a> {
    #[inline]
    fn new(bytes: &'a [u8], shape: IndexShape) -> Result<Self> {
        let mut reader = ByteReader::new(bytes, "the dictionary");
        Ok(Self { offset: reader.varint()?, reader, shape })
    }

    #[inline(always)]
    fn next(&mut self) -> Result<Option<(usize, &'a [u8], TermInfo)>> {
        let reader = &mut self.reader;
        if reader.rest.is_empty() {
            return Ok(None);
        }
        let [shared, rest] = match self.shape.is_compact.then(|| reader.fixed()).transpose()? {
            None | Some([LONG_LENGTHS]) => reader.fixed()?,
            Some([both]) => [both >> 4, both & 15],
        };
        let rest = reader.take(rest.into())?;
        let offset = self.offset;
        let (doc_freq, postings_bytes) = if self.shape.is_compact {
            let first: u64 = reader.varint()?;
            let half = u32::try_from(first / 2).map_err(|_| damaged("the dictionary"))?;
            if first % 2 == 1 { (half % SHORT_DOC_FREQS + 1, half / SHORT_DOC_FREQS) } else { (half, reader.varint()?) }
        } else {
            (reader.varint()?, reader.varint()?)
        };
        let info = TermInfo {
            offset,
            doc_freq,
            postings_bytes,
            positions_bytes: if self.shape.positioned != 0 { reader.varint()? } else { 0 },
        };
        if info.doc_freq > self.shape.rows {
            return Err(damaged("the dictionary"));
        }
        self.offset = info.end();
        Ok(Some((shared.into(), rest, info)))
    }
}

#[derive(Clone, Copy)]
pub(crate) struct TermDictionary<'a> {
    head: &'a IndexHead,
    view: &'a View,
}

/// Those of `entries` whose blocks can hold a term whose first eight bytes are from `low` to `high`.
#[inline]
fn entries_between(entries: &[TableEntry], low: [u8; 8], high: [u8; 8]) -> Range<u64> {
    let low = u64::from_be_bytes(low);
    let high = u64::from_be_bytes(high);
    let key = |entry: &TableEntry| u64::from_be_bytes(entry[0]);
    let below = entries.partition_point(|entry| key(entry) < low);
    let further = match entries.get(below) {
        Some(entry) if key(entry) <= high => entries[below..].partition_point(|entry| key(entry) <= high),
        _ => 0,
    };
    below.saturating_sub(1) as u64..(below + further) as u64
}

impl<'a> TermDictionary<'a> {
    pub(crate) fn new(head: &'a IndexHead, view: &'a View) -> Self {
        Self { head, view }
    }

    pub(crate) fn blocks(&self) -> u64 {
        self.head.sizes[BodyRegion::Table as usize] / TABLE_ENTRY_BYTES
    }

    /// Where the table's entries for this range of samples are, with the entry that follows.
    fn table_range(&self, samples: &Range<u64>) -> Range<u64> {
        let table = self.head.range(BodyRegion::Table).start;
        let at = |entry: u64| table + entry.min(self.blocks()) * TABLE_ENTRY_BYTES;
        at(samples.start * self.head.stride)..at(samples.end * self.head.stride + 1)
    }

    /// Where the blocks from one table entry up to another are. `None` means the end.
    fn blocks_range(&self, first: Option<&TableEntry>, next: Option<&TableEntry>) -> Range<u64> {
        let blocks = self.head.range(BodyRegion::Blocks);
        let at = |entry: Option<&TableEntry>| match entry {
            Some([_, offset]) => blocks.start.saturating_add(u64::from_le_bytes(*offset)).min(blocks.end),
            None => blocks.end,
        };
        at(first)..at(next).max(at(first))
    }

    /// The bytes that finding `term`, or every term that starts with it, can touch.
    pub(crate) fn ranges(&self, term: &[u8], as_prefix: bool) -> [Range<u64>; 2] {
        let low = first_eight(term);
        let high = std::array::from_fn(|at| if as_prefix && at >= term.len() { u8::MAX } else { low[at] });
        let samples = entries_between(&self.head.samples, low, high);
        let [first, next] = [samples.start, samples.end].map(|sample| self.head.samples.get(sample as usize));
        [self.table_range(&samples), self.blocks_range(first, next)]
    }

    fn read_block(&self, block: u64) -> Result<BlockReader<'a>> {
        let table = self.head.range(BodyRegion::Table);
        let start = table.start + block * TABLE_ENTRY_BYTES;
        let entries: &[TableEntry] =
            self.view.get(start..table.end.min(start + 2 * TABLE_ENTRY_BYTES))?.as_chunks().0.as_chunks().0;
        let bytes = self.view.get(self.blocks_range(entries.first(), entries.get(1)))?;
        (1..4).for_each(|cache_line| prefetch(bytes, 64 * cache_line));
        BlockReader::new(bytes, self.head.shape)
    }

    /// The last block that starts with `term` or an earlier one.
    fn block_of(&self, term: &[u8]) -> Result<Option<u64>> {
        let key = first_eight(term);
        let samples = entries_between(&self.head.samples, key, key);
        let table = self.view.get(self.table_range(&samples))?;
        // The probes of a binary search would miss the cache one after another.
        (0..table.len().min(2048)).step_by(64).for_each(|at| prefetch(table, at));
        let within = entries_between(table.as_chunks().0.as_chunks().0, key, key);
        let first = samples.start * self.head.stride;
        let mut low = first + within.start;
        let mut high = first + within.end;
        // Blocks that start with the same eight bytes are told apart by their whole first terms.
        while high - low > 1 {
            let middle = low.midpoint(high);
            let starts_after = self.read_block(middle)?.next()?.is_none_or(|(_, first, _)| first > term);
            if starts_after {
                high = middle;
            } else {
                low = middle;
            }
        }
        Ok((low < high).then_some(low))
    }

    pub(crate) fn find(&self, term: &[u8]) -> Result<Option<TermInfo>> {
        let Some(block) = self.block_of(term)? else { return Ok(None) };
        let mut block = self.read_block(block)?;
        let mut matched = 0;
        while let Some((shared, rest, info)) = block.next()? {
            // The terms are never spelt out. `matched` is how much of `term` the last candidate had. One that shares
            // less than that with the one before is past `term`, and one that shares more differs where the last did.
            match shared.cmp(&matched) {
                Ordering::Less => break,
                Ordering::Equal => {
                    let same = rest.iter().zip(&term[matched..]).take_while(|(a, b)| a == b).count();
                    matched += same;
                    if same == rest.len() && matched == term.len() {
                        return Ok(Some(info));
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
        if next >= self.blocks() {
            return Ok(None);
        }
        Ok(Some(self.read_block(next)?.offset))
    }

    /// False if the table shows that `block` comes after every term that starts with `prefix`.
    pub(crate) fn may_start_with(&self, block: u64, prefix: &[u8]) -> Result<bool> {
        let start = self.head.range(BodyRegion::Table).start + block * TABLE_ENTRY_BYTES;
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
    pub(crate) fn visit_block(&self, block: u64, mut visit: impl FnMut(&[u8], TermInfo)) -> Result<()> {
        let mut block = self.read_block(block)?;
        let mut term = SmallVec::<[u8; 64]>::new();
        while let Some((shared, rest, info)) = block.next()? {
            let ascends = term.get(shared..).is_some_and(|old: &[u8]| old < rest);
            if !ascends || shared + rest.len() > usize::from(u8::MAX) {
                return Err(damaged("the dictionary"));
            }
            term.truncate(shared);
            term.extend_from_slice(rest);
            visit(&term, info);
        }
        Ok(())
    }

    /// Where all of it is.
    pub(crate) fn whole_range(&self) -> Range<u64> {
        self.head.range(BodyRegion::Blocks).start..self.head.range(BodyRegion::Table).end
    }

    /// Shows `visit` the terms of every block, unless `is_wanted` refuses the bytes that they all start with.
    pub(crate) fn visit_blocks(
        &self,
        mut is_wanted: impl FnMut(&[u8]) -> bool,
        mut visit: impl FnMut(&[u8], TermInfo),
    ) -> Result<()> {
        self.view.prefetch(&[self.whole_range()])?;
        let table: &[TableEntry] = self.view.get(self.head.range(BodyRegion::Table))?.as_chunks().0.as_chunks().0;
        for (block, [first, _]) in table.iter().enumerate() {
            let next = table.get(block + 1).map_or([u8::MAX; 8], |[next, _]| *next);
            let shared = first.iter().zip(next).take_while(|&(&a, b)| a == b && a != 0).count();
            if is_wanted(&first[..shared]) {
                self.visit_block(block as u64, &mut visit)?;
            }
        }
        Ok(())
    }

    /// Terms that cut the posting lists into ranges of about `bytes`.
    pub(crate) fn splits(&self, bytes: u64) -> Result<Vec<Vec<u8>>> {
        let mut splits = Vec::<Vec<u8>>::new();
        let mut start = 0;
        for block in (0..self.blocks()).step_by(FIRST_STRIDE as usize / 4) {
            self.read_ahead(block)?;
            if let Some((_, term, info)) = self.read_block(block)?.next()?
                && info.offset.saturating_sub(start) >= bytes.max(1)
                && splits.last().is_none_or(|last| last.as_slice() < term)
            {
                splits.push(term.into());
                start = info.offset;
            }
        }
        Ok(splits)
    }
}
