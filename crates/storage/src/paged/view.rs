//! Lends the bytes of a section to a reader.

use std::ops::Range;
use std::sync::Arc;

use tatami_runtime::Result;

use super::chunk_set::ChunkSet;
use super::chunks_of;
use super::image::Image;
use crate::cache;
use crate::object::index;

/// Access to a paged section's content, which is read and checked on first touch.
#[derive(Clone)]
pub struct View(Arc<Generation>);

/// What the views that were taken between two sweeps share.
struct Generation {
    image: Arc<Image>,
    length: u64,
    /// The chunks that they have touched, which stay in memory while any of them lives.
    pins: Arc<ChunkSet>,
}

impl Drop for Generation {
    fn drop(&mut self) {
        self.image.end_generation(&self.pins);
    }
}

impl View {
    /// The first view of a new generation.
    pub(super) fn new(image: Arc<Image>) -> Self {
        Self(Arc::new(Generation { length: image.source.len(), pins: image.begin_generation(), image }))
    }

    /// Whether its generation has touched nothing.
    pub(super) fn is_unused(&self) -> bool {
        self.0.pins.is_empty()
    }

    /// The length of the content.
    #[inline]
    pub fn len(&self) -> u64 {
        self.0.length
    }

    /// Whether there is no content.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The bytes of a range. Offset 0 is aligned to a page.
    #[inline]
    pub fn get(&self, range: Range<u64>) -> Result<&[u8]> {
        if !self.has_pinned(&range) {
            self.load(std::slice::from_ref(&range))?;
        }
        let start = self.0.image.memory.start();
        // SAFETY: both paths have seen that the range lies within the mapping, and that this generation pins its chunks.
        Ok(unsafe { std::slice::from_raw_parts(start.add(index(range.start)), index(range.end - range.start)) })
    }

    /// Whether [`View::prefetch`] would read nothing. If so, that holds for as long as the view lives.
    pub fn is_loaded(&self, ranges: &[Range<u64>]) -> bool {
        let Generation { image, pins, .. } = &*self.0;
        ranges.iter().all(|range| self.has_pinned(range))
            || self.check(ranges).is_ok() && image.pin_resident(ranges, pins).is_empty()
    }

    /// Loads whatever is missing of these ranges, in one round trip.
    pub fn prefetch(&self, ranges: &[Range<u64>]) -> Result<()> {
        if ranges.iter().all(|range| self.has_pinned(range)) { Ok(()) } else { self.load(ranges) }
    }

    /// Whether loading all of a range would push other things out of the cache. A reader that needs only parts of it should
    /// then ask for those.
    #[inline]
    pub fn would_crowd_cache(&self, range: &Range<u64>) -> bool {
        let image = &self.0.image;
        !self.has_pinned(range)
            && image.source.check_range(range).is_ok()
            && !image.is_resident(range)
            && (cache::is_full() || cache::free_bytes() < range.end - range.start)
    }

    #[inline]
    fn has_pinned(&self, range: &Range<u64>) -> bool {
        range.start <= range.end && range.end <= self.len() && self.0.pins.contains_all(chunks_of(range))
    }

    fn check(&self, ranges: &[Range<u64>]) -> Result<()> {
        ranges.iter().try_for_each(|range| self.0.image.source.check_range(range))
    }

    #[inline(never)]
    fn load(&self, ranges: &[Range<u64>]) -> Result<()> {
        let Generation { image, pins, .. } = &*self.0;
        self.check(ranges)?;
        image.load(ranges, pins)
    }
}
