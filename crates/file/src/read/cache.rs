//! Parsed tables and dictionaries, kept within one limit for all the files that a process has open.

use std::any::Any;
use std::sync::{Arc, LazyLock};

use quick_cache::sync::{Cache, DefaultLifecycle};
use quick_cache::{OptionsBuilder, Weighter};
use tatami_runtime::fork;

use crate::layout::index;

const DEFAULT_LIMIT: u64 = 256 << 20;
/// An item must fit in one shard's part of the limit.
const SHARDS: usize = 4;
/// An estimate of the cache's own bytes for each item.
const ITEM_OVERHEAD: usize = 128;
/// See [`admits_dictionary`]. The number is a judgement, not a measurement.
const MISSES_TO_ADMIT: usize = 4;

/// Something of a file, by group and column or by number.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum CacheItem {
    Tail,
    Summary,
    Tile(usize),
    Chunk(usize, usize),
    Zones(usize, usize),
    /// By its offset.
    Dictionary(u64),
    /// How often the dictionary at this offset has been needed and not kept.
    Misses(u64),
}

type CacheKey = (u64, CacheItem);
type Weighed = (Arc<dyn Any + Send + Sync>, usize);

#[derive(Clone)]
struct ByMemory;

impl Weighter<CacheKey, Weighed> for ByMemory {
    fn weight(&self, _: &CacheKey, (_, memory): &Weighed) -> u64 {
        (memory + ITEM_OVERHEAD) as u64
    }
}

static CACHE: LazyLock<Cache<CacheKey, Weighed, ByMemory>> = LazyLock::new(|| {
    match OptionsBuilder::new().shards(SHARDS).estimated_items_capacity(4096).weight_capacity(DEFAULT_LIMIT).build() {
        Ok(options) => Cache::with_options(options, ByMemory, Default::default(), DefaultLifecycle::default()),
        Err(_) => Cache::with_weighter(4096, DEFAULT_LIMIT, ByMemory),
    }
});

fn with_cache<T>(work: impl FnOnce(&Cache<CacheKey, Weighed, ByMemory>) -> T) -> T {
    let _delay = fork::delay();
    work(&CACHE)
}

/// Sets how many bytes of page tables and dictionaries the process keeps: 256 MiB by default. Running scans may
/// hold as much again in text that their later tasks will need.
pub fn set_cache_limit(bytes: usize) {
    with_cache(|cache| cache.set_capacity(bytes as u64));
}

pub(crate) fn limit() -> usize {
    index(with_cache(Cache::capacity))
}

/// Whether to keep a dictionary that was missed, of a file that has about `total` bytes of them.
///
/// Fresh memory can cost several times what decompressing does, so where most would not be needed again, a dictionary
/// has to be missed a few times.
pub(crate) fn admits_dictionary(file: u64, offset: u64, total: usize) -> bool {
    let misses = get::<usize>(file, CacheItem::Misses(offset)).map_or(1, |misses| *misses + 1);
    let is_admitted = misses >= MISSES_TO_ADMIT || total.max(index(with_cache(Cache::weight))) < limit() / 4;
    if !is_admitted {
        put(file, CacheItem::Misses(offset), 0, misses);
    }
    is_admitted
}

pub(crate) fn get<T: Any + Send + Sync>(file: u64, item: CacheItem) -> Option<Arc<T>> {
    with_cache(|cache| cache.get(&(file, item)))?.0.downcast().ok()
}

pub(crate) fn put<T: Any + Send + Sync>(file: u64, item: CacheItem, memory: usize, value: T) -> Arc<T> {
    let value = Arc::new(value);
    with_cache(|cache| cache.insert((file, item), (value.clone(), memory)));
    value
}
