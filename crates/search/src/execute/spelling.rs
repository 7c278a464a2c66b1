//! Finds the terms of an index that are within a few edits of a word.
//!
//! At first that takes a pass over the dictionary, which skips the blocks whose terms all start too far from the word. An
//! index that is asked often gets a [`SpellingTable`] in the process's cache, in which nearly every term is ruled out by
//! the set of its letters, 16 at a time.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u32x16};
use tatami_runtime::Result;
use tatami_storage::cache::{self, ItemName};

use crate::Index;
use crate::analyser::is_title_term;
use crate::edits::{Letters, distance, may_be_within};
use crate::layout::{TermDictionary, TermInfo};
use crate::query::{MAX_EDITS, MAX_FUZZY_CHARS};
use crate::simd::{low_bits, set_bits, test_64};

/// Names an index's table in the cache.
pub(crate) const SPELLING_CACHE: ItemName = [1, 0];
/// Making the table takes about as long as this many passes.
const PASSES_PER_TABLE: usize = 8;
/// The table takes about this many times the dictionary's bytes.
const TABLE_GROWTH: u64 = 2;
/// It is made only if it takes at most one part in so many of the cache.
const CACHE_PARTS: u64 = 4;

/// A term that is near a word.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NearTerm {
    /// The term.
    pub term: String,
    /// How many edits it is from the word.
    pub edits: usize,
    /// How many rows have it, deleted ones too.
    pub doc_freq: u64,
}

/// The terms of `index` that are within `most` edits of `word`, which is a term.
pub fn near_terms(index: &Index, word: &str, most: usize) -> Result<Vec<NearTerm>> {
    let view = index.paged().view();
    let mut found = Vec::new();
    visit_near_terms(
        index,
        TermDictionary::new(&index.layout, &view),
        word,
        most.min(MAX_EDITS),
        &mut |term, edits, info| {
            found.push(NearTerm { term: term.to_owned(), edits, doc_freq: info.doc_freq.into() });
        },
    )?;
    Ok(found)
}

/// Shows `visit` each term within `most` edits of `word`, with its edits, in no particular order.
pub(super) fn visit_near_terms(
    index: &Index,
    dictionary: TermDictionary,
    word: &str,
    most: usize,
    visit: &mut dyn FnMut(&str, usize, TermInfo),
) -> Result<()> {
    let Some(table) = table_of(index, dictionary)? else { return search_dictionary(dictionary, word, most, visit) };
    for (term, edits) in table.near(Level::new(), word, most) {
        if let Some(info) = dictionary.find(term.as_bytes())? {
            visit(term, edits, info);
        }
    }
    Ok(())
}

fn table_of(index: &Index, dictionary: TermDictionary) -> Result<Option<Arc<SpellingTable>>> {
    if let Some(table) = index.owner.get(SPELLING_CACHE) {
        return Ok(Some(table));
    }
    let range = dictionary.whole_range();
    let fits = (range.end - range.start) * TABLE_GROWTH <= cache::limit() / CACHE_PARTS;
    // One thread makes it, and it is made again only after as many passes more.
    if !fits || index.dictionary_passes.fetch_add(1, Relaxed) % PASSES_PER_TABLE != PASSES_PER_TABLE - 1 {
        return Ok(None);
    }
    let table = Arc::new(SpellingTable::new(dictionary)?);
    index.owner.put(SPELLING_CACHE, table.bytes(), table.clone());
    Ok(Some(table))
}

fn search_dictionary(
    dictionary: TermDictionary,
    word: &str,
    most: usize,
    visit: &mut dyn FnMut(&str, usize, TermInfo),
) -> Result<()> {
    let letters: Letters = word.chars().collect();
    // The shortest beginning that was last found to be too far. Many blocks in a row share it.
    let mut too_far = Vec::new();
    let is_wanted = |start: &[u8]| {
        if !too_far.is_empty() && start.starts_with(&too_far) {
            return false;
        }
        let start: Letters = start.utf8_chunks().next().map_or("", |chunk| chunk.valid()).chars().collect();
        let Some(end) = (most + 1..=start.len()).find(|&end| !may_be_within(&start[..end], &letters, most)) else {
            return true;
        };
        too_far = start[..end].iter().collect::<String>().into_bytes();
        false
    };
    dictionary.visit_blocks(is_wanted, |term, info| {
        if term.len() + most >= letters.len()
            && let Some(term) = as_word(term)
            && let Some(edits) = distance(term, word, most)
        {
            visit(term, edits, info);
        }
    })
}

/// `None` for the term of a title or a pair.
fn as_word(term: &[u8]) -> Option<&str> {
    str::from_utf8(term).ok().filter(|_| !is_title_term(term))
}

/// A bit for each character of a word. Characters that share a bit only make the filter weaker.
fn letter_set(word: &str) -> u32 {
    word.chars().fold(0, |set, c| set | 1 << (c as u32 % 32))
}

/// An index's terms, by their number of characters.
struct SpellingTable(Vec<SameLength>);

#[derive(Default)]
struct SameLength {
    /// The letter set of each term, and then padding up to a multiple of 64.
    letter_sets: Vec<u32>,
    /// Where each term ends in `text`.
    ends: Vec<u32>,
    text: String,
}

impl SpellingTable {
    fn new(dictionary: TermDictionary) -> Result<Self> {
        let mut by_length: Vec<SameLength> = (0..=MAX_FUZZY_CHARS + MAX_EDITS).map(|_| SameLength::default()).collect();
        dictionary.visit_blocks(
            |_| true,
            |term, _| {
                if let Some(term) = as_word(term)
                    && let Some(same) = by_length.get_mut(term.chars().count())
                    && let Ok(end) = u32::try_from(same.text.len() + term.len())
                {
                    same.letter_sets.push(letter_set(term));
                    same.text.push_str(term);
                    same.ends.push(end);
                }
            },
        )?;
        for same in &mut by_length {
            same.letter_sets.resize(same.ends.len().next_multiple_of(64), 0);
            same.letter_sets.shrink_to_fit();
            same.ends.shrink_to_fit();
            same.text.shrink_to_fit();
        }
        Ok(Self(by_length))
    }

    fn bytes(&self) -> usize {
        self.0.iter().map(|same| 8 * same.letter_sets.len() + same.text.len()).sum()
    }

    /// An edit brings at most one new letter and takes at most one away, and one that changes the length does only one of
    /// the two.
    fn near(&self, level: Level, word: &str, most: usize) -> Vec<(&str, usize)> {
        let length = word.chars().count();
        let own = letter_set(word);
        let mut found = Vec::new();
        let mut candidates = Vec::new();
        for (other, same) in self.0.iter().enumerate().filter(|(other, _)| other.abs_diff(length) <= most) {
            let gained = most - length.saturating_sub(other);
            let lost = most - other.saturating_sub(length);
            candidates.clear();
            dispatch!(level, simd => for (at, sets) in (0..).step_by(64).zip(same.letter_sets.chunks_exact(64)) {
                let passed = test_64(simd, sets, #[inline(always)] |sets| {
                    (without_lowest(sets & !own, gained) | without_lowest(!sets & own, lost)).simd_eq(0)
                });
                if passed != 0 {
                    candidates.extend(set_bits(passed & low_bits(same.ends.len() - at)).map(|bit| at + bit));
                }
            });
            for &at in &candidates {
                let start = at.checked_sub(1).map_or(0, |before| same.ends[before]);
                let term = &same.text[start as usize..same.ends[at] as usize];
                found.extend(distance(term, word, most).map(|edits| (term, edits)));
            }
        }
        found
    }
}

/// Clears the lowest `count` set bits of each lane, which are at most two.
#[inline(always)]
fn without_lowest<S: Simd>(mut sets: u32x16<S>, count: usize) -> u32x16<S> {
    // Taking 0 away leaves a lane as it is, so there is no branch.
    sets &= sets - u32::from(count > 0);
    sets & (sets - u32::from(count > 1))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tests::corpus::Text;
    use crate::{IndexSpec, Tradeoff};

    #[test]
    fn the_dictionary_and_the_table_give_every_near_term() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut word =
            || -> String { (0..random.usize(1..9)).map(|_| ['a', 'b', 'c', 'q', 'я'][random.usize(..5)]).collect() };
        let mut words: Vec<String> = (0..4000).map(|_| word()).collect();
        let index = Text::of(&words).index(&IndexSpec::parse("title").unwrap(), 0..words.len(), Tradeoff::Speed);
        words.sort_unstable();
        words.dedup();
        let view = index.paged().view();
        let dictionary = TermDictionary::new(&index.layout, &view);
        let table = SpellingTable::new(dictionary).unwrap();
        for round in 0..24 {
            let (word, most) = (word(), 1 + round % 2);
            let measured = words.iter().map(|term| (term.clone(), strsim::osa_distance(term, &word)));
            let expected: Vec<_> = measured.filter(|&(_, edits)| edits <= most).collect();
            let mut found = Vec::new();
            search_dictionary(dictionary, &word, most, &mut |term, edits, _| found.push((term.to_owned(), edits)))
                .unwrap();
            assert_eq!(found, expected, "{word}");
            for level in crate::simd::levels() {
                let mut found: Vec<_> =
                    table.near(level, &word, most).into_iter().map(|(term, edits)| (term.to_owned(), edits)).collect();
                found.sort_unstable();
                assert_eq!(found, expected, "{word} at {level:?}");
            }
        }
    }
}
