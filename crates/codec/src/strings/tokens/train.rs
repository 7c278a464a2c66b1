//! Choosing tokens: parse some of the text, then keep the tokens and the pairs of neighbours that occur most.
//!
//! The constants are rules of thumb, which trade the time of training and the size of the table against the size of the
//! codes.

use std::cmp::Reverse;

use hashbrown::HashMap;

use super::BYTES;
use super::token_table::{ByteToken, TokenTable};

/// Each round's share of the training text, in 32nds. Tokens at most double in length a round, and the early rounds,
/// which find only the commonest short ones, need little text.
const ROUNDS: [usize; 8] = [1, 1, 2, 2, 3, 5, 8, 10];

/// The most text that is trained on. More hardly helps.
const TRAINING_BYTES: usize = 1200 << 10;

/// Only so much of a long value is looked at, so that none takes over the sample.
const PIECE_BYTES: usize = 512;

/// Reading one row cold fetches the table. So codes get a 13th bit only if their tokens take at most this much, which
/// zstd about halves.
const TABLE_BYTES: usize = 80 << 10;

/// A token, and twice the codes that it would save in the sample.
type RankedToken = (Reverse<u32>, ByteToken);

/// A table for `values`, which take `bytes` in all.
pub fn train(values: &[&[u8]], bytes: usize) -> TokenTable {
    let budget = (bytes / 2).max(bytes.min(256 << 10)).min(TRAINING_BYTES);
    let mut token_table = TokenTable::new();
    let mut counter = TokenCounts::default();
    let mut turn = 0_u64;
    for (round, share) in ROUNDS.into_iter().enumerate() {
        let mut sample = Vec::new();
        let mut sampled = 0;
        while sampled < budget * share / 32 {
            // Steps of the golden ratio spread evenly, and never fall in with a period of the data.
            turn = turn.wrapping_add(0x9e37_79b9_7f4a_7c15);
            let value = values[(((turn >> 32) * values.len() as u64) >> 32) as usize];
            sample.push(&value[..value.len().min(PIECE_BYTES)]);
            sampled += value.len().min(PIECE_BYTES) + 1;
        }
        counter.count(&token_table, &sample);
        let scale = bytes as f64 / sampled as f64;
        let rounds_left = ROUNDS.len() - 1 - round;
        let ranked = counter.rank(token_table.tokens(), scale, rounds_left == 0);
        let width = if rounds_left == 0 { best_width(&ranked, counter.codes.len(), scale) } else { widest(&ranked) };
        token_table.set(ranked.into_iter().map(|(_, token)| token), 1 << width);
    }
    token_table
}

/// The tokens that codes of this width reach, and the rest.
fn split(ranked: &[RankedToken], width: u32) -> (&[RankedToken], &[RankedToken]) {
    ranked.split_at(ranked.len().min((1 << width) - BYTES))
}

fn table_bytes(tokens: &[RankedToken]) -> usize {
    tokens.iter().map(|(_, token)| token.len()).sum()
}

fn widest(ranked: &[RankedToken]) -> u32 {
    if table_bytes(split(ranked, 13).0) <= TABLE_BYTES { 13 } else { 12 }
}

/// The width at which the codes and the table together are smallest. With every token, the sample has about `codes`.
fn best_width(ranked: &[RankedToken], codes: usize, scale: f64) -> u32 {
    let bytes = |width: u32| {
        let (kept, dropped) = split(ranked, width);
        let extra: f64 = dropped.iter().map(|(Reverse(saving), _)| f64::from(*saving) / 2.0).sum();
        (codes as f64 + extra) * scale * f64::from(width) / 8.0 + table_bytes(kept) as f64 * 0.6
    };
    (9..=widest(ranked)).min_by(|&a, &b| bytes(a).total_cmp(&bytes(b))).unwrap_or(12)
}

/// How often each code, and each pair of neighbouring codes, occurs.
#[derive(Default)]
struct TokenCounts {
    singles: Vec<u32>,
    pairs: HashMap<[u16; 2], u32>,
    codes: Vec<i64>,
}

impl TokenCounts {
    #[expect(clippy::cast_possible_truncation, reason = "codes have at most 16 bits")]
    fn count(&mut self, token_table: &TokenTable, sample: &[&[u8]]) {
        let mut counts = Vec::with_capacity(sample.len());
        token_table.parse(sample, &mut self.codes, &mut counts);
        self.singles = vec![0; token_table.tokens().len()];
        self.codes.iter().for_each(|&code| self.singles[code as usize] += 1);
        self.pairs.clear();
        let mut rest = self.codes.as_slice();
        for count in counts {
            for pair in rest.split_off(..count as usize).unwrap_or_default().windows(2) {
                *self.pairs.entry([pair[0] as u16, pair[1] as u16]).or_default() += 1;
            }
        }
    }

    /// The tokens worth their place in the table, best first. The whole text is `scale` times the sample.
    fn rank(&self, tokens: &[ByteToken], scale: f64, last: bool) -> Vec<RankedToken> {
        // Pairs overlap and take uses from their own halves, which no round follows the last to put right.
        let pair_weight = if last { 1 } else { 2 };
        let kept = tokens.iter().zip(&self.singles).skip(BYTES).map(|(&token, &count)| (Reverse(2 * count), token));
        let joined = self.pairs.iter().filter(|&(_, &count)| count > 1).filter_map(|(&[a, b], &count)| {
            Some((Reverse(pair_weight * count), tokens[usize::from(a)].join(tokens[usize::from(b)])?))
        });
        let pays = |(Reverse(saving), token): &RankedToken| f64::from(*saving) * scale > token.len() as f64;
        let mut ranked: Vec<_> = kept.chain(joined).filter(pays).collect();
        ranked.sort_unstable();
        ranked
    }
}
