//! The one cache of the process: index pages, parsed tables, and what was read of remote files, under one limit.
//!
//! What has been used again stays, and what was used once goes first, so a long pass over cold data flushes little.

use std::any::Any;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use quick_cache::sync::Cache;
use quick_cache::{Lifecycle, OptionsBuilder, Weighter};
use tatami_runtime::{DEFAULT_MEMORY, fork};

use crate::paged::{self, ChunkSet};

/// The limit until [`set_cache_limit`] is called.
const DEFAULT_LIMIT: u64 = DEFAULT_MEMORY as u64 / 4 * 3;
/// About what an item takes beside its own bytes: its key, and its place in the cache's tables.
const ITEM_OVERHEAD: u64 = 128;
/// An evicted page stays in memory until the next sweep, which is due when one part in so many of the limit has been
/// evicted. The cache leaves that part free.
const SWEEP_PARTS: u64 = 32;
/// The share of the cache for items that have been used again. A page is seen to be used again only after a sweep, so
/// the rest must last for a few of those.
const PROVEN_SHARE: f64 = 0.875;
/// The percentage of the limit that all [`Reservation`]s together may take.
const RESERVED_SHARE: u64 = 66;

static LIMIT: AtomicU64 = AtomicU64::new(DEFAULT_LIMIT);
static RESERVED: AtomicU64 = AtomicU64::new(0);
static EVICTED_SINCE_SWEEP: AtomicU64 = AtomicU64::new(0);

static CACHE: LazyLock<ItemCache> = LazyLock::new(|| {
    // An item must fit in its shard's part of the capacity, and some are large.
    let mut options = OptionsBuilder::new();
    options.shards(1).estimated_items_capacity(4096).weight_capacity(capacity()).hot_allocation(PROVEN_SHARE);
    match options.build() {
        Ok(options) => Cache::with_options(options, ByBytes, Default::default(), NoteEvictions),
        Err(_) => Cache::with(4096, capacity(), ByBytes, Default::default(), NoteEvictions),
    }
});

type ItemCache = Cache<ItemKey, Item, ByBytes, quick_cache::DefaultHashBuilder, NoteEvictions>;
type ItemKey = (Owner, ItemName);

/// Tells the items of one [`Owner`] apart.
pub type ItemName = [u64; 2];

/// Something that keeps items in the cache, such as an open file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Owner(u64);

#[derive(Clone)]
enum Item {
    /// A value, and the bytes that it takes.
    Value(Arc<dyn Any + Send + Sync>, u64),
    /// Stands for a chunk of a paged section. Its bytes lie elsewhere, and its eviction only takes it out of this set.
    Chunk(Arc<ChunkSet>),
}

impl Item {
    fn bytes(&self) -> u64 {
        match self {
            Self::Value(_, bytes) => bytes + ITEM_OVERHEAD,
            Self::Chunk(_) => paged::CHUNK + ITEM_OVERHEAD,
        }
    }
}

#[derive(Clone)]
struct ByBytes;

impl Weighter<ItemKey, Item> for ByBytes {
    fn weight(&self, _: &ItemKey, item: &Item) -> u64 {
        item.bytes()
    }
}

#[derive(Clone)]
struct NoteEvictions;

impl Lifecycle<ItemKey, Item> for NoteEvictions {
    type RequestState = ();

    fn before_evict(&self, _: &mut (), (_, [chunk, _]): &ItemKey, item: &mut Item) {
        EVICTED_SINCE_SWEEP.fetch_add(item.bytes(), Relaxed);
        if let Item::Chunk(cached) = item {
            cached.remove(*chunk);
        }
    }
}

fn with_cache<T>(work: impl FnOnce(&ItemCache) -> T) -> T {
    let _delay = fork::delay();
    work(&CACHE)
}

/// Sets how many bytes all the open files of the process may keep in memory: 768 MiB at first.
pub fn set_cache_limit(bytes: usize) {
    LIMIT.store(bytes as u64, Relaxed);
    fit_capacity();
}

fn fit_capacity() {
    with_cache(|cache| cache.set_capacity(capacity()));
    make_room();
}

/// How many bytes the cache may hold.
pub fn limit() -> u64 {
    LIMIT.load(Relaxed)
}

/// How many more bytes it can take before it evicts any.
pub fn free_bytes() -> u64 {
    capacity().saturating_sub(with_cache(ItemCache::weight))
}

/// Whether it is so full that what comes in pushes something else out.
pub(crate) fn is_full() -> bool {
    free_bytes() < limit() / 8
}

fn capacity() -> u64 {
    (limit() - limit() / SWEEP_PARTS).saturating_sub(RESERVED.load(Relaxed))
}

/// Gives memory back, if it is time to. The caller must hold no lock of a paged section.
pub(crate) fn make_room() {
    if EVICTED_SINCE_SWEEP.load(Relaxed) > limit() / SWEEP_PARTS && EVICTED_SINCE_SWEEP.swap(0, Relaxed) > 0 {
        paged::sweep();
    }
}

/// A part of the limit, for things that are worth so much more than their bytes that only their own kind may evict them.
#[derive(Default)]
pub struct Reservation(AtomicU64);

impl Reservation {
    /// The most that it can grow to, beside the others.
    pub fn room(&self) -> u64 {
        (limit() / 100 * RESERVED_SHARE + self.0.load(Relaxed)).saturating_sub(RESERVED.load(Relaxed))
    }

    /// Takes `bytes` of the limit in all, which the cache then leaves free.
    pub fn resize(&self, bytes: u64) {
        RESERVED.fetch_add(bytes, Relaxed);
        RESERVED.fetch_sub(self.0.swap(bytes, Relaxed), Relaxed);
        fit_capacity();
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.resize(0);
    }
}

impl Owner {
    /// Owns what any open file may share.
    pub(crate) const PROCESS: Self = Self(0);

    /// One that differs from every other.
    pub fn unique() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Self(NEXT.fetch_add(1, Relaxed))
    }

    /// Its item of this name and type, which thereby counts as used.
    #[inline]
    pub fn get<T: Any + Send + Sync>(self, name: ItemName) -> Option<Arc<T>> {
        match with_cache(|cache| cache.get(&(self, name)))? {
            Item::Value(value, _) => value.downcast().ok(),
            Item::Chunk(_) => None,
        }
    }

    /// Keeps a value that takes `bytes`, in place of any of this name. Dropping the value must not touch the cache.
    pub fn put<T: Any + Send + Sync>(self, name: ItemName, bytes: usize, value: Arc<T>) {
        with_cache(|cache| cache.insert((self, name), Item::Value(value, bytes as u64)));
        make_room();
    }

    /// Drops one item.
    pub fn remove(self, name: ItemName) {
        with_cache(|cache| cache.remove(&(self, name)));
    }

    /// Counts chunks as used. Those that the cache does not have join it, and `cached`.
    pub(crate) fn use_chunks(self, chunks: impl Iterator<Item = u64>, cached: &Arc<ChunkSet>) {
        with_cache(|cache| {
            for chunk in chunks {
                let key = (self, [chunk, 0]);
                if !cached.contains(chunk) || cache.get(&key).is_none() {
                    cached.insert(chunk);
                    cache.insert(key, Item::Chunk(cached.clone()));
                }
            }
        });
    }
}
