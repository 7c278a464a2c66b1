//! Loads the directory and the chunks' tables: each level in one round trip, and then from the cache.

use std::ops::{Deref, Range};
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use tatami_codec::words::WordDecoder;
use tatami_codec::{ChunkDecoder, MAX_PAGE_BYTES, MAX_PAGE_ROWS};
use tatami_runtime::{Error, Result};
use tatami_storage::Block;

use super::Reader;
use super::annex::Annex;
use super::cache::{self, CacheItem};
use super::fetch::held_or_loaded;
use crate::MAX_GROUP_BYTES;
use crate::blob::{BlobMap, can_be_blob};
use crate::layout::{ChunkEntry, ChunkTable, FileSummary, blocks_from, index, record};
use crate::zones::Zones;

/// How much more a record takes in memory than in postcard, at worst.
const PARSED_GROWTH: usize = 8;

/// A directory entry, within its tile.
#[derive(Clone)]
pub(crate) struct TileEntry(Arc<Vec<ChunkEntry>>, usize);

impl Deref for TileEntry {
    type Target = ChunkEntry;

    fn deref(&self) -> &ChunkEntry {
        &self.0[self.1]
    }
}

/// A chunk's table, checked and ready for use.
pub(crate) enum ChunkMap {
    Pages(PageMap),
    Blobs(BlobMap),
}

pub(crate) struct PageMap {
    /// The row after each page's last.
    pub ends: Vec<usize>,
    pub blocks: Vec<Block>,
    pub annex: Annex,
    pub decoder: ChunkDecoder,
}

impl PageMap {
    pub fn of_row(&self, row: usize) -> usize {
        self.ends.partition_point(|&end| end <= row)
    }

    pub fn rows(&self, page: usize) -> Range<usize> {
        page.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[page]
    }
}

impl Reader {
    pub(crate) fn summary(&self) -> Result<Arc<FileSummary>> {
        let file = &self.0.file;
        if let Some(summary) = cache::get(file.id, CacheItem::Summary) {
            return Ok(summary);
        }
        let plain = record::decompress(&file.block(self.footer().summary)?)?;
        let summary: FileSummary = record::decode(&plain)?;
        if summary.columns.len() != self.field_ids().len() || summary.groups.len() != self.groups() {
            return Err(Error::corrupt("the summary is damaged"));
        }
        Ok(cache::put(file.id, CacheItem::Summary, plain.len() * PARSED_GROWTH, summary))
    }

    pub(crate) fn ranges(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        self.0.file.ranges(ranges)
    }

    /// The entries of chunks, each named by its group and column.
    pub(crate) fn entries(&self, chunks: &[(usize, usize)]) -> Result<Vec<TileEntry>> {
        let file = &self.0.file;
        let footer = self.footer();
        let locate = |&(group, column): &(usize, usize)| footer.tiling.locate(group, column, footer.field_ids.len());
        let mut numbers: Vec<usize> = chunks.iter().map(|chunk| locate(chunk).0).collect();
        numbers.sort_unstable();
        numbers.dedup();
        let load = |missing: &[usize]| {
            let stored = file.blocks(&missing.iter().map(|&tile| footer.tiles[tile]).collect::<Vec<_>>())?;
            let parse = |(&tile, stored): (&usize, Bytes)| {
                let plain = record::decompress(&stored)?;
                Ok(cache::put(file.id, CacheItem::Tile(tile), plain.len() * PARSED_GROWTH, record::decode(&plain)?))
            };
            missing.iter().zip(stored).map(parse).collect()
        };
        let tiles: Vec<Arc<Vec<ChunkEntry>>> =
            held_or_loaded(&numbers, |&tile| cache::get(file.id, CacheItem::Tile(tile)), load)?;
        let entry = |(tile, place): (usize, usize)| {
            let tile = &tiles[numbers.partition_point(|&number| number < tile)];
            let entry = (place < tile.len()).then(|| TileEntry(tile.clone(), place));
            entry.ok_or_else(|| Error::corrupt("the directory is damaged"))
        };
        chunks.iter().map(locate).map(entry).collect()
    }

    pub(crate) fn chunks(&self, chunks: &[(usize, usize)]) -> Result<Vec<Arc<ChunkMap>>> {
        let file = &self.0.file;
        let load = |missing: &[(usize, usize)]| {
            let entries = self.entries(missing)?;
            let stored =
                file.blocks(&entries.iter().flat_map(|entry| [entry.table, entry.shared]).collect::<Vec<_>>())?;
            let parse =
                |((&at, entry), [table, shared]): ((_, &TileEntry), &[Bytes; 2])| self.chunk(at, entry, table, shared);
            missing.iter().zip(&entries).zip(stored.as_chunks().0).map(parse).collect()
        };
        held_or_loaded(chunks, |&(group, column)| cache::get(file.id, CacheItem::Chunk(group, column)), load)
    }

    /// The chunks with the bounds of their pages, of which there are none where the entry's bounds must do.
    pub(crate) fn zoned_chunks(&self, chunks: &[(usize, usize)]) -> Result<Vec<(Arc<ChunkMap>, Arc<Zones>)>> {
        let file = &self.0.file;
        let held = |&(group, column): &(usize, usize)| {
            cache::get(file.id, CacheItem::Chunk(group, column))
                .zip(cache::get(file.id, CacheItem::Zones(group, column)))
        };
        let parse =
            |((&(group, column), entry), [zones, table, shared]): ((&(usize, usize), &TileEntry), &[Bytes; 3])| {
                let chunk = self.chunk((group, column), entry, table, shared)?;
                let plain =
                    if zones.is_empty() { vec![0] } else { self.in_chunk(group, column, record::decompress(zones))? };
                let zones: Zones = self.in_chunk(group, column, record::decode(&plain))?;
                if !zones.is_empty() && !matches!(&*chunk, ChunkMap::Pages(pages) if pages.ends.len() == zones.len()) {
                    return self.in_chunk(group, column, Err(Error::corrupt("a zone map is damaged")));
                }
                Ok((chunk, cache::put(file.id, CacheItem::Zones(group, column), plain.len() * PARSED_GROWTH, zones)))
            };
        held_or_loaded(chunks, held, |missing| {
            let entries = self.entries(missing)?;
            let mut blocks: Vec<_> =
                entries.iter().flat_map(|entry| [entry.zones, entry.table, entry.shared]).collect();
            let keys = missing.iter().zip(&entries).filter(|((_, column), _)| self.sort_key() == Some(*column));
            let beside: Vec<_> = keys.flat_map(|(&key, entry)| self.beside_key(key, entry)).collect();
            blocks.extend(beside.iter().flat_map(|(_, entry)| [entry.table, entry.shared]));
            let stored = file.blocks(&blocks)?;
            let (asked, more) = stored.split_at(3 * missing.len());
            for ((at, entry), [table, shared]) in beside.iter().zip(more.as_chunks().0) {
                self.chunk(*at, entry, table, shared)?;
            }
            missing.iter().zip(&entries).zip(asked.as_chunks().0).map(parse).collect()
        })
    }

    /// The chunks in the tile of a sort key's chunk whose tables lie beside its own.
    fn beside_key<'a>(
        &self,
        (group, key): (usize, usize),
        TileEntry(tile, place): &'a TileEntry,
    ) -> impl Iterator<Item = ((usize, usize), &'a ChunkEntry)> + use<'a> {
        let tiling = self.footer().tiling;
        let band = tiling.band(key / tiling.columns, self.field_ids().len());
        let entries = &tile[place - key % tiling.columns..];
        band.map(move |column| (group, column)).zip(entries).filter(|(_, entry)| entry.is_beside_key)
    }

    fn chunk(
        &self,
        (group, column): (usize, usize),
        entry: &ChunkEntry,
        table: &[u8],
        shared: &[u8],
    ) -> Result<Arc<ChunkMap>> {
        let rows = self.rows_in(group);
        let data_type = self.schema().field(column).data_type();
        let raw_bytes = index(entry.raw_bytes);
        let parse = || match record::decode(&record::decompress(table)?)? {
            _ if raw_bytes > if rows == 1 { MAX_PAGE_BYTES } else { MAX_GROUP_BYTES } => {
                Err(Error::corrupt("the directory is damaged: a chunk is larger than any can be"))
            }
            ChunkTable::Pages(table) => {
                let sizes = || table.pages.iter().map(|&(rows, _)| rows as usize);
                if sizes().sum::<usize>() != rows || !sizes().all(|rows| (1..=MAX_PAGE_ROWS).contains(&rows)) {
                    return Err(Error::corrupt("a page table is damaged"));
                }
                let ends = sizes().scan(0, |end, rows| {
                    *end += rows;
                    Some(*end)
                });
                let parts = table.pages.iter().map(|&(_, part)| part).chain(table.annex);
                let mut blocks: Vec<_> = blocks_from(table.offset, parts).collect();
                let annex = Annex { parts: blocks.split_off(table.pages.len()), held: OnceLock::new() };
                let decoder = ChunkDecoder::new(data_type, shared, raw_bytes)?;
                let memory = decoder.memory() + blocks.len() * size_of::<(Block, usize)>();
                Ok((memory, ChunkMap::Pages(PageMap { ends: ends.collect(), blocks, annex, decoder })))
            }
            ChunkTable::Blobs(table) if can_be_blob(data_type) => {
                let words = (!shared.is_empty()).then(|| WordDecoder::new(shared)).transpose()?;
                BlobMap::new(table, words, rows, raw_bytes).map(|map| (map.memory(), ChunkMap::Blobs(map)))
            }
            ChunkTable::Blobs(_) => Err(Error::corrupt("a page table is damaged")),
        };
        let (memory, chunk) = self.in_chunk(group, column, parse())?;
        Ok(cache::put(self.0.file.id, CacheItem::Chunk(group, column), memory, chunk))
    }
}
