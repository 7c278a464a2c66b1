//! Many indexes searched as one, through posting lists that are joined in memory.
//!
//! A search spends microseconds on each segment, whatever it holds. So after a query has run segment by segment, the
//! lists of its terms are joined and kept in memory. Any later query whose terms are all there runs on one segment.
//! The lists have every row and count that the segments have, so each score keeps its bits.

mod budget;
mod held;
mod learn;

use std::sync::Arc;

use quick_cache::sync::Cache;
use quick_cache::{Equivalent, OptionsBuilder, Weighter};
use smallvec::SmallVec;
use tatami_runtime::{Error, Resources, Result, fork};
use tatami_storage::Paged;
use tatami_storage::cache::{self, Reservation};

pub use budget::JoinBudget;
pub(super) use held::HeldLists;

use super::plan::{QueryPlan, QueryTerm, query_terms};
use super::reader::SegmentReader;
use super::{Search, Segment};
use crate::layout::{IndexHead, ListJoiner, TermInfo};
use crate::query::LeafPattern;
use crate::{Index, Query};

/// What a list takes beside its bytes, roughly.
const LIST_OVERHEAD: u64 = 256;

/// What the searches of some segments share. They must always be given the same segments, one after another.
pub struct JoinedIndex {
    /// It has the head of an index of all the rows, and no body.
    index: Index,
    joiner: ListJoiner,
    /// One list stands in for pages of every segment, so the pages of the process's cache may not push it out.
    lists: Cache<[Box<str>; 2], Arc<JoinedList>, ByBytes>,
    reservation: Reservation,
}

/// The two terms of a pair, or one term and an empty text.
#[derive(Clone, Copy, PartialEq, Hash)]
struct ListName<'a>([&'a str; 2]);

/// What the segments have under one name.
struct JoinedList {
    content: Content,
    bytes: Vec<u8>,
    has_positions: bool,
}

#[derive(Clone, Copy)]
enum Content {
    NoRows,
    /// The list, whose offset is 0.
    Rows(TermInfo),
    /// A pair that no segment keeps track of.
    Untracked,
    /// A pair that only some do. They find it quicker by themselves than joined positions would.
    PartlyTracked,
}

impl JoinedIndex {
    /// The index of these segments, which are not none, with no list yet.
    pub fn new(segments: &[Segment], resources: &Resources) -> Result<Self> {
        let heads: Vec<&IndexHead> = segments.iter().map(|segment| &segment.index.layout).collect();
        let norms = segments[0].index.paged().io_resources(resources).map(segments, |segment| segment.index.norms())?;
        // A list must fit in its shard's part of the capacity, so there is one shard.
        let options = OptionsBuilder::new()
            .shards(1)
            .estimated_items_capacity(1024)
            .weight_capacity(cache::limit().max(1024))
            .build();
        let (head, joiner) = ListJoiner::new(&heads, &norms)?;
        Ok(Self {
            index: Index::with_head(head, Paged::from_bytes(&[])?),
            joiner,
            lists: Cache::with_options(
                options.map_err(Error::internal)?,
                ByBytes,
                Default::default(),
                Default::default(),
            ),
            reservation: Reservation::default(),
        })
    }

    /// The one segment that stands for all. Its rows are theirs, one after another.
    pub fn segment<'a>(&'a self, allowed: Option<&'a [u64]>) -> Segment<'a> {
        Segment { index: &self.index, first_row: 0, allowed, text: None }
    }

    /// The search of `query` in [that segment](JoinedIndex::segment), if all the lists that it needs are joined.
    pub fn search<'a>(
        &'a self,
        query: &'a Query,
        segment: &'a Segment,
        resources: &'a Resources,
    ) -> Option<Search<'a>> {
        if has_near_phrase(query) {
            return None;
        }
        let terms = query_terms(query.root());
        let plan = QueryPlan::new(query.root(), &terms);
        let mut held = HeldLists { norms: self.joiner.norms(), lists: SmallVec::new(), pairs: Vec::new() };
        for term in &terms {
            let QueryTerm::Exact(term) = term else { return None };
            held.lists.push(self.get(ListName([term, ""]))?);
        }
        for (words, term_indexes) in phrases_of(&plan) {
            for pair in words.windows(2) {
                let name = ListName([&pair[0], &pair[1]]);
                held.pairs.push((name, held.lists.len()));
                held.lists.push(self.get(name)?);
            }
            let pairs = held.lists[held.lists.len() + 1 - words.len()..].iter().map(|pair| pair.content);
            if needs_positions(pairs)? && !term_indexes.iter().all(|&term| held.lists[term].has_positions) {
                return None;
            }
        }
        let mut reader = SegmentReader::new(segment, resources);
        reader.lookups = (0..terms.len()).filter_map(|term| held.lookup(term)).collect();
        reader.joined = Some(held);
        Some(Search::of_readers(query, plan, terms.len(), vec![reader], resources))
    }

    #[inline]
    fn get(&self, name: ListName) -> Option<Arc<JoinedList>> {
        let _delay = fork::delay();
        self.lists.get(&name)
    }
}

impl Equivalent<[Box<str>; 2]> for ListName<'_> {
    fn equivalent(&self, [first, second]: &[Box<str>; 2]) -> bool {
        self.0 == [&**first, &**second]
    }
}

#[derive(Clone)]
struct ByBytes;

impl<Key> Weighter<Key, Arc<JoinedList>> for ByBytes {
    fn weight(&self, _: &Key, list: &Arc<JoinedList>) -> u64 {
        list.bytes.len() as u64 + LIST_OVERHEAD
    }
}

/// Those may need a segment's text.
fn has_near_phrase(query: &Query) -> bool {
    let mut is_found = false;
    query.root().visit_leaves(&mut |leaf| is_found |= matches!(leaf.pattern, LeafPattern::Near { .. }));
    is_found
}

/// The words of each phrase of a plan, and the indexes of their terms.
fn phrases_of<'q>(plan: &QueryPlan<'q>) -> Vec<(&'q [String], SmallVec<[usize; 3]>)> {
    let mut phrases = Vec::new();
    plan.visit_leaves(&mut |leaf, term_indexes| {
        if let LeafPattern::Phrase(words) = &leaf.pattern {
            phrases.push((&words[..], term_indexes.into()));
        }
    });
    phrases
}

/// Whether a phrase with these pairs reads positions. `None` if it is left to the segments.
fn needs_positions(pairs: impl ExactSizeIterator<Item = Content>) -> Option<bool> {
    let mut needs_positions = pairs.len() > 1;
    for pair in pairs {
        match pair {
            Content::PartlyTracked => return None,
            Content::Untracked => needs_positions = true,
            Content::NoRows | Content::Rows(_) => {}
        }
    }
    Some(needs_positions)
}
