//! The limit on how much of all paged sections the process keeps in memory.
//!
//! Loaded bytes may be borrowed, so none is ever dropped from an image. A section gives up its whole image for an
//! empty one, and the old one goes with its last view.
//!
//! A section that is in steady use, and fits the limit whole, does the same to move to huge pages. They take fewer
//! faults to fill and fewer TLB misses to read, but would cost a single query more than they save.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use parking_lot::RwLock;
use tatami_runtime::Result;
use tatami_runtime::fork::{self, Mutex};

use super::image::{HUGE_PAGE, PageSize};
use super::{ChunkSource, View};
use crate::cache::{DEFAULT_LIMIT, held_bytes};

/// This many loads show that a section is in steady use.
const STEADY_LOADS: u64 = 256;

static CACHE: Mutex<ImageCache> = Mutex::new(ImageCache { limit: DEFAULT_LIMIT, held: 0, images: BTreeMap::new() });

struct ImageCache {
    limit: u64,
    held: u64,
    /// The current image of each section, oldest first.
    images: BTreeMap<u64, ImageUsage>,
}

struct ImageUsage {
    slot: Weak<ImageSlot>,
    /// What is loaded; on huge pages, the whole image.
    bytes: u64,
    loads: u64,
}

pub(crate) fn set_limit(bytes: u64) {
    CACHE.lock().limit = bytes;
}

/// Holds a section's current image.
pub(super) struct ImageSlot(RwLock<View>);

impl ImageSlot {
    pub(super) fn new(source: ChunkSource) -> Result<Arc<Self>> {
        let view = View::new(source, PageSize::Small)?;
        let slot = Arc::new(Self(RwLock::new(view.clone())));
        view.0.account.open(&slot, 0);
        Ok(slot)
    }

    #[inline]
    pub(super) fn view(&self) -> View {
        let _delay = fork::delay();
        self.0.read().clone()
    }

    fn replace_image(self: &Arc<Self>, pages: PageSize) {
        // If the system has no mapping to give, the old image still serves.
        if let Ok(view) = View::new(self.view().0.source.clone(), pages) {
            view.0.account.open(self, if pages == PageSize::Huge { view.len().next_multiple_of(HUGE_PAGE) } else { 0 });
            let _delay = fork::delay();
            *self.0.write() = view;
        }
    }
}

/// An image's key in the cache, which takes it out when the image is dropped.
pub(super) struct Account(u64);

impl Account {
    pub(super) fn new() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Relaxed))
    }

    fn open(&self, slot: &Arc<ImageSlot>, bytes: u64) {
        let mut cache = CACHE.lock();
        cache.held += bytes;
        cache.images.insert(self.0, ImageUsage { slot: Arc::downgrade(slot), bytes, loads: 0 });
    }

    pub(super) fn is_open(&self) -> bool {
        CACHE.lock().images.contains_key(&self.0)
    }

    /// Whether the image could grow to `bytes` in all, with none retired.
    pub(super) fn has_room_for(&self, bytes: u64) -> bool {
        let cache = CACHE.lock();
        cache.images.get(&self.0).is_some_and(|line| (cache.held - line.bytes).saturating_add(bytes) <= cache.limit)
    }

    /// Records a load of a source into small pages, or with no source the growth of the image's attachment. It retires
    /// the oldest images while too much is held.
    pub(super) fn charge(&self, bytes: u64, loaded: Option<&ChunkSource>) {
        let held_of_remote_files = held_bytes();
        let mut cache = CACHE.lock();
        let ImageCache { limit, held, images } = &mut *cache;
        let room = limit.saturating_sub(held_of_remote_files);
        let Some(line) = images.get_mut(&self.0) else { return };
        line.bytes += bytes;
        line.loads += u64::from(loaded.is_some());
        *held += bytes;
        let is_worth_moving = |source: &ChunkSource| {
            let is_large = source.len() >= 2 * HUGE_PAGE && line.bytes < source.len() / 2;
            is_large && !source.is_remote() && *held + source.len() + HUGE_PAGE <= room
        };
        let mut retired = Vec::new();
        if line.loads == STEADY_LOADS && loaded.is_some_and(is_worth_moving) {
            *held -= line.bytes;
            retired.extend(images.remove(&self.0).map(|line| (line.slot, PageSize::Huge)));
        }
        let mut oldest = images.extract_if(.., |_, line| line.bytes > 0);
        while *held > room
            && let Some((_, line)) = oldest.next()
        {
            *held -= line.bytes;
            retired.push((line.slot, PageSize::Small));
        }
        drop(cache);
        for (slot, pages) in retired {
            if let Some(slot) = slot.upgrade() {
                slot.replace_image(pages);
            }
        }
    }
}

impl Drop for Account {
    fn drop(&mut self) {
        let mut cache = CACHE.lock();
        cache.held -= cache.images.remove(&self.0).map_or(0, |line| line.bytes);
    }
}
