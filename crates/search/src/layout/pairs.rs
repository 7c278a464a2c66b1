//! Posting lists for *pairs*: two common terms in a row. They spare a phrase the longest positions in the index.
//!
//! They are derived from the terms' own lists once all are known, so a merged index has the same as a fresh one. That
//! takes two passes:
//!
//! - For each range of rows, the text is rebuilt with one byte a token: a common term's number plus 1, or else 0.
//!   Neighbours that are both not 0 are a pair. Their occurrences are sorted by first term, and spilled as a *record*.
//!   Where a variant puts a second common term at a position, that is kept beside the text.
//! - For each first term, its occurrences in all the records become the lists of its pairs.
#![expect(clippy::cast_possible_truncation, reason = "terms, fields and rows of a range are bounded by constants")]

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x64};
use tatami_runtime::{Resources, Result};

use super::bytes::{u32_at, window};
use super::spill::SpillBuffer;
use super::{EncodedTerms, IndexShape, Norms, PADDING, PostingList, Postings, TermEncoder, TermInfo, damaged};
use crate::simd::{CandidateBatch, ScratchBuffer, low_bits, set_bits};

/// The percentage of the pair finder's memory for the occurrences of pairs. More of them go to a scratch file.
const OCCURRENCES_SHARE: usize = 50;

/// The most terms that have pairs. A term's number plus 1 must fit a byte.
const MAX_COMMON_TERMS: usize = 255;
/// A common term is at least one token in this many. A rule of thumb: more terms speed up more phrases, and make a
/// larger index.
const COMMON_ONE_IN: u64 = 1500;
/// A term with fewer tokens than this gets no pairs, since its positions are quickly read anyway. A rule of thumb.
const MIN_COMMON_TOKENS: u64 = 1024;
/// Starts a pair's key. No UTF-8 has it, so pairs follow all terms.
pub(super) const MARK: u8 = 0xff;

/// A range of rows ends at this many tokens, so that its text of about 512 KiB stays in the CPU's cache.
const RANGE_TOKENS: u64 = 1 << 18;
/// It also ends at this many rows, since an occurrence has 16 bits for its row.
const RANGE_ROWS: u32 = 1 << 16;

/// What was touched of a spill stays in memory until it is mapped again, which is after this many lists or records. A
/// rule of thumb, which trades system calls against resident memory.
const READS_PER_MAPPING: usize = 8;

/// The terms that have pairs, ascending, each after a byte of its length. Two of them with no list are never adjacent.
#[derive(Default)]
pub(crate) struct CommonTerms {
    bytes: Vec<u8>,
    starts: Vec<u16>,
}

impl CommonTerms {
    pub(super) fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let mut starts = Vec::new();
        let mut at = 0;
        while at < bytes.len() && starts.len() < MAX_COMMON_TERMS {
            starts.push(at as u16);
            at += 1 + usize::from(bytes[at]);
        }
        (at == bytes.len()).then(|| Self { bytes: bytes.into(), starts })
    }

    pub(super) fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    fn number(&self, term: &str) -> Option<u8> {
        let term_at = |&start: &u16| &self.bytes[usize::from(start) + 1..][..self.bytes[usize::from(start)].into()];
        self.starts.binary_search_by_key(&term.as_bytes(), term_at).ok().map(|number| number as u8)
    }

    /// The dictionary's key for `first` followed by `second`, if both are common.
    pub(crate) fn key(&self, first: &str, second: &str) -> Option<[u8; 3]> {
        Some([MARK, self.number(first)?, self.number(second)?])
    }
}

struct CommonTerm {
    term: Vec<u8>,
    tokens: u64,
    /// Within the spill.
    info: TermInfo,
}

/// An occurrence of a pair: its second term, its field, and in two bytes its row within the range. Or [`REPEAT`], and
/// in three bytes how many more times the pair before it occurs in that field of that row.
type PairOccurrence = [u8; 4];
/// The number of no term.
const REPEAT: u8 = u8::MAX;
/// In a field with more room than this, pairs are counted in a table of all 65,536, and listed once each. The table has
/// as many bytes as this, and a huge row takes no more.
const MAX_LISTED_SINGLY: usize = 1 << 18;

pub(super) struct PairFinder {
    min_tokens: u64,
    terms: Vec<CommonTerm>,
    lists: SpillBuffer,
}

impl PairFinder {
    /// For an index of about this many tokens.
    pub(super) fn new(tokens: u64, resources: Resources) -> Self {
        Self {
            min_tokens: (tokens / COMMON_ONE_IN).max(MIN_COMMON_TOKENS),
            terms: Vec::new(),
            lists: SpillBuffer::new(resources),
        }
    }

    /// Keeps the term's `list` if the term is common.
    pub(super) fn offer(&mut self, term: &[u8], tokens: u64, info: TermInfo, list: &[u8]) -> Result<()> {
        if tokens < self.min_tokens {
            return Ok(());
        }
        self.terms.push(CommonTerm {
            term: term.into(),
            tokens,
            info: TermInfo { offset: self.lists.len() as u64, ..info },
        });
        self.lists.push(list)
    }

    /// Hands the lists of all pairs to `append`, in order.
    pub(super) fn finish(
        mut self,
        encoder: &TermEncoder,
        resources: &Resources,
        mut append: impl FnMut(EncodedTerms) -> Result<()>,
    ) -> Result<CommonTerms> {
        self.terms.sort_by_key(|common| std::cmp::Reverse(common.tokens));
        self.terms.truncate(MAX_COMMON_TERMS);
        self.terms.sort_by_key(|common| common.info.offset);
        self.lists.push(&[0; PADDING])?;
        self.lists.seal()?;
        let shape = encoder.list.shape;
        let norms = &*encoder.list.norms;
        let row_ranges = if self.terms.is_empty() { Vec::new() } else { row_ranges(shape, norms) };

        let mut occurrences = SpillBuffer::new(resources.share(OCCURRENCES_SHARE));
        let mut starts = Vec::new();
        // A range is taken to need 16 MiB while it is worked on.
        for wave in row_ranges.chunks((resources.memory >> 24).max(resources.threads).max(1)) {
            for record in resources.map(wave, |rows| self.record_pairs(rows.clone(), shape, norms))? {
                starts.push(occurrences.len());
                occurrences.push(record.as_flattened())?;
            }
        }
        occurrences.seal()?;
        let Self { terms, .. } = self;
        let records: Vec<(u32, usize)> = row_ranges.iter().map(|rows| rows.start).zip(starts).collect();
        let firsts: Vec<usize> = (0..terms.len()).collect();
        for wave in firsts.chunks(8 * resources.threads.max(1)) {
            let encode = |&first: &usize| encode_pairs(first, terms.len(), &occurrences, &records, encoder.clone());
            resources.map(wave, encode)?.into_iter().try_for_each(&mut append)?;
        }
        let bytes =
            terms.iter().flat_map(|common| [common.term.len() as u8].into_iter().chain(common.term.iter().copied()));
        CommonTerms::from_bytes(&bytes.collect::<Vec<u8>>()).ok_or_else(|| damaged("a common word"))
    }

    /// The record of a range of rows: where each first term's occurrences start and the last one's end, and then the
    /// occurrences.
    fn record_pairs(&self, rows: Range<u32>, shape: IndexShape, norms: &Norms) -> Result<Vec<PairOccurrence>> {
        // Room for each field of each row: its length before rounding, which a sixteenth more covers, and a gap after
        // every token.
        let mut starts = vec![0];
        for (row, field) in rows.clone().flat_map(|row| (0..shape.fields).map(move |field| (row, field))) {
            let length = norms.get(row, field) as usize;
            starts.push(starts[starts.len() - 1] + 2 * (length + length / 16));
        }
        let mut text = vec![0; starts[starts.len() - 1] + 2 * PADDING];
        let level = Level::new();
        let mut lists = self.lists.bytes()?;
        let mut batch = CandidateBatch::new();
        let mut spans = ScratchBuffer::new(0);
        let mut fits = true;
        let mut sharing = Vec::new();
        for (common, mark) in self.terms.iter().zip(1..=u8::MAX) {
            if usize::from(mark).is_multiple_of(READS_PER_MAPPING) {
                lists = self.lists.bytes()?;
            }
            let list = PostingList::read(&lists[common.info.offset as usize..], common.info, shape)?;
            list.scan(level, rows.clone(), rows.len() + 1, &mut batch)?;
            for field in set_bits(list.fields) {
                let positions = list.positions(&lists[common.info.positions_range().start as usize..], field)?;
                positions.spans(level, &batch.ordinals[..batch.len], &mut spans)?;
                dispatch!(level, simd => for (&row, &span) in batch.rows().iter().zip(&*spans) {
                    let cell = (row - rows.start) as usize * shape.fields + field;
                    let room = &mut text[starts[cell]..starts[cell + 1].saturating_sub(1).max(starts[cell])];
                    positions.visit(simd, span, #[inline(always)] |positions| for &position in positions {
                        match room.get_mut(position as usize) {
                            Some(token @ 0) => *token = mark,
                            Some(_) => sharing.push((starts[cell] + position as usize, mark)),
                            None => fits = false,
                        }
                    });
                });
            }
        }
        if !fits {
            return Err(damaged("a position"));
        }
        sharing.sort_unstable();
        let pairs = dispatch!(level, simd => find_pairs(simd, &text, &sharing, &starts, shape.fields));

        // A counting sort by first term.
        let mut next = [0u32; MAX_COMMON_TERMS + 2];
        for &(first, _) in &pairs {
            next[usize::from(first) + 1] += 1;
        }
        for term in 1..next.len() {
            next[term] += next[term - 1];
        }
        let mut record: Vec<PairOccurrence> =
            next[..=self.terms.len()].iter().map(|start| start.to_le_bytes()).collect();
        record.resize(record.len() + pairs.len(), PairOccurrence::default());
        let sorted = &mut record[self.terms.len() + 1..];
        for (first, occurrence) in pairs {
            sorted[next[usize::from(first)] as usize] = occurrence;
            next[usize::from(first)] += 1;
        }
        Ok(record)
    }
}

fn row_ranges(shape: IndexShape, norms: &Norms) -> Vec<Range<u32>> {
    let mut row_ranges = Vec::new();
    let mut start = 0;
    let mut tokens = 0;
    for row in 0..shape.rows {
        tokens += (0..shape.fields).map(|field| 1 + u64::from(norms.get(row, field))).sum::<u64>();
        if tokens >= RANGE_TOKENS || row + 1 - start == RANGE_ROWS || row + 1 == shape.rows {
            row_ranges.push(start..row + 1);
            start = row + 1;
            tokens = 0;
        }
    }
    row_ranges
}

/// Each pair in `text`, as its first term and its occurrence. `starts` has where each field of each row starts.
#[inline(always)]
fn find_pairs<S: Simd>(
    simd: S,
    text: &[u8],
    mut sharing: &[(usize, u8)],
    starts: &[usize],
    fields: usize,
) -> Vec<(u8, PairOccurrence)> {
    let mut pairs = Vec::with_capacity(text.len().min(MAX_LISTED_SINGLY) / 2);
    for (cell, room) in starts.windows(2).enumerate() {
        let field = (cell % fields) as u8;
        let [low, high] = ((cell / fields) as u16).to_le_bytes();
        let room = room[0]..room[1];
        let occurrence = |[first, second]: [u8; 2]| (first, [second, field, low, high]);
        if sharing.first().is_some_and(|&(at, _)| at < room.end) {
            let own;
            (own, sharing) = sharing.split_at(sharing.partition_point(|&(at, _)| at < room.end));
            visit_sharing_pairs(text, own, |pair| pairs.push(occurrence(pair)));
        }
        if room.len() <= MAX_LISTED_SINGLY {
            visit_pairs(simd, text, room, |pair| pairs.push(occurrence(pair)));
            continue;
        }
        let mut counts = vec![0u32; 1 << 16];
        visit_pairs(simd, text, room, |pair| counts[usize::from(u16::from_be_bytes(pair))] += 1);
        for (pair, mut left) in (0..=u16::MAX).map(u16::to_be_bytes).zip(counts).filter(|&(_, count)| count > 0) {
            pairs.push(occurrence(pair));
            while left > 1 {
                let more = (left - 1).min((1 << 24) - 1);
                pairs.push((pair[0], (more << 8 | u32::from(REPEAT)).to_le_bytes()));
                left -= more;
            }
        }
    }
    pairs
}

/// Shows `visit` each pair of which a term is one of `sharing`: the ascending places and marks that `text` had no room for.
fn visit_sharing_pairs(text: &[u8], sharing: &[(usize, u8)], mut visit: impl FnMut([u8; 2])) {
    for (index, &(at, mark)) in sharing.iter().enumerate() {
        let before = at.checked_sub(1).map_or(0, |before| text[before]);
        let later = sharing[index..].iter().take_while(|(other, _)| *other <= at + 1);
        let after = later.filter(|(other, _)| *other == at + 1).map(|&(_, mark)| mark).chain([text[at + 1]]);
        for [first, second] in after.map(|after| [mark, after]).chain([[before, mark]]) {
            if first != 0 && second != 0 {
                visit([first - 1, second - 1]);
            }
        }
    }
}

/// Shows `visit` the two terms of each pair that starts in `room`. The lesser of two bytes is 0 unless both are common
/// terms.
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

/// Encodes the pairs that start with term `first`, given each range's first row and the start of its record.
fn encode_pairs(
    first: usize,
    terms: usize,
    occurrences: &SpillBuffer,
    records: &[(u32, usize)],
    mut encoder: TermEncoder,
) -> Result<EncodedTerms> {
    let mut lists = vec![(Vec::new(), Vec::new(), Vec::new()); terms];
    for records in records.chunks(READS_PER_MAPPING) {
        let occurrences = occurrences.bytes()?;
        for &(first_row, start) in records {
            let record: &[PairOccurrence] = occurrences[start..].as_chunks().0;
            let [from, to] = [first, first + 1].map(|term| terms + 1 + u32_at(record, term) as usize);
            let mut latest = PairOccurrence::default();
            for &occurrence in &record[from..to] {
                let times = if occurrence[0] == REPEAT { u32::from_le_bytes(occurrence) >> 8 } else { 1 };
                latest = if occurrence[0] == REPEAT { latest } else { occurrence };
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
        encoder.add(Postings { rows, fields, counts, positioned: 0, positions: &[] });
        encoder.end_term(&[MARK, first as u8, second as u8]);
    }
    Ok(encoder.finish())
}
