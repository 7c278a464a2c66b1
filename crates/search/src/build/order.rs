//! Putting terms in order, mostly by comparing integers.

#![expect(clippy::cast_possible_truncation, reason = "a key packs a term's beginning and an index")]

use tatami_runtime::Result;

/// How much of a term is in its key.
const KEY_BYTES: usize = 12;

/// The first bytes of a term, then the index of whatever has that term. Terms hold no zero byte, so keys order as
/// their terms do, unless [`TermKey::is_tied_with`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct TermKey(u128);

impl TermKey {
    /// After every term, since no UTF-8 has this byte.
    const END: Self = Self(u128::MAX);

    /// The key of the first `length` of `bytes`. It is quicker when there are sixteen bytes to read.
    #[inline]
    pub fn new(bytes: &[u8], length: usize, index: usize) -> Self {
        let first = bytes.first_chunk().copied().unwrap_or_else(|| {
            let mut padded = [0; 16];
            padded[..bytes.len()].copy_from_slice(bytes);
            padded
        });
        Self(u128::from_be_bytes(first) & !(u128::MAX >> (8 * length.min(KEY_BYTES))) | index as u128)
    }

    #[inline]
    pub fn index(self) -> usize {
        self.0 as u32 as usize
    }

    #[inline]
    pub fn starts_like(self, other: Self) -> bool {
        self.0 >> 32 == other.0 >> 32
    }

    /// Whether the term may go on after the key.
    #[inline]
    pub fn is_cut(self) -> bool {
        (self.0 >> 32) as u8 != 0
    }

    /// Whether only the rest of the two terms can order them.
    #[inline]
    fn is_tied_with(self, other: Self) -> bool {
        self.starts_like(other) & self.is_cut()
    }
}

/// Something that goes through terms in ascending order.
pub(super) trait TermSource {
    /// The current term; `None` after the last.
    fn term(&self) -> Option<&[u8]>;

    fn key(&self, index: usize) -> Option<TermKey> {
        self.term().map(|term| TermKey::new(term, term.len(), index))
    }
}

/// Goes through the terms of several sources together.
pub(super) struct Tournament<S> {
    sources: Vec<S>,
    /// A binary tree whose root is at 1 and whose leaves are the second half. Each node is its lesser child.
    tree: Vec<TermKey>,
    end: Vec<u8>,
    term: Vec<u8>,
}

impl<S: TermSource> Tournament<S> {
    /// It stops before the term `end`.
    pub fn new(sources: Vec<S>, end: &[u8]) -> Self {
        let tree = vec![TermKey::END; 2 * sources.len().max(1)];
        let mut tournament = Self { sources, tree, end: end.to_vec(), term: Vec::new() };
        (0..tournament.sources.len()).for_each(|index| tournament.replay(index));
        tournament
    }

    /// Calls `take` to move on each source that is at the least term, in order, until none is. Returns that term.
    #[inline]
    pub fn next(&mut self, mut take: impl FnMut(&[u8], &mut S) -> Result<()>) -> Result<Option<&[u8]>> {
        let first = self.tree[1];
        let least = self.sources.get(first.index()).and_then(S::term);
        let Some(least) = least.filter(|&least| least < &self.end[..]) else { return Ok(None) };
        least.clone_into(&mut self.term);
        loop {
            let index = self.tree[1].index();
            take(&self.term, &mut self.sources[index])?;
            self.replay(index);
            let next = self.tree[1];
            let is_same = || self.sources.get(next.index()).and_then(S::term) == Some(&self.term);
            if !next.starts_like(first) || (first.is_cut() && !is_same()) {
                return Ok(Some(&self.term));
            }
        }
    }

    #[inline]
    fn replay(&mut self, index: usize) {
        let mut node = self.sources.len() + index;
        let mut winner = self.sources[index].key(index).unwrap_or(TermKey::END);
        self.tree[node] = winner;
        while node > 1 {
            let rival = self.tree[node ^ 1];
            winner = if winner.is_tied_with(rival) { self.break_tie(winner, rival) } else { winner.min(rival) };
            node /= 2;
            self.tree[node] = winner;
        }
    }

    #[cold]
    fn break_tie(&self, a: TermKey, b: TermKey) -> TermKey {
        std::cmp::min_by_key(a, b, |key| (self.sources.get(key.index()).and_then(S::term), *key))
    }
}
