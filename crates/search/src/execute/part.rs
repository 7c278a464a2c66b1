//! One file's share of a search: where the query's words are in it, and which of its bytes each step will read.

use std::ops::Range;

use smallvec::SmallVec;
use tatami_runtime::{Resources, Result};
use tatami_storage::View;

use super::Segment;
use super::expansion::{Expansion, MAX_PREFIX_TERMS};
use super::footprint::Footprint;
use super::matcher::Context;
use super::plan::{Key, Plan};
use crate::layout::{Dictionary, Entry, List, Part as Section};
use crate::query::Pattern;
use crate::vector::Mask;

pub(super) enum Found {
    Nowhere,
    Stored(Entry),
    /// A prefix of several terms.
    Expanded(Box<Expansion>),
}

impl Found {
    /// How many rows have the word.
    pub(super) fn rows(&self) -> u32 {
        match self {
            Self::Nowhere => 0,
            Self::Stored(entry) => entry.rows,
            Self::Expanded(expansion) => expansion.union.len(),
        }
    }
}

pub(super) struct Part<'a> {
    pub segment: &'a Segment<'a>,
    pub view: View,
    /// For each of the query's words.
    pub found: SmallVec<[Found; 3]>,
}

impl<'a> Part<'a> {
    pub(super) fn new(segment: &'a Segment<'a>) -> Self {
        Self { segment, view: segment.index.paged().view(), found: SmallVec::new() }
    }

    fn dictionary(&self) -> Dictionary<'_> {
        Dictionary::new(&self.segment.index.layout, &self.view)
    }

    /// The rows that may match, if not all.
    pub(super) fn allowed(&self) -> Option<Mask<'a>> {
        self.segment.allowed.map(|words| Mask::of(bytemuck::cast_slice(words)))
    }

    /// False if the file has none of the words, or allows no row.
    pub(super) fn may_match(&self) -> bool {
        self.found.iter().any(|found| found.rows() > 0)
            && self.segment.allowed.is_none_or(|words| words.iter().any(|&word| word != 0))
    }

    pub(super) fn look_up(&mut self, keys: &[Key], footprint: &mut Footprint) -> Result<()> {
        footprint.begin_file();
        let (dictionary, mut room) = (Dictionary::new(&self.segment.index.layout, &self.view), MAX_PREFIX_TERMS);
        for &key in keys {
            self.found.push(match key {
                Key::Term(term) => dictionary.find(term.as_bytes())?.map_or(Found::Nowhere, Found::Stored),
                Key::Prefix(prefix, stem) => match Expansion::new(dictionary, prefix, stem, &mut room)? {
                    Expansion { entries, .. } if entries.is_empty() => Found::Nowhere,
                    Expansion { entries, .. } if entries.len() == 1 => Found::Stored(entries[0]),
                    expansion => {
                        footprint.add(&expansion, self.segment.index.rows())?;
                        Found::Expanded(Box::new(expansion))
                    }
                },
            });
        }
        Ok(())
    }

    pub(super) fn unite_prefixes(&mut self, context: &Context) -> Result<()> {
        let mut all = std::mem::take(&mut self.found);
        for found in &mut all {
            if let Found::Expanded(expansion) = found {
                expansion.unite(self, context)?;
            }
        }
        self.found = all;
        Ok(())
    }

    /// Where the list of `first` followed by `second` is, or `None` if the index keeps no track of this pair.
    pub(super) fn pair(&self, first: &str, second: &str) -> Result<Option<Found>> {
        let key = self.segment.index.layout.common.key(first, second);
        key.map(|key| Ok(self.dictionary().find(&key)?.map_or(Found::Nowhere, Found::Stored))).transpose()
    }

    #[inline]
    pub(super) fn list(&self, entry: Entry) -> Result<List<'_>> {
        List::read(self.view.get(entry.postings_range())?, entry, self.segment.index.layout.shape)
    }

    /// What [`Part::look_up`] and [`Part::pair`] will read.
    pub(super) fn dictionary_ranges(&self, keys: &[Key], plan: &Plan) -> Vec<Range<u64>> {
        let (dictionary, mut ranges) = (self.dictionary(), Vec::new());
        for &key in keys {
            let (prefix, term) = match key {
                Key::Term(term) => (None, Some(term)),
                Key::Prefix(prefix, stem) => (Some(prefix), stem),
            };
            ranges.extend(prefix.into_iter().flat_map(|prefix| dictionary.ranges(prefix.as_bytes(), true)));
            ranges.extend(term.into_iter().flat_map(|term| dictionary.ranges(term.as_bytes(), false)));
        }
        plan.visit_leaves(&mut |leaf, _| {
            if let Pattern::Phrase(terms) = &leaf.pattern {
                let keys = terms.windows(2).filter_map(|pair| self.segment.index.layout.common.key(&pair[0], &pair[1]));
                ranges.extend(keys.flat_map(|key| dictionary.ranges(&key, false)));
            }
        });
        ranges
    }

    /// What [`Part::unite_prefixes`] will read, and the lengths, which spares a search of prefixes alone a round trip.
    pub(super) fn prefix_ranges(&self) -> Vec<Range<u64>> {
        let mut ranges = Vec::new();
        for found in &self.found {
            if let Found::Expanded(expansion) = found {
                ranges.extend(expansion.entries.iter().map(Entry::postings_range));
                ranges.push(self.segment.index.layout.range(Section::Lengths));
            }
        }
        ranges
    }

    /// What matching will read, and scoring if `scored`.
    pub(super) fn list_ranges(&self, plan: &Plan, scored: bool) -> Vec<Range<u64>> {
        let mut ranges = Vec::new();
        if !self.may_match() {
            return ranges;
        }
        plan.visit_leaves(&mut |leaf, words| {
            if words.iter().any(|&word| self.found[word].rows() == 0) {
                return;
            }
            let mut needs_positions = false;
            if let Pattern::Phrase(terms) = &leaf.pattern {
                // A pair that cannot be looked up now will fail again, and be reported, when it is needed.
                let pairs = terms.windows(2).filter_map(|pair| self.pair(&pair[0], &pair[1]).ok().flatten());
                for pair in pairs {
                    let Found::Stored(entry) = pair else { return };
                    ranges.push(entry.postings_range());
                    if terms.len() == 2 {
                        return;
                    }
                }
                needs_positions = true;
            }
            for &word in words {
                if let Found::Stored(entry) = &self.found[word] {
                    ranges.push(entry.postings_range());
                    ranges.extend(needs_positions.then(|| entry.positions_range()));
                }
            }
        });
        ranges.extend(scored.then(|| self.segment.index.layout.range(Section::Lengths)));
        ranges
    }
}

/// Loads these ranges of the remote files among `parts`, all in one round trip.
#[inline]
pub(super) fn fetch(parts: &[Part], resources: &Resources, ranges: impl Fn(&Part) -> Vec<Range<u64>>) -> Result<()> {
    let remote = parts.iter().filter(|part| part.segment.index.paged().is_remote());
    let missing: Vec<_> =
        remote.map(|part| (part, ranges(part))).filter(|(part, all)| !part.view.is_loaded(all)).collect();
    if let Some((first, _)) = missing.first() {
        let resources = first.segment.index.paged().io_resources(resources);
        resources.map(missing, |(part, ranges)| part.view.prefetch(&ranges))?;
    }
    Ok(())
}
