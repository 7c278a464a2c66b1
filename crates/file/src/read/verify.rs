//! Checks every byte of a file, and that its statistics agree with its values.

use std::ops::Range;

use arrow::array::ArrayRef;
use tatami_expr::Bounds;
use tatami_runtime::{Error, Resources, Result};
use tatami_storage::Paged;

use super::{ChunkMap, Reader};
use crate::layout::{ColumnSummary, HEADER_BYTES, index, is_header};
use crate::zones::{self, Ascent};

/// How many chunks are checked side by side.
const WINDOW: usize = 64;

fn agree(holds: bool, what: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::corrupt(what)) }
}

/// What a sound chunk covers of the file, and the first and last of its values if they are the sort key's.
struct VerifiedChunk {
    ranges: Vec<Range<u64>>,
    key_ends: Vec<ArrayRef>,
}

impl Reader {
    /// Reads the whole file afresh. Checks every checksum, that no byte lacks one, that every value decodes, and that
    /// the zone maps, bloom filters and sort order agree with the values. Reports the bytes done as progress.
    pub fn verify(&self, resources: &Resources) -> Result<()> {
        self.placed(Self::open(self.object().clone())?.verify_fresh(resources))
    }

    fn verify_fresh(&self, resources: &Resources) -> Result<()> {
        let object = self.object();
        let footer = self.footer();
        let summary = self.summary()?;
        agree(is_header(&object.read_range(0..HEADER_BYTES)?, &footer.section_ids()), "the header is damaged")?;
        let mut ranges = vec![0..HEADER_BYTES, footer.summary.range(), self.0.footer_block.offset..object.size()?];
        ranges.extend(footer.tiles.iter().chain(summary.groups.iter().map(|group| &group.notes)).map(|at| at.range()));

        let width = self.field_ids().len();
        let mut ascent = Ascent::default();
        let mut key_bounds = vec![Bounds::default(); footer.key_bounds.len()];
        for first in (0..self.groups() * width).step_by(WINDOW) {
            let numbers = first..(self.groups() * width).min(first + WINDOW);
            let chunks: Vec<_> = numbers.map(|number| (number / width, number % width)).collect();
            let entries = self.entries(&chunks)?;
            let largest = entries.iter().map(|entry| index(entry.raw_bytes)).max().unwrap_or(0);
            let check = |&(group, column): &(usize, usize)| self.verify_chunk(group, column, resources);
            let checked = resources.at_bytes_per_thread(largest.saturating_mul(2)).map(&chunks, check)?;
            for ((&(group, column), entry), checked) in chunks.iter().zip(entries).zip(checked) {
                ranges.extend(checked.ranges);
                for end in &checked.key_ends {
                    let ascends = agree(ascent.first_descent(end)?.is_none(), "the sort key is out of order");
                    self.in_chunk(group, column, ascends)?;
                }
                if self.sort_key() == Some(column) {
                    key_bounds[group / footer.tiling.groups].merge(&entry.bounds[0]);
                }
            }
        }
        agree(key_bounds == footer.key_bounds, "the key index disagrees with the values")?;
        let mut columns = vec![ColumnSummary::default(); width];
        (0..self.groups()).try_for_each(|group| self.add_group(group, &mut columns))?;
        let is_summed = columns.iter().zip(&summary.columns).all(|(found, stored)| found.bounds == stored.bounds);
        agree(is_summed, "the summary disagrees with the values")?;

        for section in &footer.sections {
            Paged::new(object.clone(), section.body)?.verify(resources)?;
            ranges.push(section.body.offset..section.body.offset + section.body.stored_length());
        }
        ranges.sort_unstable_by_key(|range| (range.start, range.end));
        match ranges.windows(2).find(|pair| pair[0].end != pair[1].start) {
            Some(pair) => Err(Error::corrupt(format_args!("its parts do not meet at byte {}", pair[0].end))),
            None => Ok(()),
        }
    }

    fn verify_chunk(&self, group: usize, column: usize, resources: &Resources) -> Result<VerifiedChunk> {
        let entry = self.entries(&[(group, column)])?.swap_remove(0);
        let (chunk, stored_zones) = self.zoned_chunks(&[(group, column)])?.swap_remove(0);
        let values = [self.read_column(group, column)?];
        let rows = self.rows_in(group);
        let check = || {
            let mut blocks = vec![entry.zones, entry.table, entry.shared];
            let mut zones = match &*chunk {
                ChunkMap::Pages(pages) => {
                    blocks.extend(pages.blocks.iter().chain(&pages.annex.parts));
                    self.0.file.blocks(&pages.annex.parts)?;
                    zones::measure(&values, (0..pages.ends.len()).map(|page| pages.rows(page).len()))?
                }
                ChunkMap::Blobs(map) => {
                    agree(map.frames.iter().all(|frame| frame.rows > 0), "a blob frame holds no row")?;
                    for run in map.frames.chunk_by(|a, b| a.dictionary == b.dictionary) {
                        blocks.push(run[0].dictionary);
                        blocks.extend(run.iter().map(|frame| frame.block));
                    }
                    zones::measure(&values, [rows])?
                }
            };
            if self.sort_key() == Some(column) {
                let stored = if stored_zones.is_empty() { std::slice::from_ref(&entry.bounds) } else { &stored_zones };
                zones::adopt(&values, &mut zones, stored)?;
            }
            let are_right =
                zones::overall(&zones) == entry.bounds && (stored_zones.is_empty() || zones == *stored_zones);
            agree(are_right, "a zone map disagrees with the values")?;
            let is_nullable = self.schema().field(column).is_nullable();
            agree(is_nullable || values[0].null_count() == 0, "it has nulls, and may not")?;
            let mut ranges: Vec<_> = blocks.iter().map(|block| block.range()).collect();
            if let Some(stored) = entry.bloom {
                let range = stored.offset..stored.offset.saturating_add(stored.bytes(rows));
                let is_right = stored.holds_all(&self.object().read_range(range.clone())?, &values[0])?;
                agree(is_right, "a bloom filter disagrees with the values")?;
                ranges.push(range);
            }
            let mut key_ends = Vec::new();
            if self.sort_key() == Some(column) {
                agree(Ascent::default().first_descent(&values[0])?.is_none(), "the sort key is out of order")?;
                key_ends = vec![values[0].slice(0, 1), values[0].slice(rows - 1, 1)];
            }
            resources.advance(ranges.iter().map(|range| range.end - range.start).sum());
            ranges.sort_unstable_by_key(|range| (range.start, range.end));
            // Joins ranges that touch, since a large file has millions of them.
            ranges.dedup_by(|next, last| {
                let touches = last.end == next.start;
                if touches {
                    last.end = next.end;
                }
                touches
            });
            Ok(VerifiedChunk { ranges, key_ends })
        };
        self.in_chunk(group, column, check())
    }
}
