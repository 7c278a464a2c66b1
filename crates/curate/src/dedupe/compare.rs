//! Decides which rows of each bucket are compared, in time that is linear in their number.
//!
//! In a small bucket that is every pair. A crowd comes from a template, and is treated in two ways:
//!
//! - Each row is compared with a few *hubs*, the rows that are in the most crowds and so are nearest to the template.
//! - The rows that this leaves outside the first hub's cluster may still be like each other in what the template lacks.
//!   So they are put in new buckets, by a MinHash of the shingles that no hub has, and another round begins.

use std::cmp::Reverse;
use std::sync::Arc;

use arrow::buffer::BooleanBuffer;
use tatami_runtime::{Pipeline, Resources, Result, Unit};

use super::buckets::{Bucket, Buckets, MAX_PAIRWISE};
use super::corpus::Corpus;
use super::forest::Forest;
use super::read::{Step, records};
use super::sets::{Comparison, Member, RowPairs, SetStore};
use crate::scan::unset_bits;
use crate::scratch::{Entry, Groups, PagedArray, WordLog};

const HUBS: usize = 16;
/// How many new buckets a crowd's row is put in, for each round after the first. The last is for templates within templates.
const REGROUPINGS: [usize; 2] = [4, 1];
/// About how many rows a thread is given at a time.
const TASK_ROWS: usize = 1024;

// Percentages of the memory budget. The forest and the reader have theirs too, and a later round takes the reader's.
const BUCKETS_SHARE: usize = 2;
const CROWDS_SHARE: usize = 8;
const PLACES_SHARE: usize = 15;
const SETS_SHARE: usize = 25;
const REGROUP_SHARE: usize = 25;

/// Joins the rows that share one of `bands` and are similar enough. `copies` are left out: their originals stand for them.
pub(super) fn join_similar(
    corpus: &Corpus<'_>,
    bands: Groups,
    copies: &BooleanBuffer,
    threshold: f64,
    forest: &mut Forest,
) -> Result<()> {
    let resources = corpus.job.resources;
    let for_buckets = resources.share(BUCKETS_SHARE);
    let mut buckets = Buckets::new(bands, |row| !copies.value(row as usize), &for_buckets)?;
    let mut crowds = PagedArray::new(&resources.share(CROWDS_SHARE));
    let candidates = survey(&mut buckets, &mut crowds, corpus.rows(), resources)?;

    let mut log = WordLog::new(&resources.share(SETS_SHARE));
    let mut places = PagedArray::new(&resources.share(PLACES_SHARE));
    corpus.read("reading candidates", Step::Shingle, Some(&candidates), &mut |first_row, words| {
        for record in records(&words) {
            let row = first_row + record.row;
            places.set(2 * row, log.len() + record.position as u64 + 1)?;
            places.set(2 * row + 1, record.payload.first().copied().unwrap_or(0))?;
        }
        log.append(words)
    })?;

    let mut round = Round { sets: Arc::new(SetStore { log, threshold }), places, crowds, forest, resources };
    round.compare(&mut buckets)?;
    for hashes in REGROUPINGS {
        let regrouped = round.regroup(&mut buckets, hashes)?;
        if regrouped.len() == 0 {
            break;
        }
        resources.begin("grouping", Some(regrouped.len()), Unit::Items);
        buckets = Buckets::new(regrouped, |_| true, &for_buckets)?;
        round.compare(&mut buckets)?;
    }
    Ok(())
}

/// Gives a bit for each row that is in a bucket, and counts the `crowds` that it is in.
fn survey(buckets: &mut Buckets, crowds: &mut PagedArray, rows: u64, resources: &Resources) -> Result<BooleanBuffer> {
    let mut candidates = unset_bits(rows);
    let mut cursor = 0;
    while let Some(bucket) = buckets.next(&mut cursor)? {
        resources.cancel.check()?;
        for place in bucket.places.clone() {
            let row = buckets.row(place)?;
            candidates.set_bit(row as usize, true);
            if bucket.is_crowd() {
                crowds.add(row, 1)?;
            }
        }
    }
    Ok(candidates.finish())
}

struct Round<'a> {
    sets: Arc<SetStore>,
    /// Two numbers for each candidate: where its parity map starts in the log, and the size of its set.
    places: PagedArray,
    /// For each row, how many crowds of the first round it is in.
    crowds: PagedArray,
    forest: &'a mut Forest,
    resources: &'a Resources,
}

/// Comparisons on their way to the threads, and the pairs that come back.
struct Comparing {
    waiting: Vec<Comparison>,
    waiting_rows: usize,
    running: Pipeline<RowPairs>,
}

impl Round<'_> {
    fn compare(&mut self, buckets: &mut Buckets) -> Result<()> {
        self.resources.begin("comparing", Some(buckets.members), Unit::Items);
        let mut comparing = Comparing { waiting: Vec::new(), waiting_rows: 0, running: Pipeline::new(self.resources) };
        let mut rows = Vec::new();
        let mut cursor = 0;
        while let Some(bucket) = buckets.next(&mut cursor)? {
            let hubs = if bucket.is_crowd() { self.hubs(buckets, &bucket)? } else { Vec::new() };
            for start in bucket.places.clone().step_by(MAX_PAIRWISE as usize) {
                self.resources.cancel.check()?;
                let end = bucket.places.end.min(start + MAX_PAIRWISE);
                rows.clone_from(&hubs);
                for place in start..end {
                    rows.push(buckets.row(place)?);
                }
                if let Some(comparison) =
                    self.comparison(&rows, if hubs.is_empty() { rows.len() } else { hubs.len() })?
                {
                    comparing.waiting_rows += comparison.members.len();
                    comparing.waiting.push(comparison);
                }
                if comparing.waiting_rows >= TASK_ROWS {
                    self.start(&mut comparing, Pipeline::is_full)?;
                }
                self.resources.advance(end - start);
            }
        }
        self.start(&mut comparing, |_| true)
    }

    /// Compares each of `rows` with the first `hubs` of them. `None` if all are in one cluster already.
    fn comparison(&mut self, rows: &[u64], hubs: usize) -> Result<Option<Comparison>> {
        let roots = rows.iter().map(|&row| self.forest.root(row)).collect::<Result<Vec<_>>>()?;
        let hubs_are_joined = roots[..hubs].iter().all(|&root| root == roots[0]);
        let is_settled = |index: usize| hubs_are_joined && roots[index] == roots[0];
        if (0..rows.len()).all(is_settled) {
            return Ok(None);
        }
        let open = (0..rows.len()).filter(|&index| index < hubs || !is_settled(index));
        let members = open.map(|index| self.member(rows[index], roots[index])).collect::<Result<_>>()?;
        Ok(Some(Comparison { members, hubs }))
    }

    /// Hands the waiting comparisons to a thread, and takes results in while `should_wait`.
    fn start(&mut self, comparing: &mut Comparing, should_wait: fn(&Pipeline<RowPairs>) -> bool) -> Result<()> {
        let comparisons = std::mem::take(&mut comparing.waiting);
        comparing.waiting_rows = 0;
        let sets = self.sets.clone();
        comparing.running.push(move || sets.similar_pairs(comparisons));
        while should_wait(&comparing.running)
            && let Some(pairs) = comparing.running.pop()
        {
            pairs?.into_iter().try_for_each(|(left, right)| self.forest.join(left, right))?;
        }
        Ok(())
    }

    /// Gives this many new `hashes` to the rows of each crowd that are outside its first hub's cluster.
    fn regroup(&mut self, buckets: &mut Buckets, hashes: usize) -> Result<Groups> {
        self.resources.begin("dividing templates", Some(buckets.members), Unit::Items);
        let mut groups = Groups::new(&self.resources.share(REGROUP_SHARE));
        let mut take_in = |entries: Result<Vec<Entry>>| entries?.into_iter().try_for_each(|entry| groups.push(entry));
        let mut running = Pipeline::new(self.resources);
        let mut cursor = 0;
        while let Some(bucket) = buckets.next(&mut cursor)? {
            self.resources.cancel.check()?;
            if !bucket.is_crowd() {
                self.resources.advance(bucket.len());
                continue;
            }
            let hubs = self.hubs(buckets, &bucket)?;
            let main = self.forest.root(hubs[0])?;
            let hubs = hubs.into_iter().map(|hub| self.member(hub, hub)).collect::<Result<Vec<_>>>()?;
            let mut template = None;
            for start in bucket.places.clone().step_by(TASK_ROWS) {
                let end = bucket.places.end.min(start + TASK_ROWS as u64);
                self.resources.advance(end - start);
                let mut members = Vec::new();
                for place in start..end {
                    let row = buckets.row(place)?;
                    let root = self.forest.root(row)?;
                    if root != main {
                        members.push(self.member(row, root)?);
                    }
                }
                if members.is_empty() {
                    continue;
                }
                let template = match &template {
                    Some(known) => Arc::clone(known),
                    None => Arc::clone(template.insert(Arc::new(self.sets.union(&hubs)?))),
                };
                let sets = self.sets.clone();
                running.push(move || sets.hash_outside(&template, bucket.hash, hashes, &members));
                while running.is_full() {
                    running.pop().map(&mut take_in).transpose()?;
                }
            }
        }
        std::iter::from_fn(|| running.pop()).try_for_each(take_in)?;
        Ok(groups)
    }

    /// The rows of a crowd that are in the most crowds, and of those the first.
    fn hubs(&mut self, buckets: &mut Buckets, crowd: &Bucket) -> Result<Vec<u64>> {
        let mut best = Vec::with_capacity(HUBS + 1);
        for place in crowd.places.clone() {
            let row = buckets.row(place)?;
            let rank = (Reverse(self.crowds.get(row)?), row);
            if best.get(HUBS - 1).is_none_or(|last| rank < *last) {
                best.insert(best.partition_point(|other| *other < rank), rank);
                best.truncate(HUBS);
            }
        }
        Ok(best.into_iter().map(|(_, row)| row).collect())
    }

    fn member(&mut self, row: u64, cluster: u64) -> Result<Member> {
        Ok(Member { row, cluster, position: self.places.get(2 * row)?, size: self.places.get(2 * row + 1)? as usize })
    }
}
