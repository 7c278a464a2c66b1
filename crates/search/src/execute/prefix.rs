//! Matches and scores a prefix: one word whose count in a row is the sum of its terms' counts.
//!
//! No bounds are stored for such a word, so all of its rows are scored at once.

use tatami_runtime::Result;

use super::expansion::{Expansion, Union, read_list};
use super::matcher::{Ask, Context, LARGEST_STEP};
use super::part::Part;
use super::scoring::add_shares;
use crate::layout::set_bits;
use crate::vector::{Batch, Buffer, LANES, MATCHED, Mask, scatter};

pub(super) struct Prefix<'a> {
    union: &'a Union,
    /// Whether every row of the union matches.
    is_whole: bool,
    /// The rows of the union, with their scores. One that has the terms only in other fields scores 0.
    all: Batch,
    pub bound: f32,
}

impl<'a> Prefix<'a> {
    /// The prefix in `field`, or in any.
    pub(super) fn new(
        part: &Part,
        expansion: &'a Expansion,
        field: Option<usize>,
        idf: f32,
        context: &Context,
    ) -> Result<Self> {
        let (union, in_any) = (&expansion.union, expansion.fields.iter().fold(0, |all, fields| all | fields));
        let (fields, len) = (field.map_or(in_any, |field| in_any & 1 << field), union.len() as usize);
        let mut all = Batch { len, rows: Buffer::new(len), scores: Buffer::zeroed(len), ..Batch::new() };
        union.list(context, &mut all.rows);
        if let Some(scoring) = context.scoring {
            let mut lengths = Buffer::new(LARGEST_STEP);
            for field in set_bits(fields) {
                let (counts, own) = (count_terms(part, expansion, field, context)?, &scoring.fields[field]);
                for (at, rows) in (0..).step_by(LARGEST_STEP).zip(all.rows[..len].chunks(LARGEST_STEP)) {
                    own.lengths.gather(rows, &mut lengths);
                    let tfs = &mut all.scores[at..][..rows.len().next_multiple_of(LANES)];
                    add_shares(context.level, &own.norm, &counts[at..], &lengths, tfs);
                }
            }
            scoring.curve(idf, fields).apply(context.level, &mut all);
        } else if fields == in_any {
            all.scores[..len].fill(1.0);
        } else if let Some(field) = set_bits(fields).next() {
            let counts = count_terms(part, expansion, field, context)?;
            all.scores[..len].iter_mut().zip(&*counts).for_each(|(score, &count)| *score = count as f32);
        }
        // Scores are not negative, so their bits order as they do.
        let bound = f32::from_bits(all.scores[..len].iter().fold(0, |most, score| score.to_bits().max(most)));
        Ok(Self { union, is_whole: fields == in_any, all, bound })
    }

    pub(super) fn most_rows(&self) -> u64 {
        self.union.len().into()
    }

    pub(super) fn bitmap(&self) -> Option<Mask<'a>> {
        self.union.bitmap().filter(|_| self.is_whole)
    }

    pub(super) fn scan(&self, context: &Context, ask: &Ask, out: &mut Batch) -> u32 {
        let rows = self.all.rows();
        let [first, end] = [ask.rows.start, ask.rows.end].map(|edge| rows.partition_point(|&row| row < edge));
        let taken = first..end.min(first + ask.limit);
        out.reserve(taken.len());
        out.len = taken.len();
        out.rows[..taken.len()].copy_from_slice(&rows[taken.clone()]);
        out.scores[..taken.len()].copy_from_slice(&self.all.scores[taken.clone()]);
        out.keep_at_least(context.level, ask.floor.max(MATCHED));
        ask.masks.iter().for_each(|&mask| out.keep_passing(context.level, mask));
        if taken.end < end { rows[taken.end] } else { ask.rows.end }
    }

    pub(super) fn probe(&self, context: &Context, rows: &[u32], out: &mut Batch) -> Result<()> {
        out.start_from(rows);
        self.union.locate(context, rows, &mut out.places);
        let scores = &self.all.scores[..self.all.len];
        for (score, &place) in out.scores[..rows.len()].iter_mut().zip(&*out.places) {
            *score = scores.get(place as usize).copied().unwrap_or(0.0);
        }
        out.keep_at_least(context.level, MATCHED);
        Ok(())
    }
}

/// For each row of the union, the sum of the terms' counts in `field`.
fn count_terms(part: &Part, expansion: &Expansion, field: usize, context: &Context) -> Result<Buffer<u32>> {
    let len = expansion.union.len() as usize;
    let (mut sums, mut batch) = (Buffer::<u32>::zeroed(len + 1), Batch::new());
    let (mut counts, mut places) = (Buffer::new(0), Buffer::new(0));
    for (&entry, _) in expansion.entries.iter().zip(&expansion.fields).filter(|(_, fields)| *fields >> field & 1 != 0) {
        let (list, _) = part.list(entry)?.in_field(field)?;
        read_list(&list, context, &mut batch, |batch| {
            list.counts(context.level, field, batch, &mut counts);
            places.reserve(batch.len);
            expansion.union.locate(context, batch.rows(), &mut places);
            let (sums, counts) = (&mut sums[..=len], &*counts);
            // Only damage leaves a row out of the union.
            scatter(&places[..batch.len], |place, at| {
                let sum = &mut sums[place.min(len)];
                *sum = sum.saturating_add(counts[at]);
            });
        })?;
    }
    Ok(sums)
}
