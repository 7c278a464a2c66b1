//! What the process keeps of remote files, so that it need not ask twice.

use std::sync::LazyLock;

use bytes::Bytes;
use quick_cache::{Weighter, sync::Cache};
use tatami_runtime::Result;
use tatami_runtime::fork::{self, PerProcess};

use crate::Block;

/// The size of each cache.
const CACHE_BYTES: u64 = 64 << 20;

/// Checked blocks, by the object that read them.
pub(crate) static BLOCKS: Blocks = Blocks(LazyLock::new(|| Cache::with_weighter(4096, CACHE_BYTES, ByLength)));

/// Whole small files, by their name and ETag.
pub(crate) static FILES: Files = Files(PerProcess::new());

pub(crate) struct Blocks(LazyLock<Cache<(u64, Block), Bytes, ByLength>>);

impl Blocks {
    pub fn get(&self, key: &(u64, Block)) -> Option<Bytes> {
        let _delay = fork::delay();
        self.0.get(key)
    }

    pub fn insert(&self, key: (u64, Block), bytes: Bytes) {
        let _delay = fork::delay();
        self.0.insert(key, bytes);
    }
}

/// Threads wait for the one that fetches a file, so a forked child needs a cache of its own.
pub(crate) struct Files(PerProcess<Cache<String, Bytes, ByLength>>);

impl Files {
    pub fn get_or_insert_with(&self, name: &str, fetch: impl FnOnce() -> Result<Bytes>) -> Result<Bytes> {
        self.0.get(|| Cache::with_weighter(1024, CACHE_BYTES, ByLength)).get_or_insert_with(name, fetch)
    }
}

#[derive(Clone)]
struct ByLength;

impl<K> Weighter<K, Bytes> for ByLength {
    fn weight(&self, _: &K, bytes: &Bytes) -> u64 {
        bytes.len() as u64 + 256
    }
}
