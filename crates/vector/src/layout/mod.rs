//! The bytes of an index. `docs/vector-format.md` describes them.
//!
//! Vectors are stored list by list, and a vector's *position* is its number in that order. Every region of the body is
//! an array, so a few counts in the head say where everything is.

mod directory;
mod head;

use std::ops::Range;

use tatami_runtime::Error;

pub(crate) use directory::Directory;
pub(crate) use head::Head;

use crate::centroids::CENTROID_GROUP;
use crate::codes::Factors;
use crate::codes::signs::{BATCH, batch_bytes};
use crate::rotation::BLOCK;
use crate::simd::WIDTH;

/// The position of a row that has no vector.
pub(crate) const NO_POSITION: u32 = u32::MAX;
/// The most extra bits. With the sign they make seven, the most that products of bytes take.
pub(crate) const MAX_EXTRA_BITS: u32 = 6;

/// The counts that decide the size of every region.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Shape {
    pub dimensions: usize,
    /// The bits of a code for each dimension, beside its sign.
    pub extra_bits: u32,
    pub rows: u32,
    /// How many of the rows are not null.
    pub vectors: u32,
    pub lists: usize,
}

/// Where each part of the body is.
#[derive(Clone, Debug)]
pub(crate) struct Regions {
    /// The centre, the centroids, and where each list starts.
    pub directory: Range<u64>,
    /// The signs and their factors, by position.
    pub batches: Array,
    /// The row at each position.
    pub rows: Array,
    /// The extra bits and their factors, by position.
    pub refinements: Array,
    /// The position of each row.
    pub positions: Array,
}

/// A region of items of one size.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Array {
    start: u64,
    count: u64,
    pub item_bytes: usize,
}

impl Array {
    /// The bytes of some items.
    #[inline(always)]
    pub fn items(&self, items: Range<usize>) -> Range<u64> {
        let size = self.item_bytes as u64;
        self.start + items.start as u64 * size..self.start + items.end as u64 * size
    }

    #[inline(always)]
    pub fn item(&self, item: usize) -> Range<u64> {
        self.items(item..item + 1)
    }

    pub fn bytes(&self) -> u64 {
        self.count * self.item_bytes as u64
    }

    pub fn end(&self) -> u64 {
        self.start + self.bytes()
    }
}

impl Shape {
    /// The dimensions of a rotated vector.
    pub fn padded(&self) -> usize {
        self.dimensions.next_multiple_of(BLOCK)
    }

    /// The number of centroids, padding included.
    pub fn centroids(&self) -> usize {
        self.lists.next_multiple_of(CENTROID_GROUP)
    }

    pub fn regions(&self) -> Regions {
        // Padded, so that batches start at cache lines.
        let directory = 0..Directory::bytes(self).next_multiple_of(WIDTH) as u64;
        let vectors = u64::from(self.vectors);
        let refinement_bytes = Factors::BYTES + self.padded() / 8 * self.extra_bits as usize;
        let batches = Array {
            start: directory.end,
            count: vectors.div_ceil(BATCH as u64),
            item_bytes: batch_bytes(self.padded()),
        };
        let rows = Array { start: batches.end(), count: vectors, item_bytes: 4 };
        let refinements = Array { start: rows.end(), count: vectors, item_bytes: refinement_bytes };
        let positions = Array { start: refinements.end(), count: self.rows.into(), item_bytes: 4 };
        Regions { directory, batches, rows, refinements, positions }
    }
}

/// The batches that hold some positions.
#[inline]
pub(crate) fn batches_of(positions: &Range<usize>) -> Range<usize> {
    positions.start / BATCH..positions.end.div_ceil(BATCH)
}

/// The error for an index that is not as the writer made it.
#[cold]
pub(crate) fn damaged(what: &str) -> Error {
    Error::corrupt(format!("the vector index is damaged: {what}"))
}
