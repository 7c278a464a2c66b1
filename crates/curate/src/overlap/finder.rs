//! Finds the queries' n-grams in a text, without looking at each place where one might start.
//!
//! Any 13 words in a row hold a run of 6 that starts at a multiple of 8. So only those runs, the *anchors*, are hashed
//! and tested against a Bloom filter of the runs in the queries. Where one passes, the n-grams around it are looked up.
//! Queries shorter than n need shorter anchors, and take a pass for each class of lengths.

use arrow::array::LargeStringArray;
use tatami_runtime::{Cancel, Result, mix};
use tatami_search::analyser::hash_words;

use super::grams::{Queries, hash_of};

/// The least length of each class of short queries.
const CLASSES: [usize; 5] = [1, 2, 3, 6, 9];
/// Longer anchors would be no rarer.
const MAX_ANCHOR: usize = 6;
/// A filter has at least this many bits for each n-gram, and three of them are set for an anchor.
const BITS_PER_GRAM: usize = 16;
/// How many rows are searched between two looks at the cancel switch.
const CHECK_ROWS: usize = 256;

/// Sets of three bits. Loading one is quicker than putting it together.
static PATTERNS: [u64; 512] = {
    let mut patterns = [0; _];
    let mut index = 0;
    while index < patterns.len() {
        let bits = mix(index as u64 + 1);
        patterns[index] = 1 << (index % 64) | 1 << (bits % 64) | 1 << (bits >> 58);
        index += 1;
    }
    patterns
};

/// The first place in a text where an n-gram is.
#[derive(Clone, Copy)]
pub(super) struct Hit {
    pub gram: u32,
    /// The number of its first word.
    pub position: usize,
}

pub(super) struct Finder {
    pub queries: Queries,
    passes: Vec<Pass>,
}

/// The search for the n-grams of one class of lengths.
struct Pass {
    lengths: Vec<usize>,
    anchor: usize,
    stride: usize,
    filter: Vec<u64>,
}

impl Finder {
    pub fn new(queries: Queries) -> Self {
        let grams = || (0..queries.gram_count() as u32).map(|gram| queries.words_of(gram));
        let mut bounds: Vec<usize> = CLASSES.into_iter().filter(|&length| length < queries.ngram).collect();
        bounds.extend([queries.ngram, usize::MAX]);
        let pass_for =
            |&[least, limit]: &[usize; 2]| Pass::new(|| grams().filter(|words| (least..limit).contains(&words.len())));
        let passes = bounds.array_windows().filter_map(pass_for).collect();
        Self { queries, passes }
    }

    /// Calls `found` with the index of each text that holds any n-grams, the text, and one hit for each of them.
    pub fn find_in_each(
        &self,
        texts: &LargeStringArray,
        mut found: impl FnMut(usize, &str, &[Hit]) -> Result<()>,
    ) -> Result<()> {
        let mut words = Vec::new();
        let mut hits = Vec::new();
        for (index, text) in texts.iter().enumerate() {
            if index % CHECK_ROWS == 0 {
                Cancel::check_current()?;
            }
            let Some(text) = text else { continue };
            hash_words(text, &mut words);
            hits.clear();
            self.passes.iter().for_each(|pass| pass.find(&self.queries, &words, &mut hits));
            if !hits.is_empty() {
                hits.sort_unstable_by_key(|hit| (hit.gram, hit.position));
                hits.dedup_by_key(|hit| hit.gram);
                found(index, text, &hits)?;
            }
        }
        Ok(())
    }
}

impl Pass {
    /// `None` if there are no `grams`.
    fn new<'a, I: Iterator<Item = &'a [u64]>>(grams: impl Fn() -> I) -> Option<Self> {
        let mut lengths: Vec<usize> = grams().map(<[u64]>::len).collect();
        let limbs = (lengths.len() * BITS_PER_GRAM).div_ceil(64).next_power_of_two();
        lengths.sort_unstable();
        lengths.dedup();
        lengths.shrink_to_fit();
        let shortest = *lengths.first()?;
        let anchor = shortest.min(shortest / 2 + 2).min(MAX_ANCHOR);
        let mut pass = Self { lengths, anchor, stride: shortest - anchor + 1, filter: vec![0; limbs.max(1024)] };
        for words in grams() {
            for anchor in words[..shortest].windows(anchor) {
                let (limb, bits) = pass.place(hash_of(anchor));
                pass.filter[limb] |= bits;
            }
        }
        Some(pass)
    }

    #[inline(always)]
    fn place(&self, hash: u64) -> (usize, u64) {
        ((hash >> 32) as usize & (self.filter.len() - 1), PATTERNS[hash as usize % PATTERNS.len()])
    }

    fn find(&self, queries: &Queries, words: &[u64], hits: &mut Vec<Hit>) {
        // With a fixed length, the loop that hashes an anchor is unrolled.
        match self.anchor {
            1 => self.find_by::<1>(queries, words, hits),
            2 => self.find_by::<2>(queries, words, hits),
            3 => self.find_by::<3>(queries, words, hits),
            4 => self.find_by::<4>(queries, words, hits),
            5 => self.find_by::<5>(queries, words, hits),
            _ => self.find_by::<MAX_ANCHOR>(queries, words, hits),
        }
    }

    fn find_by<const ANCHOR: usize>(&self, queries: &Queries, words: &[u64], hits: &mut Vec<Hit>) {
        let mut from = 0;
        while let Some(at) = self.next_anchor::<ANCHOR>(words, from) {
            self.look_around(queries, words, at, hits);
            from = at + self.stride;
        }
    }

    /// The first anchor that passes the filter, from the one `at` on. Its loop calls nothing, and so stays in registers.
    #[inline(never)]
    fn next_anchor<const ANCHOR: usize>(&self, words: &[u64], mut at: usize) -> Option<usize> {
        let last = words.len().checked_sub(ANCHOR)?;
        while at <= last {
            let (limb, bits) = self.place(hash_of(&words[at..][..ANCHOR]));
            if self.filter[limb] & bits == bits {
                return Some(at);
            }
            at += self.stride;
        }
        None
    }

    /// Looks up the n-grams that start after the previous anchor, and no later than the one `at`.
    fn look_around(&self, queries: &Queries, words: &[u64], at: usize, hits: &mut Vec<Hit>) {
        for position in (at + 1).saturating_sub(self.stride)..=at {
            let runs = self.lengths.iter().filter_map(|length| words.get(position..position + length));
            hits.extend(runs.filter_map(|run| queries.find(run)).map(|gram| Hit { gram, position }));
        }
    }
}
