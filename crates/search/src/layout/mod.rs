//! The bytes of an index. Each structure has its writer and its reader in one file; `docs/index-format.md` describes
//! them all.
//!
//! - `head`: what is read on opening. `dictionary`: from a term to its posting list.
//! - `list` reads a posting list and `encoder` writes one. Its rows are `sparse` or `dense`; beside them lie its counts,
//!   its `impacts` and its `positions`. Gaps and counts are `ints`: `packed_ints`, or in `rice` codes.
//! - `norms`: the length of each field of each row. `pairs`: posting lists for two common terms in a row.
//! - `writer` writes a whole index from its terms in order, and `terms` reads one back in the same form, each list
//!   through `list_reader`. `joiner` makes one list out of those of several indexes.
//!
//! Readers trust nothing. A read past the end of its bytes gives zeros or an error, and every row that leaves this
//! module has been checked to lie within the index.

mod bytes;
mod dense;
mod dictionary;
mod encoder;
mod head;
mod impacts;
mod ints;
mod joiner;
mod list;
mod list_reader;
mod norms;
mod packed_ints;
mod packing;
mod pairs;
mod positions;
mod rice;
mod sparse;
mod sparse_locate;
mod spill;
mod terms;
mod writer;

use tatami_runtime::{Action, Error, action, message};

pub(crate) use dense::DenseRows;
pub(crate) use dictionary::{TermDictionary, TermInfo};
pub(crate) use head::{BodyRegion, IndexHead, WRITER_REVISION};
pub(crate) use impacts::{B, Impact, Normaliser};
pub(crate) use joiner::ListJoiner;
pub(crate) use list::{IndexShape, PostingList, PostingRows};
pub(crate) use norms::{NormCodes, Norms};
pub(crate) use positions::{PositionSpan, Positions};
pub(crate) use terms::TermStream;
pub(crate) use writer::{EncodedTerms, IndexWriter, TermEncoder};

/// How many postings make a block: the unit that is packed at one width, and skipped by its impact. With 64, one `u64`
/// has a bit for each.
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
    /// A bit for each field whose entries have positions.
    pub positioned: u64,
    /// The ascending positions of one such entry after another. They start at 0 in each field, and at most one position is
    /// left unused after a token, to keep a phrase from spanning the gap.
    pub positions: &'a [u32],
}

#[cold]
pub(crate) fn damaged(what: &str) -> Error {
    Error::corrupt(format_args!("the search index is damaged: {what} cannot be right"))
        .with_hint(message![action(Action::Index), " builds it again"])
}
