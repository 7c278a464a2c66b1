//! Matches required, optional and excluded clauses together.
//!
//! One clause leads: it lists candidates, and the others are asked about those in turn. After each, the rows that
//! cannot reach the floor even with the best of the remaining clauses are dropped.

use std::ops::Range;

use smallvec::SmallVec;
use tatami_runtime::Result;

use super::matcher::{Ask, Context, Matcher};
use super::word::Word;
use crate::vector::{Batch, MATCHED, Mask};

pub(super) struct Group<'a> {
    /// The required ones, then the optional ones, then the excluded ones. At least one is not excluded.
    pub clauses: Vec<Matcher<'a>>,
    pub required: usize,
    /// How many are not excluded.
    pub scoring: usize,
    /// For each scoring clause and their end, the most that the clauses from there on can add.
    pub rest: SmallVec<[f32; 8]>,
    pub most_rows: u64,
}

impl<'a> Group<'a> {
    /// The matcher of these clauses, of which the first are `required` and the first `scoring` are not excluded.
    pub(super) fn of(mut clauses: Vec<Matcher<'a>>, required: usize, scoring: usize) -> Option<Matcher<'a>> {
        if scoring == 0 || clauses.len() == 1 {
            return clauses.pop().filter(|_| scoring > 0);
        }
        // One optional clause is as good as required, and leads faster.
        let required = if scoring == 1 { 1 } else { required };
        let mut rest = SmallVec::from_elem(0.0, scoring + 1);
        (0..scoring).rev().for_each(|at| rest[at] = rest[at + 1] + clauses[at].bound());
        let leads = if required > 0 { 1 } else { scoring };
        let most_rows = clauses[..leads].iter().map(Matcher::most_rows).sum();
        Some(Matcher::Group(Self { clauses, required, scoring, rest, most_rows }))
    }

    pub(super) fn excluded(&self) -> &[Matcher<'a>] {
        &self.clauses[self.scoring..]
    }

    pub(super) fn reached_by(&self, rows: usize) -> f32 {
        // Only these clauses match enough to make the group match.
        let enough = match self.required {
            _ if !self.excluded().is_empty() => 0,
            0 => self.scoring,
            required => usize::from(required == 1),
        };
        self.clauses[..enough].iter().map(|clause| clause.reached_by(rows)).fold(0.0, f32::max)
    }

    pub(super) fn scan(&self, context: &Context, ask: &Ask, out: &mut Batch) -> Result<u32> {
        if self.required > 0 { self.scan_led_by(0, context, ask, out) } else { self.scan_union(0, context, ask, out) }
    }

    /// Scans the matching rows that have clause `lead` and none before it.
    pub(super) fn scan_led_by(&self, lead: usize, context: &Context, ask: &Ask, out: &mut Batch) -> Result<u32> {
        let needed_from = |at: usize| ask.floor - (self.rest[lead] - self.clauses[at].bound());
        // An optional clause is as good as required once the others cannot reach the floor without it.
        let is_required = |at: usize| at < self.required || needed_from(at) > 0.0;
        let (mut masks, mut helpers) = (self.exclusion_masks(lead, ask), SmallVec::<[&Word; 8]>::new());
        for (at, clause) in self.clauses[..self.scoring].iter().enumerate().skip(lead + 1) {
            if let Matcher::Word(word) = clause
                && let Some(mask) = word.mask_reaching(needed_from(at))
            {
                masks.extend(is_required(at).then_some(mask));
                helpers.extend(context.scoring.map(|_| word));
            } else if let Matcher::Prefix(prefix) = clause {
                masks.extend(prefix.bitmap().filter(|_| is_required(at)));
            }
        }
        let own = Ask { floor: ask.floor - self.rest[lead + 1], masks: &masks, helpers: &helpers, ..ask.clone() };
        match &self.clauses[lead..self.scoring] {
            // Two short lists share few rows, and finding those costs less than scoring the lead's, unless that would
            // rule out most.
            [Matcher::Word(first), Matcher::Word(second), ..]
                if context.scoring.is_some()
                    && first.is_whole()
                    && second.dense().is_none()
                    && is_required(lead + 1)
                    && own.floor < first.bound / 2.0 =>
            {
                let (next, mut found) = (first.scan_places(context, &own, out)?, Batch::new());
                second.probe(context, out.rows(), &mut found)?;
                out.keep_places_found(&found);
                first.score(context, out);
                out.scores[..out.len].iter_mut().zip(&*found.scores).for_each(|(sum, score)| *sum += score);
                out.keep_at_least(context.level, ask.floor - self.rest[lead + 2]);
                self.finish(lead..lead + 2, context, ask.floor, out).map(|()| next)
            }
            _ => {
                let next = self.clauses[lead].scan(context, &own, out)?;
                self.finish(lead..lead + 1, context, ask.floor, out).map(|()| next)
            }
        }
    }

    fn exclusions(&self, lead: usize) -> impl Iterator<Item = &Matcher<'a>> {
        self.excluded().iter().chain(&self.clauses[..lead])
    }

    /// The masks that were asked for, and those that rule out exclusions and the clauses before `lead`.
    pub(super) fn exclusion_masks<'m>(&'m self, lead: usize, ask: &Ask<'m>) -> SmallVec<[Mask<'m>; 8]> {
        let mut masks = SmallVec::from_slice(ask.masks);
        masks.extend(self.exclusions(lead).filter_map(Matcher::bitmap).map(Mask::inverted));
        masks
    }

    /// Applies the other clauses to rows that were listed by `leads`, and have passed every bitmap that they must.
    pub(super) fn finish(&self, leads: Range<usize>, context: &Context, floor: f32, batch: &mut Batch) -> Result<()> {
        let is_needed =
            |&at: &usize| context.scoring.is_some() || at < self.required && self.clauses[at].bitmap().is_none();
        self.add((leads.end..self.scoring).filter(is_needed), context, floor, batch)?;
        remove(self.exclusions(leads.start).filter(|clause| clause.bitmap().is_none()), context, batch)
    }

    /// Like [`Matcher::probe`], but a row that scores less than `floor` may be left out.
    pub(super) fn probe(&self, context: &Context, rows: &[u32], floor: f32, out: &mut Batch) -> Result<()> {
        out.start_from(rows);
        let needed = if context.scoring.is_some() || self.required == 0 { self.scoring } else { self.required };
        self.add(0..needed, context, floor, out)?;
        out.keep_at_least(context.level, MATCHED);
        remove(self.exclusions(0), context, out)
    }

    /// Adds the scores of these clauses to `batch`.
    fn add(
        &self,
        clauses: impl Iterator<Item = usize>,
        context: &Context,
        floor: f32,
        batch: &mut Batch,
    ) -> Result<()> {
        let mut found = None;
        for at in clauses {
            if batch.len == 0 {
                break;
            }
            context.cancel.check()?;
            let found = found.get_or_insert_with(Batch::new);
            self.clauses[at].probe(context, batch.rows(), found)?;
            if at < self.required {
                batch.keep_found(found, |sum, score| sum + score);
            } else {
                batch.update_found(found, |sum, score| sum + score);
            }
            if floor > self.rest[at + 1] {
                batch.keep_at_least(context.level, floor - self.rest[at + 1]);
            }
        }
        Ok(())
    }
}

/// Drops the rows that any of `clauses` has.
pub(super) fn remove<'a>(
    clauses: impl Iterator<Item = &'a Matcher<'a>>,
    context: &Context,
    batch: &mut Batch,
) -> Result<()> {
    let mut found = None;
    for clause in clauses {
        if batch.len == 0 {
            break;
        }
        let found = found.get_or_insert_with(Batch::new);
        clause.probe(&context.unscored(), batch.rows(), found)?;
        if found.len > 0 {
            batch.update_found(found, |_, _| 0.0);
            batch.keep_at_least(context.level, MATCHED);
        }
    }
    Ok(())
}
