//! Long sections that are read at random.
//!
//! The content is cut into chunks of 4,096 bytes (the last may be shorter), each followed by four bytes: its CRC32C
//! exclusive-or its number, little-endian. One read therefore brings both a chunk and the means to check it.

mod chunk_set;
mod image;
mod in_flight;
mod mapping;
mod sections;
mod view;
mod writer;

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tatami_runtime::{Error, Resources, Result};

pub(crate) use chunk_set::ChunkSet;
pub(crate) use sections::sweep;
pub use view::View;
pub use writer::PagedWriter;

use crate::object::index;
use crate::{IoStats, Object, checksum};

/// The bytes of content that are read and checked together: one page of memory. It is part of the format.
pub(crate) const CHUNK: u64 = 4096;
/// The bytes of checksum that follow each chunk.
const SEAL: u64 = 4;
const STORED_CHUNK: u64 = CHUNK + SEAL;
/// How many chunks a long read takes at a time.
const STEP: u64 = 1024;

/// Where a paged section is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Extent {
    /// The position of its first byte in the file.
    pub offset: u64,
    /// The length of its content.
    pub length: u64,
}

impl Extent {
    /// How many bytes it takes in the file, checksums included.
    pub fn stored_length(&self) -> u64 {
        self.length.saturating_add(self.length.div_ceil(CHUNK) * SEAL)
    }
}

/// The number is mixed in so that a chunk in the wrong place fails too.
fn seal(number: u64, chunk: &[u8]) -> [u8; 4] {
    let [a, b, c, d, ..] = (u64::from(checksum(chunk)) ^ number).to_le_bytes();
    [a, b, c, d]
}

#[inline]
fn chunks_of(range: &Range<u64>) -> Range<u64> {
    if range.is_empty() { 0..0 } else { range.start / CHUNK..range.end.div_ceil(CHUNK) }
}

/// Where the chunks come from.
#[derive(Clone)]
enum ChunkSource {
    Stored(Object, Extent),
    Memory(Bytes),
}

impl ChunkSource {
    fn len(&self) -> u64 {
        match self {
            Self::Stored(_, extent) => extent.length,
            Self::Memory(bytes) => bytes.len() as u64,
        }
    }

    fn is_remote(&self) -> bool {
        matches!(self, Self::Stored(object, _) if object.is_remote())
    }

    fn check_range(&self, range: &Range<u64>) -> Result<()> {
        if range.start <= range.end && range.end <= self.len() {
            return Ok(());
        }
        let message =
            format!("a section of {} bytes is damaged: it points at {} to {}", self.len(), range.start, range.end);
        Err(match self {
            Self::Stored(object, _) => Error::corrupt(message).at(object.location()),
            Self::Memory(_) => Error::corrupt(message),
        })
    }

    /// Reads runs of chunks in one round trip, and checks them.
    fn fetch<'a>(&self, runs: &'a [Range<u64>]) -> Result<FetchedChunks<'a>> {
        let (object, extent) = match self {
            Self::Stored(object, extent) => (object, extent),
            Self::Memory(bytes) => {
                let cut =
                    |run: &Range<u64>| bytes.slice(index(run.start * CHUNK)..index(run.end * CHUNK).min(bytes.len()));
                return Ok(FetchedChunks { runs, replies: runs.iter().map(cut).collect(), seal_bytes: 0 });
            }
        };
        let offset = |number: u64| extent.offset + (number * STORED_CHUNK).min(extent.stored_length());
        let ranges: Vec<_> = runs.iter().map(|run| offset(run.start)..offset(run.end)).collect();
        let fetched = FetchedChunks { runs, replies: object.read_many(&ranges)?, seal_bytes: index(SEAL) };
        if let Some((number, _)) = fetched.sealed().find(|&(number, (chunk, found))| seal(number, chunk) != found) {
            return Err(object.damaged(offset(number)..offset(number + 1)));
        }
        Ok(fetched)
    }
}

/// Some runs of chunks, as they are stored.
struct FetchedChunks<'a> {
    runs: &'a [Range<u64>],
    replies: Vec<Bytes>,
    seal_bytes: usize,
}

impl FetchedChunks<'_> {
    /// Each chunk's number, its content and its seal.
    fn sealed(&self) -> impl Iterator<Item = (u64, (&[u8], &[u8]))> {
        let stored = self.replies.iter().flat_map(|reply| reply.chunks(index(CHUNK) + self.seal_bytes));
        self.runs.iter().cloned().flatten().zip(stored.map(|stored| stored.split_at(stored.len() - self.seal_bytes)))
    }

    /// Each chunk's number and content.
    fn chunks(&self) -> impl Iterator<Item = (u64, &[u8])> {
        self.sealed().map(|(number, (chunk, _))| (number, chunk))
    }
}

/// A paged section, open for reading. Clones share what has been loaded.
#[derive(Clone)]
pub struct Paged {
    source: ChunkSource,
    section: Arc<sections::OpenSection>,
}

impl Paged {
    /// Opens the section. Nothing is read yet.
    pub fn new(object: Object, extent: Extent) -> Result<Self> {
        if extent.offset.saturating_add(extent.stored_length()) > object.size()? {
            return Err(
                Error::corrupt("a section lies outside the file: it is damaged or cut short").at(object.location())
            );
        }
        Self::over(ChunkSource::Stored(object, extent))
    }

    /// A section with this content, which is in no file.
    pub fn from_bytes(content: &[u8]) -> Result<Self> {
        Self::over(ChunkSource::Memory(Bytes::copy_from_slice(content)))
    }

    fn over(source: ChunkSource) -> Result<Self> {
        Ok(Self { section: sections::OpenSection::new(source.clone())?, source })
    }

    /// The length of the content.
    pub fn len(&self) -> u64 {
        self.source.len()
    }

    /// Whether there is no content.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether a read takes a network round trip.
    pub fn is_remote(&self) -> bool {
        self.source.is_remote()
    }

    /// The resources to load several such sections with: see [`Location::io_resources`](crate::Location::io_resources).
    pub fn io_resources(&self, resources: &Resources) -> Resources {
        match &self.source {
            ChunkSource::Stored(object, _) => object.location().io_resources(resources),
            _ => resources.clone(),
        }
    }

    /// What has been read of its file.
    pub fn io(&self) -> IoStats {
        if let ChunkSource::Stored(object, _) = &self.source { object.io() } else { IoStats::default() }
    }

    /// Access to the content. What a view has shown stays in memory while it lives, so take one for each query.
    #[inline]
    pub fn view(&self) -> View {
        self.section.view()
    }

    /// Copies out a range without keeping it, for one pass over more than memory holds.
    pub fn read(&self, range: Range<u64>) -> Result<Vec<u8>> {
        self.source.check_range(&range)?;
        let mut content = Vec::with_capacity(index(range.end - range.start));
        for step in steps(chunks_of(&range)) {
            for (number, chunk) in self.source.fetch(&[step])?.chunks() {
                let within = |offset: u64| index(offset.saturating_sub(number * CHUNK)).min(chunk.len());
                content.extend_from_slice(&chunk[within(range.start)..within(range.end)]);
            }
        }
        Ok(content)
    }

    /// Checks every checksum.
    pub fn verify(&self, resources: &Resources) -> Result<()> {
        resources.map(steps(chunks_of(&(0..self.len()))), |step| self.source.fetch(&[step]).map(drop)).map(drop)
    }
}

fn steps(chunks: Range<u64>) -> impl Iterator<Item = Range<u64>> {
    chunks.clone().step_by(index(STEP)).map(move |start| start..chunks.end.min(start + STEP))
}

impl fmt::Debug for Paged {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Paged").field("len", &self.len()).finish_non_exhaustive()
    }
}
