//! Finds the rows of a group that requires nothing: MaxScore.
//!
//! Each clause in turn leads the rows that no earlier one has. The rarest come first and hold most of the best rows, so
//! the threshold rises early, and the search ends when the remaining clauses cannot reach it together. Where many
//! clauses would have to lead, each asking all the others, their scores are summed over windows of rows instead.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x16};
use tatami_runtime::Result;

use super::collector::Collector;
use super::group::Group;
use super::matcher::{Ask, Context};
use crate::vector::{Batch, Buffer, MATCHED, Mask, compact, scatter, test_64, write_set_bits};

/// How many rows are summed at a time. Their scores fit the CPU's second cache.
const WINDOW: u32 = 1 << 15;
/// Up to this many clauses lead one at a time.
const MOST_LEADS: usize = 8;
/// Even among more, up to this many lead first to give the windows a threshold: while they are short, or there is none.
const MOST_SEEDS: usize = 16;
const SEED_ROWS: u64 = 256;

impl Group<'_> {
    pub(super) fn collect_union(&self, context: &Context, masks: &[Mask], collector: &mut Collector) -> Result<()> {
        let mut led = 0;
        for lead in 0..self.scoring {
            led += self.clauses[lead].most_rows();
            let is_seed = lead < MOST_SEEDS && (led <= SEED_ROWS || collector.floor() <= 0.0);
            if !is_seed && self.end_of_leads(lead, collector.floor()) - lead > MOST_LEADS {
                return collector
                    .drain(context, masks, self.rest[lead], |ask, out| self.scan_union(lead, context, ask, out));
            }
            collector.drain(context, masks, self.rest[lead], |ask, out| self.scan_led_by(lead, context, ask, out))?;
        }
        Ok(())
    }

    /// The first clause from `first` on that cannot reach `floor` with all those after it.
    fn end_of_leads(&self, first: usize, floor: f32) -> usize {
        first + self.rest[first..self.scoring].partition_point(|&rest| rest >= floor)
    }

    /// Scans one window for the matching rows that have no clause before `first`.
    pub(super) fn scan_union(&self, first: usize, context: &Context, ask: &Ask, out: &mut Batch) -> Result<u32> {
        let rows = ask.rows.start..ask.rows.end.min(ask.rows.start.saturating_add(WINDOW));
        // A few more leads than it takes, or nearly every row that they have would be asked about in the rest.
        let leads = first..self.end_of_leads(first, ask.floor * 0.85);
        let (mut sums, masks) =
            (Buffer::<f32>::zeroed(rows.len().next_multiple_of(64)), self.exclusion_masks(first, ask));
        for clause in &self.clauses[leads.clone()] {
            clause.for_each(context, Ask::all(rows.clone(), ask.masks), |batch| {
                let (sums, scores, first) = (&mut *sums, &batch.scores[..batch.len], rows.start as usize);
                scatter(batch.rows(), |row, at| sums[row - first] += scores[at]);
                Ok(())
            })?;
        }
        let floor = (ask.floor - self.rest[leads.end]).max(MATCHED);
        let sums = &sums[..rows.len().next_multiple_of(64)];
        dispatch!(context.level, simd => list_at_least(simd, sums, rows.start, floor, out));
        masks[ask.masks.len()..].iter().for_each(|&mask| out.keep_passing(context.level, mask));
        self.finish(leads, context, ask.floor, out)?;
        Ok(rows.end)
    }
}

/// Puts the rows whose sums reach `floor` in `out`, with those sums as their scores.
#[inline(always)]
fn list_at_least<S: Simd>(simd: S, sums: &[f32], first_row: u32, floor: f32, out: &mut Batch) {
    out.reserve(sums.len());
    let (rows, scores) = (&mut *out.rows, bytemuck::cast_slice_mut(&mut out.scores));
    let mut len = 0;
    for (at, sums) in (0..).step_by(64).zip(bytemuck::cast_slice::<f32, u32>(sums).as_chunks::<64>().0) {
        let passed = test_64(
            simd,
            sums,
            #[inline(always)]
            |sums| sums.bitcast::<f32x16<S>>().simd_ge(floor),
        );
        if passed != 0 {
            write_set_bits(simd, first_row + at, passed, &mut rows[len..]);
            scores[len..len + 64].copy_from_slice(sums);
            compact(simd, scores, len, passed, len);
            len += passed.count_ones() as usize;
        }
    }
    out.len = len;
}
