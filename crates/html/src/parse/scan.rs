//! Finding the next delimiter, 16 bytes at a time.
//!
//! Names and values are short, so a call to `memchr` costs more than its search, and a loop over bytes has its end
//! mispredicted. These searches use the vectors that every processor of the target has, so that they can be inlined.

use fearless_simd::{Level, dispatch, prelude::*, u8x16};

const BLOCK: usize = 16;

/// The place of the next `wanted` at or after `from`, or else the end.
#[inline(always)]
pub(super) fn find(bytes: &[u8], mut from: usize, wanted: u8) -> usize {
    // What is longer is worth wider vectors.
    for _ in 0..6 {
        let Some(block) = bytes[from..].first_chunk::<BLOCK>() else { break };
        let found = dispatch!(Level::baseline(), simd => u8x16::from_slice(simd, block).simd_eq(wanted).to_bitmask());
        if found != 0 {
            return from + found.trailing_zeros() as usize;
        }
        from += BLOCK;
    }
    memchr::memchr(wanted, &bytes[from..]).map_or(bytes.len(), |at| from + at)
}

/// The place of the next white space, `/`, `>` or `other` at or after `from`, or else the end.
#[inline(always)]
pub(super) fn name_end(bytes: &[u8], mut from: usize, other: u8) -> usize {
    let is_end = |byte: u8| ends_name(byte) || byte == other;
    while let Some(block) = bytes[from..].first_chunk::<BLOCK>() {
        let found = dispatch!(Level::baseline(), simd => {
            let block = u8x16::from_slice(simd, block);
            (block.simd_le(b' ') | block.simd_eq(b'/') | block.simd_eq(b'>') | block.simd_eq(other)).to_bitmask()
        });
        if found == 0 {
            from += BLOCK;
            continue;
        }
        // A control character is below the space too.
        from += found.trailing_zeros() as usize;
        if is_end(bytes[from]) {
            return from;
        }
        from += 1;
    }
    bytes[from..].iter().position(|&byte| is_end(byte)).map_or(bytes.len(), |at| from + at)
}

/// The place of the next byte that is neither a space nor a control character, or else the end.
#[inline(always)]
pub(super) fn blank_end(bytes: &[u8], mut from: usize) -> usize {
    while let Some(block) = bytes[from..].first_chunk::<BLOCK>() {
        let found = dispatch!(Level::baseline(), simd => u8x16::from_slice(simd, block).simd_gt(b' ').to_bitmask());
        if found != 0 {
            return from + found.trailing_zeros() as usize;
        }
        from += BLOCK;
    }
    bytes[from..].iter().position(|&byte| byte > b' ').map_or(bytes.len(), |at| from + at)
}

#[inline(always)]
pub(super) fn ends_name(byte: u8) -> bool {
    byte.is_ascii_whitespace() || byte == b'/' || byte == b'>'
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_searches_agree_with_loops() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let common = [b'a', b' ', 0xc3][random.usize(..3)];
            let mut byte = || if random.u8(..30) == 0 { b"\"=>/\n\x01z"[random.usize(..7)] } else { common };
            let bytes: Vec<u8> = (0..150).map(|_| byte()).collect();
            let from = random.usize(..=bytes.len());
            let first = |is_wanted: fn(u8) -> bool| (from..bytes.len()).find(|&at| is_wanted(bytes[at])).unwrap_or(150);
            assert_eq!(find(&bytes, from, b'"'), first(|byte| byte == b'"'));
            assert_eq!(name_end(&bytes, from, b'='), first(|byte| ends_name(byte) || byte == b'='));
            assert_eq!(blank_end(&bytes, from), first(|byte| byte > b' '));
        }
    }
}
