//! Reads one term's list: its rows, its count in each field, and its positions.
//!
//! A posting is known by its *place*, its number in the list. Rows lead to places, and places to everything else.

use std::ops::Range;

use fearless_simd::{Level, dispatch};

use tatami_runtime::Result;

use super::bounds::Summary;
use super::bytes::Reader;
use super::column::Column;
use super::sparse::Sparse;
use super::{BLOCK, Bound, Dense, Entry, Positions, damaged, set_bits};
use crate::vector::{Batch, Buffer, LANES, low_bits, prefetch};

/// What all the lists of an index have in common.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shape {
    pub rows: u32,
    pub fields: usize,
    /// A list of this many rows or more is a bitmap, unless it is one block.
    pub dense_from: u32,
}

impl Shape {
    pub(super) fn is_dense(&self, postings: usize) -> bool {
        postings > BLOCK && postings >= self.dense_from as usize
    }

    /// What is taken from a count to store it. With one field, none is zero.
    pub(super) fn count_bias(&self) -> u32 {
        u32::from(self.fields == 1)
    }
}

/// Whether a list of this many postings in these fields ends with what it knows of each field alone.
pub(super) fn has_appendix(postings: usize, fields: u64) -> bool {
    postings > BLOCK && !fields.is_power_of_two()
}

#[derive(Clone, Copy)]
pub(crate) enum Rows<'a> {
    Sparse(Sparse<'a>),
    Dense(Dense<'a>),
}

#[derive(Clone)]
pub(crate) struct List<'a> {
    pub entry: Entry,
    pub rows: Rows<'a>,
    pub summary: Summary,
    /// A bit for each field that the term occurs in.
    pub fields: u64,
    /// The counts in the first of them, and in the others.
    counts: Column<'a>,
    more_counts: Vec<Column<'a>>,
    /// Padded.
    appendix: &'a [u8],
    shape: Shape,
}

impl<'a> List<'a> {
    /// Reads the list of `entry` from the bytes at [`Entry::postings_range`].
    #[inline]
    pub(crate) fn read(bytes: &'a [u8], entry: Entry, shape: Shape) -> Result<Self> {
        // Each table of a list leads to the next, so their cache misses would come one after another.
        (64..bytes.len().min(1024)).step_by(64).for_each(|at| prefetch(bytes, at));
        let (mut reader, count) = (Reader::new(bytes, "a list"), entry.rows as usize);
        let fields: u64 = if shape.fields > 1 { reader.varint()? } else { 1 };
        if fields == 0 || fields > low_bits(shape.fields) || !(1..=shape.rows).contains(&entry.rows) {
            return Err(damaged("a list"));
        }
        let gaps_size = if shape.is_dense(count) { None } else { Some(reader.varint()?) };
        let mut sizes = Reader::new(reader.rest, "a list");
        set_bits(fields).try_for_each(|_| reader.varint::<u64>().map(drop))?;
        let summary = if count > BLOCK { Summary::from_bytes(reader.fixed()?) } else { Summary::NONE };
        let rows = match gaps_size {
            Some(size) => Rows::Sparse(Sparse::read(&mut reader, size, count, shape.rows)?),
            None => Rows::Dense(Dense::read(&mut reader, count, shape.rows)?),
        };
        let mut column = || Column::read(&mut reader, sizes.varint()?, count);
        let (counts, mut more_counts) = (column()?, Vec::new());
        for _ in 1..fields.count_ones() {
            more_counts.push(column()?);
        }
        Ok(Self { entry, rows, summary, fields, counts, more_counts, appendix: reader.rest, shape })
    }

    /// The shortest list with all the postings in `field`, which is one of this list's; and how many they are, if the
    /// index says so. Only the term's whole list has positions.
    pub(crate) fn in_field(&self, field: usize) -> Result<(Self, Option<u32>)> {
        if !has_appendix(self.entry.rows as usize, self.fields) {
            return Ok((self.clone(), self.fields.is_power_of_two().then_some(self.entry.rows)));
        }
        let mut reader = Reader::new(self.appendix, "a list");
        for _ in 0..self.place_of_field(field) {
            reader.varint::<u32>()?;
            reader.bytes()?;
        }
        let (rows, size): (u32, usize) = (reader.varint()?, reader.varint()?);
        if size == 0 {
            return Ok((self.clone(), Some(rows)));
        }
        let own = Self::read(reader.take_padded(size)?, Entry { rows, ..self.entry }, self.shape)?;
        if own.fields == 1 << field { Ok((own, Some(rows))) } else { Err(damaged("a field's list")) }
    }

    /// Puts the list's first rows within `rows` in `out`, with their places: `limit` of them and at most a block more.
    /// Returns the row to go on from.
    pub(crate) fn scan(&self, level: Level, rows: Range<u32>, limit: usize, out: &mut Batch) -> Result<u32> {
        out.reserve(limit + BLOCK);
        match &self.rows {
            Rows::Sparse(sparse) => dispatch!(level, simd => sparse.scan(simd, rows, Bound(0), limit, out)),
            Rows::Dense(dense) => {
                Ok(dispatch!(level, simd => dense.scan(simd, rows, (dense.mask(), &[]), limit, out, |_| !0)))
            }
        }
    }

    /// Puts those of the ascending `rows` that the list has in `out`, with their places and slots.
    pub(crate) fn locate(&self, level: Level, rows: &[u32], out: &mut Batch) -> Result<()> {
        out.reserve(rows.len());
        out.len = rows.len();
        out.rows[..rows.len()].copy_from_slice(rows);
        out.rows[rows.len()..][..LANES].fill(u32::MAX);
        match &self.rows {
            Rows::Sparse(sparse) => dispatch!(level, simd => sparse.locate(simd, &out.rows, out.len, &mut out.places))?,
            Rows::Dense(dense) => dispatch!(level, _ => dense.locate(rows, &mut out.places)),
        }
        out.keep_placed(level);
        Ok(())
    }

    /// Tells this list from every other of its index.
    pub(crate) fn identity(&self) -> (u64, u64) {
        (self.entry.offset, self.fields)
    }

    fn place_of_field(&self, field: usize) -> usize {
        (self.fields & low_bits(field)).count_ones() as usize
    }

    fn column(&self, field: usize) -> &Column<'a> {
        self.place_of_field(field).checked_sub(1).map_or(&self.counts, |more| &self.more_counts[more])
    }

    /// Starts to load the counts in `field` at the batch's places.
    pub(crate) fn prefetch_counts(&self, field: usize, batch: &Batch) {
        let column = self.column(field);
        batch.places[..batch.len].iter().step_by(LANES).for_each(|&place| column.prefetch(place as usize / BLOCK));
    }

    /// Puts the count in `field`, which is one of the list's, at each of the batch's places in `out`.
    pub(crate) fn counts(&self, level: Level, field: usize, batch: &Batch, out: &mut Buffer<u32>) {
        out.reserve(batch.len);
        let column = self.column(field);
        dispatch!(level, simd => column.gather(simd, &batch.places, batch.len, self.shape.count_bias(), out));
    }

    /// The positions in `field`, which is one of the list's, given the bytes at [`Entry::positions_range`].
    pub(crate) fn positions(&self, bytes: &'a [u8], field: usize) -> Result<Positions<'a>> {
        let (postings, place) = (self.entry.rows as usize, self.place_of_field(field));
        let (blocks, mut reader) = (postings.div_ceil(BLOCK), Reader::new(bytes, "a list's positions"));
        Ok(Positions {
            starts: reader.array(blocks * (1 + self.more_counts.len()) - 1)?,
            earlier_blocks: blocks * place,
            data: reader.rest,
            postings,
            counts: *self.column(field),
            count_bias: self.shape.count_bias(),
        })
    }
}
