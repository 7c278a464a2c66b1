//! A section's content in anonymous memory, filled as it is touched.
//!
//! Mapping the file itself would be simpler, but another program that truncates it would then crash this one.
//!
//! Invariant: a chunk is written once, under the `filling` lock, before its bit is set. Slices are only handed out over
//! chunks whose bits are set, so no byte is written while it is borrowed.

use std::any::Any;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use memmap2::{MmapOptions, MmapRaw};
use tatami_runtime::fork::{self, Mutex};
use tatami_runtime::{Error, Result};

use super::cache::Account;
use super::{CHUNK, ChunkSource, chunks_of, steps};
use crate::object::index;

/// Remote chunks are fetched in aligned groups of this many, since a request costs far more than its bytes.
const REMOTE_GROUP: u64 = 4;

/// The size of a transparent huge page on x86-64, and on ARM with pages of 4 KiB.
pub(super) const HUGE_PAGE: u64 = 2 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum PageSize {
    Small,
    Huge,
}

/// Access to a paged section's content, which is read and checked on first touch.
#[derive(Clone)]
pub struct View(pub(super) Arc<Image>);

pub(super) struct Image {
    memory: MmapRaw,
    pages: PageSize,
    length: u64,
    /// One bit for each chunk.
    loaded: Box<[AtomicU64]>,
    filling: Mutex<()>,
    pub(super) source: ChunkSource,
    pub(super) account: Account,
    attachment: OnceLock<Box<dyn Any + Send + Sync>>,
}

impl View {
    pub(super) fn new(source: ChunkSource, pages: PageSize) -> Result<Self> {
        let length = source.len();
        // The kernel aligns a mapping that is a whole number of huge pages.
        let mapped = if pages == PageSize::Huge { length.next_multiple_of(HUGE_PAGE) } else { length };
        let memory: MmapRaw = MmapOptions::new().len(index(mapped)).no_reserve_swap().map_anon()?.into();
        // Only advice. Where huge pages are the default, they would hold far more than is counted.
        #[cfg(target_os = "linux")]
        let _ = memory.advise(if pages == PageSize::Huge {
            memmap2::Advice::HugePage
        } else {
            memmap2::Advice::NoHugePage
        });
        let loaded = (0..=length / CHUNK / 64).map(|_| AtomicU64::new(0)).collect();
        Ok(Self(Arc::new(Image {
            memory,
            pages,
            length,
            loaded,
            filling: Mutex::new(()),
            source,
            account: Account::new(),
            attachment: OnceLock::new(),
        })))
    }

    /// The length of the content.
    #[inline]
    pub fn len(&self) -> u64 {
        self.0.length
    }

    /// Whether there is no content.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The bytes of a range. Offset 0 is aligned to a page.
    #[inline]
    pub fn get(&self, range: Range<u64>) -> Result<&[u8]> {
        let image = &*self.0;
        if !image.holds_short(&range) {
            image.load_one(range.clone())?;
        }
        // SAFETY: both paths have seen that the range lies within the mapping and that its chunks are loaded.
        Ok(unsafe {
            std::slice::from_raw_parts(image.memory.as_ptr().add(index(range.start)), index(range.end - range.start))
        })
    }

    /// Whether [`View::prefetch`] would read nothing.
    pub fn is_loaded(&self, ranges: &[Range<u64>]) -> bool {
        ranges.iter().all(|range| self.0.holds_short(range) || self.0.holds_any(range))
    }

    /// Loads whatever is missing of these ranges, in one round trip.
    pub fn prefetch(&self, ranges: &[Range<u64>]) -> Result<()> {
        if self.is_loaded(ranges) { Ok(()) } else { self.0.load(ranges) }
    }

    /// A value that is kept and dropped with the loaded content, for what its reader works out from elsewhere. It is
    /// made on first use, and a section has only one type of it.
    pub fn attachment<T: Any + Default + Send + Sync>(&self) -> Result<&T> {
        let _delay = fork::delay();
        let attachment = self.0.attachment.get_or_init(|| Box::new(T::default()));
        attachment.downcast_ref().ok_or_else(|| Error::internal("a section has an attachment of another type"))
    }

    /// Counts `bytes` more of the attachment toward the process's limit.
    pub fn charge(&self, bytes: u64) {
        self.0.account.charge(bytes, None);
    }

    /// Whether later views will find what this one holds. They will not once the limit has been passed.
    pub fn is_cached(&self) -> bool {
        self.0.account.is_open()
    }

    /// Whether the limit allows for all of the content and an attachment of `bytes`.
    pub fn has_room_for(&self, bytes: u64) -> bool {
        self.0.account.has_room_for(self.len().saturating_add(bytes))
    }
}

impl Image {
    /// Whether the range is valid, loaded, and under one word of bits.
    #[inline]
    fn holds_short(&self, range: &Range<u64>) -> bool {
        let first = range.start / CHUNK;
        let last = range.end.wrapping_sub(1) / CHUNK;
        range.start < range.end && range.end <= self.length && first / 64 == last / 64 && self.missing(first, last) == 0
    }

    /// The bits of those chunks from `first` to `last`, which share a word, that are not loaded.
    #[inline]
    fn missing(&self, first: u64, last: u64) -> u64 {
        let wanted = (u64::MAX << (first % 64)) & (u64::MAX >> (63 - last % 64));
        wanted & !self.loaded[index(first / 64)].load(Ordering::Acquire)
    }

    fn holds(&self, chunks: Range<u64>) -> bool {
        let words = chunks.start / 64..chunks.end.div_ceil(64);
        words
            .into_iter()
            .all(|word| self.missing(chunks.start.max(word * 64), (chunks.end - 1).min(word * 64 + 63)) == 0)
    }

    /// Whether a range of any length is valid and loaded.
    fn holds_any(&self, range: &Range<u64>) -> bool {
        range.start <= range.end && range.end <= self.length && self.holds(chunks_of(range))
    }

    #[inline(never)]
    fn load_one(&self, range: Range<u64>) -> Result<()> {
        if self.holds_any(&range) { Ok(()) } else { self.load(&[range]) }
    }

    fn load(&self, ranges: &[Range<u64>]) -> Result<()> {
        ranges.iter().try_for_each(|range| self.source.check_range(range))?;
        let group = if self.source.is_remote() { REMOTE_GROUP } else { 1 };
        let mut wanted: Vec<_> = ranges.iter().map(chunks_of).filter(|chunks| !self.holds(chunks.clone())).collect();
        wanted.sort_unstable_by_key(|chunks| chunks.start);
        let mut runs: Vec<Range<u64>> = Vec::new();
        for chunks in wanted {
            let start = (chunks.start - chunks.start % group).max(runs.last().map_or(0, |run| run.end));
            let end = chunks.end.next_multiple_of(group).min(self.length.div_ceil(CHUNK));
            for chunk in (start..end).filter(|&chunk| self.missing(chunk, chunk) != 0) {
                match runs.last_mut() {
                    Some(run) if run.end == chunk => run.end += 1,
                    _ => runs.push(chunk..chunk + 1),
                }
            }
        }
        if self.source.is_remote() {
            self.fill(&runs)
        } else {
            runs.into_iter().flat_map(steps).try_for_each(|step| self.fill(&[step]))
        }
    }

    fn fill(&self, runs: &[Range<u64>]) -> Result<()> {
        let mut added = 0;
        self.source.fetch(runs, || {
            let guard = self.filling.lock();
            let added = &mut added;
            move |number: u64, chunk: &[u8]| {
                let _held = &guard;
                if self.missing(number, number) != 0 {
                    assert_eq!(chunk.len() as u64, CHUNK.min(self.length - number * CHUNK));
                    // SAFETY: the chunk lies within the mapping, we hold the lock, and its bit is not set yet.
                    unsafe {
                        self.memory
                            .as_mut_ptr()
                            .add(index(number * CHUNK))
                            .copy_from_nonoverlapping(chunk.as_ptr(), chunk.len())
                    };
                    self.loaded[index(number / 64)].fetch_or(1 << (number % 64), Ordering::Release);
                    *added += CHUNK;
                }
            }
        })?;
        if self.pages == PageSize::Small {
            self.account.charge(added, Some(&self.source));
        }
        Ok(())
    }
}
