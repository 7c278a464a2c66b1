//! An open file: planned range reads, checked and counted.

use std::fmt;
use std::io::Read;
use std::iter::Sum;
use std::ops::{Add, Range, Sub};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use tatami_runtime::fork::PerProcess;
use tatami_runtime::{Error, Result};

use crate::cache::{ItemName, Owner};
use crate::{Block, Entry, Location, OpenFile, ReadAhead, checksum};

/// Remote ranges this close are fetched as one: the gap costs less than a request.
const REMOTE_GAP: u64 = 32 << 10;
/// Ranges are not joined past this length, so that requests run side by side and buffers can be freed apart.
const MAX_JOINED: u64 = 8 << 20;
/// A remote file that is known to be this small is fetched whole: one request costs less than two.
const SMALL_FILE: u64 = 256 << 10;
/// A read of more than this is a scan, which would only flush the cache.
const MAX_CACHED_READ: u64 = 2 << 20;

/// What has been read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct IoStats {
    /// Requests or system calls.
    pub reads: u64,
    /// Bytes.
    pub bytes_read: u64,
    /// Batches of reads, each of which had to be waited for.
    pub round_trips: u64,
}

impl IoStats {
    fn zip(self, other: Self, combine: fn(u64, u64) -> u64) -> Self {
        Self {
            reads: combine(self.reads, other.reads),
            bytes_read: combine(self.bytes_read, other.bytes_read),
            round_trips: combine(self.round_trips, other.round_trips),
        }
    }
}

impl Add for IoStats {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.zip(other, u64::saturating_add)
    }
}

impl Sub for IoStats {
    type Output = Self;

    fn sub(self, earlier: Self) -> Self {
        self.zip(earlier, u64::saturating_sub)
    }
}

impl Sum for IoStats {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), Add::add)
    }
}

/// One version of a file, open for reading. Clones share it.
#[derive(Clone)]
pub struct Object(Arc<ObjectState>);

/// What tells a file's content from any other that its name has had or will have.
pub(crate) enum Version {
    /// This text, which is empty if the name is never used again.
    Known(String),
    /// Its ETag, which the first read learns.
    Learnt(OnceLock<String>),
    /// Nothing that is at hand, so no cache outside the object may hold it.
    Unknown,
}

struct ObjectState {
    owner: Owner,
    location: Location,
    file: Arc<dyn OpenFile>,
    remote: bool,
    size: OnceLock<u64>,
    version: Version,
    /// What the cache calls the file, if it is fetched whole.
    cached_as: Option<ItemName>,
    /// Threads wait for the one that fetches it whole, so a forked child needs a lock of its own.
    fetching_whole: PerProcess<parking_lot::Mutex<()>>,
    reads: AtomicU64,
    bytes_read: AtomicU64,
    round_trips: AtomicU64,
}

impl Object {
    /// Reads the `size` bytes of `file`, which is a layer over another object.
    pub fn over(location: &Location, file: Arc<dyn OpenFile>, size: u64) -> Self {
        Self::new(location, file, Some(size), Version::Unknown)
    }

    /// With a `size`, a remote store is not asked for one. With a known `version`, the size is that of the whole file.
    pub(crate) fn new(location: &Location, file: Arc<dyn OpenFile>, size: Option<u64>, version: Version) -> Self {
        let remote = location.is_remote();
        let size = size.filter(|_| remote);
        let cached_as = match (&version, size) {
            (Version::Known(version), Some(size @ 1..=SMALL_FILE)) => {
                Some(name_for(&format!("{size} {version} {location}")))
            }
            _ => None,
        };
        Self(Arc::new(ObjectState {
            owner: Owner::unique(),
            location: location.clone(),
            file,
            remote,
            size: size.map_or_else(OnceLock::new, OnceLock::from),
            version,
            cached_as,
            fetching_whole: PerProcess::new(),
            reads: AtomicU64::new(0),
            bytes_read: AtomicU64::new(0),
            round_trips: AtomicU64::new(0),
        }))
    }

    /// Where the file is.
    pub fn location(&self) -> &Location {
        &self.0.location
    }

    /// Describes the version that is open.
    pub fn entry(&self) -> Result<Entry> {
        self.placed(self.0.file.entry())
    }

    /// The length of the file. In a remote store, this takes a round trip if nothing has been read yet.
    pub fn size(&self) -> Result<u64> {
        match self.0.size.get() {
            Some(&size) => Ok(size),
            None => self.entry().map(|entry| *self.0.size.get_or_init(|| entry.size)),
        }
    }

    /// Whether a read takes a network round trip.
    pub fn is_remote(&self) -> bool {
        self.0.remote
    }

    /// What has been read through this object and its clones.
    pub fn io(&self) -> IoStats {
        let ObjectState { reads, bytes_read, round_trips, .. } = &*self.0;
        IoStats {
            reads: reads.load(Relaxed),
            bytes_read: bytes_read.load(Relaxed),
            round_trips: round_trips.load(Relaxed),
        }
    }

    /// Reads the last `length` bytes, or all if there are fewer.
    pub fn read_tail(&self, length: u64) -> Result<Bytes> {
        if let Some(&size) = self.0.size.get().filter(|_| self.0.remote) {
            return self.read_range(size.saturating_sub(length)..size);
        }
        let tail = self.placed(self.0.file.read_tail(length))?;
        self.count(std::slice::from_ref(&tail));
        Ok(tail)
    }

    /// Reads ranges, given in any order, in one round trip.
    pub fn read_many(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let pieces = self.fetch(ranges)?;
        self.placed(self.0.file.check_reads()).map(|()| pieces)
    }

    /// Reads one range.
    pub fn read_range(&self, range: Range<u64>) -> Result<Bytes> {
        Ok(self.read_many(&[range])?.swap_remove(0))
    }

    /// Reads blocks in one round trip, and checks them. Small remote reads are cached.
    pub fn read_blocks(&self, blocks: &[Block]) -> Result<Vec<Bytes>> {
        let is_scan = || blocks.iter().fold(0u64, |sum, block| sum.saturating_add(block.length)) > MAX_CACHED_READ;
        if !self.0.remote || self.0.cached_as.is_some() || is_scan() {
            return self.fetch_blocks(blocks);
        }
        let name = |block: &Block| [block.offset, block.length << 32 | u64::from(block.checksum)];
        let held = |block: &Block| self.0.owner.get::<Bytes>(name(block)).map(Arc::unwrap_or_clone);
        let cached: Vec<_> = blocks.iter().map(held).collect();
        let missing: Vec<_> =
            blocks.iter().zip(&cached).filter(|(_, hit)| hit.is_none()).map(|(&block, _)| block).collect();
        let mut fetched = missing.iter().zip(self.fetch_blocks(&missing)?).map(|(block, bytes)| {
            // A copy, since a slice would keep the whole response alive.
            self.0.owner.put(name(block), bytes.len(), Arc::new(Bytes::copy_from_slice(&bytes)));
            bytes
        });
        Ok(cached.into_iter().filter_map(|hit| hit.or_else(|| fetched.next())).collect())
    }

    /// Reads one block, and checks it.
    pub fn read_block(&self, block: Block) -> Result<Bytes> {
        Ok(self.read_blocks(&[block])?.swap_remove(0))
    }

    /// Reads the file from start to end.
    pub fn stream(&self) -> Result<Box<dyn Read + Send>> {
        let object = self.clone();
        Ok(Box::new(ReadAhead::new(self.size()?, self.is_remote(), move |range| object.read_range(range))))
    }

    /// Fails if the file's name no longer leads to the version that is open.
    pub fn check_unchanged(&self) -> Result<()> {
        let open = self.entry()?;
        self.placed(match self.location().stat()? {
            Some(now) if now.etag == open.etag => Ok(()),
            _ => Err(changed()),
        })
    }

    /// The error for bytes that fail their checksum.
    pub(crate) fn damaged(&self, range: Range<u64>) -> Error {
        let Range { start, end } = range;
        let damage = || Error::corrupt(format_args!("bytes {start} to {end} are damaged: their checksum is wrong"));
        self.0.file.check_reads().err().unwrap_or_else(damage).at(self.location())
    }

    fn fetch_blocks(&self, blocks: &[Block]) -> Result<Vec<Bytes>> {
        let pieces = match blocks {
            [block] => self.fetch(&[block.range()])?,
            _ => self.fetch(&blocks.iter().map(Block::range).collect::<Vec<_>>())?,
        };
        match blocks.iter().zip(&pieces).find(|(block, bytes)| checksum(bytes) != block.checksum) {
            Some((block, _)) => Err(self.damaged(block.range())),
            None => Ok(pieces),
        }
    }

    fn fetch(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let size = self.size()?;
        if let Some(Range { start, end }) = ranges.iter().find(|range| range.start > range.end || range.end > size) {
            let message = format!("bytes {start} to {end} lie outside the file's {size}: it is damaged or cut short");
            return self.placed(Err(Error::corrupt(message)));
        }
        if matches!(ranges, [range] if !range.is_empty()) {
            return self.request(ranges);
        }
        let (requests, request_of) = coalesce(ranges, if self.0.remote { REMOTE_GAP } else { 0 });
        let replies = self.request(&requests)?;
        let cut = |(range, request): (&Range<u64>, Option<usize>)| {
            request.map_or_else(Bytes::new, |request| {
                let within = |offset: u64| index(offset - requests[request].start);
                replies[request].slice(within(range.start)..within(range.end))
            })
        };
        Ok(ranges.iter().zip(request_of).map(cut).collect())
    }

    fn request(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        if ranges.is_empty() {
            return Ok(Vec::new());
        }
        let Some(name) = self.0.cached_as else { return self.request_through_disk(ranges) };
        let whole = self.whole(name)?;
        // Copies, since a slice would keep the whole file alive.
        Ok(ranges.iter().map(|range| Bytes::copy_from_slice(&whole[index(range.start)..index(range.end)])).collect())
    }

    /// All of a small file.
    fn whole(&self, name: ItemName) -> Result<Arc<Vec<u8>>> {
        let fetching = self.0.fetching_whole.get(Default::default);
        let _alone = fetching.lock();
        if let Some(whole) = Owner::PROCESS.get(name) {
            return Ok(whole);
        }
        let whole = Arc::new(self.request_through_disk(std::slice::from_ref(&(0..self.size()?)))?[0].to_vec());
        Owner::PROCESS.put(name, whole.len(), whole.clone());
        Ok(whole)
    }

    fn request_through_disk(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let ask = |ranges: &[Range<u64>]| self.placed(self.0.file.read(ranges)).inspect(|replies| self.count(replies));
        let Some(disk) = self.location().disk_cache() else { return ask(ranges) };
        let version = match &self.0.version {
            Version::Known(version) => version,
            Version::Learnt(etag) => match etag.get() {
                Some(etag) => etag,
                None => self.entry().map(|entry| etag.get_or_init(|| entry.etag))?,
            },
            Version::Unknown => return ask(ranges),
        };
        disk.file(self.location(), version, self.size()?).read(ranges, ask)
    }

    fn count(&self, replies: &[Bytes]) {
        self.0.round_trips.fetch_add(1, Relaxed);
        self.0.reads.fetch_add(replies.len() as u64, Relaxed);
        self.0.bytes_read.fetch_add(replies.iter().map(|reply| reply.len() as u64).sum(), Relaxed);
    }

    fn placed<T>(&self, result: Result<T>) -> Result<T> {
        result.map_err(|error| error.at(self.location()))
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Object").field(self.location()).finish()
    }
}

/// A name in the cache that no other text has.
fn name_for(text: &str) -> ItemName {
    let hash = blake3::hash(text.as_bytes());
    std::array::from_fn(|half| u64::from_le_bytes(hash.as_bytes().as_chunks().0[half]))
}

pub(crate) fn changed() -> Error {
    Error::corrupt("the file changed while it was being read")
}

/// A file offset or length as an index into memory.
#[inline]
#[expect(clippy::cast_possible_truncation, reason = "addresses have 64 bits, as is asserted")]
pub(crate) const fn index(offset: u64) -> usize {
    const { assert!(usize::BITS == u64::BITS) };
    offset as usize
}

/// Joins ranges at most `gap` apart into requests, and says which request holds each range that is not empty.
fn coalesce(ranges: &[Range<u64>], gap: u64) -> (Vec<Range<u64>>, Vec<Option<usize>>) {
    let mut order: Vec<usize> = (0..ranges.len()).filter(|&at| !ranges[at].is_empty()).collect();
    order.sort_unstable_by_key(|&at| ranges[at].start);
    let mut requests: Vec<Range<u64>> = Vec::new();
    let mut request_of = vec![None; ranges.len()];
    for at in order {
        let range = &ranges[at];
        match requests.last_mut() {
            // Overlapping ranges always share a request, so that no read is larger than the file.
            Some(last)
                if range.start < last.end
                    || (range.start <= last.end + gap && range.end - last.start <= MAX_JOINED) =>
            {
                last.end = last.end.max(range.end);
            }
            _ => requests.push(range.clone()),
        }
        request_of[at] = Some(requests.len() - 1);
    }
    (requests, request_of)
}
