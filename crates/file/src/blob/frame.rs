//! A frame: its rows' lengths, packed, and then its compressed text or word codes.

use std::cell::RefCell;
use std::sync::Arc;

use tatami_codec::words::{DecodeBuffers, WordDecoder};
use tatami_codec::zstandard::{content_size, first_frame, with_content};
use tatami_runtime::{Error, Result};

/// A byte of text takes at most this many bytes of codes, or of spelling.
const MAX_CODED_GROWTH: usize = 3;
/// A thread keeps its buffers for decoded words up to this size.
const KEPT_BYTES: usize = 2 << 20;

thread_local! {
    static DECODED: RefCell<DecodeBuffers> = RefCell::default();
}

/// The widest length: a value has under 2 GiB.
const MAX_BITS: usize = 32;

/// Packs each length plus one, or zero for a null, after a byte that says how many bits each takes.
pub(super) fn pack_lengths(lengths: &[Option<usize>]) -> Vec<u8> {
    let codes = || lengths.iter().map(|length| length.map_or(0, |length| length as u64 + 1));
    let bits = codes().max().unwrap_or(0).max(1).ilog2() + 1;
    let mut packed = vec![bits.to_le_bytes()[0]];
    let mut pending = 0u64;
    let mut filled = 0;
    for code in codes() {
        pending |= code << filled;
        filled += bits;
        packed.extend_from_slice(&pending.to_le_bytes()[..filled as usize / 8]);
        pending >>= filled & !7;
        filled %= 8;
    }
    if filled > 0 {
        packed.push(pending.to_le_bytes()[0]);
    }
    packed
}

/// The lengths of a stored frame, and its compressed text.
#[derive(Clone, Copy)]
pub(crate) struct FrameLengths<'a> {
    pub rows: usize,
    bits: usize,
    packed: &'a [u8],
    pub compressed: &'a [u8],
}

impl<'a> FrameLengths<'a> {
    pub fn parse(frame: &'a [u8], rows: usize) -> Result<Self> {
        let parse = || {
            let (&bits, rest) = frame.split_first()?;
            let bits = Some(usize::from(bits)).filter(|bits| (1..=MAX_BITS).contains(bits))?;
            Some(Self { rows, bits, packed: rest, compressed: rest.get((rows * bits).div_ceil(8)..)? })
        };
        parse().ok_or_else(damaged)
    }

    /// The size of its text.
    pub fn text_bytes(&self) -> usize {
        (0..self.rows).filter_map(|row| self.get(row)).sum()
    }

    /// Fails unless what is stored can give `size` bytes, so that no memory is set aside for more.
    pub fn check_can_hold(&self, size: usize, has_words: bool) -> Result<()> {
        let first = content_size(self.compressed)?;
        let can_hold = if has_words {
            let spelled = content_size(&self.compressed[first_frame(self.compressed)?.len()..])?;
            first.max(spelled) <= MAX_CODED_GROWTH * size && size <= WordDecoder::most_text_bytes(first)
        } else {
            first == size
        };
        if can_hold { Ok(()) } else { Err(damaged()) }
    }

    /// The length of a row, or `None` for a null.
    #[inline]
    pub fn get(&self, row: usize) -> Option<usize> {
        let bit = row * self.bits;
        let rest = &self.packed[bit / 8..];
        let word = match rest.first_chunk() {
            Some(&word) => usize::from_le_bytes(word),
            None => rest.iter().rfold(0, |word, &byte| word << 8 | usize::from(byte)),
        };
        ((word >> (bit % 8)) & ((1 << self.bits) - 1)).checked_sub(1)
    }
}

/// Shows `read` the text of a frame, which [can hold](FrameLengths::check_can_hold) `size` bytes: all of it, or at least the first `wanted`.
pub(crate) fn with_text<T>(
    compressed: &[u8],
    dictionary: &Arc<Vec<u8>>,
    words: Option<&WordDecoder>,
    [size, wanted]: [usize; 2],
    read: impl FnOnce(&[u8]) -> T,
) -> Result<T> {
    let Some(words) = words else { return with_content(compressed, dictionary, read) };
    let (codes, spelled) = compressed.split_at(first_frame(compressed)?.len());
    let mut buffers = DECODED.take();
    with_content(spelled, dictionary, |spelled| buffers.load_spelled(spelled))??;
    let result = with_content(codes, dictionary, |codes| words.decode(codes, size, wanted, &mut buffers).map(read))?;
    if buffers.memory() <= KEPT_BYTES {
        DECODED.set(buffers);
    }
    result
}

fn damaged() -> Error {
    Error::corrupt("a blob frame is damaged")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lengths_of_every_width_come_back() {
        for bits in 0..=31 {
            let lengths = [Some((1 << bits) - 1), None, Some(0), Some((1 << bits) / 3), None, Some(1 << bits >> 1)];
            let packed = pack_lengths(&lengths);
            let read = FrameLengths::parse(&packed, lengths.len()).unwrap();
            assert_eq!((0..lengths.len()).map(|row| read.get(row)).collect::<Vec<_>>(), lengths);
            assert!(read.compressed.is_empty());
        }
    }
}
