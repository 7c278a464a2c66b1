//! Reads blocks, but not those that came with the tail.

use std::ops::Range;

use bytes::Bytes;
use tatami_runtime::Result;
use tatami_storage::cache::Owner;
use tatami_storage::{Block, Object, checksum};

use super::cache::{self, CacheItem};
use crate::layout::index;

pub(super) struct BlockSource {
    /// Names it in the cache.
    pub id: Owner,
    pub object: Object,
    tail_start: u64,
}

impl BlockSource {
    pub fn new(object: Object, tail_start: u64) -> Self {
        Self { id: Owner::unique(), object, tail_start }
    }

    fn in_tail(&self, range: &Range<u64>) -> Option<Bytes> {
        if range.is_empty() {
            return Some(Bytes::new());
        }
        let within = index(range.start.checked_sub(self.tail_start)?)..index(range.end - self.tail_start);
        let tail = cache::get::<Bytes>(self.id, CacheItem::Tail)?;
        tail.get(within).map(|bytes| tail.slice_ref(bytes))
    }

    pub fn block(&self, block: Block) -> Result<Bytes> {
        Ok(self.blocks(&[block])?.swap_remove(0))
    }

    /// One round trip at most. A damaged block of the tail is read again, for the error that this gives.
    pub fn blocks(&self, blocks: &[Block]) -> Result<Vec<Bytes>> {
        let in_tail = |block: &Block| self.in_tail(&block.range()).filter(|bytes| checksum(bytes) == block.checksum);
        held_or_loaded(blocks, in_tail, |missing| self.object.read_blocks(missing))
    }

    /// One round trip at most, for bytes that carry their own checksums.
    pub fn ranges(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        held_or_loaded(ranges, |range| self.in_tail(range), |missing| self.object.read_many(missing))
    }
}

/// A value for each key: the one that is `held`, or else one from a single call of `load` for all that are not.
pub(super) fn held_or_loaded<K: Clone, V>(
    keys: &[K],
    held: impl Fn(&K) -> Option<V>,
    load: impl FnOnce(&[K]) -> Result<Vec<V>>,
) -> Result<Vec<V>> {
    let found: Vec<_> = keys.iter().map(held).collect();
    let missing: Vec<K> =
        keys.iter().zip(&found).filter(|(_, hit)| hit.is_none()).map(|(key, _)| key.clone()).collect();
    let mut loaded = if missing.is_empty() { Vec::new() } else { load(&missing)? }.into_iter();
    Ok(found.into_iter().filter_map(|hit| hit.or_else(|| loaded.next())).collect())
}
