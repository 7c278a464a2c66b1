//! Reads a whole posting list back, as its writer was given it.
#![expect(clippy::cast_possible_truncation, reason = "fields number at most 64, and positions come a few at a time")]

use fearless_simd::{Level, dispatch};
use tatami_runtime::Result;

use super::{BLOCK, PositionSpan, Positions, PostingList, Postings, damaged};
use crate::simd::{CandidateBatch, ScratchBuffer, set_bits};

/// How many positions are handed over at a time: few enough to stay in the cache.
const PIECE_POSITIONS: usize = 2048;

/// What a list has in one field, for a batch of its rows.
enum FieldPostings<'a> {
    Positions(Positions<'a>, ScratchBuffer<PositionSpan>),
    Counts(ScratchBuffer<u32>),
}

/// Holds the postings that have not been handed over yet.
#[derive(Default)]
pub(super) struct ListReader {
    rows: Vec<u32>,
    fields: Vec<u8>,
    counts: Vec<u32>,
    positioned: u64,
    positions: Vec<u32>,
}

impl ListReader {
    /// Shows the postings of `list` to `visit`, a piece at a time. They have positions if the bytes of those are given.
    pub(super) fn read<'a>(
        &mut self,
        list: &PostingList<'a>,
        positions: Option<&'a [u8]>,
        visit: &mut dyn FnMut(Postings),
    ) -> Result<()> {
        let shape = list.shape;
        let level = Level::new();
        let mut fields = Vec::new();
        for field in set_bits(list.fields) {
            let stored = match positions.filter(|_| list.positioned() >> field & 1 != 0) {
                Some(bytes) => FieldPostings::Positions(list.positions(bytes, field)?, ScratchBuffer::new(0)),
                None => FieldPostings::Counts(ScratchBuffer::new(0)),
            };
            fields.push((field as u8, stored));
        }
        self.positioned = if positions.is_some() { shape.positioned } else { 0 };
        // A position takes at least one bit, so `unread` bounds the work that damaged counts can cause.
        let mut batch = CandidateBatch::new();
        let mut from = 0;
        let mut unread = list.info.positions_bytes as usize * 8;
        while from < shape.rows {
            from = list.scan(level, from..shape.rows, BLOCK, &mut batch)?;
            for (field, stored) in &mut fields {
                match stored {
                    FieldPostings::Counts(counts) => list.counts(level, usize::from(*field), &batch, counts),
                    FieldPostings::Positions(positions, spans) => {
                        positions.spans(level, &batch.ordinals[..batch.len], spans)?;
                        let count = spans[..batch.len].iter().map(|span| span.count as usize).sum();
                        unread = unread.checked_sub(count).ok_or_else(|| damaged("a list's positions"))?;
                    }
                }
            }
            let mut ascends = true;
            dispatch!(level, simd => for (at, &row) in batch.rows().iter().enumerate() {
                for (field, stored) in &fields {
                    match stored {
                        FieldPostings::Counts(counts) if counts[at] > 0 => self.add(row, *field, counts[at], &[], visit),
                        FieldPostings::Positions(positions, spans) if spans[at].count > 0 => {
                            let mut last = None;
                            positions.visit(simd, spans[at], #[inline(always)] |some| {
                                ascends &= last < some.first().copied() && some.is_sorted_by(|a, b| a < b);
                                last = some.last().copied();
                                self.add(row, *field, some.len() as u32, some, visit);
                            });
                        }
                        _ => {}
                    }
                }
            });
            if !ascends {
                return Err(damaged("a list's positions"));
            }
        }
        self.hand_over(visit);
        Ok(())
    }

    #[inline]
    fn add(&mut self, row: u32, field: u8, count: u32, positions: &[u32], visit: &mut dyn FnMut(Postings)) {
        self.rows.push(row);
        self.fields.push(field);
        self.counts.push(count);
        self.positions.extend(positions.iter().copied());
        if self.positions.len().max(self.rows.len()) >= PIECE_POSITIONS {
            self.hand_over(visit);
        }
    }

    fn hand_over(&mut self, visit: &mut dyn FnMut(Postings)) {
        let Self { rows, fields, counts, positioned, positions } = self;
        visit(Postings { rows, fields, counts, positioned: *positioned, positions });
        rows.clear();
        counts.clear();
        positions.clear();
        fields.clear();
    }
}
