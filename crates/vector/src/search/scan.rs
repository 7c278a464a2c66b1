//! Estimates the scores in some lists from their signs, and hands on those that could be hits.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};
use tatami_runtime::Result;

use super::order::ListId;
use super::refine::{Candidate, Refiner};
use super::segment::OpenSegment;
use crate::codes::signs::BATCH;
use crate::codes::{Estimates, ListTerms};
use crate::layout::batches_of;
use crate::simd::{WIDTH, prefetch, set_bits};
use crate::top_k::TopK;

/// How far ahead of the scan memory is asked for, in bytes. Lists are too short for the CPU to see them coming.
const PREFETCH_BYTES: usize = 5 << 10;
/// How many batches are estimated under one threshold.
const STRETCH: usize = 64;

pub(super) struct Scanner<'a> {
    level: Level,
    segments: &'a [OpenSegment<'a>],
    /// How many vectors have been queued.
    pub scanned: usize,
    /// The best estimates of allowed rows. Each one's id is how many vectors were scanned before its list.
    pub leaders: TopK,
    pub refiner: Refiner<'a>,
    lists: Vec<QueuedList>,
    batches: Vec<QueuedBatch<'a>>,
}

#[derive(Clone, Copy)]
struct QueuedList {
    id: ListId,
    scanned_before: usize,
}

#[derive(Clone, Copy)]
struct QueuedBatch<'a> {
    bytes: &'a [u8],
    number: usize,
    /// An index into the queued lists.
    list: u32,
    lanes: u16,
}

impl<'a> Scanner<'a> {
    pub fn new(level: Level, segments: &'a [OpenSegment<'a>], leaders: usize, refiner: Refiner<'a>) -> Self {
        let leaders = TopK::new(leaders);
        Self { level, segments, scanned: 0, leaders, refiner, lists: Vec::new(), batches: Vec::with_capacity(1024) }
    }

    /// Adds a list to those that the next [`Scanner::run`] scans.
    #[expect(clippy::cast_possible_truncation, reason = "few lists are queued at a time")]
    pub fn queue(&mut self, id: ListId) -> Result<()> {
        let (segment, list) = (&self.segments[id.segment], id.list);
        let positions = segment.directory.positions(list);
        if positions.is_empty() {
            return Ok(());
        }
        let region = segment.segment.index.regions.batches;
        let place = self.lists.len() as u32;
        let batches = batches_of(&positions);
        if segment.filter.scanned_in(list, &segment.directory) == positions.len() {
            let bytes = segment.view.get(region.items(batches.clone()))?;
            self.batches.extend(bytes.chunks_exact(region.item_bytes).zip(batches).map(|(bytes, number)| {
                QueuedBatch { bytes, number, list: place, lanes: segment.filter.lanes(number, &positions) }
            }));
        } else {
            for number in batches {
                let lanes = segment.filter.lanes(number, &positions);
                if lanes != 0 {
                    let bytes = segment.view.get(region.item(number))?;
                    self.batches.push(QueuedBatch { bytes, number, list: place, lanes });
                }
            }
        }
        self.lists.push(QueuedList { id, scanned_before: self.scanned });
        self.scanned += segment.filter.scanned_in(list, &segment.directory);
        Ok(())
    }

    /// Whether enough is queued to be worth a run.
    pub fn is_full(&self) -> bool {
        self.batches.len() >= 768
    }

    /// Scans the queued lists.
    pub fn run(&mut self) -> Result<()> {
        dispatch!(self.level, simd => self.run_with(simd))?;
        self.lists.clear();
        self.batches.clear();
        Ok(())
    }

    /// Estimating has no branch that depends on a score, so the CPU works on several batches at once. The few batches
    /// that have a promising lane are looked at afterwards.
    #[inline(always)]
    fn run_with<S: Simd>(&mut self, simd: S) -> Result<()> {
        let Self { segments, leaders, refiner, lists, batches, .. } = self;
        let terms: Vec<ListTerms> =
            lists.iter().map(|list| segments[list.id.segment].list_terms(list.id.list)).collect();
        let ahead = batches.first().map_or(0, |batch| PREFETCH_BYTES.div_ceil(batch.bytes.len()));
        let mut estimated = [Estimates::zero(simd); STRETCH];
        for (stretch, first) in batches.chunks(STRETCH).zip((0..).step_by(STRETCH)) {
            let thresholds = (refiner.threshold(), leaders.threshold());
            let mut promising = 0;
            for (at, (batch, estimates)) in stretch.iter().zip(&mut estimated).enumerate() {
                if let Some(later) = batches.get(first + at + ahead) {
                    for line in later.bytes.as_chunks::<WIDTH>().0 {
                        prefetch(line, 0);
                    }
                }
                let list = batch.list as usize;
                *estimates = segments[lists[list].id.segment].query.estimate(simd, batch.bytes, terms[list]);
                promising |= u64::from(promising_lanes(estimates, batch, thresholds) != 0) << at;
            }
            for at in set_bits(promising) {
                let (batch, estimates) = (&stretch[at], &estimated[at]);
                let QueuedList { id, scanned_before } = lists[batch.list as usize];
                for lane in set_bits(promising_lanes(estimates, batch, (refiner.threshold(), leaders.threshold()))) {
                    let position = batch.number * BATCH + lane;
                    if !segments[id.segment].allows(position)? {
                        continue;
                    }
                    let (estimate, margin) = (estimates.scores[lane], estimates.margins[lane]);
                    if estimate > leaders.threshold() {
                        leaders.push(estimate, scanned_before as u64, ());
                        refiner.expect_at_least(estimate - margin);
                    }
                    refiner.push(Candidate {
                        bound: estimate + margin,
                        sign_product: estimates.products[lane],
                        terms: terms[batch.list as usize],
                        segment: id.segment,
                        position,
                    });
                }
                refiner.refine_if_due()?;
            }
        }
        Ok(())
    }
}

/// The lanes whose bound reaches the refiner's threshold, or whose estimate passes that of the leaders.
#[inline(always)]
fn promising_lanes<S: Simd>(estimates: &Estimates<S>, batch: &QueuedBatch, (to_refine, to_lead): (f32, f32)) -> u64 {
    let matters = (estimates.scores + estimates.margins).simd_ge(to_refine) | estimates.scores.simd_gt(to_lead);
    matters.to_bitmask() & u64::from(batch.lanes)
}
