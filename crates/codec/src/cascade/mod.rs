//! Choosing an encoding by trial, and finding it again.
//!
//! A column is shredded to streams of numbers and of strings. An encoding takes a whole stream, page by page, and
//! either writes it out or turns it into simpler streams, which get trials of their own. The resulting tree is written
//! once, to the shared piece; a page is only the bytes of the tree's nodes, in the same order.

pub mod blocks;
pub mod dictionary;
pub mod runs;
mod stream;
mod trial;

use std::hash::Hash;
use std::ops::Range;

use tatami_runtime::Result;

pub use stream::{Sink, Stream};
pub use trial::{Context, Job, Offer, Width, encode};

use crate::wire::{Input, damaged, ensure};

/// The most nodes in the tree of one stream; the writer makes far fewer.
const MAX_NODES: usize = 512;

/// What streams are made of: `i64` or `&[u8]`.
pub trait Value: Copy + Ord + Hash {
    /// A node of the tree, opened for reading.
    type Reader;

    /// Every encoding, in the order they are tried.
    fn encodings() -> impl Iterator<Item = Encoding<Self>>;

    /// The plain size.
    fn bytes(self) -> usize;

    /// If it is short enough, two words that tell it from every other value of its size.
    fn words(self) -> Option<[u64; 2]>;
}

/// A line of the table of encodings.
pub struct Encoding<T: Value> {
    /// What stands for it in the shared piece.
    pub id: u8,
    pub name: &'static str,
    /// What slow reading counts for in a trial: bits for each value, and a share of the encoded size.
    pub toll: (f64, f64),
    /// Enters the trial, if the encoding suits the values.
    pub offer: for<'a> fn(Job<'a, T>) -> Result<Option<Offer<'a>>>,
    /// Reads what the encoding put in the shared piece.
    pub open: fn(&mut Opening) -> Result<T::Reader>,
}

/// A shared piece being read.
pub struct Opening<'a> {
    pub input: Input<'a>,
    /// Of the whole chunk.
    pub raw_bytes: usize,
    pub names: Vec<&'static str>,
    pub memory: usize,
    /// How many bytes of the annex are spoken for.
    annexed: usize,
    depth: usize,
    nodes: usize,
}

impl<'a> Opening<'a> {
    pub fn new(shared: &'a [u8], raw_bytes: usize) -> Self {
        Self { input: Input::new(shared), raw_bytes, names: Vec::new(), memory: 0, annexed: 0, depth: 0, nodes: 0 }
    }

    /// Opens the next node, with all beneath it.
    pub fn node<T: Value>(&mut self) -> Result<T::Reader> {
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

/// The stretches of neighbours among strictly ascending rows.
pub fn stretches(mut rows: &[u32]) -> impl Iterator<Item = Range<usize>> {
    const STRIDE: usize = 16;
    std::iter::from_fn(move || {
        let first = *rows.first()? as usize;
        let follows = |place: usize| rows.get(place).is_some_and(|&row| row as usize == first + place);
        let mut length = 1;
        while follows(length + STRIDE - 1) {
            length += STRIDE;
        }
        // The rows that follow on are the first so many, so counting them needs no branch.
        length += (length..length + STRIDE - 1).filter(|&place| follows(place)).count();
        rows = &rows[length..];
        Some(first..first + length)
    })
}
