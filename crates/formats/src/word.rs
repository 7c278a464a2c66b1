//! Finding bytes eight at a time, in runs too short to repay a call to `memchr`.
//!
//! A test sets the top bit of each byte that passes. Bytes after the first that passes may be set wrongly.

const ONES: u64 = u64::from_le_bytes([1; 8]);

/// Marks the bytes below `limit`, which is at most 128.
#[inline]
pub(crate) fn below(word: u64, limit: u8) -> u64 {
    word.wrapping_sub(ONES * u64::from(limit)) & !word & (ONES << 7)
}

/// Marks the bytes equal to `byte`.
#[inline]
pub(crate) fn equal(word: u64, byte: u8) -> u64 {
    below(word ^ (ONES * u64::from(byte)), 1)
}

/// Marks the bytes that a JSON string cannot hold as they are.
#[inline]
pub(crate) fn json_specials(word: u64) -> u64 {
    equal(word, b'"') | equal(word, b'\\') | below(word, b' ')
}

/// Where the first byte that `test` marks is; the length if there is none.
#[inline]
pub(crate) fn find(bytes: &[u8], test: impl Fn(u64) -> u64) -> usize {
    let (words, tail) = bytes.as_chunks();
    for (index, word) in words.iter().enumerate() {
        let marks = test(u64::from_le_bytes(*word));
        if marks != 0 {
            return index * 8 + marks.trailing_zeros() as usize / 8;
        }
    }
    let last = tail.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
    words.len() * 8 + (test(last).trailing_zeros() as usize / 8).min(tail.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_what_a_plain_loop_finds() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let bytes: Vec<u8> = (0..random.usize(0..30)).map(|_| random.u8(..)).collect();
            let plain = bytes.iter().position(|&byte| byte == b'"' || byte < 5).unwrap_or(bytes.len());
            assert_eq!(find(&bytes, |word| equal(word, b'"') | below(word, 5)), plain);
        }
    }
}
