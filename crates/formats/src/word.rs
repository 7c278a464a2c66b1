//! Finding and reading bytes eight at a time, in runs too short to repay a call to `memchr`.
//!
//! A test sets the top bit of each byte that passes. Bytes after the first that passes may be set wrongly.

const ONES: u64 = u64::from_le_bytes([1; 8]);

/// Marks the bytes below `limit`, which is at most 128.
#[inline(always)]
pub(crate) fn below(word: u64, limit: u8) -> u64 {
    word.wrapping_sub(ONES * u64::from(limit)) & !word & (ONES << 7)
}

/// Marks the bytes equal to `byte`.
#[inline(always)]
pub(crate) fn equal(word: u64, byte: u8) -> u64 {
    below(word ^ (ONES * u64::from(byte)), 1)
}

/// Marks the bytes that a JSON string cannot hold as they are.
#[inline(always)]
pub(crate) fn json_specials(word: u64) -> u64 {
    equal(word, b'"') | equal(word, b'\\') | below(word, b' ')
}

/// Marks the bytes that are no digits.
#[inline(always)]
pub(crate) fn non_digits(word: u64) -> u64 {
    let values = word ^ (ONES * u64::from(b'0'));
    (values.wrapping_add(ONES * (128 - 10)) | values) & (ONES << 7)
}

/// Up to eight bytes as a word, first byte lowest. Loads that overlap take the place of a loop.
#[inline(always)]
pub(crate) fn load(bytes: &[u8]) -> u64 {
    let length = bytes.len();
    if let (Some(first), Some(last)) = (bytes.first_chunk(), bytes.last_chunk()) {
        u64::from(u32::from_le_bytes(*first)) | u64::from(u32::from_le_bytes(*last)) << (8 * (length - 4))
    } else if length > 0 {
        let placed = |at: usize| u64::from(bytes[at]) << (8 * at);
        placed(0) | placed(length / 2) | placed(length - 1)
    } else {
        0
    }
}

/// The number that the first `length` bytes spell, from one to eight, if they are all digits.
#[inline(always)]
pub(crate) fn digits(word: u64, length: usize) -> Option<u32> {
    let unused = 64 - 8 * length;
    if non_digits(word) << unused != 0 {
        return None;
    }
    let singles = (word & (ONES * 15)) << unused;
    let pairs = singles.wrapping_mul(10).wrapping_add(singles >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = pairs.wrapping_mul(100).wrapping_add(pairs >> 16) & 0x0000_ffff_0000_ffff;
    u32::try_from((fours & 0xffff) * 10_000 + (fours >> 32)).ok()
}

/// Where the first byte that `test` marks is; the length if there is none.
#[inline(always)]
pub(crate) fn find(bytes: &[u8], test: impl Fn(u64) -> u64) -> usize {
    let (words, tail) = bytes.as_chunks();
    for (index, word) in words.iter().enumerate() {
        let marks = test(u64::from_le_bytes(*word));
        if marks != 0 {
            return index * 8 + marks.trailing_zeros() as usize / 8;
        }
    }
    words.len() * 8 + (test(load(tail)).trailing_zeros() as usize / 8).min(tail.len())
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
            let plain = bytes.iter().take_while(|byte| byte.is_ascii_digit()).count();
            assert_eq!(find(&bytes, non_digits), plain);
        }
    }
}
