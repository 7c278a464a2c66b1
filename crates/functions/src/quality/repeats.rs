//! Finds what a text says more than once: lines, paragraphs and runs of tokens.
//!
//! Tokens and their shortest runs are compared by a 64-bit hash. Its seed is fixed, so a text always gives the same
//! signals.

use std::cmp::Reverse;
use std::ops::Range;

use foldhash::{HashMap, HashSet, HashSetExt};
use xxhash_rust::xxh3::xxh3_64;

use crate::words::{BLOCK, Token, head};

/// The lengths of the runs of which the commonest is measured, and of those of which all repeats are.
const TOP_LENGTHS: [usize; 3] = [2, 3, 4];
const DUPLICATE_LENGTHS: [usize; 6] = [5, 6, 7, 8, 9, 10];

#[inline]
fn mix(left: u64, right: u64) -> u64 {
    let product = u128::from(left ^ 0x243f_6a88_85a3_08d3) * u128::from(right ^ 0x1319_8a2e_0370_7344);
    product as u64 ^ (product >> 64) as u64
}

#[inline]
fn hash_block(block: u128) -> u64 {
    mix(block as u64, (block >> 64) as u64)
}

/// The hash of a part of `bytes`.
#[inline(always)]
pub fn hash(bytes: &[u8], span: Range<usize>) -> u64 {
    let length = span.len();
    if length <= BLOCK { hash_block(head(bytes, span)).wrapping_add(length as u64) } else { xxh3_64(&bytes[span]) }
}

/// A hash of the length of `bytes`, and of the first and last eight.
#[inline]
fn hash_ends(bytes: &[u8]) -> u64 {
    match (bytes.first_chunk(), bytes.last_chunk()) {
        (Some(&first), Some(&last)) => mix(u64::from_le_bytes(first) ^ bytes.len() as u64, u64::from_le_bytes(last)),
        _ => xxh3_64(bytes),
    }
}

/// Those of the `pieces` that equal an earlier one.
pub fn duplicates(pieces: &[&str]) -> Duplicates {
    let mut duplicates = Duplicates { count: 0, chars: 0 };
    if pieces.len() > 1 {
        let mut seen = HashSet::with_capacity(pieces.len());
        for piece in pieces.iter().filter(|&&piece| !seen.insert(piece)) {
            duplicates.count += 1;
            duplicates.chars += piece.chars().count();
        }
    }
    duplicates
}

/// Pieces of a text that repeat earlier ones.
pub struct Duplicates {
    pub count: usize,
    pub chars: usize,
}

/// Counts hashes by their low bits, up to 255. Collisions can only make a count too high.
///
/// It neither probes nor branches, so it is several times as quick as a hash table, and leaves that little to do.
#[derive(Default)]
struct Sketch(Vec<u8>);

impl Sketch {
    /// With these, one in twenty of the runs that do not repeat seems to.
    const COUNTERS_PER_RUN: usize = 12;

    /// Counts these runs alone, and sets their `bound`.
    fn count(&mut self, runs: &mut [Run]) {
        self.0.clear();
        self.0.resize((Self::COUNTERS_PER_RUN * runs.len()).next_power_of_two(), 0);
        let counters = &mut self.0[..];
        let mask = counters.len() - 1;
        for run in &*runs {
            let counter = &mut counters[run.hash as usize & mask];
            *counter = counter.saturating_add(1);
        }
        for run in runs {
            run.bound = counters[run.hash as usize & mask];
        }
    }
}

/// Some tokens in a row.
#[derive(Clone, Copy)]
struct Run {
    hash: u64,
    /// Its first token.
    start: u32,
    /// At most this many runs have its hash, or else it is 255.
    bound: u8,
}

impl Run {
    #[inline]
    fn start(self) -> usize {
        self.start as usize
    }
}

/// As `retain`, without a branch on each run, which could not be predicted. `keeps` is also given the next run, or the
/// last again.
#[inline]
fn keep(runs: &mut Vec<Run>, keeps: impl Fn(&Run, &Run) -> bool) {
    let all = &mut runs[..];
    let mut kept = 0;
    for first in (0..all.len()).step_by(64) {
        let mut mask = 0_u64;
        for place in (first..all.len().min(first + 64)).rev() {
            mask = mask << 1 | u64::from(keeps(&all[place], &all[(place + 1).min(all.len() - 1)]));
        }
        while mask != 0 {
            all[kept] = all[first + mask.trailing_zeros() as usize];
            kept += 1;
            mask &= mask - 1;
        }
    }
    runs.truncate(kept);
}

/// The tokens of a text with nothing between them.
#[derive(Default)]
struct Joined {
    /// They end in padding.
    bytes: Vec<u8>,
    /// Where each token starts, and where the last ends.
    offsets: Vec<u32>,
}

impl Joined {
    #[inline]
    fn span(&self, start: usize, length: usize) -> Range<usize> {
        self.offsets[start] as usize..self.offsets[start + length] as usize
    }

    fn chars(&self, start: usize, length: usize) -> usize {
        let is_first_byte = |byte: &&u8| **byte & 0xc0 != 0x80;
        self.bytes[self.span(start, length)].iter().filter(is_first_byte).count()
    }
}

/// The runs of tokens of one text at a time.
#[derive(Default)]
pub struct Ngrams {
    /// The hash of each token.
    pub hashes: Vec<u64>,
    joined: Joined,
    /// The runs that may be repeated, in order.
    runs: Vec<Run>,
    /// Those of them that may be repeated at one length.
    finalists: Vec<Run>,
    sketch: Sketch,
}

impl Ngrams {
    pub fn read(&mut self, text: &str, tokens: &[Token]) {
        let text = text.as_bytes();
        self.joined.bytes.resize(text.len() + BLOCK, 0);
        self.joined.offsets.resize(tokens.len() + 1, 0);
        self.hashes.resize(tokens.len(), 0);
        let joined = &mut self.joined.bytes[..];
        let mut at = 0;
        for ((token, hashed), end) in tokens.iter().zip(&mut self.hashes).zip(&mut self.joined.offsets[1..]) {
            let span = token.span();
            let length = span.len();
            *hashed = hash(text, span.clone());
            // A copy of fixed length is quicker, and the next token overwrites what is too much.
            match text[span.start..].first_chunk::<BLOCK>() {
                Some(block) if length <= BLOCK => joined[at..at + BLOCK].copy_from_slice(block),
                _ => joined[at..at + length].copy_from_slice(&text[span]),
            }
            at += length;
            *end = at as u32;
        }
    }

    /// For runs of 2, 3 and 4 tokens: the characters of the commonest, with spaces between its tokens, times its count.
    /// Of several that are as common, the first counts.
    pub fn top_chars(&mut self) -> [usize; 3] {
        let Self { hashes, joined, runs, sketch, .. } = self;
        let hashes = &hashes[..];
        runs.clear();
        runs.extend(hashes.iter().enumerate().map(|(start, &hash)| Run { hash, start: start as u32, bound: u8::MAX }));
        runs.pop();
        TOP_LENGTHS.map(|length| {
            if hashes.len() < length {
                return 0;
            }
            for run in &mut *runs {
                run.hash = mix(run.hash, hashes[run.start() + length - 1]);
            }
            sketch.count(runs);
            let (start, count) = commonest(runs).unwrap_or((0, 1));
            // A longer run repeats only if both of the runs within it do, which few do.
            keep(runs, |run, next| (next.start == run.start + 1) & (run.bound > 1) & (next.bound > 1));
            (joined.chars(start, length) + length - 1) * count
        })
    }

    /// For runs of 5 to 10 tokens: the characters of those that repeat an earlier run, with none counted twice.
    /// Runs are compared with their tokens joined, so `1 23` equals `12 3`.
    pub fn duplicate_chars(&mut self) -> [usize; 6] {
        let Self { hashes, joined, runs, finalists, sketch } = self;
        let bytes = &joined.bytes[..];
        // Runs that are equal start with the same block of bytes, unless they are shorter than a block.
        runs.clear();
        runs.extend(joined.offsets.windows(DUPLICATE_LENGTHS[0] + 1).enumerate().map(|(start, offsets)| {
            let offset = offsets[0] as usize;
            Run { hash: hash_block(head(bytes, offset..offset + BLOCK)), start: start as u32, bound: 0 }
        }));
        sketch.count(runs);
        let mut seen = HashSet::default();
        DUPLICATE_LENGTHS.map(|length| {
            while runs.pop_if(|run| run.start() + length > hashes.len()).is_some() {}
            // Hardly any run of more tokens is so short.
            if length <= 7 {
                keep(runs, |run, _| (run.bound > 1) | (joined.span(run.start(), length).len() < BLOCK));
            }
            // They also have the same length, and end alike.
            finalists.clear();
            finalists.extend(
                runs.iter().map(|&run| Run { hash: hash_ends(&bytes[joined.span(run.start(), length)]), ..run }),
            );
            sketch.count(finalists);
            keep(finalists, |run, _| run.bound > 1);

            seen.clear();
            seen.reserve(finalists.len());
            let mut chars = 0;
            let mut uncounted = 0;
            for start in finalists.iter().map(|run| run.start()) {
                if start >= uncounted && !seen.insert(&bytes[joined.span(start, length)]) {
                    chars += joined.chars(start, length);
                    uncounted = start + length;
                }
            }
            chars
        })
    }
}

/// The first token and the count of the commonest of the runs, if any repeats.
fn commonest(runs: &[Run]) -> Option<(usize, usize)> {
    let highest = runs.iter().map(|run| run.bound).max().filter(|&bound| bound > 1)?;
    let likeliest = runs.iter().find(|run| run.bound == highest)?;
    let to_beat = runs.iter().filter(|run| run.hash == likeliest.hash).count();
    if to_beat == usize::from(highest) && highest < u8::MAX {
        return Some((likeliest.start(), to_beat));
    }
    let mut counts = HashMap::default();
    for run in runs.iter().filter(|run| usize::from(run.bound) >= to_beat.clamp(2, u8::MAX.into())) {
        counts.entry(run.hash).or_insert((run.start(), 0)).1 += 1;
    }
    counts.into_values().filter(|&(_, count)| count > 1).max_by_key(|&(start, count)| (count, Reverse(start)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::words::Tokenizer;

    fn naive_top(tokens: &[&str], length: usize) -> usize {
        let count = |run: &[&str]| tokens.windows(length).filter(|other| *other == run).count();
        let commonest = tokens.windows(length).rev().max_by_key(|run| count(run));
        commonest.map_or(0, |run| run.join(" ").chars().count() * count(run))
    }

    fn naive_duplicates(tokens: &[&str], length: usize) -> usize {
        let mut seen = HashSet::new();
        let mut chars = 0;
        let mut start = 0;
        while let Some(run) = tokens.get(start..start + length) {
            if seen.insert(run.concat()) {
                start += 1;
            } else {
                chars += run.concat().chars().count();
                start += length;
            }
        }
        chars
    }

    #[test]
    fn repeated_runs_equal_a_naive_count() {
        let words = ["1", "11", "111", "é", "four", "fourfour", "longerthansixteenbytes", "x", "y", "z"];
        let mut random = fastrand::Rng::with_seed(1);
        let mut tokenizer = Tokenizer::new();
        let mut ngrams = Ngrams::default();
        // The longest texts have runs that are commoner than a sketch can count.
        for most in [80; 500].into_iter().chain([700; 8]) {
            let first = random.usize(..words.len());
            let choices = &words[first..random.usize(first + 1..=words.len())];
            let tokens: Vec<&str> = (0..random.usize(..most)).map(|_| choices[random.usize(..choices.len())]).collect();
            let text = tokens.join(" ");
            tokenizer.read(&text);
            ngrams.read(&text, &tokenizer.tokens);
            assert_eq!(ngrams.top_chars(), TOP_LENGTHS.map(|length| naive_top(&tokens, length)), "{text}");
            let expected = DUPLICATE_LENGTHS.map(|length| naive_duplicates(&tokens, length));
            assert_eq!(ngrams.duplicate_chars(), expected, "{text}");
        }
    }
}
