//! From rows to the frames that hold them.

use std::ops::Range;

use tatami_codec::words::WordDecoder;
use tatami_runtime::{Error, Result};
use tatami_storage::Block;

use crate::layout::{BlobTable, blocks_from, narrow};

/// A blob table, checked and ready for look-ups.
pub(crate) struct BlobMap {
    /// The row after each piece's last.
    piece_ends: Vec<u32>,
    /// Each piece's frame, and how many of that frame's rows come before it.
    piece_places: Vec<(u32, u32)>,
    pub frames: Vec<FrameEntry>,
    pub runs: usize,
    /// Set if the frames hold word codes.
    pub words: Option<WordDecoder>,
    /// The most that the frames, or one dictionary, may decompress to.
    pub raw_bytes: usize,
}

#[derive(Clone)]
pub(crate) struct FrameEntry {
    pub block: Block,
    pub dictionary: Block,
    pub rows: usize,
    /// From the first row that it holds to the last.
    pub reach: Range<usize>,
}

/// Neighbouring rows of one frame.
#[derive(Clone)]
pub(crate) struct FrameSpan {
    pub frame: usize,
    /// Counted within the frame.
    pub rows: Range<usize>,
}

impl BlobMap {
    pub fn new(table: BlobTable, words: Option<WordDecoder>, rows: usize, raw_bytes: usize) -> Result<Self> {
        let damaged = || Error::corrupt("a blob table is damaged");
        let mut frames = Vec::new();
        let runs = table.runs.len();
        for run in table.runs {
            let mut blocks = blocks_from(run.offset, std::iter::once(run.dictionary).chain(run.frames));
            let dictionary = blocks.next().unwrap_or_default();
            frames.extend(blocks.map(|block| FrameEntry { block, dictionary, rows: 0, reach: 0..0 }));
        }
        let mut piece_ends = table.piece_rows;
        let mut piece_places = Vec::with_capacity(table.piece_frames.len());
        let mut end = 0;
        for (slot, &number) in piece_ends.iter_mut().zip(&table.piece_frames) {
            let frame = frames.get_mut(number as usize).filter(|_| *slot > 0).ok_or_else(damaged)?;
            piece_places.push((number, narrow(frame.rows)));
            let start = if frame.rows == 0 { end } else { frame.reach.start };
            end += *slot as usize;
            frame.rows += *slot as usize;
            frame.reach = start..end;
            *slot = narrow(end);
        }
        if end != rows || piece_ends.len() != piece_places.len() {
            return Err(damaged());
        }
        Ok(Self { piece_ends, piece_places, frames, runs, words, raw_bytes })
    }

    pub fn memory(&self) -> usize {
        self.piece_ends.len() * 12 + size_of_val(&self.frames[..]) + self.words.as_ref().map_or(0, WordDecoder::memory)
    }

    /// The rows of every frame that holds one of `rows`, frame after frame.
    pub fn rows_stored_with(&self, rows: impl Iterator<Item = usize>) -> Vec<Range<usize>> {
        let mut is_needed = vec![false; self.frames.len()];
        rows.flat_map(|row| self.spans(row..row + 1)).for_each(|span| is_needed[span.frame] = true);
        let mut pieces = Vec::new();
        let mut start = 0;
        for (&end, &(frame, _)) in self.piece_ends.iter().zip(&self.piece_places) {
            if is_needed[frame as usize] {
                pieces.push((frame, start..end as usize));
            }
            start = end as usize;
        }
        pieces.sort_by_key(|&(frame, _)| frame);
        pieces.into_iter().map(|(_, rows)| rows).collect()
    }

    /// Where some of the group's rows are, in their order.
    pub fn spans(&self, rows: Range<usize>) -> impl Iterator<Item = FrameSpan> {
        let first = self.piece_ends.partition_point(|&end| end as usize <= rows.start);
        (first..self.piece_ends.len()).map_while(move |piece| {
            let start = piece.checked_sub(1).map_or(0, |before| self.piece_ends[before] as usize);
            let wanted = rows.start.max(start)..rows.end.min(self.piece_ends[piece] as usize);
            let (frame, before) = self.piece_places[piece];
            let place = |row: usize| before as usize + row - start;
            (!wanted.is_empty())
                .then(|| FrameSpan { frame: frame as usize, rows: place(wanted.start)..place(wanted.end) })
        })
    }
}
