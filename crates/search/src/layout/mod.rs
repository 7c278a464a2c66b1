//! The bytes of an index. Each structure has its writer and its reader in one file; `docs/index-format.md` describes
//! them all.
//!
//! Readers trust nothing. A read past the end of its bytes gives zeros or an error, and every row that leaves this
//! module has been checked to lie within the index.

mod bounds;
mod bytes;
mod column;
mod dense;
mod dictionary;
mod encoder;
mod head;
mod lengths;
mod list;
mod packing;
mod pairs;
mod positions;
mod sparse;
mod spill;
mod terms;
mod writer;

use tatami_runtime::Error;

pub(crate) use bounds::{B, Bound, Norm};
pub(crate) use dense::Dense;
pub(crate) use dictionary::{Dictionary, Entry};
pub(crate) use head::{Head, Part, WRITER_REVISION};
pub(crate) use lengths::{LengthCodes, Lengths};
pub(crate) use list::{List, Rows, Shape};
pub(crate) use positions::{Positions, Span};
pub(crate) use terms::Terms;
pub(crate) use writer::{EncodedTerms, IndexWriter, TermEncoder};

/// How many postings make a block.
pub(crate) const BLOCK: usize = 64;
/// How many bytes must follow a list, so that whole vectors can be loaded from its end.
pub(crate) const PADDING: usize = 64;

/// Some of a term's occurrences: one entry for each row and field that has the term, ascending by row and then field.
/// An entry may be followed by another of the same row and field, which goes on with it.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Postings<'a> {
    /// Each entry's row.
    pub rows: &'a [u32],
    /// Each entry's field.
    pub fields: &'a [u8],
    /// How often the term occurs in each entry.
    pub counts: &'a [u32],
    /// The ascending positions of one entry after another. They start at 0 in each field, and at most one position is
    /// left unused after a token, to keep a phrase from spanning the gap.
    pub positions: &'a [u32],
}

#[cold]
pub(crate) fn damaged(part: &str) -> Error {
    Error::corrupt(format_args!("the search index is damaged: {part} cannot be right"))
        .with_hint("`tatami index` builds it again")
}

/// The numbers of the set bits, ascending.
pub(crate) fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        bit
    })
}
