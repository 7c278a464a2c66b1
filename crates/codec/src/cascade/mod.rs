//! Choosing an encoding by trial, and finding it again.
//!
//! A column is shredded to streams of numbers and of strings. An encoding takes a whole stream, page by page, and
//! either writes it out or turns it into simpler streams, which get trials of their own: a *cascade*. The resulting
//! tree is written once, to the shared piece; a page is only the bytes of the tree's nodes, in the same order.

pub mod blocks;
pub mod dictionary;
pub mod runs;
mod stream;
mod trial;

use std::hash::Hash;
use std::ops::Range;

use tatami_runtime::Result;

pub use stream::{StreamSink, ValueStream};
pub use trial::{NumberKind, Offer, StreamContext, TrialInput, encode};

use crate::wire::{PageInput, damaged, ensure};

/// The most nodes in the tree of one stream; the writer makes far fewer.
const MAX_NODES: usize = 512;

/// What streams are made of: `i64` or `&[u8]`.
pub trait StreamValue: Copy + Ord + Hash {
    /// A node of the tree, opened for reading.
    type Decoder;

    /// Every encoding, in the order they are tried.
    fn encodings() -> impl Iterator<Item = Encoding<Self>>;

    /// The plain size.
    fn bytes(self) -> usize;

    /// If it is short enough, 128 bits that tell it from every other value of its size.
    fn short_bits(self) -> Option<[u64; 2]>;
}

/// An entry in the table of encodings.
pub struct Encoding<T: StreamValue> {
    /// What stands for it in the shared piece.
    pub id: u8,
    pub name: &'static str,
    pub read_cost: ReadCost,
    /// Enters the trial, if the encoding suits the values.
    pub offer: for<'a> fn(TrialInput<'a, T>) -> Result<Option<Offer<'a>>>,
    /// Reads what the encoding put in the shared piece.
    pub open: fn(&mut SharedPieceReader) -> Result<T::Decoder>,
}

impl<T: StreamValue> Encoding<T> {
    pub const fn new(
        id: u8,
        name: &'static str,
        read_cost: ReadCost,
        offer: for<'a> fn(TrialInput<'a, T>) -> Result<Option<Offer<'a>>>,
        open: fn(&mut SharedPieceReader) -> Result<T::Decoder>,
    ) -> Self {
        Self { id, name, read_cost, offer, open }
    }
}

/// How slow an encoding is to read, as bytes that are added to its size in a trial. It wins only by saving more.
///
/// The values in the tables are rules of thumb and not timings. They rank the encodings by the work that a value takes
/// to decode. Raising one makes files larger and quicker to read, and changes nothing that a reader must know.
#[derive(Clone, Copy)]
pub struct ReadCost {
    /// For work that is done for each value, however small it has become.
    bits_per_value: f64,
    /// For work that grows with the encoded bytes. It is also the least share that the encoding must save.
    share_of_size: f64,
}

impl ReadCost {
    pub const FREE: Self = Self::new(0.0, 0.0);

    pub const fn new(bits_per_value: f64, share_of_size: f64) -> Self {
        Self { bits_per_value, share_of_size }
    }

    /// The cost of this many values, when they are encoded in this many bytes.
    fn in_bytes(self, values: f64, encoded_bytes: f64) -> f64 {
        self.bits_per_value * values / 8.0 + self.share_of_size * encoded_bytes
    }
}

/// A shared piece being read.
pub struct SharedPieceReader<'a> {
    pub input: PageInput<'a>,
    /// The raw size of the whole chunk.
    pub raw_bytes: usize,
    /// The encodings met so far.
    pub names: Vec<&'static str>,
    /// About how many bytes their decoders hold.
    pub memory: usize,
    /// How many bytes of the annex belong to the dictionaries met so far.
    annexed: usize,
    /// How deep the open node is in its tree, and how many nodes that tree has so far.
    depth: usize,
    nodes: usize,
}

impl<'a> SharedPieceReader<'a> {
    pub fn new(shared: &'a [u8], raw_bytes: usize) -> Self {
        Self { input: PageInput::new(shared), raw_bytes, names: Vec::new(), memory: 0, annexed: 0, depth: 0, nodes: 0 }
    }

    /// Opens the next node, with all beneath it.
    pub fn node<T: StreamValue>(&mut self) -> Result<T::Decoder> {
        let id = self.input.byte()?;
        let encoding = T::encodings().find(|encoding| encoding.id == id);
        let encoding = encoding.ok_or_else(|| damaged(format_args!("there is no encoding {id}")))?;
        self.nodes = if self.depth == 0 { 1 } else { self.nodes + 1 };
        ensure(self.nodes <= MAX_NODES, "too many encodings are stacked")?;
        self.note(encoding.name, 64);
        self.depth += 1;
        let reader = (encoding.open)(self);
        self.depth -= 1;
        reader
    }

    /// Records that an encoding is in use, and the memory that it holds.
    pub fn note(&mut self, name: &'static str, memory: usize) {
        if !self.names.contains(&name) {
            self.names.push(name);
        }
        self.memory += memory;
    }
}

/// Which of the values that a stream has in one page are wanted.
#[derive(Clone, Copy)]
pub struct Pick<'a> {
    /// How many the page holds; at most its limit.
    pub count: usize,
    /// Strictly ascending and below `count`, or `None` for all.
    pub rows: Option<&'a [u32]>,
}

impl<'a> Pick<'a> {
    pub fn all(count: usize) -> Self {
        Self { count, rows: None }
    }

    pub fn some(count: usize, rows: &'a [u32]) -> Self {
        Self { count, rows: Some(rows) }
    }

    pub fn len(&self) -> usize {
        self.rows.map_or(self.count, <[u32]>::len)
    }
}

/// The ranges of consecutive rows among strictly ascending `rows`.
pub fn consecutive_ranges(mut rows: &[u32]) -> impl Iterator<Item = Range<usize>> {
    const STRIDE: usize = 16;
    std::iter::from_fn(move || {
        let first = *rows.first()? as usize;
        // The rows ascend strictly, so if the row at `index` is where it would be without gaps, so are all before it.
        let follows = |index: usize| rows.get(index).is_some_and(|&row| row as usize == first + index);
        let mut length = 1;
        while follows(length + STRIDE - 1) {
            length += STRIDE;
        }
        // Fewer than a stride more follow on. Counting them needs no branch.
        length += (length..length + STRIDE - 1).filter(|&index| follows(index)).count();
        rows = &rows[length..];
        Some(first..first + length)
    })
}
