//! Combines runs by term, a range of terms to a task.

use std::sync::Arc;

use tatami_runtime::{Cancel, Resources, Result, Unit};

use super::budget::Budget;
use super::order::Tournament;
use super::page::{Occurrence, PositionPacking};
use super::postings::Grouper;
use super::run::{InvertedRun, LARGE_PAGE, OpenRun, RunChunk, RunChunkWriter, RunCursor};
use super::store::RunStore;
use crate::layout::IndexWriter;

/// So many ranges for each thread even out their different costs. A rule of thumb.
const RANGES_PER_THREAD: usize = 16;
/// Every range decodes a page of each run that it partly wastes, so a smaller one is not worth a task. A rule of thumb.
const MIN_RANGE_TOKENS: usize = 64 << 10;

/// Terms from one, up to but not including another.
pub(super) struct TermRange {
    pub from: Vec<u8>,
    pub to: Vec<u8>,
}

impl TermRange {
    /// The ranges before, between and after these ascending terms.
    pub fn between(splits: Vec<Vec<u8>>) -> Vec<Self> {
        let mut from = Vec::new();
        // No UTF-8 has this byte, so it comes after every term.
        let ends = splits.into_iter().chain([vec![0xff]]);
        ends.map(|to| Self { from: std::mem::replace(&mut from, to.clone()), to }).collect()
    }
}

/// Gives `writer` every term of the runs, which are in the order of their text.
pub(super) fn write_index(
    mut runs: Vec<InvertedRun>,
    fields: usize,
    writer: &mut IndexWriter<'_>,
    store: &Arc<RunStore>,
    budget: &Budget,
    resources: &Resources,
) -> Result<()> {
    while runs.len() > budget.fan_in {
        runs = reduce(runs, store, budget, resources)?;
    }
    let merger = RunMerger::open(runs, store, resources)?;
    let ranges = merger.ranges(budget);
    resources.begin("Writing the index", Some(ranges.len() as u64), Unit::Items);
    let encoder = writer.encoder();
    let tasks = ranges.into_iter().map(move |range| Ok((range, encoder.clone())));
    for encoded in resources.stream(tasks, move |(range, encoder)| {
        let mut grouper = Grouper::new(encoder, PositionPacking::new(fields));
        merger.read(&range, &mut grouper)?;
        Ok(grouper.finish())
    }) {
        writer.append(encoded?)?;
        resources.advance(1);
    }
    Ok(())
}

/// Joins neighbouring runs, until few enough are left or each has been joined once.
fn reduce(
    runs: Vec<InvertedRun>,
    store: &Arc<RunStore>,
    budget: &Budget,
    resources: &Resources,
) -> Result<Vec<InvertedRun>> {
    let mut reduced = Vec::new();
    let mut runs = runs.into_iter();
    while runs.len() > 1 && reduced.len() + runs.len() > budget.fan_in {
        let surplus = reduced.len() + runs.len() - budget.fan_in;
        let neighbours: Vec<InvertedRun> = runs.by_ref().take(budget.fan_in.min(surplus + 1)).collect();
        let first_row = neighbours[0].first_row;
        let merger = RunMerger::open(neighbours, store, resources)?;
        let chunks = resources.map(merger.ranges(budget), |range| {
            let mut chunk = RunChunkWriter::default();
            chunk.begin(first_row, LARGE_PAGE);
            let mut joiner = Joiner { chunk, chunk_bytes: 4 * budget.range_tokens, store, chunks: Vec::new() };
            merger.read(&range, &mut joiner)?;
            joiner.chunks.push(joiner.chunk.finish(store)?);
            Ok(joiner.chunks)
        })?;
        reduced.push(InvertedRun { first_row, chunks: chunks.into_iter().flatten().collect() });
    }
    reduced.extend(runs);
    Ok(reduced)
}

/// Takes terms in ascending order, each with its occurrences in the order of the text.
trait TermSink {
    fn add(&mut self, term: &[u8], occurrences: &[Occurrence]) -> Result<()>;
    fn end_term(&mut self, term: &[u8]);
}

impl TermSink for Grouper {
    #[inline]
    fn add(&mut self, _: &[u8], occurrences: &[Occurrence]) -> Result<()> {
        Grouper::add(self, occurrences);
        Ok(())
    }

    fn end_term(&mut self, term: &[u8]) {
        Grouper::end_term(self, term);
    }
}

/// Writes a range of a joined run.
struct Joiner<'a> {
    chunk: RunChunkWriter,
    chunk_bytes: usize,
    store: &'a RunStore,
    chunks: Vec<RunChunk>,
}

impl TermSink for Joiner<'_> {
    fn add(&mut self, term: &[u8], occurrences: &[Occurrence]) -> Result<()> {
        if self.chunk.bytes() >= self.chunk_bytes {
            self.chunks.push(self.chunk.finish(self.store)?);
        }
        self.chunk.add(term, occurrences);
        Ok(())
    }

    fn end_term(&mut self, _: &[u8]) {}
}

/// Runs that are read together.
struct RunMerger {
    runs: Vec<OpenRun>,
    store: Arc<RunStore>,
    cancel: Cancel,
}

impl RunMerger {
    fn open(runs: Vec<InvertedRun>, store: &Arc<RunStore>, resources: &Resources) -> Result<Self> {
        let runs = runs.into_iter().map(|run| OpenRun::new(run, store)).collect::<Result<_>>()?;
        Ok(Self { runs, store: store.clone(), cancel: resources.cancel.clone() })
    }

    /// Ranges of about equal work that cover every term.
    fn ranges(&self, budget: &Budget) -> Vec<TermRange> {
        let mut pages: Vec<_> = self.runs.iter().flat_map(|run| &run.pages).map(|(_, page)| page).collect();
        pages.sort_by_key(|page| &page.last_term);
        let total: usize = pages.iter().map(|page| page.weight).sum();
        let target = (total / (budget.threads * RANGES_PER_THREAD)).max(MIN_RANGE_TOKENS).min(budget.range_tokens);
        let mut splits = Vec::new();
        let mut weight = 0;
        for same in pages.chunk_by(|a, b| a.last_term == b.last_term) {
            if weight >= target {
                splits.push(same[0].last_term.to_vec());
                weight = 0;
            }
            weight += same.iter().map(|page| page.weight).sum::<usize>();
        }
        TermRange::between(splits)
    }

    fn read(&self, range: &TermRange, sink: &mut impl TermSink) -> Result<()> {
        let cursors = self.runs.iter().map(|run| RunCursor::new(run, &self.store, &range.from));
        let mut tournament = Tournament::new(cursors.collect::<Result<_>>()?, &range.to);
        while let Some(term) = tournament.next(|term, cursor| {
            self.cancel.check()?;
            cursor.take(|occurrences| sink.add(term, occurrences))
        })? {
            sink.end_term(term);
        }
        Ok(())
    }
}
