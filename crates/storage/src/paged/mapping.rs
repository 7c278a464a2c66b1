//! Anonymous memory, whose pages can be given back one by one.
//!
//! Mapping the file itself would be simpler, but another program that truncates it would then crash this one.
//! All advice to the system may fail, which costs time or memory and changes no byte that is in use.

use std::ops::Range;
use std::sync::LazyLock;

use memmap2::{MmapOptions, MmapRaw, UncheckedAdvice};
use tatami_runtime::Result;

use super::CHUNK;
use crate::object::index;

/// The size of a transparent huge page on x86-64, and on ARM with pages of 4 KiB.
pub(super) const HUGE_PAGE: u64 = 2 << 20;

/// How many chunks make a page of this system. It divides 64.
pub(super) static CHUNKS_PER_PAGE: LazyLock<u64> = LazyLock::new(|| {
    // SAFETY: the call takes no pointers.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) };
    (u64::try_from(page).unwrap_or(0) / CHUNK).clamp(1, 64)
});

pub(super) struct Mapping(MmapRaw);

impl Mapping {
    pub fn new(length: u64) -> Result<Self> {
        // The kernel aligns a mapping that is a whole number of huge pages.
        let unit = if length > HUGE_PAGE { HUGE_PAGE } else { *CHUNKS_PER_PAGE * CHUNK };
        let memory = MmapOptions::new().len(index(length.next_multiple_of(unit))).no_reserve_swap().map_anon()?;
        let mapping = Self(memory.into());
        // Where huge pages are the default, they would hold far more than is counted.
        mapping.allow_huge_pages(false);
        Ok(mapping)
    }

    pub fn len(&self) -> u64 {
        self.0.len() as u64
    }

    #[inline]
    pub fn start(&self) -> *mut u8 {
        self.0.as_mut_ptr()
    }

    /// Gives the pages of these bytes back to the system.
    ///
    /// # Safety
    ///
    /// The range must be whole pages within the mapping, of which no byte is borrowed, or read again before it is written.
    pub unsafe fn discard(&self, bytes: Range<u64>) {
        #[cfg(target_os = "linux")]
        let advice = UncheckedAdvice::DontNeed;
        #[cfg(not(target_os = "linux"))]
        let advice = UncheckedAdvice::Free;
        // SAFETY: the caller needs none of these bytes.
        let _ = unsafe { self.0.unchecked_advise_range(advice, index(bytes.start), index(bytes.end - bytes.start)) };
    }
}

#[cfg(target_os = "linux")]
impl Mapping {
    pub fn allow_huge_pages(&self, is_allowed: bool) {
        let _ = self.0.advise(if is_allowed { memmap2::Advice::HugePage } else { memmap2::Advice::NoHugePage });
    }

    /// Takes the pages of these bytes in one call, which costs less than a fault for each.
    pub fn populate(&self, bytes: Range<u64>) {
        let _ = self.0.advise_range(memmap2::Advice::PopulateWrite, index(bytes.start), index(bytes.end - bytes.start));
    }

    /// Moves the small pages that lie in the place of huge page `number` into one.
    pub fn collapse(&self, number: u64) {
        /// `MADV_COLLAPSE`, which `libc` has only for some C libraries.
        const COLLAPSE: i32 = 25;
        if (number + 1) * HUGE_PAGE <= self.len() {
            // SAFETY: the range lies within the mapping, and the call keeps every byte.
            unsafe { libc::madvise(self.start().add(index(number * HUGE_PAGE)).cast(), index(HUGE_PAGE), COLLAPSE) };
        }
    }
}

#[cfg(not(target_os = "linux"))]
impl Mapping {
    pub fn allow_huge_pages(&self, _is_allowed: bool) {}

    pub fn populate(&self, _bytes: Range<u64>) {}

    pub fn collapse(&self, _number: u64) {}
}
