//! The words of a text as numbers, for jobs that compare texts and keep no terms.

use std::ops::Range;

use xxhash_rust::xxh3::xxh3_64;

use super::{Word, split};

/// Each has a byte that UTF-8 never has, so that no word cancels it and makes the product zero.
const LOW_SEED: u64 = 0x9e37_79b9_7f4a_ff15;
const HIGH_SEED: u64 = 0xd6e8_feb8_6659_fd93;

/// Replaces `hashes` with a hash of each folded word of `text`. They are the same on every machine.
pub fn hash_words(text: &str, hashes: &mut Vec<u64>) {
    hashes.clear();
    split(
        text,
        #[inline(always)]
        |word, _| hashes.push(hash(word)),
    );
}

/// The bytes that each of those words came from.
pub fn word_spans(text: &str) -> Vec<Range<usize>> {
    let mut spans = Vec::new();
    split(text, |_, span| spans.push(span));
    spans
}

#[inline(always)]
#[expect(clippy::cast_possible_truncation, reason = "numbers are split into their halves")]
fn hash(word: Word<'_>) -> u64 {
    match word {
        Word::Short(word) => {
            let bytes = u128::from_le_bytes(word.0);
            let product = u128::from(bytes as u64 ^ LOW_SEED) * u128::from((bytes >> 64) as u64 ^ HIGH_SEED);
            product as u64 ^ (product >> 64) as u64
        }
        Word::Long(word) => xxh3_64(word.as_bytes()),
    }
}
