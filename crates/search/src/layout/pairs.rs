//! Lists for two common words in a row, which spare a phrase the longest positions in the index.
//!
//! They are derived from the words' own lists once all are known, so a merged index has the same as a fresh one. First
//! each stretch of rows is laid out again as text, of the common words alone, and its pairs are noted by first word.
//! Then each first word's notes become its lists.
#![expect(clippy::cast_possible_truncation, reason = "words, fields and rows of a stretch are bounded by constants")]

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x64};
use tatami_runtime::{Resources, Result};

use super::bytes::{u32_at, window};
use super::spill::Spill;
use super::{EncodedTerms, Entry, Lengths, List, PADDING, Postings, Shape, TermEncoder, damaged, set_bits};
use crate::vector::{Batch, Buffer, low_bits};

/// The most words that have pairs.
const MAX_WORDS: usize = 255;
/// A common word is at least one token in this many.
const RAREST: u64 = 1500;
/// Fewer occurrences than this are quickly checked anyway.
const FEWEST_TOKENS: u64 = 1024;
/// Starts a pair's key. No UTF-8 has it, so pairs follow all terms.
pub(super) const MARK: u8 = 0xff;

/// A stretch ends at this many tokens, to fit the CPU's cache, or at as many rows as 16 bits number.
const STRETCH_TOKENS: u64 = 1 << 18;
const STRETCH_ROWS: u32 = 1 << 16;

/// What was touched of a spill stays in memory until it is mapped afresh, which is after this many lists or records.
const READS_PER_MAPPING: usize = 8;

/// The words that have pairs, ascending, each after a byte of its length. Any two without a list never meet.
#[derive(Default)]
pub(crate) struct CommonWords {
    bytes: Vec<u8>,
    starts: Vec<u16>,
}

impl CommonWords {
    pub(super) fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (mut starts, mut at) = (Vec::new(), 0);
        while at < bytes.len() && starts.len() < MAX_WORDS {
            starts.push(at as u16);
            at += 1 + usize::from(bytes[at]);
        }
        (at == bytes.len()).then(|| Self { bytes: bytes.into(), starts })
    }

    pub(super) fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    fn number(&self, word: &str) -> Option<u8> {
        let word_at = |&start: &u16| &self.bytes[usize::from(start) + 1..][..self.bytes[usize::from(start)].into()];
        self.starts.binary_search_by_key(&word.as_bytes(), word_at).ok().map(|number| number as u8)
    }

    /// The dictionary's key for `first` followed by `second`, if both are common.
    pub(crate) fn key(&self, first: &str, second: &str) -> Option<[u8; 3]> {
        Some([MARK, self.number(first)?, self.number(second)?])
    }
}

struct Word {
    term: Vec<u8>,
    tokens: u64,
    /// Within the spill.
    entry: Entry,
}

/// An occurrence of a pair: its second word, its field, and its row within the stretch in two bytes.
/// Or [`REPEAT`], and in three bytes how many more times the pair before it occurs in that field of that row.
type Note = [u8; 4];
/// The number of no word.
const REPEAT: u8 = u8::MAX;
/// In a field with more room than this, pairs are counted before they are noted.
const MOST_NOTED_SINGLY: usize = 1 << 18;

pub(super) struct PairFinder {
    fewest_tokens: u64,
    words: Vec<Word>,
    lists: Spill,
}

impl PairFinder {
    /// For an index of about this many tokens.
    pub(super) fn new(tokens: u64, resources: Resources) -> Self {
        Self { fewest_tokens: (tokens / RAREST).max(FEWEST_TOKENS), words: Vec::new(), lists: Spill::new(resources) }
    }

    /// Keeps the term's `list` if the term is common.
    pub(super) fn offer(&mut self, term: &[u8], tokens: u64, entry: Entry, list: &[u8]) -> Result<()> {
        if tokens < self.fewest_tokens {
            return Ok(());
        }
        self.words.push(Word { term: term.into(), tokens, entry: Entry { offset: self.lists.len() as u64, ..entry } });
        self.lists.push(list)
    }

    /// Hands the lists of all pairs to `append`, in order.
    pub(super) fn finish(
        mut self,
        encoder: &TermEncoder,
        resources: &Resources,
        mut append: impl FnMut(EncodedTerms) -> Result<()>,
    ) -> Result<CommonWords> {
        self.words.sort_by_key(|word| std::cmp::Reverse(word.tokens));
        self.words.truncate(MAX_WORDS);
        self.words.sort_by_key(|word| word.entry.offset);
        self.lists.push(&[0; PADDING])?;
        self.lists.seal()?;
        let (shape, lengths) = (encoder.list.shape, &*encoder.list.lengths);
        let stretches = if self.words.is_empty() { Vec::new() } else { stretches(shape, lengths) };

        let (mut notes, mut starts) = (Spill::new(resources.share(50)), Vec::new());
        for wave in stretches.chunks((resources.memory >> 24).max(resources.threads).max(1)) {
            for record in resources.map(wave, |rows| self.note_pairs(rows.clone(), shape, lengths))? {
                starts.push(notes.len());
                notes.push(record.as_flattened())?;
            }
        }
        notes.seal()?;
        let Self { words, .. } = self;
        let records: Vec<(u32, usize)> = stretches.iter().map(|rows| rows.start).zip(starts).collect();
        let firsts: Vec<usize> = (0..words.len()).collect();
        for wave in firsts.chunks(8 * resources.threads.max(1)) {
            let encode = |&first: &usize| encode_pairs(first, words.len(), &notes, &records, encoder.clone());
            resources.map(wave, encode)?.into_iter().try_for_each(&mut append)?;
        }
        let bytes = words.iter().flat_map(|word| [word.term.len() as u8].into_iter().chain(word.term.iter().copied()));
        CommonWords::from_bytes(&bytes.collect::<Vec<u8>>()).ok_or_else(|| damaged("a common word"))
    }

    /// A stretch's record: where each first word's notes start and where the last's end, and then the notes.
    fn note_pairs(&self, rows: Range<u32>, shape: Shape, lengths: &Lengths) -> Result<Vec<Note>> {
        // Room for each field of each row: its length before rounding, and a gap after every token.
        let mut starts = vec![0];
        for (row, field) in rows.clone().flat_map(|row| (0..shape.fields).map(move |field| (row, field))) {
            let length = lengths.get(row, field) as usize;
            starts.push(starts[starts.len() - 1] + 2 * (length + length / 16));
        }
        let mut text = vec![0; starts[starts.len() - 1] + 2 * PADDING];
        let (level, mut lists) = (Level::new(), self.lists.bytes()?);
        let (mut batch, mut spans, mut fits) = (Batch::new(), Buffer::new(0), true);
        for (word, mark) in self.words.iter().zip(1..=u8::MAX) {
            if usize::from(mark).is_multiple_of(READS_PER_MAPPING) {
                lists = self.lists.bytes()?;
            }
            let list = List::read(&lists[word.entry.offset as usize..], word.entry, shape)?;
            list.scan(level, rows.clone(), rows.len() + 1, &mut batch)?;
            for field in set_bits(list.fields) {
                let positions = list.positions(&lists[word.entry.positions_range().start as usize..], field)?;
                positions.spans(level, &batch.places[..batch.len], &mut spans)?;
                dispatch!(level, simd => for (&row, &span) in batch.rows().iter().zip(&*spans) {
                    let cell = (row - rows.start) as usize * shape.fields + field;
                    let room = &mut text[starts[cell]..starts[cell + 1].saturating_sub(1).max(starts[cell])];
                    positions.visit(simd, span, #[inline(always)] |positions| for &position in positions {
                        match room.get_mut(position as usize) {
                            Some(token) => *token = mark,
                            None => fits = false,
                        }
                    });
                });
            }
        }
        if !fits {
            return Err(damaged("a position"));
        }
        let pairs = dispatch!(level, simd => find_pairs(simd, &text, &starts, shape.fields));

        let mut next = [0u32; MAX_WORDS + 2];
        pairs.iter().for_each(|&(first, _)| next[usize::from(first) + 1] += 1);
        (1..next.len()).for_each(|word| next[word] += next[word - 1]);
        let mut record: Vec<Note> = next[..=self.words.len()].iter().map(|start| start.to_le_bytes()).collect();
        record.resize(record.len() + pairs.len(), Note::default());
        let sorted = &mut record[self.words.len() + 1..];
        for (first, note) in pairs {
            sorted[next[usize::from(first)] as usize] = note;
            next[usize::from(first)] += 1;
        }
        Ok(record)
    }
}

fn stretches(shape: Shape, lengths: &Lengths) -> Vec<Range<u32>> {
    let (mut stretches, mut start, mut tokens) = (Vec::new(), 0, 0);
    for row in 0..shape.rows {
        tokens += (0..shape.fields).map(|field| 1 + u64::from(lengths.get(row, field))).sum::<u64>();
        if tokens >= STRETCH_TOKENS || row + 1 - start == STRETCH_ROWS || row + 1 == shape.rows {
            stretches.push(start..row + 1);
            (start, tokens) = (row + 1, 0);
        }
    }
    stretches
}

/// Each pair of marks in `text`, as its first word and its note. `starts` has where each field of each row starts.
#[inline(always)]
fn find_pairs<S: Simd>(simd: S, text: &[u8], starts: &[usize], fields: usize) -> Vec<(u8, Note)> {
    let mut pairs = Vec::with_capacity(text.len().min(MOST_NOTED_SINGLY) / 2);
    for (cell, room) in starts.windows(2).enumerate() {
        let (field, [low, high]) = ((cell % fields) as u8, ((cell / fields) as u16).to_le_bytes());
        let (room, note) = (room[0]..room[1], |[first, second]: [u8; 2]| (first, [second, field, low, high]));
        if room.len() <= MOST_NOTED_SINGLY {
            visit_pairs(simd, text, room, |pair| pairs.push(note(pair)));
            continue;
        }
        let mut counts = vec![0u32; 1 << 16];
        visit_pairs(simd, text, room, |pair| counts[usize::from(u16::from_be_bytes(pair))] += 1);
        for (pair, mut left) in (0..=u16::MAX).map(u16::to_be_bytes).zip(counts).filter(|&(_, count)| count > 0) {
            pairs.push(note(pair));
            while left > 1 {
                let more = (left - 1).min((1 << 24) - 1);
                pairs.push((pair[0], (more << 8 | u32::from(REPEAT)).to_le_bytes()));
                left -= more;
            }
        }
    }
    pairs
}

/// Shows `visit` the two words of each pair of marks that starts in `room`.
#[inline(always)]
fn visit_pairs<S: Simd>(simd: S, text: &[u8], room: Range<usize>, mut visit: impl FnMut([u8; 2])) {
    for start in room.clone().step_by(64) {
        let firsts = u8x64::load_array_ref(simd, window(text, start));
        let seconds = u8x64::load_array_ref(simd, window(text, start + 1));
        for at in set_bits(firsts.min(seconds).simd_ne(0).to_bitmask() & low_bits(room.end - start)) {
            visit([text[start + at] - 1, text[start + at + 1] - 1]);
        }
    }
}

/// Encodes the pairs that start with word `first`, given each stretch's first row and the start of its record.
fn encode_pairs(
    first: usize,
    words: usize,
    notes: &Spill,
    records: &[(u32, usize)],
    mut encoder: TermEncoder,
) -> Result<EncodedTerms> {
    let mut lists = vec![(Vec::new(), Vec::new(), Vec::new()); words];
    for records in records.chunks(READS_PER_MAPPING) {
        let notes = notes.bytes()?;
        for &(first_row, start) in records {
            let record: &[Note] = notes[start..].as_chunks().0;
            let [from, to] = [first, first + 1].map(|word| words + 1 + u32_at(record, word) as usize);
            let mut latest = Note::default();
            for &note in &record[from..to] {
                let times = if note[0] == REPEAT { u32::from_le_bytes(note) >> 8 } else { 1 };
                latest = if note[0] == REPEAT { latest } else { note };
                let [second, field, low, high] = latest;
                let (rows, fields, counts) = &mut lists[usize::from(second)];
                let row = first_row + u32::from(u16::from_le_bytes([low, high]));
                match counts.last_mut() {
                    Some(count) if rows.last() == Some(&row) && fields.last() == Some(&field) => *count += times,
                    _ => {
                        rows.push(row);
                        fields.push(field);
                        counts.push(1);
                    }
                }
            }
        }
    }
    for (second, (rows, fields, counts)) in lists.iter().enumerate() {
        encoder.add(Postings { rows, fields, counts, positions: &[] });
        encoder.end_term(&[MARK, first as u8, second as u8]);
    }
    Ok(encoder.finish())
}
