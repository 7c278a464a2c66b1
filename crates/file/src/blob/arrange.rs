//! Decides which rows are stored together.

use std::ops::Range;
use std::slice;

use tatami_codec::zstandard::fingerprints;

use super::gather::{Limits, gather};
use super::topics::topics;
use super::{BlobValues, FrameSettings};
use crate::layout::narrow;

/// Small values stay with their neighbours up to this size, which keeps the table small.
const PIECE_BYTES: usize = 8 << 10;
/// With less text than this for each address, a piece for each would cost more than their order gains.
const MIN_BYTES_PER_ADDRESS: usize = 1 << 10;
/// With less text than this, every topic would fit in a frame.
const MIN_BYTES_FOR_TOPICS: usize = 2 << 20;
/// One fingerprint is taken for about this many bytes.
const BYTES_PER_MARK: usize = 128;

/// Rows in pieces, pieces in frames and frames in runs. Each lists its members in the order of their first rows.
pub(crate) struct Arrangement {
    pub pieces: Vec<Range<usize>>,
    pub frames: Vec<Vec<usize>>,
    pub runs: Vec<Vec<usize>>,
}

impl Arrangement {
    /// Each piece's number of rows, and its frame's place in the file.
    pub fn pieces_as_stored(&self) -> (Vec<u32>, Vec<u32>) {
        let mut frames = vec![0; self.pieces.len()];
        for (place, &frame) in self.runs.iter().flatten().enumerate() {
            self.frames[frame].iter().for_each(|&piece| frames[piece] = narrow(place));
        }
        (self.pieces.iter().map(|rows| narrow(rows.len())).collect(), frames)
    }
}

/// `addresses` are the rows' URLs or paths: neighbours in their order are alike in ways that fingerprints miss.
/// Where there are none of use, topics stand in for them.
pub(crate) fn arrange(values: &BlobValues, addresses: Option<&BlobValues>, settings: &FrameSettings) -> Arrangement {
    let mut sizes = Vec::with_capacity(values.rows());
    // Every row counts for a byte more than it has, so that a frame's rows are bounded too.
    values.visit(0..values.rows(), |value| sizes.push(value.map_or(0, <[u8]>::len) + 1));
    let bytes: usize = sizes.iter().sum();
    let topic_names = Vec::from_iter(0..=u8::MAX);
    let mut names = Vec::new();
    if let Some(addresses) = addresses {
        addresses.visit(0..sizes.len(), |address| names.push(address));
    }
    let changes = names.chunk_by(|a, b| a == b).count();
    if changes <= 1 || changes * MIN_BYTES_PER_ADDRESS > bytes {
        let topics = if settings.sketches && bytes > MIN_BYTES_FOR_TOPICS { topics(values) } else { Vec::new() };
        names = topics.into_iter().map(|topic| Some(slice::from_ref(&topic_names[usize::from(topic)]))).collect();
    }
    let pieces = cut_pieces(&sizes, &names, settings.frame_bytes.min(PIECE_BYTES));
    let mut by_address: Vec<usize> = (0..pieces.len()).collect();
    by_address.sort_by_key(|&piece| pieces[piece].address);
    let mut sightings = Vec::new();
    for (item, &piece) in by_address.iter().enumerate().filter(|_| settings.sketches) {
        values.visit(pieces[piece].rows.clone(), |value| {
            fingerprints::<32, BYTES_PER_MARK>(value.unwrap_or_default(), |_, print| {
                sightings.push((print, narrow(item)))
            });
        });
    }
    sightings.sort_unstable_by_key(|&(print, item)| u64::from(print) << 32 | u64::from(item));
    sightings.dedup();
    let sizes: Vec<usize> = by_address.iter().map(|&piece| pieces[piece].size).collect();
    // Text in more than a few pieces is left to the dictionary, and a faint likeness is worth less than a neighbour.
    let limits =
        Limits { capacity: settings.frame_bytes, stretch: 8, max_sharing: 100, bytes_per_shared: 10 * BYTES_PER_MARK };
    let mut frames = gather(&sightings, &sizes, &limits);

    let mut frame_of = vec![0; pieces.len()];
    for (frame, items) in frames.iter().enumerate() {
        items.iter().for_each(|&item| frame_of[item] = narrow(frame));
    }
    sightings.iter_mut().for_each(|(_, item)| *item = frame_of[*item as usize]);
    sightings.chunk_by_mut(|a, b| a.0 == b.0).for_each(<[_]>::sort_unstable);
    sightings.dedup();
    let sizes: Vec<usize> = frames.iter().map(|items| items.iter().map(|&item| sizes[item]).sum()).collect();
    let limits = Limits { capacity: settings.run_bytes, stretch: 0, max_sharing: 1000, bytes_per_shared: 1 << 24 };
    let mut runs = gather(&sightings, &sizes, &limits);

    for items in &mut frames {
        items.iter_mut().for_each(|item| *item = by_address[*item]);
        items.sort_unstable();
    }
    // The frames that a stretch of rows is the first to need then lie side by side.
    runs.iter_mut().for_each(|run| run.sort_unstable_by_key(|&frame| frames[frame][0]));
    Arrangement { pieces: pieces.into_iter().map(|piece| piece.rows).collect(), frames, runs }
}

struct BlobPiece<'a> {
    rows: Range<usize>,
    size: usize,
    address: Option<&'a [u8]>,
}

fn cut_pieces<'a>(sizes: &[usize], addresses: &[Option<&'a [u8]>], limit: usize) -> Vec<BlobPiece<'a>> {
    let mut pieces: Vec<BlobPiece> = Vec::new();
    for (row, &size) in sizes.iter().enumerate() {
        let address = addresses.get(row).copied().flatten();
        match pieces.last_mut().filter(|piece| piece.size + size <= limit && piece.address == address) {
            Some(piece) => {
                piece.rows.end = row + 1;
                piece.size += size;
            }
            None => pieces.push(BlobPiece { rows: row..row + 1, size, address }),
        }
    }
    pieces
}
