//! From a query and some indexes to hits.
//!
//! 1. The query is scored against the centroids of every segment (`segment`), and all their lists are put in one
//!    order (`order`).
//! 2. The signs of the first lists are scanned (`scan`), for as long as that pays (`budget`).
//! 3. The vectors whose estimates could reach the top k are scored by their whole codes (`refine`).
//!
//! On a remote store each step is one round trip.

mod budget;
mod filter;
mod order;
mod refine;
mod requests;
mod scan;
mod segment;

use std::ops::Range;

use fearless_simd::dispatch;
use tatami_runtime::{Error, Resources, Result, message, option};
use tatami_storage::View;

use budget::Budget;
use filter::Filter;
use order::ListOrder;
use refine::Refiner;
use requests::few_ranges;
use scan::Scanner;
use segment::OpenSegment;

use crate::calibration::{Calibration, RESCORED_PER_HIT};
use crate::{Index, Neighbour, Query};

/// The share of the true top k that a search finds on average, unless it is asked for another.
pub const DEFAULT_RECALL: f32 = 0.95;

/// The codes may cost this much of the misses that a recall allows. The rest is for the lists that are not scanned.
const CODE_LOSS: f32 = 0.6;
/// Up to this many bytes of vectors in all, reading the column takes no longer than a cold search of the index.
const SMALL_SOURCE_BYTES: u64 = 1 << 20;

/// The lists of this many rows are always scanned. It takes a few microseconds, and a few lists are too few to judge by.
const LEAST_SCAN: f32 = 2048.0;

/// One index of those that are searched together, which is usually one file's.
#[derive(Clone, Copy)]
pub struct Segment<'a> {
    /// Its index.
    pub index: &'a Index,
    /// The number of its first row in the source.
    pub first_row: u64,
    /// The rows that may be hits, as a bitmap: row `i` is bit `i % 64` of item `i / 64`, or clear past the end.
    /// `None` allows all.
    pub allowed: Option<&'a [u64]>,
}

/// The cheapest way to the recall that was asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Plan {
    /// [`Search::run`] gives the hits.
    Codes,
    /// The codes are too coarse to rank by. [`Search::run`] gives a few times k candidates, whose vectors the caller
    /// reads and shows to an [`ExactSearch`](crate::ExactSearch).
    Rescore,
    /// The caller should show all the allowed rows to an [`ExactSearch`](crate::ExactSearch): they are few, or the
    /// index cannot reach the recall. [`Search::run`] still gives what it would for [`Plan::Rescore`].
    Exact,
}

/// The result of a search, and the work that it took.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Found {
    /// The best first. Their scores are estimates from the codes.
    pub neighbours: Vec<Neighbour>,
    /// How many lists were scanned.
    pub lists: usize,
    /// How many vectors were estimated from their signs.
    pub scanned: usize,
    /// How many of those were scored by their whole codes.
    pub refined: usize,
}

/// A search for the nearest k rows of some segments.
pub struct Search<'a> {
    query: &'a Query,
    /// The segments that could have a hit, and how many rows each allows.
    segments: Vec<(Segment<'a>, u64)>,
    k: usize,
    recall: f32,
    resources: &'a Resources,
}

impl<'a> Search<'a> {
    /// Fails unless the query has the metric and the dimensions of every segment. Nothing is read yet.
    pub fn new(query: &'a Query, segments: &[Segment<'a>], k: usize, resources: &'a Resources) -> Result<Self> {
        let mut useful = Vec::with_capacity(segments.len());
        for segment in segments.iter().filter(|segment| segment.index.head.shape.vectors > 0) {
            let (metric, dimensions) = (segment.index.spec().metric, segment.index.dimensions());
            if query.dimensions() != dimensions {
                let asked = query.dimensions();
                return Err(Error::usage(format!("the query has {asked} dimensions, and the index has {dimensions}")));
            }
            if query.metric != metric {
                return Err(Error::usage(format!("the query is for {}, and the index for {metric}", query.metric)));
            }
            let allowed_rows = dispatch!(query.level, _simd => segment.allowed_rows());
            if allowed_rows > 0 {
                useful.push((*segment, allowed_rows));
            }
        }
        Ok(Self { query, segments: useful, k, recall: DEFAULT_RECALL, resources })
    }

    /// Asks for another recall than [`DEFAULT_RECALL`]: above 0, and at most 1.
    pub fn with_recall(self, recall: f32) -> Result<Self> {
        if recall > 0.0 && recall <= 1.0 {
            return Ok(Self { recall, ..self });
        }
        Err(Error::usage(message![option("recall"), format!(" must be above 0 and at most 1, not {recall}")]))
    }

    /// What the caller should do.
    pub fn plan(&self) -> Plan {
        let is_small = self.rows() * 4 * self.query.dimensions() as u64 <= SMALL_SOURCE_BYTES;
        let are_few = self.allowed_rows() <= self.k as u64;
        let may_lose = (1.0 - self.recall) * CODE_LOSS;
        if is_small || are_few || 1.0 - self.mean(|measured| measured.rescored_recall) >= may_lose {
            Plan::Exact
        } else if 1.0 - self.mean(|measured| measured.code_recall) >= may_lose {
            Plan::Rescore
        } else {
            Plan::Codes
        }
    }

    /// Searches the indexes. If k allowed rows have a vector, at least k come back.
    pub fn run(&self) -> Result<Found> {
        let Some((first, _)) = self.segments.first().filter(|_| self.k > 0) else { return Ok(Found::default()) };
        let level = self.query.level;
        let is_remote = self.segments.iter().any(|(segment, _)| segment.index.paged.is_remote());
        let views: Vec<View> = self.segments.iter().map(|(segment, _)| segment.index.paged.view()).collect();
        if is_remote {
            self.fetch(&views, self.directory_ranges())?;
        }
        let rotated = first.index.rotation().apply(level, &self.query.vector);
        let mut segments = Vec::with_capacity(views.len());
        for (&(segment, allowed_rows), view) in self.segments.iter().zip(&views) {
            segments.push(OpenSegment::new(level, segment, allowed_rows, view, &rotated)?);
        }

        let (wanted, code_recall) = match self.plan() {
            Plan::Codes => (self.k, self.mean(|measured| measured.code_recall)),
            _ => (self.k.saturating_mul(RESCORED_PER_HIT), self.mean(|measured| measured.rescored_recall)),
        };
        let budget = self.budget(&segments, wanted, code_recall);
        let mut order = ListOrder::new(level, segments.iter().map(|segment| &segment.priorities[..]).collect());
        if is_remote {
            self.fetch(&views, list_ranges(&segments, &mut order, budget.maximum))?;
        }
        let mut scanner =
            Scanner::new(level, &segments, budget.leaders, Refiner::new(level, &segments, wanted, is_remote));
        let lists = self.scan(&mut scanner, &mut order, &budget)?;
        if is_remote {
            self.fetch(&views, scanner.refiner.ranges())?;
        }
        scanner.refiner.refine()?;

        let with_final_score = |hit: Neighbour| Neighbour { score: self.query.metric.final_score(hit.score), ..hit };
        let mut neighbours: Vec<Neighbour> = scanner.refiner.hits().map(with_final_score).collect();
        neighbours.sort_unstable_by(Neighbour::best_first);
        Ok(Found { neighbours, lists, scanned: scanner.scanned, refined: scanner.refiner.refined })
    }

    /// Scans lists in order until the budget says to stop, and returns how many.
    fn scan(&self, scanner: &mut Scanner, order: &mut ListOrder, budget: &Budget) -> Result<usize> {
        let mut lists = 0;
        while let Some(goal) = budget.next_goal(scanner.scanned, &scanner.leaders) {
            while scanner.scanned < goal {
                let Some(list) = order.get(lists) else { return scanner.run().map(|()| lists) };
                scanner.queue(list)?;
                lists += 1;
                if scanner.is_full() {
                    self.resources.cancel.check()?;
                    scanner.run()?;
                }
            }
            scanner.run()?;
        }
        Ok(lists)
    }

    fn rows(&self) -> u64 {
        self.segments.iter().map(|(segment, _)| u64::from(segment.index.rows())).sum()
    }

    fn allowed_rows(&self) -> u64 {
        self.segments.iter().map(|(_, allowed_rows)| allowed_rows).sum()
    }

    /// The mean of a measurement over the segments, by the rows that each allows.
    fn mean(&self, figure: impl Fn(&Calibration) -> f32) -> f32 {
        let weighted =
            self.segments.iter().map(|(segment, rows)| figure(&segment.index.head.calibration) * *rows as f32);
        weighted.sum::<f32>() / self.allowed_rows() as f32
    }

    #[expect(clippy::cast_possible_truncation, reason = "an index has fewer than 2^32 rows")]
    fn budget(&self, segments: &[OpenSegment], wanted: usize, code_recall: f32) -> Budget {
        let list_recall = (self.recall / code_recall).min(1.0);
        let all_allowed = self.allowed_rows() as f32;
        let least_share = LEAST_SCAN / self.rows() as f32;
        let mut measured = 0.0;
        let mut rejected = 0;
        for (open, &(segment, allowed_rows)) in segments.iter().zip(&self.segments) {
            // The top k of a tenth of the rows lie as deep as the top 10 k of all. Other segments have the opposite effect.
            let depth = self.k as f32 * segment.index.rows() as f32 / all_allowed;
            // A measured share ends where the last list that is needed begins.
            let last_list = 1.0 / open.directory.lists() as f32;
            let share = segment.index.head.calibration.share_to_scan(depth, list_recall) + last_list;
            measured += share.max(least_share).min(1.0) * open.scannable() as f32;
            if let Filter::Wide(_) = open.filter {
                rejected += segment.index.rows() as usize - allowed_rows as usize;
            }
        }
        Budget::new(wanted, 1.0 - list_recall, measured, rejected)
    }

    /// For each segment, the bytes that it takes to put its lists in order.
    fn directory_ranges(&self) -> Vec<Vec<Range<u64>>> {
        let ranges_of = |(segment, allowed_rows): &(Segment, u64)| {
            let mut ranges = if segment.is_narrow(*allowed_rows) { segment.position_ranges() } else { Vec::new() };
            ranges.push(segment.index.regions.directory.clone());
            ranges
        };
        self.segments.iter().map(ranges_of).collect()
    }

    /// Loads some ranges of each segment, side by side.
    fn fetch(&self, views: &[View], ranges: Vec<Vec<Range<u64>>>) -> Result<()> {
        let mut missing = Vec::new();
        for (view, mut ranges) in views.iter().zip(ranges).filter(|(view, ranges)| !view.is_loaded(ranges)) {
            ranges.retain(|range| !view.is_loaded(std::slice::from_ref(range)));
            missing.push((view, ranges));
        }
        let files = missing.len();
        let resources = self.segments[0].0.index.paged.io_resources(self.resources);
        resources.map(missing, |(view, ranges)| view.prefetch(&few_ranges(ranges, files))).map(drop)
    }
}

/// For each segment, the bytes of the lists that a scan of `vectors` vectors comes to.
fn list_ranges(segments: &[OpenSegment], order: &mut ListOrder, vectors: usize) -> Vec<Vec<Range<u64>>> {
    let mut ranges = vec![Vec::new(); segments.len()];
    let mut scanned = 0;
    for id in (0..).map_while(|rank| order.get(rank)) {
        let segment = &segments[id.segment];
        segment.add_list_ranges(id.list, &mut ranges[id.segment]);
        scanned += segment.filter.scanned_in(id.list, &segment.directory);
        if scanned >= vectors {
            break;
        }
    }
    ranges
}
