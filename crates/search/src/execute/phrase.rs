//! Matches words at consecutive positions.
//!
//! Positions are the dearest thing to read, so they come last. A phrase occurs no more often than any of its words or
//! pairs, so each of their lists first rules out the rows where it is missing or scores too little.

use fearless_simd::dispatch;
use fearless_simd::prelude::*;
use smallvec::SmallVec;
use tatami_runtime::Result;
use tatami_storage::View;

use super::matcher::{Ask, Context};
use super::word::Word;
use crate::layout::{List, Positions, Span, damaged, set_bits};
use crate::vector::{ABSENT, Batch, Buffer, LANES, MATCHED, Mask, compact, low_bits, test_64};

pub(super) struct Phrase<'a> {
    /// Lists that have every row that the phrase has, shortest first. They score with the phrase's idf.
    filters: Vec<Word<'a>>,
    /// Each word's list and its place in the phrase, shortest first.
    words: Vec<(List<'a>, u32)>,
    view: &'a View,
    fields: u64,
    pub bound: f32,
}

/// Where the phrase may yet be, in one field of some rows.
struct Anchors {
    /// The rows, with their slots. In place of its place, each has how many anchors it has.
    live: Batch,
    /// For one row after another, positions of the first word that was read.
    positions: Buffer<u32>,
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
        masks.extend(self.filters[1..].iter().filter_map(|filter| filter.mask_reaching(ask.floor)));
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
        let mut anchors =
            Anchors { live: Batch::new(), positions: Buffer::new(0), found: Batch::new(), spans: Buffer::new(0) };
        batch.scores[..batch.len].fill(0.0);
        for field in set_bits(self.fields) {
            self.find(context, field, batch.rows(), &mut anchors)?;
            let live = &mut anchors.live;
            match context.scoring.map(|scoring| &scoring.fields[field]) {
                Some(field) => {
                    field.lengths.gather(&live.rows[..live.len], &mut live.scores);
                    let counted = live.scores[..live.len].iter_mut().zip(&*live.places);
                    counted.for_each(|(length, &count)| *length = field.norm.tf(count, *length));
                }
                None => live.scores[..live.len].fill(1.0),
            }
            batch.update_found(live, |tf, share| tf + share);
        }
        self.lead().curve.apply(context.level, batch);
        Ok(())
    }

    /// Leaves in `anchors` the occurrences of the phrase in one field of `rows`.
    fn find(&self, context: &Context, field: usize, rows: &[u32], anchors: &mut Anchors) -> Result<()> {
        let (level, (first, first_offset)) = (context.level, &self.words[0]);
        let Anchors { live, positions, found, spans } = anchors;
        first.locate(level, rows, live)?;
        if !first.fields.is_power_of_two() {
            first.counts(level, field, live, positions);
            live.places[..live.len]
                .iter_mut()
                .zip(&**positions)
                .for_each(|(place, &count)| *place |= u32::from(count == 0).wrapping_neg());
            live.keep_other_than(level, ABSENT);
        }
        self.positions(first, field)?.decode(level, &live.places[..live.len], spans, positions)?;
        live.places[..live.len].iter_mut().zip(&**spans).for_each(|(count, span)| *count = span.count);
        for (done, (list, offset)) in self.words.iter().enumerate().skip(1) {
            if live.len == 0 {
                break;
            }
            context.cancel.check()?;
            list.locate(level, live.rows(), found)?;
            if found.len != live.len {
                return Err(damaged("a pair's rows"));
            }
            let (word, offsets) = (self.positions(list, field)?, [*first_offset, *offset]);
            word.spans(level, &found.places[..found.len], spans)?;
            let (counts, spans) = (&mut live.places[..live.len], &**spans);
            let total = dispatch!(level, simd => strike_unfollowed(simd, counts, positions, &word, spans, offsets));
            live.keep_other_than(level, 0);
            if done + 1 < self.words.len() {
                dispatch!(level, simd => drop_struck(simd, positions, total));
            }
        }
        Ok(())
    }

    fn positions(&self, list: &List<'a>, field: usize) -> Result<Positions<'a>> {
        list.positions(self.view.get(list.entry.positions_range())?, field)
    }
}

/// Replaces with [`ABSENT`] the anchors for which `word` is not in the right place, and lowers each row's count of them.
/// `offsets` are the places in the phrase of the anchors' word and of this one. Returns how many anchors there were.
#[inline(always)]
fn strike_unfollowed<S: Simd>(
    simd: S,
    counts: &mut [u32],
    anchors: &mut [u32],
    word: &Positions,
    spans: &[Span],
    offsets: [u32; 2],
) -> usize {
    let mut total = 0;
    for (count, &span) in counts.iter_mut().zip(spans) {
        let (mut reader, mut left) = (word.read(simd, span, offsets[0]), span.count as usize);
        let (mut positions, mut followed) = (reader.next(simd), 0);
        for anchor in &mut anchors[total..total + *count as usize] {
            let wanted = anchor.wrapping_add(offsets[1]);
            while left > LANES && positions.simd_lt(wanted).all_true() {
                (positions, left) = (reader.next(simd), left - LANES);
            }
            let is_there = positions.simd_eq(wanted).to_bitmask() & low_bits(left) != 0 && *anchor != ABSENT;
            *anchor |= u32::from(!is_there).wrapping_neg();
            followed += u32::from(is_there);
        }
        total += std::mem::replace(count, followed) as usize;
    }
    total
}

#[inline(always)]
fn drop_struck<S: Simd>(simd: S, anchors: &mut [u32], total: usize) {
    let mut kept = 0;
    for at in (0..total).step_by(64) {
        let standing = test_64(
            simd,
            &anchors[at..],
            #[inline(always)]
            |anchors| anchors.simd_ne(ABSENT),
        ) & low_bits(total - at);
        compact(simd, anchors, at, standing, kept);
        kept += standing.count_ones() as usize;
    }
}
