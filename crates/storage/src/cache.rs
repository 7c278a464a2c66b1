//! What the process keeps of remote files, so that it need not ask twice.

use std::sync::LazyLock;

use bytes::Bytes;
use quick_cache::{Weighter, sync::Cache};

use crate::Block;

/// The size of each cache.
const CACHE_BYTES: u64 = 64 << 20;

/// Checked blocks, by the object that read them.
pub(crate) static BLOCKS: LazyLock<Cache<(u64, Block), Bytes, ByLength>> =
    LazyLock::new(|| Cache::with_weighter(4096, CACHE_BYTES, ByLength));

/// Whole small files, by their name and ETag.
pub(crate) static FILES: LazyLock<Cache<String, Bytes, ByLength>> =
    LazyLock::new(|| Cache::with_weighter(1024, CACHE_BYTES, ByLength));

#[derive(Clone)]
pub(crate) struct ByLength;

impl<K> Weighter<K, Bytes> for ByLength {
    fn weight(&self, _: &K, bytes: &Bytes) -> u64 {
        bytes.len() as u64 + 256
    }
}
