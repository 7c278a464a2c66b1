//! Scores candidates by their whole codes, and keeps the top k.
//!
//! A candidate is ranked by the lower of its refined score and its bound. That makes the bound a true one, so skipping
//! the candidates whose bound is too low changes nothing, and the hits do not depend on when the others are refined.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};
use tatami_runtime::Result;

use super::segment::OpenSegment;
use crate::Neighbour;
use crate::codes::ListTerms;
use crate::layout::damaged;
use crate::simd::{WIDTH, prefetch};
use crate::top_k::TopK;

/// How many candidates are asked of memory before the first of them is read.
const GROUP: usize = 16;
/// How many wait before a local search refines them. The first time it is more: there is no threshold yet, and the more
/// it can choose from, the higher that starts.
const DUE: usize = 32;
const FIRST_DUE_PER_HIT: usize = 24;

/// A vector whose estimate could reach the top k.
#[derive(Clone, Copy)]
pub(super) struct Candidate {
    pub bound: f32,
    pub sign_product: i32,
    pub terms: ListTerms,
    pub segment: usize,
    pub position: usize,
}

pub(super) struct Refiner<'a> {
    level: Level,
    segments: &'a [OpenSegment<'a>],
    k: usize,
    waiting: Vec<Candidate>,
    /// How many may wait.
    due: usize,
    /// The best lower bounds, if refining is put off to the end. They stand in for the scores until then.
    lower_bounds: Option<TopK>,
    /// The ids are rows, and the values are refined scores.
    best: TopK<f32>,
    threshold: f32,
    pub refined: usize,
}

impl<'a> Refiner<'a> {
    /// A remote search refines only at the end, so that all the extra bits come in one round trip.
    pub fn new(level: Level, segments: &'a [OpenSegment<'a>], k: usize, is_remote: bool) -> Self {
        Self {
            level,
            segments,
            k,
            waiting: Vec::with_capacity(512),
            due: if is_remote { usize::MAX } else { k.saturating_mul(FIRST_DUE_PER_HIT) },
            lower_bounds: is_remote.then(|| TopK::new(k)),
            best: TopK::new(k),
            threshold: f32::NEG_INFINITY,
            refined: 0,
        }
    }

    /// A vector with a lower bound than this is no candidate.
    #[inline(always)]
    pub fn threshold(&self) -> f32 {
        self.threshold
    }

    /// Notes that some candidate's score is very likely at least this.
    #[inline]
    pub fn expect_at_least(&mut self, score: f32) {
        if let Some(lower_bounds) = &mut self.lower_bounds {
            lower_bounds.push(score, 0, ());
            self.threshold = lower_bounds.threshold();
        }
    }

    #[inline(always)]
    pub fn push(&mut self, candidate: Candidate) {
        self.waiting.push(candidate);
    }

    #[inline(always)]
    pub fn refine_if_due(&mut self) -> Result<()> {
        if self.waiting.len() >= self.due { self.refine() } else { Ok(()) }
    }

    /// For each segment, the bytes that refining the waiting candidates may read.
    pub fn ranges(&self) -> Vec<Vec<Range<u64>>> {
        let mut ranges = vec![Vec::new(); self.segments.len()];
        for candidate in self.waiting.iter().filter(|candidate| candidate.bound >= self.threshold) {
            let region = self.segments[candidate.segment].segment.index.regions.refinements;
            ranges[candidate.segment].push(region.item(candidate.position));
        }
        ranges
    }

    /// Refines all that wait.
    #[inline(never)]
    pub fn refine(&mut self) -> Result<()> {
        let mut waiting = std::mem::take(&mut self.waiting);
        // The most promising go first, to raise the threshold for the rest.
        let first = self.k.saturating_mul(2);
        if !self.best.is_full() && waiting.len() > first {
            waiting.select_nth_unstable_by(first, |left, right| right.bound.total_cmp(&left.bound));
        }
        dispatch!(self.level, simd => self.refine_with(simd, &waiting))?;
        waiting.clear();
        self.waiting = waiting;
        self.due = DUE;
        Ok(())
    }

    #[inline(always)]
    fn refine_with<S: Simd>(&mut self, simd: S, candidates: &[Candidate]) -> Result<()> {
        let mut candidates = candidates.iter();
        let mut group = Vec::with_capacity(GROUP);
        while candidates.len() > 0 {
            let threshold = self.threshold;
            for candidate in candidates.by_ref().filter(|candidate| candidate.bound >= threshold).take(GROUP) {
                let segment = &self.segments[candidate.segment];
                let bytes = segment.view.get(segment.segment.index.regions.refinements.item(candidate.position))?;
                (0..bytes.len()).step_by(WIDTH).chain(bytes.len().checked_sub(1)).for_each(|at| prefetch(bytes, at));
                group.push((candidate, bytes));
            }
            self.refined += group.len();
            for (candidate, bytes) in group.drain(..) {
                let segment = &self.segments[candidate.segment];
                let extra_bits = segment.segment.index.head.shape.extra_bits;
                let score = segment.query.refine(simd, bytes, extra_bits, candidate.sign_product, candidate.terms);
                if !score.is_finite() {
                    return Err(damaged("a score is not a number"));
                }
                let rank = score.min(candidate.bound);
                if rank >= self.best.threshold() {
                    self.best.push(rank, segment.source_row(candidate.position)?, score);
                }
            }
            self.threshold = self.threshold.max(self.best.threshold());
        }
        Ok(())
    }

    /// The best refined candidates, in no order.
    pub fn hits(&self) -> impl Iterator<Item = Neighbour> {
        self.best.entries().iter().map(|entry| Neighbour { row: entry.id, score: entry.value })
    }
}
