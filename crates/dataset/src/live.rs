//! The rows of a file that are not deleted, and their numbering.

use arrow::buffer::{BooleanBuffer, Buffer};
use roaring::RoaringBitmap;
use tatami_runtime::{Error, Result};

use crate::FilePosition;

/// A set of a file's rows, in the layout that both the index and Arrow read.
#[derive(Clone)]
pub(crate) struct RowSet {
    words: Buffer,
    rows: usize,
}

impl RowSet {
    pub fn from_words(mut words: Vec<u64>, rows: usize) -> Self {
        words.resize(rows.div_ceil(64), 0);
        Self { words: Buffer::from_vec(words), rows }
    }

    pub fn from_bits(bits: &BooleanBuffer) -> Self {
        Self::from_words(bits.bit_chunks().iter_padded().collect(), bits.len())
    }

    pub fn words(&self) -> &[u64] {
        self.words.typed_data()
    }

    pub fn bits(&self) -> BooleanBuffer {
        BooleanBuffer::new(self.words.clone(), 0, self.rows)
    }
}

/// Translates between a row's position in its file and its rank among the live rows.
pub(crate) struct Live {
    pub set: RowSet,
    /// Live rows before each word.
    ranks: Vec<u32>,
}

impl Live {
    pub fn new(rows: usize, deleted: &RoaringBitmap) -> Result<Self> {
        if deleted.max().is_some_and(|last| last as usize >= rows) {
            return Err(Error::corrupt("a deleted row lies past the end of the file"));
        }
        let mut words: Vec<u64> = BooleanBuffer::new_set(rows).bit_chunks().iter_padded().collect();
        for row in deleted {
            words[row as usize / 64] &= !(1 << (row % 64));
        }
        // One word past the last row, so that the end of the file has a rank too.
        words.resize(rows / 64 + 1, 0);
        let mut ranks = Vec::with_capacity(words.len());
        let mut before = 0;
        for word in &words {
            ranks.push(before);
            before += word.count_ones();
        }
        Ok(Self { ranks, set: RowSet::from_words(words, rows) })
    }

    /// How many live rows come before the file's row `position`.
    pub fn rank(&self, FilePosition(position): FilePosition) -> u64 {
        let word = (position / 64) as usize;
        let earlier = self.set.words().get(word).map_or(0, |bits| bits & ((1 << (position % 64)) - 1));
        u64::from(self.ranks[word] + earlier.count_ones())
    }

    /// The file's row that has `rank` live rows before it.
    pub fn position(&self, rank: u64) -> FilePosition {
        let word = self.ranks.partition_point(|&before| u64::from(before) <= rank) - 1;
        let bit = nth_set_bit(self.set.words()[word], rank - u64::from(self.ranks[word]));
        FilePosition(word as u64 * 64 + u64::from(bit))
    }
}

/// Which bit of `word` is set and has `n` set bits below it.
pub(crate) fn nth_set_bit(mut word: u64, n: u64) -> u32 {
    for _ in 0..n {
        // Clears the lowest set bit.
        word &= word - 1;
    }
    word.trailing_zeros()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_and_positions_agree_with_a_list_of_the_live_rows() {
        let mut random = fastrand::Rng::with_seed(1);
        for (rows, deleted_percent) in [(1, 0), (64, 50), (1000, 3), (1000, 99)] {
            let deleted: RoaringBitmap = (0..rows).filter(|_| random.u32(0..100) < deleted_percent).collect();
            let live = Live::new(rows as usize, &deleted).unwrap();
            for (rank, position) in
                (0..).zip((0..rows).filter(|&row| !deleted.contains(row)).map(u64::from).map(FilePosition))
            {
                assert_eq!((live.rank(position), live.position(rank)), (rank, position));
            }
        }
    }
}
