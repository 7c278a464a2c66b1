//! Reads one term's posting list: its rows, its count in each field, and its positions.
//!
//! A posting is known by its *ordinal*, its number in the list. Rows lead to ordinals, and ordinals to everything else.

use std::ops::Range;

use fearless_simd::{Level, dispatch};

use tatami_runtime::Result;
use tatami_storage::View;

use super::bytes::ByteReader;
use super::impacts::TopImpacts;
use super::ints::Ints;
use super::sparse::SparseRows;
use super::{BLOCK, DenseRows, Impact, PADDING, Positions, TermInfo, damaged};
use crate::simd::{CandidateBatch, LANES, ScratchBuffer, low_bits, prefetch, set_bits};

/// In layout 2, a list of fewer postings is *tiny*. The header of a Rice code would cost it more than the code saves.
const TINY_BELOW: usize = 8;

/// What all the lists of an index have in common.
#[derive(Clone, Copy, Debug)]
pub(crate) struct IndexShape {
    pub rows: u32,
    pub fields: usize,
    /// A list of this many rows or more is a bitmap, unless it is one block.
    pub dense_from: u32,
    /// Whether it has layout 2: Rice codes, short headers, and a tighter dictionary.
    pub is_compact: bool,
    /// A bit for each field that has positions.
    pub positioned: u64,
    /// The field with the most tokens, which a [`ShortHeader`] need not name.
    pub main_field: usize,
}

impl IndexShape {
    pub(super) fn is_dense(&self, postings: usize) -> bool {
        postings > BLOCK && postings >= self.dense_from as usize
    }

    #[inline]
    pub(super) fn is_tiny(&self, postings: usize) -> bool {
        self.is_compact && postings < TINY_BELOW
    }

    #[inline]
    pub(super) fn has_rice_gaps(&self, postings: usize) -> bool {
        self.is_compact && postings >= TINY_BELOW
    }

    #[inline]
    pub(super) fn has_rice_counts(&self, postings: usize) -> bool {
        self.is_compact && postings > BLOCK
    }

    /// What is taken from a count to store it. In an index of one field no count is zero, so 1 is.
    pub(super) fn count_bias(&self) -> u32 {
        u32::from(self.fields == 1)
    }
}

/// The one byte that most tiny lists have for a header: the widths of their gaps and of their counts. Any other tiny list
/// has a 0, and then the usual header.
#[derive(Clone, Copy)]
pub(super) struct ShortHeader(pub u8);

impl ShortHeader {
    const GAP_WIDTHS: u8 = 33;

    /// What stands for the usual header of a list with one field, unless its counts are too wide.
    pub(super) fn of(header: &[u8]) -> Option<Self> {
        let &[gap_width, count_width] = header.last_chunk()?;
        count_width.checked_mul(Self::GAP_WIDTHS)?.checked_add(gap_width + 1).map(Self)
    }

    fn widths(self) -> Option<[u8; 2]> {
        self.0.checked_sub(1).map(|both| [both % Self::GAP_WIDTHS, both / Self::GAP_WIDTHS])
    }
}

/// Whether a list of this many postings in these fields ends with an *appendix*: for each field, its document frequency
/// there, and perhaps a list of that field alone.
pub(super) fn has_appendix(postings: usize, fields: u64) -> bool {
    postings > BLOCK && !fields.is_power_of_two()
}

#[derive(Clone, Copy)]
pub(crate) enum PostingRows<'a> {
    Sparse(SparseRows<'a>),
    Dense(DenseRows<'a>),
}

#[derive(Clone)]
pub(crate) struct PostingList<'a> {
    pub info: TermInfo,
    pub rows: PostingRows<'a>,
    pub top_impacts: TopImpacts,
    /// A bit for each field that the term occurs in.
    pub fields: u64,
    /// The counts in the first of those fields, and in the others. A list of one field so needs no allocation.
    counts: Ints<'a>,
    more_counts: Vec<Ints<'a>>,
    /// See [`has_appendix`]. Padding follows it.
    appendix: &'a [u8],
    pub(super) shape: IndexShape,
}

impl<'a> PostingList<'a> {
    /// Reads the list of `info` from the bytes at [`TermInfo::postings_range`].
    #[inline]
    pub(crate) fn read(bytes: &'a [u8], info: TermInfo, shape: IndexShape) -> Result<Self> {
        // The list's tables are found one from another, so without this their cache misses would come one after
        // another.
        (64..bytes.len().min(1024)).step_by(64).for_each(|at| prefetch(bytes, at));
        let mut reader = ByteReader::new(bytes, "a list");
        let count = info.doc_freq as usize;
        let short = if shape.is_tiny(count) { ShortHeader(reader.fixed::<1>()?[0]).widths() } else { None };
        let fields: u64 = if short.is_none() && shape.fields > 1 { reader.varint()? } else { 1 << shape.main_field };
        if fields == 0 || fields > low_bits(shape.fields) || !(1..=shape.rows).contains(&info.doc_freq) {
            return Err(damaged("a list"));
        }
        // The sizes of the counts come here, but are used only after the rows.
        let mut sizes = ByteReader::new(short.as_ref().map_or(reader.rest, |widths| widths), "a list");
        let gaps_size = if shape.is_dense(count) { None } else { Some(sizes.varint()?) };
        if short.is_none() {
            reader.rest = &reader.rest[reader.rest.len() - sizes.rest.len()..];
            set_bits(fields).try_for_each(|_| reader.varint::<u64>().map(drop))?;
        }
        let top_impacts = if count > BLOCK { TopImpacts::from_bytes(reader.fixed()?) } else { TopImpacts::NONE };
        let rows = match gaps_size {
            Some(size) => PostingRows::Sparse(SparseRows::read(&mut reader, size, count, shape)?),
            None => PostingRows::Dense(DenseRows::read(&mut reader, count, shape.rows)?),
        };
        let mut read_counts = || Ints::read(&mut reader, sizes.varint()?, count, shape.has_rice_counts(count));
        let counts = read_counts()?;
        let mut more_counts = Vec::new();
        for _ in 1..fields.count_ones() {
            more_counts.push(read_counts()?);
        }
        Ok(Self { info, rows, top_impacts, fields, counts, more_counts, appendix: reader.rest, shape })
    }

    /// The shortest list with all the postings in `field`, which is one of this list's; and the document frequency
    /// there, if the index has it. Only the term's whole list has positions.
    pub(crate) fn in_field(&self, field: usize) -> Result<(Self, Option<u32>)> {
        if !has_appendix(self.info.doc_freq as usize, self.fields) {
            return Ok((self.clone(), self.fields.is_power_of_two().then_some(self.info.doc_freq)));
        }
        let mut reader = ByteReader::new(self.appendix, "a list");
        for _ in 0..self.index_of_field(field) {
            reader.varint::<u32>()?;
            reader.bytes()?;
        }
        let rows: u32 = reader.varint()?;
        let size: usize = reader.varint()?;
        if size == 0 {
            return Ok((self.clone(), Some(rows)));
        }
        let own = Self::read(reader.take_padded(size)?, TermInfo { doc_freq: rows, ..self.info }, self.shape)?;
        if own.fields == 1 << field { Ok((own, Some(rows))) } else { Err(damaged("a field's list")) }
    }

    /// Puts the list's first rows within `rows` in `out`, with their ordinals: `limit` of them and at most a block
    /// more. Returns the row to go on from.
    pub(crate) fn scan(&self, level: Level, rows: Range<u32>, limit: usize, out: &mut CandidateBatch) -> Result<u32> {
        out.reserve(limit + BLOCK);
        match &self.rows {
            PostingRows::Sparse(sparse) => dispatch!(level, simd => sparse.scan(simd, rows, Impact(0), limit, out)),
            PostingRows::Dense(dense) => {
                Ok(dispatch!(level, simd => dense.scan(simd, rows, (dense.mask(), &[]), limit, out, |_| !0)))
            }
        }
    }

    /// Puts those of the ascending `rows` that the list has in `out`, with their ordinals and input indexes.
    pub(crate) fn locate(&self, level: Level, rows: &[u32], out: &mut CandidateBatch) -> Result<()> {
        out.reserve(rows.len());
        out.len = rows.len();
        out.rows[..rows.len()].copy_from_slice(rows);
        out.rows[rows.len()..][..LANES].fill(u32::MAX);
        match &self.rows {
            PostingRows::Sparse(sparse) => {
                dispatch!(level, simd => sparse.locate(simd, &out.rows, out.len, &mut out.ordinals))?
            }
            PostingRows::Dense(dense) => dispatch!(level, _ => dense.locate(rows, &mut out.ordinals)),
        }
        out.keep_located(level);
        Ok(())
    }

    /// How many of its rows come before `row`.
    pub(crate) fn rank(&self, level: Level, row: u32) -> Result<u32> {
        if row == 0 {
            return Ok(0);
        }
        let mut next = CandidateBatch::new();
        self.scan(level, row..self.shape.rows, 1, &mut next)?;
        Ok(if next.len > 0 { next.ordinals[0] } else { self.info.doc_freq })
    }

    /// Tells this list from every other of its index.
    pub(crate) fn identity(&self) -> (u64, u64) {
        (self.info.offset, self.fields)
    }

    /// The index of `field` among the fields that the list has.
    fn index_of_field(&self, field: usize) -> usize {
        (self.fields & low_bits(field)).count_ones() as usize
    }

    fn counts_in(&self, field: usize) -> &Ints<'a> {
        match self.index_of_field(field) {
            0 => &self.counts,
            index => &self.more_counts[index - 1],
        }
    }

    /// Starts to load the counts in `field` at the batch's ordinals.
    pub(crate) fn prefetch_counts(&self, field: usize, batch: &CandidateBatch) {
        let counts = self.counts_in(field);
        batch.ordinals[..batch.len]
            .iter()
            .step_by(LANES)
            .for_each(|&ordinal| counts.prefetch(ordinal as usize / BLOCK));
    }

    /// Puts the count in `field`, which is one of the list's, at each of the batch's ordinals in `out`.
    pub(crate) fn counts(&self, level: Level, field: usize, batch: &CandidateBatch, out: &mut ScratchBuffer<u32>) {
        out.reserve(batch.len);
        let counts = self.counts_in(field);
        dispatch!(level, simd => counts.gather(simd, &batch.ordinals, batch.len, self.shape.count_bias(), out));
    }

    /// A bit for each of the list's fields that has positions.
    pub(crate) fn positioned(&self) -> u64 {
        self.fields & self.shape.positioned
    }

    /// The positions in `field`, which is one of those, given the bytes at [`TermInfo::positions_range`].
    pub(crate) fn positions(&self, bytes: &'a [u8], field: usize) -> Result<Positions<'a>> {
        let postings = self.info.doc_freq as usize;
        let mut reader = ByteReader::new(bytes, "a list's positions");
        Ok(Positions {
            starts: reader.array(self.position_blocks(self.positioned()) - 1)?,
            earlier_blocks: self.position_blocks(self.positioned() & low_bits(field)),
            data: reader.rest,
            postings,
            counts: *self.counts_in(field),
            count_bias: self.shape.count_bias(),
        })
    }

    /// How many blocks of positions it has in these fields.
    fn position_blocks(&self, fields: u64) -> usize {
        (self.info.doc_freq as usize).div_ceil(BLOCK) * fields.count_ones() as usize
    }

    /// Reads just the blocks of positions in `field` that hold the ascending `ordinals`. `out` gets bytes that
    /// [`PostingList::positions`] takes for the whole, and that are right for those ordinals.
    #[cold]
    pub(crate) fn gather_positions(
        &self,
        view: &View,
        field: usize,
        ordinals: &[u32],
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let whole = self.info.positions_range();
        let table_bytes = 4 * (self.position_blocks(self.positioned()) - 1);
        let data = whole.start.saturating_add(table_bytes as u64)..self.info.end();
        if data.start > data.end {
            return Err(damaged("a list's positions"));
        }
        let table = view.get(whole.start..data.start)?;
        let start_of = |block: usize| match block.checked_sub(1).map(|entry| table.as_chunks().0.get(entry)) {
            None => data.start,
            Some(Some(&start)) => data.end.min(data.start + u64::from(u32::from_le_bytes(start))),
            Some(None) => data.end,
        };
        let earlier_blocks = self.position_blocks(self.positioned() & low_bits(field));
        let mut blocks: Vec<usize> =
            ordinals.iter().map(|&ordinal| earlier_blocks + ordinal as usize / BLOCK).collect();
        blocks.dedup();
        let ranges: Vec<_> = blocks.iter().map(|&block| start_of(block)..start_of(block + 1)).collect();
        view.prefetch(&ranges)?;

        out.clear();
        out.resize(table_bytes, 0);
        for (block, range) in blocks.into_iter().zip(ranges) {
            let start = u32::try_from(out.len() - table_bytes).map_err(|_| damaged("a list's positions"))?;
            if let Some(entry) =
                block.checked_sub(1).and_then(|entry| out[..table_bytes].as_chunks_mut().0.get_mut(entry))
            {
                *entry = start.to_le_bytes();
            }
            out.extend_from_slice(view.get(range)?);
        }
        out.extend([0; PADDING]);
        Ok(())
    }
}
