//! A real scan: what it skipped, by what, and how much it read.

use std::time::Instant;

use serde::Serialize;
use tatami_file::{GroupPruning, Skip};

use super::{InspectOptions, Report, sum};
use crate::{Dataset, Filter, Result, Scan, Selection, Stats, Unit};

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
    const ALL: [Self; 6] = [Self::Read, Self::KeyIndex, Self::ZoneMap, Self::Bloom, Self::Excluded, Self::File];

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
    fn new(file: usize, group: usize, pruning: &GroupPruning) -> Self {
        let outcome = Outcome::of(pruning.skipped);
        let runs = pruning.zones.chunk_by(|a, b| a.skipped == b.skipped).map(|zones| Stretch {
            outcome: Outcome::of(zones[0].skipped),
            rows: zones.iter().map(|zone| zone.rows.end - zone.rows.start).sum(),
            pages: if outcome == Outcome::Read { zones.len() as u64 } else { 0 },
        });
        let whole = Stretch { outcome, rows: pruning.rows.end - pruning.rows.start, pages: 0 };
        Self { file, group, outcome, stretches: if pruning.zones.is_empty() { vec![whole] } else { runs.collect() } }
    }

    /// What `scan` would do with each row group. No page is read.
    pub(super) fn plan(dataset: &Dataset, scan: &Scan) -> Result<Vec<Self>> {
        let mut groups = Vec::new();
        for (file, (fragment, pruning)) in dataset.fragments().iter().zip(scan.pruning()?).enumerate() {
            let reader = fragment.reader()?;
            groups.extend((0..reader.groups()).map(|group| match pruning.get(group) {
                Some(pruning) => Self::new(file, group, pruning),
                None => {
                    let (outcome, rows) = (Outcome::File, reader.group_rows(group));
                    let stretches = vec![Stretch { outcome, rows: rows.end - rows.start, pages: 0 }];
                    Self { file, group, outcome, stretches }
                }
            }));
        }
        Ok(groups)
    }

    /// The rows and pages of it that met `outcome`.
    pub fn with_outcome(&self, outcome: Outcome) -> Stretch {
        let stretches = self.stretches.iter().filter(|stretch| stretch.outcome == outcome);
        Stretch { outcome, rows: stretches.clone().map(|it| it.rows).sum(), pages: stretches.map(|it| it.pages).sum() }
    }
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
        let groups = GroupScan::plan(dataset, &selection.scan(dataset))?;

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
