//! Gives the words of a run dense ids, and puts their terms in order.

#![expect(clippy::cast_possible_truncation, reason = "the budget keeps a run's words and their bytes far below 2^32")]

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::quality::RandomState;
use hashbrown::HashTable;

use super::order::TermKey;
use crate::analyser::{ShortWord, Stemmer, Word};

/// The most words that [`Vocabulary::identify`] takes at once. They are 16 KiB, which stays in the CPU's first cache.
pub(super) const BATCH: usize = 1024;
/// What a word takes here, and in the arrays that sort it.
const BYTES_PER_WORD: usize = 112;
/// The table is kept this sparse, so that nearly every word is found in its first slot.
const SLOTS_PER_WORD: usize = 4;
/// Starts the stand-in of a long word, since it starts no UTF-8.
const LONG_TAG: u8 = 0xff;
/// The id of no word.
pub(super) const VACANT: u32 = 0;

/// The words seen so far. Hashes are seeded at random and never reach the output, so no text can be made to collide.
pub(super) struct Vocabulary {
    hasher: RandomState,
    /// Ids, by linear probing.
    slots: Vec<u32>,
    /// By id. Frequent words come early, and so share a few cache lines.
    words: Vec<ShortWord>,
    long_words: StringArena,
    long_word_table: HashTable<u32>,
    stemmer: Stemmer,
    /// Outlives a run, so that a word is stemmed once.
    stems: HashMap<ShortWord, ShortWord>,
    terms: StringArena,
}

impl Vocabulary {
    pub fn new(stemmer: Stemmer) -> Self {
        Self {
            hasher: RandomState::default(),
            slots: vec![VACANT; BATCH],
            words: vec![ShortWord([0; 16])],
            long_words: StringArena::default(),
            long_word_table: HashTable::new(),
            stemmer,
            stems: HashMap::default(),
            terms: StringArena::default(),
        }
    }

    /// One more than the greatest id.
    pub fn ids(&self) -> usize {
        self.words.len()
    }

    pub fn bytes(&self) -> usize {
        self.words.len() * BYTES_PER_WORD + 3 * self.long_words.bytes.len()
    }

    /// Forgets the words, and the stems too if they take more than `stem_bytes`.
    pub fn clear(&mut self, stem_bytes: usize) {
        self.slots.fill(VACANT);
        self.words.truncate(1);
        self.long_words.clear();
        self.long_word_table.clear();
        if self.stems.len() * 2 * size_of::<(ShortWord, ShortWord)>() > stem_bytes {
            self.stems.clear();
        }
    }

    /// A short word that stands for a long one.
    pub fn stand_in(&mut self, word: &str) -> ShortWord {
        let Self { hasher, long_words, long_word_table, .. } = self;
        let word = word.as_bytes();
        let entry = long_word_table.entry(
            hasher.hash_one(word),
            |&index| long_words.get(index as usize) == word,
            |&index| hasher.hash_one(long_words.get(index as usize)),
        );
        let index = *entry.or_insert_with(|| long_words.push(word)).get();
        ShortWord((u128::from(index) << 8 | u128::from(LONG_TAG)).to_le_bytes())
    }

    /// Appends the id of each word.
    pub fn identify(&mut self, words: &[ShortWord], ids: &mut Vec<u32>) {
        // No branch depends on the table here, so the cache misses of many words overlap.
        let start = ids.len();
        ids.extend(words.iter().map(|&word| self.slots[self.first_slot(word)]));
        let ids = &mut ids[start..];
        let mut missed = [0u16; BATCH];
        let mut misses = 0;
        for (at, (word, &id)) in words.iter().zip(&*ids).enumerate() {
            missed[misses % BATCH] = at as u16;
            misses += usize::from(self.words[id as usize] != *word);
        }
        for &at in &missed[..misses] {
            ids[usize::from(at)] = self.find_or_add(words[usize::from(at)]);
        }
    }

    #[inline]
    fn first_slot(&self, word: ShortWord) -> usize {
        self.hasher.hash_one(u128::from_le_bytes(word.0)) as usize & (self.slots.len() - 1)
    }

    /// The slot that has `word`, or the vacant one where it belongs.
    #[inline]
    fn probe(&self, word: ShortWord) -> usize {
        let mut slot = self.first_slot(word);
        while self.slots[slot] != VACANT && self.words[self.slots[slot] as usize] != word {
            slot = (slot + 1) & (self.slots.len() - 1);
        }
        slot
    }

    #[inline]
    fn find_or_add(&mut self, word: ShortWord) -> u32 {
        let slot = self.probe(word);
        if self.slots[slot] != VACANT {
            return self.slots[slot];
        }
        let id = self.words.len() as u32;
        self.slots[slot] = id;
        self.words.push(word);
        if self.words.len() * SLOTS_PER_WORD > self.slots.len() {
            self.grow();
        }
        id
    }

    #[cold]
    fn grow(&mut self) {
        self.slots = vec![VACANT; 2 * self.slots.len()];
        for id in 1..self.words.len() {
            let slot = self.probe(self.words[id]);
            self.slots[slot] = id as u32;
        }
    }

    /// Fills `keys` with every id, in the order of their terms, and returns the term of each id.
    pub fn sort(&mut self, keys: &mut Vec<TermKey>) -> &StringArena {
        self.find_terms();
        let terms = &self.terms;
        keys.clear();
        keys.extend((1..self.words.len()).map(|id| {
            let (bytes, length) = terms.get_onward(id);
            TermKey::new(bytes, length, id)
        }));
        keys.sort_unstable();
        for tied in keys.chunk_by_mut(|a, b| a.starts_like(*b) && a.is_cut()).filter(|tied| tied.len() > 1) {
            tied.sort_unstable_by_key(|key| terms.get(key.index()));
        }
        terms
    }

    fn find_terms(&mut self) {
        self.terms.clear();
        for &word in &self.words {
            if word.0[0] == LONG_TAG {
                let long = self.long_words.get((u128::from_le_bytes(word.0) >> 8) as usize);
                self.terms.push(self.stemmer.term(str::from_utf8(long).unwrap_or_default()).as_bytes());
            } else if !self.stemmer.stems() {
                self.terms.push(word.as_bytes());
            } else if let Some(stem) = self.stems.get(&word) {
                self.terms.push(stem.as_bytes());
            } else {
                let whole = Word::Short(word);
                let term = self.stemmer.term(whole.as_str());
                self.terms.push(term.as_bytes());
                if let Word::Short(stem) = Word::new(&term) {
                    self.stems.insert(word, stem);
                }
            }
        }
    }
}

/// Byte strings in one buffer.
pub(super) struct StringArena {
    bytes: Vec<u8>,
    /// Where each starts, and the last one ends.
    offsets: Vec<u32>,
}

impl Default for StringArena {
    fn default() -> Self {
        Self { bytes: Vec::new(), offsets: vec![0] }
    }
}

impl StringArena {
    #[inline]
    pub fn get(&self, index: usize) -> &[u8] {
        &self.bytes[self.offsets[index] as usize..self.offsets[index + 1] as usize]
    }

    /// A string with all that follows it, and its own length.
    #[inline]
    fn get_onward(&self, index: usize) -> (&[u8], usize) {
        (&self.bytes[self.offsets[index] as usize..], (self.offsets[index + 1] - self.offsets[index]) as usize)
    }

    #[inline]
    fn push(&mut self, string: &[u8]) -> u32 {
        self.bytes.extend_from_slice(string);
        self.offsets.push(self.bytes.len() as u32);
        self.offsets.len() as u32 - 2
    }

    fn clear(&mut self) {
        self.bytes.clear();
        self.offsets.truncate(1);
    }
}
