//! The limit on how much of all paged sections the process keeps in memory.
//!
//! Loaded bytes may be borrowed, so none is ever dropped from an image. A section gives up its whole image for an
//! empty one, and the old one goes with its last view.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use parking_lot::{Mutex, RwLock};
use tatami_runtime::{DEFAULT_MEMORY, Result};

use super::{CHUNK, Source, View};

static CACHE: Mutex<Cache> = Mutex::new(Cache { limit: DEFAULT_MEMORY as u64 / 2, held: 0, images: BTreeMap::new() });

/// A section this long is searched about a tenth faster in huge pages.
const HUGE_PAGES_FROM: u64 = 16 << 20;

struct Cache {
    limit: u64,
    held: u64,
    /// The current image of each section and its loaded bytes, oldest first.
    images: BTreeMap<u64, (Weak<Slot>, u64)>,
}

/// Sets how many bytes of paged sections (search indexes) the process keeps loaded: at first, half the default budget.
pub fn set_cache_limit(bytes: usize) {
    CACHE.lock().limit = bytes as u64;
}

/// Holds a section's current image.
pub(super) struct Slot(RwLock<View>);

impl Slot {
    pub(super) fn new(source: Source) -> Result<Arc<Self>> {
        let view = View::new(source, Account::new())?;
        let slot = Arc::new(Self(RwLock::new(view.clone())));
        view.0.account.open(&slot);
        if view.len() >= HUGE_PAGES_FROM && view.0.account.prepay(view.len()) {
            view.use_huge_pages();
        }
        Ok(slot)
    }

    #[inline]
    pub(super) fn view(&self) -> View {
        self.0.read().clone()
    }

    fn start_afresh(self: &Arc<Self>) {
        // If the system has no mapping to give, the old image still serves.
        if let Ok(view) = View::new(self.view().0.source.clone(), Account::new()) {
            view.0.account.open(self);
            *self.0.write() = view;
        }
    }
}

/// An image's line in the cache's books.
pub(super) struct Account(u64);

impl Account {
    fn new() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Relaxed))
    }

    fn open(&self, slot: &Arc<Slot>) {
        CACHE.lock().images.insert(self.0, (Arc::downgrade(slot), 0));
    }

    /// Charges for a whole image at once, if there is room to spare. A few touches can fill one that is in huge pages.
    fn prepay(&self, length: u64) -> bool {
        let has_room = {
            let cache = CACHE.lock();
            cache.held + length <= cache.limit / 2
        };
        if has_room {
            self.charge(length, length);
        }
        has_room
    }

    /// Records loaded bytes, up to the image's `length`, and retires the oldest images while there are too many.
    pub(super) fn charge(&self, bytes: u64, length: u64) {
        let mut cache = CACHE.lock();
        let Cache { limit, held, images } = &mut *cache;
        let Some((_, loaded)) = images.get_mut(&self.0) else { return };
        let bytes = bytes.min(length.next_multiple_of(CHUNK) - *loaded);
        *loaded += bytes;
        *held += bytes;
        let mut retired = Vec::new();
        let mut oldest = images.extract_if(.., |_, (_, loaded)| *loaded > 0);
        while *held > *limit
            && let Some((_, (slot, loaded))) = oldest.next()
        {
            *held -= loaded;
            retired.push(slot);
        }
        drop(cache);
        retired.iter().filter_map(Weak::upgrade).for_each(|slot| slot.start_afresh());
    }
}

impl Drop for Account {
    fn drop(&mut self) {
        let mut cache = CACHE.lock();
        cache.held -= cache.images.remove(&self.0).map_or(0, |(_, loaded)| loaded);
    }
}
