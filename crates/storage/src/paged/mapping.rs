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

/// How many chunks make a page of this system. It divides 64.
pub(super) static CHUNKS_PER_PAGE: LazyLock<u64> = LazyLock::new(|| {
    // SAFETY: the call takes no pointers.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) };
    (u64::try_from(page).unwrap_or(0) / CHUNK).clamp(1, 64)
});

pub(super) struct Mapping(MmapRaw);

impl Mapping {
    pub fn new(length: u64) -> Result<Self> {
        let mapped = length.next_multiple_of(*CHUNKS_PER_PAGE * CHUNK);
        let memory: MmapRaw = MmapOptions::new().len(index(mapped)).no_reserve_swap().map_anon()?.into();
        // Huge pages would hold far more than is counted. They make a warm query 2% quicker, and a cold one twice as slow.
        #[cfg(target_os = "linux")]
        let _ = memory.advise(memmap2::Advice::NoHugePage);
        Ok(Self(memory))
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

    /// Takes the pages of these bytes in one call, which costs less than a fault for each.
    #[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
    pub fn populate(&self, bytes: Range<u64>) {
        #[cfg(target_os = "linux")]
        let _ = self.0.advise_range(memmap2::Advice::PopulateWrite, index(bytes.start), index(bytes.end - bytes.start));
    }
}
