//! Ranks queries such as `+the rare` and `+(a rare) +(the odd)`, whose best rows no one required clause points to.
//!
//! The rows of the rarest word are scored first. All others lack that word, so they are searched by the query without
//! it, which has a lower bound. After a few words, the bound is usually below the k-th score.

use tatami_runtime::Result;

use super::collector::Collector;
use super::group::Group;
use super::matcher::{Context, Matcher};
use super::word::Word;
use crate::vector::{Batch, Buffer, Mask, scatter};

/// A word is peeled off if the query would otherwise list this many times its rows...
const LEAST_SAVING: u64 = 3;
/// ...and at least this many rows, and one in this many of the file's: a bitmap of those has to be cleared.
const FEWEST_ROWS: u64 = 512;
/// Each peeling rebuilds the matcher, so a query of thousands of words gives up.
const MOST_PEELED: usize = 32;

impl<'a> Matcher<'a> {
    pub(super) fn word_to_peel(&self, context: &Context) -> Option<&Word<'a>> {
        let Self::Group(group) = self else { return None };
        // A union is led by its rarest words anyway.
        if group.required == 0 || group.most_rows < FEWEST_ROWS.max(u64::from(context.rows) / FEWEST_ROWS) {
            return None;
        }
        self.rarest_word().filter(|word| u64::from(word.list.entry.rows) * LEAST_SAVING <= group.most_rows)
    }

    fn rarest_word(&self) -> Option<&Word<'a>> {
        match self {
            Self::Word(word) => Some(word).filter(|word| word.is_whole()),
            Self::Group(group) => group.clauses[..group.scoring]
                .iter()
                .filter_map(Self::rarest_word)
                .min_by_key(|word| word.list.entry.rows),
            Self::Phrase(_) | Self::Prefix(_) => None,
        }
    }

    pub(super) fn collect_peeling(
        mut self,
        context: &Context,
        masks: &[Mask],
        collector: &mut Collector,
    ) -> Result<()> {
        let words = context.rows.div_ceil(64) as usize;
        let (mut seen, mut peeled_rows) = (Buffer::<u64>::zeroed(words), 0);
        for _ in 0..MOST_PEELED {
            let Some(word) = self.word_to_peel(context) else { break };
            peeled_rows += u64::from(word.list.entry.rows);
            // Where the bound does not fall far enough, peeling must not cost more than the search that it would spare.
            if self.bound() < collector.floor() || peeled_rows > self.most_rows() {
                break;
            }
            let mut listed = Batch::new();
            collector.drain(context, masks, self.bound(), |ask, out| {
                let next = word.list.scan(context.level, ask.rows.clone(), ask.limit, &mut listed)?;
                listed.keep_passing(context.level, Mask::of(bytemuck::cast_slice(&seen[..words])).inverted());
                masks.iter().for_each(|&mask| listed.keep_passing(context.level, mask));
                scatter(listed.rows(), |row, _| seen[row / 64] |= 1 << (row % 64));
                self.probe_reaching(context, listed.rows(), ask.floor, out).map(|()| next)
            })?;
            let list = word.list.identity();
            let Some(rest) = self.without(list) else { return Ok(()) };
            self = rest;
        }
        let unseen = Mask::of(bytemuck::cast_slice(&seen[..words])).inverted();
        self.collect_whole(context, &[masks, &[unseen]].concat(), collector)
    }

    fn probe_reaching(&self, context: &Context, rows: &[u32], floor: f32, out: &mut Batch) -> Result<()> {
        match self {
            Self::Group(group) => group.probe(context, rows, floor, out),
            _ => self.probe(context, rows, out),
        }
    }

    /// The matcher for rows that are not in `list`. It gives them the same scores.
    fn without(self, list: (u64, u64)) -> Option<Self> {
        let group = match self {
            Self::Word(word) if word.list.identity() == list => return None,
            Self::Group(group) => group,
            other => return Some(other),
        };
        let (mut clauses, mut scoring) = (Vec::with_capacity(group.clauses.len()), 0);
        for (at, clause) in group.clauses.into_iter().enumerate() {
            match clause.without(list) {
                Some(clause) => clauses.push(clause),
                None if at < group.required => return None,
                None => continue,
            }
            scoring += usize::from(at < group.scoring);
        }
        Group::of(clauses, group.required, scoring)
    }
}
