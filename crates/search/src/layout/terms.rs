//! Reads an index back term by term, as its writer was given it.
#![expect(clippy::cast_possible_truncation, reason = "fields number at most 64, and offsets are within a buffer")]

use std::collections::VecDeque;

use fearless_simd::{Level, dispatch};
use tatami_runtime::Result;
use tatami_storage::{Paged, View};

use super::pairs::MARK;
use super::{
    BLOCK, BodyRegion, IndexHead, PADDING, PositionSpan, Positions, PostingList, Postings, TermDictionary, TermInfo,
    damaged,
};
use crate::simd::{CandidateBatch, ScratchBuffer, set_bits};

/// How many bytes of lists are read at a time. A rule of thumb: a merge holds this much for each index and thread.
const READ_AHEAD: u64 = 1 << 20;
/// How many positions are handed over at a time: few enough to stay in the cache.
const PIECE_POSITIONS: usize = 2048;

pub(crate) struct TermStream<'a> {
    head: &'a IndexHead,
    paged: &'a Paged,
    view: View,
    next_block: u64,
    /// The rest of the block that was read last.
    waiting: VecDeque<(Vec<u8>, TermInfo)>,
    /// Where to start, until the first term has been reached.
    from: Option<Vec<u8>>,
    term: Vec<u8>,
    info: TermInfo,
    /// Lists are read past the cache, since they are needed once.
    lists: Vec<u8>,
    lists_offset: u64,
    /// No list that will be asked for lies past this.
    lists_end: u64,
    piece: PostingsBuffer,
}

/// What a list has in one field, for a batch of its rows.
enum FieldPostings<'a> {
    Positions(Positions<'a>, ScratchBuffer<PositionSpan>),
    Counts(ScratchBuffer<u32>),
}

#[derive(Default)]
struct PostingsBuffer {
    rows: Vec<u32>,
    fields: Vec<u8>,
    counts: Vec<u32>,
    positioned: u64,
    positions: Vec<u32>,
}

impl<'a> TermStream<'a> {
    /// Stands before the first term that is `from` or later. Terms up to `to` are read ahead.
    pub(crate) fn new(head: &'a IndexHead, paged: &'a Paged, from: &[u8], to: &[u8]) -> Result<Self> {
        let view = paged.view();
        let dictionary = TermDictionary::new(head, &view);
        let next_block = dictionary.first_block(from)?;
        let all = head.range(BodyRegion::Lists).end;
        let lists_end = dictionary.lists_after(to)?.map_or(all, |end| end.min(all));
        Ok(Self {
            head,
            paged,
            view,
            next_block,
            waiting: VecDeque::new(),
            from: Some(from.into()),
            term: Vec::new(),
            info: TermInfo::default(),
            lists: Vec::new(),
            lists_offset: 0,
            lists_end,
            piece: PostingsBuffer::default(),
        })
    }

    /// Moves to the next term, if there is one.
    pub(crate) fn advance(&mut self) -> Result<bool> {
        let dictionary = TermDictionary::new(self.head, &self.view);
        while self.waiting.is_empty() && self.next_block < dictionary.blocks() {
            dictionary.read_ahead(self.next_block)?;
            dictionary.visit_block(self.next_block, |term, info| {
                if self.from.as_deref().is_none_or(|from| term >= from) {
                    self.waiting.push_back((term.into(), info));
                }
            })?;
            self.next_block += 1;
        }
        let Some((term, info)) = self.waiting.pop_front_if(|(term, _)| term.first() != Some(&MARK)) else {
            return Ok(false);
        };
        if self.from.take().is_none() && (term <= self.term || info.offset != self.info.end()) {
            return Err(damaged("the dictionary"));
        }
        self.term = term;
        self.info = info;
        Ok(true)
    }

    pub(crate) fn term(&self) -> &[u8] {
        &self.term
    }

    /// Shows the term's postings to `visit`, a piece at a time.
    pub(crate) fn read(&mut self, visit: &mut dyn FnMut(Postings)) -> Result<()> {
        let info = self.info;
        let shape = self.head.shape;
        let level = Level::new();
        let end = info.positions_range().end;
        if info.offset < self.lists_offset || end > self.lists_offset + self.lists.len() as u64 {
            let ahead = info.offset.saturating_add(READ_AHEAD).min(self.lists_end + PADDING as u64);
            self.lists = self.paged.read(info.offset..end.max(ahead))?;
            self.lists_offset = info.offset;
        }
        let bytes = &self.lists[(info.offset - self.lists_offset) as usize..(end - self.lists_offset) as usize];
        let list = PostingList::read(bytes, info, shape)?;
        let mut fields = Vec::new();
        for field in set_bits(list.fields) {
            let stored = if list.positioned() >> field & 1 != 0 {
                let positions = list.positions(&bytes[info.postings_bytes as usize..], field)?;
                FieldPostings::Positions(positions, ScratchBuffer::new(0))
            } else {
                FieldPostings::Counts(ScratchBuffer::new(0))
            };
            fields.push((field as u8, stored));
        }
        self.piece.positioned = shape.positioned;
        // A position takes at least one bit, so `unread` bounds the work that damaged counts can cause.
        let mut batch = CandidateBatch::new();
        let mut from = 0;
        let mut unread = info.positions_bytes as usize * 8;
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
                        FieldPostings::Counts(counts) if counts[at] > 0 => self.piece.add(row, *field, counts[at], &[], visit),
                        FieldPostings::Positions(positions, spans) if spans[at].count > 0 => {
                            let mut last = None;
                            positions.visit(simd, spans[at], #[inline(always)] |some| {
                                ascends &= last < some.first().copied() && some.is_sorted_by(|a, b| a < b);
                                last = some.last().copied();
                                self.piece.add(row, *field, some.len() as u32, some, visit);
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
        self.piece.hand_over(visit);
        Ok(())
    }
}

impl PostingsBuffer {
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
