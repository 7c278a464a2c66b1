//! Huge pages for a section that is in steady use, for as long as the cache has room for all of it.
//!
//! They take fewer faults to fill and fewer TLB misses to read, but would cost a single query more than they save.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::ChunkSource;
use super::mapping::{HUGE_PAGE, Mapping};
use crate::cache::{self, ItemName, Owner};
use crate::object::index;

/// This many loads show that a section is in steady use.
const STEADY_LOADS: u64 = 256;
/// Names the item that stands for the whole section. Those of its chunks end in 0.
const WHOLE_SECTION: ItemName = [0, 1];

static SECTIONS: AtomicUsize = AtomicUsize::new(0);

/// Whether any section has huge pages.
pub(crate) fn has_huge_pages() -> bool {
    SECTIONS.load(Relaxed) > 0
}

pub(super) struct HugePages {
    owner: Owner,
    /// For each huge page, whether the small ones in its place have been moved into it.
    is_collapsed: Vec<bool>,
}

impl HugePages {
    /// Whether to try for them after this many loads. A section tries once.
    pub fn are_due(loads: u64, source: &ChunkSource) -> bool {
        cfg!(target_os = "linux") && loads == STEADY_LOADS && source.len() >= 2 * HUGE_PAGE && !source.is_remote()
    }

    /// `None` unless an eighth of the cache would still be free.
    pub fn begin(memory: &Mapping, owner: Owner) -> Option<Self> {
        if cache::free_bytes() < memory.len() + cache::limit() / 8 {
            return None;
        }
        owner.put_while_locked(WHOLE_SECTION, memory.len(), Arc::new(()));
        memory.allow_huge_pages(true);
        SECTIONS.fetch_add(1, Relaxed);
        Some(Self { owner, is_collapsed: vec![false; index(memory.len() / HUGE_PAGE)] })
    }

    /// Makes page `number` a huge one. Pages move as they are touched, so that no reader waits for all of them.
    pub fn cover(&mut self, memory: &Mapping, number: u64) {
        if !std::mem::replace(&mut self.is_collapsed[index(number)], true) {
            memory.collapse(number);
        }
    }

    pub fn end(self, memory: &Mapping) {
        memory.allow_huge_pages(false);
    }
}

impl Drop for HugePages {
    fn drop(&mut self) {
        self.owner.remove(WHOLE_SECTION);
        SECTIONS.fetch_sub(1, Relaxed);
    }
}
