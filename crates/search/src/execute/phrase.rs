//! Matches terms at consecutive positions.
//!
//! Positions cost the most to read, so they come last. A phrase occurs no more often than any of its terms or pairs, so
//! each of their lists first rules out the rows in which it is missing or scores too little.
//!
//! In the rows that are left, every position of the term with the fewest is an *anchor*: the phrase may be there. Each
//! other term in turn rejects the anchors at the right distance from which it does not stand. Those that remain are the
//! phrase's occurrences. A field that has no positions is [checked against its text](super::stored_text) instead.
//! A phrase that allows words between its own is checked [another way](super::near).

use fearless_simd::dispatch;
use fearless_simd::prelude::*;
use smallvec::SmallVec;
use tatami_runtime::Result;

use super::matcher::{CandidateRequest, MatchContext};
use super::near::NearMatches;
use super::reader::SegmentReader;
use super::stored_text::TextCheck;
use super::term::TermMatcher;
use crate::layout::{PositionSpan, Positions, PostingList, damaged};
use crate::simd::{
    ABSENT, CandidateBatch, LANES, MATCHED, RowMask, ScratchBuffer, compact, low_bits, set_bits, test_64,
};

pub(super) struct PhraseMatcher<'a> {
    /// Lists that have every row that the phrase has, shortest first. They score with the phrase's idf.
    filters: Vec<TermMatcher<'a>>,
    /// Each term's list and its offset in the phrase. The term with the fewest bytes of positions is first, unless
    /// there is slop.
    terms: Vec<(PostingList<'a>, u32)>,
    /// How many other words may stand between them.
    slop: u32,
    reader: &'a SegmentReader<'a>,
    /// For the fields in which positions cannot tell, if there may be such.
    text: Option<Box<TextCheck<'a>>>,
    /// A bit for each field that the phrase can be in.
    fields: u64,
    pub max_score: f32,
}

/// Where the phrase may yet be, in one field of some rows.
struct Anchors {
    /// The rows that still have an anchor.
    live: CandidateBatch,
    /// How many each of them has.
    counts: ScratchBuffer<u32>,
    /// The anchors, of one row after another.
    positions: ScratchBuffer<u32>,
    /// The live rows, as located in the list of the term that is being checked.
    located: CandidateBatch,
    /// Where that term's positions are stored, for each of them.
    spans: ScratchBuffer<PositionSpan>,
}

impl<'a> PhraseMatcher<'a> {
    /// The phrase whose terms have these `lists`, unless it can be in no field.
    pub(super) fn new(
        lists: Vec<PostingList<'a>>,
        mut filters: Vec<TermMatcher<'a>>,
        slop: u32,
        reader: &'a SegmentReader<'a>,
        text: Option<Box<TextCheck<'a>>>,
    ) -> Option<Self> {
        filters.sort_unstable_by_key(|filter| (filter.list.info.doc_freq, filter.list.info.offset));
        filters.dedup_by_key(|filter| filter.list.info.offset);
        let fields = filters.iter().fold(!0, |fields, filter| fields & filter.fields);
        let fields = lists.iter().fold(fields, |fields, list| fields & list.fields);
        let max_score = filters.iter().map(|filter| filter.max_score).reduce(f32::min)?;
        let mut terms: Vec<_> = lists.into_iter().zip(0..).collect();
        if slop == 0 {
            terms.sort_by_key(|(list, _)| (list.info.positions_bytes, list.info.doc_freq));
        }
        (fields != 0).then_some(Self { filters, terms, slop, reader, text, fields, max_score })
    }

    /// The shortest list, which proposes the candidates.
    pub(super) fn lead(&self) -> &TermMatcher<'a> {
        &self.filters[0]
    }

    pub(super) fn scan(
        &self,
        context: &MatchContext,
        request: &CandidateRequest,
        out: &mut CandidateBatch,
    ) -> Result<u32> {
        let mut masks: SmallVec<[RowMask; 8]> = request.masks.into();
        masks.extend(self.filters[1..].iter().filter_map(|filter| filter.mask_reaching(request.min_score)));
        // Without a threshold the filters' scores rule nothing out, and a dense filter has done all it can as a mask.
        let is_pruning = request.min_score > 0.0;
        let filtering = if is_pruning { *context } else { context.unscored() };
        let lead_request = CandidateRequest { masks: &masks, later_terms: &[], ..request.clone() };
        let next = self.lead().scan(&filtering, &lead_request, out)?;
        let mut found = CandidateBatch::new();
        for filter in self.filters[1..].iter().filter(|filter| is_pruning || filter.dense().is_none()) {
            filter.probe(&filtering, out.rows(), &mut found)?;
            if is_pruning {
                found.keep_at_least(context.level, request.min_score);
            }
            out.keep_found(&found, f32::min);
        }
        self.find_tfs(context, out)?;
        self.lead().scorer.apply(context.level, out);
        out.keep_at_least(context.level, request.min_score.max(MATCHED));
        Ok(next)
    }

    pub(super) fn probe(&self, context: &MatchContext, rows: &[u32], out: &mut CandidateBatch) -> Result<()> {
        self.probe_tfs(context, rows, out)?;
        self.lead().scorer.apply(context.level, out);
        Ok(())
    }

    /// Like a probe, with each row's `tf` in place of its score.
    pub(super) fn probe_tfs(&self, context: &MatchContext, rows: &[u32], out: &mut CandidateBatch) -> Result<()> {
        out.start_from(rows);
        let mut found = CandidateBatch::new();
        for filter in &self.filters {
            filter.probe(&context.unscored(), out.rows(), &mut found)?;
            out.keep_found(&found, f32::min);
        }
        self.find_tfs(context, out)?;
        out.keep_at_least(context.level, MATCHED);
        Ok(())
    }

    /// Gives the rows of `batch`, which have all the terms, the phrase's `tf` as their score. It is 0 if they lack it.
    fn find_tfs(&self, context: &MatchContext, batch: &mut CandidateBatch) -> Result<()> {
        if batch.len == 0 {
            return Ok(());
        }
        let mut anchors = Anchors {
            live: CandidateBatch::new(),
            counts: ScratchBuffer::new(batch.len),
            positions: ScratchBuffer::new(0),
            located: CandidateBatch::new(),
            spans: ScratchBuffer::new(0),
        };
        let mut lengths = ScratchBuffer::<f32>::new(batch.len);
        batch.scores[..batch.len].fill(0.0);
        for field in set_bits(self.fields) {
            self.find_occurrences(context, field, batch.rows(), &mut anchors)?;
            let live = &mut anchors.live;
            let shares = &mut live.scores[..live.len];
            if let Some(scoring) = context.scoring {
                let field = &scoring.fields[field];
                field.norms.gather(&live.rows[..live.len], &mut lengths);
                for ((share, &count), &length) in shares.iter_mut().zip(&*anchors.counts).zip(&*lengths) {
                    *share = field.normaliser.tf(count, length);
                }
            } else {
                shares.fill(1.0);
            }
            batch.update_found(live, |tf, share| tf + share);
        }
        Ok(())
    }

    /// Leaves in `anchors` those of `rows` that have the phrase in `field`, and how often each has it.
    fn find_occurrences(
        &self,
        context: &MatchContext,
        field: usize,
        rows: &[u32],
        anchors: &mut Anchors,
    ) -> Result<()> {
        let level = context.level;
        let (first, first_offset) = &self.terms[0];
        let Anchors { live, counts, positions, located, spans } = anchors;
        first.locate(level, rows, live)?;
        // A list of several fields also has rows in which only another field has the term.
        if !first.fields.is_power_of_two() {
            first.counts(level, field, live, counts);
            for (ordinal, &count) in live.ordinals[..live.len].iter_mut().zip(&**counts) {
                *ordinal |= absent_if(count == 0);
            }
            live.drop_absent(level);
        }
        // Without scores, a row's first occurrence is all that matters.
        let most = if context.scoring.is_some() { u32::MAX - 1 } else { 1 };
        if let Some(text) = self.text.as_ref().filter(|_| first.positioned() >> field & 1 == 0) {
            text.count(field, live.rows(), most, &mut counts[..live.len])?;
            live.keep_counted(level, counts);
            return Ok(());
        }
        let mut gathered = Vec::new();
        self.positions(first, field, live, &mut gathered)?.decode(
            level,
            &live.ordinals[..live.len],
            spans,
            positions,
        )?;
        for (count, span) in counts[..live.len].iter_mut().zip(&**spans) {
            *count = span.count;
        }
        if self.slop > 0 {
            return self.find_near_occurrences(context, field, most, anchors);
        }
        for (at, (list, offset)) in self.terms.iter().enumerate().skip(1) {
            if live.len == 0 {
                break;
            }
            context.cancel.check()?;
            list.locate(level, live.rows(), located)?;
            if located.len != live.len {
                return Err(damaged("a pair's rows"));
            }
            let term = self.positions(list, field, located, &mut gathered)?;
            term.spans(level, &located.ordinals[..located.len], spans)?;
            let offsets = [*first_offset, *offset];
            let live_counts = &mut counts[..live.len];
            let spans = &**spans;
            let is_last = at + 1 == self.terms.len();
            let enough = if is_last { most } else { u32::MAX };
            let total =
                dispatch!(level, simd => reject_anchors(simd, live_counts, positions, &term, spans, offsets, enough));
            live.keep_counted(level, counts);
            if !is_last {
                dispatch!(level, simd => drop_rejected(simd, positions, total));
            }
        }
        Ok(())
    }

    /// The rest of [`Self::find_occurrences`] for a phrase with slop, given the positions of its first term.
    fn find_near_occurrences(
        &self,
        context: &MatchContext,
        field: usize,
        most: u32,
        anchors: &mut Anchors,
    ) -> Result<()> {
        let level = context.level;
        let Anchors { live, counts, positions, located, spans } = anchors;
        let mut near =
            NearMatches::starting_at(&positions[..counts[..live.len].iter().map(|&count| count as usize).sum()]);
        let mut gathered = Vec::new();
        for (list, offset) in &self.terms[1..] {
            context.cancel.check()?;
            list.locate(level, live.rows(), located)?;
            if located.len != live.len {
                return Err(damaged("a list's rows"));
            }
            self.positions(list, field, located, &mut gathered)?.decode(
                level,
                &located.ordinals[..live.len],
                spans,
                positions,
            )?;
            let counts_of_term = spans.iter().map(|span| span.count);
            near.extend(&mut counts[..live.len], positions, counts_of_term, offset.saturating_add(self.slop));
            live.keep_counted(level, counts);
        }
        near.count_apart(&mut counts[..live.len]);
        // Positions do not show where the elements of a list end.
        if let Some(text) = self.text.as_ref().filter(|text| live.len > 0 && text.has_elements(field)) {
            text.count(field, live.rows(), most, &mut counts[..live.len])?;
            live.keep_counted(level, counts);
        }
        Ok(())
    }

    /// The positions of `list`, of which those at the ordinals of `located` will be read.
    #[inline]
    fn positions<'p>(
        &'p self,
        list: &'p PostingList<'a>,
        field: usize,
        located: &CandidateBatch,
        gathered: &'p mut Vec<u8>,
    ) -> Result<Positions<'p>> {
        let SegmentReader { view, joined, .. } = self.reader;
        let range = list.info.positions_range();
        if joined.is_none() && view.would_crowd_cache(&range) {
            list.gather_positions(view, field, &located.ordinals[..located.len], gathered)?;
            return list.positions(gathered, field);
        }
        list.positions(self.reader.bytes(range)?, field)
    }
}

/// [`ABSENT`], which is all ones, or else zero: to be ORed into a value, which takes no branch.
#[inline(always)]
fn absent_if(condition: bool) -> u32 {
    u32::from(condition).wrapping_neg()
}

/// Checks one more term of the phrase. Replaces with [`ABSENT`] each anchor from which `term` does not stand at the
/// right distance, and lowers each row's count to match. Returns how many anchors there were before. Once a row has
/// `enough` anchors that fit, the rest of it may be left unchecked and uncounted.
///
/// The term, at `position`, fits an anchor if `position - term_offset == anchor - anchor_offset`. Both offsets move to
/// the other side, so that nothing is negative. A row's anchors and positions both ascend, so this is a merge in which
/// each anchor is compared with 16 positions at once.
#[inline(always)]
fn reject_anchors<S: Simd>(
    simd: S,
    counts: &mut [u32],
    anchors: &mut [u32],
    term: &Positions,
    spans: &[PositionSpan],
    [anchor_offset, term_offset]: [u32; 2],
    enough: u32,
) -> usize {
    let mut total = 0;
    for (count, &span) in counts.iter_mut().zip(spans) {
        let mut reader = term.read(simd, span, anchor_offset);
        // How many of the row's positions are in `positions` or after it. Lanes past that hold anything.
        let mut left = span.count as usize;
        let mut positions = reader.next(simd);
        let mut kept = 0;
        'row: for anchor in &mut anchors[total..total + *count as usize] {
            let wanted = anchor.wrapping_add(term_offset);
            while left > LANES && positions.simd_lt(wanted).all_true() {
                // Asked only here, so that short rows take no branch that is hard to predict.
                if kept >= enough {
                    break 'row;
                }
                positions = reader.next(simd);
                left -= LANES;
            }
            let is_there = positions.simd_eq(wanted).to_bitmask() & low_bits(left) != 0 && *anchor != ABSENT;
            *anchor |= absent_if(!is_there);
            kept += u32::from(is_there);
        }
        total += *count as usize;
        *count = kept;
    }
    total
}

/// Closes the gaps that [`reject_anchors`] left among the first `total` anchors.
#[inline(always)]
fn drop_rejected<S: Simd>(simd: S, anchors: &mut [u32], total: usize) {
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
