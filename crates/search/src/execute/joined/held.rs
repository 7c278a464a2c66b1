//! Shows the joined lists of one query to its matchers, as if they lay in an index.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;
use tatami_runtime::{Error, Result};

use super::{Content, JoinedList, ListName};
use crate::execute::reader::TermLookup;
use crate::layout::{NormCodes, Norms, TermInfo};

/// The lists of one query lie this far apart, in offsets that belong to no file.
const LIST_STRIDE: u64 = 1 << 40;

/// The joined lists that one query reads.
pub(in crate::execute) struct HeldLists<'a> {
    pub(super) norms: &'a Norms,
    /// Those of the query's terms in their order, and then those of its pairs.
    pub(super) lists: SmallVec<[Arc<JoinedList>; 6]>,
    pub(super) pairs: Vec<(ListName<'a>, usize)>,
}

impl HeldLists<'_> {
    /// `None` for a pair that is not kept track of.
    pub(super) fn lookup(&self, at: usize) -> Option<TermLookup> {
        match self.lists[at].content {
            Content::NoRows => Some(TermLookup::Missing),
            Content::Rows(info) => Some(TermLookup::Term(TermInfo { offset: at as u64 * LIST_STRIDE, ..info })),
            Content::Untracked | Content::PartlyTracked => None,
        }
    }

    pub(in crate::execute) fn look_up_pair(&self, first: &str, second: &str) -> Option<TermLookup> {
        self.lookup(self.pairs.iter().find(|(name, _)| name.0 == [first, second])?.1)
    }

    /// The bytes at a range that one of its look-ups gave.
    #[inline]
    pub(in crate::execute) fn bytes(&self, range: Range<u64>) -> Result<&[u8]> {
        let within = (range.start % LIST_STRIDE) as usize..(range.end % LIST_STRIDE) as usize;
        let list = self.lists.get((range.start / LIST_STRIDE) as usize);
        list.and_then(|list| list.bytes.get(within)).ok_or_else(|| Error::internal("a read past a joined list"))
    }

    pub(in crate::execute) fn norm_codes(&self, field: usize) -> NormCodes<'_> {
        self.norms.field(field)
    }
}
