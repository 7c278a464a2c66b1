//! A bundle's bytes, in a form that threads can read at any place.
//!
//! A compressed tar can only be read from its start, so it is decompressed to a scratch file. Only the latest such
//! copies are kept, and a thousand bundles need no more disk than a few.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use tatami_runtime::{Resources, Result};

use crate::InputFile;
use crate::read::InputSource;

/// Copies are dropped, oldest first, while there are more than this many or they hold more than [`KEPT_BYTES`]. Both
/// are rules of thumb.
const MAX_KEPT: usize = 64;
const KEPT_BYTES: u64 = 4 << 30;
/// Kept whatever their size, since threads work on neighbouring bundles at once.
const MIN_KEPT: usize = 3;

struct ScratchCopy {
    bundle: u64,
    size: u64,
    source: InputSource,
}

/// The scratch copies of one input's bundles, from the least recently used.
#[derive(Default)]
pub(super) struct ScratchCopies {
    next_id: AtomicU64,
    kept: Mutex<VecDeque<ScratchCopy>>,
}

impl ScratchCopies {
    fn get(&self, bundle: u64) -> Option<InputSource> {
        let mut kept = self.kept.lock();
        let place = kept.iter().rposition(|copy| copy.bundle == bundle)?;
        let copy = kept.remove(place)?;
        let source = copy.source.clone();
        kept.push_back(copy);
        Some(source)
    }

    fn keep(&self, copy: ScratchCopy) {
        let mut kept = self.kept.lock();
        kept.push_back(copy);
        let is_too_large = |kept: &VecDeque<ScratchCopy>| kept.iter().map(|copy| copy.size).sum::<u64>() > KEPT_BYTES;
        while kept.len() > MAX_KEPT || (kept.len() > MIN_KEPT && is_too_large(&kept)) {
            kept.pop_front();
        }
    }
}

pub(super) struct Bundle {
    file: InputFile,
    id: u64,
    needs_copy: bool,
    /// Held while the copy is made, so that one thread makes it.
    copying: Mutex<()>,
    copies: Arc<ScratchCopies>,
    resources: Resources,
}

impl Bundle {
    pub fn new(file: &InputFile, copies: &Arc<ScratchCopies>, resources: &Resources) -> Result<Self> {
        Ok(Self {
            file: file.clone(),
            id: copies.next_id.fetch_add(1, Ordering::Relaxed),
            needs_copy: file.source()?.is_compressed()?,
            copying: Mutex::default(),
            copies: copies.clone(),
            resources: resources.clone(),
        })
    }

    pub fn read_from_copy(&mut self) {
        self.needs_copy = true;
    }

    pub fn source(&self) -> Result<InputSource> {
        if !self.needs_copy {
            return self.file.source();
        }
        let _copying = self.copying.lock();
        if let Some(source) = self.copies.get(self.id) {
            return Ok(source);
        }
        let source = self.file.source()?.to_scratch(&self.resources)?;
        self.copies.keep(ScratchCopy { bundle: self.id, size: source.size()?, source: source.clone() });
        Ok(source)
    }
}
