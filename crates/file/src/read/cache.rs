//! What a file keeps in the process's cache: its parsed tables and dictionaries.

use std::any::Any;
use std::sync::Arc;

use tatami_storage::cache::{self, ItemName, Owner};

/// See [`admits_dictionary`]. The numbers are a judgement, not a measurement.
const MISSES_TO_ADMIT: usize = 4;
const FEW_DICTIONARIES_ONE_IN: u64 = 16;

/// Something of a file, by group and column or by number.
#[derive(Clone, Copy)]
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

impl CacheItem {
    /// The kind is in the lowest byte of the first number, and the column above it.
    fn name(self) -> ItemName {
        match self {
            Self::Tail => [0, 0],
            Self::Summary => [1, 0],
            Self::Tile(tile) => [2, tile as u64],
            Self::Chunk(group, column) => [3 | (column as u64) << 8, group as u64],
            Self::Zones(group, column) => [4 | (column as u64) << 8, group as u64],
            Self::Dictionary(offset) => [5, offset],
            Self::Misses(offset) => [6, offset],
        }
    }
}

/// Whether to keep a dictionary that was missed, of a file that has about `total` bytes of them.
///
/// Fresh memory can cost several times what decompressing does, so where most would not be needed again, a dictionary
/// has to be missed a few times.
pub(crate) fn admits_dictionary(file: Owner, offset: u64, total: usize) -> bool {
    let misses = get::<usize>(file, CacheItem::Misses(offset)).map_or(1, |misses| *misses + 1);
    let are_few = (total as u64) < cache::limit() / FEW_DICTIONARIES_ONE_IN && cache::free_bytes() > cache::limit() / 2;
    let is_admitted = misses >= MISSES_TO_ADMIT || are_few;
    if !is_admitted {
        put(file, CacheItem::Misses(offset), 0, misses);
    }
    is_admitted
}

pub(crate) fn get<T: Any + Send + Sync>(file: Owner, item: CacheItem) -> Option<Arc<T>> {
    file.get(item.name())
}

pub(crate) fn put<T: Any + Send + Sync>(file: Owner, item: CacheItem, memory: usize, value: T) -> Arc<T> {
    let value = Arc::new(value);
    file.put(item.name(), memory, value.clone());
    value
}
