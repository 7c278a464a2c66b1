//! A real scan: what it skipped, by what, and how much it read.

use std::ops::Range;
use std::time::Instant;

use arrow::buffer::BooleanBuffer;
use serde::Serialize;
use tatami_dataset::{Dataset, ROW_COLUMN, Scan, Selection, Stats};
use tatami_expr::Filter;
use tatami_file::{GroupPruning, Skip, ZonePruning};
use tatami_runtime::{Result, Unit};

use crate::{InspectOptions, Report, sum};

/// Within a row group, rows that are ruled out one by one are told apart in this many parts, and no finer.
const PARTS_OF_A_GROUP: u64 = 64;

/// A scan that was run from cold.
#[derive(Clone, Debug, Serialize)]
pub struct ScanReport {
    /// The filter.
    pub filter: String,
    /// Whether the report chose it.
    pub demonstration: bool,
    /// The figures that `tatami cat --stats` gives for it.
    #[serde(flatten)]
    pub stats: Stats,
    /// The stored size of the columns that it asked for, which a full scan reads.
    pub full_scan_bytes: u64,
    /// How long it took, opening included.
    pub took_ms: f64,
    /// How much met each outcome.
    pub outcomes: Vec<Tally>,
    /// Every row group, in row order.
    pub groups: Vec<GroupScan>,
}

/// What became of some rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// They could not be ruled out.
    Read,
    /// The bounds of the sort key ruled them out.
    KeyIndex,
    /// The bounds of other columns did.
    ZoneMap,
    /// A bloom filter did.
    Bloom,
    /// They are deleted, or ruled out by `match()` or `_row`.
    Excluded,
    /// Their file was ruled out without being opened.
    File,
}

/// How much met one outcome.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Tally {
    /// The outcome.
    pub outcome: Outcome,
    /// Row groups: whole ones if they were skipped.
    pub groups: u64,
    /// Pages of the filtered columns, in the row groups that were read and judged page by page.
    pub pages: u64,
    /// Rows.
    pub rows: u64,
}

/// What became of a row group.
#[derive(Clone, Debug, Serialize)]
pub struct GroupScan {
    /// Its file's place among the report's files.
    pub file: usize,
    /// Its place in that file.
    pub group: usize,
    /// [`Outcome::Read`] if any of it was.
    pub outcome: Outcome,
    /// Its rows in order.
    pub stretches: Vec<Stretch>,
}

/// Neighbouring rows with one outcome.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Stretch {
    /// The outcome.
    pub outcome: Outcome,
    /// How many rows.
    pub rows: u64,
    /// How many pages; 0 if the group was judged whole.
    pub pages: u64,
}

impl Outcome {
    pub(super) const ALL: [Self; 6] =
        [Self::Read, Self::KeyIndex, Self::ZoneMap, Self::Bloom, Self::Excluded, Self::File];

    fn of(skipped: Option<Skip>) -> Self {
        match skipped {
            None => Self::Read,
            Some(Skip::KeyIndex) => Self::KeyIndex,
            Some(Skip::ZoneMap) => Self::ZoneMap,
            Some(Skip::Bloom) => Self::Bloom,
            Some(Skip::Excluded) => Self::Excluded,
        }
    }

    /// In words.
    pub fn label(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::KeyIndex => "skipped by the key index",
            Self::ZoneMap => "skipped by zone maps",
            Self::Bloom => "skipped by bloom filters",
            Self::Excluded => "deleted, or skipped by match() or _row",
            Self::File => "skipped with the whole file",
        }
    }
}

impl GroupScan {
    fn new(file: usize, group: usize, pruning: &GroupPruning, eligible: Option<&BooleanBuffer>) -> Self {
        let outcome = Outcome::of(pruning.skipped);
        let step = (pruning.rows.end - pruning.rows.start).div_ceil(PARTS_OF_A_GROUP).max(1);
        let whole = [ZonePruning { rows: pruning.rows.clone(), skipped: pruning.skipped }];
        let has_pages = outcome == Outcome::Read && !pruning.zones.is_empty();
        let zones = if pruning.zones.is_empty() { &whole[..] } else { &pruning.zones };

        let mut parts = Vec::new();
        for zone in zones {
            let mut of_zone = match eligible {
                Some(eligible) if zone.skipped.is_none() => sift(&zone.rows, eligible, step),
                _ => vec![Stretch {
                    outcome: Outcome::of(zone.skipped),
                    rows: zone.rows.end - zone.rows.start,
                    pages: 0,
                }],
            };
            // A page counts once: as read, if any of it is.
            if let Some(part) = of_zone.iter_mut().min_by_key(|part| part.outcome != Outcome::Read) {
                part.pages = has_pages.into();
            }
            parts.extend(of_zone);
        }
        let stretches = parts.chunk_by(|a, b| a.outcome == b.outcome).map(|run| Stretch {
            outcome: run[0].outcome,
            rows: run.iter().map(|part| part.rows).sum(),
            pages: run.iter().map(|part| part.pages).sum(),
        });
        Self { file, group, outcome, stretches: stretches.collect() }
    }

    /// What `scan` would do with each row group. No page is read. `eligible` is from [`eligible_rows`].
    pub(super) fn plan(dataset: &Dataset, scan: &Scan, eligible: Option<&[BooleanBuffer]>) -> Result<Vec<Self>> {
        let mut groups = Vec::new();
        for (file, (fragment, pruning)) in dataset.fragments().iter().zip(scan.pruning()?).enumerate() {
            for group in 0..fragment.groups() {
                groups.push(match pruning.get(group) {
                    Some(pruning) => Self::new(file, group, pruning, eligible.map(|files| &files[file])),
                    None => {
                        let outcome = Outcome::File;
                        let rows = fragment.group_positions(group)?;
                        let stretches = vec![Stretch { outcome, rows: rows.end.0 - rows.start.0, pages: 0 }];
                        Self { file, group, outcome, stretches }
                    }
                });
            }
        }
        Ok(groups)
    }

    /// The rows and pages of it that met `outcome`.
    pub fn with_outcome(&self, outcome: Outcome) -> Stretch {
        let stretches = self.stretches.iter().filter(|stretch| stretch.outcome == outcome);
        Stretch { outcome, rows: stretches.clone().map(|it| it.rows).sum(), pages: stretches.map(|it| it.pages).sum() }
    }
}

/// For each file, the rows that are live and pass the filter's `match()` and `_row` conditions; `None` if that is all.
///
/// Pruning calls a whole row group read if one such row is in it, although the scan fetches only the pages that have one.
fn eligible_rows(dataset: &Dataset, filter: &Filter) -> Result<Option<Vec<BooleanBuffer>>> {
    let has_own_row = dataset.schema().fields().iter().any(|field| field.name().eq_ignore_ascii_case(ROW_COLUMN));
    let is_row_number = |name: &&str| name.eq_ignore_ascii_case(ROW_COLUMN) && !has_own_row;
    let mut conditions = filter.conjuncts();
    conditions.retain(|condition| condition.columns().iter().all(is_row_number));
    if conditions.is_empty() && dataset.fragments().iter().all(|file| file.live_rows() == file.stored_rows()) {
        return Ok(None);
    }
    conditions.into_iter().fold(dataset.scan(), Scan::filter).bitmaps().map(Some)
}

/// Divides `rows` into those that are `eligible` and the rest, in parts of `step` rows.
#[expect(clippy::cast_possible_truncation, reason = "a file holds at most u32::MAX rows")]
fn sift(rows: &Range<u64>, eligible: &BooleanBuffer, step: u64) -> Vec<Stretch> {
    let mut stretches = Vec::new();
    for start in rows.clone().step_by(step as usize) {
        let end = rows.end.min(start + step);
        let [from, to] = [start, end].map(|edge| eligible.len().min(edge as usize));
        let read = eligible.slice(from, to - from).count_set_bits() as u64;
        stretches.push(Stretch { outcome: Outcome::Read, rows: read, pages: 0 });
        stretches.push(Stretch { outcome: Outcome::Excluded, rows: end - start - read, pages: 0 });
    }
    stretches.retain(|stretch| stretch.rows > 0);
    stretches
}

impl ScanReport {
    pub(super) fn run(dataset: &Dataset, report: &Report, filter: Filter, options: &InspectOptions) -> Result<Self> {
        let is_read = |name: &String| {
            options.scan_columns.as_ref().is_none_or(|names| names.contains(name))
                || filter.columns().contains(&&**name)
        };
        let columns = report.columns.iter().filter(|column| is_read(&column.name));
        let full_scan_bytes = sum(columns.map(|column| column.bytes.saturating_sub(column.bloom_bytes)));
        let selection =
            Selection { columns: options.scan_columns.clone(), filter: Some(filter.clone()), ..Selection::default() };
        let eligible = eligible_rows(dataset, &filter)?;
        let groups = GroupScan::plan(dataset, &selection.scan(dataset), eligible.as_deref())?;

        // What this report has cached would flatter the scan.
        let started = Instant::now();
        let cold = Dataset::open(dataset.location(), dataset.version(), dataset.resources())?;
        let mut batches = selection.scan(&cold).batches()?;
        dataset.resources().begin("scanning", None, Unit::Items);
        batches.try_for_each(|batch| batch.map(|batch| dataset.resources().advance(batch.num_rows() as u64)))?;

        let tally = |outcome| Tally {
            outcome,
            groups: groups.iter().filter(|group| group.outcome == outcome).count() as u64,
            pages: groups.iter().map(|group| group.with_outcome(outcome).pages).sum(),
            rows: groups.iter().map(|group| group.with_outcome(outcome).rows).sum(),
        };
        Ok(Self {
            took_ms: started.elapsed().as_micros() as f64 / 1e3,
            filter: filter.to_string(),
            demonstration: options.filter.is_none(),
            stats: batches.stats().with_reads_of(cold.stats()),
            full_scan_bytes,
            outcomes: Outcome::ALL.into_iter().map(tally).filter(|tally| tally.rows > 0).collect(),
            groups,
        })
    }
}
