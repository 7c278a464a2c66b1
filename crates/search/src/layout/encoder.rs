//! Writes one term's posting list: the counterpart of [`super::PostingList`].

use std::sync::Arc;

use tatami_runtime::{Error, Result, varint};

use super::bytes::put_bytes;
use super::impacts::TopImpacts;
use super::ints::IntsWriter;
use super::list::{ShortHeader, has_appendix};
use super::positions::{MAX_BLOCK_BYTES, PositionWriter};
use super::{BLOCK, IndexShape, Normaliser, Norms, Postings, TermInfo, damaged, dense, sparse};
use crate::simd::set_bits;

/// Encodes lists one after another. It packs counts and positions as they come, and holds each posting's row and `tf`
/// until the list ends.
#[derive(Clone)]
pub(super) struct ListEncoder {
    pub shape: IndexShape,
    pub norms: Arc<Norms>,
    normalisers: Vec<Normaliser>,
    /// The fields that may get lists of their own.
    short_fields: u64,
    rows: Vec<u32>,
    /// The bits of each row's `tf`.
    tfs: Vec<u32>,
    gaps: IntsWriter,
    fields: Vec<FieldEncoder>,
    /// The fields that the list has so far, and those that its open block has.
    in_list: u64,
    in_block: u64,
}

#[derive(Clone)]
struct FieldEncoder {
    /// Those of the open block.
    counts: [u32; BLOCK],
    packed_counts: IntsWriter,
    positions: PositionWriter,
    has_positions: bool,
    /// How many rows have the term in this field.
    rows: usize,
    /// In a short field, those rows and their counts.
    own: Vec<(u32, u32)>,
}

impl ListEncoder {
    /// An encoder for lists of this shape, whose impacts are computed with `normalisers`.
    pub(super) fn new(shape: IndexShape, norms: Arc<Norms>, normalisers: Vec<Normaliser>, short_fields: u64) -> Self {
        let field = FieldEncoder {
            counts: [0; BLOCK],
            packed_counts: IntsWriter::default(),
            positions: PositionWriter::default(),
            has_positions: false,
            rows: 0,
            own: Vec::new(),
        };
        Self {
            shape,
            norms,
            normalisers,
            short_fields,
            rows: Vec::new(),
            tfs: Vec::new(),
            gaps: IntsWriter::default(),
            fields: vec![field; shape.fields],
            in_list: 0,
            in_block: 0,
        }
    }

    /// Adds postings that follow those added before. In a field, a list has positions for all of its entries or for
    /// none.
    #[inline]
    pub(super) fn add(&mut self, postings: Postings) {
        let mut positions = postings.positions;
        for ((&row, &number), &count) in postings.rows.iter().zip(postings.fields).zip(postings.counts) {
            if self.rows.last() != Some(&row) {
                if self.rows.len().is_multiple_of(BLOCK) {
                    self.end_block();
                }
                self.rows.push(row);
            }
            let field = &mut self.fields[usize::from(number)];
            let at = (self.rows.len() - 1) % BLOCK;
            self.in_block |= 1 << number;
            field.counts[at] = field.counts[at].saturating_add(count);
            if postings.positioned >> number & 1 != 0
                && let Some(own) = positions.split_off(..count as usize)
                && self.shape.positioned >> number & 1 != 0
            {
                field.positions.add(at, own);
                field.has_positions = true;
            }
        }
    }

    fn end_block(&mut self) {
        let block = self.tfs.len() / BLOCK;
        let rows = &self.rows[self.tfs.len()..];
        let mut tfs = [0f32; BLOCK];
        let mut row_lengths = [0f32; BLOCK];
        for number in set_bits(self.in_block) {
            let field = &mut self.fields[number];
            let normaliser = self.normalisers[number];
            let counts = &mut field.counts[..rows.len()];
            // Only a list of more than one block has impacts, or an appendix.
            if self.rows.len() >= BLOCK {
                self.norms.field(number).gather(rows, &mut row_lengths);
                for ((tf, &count), &length) in tfs.iter_mut().zip(&*counts).zip(&row_lengths) {
                    *tf += normaliser.tf(count, length);
                }
                field.rows += counts.iter().filter(|&&count| count > 0).count();
                if self.short_fields >> number & 1 != 0 {
                    field.own.extend(rows.iter().copied().zip(counts.iter().copied()).filter(|&(_, count)| count > 0));
                }
            }
            if field.has_positions {
                field.positions.end_block(block, counts);
            }
            counts.iter_mut().for_each(|count| *count = count.saturating_sub(self.shape.count_bias()));
            field.packed_counts.put(block, counts);
            counts.fill(0);
        }
        self.tfs.extend(tfs[..rows.len()].iter().map(|tf| tf.to_bits()));
        self.in_list |= std::mem::take(&mut self.in_block);
    }

    /// Appends the list to `out`, unless it is empty, and starts a new one. The offset that it returns is within `out`.
    pub(super) fn finish(&mut self, out: &mut Vec<u8>) -> Result<Option<TermInfo>> {
        let Some(&last) = self.rows.last() else { return Ok(None) };
        if last >= self.shape.rows || !self.rows.is_sorted() {
            return Err(damaged("a list's rows"));
        }
        self.end_block();
        let offset = out.len();
        let rows = u32::try_from(self.rows.len()).map_err(|_| too_long())?;
        self.write_postings(out);
        self.write_appendix(out)?;
        let postings = out.len() - offset;
        self.write_positions(out)?;
        let positions = out.len() - offset - postings;
        self.rows.clear();
        self.tfs.clear();
        self.in_list = 0;
        let postings_bytes = u32::try_from(postings).map_err(|_| too_long())?;
        let positions_bytes = u32::try_from(positions).map_err(|_| too_long())?;
        Ok(Some(TermInfo { offset: offset as u64, doc_freq: rows, postings_bytes, positions_bytes }))
    }

    fn write_postings(&mut self, out: &mut Vec<u8>) {
        let count = self.rows.len();
        let shape = self.shape;
        let is_dense = shape.is_dense(count);
        let header = out.len();
        if self.shape.fields > 1 {
            varint::write(out, self.in_list);
        }
        if !is_dense {
            sparse::pack_gaps(&self.rows, &mut self.gaps);
            self.gaps.write_size(count, shape.has_rice_gaps(count), out);
        }
        set_bits(self.in_list)
            .for_each(|field| self.fields[field].packed_counts.write_size(count, shape.has_rice_counts(count), out));
        if shape.is_tiny(count) {
            let short = ShortHeader::of(&out[header..]).filter(|_| self.in_list == 1 << shape.main_field);
            let replaced = header..if short.is_some() { out.len() } else { header };
            out.splice(replaced, [short.map_or(0, |short| short.0)]);
        }
        if count > BLOCK {
            // The top impacts come first, but are filled in last, since finding them reorders `tfs`.
            let top_impacts = out.len()..out.len() + 8;
            out.resize(top_impacts.end, 0);
            if is_dense {
                dense::write(&self.rows, &self.tfs, self.shape.rows, out);
            } else {
                sparse::write_skips(&self.rows, &self.tfs, out);
            }
            out[top_impacts].copy_from_slice(&TopImpacts::of(&mut self.tfs).to_bytes());
        }
        if !is_dense {
            self.gaps.finish(count, shape.has_rice_gaps(count), out);
        }
        set_bits(self.in_list)
            .for_each(|field| self.fields[field].packed_counts.finish(count, shape.has_rice_counts(count), out));
    }

    #[expect(clippy::cast_possible_truncation, reason = "fields number at most 64")]
    fn write_appendix(&mut self, out: &mut Vec<u8>) -> Result<()> {
        for number in set_bits(self.in_list) {
            let field = &mut self.fields[number];
            let rows = std::mem::take(&mut field.rows);
            let own = std::mem::take(&mut field.own);
            if !has_appendix(self.rows.len(), self.in_list) {
                continue;
            }
            let mut list = Vec::new();
            // With most of the term's rows, a field is searched about as quickly in the term's list.
            if !own.is_empty() && 2 * rows <= self.rows.len() {
                let mut encoder = Self::new(self.shape, self.norms.clone(), self.normalisers.clone(), 0);
                for (row, count) in own {
                    encoder.add(Postings {
                        rows: &[row],
                        fields: &[number as u8],
                        counts: &[count],
                        positioned: 0,
                        positions: &[],
                    });
                }
                encoder.finish(&mut list)?;
            }
            varint::write(out, rows as u64);
            put_bytes(out, &list);
        }
        Ok(())
    }

    fn write_positions(&mut self, out: &mut Vec<u8>) -> Result<()> {
        let blocks = self.rows.len().div_ceil(BLOCK);
        let mut before = 0;
        for (index, field) in set_bits(self.in_list & self.shape.positioned).enumerate() {
            if !std::mem::take(&mut self.fields[field].has_positions) {
                continue;
            }
            let PositionWriter { starts, data, .. } = &mut self.fields[field].positions;
            starts.resize(blocks + 1, data.len());
            // The very first block starts at 0, which is not stored.
            for block in starts.windows(2).skip(usize::from(index == 0)) {
                out.extend(u32::try_from(before + block[0]).map_err(|_| too_long())?.to_le_bytes());
            }
            if starts.windows(2).any(|block| block[1] - block[0] > MAX_BLOCK_BYTES) {
                return Err(too_long());
            }
            starts.clear();
            before += data.len();
        }
        set_bits(self.in_list).for_each(|field| out.append(&mut self.fields[field].positions.data));
        Ok(())
    }
}

fn too_long() -> Error {
    Error::limit("one word's positions take more than 4 GiB of the index, or 512 MiB in 64 rows")
        .with_hint("split the rows over several files")
}
