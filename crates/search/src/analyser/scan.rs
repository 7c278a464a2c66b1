//! Finds words 64 bytes at a time, and folds the short ASCII ones in a register.

use std::ops::Range;

use fearless_simd::{Level, dispatch, prelude::*, u8x64};

use super::unicode::CharSplitter;
use super::{ShortWord, Word};

const BLOCK: usize = 64;
/// A block, and room to load a short word that starts at its last byte.
const WINDOW: usize = BLOCK + ShortWord::BYTES;

const HIGH_BITS: u128 = u128::from_le_bytes([0x80; 16]);
/// Lowers an ASCII letter. Digits have this bit already.
const LOWER_CASE: u128 = u128::from_le_bytes([0x20; 16]);

/// For each length, the bytes of a short word. Longer words get all bits, and are told apart by their length.
static FIRST_BYTES: [u128; BLOCK] = {
    let mut masks = [u128::MAX; BLOCK];
    let mut length = 0;
    while length < ShortWord::BYTES {
        masks[length] = (1 << (8 * length)) - 1;
        length += 1;
    }
    masks
};

/// Calls `found` with each word of `text`, and the bytes that it came from.
#[inline]
pub(crate) fn split(text: &str, found: impl FnMut(Word<'_>, Range<usize>)) {
    split_at_level(Level::new(), text, found);
}

#[inline]
fn split_at_level(level: Level, text: &str, mut found: impl FnMut(Word<'_>, Range<usize>)) {
    dispatch!(level, simd => split_blocks(simd, text, &mut found));
}

/// A *span* is the bytes between two ASCII characters that are neither letters nor digits. One that is a short ASCII
/// word is lowered here, and any other goes to the [`CharSplitter`].
#[inline(always)]
fn split_blocks<S: Simd>(simd: S, text: &str, found: &mut impl FnMut(Word<'_>, Range<usize>)) {
    let mut splitter = CharSplitter::default();
    let mut padded;
    let mut base = 0;
    while base < text.len() {
        let rest = &text.as_bytes()[base..];
        let window = if let Some(window) = rest.first_chunk::<WINDOW>() {
            window
        } else {
            padded = [0; WINDOW];
            padded[..rest.len()].copy_from_slice(rest);
            &padded
        };
        let inside = span_bytes(simd, window);
        // A span that fills the whole block.
        if inside == u64::MAX {
            let length = rest.iter().position(|byte| byte.is_ascii() && !byte.is_ascii_alphanumeric());
            let end = base + length.unwrap_or(rest.len());
            splitter.split(text, base..end, found);
            base = end;
            continue;
        }
        // A bit where each span starts, and one just after each ends. They are taken off in pairs.
        let mut starts = inside & !(inside << 1);
        let mut ends = !inside & (inside << 1);
        while ends != 0 {
            let start = starts.trailing_zeros() as usize % BLOCK;
            let end = ends.trailing_zeros() as usize;
            starts &= starts.wrapping_sub(1);
            ends &= ends - 1;
            let length = end.wrapping_sub(start) % BLOCK;
            let mask = FIRST_BYTES[length];
            let bytes = window[start..].first_chunk().map_or(0, |bytes| u128::from_le_bytes(*bytes)) & mask;
            if length <= ShortWord::BYTES && bytes & HIGH_BITS == 0 {
                found(Word::Short(ShortWord((bytes | (LOWER_CASE & mask)).to_le_bytes())), base + start..base + end);
            } else {
                splitter.split(text, base + start..base + end, found);
            }
        }
        // A span that reaches the end of this block starts the next one.
        base += BLOCK - inside.leading_ones() as usize;
    }
}

/// A bit for each ASCII letter or digit of the block, and for each byte outside ASCII.
#[inline(always)]
fn span_bytes<S: Simd>(simd: S, window: &[u8; WINDOW]) -> u64 {
    let bytes = u8x64::from_slice(simd, &window[..BLOCK]);
    let letters = ((bytes | 0x20) - b'a').simd_lt(26);
    let digits = (bytes - b'0').simd_lt(10);
    (letters | digits | bytes.simd_ge(0x80)).to_bitmask()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_level_agrees_with_reading_one_character_at_a_time() {
        let pieces = ["a", "Z", "9", " ", "@[`{/:", "é", "e\u{301}", "猫", "—", "\0", "Sixteen0letters0", "ß", "ข้"];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let text: String = (0..random.usize(..60))
                .map(|_| pieces[random.usize(..pieces.len())].repeat(if random.u8(..20) == 0 { 33 } else { 1 }))
                .collect();
            let mut expected = Vec::new();
            let mut expect = |word: Word<'_>, span| expected.push((word.as_str().to_owned(), span));
            CharSplitter::default().split(&text, 0..text.len(), &mut expect);
            for level in crate::simd::levels() {
                let mut words = Vec::new();
                split_at_level(level, &text, |word, span| words.push((word.as_str().to_owned(), span)));
                assert_eq!(words, expected, "{text:?}");
            }
        }
    }
}
