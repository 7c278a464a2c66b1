//! One segment's share of a search: where the query's terms are in it, and which of its bytes each step will read.

use std::ops::Range;

use smallvec::SmallVec;
use tatami_runtime::{Resources, Result};
use tatami_storage::View;

use super::expansion::PrefixExpansion;
use super::joined::HeldLists;
use super::matcher::MatchContext;
use super::plan::{PlanNode, QueryPlan, QueryTerm};
use super::prefix_memory::PrefixMemory;
use super::prefix_words::PrefixWords;
use super::{Needs, Segment};
use crate::layout::{BodyRegion, NormCodes, PostingList, TermDictionary, TermInfo};
use crate::query::{LeafPattern, TermRule};
use crate::simd::RowMask;

/// What a segment's dictionary has for one term, prefix or pair of the query.
pub(super) enum TermLookup {
    Missing,
    /// One posting list. So has a prefix that stands for a single term.
    Term(TermInfo),
    /// A prefix or a fuzzy word of several terms.
    Prefix(Box<PrefixExpansion>),
}

impl TermLookup {
    fn of(info: Option<TermInfo>) -> Self {
        match info {
            Some(info) => Self::Term(info),
            None => Self::Missing,
        }
    }

    /// How many of the segment's rows have it.
    pub(super) fn doc_freq(&self) -> u32 {
        match self {
            Self::Missing => 0,
            Self::Term(info) => info.doc_freq,
            Self::Prefix(expansion) => expansion.union.len(),
        }
    }
}

pub(super) struct SegmentReader<'a> {
    pub segment: &'a Segment<'a>,
    pub view: View,
    pub resources: &'a Resources,
    /// One for each of the [query's terms](super::plan::query_terms), in their order.
    pub lookups: SmallVec<[TermLookup; 3]>,
    /// The lists, if the segment is that of a [`JoinedIndex`](super::JoinedIndex). Its view then has nothing.
    pub joined: Option<HeldLists<'a>>,
}

impl<'a> SegmentReader<'a> {
    pub(super) fn new(segment: &'a Segment<'a>, resources: &'a Resources) -> Self {
        Self { segment, view: segment.index.paged().view(), resources, lookups: SmallVec::new(), joined: None }
    }

    pub(super) fn dictionary(&self) -> TermDictionary<'_> {
        TermDictionary::new(&self.segment.index.layout, &self.view)
    }

    /// The rows that may match, if not all.
    pub(super) fn allowed(&self) -> Option<RowMask<'a>> {
        self.segment.allowed.map(|bitmap| RowMask::of(bytemuck::cast_slice(bitmap)))
    }

    /// False if the segment has none of the terms, or allows no row.
    pub(super) fn may_match(&self) -> bool {
        self.lookups.iter().any(|lookup| lookup.doc_freq() > 0)
            && self.segment.allowed.is_none_or(|bitmap| bitmap.iter().any(|&limb| limb != 0))
    }

    /// Whether one of these terms of the query is in no row.
    pub(super) fn lacks_any(&self, term_indexes: &[usize]) -> bool {
        term_indexes.iter().any(|&term| self.lookups[term].doc_freq() == 0)
    }

    /// The count of a query that is one term in any field, with every row allowed: its document frequency.
    pub(super) fn count_from_dictionary(&self, plan: &QueryPlan) -> Option<u64> {
        match &plan.node {
            PlanNode::Leaf { leaf, term_indexes, .. }
                if leaf.field.is_none() && term_indexes.len() == 1 && self.segment.allowed.is_none() =>
            {
                Some(self.lookups[term_indexes[0]].doc_freq().into())
            }
            _ => None,
        }
    }

    /// Finds each of `terms` in the dictionary.
    pub(super) fn look_up(
        &mut self,
        terms: &[QueryTerm],
        memory: &mut PrefixMemory,
        words: &mut PrefixWords,
    ) -> Result<()> {
        memory.begin_segment();
        for (term_index, &term) in terms.iter().enumerate() {
            let lookup = match term {
                QueryTerm::Exact(term) => TermLookup::of(self.dictionary().find(term.as_bytes())?),
                QueryTerm::Pattern(pattern) | QueryTerm::EachOf(pattern) => {
                    let with_names = matches!(term, QueryTerm::EachOf(_));
                    let expansion = PrefixExpansion::new(self, pattern, with_names, words)?;
                    if expansion.terms.len() <= usize::from(!with_names) {
                        TermLookup::of(expansion.terms.first().copied())
                    } else {
                        memory.add(term_index, &expansion, self.segment.index.rows())?;
                        TermLookup::Prefix(Box::new(expansion))
                    }
                }
            };
            self.lookups.push(lookup);
        }
        Ok(())
    }

    /// Finds the rows of each prefix, which gives its document frequency.
    pub(super) fn unite_prefixes(&mut self, context: &MatchContext) -> Result<()> {
        let mut lookups = std::mem::take(&mut self.lookups);
        for lookup in &mut lookups {
            if let TermLookup::Prefix(expansion) = lookup {
                expansion.unite(self, context)?;
            }
        }
        self.lookups = lookups;
        Ok(())
    }

    /// The list of `first` followed by `second`, or `None` if the index keeps no track of this pair.
    pub(super) fn look_up_pair(&self, first: &str, second: &str) -> Result<Option<TermLookup>> {
        if let Some(joined) = &self.joined {
            return Ok(joined.look_up_pair(first, second));
        }
        let Some(key) = self.segment.index.layout.common.key(first, second) else { return Ok(None) };
        Ok(Some(TermLookup::of(self.dictionary().find(&key)?)))
    }

    #[inline]
    pub(super) fn posting_list(&self, info: TermInfo) -> Result<PostingList<'_>> {
        PostingList::read(self.bytes(info.postings_range())?, info, self.segment.index.layout.shape)
    }

    /// The bytes of a list's postings or positions.
    #[inline]
    pub(super) fn bytes(&self, range: Range<u64>) -> Result<&[u8]> {
        match &self.joined {
            Some(joined) => joined.bytes(range),
            None => self.view.get(range),
        }
    }

    #[inline]
    pub(super) fn norm_codes(&self, field: usize) -> Result<NormCodes<'_>> {
        match &self.joined {
            Some(joined) => Ok(joined.norm_codes(field)),
            None => self.segment.index.norm_codes(&self.view, field),
        }
    }

    /// What [`SegmentReader::look_up`] and [`SegmentReader::look_up_pair`] will read.
    pub(super) fn dictionary_ranges(&self, terms: &[QueryTerm], plan: &QueryPlan) -> Vec<Range<u64>> {
        let dictionary = self.dictionary();
        let mut ranges = Vec::new();
        for &term in terms {
            match term {
                QueryTerm::Exact(term) => ranges.extend(dictionary.ranges(term.as_bytes(), false)),
                QueryTerm::Pattern(pattern) | QueryTerm::EachOf(pattern) if pattern.rule == TermRule::Prefix => {
                    ranges.extend(dictionary.ranges(pattern.word.as_bytes(), true));
                    ranges.extend(pattern.stems.iter().flat_map(|stem| dictionary.ranges(stem.as_bytes(), false)));
                }
                QueryTerm::Pattern(_) | QueryTerm::EachOf(_) => ranges.push(dictionary.whole_range()),
            }
        }
        plan.visit_leaves(&mut |leaf, _| {
            if let LeafPattern::Phrase(terms) = &leaf.pattern {
                let keys = terms.windows(2).filter_map(|pair| self.segment.index.layout.common.key(&pair[0], &pair[1]));
                ranges.extend(keys.flat_map(|key| dictionary.ranges(&key, false)));
            }
        });
        ranges
    }

    /// What [`SegmentReader::unite_prefixes`] will read. With the norms too, a query of prefixes alone needs no more.
    pub(super) fn prefix_ranges(&self) -> Vec<Range<u64>> {
        let mut ranges = Vec::new();
        for lookup in &self.lookups {
            if let TermLookup::Prefix(expansion) = lookup {
                ranges.extend(expansion.terms.iter().map(TermInfo::postings_range));
                ranges.push(self.segment.index.layout.range(BodyRegion::Norms));
            }
        }
        ranges
    }

    /// What the plan's matcher will read for a collector with these needs.
    pub(super) fn matching_ranges(&self, plan: &QueryPlan, needs: Needs) -> Vec<Range<u64>> {
        let mut ranges = Vec::new();
        if !self.may_match() || (needs == Needs::Count && self.count_from_dictionary(plan).is_some()) {
            return ranges;
        }
        plan.visit_leaves(&mut |leaf, term_indexes| {
            if self.lacks_any(term_indexes) {
                return;
            }
            let mut needs_positions =
                matches!(leaf.pattern, LeafPattern::Near { .. } | LeafPattern::PhrasePrefix { .. });
            if let LeafPattern::Phrase(terms) = &leaf.pattern {
                // A pair that cannot be looked up now will fail again, and be reported, when it is needed.
                let pairs = terms.windows(2).filter_map(|pair| self.look_up_pair(&pair[0], &pair[1]).ok().flatten());
                for pair in pairs {
                    let TermLookup::Term(info) = pair else { return };
                    ranges.push(info.postings_range());
                    if terms.len() == 2 {
                        return;
                    }
                }
                needs_positions = true;
            }
            for &term in term_indexes {
                match &self.lookups[term] {
                    TermLookup::Term(info) => {
                        ranges.push(info.postings_range());
                        ranges.extend(needs_positions.then(|| info.positions_range()));
                    }
                    TermLookup::Prefix(expansion) if needs_positions => {
                        ranges.extend(expansion.terms.iter().map(TermInfo::positions_range));
                    }
                    TermLookup::Prefix(_) | TermLookup::Missing => {}
                }
            }
        });
        if needs == Needs::Scores {
            ranges.push(self.segment.index.layout.range(BodyRegion::Norms));
        }
        ranges
    }
}

/// Loads these ranges of the remote segments among `readers`, side by side. Local ones are read as they are touched.
#[inline]
pub(super) fn fetch(
    readers: &[SegmentReader],
    resources: &Resources,
    ranges: impl Fn(&SegmentReader) -> Vec<Range<u64>>,
) -> Result<()> {
    let missing: Vec<_> = readers
        .iter()
        .filter(|reader| reader.segment.index.paged().is_remote())
        .map(|reader| (reader, ranges(reader)))
        .filter(|(reader, ranges)| !reader.view.is_loaded(ranges))
        .collect();
    if let Some((first, _)) = missing.first() {
        let resources = first.segment.index.paged().io_resources(resources);
        resources.map(missing, |(reader, ranges)| reader.view.prefetch(&ranges))?;
    }
    Ok(())
}
