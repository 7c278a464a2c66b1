//! What the process keeps of remote files, so that it need not ask twice.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use bytes::Bytes;
use quick_cache::sync::{Cache, DefaultLifecycle};
use quick_cache::{OptionsBuilder, Weighter};
use tatami_runtime::fork::{self, PerProcess};
use tatami_runtime::{DEFAULT_MEMORY, Result};

use crate::{Block, paged};

/// The limit until [`set_cache_limit`] is called.
pub(crate) const DEFAULT_LIMIT: u64 = DEFAULT_MEMORY as u64 / 2;
/// Each of the two caches here may fill one part in so many of the limit, which is 64 MiB at first.
const LIMIT_PARTS: u64 = 8;
/// A small file is fetched whole for every read unless it is kept, so a few of them must always fit.
const MIN_FILES_BYTES: u64 = 1 << 20;
/// About what an entry takes beside its bytes: its key, and its place in the cache's tables.
const ENTRY_BYTES: u64 = 256;

static LIMIT: AtomicU64 = AtomicU64::new(DEFAULT_LIMIT);
/// A process that reads only local files never makes these caches.
static IS_IN_USE: AtomicBool = AtomicBool::new(false);

/// Checked blocks, by the object that read them.
pub(crate) static BLOCKS: BlockCache = BlockCache(LazyLock::new(|| {
    IS_IN_USE.store(true, Relaxed);
    Cache::with_weighter(4096, capacity(), ByLength)
}));

/// Whole small files, by their name and ETag.
pub(crate) static FILES: SmallFileCache = SmallFileCache(PerProcess::new());

/// Sets how many bytes the process keeps of paged sections (search indexes) and of remote files: at first, half the
/// default budget.
///
/// Remote blocks and small remote files may each fill an eighth. Paged sections get whatever those do not hold.
pub fn set_cache_limit(bytes: usize) {
    LIMIT.store(bytes as u64, Relaxed);
    paged::set_limit(bytes as u64);
    if IS_IN_USE.load(Relaxed) {
        BLOCKS.with(|cache| cache.set_capacity(capacity()));
        FILES.with(|cache| cache.set_capacity(capacity().max(MIN_FILES_BYTES)));
    }
}

/// How many bytes the two caches hold.
pub(crate) fn held_bytes() -> u64 {
    if IS_IN_USE.load(Relaxed) { BLOCKS.with(Cache::weight) + FILES.with(Cache::weight) } else { 0 }
}

fn capacity() -> u64 {
    LIMIT.load(Relaxed) / LIMIT_PARTS
}

pub(crate) struct BlockCache(LazyLock<Cache<(u64, Block), Bytes, ByLength>>);

impl BlockCache {
    pub fn get(&self, key: &(u64, Block)) -> Option<Bytes> {
        self.with(|cache| cache.get(key))
    }

    pub fn insert(&self, key: (u64, Block), bytes: Bytes) {
        self.with(|cache| cache.insert(key, bytes));
    }

    fn with<T>(&self, work: impl FnOnce(&Cache<(u64, Block), Bytes, ByLength>) -> T) -> T {
        let _delay = fork::delay();
        work(&self.0)
    }
}

/// Threads wait for the one that fetches a file, so a forked child needs a cache of its own.
pub(crate) struct SmallFileCache(PerProcess<Cache<String, Bytes, ByLength>>);

impl SmallFileCache {
    pub fn get_or_insert_with(&self, name: &str, fetch: impl FnOnce() -> Result<Bytes>) -> Result<Bytes> {
        self.with(|cache| cache.get_or_insert_with(name, fetch))
    }

    fn with<T>(&self, work: impl FnOnce(&Cache<String, Bytes, ByLength>) -> T) -> T {
        work(&self.0.get(|| {
            IS_IN_USE.store(true, Relaxed);
            let bytes = capacity().max(MIN_FILES_BYTES);
            // A file must fit in its shard's part of the capacity, so there is one shard.
            match OptionsBuilder::new().shards(1).estimated_items_capacity(1024).weight_capacity(bytes).build() {
                Ok(options) => Cache::with_options(options, ByLength, Default::default(), DefaultLifecycle::default()),
                Err(_) => Cache::with_weighter(1024, bytes, ByLength),
            }
        }))
    }
}

#[derive(Clone)]
struct ByLength;

impl<K> Weighter<K, Bytes> for ByLength {
    fn weight(&self, _: &K, bytes: &Bytes) -> u64 {
        bytes.len() as u64 + ENTRY_BYTES
    }
}
