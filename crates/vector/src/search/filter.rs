//! Applies a segment's bitmap of allowed rows, whose order is not that of the lists.

use std::ops::Range;

use tatami_runtime::Result;
use tatami_storage::View;

use super::Segment;
use crate::codes::signs::BATCH;
use crate::layout::{Directory, NO_POSITION, damaged};
use crate::simd::set_bits;

/// A filter is narrow if it allows at most one row in this many. Most batches then have no row that passes.
const NARROW: u64 = 24;

pub(super) enum Filter<'a> {
    None,
    /// Every vector is estimated, and the row is tested for those that could be hits.
    Wide(&'a [u64]),
    /// The rows are turned into positions first, and only the batches that have one are read.
    Narrow {
        /// The allowed lanes of each batch.
        lanes: Vec<u16>,
        /// How many vectors of each list are allowed.
        counts: Vec<u32>,
    },
}

impl Segment<'_> {
    /// The words of the bitmap, less any bits past the last row.
    #[inline(always)]
    fn allowed_words(&self) -> impl Iterator<Item = u64> {
        let rows = self.index.rows() as usize;
        let allowed = self.allowed.unwrap_or_default();
        let last = allowed.get(rows / 64).map(|word| word & ((1 << (rows % 64)) - 1));
        allowed[..allowed.len().min(rows / 64)].iter().copied().chain(last)
    }

    /// How many rows are allowed, null or not.
    #[inline(always)]
    pub(super) fn allowed_rows(&self) -> u64 {
        match self.allowed {
            Some(_) => self.allowed_words().map(|word| u64::from(word.count_ones())).sum(),
            None => self.index.rows().into(),
        }
    }

    pub(super) fn is_narrow(&self, allowed_rows: u64) -> bool {
        allowed_rows * NARROW <= self.index.rows().into()
    }

    /// The bytes that a narrow filter needs: the positions of its rows.
    pub(super) fn position_ranges(&self) -> Vec<Range<u64>> {
        let rows_of = |word: usize| word * 64..(self.index.rows() as usize).min(word * 64 + 64);
        let used = self.allowed_words().enumerate().filter(|(_, bits)| *bits != 0);
        used.map(|(word, _)| self.index.regions.positions.items(rows_of(word))).collect()
    }
}

impl<'a> Filter<'a> {
    pub fn new(segment: &Segment<'a>, allowed_rows: u64, view: &View, directory: &Directory) -> Result<Self> {
        match segment.allowed {
            Some(_) if segment.is_narrow(allowed_rows) => Self::narrow(segment, view, directory),
            Some(allowed) if allowed_rows < segment.index.rows().into() => Ok(Self::Wide(allowed)),
            _ => Ok(Self::None),
        }
    }

    fn narrow(segment: &Segment, view: &View, directory: &Directory) -> Result<Self> {
        let vectors = segment.index.head.shape.vectors;
        let mut rows = Vec::new();
        for (word, bits) in segment.allowed_words().enumerate() {
            rows.extend(set_bits(bits).map(|bit| word * 64 + bit));
        }
        // All the loads come before the stores that depend on them, so that their cache misses overlap.
        let positions = rows.iter().map(|&row| segment.index.position_of(view, row)).collect::<Result<Vec<_>>>()?;
        let mut words = vec![0u64; vectors as usize / 64 + 1];
        for position in positions.into_iter().filter(|&position| position != NO_POSITION) {
            if position >= vectors {
                return Err(damaged("a row's position is past the last"));
            }
            words[position as usize / 64] |= 1 << (position % 64);
        }

        let mut before_word = Vec::with_capacity(words.len());
        let mut total = 0;
        for word in &words {
            before_word.push(total);
            total += word.count_ones();
        }
        let before = |position: u32| {
            let word = position as usize / 64;
            before_word[word] + (words[word] & ((1 << (position % 64)) - 1)).count_ones()
        };
        let counts = directory.starts.windows(2).map(|ends| before(ends[1]) - before(ends[0])).collect();
        Ok(Self::Narrow { lanes: bytemuck::cast_slice(&words).to_vec(), counts })
    }

    /// How many of a list's vectors a scan estimates.
    #[inline]
    pub fn scanned_in(&self, list: usize, directory: &Directory) -> usize {
        match self {
            Self::Narrow { counts, .. } => counts[list] as usize,
            _ => directory.positions(list).len(),
        }
    }

    /// The lanes of a batch that a scan of `positions` estimates.
    #[inline]
    pub fn lanes(&self, batch: usize, positions: &Range<usize>) -> u16 {
        let first = positions.start.saturating_sub(batch * BATCH);
        let past_last = ((batch + 1) * BATCH).saturating_sub(positions.end);
        let within = (u16::MAX << first) & (u16::MAX >> past_last);
        match self {
            Self::Narrow { lanes, .. } => within & lanes[batch],
            _ => within,
        }
    }
}

/// Whether a bitmap has a row. It has none past its end.
#[inline]
pub(super) fn contains(allowed: &[u64], row: u32) -> bool {
    allowed.get(row as usize / 64).is_some_and(|word| word >> (row % 64) & 1 != 0)
}
