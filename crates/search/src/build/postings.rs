//! Groups a term's occurrences into the postings that the index writer takes.

#![expect(clippy::cast_possible_truncation, reason = "a row has fewer than 2^32 positions")]

use super::page::{Occurrence, Places};
use crate::layout::{EncodedTerms, Postings, TermEncoder};

/// How many occurrences are grouped at once: few enough to stay in the cache.
const PIECE: usize = 2048;

/// Feeds an encoder with whole rows, whatever pieces the occurrences come in.
pub(super) struct Grouper {
    encoder: TermEncoder,
    places: Places,
    waiting: Vec<Occurrence>,
    rows: Vec<u32>,
    fields: Vec<u8>,
    counts: Vec<u32>,
    positions: Vec<u32>,
}

impl Grouper {
    pub fn new(encoder: TermEncoder, places: Places) -> Self {
        let (waiting, rows, fields, counts, positions) = Default::default();
        Self { encoder, places, waiting, rows, fields, counts, positions }
    }

    #[inline]
    pub fn add(&mut self, occurrences: &[Occurrence]) {
        self.waiting.extend_from_slice(occurrences);
        if self.waiting.len() >= PIECE {
            self.group(false);
        }
    }

    pub fn end_term(&mut self, term: &[u8]) {
        self.group(true);
        self.encoder.end_term(term);
    }

    pub fn finish(self) -> EncodedTerms {
        self.encoder.finish()
    }

    /// Adds the waiting occurrences to the postings, and hands over all but a last row that may go on.
    fn group(&mut self, term_ends: bool) {
        let (places, held) = (self.places, self.rows.len());
        let room = held + self.waiting.len();
        let last = self.rows.last().zip(self.fields.last());
        let mut previous = last.map_or(u64::MAX, |(&row, &field)| u64::from(row) << 8 | u64::from(field));
        let mut count = self.counts.last().copied().unwrap_or(0);
        self.rows.resize(room, 0);
        self.fields.resize(room, 0);
        self.counts.resize(room, 0);

        // Every occurrence writes its posting, so that no branch depends on where a row ends.
        let (rows, fields, counts) = (&mut self.rows[..room], &mut self.fields[..room], &mut self.counts[..room]);
        let mut postings = held;
        for &Occurrence { row, place } in &self.waiting {
            let field = places.field(place);
            let current = u64::from(row) << 8 | u64::from(field);
            postings += usize::from(current != previous);
            count = std::hint::select_unpredictable(current != previous, 1, count + 1);
            (rows[postings - 1], fields[postings - 1], counts[postings - 1]) = (row, field, count);
            previous = current;
        }
        self.positions.extend(self.waiting.iter().map(|occurrence| places.position(occurrence.place)));
        self.waiting.clear();

        let last_row = (previous >> 8) as u32;
        let kept =
            if term_ends { 0 } else { rows[..postings].iter().rev().take_while(|&&row| row == last_row).count() };
        let whole = postings - kept;
        let positions =
            self.positions.len() - counts[whole..postings].iter().map(|&count| count as usize).sum::<usize>();
        if whole > 0 {
            let (rows, fields, counts) = (&rows[..whole], &fields[..whole], &counts[..whole]);
            self.encoder.add(Postings { rows, fields, counts, positions: &self.positions[..positions] });
        }
        keep(&mut self.rows, whole..postings);
        keep(&mut self.fields, whole..postings);
        keep(&mut self.counts, whole..postings);
        self.positions.drain(..positions);
    }
}

#[inline]
fn keep<T>(values: &mut Vec<T>, part: std::ops::Range<usize>) {
    values.truncate(part.end);
    values.drain(..part.start);
}
