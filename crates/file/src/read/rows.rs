//! Reads chosen rows of chunks: first plans which blocks that takes, then fetches and decodes them.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use arrow::array::ArrayRef;
use bytes::Bytes;
use tatami_codec::StoredPage;
use tatami_runtime::{Resources, Result};

use super::claims::{Claim, ClaimBatch, SharedClaims};
use super::frames::BlobRead;
use super::metadata::PageMap;
use super::{ChunkMap, Reader};
use crate::layout::{index, narrow};

/// Below this many stored bytes, starting a thread costs more than it saves.
const STORED_BYTES_PER_THREAD: usize = 512 << 10;

/// Some rows of a group.
#[derive(Clone)]
pub(crate) enum GroupRows {
    Range(Range<usize>),
    /// In ascending order.
    Listed(Vec<u32>),
}

impl GroupRows {
    pub fn len(&self) -> usize {
        match self {
            Self::Range(range) => range.len(),
            Self::Listed(rows) => rows.len(),
        }
    }

    /// The stretches of neighbouring rows.
    pub fn stretches(&self) -> impl Iterator<Item = Range<usize>> {
        let (range, listed) = match self {
            Self::Range(range) => (Some(range.clone()), &[][..]),
            Self::Listed(rows) => (None, &rows[..]),
        };
        let stretch = |rows: &[u32]| rows[0] as usize..rows[0] as usize + rows.len();
        range.into_iter().chain(listed.chunk_by(|a, b| a + 1 == *b).map(stretch))
    }
}

/// What to read of one chunk.
pub(crate) struct ChunkRead<'a> {
    pub group: usize,
    pub column: usize,
    pub rows: &'a GroupRows,
    /// Whether dictionary codes may stand for the values.
    pub coded: bool,
}

/// A page, and which of its rows are wanted unless all are.
type PageRead = (usize, Option<Vec<u32>>);

fn plan_pages(pages: &PageMap, rows: &GroupRows) -> Vec<PageRead> {
    let mut reads = Vec::new();
    match rows {
        GroupRows::Range(rows) if rows.is_empty() => {}
        GroupRows::Range(rows) => {
            for page in pages.of_row(rows.start)..=pages.of_row(rows.end - 1) {
                let all = pages.rows(page);
                let wanted = rows.start.saturating_sub(all.start)..rows.end.min(all.end) - all.start;
                reads.push((page, (wanted.len() < all.len()).then(|| wanted.map(narrow).collect())));
            }
        }
        GroupRows::Listed(rows) => {
            let mut rest = &rows[..];
            while let Some(&first) = rest.first() {
                let page = pages.of_row(first as usize);
                let all = pages.rows(page);
                let (wanted, later) = rest.split_at(rest.partition_point(|&row| (row as usize) < all.end));
                rest = later;
                let within = wanted.iter().map(|row| row - narrow(all.start));
                reads.push((page, (wanted.len() < all.len()).then(|| within.collect())));
            }
        }
    }
    reads
}

impl Reader {
    /// One array for each read. A remote file takes one round trip for the tables not at hand, and one for the data.
    pub(crate) fn read_chunks(
        &self,
        reads: &[ChunkRead],
        shared: Option<&SharedClaims>,
        resources: &Resources,
    ) -> Result<Vec<ArrayRef>> {
        let chunks = self.chunks(&reads.iter().map(|read| (read.group, read.column)).collect::<Vec<_>>())?;
        let mut paged = Vec::new();
        let mut blobs = Vec::new();
        let mut stored_bytes = 0usize;
        // One entry of an annex is worth a round trip of its own. For more, whole annexes come with the pages.
        let lacks_annex = |chunk: &ChunkMap| matches!(chunk, ChunkMap::Pages(pages) if !pages.annex.parts.is_empty() && pages.annex.held.get().is_none());
        let entries =
            reads.iter().zip(&chunks).filter(|(_, chunk)| lacks_annex(chunk)).map(|(read, _)| read.rows.len());
        let brings_annexes = self.object().is_remote() && entries.sum::<usize>() > 1;
        let mut claiming = ClaimBatch::new(shared);
        for (place, (read, chunk)) in reads.iter().zip(&chunks).enumerate() {
            match &**chunk {
                ChunkMap::Pages(pages) => {
                    let wanted = plan_pages(pages, read.rows);
                    let claim = |&(page, _): &PageRead| {
                        stored_bytes = stored_bytes.saturating_add(index(pages.blocks[page].length));
                        claiming.claim(pages.blocks[page], pages.rows(page))
                    };
                    let mut claims: Vec<_> = wanted.iter().map(claim).collect();
                    self.count_pages(claims.iter());
                    if brings_annexes && lacks_annex(chunk) {
                        claims.extend(pages.annex.parts.iter().map(|&part| claiming.claim(part, 0..usize::MAX)));
                    }
                    paged.push((place, pages, wanted, claims));
                }
                ChunkMap::Blobs(map) => blobs.push((place, BlobRead::new(self, map, read.rows, &mut claiming))),
            }
            // A local file is read chunk by chunk, so that few bytes are held and they are still in the CPU's cache.
            if !self.object().is_remote() {
                claiming.end_fetch();
            }
        }
        drop(claiming);

        let placed = |place: usize, array| Ok((place, self.in_chunk(reads[place].group, reads[place].column, array)?));
        let threads = resources.threads.min(stored_bytes / STORED_BYTES_PER_THREAD);
        let mut arrays = Resources { threads, ..resources.clone() }.map(paged, |(place, pages, wanted, claims)| {
            placed(place, self.decode(pages, &wanted, &claims, reads[place].coded))
        })?;
        for (place, read) in blobs {
            let data_type = self.schema().field(reads[place].column).data_type();
            arrays.push(placed(place, read.decode(self, data_type, resources))?);
        }
        arrays.sort_by_key(|&(place, _)| place);
        Ok(arrays.into_iter().map(|(_, array)| array).collect())
    }

    /// `claims` are those of the pages, and then perhaps of the annex's parts.
    fn decode(&self, pages: &PageMap, wanted: &[PageRead], claims: &[Claim], coded: bool) -> Result<ArrayRef> {
        if claims.len() > wanted.len() {
            // Copies, since a slice would keep the whole response alive.
            let parts = claims[wanted.len()..].iter().map(|claim| Ok(Bytes::copy_from_slice(claim.stored(self)?)));
            let parts = parts.collect::<Result<_>>()?;
            let _delay = tatami_runtime::fork::delay();
            _ = pages.annex.held.set(parts);
        }
        let annex = |bytes| pages.annex.read(&self.0.file, bytes);
        let wanted = wanted.iter().zip(claims).map(|((page, rows), claim)| {
            Ok(StoredPage { bytes: claim.stored(self)?, rows: pages.rows(*page).len(), selection: rows.as_deref() })
        });
        let wanted = wanted.collect::<Result<Vec<_>>>()?;
        if coded { pages.decoder.decode_coded(&wanted, &annex) } else { pages.decoder.decode(&wanted, &annex) }
    }

    pub(super) fn count_pages<'a>(&self, claims: impl Iterator<Item = &'a Claim>) {
        self.0.pages_read.fetch_add(claims.filter(|claim| claim.is_own).count() as u64, Relaxed);
    }
}
