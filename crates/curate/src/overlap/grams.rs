//! The distinct n-grams of some queries, and which queries hold each.

use hashbrown::HashTable;
use tatami_runtime::{Error, Place, Result};
use tatami_search::analyser::hash_words;

/// About what each word of a query takes, with its n-gram, its places in the tables and the room that they grow into.
const BYTES_PER_WORD: usize = 96;
/// Words and n-grams are numbered in 32 bits. Queries are taken until they have this many words, and one may have as many.
const MAX_WORDS: usize = 1 << 30;
const END: u32 = u32::MAX;

pub(super) struct Queries {
    pub ngram: usize,
    /// The hashes of the words of all queries.
    words: Vec<u64>,
    /// Each query's row in the input.
    numbers: Vec<u64>,
    grams: Vec<Gram>,
    by_words: HashTable<u32>,
    holders: Vec<Holder>,
    buffer: Vec<u64>,
}

struct Gram {
    start: u32,
    length: u32,
    /// The latest of its holders.
    holder: u32,
}

/// A link in the list of the queries that hold an n-gram.
struct Holder {
    query: u32,
    next: u32,
}

/// A hash of some words, given the hash of each.
#[inline(always)]
pub(super) fn hash_of(words: &[u64]) -> u64 {
    words.iter().fold(0, |hash: u64, &word| hash.rotate_left(13).wrapping_add(word))
}

impl Gram {
    fn words<'a>(&self, all: &'a [u64]) -> &'a [u64] {
        &all[self.start as usize..][..self.length as usize]
    }
}

impl Queries {
    pub fn new(ngram: usize) -> Self {
        let by_words = HashTable::new();
        Self { ngram, words: vec![], numbers: vec![], grams: vec![], by_words, holders: vec![], buffer: vec![] }
    }

    /// A text with no words is passed over.
    pub fn add(&mut self, number: u64, text: &str) -> Result<()> {
        hash_words(text, &mut self.buffer);
        if self.buffer.is_empty() {
            return Ok(());
        }
        if self.buffer.len() > MAX_WORDS {
            let error = Error::limit(format_args!("a text has more than {MAX_WORDS} words"));
            return Err(error.at(Place::other(format_args!("row {number}"))));
        }
        let query = self.numbers.len() as u32;
        self.numbers.push(number);
        let first = self.words.len();
        self.words.extend_from_slice(&self.buffer);
        let length = self.ngram.min(self.buffer.len());
        for start in first..=self.words.len() - length {
            let gram = self.intern(start, length);
            let gram = &mut self.grams[gram as usize];
            if self.holders.get(gram.holder as usize).is_none_or(|latest| latest.query != query) {
                self.holders.push(Holder { query, next: gram.holder });
                gram.holder = self.holders.len() as u32 - 1;
            }
        }
        Ok(())
    }

    fn intern(&mut self, start: usize, length: usize) -> u32 {
        let words = &self.words[start..start + length];
        if let Some(known) = self.find(words) {
            return known;
        }
        let gram = self.grams.len() as u32;
        self.grams.push(Gram { start: start as u32, length: length as u32, holder: END });
        self.by_words
            .insert_unique(hash_of(words), gram, |&gram| hash_of(self.grams[gram as usize].words(&self.words)));
        gram
    }

    pub fn is_empty(&self) -> bool {
        self.numbers.is_empty()
    }

    pub fn is_full(&self, memory: usize) -> bool {
        self.words.len() >= MAX_WORDS.min(memory / BYTES_PER_WORD)
    }

    pub fn len(&self) -> usize {
        self.numbers.len()
    }

    pub fn number(&self, query: u32) -> u64 {
        self.numbers[query as usize]
    }

    pub fn gram_count(&self) -> usize {
        self.grams.len()
    }

    pub fn words_of(&self, gram: u32) -> &[u64] {
        self.grams[gram as usize].words(&self.words)
    }

    /// The n-gram that has just these words.
    #[inline]
    pub fn find(&self, words: &[u64]) -> Option<u32> {
        self.by_words.find(hash_of(words), |&gram| self.words_of(gram) == words).copied()
    }

    pub fn holders_of(&self, gram: u32) -> impl Iterator<Item = u32> {
        let latest = self.holders.get(self.grams[gram as usize].holder as usize);
        std::iter::successors(latest, |holder| self.holders.get(holder.next as usize)).map(|holder| holder.query)
    }
}
