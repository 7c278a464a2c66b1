//! Cuts any bytes into tokens: words, and the separators between them.

use fearless_simd::{Level, dispatch, prelude::*, u8x64};

/// The most bytes in a token. A longer word or separator is cut into several.
pub(super) const MAX_BYTES: usize = 15;

const BLOCK: usize = 64;
/// A block, and room to load a token that starts at its last byte.
const WINDOW: usize = BLOCK + size_of::<Token>();

/// For each length, a mask of that many bytes.
pub(super) static FIRST_BYTES: [u128; MAX_BYTES + 1] = {
    let mut masks = [0; MAX_BYTES + 1];
    let mut length = 0;
    while length <= MAX_BYTES {
        masks[length] = (1 << (8 * length)) - 1;
        length += 1;
    }
    masks
};

/// Up to 15 bytes, then zeros, and their number in the last byte. It fits a register.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Token(u128);

impl Token {
    /// It stands between two words that have no space between them, as at the end of a row.
    pub const EMPTY: Self = Self(0);

    /// The token of at most 15 bytes.
    #[cfg(test)]
    pub fn new(text: &[u8]) -> Self {
        let mut bytes = [0; size_of::<Self>()];
        bytes[..text.len()].copy_from_slice(text);
        Self::of_first(bytes, text.len())
    }

    #[inline(always)]
    fn of_first(bytes: [u8; 16], length: usize) -> Self {
        Self(u128::from_le_bytes(bytes) & FIRST_BYTES[length % 16] | (length as u128) << 120)
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        (self.0 >> 120) as usize
    }

    /// Its text, and then anything.
    #[inline(always)]
    pub fn bytes(self) -> [u8; 16] {
        self.0.to_le_bytes()
    }

    /// The token that stands for this one and then `next`, if one can.
    pub fn followed_by(self, next: Self) -> Option<Self> {
        let [first, second] = [self, next].map(Self::bytes);
        let first = &first[..self.len()];
        let second = &second[..next.len()];
        let space: &[u8] = if ends_word(first) && starts_word(second) { b" " } else { b"" };
        let length = first.len() + space.len() + second.len();
        // Two separators would make a token that may exist already.
        let has_word = ends_word(first) || starts_word(second);
        if first.is_empty() || second.is_empty() || !has_word || length >= MAX_BYTES {
            return None;
        }
        let mut bytes = self.bytes();
        bytes[first.len()] = b' ';
        bytes[length - second.len()..length].copy_from_slice(second);
        Some(Self::of_first(bytes, length))
    }
}

/// Words are made of ASCII letters and digits, and of every byte outside ASCII.
#[inline(always)]
fn is_word_byte(byte: u8) -> bool {
    static IS_WORD_BYTE: [bool; 256] = {
        let mut table = [true; 256];
        let mut byte = 0u8;
        while byte.is_ascii() {
            table[byte as usize] = byte.is_ascii_alphanumeric();
            byte += 1;
        }
        table
    };
    IS_WORD_BYTE[usize::from(byte)]
}

/// A space is implied between a token that [`ends_word`] and one that starts a word.
#[inline(always)]
pub(super) fn starts_word(text: &[u8]) -> bool {
    text.first().is_some_and(|&byte| is_word_byte(byte))
}

/// A full token ends no word, so that the next can go on with it.
#[inline(always)]
pub(super) fn ends_word(text: &[u8]) -> bool {
    text.last().is_some_and(|&byte| is_word_byte(byte)) && !text.len().is_multiple_of(MAX_BYTES)
}

/// Appends the tokens of `text`. The last of them ends no word, so those of any other text can follow.
pub(super) fn split(text: &[u8], tokens: &mut Vec<Token>) {
    split_at_level(Level::new(), text, tokens);
}

pub(super) fn split_at_level(level: Level, text: &[u8], tokens: &mut Vec<Token>) {
    dispatch!(level, simd => split_blocks(simd, text, tokens));
    if text.last().is_some_and(|&byte| is_word_byte(byte)) {
        tokens.push(Token::EMPTY);
    }
}

#[inline(always)]
fn split_blocks<S: Simd>(simd: S, mut text: &[u8], tokens: &mut Vec<Token>) {
    let mut padded;
    let mut found = [Token::EMPTY; 2 * BLOCK];
    while !text.is_empty() {
        let window = if let Some(window) = text.first_chunk::<WINDOW>() {
            window
        } else {
            padded = [0; WINDOW];
            padded[..text.len()].copy_from_slice(text);
            &padded
        };
        let token_at = |start: usize, length| {
            Token::of_first(window[start % BLOCK..].first_chunk().copied().unwrap_or_default(), length)
        };
        let bytes = u8x64::from_slice(simd, &window[..BLOCK]);
        let words =
            (((bytes | 0x20) - b'a').simd_lt(26) | (bytes - b'0').simd_lt(10) | bytes.simd_ge(0x80)).to_bitmask();
        let implied = bytes.simd_eq(b' ').to_bitmask() & (words << 1) & (words >> 1);
        // A bit just after each token. One that ends at the block's last byte waits for the next block, which shows
        // whether the space after it is implied.
        let mut ends = (words ^ (words << 1)) & !(implied << 1) & !1;
        ends = if text.len() < BLOCK - 1 { ends | 1 << text.len() } else { ends & (u64::MAX >> 1) };

        let mut count = 0;
        let mut start = 0;
        if ends == 0 {
            found[0] = token_at(0, MAX_BYTES);
            count = 1;
            start = MAX_BYTES;
        }
        while ends != 0 {
            let end = ends.trailing_zeros() as usize;
            ends &= ends - 1;
            let space = (implied >> end) as usize & 1;
            while end - start >= MAX_BYTES {
                found[count % (2 * BLOCK)] = token_at(start, MAX_BYTES);
                count += 1;
                start += MAX_BYTES;
            }
            // Where full tokens have used up the word, they imply no space, and so the space is a token.
            let length = if end == start { space } else { end - start };
            found[count % (2 * BLOCK)] = token_at(start, length);
            count += usize::from(length > 0);
            start = end + space;
        }
        tokens.extend_from_slice(&found[..count]);
        text = &text[start..];
    }
}
