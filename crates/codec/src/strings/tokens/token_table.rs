//! Finding the longest token at each offset in a string.
//!
//! One multiplication gives a hash of every prefix of the next 16 bytes, and all fifteen that are longer than a byte
//! are looked up with no branch between them.
#![expect(clippy::cast_possible_truncation, reason = "hashes are cut out of a product, and codes have 16 bits")]

use super::BYTES;
use crate::strings::text::LOW_BYTES;

pub const MAX_LENGTH: usize = 16;

const SLOTS: usize = 1 << 16;

/// Where a token starts depends on the length of the one before, which leaves the CPU waiting. So this many ranges of
/// values are parsed in step.
const LANES: usize = 4;

/// Up to 16 bytes, the first lowest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct ByteToken {
    length: u8,
    pub bytes: u128,
}

impl ByteToken {
    pub fn len(self) -> usize {
        self.length.into()
    }

    /// This token and then the other, if that is not too long.
    pub fn join(self, other: Self) -> Option<Self> {
        (self.len() + other.len() <= MAX_LENGTH)
            .then(|| Self { length: self.length + other.length, bytes: self.bytes | other.bytes << (8 * self.len()) })
    }

    fn slot_and_check(self) -> (usize, u8) {
        let hashes = Hashes::of(self.bytes);
        (hashes.slot(self.len()), hashes.checks()[self.len() - 1])
    }
}

/// The low bytes of a product depend only on the low bytes of its factors, so its nth bytes hash the first n.
#[derive(Clone, Copy)]
struct Hashes(u128);

impl Hashes {
    #[inline(always)]
    fn of(window: u128) -> Self {
        Self(window.wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835) ^ 0x2545_f491_4f6c_dd1d_d6e8_feb8_6659_fd93)
    }

    #[inline(always)]
    fn slot(self, length: usize) -> usize {
        usize::from((self.0 >> (8 * (length - 2))) as u16)
    }

    /// For each length from one up, a further byte of hash. None is zero, which marks an empty slot.
    #[inline(always)]
    fn checks(self) -> [u8; MAX_LENGTH] {
        (self.0 << 16 | (u128::MAX / 255)).to_le_bytes()
    }
}

pub struct TokenTable {
    /// By code: the single bytes, then the rest in order of length.
    tokens: Vec<ByteToken>,
    /// By slot. These are apart from the codes so that they mostly stay in the nearest cache.
    checks: Box<[u8; SLOTS]>,
    codes: Box<[u16; SLOTS]>,
}

/// A range of values being parsed.
#[derive(Clone, Copy, Default)]
struct Lane {
    /// The offset in the text.
    at: usize,
    /// The value that it lies in, counting only those that are not empty.
    value: usize,
    /// Where the next code goes.
    out: usize,
}

impl TokenTable {
    /// One that knows only single bytes.
    pub fn new() -> Self {
        let tokens = (0..BYTES as u128).map(|bytes| ByteToken { length: 1, bytes }).collect();
        Self { tokens, checks: bytemuck::zeroed_box(), codes: bytemuck::zeroed_box() }
    }

    /// Replaces the longer tokens with the first of `wanted`, up to `codes` in all. One whose slot is taken is left
    /// out.
    pub fn set(&mut self, wanted: impl Iterator<Item = ByteToken>, codes: usize) {
        self.tokens.truncate(BYTES);
        self.checks.fill(0);
        self.codes.fill(0);
        for token in wanted {
            let (slot, check) = token.slot_and_check();
            if self.tokens.len() == codes {
                break;
            } else if self.checks[slot] == 0 {
                self.checks[slot] = check;
                self.tokens.push(token);
            }
        }
        // In the order of their bytes, neighbours start alike, and the stored table compresses well.
        self.tokens.sort_unstable_by_key(|token| (token.length, token.bytes.swap_bytes()));
        for (code, token) in self.tokens.iter().enumerate().skip(BYTES) {
            self.codes[token.slot_and_check().0] = code as u16;
        }
    }

    pub fn tokens(&self) -> &[ByteToken] {
        &self.tokens
    }

    /// Replaces `codes` with those of the values, and appends to `counts` how many each value has.
    pub fn parse(&self, values: &[&[u8]], codes: &mut Vec<i64>, counts: &mut Vec<i64>) {
        let mut text = Vec::with_capacity(values.iter().map(|value| value.len()).sum::<usize>() + MAX_LENGTH);
        let mut bounds = Vec::with_capacity(values.len() + 1);
        bounds.push(0);
        for value in values.iter().filter(|value| !value.is_empty()) {
            text.extend_from_slice(value);
            bounds.push(text.len());
        }
        // A lane's codes go where its text starts, since it has no more codes than bytes.
        let mut found = vec![0_u16; text.len()];
        let mut code_ends = vec![0; bounds.len()];
        let firsts: [usize; LANES + 1] =
            std::array::from_fn(|lane| bounds.partition_point(|&at| at < text.len() * lane / LANES));
        text.extend([0; MAX_LENGTH]);
        let mut lanes: [Lane; LANES] = std::array::from_fn(|lane| Lane {
            at: bounds[firsts[lane]],
            value: firsts[lane],
            out: bounds[firsts[lane]],
        });
        let text = &text[..];
        let bounds = &bounds[..];
        let found = &mut found[..];
        let code_ends = &mut code_ends[..];
        let mut step = |lane: &mut Lane| {
            let end = bounds[lane.value + 1];
            let window = text[lane.at..].first_chunk().map_or(0, |window| u128::from_le_bytes(*window));
            let (code, length) = self.longest(window, end - lane.at);
            found[lane.out] = code;
            lane.at += length;
            lane.out += 1;
            code_ends[lane.value] = lane.out;
            lane.value += usize::from(lane.at == end);
        };
        let mut busy = LANES;
        while busy > 0 {
            busy = 0;
            for (lane, &stop) in lanes.iter_mut().zip(&firsts[1..]).filter(|(lane, stop)| lane.value < **stop) {
                step(lane);
                busy += usize::from(lane.value < stop);
            }
        }

        codes.clear();
        let mut empty_or_not = values.iter().map(|value| value.is_empty());
        for (lane, range) in lanes.iter().zip(firsts.windows(2)) {
            let mut start = bounds[range[0]];
            codes.extend(found[start..lane.out].iter().map(|&code| i64::from(code)));
            for &end in &code_ends[range[0]..range[1]] {
                while empty_or_not.next() == Some(true) {
                    counts.push(0);
                }
                counts.push((end - std::mem::replace(&mut start, end)) as i64);
            }
        }
        counts.extend(empty_or_not.map(|_| 0));
    }

    /// The code and length of the longest token that starts `window` and takes at most `room` bytes.
    #[inline(always)]
    fn longest(&self, window: u128, room: usize) -> (u16, usize) {
        let hashes = Hashes::of(window);
        let checks = hashes.checks();
        // Bit `n` comes to say that a token of `n` bytes may start here. Bit 1 always does, and those past `room`
        // never.
        let mut hits = 0_u32;
        for shorter in 0..MAX_LENGTH - 1 {
            let length = MAX_LENGTH - shorter;
            hits = 2 * hits + u32::from(self.checks[hashes.slot(length)] == checks[length - 1]);
        }
        hits = (hits << 2 | 2) & ((2 << room.min(MAX_LENGTH)) - 1);
        loop {
            let length = (hits | 2).ilog2() as usize;
            let code = std::hint::select_unpredictable(
                length == 1,
                u16::from(window as u8),
                self.codes[hashes.slot(length.max(2))],
            );
            let token = self.tokens[usize::from(code)];
            // A check can match by chance, but a single byte is always right.
            if (token.len() == length) & (window & LOW_BYTES[length] == token.bytes) {
                return (code, length);
            }
            hits ^= 1 << length;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parsing_matches_trying_every_token() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut text = |most: usize| (0..random.usize(..=most)).map(|_| random.u8(..2) * 255).collect::<Vec<u8>>();
        let mut token_table = TokenTable::new();
        let spell = |text: Vec<u8>| {
            text.iter().map(|&byte| ByteToken { length: 1, bytes: byte.into() }).reduce(|a, b| a.join(b).unwrap())
        };
        token_table.set((0..900).filter_map(|_| spell(text(16))).filter(|token| token.len() > 1), 700);
        for count in [0, 1, 2, 5, 100] {
            let values: Vec<Vec<u8>> = (0..count).map(|index| text([0, 3, 50][index % 3])).collect();
            let mut expected = Vec::new();
            let mut expected_counts = Vec::new();
            for mut rest in values.iter().map(Vec::as_slice) {
                let before = expected.len();
                while let Some(code) = token_table
                    .tokens
                    .iter()
                    .rposition(|token| rest.starts_with(&token.bytes.to_le_bytes()[..token.len()]))
                {
                    expected.push(code as i64);
                    rest = &rest[token_table.tokens[code].len()..];
                }
                expected_counts.push((expected.len() - before) as i64);
            }
            let mut codes = Vec::new();
            let mut counts = Vec::new();
            token_table.parse(&values.iter().map(Vec::as_slice).collect::<Vec<_>>(), &mut codes, &mut counts);
            assert_eq!((codes, counts), (expected, expected_counts));
        }
    }
}
