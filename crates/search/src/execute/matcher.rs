//! The two things that every part of a query can do: list its rows, and say which of some given rows it has.

use std::ops::Range;

use fearless_simd::Level;
use tatami_runtime::{Cancel, Result};

use super::collector::Collector;
use super::group::Group;
use super::phrase::Phrase;
use super::prefix::Prefix;
use super::scoring::Scoring;
use super::word::Word;
use crate::vector::{Batch, Mask};

/// The most rows that a scan is asked for at a time. Their batch fits the CPU's first two caches.
pub(super) const LARGEST_STEP: usize = 4096;

/// What stays the same while one file is searched.
#[derive(Clone, Copy)]
pub(super) struct Context<'a> {
    pub level: Level,
    pub cancel: &'a Cancel,
    pub rows: u32,
    /// Without it, a row that matches gets any positive score.
    pub scoring: Option<&'a Scoring<'a>>,
}

impl Context<'_> {
    pub(super) fn unscored(&self) -> Self {
        Self { scoring: None, ..*self }
    }
}

/// Which rows a scan is for.
#[derive(Clone)]
pub(super) struct Ask<'a> {
    pub rows: Range<u32>,
    /// A row that scores less may be left out.
    pub floor: f32,
    /// About how many rows to look at before returning.
    pub limit: usize,
    /// A row that fails one of these must be left out.
    pub masks: &'a [Mask<'a>],
    /// Common words whose scores will be added. The floor allows for their best; where they score less, it rises.
    pub helpers: &'a [&'a Word<'a>],
}

impl<'a> Ask<'a> {
    /// For all the rows that pass `masks`.
    pub(super) fn all(rows: Range<u32>, masks: &'a [Mask<'a>]) -> Self {
        Self { rows, floor: 0.0, limit: LARGEST_STEP, masks, helpers: &[] }
    }
}

pub(super) enum Matcher<'a> {
    Word(Word<'a>),
    Phrase(Phrase<'a>),
    Prefix(Prefix<'a>),
    Group(Group<'a>),
}

impl<'a> Matcher<'a> {
    /// No row scores more.
    pub(super) fn bound(&self) -> f32 {
        match self {
            Self::Word(word) => word.bound,
            Self::Phrase(phrase) => phrase.bound,
            Self::Prefix(prefix) => prefix.bound,
            Self::Group(group) => group.rest[0],
        }
    }

    /// At least `rows` rows score this much.
    pub(super) fn reached_by(&self, rows: usize) -> f32 {
        match self {
            Self::Word(word) => word.reached_by(rows),
            Self::Phrase(_) | Self::Prefix(_) => 0.0,
            Self::Group(group) => group.reached_by(rows),
        }
    }

    /// No more rows match.
    pub(super) fn most_rows(&self) -> u64 {
        match self {
            Self::Word(word) => word.list.entry.rows.into(),
            Self::Phrase(phrase) => phrase.lead().list.entry.rows.into(),
            Self::Prefix(prefix) => prefix.most_rows(),
            Self::Group(group) => group.most_rows,
        }
    }

    /// The bitmap of exactly the rows that match, if the index has one.
    pub(super) fn bitmap(&self) -> Option<Mask<'a>> {
        match self {
            Self::Word(word) if word.is_whole() => word.dense().map(|dense| dense.mask()),
            Self::Prefix(prefix) => prefix.bitmap(),
            _ => None,
        }
    }

    /// Puts the first matching rows that were asked for in `out`, with their scores. Returns the row to go on from.
    pub(super) fn scan(&self, context: &Context, ask: &Ask, out: &mut Batch) -> Result<u32> {
        match self {
            Self::Word(word) => word.scan(context, ask, out),
            Self::Phrase(phrase) => phrase.scan(context, ask, out),
            Self::Prefix(prefix) => Ok(prefix.scan(context, ask, out)),
            Self::Group(group) => group.scan(context, ask, out),
        }
    }

    /// Puts those of the ascending `rows` that match in `out`, with their slots and scores.
    pub(super) fn probe(&self, context: &Context, rows: &[u32], out: &mut Batch) -> Result<()> {
        match self {
            Self::Word(word) => word.probe(context, rows, out),
            Self::Phrase(phrase) => phrase.probe(context, rows, out),
            Self::Prefix(prefix) => prefix.probe(context, rows, out),
            Self::Group(group) => group.probe(context, rows, 0.0, out),
        }
    }

    /// Shows all the matching rows that were asked for to `visit`, a batch at a time.
    pub(super) fn for_each(
        &self,
        context: &Context,
        mut ask: Ask,
        mut visit: impl FnMut(&mut Batch) -> Result<()>,
    ) -> Result<()> {
        let mut batch = Batch::new();
        while !ask.rows.is_empty() {
            context.cancel.check()?;
            ask.rows.start = self.scan(context, &ask, &mut batch)?;
            visit(&mut batch)?;
        }
        Ok(())
    }

    /// Gives `collector` every row that passes `masks` and may be among the best.
    pub(super) fn collect(self, context: &Context, masks: &[Mask], collector: &mut Collector) -> Result<()> {
        if self.word_to_peel(context).is_some() {
            return self.collect_peeling(context, masks, collector);
        }
        self.collect_whole(context, masks, collector)
    }

    pub(super) fn collect_whole(&self, context: &Context, masks: &[Mask], collector: &mut Collector) -> Result<()> {
        match self {
            Self::Group(group) if group.required == 0 => group.collect_union(context, masks, collector),
            _ => collector.drain(context, masks, self.bound(), |ask, out| self.scan(context, ask, out)),
        }
    }
}
