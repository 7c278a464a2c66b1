//! Matches words at consecutive positions.
//!
//! Positions are the dearest thing to read, so they come last. A phrase occurs no more often than any of its words or
//! pairs, so each of their lists first rules out the rows where it is missing or scores too little.
#![expect(clippy::cast_possible_truncation, reason = "a row has fewer than 2^32 positions")]

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, u32x16};
use smallvec::SmallVec;
use tatami_runtime::Result;
use tatami_storage::View;

use super::matcher::{Ask, Context};
use super::word::Word;
use crate::layout::{List, Positions, Span, set_bits};
use crate::vector::{Batch, Buffer, LANES, MATCHED, Mask, low_bits};

pub(super) struct Phrase<'a> {
    /// Lists that have every row that the phrase has, shortest first. They score with the phrase's idf.
    filters: Vec<Word<'a>>,
    /// Each word's list and its place in the phrase, shortest first.
    words: Vec<(List<'a>, u32)>,
    view: &'a View,
    fields: u64,
    pub bound: f32,
}

/// The places where the phrase may yet be, in one field of some rows.
struct Anchors {
    /// Positions of the first word that was read.
    positions: Buffer<u32>,
    /// By slot, the start and the end of a row's among them.
    ranges: Buffer<[usize; 2]>,
    /// The rows that still have any, with their slots.
    live: Batch,
    found: Batch,
    spans: Buffer<Span>,
}

impl<'a> Phrase<'a> {
    /// The phrase of `words`, unless it can be in no field.
    pub(super) fn new(words: Vec<List<'a>>, mut filters: Vec<Word<'a>>, view: &'a View) -> Option<Self> {
        filters.sort_unstable_by_key(|filter| (filter.list.entry.rows, filter.list.entry.offset));
        filters.dedup_by_key(|filter| filter.list.entry.offset);
        let fields = filters.iter().fold(!0, |fields, filter| fields & filter.fields);
        let fields = words.iter().fold(fields, |fields, word| fields & word.fields);
        let bound = filters.iter().map(|filter| filter.bound).reduce(f32::min)?;
        let mut words: Vec<_> = words.into_iter().zip(0..).collect();
        words.sort_by_key(|(list, _)| list.entry.positions);
        (fields != 0).then_some(Self { filters, words, view, fields, bound })
    }

    pub(super) fn lead(&self) -> &Word<'a> {
        &self.filters[0]
    }

    pub(super) fn scan(&self, context: &Context, ask: &Ask, out: &mut Batch) -> Result<u32> {
        let mut masks: SmallVec<[Mask; 8]> = ask.masks.into();
        masks.extend(self.filters[1..].iter().filter_map(|filter| Some(filter.dense()?.mask())));
        let is_bounded = ask.floor > 0.0;
        let filtering = if is_bounded { *context } else { context.unscored() };
        let next = self.lead().scan(&filtering, &Ask { masks: &masks, helpers: &[], ..ask.clone() }, out)?;
        let mut found = Batch::new();
        for filter in self.filters[1..].iter().filter(|filter| is_bounded || filter.dense().is_none()) {
            filter.probe(&filtering, out.rows(), &mut found)?;
            if is_bounded {
                found.keep_at_least(context.level, ask.floor);
            }
            out.keep_found(&found, f32::min);
        }
        self.verify(context, out)?;
        out.keep_at_least(context.level, ask.floor.max(MATCHED));
        Ok(next)
    }

    pub(super) fn probe(&self, context: &Context, rows: &[u32], out: &mut Batch) -> Result<()> {
        out.start_from(rows);
        let mut found = Batch::new();
        for filter in &self.filters {
            filter.probe(&context.unscored(), out.rows(), &mut found)?;
            out.keep_found(&found, f32::min);
        }
        self.verify(context, out)?;
        out.keep_at_least(context.level, MATCHED);
        Ok(())
    }

    /// Scores the rows of `batch`, which have all the words, by their positions.
    fn verify(&self, context: &Context, batch: &mut Batch) -> Result<()> {
        if batch.len == 0 {
            return Ok(());
        }
        let (positions, ranges, spans) = (Buffer::new(0), Buffer::new(batch.len), Buffer::new(0));
        let mut anchors = Anchors { positions, ranges, live: Batch::new(), found: Batch::new(), spans };
        batch.scores[..batch.len].fill(0.0);
        for field in set_bits(self.fields) {
            self.find(context, field, batch.rows(), &mut anchors)?;
            let (live, tfs) = (&mut anchors.live, &mut *batch.scores);
            let scoring = context.scoring.map(|scoring| &scoring.fields[field]);
            if let Some(scoring) = scoring {
                scoring.lengths.gather(&live.rows[..live.len], &mut live.scores);
            }
            for (&slot, &length) in live.slots[..live.len].iter().zip(&*live.scores) {
                let [start, end] = anchors.ranges[slot as usize];
                tfs[slot as usize] += scoring.map_or(1.0, |scoring| scoring.norm.tf((end - start) as u32, length));
            }
        }
        let curve = self.lead().curve;
        batch.scores[..batch.len].iter_mut().for_each(|tf| *tf = curve.score(*tf));
        Ok(())
    }

    /// Leaves in `anchors` the occurrences of the phrase in one field of `rows`.
    fn find(&self, context: &Context, field: usize, rows: &[u32], anchors: &mut Anchors) -> Result<()> {
        let (level, (first, first_offset)) = (context.level, &self.words[0]);
        let Anchors { positions, ranges, live, found, spans } = anchors;
        first.locate(level, rows, live)?;
        if !first.fields.is_power_of_two() {
            first.counts(level, field, live, positions);
            keep_counted(live, positions);
        }
        self.positions(first, field)?.decode(level, &live.places[..live.len], spans, positions)?;
        let mut end = 0;
        for (&slot, span) in live.slots[..live.len].iter().zip(&**spans) {
            ranges[slot as usize] = [end, end + span.count as usize];
            end += span.count as usize;
        }
        for (list, offset) in &self.words[1..] {
            if live.len == 0 {
                break;
            }
            context.cancel.check()?;
            let word = self.positions(list, field)?;
            list.locate(level, live.rows(), found)?;
            word.spans(level, &found.places[..found.len], spans)?;
            let (shifts, spans, ranges) = ([*first_offset, *offset], &spans[..found.len], &mut **ranges);
            live.len = dispatch!(level, simd => {
                let (rows, slots, positions) = (&mut *live.rows, &mut *live.slots, &mut **positions);
                let mut kept = 0;
                for (&at, &span) in found.slots.iter().zip(spans) {
                    let (row, slot) = (rows[at as usize], slots[at as usize]);
                    let [start, end] = &mut ranges[slot as usize];
                    *end = *start + keep_followed(simd, &mut positions[*start..*end], &word, span, shifts);
                    (rows[kept], slots[kept]) = (row, slot);
                    kept += usize::from(end > start);
                }
                kept
            });
        }
        Ok(())
    }

    fn positions(&self, list: &List<'a>, field: usize) -> Result<Positions<'a>> {
        list.positions(self.view.get(list.entry.positions_range())?, field)
    }
}

/// Keeps the rows whose count is not zero, with their places and slots.
fn keep_counted(batch: &mut Batch, counts: &[u32]) {
    let (rows, places, slots) = (&mut *batch.rows, &mut *batch.places, &mut *batch.slots);
    let mut kept = 0;
    for (at, &count) in counts[..batch.len].iter().enumerate() {
        (rows[kept], places[kept], slots[kept]) = (rows[at], places[at], slots[at]);
        kept += usize::from(count > 0);
    }
    batch.len = kept;
}

/// Moves to the front the anchors for which `word` stands in the right place, and returns how many there are.
/// `offsets` are the places in the phrase of the anchors' word and of this one.
#[inline(always)]
fn keep_followed<S: Simd>(simd: S, anchors: &mut [u32], word: &Positions, span: Span, offsets: [u32; 2]) -> usize {
    let (mut reader, mut left) = (word.read(simd, span, offsets[0]), span.count as usize);
    let mut positions: u32x16<S> = reader.next(simd);
    let mut kept = 0;
    for at in 0..anchors.len() {
        let (anchor, wanted) = (anchors[at], anchors[at].wrapping_add(offsets[1]));
        while left > LANES && positions.simd_lt(wanted).all_true() {
            (positions, left) = (reader.next(simd), left - LANES);
        }
        anchors[kept] = anchor;
        kept += usize::from(positions.simd_eq(wanted).to_bitmask() & low_bits(left) != 0);
    }
    kept
}
