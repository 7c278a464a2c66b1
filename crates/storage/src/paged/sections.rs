//! The sections that the process has open, and the sweep that frees what the cache has evicted of them.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use parking_lot::RwLock;
use tatami_runtime::Result;
use tatami_runtime::fork::{self, Mutex};

use super::image::Image;
use super::{ChunkSource, View};

static SECTIONS: Mutex<BTreeMap<u64, Weak<OpenSection>>> = Mutex::new(BTreeMap::new());

pub(super) struct OpenSection {
    number: u64,
    image: Arc<Image>,
    /// Of the generation that new readers join.
    current: RwLock<View>,
}

impl OpenSection {
    pub fn new(source: ChunkSource) -> Result<Arc<Self>> {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let image = Arc::new(Image::new(source)?);
        let current = View::new(image.clone()).into();
        let section = Arc::new(Self { number: NEXT.fetch_add(1, Relaxed), image, current });
        SECTIONS.lock().insert(section.number, Arc::downgrade(&section));
        Ok(section)
    }

    #[inline]
    pub fn view(&self) -> View {
        let _delay = fork::delay();
        self.current.read().clone()
    }

    fn sweep(&self) {
        if self.view().is_unused() {
            return self.image.free_evicted();
        }
        let next = View::new(self.image.clone());
        let _delay = fork::delay();
        // The old generation frees its evicted chunks when it ends, which must not be under this lock.
        let old = std::mem::replace(&mut *self.current.write(), next);
        drop(old);
    }
}

impl Drop for OpenSection {
    fn drop(&mut self) {
        SECTIONS.lock().remove(&self.number);
    }
}

/// Starts a new generation in every section.
pub(crate) fn sweep() {
    let sections: Vec<_> = SECTIONS.lock().values().filter_map(Weak::upgrade).collect();
    sections.iter().for_each(|section| section.sweep());
}
