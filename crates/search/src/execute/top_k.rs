//! The collector of the best rows, whose threshold all segments share.
//!
//! It keeps no heap. Rows are appended to an array, which is cut back to the best by a selection when it has grown by
//! half. So taking a batch is a copy with no branch for a row.
#![expect(clippy::cast_possible_truncation, reason = "a key is two 32-bit halves")]

use std::sync::Arc;

use tatami_runtime::Result;

use super::matcher::MAX_BATCH_ROWS;
use super::shared_threshold::SharedThreshold;
use super::{Collector, HitSink, Needs, ParallelCollector, Ranking, ScoredRow, Segment, SegmentMatches};

/// The size of the first batch; each next one is twice as large. The threshold rises fastest at the start, so it pays
/// to update it often then. The number is a rule of thumb: less prunes sooner, and more has less overhead for a row.
const FIRST_BATCH_ROWS: usize = 256;
/// Room is set aside for at most this many hits, since `k` may be far more than ever match.
const MAX_RESERVED_HITS: usize = 1024;

/// Collects the best rows, best first: the same as scoring every row, with ties to the lower row.
pub struct TopK {
    ranking: Ranking,
    best: BestRows,
}

impl TopK {
    /// A collector for the hits that `ranking` asks for.
    pub fn new(ranking: &Ranking) -> Self {
        Self { ranking: *ranking, best: BestRows::new(ranking.k.saturating_add(ranking.offset)) }
    }
}

impl Collector for TopK {
    type Output = Vec<ScoredRow>;

    fn needs(&self) -> Needs {
        Needs::Scores
    }

    fn collect_segment(&mut self, matches: &SegmentMatches) -> Result<()> {
        if self.ranking.k == 0 {
            return Ok(());
        }
        self.best.begin_segment(matches.segment());
        matches.for_each_competitive(&self.ranking, &mut self.best)
    }

    fn finish(mut self) -> Vec<ScoredRow> {
        self.best.flush_keys();
        let mut hits = self.best.flushed;
        hits.drain(..self.ranking.offset.min(hits.len()));
        hits
    }
}

impl ParallelCollector for TopK {
    fn split(&mut self) -> Self {
        let wanted = self.best.wanted;
        let shared = self.best.shared.get_or_insert_with(|| SharedThreshold::new(wanted).into());
        Self { ranking: self.ranking, best: BestRows { shared: Some(shared.clone()), ..BestRows::new(wanted) } }
    }

    fn merge(&mut self, mut other: Self) {
        other.best.flush_keys();
        self.best.flushed.append(&mut other.best.flushed);
        self.best.flush_keys();
    }
}

struct BestRows {
    /// How many are wanted: `k` plus the offset.
    wanted: usize,
    /// The best rows and some more. A key has the bits of the score in its high half and those of the row, inverted,
    /// in its low half. Scores are positive, so the greater key is the better hit, as in [`ScoredRow::best_first`].
    keys: Vec<u64>,
    /// A key has only 32 bits for its row, which therefore counts from this row of the source.
    base_row: u64,
    /// Where the current segment starts, counted from `base_row`.
    segment_start: u32,
    /// The best hits from before `base_row` last had to move, best first.
    flushed: Vec<ScoredRow>,
    /// At least `wanted` rows score this much.
    threshold: f32,
    /// The same for the rows of all threads, if there are several.
    shared: Option<Arc<SharedThreshold>>,
    /// When there are this many keys, they are cut back and the threshold is raised.
    trim_at: usize,
    batch_rows: usize,
}

impl BestRows {
    fn new(wanted: usize) -> Self {
        Self {
            wanted,
            keys: Vec::with_capacity(2 * (wanted.min(MAX_RESERVED_HITS) + FIRST_BATCH_ROWS)),
            base_row: 0,
            segment_start: 0,
            flushed: Vec::new(),
            threshold: 0.0,
            shared: None,
            trim_at: wanted,
            batch_rows: wanted.clamp(FIRST_BATCH_ROWS, MAX_BATCH_ROWS),
        }
    }

    fn begin_segment(&mut self, segment: &Segment) {
        if let Some(distance) = segment.first_row.checked_sub(self.base_row)
            && let Ok(start) = u32::try_from(distance)
            && start.checked_add(segment.index.rows()).is_some()
        {
            self.segment_start = start;
        } else {
            self.flush_keys();
            self.base_row = segment.first_row;
            self.segment_start = 0;
        }
    }

    /// Keeps only the best keys, the worst of which is then the threshold.
    fn trim(&mut self) {
        if self.keys.len() >= self.wanted {
            let (_, &mut worst, _) = self.keys.select_nth_unstable_by(self.wanted - 1, |a, b| b.cmp(a));
            self.keys.truncate(self.wanted);
            self.threshold = self.threshold.max(f32::from_bits((worst >> 32) as u32));
        }
    }

    /// Turns the keys into hits, and merges them with those flushed before.
    fn flush_keys(&mut self) {
        self.keys.sort_unstable_by(|a, b| b.cmp(a));
        self.keys.truncate(self.wanted);
        let must_merge = !self.flushed.is_empty();
        self.flushed.extend(self.keys.drain(..).map(|key| ScoredRow {
            row: self.base_row.saturating_add(u64::from(!(key as u32))),
            score: f32::from_bits((key >> 32) as u32),
        }));
        if must_merge {
            self.flushed.sort_by(ScoredRow::best_first);
            self.flushed.truncate(self.wanted);
        }
    }
}

impl HitSink for BestRows {
    fn accept(&mut self, rows: &[u32], scores: &[f32]) -> Result<()> {
        let key =
            |(&row, score): (&u32, &f32)| u64::from(score.to_bits()) << 32 | u64::from(!(self.segment_start + row));
        self.keys.extend(rows.iter().zip(scores).map(key));
        if let Some(shared) = &self.shared {
            shared.offer(scores);
        }
        if self.keys.len() >= self.trim_at {
            self.trim();
            self.trim_at = self.wanted.saturating_add(self.wanted.div_ceil(2));
        }
        self.batch_rows = MAX_BATCH_ROWS.min(self.batch_rows * 2);
        Ok(())
    }

    fn threshold(&self) -> f32 {
        self.shared.as_ref().map_or(self.threshold, |shared| shared.get().max(self.threshold))
    }

    fn seed_threshold(&mut self, score_reached_by: impl Fn(usize) -> f32) {
        self.threshold = self.threshold.max(score_reached_by(self.wanted));
    }

    fn batch_rows(&self) -> usize {
        self.batch_rows
    }
}
