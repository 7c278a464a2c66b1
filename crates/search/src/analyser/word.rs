//! A folded word, held in a register when it is short.

use std::fmt::Write;

/// The longest term. A longer word is held as its beginning and a hash of all of it.
pub const MAX_TERM_BYTES: usize = 255;
/// The longest prefix that can be searched for: what is certainly left of a longer word's beginning.
pub const MAX_PREFIX_BYTES: usize = 200;

/// One folded word: never empty, free of zero bytes, and at most [`MAX_TERM_BYTES`] long.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Word<'a> {
    Short(ShortWord),
    /// Too long for a [`ShortWord`].
    Long(&'a str),
}

/// A word of up to 16 bytes, padded with zeros.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ShortWord(pub [u8; Self::BYTES]);

impl<'a> Word<'a> {
    #[inline]
    pub fn new(word: &'a str) -> Self {
        if word.len() > ShortWord::BYTES {
            return Self::Long(word);
        }
        // A character of Chinese or Korean. Put together in a register, it need not wait for a copy to reach memory.
        if let &[first, second, third] = word.as_bytes() {
            return Self::Short(ShortWord(u128::from(u32::from_le_bytes([first, second, third, 0])).to_le_bytes()));
        }
        let mut bytes = [0; ShortWord::BYTES];
        bytes[..word.len()].copy_from_slice(word.as_bytes());
        Self::Short(ShortWord(bytes))
    }

    #[inline]
    pub fn as_str(&self) -> &str {
        match self {
            Self::Short(word) => str::from_utf8(word.as_bytes()).unwrap_or_default(),
            Self::Long(word) => word,
        }
    }
}

impl ShortWord {
    pub const BYTES: usize = 16;

    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        &self.0[..Self::BYTES - u128::from_le_bytes(self.0).leading_zeros() as usize / 8]
    }
}

/// Makes `word` fit in a term. The result equals no real word, since none has a `#`.
pub(super) fn abbreviate(word: &mut String) {
    if word.len() > MAX_TERM_BYTES {
        let hash = xxhash_rust::xxh3::xxh3_128(word.as_bytes());
        word.truncate(word.ceil_char_boundary(MAX_PREFIX_BYTES));
        let _ = write!(word, "#{hash:032x}");
    }
}
