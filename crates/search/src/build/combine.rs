//! Combines runs by term, a range of terms to a task.

use std::sync::Arc;

use tatami_runtime::{Cancel, Resources, Result, Unit};

use super::budget::Budget;
use super::order::Tournament;
use super::page::{Occurrence, Places};
use super::postings::Grouper;
use super::run::{Chunk, ChunkWriter, Cursor, LARGE_PAGE, OpenRun, Run};
use super::store::Store;
use crate::layout::IndexWriter;

/// So many ranges for each thread even out their different costs.
const RANGES_PER_THREAD: usize = 16;
/// A smaller range is not worth a task.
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
        // No UTF-8 has this byte.
        let ends = splits.into_iter().chain([vec![0xff]]);
        ends.map(|to| Self { from: std::mem::replace(&mut from, to.clone()), to }).collect()
    }
}

/// Gives `writer` every term of the runs, which are in the order of their text.
pub(super) fn write_index(
    mut runs: Vec<Run>,
    fields: usize,
    writer: &mut IndexWriter<'_>,
    store: &Arc<Store>,
    budget: &Budget,
    resources: &Resources,
) -> Result<()> {
    while runs.len() > budget.fan_in {
        runs = reduce(runs, store, budget, resources)?;
    }
    let group = Group::open(runs, store, resources)?;
    let ranges = group.ranges(budget);
    resources.begin("Writing the index", Some(ranges.len() as u64), Unit::Items);
    let encoder = writer.encoder();
    let tasks = ranges.into_iter().map(move |range| Ok((range, encoder.clone())));
    for encoded in resources.stream(tasks, move |(range, encoder)| {
        let mut grouper = Grouper::new(encoder, Places::new(fields));
        group.read(&range, &mut grouper)?;
        Ok(grouper.finish())
    }) {
        writer.append(encoded?)?;
        resources.advance(1);
    }
    Ok(())
}

/// Joins neighbouring runs, until few enough are left or each has been joined once.
fn reduce(runs: Vec<Run>, store: &Arc<Store>, budget: &Budget, resources: &Resources) -> Result<Vec<Run>> {
    let mut reduced = Vec::new();
    let mut runs = runs.into_iter();
    while runs.len() > 1 && reduced.len() + runs.len() > budget.fan_in {
        let surplus = reduced.len() + runs.len() - budget.fan_in;
        let neighbours: Vec<Run> = runs.by_ref().take(budget.fan_in.min(surplus + 1)).collect();
        let first_row = neighbours[0].first_row;
        let group = Group::open(neighbours, store, resources)?;
        let chunks = resources.map(group.ranges(budget), |range| {
            let mut chunk = ChunkWriter::default();
            chunk.begin(first_row, LARGE_PAGE);
            let mut joiner = Joiner { chunk, chunk_bytes: 4 * budget.range_tokens, store, chunks: Vec::new() };
            group.read(&range, &mut joiner)?;
            joiner.chunks.push(joiner.chunk.finish(store)?);
            Ok(joiner.chunks)
        })?;
        reduced.push(Run { first_row, chunks: chunks.into_iter().flatten().collect() });
    }
    reduced.extend(runs);
    Ok(reduced)
}

/// Takes terms in ascending order, each with its occurrences in the order of the text.
trait Sink {
    fn add(&mut self, term: &[u8], occurrences: &[Occurrence]) -> Result<()>;
    fn end_term(&mut self, term: &[u8]);
}

impl Sink for Grouper {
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
    chunk: ChunkWriter,
    chunk_bytes: usize,
    store: &'a Store,
    chunks: Vec<Chunk>,
}

impl Sink for Joiner<'_> {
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
struct Group {
    runs: Vec<OpenRun>,
    store: Arc<Store>,
    cancel: Cancel,
}

impl Group {
    fn open(runs: Vec<Run>, store: &Arc<Store>, resources: &Resources) -> Result<Self> {
        let runs = runs.into_iter().map(|run| OpenRun::new(run, store)).collect::<Result<_>>()?;
        Ok(Self { runs, store: store.clone(), cancel: resources.cancel.clone() })
    }

    /// Ranges of about equal work that cover every term.
    fn ranges(&self, budget: &Budget) -> Vec<TermRange> {
        let mut pages: Vec<_> = self.runs.iter().flat_map(|run| &run.pages).map(|(_, page)| page).collect();
        pages.sort_by_key(|page| &page.last_term);
        let total: usize = pages.iter().map(|page| page.weight).sum();
        let target = (total / (budget.threads * RANGES_PER_THREAD)).max(MIN_RANGE_TOKENS).min(budget.range_tokens);
        let (mut splits, mut weight) = (Vec::new(), 0);
        for same in pages.chunk_by(|a, b| a.last_term == b.last_term) {
            if weight >= target {
                splits.push(same[0].last_term.to_vec());
                weight = 0;
            }
            weight += same.iter().map(|page| page.weight).sum::<usize>();
        }
        TermRange::between(splits)
    }

    fn read(&self, range: &TermRange, sink: &mut impl Sink) -> Result<()> {
        let cursors = self.runs.iter().map(|run| Cursor::new(run, &self.store, &range.from));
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
