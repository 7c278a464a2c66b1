//! Joins the lists of a query that has just run segment by segment.

use std::ops::Range;
use std::sync::Arc;

use tatami_runtime::{Result, fork};

use super::{Content, JoinBudget, JoinedIndex, JoinedList, ListName, has_near_phrase, needs_positions, phrases_of};
use crate::Search;
use crate::execute::plan::{QueryTerm, query_terms};
use crate::execute::reader::{SegmentReader, TermLookup};
use crate::layout::TermInfo;

impl JoinedIndex {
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
        if has_near_phrase(search.query) {
            return Ok(None);
        }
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
