//! What a file, a glob or a collection is made of, and why.
//!
//! [`Report`] is the JSON of `tatami inspect --json`, and [`Report::html`] the page.

mod columns;
mod demonstration;
pub mod figures;
mod files;
mod index;
mod map;
mod page;
mod scan;
mod value;
mod vector;
mod versions;

use serde::Serialize;
use tatami_collection::Snapshot;
use tatami_dataset::{Dataset, IndexOverview, column_of_field};
use tatami_expr::Filter;
use tatami_file::Compression;
use tatami_runtime::{ErrorKind, Result, message, option};

pub use columns::{ColumnReport, GroupReport};
pub use files::{FileReport, Part};
pub use index::{IndexField, IndexPart, IndexReport};
pub use page::PALETTE_CSS;
pub use scan::{GroupScan, Outcome, ScanReport, Stretch, Tally};
pub use tatami_file::{Candidate, Region, RegionKind, Trial};
pub use value::Value;
pub use vector::VectorReport;
pub use versions::CollectionReport;

use columns::ColumnSums;

/// What a [`Report`] holds beyond what the footers say.
#[derive(Clone, Debug)]
pub struct InspectOptions {
    /// Runs a scan with this filter, and reports what it skipped.
    pub filter: Option<Filter>,
    /// With no filter, picks one that reads little.
    pub demonstrate: bool,
    /// The columns that the scan reads; all if `None`.
    pub scan_columns: Option<Vec<String>>,
    /// Describes the columns of every row group too.
    pub groups: bool,
    /// How many of the first rows to show.
    pub first_rows: usize,
}

impl Default for InspectOptions {
    fn default() -> Self {
        Self { filter: None, demonstrate: false, scan_columns: None, groups: false, first_rows: 3 }
    }
}

/// A dataset, explained. Sizes are in bytes, and all but `rows` count deleted rows that are still stored.
#[derive(Clone, Debug, Serialize)]
pub struct Report {
    /// The last part of the source's name. The rest is left out, since reports get shared.
    pub name: String,
    /// Its rows.
    pub rows: u64,
    /// The size of its files.
    pub bytes: u64,
    /// The size of its values in memory.
    pub raw_bytes: u64,
    /// The part of `bytes` that is indexes, of text and of vectors.
    pub index_bytes: u64,
    /// How many row groups it has.
    pub row_groups: usize,
    /// The column that `get` looks up.
    pub key: Option<String>,
    /// What its files were written with, if they agree.
    pub compression: Option<Compression>,
    /// The bytes of each kind of region. They add up to `bytes`.
    pub layout: Vec<Part>,
    /// Its columns.
    pub columns: Vec<ColumnReport>,
    /// Its search index.
    pub index: Option<IndexReport>,
    /// Its vector indexes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub vectors: Vec<VectorReport>,
    /// Its files, in row order.
    pub files: Vec<FileReport>,
    /// Its history, if it is a collection.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub collection: Option<CollectionReport>,
    /// Each row group, if that was asked for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<GroupReport>,
    /// What a filter skipped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scan: Option<ScanReport>,
    /// The first rows, as values in the order of `columns`. A long value is cut, and ends in `…`.
    pub first_rows: Vec<Vec<Value>>,
    /// The option that gives a filter, as the front end spells it.
    #[serde(skip)]
    filter_option: String,
}

impl Report {
    /// Reads the footers and the first rows of `dataset`, and scans only if `options` says so.
    pub fn new(dataset: &Dataset, options: &InspectOptions) -> Result<Self> {
        let mut sums = ColumnSums::new(dataset.schema());
        let mut files = Vec::new();
        let mut groups = Vec::new();
        let mut index: Option<IndexReport> = None;
        let mut vectors = Vec::new();
        let fragments = dataset.fragments().to_vec().into_iter().map(Ok);
        let described = dataset.io_resources().stream(fragments, |fragment| {
            // An index that a newer tatami wrote does not hide the columns.
            let refusal = match fragment.indexes() {
                Err(error) if error.kind() != ErrorKind::Input => return Err(error),
                opened => opened.err(),
            };
            Ok((fragment.describe()?, refusal, fragment))
        });
        for file in described {
            let (description, refusal, fragment) = file?;
            sums.add(&description.columns, &fragment)?;
            if let Some(refusal) = refusal {
                dataset.resources().note(refusal.summary().and(refusal.advice().cloned().unwrap_or_default()));
            } else {
                for open in fragment.indexes()? {
                    match open.kind().describe(open)? {
                        IndexOverview::Text(text) => index.get_or_insert_with(IndexReport::default).add(text),
                        IndexOverview::Vector(index) => VectorReport::add_to(&mut vectors, index),
                    }
                }
            }
            if options.groups {
                groups.extend(GroupReport::of_file(files.len(), &fragment)?);
            }
            files.push(FileReport::new(dataset, &fragment, description));
        }
        for (file, listed) in files.iter_mut().zip(Snapshot::of(dataset).iter().flat_map(|snapshot| snapshot.files())) {
            file.tier = Some(listed.tier);
        }
        sums.take_trials_from_largest_groups(dataset, &files)?;
        let mut columns = sums.finish()?;
        let fields = index.iter().flat_map(|index| &index.fields);
        fields
            .filter_map(|field| column_of_field(dataset.schema(), &field.name))
            .for_each(|place| columns[place].is_indexed = true);
        let compression = files.first().map(|file| file.compression);
        let mut report = Self {
            name: dataset.location().name().to_owned(),
            rows: dataset.rows(),
            bytes: sum(files.iter().map(|file| file.bytes)),
            raw_bytes: sum(columns.iter().map(|column| column.raw_bytes)),
            index_bytes: sum(files.iter().map(|file| file.index_bytes)),
            row_groups: files.iter().map(|file| file.row_groups).sum(),
            key: dataset.key().map(str::to_owned),
            compression: compression.filter(|&first| files.iter().all(|file| file.compression == first)),
            layout: Part::totals(files.iter().flat_map(|file| file.regions.iter().chain(&file.side_regions))),
            first_rows: value::first_rows(dataset, options.first_rows)?,
            filter_option: message![option("where")].spell(dataset.resources().wording()),
            collection: Snapshot::of(dataset).map(CollectionReport::new).transpose()?,
            scan: None,
            columns,
            index,
            vectors,
            files,
            groups,
        };
        let filter = match &options.filter {
            None if options.demonstrate => demonstration::choose(dataset, &report)?,
            given => given.clone(),
        };
        report.scan = filter.map(|filter| ScanReport::run(dataset, &report, filter, options)).transpose()?;
        Ok(report)
    }

    /// One page that needs nothing else, and has no script.
    pub fn html(&self) -> String {
        page::render(self).into_string()
    }

    /// The part of [`Report::index_bytes`] that is the full-text index.
    pub fn text_index_bytes(&self) -> u64 {
        self.index_bytes.saturating_sub(sum(self.vectors.iter().map(|index| index.bytes)))
    }

    /// How many times smaller the columns are than their values in memory.
    pub fn ratio(&self) -> Option<f64> {
        ratio(self.raw_bytes, self.bytes.saturating_sub(self.index_bytes))
    }

    /// The deleted rows that its files still hold, which every figure but `rows` counts.
    pub fn deleted_rows(&self) -> u64 {
        sum(self.files.iter().map(|file| file.deleted_rows))
    }

    /// Whether its files are worth a list: it is not simply one file.
    pub fn lists_files(&self) -> bool {
        self.files.len() > usize::from(self.collection.is_none())
    }

    /// What sets a column apart: `key`, `indexed`, `blob` and `bloom`.
    pub fn roles(&self, column: &ColumnReport) -> impl Iterator<Item = &'static str> + use<> {
        let roles = [
            ("key", self.key.as_ref() == Some(&column.name)),
            ("indexed", column.is_indexed),
            ("blob", column.blob_bytes > 0),
            ("bloom", column.bloom_bytes > 0),
        ];
        roles.into_iter().filter_map(|(role, has)| has.then_some(role))
    }
}

/// A damaged footer can give any size.
fn sum(sizes: impl Iterator<Item = u64>) -> u64 {
    sizes.fold(0, u64::saturating_add)
}

fn ratio(raw_bytes: u64, bytes: u64) -> Option<f64> {
    (raw_bytes > 0 && bytes > 0).then(|| raw_bytes as f64 / bytes as f64)
}
