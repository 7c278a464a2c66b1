//! The hash by which a collection knows a file's bytes.
//!
//! The file is hashed in pieces of a fixed size, and then their hashes are hashed, so that threads can share the work.

use tatami_runtime::{Resources, Result};
use tatami_storage::Entry;
use xxhash_rust::xxh3::{Xxh3Default, xxh3_128};

/// Collections store these hashes, so a change of this size would make every input look changed.
const PIECE_BYTES: u64 = 4 << 20;

/// For each file, the hash of that many of its first bytes.
pub fn hash_contents(files: &[(&Entry, u64)], resources: &Resources) -> Result<Vec<[u8; 16]>> {
    let starts = |size: u64| (0..size.div_ceil(PIECE_BYTES)).map(|piece| piece * PIECE_BYTES);
    let pieces = files
        .iter()
        .flat_map(|&(entry, size)| starts(size).map(move |start| (entry, start..size.min(start + PIECE_BYTES))));
    let resources = resources.at_bytes_per_thread(usize::try_from(PIECE_BYTES).unwrap_or(usize::MAX));
    let hashes = resources.map(pieces, |(entry, range)| Ok(xxh3_128(&entry.open()?.read_range(range)?)))?;
    let mut hashes = hashes.into_iter();
    Ok(files.iter().map(|&(_, size)| of_pieces(hashes.by_ref().take(starts(size).count()))).collect())
}

fn of_pieces(hashes: impl Iterator<Item = u128>) -> [u8; 16] {
    xxh3_128(&hashes.flat_map(u128::to_le_bytes).collect::<Vec<u8>>()).to_le_bytes()
}

/// Takes the same hash from reads that are made anyway, as far as they go through the file in order.
#[derive(Default)]
pub(crate) struct RunningHash {
    pieces: Vec<u128>,
    open_piece: Xxh3Default,
    position: u64,
}

impl RunningHash {
    /// `bytes` were read at `offset`.
    pub fn see(&mut self, offset: u64, bytes: &[u8]) {
        let seen = self.position.checked_sub(offset).and_then(|seen| usize::try_from(seen).ok());
        let mut rest = seen.and_then(|seen| bytes.get(seen..)).unwrap_or_default();
        while !rest.is_empty() {
            let room = usize::try_from(PIECE_BYTES - self.position % PIECE_BYTES).unwrap_or(usize::MAX);
            let (now, later) = rest.split_at(room.min(rest.len()));
            self.open_piece.update(now);
            self.position += now.len() as u64;
            if self.position.is_multiple_of(PIECE_BYTES) {
                self.pieces.push(self.open_piece.digest128());
                self.open_piece.reset();
            }
            rest = later;
        }
    }

    /// `None` unless all `size` bytes have been seen.
    pub fn finish(&self, size: u64) -> Option<[u8; 16]> {
        let last = (!size.is_multiple_of(PIECE_BYTES)).then(|| self.open_piece.digest128());
        (self.position == size).then(|| of_pieces(self.pieces.iter().copied().chain(last)))
    }
}

#[cfg(test)]
mod tests {
    use tatami_storage::Location;

    use super::*;

    #[test]
    fn overlapping_reads_give_the_hash_of_the_whole_and_a_gap_gives_none() {
        let bytes: Vec<u8> = (0..=250).cycle().take(9 << 20).collect();
        let entry = Location::in_memory("file").write(&bytes, false).unwrap();
        for size in [0, 10, 4 << 20, 9 << 20] {
            let mut running = RunningHash::default();
            for start in (0..size).step_by(3 << 20) {
                running.see(start as u64, &bytes[start..size.min(start + (5 << 20))]);
            }
            let whole = hash_contents(&[(&entry, size as u64)], &Resources::default()).unwrap();
            assert_eq!(running.finish(size as u64), Some(whole[0]));
        }
        let mut with_gap = RunningHash::default();
        with_gap.see(1, &bytes[1..10]);
        assert_eq!(with_gap.finish(10), None);
    }
}
