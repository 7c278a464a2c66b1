//! Chooses the tokens that get codes, and which code each gets.
#![expect(clippy::cast_possible_truncation, reason = "codes have 16 bits, and a sample under 2^32 tokens")]

use std::cmp::Reverse;

use hashbrown::HashMap;

use super::FIRST_FREE_CODE;
use super::token::{Token, split};

/// Counting stops at so many distinct tokens, which bounds the memory that junk can take. Words that are worth a code
/// have mostly been seen by then.
const MAX_COUNTED: usize = 400_000;
/// At least this many codes have one byte, which leaves room for 59,392 of two.
const FEWEST_SHORT_CODES: usize = 24;
/// A token must occur about this often in the whole text to pay for its place in the vocabulary.
const FEWEST_USES: usize = 4;
/// Two tokens are joined only if the sample has them together this often, and this many times as often as by chance.
const FEWEST_PAIR_USES: u64 = 8;
const LEAST_LIFT: u64 = 3;

/// More rounds than this gained under 0.1% on English Wikipedia, where these gain 3%.
const ASSIGNING_ROUNDS: usize = 2;

/// A token or a pair of them, and how often the sample has it.
#[derive(Clone, Copy)]
struct Counted {
    token: Token,
    count: u32,
    /// About how many bits a code saves each time.
    saving: u32,
}

/// The tokens that have codes.
pub(super) struct Vocabulary {
    /// How many codes have one byte.
    pub short_codes: usize,
    /// Each token and its code, commonest first.
    pub tokens: Vec<(Token, u16)>,
    /// Tokens that may share a code when one follows the other.
    pub pairs: Vec<[Token; 2]>,
}

impl Vocabulary {
    /// The vocabulary for a text of which `sample` is one part in `scale`. The commonest `paired` tokens may form pairs.
    pub fn learn(sample: &[&[u8]], scale: usize, paired: usize) -> Self {
        let (mut counted, text) = count_tokens(sample);
        let least = (FEWEST_USES / scale).max(2) as u32;
        let pairs = add_pairs(&mut counted, text, paired, least);
        counted.retain(|entry| entry.count >= least);
        let room = FEWEST_SHORT_CODES - FIRST_FREE_CODE + (256 - FEWEST_SHORT_CODES) * 256;
        let mut spelled = 0;
        if counted.len() > room {
            counted.sort_by_key(|entry| Reverse(u64::from(entry.count - 1) * u64::from(entry.saving)));
            spelled = counted.drain(room..).map(|entry| entry.count).sum();
        }
        counted.sort_by_key(|entry| Reverse(entry.count));
        // Each first byte that is given up for longer codes makes room for 255 more.
        let short_codes = 256 - (counted.len() + FIRST_FREE_CODE).saturating_sub(256).div_ceil(255);
        Self { short_codes, tokens: assign_codes(&counted, short_codes, spelled), pairs }
    }
}

/// The distinct tokens of `sample` in the order in which they first occur, and the sample as indexes into them.
fn count_tokens(sample: &[&[u8]]) -> (Vec<Counted>, Vec<u32>) {
    let mut indexes = HashMap::<Token, u32>::from([(Token::EMPTY, 0)]);
    let mut counted = vec![Counted { token: Token::EMPTY, count: 0, saving: 0 }];
    let mut text = Vec::new();
    let mut tokens = Vec::new();
    for piece in sample {
        tokens.clear();
        split(piece, &mut tokens);
        text.extend(tokens.iter().map(|&token| match indexes.get(&token) {
            Some(&index) => index,
            None if counted.len() == MAX_COUNTED => 0,
            None => {
                // A letter takes about 4.5 bits to spell, which is more than a code only for the first two.
                counted.push(Counted { token, count: 0, saving: 9 * token.len().max(3) as u32 / 2 - 8 });
                *indexes.entry(token).or_insert(counted.len() as u32 - 1)
            }
        }));
    }
    text.iter().for_each(|&index| counted[index as usize].count += 1);
    counted[0].count = 0;
    (counted, text)
}

/// Adds the pairs of common tokens that occur far more often than by chance, and takes their occurrences from their
/// tokens' counts. Returns those pairs.
fn add_pairs(counted: &mut Vec<Counted>, mut text: Vec<u32>, paired: usize, least: u32) -> Vec<[Token; 2]> {
    let mut common: Vec<usize> = (0..counted.len()).filter(|&index| counted[index].count >= least).collect();
    common.sort_by_key(|&index| Reverse(counted[index].count));
    // The table of pairs stays smaller than the text.
    common.truncate(paired.min(text.len().isqrt()));
    // From here on the text holds ranks, and all the other tokens share the last.
    let mut ranks = vec![common.len() as u32; counted.len()];
    common.iter().zip(0..).for_each(|(&index, rank)| ranks[index] = rank);
    text.iter_mut().for_each(|index| *index = ranks[*index as usize]);
    let side = common.len() + 1;
    let cells = || text.array_windows().map(|&[first, second]| first as usize * side + second as usize);
    let mut together = vec![0u32; side * side];
    cells().for_each(|cell| together[cell] += 1);

    // Each cell now becomes the number of its pair, from 1, or else 0.
    let mut pairs = Vec::new();
    for (cell, count) in together.iter_mut().enumerate() {
        let count_together = u64::from(std::mem::take(count));
        if count_together >= FEWEST_PAIR_USES
            && let (Some(&first), Some(&second)) = (common.get(cell / side), common.get(cell % side))
            && let lift = count_together * text.len() as u64
                / (u64::from(counted[first].count) * u64::from(counted[second].count))
            && lift >= LEAST_LIFT
            && let Some(token) = counted[first].token.followed_by(counted[second].token)
        {
            pairs.push(([first, second], Counted { token, count: 0, saving: lift.ilog2() }));
            *count = pairs.len() as u32;
        }
    }
    // Counts them again as the encoder will take them: from the left, with no token in two pairs.
    let mut counts = vec![0u32; pairs.len() + 1];
    let mut is_taken = false;
    for number in cells().map(|cell| together[cell]) {
        is_taken = (number > 0) & !is_taken;
        counts[number as usize] += u32::from(is_taken);
    }
    for (&(members, pair), &count) in pairs.iter().zip(&counts[1..]) {
        counted.push(Counted { count, ..pair });
        for member in members {
            // A pair's tokens must keep their own codes, however seldom they then stand alone.
            counted[member].count = counted[member].count.saturating_sub(count).max(least);
            counted[member].saving = u32::MAX;
        }
    }
    pairs.iter().map(|(members, _)| members.map(|member| counted[member].token)).collect()
}

/// A code's first byte, and its second if it has one.
pub(super) fn bytes_of(code: usize, short_codes: usize) -> (usize, Option<usize>) {
    match code.checked_sub(short_codes) {
        Some(long) => (short_codes + long / 256, Some(long % 256)),
        None => (code, None),
    }
}

/// Gives each of `counted`, which is commonest first, a code.
///
/// zstd has one Huffman code for all bytes, whether they are first or second in a code. So the commonest tokens get the
/// codes that are made of the commonest bytes, which makes those bytes commoner still.
fn assign_codes(counted: &[Counted], short_codes: usize, spelled: u32) -> Vec<(Token, u16)> {
    let codes = counted.len() + FIRST_FREE_CODE;
    let bytes_of = |code: usize| bytes_of(code, short_codes);
    let mut by_rank: Vec<usize> = (FIRST_FREE_CODE..codes).collect();
    for _ in 0..ASSIGNING_ROUNDS {
        let mut uses = [1u64; 256];
        uses[0] += u64::from(spelled);
        for (&code, entry) in by_rank.iter().zip(counted) {
            let (first, second) = bytes_of(code);
            uses[first] += u64::from(entry.count);
            second.into_iter().for_each(|second| uses[second] += u64::from(entry.count));
        }
        let all: u64 = uses.iter().sum();
        by_rank.sort_by_cached_key(|&code| {
            let (first, second) = bytes_of(code);
            (Reverse(uses[first] * second.map_or(all, |second| uses[second])), code)
        });
    }
    counted.iter().zip(by_rank).map(|(entry, code)| (entry.token, code as u16)).collect()
}
