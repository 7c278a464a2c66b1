//! Rows as sequences of term ids, in which a phrase is a substring.
//!
//! Terms are numbered as they are met, so common ones mostly get small numbers. An id is written as a varint, which ends
//! with its only byte below 128. So a match of bytes is a match of ids if it comes right after such a byte.
//!
//! A row starts with its variants: their size in bytes, and then each one's place among the ids, and its own id.

use foldhash::HashMap;
use memchr::memmem::Finder;
use smallvec::SmallVec;
use tatami_runtime::varint;

use super::near::NearMatches;
use crate::analyser::{ShortWord, Stemmer, TokenKind, Word};
use crate::simd::prefetch;
use crate::{Analyser, IndexSpec, TextRows};

/// The count of a row that has not been looked at.
pub(super) const UNKNOWN: u32 = u32::MAX;
/// The id of no term, which keeps a phrase within one element of a list.
const ELEMENT_END: u8 = 0;
const ROWS_PER_PAGE: usize = 64;
/// This many rows are found and prefetched before any is searched, so that their cache misses overlap.
const ROWS_AT_ONCE: usize = 16;
/// The same for the words of a row that is being analysed.
const WORDS_AT_ONCE: usize = 64;
/// What the allocator adds to a row or a long term, roughly.
const ALLOCATION_BYTES: usize = 16;

type Page = [Option<Box<[u8]>>; ROWS_PER_PAGE];

/// A phrase, and how often each of some rows is known to have it in one field.
pub(super) struct PhraseCounts<'a> {
    pub terms: &'a [String],
    pub slop: u32,
    pub field: usize,
    pub rows: &'a [u32],
    /// Counting stops here.
    pub most: u32,
    pub counts: &'a mut [u32],
}

#[derive(Default)]
pub(super) struct AnalysedRows {
    ids: TermIds,
    /// By field, and by row.
    pages: Vec<Vec<Option<Box<Page>>>>,
}

impl AnalysedRows {
    /// Analyses one field of `text`, which holds `rows`. Returns about how many more bytes are held.
    pub fn add(&mut self, text: &dyn TextRows, field: usize, rows: &[u32], spec: &IndexSpec) -> usize {
        let stemmer = Stemmer::new(spec.stem);
        let id_bytes = self.ids.bytes();
        let mut added = 0;
        let mut writer = RowWriter::default();
        self.pages.resize_with(self.pages.len().max(field + 1), Vec::new);
        let pages = &mut self.pages[field];
        for (at, &row) in rows.iter().enumerate() {
            let page = row as usize / ROWS_PER_PAGE;
            pages.resize_with(pages.len().max(page + 1), || None);
            let page = pages[page].get_or_insert_with(|| {
                added += size_of::<Page>();
                Box::new([const { None }; ROWS_PER_PAGE])
            });
            page[row as usize % ROWS_PER_PAGE].get_or_insert_with(|| {
                text.visit(at, field, &mut |element| self.ids.append(element, spec.analyser, &stemmer, &mut writer));
                let bytes = writer.finish();
                added += bytes.len() + ALLOCATION_BYTES;
                bytes
            });
        }
        added + self.ids.bytes().saturating_sub(id_bytes)
    }

    /// Fills in the counts that are [`UNKNOWN`], for the rows that it holds.
    pub fn count(&self, phrase: &mut PhraseCounts) {
        let Some(pages) = self.pages.get(phrase.field) else { return };
        let mut needle = Vec::new();
        // A term with no id is in none of these rows.
        let sought: Vec<u64> = phrase.terms.iter().map_while(|term| self.ids.get(term).map(u64::from)).collect();
        let is_possible = sought.len() == phrase.terms.len();
        sought.iter().for_each(|&id| varint::write(&mut needle, id));
        let finder = Finder::new(&needle);
        let held =
            |row: u32| pages.get(row as usize / ROWS_PER_PAGE)?.as_ref()?[row as usize % ROWS_PER_PAGE].as_deref();
        for (rows, counts) in phrase.rows.chunks(ROWS_AT_ONCE).zip(phrase.counts.chunks_mut(ROWS_AT_ONCE)) {
            let mut found = SmallVec::<[_; ROWS_AT_ONCE]>::new();
            for (&row, count) in rows.iter().zip(counts).filter(|(_, count)| **count == UNKNOWN) {
                if let Some(ids) = held(row) {
                    (0..3).for_each(|cache_line| prefetch(ids, 64 * cache_line));
                    found.push((ids, count));
                }
            }
            for (mut row, count) in found {
                let variant_bytes = varint::read(&mut row).and_then(|bytes| usize::try_from(bytes).ok());
                let (variants, ids) = row.split_at(variant_bytes.unwrap_or(0));
                *count = if !is_possible {
                    0
                } else if phrase.slop == 0 && !pairs_of(variants).any(|(_, id)| sought.contains(&id)) {
                    occurrences(&finder, ids, phrase.most)
                } else {
                    occurrences_by_position(&sought, phrase.slop, ids, variants).min(phrase.most)
                };
            }
        }
    }
}

/// How often `ids` has the finder's ids, up to `most`. Occurrences may overlap.
#[inline]
fn occurrences(finder: &Finder, ids: &[u8], most: u32) -> u32 {
    let mut count = 0;
    let mut from = 0;
    while count < most
        && let Some(distance) = finder.find(&ids[from..])
    {
        let start = from + distance;
        count += u32::from(start == 0 || ids[start - 1] < 0x80);
        from = start + 1;
    }
    count
}

fn pairs_of(mut variants: &[u8]) -> impl Iterator<Item = (u64, u64)> {
    std::iter::from_fn(move || Some((varint::read(&mut variants)?, varint::read(&mut variants)?)))
}

/// How often a row has the `sought` ids, where they need not be a substring of its own.
#[expect(clippy::cast_possible_truncation, reason = "a field has fewer than 2^32 positions")]
fn occurrences_by_position(sought: &[u64], slop: u32, mut ids: &[u8], variants: &[u8]) -> u32 {
    let mut variants = pairs_of(variants).peekable();
    // The places and ids of the current element's sought terms.
    let mut element = Vec::new();
    let mut total = 0;
    for (place, id) in (0..).zip(std::iter::from_fn(|| varint::read(&mut ids))) {
        let at_place = std::iter::from_fn(|| variants.next_if(|&(at, _)| at == place)).map(|(_, id)| id);
        element.extend(at_place.chain([id]).filter(|id| sought.contains(id)).map(|id| (place as u32, id)));
        if id == u64::from(ELEMENT_END) {
            let places_of = |sought: &u64| {
                let mut places: Vec<u32> =
                    element.iter().filter(|(_, id)| id == sought).map(|&(place, _)| place).collect();
                places.dedup();
                places
            };
            total += NearMatches::count_in_one_row(sought.iter().map(places_of), slop);
            element.clear();
        }
    }
    total
}

/// The bytes of the row that is being analysed.
#[derive(Default)]
struct RowWriter {
    ids: Vec<u8>,
    /// How many words and ends of elements it has so far.
    places: u64,
    variants: Vec<u8>,
}

impl RowWriter {
    fn finish(&mut self) -> Box<[u8]> {
        let mut bytes = Vec::new();
        varint::write(&mut bytes, self.variants.len() as u64);
        bytes.reserve_exact(self.variants.len() + self.ids.len());
        bytes.append(&mut self.variants);
        bytes.append(&mut self.ids);
        self.places = 0;
        bytes.into()
    }
}

/// Numbers terms from 1.
#[derive(Default)]
struct TermIds {
    short: HashMap<ShortWord, u32>,
    long: HashMap<Box<str>, u32>,
    long_bytes: usize,
    /// With a stemmer, the id of each short word's term, so that a word is stemmed once.
    stems: HashMap<ShortWord, u32>,
}

impl TermIds {
    fn get(&self, term: &str) -> Option<u32> {
        match Word::new(term) {
            Word::Short(term) => self.short.get(&term).copied(),
            Word::Long(term) => self.long.get(term).copied(),
        }
    }

    /// Appends the ids of one element of a field.
    fn append(&mut self, element: &str, analyser: Analyser, stemmer: &Stemmer, row: &mut RowWriter) {
        let RowWriter { ids: out, places, variants } = row;
        let mut words = SmallVec::<[ShortWord; WORDS_AT_ONCE]>::new();
        analyser.tokenize(
            element,
            #[inline(always)]
            |word, _, kind| {
                if kind != TokenKind::Word {
                    varint::write(variants, *places - 1);
                    return varint::write(variants, self.of_any_word(word, stemmer).into());
                }
                *places += 1;
                match word {
                    Word::Short(word) if words.len() < WORDS_AT_ONCE => words.push(word),
                    _ => {
                        self.append_words(&words, stemmer, out);
                        words.clear();
                        varint::write(out, self.of_any_word(word, stemmer).into());
                    }
                }
            },
        );
        self.append_words(&words, stemmer, out);
        out.push(ELEMENT_END);
        *places += 1;
    }

    #[inline(never)]
    fn append_words(&mut self, words: &[ShortWord], stemmer: &Stemmer, out: &mut Vec<u8>) {
        // All are looked up before any is written, so that their cache misses overlap.
        let known = if stemmer.stems() { &self.stems } else { &self.short };
        let mut ids = [None; WORDS_AT_ONCE];
        ids.iter_mut().zip(words).for_each(|(id, word)| *id = known.get(word).copied());
        for (id, &word) in ids.into_iter().zip(words) {
            varint::write(out, id.unwrap_or_else(|| self.of_any_word(Word::Short(word), stemmer)).into());
        }
    }

    #[cold]
    #[expect(clippy::cast_possible_truncation, reason = "memory runs out long before 2^32 terms")]
    fn of_any_word(&mut self, word: Word, stemmer: &Stemmer) -> u32 {
        let term = stemmer.term(word.as_str());
        let id = self.get(&term).unwrap_or_else(|| {
            let id = (self.short.len() + self.long.len() + 1) as u32;
            match Word::new(&term) {
                Word::Short(term) => self.short.insert(term, id),
                Word::Long(term) => {
                    self.long_bytes += term.len() + ALLOCATION_BYTES;
                    self.long.insert(term.into(), id)
                }
            };
            id
        });
        if let Word::Short(word) = word
            && stemmer.stems()
        {
            self.stems.insert(word, id);
        }
        id
    }

    fn bytes(&self) -> usize {
        let slots = self.short.capacity() + self.long.capacity() + self.stems.capacity();
        slots * size_of::<(Box<str>, u32)>() + self.long_bytes
    }
}
