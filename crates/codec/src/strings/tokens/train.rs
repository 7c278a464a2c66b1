//! Choosing tokens: parse some of the text, then keep the tokens and the pairs of neighbours that occur most.

use std::cmp::Reverse;

use hashbrown::HashMap;

use super::BYTES;
use super::matcher::{Matcher, Token};

/// Each round's share of the training text, in 32nds. Tokens at most double in length a round, and the early rounds,
/// which find only the commonest short ones, need little text.
const ROUNDS: [usize; 8] = [1, 1, 2, 2, 3, 5, 8, 10];

/// Only so much of a long value is looked at, so that none takes over the sample.
const PIECE_BYTES: usize = 512;

/// A table for `values`, which take `bytes` in all, or `None` if they have too little in common.
pub fn train(values: &[&[u8]], bytes: usize) -> Option<Matcher> {
    let codes = (bytes / 256).next_power_of_two().clamp(2 * BYTES, env("CODES", 4096));
    let budget = (bytes / 2).min(env("BUDGET", 1500) << 10);
    let mut matcher = Matcher::new();
    let mut counter = Counter::default();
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
        let parsed = counter.count(&matcher, &sample);
        if round == 4 && 3 * parsed > 2 * sampled {
            return None;
        }
        let ranked = counter.rank(matcher.tokens(), bytes as f64 / sampled as f64, round == ROUNDS.len() - 1);
        matcher.set(ranked.into_iter().map(|(_, token)| token), codes);
    }
    Some(matcher)
}

fn env(name: &str, default: usize) -> usize {
    std::env::var(name).map_or(default, |v| v.parse().unwrap())
}

/// How often each code, and each pair of neighbouring codes, occurs.
#[derive(Default)]
struct Counter {
    singles: Vec<u32>,
    pairs: HashMap<[u16; 2], u32>,
    codes: Vec<i64>,
}

#[expect(clippy::cast_possible_truncation, reason = "codes have at most 16 bits")]
impl Counter {
    /// Counts afresh, and gives the number of codes in the sample.
    fn count(&mut self, matcher: &Matcher, sample: &[&[u8]]) -> usize {
        let mut counts = Vec::with_capacity(sample.len());
        matcher.parse(sample, &mut self.codes, &mut counts);
        self.singles = vec![0; matcher.tokens().len()];
        self.codes.iter().for_each(|&code| self.singles[code as usize] += 1);
        self.pairs.clear();
        let mut rest = self.codes.as_slice();
        for count in counts {
            for pair in rest.split_off(..count as usize).unwrap_or_default().windows(2) {
                *self.pairs.entry([pair[0] as u16, pair[1] as u16]).or_default() += 1;
            }
        }
        self.codes.len()
    }

    /// The tokens worth their place in the table, best first. The whole text is `scale` times the sample.
    fn rank(&self, tokens: &[Token], scale: f64, last: bool) -> Vec<(Reverse<u32>, Token)> {
        // A pair is worth less than its count says, since pairs overlap and take uses from their own halves.
        let (kept_weight, pair_weight) = (env("KW", 6) as u32, if last { env("LW", 2) } else { env("PW", 4) } as u32);
        let kept = tokens.iter().zip(&self.singles).skip(BYTES).map(|(&token, &count)| (token, count, kept_weight));
        let joined = self.pairs.iter().filter(|&(_, &count)| count > 1).filter_map(|(&[a, b], &count)| {
            Some((tokens[usize::from(a)].join(tokens[usize::from(b)])?, count, pair_weight))
        });
        let pays = |&(token, count, _): &(Token, u32, u32)| f64::from(count) * scale > token.len() as f64;
        let mut ranked: Vec<_> =
            kept.chain(joined).filter(pays).map(|(token, count, weight)| (Reverse(count * weight), token)).collect();
        ranked.sort_unstable();
        ranked
    }
}
