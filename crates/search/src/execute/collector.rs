//! Keeps the best rows so far, and with them the threshold that all files share.
#![expect(clippy::cast_possible_truncation, reason = "a key is two 32-bit halves")]

use tatami_runtime::Result;

use super::matcher::{Ask, Context, LARGEST_STEP};
use super::{Hit, Segment};

use crate::vector::{Batch, Mask};

/// How many rows are looked at between two updates of the threshold: few at first, when it rises fastest.
const FIRST_STEP: usize = 256;

pub(super) struct Collector {
    wanted: usize,
    /// The best rows and some more, each as its score's bits and then its row's inverse, so that greater is better.
    keys: Vec<u64>,
    /// The row that those in `keys` count from, and how far past it the open file starts.
    base: u64,
    first_row: u32,
    /// The best of the rows that were too far from `base`.
    settled: Vec<Hit>,
    /// At least `wanted` rows score this much.
    threshold: f32,
    /// How far rounding can move a score or a bound of the open file.
    slack: f32,
    /// How many keys to gather before the threshold is worked out again.
    room: usize,
    step: usize,
}

impl Collector {
    /// A collector for the best `wanted` rows, at least one.
    pub(super) fn new(wanted: usize) -> Self {
        let (keys, settled) = (Vec::with_capacity(wanted.min(1024) * 2 + 2 * FIRST_STEP), Vec::new());
        let step = wanted.clamp(FIRST_STEP, LARGEST_STEP);
        Self { wanted, keys, base: 0, first_row: 0, settled, threshold: 0.0, slack: 0.0, room: wanted, step }
    }

    /// Turns to another file. At least `wanted` of its rows are known to score `reached`.
    pub(super) fn open(&mut self, segment: &Segment, reached: f32, slack: f32) {
        let within = |base| u32::try_from(segment.first_row.checked_sub(base)?).ok();
        match within(self.base).filter(|first| first.checked_add(segment.index.rows()).is_some()) {
            Some(first_row) => self.first_row = first_row,
            None => {
                self.settle();
                (self.base, self.first_row) = (segment.first_row, 0);
            }
        }
        (self.threshold, self.slack) = (self.threshold.max(reached - slack), slack);
    }

    /// A row is not among the best if its bound is less.
    pub(super) fn floor(&self) -> f32 {
        self.threshold - self.slack
    }

    /// Takes the rows that `scan` gives, until they end or none of them can reach the floor, given their `bound`.
    pub(super) fn drain(
        &mut self,
        context: &Context,
        masks: &[Mask],
        bound: f32,
        mut scan: impl FnMut(&Ask, &mut Batch) -> Result<u32>,
    ) -> Result<()> {
        let (mut batch, mut from) = (None, 0);
        while from < context.rows && bound >= self.floor() {
            context.cancel.check()?;
            let ask = Ask { rows: from..context.rows, floor: self.floor(), limit: self.step, masks, helpers: &[] };
            let batch = batch.get_or_insert_with(Batch::new);
            from = scan(&ask, batch)?;
            self.take(batch);
            self.step = LARGEST_STEP.min(self.step * 2);
        }
        Ok(())
    }

    fn take(&mut self, batch: &Batch) {
        let hits = batch.rows().iter().zip(&*batch.scores);
        self.keys
            .extend(hits.map(|(&row, score)| u64::from(score.to_bits()) << 32 | u64::from(!(self.first_row + row))));
        if self.keys.len() >= self.room {
            self.trim();
            self.room = self.wanted.saturating_add(self.wanted.div_ceil(2));
        }
    }

    fn trim(&mut self) {
        if self.keys.len() >= self.wanted {
            let (_, &mut worst, _) = self.keys.select_nth_unstable_by(self.wanted - 1, |a, b| b.cmp(a));
            self.keys.truncate(self.wanted);
            self.threshold = self.threshold.max(f32::from_bits((worst >> 32) as u32));
        }
    }

    fn settle(&mut self) {
        self.keys.sort_unstable_by(|a, b| b.cmp(a));
        self.keys.truncate(self.wanted);
        let must_merge = !self.settled.is_empty();
        self.settled.extend(self.keys.drain(..).map(|key| Hit {
            row: self.base.saturating_add(u64::from(!(key as u32))),
            score: f32::from_bits((key >> 32) as u32),
        }));
        if must_merge {
            self.settled.sort_by(Hit::best_first);
            self.settled.truncate(self.wanted);
        }
    }

    /// The best rows, best first.
    pub(super) fn finish(mut self) -> Vec<Hit> {
        self.settle();
        self.settled
    }
}
