//! Many indexes searched as one, through posting lists that are joined in memory.
//!
//! A search spends microseconds on each segment, whatever it holds. So after a query has run segment by segment, the
//! lists of its terms are joined and kept in memory. Any later query whose terms are all there runs on one segment.
//! The lists have every row and count that the segments have, so each score keeps its bits.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use quick_cache::sync::Cache;
use quick_cache::{Equivalent, OptionsBuilder, Weighter};
use smallvec::SmallVec;
use tatami_runtime::{Error, Resources, Result, fork};
use tatami_storage::Paged;
use tatami_storage::cache::{self, Reservation};

use super::plan::{QueryPlan, QueryTerm, query_terms};
use super::reader::{SegmentReader, TermLookup};
use super::{Search, Segment};
use crate::layout::{IndexHead, ListJoiner, NormCodes, Norms, TermInfo};
use crate::query::LeafPattern;
use crate::{Index, Query};

/// With fewer segments, a search spends too little on them to be worth a second copy of their lists. A rule of thumb.
const FEWEST_SEGMENTS: usize = 8;
/// Each visit that a search pays to a segment earns the joining of this many bytes of lists. So joining takes at most a
/// few times as long as the visits did, even if no list is ever used again.
const BYTES_PER_VISIT: u64 = 1024;
/// No more is saved up, so that no search waits long for a join.
const MAX_SAVED_BYTES: u64 = 16 << 20;
/// What a list takes beside its bytes, roughly.
const LIST_OVERHEAD: u64 = 256;
/// The lists of one query lie this far apart, in offsets that belong to no file.
const LIST_STRIDE: u64 = 1 << 40;

/// What the searches of some segments share. They must always be given the same segments, one after another.
pub struct JoinedIndex {
    /// It has the head of an index of all the rows, and no body.
    index: Index,
    joiner: ListJoiner,
    /// One list stands in for pages of every segment, so the pages of the process's cache may not push it out.
    lists: Cache<[Box<str>; 2], Arc<JoinedList>, ByBytes>,
    reservation: Reservation,
}

/// Counts the searches of some segments, to say how much may be joined.
#[derive(Default)]
pub struct JoinBudget(AtomicU64);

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

/// The joined lists that one query reads.
pub(super) struct HeldLists<'a> {
    norms: &'a Norms,
    /// Those of the query's terms in their order, and then those of its pairs.
    lists: SmallVec<[Arc<JoinedList>; 6]>,
    pairs: Vec<(ListName<'a>, usize)>,
}

impl JoinBudget {
    /// Counts a search, and says whether it is time to make the [`JoinedIndex`] of its segments.
    pub fn is_worth_joining(&self, segments: &[Segment]) -> bool {
        let rows: u64 = segments.iter().map(|segment| u64::from(segment.index.rows())).sum();
        let norm_bytes = rows * segments.first().map_or(0, |segment| segment.index.spec().fields.len() as u64);
        if segments.len() < FEWEST_SEGMENTS || rows > u32::MAX.into() || norm_bytes > cache::limit() / 16 {
            return false;
        }
        self.earn(segments.len());
        self.spend(norm_bytes.min(MAX_SAVED_BYTES))
    }

    /// One that has saved all that it can.
    #[cfg(test)]
    pub(crate) fn full() -> Self {
        Self(MAX_SAVED_BYTES.into())
    }

    fn earn(&self, visits: usize) {
        self.0.update(Relaxed, Relaxed, |saved| MAX_SAVED_BYTES.min(saved + visits as u64 * BYTES_PER_VISIT));
    }

    fn spend(&self, bytes: u64) -> bool {
        self.0.try_update(Relaxed, Relaxed, |saved| saved.checked_sub(bytes)).is_ok()
    }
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
        let terms = query_terms(query.root());
        let plan = QueryPlan::new(query.root(), &terms);
        let mut held = HeldLists { norms: self.joiner.norms(), lists: SmallVec::new(), pairs: Vec::new() };
        let _delay = fork::delay();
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

    /// Joins the lists that `search`, which covers the segments, needs and that are not here yet. It does nothing if
    /// the budget or the cache has no room for all of them.
    pub fn learn(&self, search: &Search, budget: &JoinBudget) -> Result<()> {
        let readers = &search.readers;
        budget.earn(readers.len());
        let Some(missing) = self.missing_lists(search)? else { return Ok(()) };
        let bytes: u64 = missing.iter().flat_map(MissingList::ranges).map(|(_, range)| range.end - range.start).sum();
        let room = self.reservation.room();
        let is_at_hand = |(segment, range): (usize, Range<u64>)| {
            let reader: &SegmentReader = &readers[segment];
            !reader.segment.index.paged().is_remote() || reader.view.is_loaded(&[range])
        };
        if bytes > room / 2 || !missing.iter().flat_map(MissingList::ranges).all(is_at_hand) || !budget.spend(bytes) {
            return Ok(());
        }
        for list in &missing {
            let joined = Arc::new(self.join(list, readers)?);
            let _delay = fork::delay();
            self.lists.set_capacity(room);
            self.lists.insert(list.name.0.map(Box::from), joined);
            self.reservation.resize(self.lists.weight());
        }
        Ok(())
    }

    /// `None` if the query cannot run on joined lists.
    fn missing_lists<'q>(&self, search: &Search<'q>) -> Result<Option<Vec<MissingList<'q>>>> {
        let readers = &search.readers;
        let terms = query_terms(search.query.root());
        let mut missing = Vec::new();
        let mut wants_positions = vec![false; terms.len()];
        for (words, term_indexes) in phrases_of(&search.plan) {
            if readers.iter().any(|reader| reader.segment.index.needs_text()) {
                return Ok(None);
            }
            let mut pairs = Vec::new();
            for pair in words.windows(2) {
                let name = ListName([&pair[0], &pair[1]]);
                if let Some(known) = self.get(name) {
                    pairs.push(known.content);
                    continue;
                }
                let found = readers.iter().map(|reader| reader.look_up_pair(&pair[0], &pair[1]));
                let list = MissingList::new(name, found.collect::<Result<Vec<_>>>()?.iter().map(Option::as_ref), false);
                pairs.push(list.content);
                missing.push(list);
            }
            let Some(needs_positions) = needs_positions(pairs.into_iter()) else { return Ok(None) };
            term_indexes.iter().for_each(|&term| wants_positions[term] |= needs_positions);
        }
        for (at, (term, with_positions)) in terms.iter().zip(wants_positions).enumerate() {
            let QueryTerm::Exact(term) = term else { return Ok(None) };
            let name = ListName([term, ""]);
            if self.get(name).is_none_or(|known| with_positions && !known.has_positions) {
                missing.push(MissingList::new(
                    name,
                    readers.iter().map(|reader| Some(&reader.lookups[at])),
                    with_positions,
                ));
            }
        }
        Ok(Some(missing))
    }

    fn join(&self, list: &MissingList, readers: &[SegmentReader]) -> Result<JoinedList> {
        let mut bytes = Vec::new();
        let mut content = list.content;
        if !list.parts.is_empty() {
            let part = |&(segment, info): &(usize, TermInfo)| {
                let reader: &SegmentReader = &readers[segment];
                reader.resources.cancel.check()?;
                let positions = list.with_positions.then(|| reader.bytes(info.positions_range())).transpose()?;
                Ok((segment, reader.posting_list(info)?, positions))
            };
            content = Content::Rows(self.joiner.join(list.parts.iter().map(part), &mut bytes)?);
            bytes.shrink_to_fit();
        }
        Ok(JoinedList { content, bytes, has_positions: list.with_positions })
    }

    #[inline]
    fn get(&self, name: ListName) -> Option<Arc<JoinedList>> {
        let _delay = fork::delay();
        self.lists.get(&name)
    }
}

/// A list that is yet to be joined.
struct MissingList<'a> {
    name: ListName<'a>,
    content: Content,
    /// Each segment that has rows of it, and where.
    parts: Vec<(usize, TermInfo)>,
    with_positions: bool,
}

impl<'a> MissingList<'a> {
    /// `lookups` has one for each segment, or `None` if that keeps no track of the list.
    fn new<'l>(
        name: ListName<'a>,
        lookups: impl ExactSizeIterator<Item = Option<&'l TermLookup>>,
        with_positions: bool,
    ) -> Self {
        let segments = lookups.len();
        let mut tracked = 0;
        let mut parts = Vec::new();
        for (segment, lookup) in lookups.enumerate() {
            tracked += usize::from(lookup.is_some());
            if let Some(TermLookup::Term(info)) = lookup {
                parts.push((segment, *info));
            }
        }
        let content = match parts.first() {
            _ if tracked == 0 => Content::Untracked,
            _ if tracked < segments => Content::PartlyTracked,
            Some(&(_, info)) => Content::Rows(info),
            None => Content::NoRows,
        };
        if tracked < segments {
            parts.clear();
        }
        Self { name, content, parts, with_positions }
    }

    /// What joining it reads of each segment.
    fn ranges(&self) -> impl Iterator<Item = (usize, Range<u64>)> {
        self.parts.iter().map(|(segment, info)| {
            let last = if self.with_positions { info.positions_range() } else { info.postings_range() };
            (*segment, info.offset..last.end)
        })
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

impl HeldLists<'_> {
    /// `None` for a pair that is not kept track of.
    fn lookup(&self, at: usize) -> Option<TermLookup> {
        match self.lists[at].content {
            Content::NoRows => Some(TermLookup::Missing),
            Content::Rows(info) => Some(TermLookup::Term(TermInfo { offset: at as u64 * LIST_STRIDE, ..info })),
            Content::Untracked | Content::PartlyTracked => None,
        }
    }

    pub(super) fn look_up_pair(&self, first: &str, second: &str) -> Option<TermLookup> {
        self.lookup(self.pairs.iter().find(|(name, _)| name.0 == [first, second])?.1)
    }

    /// The bytes at a range that one of its look-ups gave.
    #[inline]
    pub(super) fn bytes(&self, range: Range<u64>) -> Result<&[u8]> {
        let within = (range.start % LIST_STRIDE) as usize..(range.end % LIST_STRIDE) as usize;
        let list = self.lists.get((range.start / LIST_STRIDE) as usize);
        list.and_then(|list| list.bytes.get(within)).ok_or_else(|| Error::internal("a read past a joined list"))
    }

    pub(super) fn norm_codes(&self, field: usize) -> NormCodes<'_> {
        self.norms.field(field)
    }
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
