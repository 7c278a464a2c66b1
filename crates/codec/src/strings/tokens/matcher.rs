//! Finding the longest token at a place in a string.
//!
//! One multiplication gives a hash of every prefix, and all fifteen are looked up with no branch between them.
#![expect(clippy::cast_possible_truncation, reason = "hashes are cut out of a product")]

use super::BYTES;

pub const MAX_LENGTH: usize = 16;

const SLOTS: usize = 1 << 16;
const MULTIPLIER: u128 = 0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835;

/// Up to 16 bytes, the first lowest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Token {
    length: u8,
    pub bytes: u128,
}

impl Token {
    pub fn len(self) -> usize {
        self.length.into()
    }

    /// This token and then the other, if that is not too long.
    pub fn join(self, other: Self) -> Option<Self> {
        (self.len() + other.len() <= MAX_LENGTH)
            .then(|| Self { length: self.length + other.length, bytes: self.bytes | other.bytes << (8 * self.len()) })
    }

    fn starts(self, window: u128) -> bool {
        (window ^ self.bytes) << (128 - 8 * self.len()) == 0
    }

    fn slot_and_check(self) -> (usize, u16) {
        slot_and_check(self.bytes.wrapping_mul(MULTIPLIER), self.len())
    }
}

/// The low bytes of a product depend only on the low bytes of its factors, so these hash the first `length` bytes.
#[inline(always)]
fn slot_and_check(product: u128, length: usize) -> (usize, u16) {
    let top = if length >= 4 { product >> (8 * (length - 4)) } else { product << (8 * (4 - length)) } as u32;
    let hash = top ^ (length as u32).wrapping_mul(0x2545_f491);
    ((hash >> 16) as usize, hash as u16)
}

pub struct Matcher {
    /// By code: the single bytes, then the rest in order of length.
    tokens: Vec<Token>,
    /// A check of the hash, and a code. A token whose slot is taken is left out.
    slots: Box<[[u16; 2]; SLOTS]>,
}

impl Matcher {
    /// One that knows only single bytes.
    pub fn new() -> Self {
        let tokens = (0..BYTES as u128).map(|bytes| Token { length: 1, bytes }).collect();
        Self { tokens, slots: bytemuck::zeroed_box() }
    }

    /// Replaces the longer tokens with the first of `wanted`, up to `codes` in all.
    pub fn set(&mut self, wanted: impl Iterator<Item = Token>, codes: usize) {
        for token in self.tokens.drain(BYTES..) {
            self.slots[token.slot_and_check().0] = [0, 0];
        }
        let claim = |token: &Token| std::mem::replace(&mut self.slots[token.slot_and_check().0][1], 1) == 0;
        self.tokens.extend(wanted.filter(claim).take(codes - BYTES));
        self.tokens.sort_unstable();
        for (code, token) in self.tokens.iter().enumerate().skip(BYTES) {
            let (slot, check) = token.slot_and_check();
            self.slots[slot] = [check, code as u16];
        }
    }

    pub fn tokens(&self) -> &[Token] {
        &self.tokens
    }

    /// Replaces `codes` with those of the values, and appends to `counts` how many each value has.
    pub fn parse(&self, values: &[&[u8]], codes: &mut Vec<i64>, counts: &mut Vec<i64>) {
        let mut text = values.concat();
        text.extend([0; MAX_LENGTH]);
        codes.clear();
        let mut at = 0;
        for value in values {
            let (end, before) = (at + value.len(), codes.len());
            while at < end {
                let window = text[at..].first_chunk().map_or(0, |window| u128::from_le_bytes(*window));
                let (code, length) = self.longest(window, end - at);
                codes.push(code.into());
                at += length;
            }
            counts.push((codes.len() - before) as i64);
        }
    }

    /// The code and length of the longest token that starts `window` and takes at most `room` bytes.
    #[inline(always)]
    fn longest(&self, window: u128, room: usize) -> (u16, usize) {
        let product = window.wrapping_mul(MULTIPLIER);
        let single = u16::from(window as u8);
        let mut codes = [single; MAX_LENGTH + 1];
        let mut found = 1_u32 << 1;
        for (length, code) in codes.iter_mut().enumerate().skip(2) {
            let (slot, check) = slot_and_check(product, length);
            let slot = self.slots[slot];
            *code = slot[1];
            found |= u32::from(slot[0] == check) << length;
        }
        let length = (found & ((2 << room.min(MAX_LENGTH)) - 1) | 1).ilog2() as usize;
        let token = self.tokens[usize::from(codes[length])];
        // A check can match by chance.
        if token.len() == length && token.starts(window) { (codes[length], length) } else { (single, 1) }
    }
}
