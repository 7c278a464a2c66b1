//! Reads chosen rows of chunks: first plans which blocks that takes, then fetches and decodes them.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use arrow::array::ArrayRef;
use bytes::Bytes;
use tatami_codec::Page;
use tatami_runtime::{Resources, Result};
use tatami_storage::Block;

use super::frames::{BlobRead, SharedFrames};
use super::metadata::Pages;
use super::{Chunk, Reader};
use crate::layout::{index, narrow};

/// Below this many stored bytes, starting a thread costs more than it saves.
const STORED_BYTES_PER_THREAD: usize = 512 << 10;

/// Some rows of a group.
#[derive(Clone)]
pub(crate) enum Rows {
    Range(Range<usize>),
    /// In ascending order.
    Listed(Vec<u32>),
}

impl Rows {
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
    pub rows: &'a Rows,
    /// Whether dictionary codes may stand for the values.
    pub coded: bool,
    /// Where a scan's tasks leave blob frames for each other.
    pub shared: Option<&'a SharedFrames>,
}

/// A page, and which of its rows are wanted unless all are.
type PageRead = (usize, Option<Vec<u32>>);

enum Planned<'a> {
    Pages(&'a Pages, Vec<PageRead>),
    Blobs(BlobRead),
}

fn plan_pages(pages: &Pages, rows: &Rows) -> Vec<PageRead> {
    let mut reads = Vec::new();
    match rows {
        Rows::Range(rows) if rows.is_empty() => {}
        Rows::Range(rows) => {
            for page in pages.of_row(rows.start)..=pages.of_row(rows.end - 1) {
                let all = pages.rows(page);
                let wanted = rows.start.saturating_sub(all.start)..rows.end.min(all.end) - all.start;
                reads.push((page, (wanted.len() < all.len()).then(|| wanted.map(narrow).collect())));
            }
        }
        Rows::Listed(rows) => {
            let mut rest = &rows[..];
            while let Some(&first) = rest.first() {
                let page = pages.of_row(first as usize);
                let (all, wanted);
                all = pages.rows(page);
                (wanted, rest) = rest.split_at(rest.partition_point(|&row| (row as usize) < all.end));
                let within = wanted.iter().map(|row| row - narrow(all.start));
                reads.push((page, (wanted.len() < all.len()).then(|| within.collect())));
            }
        }
    }
    reads
}

impl Reader {
    /// One array for each read. A remote file takes one round trip for the tables not at hand, and one for the data.
    pub(crate) fn read_chunks(&self, reads: &[ChunkRead], resources: &Resources) -> Result<Vec<ArrayRef>> {
        let chunks: Vec<Arc<Chunk>> =
            self.chunks(&reads.iter().map(|read| (read.group, read.column)).collect::<Vec<_>>())?;
        let mut plans: Vec<(Planned, Vec<Block>)> = Vec::with_capacity(reads.len());
        for (read, chunk) in reads.iter().zip(&chunks) {
            plans.push(match &**chunk {
                Chunk::Pages(pages) => {
                    let wanted = plan_pages(pages, read.rows);
                    let blocks: Vec<_> = wanted.iter().map(|&(page, _)| pages.blocks[page]).collect();
                    self.0.pages_read.fetch_add(blocks.len() as u64, Relaxed);
                    (Planned::Pages(pages, wanted), blocks)
                }
                Chunk::Blobs(map) => {
                    let (blobs, blocks) = BlobRead::new(self, map, read);
                    (Planned::Blobs(blobs), blocks)
                }
            });
        }
        // A local file is read chunk by chunk, so that few bytes are held and they are still in the CPU's cache.
        let mut fetched = None;
        if self.object().is_remote() {
            let all: Vec<Block> = plans.iter().flat_map(|(_, blocks)| blocks).copied().collect();
            fetched = Some(self.0.file.blocks(&all)?.into_iter());
        }
        let (mut paged, mut arrays) = (Vec::new(), vec![None; reads.len()]);
        let mut stored_bytes = 0usize;
        for (place, (plan, blocks)) in plans.into_iter().enumerate() {
            let stored: Option<Vec<Bytes>> = fetched.as_mut().map(|fetched| fetched.take(blocks.len()).collect());
            let ChunkRead { group, column, .. } = reads[place];
            match plan {
                Planned::Pages(pages, wanted) => {
                    stored_bytes =
                        blocks.iter().fold(stored_bytes, |sum, block| sum.saturating_add(index(block.length)));
                    paged.push((place, pages, wanted, blocks, stored));
                }
                Planned::Blobs(blobs) => {
                    let array = blobs.finish(self, self.schema().field(column).data_type(), stored, resources);
                    arrays[place] = Some(self.in_chunk(group, column, array)?);
                }
            }
        }
        let threads = resources.threads.min(stored_bytes / STORED_BYTES_PER_THREAD);
        let decoded =
            Resources { threads, ..resources.clone() }.map(paged, |(place, pages, wanted, blocks, stored)| {
                let ChunkRead { group, column, coded, .. } = reads[place];
                let stored = stored.map_or_else(|| self.0.file.blocks(&blocks), Ok);
                let array = stored.and_then(|stored| decode(pages, &wanted, &stored, coded));
                Ok((place, self.in_chunk(group, column, array)?))
            })?;
        decoded.into_iter().for_each(|(place, array)| arrays[place] = Some(array));
        Ok(arrays.into_iter().flatten().collect())
    }
}

fn decode(pages: &Pages, wanted: &[PageRead], stored: &[Bytes], coded: bool) -> Result<ArrayRef> {
    let wanted = wanted.iter().zip(stored);
    let wanted: Vec<_> = wanted
        .map(|((page, rows), bytes)| Page { bytes, rows: pages.rows(*page).len(), selection: rows.as_deref() })
        .collect();
    if coded { pages.decoder.decode_coded(&wanted) } else { pages.decoder.decode(&wanted) }
}
