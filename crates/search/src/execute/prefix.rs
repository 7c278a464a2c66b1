//! Matches and scores a prefix, as one term whose count in a row is the sum of the counts of the terms that it stands
//! for. A fuzzy word is matched in the same way, and so is a phrase that ends in a prefix.
//!
//! No impacts are stored for such a sum, so all of its rows in the slice are scored at once, when it is compiled.

use tatami_runtime::Result;

use super::expansion::{PrefixExpansion, RowUnion, read_list};
use super::matcher::{CandidateRequest, MAX_BATCH_ROWS, MatchContext};
use super::phrase::PhraseMatcher;
use super::reader::SegmentReader;
use super::scoring::add_shares;
use crate::layout::TermInfo;
use crate::simd::{CandidateBatch, LANES, MATCHED, RowMask, ScratchBuffer, scatter, set_bits};

pub(super) struct PrefixMatcher<'a> {
    union: &'a RowUnion,
    /// Whether every row of the union matches.
    matches_whole_union: bool,
    /// The ordinal in the union of the first row of `all`.
    first_ordinal: usize,
    /// The union's rows in the slice, with their scores. One that has the terms only in other fields scores 0.
    all: CandidateBatch,
    pub max_score: f32,
}

impl<'a> PrefixMatcher<'a> {
    /// The prefix in `field`, or in any.
    pub(super) fn new(
        reader: &SegmentReader,
        expansion: &'a PrefixExpansion,
        field: Option<usize>,
        idf: f32,
        context: &MatchContext,
    ) -> Result<Self> {
        let union = &expansion.union;
        let in_any = expansion.fields.iter().fold(0, |all, fields| all | fields);
        let fields = field.map_or(in_any, |field| in_any & 1 << field);
        let mut all = unscored_rows(union, context);
        let len = all.len;
        if let Some(scoring) = context.scoring {
            let mut lengths = ScratchBuffer::new(MAX_BATCH_ROWS);
            for field in set_bits(fields) {
                let counts = count_terms(reader, expansion, field, context)?;
                let field_scoring = &scoring.fields[field];
                for (at, rows) in (0..).step_by(MAX_BATCH_ROWS).zip(all.rows[..len].chunks(MAX_BATCH_ROWS)) {
                    field_scoring.norms.gather(rows, &mut lengths);
                    let tfs = &mut all.scores[at..][..rows.len().next_multiple_of(LANES)];
                    add_shares(context.level, &field_scoring.normaliser, &counts[at..], &lengths, tfs);
                }
            }
            scoring.scorer(idf, fields).apply(context.level, &mut all);
        } else if fields == in_any {
            all.scores[..len].fill(1.0);
        } else if let Some(field) = set_bits(fields).next() {
            let counts = count_terms(reader, expansion, field, context)?;
            all.scores[..len].iter_mut().zip(&*counts).for_each(|(score, &count)| *score = count as f32);
        }
        Ok(Self::scored(union, all, fields == in_any, context))
    }

    /// A phrase whose `first` terms are followed by a prefix. `phrase_ending_in` gives the phrase for a term of the prefix.
    pub(super) fn ending_phrase(
        reader: &SegmentReader,
        first: &[TermInfo],
        expansion: &'a PrefixExpansion,
        idf: f32,
        context: &MatchContext,
        phrase_ending_in: impl Fn(usize) -> Result<Option<PhraseMatcher<'a>>>,
    ) -> Result<Self> {
        let union = &expansion.union;
        let mut all = unscored_rows(union, context);
        let first_ordinal = union.ordinals(context).start;
        let mut batch = CandidateBatch::new();
        // Most terms of a prefix share no row with the rarest of the other words, and need no phrase.
        let mut possible = vec![0_u64; context.rows.div_ceil(64) as usize];
        if let Some(&rarest) = first.iter().min_by_key(|info| info.doc_freq) {
            read_list(&reader.posting_list(rarest)?, context, &mut batch, |batch| {
                scatter(batch.rows(), |row, _| possible[row / 64] |= 1 << (row % 64));
            })?;
        }
        let mut rows = Vec::new();
        for (term, &info) in expansion.terms.iter().enumerate() {
            rows.clear();
            read_list(&reader.posting_list(info)?, context, &mut batch, |batch| {
                rows.extend(batch.rows().iter().filter(|&&row| possible[row as usize / 64] >> (row % 64) & 1 != 0));
            })?;
            let Some(phrase) = (if rows.is_empty() { None } else { phrase_ending_in(term)? }) else { continue };
            for rows in rows.chunks(MAX_BATCH_ROWS) {
                phrase.probe_tfs(context, rows, &mut batch)?;
                union.locate(context, &batch.rows[..batch.len], &mut batch.ordinals);
                for (&ordinal, tf) in batch.ordinals[..batch.len].iter().zip(&*batch.scores) {
                    if let Some(sum) = all.scores[..all.len].get_mut((ordinal as usize).wrapping_sub(first_ordinal)) {
                        *sum += tf;
                    }
                }
            }
        }
        if let Some(scoring) = context.scoring {
            scoring.scorer(idf, 0).apply(context.level, &mut all);
        }
        Ok(Self::scored(union, all, false, context))
    }

    fn scored(union: &'a RowUnion, all: CandidateBatch, matches_whole_union: bool, context: &MatchContext) -> Self {
        // Scores are not negative, so their bits order as they do.
        let max_score = f32::from_bits(all.scores[..all.len].iter().fold(0, |max, score| score.to_bits().max(max)));
        Self { union, matches_whole_union, first_ordinal: union.ordinals(context).start, all, max_score }
    }

    pub(super) fn max_rows(&self) -> u64 {
        self.union.len().into()
    }

    pub(super) fn bitmap(&self) -> Option<RowMask<'a>> {
        self.union.bitmap().filter(|_| self.matches_whole_union)
    }

    pub(super) fn scan(&self, context: &MatchContext, request: &CandidateRequest, out: &mut CandidateBatch) -> u32 {
        let rows = self.all.rows();
        let [first, end] = [request.rows.start, request.rows.end].map(|edge| rows.partition_point(|&row| row < edge));
        let taken = first..end.min(first + request.limit);
        out.reserve(taken.len());
        out.len = taken.len();
        out.rows[..taken.len()].copy_from_slice(&rows[taken.clone()]);
        out.scores[..taken.len()].copy_from_slice(&self.all.scores[taken.clone()]);
        out.keep_at_least(context.level, request.min_score.max(MATCHED));
        request.masks.iter().for_each(|&mask| out.keep_passing_scored(context.level, mask));
        if taken.end < end { rows[taken.end] } else { request.rows.end }
    }

    pub(super) fn probe(&self, context: &MatchContext, rows: &[u32], out: &mut CandidateBatch) -> Result<()> {
        out.start_from(rows);
        self.union.locate(context, rows, &mut out.ordinals);
        let scores = &self.all.scores[..self.all.len];
        for (score, &ordinal) in out.scores[..rows.len()].iter_mut().zip(&*out.ordinals) {
            *score = scores.get((ordinal as usize).wrapping_sub(self.first_ordinal)).copied().unwrap_or(0.0);
        }
        out.keep_at_least(context.level, MATCHED);
        Ok(())
    }
}

/// The rows of the union in the slice, each with a score of 0.
fn unscored_rows(union: &RowUnion, context: &MatchContext) -> CandidateBatch {
    let len = union.ordinals(context).len();
    let mut all = CandidateBatch {
        len,
        rows: ScratchBuffer::new(len),
        scores: ScratchBuffer::zeroed(len),
        ..CandidateBatch::new()
    };
    union.list(context, &mut all.rows);
    all
}

/// For each row of the union in the slice, the sum of the terms' counts in `field`.
fn count_terms(
    reader: &SegmentReader,
    expansion: &PrefixExpansion,
    field: usize,
    context: &MatchContext,
) -> Result<ScratchBuffer<u32>> {
    let in_slice = expansion.union.ordinals(context);
    let len = in_slice.len();
    let mut sums = ScratchBuffer::<u32>::zeroed(len + 1);
    let mut batch = CandidateBatch::new();
    let mut counts = ScratchBuffer::new(0);
    let mut ordinals = ScratchBuffer::new(0);
    for (&info, _) in expansion.terms.iter().zip(&expansion.fields).filter(|(_, fields)| *fields >> field & 1 != 0) {
        let (list, _) = reader.posting_list(info)?.in_field(field)?;
        read_list(&list, context, &mut batch, |batch| {
            list.counts(context.level, field, batch, &mut counts);
            ordinals.reserve(batch.len);
            expansion.union.locate(context, batch.rows(), &mut ordinals);
            // `sums` has a spare item at the end. A row that is not in the union, which only damage causes, counts
            // there.
            let sums = &mut sums[..=len];
            let counts = &*counts;

            scatter(&ordinals[..batch.len], |ordinal, at| {
                let sum = &mut sums[ordinal.wrapping_sub(in_slice.start).min(len)];
                *sum = sum.saturating_add(counts[at]);
            });
        })?;
    }
    Ok(sums)
}
