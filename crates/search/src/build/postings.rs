//! Groups a term's occurrences into the postings that the index writer takes.

use super::page::{Occurrence, PositionPacking};
use crate::layout::{EncodedTerms, Postings, TermEncoder};

/// How many occurrences are grouped at once: few enough to stay in the cache.
const PIECE: usize = 2048;

/// Feeds an encoder with pieces of one size, whatever pieces the occurrences come in.
pub(super) struct Grouper {
    encoder: TermEncoder,
    packing: PositionPacking,
    waiting: Vec<Occurrence>,
    rows: Vec<u32>,
    fields: Vec<u8>,
    counts: Vec<u32>,
    positions: Vec<u32>,
}

impl Grouper {
    pub fn new(encoder: TermEncoder, packing: PositionPacking) -> Self {
        Self {
            encoder,
            packing,
            waiting: Vec::new(),
            rows: Vec::new(),
            fields: Vec::new(),
            counts: Vec::new(),
            positions: Vec::new(),
        }
    }

    #[inline]
    pub fn add(&mut self, occurrences: &[Occurrence]) {
        self.waiting.extend_from_slice(occurrences);
        if self.waiting.len() >= PIECE {
            self.group();
        }
    }

    pub fn end_term(&mut self, term: &[u8]) {
        self.group();
        self.encoder.end_term(term);
    }

    pub fn finish(self) -> EncodedTerms {
        self.encoder.finish()
    }

    /// Hands over the waiting occurrences.
    fn group(&mut self) {
        let packing = self.packing;
        let room = self.waiting.len();
        if self.rows.len() < room {
            self.rows.resize(room, 0);
            self.fields.resize(room, 0);
            self.counts.resize(room, 0);
        }
        // Every occurrence writes its posting, so that no branch depends on where a row ends.
        let rows = &mut self.rows[..room];
        let fields = &mut self.fields[..room];
        let counts = &mut self.counts[..room];
        let mut postings = 0;
        let mut previous = u64::MAX;
        let mut count = 0;
        for &Occurrence { row, field_position } in &self.waiting {
            let field = packing.field(field_position);
            let current = u64::from(row) << 8 | u64::from(field);
            postings += usize::from(current != previous);
            count = std::hint::select_unpredictable(current != previous, 1, count + 1);
            rows[postings - 1] = row;
            fields[postings - 1] = field;
            counts[postings - 1] = count;
            previous = current;
        }
        self.positions.clear();
        self.positions.extend(self.waiting.drain(..).map(|occurrence| packing.position(occurrence.field_position)));
        let rows = &rows[..postings];
        let fields = &fields[..postings];
        let counts = &counts[..postings];
        self.encoder.add(Postings { rows, fields, counts, positioned: u64::MAX, positions: &self.positions });
    }
}
