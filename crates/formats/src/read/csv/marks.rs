//! Finding quotes and the ends of cells, 64 bytes at a time.

use std::ops::Range;

use fearless_simd::{prelude::*, u8x64};

/// A byte for each bit of a mask.
const BLOCK: usize = 64;

/// Searches that move forward through some text. One look at a block serves all the cells in it.
pub(super) struct Marks<'a, S> {
    simd: S,
    bytes: &'a [u8],
    stop: u8,
    /// Where the block that the masks describe ends.
    end: usize,
    stops: u64,
    line_ends: u64,
    quotes: u64,
}

impl<'a, S: Simd> Marks<'a, S> {
    #[inline(always)]
    pub fn new(simd: S, bytes: &'a [u8], stop: u8) -> Self {
        Self { simd, bytes, stop, end: 0, stops: 0, line_ends: 0, quotes: 0 }
    }

    /// The first line end or `stop` at or after `from`; the length if there is none.
    #[inline(always)]
    pub fn stop(&mut self, from: usize) -> usize {
        self.find::<false>(from)
    }

    /// The same for a double quote.
    #[inline(always)]
    pub fn quote(&mut self, from: usize) -> usize {
        self.find::<true>(from)
    }

    /// Hands over the cells from `start` that end in a `stop`, until a quote or a line end comes or `take` has had
    /// enough. Returns where the next cell starts.
    #[inline(always)]
    pub fn plain_cells(&mut self, mut start: usize, mut take: impl FnMut(Range<usize>) -> bool) -> usize {
        let mut from = start;
        while self.reach(from) {
            let passed = from + BLOCK - self.end;
            let barriers = (self.quotes | self.line_ends) >> passed;
            let mut ends = self.stops >> passed & barriers.wrapping_sub(1) & !barriers;
            while ends != 0 {
                let end = from + ends.trailing_zeros() as usize;
                if !take(start..end) {
                    return start;
                }
                start = end + 1;
                ends &= ends - 1;
            }
            if barriers != 0 {
                break;
            }
            from = self.end;
        }
        // The block in hand may have left the start of a long cell behind.
        if start + BLOCK < self.end {
            self.end = 0;
        }
        start
    }

    /// Makes the masks cover `position`, unless the text ends before it.
    #[inline(always)]
    fn reach(&mut self, position: usize) -> bool {
        if position >= self.end {
            if position >= self.bytes.len() {
                return false;
            }
            self.look_at(position);
        }
        true
    }

    #[inline(always)]
    fn find<const QUOTES: bool>(&mut self, mut from: usize) -> usize {
        while self.reach(from) {
            let ahead = if QUOTES { self.quotes } else { self.stops | self.line_ends } >> (from + BLOCK - self.end);
            if ahead != 0 {
                return from + ahead.trailing_zeros() as usize;
            }
            from = self.end;
        }
        self.bytes.len()
    }

    #[inline(always)]
    fn look_at(&mut self, start: usize) {
        let rest = &self.bytes[start..];
        let block = if let Some(block) = rest.get(..BLOCK) {
            u8x64::from_slice(self.simd, block)
        } else {
            // The line ends of the padding stop a search at the length.
            let mut padded = [b'\n'; BLOCK];
            padded[..rest.len()].copy_from_slice(rest);
            u8x64::from_slice(self.simd, &padded)
        };
        self.stops = block.simd_eq(self.stop).to_bitmask();
        self.line_ends = (block.simd_eq(b'\n') | block.simd_eq(b'\r')).to_bitmask();
        self.quotes = block.simd_eq(b'"').to_bitmask();
        self.end = start + BLOCK;
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};

    use super::*;

    #[test]
    fn every_level_finds_what_a_plain_loop_finds() {
        let mut random = fastrand::Rng::with_seed(11);
        let best = Level::new();
        let mut levels = vec![best, Level::baseline()];
        #[cfg(target_arch = "x86_64")]
        levels.extend(best.as_avx2().map(Level::Avx2));
        for level in levels.repeat(40) {
            let rarity = random.usize(4..200);
            let bytes: Vec<u8> =
                (0..random.usize(..300)).map(|_| *b";\"\r\n".get(random.usize(..rarity)).unwrap_or(&b'a')).collect();
            let plain = |from, set: &[u8]| (from..bytes.len()).find(|&at| set.contains(&bytes[at]));
            dispatch!(level, simd => {
                let mut marks = Marks::new(simd, &bytes, b';');
                let mut from = 0;
                while from <= bytes.len() {
                    let (found, set) =
                        if random.bool() { (marks.stop(from), &b";\r\n"[..]) } else { (marks.quote(from), &b"\""[..]) };
                    assert_eq!(found, plain(from, set).unwrap_or(bytes.len()));
                    from = found + random.usize(..3);
                }
            });
        }
    }
}
