//! A page of a run: some terms, and their occurrences bit-packed without regard to where a term ends.
//!
//! ```text
//! page  = size of the terms: u32, occurrences: u32, term..., block...
//! term  = occurrences: u16, length: u8, bytes
//! block = 128 rows, 128 fields and positions; each as a byte with the width and the delta flag, then the packed values
//! ```
//!
//! Pages never leave the process that wrote them, so they are read without checks.

#![expect(clippy::cast_possible_truncation, reason = "a page has under 2^16 occurrences, and a term under 2^8 bytes")]

use bitpacking::{BitPacker, BitPacker4x};

use super::order::TermKey;

const BLOCK: usize = BitPacker4x::BLOCK_LEN;
const DELTAS: u8 = 0x80;
const PAGE_HEADER: usize = 8;
const TERM_HEADER: usize = 3;

/// Where a token stands.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, align(8))]
pub(super) struct Occurrence {
    pub row: u32,
    /// Its field and position: see [`PositionPacking`].
    pub field_position: u32,
}

/// Packs a position and a field's number into 32 bits, with the position above the field.
#[derive(Clone, Copy)]
pub(super) struct PositionPacking {
    field_bits: u32,
}

impl PositionPacking {
    pub fn new(fields: usize) -> Self {
        Self { field_bits: fields.next_power_of_two().ilog2() }
    }

    /// How many positions a field of a row can have.
    pub fn positions(self) -> u64 {
        1 << (u32::BITS - self.field_bits)
    }

    /// The distance from one position to the next.
    pub fn step(self) -> u32 {
        1 << self.field_bits
    }

    pub fn join(self, field: usize, position: u32) -> u32 {
        position << self.field_bits | field as u32
    }

    pub fn field(self, field_position: u32) -> u8 {
        (field_position & (self.step() - 1)) as u8
    }

    pub fn position(self, field_position: u32) -> u32 {
        field_position >> self.field_bits
    }
}

/// Gathers one page at a time.
#[derive(Default)]
pub(super) struct RunPageWriter {
    terms: Vec<u8>,
    last_term: usize,
    occurrences: Vec<Occurrence>,
}

impl RunPageWriter {
    pub fn occurrences(&self) -> usize {
        self.occurrences.len()
    }

    pub fn term_bytes(&self) -> usize {
        self.terms.len()
    }

    pub fn last_term(&self) -> &[u8] {
        &self.terms[self.last_term..]
    }

    /// A term may be added several times in a row.
    #[inline]
    pub fn add(&mut self, term: &[u8], occurrences: &[Occurrence]) {
        let [low, high] = (occurrences.len() as u16).to_le_bytes();
        self.terms.extend_from_slice(&[low, high, term.len() as u8]);
        self.last_term = self.terms.len();
        self.terms.extend_from_slice(term);
        self.occurrences.extend_from_slice(occurrences);
    }

    /// Appends the page to `output`, and starts the next.
    pub fn write(&mut self, first_row: u32, output: &mut Vec<u8>) {
        output.extend((self.terms.len() as u32).to_le_bytes());
        output.extend((self.occurrences.len() as u32).to_le_bytes());
        output.append(&mut self.terms);
        let filler = self.occurrences.last().copied().unwrap_or_default();
        self.occurrences.resize(self.occurrences.len().next_multiple_of(BLOCK), filler);
        let packer = BitPacker4x::new();
        let mut last_row = 0;
        let mut last_field_position = 0;
        for block in self.occurrences.as_chunks::<BLOCK>().0 {
            pack(packer, &std::array::from_fn(|index| block[index].row - first_row), &mut last_row, output);
            pack(packer, &std::array::from_fn(|index| block[index].field_position), &mut last_field_position, output);
        }
        self.occurrences.clear();
        self.last_term = 0;
    }
}

/// Packs the values or their differences, whichever is narrower.
fn pack(packer: BitPacker4x, values: &[u32; BLOCK], previous: &mut u32, output: &mut Vec<u8>) {
    let plain = packer.num_bits(values);
    let deltas = packer.num_bits_sorted(*previous, values);
    let start = output.len() + 1;
    output.push(if deltas < plain { deltas | DELTAS } else { plain });
    output.resize(start + BitPacker4x::compressed_block_size(plain.min(deltas)), 0);
    if deltas < plain {
        packer.compress_sorted(*previous, values, &mut output[start..], deltas);
    } else {
        packer.compress(values, &mut output[start..], plain);
    }
    *previous = values[BLOCK - 1];
}

/// Replaces the values of one block with those of the next.
fn unpack(packer: BitPacker4x, input: &mut &[u8], values: &mut [u32; BLOCK]) {
    let width = input[0];
    let packed = &input[1..];
    let used = match width & DELTAS {
        0 => packer.decompress(packed, values, width),
        _ => packer.decompress_sorted(values[BLOCK - 1], packed, values, width & !DELTAS),
    };
    *input = &packed[used..];
}

/// Goes through the terms of one page at a time.
#[derive(Default)]
pub(super) struct RunPageReader {
    /// Fill this, then call [`RunPageReader::open`].
    pub bytes: Vec<u8>,
    occurrences: Vec<Occurrence>,
    term: usize,
    terms_end: usize,
    occurrence: usize,
}

impl RunPageReader {
    pub fn open(&mut self, first_row: u32) {
        let header = |at: usize| u32::from_le_bytes(std::array::from_fn(|byte| self.bytes[at + byte])) as usize;
        self.term = PAGE_HEADER;
        self.terms_end = PAGE_HEADER + header(0);
        self.occurrence = 0;
        let blocks = header(4).div_ceil(BLOCK);
        let packer = BitPacker4x::new();
        let mut input = &self.bytes[self.terms_end..];
        let mut rows = [0; BLOCK];
        let mut field_positions = [0; BLOCK];
        self.occurrences.clear();
        for _ in 0..blocks {
            unpack(packer, &mut input, &mut rows);
            unpack(packer, &mut input, &mut field_positions);
            let block = rows
                .iter()
                .zip(&field_positions)
                .map(|(row, &field_position)| Occurrence { row: first_row + row, field_position });
            self.occurrences.extend(block);
        }
    }

    #[inline]
    pub fn is_done(&self) -> bool {
        self.term == self.terms_end
    }

    #[inline]
    fn term_length(&self) -> usize {
        self.bytes[self.term + 2].into()
    }

    #[inline]
    pub fn term(&self) -> &[u8] {
        &self.bytes[self.term + TERM_HEADER..][..self.term_length()]
    }

    #[inline]
    pub fn key(&self, index: usize) -> TermKey {
        TermKey::new(&self.bytes[self.term + TERM_HEADER..], self.term_length(), index)
    }

    /// The occurrences of the current term. The next one becomes current.
    #[inline]
    pub fn take(&mut self) -> &[Occurrence] {
        let count = usize::from(u16::from_le_bytes([self.bytes[self.term], self.bytes[self.term + 1]]));
        self.term += TERM_HEADER + self.term_length();
        self.occurrence += count;
        &self.occurrences[self.occurrence - count..self.occurrence]
    }
}
